// What to tell someone who wrote C, Python or NumPy where the op language differs.
#include "lexer/syntax.h"

#include <string.h>

// `before` and `token` are lists of words, of which one must match. NULL matches anything.
static const struct {
    const char *before, *token, *expected, *advice;
} habits[] = {
    {"[ , |", "...", NULL, "a group needs a name, as in S..."},
    {NULL, "...", NULL, "a group has its dots only in a signature"},
    {"*", "*", NULL, "a power is pow(x, y)"},
    {"if else", NULL, NULL, "a choice is written c ? a : b"},
    {NULL, "if", NULL, "a choice is written c ? a : b"},
    {"for while", NULL, NULL, "there are no loops: arithmetic covers every position of its axes"},
    {NULL, "and or", NULL, "the logical operators are &&, || and !"},
    {"not", NULL, NULL, "the logical operators are &&, || and !"},
    {"let var const auto float double int f32 f64 i32 i64", NULL, "'='",
     "a value is not declared, only assigned"},
    {"op fn reduction", NULL, "'='", "is a '}' missing before this?"},
    {"axis dim", "=", NULL, "a reduction names its axes, as in sum(x over N)"},
    {")", "over", NULL, "'over' goes inside the call, as in sum(x over N)"},
    {NULL, "[", "'='", "a tensor is assigned whole, and its axes match by name"},
    {"[", NULL, "a name", "a position names its axis, as in x[N = 0]"},
    {NULL, ":", "')' or ','", "a function's parameters take the types of its arguments"},
    {"}", ";", NULL, "no ';' follows a '}'"},
    {") state each", "{", "a name", "the assignments follow with commas, and without braces"},
};

static bool matches(const char *words, const char *word) {
    size_t length = strlen(word);
    for (const char *at = words; at && *at; at += strspn(at, " ")) {
        size_t size = strcspn(at, " ");
        if (size == length && memcmp(at, word, length) == 0)
            return true;
        at += size;
    }
    return !words;
}

const char *syntax_advice(const char *before, const char *token, char next, const char *expected) {
    if (matches("+ - * /", token) && next == '=')
        return "a name is assigned only once";
    if (strcmp(token, "(") == 0 && strchr(before, '.') && !strchr("0123456789.\"", before[0]))
        return "there are no methods or modules, so a call is written exp(x)";
    for (int i = 0; i < COUNT_OF(habits); i++)
        if (matches(habits[i].before, before) && matches(habits[i].token, token) &&
            (!habits[i].expected || strcmp(habits[i].expected, expected) == 0))
            return habits[i].advice;
    return NULL;
}

static bool is_bare(const struct ast_expr *expr, const char *operators) {
    return expr->kind == AST_OPERATOR && !expr->parenthesized &&
           matches(operators, expr->name.text);
}

const char *syntax_doubt(const struct ast_expr *operation) {
    static const char order[] = "< <= > >=", comparisons[] = "< <= > >= == !=";
    const struct ast_expr *left = operation->operands.items[0];
    const struct ast_expr *right = operation->operands.items[1];
    if (is_bare(operation, order) && is_bare(left, order))
        return "comparisons do not chain, so this compares a bool; write a < b && b < c";
    if (is_bare(operation, "& | ^") && is_bare(left, comparisons) != is_bare(right, comparisons))
        return "the comparison is done first; add parentheses to say which is meant";
    return NULL;
}
