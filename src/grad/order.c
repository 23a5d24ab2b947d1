// Gradients of rankings and cutoffs. A ranked value passes its gradient to the element that it is,
// and a cutoff shares its gradient among the keys that equal it.
#include "grad/gather.h"

static struct ir_value primal_copy_of(const struct flow *flow, const struct ir_value *value) {
    struct ir_value copy = *value;
    for (int i = 0; i < value->operand_count; i++)
        copy.operands[i] = primal_value(flow, value->operands[i]);
    return copy;
}

// A saved cutoff may have been rounded, so that it equals no key, and must be computed again.
// Adding 0 to its target keeps the builder from taking the saved one for it.
static void through_cutoff(const struct flow *flow, const struct ir_value *cutoff,
                           polynomial adjoint) {
    struct builder *b = flow->builder;
    struct ir_value again = primal_copy_of(flow, cutoff);
    if (flow->saved[cutoff->id])
        again.operands[2] = build_with_number(b, OG_ADD, again.operands[2], 0);
    struct ir_value *wins = build_binary(b, OG_EQ, again.operands[0], build_value(b, again));
    flow_to_operand(flow, cutoff, 0, adjoint, share_of_winner(flow, cutoff->type, wins, cutoff));
}

// Positions among several axes or along a group are the keys of one flat axis.
static void through_ranking(struct gatherer *g, const struct ir_value *order, polynomial adjoint) {
    const struct flow *flow = g->flow;
    struct builder *b = flow->builder;
    struct ir_value positions = primal_copy_of(flow, order);
    positions.reduction = order->reduction == IR_MAX ? IR_ARGMAX : IR_ARGMIN;
    positions.type = OPGEN_I64;
    int axis = (unsigned char)order->list.axes[0];
    bool is_flat = order->list.count == 1 && !g->sema->signature->axes[axis].group;
    if (!is_flat)
        axis = added_axis(g, "Flat", build_size(b, OPGEN_I64, ir_axis_set(&order->list)), 0);
    if (axis == OG_NONE)
        return;
    struct ir_value sum = {.kind = IR_KEYED,
                           .type = order->type,
                           .reduction = IR_SUM,
                           .list = order->into,
                           .into = ir_one_axis(axis),
                           .operand_count = 2,
                           .operands = {build_value(b, positions)}};
    sum.operands[1] = polynomial_value(b, order->type, adjoint);
    struct ir_value *spread = build_value(b, sum);
    if (!is_flat) {
        struct ir_value index = {.kind = IR_INDEX, .type = OPGEN_I64, .list = order->list};
        struct positions flat = {sum.into, .values = {build_value(b, index)}};
        spread = build_at(g->sema, b, spread, &flat, NULL);
    }
    struct term term = term_of_moved_adjoint(b, spread);
    flow_to_operand(flow, order, 0, (polynomial){&term, 1, 1}, term_number(order->type, 1));
}

void flow_through_order(struct gatherer *g, const struct ir_value *value) {
    polynomial adjoint = sums_resolve(g->flow->sums, g->flow->adjoints[value->id]);
    if (adjoint.count == 0 || !flow_reaches(g->flow, value->operands[0]))
        return;
    if (value->kind == IR_CUTOFF)
        through_cutoff(g->flow, value, adjoint);
    else
        through_ranking(g, value, adjoint);
}
