// From a thread's number to its row, its items and their addresses. Bases have 64 bits; offsets
// within a row have 32, except in the general variant.
#include "emit/emitter.h"

enum { PREDICATES = 7 }; // registers of a thread

// Flat indices on their way through a table, all at once so that they share its entries.
struct lookup {
    enum og_table table;
    og_operand_set operands;
    int count;
    const m_value *indices;
    m_value *offsets;   // [count][operands]: what each starts from, then the result
    m_value *along_cut; // if not NULL, gets the position within a segment
};

static m_value *offset_of(const struct emitter *e, const struct lookup *lookup, int n,
                          int operand) {
    return &lookup->offsets[n * e->kernel.operand_count + operand];
}

static m_value moved(struct emitter *e, const struct lookup *lookup, int n, int operand,
                     m_value coordinate, m_value cursor) {
    const struct og_table_layout *table = &e->layout.tables[lookup->table];
    opgen_type type = table->stride_bytes == 8 ? OPGEN_U64 : OPGEN_U32;
    m_value stride = m_param(e->k, type, og_stride_offset(table, operand), cursor);
    return m_mad(e->k, m_cast(e->k, type, coordinate), stride, *offset_of(e, lookup, n, operand));
}

static m_value moved_along_cut(struct emitter *e, const struct lookup *lookup, m_value coordinate,
                               m_value cursor) {
    int offset =
        e->layout.tables[lookup->table].offset + (int)offsetof(struct og_table_entry, cut_stride);
    return m_mad(e->k, coordinate, m_param(e->k, OPGEN_U32, offset, cursor), *lookup->along_cut);
}

static void follow_inner_dims(struct emitter *e, const struct lookup *lookup, const m_value *rest) {
    struct m_kernel *k = e->k;
    const struct og_table_layout *table = &e->layout.tables[lookup->table];
    m_value entry = m_u32((uint32_t)table->entry_bytes);
    m_value dims = launch_parameter(e, OG_PARAMETER_row_dims + lookup->table, OPGEN_U32);
    m_label done = m_new_label(k, "flat");
    m_jump(k, done, m_eq(k, dims, m_u32(1)));
    struct loop loop = begin_loop(k, "dim", entry);
    m_value coordinates[MAX_UNROLL] = {0};
    for (int n = 0; n < lookup->count; n++) {
        struct division split = divide_at(e, rest[n], table->offset, loop.counter);
        coordinates[n] = split.remainder;
        m_assign(k, rest[n], split.quotient);
    }
    OG_EACH_BIT (i, lookup->operands)
        for (int n = 0; n < lookup->count; n++)
            m_assign(k, *offset_of(e, lookup, n, i),
                     moved(e, lookup, n, i, coordinates[n], loop.counter));
    if (lookup->along_cut)
        m_assign(k, *lookup->along_cut, moved_along_cut(e, lookup, coordinates[0], loop.counter));
    end_loop(k, loop, entry, m_mul(k, dims, entry));
    m_place(k, done);
}

static void look_up(struct emitter *e, const struct lookup *lookup) {
    if (!lookup->operands && !lookup->along_cut)
        return;
    if (lookup->along_cut)
        *lookup->along_cut = m_variable(e->k, m_u32(0));
    m_value rest[MAX_UNROLL] = {0};
    for (int n = 0; n < lookup->count; n++) {
        rest[n] = m_variable(e->k, lookup->indices[n]);
        OG_EACH_BIT (i, lookup->operands)
            *offset_of(e, lookup, n, i) = m_variable(e->k, *offset_of(e, lookup, n, i));
    }
    if (lookup->table != OG_LOOP_TABLE || !e->body->row_extent)
        follow_inner_dims(e, lookup, rest);
    if (lookup->along_cut)
        *lookup->along_cut = moved_along_cut(e, lookup, rest[0], M_ALWAYS);
    OG_EACH_BIT (i, lookup->operands)
        for (int n = 0; n < lookup->count; n++)
            *offset_of(e, lookup, n, i) = moved(e, lookup, n, i, rest[n], M_ALWAYS);
}

static m_value as_index(struct emitter *e, m_value value) {
    return m_cast(e->k, e->index_type, value);
}

// ---- Threads and tiles

// A block stays within its sheet, of whose tiles it takes every so many.
static void locate_in_sheet(struct emitter *e) {
    struct m_kernel *k = e->k;
    struct thread *thread = &e->thread;
    struct division sheet = DIVIDE(e, thread->first_tile, sheet_teams);
    m_value first = m_mul(k, sheet.quotient, TILING(e, sheet_tiles));
    thread->part = sheet.remainder;
    thread->first_tile = m_add(k, first, sheet.remainder);
    thread->tile_step = TILING(e, sheet_teams);
    thread->tile_end = m_add(k, first, TILING(e, sheet_tiles));
}

