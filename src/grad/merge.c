// The gradient of a declared reduction, from its `merge` alone.
//
// Let S be the state of all the elements, and e that of one. As merging is associative and
// commutative, merge(S, e) holds e twice over, and changes alike with either. So by the chain rule
//
//     J * dS/de = K, where J and K are the derivatives of merge(a, b) by a and by b, at (S, e).
//
// That needs nothing of the other elements but S. Merges that update their fields one after another
// have a triangular J, so substitution solves it. A field that keeps one element's value has a
// singular J, and rules of its own. Any other merge is differentiated as a scan.
#include "grad/flow.h"

static const struct ir_value *merged_field(const struct ir_graph *merge, int field) {
    return merge->stores.items[field].value;
}

// Whether a field's merge is one operator that ends with that field of both states.
static bool is_merged_by(const struct ir_graph *merge, int field, enum og_operator op) {
    const struct ir_value *merged = merged_field(merge, field);
    if (!ir_is_operator(merged, op))
        return false;
    const struct ir_value *a = merged->operands[merged->operand_count - 2];
    const struct ir_value *b = merged->operands[merged->operand_count - 1];
    return a->kind == IR_ARGUMENT && b->kind == IR_ARGUMENT && a->param != b->param &&
           a->param % merge->stores.count == field && b->param % merge->stores.count == field;
}

enum ir_reduction plain_reduction(const struct ir_value *value) {
    if (value->reduction != IR_DECLARED)
        return value->reduction;
    if (ir_axis_set(&value->list) & ~value->operands[ir_key_count(value) + value->param]->axes)
        return IR_DECLARED;
    const struct ir_graph *merge = &value->definition->merge;
    return is_merged_by(merge, value->param, OG_ADD)   ? IR_SUM
           : is_merged_by(merge, value->param, OG_MUL) ? IR_PROD
           : is_merged_by(merge, value->param, OG_MIN) ? IR_MIN
           : is_merged_by(merge, value->param, OG_MAX) ? IR_MAX
                                                       : IR_DECLARED;
}

// One use of a declared reduction. The arrays go by field, but for `reads`.
struct use {
    const struct flow *flow;
    const struct ir_value *first;
    struct ir_value *const *each; // its operands, after any keys
    int count;
    struct ir_graph merge;
    field_set *reads; // by the merge's ids: the fields that a value depends on
    field_set summed; // merged by + alone
    field_set kept;   // merged by min, max or `?` alone, and so the value of some element
    field_set kinked; // merged through a choice that the equation does not hold for
    field_set fed;    // another field has added to the adjoint
    field_set solved;
    const struct ir_value *fields[IR_MAX_FIELDS]; // NULL for one that the op does not use
    polynomial adjoints[IR_MAX_FIELDS];
    // Of each merged field by each argument, those of `a` first; NULL for 0.
    struct ir_value *slopes[IR_MAX_FIELDS][2 * IR_MAX_FIELDS];
};

// A field of the whole state S, as the forward's graph would have it.
static struct ir_value field_of(const struct use *use, int field) {
    struct ir_value whole = *use->first;
    whole.param = field;
    whole.type = use->each[field]->type;
    return whole;
}

static struct ir_value *of_element(const struct use *use, int field) {
    return primal_value(use->flow, use->each[field]);
}

static struct ir_value *of_whole(const struct use *use, int field) {
    struct ir_value whole = field_of(use, field);
    for (int i = 0; i < whole.operand_count; i++)
        whole.operands[i] = primal_value(use->flow, whole.operands[i]);
    return at_elements(use->flow, use->first, build_value(use->flow->builder, whole));
}

