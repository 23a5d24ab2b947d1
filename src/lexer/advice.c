// What to tell someone who wrote C, Python or NumPy where the op language differs.
#include "lexer/syntax.h"

#include <string.h>

#define TYPES "float double int half f16 bf16 f32 f64 i32 i64 u32 u64 T"
#define DECLARATION "'op', 'fn', 'reduction', 'grad' or 'import'"

static const char CHOICE[] = "a choice is written c ? a : b",
                  LOGIC[] = "the logical operators are &&, || and !",
                  POSITION[] = "a position names its axis, as in x[N = 0]",
                  UNDECLARED[] = "a value is not declared, only assigned",
                  REQUIREMENT[] = "a check is written require size(N) > 0, \"why\";",
                  CONSTANT[] = "a constant is written fn eps() = 1e-5;",
                  CLAUSES[] = "'state', 'each' and 'merge' come in that order, each with one ';'";

// The first that fits is given. A pattern's `expected` must be equal, and its other members are
// lists of words, of which one must match. NULL matches anything.
static const struct {
    const char *advice;
    struct mishap pattern;
} habits[] = {
    // Expressions
    {"a group needs a name, as in S...", {.before = "[ , |", .token = "..."}},
    {"a group has its dots only in a signature", {.token = "..."}},
    {"a power is pow(x, y)", {.before = "*", .token = "*"}},
    {"'else' goes inside the brackets, as in x[N = i else 1]", {.before = "]", .token = "else"}},
    {CHOICE, {.before = "if else"}},
    {CHOICE, {.token = "if"}},
    {LOGIC, {.token = "and or"}},
    {LOGIC, {.before = "not"}},
    {"a reduction names its axes, as in sum(x over N)", {.before = "axis dim", .token = "="}},
    {"'over' goes inside the call, as in sum(x over N)", {.before = ")", .token = "over"}},
    {"a scan names its axes inside the call, as in sum(x along L)",
     {.before = ")", .token = "along before"}},
    {"'over' lists axes by name, as in sum(x over N, C)", {.before = "over", .expected = "a name"}},
    {POSITION, {.before = "[", .expected = "a name"}},
    {POSITION, {.earlier = "[", .expected = "'='"}},
    {POSITION, {.earlier = ",", .open = "[", .expected = "'='"}},
    {"a slice is read along a new axis, as in axis W = 2; y = x[N = index(W)];",
     {.open = "[", .token = ":", .expected = "',' or ']'"}},
    {"keys are written sum(x over N into V = ids)", {.open = "(", .token = "by"}},
    {"'into' follows 'over', as in sum(x over N into V = ids)", {.open = "(", .token = "into"}},
    {"'into' names an axis, such as one from axis K = 3;",
     {.before = "into", .expected = "a name"}},
    {"arguments have no names, and equality is ==",
     {.open = "(", .token = "=", .expected = "'over', ')' or ','"}},
    {"a cast is written f32(x)", {.token = "as"}},
    {"a cast is written f32(x)", {.earlier = TYPES, .before = ")", .open = "{"}},
    // Statements
    {"there are no loops: arithmetic covers every position of its axes", {.before = "for while"}},
    {"an axis is written axis W = 3;", {.earlier = "axis", .open = "{", .expected = "'='"}},
    {"an assignment at positions has '=' or '+='", {.before = "]", .expected = "'+' or '='"}},
    {"a name is assigned only once", {.token = "+ - * /", .next = "="}},
    {UNDECLARED, {.before = "let var const auto " TYPES, .expected = "'='"}},
    {UNDECLARED, {.token = ":", .expected = "'='"}},
    {"is a '}' missing before this?", {.before = "op fn reduction", .expected = "'='"}},
    {REQUIREMENT, {.before = "assert"}},
    {REQUIREMENT, {.first = "require", .expected = "','"}},
    {REQUIREMENT, {.first = "require", .token = ",", .expected = "')'"}},
    {"a statement assigns to a name, or starts with 'axis', 'require' or 'return'",
     {.token = "} ; ( + - * /", .expected = "'='"}},
    // Signatures
    {"outputs are named in parentheses, as in -> (y: f32[N])", {.first = "op", .before = "->"}},
    {"outputs follow the inputs, as in -> (y: f32[N])", {.first = "op", .before = "out"}},
    {"'inout' goes before the name", {.first = "op", .earlier = ":", .before = "inout"}},
    {"a parameter is written x: f32[N]", {.first = "op", .expected = "'?' or ':'"}},
    {"a type parameter lists its types, as in <T: f16 | f32>", {.first = "op", .expected = "':'"}},
    {"a shape is written f32[N, C]", {.first = "op", .before = "]", .token = "["}},
    {"a dimension is an axis or a product of axes", {.first = "op", .token = "+ - /", .open = "["}},
    // Other declarations
    {"no ';' follows a '}'", {.before = "}", .token = ";"}},
    {"a function is written fn twice(x) = 2 * x;",
     {.token = "def fun func function", .expected = DECLARATION}},
    {CONSTANT, {.token = "const let", .expected = DECLARATION}},
    {CONSTANT, {.next = "=", .expected = DECLARATION}},
    {"a function's parameters take the types of its arguments",
     {.first = "fn", .open = "(", .token = ":"}},
    {"a function's result takes the type of its expression", {.first = "fn", .token = "->"}},
    {"it is written import \"file.op\";", {.first = "import", .expected = "a string"}},
    {"it is written grad f_vjp of f(x);", {.first = "grad", .expected = "'of'"}},
    {CLAUSES, {.expected = "'state'"}},
    {CLAUSES, {.expected = "'each'"}},
    {CLAUSES, {.expected = "'merge'"}},
    {"it names two states, as in merge(a, b)", {.before = "merge", .expected = "'('"}},
    {"the assignments follow with commas, and without braces",
     {.first = "state each merge", .token = "{"}},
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

static bool fits(const struct mishap *pattern, const struct mishap *m) {
    return matches(pattern->first, m->first) && matches(pattern->open, m->open) &&
           matches(pattern->earlier, m->earlier) && matches(pattern->before, m->before) &&
           matches(pattern->token, m->token) && matches(pattern->next, m->next) &&
           (!pattern->expected || strcmp(pattern->expected, m->expected) == 0);
}

const char *syntax_advice(const struct mishap *mishap) {
    const char *before = mishap->before;
    if (mishap->cut_short)
        return "'//' starts a comment, and integers are divided by '/'";
    if (matches("(", mishap->token) && strchr(before, '.') && !strchr("0123456789.\"", before[0]))
        return "there are no methods or modules, so a call is written exp(x)";
    for (int i = 0; i < COUNT_OF(habits); i++)
        if (fits(&habits[i].pattern, mishap))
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
