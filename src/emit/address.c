// From a thread's number to its row, its packs and their addresses. Bases have 64 bits; offsets
// within a row have 32, except in the general variant.
#include "emit/emitter.h"

m_value tiling_field(struct emitter *e, size_t offset, opgen_type type) {
    return m_param(e->k, type, (int)offset, M_ALWAYS);
}

m_value shared_at(struct emitter *e, m_value offset) {
    return m_add(e->k, m_shared_base(e->k), offset);
}

static m_value slot_field(struct emitter *e, int operand, size_t field, opgen_type type) {
    return m_param(e->k, type, og_slot_offset(&e->layout, operand) + (int)field, M_ALWAYS);
}

m_value operand_address(struct emitter *e, int operand) {
    return slot_field(e, operand, offsetof(struct og_operand_slot, address), OPGEN_U64);
}

m_value operand_step(struct emitter *e, int operand) {
    return slot_field(e, operand, offsetof(struct og_operand_slot, step), OPGEN_U64);
}

m_value narrow_step(struct emitter *e, int operand) {
    return slot_field(e, operand, offsetof(struct og_operand_slot, step), OPGEN_I32);
}

m_value operand_present(struct emitter *e, int operand) {
    if (!may_be_absent(&e->schedule, e->kernel, operand))
        return m_true();
    return m_ne(e->k, operand_address(e, operand), m_bits(OPGEN_U64, 0));
}

struct divider {
    m_value divisor, multiplier, shift;
};

static struct divider read_divider(struct emitter *e, opgen_type type, int offset, m_value cursor) {
    struct divider divider = {.divisor = m_param(e->k, type, offset, cursor)};
    if (type == OPGEN_U32) {
        divider.multiplier =
            m_param(e->k, type, offset + (int)offsetof(struct og_divider, multiplier), cursor);
        divider.shift =
            m_param(e->k, type, offset + (int)offsetof(struct og_divider, shift), cursor);
    }
    return divider;
}

static struct division divide_by(struct m_kernel *k, m_value n, struct divider by) {
    m_value quotient;
    if (n.type == OPGEN_U32) {
        m_value high = m_apply(k, OG_MUL_HIGH, n, by.multiplier, M_ALWAYS);
        quotient = m_shr(k, m_add(k, high, n), by.shift);
    } else {
        quotient = m_div(k, n, by.divisor);
    }
    return (struct division){quotient, m_sub(k, n, m_mul(k, quotient, by.divisor))};
}

struct division divide(struct emitter *e, m_value n, size_t offset) {
    return divide_by(e->k, n, read_divider(e, OPGEN_U32, (int)offset, M_ALWAYS));
}

// Flat indices on their way through a table, all at once so that they share its entries.
struct walk {
    enum og_table table;
    og_operand_set operands;
    int count;
    const m_value *indices;
    m_value *offsets;   // [count][operands]: what each starts from, then the result
    m_value *along_cut; // if not NULL, gets the position within a segment
};

static m_value *offset_of(const struct emitter *e, const struct walk *walk, int n, int operand) {
    return &walk->offsets[n * e->described.operand_count + operand];
}

static m_value moved(struct emitter *e, const struct walk *walk, int n, int operand,
                     m_value coordinate, m_value stride) {
    return m_mad(e->k, m_cast(e->k, stride.type, coordinate), stride,
                 *offset_of(e, walk, n, operand));
}

static m_value read_stride(struct emitter *e, const struct walk *walk, int operand,
                           m_value cursor) {
    const struct og_table_layout *table = &e->layout.tables[walk->table];
    opgen_type type = table->stride_bytes == 8 ? OPGEN_U64 : OPGEN_U32;
    return m_param(e->k, type, og_stride_offset(table, operand), cursor);
}

static m_value moved_along_cut(struct emitter *e, const struct walk *walk, m_value coordinate,
                               m_value cursor) {
    int offset =
        e->layout.tables[walk->table].offset + (int)offsetof(struct og_table_entry, cut_stride);
    return m_mad(e->k, coordinate, m_param(e->k, OPGEN_U32, offset, cursor), *walk->along_cut);
}

