// A model of how long a grid takes, in a multiprocessor's cycles. A block's turn on a tile uses
// three things that it shares with its neighbours (the memory, the issue slots, the L1 cache) and
// also has to wait. The slowest of those sets the pace, and the others add a little.
#include "plan/planner.h"

#include <float.h>

enum {
    COPY_INSTRUCTIONS = 12, // for each vector of a shared tile
    ENOUGH_BLOCKS = 4,      // on a multiprocessor, to cover each other as they start and end
};

const struct og_prices og_fitted_prices = {
#define OG_PRICE(name, value) .name = (value),
#include "plan/prices.def"
#undef OG_PRICE
};

// What one block does for one tile.
struct og_turn {
    double share;        // of the whole kernel's work
    double rereads;      // how often it reads the resident operands again
    double instructions; // of one warp, at the elements
    double overhead;     // and elsewhere
    double trips;        // to memory, one after the other
    double team_loads;   // of partial results, likewise
    double barriers;
    double ends; // of peeled runs, in elements
};

// How a grid's blocks lie on the device.
struct og_crowd {
    double together; // on a multiprocessor
    double running;  // on all
    bool queued;     // others start as they finish
    int64_t repeats; // the tiles of each
    double waves;
    double last; // the share of a wave that the last one is
};

static int log_two(int64_t number) { // rounded up
    return __builtin_ctzll((uint64_t)og_power_above(number));
}

static void count_combining(const struct og_nest *nest, const struct og_grid *grid,
                            struct og_turn *turn) {
    const struct og_variant *variant = nest->variant;
    const struct og_form *form = &nest->form;
    double merges = log_two(grid->lanes) + (grid->lanes > OG_WARP);
    if (grid->team > 1) {
        int at_once = og_team_loads(form);
        int lanes = og_team_lanes(form, grid);
        int64_t groups = og_team_places(grid) - grid->team;
        double loads = (double)(og_divide_up(grid->group, lanes * at_once) +
                                og_divide_up(groups, lanes * at_once));
        turn->barriers = variant->rounds * (groups ? 2 : 1);
        turn->team_loads = variant->rounds * loads;
        if (og_team_waits(variant))
            merges += (groups ? 2 : 1) * log_two(lanes) + (lanes > OG_WARP) + loads * at_once;
    }
    if (form->across_rows) {
        int64_t entries = og_batch_entries(nest, grid);
        merges +=
            grid->batches * (1.5 * (double)og_divide_up(entries, grid->lanes) + form->vector / 4.0);
    }
    turn->overhead += merges * (nest->work[OG_PER_MERGE] + 2 * variant->rounds);
}

// A block that scans waits at a barrier in each chunk. In a team it also waits for its ticket, and
// at each level of the tree, where it merges as much again.
static void count_scanning(const struct og_prices *price, const struct og_way *way,
                           struct og_turn *turn) {
    const struct og_nest *nest = way->nest;
    struct og_scan_levels levels = og_scan_levels_of(nest, way->grid);
    double steps = log_two(levels.reach / levels.pitch) * nest->work[OG_PER_STEP];
    double warps = (double)(levels.warps - 1) * nest->work[OG_PER_WARP];
    double chunks = (double)way->grid->chunks, height = (double)levels.height;
    turn->instructions += chunks * (steps + warps) + height * (steps + warps);
    turn->trips += chunks * price->scan_warp * (double)(levels.warps - 1);
    if (levels.height)
        turn->trips += price->scan_level * (1 + height);
}

// A table's loop is counted once in the chunk's cost, but runs for each dimension after the first.
static int lookup_instructions(const struct og_variant *variant, int dims) {
    const struct og_form *form = &variant->derived->form;
    return (dims - 2) * (6 + 4 * form->indices) * (form->in_registers ? 1 : variant->passes);
}

static double chunk_instructions(const struct og_nest *nest) {
    const struct og_variant *variant = nest->variant;
    const struct og_form *form = &nest->form;
    int strided = __builtin_popcountll(nest->wrapped) * form->unroll * (12 + 3 * form->vector);
    OG_EACH_BIT (i, nest->fallen_back)
        strided +=
            nest->steps[i] ? form->unroll * variant->accesses[i].count * (5 + 4 * form->vector) : 0;
    return nest->work[OG_PER_CHUNK] + strided +
           lookup_instructions(variant, nest->tables[OG_LOOP_TABLE].count);
}

