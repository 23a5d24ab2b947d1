// Folds constants, applies identities, shares equal values and drops dead ones. Nothing here may
// change a bit of a result, so floats are never reassociated, and x + 0 and x * 0 stay.
#include "base/table.h"
#include "ir/graph.h"

#include <math.h>
#include <string.h>

struct optimizer {
    struct arena *arena;
    struct ir_graph graph;
    struct ir_value **shared; // a hash set that never fills
    size_t capacity;
    bool keeps_detach;
};

// All that tells one value from another, as words without padding.
struct identity {
    uint64_t words[7 + IR_MAX_OPERANDS];
    int8_t list[OG_MAX_AXES], into[OG_MAX_AXES];
};

static struct identity identity_of(const struct ir_value *value) {
    unsigned form = (unsigned)(value->reversed | value->exclusive << 1 | value->adds << 2 |
                               value->into.count << 3);
    struct identity identity = {.words = {value->kind | value->origin << 8 | form << 16,
                                          value->type, value->axes, value->bits,
                                          (uint64_t)value->param, (uintptr_t)value->definition,
                                          value->op | value->reduction << 8 | value->target << 16 |
                                              (unsigned)value->list.count << 24}};
    for (int i = 0; i < value->operand_count; i++)
        identity.words[7 + i] = (uint64_t)value->operands[i]->id;
    memcpy(identity.list, value->list.axes, (size_t)value->list.count);
    memcpy(identity.into, value->into.axes, (size_t)value->into.count);
    return identity;
}

static struct ir_value *share(struct optimizer *optimizer, const struct ir_value *value) {
    struct identity wanted = identity_of(value);
    for (size_t i = hash_bytes(&wanted, sizeof wanted);; i++) {
        struct ir_value **slot = &optimizer->shared[i % optimizer->capacity];
        if (!*slot)
            return *slot = ir_append(optimizer->arena, &optimizer->graph, value);
        struct identity held = identity_of(*slot);
        if (memcmp(&held, &wanted, sizeof held) == 0)
            return *slot;
    }
}

static struct ir_value *constant(struct optimizer *optimizer, const struct ir_value *like,
                                 uint64_t bits) {
    struct ir_value value = {
        .kind = IR_CONSTANT, .type = like->type, .bits = bits, .span = like->span};
    return share(optimizer, &value);
}

static bool has_bits(const struct ir_value *value, uint64_t bits) {
    return value->kind == IR_CONSTANT && value->bits == bits;
}

static struct ir_value *fold(struct optimizer *optimizer, const struct ir_value *value) {
    uint64_t operands[3] = {0}, result = 0;
    for (int i = 0; i < value->operand_count; i++) {
        if (value->operands[i]->kind != IR_CONSTANT)
            return NULL;
        operands[i] = value->operands[i]->bits;
    }
    return ir_fold(value, operands, &result) ? constant(optimizer, value, result) : NULL;
}

// Also for bools. A constant operand of a commutative operator is the second.
static struct ir_value *integer_identity(const struct ir_value *value) {
    struct ir_value *a = value->operands[0], *b = value->operands[1];
    uint64_t ones = value->type == OPGEN_BOOL ? 1 : og_type_mask(value->type);
    switch (value->op) {
    case OG_ADD:
    case OG_SUB:
    case OG_XOR:
    case OG_SHL:
    case OG_SHR:
        return has_bits(b, 0) ? a : NULL;
    case OG_MUL:
        return has_bits(b, 1) ? a : has_bits(b, 0) ? b : NULL;
    case OG_DIV:
        return has_bits(b, 1) ? a : NULL;
    case OG_AND:
        return has_bits(b, ones) || a == b ? a : has_bits(b, 0) ? b : NULL;
    case OG_OR:
        return has_bits(b, 0) || a == b ? a : has_bits(b, ones) ? b : NULL;
    case OG_NEG:
    case OG_NOT:
        return ir_is_operator(a, value->op) ? a->operands[0] : NULL;
    default:
        return NULL;
    }
}

