// Computes a routine's body at the rows and positions that its stages ask for.
#include "emit/routine.h"

// A larger body is emitted once, in a loop over the items.
enum { MOST_UNROLLED_NODES = 60 };

void start_stage(struct emitter *e) {
    e->thread.id = m_special(e->k, M_THREAD_ID);
    // Given the bare address, ptxas reads a special register for it again under every branch.
    e->thread.warp_slots = m_shuffle(e->k, M_FROM_LANE, m_shared_base(e->k), m_u32(0));
    m_await_previous_kernel(e->k);
    m_release_next_kernel(e->k, m_le(e->k, TILING(e, last_wave), m_special(e->k, M_BLOCK_ID)));
}

void enter_row(struct emitter *e, m_value row) {
    forget(e, 0);
    e->tile.row = row;
    e->tile.has_row = m_true();
    for (int u = 0; u < MAX_UNROLL; u++)
        e->chunk.valid[u] = m_true();
    locate_row(e, m_cast(e->k, OPGEN_U64, row), e->form.used, e->tile.bases);
    struct node_list roots = {0};
    for (int id = 0; id < e->body->nodes.count; id++) {
        const struct node *node = e->body->nodes.items[id];
        if (node->is_live && node->level <= PER_ROW && !node->loops && node->kind != NODE_LOAD)
            add_node(e, &roots, node);
    }
    evaluate(e, roots, 0);
}

// ---- Items

struct items spaced_items(struct emitter *e, int count, m_value first, m_value step) {
    return (struct items){count, first, step, .far = m_mul(e->k, step, m_u32(OG_RUN))};
}

struct items deal_items(struct emitter *e, int count, m_value start, m_value lane, m_value lanes) {
    struct m_kernel *k = e->k;
    m_value is_sparse = is_zero(k, TILING(e, is_dense)), one = m_u32(1), run = m_u32(OG_RUN);
    return (struct items){count, m_mad(k, lane, m_select(k, is_sparse, one, run), start),
                          m_select(k, is_sparse, lanes, one), m_mul(k, lanes, run),
                          .follows_density = true};
}

static m_value place_at_number(struct m_kernel *k, const struct items *items, m_value u) {
    m_value run = m_mad(k, m_div(k, u, m_u32(OG_RUN)), items->far, items->first);
    return m_mad(k, m_and(k, u, m_u32(OG_RUN - 1)), items->near, run);
}

m_value place_of_item(struct emitter *e, const struct items *items, int u) {
    return place_at_number(e->k, items, m_u32((uint32_t)u));
}

void pad_items(struct emitter *e, const struct items *items, m_value end, const m_value *variables,
               m_value padding) {
    struct m_kernel *k = e->k;
    m_label whole = m_new_label(k, "whole");
    m_jump(k, whole, m_lt(k, place_of_item(e, items, items->count - 1), end));
    for (int u = 0; u < items->count; u++)
        m_assign(k, variables[u],
                 m_select(k, m_lt(k, place_of_item(e, items, u), end), variables[u], padding));
    m_place(k, whole);
}

// ---- Values

struct taking {
    unsigned wanted;
    const struct items *items;
    int count;
    m_value last;
    m_value *values;
};

// Where each operand has the item's element, if they lie along one dimension.
static void locate_flat(struct emitter *e, const struct tile *tile, int u, m_value place) {
    OG_EACH_BIT (i, e->elements) {
        int offset = og_stride_offset(&e->layout.tables[OG_LOOP_TABLE], i);
        e->chunk.offsets[u * e->kernel.operand_count + i] =
            m_mad(e->k, m_bitcast(e->k, OPGEN_I32, place),
                  m_param(e->k, OPGEN_I32, offset, M_ALWAYS), tile->bases[i]);
        e->tile.bases[i] = m_bits(OPGEN_U64, 0);
    }
}

// Fills a vector for each run and each of `loads`: at once if the launch is dense, and else by
// single elements. What is computed from them is then the same code either way.
static void load_runs(struct emitter *e, const struct taking *t, const struct tile *tile,
                      struct node_list loads) {
    struct m_kernel *k = e->k;
    int runs = t->count / OG_RUN, count = runs * loads.of.count;
    struct m_vector *vectors = ARENA_ARRAY(e->arena, struct m_vector, count);
    struct m_vector *singles = ARENA_ARRAY(e->arena, struct m_vector, count * OG_RUN);
    for (int at = 0; at < count; at++) {
        const struct node *load = loads.of.items[at / runs];
        vectors[at] = m_vector_variable(k, e->kernel.operands[load->index].type, OG_RUN, 0);
        for (int u = 0; u < OG_RUN; u++)
            set_slot(e, load, at % runs * OG_RUN + u,
                     (struct slot){m_true(), &vectors[at], -u, NULL});
    }
    m_label sparse = m_new_label(k, "sparse"), done = m_new_label(k, "loaded");
    m_jump(k, sparse, is_zero(k, TILING(e, is_dense)));
    for (int at = 0; at < count; at++) {
        int operand = loads.of.items[at / runs]->index;
        m_value place = m_min(k, place_of_item(e, t->items, at % runs * OG_RUN),
                              m_sub(k, t->last, m_u32(OG_RUN - 1)));
        m_load_vector(k, &vectors[at],
                      in_global(e, tile->bases[operand], place, og_type_size(vectors[at].type)),
                      M_ALWAYS);
    }
    m_jump(k, done, M_ALWAYS);
    m_place(k, sparse);
    for (int at = 0; at < count * OG_RUN; at++) {
        int operand = loads.of.items[at / t->count]->index, u = at % t->count;
        locate_flat(e, tile, u, m_min(k, place_of_item(e, t->items, u), t->last));
        singles[at] = m_vector_variable(k, e->kernel.operands[operand].type, 1, 0);
        m_load_vector(k, &singles[at], rough_address(e, &e->tile, operand, u), M_ALWAYS);
    }
    for (int at = 0; at < count; at++)
        m_vector_join(k, &vectors[at], &singles[at * OG_RUN]);
    m_place(k, done);
}

