// One pass over a thread's elements. They are in registers already, or come a chunk at a time: from
// the thread's slots in shared memory as far as those go, and else from global memory.
#include "emit/emitter.h"

#include <string.h>

struct pass {
    int number;
    const bool *needed;
    og_operand_set reads, writes;
    bool reduces, is_last;
};

static og_operand_set reads_in(const struct emitter *e, int first, int end) {
    og_operand_set reads = 0;
    for (int pass = first; pass < end; pass++)
        reads |= e->rounds.reads[pass];
    return reads & e->elements;
}

static void forget_elements(struct emitter *e) {
    int count = e->variant->unroll * e->variant->pack * e->schedule.graph.values.count;
    memset(e->chunk.values, 0, (size_t)count * sizeof(m_value));
}

static void compute_pack(struct emitter *e, const struct pass *pass, int u) {
    evaluate_pack(e, pass->needed, u);
    add_crosswise(e, pass->number, u);
    if (pass->is_last)
        store_packs(e, u);
}

static void load_fresh(struct emitter *e, og_operand_set operands, int first, int count) {
    clear_packs(e, operands, first, count);
    load_packs(e, operands, first, count);
}

static struct tile next_tile(struct emitter *e, og_operand_set operands) {
    return locate_tile(e, m_add(e->k, e->tile.index, TILING(e, teams)), operands);
}

// ---- In registers

// A late load cannot pass the store before it. Single elements wait for memory a few at a time.
enum { SINGLES_AT_ONCE = 4 };

static og_operand_set with_every_axis(const struct emitter *e, og_operand_set operands) {
    OG_EACH_OPERAND (i, e->elements)
        if (e->described.operands[i].axes != e->kernel->axes)
            operands &= ~og_operand_bit(i);
    return operands;
}

static og_operand_set eager_inputs(const struct emitter *e) {
    og_operand_set inputs = packed_inputs(e, reads_in(e, 0, e->variant->passes));
    return e->variant->unroll <= OG_EAGER_UNROLL ? inputs : with_every_axis(e, inputs);
}

// Crosswise sums leave few blocks on a multiprocessor, too few to cover each other's waits.
static void prefetch_next_rows(struct emitter *e, og_operand_set packs) {
    struct m_kernel *k = e->k;
    og_operand_set rows = 0;
    for (int i = 0; i < e->described.operand_count; i++) {
        const struct og_operand *operand = &e->described.operands[i];
        if (operand->axes == e->variant->kept && operand->source != OG_FROM_POSITION &&
            !operand->written && !operand->gathered)
            rows |= og_operand_bit(i);
    }
    struct tile next = next_tile(e, packs | rows);
    prefetch_packs(e, &next, packs);
    OG_EACH_OPERAND (i, rows)
        m_prefetch_l2(k, (struct m_address){.space = M_GLOBAL, .base = next.bases[i]},
                      m_and(k, next.has_row, operand_present(e, i)));
}

void load_registers(struct emitter *e) {
    int before = m_instruction_count(e->k);
    og_operand_set inputs = eager_inputs(e);
    m_comment(e->k, "load the thread's share of the row");
    locate_chunk(e, m_u32(0), e->elements);
    load_fresh(e, inputs, 0, e->variant->unroll);
    if (e->kernel->crosswise.count)
        prefetch_next_rows(e, with_every_axis(e, inputs));
    e->variant->chunk_cost += m_instruction_count(e->k) - before;
}

static struct record pass_in_registers(struct emitter *e, const struct pass *pass) {
    int before = m_instruction_count(e->k);
    og_operand_set loaded = eager_inputs(e) | packed_inputs(e, reads_in(e, 0, pass->number));
    int together = e->variant->pack == 1 ? SINGLES_AT_ONCE : 1;
    for (int u = 0; u < e->variant->unroll; u++) {
        int left = e->variant->unroll - u;
        if (u % together == 0)
            load_fresh(e, packed_inputs(e, pass->reads) & ~loaded, u,
                       left < together ? left : together);
        compute_pack(e, pass, u);
    }
    struct record partial = pass->reduces ? reduce_chunk(e, pass->number) : (struct record){0};
    e->variant->chunk_cost += m_instruction_count(e->k) - before;
    return partial;
}

// ---- In a loop

static void fetch_chunks(struct emitter *e, const struct tile *tile, m_value count,
                         void (*fetch)(struct emitter *, const struct tile *, og_operand_set)) {
    struct loop loop = begin_loop(e->k, "fetch", m_u32(0));
    locate_chunk(e, loop.counter, e->variant->resident);
    fetch(e, tile, e->variant->resident);
    end_loop(e->k, loop, m_u32(1), count);
}

void fetch_first_tile(struct emitter *e) {
    m_comment(e->k, "start to fetch the first tile");
    m_label fetched = m_new_label(e->k, "fetched");
    m_jump(e->k, fetched, is_zero(e->k, TILING(e, fetched_chunks)));
    fetch_chunks(e, &e->tile, TILING(e, fetched_chunks), fetch_slots);
    m_place(e->k, fetched);
}

