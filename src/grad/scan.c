// The gradient of a scan is a scan in the other direction.
//
// Let S[i] = merge(S[i - 1], e[i]) have the slope A[i] by its first state, and let g[i] be the
// adjoint of the result at i. The whole adjoint of S[i] then follows a linear recurrence,
//
//     w[i] = g[i] + A[i + 1] * w[i + 1]
//
// with g[i + 1] for g[i] if the scan is exclusive. Then e[i] gets w[i] times the merge's slope by
// its second state. Nothing is divided by an element, so a product may pass through 0. Fields that
// are merged one from another are solved in turn. Those that are merged from each other, as the
// parts of a complex number are, are solved together: w is then a vector, and A a matrix.
#include "grad/flow.h"

#include <math.h>
#include <stdlib.h>

struct site {
    const struct flow *flow;
    struct builder *b;
    const struct ir_value *scan;
};

static struct ir_value *index_along(const struct site *at) {
    return build_value(
        at->b, (struct ir_value){.kind = IR_INDEX, .type = OPGEN_I64, .list = at->scan->list});
}

// Whether this is where a scan starts: one in the forward's direction, or in the other.
static struct ir_value *is_start(const struct site *at, bool backwards) {
    struct builder *b = at->b;
    struct ir_value *index = index_along(at);
    if (at->scan->reversed == backwards)
        return build_with_number(b, OG_EQ, index, 0);
    struct ir_value *size = build_size(b, OPGEN_I64, ir_axis_set(&at->scan->list));
    return build_binary(b, OG_EQ, index, build_with_number(b, OG_SUB, size, 1));
}

// An operand that lacks one of the axes is made to have it.
static struct ir_value *build_scan(const struct site *at, struct ir_value scan, bool backwards,
                                   bool exclusive) {
    scan.kind = IR_SCAN;
    scan.type = scan.operands[scan.param]->type;
    scan.list = at->scan->list;
    scan.reversed = at->scan->reversed != backwards;
    scan.exclusive = exclusive;
    if (ir_axis_set(&scan.list) & ~ir_operand_axes(&scan))
        scan.operands[0] =
            build_select(at->b, is_start(at, false), scan.operands[0], scan.operands[0]);
    return build_value(at->b, scan);
}

static struct ir_value *running(const struct site *at, enum ir_reduction reduction,
                                struct ir_value *x, bool backwards, bool exclusive) {
    struct ir_value scan = {.reduction = reduction, .operand_count = 1, .operands = {x}};
    return build_scan(at, scan, backwards, exclusive);
}

// An adjoint of 0 stays 0, so padding that no result depends on may hold anything.
static struct ir_value *times_slope(struct builder *b, struct ir_value *adjoint,
                                    struct ir_value *slope) {
    struct ir_value *is_zero = build_with_number(b, OG_EQ, adjoint, 0);
    return build_select(b, is_zero, adjoint, build_binary(b, OG_MUL, adjoint, slope));
}

// A recurrence's state has a matrix and a vector, which must fit among a reduction's fields.
enum { MOST_COUPLED = 3 };

struct vector {
    struct ir_value *of[MOST_COUPLED];
};

struct matrix {
    int size;
    struct vector rows[MOST_COUPLED];
};

static struct matrix matrix_of(struct ir_value *gain) {
    return (struct matrix){1, {{{gain}}}};
}

static struct ir_value *plus(struct builder *b, struct ir_value *sum, struct ir_value *part) {
    return sum ? build_binary(b, OG_ADD, sum, part) : part;
}

// The fields are the gain, by rows, and then the total.
static const struct ir_definition *define_recurrence(struct arena *arena, opgen_type type,
                                                     int size) {
    struct builder b = {.arena = arena};
    int totals = size * size, count = totals + size;
    struct ir_value *first[2 * IR_MAX_FIELDS], **second = first + count;
    build_arguments(&b, type, first, 2 * count);
    struct ir_definition *definition = ARENA_NEW(arena, struct ir_definition);
    for (int field = 0; field < count; field++) {
        bool is_gain = field < totals;
        int row = is_gain ? field / size : field - totals;
        struct ir_value *sum = NULL;
        for (int i = 0; i < size; i++) {
            struct ir_value *gain = second[row * size + i];
            sum = plus(&b, sum,
                       is_gain ? build_binary(&b, OG_MUL, first[i * size + field % size], gain)
                               : times_slope(&b, first[totals + i], gain));
        }
        sum = is_gain ? sum : build_binary(&b, OG_ADD, sum, second[field]);
        VECTOR_PUSH(arena, b.graph.stores, (struct ir_store){field, sum});
        const char *name = is_gain ? "gain" : "total";
        definition->fields[field] =
            size == 1 ? name : arena_printf(arena, "%s%d", name, is_gain ? field : row);
    }
    definition->name = "recurrence";
    definition->merge = b.graph;
    return definition;
}

