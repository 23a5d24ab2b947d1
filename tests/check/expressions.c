// Random expressions over the values that an op has so far.
#include "generate.h"

#include <string.h>

opgen_type draw_type(struct generator *g) {
    if (random_chance(&g->random, g->differentiable ? 85 : 65))
        return g->usual_type;
    return (opgen_type)random_between(&g->random, OPGEN_F16, OG_TYPE_END - 1);
}

unsigned draw_subset(struct generator *g, unsigned axes) {
    unsigned subset = 0;
    while (axes && !subset)
        subset = axes & (unsigned)random_bits(&g->random);
    return subset;
}

unsigned draw_axis(struct generator *g, unsigned axes) {
    while (axes & (axes - 1))
        axes = draw_subset(g, axes);
    return axes;
}

struct value take_value(struct generator *g) {
    struct value *value;
    int tries = random_between(&g->random, 1, 8);
    do
        value = &g->values.items[random_below(&g->random, g->values.count)];
    while (value->used && --tries);
    value->used = true;
    return *value;
}

struct value cast_value(struct generator *g, struct value value, opgen_type type) {
    if (value.type != type)
        value.text = arena_printf(g->arena, "%s(%s)", og_type_name(type), value.text);
    value.type = og_type_wide(type);
    return value;
}

struct value define_value(struct generator *g, struct value value) {
    const char *name = arena_printf(g->arena, "v%d", g->values.count);
    text_printf(&g->body, "    %s = %s;\n", name, value.text);
    value = (struct value){name, value.type, value.axes, false};
    VECTOR_PUSH(g->arena, g->values, value);
    return value;
}

struct value let(struct generator *g, struct value value) {
    value = define_value(g, value);
    g->values.items[g->values.count - 1].used = true;
    return value;
}

struct value as_float(struct generator *g, struct value value) {
    opgen_type usual = g->usual_type == OPGEN_F64 ? OPGEN_F64 : OPGEN_F32;
    return og_type_is_float(value.type) ? value : cast_value(g, value, usual);
}

struct value as_integer(struct generator *g, struct value value) {
    bool is_integer = !og_type_is_float(value.type) && value.type != OPGEN_BOOL;
    return is_integer ? value : cast_value(g, value, OPGEN_I32);
}

struct value as_number(struct generator *g, struct value value) {
    return value.type == OPGEN_BOOL ? as_float(g, value) : value;
}

struct value combine(struct generator *g, const char *pattern, struct value first,
                     struct value second) {
    struct text text = {.arena = g->arena};
    second = strchr(pattern, '#') ? cast_value(g, second, first.type) : first;
    unsigned axes = first.axes | second.axes;
    for (; *pattern; pattern++) {
        struct value operand = *pattern == '#' ? second : first;
        if (*pattern == '@')
            operand = cast_value(g, take_value(g), first.type);
        axes |= operand.axes;
        if (strchr("$#@", *pattern))
            text_put(&text, operand.text);
        else
            text_append(&text, pattern, 1);
    }
    return (struct value){text_string(&text), first.type, axes, false};
}

// Draws the second operand too.
static struct value fill(struct generator *g, const char *pattern, struct value first) {
    return combine(g, pattern, first, strchr(pattern, '#') ? take_value(g) : first);
}

static struct value arithmetic(struct generator *g) {
    static const char *const floats[] = {"$ + #",
                                         "$ - #",
                                         "$ * #",
                                         "$ * # + @",
                                         "$ - # * 0.25",
                                         "$ / #",
                                         "-$",
                                         "abs($)",
                                         "$ / (abs(#) + 1)",
                                         "min($, #)",
                                         "max($, #)",
                                         "$ * 1 + 0",
                                         "fma($, #, @)",
                                         "clamp($, -1, 1.5)",
                                         "copysign($, #)",
                                         "floor($)",
                                         "ceil($)",
                                         "round($ * 3)",
                                         "trunc($)",
                                         "sign($)",
                                         "$ * $",
                                         "bitcast(f32, bitcast(u32, f32($)) & 0xFFFF0000) + $",
                                         "$ / 3",
                                         "($ - #) * @",
                                         "from_bits(e2m1, bits(e2m1, $)) + $",
                                         "from_bits(e8m0, bits(e8m0, $)) * $",
                                         "from_bits(e4m3, bits(e5m2, $)) - $"};
    static const char *const integers[] = {
        "$ + #",  "$ - #",     "$ * #",     "$ / #",     "$ % #",        "$ / 7",  "$ % 8",
        "$ & #",  "$ | #",     "$ ^ #",     "~$",        "$ << (# & 7)", "$ >> #", "$ << #",
        "$ >> 3", "$ * 3 + 1", "min($, #)", "max($, #)", "abs($)"};
    struct value first = as_number(g, take_value(g));
    const char *pattern = og_type_is_float(first.type) ? RANDOM_PICK(&g->random, floats)
                                                       : RANDOM_PICK(&g->random, integers);
    return fill(g, g->differentiable && strstr(pattern, "bit") ? "$ * #" : pattern, first);
}

