// A model of how long a grid takes. A block's turn on a tile uses three things that it shares with
// its neighbours (the memory's bandwidth, the issue slots, the L1 cache), and also has to wait.
// The slowest of those sets the pace, and the others add a little.
#include "plan/planner.h"

enum { SECTOR = 32, LINE = 128 };

// Some positions along a dimension of one operand.
struct og_extent {
    double count, stride;
};

// The memory that a set of positions touches: `pieces` runs of `run` bytes.
struct og_footprint {
    double pieces, run;
};

static double least_of(double a, double b) {
    return a < b ? a : b;
}

static double most_of(double a, double b) {
    return a > b ? a : b;
}

static double log_two(int64_t power) {
    return __builtin_ctzll((uint64_t)og_power_above(power));
}

// The first `positions` of a table, along its two fastest dimensions.
static void take_extents(const struct og_dims *dims, int operand, double positions,
                         struct og_extent *extents) {
    for (int at = 0; at < 2; at++) {
        const struct og_dim *dim = &dims->items[og_min(at, dims->count - 1)];
        double count = at ? positions : least_of(positions, most_of((double)dim->extent, 1));
        extents[at] =
            (struct og_extent){at < dims->count ? count : 1, (double)og_abs(dim->strides[operand])};
        positions /= count;
    }
}

// What `across` rows or columns touch of an operand, with `along` packs each.
static struct og_footprint footprint_of(const struct og_walk *walk, int operand, double across,
                                        double along) {
    struct og_extent extents[4];
    bool outer = walk->variant->shape == OG_OUTER;
    take_extents(&walk->tables[outer ? OG_COLUMN_TABLE : OG_ROW_TABLE], operand, across, extents);
    take_extents(&walk->tables[OG_LOOP_TABLE], operand, along, extents + 2);
    int size = og_type_size(walk->space->kernel->operands[operand].type);
    struct og_footprint footprint = {1, walk->steps[operand] ? size * walk->variant->pack : size};
    for (int round = 0; round < 4; round++) {
        struct og_extent *next = extents;
        for (int at = 1; at < 4; at++)
            if (extents[at].stride < next->stride)
                next = &extents[at];
        if (next->stride < footprint.run + SECTOR)
            footprint.run += (next->count - 1) * next->stride;
        else
            footprint.pieces *= next->count;
        next->stride = 0x1p100;
    }
    return footprint;
}

// What one block does for one tile.
struct og_work {
    double reads, writes; // bytes
    double runs;          // separate pieces of memory that those lie in
    double rereads;       // bytes read again in later passes
    double lines;         // visits to the L1 cache
    double sectors;       // that stores hand to the L2 cache
    double instructions;  // of one warp
    double trips;         // to memory, one after the other
    double steps;         // of the ladder, one after the other
    double team_loads;    // of partial results, one after the other
};

static void count_operand(const struct og_walk *walk, const struct og_grid *grid, int operand,
                          struct og_work *work) {
    const struct og_variant *variant = walk->variant;
    const struct og_operand *described = &walk->space->kernel->operands[operand];
    bool outer = variant->shape == OG_OUTER;
    double turns = (double)grid->tiles * (double)grid->team,
           bytes = walk->space->bytes[operand] / turns;
    double packs = most_of((double)walk->counts[OG_LOOP_TABLE] / (double)grid->team, 1);
    double fast = least_of(outer ? grid->width : grid->lanes, OG_WARP), slow = OG_WARP / fast;
    struct og_footprint warp =
        footprint_of(walk, operand, outer ? fast : slow, outer ? slow : fast);
    double accesses = most_of(packs / grid->depth, 1) * grid->block / OG_WARP *
                      (variant->spaced ? least_of((double)walk->cut_extent / (double)walk->segment,
                                                  variant->unroll)
                                       : 1);
    double kept = least_of((double)grid->slots * grid->depth / packs, 1);
    double again = described->written || variant->in_registers ? 0 : variant->passes - 1;
    if (variant->resident & og_operand_bit(operand))
        again *= 1 - kept;
    else if (described->axes != walk->space->kernel->axes)
        again = 0;
    work->lines += accesses * (1 + again) * warp.pieces * most_of(warp.run / LINE, 1);
    if (described->written)
        work->sectors += accesses * warp.pieces * most_of(warp.run / SECTOR, 1);

    double contiguous =
        og_team_waits(variant) || grid->team == 1 ? packs : grid->depth * og_chunk_indices(variant);
    struct og_footprint block =
        footprint_of(walk, operand, outer ? grid->width : grid->rows, contiguous);
    bytes *= most_of(SECTOR / block.run, 1);
    *(described->written ? &work->writes : &work->reads) += bytes;
    work->runs += bytes * (1 + again) / most_of(block.run, SECTOR);
    work->rereads += bytes * again;
}

