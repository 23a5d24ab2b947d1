// The cores of random ops that have the structure of real ones: reductions inside reductions, short
// axes, windows, packed formats and work in place. Each draws its axes, types and operators.
#include "generate.h"

static struct value number_input(struct generator *g, unsigned axes) {
    return as_number(g, add_input(g, axes, draw_type(g)));
}

static unsigned maybe(struct generator *g, unsigned axes) {
    return random_chance(&g->random, 50) ? axes : 0;
}

static struct value mix(struct generator *g, struct value a, struct value b) {
    static const char *const patterns[] = {"$ * #", "$ * #",     "$ + #",
                                           "$ - #", "max($, #)", "$ / (abs(#) + 1)"};
    return let(g, combine(g, RANDOM_PICK(&g->random, patterns), a, b));
}

static struct value bend(struct generator *g, struct value value) {
    static const char *const patterns[] = {
        "$", "$", "$ * $", "abs($)", "exp(-abs($))", "rsqrt($ * $ + 0.5)"};
    int count = og_type_is_float(value.type) ? COUNT_OF(patterns) : COUNT_OF(patterns) - 2;
    return combine(g, patterns[random_below(&g->random, count)], value, value);
}

// Mostly by the reductions that real ops use.
static struct value fold(struct generator *g, struct value value, unsigned axes) {
    static const char *const names[] = {"sum", "sum", "max", "mean"};
    value = bend(g, value);
    if (random_chance(&g->random, 40))
        return let(g, as_number(g, reduce_somehow(g, value, axes)));
    return let(g, reduce(g, RANDOM_PICK(&g->random, names), value, axes));
}

static void finish(struct generator *g, struct value value) {
    add_result(g, value, random_chance(&g->random, 50) ? value.type : draw_type(g));
}

static void give_extent(struct generator *g, int axis, const char *extent) {
    text_printf(&g->body, "    axis %c = %s;\n", AXIS_NAMES[axis], extent);
    g->extents[axis] = 0;
    g->axes |= 1U << axis;
}

// An axis that is fixed, computed, a `size` with or without a default, or known only from a tensor.
static unsigned short_axis(struct generator *g, int axis, bool has_tensor) {
    static const int extents[] = {2, 2, 3, 3, 3, 4, 5, 7, 8};
    int extent = RANDOM_PICK(&g->random, extents),
        kind = random_below(&g->random, has_tensor ? 10 : 4);
    g->extents[axis] = kind >= 6 ? extent : 0;
    if (kind < 4 && random_chance(&g->random, 50))
        give_extent(g, axis, draw_coefficient(g, extent, extent).text);
    else if (kind < 4)
        add_size(g, axis, kind ? arena_printf(g->arena, " = %d", extent) : "");
    if (g->sized >> axis & 1)
        offer_setting(g, arena_printf(g->arena, "%c", AXIS_NAMES[axis]), extent);
    return 1U << axis;
}

// Rows of B parts, each of which has the axes that are returned.
static unsigned parts_of_rows(struct generator *g) {
    static const int extents[] = {2, 3, 4, 8, 12, 16, 16, 32, 32, 64, 128};
    if (random_chance(&g->random, 20)) {
        order_axes(g, "AGB");
        add_size(g, AXIS_G, "");
        return AXIS(G);
    }
    order_axes(g, random_chance(&g->random, 80) ? "ABPQ" : "APBQ");
    g->extents[AXIS_P] = RANDOM_PICK(&g->random, extents);
    return AXIS(P) | (g->extents[AXIS_P] <= 16 ? maybe(g, AXIS(Q)) : 0);
}

// A row's norm and then each part's maximum, or the other way round.
static void row_and_parts(struct generator *g) {
    unsigned part = parts_of_rows(g), row = AXIS(B) | part;
    struct value x = number_input(g, AXIS(A) | row);
    bool row_first = random_chance(&g->random, 60);
    x = mix(g, x, fold(g, x, row_first ? row : part));
    if (random_chance(&g->random, 50))
        x = mix(g, x, number_input(g, draw_subset(g, row)));
    struct value second = fold(g, x, row_first ? part : row);
    finish(g, mix(g, x, second));
    if (random_chance(&g->random, 60))
        finish(g, second);
}