static struct value function(struct generator *g) {
    static const char *const patterns[] = {"sqrt(abs($))",
                                           "rsqrt($ * $ + 0.5)",
                                           "exp(-abs($))",
                                           "exp($)",
                                           "exp2(min($, 3))",
                                           "expm1($)",
                                           "log(abs($) + 0.5)",
                                           "log2($)",
                                           "log1p(abs($))",
                                           "sin($)",
                                           "cos($)",
                                           "tanh($)",
                                           "$ + detach(sin($))",
                                           "erf($)",
                                           "erfc($)",
                                           "sigmoid($)",
                                           "sqrt($)",
                                           "pow(abs($) + 0.5, clamp(#, -2, 2))",
                                           "pow($, 3)",
                                           "tan($)",
                                           "asin(tanh($) * 0.9)",
                                           "acos($)",
                                           "atan($)",
                                           "atan2($, #)",
                                           "sinh($)",
                                           "cosh($)",
                                           "asinh($)",
                                           "acosh(abs($) + 1.5)",
                                           "atanh($)",
                                           "cbrt($)",
                                           "hypot($, #)",
                                           "log10(abs($))",
                                           "fmod($, #)",
                                           "lgamma($)",
                                           "digamma($)",
                                           "erfinv($)"};
    const char *pattern = RANDOM_PICK(&g->random, patterns);
    return fill(g, pattern, as_float(g, take_value(g)));
}

static struct value condition(struct generator *g) {
    static const char *const truths[] = {"!$", "$ && #", "$ || #", "$ != #"};
    static const char *const numbers[] = {"$ < #",  "$ <= #", "$ > 1",         "$ >= #",
                                          "$ == #", "$ != #", "$ > 0 && # < 1"};
    static const char *const tests[] = {"isnan($)", "isinf($)", "isfinite($)"};
    struct value first = take_value(g);
    const char *pattern = RANDOM_PICK(&g->random, numbers);
    if (first.type == OPGEN_BOOL)
        pattern = RANDOM_PICK(&g->random, truths);
    else if (og_type_is_float(first.type) && random_chance(&g->random, 10))
        pattern = RANDOM_PICK(&g->random, tests);
    struct value result = fill(g, pattern, first);
    result.type = OPGEN_BOOL;
    return result;
}

static struct value selection(struct generator *g) {
    struct value test = condition(g), result = fill(g, "$ : #", take_value(g));
    result.text = arena_printf(g->arena, "%s ? %s", test.text, result.text);
    result.axes |= test.axes;
    return result;
}

static struct value conversion(struct generator *g) {
    struct value value = take_value(g);
    return cast_value(g, value, (opgen_type)random_between(&g->random, OPGEN_F16, OG_TYPE_END - 1));
}

const char *axis_list(struct generator *g, unsigned axes) {
    struct text text = {.arena = g->arena};
    int order[AXIS_COUNT];
    random_order(&g->random, order, AXIS_COUNT);
    for (int i = 0; i < AXIS_COUNT; i++)
        if (axes >> order[i] & 1)
            text_printf(&text, "%s%c", text.length ? ", " : "", AXIS_NAMES[order[i]]);
    return text_string(&text);
}

