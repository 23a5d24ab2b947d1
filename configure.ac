AC_PREREQ([2.71])
AC_INIT([opgen], [0.1.0])
AC_CONFIG_SRCDIR([include/opgen/opgen.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Werror])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
LT_INIT

# Automake's missing script lets a tarball, which ships the generated C, build without either tool.
AM_MISSING_PROG([BISON], [bison])
AM_MISSING_PROG([LEX], [flex])
AC_SUBST([YACC], ['$(BISON) -o y.tab.c'])
AC_SUBST([LEX_OUTPUT_ROOT], [lex.yy])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
WARNINGS="-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes"
WARNINGS="$WARNINGS -Wformat=2 -Wundef -Wvla -Wwrite-strings"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
