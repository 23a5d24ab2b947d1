// Keys in gradients. That of a keyed reduction reads its adjoint at the keys, and that of a read at
// arbitrary positions is a keyed sum.
#include "grad/gather.h"

#include <string.h>

struct ir_value *at_elements(const struct flow *flow, const struct ir_value *reduction,
                             struct ir_value *value) {
    if (reduction->kind != IR_KEYED)
        return value;
    // To reduce once for each bin costs what the forward op did. Once for each element costs more.
    struct positions keys = {.list = reduction->into, .gathers = true};
    for (int i = 0; i < keys.list.count; i++)
        keys.values[i] = primal_value(flow, reduction->operands[i]);
    return build_at(flow->sema, flow->builder, value, &keys, NULL);
}

polynomial adjoint_at_elements(const struct flow *flow, const struct ir_value *reduction) {
    struct builder *b = flow->builder;
    polynomial adjoint = sums_resolve(flow->sums, flow->adjoints[reduction->id]), moved = {0};
    if (reduction->kind != IR_KEYED || adjoint.count == 0)
        return adjoint;
    struct ir_value *value = polynomial_value(b, reduction->type, adjoint);
    struct term term = term_of_moved_adjoint(b, at_elements(flow, reduction, value));
    for (int i = 0; i < reduction->into.count; i++) {
        struct ir_value *key = primal_value(flow, reduction->operands[i]);
        struct ir_value *size = build_size(b, OPGEN_I64, og_axis_bit(reduction->into.axes[i]));
        struct ir_value *low = build_binary(b, OG_LE, build_number(b, OPGEN_I64, 0), key);
        struct ir_value *inside = build_binary(b, OG_AND, low, build_binary(b, OG_LT, key, size));
        term = term_times(b->arena, term, term_guard(b->arena, term.type, inside, true));
    }
    polynomial_add(b->arena, &moved, term);
    return moved;
}

struct ir_value *fields_of_peers(const struct flow *flow, const struct ir_value *reduction,
                                 struct ir_value other) {
    struct builder *b = flow->builder;
    struct ir_value made = other;
    int keys = ir_key_count(reduction);
    made.kind = keys ? IR_KEYED : IR_REDUCE;
    made.list = reduction->list;
    made.into = reduction->into;
    made.operand_count += keys;
    for (int i = 0; i < made.operand_count; i++)
        made.operands[i] =
            i < keys ? primal_value(flow, reduction->operands[i]) : other.operands[i - keys];
    for (og_axis_set lacking = ir_axis_set(&made.list) & ~ir_operand_axes(&made); lacking;) {
        struct ir_value *any =
            build_with_number(b, OG_EQ, build_index(b, og_take_lowest(&lacking)), 0);
        made.operands[keys] = build_select(b, any, made.operands[keys], made.operands[keys]);
    }
    return at_elements(flow, reduction, build_value(b, made));
}

struct ir_value *of_peers(const struct flow *flow, const struct ir_value *reduction,
                          enum ir_reduction other, struct ir_value *x) {
    if (reduction->kind != IR_KEYED)
        return build_reduction(flow->builder, other, x, ir_axis_set(&reduction->list));
    return fields_of_peers(
        flow, reduction,
        (struct ir_value){
            .type = x->type, .reduction = other, .operand_count = 1, .operands = {x}});
}

struct ir_value *count_of_peers(const struct flow *flow, const struct ir_value *reduction,
                                opgen_type type) {
    struct builder *b = flow->builder;
    if (reduction->kind != IR_KEYED)
        return build_size(b, type, ir_axis_set(&reduction->list));
    return build_cast(b, type, of_peers(flow, reduction, IR_SUM, build_number(b, OPGEN_I64, 1)));
}

void defer_scatter(struct gatherer *g, const struct ir_value *read, polynomial *total) {
    const struct flow *flow = g->flow;
    struct builder *b = flow->builder;
    polynomial adjoint = sums_resolve(flow->sums, flow->adjoints[read->id]);
    if (adjoint.count == 0)
        return;
    og_axis_set open = read->axes & ~axes_kept_by(g->sema->signature, read);
    struct ir_value sum = {.kind = IR_KEYED,
                           .type = read->type,
                           .reduction = IR_SUM,
                           .list = list_of_axes(open),
                           .into = read->list};
    for (; sum.operand_count < sum.into.count; sum.operand_count++)
        sum.operands[sum.operand_count] = primal_value(flow, read->operands[sum.operand_count]);
    sum.operands[sum.operand_count++] = polynomial_value(b, read->type, adjoint);
    VECTOR_PUSH(b->arena, g->scatters, (struct deferred_scatter){total, sum, read->span});
}

static bool can_join(const struct deferred_scatter *a, const struct deferred_scatter *b) {
    return a->total == b->total && ir_axis_set(&a->sum.list) == ir_axis_set(&b->sum.list) &&
           a->sum.into.count == b->sum.into.count &&
           memcmp(a->sum.into.axes, b->sum.into.axes, (size_t)a->sum.into.count) == 0;
}

// One sum in place of those from `first` on that can join it, over a further axis that chooses
// among them. Each keyed sum has its own launches and bins, and an interpolation reads four or
// eight times.
static struct ir_value take_joined(struct gatherer *g, int first) {
    struct builder *b = g->flow->builder;
    const struct deferred_scatter leader = g->scatters.items[first];
    int count = 0;
    for (int i = first; i < g->scatters.count; i++)
        count += can_join(&leader, &g->scatters.items[i]);
    g->scatters.items[first].total = NULL;
    struct ir_value sum = leader.sum;
    if (count == 1 || g->sema->signature->axis_count == OG_MAX_AXES)
        return sum;
    int axis = added_axis(g, "Read", build_number(b, OPGEN_I64, count), 0);
    for (int i = first + 1, position = 1; i < g->scatters.count && axis != OG_NONE; i++) {
        struct deferred_scatter *other = &g->scatters.items[i];
        if (!can_join(&leader, other))
            continue;
        other->total = NULL;
        struct ir_value *chosen = build_with_number(b, OG_EQ, build_index(b, axis), position++);
        for (int at = 0; at < sum.operand_count; at++)
            if (other->sum.operands[at] != sum.operands[at] || at == sum.into.count)
                sum.operands[at] =
                    build_select(b, chosen, other->sum.operands[at], sum.operands[at]);
        sum.list = list_of_axes(ir_axis_set(&sum.list) | og_axis_bit(axis));
    }
    return sum;
}

void add_scatters(struct gatherer *g, polynomial *total) {
    struct builder *b = g->flow->builder;
    for (int i = 0; i < g->scatters.count; i++) {
        if (g->scatters.items[i].total != total)
            continue;
        b->span = g->scatters.items[i].span;
        struct term term = term_of_moved_adjoint(b, build_value(b, take_joined(g, i)));
        flow_add(g->flow, total, (polynomial){&term, 1, 1}, term_number(term.type, 1));
    }
}
