// Encodings, line ends, and the characters that editors put in place of ASCII.
#include "lexer/source.h"

#include <string.h>

static bool starts_with(const struct source *source, const char *bytes, size_t length) {
    return source->length >= length && memcmp(source->text, bytes, length) == 0;
}

// Without a mark, a wide encoding shows by the zeros in its first two ASCII characters.
static const char *wide_encoding(const struct source *raw) {
    static const struct {
        const char *name, *mark, *zeros;
        size_t mark_length;
    } encodings[] = {
        {"UTF-32", "\xff\xfe\0\0", "x000", 4},
        {"UTF-32", "\0\0\xfe\xff", "000x", 4},
        {"UTF-16", "\xff\xfe", "x0x0", 2},
        {"UTF-16", "\xfe\xff", "0x0x", 2},
    };
    char zeros[5] = "";
    for (size_t i = 0; i < 4 && i < raw->length; i++)
        zeros[i] = raw->text[i] ? 'x' : '0';
    for (int i = 0; i < COUNT_OF(encodings); i++)
        if (starts_with(raw, encodings[i].mark, encodings[i].mark_length) ||
            strcmp(zeros, encodings[i].zeros) == 0)
            return encodings[i].name;
    return NULL;
}

static struct text normalize(struct arena *arena, const struct source *raw) {
    struct text text = {.arena = arena};
    size_t at = starts_with(raw, "\xef\xbb\xbf", 3) ? 3 : 0, copied = at;
    while (at < raw->length) {
        uint32_t code = 0;
        size_t size = (size_t)utf8_decode(raw->text + at, raw->length - at, &code);
        if (size && code != '\r') {
            at += size;
            continue;
        }
        text_append(&text, raw->text + copied, at - copied);
        copied = ++at;
        if (!size)
            text_put(&text, "\xef\xbf\xbd");
        else if (at == raw->length || raw->text[at] != '\n')
            text_put(&text, "\n");
    }
    text_append(&text, raw->text + copied, at - copied);
    return text;
}

const struct source *source_decode(struct arena *arena, const struct source *raw, struct span place,
                                   struct diagnostics *diagnostics) {
    const char *encoding = wide_encoding(raw);
    if (encoding) {
        diagnose(diagnostics, place, "'%s' is %s; save it as UTF-8", raw->path, encoding);
        return NULL;
    }
    struct text text = normalize(arena, raw);
    struct source *source = ARENA_NEW(arena, struct source);
    *source = (struct source){raw->path, text_string(&text), text.length};
    int first_nul = (int)strlen(source->text);
    if ((size_t)first_nul == source->length)
        return source;
    diagnose(diagnostics, (struct span){source, first_nul, first_nul + 1},
             "a NUL byte: this is not a text file");
    return NULL;
}

static const char *start_of_line(const char *text, const char *at) {
    while (at > text && at[-1] != '\n')
        at--;
    return at;
}

static const char *skip_blanks(const char *at) {
    return at + strspn(at, " \t");
}

const char *source_comment_above(struct arena *arena, struct span span) {
    const char *text = span.source->text, *end = text + span.begin;
    while (end > text && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    if (end > text && end[-1] != '\n')
        return "";
    const char *line = end;
    while (line > text && strncmp(skip_blanks(start_of_line(text, line - 1)), "//", 2) == 0)
        line = start_of_line(text, line - 1);
    struct text comment = {.arena = arena};
    for (; line < end; line = strchr(line, '\n') + 1) {
        const char *words = skip_blanks(line);
        words += strspn(words, "/");
        words += *words == ' ';
        size_t length = strcspn(words, "\n");
        while (length && (words[length - 1] == ' ' || words[length - 1] == '\t'))
            length--;
        text_printf(&comment, "%s%.*s", comment.length ? "\n" : "", (int)length, words);
    }
    return text_string(&comment);
}

const char *source_explain_character(struct arena *arena, uint32_t code) {
    static const struct {
        uint32_t first, last;
        const char *what, *advice;
    } known[] = {
        {'\'', '\'', "single quote", "a string is written in '\"'"},
        {'@', '@', "character '@'", "a matrix product is sum(a * b over K)"},
        {0x1b, 0x1b, "escape character", "remove the terminal's colour codes"},
        {0xa0, 0xa0, "no-break space", "write a plain space"},
        {0xb7, 0xb7, "middle dot", "write '*'"},
        {0xd7, 0xd7, "multiplication sign", "write '*'"},
        {0xf7, 0xf7, "division sign", "write '/'"},
        {0x2000, 0x200a, "typographic space", "write a plain space"},
        {0x200b, 0x200f, "invisible character", "delete it"},
        {0x2010, 0x2015, "typographic dash", "write '-'"},
        {0x2018, 0x201f, "typographic quote", "write '\"'"},
        {0x2026, 0x2026, "ellipsis", "write '...'"},
        {0x202f, 0x202f, "no-break space", "write a plain space"},
        {0x2192, 0x2192, "arrow", "write '->'"},
        {0x2212, 0x2212, "typographic minus", "write '-'"},
        {0x2260, 0x2265, "comparison sign", "write '!=', '<=' or '>='"},
        {0x3000, 0x3000, "ideographic space", "write a plain space"},
        {0xfeff, 0xfeff, "byte-order mark", "only the start of a file may have one"},
        {0xff01, 0xff5e, "full-width character", "write its ASCII form"},
    };
    if (code == 0xfffd)
        return "this byte is not UTF-8; save the file as UTF-8";
    const char *number = code < 0x80 ? "" : arena_printf(arena, " (U+%04X)", code);
    for (int i = 0; i < COUNT_OF(known); i++)
        if (code >= known[i].first && code <= known[i].last)
            return arena_printf(arena, "unexpected %s%s; %s", known[i].what, number,
                                known[i].advice);
    if (code >= 0x80)
        return arena_printf(
            arena, "unexpected character%s; only comments and strings go beyond ASCII", number);
    if (code < ' ' || code == 0x7f)
        return arena_printf(arena, "unexpected control character (U+%04X)", code);
    return arena_printf(arena, "unexpected character '%c'", (int)code);
}
