// The actions of the scanner and the grammar: tokens' values, tree nodes and syntax errors.
#include "lexer/syntax.h"

#include "lexer/source.h"

#include <string.h>

enum { MAX_WORD_LENGTH = 128 };

static char *text_of(struct parser *parser, struct span span) {
    return arena_strndup(parser->arena, span.source->text + span.begin,
                         (size_t)(span.end - span.begin));
}

static void *refuse(struct parser *parser, const char *message) {
    diagnose(parser->diagnostics, parser->lexeme, "%s", message);
    return NULL;
}

static const char *short_lexeme(struct parser *parser, const char *what) {
    if (parser->lexeme.end - parser->lexeme.begin <= MAX_WORD_LENGTH)
        return text_of(parser, parser->lexeme);
    diagnose(parser->diagnostics, parser->lexeme, "a %s has at most %d characters", what,
             MAX_WORD_LENGTH);
    return NULL;
}

const char *syntax_word(struct parser *parser) {
    return short_lexeme(parser, "name");
}

const char *syntax_string(struct parser *parser) {
    char *string = text_of(parser, parser->lexeme), *out = string;
    if (strstr(string, "\xef\xbf\xbd"))
        return refuse(parser, "this string is not UTF-8; save the file as UTF-8");
    for (const char *in = string + 1; *in != '"'; in++) {
        if (*in == '\\' && *++in != '\\' && *in != '"')
            return refuse(parser, "a string's only escapes are \\\" and \\\\");
        if ((unsigned char)*in < ' ' && *in != '\t')
            return refuse(parser, "a string cannot hold a control character");
        *out++ = *in;
    }
    *out = '\0';
    return string;
}

struct ast_expr *syntax_number(struct parser *parser, bool is_float) {
    struct ast_name written = {short_lexeme(parser, "number"), parser->lexeme};
    if (!written.text)
        return NULL;
    struct ast_expr *number = syntax_node(parser, AST_NUMBER, written);
    if (is_float)
        number->literal = literal_read_float(parser->arena, written.text);
    else if (!literal_read_integer(written.text, &number->literal))
        return refuse(parser, "this integer needs more than 64 bits; write it as a float");
    return number;
}

void syntax_stray_character(struct parser *parser) {
    struct span span = parser->lexeme;
    uint32_t code = 0;
    utf8_decode(span.source->text + span.begin, (size_t)(span.end - span.begin), &code);
    refuse(parser, source_explain_character(parser->arena, code));
}

struct ast_expr *syntax_node(struct parser *parser, enum ast_kind kind, struct ast_name name) {
    struct ast_expr *node = ARENA_NEW(parser->arena, struct ast_expr);
    *node = (struct ast_expr){.kind = kind, .span = name.span, .name = name};
    return node;
}

struct ast_expr *syntax_cover(struct ast_expr *node, struct span span) {
    if (span.begin < node->span.begin)
        node->span.begin = span.begin;
    if (span.end > node->span.end)
        node->span.end = span.end;
    return node;
}

struct ast_expr *syntax_add(struct parser *parser, struct ast_expr *node,
                            struct ast_expr *operand) {
    VECTOR_PUSH(parser->arena, node->operands, operand);
    if (operand->depth >= node->depth)
        node->depth = operand->depth + 1;
    if (node->depth > AST_MAX_DEPTH)
        syntax_too_deep(parser, node->name.span);
    return syntax_cover(node, operand->span);
}

// A key counts towards the depth as an operand does.
struct ast_expr *syntax_add_key(struct parser *parser, struct ast_expr *node, struct ast_name axis,
                                struct ast_expr *key) {
    syntax_add(parser, node, key)->operands.count--;
    VECTOR_PUSH(parser->arena, node->into, axis);
    VECTOR_PUSH(parser->arena, node->keys, key);
    return node;
}

struct ast_expr *syntax_operator(struct parser *parser, struct span symbol, struct ast_expr *first,
                                 struct ast_expr *second) {
    struct ast_name name = {text_of(parser, symbol), symbol};
    struct ast_expr *node = syntax_add(parser, syntax_node(parser, AST_OPERATOR, name), first);
    if (!second)
        return node;
    const char *doubt = syntax_doubt(syntax_add(parser, node, second));
    if (doubt)
        diagnose_as(parser->diagnostics, SEVERITY_WARNING, symbol, doubt);
    return node;
}

