// One pass over a thread's elements. They are in registers already, or come a chunk at a time: from
// the thread's slots in shared memory as far as those go, and else from global memory.
#include "emit/emitter.h"
#include "emit/scan.h"
#include "ir/graph.h"

enum {
    // A late load cannot pass the store before it. Single elements wait for memory a few at a time.
    SINGLES_AT_ONCE = 4,
    MOST_EARLY_WORDS = 64,
    TIDY_CHUNKS = 4,
    FEW_STATES = 2,
    LARGE_SHARE = 128, // of a row, in bytes for each thread
};

struct pass {
    int number;
    struct node_list folds;
    og_operand_set reads, writes;
    bool is_last;
    struct scans *scans;
    m_value untidy; // chunks since the partial results were tidied
};

static bool is_needed_in(const struct emitter *e, int id, int first, int end) {
    for (int pass = first; pass < end; pass++)
        if (e->needed[pass][id])
            return true;
    return false;
}

// The operands whose addresses passes [first, end) need at the elements.
static og_operand_set reads_in(const struct emitter *e, int first, int end) {
    og_operand_set reads = 0;
    for (int id = 0; id < e->body->nodes.count; id++) {
        const struct node *node = e->body->nodes.items[id];
        if ((node->kind == NODE_LOAD || node->kind == NODE_ORIGIN) &&
            is_needed_in(e, id, first, end))
            reads |= og_operand_bit(node->index);
    }
    return reads & e->elements;
}

// The loads from `operands` that a chunk issues before it computes, in passes [first, end). If they
// would fill the registers, only the plain ones do, and ptxas places the rest.
static struct node_list early_loads(struct emitter *e, og_operand_set operands, int first,
                                    int end) {
    struct node_list all = {0}, plain = {0};
    int words = 0;
    OG_EACH_BIT (i, operands)
        for (int id = 0; id < e->body->nodes.count; id++) {
            const struct node *node = e->body->nodes.items[id];
            if (node->kind != NODE_LOAD || node->index != i || node->loops || node->ready > first ||
                (node->depth && !e->variant->fenced) || !is_needed_in(e, id, first, end))
                continue;
            add_node(e, &all, node);
            add_node(e, &plain, is_plain_load(node) ? node : NULL);
            words +=
                (__builtin_popcount(node->used) * og_operand_size(&e->kernel.operands[i]) + 3) / 4;
        }
    return words * e->form.unroll <= MOST_EARLY_WORDS || e->variant->fenced ? all : plain;
}

static struct node_list loads_of(struct emitter *e, const struct pass *pass,
                                 og_operand_set operands) {
    return early_loads(e, operands, pass->number, pass->number + 1);
}

// The inputs that have every axis, and that lie where the tables point.
static og_operand_set streamed(const struct emitter *e, og_operand_set operands) {
    OG_EACH_BIT (i, operands) {
        const struct og_operand *operand = &e->kernel.operands[i];
        if (operand->axes != e->kernel.axes || operand->source == OG_FROM_POSITION)
            operands &= ~og_operand_bit(i);
    }
    return operands;
}

// The terms of the folds come before the stores, which may overwrite what they read.
static void compute_item(struct emitter *e, const struct pass *pass, int u) {
    bool peeled = e->form.vector < e->body->nest.vector;
    struct node_list terms = {0};
    for (int i = 0; i < pass->folds.of.count; i++) {
        const struct fold *fold = pass->folds.of.items[i]->fold;
        const struct terms *own = peeled ? &fold->peeled : &fold->terms;
        int step = ir_gives_position(fold->kind) ? 2 : 1; // a position is seldom needed
        for (int at = 0; at < own->groups * own->size * own->fields; at += step)
            add_node(e, &terms, own->nodes[at]);
    }
    evaluate(e, terms, u);
    add_crosswise(e, pass->number, u);
    if (pass->is_last)
        store_item(e, u, peeled);
}