// With one dimension and 32-bit strides, each address is one multiply-add, and all the loads set
// out together.
static void take_flat(struct emitter *e, const struct taking *t) {
    struct m_kernel *k = e->k;
    struct tile tile = e->tile;
    int before = mark(e);
    struct node_list singles = {0}, runs = {0};
    for (int id = 0; id < e->body->nodes.count; id++) {
        const struct node *node = e->body->nodes.items[id];
        if (!node->is_live || !is_plain_load(node) || node->level != PER_ELEMENT)
            continue;
        bool in_runs = t->items->follows_density && !e->kernel.operands[node->index].indexed &&
                       !may_be_absent(e->body->schedule, e->body->kernel, node->index);
        add_node(e, in_runs ? &runs : &singles, node);
    }
    if (runs.of.count)
        load_runs(e, t, &tile, runs);
    for (int u = 0; u < t->count; u++) {
        locate_flat(e, &tile, u, m_min(k, place_of_item(e, t->items, u), t->last));
        load_vectors(e, singles, u, 1);
    }
    m_label done = m_new_label(k, "computed");
    for (int u = 0; u < t->count; u++) {
        if (u == OG_RUN && t->items->end.kind != M_NOTHING)
            m_jump_unless(k, done, m_lt(k, place_of_item(e, t->items, u), t->items->end));
        OG_EACH_BIT (i, t->wanted)
            m_assign(k, t->values[i * MAX_UNROLL + u], value_of(e, e->body->taken.items[i], u));
    }
    m_place(k, done);
    forget(e, before);
    e->tile = tile;
}

// Registers cannot be indexed, so each trip moves the values down by one.
static void take_in_turn(struct emitter *e, const struct taking *t) {
    struct m_kernel *k = e->k;
    struct og_form form = e->form;
    int before = mark(e);
    OG_EACH_BIT (i, t->wanted)
        for (int u = 0; u < t->count; u++) {
            m_value value = t->values[i * MAX_UNROLL + u];
            m_assign(k, value, m_bits(value.type, 0));
        }
    struct loop items = begin_loop(k, "item", m_u32(0));
    m_value position = m_min(k, place_at_number(k, t->items, items.counter), t->last);
    e->form.indices = 1;
    e->chunk.located = 0;
    e->chunk.indices[0] = m_cast(k, OPGEN_U64, position);
    locate_operands(e, e->elements);
    OG_EACH_BIT (i, t->wanted) {
        m_value *values = t->values + i * MAX_UNROLL,
                value = value_of(e, e->body->taken.items[i], 0);
        for (int u = 0; u < t->count; u++)
            m_assign(k, values[u], u + 1 < t->count ? values[u + 1] : value);
    }
    end_loop(k, items, m_u32(1), m_u32((uint32_t)t->count));
    forget(e, before);
    e->form = form;
}

static bool is_worth_unrolling(const struct body *body) {
    int nodes = 0;
    for (int id = 0; id < body->nodes.count; id++)
        nodes += body->nodes.items[id]->level == PER_ELEMENT;
    return nodes <= MOST_UNROLLED_NODES && !has_loops(body);
}

void take_values(struct emitter *e, unsigned wanted, const struct items *items, m_value *values) {
    struct m_kernel *k = e->k;
    struct taking t = {0, items, items->count, m_sub(k, TILING(e, loop_count), m_u32(1)), values};
    OG_EACH_BIT (i, wanted) {
        const struct node *node = e->body->taken.items[i];
        t.wanted |= node->level == PER_ELEMENT ? 1U << i : 0;
        for (int u = 0; u < t.count; u++)
            values[i * MAX_UNROLL + u] = node->level == PER_ELEMENT
                                             ? m_variable(k, m_bits(node->type, 0))
                                             : value_of(e, node, 0);
    }
    if (!t.wanted)
        return;
    m_label done = m_new_label(k, "taken");
    if (t.count > 1 && is_worth_unrolling(e->body)) {
        m_label scattered = m_new_label(k, "scattered");
        m_jump(k, scattered, is_zero(k, TILING(e, is_flat)));
        take_flat(e, &t);
        m_jump(k, done, M_ALWAYS);
        m_place(k, scattered);
    }
    take_in_turn(e, &t);
    m_place(k, done);
}

void store_result(struct emitter *e, int which, m_value position, m_value value, m_value guard) {
    struct m_kernel *k = e->k;
    const struct result *result = &e->body->results.items[which];
    m_value address = e->tile.bases[result->operand];
    if (result->stride)
        address = m_mad(k, m_cast(k, OPGEN_U64, position),
                        m_bitcast(k, OPGEN_U64, value_of(e, result->stride, 0)), address);
    m_store(k, e->kernel.operands[result->operand].type, value,
            (struct m_address){M_GLOBAL, .base = address},
            m_and(k, guard, operand_present(e, result->operand)));
}
