// The calling thread's message.
#ifndef OPGEN_RUNTIME_ERROR_H
#define OPGEN_RUNTIME_ERROR_H

#include "opgen/opgen.h"

// Sets the text of opgen_error(), and returns `status`.
opgen_status og_fail(opgen_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
