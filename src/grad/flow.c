// Hands adjoints from values to their operands.
#include "grad/flow.h"

// Terms multiply with the paths through the graph, so larger adjoints are turned into values.
enum { MOST_TERMS = 12, MOST_FACTORS = 12 };

static const og_axis_set *find_sliding(struct arena *arena, const struct ir_graph *graph) {
    og_axis_set *sliding = ARENA_ARRAY(arena, og_axis_set, graph->values.count);
    bool *is_data = ARENA_ARRAY(arena, bool, graph->values.count);
    for (int id = 0; id < graph->values.count; id++) {
        const struct ir_value *value = graph->values.items[id];
        is_data[id] = value->kind >= IR_LOAD && value->kind != IR_OPERATOR;
        for (int i = 0; i < value->operand_count; i++) {
            const struct ir_value *operand = value->operands[i];
            is_data[id] |= is_data[operand->id];
            if (i >= ir_position_count(value))
                sliding[id] |= sliding[operand->id] & value->axes;
            else if (!is_data[operand->id])
                sliding[id] |= operand->axes;
        }
    }
    return sliding;
}

struct flow flow_new(const struct ir_graph *graph, struct sums *sums) {
    struct arena *arena = sums->builder->arena;
    int count = graph->values.count;
    return (struct flow){graph,
                         sums->builder,
                         sums,
                         .saved = ARENA_ARRAY(arena, struct ir_value *, count),
                         .primals = ARENA_ARRAY(arena, struct ir_value *, count),
                         .products = ARENA_ARRAY(arena, struct term, count),
                         .active = ARENA_ARRAY(arena, bool, count),
                         .sliding = find_sliding(arena, graph),
                         .adjoints = ARENA_ARRAY(arena, polynomial, count)};
}

// The guards that all the terms have.
static struct term common_guards(struct arena *arena, polynomial terms) {
    struct term first = terms.items[0], common = term_number(first.type, 1);
    for (int f = 0; f < first.factors.count; f++) {
        struct factor factor = first.factors.items[f];
        bool everywhere = is_guard(factor);
        for (int i = 1; i < terms.count; i++)
            everywhere &= term_power_of(terms.items[i], factor.value) == factor.power;
        if (everywhere)
            VECTOR_PUSH(arena, common.factors, factor);
    }
    return common;
}

// One term of `type` in place of several that owe the same sum.
static struct term collapse_alike(struct builder *b, polynomial terms, opgen_type type) {
    enum { MOST_GUARDS = MOST_FACTORS / 2 };
    struct term guards = common_guards(b->arena, terms);
    if (guards.factors.count > MOST_GUARDS)
        guards.factors.count = 0;
    polynomial bare = {0};
    for (int i = 0; i < terms.count; i++) {
        struct term term = terms.items[i];
        for (int f = 0; f < guards.factors.count; f++)
            term = term_without(b->arena, term, guards.factors.items[f].value);
        term.over = 0;
        polynomial_add(b->arena, &bare, term);
    }
    struct ir_value *value = build_cast(b, type, polynomial_value(b, guards.type, bare));
    facts_of(b, value)->zero_unless = where_any_counts(b, with_implicit_guards(b, bare));
    guards.over = terms.items[0].over;
    return term_times(b->arena, term_of(b->arena, value), guards);
}

static polynomial collapse(struct builder *b, polynomial terms, opgen_type type) {
    polynomial result = {0};
    for (int first = 0, end = 0; first < terms.count; first = end) {
        while (end < terms.count && terms.items[end].over == terms.items[first].over)
            end++;
        polynomial alike = {terms.items + first, end - first, end - first};
        polynomial_add(b->arena, &result, collapse_alike(b, alike, type));
    }
    return result;
}

static bool is_unwieldy(polynomial terms) {
    for (int i = 0; i < terms.count; i++) {
        struct term term = terms.items[i];
        if (term.factors.count > MOST_FACTORS || term_degree(term) > MOST_FACTORS ||
            !term_is_moderate(term))
            return true;
    }
    return terms.count > MOST_TERMS;
}

void flow_add(const struct flow *flow, polynomial *total, polynomial adjoint, struct term slope) {
    struct builder *b = flow->builder;
    if (slope.coefficient == 0)
        return;
    if (adjoint.count && adjoint.items[0].type != slope.type)
        adjoint = collapse(b, adjoint, slope.type);
    for (int i = 0; i < adjoint.count; i++)
        polynomial_add(b->arena, total,
                       primal_within_guards(flow, term_times(b->arena, adjoint.items[i], slope)));
    if (is_unwieldy(*total))
        *total = collapse(b, *total, slope.type);
}

void flow_to_operand(const struct flow *flow, const struct ir_value *value, int i,
                     polynomial adjoint, struct term slope) {
    const struct ir_value *operand = value->operands[i];
    slope.type = operand->type;
    slope.over = ir_operand_axes(value) & ~operand->axes;
    flow_add(flow, &flow->adjoints[operand->id], adjoint, slope);
}

// Whether the reduction is over a window, and what follows it is not linear.
static bool is_costly_window(const struct flow *flow, const struct ir_value *value,
                             polynomial adjoint) {
    og_axis_set sliding = value->kind == IR_REDUCE ? flow->sliding[value->operands[0]->id] : 0;
    bool is_costly = false;
    for (int i = 0; i < adjoint.count && sliding & value->axes && sliding & ~value->axes; i++)
        for (int f = 0; f < adjoint.items[i].factors.count; f++) {
            const struct ir_value *factor = adjoint.items[i].factors.items[f].value;
            is_costly |= factor->kind != IR_LOAD && factor->axes == value->axes;
        }
    return is_costly;
}

// Each element of the input gathers the adjoint from all the windows that cover it. As one value it
// can be stored, or shared between neighbours; as a product, it would mix with their weights.
static polynomial as_one_value(struct builder *b, polynomial adjoint, opgen_type type) {
    polynomial whole = {0};
    polynomial_add(b->arena, &whole, term_of_moved_adjoint(b, polynomial_value(b, type, adjoint)));
    return whole;
}

void flow_through(const struct flow *flow, const struct ir_value *value) {
    polynomial adjoint = flow->adjoints[value->id];
    // The reduced axes come back, and a sum that is owed may be over the same ones.
    if (ir_combines(value))
        adjoint = adjoint_at_elements(flow, value);
    if (is_costly_window(flow, value, adjoint))
        adjoint = as_one_value(flow->builder, adjoint, value->type);
    for (int i = 0; adjoint.count && i < value->operand_count; i++)
        if (flow_reaches(flow, value->operands[i]))
            flow_to_operand(flow, value, i, adjoint, derivative(flow, value, i));
}
