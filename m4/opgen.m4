# serial 2

# OPGEN_INIT([OLDEST-VERSION])
# Finds opgen, and sets OPGEN, OPGEN_CFLAGS, OPGEN_LIBS and OPGEN_RULES. In Makefile.am:
#
#   OPGEN_FILES = norm.op
#   @OPGEN_RULES@
#
# The rules, for GNU make, turn each file into norm.c and norm.h with the flags in OPGENFLAGS,
# do so again when an import changes, and clean up.
AC_DEFUN([OPGEN_INIT], [
m4_pattern_allow([^AM_V_GEN$])
PKG_CHECK_MODULES([OPGEN], [opgen >= m4_default([$1], [0.1])])
AC_ARG_VAR([OPGEN], [the opgen program])
opgen_bindir=`dirname "$($PKG_CONFIG --variable=opgen opgen)"`
AC_PATH_PROG([OPGEN], [opgen], [], [$opgen_bindir$PATH_SEPARATOR$PATH])
AS_IF([test -z "$OPGEN"], [AC_MSG_ERROR([cannot find the opgen program; set OPGEN])])
# The path goes into commands, where a space would end it.
AS_IF([test -f "$OPGEN"], [OPGEN=`printf '%s\n' "$OPGEN" | sed 's/ /\\\\ /g'`])

OPGEN_RULES='
%.c %.h: %.op
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(OPGEN) $< -o $[*].c --depfile $[*].op.d $(OPGENFLAGS)
-include $(OPGEN_FILES:=.d)
.PHONY: opgen-clean
clean-am: opgen-clean
opgen-clean:
	rm -f $(OPGEN_FILES:.op=.c) $(OPGEN_FILES:.op=.h) $(OPGEN_FILES:=.d)
'
AC_SUBST([OPGEN_RULES])
AM_SUBST_NOTMAKE([OPGEN_RULES])
])