// ---- In registers

// Crosswise sums leave few blocks on a multiprocessor, too few to cover each other's waits.
static void prefetch_next_rows(struct emitter *e, og_operand_set vectors) {
    struct m_kernel *k = e->k;
    og_operand_set rows = 0;
    OG_EACH_BIT (i, e->form.used) {
        const struct og_operand *operand = &e->kernel.operands[i];
        if (operand->axes == e->form.kept && operand->source != OG_FROM_POSITION &&
            !operand->written && !operand->indexed)
            rows |= og_operand_bit(i);
    }
    struct tile next = next_tile(e, vectors | rows);
    prefetch_vectors(e, &next, vectors);
    OG_EACH_BIT (i, rows)
        m_prefetch_l2(k, (struct m_address){.space = M_GLOBAL, .base = next.bases[i]},
                      m_and(k, next.has_row, operand_present(e, i)));
}

void locate_registers(struct emitter *e) {
    int zone = count_per(e, OG_PER_CHUNK);
    locate_chunk(e, m_u32(0), e->elements);
    m_enter_zone(e->k, zone);
}

void load_registers(struct emitter *e) {
    int zone = count_per(e, OG_PER_CHUNK);
    og_operand_set inputs = reads_in(e, 0, e->variant->passes);
    bool takes_all = e->form.unroll <= OG_EAGER_UNROLL || e->variant->fenced;
    m_comment(e->k, "load the thread's share of the row");
    // Where the next rows' prefetches are large, the L2 cache drops some unless these make room.
    int bytes = e->form.unroll * og_item_bytes(&e->kernel, e->variant, streamed(e, inputs));
    e->last_use = e->form.crosswise && bytes >= LARGE_SHARE ? M_CACHE_STREAM : M_CACHE_DEFAULT;
    load_vectors(e, early_loads(e, takes_all ? inputs : streamed(e, inputs), 0, e->variant->passes),
                 0, e->form.unroll);
    if (e->form.crosswise)
        prefetch_next_rows(e, streamed(e, inputs));
    m_enter_zone(e->k, zone);
}

static struct record pass_in_registers(struct emitter *e, const struct pass *pass) {
    int zone = count_per(e, OG_PER_CHUNK);
    int together = e->form.vector == 1 ? SINGLES_AT_ONCE : 1;
    struct node_list loads = loads_of(e, pass, pass->reads);
    renew_mask(e);
    for (int u = 0; u < e->form.unroll; u++) {
        int left = e->form.unroll - u;
        if (u % together == 0)
            load_vectors(e, loads, u, left < together ? left : together);
        compute_item(e, pass, u);
    }
    struct record partial =
        take_chunk(e, pass->folds, start_partial(e, pass->folds), PRIME | STEP, 0);
    m_enter_zone(e->k, zone);
    return partial;
}

// ---- Held across rows

// A thread may have any number of its items, and leaves a pass at the first that it lacks. Each
// test is made in its place, as there are too few predicate registers to keep them.
static void leave_without(struct emitter *e, int u, m_label done) {
    struct m_kernel *k = e->k;
    m_value index = m_mad(k, TILING(e, stride), m_u32((uint32_t)u), e->chunk.indices[0]);
    m_jump_unless(k, done, m_lt(k, index, e->tile.limit));
    e->chunk.valid[u] = m_true();
}

void load_held(struct emitter *e) {
    int zone = count_per(e, OG_PER_CHUNK);
    struct node_list loads =
        early_loads(e, streamed(e, reads_in(e, 0, e->variant->passes)), 0, e->variant->passes);
    m_label done = m_new_label(e->k, "held");
    m_comment(e->k, "load the thread's share of the rows");
    clear_vectors(e, loads, 0, e->form.unroll);
    for (int u = 0; u < e->form.unroll; u++) {
        leave_without(e, u, done);
        fill_vectors(e, loads, u, 1);
    }
    m_place(e->k, done);
    m_enter_zone(e->k, zone);
}