static void prefetch_next_tile(struct emitter *e) {
    m_comment(e->k, "give the memory work to do while the rows are combined");
    m_label fetched = m_new_label(e->k, "prefetched");
    m_jump(e->k, fetched, is_zero(e->k, TILING(e, early_chunks)));
    struct tile next = next_tile(e, e->variant->resident);
    fetch_chunks(e, &next, TILING(e, early_chunks), prefetch_packs);
    m_place(e->k, fetched);
}

// The last pass starts with the chunks that are not resident, and takes those backwards, while the
// L2 cache still has them.
static m_value chunk_in_turn(struct emitter *e, const struct pass *pass, m_value turn) {
    struct m_kernel *k = e->k;
    if (!pass->is_last || !e->variant->resident)
        return turn;
    m_value backwards = m_sub(k, m_sub(k, TILING(e, chunks), m_u32(1)), turn);
    m_value overflow = m_sub(k, TILING(e, chunks), TILING(e, resident_chunks));
    return m_select(k, m_lt(k, turn, overflow), backwards, m_sub(k, turn, overflow));
}

// Each chunk is a group of copies. The instruction takes a constant, so some waits are for more.
static void await_chunk(struct emitter *e) {
    static const uint32_t steps[] = {8, 5, 3, 2, 1, 0};
    m_value left = m_sub(e->k, TILING(e, resident_chunks), e->chunk.number);
    for (int i = 0; i < COUNT_OF(steps); i++)
        m_await_copies(e->k, (int)steps[i], i ? m_le(e->k, left, m_u32(steps[i - 1])) : M_ALWAYS);
}

static m_value is_among(struct emitter *e, m_value chunks) {
    return m_lt(e->k, e->chunk.number, chunks);
}

static og_operand_set read_before(const struct emitter *e, const struct pass *pass) {
    return reads_in(e, 0, pass->number) & e->variant->resident;
}

// The chunks that a pass finds in the slots, of all of `operands`.
static m_value chunks_in_slots(struct emitter *e, const struct pass *pass,
                               og_operand_set operands) {
    if (!(operands & ~read_before(e, pass)))
        return TILING(e, resident_chunks);
    bool fetched = e->variant->asynchronous && !(operands & ~e->variant->resident);
    return fetched ? TILING(e, fetched_chunks) : m_u32(0);
}

// Where no asynchronous copy fills the slots, the first pass to read an operand does.
static void load_resident(struct emitter *e, const struct pass *pass, og_operand_set operands) {
    struct m_kernel *k = e->k;
    bool is_first = operands & ~read_before(e, pass);
    if (!operands)
        return;
    m_label global = m_new_label(k, "global"), loaded = m_new_label(k, "loaded");
    clear_packs(e, operands, 0, e->variant->unroll);
    if (e->variant->asynchronous || !is_first) {
        m_jump_unless(k, global, is_among(e, chunks_in_slots(e, pass, operands)));
        if (!read_before(e, pass))
            await_chunk(e);
        load_slots(e, operands);
        m_jump(k, loaded, M_ALWAYS);
    }
    m_place(k, global);
    og_operand_set located = e->chunk.located;
    locate_operands(e, with_leader(e, operands));
    load_packs(e, operands, 0, e->variant->unroll);
    e->chunk.located = located;
    if (is_first) {
        m_jump_unless(k, loaded, is_among(e, TILING(e, resident_chunks)));
        store_slots(e, operands);
    }
    m_place(k, loaded);
}

// Resident packs leave room for few threads, whose loads alone do not keep the memory busy.
static void look_ahead(struct emitter *e, const struct pass *pass, m_value turn) {
    struct m_kernel *k = e->k;
    og_operand_set operands = with_every_axis(e, packed_inputs(e, pass->reads));
    if (!operands || !e->variant->resident)
        return;
    m_label done = m_new_label(k, "ahead");
    m_value ahead = m_add(k, turn, TILING(e, lookahead));
    m_jump_unless(k, done, m_lt(k, ahead, TILING(e, chunks)));
    m_value number = chunk_in_turn(e, pass, ahead), skipped = chunks_in_slots(e, pass, operands);
    if (skipped.kind != M_CONSTANT)
        m_jump(k, done, m_lt(k, number, skipped));
    locate_chunk(e, number, operands);
    prefetch_packs(e, &e->tile, operands);
    m_place(k, done);
}

// The next tile's packs are fetched as soon as their slots have been read: into them, or failing
// that into the L2 cache.
static void refill_slots(struct emitter *e, const struct tile *next) {
    bool copies = e->variant->asynchronous;
    m_label filled = m_new_label(e->k, "filled");
    m_jump_unless(e->k, filled,
                  is_among(e, copies ? TILING(e, fetched_chunks) : TILING(e, resident_chunks)));
    (copies ? fetch_slots : prefetch_packs)(e, next, e->variant->resident);
    m_place(e->k, filled);
}

