libcompiler_a_SOURCES += \
	src/sema/axis.c \
	src/sema/builtin.c \
	src/sema/declared.c \
	src/sema/encoding.c \
	src/sema/expression.c \
	src/sema/extent.c \
	src/sema/foreign.c \
	src/sema/function.c \
	src/sema/keyed.c \
	src/sema/laws.c \
	src/sema/op.c \
	src/sema/order.c \
	src/sema/prelude.c \
	src/sema/prelude.h \
	src/sema/reduction.c \
	src/sema/report.c \
	src/sema/require.c \
	src/sema/scope.c \
	src/sema/selection.c \
	src/sema/sema.h \
	src/sema/signature.c \
	src/sema/substitute.c \
	src/sema/type.c \
	src/sema/value.c

include ops/prelude/local.mk

# The prelude goes into the compiler as arrays of bytes, which have no limit on their length.
nodist_libcompiler_a_SOURCES = src/sema/prelude_sources.c
CLEANFILES += src/sema/prelude_sources.c
src/sema/prelude_sources.c: $(prelude_files) Makefile
	$(AM_V_GEN)set -e; $(MKDIR_P) src/sema; { \
	    echo '#include "sema/prelude.h"'; \
	    echo 'const struct source ir_prelude_sources[] = {'; \
	    for file in $(prelude_files); do \
	        echo "{\"$$file\", (const char *)(const unsigned char[]){"; \
	        od -An -v -tu1 "$(srcdir)/$$file" | sed 's/[0-9][0-9]*/&,/g'; \
	        echo "0}, $$(wc -c <"$(srcdir)/$$file")},"; \
	    done; \
	    echo '{0}};'; \
	} >$@.tmp; mv $@.tmp $@
