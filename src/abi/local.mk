libruntime_la_SOURCES += src/abi/kernel.h src/abi/manifest.h src/abi/operators.h src/abi/signature.h src/abi/types.h
libruntime_la_SOURCES += src/abi/operators.c
libruntime_la_SOURCES += src/abi/types.c
libruntime_la_SOURCES += src/abi/codec.c
libruntime_la_SOURCES += src/abi/codec.h
libruntime_la_SOURCES += src/abi/kernel_codec.c
libruntime_la_SOURCES += src/abi/manifest.c
libruntime_la_SOURCES += src/abi/signature_codec.c
