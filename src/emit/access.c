// Moves a chunk's packs between global memory, registers and the thread's slots in shared memory.
#include "emit/emitter.h"

static struct m_pack *pack_of(const struct emitter *e, int operand, int u) {
    return &e->chunk.packs[u * e->described.operand_count + operand];
}

og_operand_set packed_inputs(const struct emitter *e, og_operand_set operands) {
    og_operand_set packed = 0;
    OG_EACH_OPERAND (i, operands & e->elements) {
        const struct og_operand *operand = &e->described.operands[i];
        if (!operand->written && !operand->gathered && operand->source != OG_FROM_POSITION)
            packed |= og_operand_bit(i);
    }
    return packed;
}

void clear_packs(struct emitter *e, og_operand_set operands, int first, int count) {
    OG_EACH_OPERAND (i, operands)
        for (int u = first; u < first + count; u++)
            *pack_of(e, i, u) = m_pack_variable(e->k, e->described.operands[i].type,
                                                e->variant->pack, default_bits(e, i));
}

// Single elements share their sectors with other accesses, and a broadcast operand is needed again.
// An input that is read only once is faster without the hint.
static struct m_address hinted_address(struct emitter *e, int operand, int u) {
    struct m_address address = whole_address(e, &e->tile, operand, u);
    const struct og_operand *described = &e->described.operands[operand];
    if (e->variant->pack > 1 && described->axes == e->kernel->axes &&
        (described->written || e->variant->resident & og_operand_bit(operand)))
        address.cache = e->last_use;
    return address;
}

static void load_whole(struct emitter *e, int operand, int first, int count, m_value guard) {
    for (int u = first; u < first + count; u++)
        m_load_pack(e->k, pack_of(e, operand, u), hinted_address(e, operand, u),
                    m_and(e->k, e->chunk.valid[u], guard));
}

static void load_repeated(struct emitter *e, int operand, int first, int count) {
    struct m_kernel *k = e->k;
    for (int u = first; u < first + count; u++) {
        struct m_pack single = m_pack_variable(k, e->described.operands[operand].type, 1, 0);
        m_load_pack(k, &single, rough_address(e, &e->tile, operand, u), e->chunk.valid[u]);
        m_pack_fill(k, pack_of(e, operand, u), &single);
    }
}

// A pack that the thread lacks reads its first again, which spares the loads their guards.
static void load_loose(struct emitter *e, int operand, m_label done) {
    struct m_kernel *k = e->k;
    int before = m_instruction_count(k);
    m_jump_unless(k, done, e->chunk.valid[0]);
    struct m_address first = pack_address(e, &e->tile, operand, 0);
    for (int u = 0; u < e->variant->unroll; u++) {
        struct m_address address = first;
        if (u)
            address.base = m_select(k, e->chunk.valid[u],
                                    pack_address(e, &e->tile, operand, u).base, first.base);
        m_gather_pack(k, pack_of(e, operand, u), address, narrow_step(e, operand));
    }
    e->variant->chunk_cost -= m_instruction_count(k) - before; // the planner adds it where it runs
}

static m_value are_whole(struct emitter *e, og_operand_set operands) {
    struct m_kernel *k = e->k;
    m_value loose = m_u32(0);
    for (size_t at = offsetof(struct og_tiling, loose); operands; at += 4, operands >>= 32)
        loose = m_or(k, loose, m_and(k, tiling_field(e, at, OPGEN_U32), m_u32((uint32_t)operands)));
    return is_zero(k, loose);
}

// The whole packs come last and unbranched, so that nothing waits for them before their use.
static void load_adaptable(struct emitter *e, int operand, int first, int count) {
    struct m_kernel *k = e->k;
    m_value whole = are_whole(e, og_operand_bit(operand));
    m_label done = m_new_label(k, "whole"), loose = m_new_label(k, "loose");
    m_jump_unless(k, done, m_and(k, m_unary(k, OG_NOT, whole), operand_present(e, operand)));
    bool may_be_loose = e->variant->loose & og_operand_bit(operand);
    if (!(e->variant->resident & og_operand_bit(operand))) {
        if (may_be_loose)
            m_jump_unless(k, loose, is_zero(k, operand_step(e, operand)));
        load_repeated(e, operand, first, count);
        if (may_be_loose)
            m_jump(k, done, M_ALWAYS);
    }
    m_place(k, loose);
    if (may_be_loose)
        load_loose(e, operand, done);
    m_place(k, done);
    load_whole(e, operand, first, count, whole);
}