// Arithmetic replaces a NaN with the device's own, so x * 1 is x only where that has happened.
static struct ir_value *unless_raw(struct ir_value *value) {
    bool computed = ir_is_operator(value, OG_ADD) || ir_is_operator(value, OG_SUB) ||
                    ir_is_operator(value, OG_MUL) || ir_is_operator(value, OG_DIV);
    return computed ? value : NULL;
}

static struct ir_value *float_identity(const struct ir_value *value) {
    struct ir_value *a = value->operands[0], *b = value->operands[1];
    uint64_t one = og_bits_from_double(value->type, 1);
    if (value->op == OG_MUL)
        return has_bits(b, one) ? unless_raw(a) : has_bits(a, one) ? unless_raw(b) : NULL;
    return value->op == OG_SUB && has_bits(b, 0) ? unless_raw(a) : NULL;
}

// An existing value that equals an operator's, or NULL.
static struct ir_value *equal_operand(const struct ir_value *value) {
    struct ir_value *const *x = value->operands;
    if (value->op == OG_SELECT && x[0]->kind == IR_CONSTANT)
        return x[0]->bits ? x[1] : x[2];
    if (value->op == OG_SELECT)
        return x[1] == x[2] ? x[1] : NULL;
    if (value->op == OG_CAST)
        return ir_is_operator(x[0], OG_CAST) && x[0]->target == value->target ? x[0] : NULL;
    if (value->op == OG_BITCAST)
        return ir_is_operator(x[0], OG_BITCAST) && x[0]->operands[0]->type == value->type
                   ? x[0]->operands[0]
                   : NULL;
    return og_type_is_float(value->type) ? float_identity(value) : integer_identity(value);
}

static bool commutes(const struct ir_value *value) {
    enum og_operator op = value->op;
    // Of two NaNs, the order may decide which is passed on.
    return !og_type_is_float(value->type) &&
           (op == OG_ADD || op == OG_MUL || op == OG_MIN || op == OG_MAX || op == OG_AND ||
            op == OG_OR || op == OG_XOR || op == OG_EQ || op == OG_NE);
}

static bool belongs_after(const struct ir_value *a, const struct ir_value *b) {
    bool a_is_constant = a->kind == IR_CONSTANT, b_is_constant = b->kind == IR_CONSTANT;
    return a_is_constant == b_is_constant ? a->id > b->id : a_is_constant;
}

static void swap_operands(struct ir_value *value, int first) {
    struct ir_value *held = value->operands[first];
    value->operands[first] = value->operands[first + 1];
    value->operands[first + 1] = held;
}

// A power of two has an exact reciprocal, unless that overflows.
static void multiply_by_reciprocal(struct optimizer *optimizer, struct ir_value *division) {
    const struct ir_value *divisor = division->operands[1];
    double x = og_bits_to_double(divisor->type, divisor->bits);
    uint64_t reciprocal = og_bits_from_double(divisor->type, 1 / x);
    int exponent = 0;
    if (fabs(frexp(x, &exponent)) != 0.5 || isinf(og_bits_to_double(divisor->type, reciprocal)))
        return;
    division->op = OG_MUL;
    division->operands[1] = constant(optimizer, divisor, reciprocal);
}

// Gives equal operators one form, and the cheaper one.
static void normalize_operator(struct optimizer *optimizer, struct ir_value *value) {
    struct ir_value **x = value->operands;
    if (commutes(value) && belongs_after(x[0], x[1]))
        swap_operands(value, 0);
    if (value->op == OG_SELECT && ir_is_operator(x[0], OG_NOT)) {
        x[0] = x[0]->operands[0];
        swap_operands(value, 1);
    }
    if (value->op == OG_DIV && og_type_is_float(value->type) && x[1]->kind == IR_CONSTANT)
        multiply_by_reciprocal(optimizer, value);
}

static void sort_list(struct ir_axis_list *list) {
    og_axis_set set = ir_axis_set(list);
    list->count = 0;
    for (int axis = 0; axis < OG_MAX_AXES; axis++)
        if (set & og_axis_bit(axis))
            list->axes[list->count++] = (int8_t)axis;
}

