// A model of how long a grid takes, in a multiprocessor's cycles. A block's turn on a tile uses
// three things that it shares with its neighbours (the memory, the issue slots, the L1 cache) and
// also has to wait. The slowest of those sets the pace, and the others add a little.
//
// The prices were fitted to the times of some thousands of grids, on an H100: see
// docs/performance.md. They describe the hardware, and no shape or op has a price of its own.
#include "plan/planner.h"

static const struct og_prices {
    // Bytes in a cycle, for each multiprocessor.
    double bandwidth;
    // Bytes that the memory could have moved instead.
    double read_run; // to start one
    double write_run;
    double split_read; // for a run that shares a sector with its neighbour
    double split_write;
    double split_line;     // or a line
    double drifting_write; // more for such a sector, with each doubling of a block's life
    double request;        // for each line that a warp's store or copy touches
    // Shares.
    double drift;       // of the bandwidth, lost with each doubling of a block's life
    double map_drift;   // likewise, where blocks never wait for anything
    double cached;      // of a byte's cost, if the L2 cache has it
    double cache_share; // of that cache, which keeps what will be read again
    double prefetched;  // of a meeting, if the memory has other work during it
    double lockstep;    // of issue time that the memory idles for, if all blocks start together
    double lone;        // likewise, if a block has a multiprocessor to itself
    double alone;       // and of the memory's own time, if that block has passes to make
    double tail;        // of a wave, for the last
    double ragged;      // and of its empty part
    // Issue slots for an emitted instruction: ptxas folds many, and branches skip others.
    double packed_issue;
    double single_issue;
    double overhead_issue;
    // Cycles.
    double launch;
    double block; // between two starts on a multiprocessor
    double start; // from a lone block's last store to the next one's loads
    double line;  // of the L1 cache
    double stored_line;
    double stored_sector;
    double trip;             // to memory
    double lone_instruction; // in a warp that no other covers
    double spread;           // until an outer block's columns have their rows' values
    double meeting;          // where a team waits
    double member;
    double team_load; // of partial results
    double last;      // for the last to arrive, where it does not
} price = {
    .bandwidth = 14,
    .read_run = 4.11,
    .write_run = 3.28,
    .split_read = 0.665,
    .split_write = 6.41,
    .split_line = 3.64,
    .drifting_write = 20.1,
    .request = 6.41,
    .drift = 0.00276,
    .map_drift = 0.0446,
    .cached = 0.346,
    .cache_share = 0.531,
    .prefetched = 0.725,
    .lockstep = 0.179,
    .lone = 0.0624,
    .alone = 0.0656,
    .tail = 0.0301,
    .ragged = 0.193,
    .packed_issue = 0.501,
    .single_issue = 0.687,
    .overhead_issue = 0.564,
    .launch = 3590,
    .block = 79.6,
    .start = 2500,
    .line = 0.537,
    .stored_line = 2.47,
    .stored_sector = 0.531,
    .trip = 250,
    .lone_instruction = 3.31,
    .spread = 517,
    .meeting = 1800,
    .member = 41.3,
    .team_load = 772,
    .last = 4730,
};

// What one block does for one tile.
struct og_turn {
    double share;        // of the whole kernel's work
    double rereads;      // how often it reads the resident operands again
    double instructions; // of one warp, at the elements
    double overhead;     // and elsewhere
    double trips;        // to memory, one after the other
    double team_loads;   // of partial results, likewise
    double meetings;
    bool combines;
};

static int log_two(int64_t number) { // rounded up
    return __builtin_ctzll((uint64_t)og_power_above(number));
}

static void count_combining(const struct og_walk *walk, const struct og_grid *grid,
                            struct og_turn *turn) {
    const struct og_variant *variant = walk->variant;
    bool outer = variant->shape == OG_OUTER;
    double merges = log_two(grid->lanes) + (grid->lanes > OG_WARP);
    if (grid->team > 1) {
        int at_once = og_team_loads(variant);
        int lanes = og_team_lanes(variant, grid);
        int64_t groups = og_team_places(grid) - grid->team;
        double loads = (double)(og_divide_up(grid->group, lanes * at_once) +
                                og_divide_up(groups, lanes * at_once));
        turn->meetings = variant->rounds * (groups ? 2 : 1);
        turn->team_loads = variant->rounds * loads;
        if (og_team_waits(variant))
            merges += (groups ? 2 : 1) * log_two(lanes) + (lanes > OG_WARP) + loads * at_once;
    }
    if (outer) {
        int64_t entries = og_turn_entries(walk, grid);
        merges +=
            grid->turns * (1.5 * (double)og_divide_up(entries, grid->lanes) + variant->pack / 4.0);
    }
    turn->overhead += merges * (variant->merge_cost + 4 * variant->rounds);
}