// Neighbouring blocks take neighbouring memory.
static void locate_in_team(struct emitter *e) {
    struct thread *thread = &e->thread;
    struct division block = DIVIDE(e, thread->first_tile, block_split);
    bool tiles_first = og_tiles_come_first(&e->form);
    thread->rank = tiles_first ? block.quotient : block.remainder;
    thread->begin = m_mad(e->k, as_index(e, thread->rank), TILING_INDEX(e, share), thread->begin);
    thread->first_tile = as_index(e, tiles_first ? block.remainder : block.quotient);
}

// Where order matters, a warp's items are adjacent, or with long runs a thread's.
static m_value first_index(struct emitter *e) {
    m_value along = e->thread.along;
    if (!e->form.ordered)
        return along;
    m_value whole = e->form.has_long_runs ? along : m_and(e->k, along, m_u32(-(uint32_t)OG_WARP));
    return m_mad(e->k, whole, m_u32((uint32_t)e->form.unroll - 1), along);
}

m_value block_number(struct m_kernel *k, bool from_end) {
    m_value block = m_special(k, M_BLOCK_ID);
    return from_end ? m_sub(k, m_sub(k, m_special(k, M_GRID_SIZE), m_u32(1)), block) : block;
}

void locate_thread(struct emitter *e, m_value block) {
    struct m_kernel *k = e->k;
    struct thread *thread = &e->thread;
    thread->id = m_special(k, M_THREAD_ID);
    struct division in_row = DIVIDE(e, thread->id, lanes);
    thread->row = in_row.quotient;
    thread->lane = thread->along = in_row.remainder;
    if (e->form.across_rows) {
        struct division across = DIVIDE(e, thread->id, width);
        thread->along = across.quotient;
        thread->column = across.remainder;
    }
    thread->begin = as_index(e, first_index(e));
    thread->end = TILING_INDEX(e, loop_count);
    thread->rank = m_u32(0);
    thread->part = thread->first_tile = block;
    if (e->form.has_teams)
        locate_in_team(e);
    else
        thread->first_tile = as_index(e, thread->first_tile);
    if (e->form.repeats_tiles && e->form.has_sheets)
        locate_in_sheet(e);
}

static void locate_bases(struct emitter *e, enum og_table table, m_value index,
                         og_operand_set operands, m_value *bases) {
    struct lookup lookup = {table, operands & e->layout.tables[table].operands, 1, &index, bases,
                            NULL};
    OG_EACH_BIT (i, lookup.operands) {
        og_axis_set axes = e->kernel.operands[i].axes;
        bases[i] = SLOT(e, i, address, OPGEN_U64);
        if (!(axes & e->form.kept) && ((!e->form.is_map && table == OG_ROW_TABLE) || !axes))
            lookup.operands &= ~og_operand_bit(i);
    }
    look_up(e, &lookup);
}

void locate_row(struct emitter *e, m_value row, og_operand_set operands, m_value *bases) {
    locate_bases(e, OG_ROW_TABLE, row, operands, bases);
}

static void locate_rows(struct emitter *e, struct tile *tile) {
    struct m_kernel *k = e->k;
    m_value rows = TILING(e, rows), own = e->thread.row;
    if (!e->form.has_sheets) {
        tile->row = m_mad(k, tile->index, as_index(e, rows), as_index(e, own));
        tile->has_row =
            m_and(k, m_lt(k, own, rows), m_lt(k, tile->row, TILING_INDEX(e, row_count)));
        return;
    }
    struct division sheet = DIVIDE(e, tile->index, sheet_tiles);
    m_value before = m_mul(k, sheet.remainder, rows);
    tile->first_row = m_mad(k, sheet.quotient, TILING(e, sheet_rows), before);
    tile->row_count = m_min(k, rows, m_sub(k, TILING(e, sheet_rows), before));
    tile->row = m_add(k, tile->first_row, own);
    tile->has_row =
        m_and(k, m_lt(k, own, tile->row_count), m_lt(k, tile->row, TILING(e, row_count)));
}