// A load waits for any other that may be filling its registers, and ptxas tracks many loads with
// one counter. So operands that are taken in turn may each wait for the memory to answer the one
// before. If all are whole, their loads set out together instead.
static void load_peers(struct emitter *e, og_operand_set operands, int first, int count) {
    struct m_kernel *k = e->k;
    m_label together = m_new_label(k, "together"), done = m_new_label(k, "taken");
    m_jump(k, together, are_whole(e, operands));
    OG_EACH_OPERAND (i, operands)
        load_adaptable(e, i, first, count);
    int before = m_instruction_count(k);
    m_jump(k, done, M_ALWAYS);
    m_place(k, together);
    OG_EACH_OPERAND (i, operands)
        load_whole(e, i, first, count, M_ALWAYS);
    m_place(k, done);
    e->variant->chunk_cost -= m_instruction_count(k) - before; // only one of the two ways runs
}

// Whether they are several, and none is broadcast against another, which would often repeat it.
static bool are_peers(const struct emitter *e, og_operand_set operands) {
    const struct og_operand *described = e->described.operands;
    OG_EACH_OPERAND (i, operands)
        if (described[i].axes != described[__builtin_ctzll(operands)].axes)
            return false;
    return __builtin_popcountll(operands) > 1;
}

void load_packs(struct emitter *e, og_operand_set operands, int first, int count) {
    og_operand_set adaptable = e->variant->pack > 1 ? operands & ~e->variant->strict : 0;
    og_operand_set peers = are_peers(e, adaptable) ? adaptable : 0;
    OG_EACH_OPERAND (i, operands & ~peers) {
        if (adaptable & og_operand_bit(i))
            load_adaptable(e, i, first, count);
        else
            load_whole(e, i, first, count, operand_present(e, i));
    }
    if (peers)
        load_peers(e, peers, first, count);
}

// One pack serves the whole loop, so what follows from it is computed once.
void load_steady(struct emitter *e) {
    struct m_kernel *k = e->k;
    clear_packs(e, e->variant->steady, 0, 1);
    OG_EACH_OPERAND (i, e->variant->steady) {
        m_label done = m_new_label(k, "steady");
        m_value has_packs = m_ne(k, e->tile.limit, m_u32(0));
        m_jump_unless(k, done, m_and(k, has_packs, operand_present(e, i)));
        struct m_address address = {.space = M_GLOBAL, .base = e->tile.bases[i]};
        m_gather_pack(k, pack_of(e, i, 0), address, narrow_step(e, i));
        m_place(k, done);
        for (int u = 1; u < e->variant->unroll; u++)
            *pack_of(e, i, u) = *pack_of(e, i, 0);
    }
}

void store_packs(struct emitter *e, int u) {
    for (int i = 0; i < e->kernel->stores.count; i++) {
        const struct sink *store = &e->kernel->stores.items[i];
        if (!(e->elements & og_operand_bit(store->operand)))
            continue;
        m_value values[MAX_PACK];
        for (int v = 0; v < e->variant->pack; v++)
            values[v] = element_value(e, store->value, u, v);
        opgen_type type = e->described.operands[store->operand].type;
        struct m_pack pack = m_pack(e->k, type, e->variant->pack, values);
        struct m_address address = hinted_address(e, store->operand, u);
        m_store_pack(e->k, &pack, address,
                     m_and(e->k, e->chunk.valid[u], operand_present(e, store->operand)));
    }
}

