libcompiler_a_SOURCES += src/machine/build.h src/machine/module.h
