libruntime_la_SOURCES += src/abi/kernel.h src/abi/manifest.h src/abi/operators.h src/abi/signature.h src/abi/types.h
libruntime_la_SOURCES += src/abi/operators.c
libruntime_la_SOURCES += src/abi/types.c
