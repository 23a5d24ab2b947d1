// Random reads of tensors and values at positions: constant, affine, permuted or from data, in
// range or not.
#include "generate.h"

static struct value constant(struct generator *g, int number) {
    return (struct value){arena_printf(g->arena, "%d", number), OPGEN_I64, 0, false};
}

static struct value size_of(struct generator *g, int axis) {
    return (struct value){arena_printf(g->arena, "size(%c)", AXIS_NAMES[axis]), OPGEN_I64, 0,
                          false};
}

struct value index_of(struct generator *g, int axis) {
    return (struct value){arena_printf(g->arena, "index(%c)", AXIS_NAMES[axis]), OPGEN_I64,
                          1U << axis, false};
}

struct read start_read(struct generator *g, struct value tensor) {
    return (struct read){.tensor = tensor, .places.arena = g->arena, .bounds.arena = g->arena};
}

void read_along(struct generator *g, struct read *read, int axis, struct value position) {
    const char *at = position.text;
    text_printf(&read->places, "%s%c = %s", read->removed ? ", " : "", AXIS_NAMES[axis], at);
    text_printf(&read->bounds, "%s(%s) >= 0 && (%s) < %s", read->removed ? " && " : "", at, at,
                size_of(g, axis).text);
    read->removed |= 1U << axis;
    read->added |= position.axes;
}

struct value finish_read(struct generator *g, const struct read *read) {
    return (struct value){
        arena_printf(g->arena, "%s[%s]", read->tensor.text, text_string(&read->places)),
        read->tensor.type, (read->tensor.axes & ~read->removed) | read->added, false};
}

struct value finish_guarded_read(struct generator *g, const struct read *read) {
    struct value value = finish_read(g, read);
    if (value.type == OPGEN_BOOL || random_chance(&g->random, 60))
        return value;
    bool infinite =
        og_type_is_float(value.type) && !g->differentiable && random_chance(&g->random, 30);
    struct value outside = {infinite ? "-inf" : "1", value.type, 0, false};
    const struct value *other = &g->values.items[random_below(&g->random, g->values.count)];
    if (!(other->axes & ~value.axes) && random_chance(&g->random, 30))
        outside = cast_value(g, *other, value.type);
    value.text = random_chance(&g->random, 70)
                     ? arena_printf(g->arena, "%s[%s else %s]", read->tensor.text,
                                    text_string(&read->places), outside.text)
                     : arena_printf(g->arena, "(%s ? %s : %s)", text_string(&read->bounds),
                                    value.text, outside.text);
    return value;
}

struct value read_at(struct generator *g, struct value tensor, int axis, struct value position) {
    struct read read = start_read(g, tensor);
    read_along(g, &read, axis, position);
    return finish_guarded_read(g, &read);
}

struct value draw_coefficient(struct generator *g, int least, int most) {
    int number = random_between(&g->random, least, most);
    if (random_chance(&g->random, 60))
        return constant(g, number);
    opgen_type type = random_chance(&g->random, 80) ? OPGEN_I32 : OPGEN_I64;
    struct value scalar = add_scalar(g, type, arena_printf(g->arena, " = %d", number));
    offer_setting(g, scalar.text, number);
    return scalar;
}

static struct value fixed_position(struct generator *g, int axis) {
    if (g->extents[axis])
        return constant(g, random_below(&g->random, g->extents[axis]));
    if (random_chance(&g->random, 70))
        return constant(g, random_below(&g->random, 3));
    return combine(g, "$ - 1", size_of(g, axis), (struct value){0});
}

static struct value affine_position(struct generator *g, int axis) {
    static const char *const patterns[] = {"$ - #",     "$ + #", "$ - #", "$ + #",
                                           "$ * 2 - #", "# - $", "$ * #"};
    static const int reaches[] = {1, 1, 2, 4, 9, 40};
    const char *pattern = RANDOM_PICK(&g->random, patterns);
    struct value offset = draw_coefficient(g, 1, RANDOM_PICK(&g->random, reaches));
    offset.type = OPGEN_I64; // needs no cast
    return combine(g, pattern, index_of(g, axis), offset);
}

static struct value permuted_position(struct generator *g, int axis) {
    static const char *const patterns[] = {"# - 1 - $",         "# - 1 - $",       "abs($ - 3)",
                                           "($ + 1) % #",       "($ + # / 2) % #", "max($ - 1, 0)",
                                           "min($ + 2, # - 1)", "$ / 2",           "$ ^ 1"};
    struct value size = g->extents[axis] ? constant(g, g->extents[axis]) : size_of(g, axis);
    int chosen = random_below(&g->random, COUNT_OF(patterns));
    return combine(g, patterns[chosen], index_of(g, axis), size);
}

struct value draw_position(struct generator *g, int axis) {
    int kind = random_below(&g->random, 10);
    if (kind < (g->extents[axis] ? 4 : 1))
        return fixed_position(g, axis);
    if (kind < 5)
        return affine_position(g, axis);
    return kind < 8 ? permuted_position(g, axis) : as_integer(g, take_value(g));
}

struct value draw_gather(struct generator *g) {
    bool computed = random_chance(&g->random, 50);
    struct read read = start_read(
        g, computed ? take_value(g) : g->tensors.items[random_below(&g->random, g->tensors.count)]);
    unsigned left = read.tensor.axes & ~GROUP_AXES;
    if (!left)
        return read.tensor;
    do {
        int axis = first_axis(draw_axis(g, left));
        read_along(g, &read, axis, draw_position(g, axis));
        left &= ~read.removed;
    } while (left && random_chance(&g->random, 25));
    return finish_guarded_read(g, &read);
}