static struct value position(struct generator *g) {
    unsigned axes = draw_subset(g, g->axes);
    if (random_chance(&g->random, 30))
        return (struct value){arena_printf(g->arena, "size(%s)", axis_list(g, axes)), OPGEN_I64, 0,
                              false};
    return index_of(g, first_axis(axes));
}

struct value combine_along(struct generator *g, const char *name, struct value value,
                           const char *form) {
    if (strcmp(name, "any") == 0 || strcmp(name, "all") == 0)
        value = cast_value(g, value, OPGEN_BOOL);
    else if (strstr("mean var norm2 logsumexp", name) && strcmp(name, "sum") != 0)
        value = as_float(g, value);
    else if (strcmp(name, "sum") != 0)
        value = as_number(g, value);
    bool totals = strcmp(name, "sum") == 0 || strcmp(name, "prod") == 0;
    if (strncmp(name, "arg", 3) == 0 || (totals && !og_type_is_float(value.type)))
        value.type = OPGEN_I64;
    value.text = arena_printf(g->arena, "%s(%s %s)", name, value.text, form);
    return value;
}

struct value reduce(struct generator *g, const char *name, struct value value, unsigned axes) {
    value = combine_along(g, name, value, arena_printf(g->arena, "over %s", axis_list(g, axes)));
    value.axes &= ~axes;
    return value;
}

struct value reduce_somehow(struct generator *g, struct value value, unsigned axes) {
    static const char *const names[] = {"sum", "sum",    "sum",    "sum",   "mean",     "mean",
                                        "var", "prod",   "min",    "max",   "max",      "any",
                                        "all", "argmin", "argmax", "norm2", "logsumexp"};
    return reduce(g, RANDOM_PICK(&g->random, names), value, axes);
}

static struct value reduction(struct generator *g) {
    struct value value = take_value(g);
    if (!value.axes)
        value = g->tensors.items[0];
    // Reductions over the same axes share a kernel, so they need to be common.
    if (!g->reduced || (g->reduced & ~value.axes) || random_chance(&g->random, 35))
        g->reduced = draw_subset(g, value.axes);
    return reduce_somehow(g, value, g->reduced);
}

// As fill(), where % stands for some of the value's axes, which are left in `reduced`.
static struct value fill_over(struct generator *g, const char *const *patterns, int count) {
    struct value value = as_float(g, take_value(g));
    if (!value.axes)
        return value;
    g->reduced = draw_subset(g, value.axes);
    const char *list = axis_list(g, g->reduced);
    struct text pattern = {.arena = g->arena};
    for (const char *c = patterns[random_below(&g->random, count)]; *c; c++)
        if (*c == '%')
            text_put(&pattern, list);
        else
            text_append(&pattern, c, 1);
    return fill(g, text_string(&pattern), value);
}

// The forms that the scheduler merges into one round.
static struct value normalisation(struct generator *g) {
    static const char *const patterns[] = {
        "($ - mean($ over %)) * rsqrt(var($ over %) + 0.01)",
        "exp($ - max($ over %)) / sum(exp($ - max($ over %)) over %)",
        "$ * rsqrt(mean($ * $ over %) + 0.01)",
        "$ - sum($ * # over %) * #",
    };
    return fill_over(g, patterns, COUNT_OF(patterns));
}

static struct value declared_reduction(struct generator *g) {
    static const char *const patterns[] = {
        "spread($ over %)",     "runner_up($ over %)",     "complex_product(cos($), sin($) over %)",
        "average($ over %)",    "covariance($, # over %)", "soft_mean($, # over %)",
        "at_peak($, # over %)", "at_peak(#, $ over %)"};
    struct value value = fill_over(g, patterns, COUNT_OF(patterns));
    value.axes &= ~g->reduced;
    return value;
}

struct value draw_expression(struct generator *g) {
    static struct value (*const kinds[])(struct generator *) = {
        arithmetic,    arithmetic, arithmetic,  arithmetic,  arithmetic, arithmetic,
        arithmetic,    function,   function,    condition,   selection,  selection,
        conversion,    position,   draw_gather, reduction,   reduction,  reduction,
        normalisation, reduction,  draw_scan,   draw_ranking};
    if (g->differentiable && random_chance(&g->random, 8))
        return declared_reduction(g);
    return RANDOM_PICK(&g->random, kinds)(g);
}
