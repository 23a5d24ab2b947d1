// Scans one chunk. A thread totals its runs, the levels turn those totals into the state before
// each run, and the thread then steps through its runs again. That takes two steps an element, but
// keeps only the terms in registers while the levels wait.
//
// Nothing is masked: the items that a thread lacks come after all those of the row.
#include "emit/scan.h"

// The scans of one depth, which do not depend on each other and so share their barriers.
struct stage {
    struct node_list folds;
    struct node_list of_rows; // the same, once for each of the thread's rows
    struct record carry;      // variables, for `of_rows`
};

struct scans {
    VECTOR(struct stage) stages;
};

static int rows_of(const struct emitter *e) {
    return e->form.across_rows ? e->form.vector : 1;
}

static int runs_of(const struct emitter *e) {
    return e->form.has_long_runs ? 1 : e->form.unroll;
}

static struct node_list repeated(struct emitter *e, struct node_list folds, int times) {
    struct node_list all = {0};
    for (int i = 0; i < times * folds.of.count; i++)
        add_node(e, &all, folds.of.items[i % folds.of.count]);
    return all;
}

// One of `count` equal parts, which shares the whole's values.
static struct record part_of(struct record whole, int count, int number) {
    int size = whole.count / count;
    return (struct record){size, whole.values + number * size};
}

static void set_part(struct record part, struct record values) {
    for (int i = 0; i < part.count; i++)
        part.values[i] = values.values[i];
}

struct scans *start_scans(struct emitter *e, int pass) {
    struct scans *scans = ARENA_NEW(e->arena, struct scans);
    for (int depth = 1, deepest = 1; depth <= deepest && e->form.ordered; depth++) {
        struct stage stage = {0};
        for (int id = 0; id < e->body->nodes.count; id++) {
            const struct node *node = e->body->nodes.items[id];
            if (!e->needed[pass][id] || !node->fold || node->fold->owner != A_SCAN || node->loops)
                continue;
            deepest = node->depth > deepest ? node->depth : deepest;
            add_node(e, &stage.folds, node->depth == depth ? node : NULL);
        }
        if (!stage.folds.of.count)
            continue;
        stage.of_rows = repeated(e, stage.folds, rows_of(e));
        stage.carry = record_variables(e, start_running_partial(e, stage.of_rows));
        VECTOR_PUSH(e->arena, scans->stages, stage);
    }
    return scans;
}

// A reversed scan meets the vectors backwards, but each lies forwards.
static struct scan_run run_of(const struct emitter *e, int row, int number) {
    bool is_long = e->form.has_long_runs;
    struct scan_run run = {.count = is_long ? e->form.unroll : e->form.vector};
    for (int i = 0; i < run.count; i++) {
        run.items[i] = is_long ? i : number;
        run.lanes[i] = is_long ? row : e->kernel.reversed ? run.count - 1 - i : i;
    }
    return run;
}

// As [run][row].
static struct record total_runs(struct emitter *e, const struct stage *stage) {
    int rows = rows_of(e), count = runs_of(e) * rows;
    struct record totals = start_partial(e, repeated(e, stage->folds, count));
    for (int at = 0; at < count; at++) {
        struct record total = part_of(totals, count, at);
        struct scan_run run = run_of(e, at % rows, at / rows);
        set_part(total, take_run(e, stage->folds, total, PRIME | STEP | TIDY, &run));
    }
    return totals;
}

// Turns the runs' totals into the states before them in the warp, and returns the warp's total.
static struct record scan_runs(struct emitter *e, const struct stage *stage, struct record runs) {
    int count = runs_of(e);
    struct record scanned = scan_warp(e, repeated(e, stage->of_rows, count), runs);
    struct record total = start_partial(e, stage->of_rows);
    for (int number = 0; number < count; number++) {
        struct record own = part_of(scanned, count, number);
        struct prefix warp =
            split_warp(e, number ? merge_in_order(e, stage->of_rows, total, own) : own, total);
        set_part(part_of(runs, count, number), warp.before);
        total = warp.total;
    }
    return total;
}

