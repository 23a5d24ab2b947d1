libcompiler_a_SOURCES += src/reference/reference.h
