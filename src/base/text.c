#include "base/text.h"

#include <stdio.h>
#include <string.h>

static char *extend(struct text *text, size_t length) {
    if (text->length + length >= text->capacity) {
        text->capacity = 2 * (text->length + length) + 64;
        char *grown = arena_alloc(text->arena, text->capacity, 1);
        text->bytes = memcpy(grown, text_string(text), text->length);
    }
    text->length += length;
    text->bytes[text->length] = '\0';
    return text->bytes + text->length - length;
}

void text_append(struct text *text, const char *bytes, size_t length) {
    memcpy(extend(text, length), bytes, length);
}

void text_put(struct text *text, const char *string) {
    text_append(text, string, strlen(string));
}

void text_vprintf(struct text *text, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    size_t length = (size_t)vsnprintf(NULL, 0, format, args);
    vsnprintf(extend(text, length), length + 1, format, again);
    va_end(again);
}

void text_printf(struct text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    text_vprintf(text, format, args);
    va_end(args);
}

const char *text_string(const struct text *text) {
    return text->bytes ? text->bytes : "";
}

void text_truncate(struct text *text, size_t length) {
    if (length < text->length)
        text->bytes[text->length = length] = '\0';
}

void list_add(struct text *list, const char *item) {
    size_t length = strlen(item);
    for (const char *at = list->bytes; at && length && (at = strstr(at, item)); at += length)
        if ((at == list->bytes || at[-1] == ' ') && (!at[length] || at[length] == ','))
            return;
    text_printf(list, "%s%s", list->length ? ", " : "", item);
}
