libcompiler_a_SOURCES += \
	src/load/load.c \
	src/load/load.h \
	src/load/selection.c \
	src/load/selection.h \
	src/load/several.c \
	src/load/specialize.c