static void count_combining(const struct og_walk *walk, const struct og_grid *grid,
                            struct og_work *work) {
    const struct og_variant *variant = walk->variant;
    if (!variant->rounds)
        return;
    double merges = log_two(grid->lanes);
    if (grid->team > 1) {
        double loads = (double)og_divide_up(grid->team, grid->lanes);
        merges = 2 * merges + loads + 1;
        work->team_loads = variant->rounds * (variant->shape == OG_OUTER ? loads / 4 : loads);
    }
    if (variant->shape == OG_OUTER)
        merges += (double)og_divide_up(grid->depth * walk->fold * walk->repeats, grid->lanes) +
                  variant->pack / 2.0;
    work->instructions += merges * (variant->merge_cost + 4 * variant->rounds);
    work->steps = merges * variant->rounds;
}

static struct og_work count_work(const struct og_walk *walk, const struct og_grid *grid) {
    const struct og_variant *variant = walk->variant;
    const struct og_space *space = walk->space;
    og_operand_set elements = walk->layout.tables[OG_LOOP_TABLE].operands;
    og_operand_set crosswise = og_crosswise_operands(space->kernel);
    struct og_work work = {.instructions =
                               variant->tile_cost + (double)grid->chunks * variant->chunk_cost};
    OG_EACH_OPERAND (i, space->memory) {
        if (crosswise & og_operand_bit(i))
            work.writes += 2 * space->bytes[i] * (double)grid->teams / (double)grid->tiles;
        else if (elements & og_operand_bit(i))
            count_operand(walk, grid, i, &work);
        else
            work.reads += space->bytes[i] / (double)grid->tiles / (double)grid->team;
    }
    double kept = least_of((double)og_divide_up(grid->slots, og_chunk_indices(variant)),
                           (double)grid->chunks);
    double passes = variant->in_registers ? 1 : variant->passes;
    work.trips = ((double)grid->chunks - kept) * passes + (variant->asynchronous ? kept > 0 : kept);
    count_combining(walk, grid, &work);
    return work;
}

// Like the largest of some times, and more where others come near it.
static double blend(const double *times, int count) {
    double most = 1, sum = 0;
    for (int i = 0; i < count; i++)
        most = most_of(most, times[i]);
    for (int i = 0; i < count; i++) {
        double share = times[i] / most;
        sum += share * share * share;
    }
    return most * (0.76 + 0.24 * sum);
}

double og_cost(const struct og_walk *walk, const struct og_grid *grid,
               const struct og_device *device) {
    const struct og_variant *variant = walk->variant;
    struct og_work work = count_work(walk, grid);
    double blocks = (double)grid->team * (double)grid->teams, processors = device->multiprocessors;
    double fit = og_occupancy(device, variant, grid->block, og_shared_layout(walk, grid).bytes);
    double together = least_of(fit, (double)og_divide_up((int64_t)blocks, device->multiprocessors));
    double running = least_of(blocks, together * processors);
    double waves = (double)og_divide_up(grid->tiles, grid->teams) *
                   (blocks > running ? blocks / running + 0.3 : 1);
    double missed =
        grid->phased ? 1 : 1 - least_of(0.35 * device->l2_bytes / (work.rereads * running + 1), 1);
    double bytes =
        work.reads + work.writes + work.rereads * (0.25 + 0.75 * missed) + 16 * work.runs;
    double issue = work.instructions * grid->block / OG_WARP / 4;
    bool meets = variant->rounds && grid->team > 1;
    double wait =
        300 + 900 * work.trips + 40 * work.steps + 500 * work.team_loads + (meets ? 2500 : 0);
    double times[] = {
        bytes * running / processors / 13,
        issue * together * 1.1,
        (work.lines + work.sectors / 2) * together * 1.2,
        wait + bytes / 60 + most_of(issue, 3 * work.instructions),
    };
    return waves * blend(times, 4) + (grid->phased ? 4000 * variant->rounds : 0);
}