// Steps each column's state, and leaves it in `results`. Constants, such as counts, stay constants.
// They are the same in every column, so those take the first's variable.
static void step_held(struct emitter *e, const struct pass *pass, struct record *states,
                      const struct record *results, unsigned stages, int u) {
    for (int v = 0; v < e->form.vector; v++) {
        states[v] = take_run(e, pass->folds, states[v], stages, &(struct scan_run){1, {u}, {v}});
        for (int i = 0; i < states[v].count; i++) {
            m_value *value = &states[v].values[i], *result = &results[v].values[i];
            if (value->kind == M_CONSTANT && v > 0)
                *result = results[0].values[i];
            else if (value->kind != M_NOTHING)
                m_assign(e->k, *result, *value);
            *value = value->kind == M_REGISTER ? *result : *value;
        }
    }
}

static struct record pass_over_held(struct emitter *e, const struct pass *pass) {
    struct record *states = ARENA_ARRAY(e->arena, struct record, e->form.vector);
    struct record *results = ARENA_ARRAY(e->arena, struct record, e->form.vector);
    for (int v = 0; v < e->form.vector; v++) {
        states[v] = start_partial(e, pass->folds);
        results[v] = record_variables(e, states[v]);
    }
    int zone = count_per(e, OG_PER_CHUNK);
    m_label done = m_new_label(e->k, "taken");
    for (int u = 0; u < e->form.unroll; u++) {
        leave_without(e, u, done);
        load_vectors(e, loads_of(e, pass, pass->reads), u, 1);
        compute_item(e, pass, u);
        step_held(e, pass, states, results, (u ? 0 : PRIME) | STEP | (u == 2 ? TIDY : 0), u);
    }
    m_place(e->k, done);
    m_enter_zone(e->k, zone);
    return pass->folds.of.count ? gather_columns(e, pass->number, results) : results[0];
}

// ---- Resident vectors

static void fetch_chunks(struct emitter *e, const struct tile *tile, m_value count,
                         void (*fetch)(struct emitter *, const struct tile *, og_operand_set)) {
    struct loop loop = begin_loop(e->k, "fetch", m_u32(0));
    locate_chunk(e, loop.counter, e->form.resident);
    fetch(e, tile, e->form.resident);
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
    struct tile next = next_tile(e, e->form.resident);
    fetch_chunks(e, &next, TILING(e, early_chunks), prefetch_vectors);
    m_place(e->k, fetched);
}

// The last pass starts with the chunks that are not resident, and takes those backwards, while the
// L2 cache still has them.
static m_value chunk_of_trip(struct emitter *e, const struct pass *pass, m_value trip) {
    struct m_kernel *k = e->k;
    if (!pass->is_last || !e->form.resident || e->form.ordered)
        return trip;
    m_value backwards = m_sub(k, m_sub(k, TILING(e, chunks), m_u32(1)), trip);
    m_value overflow = m_sub(k, TILING(e, chunks), TILING(e, resident_chunks));
    return m_select(k, m_lt(k, trip, overflow), backwards, m_sub(k, trip, overflow));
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
    return e->form.resident ? reads_in(e, 0, pass->number) & e->form.resident : 0;
}

// The chunks that a pass finds in the slots, of all of `operands`.
static m_value chunks_in_slots(struct emitter *e, const struct pass *pass,
                               og_operand_set operands) {
    if (!(operands & ~read_before(e, pass)))
        return TILING(e, resident_chunks);
    bool fetched = e->variant->asynchronous && !(operands & ~e->form.resident);
    return fetched ? TILING(e, fetched_chunks) : m_u32(0);
}