static bool is_number(const struct ir_value *value, double number) {
    return value->kind == IR_CONSTANT && og_bits_to_double(value->type, value->bits) == number;
}

static bool is_one(const struct matrix *gain) {
    return gain->size == 1 && is_number(gain->rows[0].of[0], 1);
}

// h = gain * (the h before it) + input, from 0.
static struct vector recur(const struct site *at, const struct matrix *gain, struct vector input,
                           bool backwards, bool exclusive) {
    if (is_one(gain))
        return (struct vector){{running(at, IR_SUM, input.of[0], backwards, exclusive)}};
    int size = gain->size, totals = size * size;
    opgen_type type = input.of[0]->type;
    struct ir_value scan = {.reduction = IR_DECLARED,
                            .definition = define_recurrence(at->b->lasting, type, size),
                            .operand_count = totals + size};
    for (int i = 0; i < scan.operand_count; i++)
        scan.operands[i] = i < totals ? gain->rows[i / size].of[i % size] : input.of[i - totals];
    struct vector h = {{NULL}};
    for (int i = 0; i < size; i++) {
        scan.param = totals + i;
        h.of[i] = build_scan(at, scan, backwards, exclusive);
        if (!exclusive)
            continue;
        struct ir_value *start = is_start(at, backwards);
        h.of[i] = build_select(at->b, start, build_number(at->b, type, 0), h.of[i]);
    }
    return h;
}

// The w above. Each part of `fed`, unless it is NULL, is what other fields add to w[i - 1].
static struct vector whole_adjoints(const struct site *at, const struct matrix *gain,
                                    struct vector g, struct vector fed) {
    struct builder *b = at->b;
    bool exclusive = at->scan->exclusive;
    if (is_one(gain) && !fed.of[0])
        return (struct vector){{running(at, IR_SUM, g.of[0], true, exclusive)}};
    struct vector input = {{NULL}};
    for (int row = 0; row < gain->size; row++) {
        struct ir_value *sum = NULL;
        for (int i = 0; i < gain->size; i++)
            if (!is_number(g.of[i], 0) && (!exclusive || i == row))
                sum = plus(b, sum,
                           exclusive ? g.of[i] : times_slope(b, g.of[i], gain->rows[row].of[i]));
        sum = fed.of[row] ? plus(b, sum, fed.of[row]) : sum;
        input.of[row] = sum ? sum : g.of[row];
    }
    struct vector w = recur(at, gain, input, true, true);
    for (int i = 0; i < gain->size && !exclusive; i++)
        w.of[i] = build_binary(b, OG_ADD, g.of[i], w.of[i]);
    return w;
}

static struct ir_value *whole_adjoint(const struct site *at, struct ir_value *gain,
                                      struct ir_value *g) {
    struct matrix matrix = matrix_of(gain);
    return whole_adjoints(at, &matrix, (struct vector){{g}}, (struct vector){{NULL}}).of[0];
}

// How many elements the scan has met, with or without the present one.
static struct ir_value *count_so_far(const struct site *at, bool exclusive) {
    struct builder *b = at->b;
    struct ir_value *count = index_along(at);
    if (at->scan->reversed)
        count =
            build_binary(b, OG_SUB, build_size(b, OPGEN_I64, ir_axis_set(&at->scan->list)), count);
    int missing = !at->scan->reversed - exclusive;
    return missing ? build_with_number(b, OG_ADD, count, missing) : count;
}

static struct ir_value *of_mean(const struct site *at, struct ir_value *g) {
    struct builder *b = at->b;
    struct ir_value *count = build_cast(b, g->type, count_so_far(at, at->scan->exclusive));
    return running(at, IR_SUM, build_binary(b, OG_DIV, g, count), true, at->scan->exclusive);
}