// `value` has its new operands. A pinned one must keep its axes.
static struct ir_value *simplify(struct optimizer *optimizer, struct ir_value *value, bool pinned) {
    if (value->kind == IR_SIZE ||
        (value->kind == IR_REDUCE && !ir_gives_position(value->reduction)))
        sort_list(&value->list);
    if (value->kind != IR_OPERATOR)
        return share(optimizer, value);
    value->axes = ir_derived_axes(value, 0);
    if (value->origin == IR_FROM_DETACH)
        return optimizer->keeps_detach ? share(optimizer, value) : value->operands[0];
    normalize_operator(optimizer, value);
    struct ir_value *simpler = fold(optimizer, value);
    if (!simpler)
        simpler = equal_operand(value);
    return simpler && (!pinned || simpler->axes == value->axes) ? simpler : share(optimizer, value);
}

// Reductions and loads take their axes from their operands, which are pinned for their sake.
static bool *find_pinned(struct arena *arena, const struct ir_graph *graph) {
    bool *pinned = ARENA_ARRAY(arena, bool, graph->values.count);
    for (int id = graph->values.count - 1; id >= 0; id--) {
        const struct ir_value *value = graph->values.items[id];
        for (int i = 0; i < value->operand_count; i++)
            pinned[value->operands[i]->id] |= pinned[id] || value->kind != IR_OPERATOR;
    }
    return pinned;
}

static bool *find_live(struct arena *arena, const struct ir_graph *graph) {
    bool *live = ARENA_ARRAY(arena, bool, graph->values.count);
    for (int i = 0; i < graph->stores.count; i++)
        live[graph->stores.items[i].value->id] = true;
    for (int id = graph->values.count - 1; id >= 0; id--)
        for (int i = 0; i < graph->values.items[id]->operand_count; i++)
            live[graph->values.items[id]->operands[i]->id] |= live[id];
    return live;
}

static struct ir_value with_operands(const struct ir_value *value, struct ir_value *const *moved) {
    struct ir_value copy = *value;
    for (int i = 0; i < value->operand_count; i++)
        copy.operands[i] = moved[value->operands[i]->id];
    return copy;
}

static void move_stores(struct arena *arena, const struct ir_graph *from, struct ir_graph *to,
                        struct ir_value *const *moved) {
    for (int i = 0; i < from->stores.count; i++) {
        struct ir_store store = from->stores.items[i];
        VECTOR_PUSH(arena, to->stores, (struct ir_store){store.param, moved[store.value->id]});
    }
}

static struct ir_graph without_dead(struct arena *arena, const struct ir_graph *graph) {
    const bool *live = find_live(arena, graph);
    struct ir_value **moved = ARENA_ARRAY(arena, struct ir_value *, graph->values.count);
    struct ir_graph result = {0};
    for (int id = 0; id < graph->values.count; id++) {
        if (!live[id])
            continue;
        struct ir_value copy = with_operands(graph->values.items[id], moved);
        moved[id] = ir_append(arena, &result, &copy);
    }
    move_stores(arena, graph, &result, moved);
    return result;
}

static struct ir_graph optimize(struct arena *arena, const struct ir_graph *graph,
                                bool keeps_detach) {
    struct arena scratch = {.out_of_memory = arena->out_of_memory};
    int count = graph->values.count;
    const bool *pinned = find_pinned(&scratch, graph);
    struct ir_value **moved = ARENA_ARRAY(&scratch, struct ir_value *, count);
    // Each value adds at most itself and a reciprocal.
    struct optimizer optimizer = {
        .arena = &scratch, .capacity = 3 * (size_t)count + 1, .keeps_detach = keeps_detach};
    optimizer.shared = ARENA_ARRAY(&scratch, struct ir_value *, optimizer.capacity);
    for (int id = 0; id < count; id++) {
        struct ir_value copy = with_operands(graph->values.items[id], moved);
        moved[id] = simplify(&optimizer, &copy, pinned[id]);
    }
    move_stores(&scratch, graph, &optimizer.graph, moved);
    struct ir_graph result = without_dead(arena, &optimizer.graph);
    arena_free(&scratch);
    return result;
}

struct ir_graph ir_optimize(struct arena *arena, const struct ir_graph *graph) {
    return optimize(arena, graph, false);
}

struct ir_graph ir_optimize_for_gradient(struct arena *arena, const struct ir_graph *graph) {
    return optimize(arena, graph, true);
}
