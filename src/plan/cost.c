// A model of how long a grid takes, in a multiprocessor's cycles. A block's turn on a tile uses
// three things that it shares with its neighbours (the memory, the issue slots, the L1 cache) and
// also has to wait. The slowest of those sets the pace, and the others add a little.
//
// The prices were fitted to the times of some thousands of grids, over random ops and shapes, on an
// H100. They describe the hardware: no shape or op has a price of its own.
#include "plan/planner.h"

static const struct og_prices {
    double bandwidth; // bytes in a cycle, for each multiprocessor
    // In bytes: to start a run, and for one that shares a sector or line with its neighbour.
    double read_run, write_run, split_read, split_write, split_line;
    double request; // likewise, for each line that a warp's store or copy touches
    // Blocks that live long drift apart. Each doubling of their life costs that share of the
    // bandwidth, and that many bytes for a sector whose halves are written at different times.
    double drift, map_drift, drifting_write;
    double uneven;      // the share lost where a fast multiprocessor cannot take more blocks
    double cached;      // what a byte costs from the L2 cache
    double cache_share; // of that cache, which keeps what will be read again
    // Issue slots for an emitted instruction. ptxas folds many; branches skip others.
    double packed_issue, single_issue, overhead_issue;
    // In cycles.
    double line, copied_line, stored_line, stored_sector; // of the L1 cache
    double trip, lone_instruction, lone_byte;             // for a block that nothing else covers
    double block;                                         // between two starts on a multiprocessor
    double start;  // from one block's last store to the next one's loads, with no other there
    double spread; // until an outer block's columns have their rows' values
    double fixed;  // for a launch
    double meeting, team_load, member; // where a team waits
    double arrival, last;              // where it does not
    // What is left of a meeting when the memory has other work during it.
    double prefetched;
    // The share of issue time that the memory stands idle for: where blocks all start together, and
    // where a block has a multiprocessor to itself.
    double lockstep, lone;
    double alone;        // the same for the memory's time, in a block that has passes to make
    double tail, ragged; // in waves: for the last, and for the part of it that is empty
} price = {
    .bandwidth = 14,
    .read_run = 4.11,
    .write_run = 3.28,
    .split_read = 0.665,
    .split_write = 6.41,
    .split_line = 3.64,
    .drift = 0.00276,
    .drifting_write = 20.1,
    .uneven = 0.00418,
    .cached = 0.346,
    .cache_share = 0.531,
    .packed_issue = 0.501,
    .single_issue = 0.687,
    .overhead_issue = 0.564,
    .line = 0.537,
    .copied_line = 0.0682,
    .stored_line = 2.47,
    .stored_sector = 0.531,
    .trip = 250,
    .lone_instruction = 3.31,
    .lone_byte = 0.00265,
    .start = 2500,
    .request = 6.41,
    .map_drift = 0.0446,
    .arrival = 97.6,
    .alone = 0.0656,
    .spread = 517,
    .fixed = 3590,
    .block = 79.6,
    .meeting = 1800,
    .team_load = 772,
    .member = 41.3,
    .last = 4730,
    .prefetched = 0.725,
    .lockstep = 0.179,
    .lone = 0.0624,
    .tail = 0.0301,
    .ragged = 0.193,
};

// What one block does for one tile.
struct og_turn {
    double share;        // of the whole kernel's work
    double rereads;      // how often it reads the resident operands again
    double instructions; // of one warp, at the elements
    double overhead;     // and elsewhere
    double trips;        // to memory, one after the other
    bool combines;
    double team_loads; // of partial results, likewise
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
        double loads = (double)og_divide_up(grid->team, grid->lanes * at_once);
        turn->team_loads = variant->rounds * loads;
        if (og_team_waits(variant))
            merges = 2 * merges + loads * at_once;
    }
    if (outer) {
        int64_t entries = grid->depth / grid->turns * walk->fold * walk->repeats;
        merges +=
            grid->turns * (1.5 * (double)og_divide_up(entries, grid->lanes) + variant->pack / 4.0);
    }
    turn->overhead += merges * (variant->merge_cost + 4 * variant->rounds);
}

