// Random rankings and cutoffs: after maps and reductions, and before maps, reductions and reads at
// positions.
#include "generate.h"

// Axes that a reduction has just removed, or else any of the value's.
static unsigned ranked_axes(struct generator *g, struct value value) {
    if (!g->reduced || (g->reduced & ~value.axes) || random_chance(&g->random, 35))
        g->reduced =
            random_chance(&g->random, 70) ? draw_axis(g, value.axes) : draw_subset(g, value.axes);
    return g->reduced;
}

static const char *of_size(struct generator *g, const char *pattern, unsigned axes) {
    struct value size = {arena_printf(g->arena, "size(%s)", axis_list(g, axes)), OPGEN_I64, 0,
                         false};
    return combine(g, pattern, size, size).text;
}

// Some weights are not whole, and some targets are out of their reach.
static struct value cutoff(struct generator *g, struct value key, unsigned axes) {
    static const char *const counts[] = {"1", "2", "i64(($ + 1) / 2)", "$ + 1", "0"};
    const char *list = axis_list(g, axes), *weight = "1",
               *target = of_size(g, RANDOM_PICK(&g->random, counts), axes);
    if (random_chance(&g->random, 50)) {
        bool is_whole = !og_type_is_float(key.type);
        weight = let(g, combine(g, is_whole ? "($ & 3)" : "1 / (1 + $ * $)", key, key)).text;
        if (random_chance(&g->random, 60))
            target = arena_printf(g->arena, "sum(%s over %s) * 5 / 8", weight, list);
    }
    key.text = arena_printf(g->arena, "cutoff(%s, %s, %s over %s)", key.text, weight, target, list);
    key.axes &= ~axes;
    return key;
}

// Gives its values, its positions, or the two mixed.
static struct value ranking(struct generator *g, struct value key, unsigned axes, int into) {
    const char *call = arena_printf(g->arena, "%s(%s over %s into %c)",
                                    random_chance(&g->random, 50) ? "largest" : "smallest",
                                    key.text, axis_list(g, axes), AXIS_NAMES[into]);
    struct value values = {call, key.type, (key.axes & ~axes) | 1U << into, false};
    struct value positions = {arena_printf(g->arena, "arg%s", call), OPGEN_I64, values.axes, false};
    int kind = random_below(&g->random, 4);
    return kind < 2    ? values
           : kind == 2 ? positions
                       : combine(g, "$ + #", let(g, values), let(g, positions));
}

struct value draw_ranking(struct generator *g) {
    struct value key = take_value(g);
    if (!(key.axes & ~GROUP_AXES))
        return draw_scan(g);
    key = let(g, as_number(g, key));
    if (random_chance(&g->random, 50))
        return cutoff(g, key, ranked_axes(g, key));
    unsigned axis = draw_axis(g, key.axes & ~GROUP_AXES);
    return ranking(g, key, axis, first_axis(axis));
}

void best_of_rows(struct generator *g) {
    static const unsigned shapes[] = {AXIS(B), AXIS(A) | AXIS(B), AXIS(A) | AXIS(B),
                                      AXIS(A) | AXIS(B) | AXIS(P), AXIS(S) | AXIS(B)};
    static const char *const lengths[] = {"min($, 3)", "min($, 20)", "($ + 3) / 4", "$"};
    struct value x = let(g,
                         as_number(g, add_input(g, RANDOM_PICK(&g->random, shapes), draw_type(g)))),
                 value = x;
    unsigned axes = ranked_axes(g, x);
    if (random_chance(&g->random, 40))
        value = let(g, combine(g, "$ - #", x, reduce(g, "max", x, axes)));
    if (random_chance(&g->random, 40))
        value = let(g, combine(g, "$ >= # ? $ : 0", value, let(g, cutoff(g, value, axes))));
    if (random_chance(&g->random, 75)) {
        text_printf(&g->body, "    axis W = %s;\n",
                    of_size(g, RANDOM_PICK(&g->random, lengths), axes));
        g->axes |= AXIS(W);
        value = let(g, ranking(g, value, axes, AXIS_W));
        if (random_chance(&g->random, 25))
            value = let(g, read_at(g, value, AXIS_W, draw_position(g, AXIS_W)));
        else if (random_chance(&g->random, 30))
            value = let(g, combine(g, "$ - #", value, reduce(g, "sum", value, AXIS(W))));
    }
    add_result(g, value, value.type);
}
