libcompiler_a_SOURCES += src/embed/describe.c
libcompiler_a_SOURCES += src/embed/embed.h
libcompiler_a_SOURCES += src/embed/identifier.c
libcompiler_a_SOURCES += src/embed/print.c