static void classify_fields(struct use *use) {
    const struct ir_graph *merge = &use->merge;
    use->reads = ARENA_ARRAY(use->flow->builder->arena, field_set, merge->values.count);
    for (int id = 0; id < merge->values.count; id++) {
        const struct ir_value *value = merge->values.items[id];
        if (value->kind == IR_ARGUMENT)
            use->reads[id] = 1U << value->param % use->count;
        for (int i = 0; i < value->operand_count; i++)
            use->reads[id] |= use->reads[value->operands[i]->id];
    }
    for (int i = 0; i < use->count; i++) {
        if (is_merged_by(merge, i, OG_ADD))
            use->summed |= 1U << i;
        if (is_merged_by(merge, i, OG_MIN) || is_merged_by(merge, i, OG_MAX) ||
            is_merged_by(merge, i, OG_SELECT))
            use->kept |= 1U << i;
    }
}

// S ties with the element that it has an extreme from, and there `?` takes one side where the
// equation needs half of each; a test of counts has no such tie. A field that passes through min or
// max may be forgotten, unless it is the extreme itself.
static bool is_kink(const struct use *use, const struct ir_value *value, int field) {
    struct ir_value whole = field_of(use, field);
    if (ir_is_operator(value, OG_SELECT))
        return use->reads[value->operands[0]->id] & ~use->summed;
    if (ir_is_operator(value, OG_MIN) || ir_is_operator(value, OG_MAX))
        return has_field(use->reads[value->id], field) && plain_reduction(&whole) == IR_DECLARED;
    return ir_is_operator(value, OG_BITCAST);
}

// A reverse pass over the merge, from one field.
static void find_slopes(struct use *use, struct flow *merge, int field) {
    struct builder *b = merge->builder;
    const struct ir_value *merged = merged_field(&use->merge, field);
    merge->adjoints = ARENA_ARRAY(b->arena, polynomial, use->merge.values.count);
    polynomial_add(b->arena, &merge->adjoints[merged->id], term_number(merged->type, 1));
    for (int id = merged->id; id >= 0; id--) {
        const struct ir_value *value = use->merge.values.items[id];
        if (merge->adjoints[id].count == 0)
            continue;
        if (value->kind == IR_ARGUMENT)
            use->slopes[field][value->param] =
                polynomial_value(b, value->type, merge->adjoints[id]);
        else if (is_kink(use, value, field))
            use->kinked |= 1U << field;
        else
            flow_through(merge, value);
    }
}

static void differentiate_merge(struct use *use) {
    struct flow merge = flow_new(&use->merge, use->flow->sums);
    for (int id = 0; id < use->merge.values.count; id++) {
        const struct ir_value *value = use->merge.values.items[id];
        merge.active[id] = use->reads[id] != 0;
        if (value->kind == IR_ARGUMENT)
            merge.saved[id] = value->param < use->count
                                  ? of_whole(use, value->param)
                                  : of_element(use, value->param - use->count);
    }
    primal_copy(&merge);
    for (int i = 0; i < use->count; i++)
        if (og_type_is_float(use->each[i]->type))
            find_slopes(use, &merge, i);
}

// An unsolved field from which no other unsolved one is merged, or OG_NONE.
static int next_field(const struct use *use) {
    for (int field = 0; field < use->count; field++) {
        bool ready = !has_field(use->solved, field);
        for (int other = 0; other < use->count; other++)
            ready &= other == field || has_field(use->solved, other) || !use->slopes[other][field];
        if (ready)
            return field;
    }
    return OG_NONE;
}

static void reach_elements(const struct use *use, int field, polynomial adjoint,
                           struct term slope) {
    if (flow_reaches(use->flow, use->each[field]))
        flow_to_operand(use->flow, use->first, ir_key_count(use->first) + field, adjoint, slope);
}

// The element that a field was kept from agrees with S in all the fields that decided it.
static void reach_winners(const struct use *use, int field, field_set deciding) {
    struct builder *b = use->flow->builder;
    struct ir_value *wins = NULL;
    for (int i = 0; i < use->count; i++) {
        if (!has_field(deciding, i))
            continue;
        struct ir_value *agrees = build_binary(b, OG_EQ, of_element(use, i), of_whole(use, i));
        wins = wins ? build_binary(b, OG_AND, wins, agrees) : agrees;
    }
    reach_elements(use, field, use->adjoints[field],
                   share_of_winner(use->flow, use->each[field]->type, wins, use->first));
}

