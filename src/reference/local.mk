libcompiler_a_SOURCES += \
	src/reference/evaluate.c \
	src/reference/evaluate.h \
	src/reference/floats.c \
	src/reference/formats.c \
	src/reference/functions.c \
	src/reference/integers.c \
	src/reference/operators.c \
	src/reference/range.h \
	src/reference/reductions.c \
	src/reference/reference.c \
	src/reference/reference.h
