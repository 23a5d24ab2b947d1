// Computes a body's nodes, each when it is first needed and where its loops allow.
#include "emit/emitter.h"

#include <stdlib.h>

// ---- Operators

static m_value build_operator(struct emitter *e, enum og_operator op, opgen_type target,
                              bool coarse, const m_value *operands) {
    if (op == OG_CAST)
        return m_cast(e->k, target, operands[0]);
    if (op == OG_BITCAST)
        return m_bitcast(e->k, target, operands[0]);
    return apply_operator(e, op, coarse, operands);
}

m_value *inline_graph(struct emitter *e, const struct ir_graph *graph, const m_value *arguments) {
    m_value *values = ARENA_ARRAY(e->arena, m_value, graph->values.count);
    for (int id = 0; id < graph->values.count; id++) {
        const struct ir_value *value = graph->values.items[id];
        m_value operands[3] = {0};
        for (int i = 0; i < value->operand_count; i++)
            operands[i] = values[value->operands[i]->id];
        values[id] = value->kind == IR_ARGUMENT ? arguments[value->param]
                     : value->kind == IR_CONSTANT
                         ? m_bits(value->type, value->bits)
                         : build_operator(e, value->op, value->target, false, operands);
    }
    return values;
}

m_value apply_operator(struct emitter *e, enum og_operator op, bool coarse,
                       const m_value *operands) {
    if ((int)op >= OG_FIRST_MATH_OPERATOR) {
        const struct ir_function *function =
            ir_prelude_function(e->prelude, op, operands[0].type, coarse);
        return inline_graph(e, &function->graph, operands)[function->result->id];
    }
    int arity = og_operator_arity(op);
    return m_apply(e->k, op, operands[0], arity > 1 ? operands[1] : M_ALWAYS,
                   arity > 2 ? operands[2] : M_ALWAYS);
}

static m_value operator_value(struct emitter *e, const struct node *node, m_value *x) {
    if (node->op == OG_CAST || node->op == OG_BITCAST || !node->target)
        return build_operator(e, node->op, node->target, node->coarse, x);
    for (int i = 0; i < node->input_count; i++)
        x[i] = m_bitcast(e->k, node->target, x[i]);
    m_value result = apply_operator(e, node->op, false, x);
    return result.type == node->type ? result : m_bitcast(e->k, node->type, result);
}

// ---- What is known

struct slot *slot_of(const struct emitter *e, const struct node *node, int u) {
    return &e->slots[(node->level == PER_ELEMENT ? u : 0) * e->body->nodes.count + node->id];
}

void set_slot(struct emitter *e, const struct node *node, int u, struct slot slot) {
    struct slot *held = slot_of(e, node, u);
    VECTOR_PUSH(e->arena, e->trail, (struct change){held, *held});
    *held = slot;
}

int mark(const struct emitter *e) {
    return e->trail.count;
}

void forget(struct emitter *e, int mark) {
    while (e->trail.count > mark) {
        const struct change *change = &e->trail.items[--e->trail.count];
        *change->slot = change->before;
    }
}

// A uniform value serves threads that have items but no row, too.
m_value guard_at(struct emitter *e, enum level level, int u) {
    if (level <= e->assured && (e->assured > PER_KERNEL || e->open_loops))
        return m_true();
    if (level == PER_ELEMENT)
        return e->chunk.valid[u];
    return level == PER_KERNEL ? e->row_guard : m_and(e->k, e->row_guard, e->tile.has_row);
}

// ---- Nodes

static m_value origin_value(struct emitter *e, const struct node *node, int u) {
    m_value address = node->level == PER_ELEMENT ? exact_address(e, &e->tile, node->index, u).base
                      : node->level == PER_ROW   ? e->tile.bases[node->index]
                                                 : SLOT(e, node->index, address, OPGEN_U64);
    return m_cast(e->k, node->type, address);
}