// Where no asynchronous copy fills the slots, the first pass to read an operand does.
static void load_resident(struct emitter *e, const struct pass *pass, og_operand_set operands) {
    struct m_kernel *k = e->k;
    if (!operands)
        return;
    bool is_first = operands & ~read_before(e, pass);
    struct node_list loads = loads_of(e, pass, operands);
    m_label global = m_new_label(k, "global"), loaded = m_new_label(k, "loaded");
    clear_vectors(e, loads, 0, e->form.unroll);
    if (e->variant->asynchronous || !is_first) {
        m_jump_unless(k, global, is_among(e, chunks_in_slots(e, pass, operands)));
        if (!read_before(e, pass))
            await_chunk(e);
        load_slots(e, loads);
        m_jump(k, loaded, M_ALWAYS);
    }
    m_place(k, global);
    og_operand_set located = e->chunk.located;
    locate_operands(e, with_leader(e, operands));
    renew_mask(e);
    fill_vectors(e, loads, 0, e->form.unroll);
    e->chunk.located = located;
    if (is_first) {
        m_jump_unless(k, loaded, is_among(e, TILING(e, resident_chunks)));
        store_slots(e, loads);
    }
    m_place(k, loaded);
    renew_mask(e);
}

// Resident vectors leave room for few threads, whose loads alone do not keep the memory busy.
static void look_ahead(struct emitter *e, const struct pass *pass, m_value trip) {
    struct m_kernel *k = e->k;
    og_operand_set operands = streamed(e, pass->reads);
    if (!operands || !e->form.resident)
        return;
    m_label done = m_new_label(k, "ahead");
    m_value ahead = m_add(k, trip, TILING(e, lookahead));
    m_jump_unless(k, done, m_lt(k, ahead, TILING(e, chunks)));
    m_value number = chunk_of_trip(e, pass, ahead), skipped = chunks_in_slots(e, pass, operands);
    if (skipped.kind != M_CONSTANT)
        m_jump(k, done, m_lt(k, number, skipped));
    locate_chunk(e, number, operands);
    prefetch_vectors(e, &e->tile, operands);
    m_place(k, done);
}

// The next tile's vectors are fetched as soon as their slots have been read: into them, or failing
// that into the L2 cache.
static void refill_slots(struct emitter *e, const struct tile *next) {
    bool copies = e->variant->asynchronous;
    m_label filled = m_new_label(e->k, "filled");
    m_jump_unless(e->k, filled,
                  is_among(e, copies ? TILING(e, fetched_chunks) : TILING(e, resident_chunks)));
    (copies ? fetch_slots : prefetch_vectors)(e, next, e->form.resident);
    m_place(e->k, filled);
}

// ---- In a loop

// A gather may take its positions from a resident operand, so it follows those.
static void load_chunk(struct emitter *e, const struct pass *pass, const struct tile *next) {
    og_operand_set resident = e->form.resident;
    struct node_list loads = loads_of(e, pass, pass->reads & ~resident), direct = {0};
    for (int i = 0; i < loads.of.count; i++)
        add_node(e, &direct, loads.of.items[i]->follows_load ? NULL : loads.of.items[i]);
    load_vectors(e, direct, 0, e->form.unroll);
    load_resident(e, pass, pass->reads & resident & ~read_before(e, pass));
    load_resident(e, pass, pass->reads & read_before(e, pass));
    if (next)
        refill_slots(e, next);
    load_vectors(e, loads, 0, e->form.unroll);
}

static void step_columns(struct emitter *e, const struct pass *pass, const struct record *partials,
                         unsigned stages) {
    for (int v = 0; v < (e->form.across_rows ? e->form.vector : 1); v++)
        assign_record(e, partials[v], take_chunk(e, pass->folds, partials[v], stages, v));
}

// A tile has many states to tidy, and few terms for each in a chunk.
static int tidy_period(const struct emitter *e) {
    int terms = e->form.unroll * (e->form.across_rows ? 1 : e->form.vector);
    return e->form.tiling > 1 && terms <= TIDY_CHUNKS ? 2 * TIDY_CHUNKS : TIDY_CHUNKS;
}

