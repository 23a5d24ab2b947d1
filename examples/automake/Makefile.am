OPGEN_FILES = sample.op
OPGENFLAGS = --type T=f16,f32
@OPGEN_RULES@

bin_PROGRAMS = sampler
sampler_SOURCES = main.c
nodist_sampler_SOURCES = sample.c
BUILT_SOURCES = sample.c sample.h
AM_CPPFLAGS = $(OPGEN_CFLAGS)
LDADD = $(OPGEN_LIBS)

EXTRA_DIST = sample.op heat.op
TESTS = sampler