struct tile locate_tile(struct emitter *e, m_value index, og_operand_set operands) {
    struct m_kernel *k = e->k;
    const struct thread *thread = &e->thread;
    struct tile tile = {.index = index};
    locate_rows(e, &tile);
    locate_row(e, tile.row, operands, tile.bases);
    m_value has_items = tile.has_row;
    if (e->form.across_rows) {
        m_value column = m_mad(k, index, TILING(e, width), thread->column);
        has_items = m_and(k, m_lt(k, thread->along, TILING(e, depth)),
                          m_lt(k, column, TILING(e, column_count)));
        locate_bases(e, OG_COLUMN_TABLE, column, operands, tile.bases);
    }
    tile.limit = m_select(k, has_items, thread->end, m_bits(e->index_type, 0));
    return tile;
}

struct tile next_tile(struct emitter *e, og_operand_set operands) {
    m_value step = e->form.has_sheets ? e->thread.tile_step : TILING(e, teams);
    return locate_tile(e, m_add(e->k, e->tile.index, step), operands);
}

// ---- Chunks

static void follow_loop(struct emitter *e, og_operand_set operands, m_value *along_cut) {
    struct chunk *chunk = &e->chunk;
    struct lookup lookup = {OG_LOOP_TABLE,   operands & ~chunk->located,
                            e->form.indices, chunk->indices,
                            chunk->offsets,  along_cut};
    for (int u = 0; u < lookup.count; u++)
        OG_EACH_BIT (i, lookup.operands)
            *offset_of(e, &lookup, u, i) = m_bits(e->index_type, 0);
    OG_EACH_BIT (i, e->form.spaced ? lookup.operands : 0)
        *offset_of(e, &lookup, 0, i) = moved(e, &lookup, 0, i, chunk->indices[0], M_ALWAYS);
    if (!e->form.spaced)
        look_up(e, &lookup);
    chunk->located |= operands;
}

void locate_operands(struct emitter *e, og_operand_set operands) {
    follow_loop(e, operands, NULL);
}

static bool has_many_segments(const struct emitter *e) {
    return e->form.segmented && e->form.vector == 1 && e->form.unroll > PREDICATES;
}

// ptxas would merge equal tests, and then spend more on saving their results than on making them
// again. So where they are many, each set of them has its own offset.
static void mask_segments(struct emitter *e, m_value has_any, m_value *valid) {
    struct m_kernel *k = e->k;
    uint32_t offset = has_many_segments(e) ? e->masks++ : 0;
    m_value items = m_add(k, m_select(k, has_any, e->chunk.segments, m_u32(0)), m_u32(offset));
    for (int u = 0; u < e->form.unroll; u++)
        valid[u] = m_lt(k, m_u32((uint32_t)u + offset), items);
}

void mask_chunk(struct emitter *e, const struct tile *tile, m_value *valid) {
    struct m_kernel *k = e->k;
    if (e->form.spaced) { // One count takes fewer registers than an index for each item.
        m_value first = e->chunk.indices[0], left = m_sub(k, m_max(k, tile->limit, first), first);
        m_value stride = e->form.has_long_runs ? m_u32(1) : TILING(e, stride);
        for (int u = 0; u < e->form.unroll; u++)
            valid[u] = m_lt(k, m_mul(k, stride, m_u32((uint32_t)u)), left);
        return;
    }
    for (int u = 0; u < e->form.indices; u++)
        valid[u] = m_lt(k, e->chunk.indices[u], tile->limit);
    if (e->form.segmented)
        mask_segments(e, valid[0], valid);
}

void renew_mask(struct emitter *e) {
    if (has_many_segments(e))
        mask_chunk(e, &e->tile, e->chunk.valid);
}

m_value count_items(struct emitter *e) {
    struct m_kernel *k = e->k;
    m_value count = m_u32(0), unroll = m_u32((uint32_t)e->form.unroll);
    if (e->form.segmented)
        return m_select(k, e->chunk.valid[0], m_min(k, e->chunk.segments, unroll), count);
    for (int u = 0; u < e->form.unroll; u++)
        count = m_select(k, e->chunk.valid[u], m_u32((uint32_t)u + 1), count);
    return count;
}

void locate_chunk(struct emitter *e, m_value number, og_operand_set operands) {
    struct m_kernel *k = e->k;
    struct chunk *chunk = &e->chunk;
    chunk->number = number;
    chunk->located = 0;
    chunk->indices[0] = m_mad(k, number, TILING_INDEX(e, advance), e->thread.begin);
    for (int u = 1; u < e->form.indices; u++)
        chunk->indices[u] = m_add(k, chunk->indices[u - 1], TILING_INDEX(e, stride));
    m_value along_cut = M_ALWAYS;
    follow_loop(e, operands, e->form.segmented ? &along_cut : NULL);
    if (e->form.segmented) {
        m_value end = m_add(k, TILING(e, cut_extent), m_sub(k, TILING(e, segment), m_u32(1)));
        chunk->segments = DIVIDE(e, m_sub(k, end, along_cut), segment).quotient;
    }
    mask_chunk(e, &e->tile, chunk->valid);
}

