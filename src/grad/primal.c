#include "grad/primal.h"

// A longer product is one factor, so that repeated squaring does not make huge terms.
enum { MOST_DEGREE = 6 };

static struct term product_of(const struct primal *primal, const struct ir_value *value) {
    struct arena *arena = primal->builder->arena;
    struct term product = term_of(arena, primal_value(primal, value));
    if (ir_is_operator(value, OG_NEG))
        return term_scaled(primal->products[value->operands[0]->id], -1);
    if (!ir_is_operator(value, OG_MUL) && !ir_is_operator(value, OG_DIV))
        return product;
    struct term opened = (value->op == OG_MUL ? term_times : term_divided)(
        arena, primal->products[value->operands[0]->id], primal->products[value->operands[1]->id]);
    return term_degree(opened) <= MOST_DEGREE && term_is_moderate(opened) ? opened : product;
}

// From a saved y = a / b it follows that a = y * b, and from y = 1 / b that b = 1 / y. The other
// factors of a product may be 0, so it tells nothing about any of them.
static void solve(struct primal *primal, struct ir_value *saved, struct term product) {
    struct arena *arena = primal->builder->arena;
    struct factor unknown = {0};
    int numerators = 0;
    for (int i = 0; i < product.factors.count; i++)
        if (product.factors.items[i].power > 0 || product.factors.count == 1) {
            unknown = product.factors.items[i];
            numerators++;
        }
    if (numerators != 1 || unknown.power * unknown.power != 1 || unknown.value == saved ||
        unknown.value->axes != saved->axes)
        return;
    struct term known = term_without(arena, product, unknown.value), whole = term_of(arena, saved);
    struct solution solution = {unknown.value, unknown.power > 0
                                                   ? term_divided(arena, whole, known)
                                                   : term_divided(arena, known, whole)};
    VECTOR_PUSH(arena, primal->solutions, solution);
}

struct term primal_term(const struct primal *primal, const struct ir_value *value) {
    struct arena *arena = primal->builder->arena;
    struct term term = primal->products[value->id];
    for (int i = 0; i < primal->solutions.count; i++) {
        const struct solution *solution = &primal->solutions.items[i];
        int power = term_power_of(term, solution->value);
        term = term_without(arena, term, solution->value);
        for (; power > 0; power--)
            term = term_times(arena, term, solution->term);
        for (; power < 0; power++)
            term = term_divided(arena, term, solution->term);
    }
    return term;
}

static void copy_value(struct primal *primal, const struct ir_value *value) {
    struct ir_value copy = *value, *saved = primal->saved[value->id];
    for (int i = 0; i < value->operand_count; i++)
        copy.operands[i] = primal_value(primal, value->operands[i]);
    if (saved)
        build_instead(primal->builder, &copy, saved);
    primal->values[value->id] = build_value(primal->builder, copy);
    if (!og_type_is_float(value->type))
        return;
    primal->products[value->id] = product_of(primal, value);
    if (saved) {
        solve(primal, saved, primal->products[value->id]);
        primal->products[value->id] = term_of(primal->builder->arena, saved);
    }
}

static bool is_reduction(const struct ir_value *value, enum ir_reduction reduction) {
    return value->kind == IR_REDUCE && value->reduction == reduction;
}

// Whether `value` is x - mean(x).
static bool is_centred(const struct ir_value *value) {
    return ir_is_operator(value, OG_SUB) && is_reduction(value->operands[1], IR_MEAN) &&
           value->operands[1]->operands[0] == value->operands[0];
}

static void learn_sum(const struct primal *primal, const struct ir_value *value,
                      struct sums *sums) {
    struct builder *b = primal->builder;
    if (is_centred(value))
        sums_learn(sums, primal_term(primal, value), ir_axis_set(&value->operands[1]->list),
                   term_number(value->type, 0));
    if (!is_reduction(value, IR_SUM) && !is_reduction(value, IR_MEAN))
        return;
    og_axis_set axes = ir_axis_set(&value->list);
    struct term total = primal_term(primal, value);
    if (value->reduction == IR_MEAN)
        total = term_times(b->arena, total, term_of(b->arena, build_size(b, value->type, axes)));
    sums_learn(sums, primal_term(primal, value->operands[0]), axes, total);
}

void primal_copy(struct primal *primal, const struct ir_graph *forward, struct sums *sums) {
    int count = forward->values.count;
    primal->values = ARENA_ARRAY(primal->builder->arena, struct ir_value *, count);
    primal->products = ARENA_ARRAY(primal->builder->arena, struct term, count);
    for (int id = 0; id < count; id++)
        copy_value(primal, forward->values.items[id]);
    for (int id = 0; id < count; id++)
        if (og_type_is_float(forward->values.items[id]->type))
            learn_sum(primal, forward->values.items[id], sums);
}
