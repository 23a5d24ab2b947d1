// Sums over the rows that a block sees. Each thread always has the same columns, so it keeps their
// sums in registers; at the end the block's rows add theirs, and it stores one part.
#include "emit/emitter.h"

static m_value *sums_of(const struct emitter *e, int sum, int u) {
    return &e->crosswise[(sum * e->form.unroll + u) * e->form.vector];
}

void start_crosswise(struct emitter *e) {
    int each = e->form.unroll * e->form.vector, count = e->body->crosswise.count * each;
    e->crosswise = ARENA_ARRAY(e->arena, m_value, count);
    for (int i = 0; i < count; i++)
        e->crosswise[i] =
            m_variable(e->k, m_number(e->body->crosswise.items[i / each].terms[0]->type, 0));
}

void add_crosswise(struct emitter *e, int pass, int u) {
    for (int sum = 0; sum < e->body->crosswise.count; sum++) {
        const struct crosswise *crosswise = &e->body->crosswise.items[sum];
        m_value *sums = sums_of(e, sum, u);
        for (int v = 0; v < e->form.vector && crosswise->pass == pass; v++) {
            m_value added = m_add(e->k, sums[v], value_of(e, crosswise->terms[v], u));
            m_assign(e->k, sums[v], m_select(e->k, e->chunk.valid[u], added, sums[v]));
        }
    }
}

static struct record vector_record(const struct emitter *e, int sum, int u) {
    return (struct record){e->form.vector, sums_of(e, sum, u)};
}

static struct m_address sums_place(struct emitter *e, int sum, m_value thread, int u) {
    int bytes = record_bytes(vector_record(e, sum, u));
    m_value number = m_mad(e->k, m_u32((uint32_t)u), m_special(e->k, M_BLOCK_SIZE), thread);
    m_value at = m_mad(e->k, number, m_u32((uint32_t)bytes), shared_at(e, TILING(e, exchange_at)));
    return (struct m_address){.space = M_SHARED, .base = at};
}

// In each step, a row adds the one that is twice as far below it as in the last.
static void add_other_rows(struct emitter *e, int sum) {
    struct m_kernel *k = e->k;
    m_value threads = m_special(k, M_BLOCK_SIZE);
    struct loop loop = begin_loop(k, "rows", TILING(e, lanes));
    for (int u = 0; u < e->form.unroll; u++)
        store_record(e, vector_record(e, sum, u), sums_place(e, sum, e->thread.id, u), M_ALWAYS);
    m_barrier(k);
    m_label added = m_new_label(k, "added");
    m_value below = m_add(k, e->thread.id, loop.counter);
    m_jump_unless(k, added, m_lt(k, below, threads));
    for (int u = 0; u < e->form.unroll; u++) {
        struct record own = vector_record(e, sum, u);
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
    int operand = e->body->crosswise.items[sum].operand;
    m_value *base = &e->tile.bases[operand], part = m_cast(k, OPGEN_U64, e->thread.part);
    *base = m_mad(k, part, SLOT(e, operand, step, OPGEN_U64), *base);
    for (int u = 0; u < e->form.unroll; u++) {
        struct m_vector vector =
            m_pack(k, e->kernel.operands[operand].type, e->form.vector, sums_of(e, sum, u));
        m_store_vector(k, &vector, rough_address(e, &e->tile, operand, u), e->chunk.valid[u]);
    }
}

void finish_crosswise(struct emitter *e) {
    struct m_kernel *k = e->k;
    m_comment(k, "leave the block's part of the crosswise sums");
    m_label alone = m_new_label(k, "alone");
    m_jump(k, alone, m_eq(k, TILING(e, rows), m_u32(1)));
    for (int sum = 0; sum < e->body->crosswise.count; sum++)
        add_other_rows(e, sum);
    m_place(k, alone);
    e->tile = locate_tile(e, e->thread.first_tile, e->form.crosswise);
    e->tile.limit = m_select(k, is_zero(k, e->thread.row), e->thread.end, m_u32(0));
    locate_chunk(e, m_u32(0), e->form.crosswise);
    for (int sum = 0; sum < e->body->crosswise.count; sum++)
        store_part(e, sum);
}