static m_value plain_value(struct emitter *e, const struct node *node, int u) {
    m_value x[3] = {0};
    for (int i = 0; i < node->input_count; i++)
        x[i] = slot_of(e, node->inputs[i], u)->value;

    switch (node->kind) {
    case NODE_CONSTANT:
        return m_bits(node->type, node->bits);
    case NODE_UNIFORM:
        return m_param(e->k, node->target, og_uniform_offset(&e->layout, node->index), M_ALWAYS);
    case NODE_ORIGIN:
        return origin_value(e, node, u);
    case NODE_STEP:
        return SLOT(e, node->index, step, OPGEN_I32);
    case NODE_OPERATOR:
        return operator_value(e, node, x);
    case NODE_OFFSET:
        return m_mad(e->k, x[1], x[2], x[0]);
    case NODE_ELEMENT: {
        const struct slot *source = slot_of(e, node->inputs[0], u);
        return m_unpack(e->k, source->vector, node->index - source->first);
    }
    case NODE_RESULT:
        return slot_of(e, node->inputs[0], u)->results[node->index];
    case NODE_COUNTER:
    case NODE_COLUMN:
    case NODE_LOAD:
    case NODE_FOLD:
    case NODE_QUOTIENT:
        break;
    }
    abort(); // Their loop, their pass or their own function sets these.
}

void add_node(struct emitter *e, struct node_list *list, const struct node *node) {
    if (node)
        VECTOR_PUSH(e->arena, list->of, node);
}

static int by_id(const void *a, const void *b) {
    return (*(const struct node *const *)a)->id - (*(const struct node *const *)b)->id;
}

static void visit(struct emitter *e, struct node_list *found, const struct node *node, int u) {
    if (node && e->visits[node->id] != e->visit && !is_known(e, node, u)) {
        e->visits[node->id] = e->visit;
        add_node(e, found, node);
    }
}

// The unknown nodes that lead to `roots`, in order. Within a fold along one of the open `loops`,
// the counter is another, so its nodes are left to it. With `lazily`, so are the terms of a fold
// that can take them in turn now.
static struct node_list unknown_nodes(struct emitter *e, struct node_list roots, int u,
                                      og_axis_set loops, bool lazily) {
    struct node_list found = {0};
    e->visit++;
    for (int i = 0; i < roots.of.count; i++)
        visit(e, &found, roots.of.items[i], u);
    for (int at = 0; at < found.of.count; at++) {
        const struct node *node = found.of.items[at];
        if ((node->fold && node->fold->loops.axes & loops) ||
            (lazily && takes_terms_in_turn(node) && !(node->loops & ~loops)))
            continue;
        for (int i = 0; i < node->input_count; i++)
            visit(e, &found, node->inputs[i], u);
    }
    if (found.of.count > 1)
        qsort(found.of.items, (size_t)found.of.count, sizeof(const struct node *), by_id);
    return found;
}

void evaluate_within(struct emitter *e, struct node_list roots, int u, og_axis_set loops) {
    struct node_list found = unknown_nodes(e, roots, u, loops, true);
    for (int at = 0; at < found.of.count; at++) {
        const struct node *node = found.of.items[at];
        if (node->loops & ~loops || is_known(e, node, u))
            continue;
        if (node->kind == NODE_FOLD)
            emit_fold(e, node, found, u);
        else if (node->kind == NODE_QUOTIENT)
            emit_quotients(e, node, found, u);
        else if (node->kind == NODE_LOAD)
            load_vectors(e, (struct node_list){{&node, 1, 1}}, u, 1);
        else
            set_slot(e, node, u, (struct slot){.value = plain_value(e, node, u)});
    }
}

void evaluate(struct emitter *e, struct node_list roots, int u) {
    evaluate_within(e, roots, u, e->open_loops);
}

void evaluate_slow_nodes(struct emitter *e, struct node_list roots, int u) {
    struct node_list found = unknown_nodes(e, roots, u, e->open_loops, false), slow = {0};
    for (int at = 0; at < found.of.count; at++) {
        const struct node *node = found.of.items[at];
        if (node->kind == NODE_LOAD || (node->fold && node->fold->loops.count))
            add_node(e, &slow, node->loops & ~e->open_loops ? NULL : node);
    }
    evaluate(e, slow, u);
}

m_value value_of(struct emitter *e, const struct node *node, int u) {
    if (!is_known(e, node, u))
        evaluate(e, (struct node_list){{&node, 1, 1}}, u);
    return slot_of(e, node, u)->value;
}
