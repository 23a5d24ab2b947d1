// The gradient of a declared reduction, from its `merge` alone.
//
// Let S be the state of all the elements, and e that of one. As merging is associative and
// commutative, merge(S, e) holds e twice over, and changes alike with either. So by the chain rule
//
//     J * dS/de = K, where J and K are the derivatives of merge(a, b) by a and by b, at (S, e).
//
// That needs nothing of the other elements but S. Merges that update their fields one after another
// have a triangular J, so substitution solves it.
#include "grad/flow.h"

#include <string.h>

// A field that is merged by one of these alone is the built-in reduction of its own operand.
enum ir_reduction plain_reduction(const struct ir_value *value) {
    if (value->reduction != IR_DECLARED)
        return value->reduction;
    const struct ir_value *merged = value->definition->merge.stores.items[value->param].value;
    if (merged->kind != IR_OPERATOR || merged->operand_count != 2 ||
        (ir_axis_set(&value->list) & ~value->operands[value->param]->axes))
        return IR_DECLARED;
    const struct ir_value *a = merged->operands[0], *b = merged->operands[1];
    if (a->kind != IR_ARGUMENT || b->kind != IR_ARGUMENT || a->param == b->param ||
        a->param % value->operand_count != value->param ||
        b->param % value->operand_count != value->param)
        return IR_DECLARED;
    switch (merged->op) {
    case OG_ADD:
        return IR_SUM;
    case OG_MUL:
        return IR_PROD;
    case OG_MIN:
        return IR_MIN;
    case OG_MAX:
        return IR_MAX;
    default:
        return IR_DECLARED;
    }
}

// One use of a declared reduction. The arrays go by field.
struct use {
    const struct flow *flow;
    const struct ir_value *first;
    int count;
    const struct ir_value *fields[IR_MAX_FIELDS]; // NULL for one that the op does not use
    polynomial adjoints[IR_MAX_FIELDS];
    // Of each merged field by each argument, those of `a` first; NULL for 0.
    struct ir_value *slopes[IR_MAX_FIELDS][2 * IR_MAX_FIELDS];
    bool chooses[IR_MAX_FIELDS], solved[IR_MAX_FIELDS];
};

static bool is_same_use(const struct ir_value *a, const struct ir_value *b) {
    return a->definition == b->definition && ir_axis_set(&a->list) == ir_axis_set(&b->list) &&
           memcmp(a->operands, b->operands, sizeof a->operands) == 0;
}

static struct ir_value *argument(const struct use *use, int param) {
    struct ir_value whole = *use->first;
    for (int i = 0; i < use->count; i++)
        whole.operands[i] = primal_value(use->flow, whole.operands[i]);
    if (param >= use->count)
        return whole.operands[param - use->count];
    whole.param = param;
    whole.type = whole.operands[param]->type;
    return build_value(use->flow->builder, whole);
}

// A reverse pass over the merge, from one field.
static void find_slopes(struct use *use, struct flow *merge, int field) {
    struct builder *b = merge->builder;
    const struct ir_value *merged = merge->graph->stores.items[field].value;
    merge->adjoints = ARENA_ARRAY(b->arena, polynomial, merge->graph->values.count);
    polynomial_add(b->arena, &merge->adjoints[merged->id], term_number(merged->type, 1));
    for (int id = merged->id; id >= 0; id--) {
        const struct ir_value *value = merge->graph->values.items[id];
        if (merge->adjoints[id].count == 0)
            continue;
        if (value->kind == IR_ARGUMENT)
            use->slopes[field][value->param] =
                polynomial_value(b, value->type, merge->adjoints[id]);
        else if (ir_is_operator(value, OG_SELECT) || ir_is_operator(value, OG_BITCAST))
            use->chooses[field] = true;
        else
            flow_through(merge, value);
    }
}

static void differentiate_merge(struct use *use) {
    struct ir_graph graph = ir_optimize(use->flow->builder->arena, &use->first->definition->merge);
    struct flow merge = flow_new(&graph, use->flow->sums);
    for (int id = 0; id < graph.values.count; id++) {
        const struct ir_value *value = graph.values.items[id];
        if (value->kind == IR_ARGUMENT)
            merge.saved[id] = argument(use, value->param);
        merge.active[id] = value->kind == IR_ARGUMENT;
        for (int i = 0; i < value->operand_count; i++)
            merge.active[id] |= merge.active[value->operands[i]->id];
    }
    primal_copy(&merge);
    for (int i = 0; i < use->count; i++)
        if (og_type_is_float(use->first->operands[i]->type))
            find_slopes(use, &merge, i);
}

// An unsolved field from which no other unsolved one is merged, or OG_NONE.
static int next_field(const struct use *use) {
    for (int field = 0; field < use->count; field++) {
        bool ready = !use->solved[field];
        for (int other = 0; other < use->count; other++)
            ready &= other == field || use->solved[other] || !use->slopes[other][field];
        if (ready)
            return field;
    }
    return OG_NONE;
}

// Divides a field's adjoint by its entry in J. That goes to the elements through K, and is taken
// from the fields that it is merged from.
static void solve_field(struct use *use, int field) {
    const struct flow *flow = use->flow;
    struct arena *arena = flow->builder->arena;
    struct ir_value *const *slopes = use->slopes[field];
    polynomial share = {0};
    flow_add(
        flow, &share, use->adjoints[field],
        term_divided(arena, term_number(slopes[field]->type, 1), term_of(arena, slopes[field])));
    use->adjoints[field].count = 0;
    for (int i = 0; i < use->count; i++) {
        if (i != field && slopes[i])
            flow_add(flow, &use->adjoints[i], share, term_scaled(term_of(arena, slopes[i]), -1));
        if (slopes[use->count + i] && flow_reaches(flow, use->first->operands[i]))
            flow_to_operand(flow, use->first, i, share, term_of(arena, slopes[use->count + i]));
    }
}

static const char *refusal(const struct use *use, int field, const char *why) {
    const struct ir_definition *definition = use->first->definition;
    return arena_printf(use->flow->builder->arena,
                        "'%s' has no gradient: 'merge' %s its field '%s'", definition->name, why,
                        definition->fields[field]);
}

static const char *solve(struct use *use) {
    for (int field; (field = next_field(use)) != OG_NONE; use->solved[field] = true) {
        if (use->adjoints[field].count == 0)
            continue;
        if (use->chooses[field])
            return refusal(use, field, "uses '?' or 'bitcast' for");
        if (!use->slopes[field][field])
            return refusal(use, field, "forgets the old values of");
        solve_field(use, field);
    }
    for (int field = 0; field < use->count; field++)
        if (use->adjoints[field].count)
            return refusal(use, field, "goes round a cycle of fields to reach");
    return NULL;
}

const char *flow_through_fields(const struct flow *flow, const struct ir_value *field) {
    struct use *use = &(struct use){flow, field, .count = field->operand_count};
    bool plain = true;
    for (int id = 0; id < flow->graph->values.count; id++) {
        const struct ir_value *value = flow->graph->values.items[id];
        if (!is_same_use(value, field))
            continue;
        if (id < field->id)
            return NULL;
        use->fields[value->param] = value;
        plain &= flow->adjoints[id].count == 0 || plain_reduction(value) != IR_DECLARED;
    }
    for (int i = 0; i < use->count; i++) {
        if (use->fields[i] && plain)
            flow_through(flow, use->fields[i]);
        else if (use->fields[i])
            use->adjoints[i] = sums_resolve(flow->sums, flow->adjoints[use->fields[i]->id]);
    }
    if (plain)
        return NULL;
    differentiate_merge(use);
    return solve(use);
}