// Each reduction takes away more axes, and the full-size value may come back in between.
static void one_inside_another(struct generator *g) {
    static const unsigned third[] = {AXIS(C), AXIS(C), AXIS(P), AXIS(S)};
    struct value x = number_input(g, AXIS(A) | AXIS(B) | RANDOM_PICK(&g->random, third)), value = x;
    for (int depth = random_between(&g->random, 2, 3); depth > 0 && value.axes; depth--) {
        value = fold(g, value, draw_axis(g, value.axes));
        if (depth > 1 && random_chance(&g->random, 40)) {
            value = mix(g, x, value);
            if (random_chance(&g->random, 50))
                finish(g, value);
        } else if (value.axes && random_chance(&g->random, 40)) {
            value = mix(g, value, number_input(g, draw_subset(g, value.axes)));
        }
    }
    finish(g, value);
}

// A norm's gradient: sums along each row, and sums down the rows, which may keep a batch axis.
static void crosswise(struct generator *g) {
    order_axes(g, "CAB");
    unsigned batch = random_chance(&g->random, 60) ? AXIS(C) : 0, all = batch | AXIS(A) | AXIS(B);
    struct value x = number_input(g, all),
                 dy = random_chance(&g->random, 60) ? number_input(g, all) : x;
    struct value normed = as_float(g, mix(g, x, fold(g, x, AXIS(B)))), value = normed;
    if (random_chance(&g->random, 60))
        value = mix(g, value, number_input(g, AXIS(B) | maybe(g, batch)));
    if (random_chance(&g->random, 50))
        value = mix(g, value, fold(g, mix(g, value, dy), AXIS(B)));
    finish(g, value);
    unsigned rows = AXIS(A) | (random_chance(&g->random, 20) ? batch : 0);
    finish(g, reduce(g, "sum", mix(g, normed, dy), rows));
    if (random_chance(&g->random, 40))
        finish(g, reduce(g, "sum", as_float(g, dy), rows));
}

// Plain rows or a plain map, whose output may have its axes in another order. With odd extents, or
// with that order, the tensors have no vectors in common.
static void transposing(struct generator *g) {
    static const char *const orders[] = {"CAB", "CBA", "CBA", "BCA"};
    order_axes(g, "CAB");
    unsigned all = AXIS(A) | AXIS(B) | maybe(g, AXIS(C));
    struct value value = number_input(g, all);
    if (random_chance(&g->random, 50))
        value = mix(g, value, fold(g, value, AXIS(B)));
    order_axes(g, RANDOM_PICK(&g->random, orders));
    if (random_chance(&g->random, 40))
        value = mix(g, value, number_input(g, draw_subset(g, all)));
    finish(g, bend(g, value));
}

// The differences of all pairs are more than any tensor holds.
static void pairs(struct generator *g) {
    unsigned along = random_chance(&g->random, 60) ? AXIS(P) : AXIS(C);
    struct value left = number_input(g, AXIS(A) | along), right;
    if (random_chance(&g->random, 30)) {
        give_extent(g, AXIS_B, "size(A)");
        right = let(g, read_at(g, let(g, bend(g, left)), AXIS_A, index_of(g, AXIS_B)));
    } else {
        right = number_input(g, AXIS(B) | along);
    }
    struct value d = mix(g, left, right), value = fold(g, d, along);
    if (random_chance(&g->random, 40))
        value = mix(g, value, number_input(g, AXIS(B)));
    if (random_chance(&g->random, 25)) // as in a softmax
        value = mix(g, value, fold(g, value, AXIS(B)));
    if (random_chance(&g->random, 50))
        value = mix(g, random_chance(&g->random, 50) ? d : right, value);
    if (random_chance(&g->random, 85))
        value = fold(g, value, AXIS(B) | (random_chance(&g->random, 15) ? AXIS(A) : 0));
    finish(g, value);
}