static void walk_inner_dims(struct emitter *e, const struct walk *walk, const m_value *rest) {
    struct m_kernel *k = e->k;
    const struct og_table_layout *table = &e->layout.tables[walk->table];
    m_value entry = m_u32((uint32_t)table->entry_bytes);
    m_value dims = tiling_field(
        e, offsetof(struct og_tiling, dims) + walk->table * sizeof(uint32_t), OPGEN_U32);
    m_label done = m_new_label(k, "flat");
    m_jump(k, done, m_eq(k, dims, m_u32(1)));
    struct loop loop = begin_loop(k, "dim", entry);
    struct divider divider = read_divider(e, e->index_type, table->offset, loop.counter);
    m_value coordinates[MAX_UNROLL] = {0};
    for (int n = 0; n < walk->count; n++) {
        struct division split = divide_by(k, rest[n], divider);
        coordinates[n] = split.remainder;
        m_assign(k, rest[n], split.quotient);
    }
    OG_EACH_OPERAND (i, walk->operands) {
        m_value stride = read_stride(e, walk, i, loop.counter);
        for (int n = 0; n < walk->count; n++)
            m_assign(k, *offset_of(e, walk, n, i), moved(e, walk, n, i, coordinates[n], stride));
    }
    if (walk->along_cut)
        m_assign(k, *walk->along_cut, moved_along_cut(e, walk, coordinates[0], loop.counter));
    end_loop(k, loop, entry, m_mul(k, dims, entry));
    m_place(k, done);
}

static void walk_table(struct emitter *e, const struct walk *walk) {
    if (!walk->operands && !walk->along_cut)
        return;
    if (walk->along_cut)
        *walk->along_cut = m_variable(e->k, m_u32(0));
    m_value rest[MAX_UNROLL] = {0};
    for (int n = 0; n < walk->count; n++) {
        rest[n] = m_variable(e->k, walk->indices[n]);
        OG_EACH_OPERAND (i, walk->operands)
            *offset_of(e, walk, n, i) = m_variable(e->k, *offset_of(e, walk, n, i));
    }
    walk_inner_dims(e, walk, rest);
    if (walk->along_cut)
        *walk->along_cut = moved_along_cut(e, walk, rest[0], M_ALWAYS);
    OG_EACH_OPERAND (i, walk->operands) {
        m_value stride = read_stride(e, walk, i, M_ALWAYS);
        for (int n = 0; n < walk->count; n++)
            *offset_of(e, walk, n, i) = moved(e, walk, n, i, rest[n], stride);
    }
}

static m_value as_index(struct emitter *e, m_value value) {
    return m_cast(e->k, e->index_type, value);
}

static m_value count_of(struct emitter *e, enum og_table table) {
    return tiling_field(e, offsetof(struct og_tiling, counts) + table * sizeof(uint64_t),
                        e->index_type);
}

void locate_thread(struct emitter *e) {
    struct m_kernel *k = e->k;
    struct thread *thread = &e->thread;
    bool outer = e->variant->shape == OG_OUTER;
    thread->id = m_special(k, M_THREAD_ID);
    struct division in_row = DIVIDE(e, thread->id, lanes);
    thread->row = in_row.quotient;
    thread->lane = thread->along = in_row.remainder;
    if (outer) {
        struct division across = DIVIDE(e, thread->id, width);
        thread->along = across.quotient;
        thread->column = across.remainder;
    }
    thread->begin = as_index(e, thread->along);
    thread->end = count_of(e, OG_LOOP_TABLE);
    thread->rank = m_u32(0);
    thread->first_tile = m_special(k, M_BLOCK_ID);
    if (e->variant->in_registers)
        return;

    // Neighbouring blocks take neighbouring memory.
    struct division block = DIVIDE(e, thread->first_tile, block_split);
    thread->rank = outer ? block.quotient : block.remainder;
    thread->begin = m_mad(k, as_index(e, thread->rank), TILING_INDEX(e, share), thread->begin);
    thread->first_tile = as_index(e, outer ? block.remainder : block.quotient);
}

