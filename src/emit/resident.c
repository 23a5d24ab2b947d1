// The slots in shared memory where a thread keeps its resident vectors between passes.
#include "emit/emitter.h"

static int bytes_of(const struct emitter *e, og_operand_set operands) {
    return og_item_bytes(&e->kernel, e->variant, operands);
}

// The shuffle changes nothing, but keeps ptxas from working the address out again in each chunk.
void locate_slots(struct emitter *e) {
    struct m_kernel *k = e->k;
    m_value warp = m_shr(k, e->thread.id, m_u32(5));
    m_value at = m_mad(k, warp, TILING(e, warp_bytes), shared_at(e, TILING(e, resident_at)));
    e->thread.warp_slots = m_shuffle(k, M_FROM_LANE, at, m_u32(0));
}

// A warp's slots lie together, a vector from each lane in turn: no bank conflicts, and a constant
// distance from one item of the chunk to the next.
static struct m_address first_slot(struct emitter *e, int operand) {
    struct m_kernel *k = e->k;
    m_value lane = m_and(k, e->thread.id, m_u32(OG_WARP - 1));
    m_value size = m_u32((uint32_t)bytes_of(e, og_operand_bit(operand)));
    m_value at = m_mad(k, lane, size, e->thread.warp_slots);
    int chunk_bytes = e->form.unroll * OG_WARP * bytes_of(e, e->form.resident);
    og_operand_set before = e->form.resident & (og_operand_bit(operand) - 1);
    return (struct m_address){.space = M_SHARED,
                              .base = m_mad(k, e->chunk.number, m_u32((uint32_t)chunk_bytes), at),
                              .offset = OG_WARP * bytes_of(e, before)};
}

static struct m_address nth_slot(const struct emitter *e, struct m_address first, int u) {
    first.offset += u * OG_WARP * bytes_of(e, e->form.resident);
    return first;
}

// A segmented chunk has a slot even for an item that the thread lacks. Copies leave that unwritten.
static void move_slots(struct emitter *e, struct node_list loads,
                       void (*move)(struct m_kernel *, const struct m_vector *, struct m_address,
                                    m_value)) {
    bool is_whole = e->form.segmented && !e->variant->asynchronous;
    for (int i = 0; i < loads.of.count; i++) {
        struct m_address first = first_slot(e, loads.of.items[i]->index);
        for (int u = 0; u < e->form.unroll; u++)
            move(e->k, slot_of(e, loads.of.items[i], u)->vector, nth_slot(e, first, u),
                 is_whole ? M_ALWAYS : e->chunk.valid[u]);
    }
}

void load_slots(struct emitter *e, struct node_list loads) {
    move_slots(e, loads, m_load_vector);
}

void store_slots(struct emitter *e, struct node_list loads) {
    move_slots(e, loads, m_store_vector);
}

// Marking the copies as not needed again leaves the L2 cache to the stores, which is worth 7% on a
// large batch norm. The ends of peeled runs are read again from there, so those go unmarked.
void fetch_slots(struct emitter *e, const struct tile *tile, og_operand_set operands) {
    m_value valid[MAX_UNROLL];
    mask_chunk(e, tile, valid);
    m_value is_whole =
        e->variant->leader == OG_NONE ? m_true() : is_zero(e->k, TILING(e, peel_count));
    m_value policy = m_cache_policy(e->k, is_whole);
    OG_EACH_BIT (i, operands) {
        struct m_address first = first_slot(e, i);
        first.base = m_shuffle(e->k, M_BUTTERFLY, first.base, m_u32(0));
        for (int u = 0; u < e->form.unroll; u++)
            m_copy_async(e->k, nth_slot(e, first, u), aligned_address(e, tile, i, u),
                         bytes_of(e, og_operand_bit(i)), policy, valid[u]);
    }
    m_commit_copies(e->k);
}