// A few weighted terms for each result, as in a merge of partial results or a mixture of experts.
static void few_terms(struct generator *g) {
    static const char *const orders[] = {"WAB", "AWB", "ABW"};
    order_axes(g, RANDOM_PICK(&g->random, orders));
    unsigned terms = short_axis(g, AXIS_W, true);
    bool gathers = !g->differentiable && random_chance(&g->random, 35);
    struct value x = add_input(g, AXIS(B) | (gathers ? AXIS(C) : AXIS(A) | terms), draw_type(g));
    if (gathers)
        x = read_at(
            g, x, AXIS_C,
            add_input(g, AXIS(A) | terms, random_chance(&g->random, 50) ? OPGEN_I32 : OPGEN_I64));
    x = let(g, as_number(g, x));
    if (random_chance(&g->random, 70)) {
        struct value weight = number_input(g, terms | maybe(g, AXIS(A)));
        if (random_chance(&g->random, 50))
            weight = mix(g, weight, fold(g, weight, terms));
        x = mix(g, x, weight);
    }
    struct value value = fold(g, x, terms);
    finish(g, random_chance(&g->random, 25) ? mix(g, x, value) : value);
}

// The position along an input of element `window` of the window at `moving`. Pooling's gradient
// divides by the stride.
static struct value window_position(struct generator *g, int along, int moving, int window,
                                    bool strided) {
    const char *at = index_of(g, moving).text, *tap = index_of(g, window).text;
    const char *pad = draw_coefficient(g, 0, 3).text,
               *stride = strided ? draw_coefficient(g, 1, 3).text : "";
    if (moving != along && random_chance(&g->random, 70))
        give_extent(g, moving,
                    arena_printf(g->arena, "max((size(%c) + 2 * %s - size(%c)) / %s + 1, 0)",
                                 AXIS_NAMES[along], pad, AXIS_NAMES[window], stride));
    if (random_chance(&g->random, 20))
        tap = arena_printf(g->arena, "%s * %s", tap, draw_coefficient(g, 1, 3).text);
    const char *text = !strided ? arena_printf(g->arena, "%s + %s - %s", at, tap, pad)
                       : random_chance(&g->random, 75)
                           ? arena_printf(g->arena, "%s * %s + %s - %s", at, stride, tap, pad)
                           : arena_printf(g->arena, "(%s + %s) / %s - %s", at, pad, stride, tap);
    return let(g, (struct value){text, OPGEN_I64, 1U << moving | 1U << window, false});
}

// Pooling, or a filter, along one axis or two.
static void window(struct generator *g) {
    static const char *const orders[] = {"ACUBO", "ACUBO", "CUBOA"};
    order_axes(g, RANDOM_PICK(&g->random, orders));
    bool planar = random_chance(&g->random, 35), filters = random_chance(&g->random, 50);
    bool strided = random_chance(&g->random, 45),
         resizes = strided && random_chance(&g->random, 75);
    unsigned taps = short_axis(g, AXIS_W, filters) | (planar ? short_axis(g, AXIS_V, filters) : 0);
    unsigned others = random_chance(&g->random, planar ? 50 : 80) ? AXIS(A) : 0;
    struct read read =
        start_read(g, add_input(g, others | AXIS(B) | (planar ? AXIS(C) : 0), draw_type(g)));
    struct value filter = filters ? number_input(g, taps | maybe(g, others)) : (struct value){0};
    if (planar)
        read_along(g, &read, AXIS_C,
                   window_position(g, AXIS_C, resizes ? AXIS_U : AXIS_C, AXIS_V, strided));
    read_along(g, &read, AXIS_B,
               window_position(g, AXIS_B, resizes ? AXIS_O : AXIS_B, AXIS_W, strided));
    struct value x = let(g, as_number(g, finish_guarded_read(g, &read)));
    struct value value = fold(g, filters ? mix(g, x, filter) : x, taps);
    finish(g, random_chance(&g->random, 15)
                  ? mix(g, value, fold(g, value, draw_axis(g, value.axes)))
                  : value);
}

// Neighbours along one to three axes, written out one by one.
static void stencil(struct generator *g) {
    static const unsigned shapes[] = {AXIS(B), AXIS(A) | AXIS(B), AXIS(A) | AXIS(B),
                                      AXIS(A) | AXIS(B) | AXIS(C)};
    struct value x = add_input(g, RANDOM_PICK(&g->random, shapes), draw_type(g)),
                 value = as_number(g, x);
    int reach = random_chance(&g->random, 80) ? 2 : 9;
    for (int count = random_between(&g->random, 1, 7); count > 0; count--) {
        struct read read = start_read(g, x);
        for (unsigned axes = draw_subset(g, x.axes); axes; axes &= axes - 1) {
            struct value at = index_of(g, first_axis(axes));
            char sign = random_chance(&g->random, 50) ? '+' : '-';
            at.text = arena_printf(g->arena, "%s %c %d", at.text, sign,
                                   random_between(&g->random, 1, reach));
            read_along(g, &read, first_axis(axes), at);
        }
        value = mix(g, value, finish_guarded_read(g, &read));
    }
    finish(g, random_chance(&g->random, 20) ? fold(g, value, draw_subset(g, value.axes)) : value);
}