static void locate_bases(struct emitter *e, struct tile *tile, enum og_table table, m_value index,
                         og_operand_set operands) {
    struct walk walk = {table, operands & e->layout.tables[table].operands, 1, &index, tile->bases,
                        NULL};
    OG_EACH_OPERAND (i, walk.operands) {
        tile->bases[i] = operand_address(e, i);
        bool moves = e->described.operands[i].axes & e->variant->kept;
        // A map's planner may turn any dimension into rows.
        if (!moves &&
            ((e->variant->rounds && table == OG_ROW_TABLE) || !e->described.operands[i].axes))
            walk.operands &= ~og_operand_bit(i);
    }
    walk_table(e, &walk);
}

struct tile locate_tile(struct emitter *e, m_value index, og_operand_set operands) {
    struct m_kernel *k = e->k;
    const struct thread *thread = &e->thread;
    m_value rows = TILING(e, rows.divisor);
    struct tile tile = {.index = index};
    tile.row = m_mad(k, index, as_index(e, rows), as_index(e, thread->row));
    m_value in_tile = m_lt(k, thread->row, rows);
    tile.has_row = m_and(k, in_tile, m_lt(k, tile.row, count_of(e, OG_ROW_TABLE)));
    locate_bases(e, &tile, OG_ROW_TABLE, tile.row, operands);
    m_value has_packs = tile.has_row;
    if (e->variant->shape == OG_OUTER) {
        m_value column = m_mad(k, index, TILING(e, width.divisor), thread->column);
        in_tile = m_lt(k, thread->along, TILING(e, depth));
        has_packs = m_and(k, in_tile, m_lt(k, column, count_of(e, OG_COLUMN_TABLE)));
        locate_bases(e, &tile, OG_COLUMN_TABLE, column, operands);
    }
    tile.limit = m_select(k, has_packs, thread->end, m_bits(e->index_type, 0));
    return tile;
}

static void walk_loop(struct emitter *e, og_operand_set operands, m_value *along_cut) {
    struct chunk *chunk = &e->chunk;
    struct walk walk = {OG_LOOP_TABLE,
                        operands & ~chunk->located,
                        og_chunk_indices(e->variant),
                        chunk->indices,
                        chunk->offsets,
                        along_cut};
    for (int u = 0; u < walk.count; u++)
        OG_EACH_OPERAND (i, walk.operands)
            *offset_of(e, &walk, u, i) = m_bits(e->index_type, 0);
    walk_table(e, &walk);
    chunk->located |= operands;
}

void locate_operands(struct emitter *e, og_operand_set operands) {
    walk_loop(e, operands, NULL);
}

void mask_chunk(struct emitter *e, const struct tile *tile, m_value *valid) {
    struct m_kernel *k = e->k;
    for (int u = 0; u < og_chunk_indices(e->variant); u++)
        valid[u] = m_lt(k, e->chunk.indices[u], tile->limit);
    if (!e->variant->spaced)
        return;
    m_value packs = m_select(k, valid[0], e->chunk.segments, m_u32(0));
    for (int u = 0; u < e->variant->unroll; u++)
        valid[u] = m_lt(k, m_u32((uint32_t)u), packs);
}

m_value count_packs(struct emitter *e) {
    struct m_kernel *k = e->k;
    m_value count = m_u32(0), unroll = m_u32((uint32_t)e->variant->unroll);
    if (e->variant->spaced)
        return m_select(k, e->chunk.valid[0], m_min(k, e->chunk.segments, unroll), count);
    for (int u = 0; u < e->variant->unroll; u++)
        count = m_select(k, e->chunk.valid[u], m_u32((uint32_t)u + 1), count);
    return count;
}

void locate_chunk(struct emitter *e, m_value number, og_operand_set operands) {
    struct m_kernel *k = e->k;
    struct chunk *chunk = &e->chunk;
    chunk->number = number;
    chunk->located = 0;
    chunk->indices[0] = m_mad(k, number, TILING_INDEX(e, advance), e->thread.begin);
    for (int u = 1; u < og_chunk_indices(e->variant); u++)
        chunk->indices[u] = m_add(k, chunk->indices[u - 1], TILING_INDEX(e, stride));
    m_value along_cut = M_ALWAYS;
    walk_loop(e, operands, e->variant->spaced ? &along_cut : NULL);
    if (e->variant->spaced) {
        m_value end =
            m_add(k, TILING(e, cut_extent), m_sub(k, TILING(e, segment.divisor), m_u32(1)));
        chunk->segments = DIVIDE(e, m_sub(k, end, along_cut), segment).quotient;
    }
    mask_chunk(e, &e->tile, chunk->valid);
}

