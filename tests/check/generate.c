// Random signatures: axes, inputs, and outputs for what the body computes.
#include "generate.h"

struct signature {
    struct text inputs, outputs, stores;
    struct text varied, saved; // the lists of a `grad`
    int fixed_extent;          // of P, until it has been declared
    int output_count;
};

static const char *axis_text(struct generator *g, struct signature *signature, int axis,
                             bool factor) {
    if (axis != AXIS_P || !signature->fixed_extent)
        return arena_printf(g->arena, "%c%s", AXIS_NAMES[axis],
                            GROUP_AXES >> axis & 1 ? "..." : "");
    const char *text =
        arena_printf(g->arena, factor ? "(P = %d)" : "P = %d", signature->fixed_extent);
    signature->fixed_extent = 0;
    return text;
}

// G and P, whose extents are always known, may join a neighbour in one dimension.
static bool can_join(int left, int right) {
    unsigned both = 1U << left | 1U << right;
    return !(both & GROUP_AXES) && both & (AXIS(G) | AXIS(P));
}

static const char *dimensions(struct generator *g, struct signature *signature, unsigned axes) {
    if (axes == (AXIS(K) | AXIS(R)))
        return "K... | R...";
    int order[AXIS_COUNT], list[AXIS_COUNT], count = 0;
    bool shuffled = random_chance(&g->random, 25);
    random_order(&g->random, order, AXIS_COUNT);
    for (int i = 0; i < AXIS_COUNT; i++)
        if (axes >> (shuffled ? order[i] : i) & 1)
            list[count++] = shuffled ? order[i] : i;
    struct text text = {.arena = g->arena};
    for (int i = 0; i < count; i++) {
        bool joins =
            i + 1 < count && can_join(list[i], list[i + 1]) && random_chance(&g->random, 75);
        text_printf(&text, "%s%s", i ? ", " : "", axis_text(g, signature, list[i], joins));
        if (joins)
            text_printf(&text, " * %s", axis_text(g, signature, list[++i], true));
    }
    return text_string(&text);
}

static const char *tensor_type(struct generator *g, struct signature *signature, opgen_type type,
                               unsigned axes) {
    return arena_printf(g->arena, "%s[%s]", og_type_name(type), dimensions(g, signature, axes));
}

static void add_to_list(struct text *list, const char *name) {
    text_printf(list, "%s%s", list->length ? ", " : "", name);
}

static void offer_gradient(struct generator *g, struct signature *signature, struct value input) {
    if (g->differentiable && og_type_is_float(input.type) &&
        (!signature->varied.length || random_chance(&g->random, 85)))
        add_to_list(&signature->varied, input.text);
}

static void add_input(struct generator *g, struct signature *signature, unsigned axes,
                      const char *fallback) {
    struct value tensor = {arena_printf(g->arena, "x%d", g->tensors.count), draw_type(g), axes,
                           false};
    if (g->differentiable && g->tensors.count == 0)
        tensor.type = g->usual_type;
    offer_gradient(g, signature, tensor);
    text_printf(&signature->inputs, "    %s: %s%s,\n", tensor.text,
                tensor_type(g, signature, tensor.type, axes),
                tensor.type == OPGEN_BOOL ? "" : fallback);
    tensor.type = og_type_wide(tensor.type);
    VECTOR_PUSH(g->arena, g->tensors, tensor);
    VECTOR_PUSH(g->arena, g->values, tensor);
    g->axes |= axes;
}

static unsigned draw_main_axes(struct generator *g) {
    static const unsigned choices[] = {
        AXIS(A),
        AXIS(S),
        AXIS(A) | AXIS(B),
        AXIS(A) | AXIS(B),
        AXIS(A) | AXIS(S),
        AXIS(A) | AXIS(B) | AXIS(S),
        AXIS(A) | AXIS(B) | AXIS(C),
        AXIS(A) | AXIS(B) | AXIS(G),
        AXIS(A) | AXIS(B) | AXIS(G) | AXIS(S),
        AXIS(A) | AXIS(P) | AXIS(S),
        AXIS(A) | AXIS(B) | AXIS(P),
        AXIS(K) | AXIS(R),
        AXIS(K) | AXIS(R),
    };
    return RANDOM_PICK(&g->random, choices);
}

static void add_inputs(struct generator *g, struct signature *signature) {
    unsigned main = draw_main_axes(g);
    add_input(g, signature, main, "");
    if (!(main & AXIS(C)) && random_chance(&g->random, 15)) // an axis that the first lacks
        add_input(g, signature, AXIS(C) | (draw_subset(g, main) & ~AXIS(R)), "");
    for (int count = random_below(&g->random, 4); count > 0; count--) {
        unsigned axes = random_chance(&g->random, 40) ? main : draw_subset(g, g->axes);
        axes = random_chance(&g->random, 5) ? 0 : axes;
        add_input(g, signature, axes, random_chance(&g->random, 30) ? " = 2" : "");
    }
    for (int count = random_below(&g->random, 5) - 2; count > 0; count--) {
        struct value scalar = {arena_printf(g->arena, "s%d", count), og_type_wide(draw_type(g)), 0,
                               false};
        bool has_default = scalar.type != OPGEN_BOOL && random_chance(&g->random, 50);
        text_printf(&signature->inputs, "    %s: %s%s,\n", scalar.text, og_type_name(scalar.type),
                    has_default ? " = 3" : "");
        offer_gradient(g, signature, scalar);
        VECTOR_PUSH(g->arena, g->values, scalar);
    }
    if (main & AXIS(G))
        text_put(&signature->inputs, "    G: size,\n");
    if (main & AXIS(R))
        text_printf(&signature->inputs, "    R: axes%s,\n",
                    random_chance(&g->random, 50) ? " = [-1]" : "");
}

