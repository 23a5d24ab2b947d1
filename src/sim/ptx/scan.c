// The words and marks of PTX.
#include "sim/ptx/reader.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

int sim_statement_length(const char *text) {
    size_t length = strcspn(text, ";\r\n");
    return length < 120 ? (int)length : 120;
}

void sim_refuse(const struct reader *r, const char *format, ...) {
    char reason[256];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    sim_fail(SIM_INVALID_PTX, "PTX line %d: %s, in `%.*s`", r->line, reason,
             sim_statement_length(r->statement), r->statement);
}

static void skip_to(struct reader *r, const char *end) {
    for (; r->at < end; r->at++) {
        r->line += *r->at == '\n';
        if (*r->at & 0x80)
            sim_fail(SIM_INVALID_PTX, "PTX line %d: a byte outside ASCII", r->line);
    }
}

static void skip_block_comment(struct reader *r) {
    const char *end = strstr(r->at + 2, "*/");
    if (!end)
        sim_refuse(r, "a comment has no end");
    skip_to(r, end + 2);
}

char sim_peek(struct reader *r) {
    for (;;) {
        char c = *r->at;
        if (c == ' ' || c == '\t' || c == '\r' || c == '\n' || c & 0x80)
            skip_to(r, r->at + 1);
        else if (c == '/' && r->at[1] == '/')
            skip_to(r, r->at + strcspn(r->at, "\n"));
        else if (c == '/' && r->at[1] == '*')
            skip_block_comment(r);
        else
            return c;
    }
}

bool sim_accept(struct reader *r, char mark) {
    bool found = sim_peek(r) == mark;
    r->at += found;
    return found;
}

void sim_expect(struct reader *r, char mark) {
    if (!sim_accept(r, mark))
        sim_refuse(r, "expected '%c'", mark);
}

static bool in_word(char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '.' || c == '%' ||
           (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}

static struct word next_word(struct reader *r) {
    sim_peek(r);
    const char *end = r->at;
    while (in_word(*end) || (end[0] == ':' && end[1] == ':'))
        end += *end == ':' ? 2 : 1;
    return (struct word){r->at, (int)(end - r->at)};
}

struct word sim_word(struct reader *r) {
    struct word word = next_word(r);
    if (!word.length)
        sim_refuse(r, *r->at ? "expected a name or a number" : "the text ends too early");
    r->at += word.length;
    return word;
}

bool sim_accept_word(struct reader *r, const char *text) {
    struct word word = next_word(r);
    bool found = word_is(word, text);
    r->at += found ? word.length : 0;
    return found;
}

void sim_expect_word(struct reader *r, const char *text) {
    if (!sim_accept_word(r, text))
        sim_refuse(r, "expected %s", text);
}

uint64_t sim_literal(struct reader *r) {
    bool negative = sim_accept(r, '-');
    struct word word = sim_word(r);
    bool is_float = word.text[0] == '0' && word.length > 2 && strchr("fFdD", word.text[1]);
    char *end;
    errno = 0;
    uint64_t value = is_float ? strtoull(word.text + 2, &end, 16) : strtoull(word.text, &end, 0);
    if (errno || end + (*end == 'U') != r->at || (is_float && negative))
        sim_refuse(r, "cannot read the number %.*s", word.length, word.text);
    return negative ? 0 - value : value;
}

uint32_t sim_count(struct reader *r, uint32_t most) {
    uint64_t value = sim_literal(r);
    if (value > most)
        sim_refuse(r, "expected a number from 0 to %u", most);
    return (uint32_t)value;
}

enum type sim_type_named(struct word name) {
    static const char *const names[] = {
#define X(name, bits) "." #name,
        SIM_TYPES(X)
#undef X
    };
    for (int type = TYPE_pred; type < TYPE_COUNT; type++)
        if (word_is(name, names[type]))
            return (enum type)type;
    return TYPE_none;
}