// Divides a field's adjoint by its entry in J. That goes to the elements through K, and is taken
// from the fields that it is merged from.
static void substitute(struct use *use, int field) {
    const struct flow *flow = use->flow;
    struct arena *arena = flow->builder->arena;
    struct ir_value *const *slopes = use->slopes[field];
    polynomial share = {0};
    flow_add(
        flow, &share, use->adjoints[field],
        term_divided(arena, term_number(slopes[field]->type, 1), term_of(arena, slopes[field])));
    for (int i = 0; i < use->count; i++) {
        if (i != field && slopes[i]) {
            flow_add(flow, &use->adjoints[i], share, term_scaled(term_of(arena, slopes[i]), -1));
            use->fed |= 1U << i;
        }
        if (slopes[use->count + i])
            reach_elements(use, i, share, term_of(arena, slopes[use->count + i]));
    }
}

const char *refusal_of_field(const struct flow *flow, const struct ir_value *reduction, int field,
                             const char *why) {
    const struct ir_definition *definition = reduction->definition;
    return arena_printf(flow->builder->arena, "'%s' has no gradient%s: its field '%s' %s",
                        definition->name, reduction->kind == IR_KEYED ? " with keys" : "",
                        definition->fields[field], why);
}

// What another field adds to an adjoint varies with the element, and suits only the equation.
static const char *solve_field(struct use *use, int field) {
    field_set deciding = use->reads[merged_field(&use->merge, field)->id];
    if (!has_field(use->fed, field) && plain_reduction(use->fields[field]) != IR_DECLARED)
        flow_through(use->flow, use->fields[field]);
    else if (!has_field(use->fed, field) && has_field(use->kept, field) && !(deciding & ~use->kept))
        reach_winners(use, field, deciding);
    else if (has_field(use->kinked, field))
        return refusal_of_field(
            use->flow, use->first, field,
            "is merged through a bitcast, or a choice that does not just keep one side");
    else if (!use->slopes[field][field])
        return refusal_of_field(use->flow, use->first, field,
                                "is not merged smoothly from its own old values");
    else
        substitute(use, field);
    return NULL;
}

static const char *solve(struct use *use) {
    for (int field; (field = next_field(use)) != OG_NONE; use->solved |= 1U << field) {
        const char *fault = use->adjoints[field].count ? solve_field(use, field) : NULL;
        if (fault)
            return fault;
    }
    for (int field = 0; field < use->count; field++)
        if (!has_field(use->solved, field) && use->adjoints[field].count)
            return refusal_of_field(use->flow, use->first, field,
                                    "is among fields that are merged from each other");
    return NULL;
}

static bool could_be_scanned(const struct use *use) {
    return use->first->kind == IR_REDUCE &&
           innermost_ragged(use->flow->builder, ir_operand_axes(use->first)) == OG_NONE;
}

const char *flow_through_fields(const struct flow *flow, const struct ir_value *field) {
    struct use use = {flow, field, field->operands + ir_key_count(field),
                      .count = field->definition->merge.stores.count};
    for (int id = 0; id < flow->graph->values.count; id++) {
        const struct ir_value *value = flow->graph->values.items[id];
        if (!ir_share_a_state(value, field))
            continue;
        if (id < field->id)
            return NULL;
        use.fields[value->param] = value;
        use.adjoints[value->param] = adjoint_at_elements(flow, value);
    }
    use.merge = ir_optimize(flow->builder->arena, &field->definition->merge);
    classify_fields(&use);
    differentiate_merge(&use);
    polynomial before[IR_MAX_FIELDS];
    for (int i = 0; i < use.count; i++)
        before[i] = polynomial_copy(flow->builder->arena, flow->adjoints[use.each[i]->id]);
    const char *fault = solve(&use);
    if (!fault || !could_be_scanned(&use))
        return fault;
    for (int i = 0; i < use.count; i++)
        flow->adjoints[use.each[i]->id] = before[i];
    return flow_through_merges(flow, field);
}
