// Sums over the rows that a block sees. Each thread always has the same columns, so it keeps their
// sums in registers; at the end the block's rows add theirs, and it stores one part.
#include "emit/emitter.h"

static m_value *sums_of(const struct emitter *e, int sum, int u) {
    return &e->crosswise[(sum * e->variant->unroll + u) * e->variant->pack];
}

void start_crosswise(struct emitter *e) {
    int each = e->variant->unroll * e->variant->pack;
    e->crosswise = ARENA_ARRAY(e->arena, m_value, e->kernel->crosswise.count * each);
    for (int i = 0; i < e->kernel->crosswise.count * each; i++)
        e->crosswise[i] =
            m_variable(e->k, m_number(e->kernel->crosswise.items[i / each].value->type, 0));
}

void add_crosswise(struct emitter *e, int pass, int u) {
    for (int sum = 0; sum < e->kernel->crosswise.count; sum++) {
        const struct ir_value *term = e->kernel->crosswise.items[sum].value;
        m_value *sums = sums_of(e, sum, u);
        for (int v = 0; v < e->variant->pack && e->rounds.ready[term->id] == pass; v++) {
            m_value added = m_add(e->k, sums[v], element_value(e, term, u, v));
            m_assign(e->k, sums[v], m_select(e->k, e->chunk.valid[u], added, sums[v]));
        }
    }
}

static struct record pack_record(const struct emitter *e, int sum, int u) {
    return (struct record){e->variant->pack, sums_of(e, sum, u)};
}

static struct m_address sums_place(struct emitter *e, int sum, m_value thread, int u) {
    int bytes = record_bytes(pack_record(e, sum, u));
    m_value number = m_mad(e->k, m_u32((uint32_t)u), m_special(e->k, M_BLOCK_SIZE), thread);
    m_value at = m_mad(e->k, number, m_u32((uint32_t)bytes), shared_at(e, TILING(e, exchange_at)));
    return (struct m_address){.space = M_SHARED, .base = at};
}

// In each step, a row adds the one that is twice as far below it as in the last.
static void add_other_rows(struct emitter *e, int sum) {
    struct m_kernel *k = e->k;
    m_value threads = m_special(k, M_BLOCK_SIZE);
    struct loop loop = begin_loop(k, "rows", TILING(e, lanes.divisor));
    for (int u = 0; u < e->variant->unroll; u++)
        store_record(e, pack_record(e, sum, u), sums_place(e, sum, e->thread.id, u), M_ALWAYS);
    m_barrier(k);
    m_label added = m_new_label(k, "added");
    m_value below = m_add(k, e->thread.id, loop.counter);
    m_jump_unless(k, added, m_lt(k, below, threads));
    for (int u = 0; u < e->variant->unroll; u++) {
        struct record own = pack_record(e, sum, u);
        struct record other = load_record(e, own, sums_place(e, sum, below, u), M_ALWAYS);
        for (int v = 0; v < own.count; v++)
            m_assign(k, own.values[v], m_add(k, own.values[v], other.values[v]));
    }
    m_place(k, added);
    m_barrier(k);
    end_loop(k, loop, loop.counter, threads);
}

static void store_part(struct emitter *e, int sum) {
    struct m_kernel *k = e->k;
    const struct sink *sink = &e->kernel->crosswise.items[sum];
    m_value part = m_cast(k, OPGEN_U64, e->thread.first_tile);
    e->tile.bases[sink->operand] =
        m_mad(k, part, operand_step(e, sink->operand), operand_address(e, sink->operand));
    for (int u = 0; u < e->variant->unroll; u++) {
        struct m_pack pack = m_pack(k, sink->value->type, e->variant->pack, sums_of(e, sum, u));
        m_store_pack(k, &pack, pack_address(e, &e->tile, sink->operand, u), e->chunk.valid[u]);
    }
}

void finish_crosswise(struct emitter *e) {
    struct m_kernel *k = e->k;
    m_comment(k, "leave the block's part of the crosswise sums");
    m_label alone = m_new_label(k, "alone");
    m_jump(k, alone, m_eq(k, TILING(e, rows.divisor), m_u32(1)));
    for (int sum = 0; sum < e->kernel->crosswise.count; sum++)
        add_other_rows(e, sum);
    m_place(k, alone);
    e->tile.limit = m_select(k, is_zero(k, e->thread.row), e->thread.end, m_u32(0));
    locate_chunk(e, m_u32(0), og_crosswise_operands(&e->described));
    for (int sum = 0; sum < e->kernel->crosswise.count; sum++)
        store_part(e, sum);
}