static double issue_slots(const struct og_prices *price, const struct og_form *form,
                          double at_elements, double overhead) {
    double single = form->in_registers ? price->held_single_issue : price->single_issue;
    return at_elements * (form->vector == 1 ? single : price->vector_issue) + overhead;
}

static struct og_turn count_turn(const struct og_prices *price, const struct og_way *way) {
    const struct og_nest *nest = way->nest;
    const struct og_grid *grid = way->grid;
    const struct og_variant *variant = nest->variant;
    const struct og_form *form = &nest->form;
    double chunks = (double)grid->chunks;
    double kept = (double)og_resident_chunks(nest, grid);
    double passes = form->in_registers ? 1 : variant->passes;
    int64_t ends = og_divide_up(og_peel_count(nest), grid->team);
    struct og_turn turn = {
        .share = 1 / ((double)grid->tiles * (double)grid->team),
        .instructions = chunks * chunk_instructions(nest),
        .overhead = nest->work[OG_PER_TILE] + (form->panels ? price->panel_frame : 0),
        .trips = (chunks - kept) * passes * (grid->lookahead ? price->foreseen : 1) +
                 (og_fetched_chunks(nest, grid) ? 1 : kept),
        .ends = (double)ends * grid->rows,
    };
    if (og_team_polls(form)) // a thread skips the items that it lacks
        turn.instructions *=
            (double)og_divide_up(nest->counts[OG_LOOP_TABLE], grid->depth * grid->team) /
            form->unroll;
    // Only the warps that have ends spend time on them.
    double busy = (double)og_min(og_round_up(ends, OG_WARP), grid->depth) / grid->depth;
    double end_turns = (double)og_divide_up(ends, grid->depth * OG_PEEL_UNROLL);
    double singly = price->single_issue / price->vector_issue;
    turn.instructions += end_turns * busy * nest->work[OG_PER_PEEL] * singly;
    turn.trips += end_turns * passes;
    double held = (double)(grid->slots * grid->depth) * (double)grid->team;
    turn.trips += chunks * way->traffic->serial_trips;
    if (form->staged) {
        turn.trips = 2;
        turn.ends = 0;
        turn.overhead += COPY_INSTRUCTIONS * (double)og_tile_bytes(nest, grid->rows, form->staged) /
                         OG_VECTOR_BYTES / grid->block;
    }
    if (kept < chunks)
        turn.rereads =
            (passes - 1) * og_most(1 - held / (double)og_max(nest->counts[OG_LOOP_TABLE], 1), 0);
    if (form->ordered)
        count_scanning(price, way, &turn);
    if (variant->rounds)
        count_combining(nest, grid, &turn);
    return turn;
}

static struct og_crowd crowd_of(const struct og_prices *price, const struct og_way *way) {
    const struct og_grid *grid = way->grid;
    int64_t blocks = grid->team * grid->teams, multiprocessors = way->device->multiprocessors;
    int64_t together = og_min(grid->together, og_divide_up(blocks, multiprocessors));
    int64_t running = og_min(blocks, together * multiprocessors);
    struct og_crowd crowd = {(double)together,
                             (double)running,
                             blocks > running,
                             og_divide_up(grid->tiles, grid->teams),
                             (double)blocks / (double)running,
                             (double)((blocks - 1) % running + 1) / (double)running};
    if (crowd.queued)
        crowd.waves += price->ragged * ((double)og_divide_up(blocks, running) - crowd.waves);
    crowd.waves *= (double)crowd.repeats;
    return crowd;
}

static double read_bytes(const struct og_prices *price, const struct og_flow *flow) {
    return flow->bytes + price->unwanted_read * flow->unwanted + price->read_run * flow->runs +
           price->split_line * flow->split_lines;
}

// The share of the repeated reads that a cache of that many bytes has lost.
static double lost_share(const struct og_flow *read, double span) {
    return og_least(read->repeated_span / (read->repeated + 1) / span, 1);
}

// What the memory does whatever the blocks' shares are, in bytes.
static double fixed_bytes(const struct og_prices *price, const struct og_way *way) {
    const struct og_flow *read = &way->traffic->read, *written = &way->traffic->written;
    double repeat = price->repeat * lost_share(read, price->near_span) +
                    price->far_repeat * lost_share(read, way->device->l2_bytes);
    return read_bytes(price, read) + repeat * read->repeated + written->bytes +
           price->write_run * written->runs + price->split_line * written->split_lines +
           price->unwanted_write * written->unwanted +
           price->request * (written->lines + way->traffic->resident.lines);
}