// A table's loop is counted once in the chunk's cost, but runs for each dimension after the first.
static double chunk_instructions(const struct og_walk *walk) {
    const struct og_variant *variant = walk->variant;
    int walking = (walk->tables[OG_LOOP_TABLE].count - 2) * (8 + 5 * og_chunk_indices(variant));
    int loose = 0;
    OG_EACH_OPERAND (i, walk->loose)
        loose += walk->steps[i] ? variant->unroll * (5 + 4 * variant->pack) : 0;
    return variant->chunk_cost + loose + walking * (variant->in_registers ? 1 : variant->passes);
}

static double issue_slots(const struct og_variant *variant, double at_elements, double overhead) {
    return at_elements * (variant->pack == 1 ? price.single_issue : price.packed_issue) +
           overhead * price.overhead_issue;
}

static struct og_turn count_turn(const struct og_walk *walk, const struct og_grid *grid) {
    const struct og_variant *variant = walk->variant;
    double chunks = (double)grid->chunks;
    double kept = (double)og_resident_chunks(walk, grid);
    double passes = variant->in_registers ? 1 : variant->passes;

    struct og_turn turn = {
        .share = 1 / ((double)grid->tiles * (double)grid->team),
        .instructions = chunks * chunk_instructions(walk),
        .overhead = variant->tile_cost,
        .combines = variant->rounds > 0,
        .trips = (chunks - kept) * passes + (og_fetched_chunks(walk, grid) ? 1 : kept),
    };
    // Only the warps that have ends spend time on them.
    int64_t ends = og_divide_up(og_end_count(walk), grid->team);
    double busy = (double)og_min(og_round_up(ends, OG_WARP), grid->depth) / grid->depth;
    double end_turns = (double)og_divide_up(ends, grid->depth * OG_END_UNROLL);
    turn.instructions += end_turns * busy * variant->end_cost;
    turn.trips += end_turns * passes;
    double held = (double)(grid->slots * grid->depth) * (double)grid->team;
    if (kept < chunks)
        turn.rereads =
            (passes - 1) * og_most(1 - held / (double)og_max(walk->counts[OG_LOOP_TABLE], 1), 0);
    if (variant->rounds)
        count_combining(walk, grid, &turn);
    return turn;
}

// How a grid's blocks lie on the device.
struct og_crowd {
    double together; // on a multiprocessor
    double running;  // on all
    bool queued;     // others start as they finish
    int64_t repeats; // the tiles of each
    double waves;
};

static struct og_crowd crowd_of(const struct og_walk *walk, const struct og_grid *grid,
                                const struct og_device *device) {
    int64_t blocks = grid->team * grid->teams;
    int64_t fit = og_occupancy(walk, grid, device);
    int64_t together = og_min(fit, og_divide_up(blocks, device->multiprocessors));
    int64_t running = og_min(blocks, together * device->multiprocessors);
    struct og_crowd crowd = {(double)together, (double)running, blocks > running,
                             og_divide_up(grid->tiles, grid->teams),
                             (double)blocks / (double)running};
    if (crowd.queued)
        crowd.waves +=
            price.tail + price.ragged * ((double)og_divide_up(blocks, running) - crowd.waves);
    crowd.waves *= (double)crowd.repeats;
    return crowd;
}

static double read_bytes(const struct og_flow *flow) {
    return flow->bytes + price.read_run * flow->runs + price.split_read * flow->split_sectors +
           price.split_line * flow->split_lines;
}

static double written_bytes(const struct og_flow *flow) {
    return flow->bytes + price.write_run * flow->runs + price.split_write * flow->split_sectors +
           price.split_line * flow->split_lines;
}

static double cache_cycles(const struct og_traffic *traffic, double rereads) {
    return price.line * (traffic->read.lines + rereads * traffic->resident.lines) +
           price.stored_line * traffic->written.lines +
           price.stored_sector * traffic->written.sectors;
}