static void load_chunk(struct emitter *e, const struct pass *pass, m_value number,
                       const struct tile *next) {
    og_operand_set resident = e->variant->resident;
    og_operand_set direct = pass->reads & ~resident & ~e->variant->steady;
    og_operand_set located = direct | pass->writes | (next ? resident : 0);
    locate_chunk(e, number, with_leader(e, located | (e->variant->asynchronous ? 0 : pass->reads)));
    load_fresh(e, packed_inputs(e, direct), 0, e->variant->unroll);
    load_resident(e, pass, pass->reads & resident & ~read_before(e, pass));
    load_resident(e, pass, pass->reads & read_before(e, pass));
    if (next)
        refill_slots(e, next);
}

// The member's share of the ends of trimmed runs, walked as a variant of single elements would.
// They stay in global memory, where the L2 cache has them with the packs beside them.
static void pass_over_ends(struct emitter *e, const struct pass *pass, struct record partial) {
    struct m_kernel *k = e->k;
    struct og_variant *packed = e->variant, single = *packed;
    if (packed->leader == OG_NONE)
        return;
    single.pack = 1;
    single.unroll = packed->unroll < OG_END_UNROLL ? 1 : OG_END_UNROLL;
    e->variant = &single;
    m_comment(k, "the ends of trimmed runs");
    m_label done = m_new_label(k, "ended");
    m_value first = m_mul(k, e->thread.rank, TILING(e, end_share));
    m_value limit = m_min(k, m_add(k, first, TILING(e, end_share)), TILING(e, end_count));
    first = m_add(k, first, e->thread.along);
    m_jump_unless(k, done, m_and(k, m_lt(k, first, limit), m_ne(k, e->tile.limit, m_u32(0))));
    int before = m_instruction_count(k);
    struct loop loop = begin_loop(k, "end", first);
    forget_elements(e);
    locate_ends(e, loop.counter, limit, pass->reads | pass->writes);
    load_fresh(e, packed_inputs(e, pass->reads), 0, single.unroll);
    for (int u = 0; u < single.unroll; u++)
        compute_pack(e, pass, u);
    if (pass->reduces)
        step_partials(e, pass->number, &partial, 1, loop.counter);
    end_loop(k, loop, m_mul(k, TILING(e, depth), m_u32((uint32_t)single.unroll)), limit);
    m_place(k, done);
    packed->end_cost += m_instruction_count(k) - before;
    e->variant = packed;
}

static struct record pass_in_loop(struct emitter *e, const struct pass *pass) {
    struct m_kernel *k = e->k;
    bool outer = e->variant->shape == OG_OUTER, refills = pass->is_last && e->variant->resident;
    int round = pass->number, rows = !pass->reduces ? 0 : outer ? e->variant->pack : 1;
    struct record partials[MAX_PACK] = {0};
    for (int v = 0; v < rows; v++)
        partials[v] = record_variables(e, start_running_partial(e, round));
    struct tile next = refills ? next_tile(e, e->variant->resident) : e->tile;

    // The first pass has its copies to wait for anyway.
    bool ends_first = e->variant->asynchronous && pass->number == 0;
    if (ends_first)
        pass_over_ends(e, pass, partials[0]);
    struct loop loop = begin_loop(k, "chunk", m_bits(e->index_type, 0));
    look_ahead(e, pass, loop.counter);
    int before = m_instruction_count(k);
    forget_elements(e);
    load_chunk(e, pass, chunk_in_turn(e, pass, loop.counter), refills ? &next : NULL);
    for (int u = 0; u < e->variant->unroll; u++)
        compute_pack(e, pass, u);
    if (rows)
        step_partials(e, round, partials, rows, loop.counter);
    end_loop(k, loop, m_bits(e->index_type, 1), TILING_INDEX(e, chunks));
    e->variant->chunk_cost += m_instruction_count(k) - before;
    if (!ends_first)
        pass_over_ends(e, pass, partials[0]);

    if (e->variant->resident && pass->number == e->variant->passes - 2)
        prefetch_next_tile(e);
    for (int v = 0; v < rows; v++)
        partials[v] = settle_partial(e, round, partials[v]);
    return outer && rows ? gather_columns(e, round, partials) : partials[0];
}

struct record emit_pass(struct emitter *e, int number, const bool *needed) {
    struct pass pass = {.number = number,
                        .needed = needed,
                        .reads = reads_in(e, number, number + 1),
                        .reduces = number < e->variant->rounds,
                        .is_last = number == store_pass(&e->rounds)};
    OG_EACH_OPERAND (i, e->elements)
        if (pass.is_last && e->described.operands[i].written)
            pass.writes |= og_operand_bit(i);
    if (e->variant->shape == OG_OUTER)
        spread_row_values(e, needed, number);
    e->last_use = e->variant->resident && pass.is_last ? M_CACHE_STREAM : M_CACHE_DEFAULT;
    m_comment(e->k, arena_printf(e->arena, "pass %d over the elements", number));
    return e->variant->in_registers ? pass_in_registers(e, &pass) : pass_in_loop(e, &pass);
}