// An inout that the body reads. Its old value gets a name, which stays after it is assigned.
static struct value add_inout(struct generator *g, struct signature *signature) {
    unsigned axes =
        random_chance(&g->random, 60) ? g->tensors.items[0].axes : draw_subset(g, g->axes);
    struct value inout = {"z", draw_type(g), axes, false};
    text_printf(&signature->inputs, "    inout z: %s,\n",
                tensor_type(g, signature, inout.type, axes));
    struct value old = {"z", og_type_wide(inout.type), axes, false};
    VECTOR_PUSH(g->arena, g->tensors, old);
    define_value(g, old);
    return inout;
}

static void assign_inout(struct generator *g, struct signature *signature, struct value inout) {
    struct value *value = &g->values.items[g->values.count - 1];
    while (value->axes & ~inout.axes) // at worst, this ends at its own old value
        value--;
    value->used = true;
    text_printf(&signature->stores, "    z = %s;\n", cast_value(g, *value, inout.type).text);
}

static void add_output(struct generator *g, struct signature *signature, struct value value) {
    int number = signature->output_count++;
    opgen_type type = random_chance(&g->random, 50) ? value.type : draw_type(g);
    unsigned axes = value.axes | (random_chance(&g->random, 12) ? draw_subset(g, g->axes) : 0);
    bool needs_gradient = g->differentiable && number == 0;
    type = needs_gradient ? g->usual_type : type;
    const char *declared = tensor_type(g, signature, type, axes);
    if (!og_type_is_float(type) || !og_type_is_float(value.type))
        value = cast_value(g, value, type);
    if (number > 0 && type != OPGEN_BOOL && value.type == og_type_wide(type) &&
        random_chance(&g->random, 20)) {
        text_printf(&signature->inputs, "    inout y%d?: %s,\n", number, declared);
        text_printf(&signature->stores, "    y%d = y%d * 2 + %s;\n", number, number, value.text);
        return;
    }
    text_printf(&signature->outputs, "    y%d%s: %s,\n", number,
                !needs_gradient && random_chance(&g->random, number ? 50 : 10) ? "?" : "",
                declared);
    if (g->differentiable && axes == value.axes && random_chance(&g->random, 40))
        add_to_list(&signature->saved, arena_printf(g->arena, "y%d", number));
    text_printf(&signature->stores, "    y%d = %s;\n", number, value.text);
}

// The last value, and the latest few that nothing uses.
static void add_outputs(struct generator *g, struct signature *signature, int first_computed) {
    for (int i = g->values.count - 1; i >= first_computed && signature->output_count < 4; i--)
        if (!g->values.items[i].used || !signature->output_count ||
            random_chance(&g->random, g->differentiable ? 25 : 8))
            add_output(g, signature, g->values.items[i]);
}

static const char *generate(struct arena *arena, uint64_t seed, int arch, bool differentiable) {
    static const opgen_type usual_types[] = {OPGEN_F32, OPGEN_F32,  OPGEN_F32, OPGEN_F16,
                                             OPGEN_F64, OPGEN_BF16, OPGEN_I32, OPGEN_I8};
    struct generator g = {arena, random_stream(seed, differentiable), arch, differentiable,
                          .body.arena = arena};
    struct signature signature = {.inputs.arena = arena,
                                  .outputs.arena = arena,
                                  .stores.arena = arena,
                                  .varied.arena = arena,
                                  .saved.arena = arena,
                                  .fixed_extent = random_between(&g.random, 2, 5)};
    do
        g.usual_type = RANDOM_PICK(&g.random, usual_types);
    while (differentiable && !og_type_is_float(g.usual_type));
    add_inputs(&g, &signature);
    struct value inout =
        random_chance(&g.random, 25) ? add_inout(&g, &signature) : (struct value){0};
    int first_computed = g.values.count;
    for (int count = random_between(&g.random, 1, 9); count > 0; count--)
        define_value(&g, draw_expression(&g));
    if (inout.text)
        assign_inout(&g, &signature, inout);
    add_outputs(&g, &signature, first_computed);
    const char *op = arena_printf(arena, "op random(\n%s) -> (\n%s) {\n%s%s}\n",
                                  text_string(&signature.inputs), text_string(&signature.outputs),
                                  text_string(&g.body), text_string(&signature.stores));
    if (!differentiable)
        return op;
    return arena_printf(arena, "import \"reductions.op\";\n%sgrad derived of random(%s)%s%s;\n", op,
                        text_string(&signature.varied), signature.saved.length ? " using " : "",
                        text_string(&signature.saved));
}

const char *generate_op(struct arena *arena, uint64_t seed, int arch) {
    return generate(arena, seed, arch, false);
}

const char *generate_gradient(struct arena *arena, uint64_t seed, int arch) {
    return generate(arena, seed, arch, true);
}