// An element's slope in each later variance is 2 (x - mean) / count. To sum x and the means apart
// would cancel, so each of those means is the element's own plus the steps that it has taken since.
static struct ir_value *of_variance(const struct site *at, struct ir_value *x, struct ir_value *g) {
    struct builder *b = at->b;
    struct ir_value *weight = of_mean(at, g);
    struct ir_value *centred = build_binary(b, OG_SUB, x, running(at, IR_MEAN, x, false, false));
    struct ir_value *own = times_slope(b, weight, centred);
    struct ir_value *earlier = build_with_number(b, OG_MAX, count_so_far(at, true), 1);
    struct ir_value *step = build_binary(b, OG_DIV, own, build_cast(b, x->type, earlier));
    struct ir_value *half = build_binary(b, OG_SUB, own, running(at, IR_SUM, step, true, true));
    return build_with_number(b, OG_MUL, half, 2);
}

// 0 where the divisor is.
static struct ir_value *ratio(struct builder *b, struct ir_value *x, struct ir_value *divisor) {
    struct ir_value *is_zero = build_with_number(b, OG_EQ, divisor, 0);
    return build_select(b, is_zero, divisor, build_binary(b, OG_DIV, x, divisor));
}

// An element's slope in each later norm is x / norm. Both are taken relative to the greatest
// magnitude so far, since the norm's reciprocal alone may be out of range.
static struct ir_value *of_length(const struct site *at, struct ir_value *x, struct ir_value *g) {
    struct builder *b = at->b;
    bool exclusive = at->scan->exclusive;
    struct ir_value *magnitude = build_unary(b, OG_ABS, x);
    struct ir_value *earlier =
        build_with_number(b, OG_MAX, running(at, IR_MAX, magnitude, false, true), 0);
    struct ir_value *peak = build_binary(b, OG_MAX, earlier, magnitude);
    struct ir_value *length = running(at, IR_NORM2, x, false, exclusive);
    struct ir_value *share = times_slope(b, g, ratio(b, exclusive ? earlier : peak, length));
    struct ir_value *w = whole_adjoint(at, ratio(b, earlier, peak), share);
    return times_slope(b, w, ratio(b, x, peak));
}

// What `x` weighs beside the extreme `peak`: exp(x - peak) in a softmax, else 1 for a tie.
static struct ir_value *weight_beside(const struct site *at, struct ir_value *x,
                                      struct ir_value *peak) {
    struct builder *b = at->b;
    if (at->scan->reduction == IR_LOGSUMEXP) {
        struct ir_value *weight = build_unary(b, OG_EXP, build_binary(b, OG_SUB, x, peak));
        struct ir_value *empty = build_with_number(b, OG_EQ, peak, -INFINITY);
        return build_select(b, empty, build_number(b, x->type, 0), weight);
    }
    struct ir_value *weight = build_either(b, x->type, build_binary(b, OG_EQ, x, peak), 1, 0);
    return build_select(b, build_binary(b, OG_NE, peak, peak), peak, weight);
}

// Each result shares its adjoint among its elements by their weights, which are kept relative to
// the running extreme. The result itself would not do, as a large one has rounded its logarithm.
static struct ir_value *of_shares(const struct site *at, struct ir_value *x, struct ir_value *g) {
    struct builder *b = at->b;
    bool least = at->scan->reduction == IR_MIN;
    struct ir_value *earlier = running(at, least ? IR_MIN : IR_MAX, x, false, true);
    struct ir_value *peak = build_binary(b, least ? OG_MIN : OG_MAX, earlier, x);
    struct ir_value *own = weight_beside(at, x, peak), *gain = weight_beside(at, earlier, peak);
    struct matrix matrix = matrix_of(gain);
    struct ir_value *total =
        recur(at, &matrix, (struct vector){{own}}, false, at->scan->exclusive).of[0];
    struct ir_value *share = build_binary(b, OG_DIV, g, total);
    struct ir_value *none = build_with_number(b, OG_EQ, total, 0);
    none = build_binary(b, OG_OR, none, build_with_number(b, OG_EQ, g, 0));
    share = build_select(b, none, build_number(b, x->type, 0), share);
    struct ir_value *slope = times_slope(b, whole_adjoint(at, gain, share), own);
    struct ir_value *beaten = build_with_number(b, OG_EQ, own, 0);
    return build_select(b, beaten, own, slope);
}