// One input after another along a new axis, or every few elements of one.
static void resampling(struct generator *g) {
    order_axes(g, random_chance(&g->random, 70) ? "ABCO" : "BCOA");
    struct value first = add_input(g, AXIS(A) | AXIS(B), g->usual_type), at = index_of(g, AXIS_O);
    if (random_chance(&g->random, 50)) {
        const char *stride = draw_coefficient(g, 1, 4).text, *pad = draw_coefficient(g, 0, 9).text;
        at.text = arena_printf(g->arena, "%s %c %s - %s", at.text,
                               random_chance(&g->random, 70) ? '*' : '/', stride, pad);
        finish(g, read_at(g, first, AXIS_B, at));
        return;
    }
    struct value second = add_input(g, AXIS(A) | AXIS(C), g->usual_type);
    if (random_chance(&g->random, 70))
        give_extent(g, AXIS_O, "size(B) + size(C)");
    first = read_at(g, first, AXIS_B, at);
    second = read_at(g, second, AXIS_C, combine(g, "$ - size(B)", at, at));
    finish(g, combine(g, "index(O) < size(B) ? $ : #", first, second));
}

// The fields of records, or the halves of a row, read at fixed and at computed positions.
static void fields(struct generator *g) {
    static const char *const orders[] = {"APBQ", "APBQ", "ABPQ", "ABQP", "PQAB"};
    order_axes(g, RANDOM_PICK(&g->random, orders));
    unsigned fixed = AXIS(P) | maybe(g, AXIS(Q));
    struct value x = add_input(g, maybe(g, AXIS(A)) | AXIS(B) | fixed, draw_type(g)),
                 value = as_number(g, x);
    bool whole = random_chance(&g->random, 50);
    for (int count = random_between(&g->random, 2, 4), i = 0; i < count; i++) {
        int axis = first_axis(draw_axis(g, fixed));
        struct value field = let(g, as_number(g, read_at(g, x, axis, draw_position(g, axis))));
        if (i == 0 && !whole) {
            value = field;
        } else if (random_chance(&g->random, 25)) {
            value.axes |= AXIS(P);
            value = let(g, combine(g, "index(P) == 0 ? -$ : #", value, field));
        } else {
            value = mix(g, value, field);
        }
    }
    if (random_chance(&g->random, 35))
        value = mix(g, value, fold(g, as_number(g, x), AXIS(B) | fixed));
    finish(g, value);
}

// A function that takes an axis, makes one of its own and gives two values. Each call has its own
// window, so the second call makes a window of windows.
static void calls(struct generator *g) {
    static const char *const names[] = {"sum", "sum", "max", "mean"};
    struct value value = as_float(g, add_input(g, AXIS(A) | AXIS(B), draw_type(g)));
    text_printf(&g->signature.heading,
                "fn near(v, k over L) {\n"
                "    axis T = k;\n"
                "    return %s(v[L = index(L) + index(T) - 1 else v] over T), %s(v over L);\n"
                "}\n",
                RANDOM_PICK(&g->random, names), RANDOM_PICK(&g->random, names));
    for (int count = random_between(&g->random, 1, 2); count > 0; count--) {
        int axis = first_axis(draw_axis(g, value.axes));
        const char *width = draw_coefficient(g, 1, 3).text;
        struct value local = value, whole = value;
        local.text = arena_printf(g->arena, "local%d", count);
        whole.text = arena_printf(g->arena, "whole%d", count);
        whole.axes &= ~(1U << axis);
        text_printf(&g->body, "    %s, %s = near(%s, %s over %c);\n", local.text, whole.text,
                    value.text, width, AXIS_NAMES[axis]);
        value = mix(g, local, whole);
    }
    finish(g, value);
}

