libcompiler_a_SOURCES += \
	src/lexer/advice.c \
	src/lexer/ast.h \
	src/lexer/dump.c \
	src/lexer/literal.c \
	src/lexer/literal.h \
	src/lexer/parser.y \
	src/lexer/scanner.l \
	src/lexer/source.c \
	src/lexer/source.h \
	src/lexer/syntax.c \
	src/lexer/syntax.h

AM_YFLAGS = -d -Wall
BUILT_SOURCES += src/lexer/parser.h
src/lexer/scanner.$(OBJEXT): src/lexer/parser.h