struct ast_statement syntax_skipped(struct parser *parser, struct span after, struct span last) {
    struct span skipped = {last.source, after.end, last.end};
    // Past a brace, the statements that follow may be those of another declaration.
    parser->lost |= strpbrk(text_of(parser, skipped), "{}") != NULL;
    return (struct ast_statement){AST_FAULTY, .name = {"", skipped}};
}

void syntax_too_deep(struct parser *parser, struct span span) {
    if (!parser->too_deep)
        diagnose(parser->diagnostics, span,
                 "this expression is more than %d levels deep; give its parts names",
                 AST_MAX_DEPTH);
    parser->too_deep = parser->lost = true;
}

static bool is_one_of(struct span token, const char *marks) {
    return token.end - token.begin == 1 && strchr(marks, token.source->text[token.begin]);
}

void syntax_pass_token(struct parser *parser) {
    parser->earlier = parser->previous;
    parser->previous = parser->token;
    if (parser->earlier.end == 0 || is_one_of(parser->earlier, ";{}"))
        parser->first = parser->previous;
    if (is_one_of(parser->previous, "([{"))
        VECTOR_PUSH(parser->arena, parser->open, parser->previous);
    else if (is_one_of(parser->previous, ")]}") && parser->open.count)
        parser->open.count--;
}

static bool comment_ends_statement(struct span previous) {
    const char *rest = previous.source->text + previous.end;
    rest += strspn(rest, " \t");
    size_t length = strcspn(rest, "\r\n");
    return strncmp(rest, "//", 2) == 0 && rest[length - 1] == ';' && !is_one_of(previous, ";{},");
}

static struct mishap describe(struct parser *parser, const char *expected) {
    const char *rest = parser->token.source->text + parser->token.end;
    rest += strspn(rest, " \t");
    int open = parser->open.count;
    return (struct mishap){.first = text_of(parser, parser->first),
                           .open = open ? text_of(parser, parser->open.items[open - 1]) : "",
                           .earlier = text_of(parser, parser->earlier),
                           .before = text_of(parser, parser->previous),
                           .token = text_of(parser, parser->token),
                           .next = arena_printf(parser->arena, "%.1s", rest),
                           .expected = expected,
                           .cut_short = comment_ends_statement(parser->previous)};
}

// Whether all that it lacks is the bracket that closes the innermost open one.
static bool lacks_bracket(const struct mishap *mishap) {
    if (*mishap->open == '{')
        return !*mishap->token && strcmp(mishap->expected, "a name or '}'") == 0;
    return *mishap->open && strcmp(mishap->expected, *mishap->open == '(' ? "')'" : "']'") == 0;
}

void syntax_unexpected(struct parser *parser, const char *const *expected, int count) {
    if (parser->diagnostics->errors > DIAGNOSTIC_LIMIT)
        return;
    struct text list = {.arena = parser->arena};
    for (int i = 0; i < count; i++)
        text_printf(&list, "%s%s", i == 0 ? "" : i == count - 1 ? " or " : ", ", expected[i]);
    struct mishap mishap = describe(parser, text_string(&list));
    struct span place = parser->token, gap = {place.source, parser->previous.end, place.begin};
    // What is missing belongs at the end of the line that lacks it.
    if (!*mishap.token || mishap.cut_short ||
        (strstr(mishap.expected, "';'") && strchr(text_of(parser, gap), '\n')))
        place.begin = place.end = gap.begin;
    const char *advice = syntax_advice(&mishap);
    if (*mishap.token)
        diagnose(parser->diagnostics, place, "expected %s before '%s'%s%s", mishap.expected,
                 mishap.token, advice ? "; " : "", advice ? advice : "");
    else
        diagnose(parser->diagnostics, place, "expected %s at the end of the file", mishap.expected);
    if (lacks_bracket(&mishap) && !advice)
        diagnose_as(parser->diagnostics, SEVERITY_NOTE, parser->open.items[parser->open.count - 1],
                    arena_printf(parser->arena, "to match this '%s'", mishap.open));
    // What recovery skips would leave these astray.
    parser->open.count = 0;
}

struct ast_file *ast_parse(struct arena *arena, const struct source *source,
                           struct diagnostics *diagnostics) {
    struct parser parser = {.arena = arena, .diagnostics = diagnostics};
    parser.file = ARENA_NEW(arena, struct ast_file);
    parser.lexeme.source = parser.token.source = parser.previous.source = source;
    scanner_start(&parser);
    parser_run(&parser);
    return parser.lost || diagnostics->errors > DIAGNOSTIC_LIMIT ? NULL : parser.file;
}