// Gives W an extent that varies along `rows`, or is read from one element.
static void draw_lengths(struct generator *g, unsigned rows) {
    static const char *const patterns[] = {"$", "min($, size(B))", "min($, size(B))",
                                           "clamp($, 1, size(B))", "$ % 4"};
    static const opgen_type types[] = {OPGEN_I32, OPGEN_I32, OPGEN_I64, OPGEN_U8};
    struct value n = rows == AXIS(A) && random_chance(&g->random, 15)
                         ? combine(g, "($ % 9)", index_of(g, AXIS_A), (struct value){0})
                         : add_input(g, rows, RANDOM_PICK(&g->random, types));
    text_printf(&g->body, "    axis W = %s;\n",
                combine(g, RANDOM_PICK(&g->random, patterns), n, n).text);
}

// The elements of ragged rows, which are padded to one length, or else packed end to end.
static struct value read_ragged(struct generator *g, unsigned rows, unsigned inner) {
    bool packed = !g->differentiable && random_chance(&g->random, 45);
    bool gathers = packed && random_chance(&g->random, 50);
    unsigned along = gathers ? AXIS(O) : AXIS(B);
    struct value x = add_input(g, (packed ? 0 : rows) | along | inner, draw_type(g));
    if (gathers)
        x = let(g, read_at(g, x, AXIS_O, add_input(g, AXIS(B), OPGEN_I32)));
    draw_lengths(g, rows);
    struct value at = index_of(g, AXIS_W);
    at.axes |= rows;
    if (packed)
        at = combine(g, "$ + #", at, add_input(g, AXIS(A), OPGEN_I64));
    else if (random_chance(&g->random, 30))
        at = combine(g, "$ * 2 - #", at, draw_coefficient(g, 0, 3));
    return let(g, as_number(g, read_at(g, x, AXIS_B, at)));
}

// Rows of uneven length, as in a sparse product, a bag of embeddings or attention over a cache.
static void ragged(struct generator *g) {
    order_axes(g, random_chance(&g->random, 75) ? "AOBC" : "COBA");
    int first = g->values.count;
    unsigned rows = random_chance(&g->random, 80) ? AXIS(A) : 0, inner = maybe(g, AXIS(C));
    struct value x = read_ragged(g, rows, inner), value = x;
    if (random_chance(&g->random, 50))
        value = mix(g, value, number_input(g, maybe(g, AXIS(A)) | inner));
    if (inner && random_chance(&g->random, 40))
        value = fold(g, value, inner);
    if (random_chance(&g->random, 35))
        value = mix(g, value, fold(g, value, AXIS(W)));
    if (random_chance(&g->random, 30))
        value = mix(g, x, value);
    if (random_chance(&g->random, 12)) {
        text_put(&g->body, "    axis V = min(index(W), 4);\n");
        struct value below = {"index(V)", OPGEN_I64, rows | AXIS(W) | AXIS(V), false};
        value = fold(g, mix(g, value, below), AXIS(V));
    }
    value = fold(g, value, AXIS(W));
    // No output can have a ragged axis, so the statements that follow must not find one.
    for (int i = first; i < g->values.count; i++)
        if (g->values.items[i].axes & AXIS(W))
            g->values.items[i] = value;
    if (value.axes && random_chance(&g->random, 20))
        value = mix(g, value, fold(g, value, draw_axis(g, value.axes)));
    finish(g, value);
}

// Q integers of a few bits share a byte or a word, and P of those share a scale.
struct format {
    opgen_type type;
    int bits, count;
};

static struct format draw_format(struct generator *g) {
    static const struct format formats[] = {{OPGEN_U8, 4, 2}, {OPGEN_U8, 4, 2}, {OPGEN_I8, 4, 2},
                                            {OPGEN_U8, 2, 4}, {OPGEN_U8, 1, 8}, {OPGEN_U32, 4, 8},
                                            {OPGEN_I32, 8, 4}};
    static const int blocks[] = {2, 4, 8, 16, 16, 17, 32};
    struct format format = RANDOM_PICK(&g->random, formats);
    order_axes(g, random_chance(&g->random, 65) ? "ABPQ" : "ABQP");
    g->extents[AXIS_P] = RANDOM_PICK(&g->random, blocks);
    g->extents[AXIS_Q] = format.count;
    return format;
}