// Where a chunk has few elements for each state, most chunks need no more than the step.
static void step_partials(struct emitter *e, const struct pass *pass, const struct record *partials,
                          m_value trip) {
    bool has_columns = e->form.across_rows && e->form.vector > 1;
    if (!has_columns &&
        (pass->folds.of.count <= FEW_STATES || e->form.vector < e->body->nest.vector)) {
        step_columns(e, pass, partials, PRIME | STEP | TIDY);
        return;
    }
    m_label primed = m_new_label(e->k, "primed");
    m_jump_unless(e->k, primed, is_zero(e->k, trip));
    int zone = count_per(e, OG_PER_TILE), before = mark(e);
    step_columns(e, pass, partials, PRIME);
    forget(e, before);
    m_enter_zone(e->k, zone);
    m_place(e->k, primed);
    step_columns(e, pass, partials, STEP);
    struct periodic tidying = begin_periodic(e, pass->untidy, tidy_period(e));
    step_columns(e, pass, partials, TIDY);
    forget(e, before);
    end_periodic(e, tidying);
}

// The member's share of the ends of peeled runs, taken as single elements. They stay in global
// memory, where the L2 cache has them with the vectors beside them.
static void pass_over_ends(struct emitter *e, const struct pass *pass,
                           const struct record *partial) {
    struct m_kernel *k = e->k;
    struct og_form form = e->form;
    if (e->variant->leader == OG_NONE)
        return;
    e->form.vector = 1;
    e->form.unroll = e->form.indices = form.unroll < OG_PEEL_UNROLL ? 1 : OG_PEEL_UNROLL;
    m_comment(k, "the ends of peeled runs");
    m_label done = m_new_label(k, "ended");
    m_value first = m_mul(k, e->thread.rank, TILING(e, peel_share));
    m_value limit = m_min(k, m_add(k, first, TILING(e, peel_share)), TILING(e, peel_count));
    first = m_add(k, first, e->thread.along);
    m_jump_unless(k, done, m_and(k, m_lt(k, first, limit), m_ne(k, e->tile.limit, m_u32(0))));
    int zone = count_per(e, OG_PER_PEEL), before = mark(e);
    struct loop loop = begin_loop(k, "end", first);
    locate_ends(e, loop.counter, limit, pass->reads | pass->writes);
    struct node_list singles = {0};
    for (int id = 0; id < e->body->nodes.count; id++) {
        const struct node *node = e->body->nodes.items[id];
        if (node->is_peeled && node->is_live && is_plain_load(node) &&
            pass->reads & og_operand_bit(node->index))
            add_node(e, &singles, node);
    }
    load_vectors(e, singles, 0, e->form.unroll);
    for (int u = 0; u < e->form.unroll; u++)
        compute_item(e, pass, u);
    step_partials(e, pass, partial, loop.counter);
    end_loop(k, loop, m_mul(k, TILING(e, depth), m_u32((uint32_t)e->form.unroll)), limit);
    m_place(k, done);
    forget(e, before);
    m_enter_zone(k, zone);
    e->form = form;
}

static void emit_chunk(struct emitter *e, const struct pass *pass, const struct record *partials,
                       m_value trip, const struct tile *next) {
    struct m_kernel *k = e->k;
    og_operand_set resident = e->form.resident;
    og_operand_set located =
        (pass->reads & ~e->form.invariant) | (e->form.ordered ? 0 : pass->writes);
    located = (e->variant->asynchronous ? located & ~resident : located) | (next ? resident : 0);
    int before = mark(e);
    locate_chunk(e, chunk_of_trip(e, pass, trip), with_leader(e, located));
    // A lone item that the thread lacks is skipped, unless its neighbours need the thread.
    m_label done = m_new_label(k, "skipped");
    if (e->form.unroll == 1 && !resident && !e->form.group_axes && !e->form.ordered &&
        !combines_in_warps(e->body->kernel)) {
        m_jump_unless(k, done, e->chunk.valid[0]);
        e->chunk.valid[0] = m_true();
    }
    load_chunk(e, pass, next);
    renew_mask(e);
    if (e->form.ordered) { // the targets are found late, which keeps registers free for the scans
        scan_chunk(e, pass->scans);
        locate_operands(e, pass->writes);
    }
    for (int u = 0; u < e->form.unroll; u++)
        compute_item(e, pass, u);
    if (pass->folds.of.count)
        step_partials(e, pass, partials, trip);
    m_place(k, done);
    forget(e, before);
}

