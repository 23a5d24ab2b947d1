libcompiler_a_SOURCES += \
	src/base/arena.c \
	src/base/arena.h \
	src/base/diagnostic.c \
	src/base/diagnostic.h \
	src/base/table.c \
	src/base/table.h \
	src/base/text.c \
	src/base/text.h
