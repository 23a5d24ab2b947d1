// Runs a grid: starts blocks as room appears, takes warps in a seeded random order, opens
// barriers, and reports a launch that cannot end.
#include "sim/run/launch.h"

#include "sim/ptx/reader.h"

#include <stdarg.h>
#include <stdio.h>

// Instructions for which a launch may run with no warp ending and no data moving in global memory
// (with more for each resident warp), and for which one warp may run in all.
enum { IDLE_LIMIT = 1 << 26, IDLE_LIMIT_PER_WARP = 1 << 16, WARP_LIMIT = 1 << 28 };
// A NaN as f32 or f64, and far out of bounds as an address or an index.
enum { POISON = 0x7ffbadad };

void sim_fault(const struct step *step, uint32_t lane, enum sim_result result, const char *format,
               ...) {
    char what[320];
    va_list args;
    va_start(args, format);
    vsnprintf(what, sizeof what, format, args);
    va_end(args);
    const struct block *block = step->warp->block;
    sim_fail(result, "%s; thread %u of block %u of %s, PTX line %d: %.*s", what,
             step->warp->first_thread + lane, block->index, block->launch->request.kernel->name,
             step->in->line, sim_statement_length(step->in->text), step->in->text);
}

static uint32_t random_below(struct launch *launch, uint32_t bound) {
    launch->random = launch->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)((launch->random >> 32) * bound >> 32);
}

static uint32_t common_divisor(uint32_t a, uint32_t b) {
    return b ? common_divisor(b, a % b) : a;
}

// A step that is coprime to the grid visits each block once.
static void choose_order(struct launch *launch) {
    uint32_t grid = launch->request.grid;
    launch->order_start = random_below(launch, grid);
    launch->order_step = random_below(launch, grid);
    while (common_divisor(launch->order_step, grid) != 1)
        launch->order_step++;
}

static void make_runnable(struct warp *warp) {
    VECTOR_PUSH(&sim_scratch, warp->block->launch->runnable, warp);
}

VECTORISED static void reset_registers(const struct warp *warp) {
    const struct launch_request *request = &warp->block->launch->request;
    struct row *rows = (void *)warp->banks[BANK_REGISTERS];
    for (uint32_t i = 0; i < LANES; i++) {
        rows[ROW_SINK].lanes[i] = POISON;
        rows[ROW_TID].lanes[i] = warp->first_thread + i;
        rows[ROW_NTID].lanes[i] = request->threads;
        rows[ROW_CTAID].lanes[i] = warp->block->index;
        rows[ROW_NCTAID].lanes[i] = request->grid;
        rows[ROW_LANEID].lanes[i] = i;
    }
    for (size_t i = FIXED_ROWS; i < request->kernel->register_bytes / sizeof *rows; i++)
        rows[i] = rows[ROW_SINK];
}

static void start_warp(struct warp *warp) {
    reset_registers(warp);
    memset(warp->pcs, 0, sizeof warp->pcs);
    warp->live = warp->present;
    warp->awaited = warp->block->launch->request.programmatic ? 0 : ALL_LANES;
    warp->steps = 0;
    warp->poll.in = NULL;
    warp->copies.count = 0;
    make_runnable(warp);
}

static void start_next_block(struct block *block) {
    struct launch *launch = block->launch;
    uint64_t turn = launch->started++;
    block->index =
        (uint32_t)((launch->order_start + turn * launch->order_step) % launch->request.grid);
    block->running = launch->warps_per_block;
    memset(block->shared.states, 0, block->shared.size);
    sim_order_start(block);
    for (uint32_t i = 0; i < launch->warps_per_block; i++)
        start_warp(&block->warps[i]);
}

static void make_warp(struct block *block, uint32_t index) {
    enum { CACHE_LINE = 64 };
    const struct launch_request *request = &block->launch->request;
    unsigned char *rows =
        arena_alloc(&sim_scratch, request->kernel->register_bytes + CACHE_LINE, 1);
    uint32_t threads = request->threads - index * LANES;
    block->warps[index] =
        (struct warp){.banks = {rows + (0 - (uintptr_t)rows) % CACHE_LINE,
                                (void *)request->kernel->constants.items},
                      .block = block,
                      .first_thread = index * LANES,
                      .present = threads < LANES ? (1u << threads) - 1 : ALL_LANES};
}

static void make_block(struct launch *launch, struct block *block) {
    uint32_t shared_bytes = launch->request.shared_bytes;
    block->launch = launch;
    block->shared = (struct region){.start = SHARED_BASE,
                                    .size = shared_bytes,
                                    .bytes = arena_alloc(&sim_scratch, shared_bytes, 1),
                                    .states = arena_alloc(&sim_scratch, shared_bytes, 1)};
    block->warps = ARENA_ARRAY(&sim_scratch, struct warp, launch->warps_per_block);
    for (uint32_t i = 0; i < launch->warps_per_block; i++)
        make_warp(block, i);
}

// ---- Waiting

static void count_votes(const struct block *block) {
    const struct instruction *in = block->barrier;
    uint32_t flip = in->mode == VOTE_AND ? ALL_LANES : 0, found = 0;
    const struct warp *end = block->warps + block->launch->warps_per_block;
    for (const struct warp *warp = block->warps; warp < end; warp++)
        found |= (*(uint32_t *)operand_at(warp, in->operands[1]) ^ flip) & warp->present;
    for (const struct warp *warp = block->warps; warp < end; warp++)
        *(uint32_t *)operand_at(warp, in->operands[0]) = (found ? ALL_LANES : 0) ^ flip;
}