static struct ir_value *of_built_in(const struct site *at, struct ir_value *g) {
    struct ir_value *x = primal_value(at->flow, at->scan->operands[0]);
    switch (at->scan->reduction) {
    case IR_SUM:
        return running(at, IR_SUM, g, true, at->scan->exclusive);
    case IR_MEAN:
        return of_mean(at, g);
    case IR_VAR:
        return of_variance(at, x, g);
    case IR_NORM2:
        return of_length(at, x, g);
    case IR_PROD: {
        struct ir_value *earlier = running(at, IR_PROD, x, false, true);
        return times_slope(at->b, whole_adjoint(at, x, g), earlier);
    }
    case IR_LOGSUMEXP:
    case IR_MIN:
    case IR_MAX:
        return of_shares(at, x, g);
    // These give no float, and a declared one has its rules below.
    case IR_ARGMIN:
    case IR_ARGMAX:
    case IR_ANY:
    case IR_ALL:
    case IR_DECLARED:
    case IR_REDUCTION_COUNT:
        break;
    }
    abort();
}

// NULL for 0.
static struct ir_value *adjoint_of(const struct flow *flow, const struct ir_value *value) {
    polynomial adjoint = sums_resolve(flow->sums, flow->adjoints[value->id]);
    return adjoint.count ? polynomial_value(flow->builder, value->type, adjoint) : NULL;
}

static void reach_operand(const struct site *at, int i, struct ir_value *adjoint) {
    struct term term = term_of_moved_adjoint(at->b, adjoint);
    if (flow_reaches(at->flow, at->scan->operands[i]))
        flow_to_operand(at->flow, at->scan, i, (polynomial){&term, 1, 1},
                        term_number(adjoint->type, 1));
}

// A declared scan. The arrays go by field, and NULL stands for 0.
struct fields {
    int count;
    struct ir_value *slopes[IR_MAX_FIELDS][2 * IR_MAX_FIELDS];    // by each argument of the merge
    struct ir_value *given[IR_MAX_FIELDS], *whole[IR_MAX_FIELDS]; // g and w
    field_set solved;
    bool opaque[IR_MAX_FIELDS]; // merged through a bitcast
};

static void find_slopes(struct flow *merge, struct fields *fields, int field) {
    struct builder *b = merge->builder;
    const struct ir_value *merged = merge->graph->stores.items[field].value;
    merge->adjoints = ARENA_ARRAY(b->arena, polynomial, merge->graph->values.count);
    polynomial_add(b->arena, &merge->adjoints[merged->id], term_number(merged->type, 1));
    for (int id = merged->id; id >= 0; id--) {
        const struct ir_value *value = merge->graph->values.items[id];
        if (merge->adjoints[id].count == 0)
            continue;
        if (value->kind == IR_ARGUMENT)
            fields->slopes[field][value->param] =
                polynomial_value(b, value->type, merge->adjoints[id]);
        else if (ir_is_operator(value, OG_BITCAST) || ir_is_operator(value, OG_FROM_BITS))
            fields->opaque[field] = true;
        else
            flow_through(merge, value);
    }
}

// At the state of the elements before each one, and that element's own.
static void differentiate_merge(const struct site *at, struct fields *fields) {
    struct ir_graph graph = ir_optimize(at->b->arena, &at->scan->definition->merge);
    struct flow merge = flow_new(&graph, at->flow->sums);
    struct ir_value earlier = *at->scan;
    for (int i = 0; i < fields->count; i++)
        earlier.operands[i] = primal_value(at->flow, at->scan->operands[i]);
    for (int id = 0; id < graph.values.count; id++) {
        const struct ir_value *value = graph.values.items[id];
        merge.active[id] = value->kind != IR_CONSTANT;
        if (value->kind != IR_ARGUMENT)
            continue;
        earlier.param = value->param % fields->count;
        merge.saved[id] = value->param < fields->count ? build_scan(at, earlier, false, true)
                                                       : earlier.operands[earlier.param];
    }
    primal_copy(&merge);
    for (int i = 0; i < fields->count; i++)
        if (og_type_is_float(at->scan->operands[i]->type))
            find_slopes(&merge, fields, i);
}

// The sum over the solved fields of w times their slope by one argument.
static struct ir_value *through_argument(const struct site *at, const struct fields *fields,
                                         int argument) {
    struct ir_value *total = NULL;
    for (int i = 0; i < fields->count; i++) {
        struct ir_value *slope = fields->slopes[i][argument];
        if (!slope || !fields->whole[i])
            continue;
        struct ir_value *part = build_cast(at->b, slope->type, fields->whole[i]);
        part = is_number(slope, 1) ? part : times_slope(at->b, part, slope);
        total = plus(at->b, total, part);
    }
    return total;
}

// The field, and the unsolved ones that are merged from it, directly or not.
static field_set followers(const struct fields *fields, int field) {
    field_set found = 1U << field;
    for (int round = 0; round < fields->count; round++)
        for (int other = 0; other < fields->count; other++)
            for (int from = 0; from < fields->count; from++)
                if (has_field(found, from) && fields->slopes[other][from])
                    found |= 1U << other & ~fields->solved;
    return found;
}

