// Random scans: each form and reduction, alone and among reductions, other scans and reads at
// positions.
#include "generate.h"

#include <string.h>

// Neither merge commutes. The first is exact, so it shows any element that is out of its place.
static const char declarations[] =
    "reduction digest(v) {\n"
    "    state scale = u32(1), h = u32(0);\n"
    "    each scale = u32(31), h = v;\n"
    "    merge(a, b) scale = a.scale * b.scale, h = a.h * b.scale + b.h;\n"
    "    return h;\n"
    "}\n"
    "reduction decay(gain, v) {\n"
    "    state g = 1, h = 0;\n"
    "    each g = gain, h = v;\n"
    "    merge(a, b) g = a.g * b.g, h = a.h * b.g + b.h;\n"
    "    return h;\n"
    "}\n";

// Such as "before -B, A".
static const char *draw_form(struct generator *g, unsigned axes) {
    static const char *const forms[] = {"along ",  "along ",  "along ",
                                        "along -", "before ", "before -"};
    const char *form = RANDOM_PICK(&g->random, forms);
    return arena_printf(g->arena, "%s%s", form, axis_list(g, axes));
}

static struct value declared_scan(struct generator *g, struct value value, const char *form) {
    if (!strstr(text_string(&g->signature.heading), declarations))
        text_put(&g->signature.heading, declarations);
    // A plain reduction must keep the order too. Its result is spread along the axes again.
    bool is_plain = random_chance(&g->random, 20);
    form = is_plain ? arena_printf(g->arena, "over %s", form + strspn(form, "abefglnor -")) : form;
    bool is_exact = !g->differentiable && random_chance(&g->random, 60);
    value = is_exact ? cast_value(g, value, OPGEN_U32) : let(g, as_float(g, value));
    const char *call = is_exact ? "digest($" : "decay(1 / (1 + $ * $), $";
    return combine(g, arena_printf(g->arena, "%s %s)%s", call, form, is_plain ? " + $" : ""), value,
                   value);
}

static struct value scan(struct generator *g, struct value value, const char *form) {
    static const char *const names[] = {"sum",    "sum",    "sum",       "sum", "mean",
                                        "prod",   "min",    "max",       "any", "all",
                                        "argmin", "argmax", "logsumexp", "var", "norm2"};
    if (random_chance(&g->random, 25))
        return declared_scan(g, value, form);
    return combine_along(g, RANDOM_PICK(&g->random, names), value, form);
}

struct value draw_scan(struct generator *g) {
    struct value value = take_value(g);
    if (!value.axes)
        value = g->tensors.items[0];
    if (!value.axes)
        return value;
    // A scan shares a kernel with reductions over the same axes.
    if (!g->reduced || (g->reduced & ~value.axes) || random_chance(&g->random, 35))
        g->reduced =
            random_chance(&g->random, 70) ? draw_axis(g, value.axes) : draw_subset(g, value.axes);
    return scan(g, value, draw_form(g, g->reduced));
}

void scans_in_a_row(struct generator *g) {
    static const unsigned shapes[] = {AXIS(B), AXIS(A) | AXIS(B), AXIS(A) | AXIS(B),
                                      AXIS(A) | AXIS(B) | AXIS(P), AXIS(A) | AXIS(S)};
    unsigned axes = RANDOM_PICK(&g->random, shapes);
    struct value x = let(g, as_number(g, add_input(g, axes, draw_type(g)))), value = x;
    g->reduced = draw_axis(g, axes);
    const char *form = draw_form(g, g->reduced);
    for (int left = random_between(&g->random, 1, 3); left > 0; left--) {
        if (random_chance(&g->random, 35))
            value = let(g, combine(g, "$ - #", x, reduce(g, "max", value, g->reduced)));
        value = let(g, as_number(g, scan(g, value, form)));
        if (!(g->reduced & GROUP_AXES) && random_chance(&g->random, 20)) {
            int axis = first_axis(g->reduced);
            value = let(g, combine(g, "$ + #", x, read_at(g, value, axis, draw_position(g, axis))));
        }
        if (random_chance(&g->random, 25))
            form = draw_form(g, g->reduced);
    }
    if (random_chance(&g->random, 25))
        value = reduce_somehow(g, value, g->reduced);
    add_result(g, value, value.type);
}

void scans_in_a_loop(struct generator *g) {
    unsigned inner = random_chance(&g->random, 70) ? AXIS(C) : AXIS(C) | AXIS(P);
    struct value x = let(g, as_number(g, add_input(g, AXIS(A) | AXIS(B), draw_type(g))));
    struct value w = let(g, as_number(g, add_input(g, inner | AXIS(B), draw_type(g))));
    const char *form = draw_form(g, AXIS(B));
    x.used = true;
    int before = g->values.count;
    if (random_chance(&g->random, 25))
        x = let(g, as_number(g, scan(g, x, form)));
    struct value scanned = let(g, as_number(g, scan(g, combine(g, "$ - #", x, w), form)));
    struct value terms = let(g, combine(g, "$ * #", scanned, w));
    if (random_chance(&g->random, 25))
        terms = let(g, as_number(g, scan(g, terms, form)));
    struct value value = let(g, as_number(g, reduce_somehow(g, terms, inner)));
    if (random_chance(&g->random, 25))
        value = let(g, combine(g, "$ + #", value, reduce(g, "max", scanned, inner)));
    if (random_chance(&g->random, 25))
        value = scan(g, value, draw_form(g, AXIS(B)));
    // Other uses would mostly need the scans stored, so later statements get an input instead.
    for (int i = before; i < g->values.count; i++)
        g->values.items[i] = g->values.items[i].axes & inner ? x : g->values.items[i];
    add_result(g, value, value.type);
    if (random_chance(&g->random, 30))
        add_result(g,
                   read_at(g, scanned, AXIS_B, (struct value){"size(B) - 1", OPGEN_I64, 0, true}),
                   scanned.type);
}
