libcompiler_a_SOURCES += \
	src/ir/axis.c \
	src/ir/builtin.c \
	src/ir/declared.c \
	src/ir/expression.c \
	src/ir/foreign.c \
	src/ir/function.c \
	src/ir/graph.c \
	src/ir/graph.h \
	src/ir/ir.h \
	src/ir/load.c \
	src/ir/op.c \
	src/ir/optimize.c \
	src/ir/prelude.c \
	src/ir/prelude.h \
	src/ir/print.c \
	src/ir/reduction.c \
	src/ir/report.c \
	src/ir/require.c \
	src/ir/scope.c \
	src/ir/sema.h \
	src/ir/signature.c \
	src/ir/type.c \
	src/ir/value.c \
	src/ir/verify.c

prelude_files = \
	ops/prelude/coefficients.op \
	ops/prelude/common.op \
	ops/prelude/erf.op \
	ops/prelude/exp.op \
	ops/prelude/log.op \
	ops/prelude/pow.op \
	ops/prelude/trig.op
EXTRA_DIST += $(prelude_files) ops/prelude/coefficients.sollya

# The prelude goes into the compiler as arrays of bytes, which have no limit on their length.
nodist_libcompiler_a_SOURCES = src/ir/prelude_sources.c
CLEANFILES += src/ir/prelude_sources.c
src/ir/prelude_sources.c: $(prelude_files) Makefile
	$(AM_V_GEN)set -e; $(MKDIR_P) src/ir; { \
	    echo '#include "ir/prelude.h"'; \
	    echo 'const struct source ir_prelude_sources[] = {'; \
	    for file in $(prelude_files); do \
	        echo "{\"$$file\", (const char *)(const unsigned char[]){"; \
	        od -An -v -tu1 "$(srcdir)/$$file" | sed 's/[0-9][0-9]*/&,/g'; \
	        echo "0}, $$(wc -c <"$(srcdir)/$$file")},"; \
	    done; \
	    echo '{0}};'; \
	} >$@.tmp; mv $@.tmp $@
