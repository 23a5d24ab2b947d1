noinst_LIBRARIES += libcli.a
libcli_a_SOURCES =
libcli_a_SOURCES += src/cli/cli.h
libcli_a_SOURCES += src/cli/fail.c
libcli_a_SOURCES += src/cli/main.c
libcli_a_SOURCES += src/cli/options.c