static double cache_cycles(const struct og_prices *price, const struct og_traffic *traffic,
                           double rereads) {
    return price->bank * traffic->tile_cycles +
           price->line * (traffic->read.lines + rereads * traffic->resident.lines) +
           price->stored_line * traffic->written.lines +
           price->partial_sector * traffic->written.partial_sectors;
}

// A load holds a line of the L1 cache while it is under way. A copy of whole vectors holds none.
static double starved_cycles(const struct og_prices *price, const struct og_way *way,
                             const struct og_turn *turn, const struct og_crowd *crowd) {
    const struct og_traffic *traffic = way->traffic;
    double lines = traffic->read.lines + turn->rereads * traffic->resident.lines;
    if (way->nest->form.vector > 1 && og_fetched_chunks(way->nest, way->grid))
        lines -= (1 - og_least(turn->rereads, 1)) * traffic->resident.lines;
    double left =
        way->device->shared_per_multiprocessor - (double)way->grid->shared_bytes * crowd->together;
    return price->starved_line * lines * price->least_cache / (left + price->least_cache);
}

// What the caches fail to keep for a second reading, in bytes.
static double lost_bytes(const struct og_prices *price, const struct og_way *way,
                         const struct og_turn *turn, const struct og_crowd *crowd) {
    const struct og_traffic *traffic = way->traffic;
    // All that a wave moves competes for the L2 cache.
    double wave = (traffic->read.bytes + traffic->written.bytes) * turn->share * crowd->running;
    double room = way->device->l2_bytes * (crowd->queued ? price->queued_share : 1);
    double hits = og_least(room / (turn->rereads * wave + 1), 1);
    return read_bytes(price, &traffic->resident) * turn->rereads * (1 - hits * (1 - price->cached));
}

static double memory_cycles(const struct og_prices *price, const struct og_way *way,
                            const struct og_turn *turn, const struct og_crowd *crowd) {
    const struct og_traffic *traffic = way->traffic;
    double life = log_two(way->grid->chunks * crowd->repeats);
    double bytes = fixed_bytes(price, way) + lost_bytes(price, way, turn, crowd) +
                   price->drifting_write * life * traffic->written.split_sectors +
                   2 * traffic->part_bytes * (double)way->grid->teams;
    if (way->nest->form.across_rows && crowd->repeats > 1)
        bytes += price->lost_line * (traffic->read.split_lines + traffic->written.split_lines);
    // Reads alone keep their pace in any order.
    if (traffic->written.bytes > traffic->read.bytes / 10)
        bytes = (bytes + price->end * turn->ends / turn->share) *
                (1 + (way->nest->variant->rounds ? price->drift : price->map_drift) * life);
    if (og_team_waits(way->nest->variant) && !crowd->queued && crowd->repeats == 1)
        bytes *= price->one_wave;
    return bytes * turn->share * crowd->running / way->device->multiprocessors / price->bandwidth;
}

// The cube root of the sum of their cubes, by Halley's method, without the math library.
static double blend(const double *times, int count) {
    double root = 1, cubes = 0;
    for (int i = 0; i < count; i++) {
        root = og_most(root, times[i]);
        cubes += times[i] * times[i] * times[i];
    }
    for (int step = 0; step < 2; step++) {
        double cube = root * root * root;
        root *= (cube + 2 * cubes) / (2 * cube + cubes);
    }
    return root;
}

