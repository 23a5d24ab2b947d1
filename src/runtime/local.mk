libruntime_la_SOURCES += src/runtime/device.c
libruntime_la_SOURCES += src/runtime/driver.c
libruntime_la_SOURCES += src/runtime/driver.h
libruntime_la_SOURCES += src/runtime/embedded.c
libruntime_la_SOURCES += src/runtime/error.c
libruntime_la_SOURCES += src/runtime/error.h
libruntime_la_SOURCES += src/runtime/inspect.h
libruntime_la_SOURCES += src/runtime/values.c
libruntime_la_LIBADD = -ldl -lpthread

pkginclude_HEADERS = include/opgen/opgen.h
lib_LTLIBRARIES += libopgen.la
libopgen_la_SOURCES =
libopgen_la_LIBADD = libruntime.la
# With $ORIGIN in the run path, dlopen finds the simulator beside the library.
libopgen_la_LDFLAGS = -version-info 0:0:0 -Wl,-rpath,'$$ORIGIN' -Wl,--enable-new-dtags