// Unsolved fields that are all merged from each other, and from which no other unsolved one is.
static field_set next_fields(const struct fields *fields) {
    field_set fewest = 0;
    for (int field = 0; field < fields->count; field++) {
        field_set found = has_field(fields->solved, field) ? 0 : followers(fields, field);
        if (found && (!fewest || __builtin_popcount(found) < __builtin_popcount(fewest)))
            fewest = found;
    }
    return fewest;
}

static struct ir_value *or_zero(struct builder *b, opgen_type type, struct ir_value *value) {
    return value ? build_cast(b, type, value) : build_number(b, type, 0);
}

// False if they need a gradient, and are too many.
static bool solve_fields(const struct site *at, struct fields *fields, field_set coupled) {
    int members[IR_MAX_FIELDS], size = 0;
    struct ir_value *feeds[IR_MAX_FIELDS];
    opgen_type type = OPGEN_F32;
    bool needed = false;
    for (int field = 0; field < fields->count; field++) {
        if (!has_field(coupled, field))
            continue;
        feeds[size] = through_argument(at, fields, field);
        needed |= feeds[size] || fields->given[field];
        type = at->scan->operands[field]->type == OPGEN_F64 ? OPGEN_F64 : type;
        members[size++] = field;
    }
    fields->solved |= coupled;
    if (!needed || size > MOST_COUPLED)
        return !needed;
    struct matrix gain = {.size = size};
    struct vector g = {{NULL}}, fed = g;
    for (int row = 0; row < size; row++) {
        g.of[row] = or_zero(at->b, type, fields->given[members[row]]);
        fed.of[row] = feeds[row] ? build_cast(at->b, type, feeds[row]) : NULL;
        for (int i = 0; i < size; i++)
            gain.rows[row].of[i] = or_zero(at->b, type, fields->slopes[members[i]][members[row]]);
    }
    struct vector w = whole_adjoints(at, &gain, g, fed);
    for (int i = 0; i < size; i++)
        fields->whole[members[i]] =
            build_cast(at->b, at->scan->operands[members[i]]->type, w.of[i]);
    return true;
}

// The first element is a state by itself, and takes w as it is.
static void reach_element(const struct site *at, const struct fields *fields, int field) {
    struct ir_value *merged = through_argument(at, fields, fields->count + field);
    struct ir_value *alone = fields->whole[field];
    if (merged != alone) {
        struct ir_value *zero = build_number(at->b, at->scan->operands[field]->type, 0);
        merged =
            build_select(at->b, is_start(at, false), alone ? alone : zero, merged ? merged : zero);
    }
    if (merged)
        reach_operand(at, field, merged);
}

// A plain reduction is the last result of a scan.
static struct ir_value *adjoint_along(const struct site *at, const struct ir_value *field) {
    struct ir_value *g = adjoint_of(at->flow, field);
    if (!g || field->kind == IR_SCAN)
        return g;
    struct ir_value *is_last = is_start(at, true);
    return build_select(at->b, is_last, g, build_number(at->b, g->type, 0));
}

const char *flow_through_merges(const struct flow *flow, const struct ir_value *first) {
    const struct site *at = &(struct site){flow, flow->builder, first};
    struct fields fields = {.count = first->operand_count};
    for (int id = 0; id < flow->graph->values.count; id++) {
        const struct ir_value *value = flow->graph->values.items[id];
        if (!ir_share_a_state(value, first))
            continue;
        if (id < first->id) // the first field handles them all, once all have their adjoints
            return NULL;
        fields.given[value->param] = adjoint_along(at, value);
    }
    differentiate_merge(at, &fields);
    for (field_set coupled; (coupled = next_fields(&fields));)
        if (!solve_fields(at, &fields, coupled))
            return refusal_of_field(flow, first, __builtin_ctz(coupled),
                                    "is among more than 3 that are merged from each other");
    for (int field = 0; field < fields.count; field++) {
        if (fields.opaque[field] && fields.whole[field])
            return refusal_of_field(flow, first, field, "is merged through a bitcast");
        reach_element(at, &fields, field);
    }
    return NULL;
}

void flow_through_scan(const struct flow *flow, const struct ir_value *scan) {
    struct site at = {flow, flow->builder, scan};
    struct ir_value *g = adjoint_of(flow, scan);
    if (g)
        reach_operand(&at, 0, of_built_in(&at, g));
}