// The part of a turn for which the memory stands idle.
static double idle_cycles(const struct og_prices *price, const struct og_way *way,
                          const struct og_turn *turn, const struct og_crowd *crowd, double memory,
                          double issue) {
    const struct og_variant *variant = way->nest->variant;
    const struct og_form *form = &way->nest->form;
    const struct og_grid *grid = way->grid;
    double warps = crowd->together * grid->block / OG_WARP / OG_SCHEDULERS;
    double idle = form->staged ? issue * price->few_warps / warps : 0;
    if (!variant->rounds)
        return idle + (crowd->queued ? memory + issue : 0) * price->few_blocks *
                          og_most(1 / crowd->together - 1.0 / ENOUGH_BLOCKS, 0);
    idle += issue * (crowd->queued ? price->lone / crowd->together : price->lockstep);
    // A row in registers loads each vector of a broadcast input after it has stored the one before.
    if (form->in_registers && !form->across_rows && form->unroll > OG_EAGER_UNROLL)
        idle += price->late_trip * (form->unroll - OG_EAGER_UNROLL) / crowd->together *
                lost_share(&way->traffic->read, price->near_span);
    if (!og_team_waits(variant))
        return idle;
    if (grid->team == 1 || !form->across_rows)
        idle += price->alone * memory / crowd->together / crowd->together;
    if (form->across_rows)
        idle += price->handover * grid->batches;
    if (grid->team == 1)
        return idle;
    bool covered = grid->early_chunks || grid->teams >= OG_MANY_TEAMS;
    int64_t merged = grid->group + og_team_places(grid) - grid->team;
    // Where there is room, the next kernel's blocks find their addresses while these run.
    if (2 * crowd->together > grid->together)
        idle += price->late_start / (double)crowd->repeats;
    if (og_team_polls(form))
        return idle + price->poll * turn->barriers + price->team_load * turn->team_loads +
               price->member * (double)merged + (og_has_idle_warp(grid) ? 0 : price->busy_counter);
    double barriers = price->barrier * turn->barriers + price->team_load * turn->team_loads +
                      price->member * (double)merged + price->arrival * (double)grid->team;
    int64_t coupled = grid->team * (!form->across_rows ? grid->rows : 1);
    return idle + barriers * (covered ? price->prefetched : 1) +
           memory * price->straggler * log_two(coupled);
}

// A block keeps its place until its slowest warp ends. Ragged rows make that later, and a block of
// them starts with none of what they gather in the L1 cache.
static double uneven_cycles(const struct og_prices *price, const struct og_way *way,
                            const struct og_crowd *crowd, double latency) {
    const struct og_space *space = way->nest->space;
    og_axis_set ragged = og_ragged_axes(space->planning->binding->signature);
    if (space->kernel->axes & ragged)
        return price->cold_gather * crowd->together;
    if (way->nest->variant->rounds || !way->traffic->serial_trips)
        return 0;
    double last = ragged && !crowd->queued ? price->longest_row : 0;
    return latency * (price->slowest_warp * log_two(way->grid->block / OG_WARP) + last);
}

double og_cost(const struct og_prices *price, const struct og_way *way) {
    const struct og_variant *variant = way->nest->variant;
    const struct og_form *form = &way->nest->form;
    const struct og_grid *grid = way->grid;
    struct og_turn turn = count_turn(price, way);
    struct og_crowd crowd = crowd_of(price, way);
    double slots = issue_slots(price, &way->nest->form, turn.instructions, turn.overhead);
    double block_slots = slots * grid->block / OG_WARP / OG_SCHEDULERS;
    double issue = og_most(block_slots, crowd.queued ? price->block : 0) * crowd.together;
    double cache =
        cache_cycles(price, way->traffic, turn.rereads) + starved_cycles(price, way, &turn, &crowd);
    double trip =
        price->trip * (price->near_trip + (1 - price->near_trip) * way->traffic->freshness);
    double times[] = {
        memory_cycles(price, way, &turn, &crowd),
        issue,
        cache * turn.share * crowd.together,
        trip * turn.trips + (form->across_rows ? price->spread : 0) +
            og_most(block_slots, price->lone_instruction * slots),
    };
    double idle = idle_cycles(price, way, &turn, &crowd, times[0], issue);
    idle += uneven_cycles(price, way, &crowd, times[3]);
    double wave = blend(times, 4) + idle, cycles = price->launch + crowd.waves * wave;
    if (!crowd.queued)
        cycles += price->first_block * crowd.together;
    // A last wave has too few warps to fill the issue slots, and each of its blocks takes its time.
    cycles += price->busy_tail * og_most(issue - times[0], 0);
    cycles += price->last_wave * og_most(times[3] - crowd.last * wave, 0);
    if (variant->rounds && grid->team > 1 && !og_team_waits(variant))
        cycles += price->last + price->team_load * turn.team_loads +
                  price->arrival * og_least((double)grid->team, crowd.running);
    if (form->ordered && grid->team > 1)
        cycles += price->launch + price->ticket * (double)grid->team * (double)grid->teams;
    return cycles;
}

double og_copy_cost(const struct og_planning *planning, int param) {
    const struct og_param *tensor = &planning->binding->signature->params[param];
    double bytes = (double)og_size_of(planning, tensor->axes) * og_type_size(tensor->type);
    return og_fitted_prices.launch +
           2 * bytes / planning->device->multiprocessors / og_fitted_prices.bandwidth;
}