// A warp's single elements lie in a sector or two of each segment, so a lane for each is enough.
static void prefetch_segments(struct emitter *e, const struct tile *tile, og_operand_set operands,
                              m_value has_any) {
    struct m_kernel *k = e->k;
    m_value segment = m_and(k, e->thread.id, m_u32((uint32_t)e->variant->unroll - 1));
    m_value exists = m_and(k, has_any, m_lt(k, segment, e->chunk.segments));
    OG_EACH_OPERAND (i, operands) {
        struct m_address address = rough_address(e, tile, i, 0);
        address.base = m_mad(k, operand_spacing(e, i), segment, address.base);
        m_prefetch_l2(k, address, m_and(k, exists, operand_present(e, i)));
    }
}

void prefetch_packs(struct emitter *e, const struct tile *tile, og_operand_set operands) {
    m_value valid[MAX_UNROLL];
    mask_chunk(e, tile, valid);
    if (e->variant->pack == 1) {
        prefetch_segments(e, tile, operands, valid[0]);
        return;
    }
    OG_EACH_OPERAND (i, operands)
        for (int u = 0; u < e->variant->unroll; u++) {
            struct m_address address = rough_address(e, tile, i, u);
            m_prefetch_l2(e->k, address, m_and(e->k, valid[u], operand_present(e, i)));
        }
}

static int pack_bytes(const struct emitter *e, og_operand_set operands) {
    return og_pack_bytes(&e->described, operands, e->variant->pack);
}

// The shuffle changes nothing, but keeps ptxas from working the address out again in each chunk.
void locate_slots(struct emitter *e) {
    struct m_kernel *k = e->k;
    m_value warp = m_shr(k, e->thread.id, m_u32(5));
    m_value at = m_mad(k, warp, TILING(e, warp_bytes), shared_at(e, TILING(e, resident_at)));
    e->thread.warp_slots = m_shuffle(k, M_FROM_LANE, at, m_u32(0));
}

// A warp's slots lie together, a pack from each lane in turn: no bank conflicts, and a constant
// distance from one pack of the chunk to the next.
static struct m_address first_slot(struct emitter *e, int operand) {
    struct m_kernel *k = e->k;
    m_value lane = m_and(k, e->thread.id, m_u32(OG_WARP - 1));
    m_value size = m_u32((uint32_t)pack_bytes(e, og_operand_bit(operand)));
    m_value at = m_mad(k, lane, size, e->thread.warp_slots);
    int chunk_bytes = e->variant->unroll * OG_WARP * pack_bytes(e, e->variant->resident);
    og_operand_set before = e->variant->resident & (og_operand_bit(operand) - 1);
    return (struct m_address){.space = M_SHARED,
                              .base = m_mad(k, e->chunk.number, m_u32((uint32_t)chunk_bytes), at),
                              .offset = OG_WARP * pack_bytes(e, before)};
}

static struct m_address nth_slot(const struct emitter *e, struct m_address first, int u) {
    first.offset += u * OG_WARP * pack_bytes(e, e->variant->resident);
    return first;
}

void load_slots(struct emitter *e, og_operand_set operands) {
    OG_EACH_OPERAND (i, operands) {
        struct m_address first = first_slot(e, i);
        for (int u = 0; u < e->variant->unroll; u++)
            m_load_pack(e->k, pack_of(e, i, u), nth_slot(e, first, u), e->chunk.valid[u]);
    }
}

void store_slots(struct emitter *e, og_operand_set operands) {
    OG_EACH_OPERAND (i, operands) {
        struct m_address first = first_slot(e, i);
        for (int u = 0; u < e->variant->unroll; u++)
            m_store_pack(e->k, pack_of(e, i, u), nth_slot(e, first, u), e->chunk.valid[u]);
    }
}

void fetch_slots(struct emitter *e, const struct tile *tile, og_operand_set operands) {
    m_value valid[MAX_UNROLL];
    mask_chunk(e, tile, valid);
    OG_EACH_OPERAND (i, operands) {
        struct m_address first = first_slot(e, i);
        for (int u = 0; u < e->variant->unroll; u++) {
            struct m_address from = whole_address(e, tile, i, u);
            from.cache = M_CACHE_STREAM;
            m_copy_async(e->k, nth_slot(e, first, u), from, pack_bytes(e, og_operand_bit(i)),
                         valid[u]);
        }
    }
    m_commit_copies(e->k);
}
