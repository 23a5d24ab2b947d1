// Combines the partial results of a row's lanes: by shuffles within a warp, then through shared
// memory. A row has a power of two of lanes up to a warp, or whole warps. The order of merges
// follows from the tiling alone, so results repeat.
#include "emit/emitter.h"

static void butterfly(struct emitter *e, int round, struct record partial, m_value span) {
    struct m_kernel *k = e->k;
    m_label done = m_new_label(k, "merged");
    m_value half = m_shr(k, span, m_u32(1));
    m_jump(k, done, is_zero(k, half));
    struct loop loop = begin_loop(k, "shuffle", half);
    struct record other = new_record(e, partial.count);
    for (int i = 0; i < partial.count; i++)
        if (partial.values[i].kind != M_NOTHING)
            other.values[i] = m_shuffle(k, M_BUTTERFLY, partial.values[i], loop.counter);
    assign_record(e, partial, merge_partials(e, round, partial, other));
    m_assign(k, loop.counter, m_shr(k, loop.counter, m_u32(1)));
    m_jump_unless(k, loop.head, is_zero(k, loop.counter));
    m_place(k, done);
}

static m_value lanes_in_warp(struct emitter *e) {
    return m_min(e->k, TILING(e, lanes.divisor), m_u32(OG_WARP));
}

static struct m_address warp_result(struct emitter *e, m_value warp) {
    m_value bytes = m_u32((uint32_t)e->variant->state_bytes);
    return (struct m_address){.space = M_SHARED,
                              .base = m_mad(e->k, warp, bytes, shared_at(e, e->ladder_side))};
}

// Every warp of a row reads all its warps' results, so all end with the same. Using two sets in
// turn saves a barrier: one lies between a set's last read and its next write anyway.
static void combine_warps(struct emitter *e, int round, struct record partial) {
    struct m_kernel *k = e->k;
    const struct thread *thread = &e->thread;
    m_value leads = is_zero(k, m_and(k, thread->id, m_u32(OG_WARP - 1)));
    store_record(e, partial, warp_result(e, m_shr(k, thread->id, m_u32(5))), leads);
    m_barrier(k);
    m_value warps = m_shr(k, TILING(e, lanes.divisor), m_u32(5)), span = TILING(e, warp_span);
    m_value nth = m_and(k, thread->id, m_sub(k, span, m_u32(1)));
    m_value exists = m_and(k, m_lt(k, nth, warps), e->tile.has_row);
    struct m_address address = warp_result(e, m_mad(k, thread->row, warps, nth));
    assign_record(e, partial, load_record(e, start_partial(e, round), address, exists));
    butterfly(e, round, partial, span);
    m_value side = m_u32((uint32_t)og_ladder_bytes(e->variant) / 2);
    m_assign(k, e->ladder_side, m_xor(k, e->ladder_side, side));
}

void combine_lanes(struct emitter *e, int round, struct record partial) {
    struct m_kernel *k = e->k;
    m_comment(k, "combine the lanes of each row");
    butterfly(e, round, partial, lanes_in_warp(e));
    m_label done = m_new_label(k, "combined");
    m_jump(k, done, m_le(k, TILING(e, lanes.divisor), m_u32(OG_WARP)));
    combine_warps(e, round, partial);
    m_place(k, done);
}

m_value from_first_lane(struct emitter *e, m_value value) {
    struct m_kernel *k = e->k;
    m_value group = m_sub(k, m_u32(OG_WARP), lanes_in_warp(e));
    return m_shuffle(k, M_FROM_LANE, value, m_and(k, e->thread.id, group));
}

static struct record merge_loaded(struct emitter *e, int round, const struct record *loaded,
                                  int count) {
    if (count == 1)
        return loaded[0];
    struct record left = merge_loaded(e, round, loaded, count / 2);
    return merge_partials(e, round, left,
                          merge_loaded(e, round, loaded + count / 2, count - count / 2));
}

void merge_entries(struct emitter *e, int round, struct record partial, struct entries entries) {
    struct m_kernel *k = e->k;
    m_value lanes = TILING(e, lanes.divisor);
    struct record nothing = start_partial(e, round);
    struct loop loop = begin_loop(k, "entries", m_u32(0));
    struct record loaded[MAX_UNROLL] = {0};
    m_value entry = m_add(k, loop.counter, e->thread.lane);
    for (int i = 0; i < entries.unroll; i++, entry = m_add(k, entry, lanes)) {
        m_value exists = m_and(k, m_lt(k, entry, entries.count), e->tile.has_row);
        loaded[i] = load_record(e, nothing, entries.address(e, round, entry), exists);
    }
    struct record added = merge_loaded(e, round, loaded, entries.unroll);
    assign_record(e, partial, merge_partials(e, round, partial, added));
    end_loop(k, loop, m_mul(k, lanes, m_u32((uint32_t)entries.unroll)), entries.count);
}