static void open_barrier(struct block *block) {
    if (block->barrier->mode != VOTE_NONE)
        count_votes(block);
    block->arrived = 0;
    sim_order_barrier(block);
    for (uint32_t i = 0; i < block->launch->warps_per_block; i++) {
        block->warps[i].at_barrier = false;
        make_runnable(&block->warps[i]);
    }
}

#define FOR_EACH_WARP(warp, launch)                                                                \
    for (uint32_t b_ = 0; b_ < (launch)->request.resident; b_++)                                   \
        for (struct warp *warp = (launch)->blocks[b_].warps,                                       \
                         *end_ = warp + (launch)->warps_per_block;                                 \
             warp < end_; warp++)

static void wake_sleepers(struct launch *launch) {
    if (launch->signals_seen == launch->signals)
        return;
    launch->signals_seen = launch->signals;
    FOR_EACH_WARP (warp, launch) {
        if (warp->asleep && !(warp->live & ~warp->waiting & ~warp->asleep))
            make_runnable(warp);
        warp->asleep = 0;
    }
}

static _Noreturn void report_at(struct warp *warp, uint32_t lanes, const struct instruction *in,
                                const char *what) {
    uint32_t lane = (uint32_t)__builtin_ctz(lanes);
    const struct launch *launch = warp->block->launch;
    struct step step = {warp, in ? in : &launch->request.kernel->code.items[warp->pcs[lane]],
                        lanes};
    uint32_t unstarted = launch->request.grid - launch->started;
    if (unstarted && warp->asleep)
        sim_fault(&step, lane, SIM_LAUNCH_TIMEOUT,
                  "deadlock: %s, and %u blocks have no room to start", what, unstarted);
    sim_fault(&step, lane, SIM_LAUNCH_TIMEOUT, "deadlock: %s", what);
}

// Nothing can run. A block that is stuck by itself is the likely cause of the others' spinning.
static void check_all_ended(struct launch *launch) {
    struct warp *sleeper = NULL;
    for (uint32_t i = 0; i < launch->request.resident; i++) {
        struct warp *asleep = NULL, *waiting = NULL, *at_barrier = NULL;
        for (uint32_t j = launch->warps_per_block; j--;) {
            struct warp *warp = &launch->blocks[i].warps[j];
            if (warp->live)
                *(warp->asleep ? &asleep : warp->waiting ? &waiting : &at_barrier) = warp;
        }
        if (asleep)
            sleeper = asleep;
        else if (waiting)
            report_at(waiting, waiting->waiting, NULL, "not all lanes of the warp come here");
        else if (at_barrier)
            report_at(at_barrier, at_barrier->live, at_barrier->block->barrier,
                      "not all threads of the block come to this barrier");
    }
    if (sleeper)
        report_at(sleeper, sleeper->asleep, sleeper->poll.in,
                  "a spin loop waits for a write that no running thread makes");
}

static void check_progress(struct warp *warp) {
    const struct launch *launch = warp->block->launch;
    uint64_t idle = launch->work->instructions - launch->progress_at;
    uint64_t warps = (uint64_t)launch->request.resident * launch->warps_per_block;
    if (!warp->live ||
        (idle <= IDLE_LIMIT + warps * IDLE_LIMIT_PER_WARP && warp->steps <= WARP_LIMIT))
        return;
    uint32_t hindmost = (uint32_t)__builtin_ctz(warp->live);
    FOR_EACH_LANE (lane, warp->live)
        hindmost = warp->pcs[lane] < warp->pcs[hindmost] ? lane : hindmost;
    report_at(warp, 1u << hindmost, NULL, "a loop does not end");
}

static void put_aside(struct warp *warp) {
    struct block *block = warp->block;
    struct launch *launch = block->launch;
    if (warp->live) {
        if (block->arrived == launch->warps_per_block)
            open_barrier(block);
        return;
    }
    launch->progress_at = launch->work->instructions;
    if (!--block->running && launch->started < launch->request.grid)
        start_next_block(block);
}

// Races are found from the order that the program guarantees, not from the one that it gets. So a
// turn can be long, which keeps a warp's registers in the host's cache.
static void take_turn(struct launch *launch) {
    struct warp **place =
        &launch->runnable.items[random_below(launch, (uint32_t)launch->runnable.count)];
    struct warp *warp = *place;
    bool runnable = sim_run_warp(warp, UINT64_C(64) << random_below(launch, 7));
    check_progress(warp);
    if (!runnable) {
        *place = launch->runnable.items[--launch->runnable.count];
        put_aside(warp);
    }
    if (!launch->runnable.count || !random_below(launch, 32))
        wake_sleepers(launch);
}

void sim_run(const struct launch_request *request, struct work *work) {
    static uint64_t launches;
    struct launch launch = {.request = *request,
                            .work = work,
                            .number = ++launches,
                            .parameters = {.start = PARAMETER_BASE,
                                           .size = request->kernel->parameter_bytes,
                                           .bytes = request->parameters},
                            .blocks = ARENA_ARRAY(&sim_scratch, struct block, request->resident),
                            .warps_per_block = (request->threads + LANES - 1) / LANES,
                            .random = request->seed * UINT64_C(0x9e3779b97f4a7c15),
                            .progress_at = work->instructions};
    VECTOR_PUSH(&sim_scratch, launch.period_blocks, 0); // so that no stamp is 0
    choose_order(&launch);
    for (uint32_t i = 0; i < request->resident; i++) {
        make_block(&launch, &launch.blocks[i]);
        start_next_block(&launch.blocks[i]);
    }
    while (launch.runnable.count)
        take_turn(&launch);
    check_all_ended(&launch);
}