static m_value address_from_offset(struct emitter *e, const struct tile *tile, int operand, int n) {
    m_value offset = e->chunk.offsets[n * e->kernel.operand_count + operand];
    if (e->variant->general)
        return m_add(e->k, tile->bases[operand], offset);
    return m_mad(e->k, m_bitcast(e->k, OPGEN_I32, offset), SLOT(e, operand, scale, OPGEN_I32),
                 tile->bases[operand]);
}

// A staged operand's base and strides are those of its shared tile.
struct m_address rough_address(struct emitter *e, const struct tile *tile, int operand, int u) {
    bool is_even = e->form.segmented || e->form.spaced;
    m_value base = address_from_offset(e, tile, operand, is_even ? 0 : u);
    if (is_even)
        base = m_mad(e->k, SLOT(e, operand, spacing, OPGEN_I32), m_u32((uint32_t)u), base);
    return (struct m_address){e->form.staged & og_operand_bit(operand) ? M_SHARED : M_GLOBAL,
                              .base = base};
}

// ---- Peeled runs: see OG_PARAMETERS

og_operand_set with_leader(const struct emitter *e, og_operand_set operands) {
    bool follows = e->variant->leader != OG_NONE && operands;
    return follows ? operands | og_operand_bit(e->variant->leader) : operands;
}

// How many elements before its rough address a vector starts.
static m_value phase_of(struct emitter *e, const struct tile *tile, int u) {
    struct m_kernel *k = e->k;
    m_value low = m_cast(k, OPGEN_U32, address_from_offset(e, tile, e->variant->leader, u));
    int size = og_operand_size(&e->kernel.operands[e->variant->leader]);
    return m_shr(k, m_and(k, low, TILING(e, phase_mask)),
                 m_u32((uint32_t)__builtin_ctz((unsigned)size)));
}

struct m_address exact_address(struct emitter *e, const struct tile *tile, int operand, int u) {
    struct m_kernel *k = e->k;
    struct m_address address = rough_address(e, tile, operand, u);
    if (e->variant->leader == OG_NONE || !(e->kernel.operands[operand].axes & e->form.vector_axes))
        return address;
    m_value shift =
        e->form.vector == 1 ? e->chunk.shifts[u] : m_sub(k, m_u32(0), phase_of(e, tile, u));
    address.base = m_mad(k, SLOT(e, operand, step, OPGEN_I32), shift, address.base);
    return address;
}

struct m_address aligned_address(struct emitter *e, const struct tile *tile, int operand, int u) {
    if (e->variant->leader == OG_NONE || e->form.vector == 1 ||
        !e->variant->accesses[operand].along_vector)
        return exact_address(e, tile, operand, u);
    struct m_address address = rough_address(e, tile, operand, u);
    int bytes = e->form.vector * og_operand_size(&e->kernel.operands[operand]);
    if (bytes <= OG_VECTOR_BYTES) // a wider vector is aligned only where nothing is peeled
        address.base =
            m_and(e->k, address.base,
                  m_bits(address.base.type, -(uint64_t)bytes & og_type_mask(address.base.type)));
    return address;
}

// A run's ends are the elements before its first vector, and then those after its last.
void locate_ends(struct emitter *e, m_value first, m_value limit, og_operand_set operands) {
    struct m_kernel *k = e->k;
    struct chunk *chunk = &e->chunk;
    for (int u = 0; u < e->form.unroll; u++, first = m_add(k, first, TILING(e, depth))) {
        struct division end = DIVIDE(e, first, peeled);
        chunk->valid[u] = m_lt(k, first, limit);
        chunk->indices[u] = m_mul(k, end.quotient, TILING(e, run_vectors));
        chunk->shifts[u] = end.remainder;
    }
    chunk->located = 0;
    locate_operands(e, operands | og_operand_bit(e->variant->leader));
    for (int u = 0; u < e->form.unroll; u++) {
        m_value place = m_add(k, chunk->shifts[u], phase_of(e, &e->tile, u));
        m_value before = m_lt(k, place, TILING(e, lead_in));
        m_value skipped = m_select(k, before, m_u32(0), TILING(e, run_body));
        chunk->shifts[u] = m_add(k, m_sub(k, chunk->shifts[u], TILING(e, lead_in)), skipped);
    }
}