// A thread of a ragged row goes on for as long as it has items.
static void end_chunks(struct emitter *e, struct loop loop) {
    struct m_kernel *k = e->k;
    m_value one = m_bits(e->index_type, 1);
    if (!e->body->row_extent) {
        end_loop(k, loop, one, TILING_INDEX(e, chunks));
        return;
    }
    m_assign(k, loop.counter, m_add(k, loop.counter, one));
    m_value next = m_mad(k, loop.counter, TILING_INDEX(e, advance), e->thread.begin);
    m_jump(k, loop.head, m_lt(k, next, e->tile.limit));
}

static struct record pass_in_loop(struct emitter *e, const struct pass *pass) {
    struct m_kernel *k = e->k;
    bool refills = pass->is_last && e->form.resident;
    int rows = e->form.across_rows ? e->form.vector : 1;
    struct record partials[MAX_VECTOR] = {0};
    for (int v = 0; v < rows; v++)
        partials[v] = record_variables(e, start_running_partial(e, pass->folds));
    struct tile next = refills ? next_tile(e, e->form.resident) : e->tile;

    // The first pass has its copies to wait for anyway.
    bool ends_first = e->variant->asynchronous && pass->number == 0;
    if (ends_first)
        pass_over_ends(e, pass, partials);
    struct loop loop = begin_loop(k, "chunk", m_bits(e->index_type, 0));
    look_ahead(e, pass, loop.counter);
    int zone = count_per(e, OG_PER_CHUNK);
    emit_chunk(e, pass, partials, loop.counter, refills ? &next : NULL);
    end_chunks(e, loop);
    m_enter_zone(k, zone);
    if (!ends_first)
        pass_over_ends(e, pass, partials);

    if (e->form.resident && pass->number == e->variant->passes - 2)
        prefetch_next_tile(e);
    for (int v = 0; v < rows; v++)
        partials[v] = settle_partial(e, pass->folds, partials[v]);
    bool gathers = e->form.across_rows && pass->folds.of.count;
    return gathers ? gather_columns(e, pass->number, partials) : partials[0];
}

struct record emit_pass(struct emitter *e, int number) {
    struct pass pass = {.number = number,
                        .folds = folds_of_round(e, number),
                        .reads = reads_in(e, number, number + 1),
                        .is_last = number == e->variant->passes - 1};
    OG_EACH_BIT (i, e->elements)
        if (pass.is_last && e->kernel.operands[i].written)
            pass.writes |= og_operand_bit(i);
    bool leaves_room = e->form.resident || e->form.crosswise ||
                       (e->form.ordered && e->variant->levels & OG_TEAM_LEVEL);
    e->last_use = leaves_room && pass.is_last ? M_CACHE_STREAM : M_CACHE_DEFAULT;
    m_comment(e->k, arena_printf(e->arena, "pass %d over the elements", number));
    if (e->form.in_registers && !e->form.across_rows)
        return pass_in_registers(e, &pass);
    int before = mark(e);
    if (e->form.across_rows)
        spread_row_values(e, number);
    pass.scans = start_scans(e, number);
    pass.untidy = m_variable(e->k, m_u32((uint32_t)tidy_period(e) - 1));
    struct record partial = (e->form.in_registers ? pass_over_held : pass_in_loop)(e, &pass);
    forget(e, before);
    return partial;
}