// A table's loop is counted once in the chunk's cost, but runs for each dimension after the first.
static double chunk_instructions(const struct og_walk *walk) {
    const struct og_variant *variant = walk->variant;
    int walking = (walk->tables[OG_LOOP_TABLE].count - 2) * (8 + 5 * og_chunk_indices(variant));
    return variant->chunk_cost + walking * (variant->in_registers ? 1 : variant->passes);
}

static struct og_turn count_turn(const struct og_walk *walk, const struct og_grid *grid) {
    const struct og_variant *variant = walk->variant;
    double chunks = (double)grid->chunks;
    double kept = (double)og_divide_up(grid->slots, og_chunk_indices(variant));
    double passes = variant->in_registers ? 1 : variant->passes;

    struct og_turn turn = {
        .share = 1 / ((double)grid->tiles * (double)grid->team),
        .instructions = chunks * chunk_instructions(walk),
        .overhead = variant->tile_cost,
        .combines = variant->rounds > 0,
        .trips = (chunks - kept) * passes + (variant->asynchronous ? kept > 0 : kept),
    };
    if (kept < chunks)
        turn.rereads =
            (passes - 1) * og_most(1 - (double)(grid->slots * grid->depth) * (double)grid->team /
                                           (double)og_max(walk->counts[OG_LOOP_TABLE], 1),
                                   0);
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
    int64_t fit =
        og_occupancy(device, walk->variant, grid->block, og_shared_layout(walk, grid).bytes);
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
           price.copied_line * traffic->resident.lines +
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
        bytes *= 1 + (turn->combines ? price.drift : price.map_drift) * life +
                 (crowd->queued ? 0 : price.uneven);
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
        idle += (price.meeting * variant->rounds + price.team_load * turn->team_loads +
                 price.member * (double)grid->team) *
                (grid->early_chunks ? price.prefetched : 1);
    if (og_team_waits(variant) && (grid->team == 1 || variant->shape == OG_INNER))
        idle += price.alone * memory / crowd->together / crowd->together;
    if (variant->rounds && !og_team_waits(variant) && grid->team > 1 && crowd->queued)
        idle += price.arrival;
    return idle;
}

double og_cost(const struct og_walk *walk, const struct og_traffic *traffic,
               const struct og_grid *grid, const struct og_device *device) {
    const struct og_variant *variant = walk->variant;
    struct og_turn turn = count_turn(walk, grid);
    struct og_crowd crowd = crowd_of(walk, grid, device);
    double slots =
        turn.instructions * (variant->pack == 1 ? price.single_issue : price.packed_issue) +
        turn.overhead * price.overhead_issue;
    double block_slots = slots * grid->block / OG_WARP / OG_SCHEDULERS;
    double issue = og_most(block_slots, crowd.queued ? price.block : 0) * crowd.together;
    double times[] = {
        memory_cycles(traffic, grid, &turn, &crowd, device),
        issue,
        cache_cycles(traffic, turn.rereads) * turn.share * crowd.together,
        price.trip * turn.trips + (variant->shape == OG_OUTER ? price.spread : 0) +
            price.lone_byte * (traffic->read.bytes + traffic->written.bytes) * turn.share +
            og_most(block_slots, price.lone_instruction * slots),
    };
    double cycles =
        price.fixed + crowd.waves * (blend(times, 4) +
                                     idle_cycles(variant, grid, &turn, &crowd, times[0], issue));
    if (variant->rounds && grid->team > 1 && !og_team_waits(variant))
        cycles += price.last + price.team_load * turn.team_loads;
    return cycles;
}

double og_least_cost(const struct og_walk *walk, const struct og_traffic *traffic,
                     const struct og_grid *shape, const struct og_device *device) {
    const struct og_variant *variant = walk->variant;
    double chunks = (double)walk->counts[OG_LOOP_TABLE] / shape->depth / og_chunk_indices(variant);
    double slots = og_most(chunks, 1) * chunk_instructions(walk) *
                       (variant->pack == 1 ? price.single_issue : price.packed_issue) +
                   variant->tile_cost * price.overhead_issue;
    double times[] = {
        (read_bytes(&traffic->read) + written_bytes(&traffic->written)) / price.bandwidth,
        slots * (double)shape->tiles * shape->block / OG_WARP / OG_SCHEDULERS,
        cache_cycles(traffic, 0),
    };
    return price.fixed + blend(times, 3) / device->multiprocessors;
}
