libcompiler_a_SOURCES += src/base/arena.c src/base/arena.h src/base/diagnostic.h src/base/text.c src/base/text.h
libcompiler_a_SOURCES += src/base/diagnostic.c
