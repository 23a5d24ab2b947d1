// Stores an item's vectors, or a row's results. All that they need is read before any is written,
// which lets an op work in place.
#include "emit/emitter.h"

struct stores {
    VECTOR(const struct store *) of;
    struct node_list roots;
    enum level level;
};

static void add_store(struct emitter *e, struct stores *stores, const struct store *store) {
    VECTOR_PUSH(e->arena, stores->of, store);
    for (int i = 0; i < store->location.width; i++)
        add_node(e, &stores->roots, store->values[i]);
}

// Returns whether the vector is still to be stored, as a whole.
static m_value store_strided(struct emitter *e, int operand, int u, const m_value *values,
                             m_value guard) {
    struct m_kernel *k = e->k;
    m_value whole = are_whole(e, og_operand_bit(operand));
    m_label done = m_new_label(k, "scattered");
    m_jump(k, done, whole);
    int zone = count_nothing(e); // the planner adds it where it runs
    struct m_address first = exact_address(e, &e->tile, operand, u), address = first;
    for (int v = 0; v < e->form.vector; v++) {
        address.base = m_mad(k, SLOT(e, operand, step, OPGEN_I32), m_u32((uint32_t)v), first.base);
        m_store(k, e->kernel.operands[operand].type, values[v], address, guard);
    }
    m_enter_zone(k, zone);
    m_place(k, done);
    return m_and(k, guard, whole);
}

static void make_stores(struct emitter *e, int u, const void *context) {
    struct m_kernel *k = e->k;
    const struct stores *stores = context;
    evaluate(e, stores->roots, u);
    for (int i = 0; i < stores->of.count; i++) {
        const struct store *store = stores->of.items[i];
        struct location at = store->location;
        m_value values[MAX_VECTOR];
        for (int v = 0; v < at.width; v++)
            values[v] = value_of(e, store->values[v], u);
        struct m_vector vector = m_pack(k, e->kernel.operands[at.operand].type, at.width, values);
        m_value guard = m_and(k, guard_at(e, stores->level, u), operand_present(e, at.operand));
        if (at.guard)
            guard = m_and(k, guard, value_of(e, at.guard, u));
        if (store->is_per_group) {
            m_value last = m_sub(k, TILING(e, group_lanes), m_u32(1));
            guard = m_and(k, guard, is_zero(k, m_and(k, e->thread.id, last)));
        }
        if (at.width > 1 && e->variant->accesses[at.operand].fallback == OG_STRIDED)
            guard = store_strided(e, at.operand, u, values, guard);
        struct m_address address = vector_address(e, at, stores->level, u);
        if (store->sink->landing == ALONE)
            m_store_vector(k, &vector, address, guard);
        else
            land_terms(e, store, values, address, guard);
    }
}

void store_item(struct emitter *e, int u, bool peeled) {
    const struct body *body = e->body;
    struct stores plain = {.level = PER_ELEMENT}, looped = plain;
    for (int i = 0; i < body->stores.count; i++) {
        const struct store *store = &body->stores.items[i];
        if (store->is_peeled == peeled)
            add_store(e, store->is_looped ? &looped : &plain, store);
    }
    for (int i = 0; i < body->store_loops.count; i++)
        add_node(e, &looped.roots, body->store_loops.counters[i]);
    evaluate(e, plain.roots, u);
    if (looped.of.count)
        run_loops(e, &(struct thread_loops){&body->store_loops, looped.roots, PER_ELEMENT, u,
                                            make_stores, &looped});
    make_stores(e, u, &plain);
}

// Only the row's writer gets here. It finds the targets late, to keep registers free until then.
void store_row(struct emitter *e) {
    struct stores stores = {.level = PER_ROW};
    og_operand_set targets = 0;
    for (int i = 0; i < e->body->row_stores.count; i++) {
        add_store(e, &stores, &e->body->row_stores.items[i]);
        targets |= og_operand_bit(e->body->row_stores.items[i].location.operand);
    }
    int before = mark(e);
    e->assured = PER_ROW;
    evaluate(e, stores.roots, 0);
    locate_row(e, locate_tile(e, e->tile.index, 0).row, targets, e->tile.bases);
    make_stores(e, 0, &stores);
    e->assured = PER_KERNEL;
    forget(e, before);
}