// Returns the state before the chunk: from the block's earlier chunks, or from its team's.
static struct record carry_on(struct emitter *e, const struct stage *stage, struct record total) {
    struct m_kernel *k = e->k;
    struct node_list folds = stage->of_rows;
    struct record earlier = record_variables(e, settle_partial(e, folds, stage->carry));
    m_label done = m_new_label(k, "carried"), alone = m_new_label(k, "alone");
    if (e->variant->levels & OG_TEAM_LEVEL) {
        m_jump(k, alone, m_eq(k, TILING(e, team), m_u32(1)));
        assign_record(e, earlier, look_back(e, folds, total));
        // No chunk follows. This frees the carry's registers while the member looks back.
        assign_record(e, stage->carry, start_running_partial(e, folds));
        m_jump(k, done, M_ALWAYS);
    }
    m_place(k, alone);
    struct record next = merge_in_order(e, folds, record_variables(e, stage->carry), total);
    assign_record(e, stage->carry, take_run(e, folds, next, TIDY, &(struct scan_run){.count = 1}));
    m_place(k, done);
    return earlier;
}

static void give_results(struct emitter *e, const struct stage *stage, struct record state,
                         const struct scan_run *run) {
    for (int i = 0; i < run->count; i++) {
        struct scan_run element = {1, {run->items[i]}, {run->lanes[i]}};
        struct record next = take_run(e, stage->folds, state, PRIME | STEP | TIDY, &element);
        finish_scans(e, stage->folds, state, next, run->items[i], run->lanes[i]);
        state = next;
    }
}

static void scan_stage(struct emitter *e, const struct stage *stage) {
    int rows = rows_of(e), count = runs_of(e);
    m_comment(e->k, "scan the chunk");
    struct record runs = total_runs(e, stage);
    struct prefix block = scan_block(e, stage->of_rows, scan_runs(e, stage, runs));
    // With one run, a merge before the wait leaves less to hold during it.
    if (count == 1)
        runs = merge_in_order(e, stage->of_rows, block.before, runs);
    struct record earlier = carry_on(e, stage, block.total);
    if (count > 1)
        earlier = merge_in_order(e, stage->of_rows, earlier, block.before);
    for (int number = 0; number < count; number++) {
        struct record states =
            merge_in_order(e, stage->of_rows, earlier, part_of(runs, count, number));
        for (int row = 0; row < rows; row++) {
            struct scan_run run = run_of(e, row, number);
            give_results(e, stage, part_of(states, rows, row), &run);
        }
    }
}

void scan_chunk(struct emitter *e, const struct scans *scans) {
    for (int i = 0; i < scans->stages.count; i++)
        scan_stage(e, &scans->stages.items[i]);
}

// Each position of the loop has a carry of its own, so they wait in shared memory. A row's lanes in
// one warp share a copy, which spares the block a barrier.
void scan_in_loop(struct emitter *e, const struct node *scan, struct node_list pending) {
    struct m_kernel *k = e->k;
    struct stage stage = {0};
    for (int i = 0; i < pending.of.count; i++) {
        const struct node *node = pending.of.items[i];
        bool is_peer = node->fold && node->fold->owner == A_SCAN && node->depth == scan->depth &&
                       node->loops == scan->loops && !is_known(e, node, 0);
        add_node(e, &stage.folds, is_peer ? node : NULL);
    }
    stage.of_rows = stage.folds;
    struct record start = start_running_partial(e, stage.folds);
    m_value reach = TILING(e, scan_reach), last = m_sub(k, reach, m_u32(1));
    m_value copy = m_shr(k, e->thread.id, m_population_count(k, last));
    m_value place = m_mad(k, m_cast(k, OPGEN_U32, e->scan_position), TILING(e, carry_pitch), copy);
    m_value area = m_mad(k, TILING(e, carries), m_u32((uint32_t)e->variant->carried_bytes),
                         shared_at(e, TILING(e, exchange_at)));
    struct m_address carry = {M_SHARED,
                              .base = m_mad(k, place, m_u32((uint32_t)record_bytes(start)), area)};
    e->variant->carried_bytes += record_bytes(start);
    m_warp_barrier(k);
    stage.carry = record_variables(
        e, load_record(e, start, carry, m_ne(k, e->chunk.number, m_bits(e->index_type, 0))));
    scan_stage(e, &stage);
    m_warp_barrier(k);
    store_record(e, stage.carry, carry, is_zero(k, m_and(k, e->thread.id, last)));
}
