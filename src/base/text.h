// A string that grows in an arena.
#ifndef OPGEN_BASE_TEXT_H
#define OPGEN_BASE_TEXT_H

#include "base/arena.h"

#include <stdarg.h>

// Start one as `struct text text = {.arena = arena}`.
struct text {
    struct arena *arena;
    char *bytes; // NUL-terminated, or NULL while empty
    size_t length, capacity;
};

void text_append(struct text *text, const char *bytes, size_t length);
void text_put(struct text *text, const char *string);
void text_printf(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void text_vprintf(struct text *text, const char *format, va_list args)
    __attribute__((format(printf, 2, 0)));
void text_truncate(struct text *text, size_t length); // to no more than it has
// Adds `item` to a list with commas between, unless it is there already.
void list_add(struct text *list, const char *item);
// The contents, never NULL.
const char *text_string(const struct text *text);

#endif
