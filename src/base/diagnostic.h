// Places in source files, and the errors that point at them.
#ifndef OPGEN_BASE_DIAGNOSTIC_H
#define OPGEN_BASE_DIAGNOSTIC_H

#include "base/text.h"

struct source {
    const char *path;
    const char *text;
    size_t length;
};

struct span {
    const struct source *source; // NULL: no place
    int begin, end;              // byte offsets
};

// Messages gather as text, for the caller to print. Start as `{.text.arena = arena}`.
struct diagnostics {
    struct text text;
    int errors;
};

// Adds `file:line:col: error: ...`, the line and a caret.
void diagnose(struct diagnostics *diagnostics, struct span span, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
