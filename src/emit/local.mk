libcompiler_a_SOURCES += src/emit/compile.h