double og_kernel_bound(const struct og_planning *planning, const struct og_kernel *kernel) {
    const struct og_binding *binding = planning->binding;
    const struct og_prices *price = &og_fitted_prices;
    og_param_set counted[2] = {0};
    double bytes = 0;
    for (const struct og_operand *at = kernel->operands;
         at < kernel->operands + kernel->operand_count; at++) {
        if (at->source != OG_FROM_PARAM || at->indexed || !binding->params[at->index].given ||
            counted[at->written] & og_param_bit(at->index))
            continue;
        counted[at->written] |= og_param_bit(at->index);
        double own = og_type_size(at->type);
        for (int dim = 0; dim < binding->dim_count; dim++)
            if (at->axes & kernel->axes & og_axis_bit(binding->axis_of[dim]) &&
                binding->params[at->index].strides[dim])
                own *= (double)binding->extents[dim];
        bytes += own;
    }
    bytes *= og_least(price->one_wave, 1);
    return kernel->family != OG_NESTED
               ? 0
               : price->launch + bytes / price->bandwidth / planning->device->multiprocessors;
}

// The fewest threads that a variant can run with, as each row, or vector of columns, has its own.
static double least_threads(const struct og_space *space, const struct og_form *form) {
    double threads = form->across_rows ? 1.0 / form->vector : 1;
    bool leads = form->across_rows && !form->ordered;
    for (const struct og_dim *dim = space->dims.items; dim < space->dims.items + space->dims.count;
         dim++) {
        bool is_kept = form->kept & og_axis_bit(dim->axis);
        leads &= !is_kept;
        threads *= is_kept || leads ? (double)dim->extent : 1;
    }
    return form->is_map ? 0 : threads / form->tiling;
}

double og_variant_bound(const struct og_prices *price, const struct og_space *space,
                        const struct og_variant *variant) {
    const struct og_form *form = &variant->derived->form;
    const struct og_device *device = space->planning->device;
    double bytes = 0, chunks = 1.0 / (form->vector * form->tiling * form->unroll);
    OG_EACH_BIT (i, space->memory & form->used & ~form->crosswise)
        bytes += space->bytes[i];
    for (int at = 0; at < space->dims.count; at++)
        chunks *= (double)space->dims.items[at].extent;
    double threads = least_threads(space, form);
    // Rows in registers must fit a block each, or else the device all at once.
    if (form->in_registers && chunks > threads * form->tiling * OG_MAX_BLOCK &&
        (!form->has_teams ||
         chunks > (double)og_most_threads(variant, device) * device->multiprocessors))
        return DBL_MAX;
    chunks = og_team_polls(form) ? chunks : og_most(chunks, threads);
    double work[OG_FREQUENCY_COUNT] = {0};
    og_count_work(space->planning, variant, work);
    double chunk = og_most(work[OG_PER_CHUNK] + lookup_instructions(variant, 1), 0);
    double slots = issue_slots(price, form, chunks * chunk,
                               (form->in_registers ? chunks : threads) * work[OG_PER_TILE]);
    double own_slots = issue_slots(price, form, og_team_polls(form) ? 0 : chunk, work[OG_PER_TILE]);
    double times[] = {
        bytes * og_least(price->one_wave, 1) / price->bandwidth / device->multiprocessors,
        slots / OG_WARP / OG_SCHEDULERS / device->multiprocessors,
        price->trip + (form->across_rows ? price->spread : 0) + price->lone_instruction * own_slots,
    };
    return price->launch + blend(times, 3);
}

double og_least_cost(const struct og_prices *price, const struct og_way *way) {
    const struct og_nest *nest = way->nest;
    const struct og_form *form = &nest->form;
    const struct og_grid *shape = way->grid;
    double chunks = (double)nest->counts[OG_LOOP_TABLE] / shape->depth / form->indices;
    double slots =
        issue_slots(price, form, og_most(chunks, !og_team_polls(form)) * chunk_instructions(nest),
                    nest->work[OG_PER_TILE]);
    double times[] = {
        fixed_bytes(price, way) * og_least(price->one_wave, 1) / price->bandwidth,
        slots * (double)shape->tiles * shape->block / OG_WARP / OG_SCHEDULERS,
        cache_cycles(price, way->traffic, 0),
    };
    return price->launch + blend(times, 3) / way->device->multiprocessors;
}