static m_value address_from_offset(struct emitter *e, const struct tile *tile, int operand, int n) {
    m_value offset = e->chunk.offsets[n * e->described.operand_count + operand];
    if (e->variant->general)
        return m_add(e->k, tile->bases[operand], offset);
    m_value scale = slot_field(e, operand, offsetof(struct og_operand_slot, scale), OPGEN_I32);
    return m_mad(e->k, m_bitcast(e->k, OPGEN_I32, offset), scale, tile->bases[operand]);
}

m_value operand_spacing(struct emitter *e, int operand) {
    return slot_field(e, operand, offsetof(struct og_operand_slot, spacing), OPGEN_I32);
}

struct m_address rough_address(struct emitter *e, const struct tile *tile, int operand, int u) {
    m_value base = address_from_offset(e, tile, operand, e->variant->spaced ? 0 : u);
    if (e->variant->spaced)
        base = m_mad(e->k, operand_spacing(e, operand), m_u32((uint32_t)u), base);
    return (struct m_address){.space = M_GLOBAL, .base = base};
}

// ---- Trimmed runs: see struct og_tiling

og_operand_set with_leader(const struct emitter *e, og_operand_set operands) {
    bool follows = e->variant->leader != OG_NONE && operands & ~e->variant->strict;
    return follows ? operands | og_operand_bit(e->variant->leader) : operands;
}

// How many elements before its rough address a pack starts.
static m_value phase_of(struct emitter *e, const struct tile *tile, int u) {
    struct m_kernel *k = e->k;
    m_value low = m_cast(k, OPGEN_U32, address_from_offset(e, tile, e->variant->leader, u));
    int size = og_operand_size(&e->described.operands[e->variant->leader]);
    return m_shr(k, m_and(k, low, TILING(e, phase_mask)),
                 m_u32((uint32_t)__builtin_ctz((unsigned)size)));
}

struct m_address pack_address(struct emitter *e, const struct tile *tile, int operand, int u) {
    struct m_kernel *k = e->k;
    struct m_address address = rough_address(e, tile, operand, u);
    if (e->variant->leader == OG_NONE)
        return address;
    m_value shift =
        e->variant->pack == 1 ? e->chunk.shifts[u] : m_sub(k, m_u32(0), phase_of(e, tile, u));
    address.base = m_mad(k, narrow_step(e, operand), shift, address.base);
    return address;
}

struct m_address whole_address(struct emitter *e, const struct tile *tile, int operand, int u) {
    if (e->variant->leader == OG_NONE || e->variant->pack == 1)
        return pack_address(e, tile, operand, u);
    struct m_address address = rough_address(e, tile, operand, u);
    int bytes = og_pack_bytes(&e->described, og_operand_bit(operand), e->variant->pack);
    if (bytes <= OG_PACK_BYTES) // a wider pack is whole only where nothing is trimmed
        address.base = m_and(e->k, address.base, m_bits(OPGEN_U64, -(uint64_t)bytes));
    return address;
}

// A run's ends are the elements before its first pack, and then those after its last.
void locate_ends(struct emitter *e, m_value first, m_value limit, og_operand_set operands) {
    struct m_kernel *k = e->k;
    struct chunk *chunk = &e->chunk;
    for (int u = 0; u < e->variant->unroll; u++, first = m_add(k, first, TILING(e, depth))) {
        struct division end = DIVIDE(e, first, ends);
        chunk->valid[u] = m_lt(k, first, limit);
        chunk->indices[u] = m_mul(k, end.quotient, TILING(e, run_packs));
        chunk->shifts[u] = end.remainder;
    }
    chunk->located = 0;
    locate_operands(e, operands | og_operand_bit(e->variant->leader));
    for (int u = 0; u < e->variant->unroll; u++) {
        m_value place = m_add(k, chunk->shifts[u], phase_of(e, &e->tile, u));
        m_value before = m_lt(k, place, TILING(e, lead_in));
        m_value skipped = m_select(k, before, m_u32(0), TILING(e, run_body));
        chunk->shifts[u] = m_add(k, m_sub(k, chunk->shifts[u], TILING(e, lead_in)), skipped);
    }
}
