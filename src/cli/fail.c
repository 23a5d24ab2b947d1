// How the program ends after an error.
#include "cli/cli.h"

#include <stdio.h>
#include <stdlib.h>

void fail(enum exit_status status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fputs("opgen: error: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    exit((int)status);
}

void must(opgen_status status) {
    if (status == OPGEN_OK)
        return;
    bool in_input = status == OPGEN_BAD_ARGUMENT || status == OPGEN_BAD_MODULE;
    fail(in_input ? STATUS_INPUT : STATUS_DEVICE, "%s", opgen_error());
}