static double memory_cycles(const struct og_traffic *traffic, const struct og_grid *grid,
                            const struct og_turn *turn, const struct og_crowd *crowd,
                            const struct og_device *device) {
    double awaited = turn->rereads * traffic->resident.bytes * turn->share * crowd->running;
    double hits = og_least(price.cache_share * device->l2_bytes / (awaited + 1), 1);
    double life = log_two(grid->chunks * crowd->repeats);
    double bytes =
        read_bytes(&traffic->read) + written_bytes(&traffic->written) +
        read_bytes(&traffic->resident) * turn->rereads * (1 - hits * (1 - price.cached)) +
        price.drifting_write * life * traffic->written.split_sectors +
        price.request * (traffic->written.lines + traffic->resident.lines) +
        2 * traffic->part_bytes * (double)grid->teams;
    // Reads alone keep their pace in any order.
    if (traffic->written.bytes > traffic->read.bytes / 10)
        bytes *= 1 + (turn->combines ? price.drift : price.map_drift) * life;
    return bytes * turn->share * crowd->running / device->multiprocessors / price.bandwidth;
}

// The root of the sum of their squares, without the math library.
static double blend(const double *times, int count) {
    double root = 1, squares = 0;
    for (int i = 0; i < count; i++) {
        root = og_most(root, times[i]);
        squares += times[i] * times[i];
    }
    for (int step = 0; step < 3; step++)
        root = (root + squares / root) / 2;
    return root;
}

// The part of a turn for which the memory stands idle.
static double idle_cycles(const struct og_variant *variant, const struct og_grid *grid,
                          const struct og_turn *turn, const struct og_crowd *crowd, double memory,
                          double issue) {
    double idle = variant->rounds
                      ? issue * (crowd->queued ? price.lone / crowd->together : price.lockstep)
                      : 0;
    if (crowd->queued && variant->in_registers)
        idle += price.start / crowd->together / crowd->together;
    if (og_team_waits(variant) && grid->team > 1)
        idle += (price.meeting * turn->meetings + price.team_load * turn->team_loads +
                 price.member * (double)grid->team) *
                (grid->early_chunks ? price.prefetched : 1);
    if (og_team_waits(variant) && (grid->team == 1 || variant->shape == OG_INNER))
        idle += price.alone * memory / crowd->together / crowd->together;

    return idle;
}

double og_cost(const struct og_walk *walk, const struct og_traffic *traffic,
               const struct og_grid *grid, const struct og_device *device) {
    const struct og_variant *variant = walk->variant;
    struct og_turn turn = count_turn(walk, grid);
    struct og_crowd crowd = crowd_of(walk, grid, device);
    double slots = issue_slots(variant, turn.instructions, turn.overhead);
    double block_slots = slots * grid->block / OG_WARP / OG_SCHEDULERS;
    double issue = og_most(block_slots, crowd.queued ? price.block : 0) * crowd.together;
    double times[] = {
        memory_cycles(traffic, grid, &turn, &crowd, device),
        issue,
        cache_cycles(traffic, turn.rereads) * turn.share * crowd.together,
        price.trip * turn.trips + (variant->shape == OG_OUTER ? price.spread : 0) +

            og_most(block_slots, price.lone_instruction * slots),
    };
    double cycles =
        price.launch + crowd.waves * (blend(times, 4) +
                                      idle_cycles(variant, grid, &turn, &crowd, times[0], issue));
    if (variant->rounds && grid->team > 1 && !og_team_waits(variant))
        cycles += price.last + price.team_load * turn.team_loads;
    return cycles;
}

double og_least_cost(const struct og_walk *walk, const struct og_traffic *traffic,
                     const struct og_grid *shape, const struct og_device *device) {
    const struct og_variant *variant = walk->variant;
    double chunks = (double)walk->counts[OG_LOOP_TABLE] / shape->depth / og_chunk_indices(variant);
    double slots =
        issue_slots(variant, og_most(chunks, 1) * chunk_instructions(walk), variant->tile_cost);
    double times[] = {
        (read_bytes(&traffic->read) + written_bytes(&traffic->written)) / price.bandwidth,
        slots * (double)shape->tiles * shape->block / OG_WARP / OG_SCHEDULERS,
        cache_cycles(traffic, 0),
    };
    return price.launch + blend(times, 3) / device->multiprocessors;
}
