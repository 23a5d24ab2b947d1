libruntime_la_SOURCES += src/runtime/error.h
