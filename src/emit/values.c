// Computes the graph's values, each at its own level: once a row, or for each element of a pack.
#include "emit/emitter.h"

// Where a value is computed: element `v` of pack `u`, or the row.
struct site {
    int u, v;
    m_value guard;
};

enum { THE_ROW = -1 };

static m_value build_operator(struct emitter *e, const struct ir_value *value, bool coarse,
                              const m_value *operands) {
    if (value->op == OG_CAST)
        return m_cast(e->k, value->target, operands[0]);
    if (value->op == OG_BITCAST)
        return m_bitcast(e->k, value->target, operands[0]);
    return apply_operator(e, value->op, coarse, operands);
}

m_value *inline_graph(struct emitter *e, const struct ir_graph *graph, const m_value *arguments) {
    m_value *values = ARENA_ARRAY(e->arena, m_value, graph->values.count);
    for (int id = 0; id < graph->values.count; id++) {
        const struct ir_value *value = graph->values.items[id];
        m_value operands[3] = {0};
        for (int i = 0; i < value->operand_count; i++)
            operands[i] = values[value->operands[i]->id];
        values[id] = value->kind == IR_ARGUMENT   ? arguments[value->param]
                     : value->kind == IR_CONSTANT ? m_bits(value->type, value->bits)
                                                  : build_operator(e, value, false, operands);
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

m_value fact_value(struct emitter *e, int fact, opgen_type type) {
    return m_param(e->k, type, og_fact_offset(&e->layout, fact), M_ALWAYS);
}

uint64_t default_bits(const struct emitter *e, int operand) {
    const struct og_operand *described = &e->described.operands[operand];
    return described->source == OG_FROM_PARAM
               ? e->schedule.signature->params[described->index].default_bits
               : 0;
}

static m_value *element_slot(const struct emitter *e, int id, int u, int v) {
    return &e->chunk.values[(u * e->variant->pack + v) * e->schedule.graph.values.count + id];
}

m_value element_value(const struct emitter *e, const struct ir_value *value, int u, int v) {
    enum level level = e->levels[value->id];
    if (level == PER_ELEMENT)
        return *element_slot(e, value->id, u, v);
    if (level == PER_ROW && e->variant->shape == OG_OUTER)
        return e->columns[v].values[value->id];
    return e->row_values[value->id];
}

static m_value value_at(const struct emitter *e, const struct ir_value *value, struct site site) {
    return site.u == THE_ROW ? e->row_values[value->id] : element_value(e, value, site.u, site.v);
}

static m_value address_at(struct emitter *e, int operand, struct site site) {
    if (site.u == THE_ROW)
        return e->tile.bases[operand];
    m_value first = pack_address(e, &e->tile, operand, site.u).base;
    return m_mad(e->k, m_bits(OPGEN_U64, (uint64_t)site.v), operand_step(e, operand), first);
}

m_value element_position(struct emitter *e, int operand, int u, int v) {
    return m_bitcast(e->k, OPGEN_I64, address_at(e, operand, (struct site){.u = u, .v = v}));
}

// One element, at the positions that the kernel computes. Outside an axis it is 0.
static m_value load_single(struct emitter *e, const struct ir_value *value, struct site site) {
    struct m_kernel *k = e->k;
    int operand = e->kernel->operand_of[value->id], fact = e->kernel->fact_of[value->id];
    struct m_address address = {.space = M_GLOBAL, .base = address_at(e, operand, site)};
    m_value inside = m_true();
    const struct ir_value *positions[IR_MAX_OPERANDS];
    int count = inputs_of(&e->schedule, value, positions);
    for (int i = 0; i < count; i++, fact += 2) {
        m_value position = m_bitcast(k, OPGEN_U64, value_at(e, positions[i], site));
        inside = m_and(k, inside, m_lt(k, position, fact_value(e, fact, OPGEN_U64)));
        address.base = m_mad(k, position, fact_value(e, fact + 1, OPGEN_U64), address.base);
    }
    opgen_type type = e->described.operands[operand].type;
    struct m_pack single = m_pack_variable(k, type, 1, default_bits(e, operand));
    m_load_pack(k, &single, address,
                m_and(k, m_and(k, site.guard, inside), operand_present(e, operand)));
    return m_select(k, inside, m_unpack(k, &single, 0), m_bits(value->type, 0));
}

static m_value read_operand(struct emitter *e, const struct ir_value *value, struct site site) {
    int operand = e->kernel->operand_of[value->id];
    if (value->kind == IR_INDEX)
        return m_bitcast(e->k, OPGEN_I64, address_at(e, operand, site));
    if (site.u == THE_ROW || e->described.operands[operand].gathered)
        return load_single(e, value, site);
    return m_unpack(e->k, &e->chunk.packs[site.u * e->described.operand_count + operand], site.v);
}

static m_value evaluate(struct emitter *e, const struct ir_value *value, struct site site) {
    int fact = e->kernel->fact_of[value->id];
    m_value operands[3] = {0};
    switch (value->kind) {
    case IR_CONSTANT:
        return m_bits(value->type, value->bits);
    case IR_SCALAR:
        return fact_value(e, fact, e->schedule.signature->params[value->param].type);
    case IR_SIZE:
        return fact_value(e, fact, OPGEN_I64);
    case IR_OPERATOR:
        for (int i = 0; i < value->operand_count; i++)
            operands[i] = value_at(e, value->operands[i], site);
        return build_operator(e, value, e->schedule.coarse[value->id], operands);
    default:
        return read_operand(e, value, site);
    }
}

void evaluate_row(struct emitter *e, const bool *needed, m_value guard) {
    for (int id = 0; id < e->schedule.graph.values.count; id++) {
        if (!needed[id] || e->levels[id] == PER_ELEMENT || e->row_values[id].kind != M_NOTHING)
            continue;
        // A uniform value serves threads that have packs but no row, too.
        bool everywhere = e->levels[id] == UNIFORM;
        struct site site = {THE_ROW, 0, everywhere ? guard : m_and(e->k, guard, e->tile.has_row)};
        e->row_values[id] = evaluate(e, e->schedule.graph.values.items[id], site);
    }
}

void evaluate_pack(struct emitter *e, const bool *needed, int u) {
    for (int v = 0; v < e->variant->pack; v++)
        for (int id = 0; id < e->schedule.graph.values.count; id++) {
            m_value *slot = element_slot(e, id, u, v);
            if (needed[id] && e->levels[id] == PER_ELEMENT && slot->kind == M_NOTHING)
                *slot = evaluate(e, e->schedule.graph.values.items[id],
                                 (struct site){u, v, e->chunk.valid[u]});
        }
}
