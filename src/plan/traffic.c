// What a block's shape does to the memory: how long the runs are that it touches at once, and how
// many cache lines and sectors a warp's access is spread over.
#include "plan/planner.h"

enum { SECTOR = 32, LINE = 128, EXTENTS = 6 };

// Some positions along a dimension of one operand.
struct og_extent {
    double count;
    int64_t stride;
};

// The memory that a set of positions touches: `pieces` runs of `run` bytes.
struct og_footprint {
    double pieces, run;
    double wanted; // the bytes of a run that are elements
};

// The first `positions` of a table, along its two fastest dimensions.
static void take_extents(const struct og_dims *dims, int operand, double positions,
                         struct og_extent *extents) {
    for (int at = 0; at < 2 && at < dims->count; at++) {
        const struct og_dim *dim = &dims->items[at];
        double count = at ? positions : og_least(positions, (double)og_max(dim->extent, 1));
        extents[at] = (struct og_extent){count, og_abs(dim->strides[operand])};
        positions /= count;
    }
}

// A box of positions.
struct og_box {
    double across;   // rows or columns
    double along;    // indices of the loop
    double segments; // of each index
    double elements; // of each pack
};

static struct og_footprint footprint_of(const struct og_walk *walk, int operand,
                                        struct og_box box) {
    struct og_extent extents[EXTENTS] = {[4] = {box.segments, og_abs(walk->spacings[operand])},
                                         [5] = {box.elements, og_abs(walk->steps[operand])}};
    bool outer = walk->variant->shape == OG_OUTER;
    take_extents(&walk->tables[outer ? OG_COLUMN_TABLE : OG_ROW_TABLE], operand, box.across,
                 extents);
    take_extents(&walk->tables[OG_LOOP_TABLE], operand, box.along, extents + 2);
    int size = og_type_size(walk->space->kernel->operands[operand].type);
    struct og_footprint footprint = {1, size, size};
    for (int round = 0; round < EXTENTS; round++) {
        struct og_extent *next = extents;
        for (int at = 1; at < EXTENTS; at++)
            if (extents[at].stride < next->stride)
                next = &extents[at];
        if ((double)next->stride < footprint.run + SECTOR) {
            footprint.run += (next->count - 1) * (double)next->stride;
            footprint.wanted = og_least(footprint.wanted * og_most(next->count, 1), footprint.run);
        } else {
            footprint.pieces *= next->count;
        }
        next->stride = INT64_MAX;
    }
    return footprint;
}

// The low bits that may be set in the address at which a run of that length starts or ends.
static uint64_t run_phases(const struct og_walk *walk, int operand, double run) {
    uint64_t bits = walk->space->phases[operand] % OG_ALIGNMENT | (uint64_t)run;
    for (int table = 0; table < OG_TABLE_COUNT; table++)
        for (int at = 0; at < walk->tables[table].count; at++) {
            int64_t stride = og_abs(walk->tables[table].items[at].strides[operand]);
            if ((double)stride >= run &&
                walk->layout.tables[table].operands & og_operand_bit(operand))
                bits |= (uint64_t)stride;
        }
    return bits;
}

static void add_flow(struct og_flow *total, const struct og_flow *flow) {
    total->bytes += flow->bytes;
    total->unwanted += flow->unwanted;
    total->repeated += flow->repeated;
    total->repeated_span += flow->repeated_span;
    total->runs += flow->runs;
    total->split_sectors += flow->split_sectors;
    total->split_lines += flow->split_lines;
    total->lines += flow->lines;
    total->sectors += flow->sectors;
    total->torn += flow->torn;
}

static struct og_flow flow_of(const struct og_walk *walk, const struct og_grid *grid, int operand) {
    const struct og_variant *variant = walk->variant;
    bool outer = variant->shape == OG_OUTER;
    double indices = (double)og_max(walk->counts[OG_LOOP_TABLE], 1), segments = 1;
    if (variant->spaced)
        segments =
            og_most(og_least((double)walk->cut_extent / (double)walk->segment, variant->unroll), 1);
    double fast = og_least(outer ? grid->width : grid->lanes, OG_WARP), slow = OG_WARP / fast;
    double singly =
        walk->loose & og_operand_bit(operand) && walk->steps[operand] ? variant->pack : 1;
    struct og_footprint warp = footprint_of(
        walk, operand,
        (struct og_box){outer ? fast : slow, outer ? slow : fast, 1, variant->pack / singly});
    double chunk = og_least(indices, grid->depth * og_chunk_indices(variant));
    struct og_footprint block = footprint_of(
        walk, operand,
        (struct og_box){outer ? grid->width : grid->rows, chunk, segments, variant->pack});
    double warps = (double)grid->tiles * grid->block / OG_WARP;
    double accesses = warps * og_most(indices / grid->depth, 1) * segments * singly;
    double bytes = walk->space->bytes[operand], runs = bytes / block.wanted;
    uint64_t phases = run_phases(walk, operand, block.run);
    bool tears = run_phases(walk, operand, warp.run) % SECTOR;
    double touched = (double)grid->tiles * indices / chunk * block.pieces * block.wanted;
    // Ragged tiles make `touched` up to twice too large.
    double repeated = touched > 2 * bytes ? touched - bytes : 0;
    return (struct og_flow){.bytes = bytes,
                            .unwanted = runs * (og_most(block.run, SECTOR) - block.wanted),
                            .repeated = repeated,
                            .repeated_span = repeated * bytes,
                            .runs = runs,
                            .split_sectors = phases % SECTOR ? runs : 0,
                            .split_lines = phases % LINE ? runs : 0,
                            .lines = accesses * warp.pieces * og_most(warp.run / LINE, 1),
                            .sectors = accesses * warp.pieces * og_most(warp.run / SECTOR, 1),
                            .torn = tears ? accesses * warp.pieces : 0};
}

struct og_traffic og_traffic_of(const struct og_walk *walk, const struct og_grid *grid) {
    const struct og_space *space = walk->space;
    og_operand_set crosswise = og_crosswise_operands(space->kernel);
    og_operand_set looped = walk->layout.tables[OG_LOOP_TABLE].operands & ~walk->variant->steady;
    struct og_traffic traffic = {0};
    OG_EACH_OPERAND (i, space->memory) {
        struct og_flow flow = {.bytes = space->bytes[i]};
        if (crosswise & og_operand_bit(i)) {
            traffic.part_bytes += flow.bytes;
            continue;
        }
        if (looped & og_operand_bit(i))
            flow = flow_of(walk, grid, i);
        add_flow(space->kernel->operands[i].written ? &traffic.written : &traffic.read, &flow);
        if (walk->variant->resident & og_operand_bit(i))
            add_flow(&traffic.resident, &flow);
    }
    return traffic;
}
