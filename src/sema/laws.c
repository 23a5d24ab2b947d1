// Tries a declared reduction's `merge` on a few made-up elements, to see whether the order or the
// grouping of its elements matters. A law is taken to hold unless some elements break it.
#include "ir/graph.h"
#include "sema/sema.h"

#include <math.h>

enum { TRIALS = 24 };
static const double TOLERANCE = 1e-4; // far above the rounding of a few merges in f32

struct state {
    uint64_t fields[IR_MAX_FIELDS];
};

struct bench {
    const struct ir_graph *graph, *merge;
    const struct ir_value *reduction;
    int first;               // the first of the graph's values that `each` made
    uint64_t *made, *merged; // by id: from that one, and in the merge
    int trial;
    bool flags;   // elements are 0 or 1, which suits a merge that is meant for flags alone
    bool unknown; // the host could not work out some operator
};

// The math functions that merges commonly use.
static bool evaluate_math(const struct ir_value *value, const uint64_t operands[3],
                          uint64_t *result) {
    static double (*const unary[OG_OPERATOR_COUNT])(double) = {
        [OG_EXP] = exp,   [OG_EXP2] = exp2,   [OG_EXPM1] = expm1, [OG_LOG] = log,
        [OG_LOG2] = log2, [OG_LOG1P] = log1p, [OG_TANH] = tanh};
    static double (*const binary[OG_OPERATOR_COUNT])(double,
                                                     double) = {[OG_POW] = pow, [OG_HYPOT] = hypot};
    double x = og_bits_to_double(value->type, operands[0]);
    double y = og_bits_to_double(value->type, operands[1]);
    if (unary[value->op])
        x = unary[value->op](x);
    else if (binary[value->op])
        x = binary[value->op](x, y);
    else if (value->op == OG_SIGMOID)
        x = 1 / (1 + exp(-x));
    else
        return false;
    *result = og_bits_from_double(value->type, x);
    return true;
}

// Rounding to a narrow float is left out, since the laws need only hold apart from rounding.
static uint64_t operate(struct bench *b, const struct ir_value *value, const uint64_t operands[3]) {
    struct ir_value wide = *value;
    wide.target = og_type_is_float(value->target) ? value->type : value->target;
    uint64_t result = 0;
    if ((int)value->op >= OG_FIRST_MATH_OPERATOR)
        b->unknown |= !evaluate_math(value, operands, &result);
    else
        (void)ir_fold(&wide, operands, &result); // Any NaN will do.
    return result;
}

// A value that comes from outside the reduction. Unless they are flags or bools, its elements never
// tie, so a merge may break ties either way.
static uint64_t sample(const struct bench *b, const struct ir_value *value, int element) {
    int seed[] = {value->id, b->trial};
    unsigned random = (unsigned)(hash_bytes(seed, sizeof seed) >> 16);
    bool varies = value->axes & ir_axis_set(&b->reduction->list);
    element = varies ? element : 0;
    if ((b->flags && varies) || value->type == OPGEN_BOOL)
        return og_bits_from_double(value->type, random >> element & 1);
    double whole = 2 + (random + 3 * (unsigned)element) % 7;
    return og_bits_from_double(value->type, og_type_is_float(value->type) ? whole / 9 : whole);
}

static uint64_t at_element(const struct bench *b, const struct ir_value *value, int element) {
    if (value->kind == IR_CONSTANT)
        return value->bits;
    bool is_made = value->kind == IR_OPERATOR && value->id >= b->first;
    return is_made ? b->made[value->id - b->first] : sample(b, value, element);
}

static struct state state_of(struct bench *b, int element) {
    for (int id = b->first; id < b->graph->values.count; id++) {
        const struct ir_value *value = b->graph->values.items[id];
        if (value->kind != IR_OPERATOR)
            continue;
        uint64_t operands[3] = {0};
        for (int i = 0; i < value->operand_count; i++)
            operands[i] = at_element(b, value->operands[i], element);
        b->made[id - b->first] = operate(b, value, operands);
    }
    struct state state = {{0}};
    for (int i = 0; i < b->merge->stores.count; i++)
        state.fields[i] =
            at_element(b, b->reduction->operands[ir_key_count(b->reduction) + i], element);
    return state;
}

static struct state merge(struct bench *b, struct state left, struct state right) {
    int fields = b->merge->stores.count;
    for (int id = 0; id < b->merge->values.count; id++) {
        const struct ir_value *value = b->merge->values.items[id];
        uint64_t operands[3] = {0};
        for (int i = 0; i < value->operand_count; i++)
            operands[i] = b->merged[value->operands[i]->id];
        if (value->kind == IR_ARGUMENT)
            b->merged[id] = (value->param < fields ? left : right).fields[value->param % fields];
        else
            b->merged[id] = value->kind == IR_CONSTANT ? value->bits : operate(b, value, operands);
    }
    for (int i = 0; i < fields; i++)
        left.fields[i] = b->merged[b->merge->stores.items[i].value->id];
    return left;
}

// The first field in which the states clearly differ, or OG_NONE.
static int difference(const struct bench *b, struct state x, struct state y) {
    for (int i = 0; i < b->merge->stores.count && !b->unknown; i++) {
        opgen_type type = b->merge->stores.items[i].value->type;
        double p = og_bits_to_double(type, x.fields[i]), q = og_bits_to_double(type, y.fields[i]);
        if (og_type_is_float(type) ? fabs(p - q) > TOLERANCE * (1 + fabs(p) + fabs(q))
                                   : x.fields[i] != y.fields[i])
            return i;
    }
    return OG_NONE;
}

// An associative merge commutes if it does so on single elements.
struct broken_laws sema_try_merge(struct sema *sema, const struct ir_value *reduction, int first) {
    struct bench b = {sema->graph, &reduction->definition->merge, reduction, .first = first};
    b.made = ARENA_ARRAY(sema->arena, uint64_t, b.graph->values.count - first + 1);
    b.merged = ARENA_ARRAY(sema->arena, uint64_t, b.merge->values.count);
    struct broken_laws broken = {OG_NONE, OG_NONE};
    for (; b.trial < TRIALS && broken.order == OG_NONE; b.trial++) {
        struct state x = state_of(&b, 0), y = state_of(&b, 1), forwards = merge(&b, x, y);
        broken.order = difference(&b, forwards, merge(&b, y, x));
    }
    b.flags = true;
    for (b.trial = 0; b.trial < TRIALS && broken.grouping == OG_NONE; b.trial++) {
        struct state x = state_of(&b, 0), y = state_of(&b, 1), z = state_of(&b, 2);
        struct state from_left = merge(&b, merge(&b, x, y), z);
        broken.grouping = difference(&b, from_left, merge(&b, x, merge(&b, y, z)));
    }
    return broken;
}