static void unpacking(struct generator *g) {
    struct format format = draw_format(g);
    int bits = format.bits;
    unsigned outer = maybe(g, AXIS(A)) | AXIS(B);
    struct value words = add_input(g, outer | AXIS(P), format.type);
    const char *pattern = arena_printf(g->arena, "(($ >> %d * #) & %d)", bits, (1 << bits) - 1);
    struct value codes = let(g, as_float(g, combine(g, pattern, words, index_of(g, AXIS_Q))));
    struct value value = mix(g, codes, number_input(g, outer));
    if (random_chance(&g->random, 40))
        value = fold(g, mix(g, value, number_input(g, AXIS(B) | AXIS(P) | AXIS(Q))),
                     AXIS(B) | AXIS(P) | AXIS(Q));
    finish(g, value);
}

static void packing(struct generator *g) {
    struct format format = draw_format(g);
    int bits = format.bits;
    unsigned outer = maybe(g, AXIS(A)) | AXIS(B);
    struct value x = add_input(g, outer | AXIS(P) | AXIS(Q), g->usual_type), word;
    struct value scale =
        let(g, reduce(g, "max", combine(g, "abs($)", as_float(g, x), x), AXIS(P) | AXIS(Q)));
    // Each step is exact, so the reference leaves no doubt about a code.
    const char *code = arena_printf(g->arena, "(i32($ * (# > 1.9 ? 4 : 8)) & %d)", (1 << bits) - 1);
    if (format.count > 4 || random_chance(&g->random, 30)) {
        word = combine(g, arena_printf(g->arena, "i64(%s) << %d * index(Q)", code, bits),
                       as_float(g, x), scale);
        word.type = OPGEN_I64;
        word = reduce(g, "sum", word, AXIS(Q));
    } else {
        struct text codes = {.arena = g->arena};
        for (int i = 0; i < format.count; i++) {
            struct value field = {arena_printf(g->arena, "%s[Q = %d]", x.text, i), x.type, 0,
                                  false};
            text_printf(&codes, "%s%s << %d", i ? " | " : "",
                        combine(g, code, as_float(g, field), scale).text, i * bits);
        }
        word = (struct value){text_string(&codes), OPGEN_I32, outer | AXIS(P), false};
    }
    add_result(g, word, format.type);
    finish(g, scale);
}

// An inout whose new row depends on other positions of its old one, and now and then of other rows.
static void in_place(struct generator *g) {
    static const char *const orders[] = {"APB", "ABP"};
    order_axes(g, RANDOM_PICK(&g->random, orders));
    unsigned row = AXIS(B) | maybe(g, AXIS(P));
    struct value z = add_inout(g, AXIS(A) | row, draw_type(g)), value = as_number(g, z);
    for (int count = random_between(&g->random, 1, 3); count > 0; count--) {
        int axis = random_chance(&g->random, 8) ? AXIS_A : first_axis(draw_axis(g, row));
        bool labelled = axis == AXIS_B && random_chance(&g->random, 25);
        struct value at = labelled ? add_input(g, AXIS(A), OPGEN_I32) : draw_position(g, axis);
        struct value other = let(g, as_number(g, read_at(g, z, axis, at)));
        if (labelled && random_chance(&g->random, 50))
            finish(g, other);
        value = mix(g, value, other);
    }
    if (random_chance(&g->random, 50))
        value = mix(g, value, fold(g, as_number(g, z), row));
    if (random_chance(&g->random, 40))
        mix(g, value, number_input(g, draw_subset(g, z.axes)));
}

void draw_motif(struct generator *g) {
    static const struct {
        void (*draw)(struct generator *g);
        bool has_gradient;
    } motifs[] = {{row_and_parts, true},
                  {row_and_parts, true},
                  {one_inside_another, true},
                  {pairs, true},
                  {few_terms, true},
                  {fields, true},
                  {window, true},
                  {window, true},
                  {window, true},
                  {stencil, true},
                  {resampling, true},
                  {packing, false},
                  {unpacking, false},
                  {in_place, false},
                  {in_place, false},
                  {crosswise, false},
                  {transposing, true},
                  {calls, true},
                  {ragged, true},
                  {ragged, true},
                  {best_of_rows, true},
                  {scans_in_a_row, true},
                  {scans_in_a_row, true},
                  {scans_in_a_loop, true},
                  {keyed_reductions, true},
                  {indexed_assignment, false}};
    int chosen;
    do
        chosen = random_below(&g->random, COUNT_OF(motifs));
    while (g->differentiable && !motifs[chosen].has_gradient);
    motifs[chosen].draw(g);
}
