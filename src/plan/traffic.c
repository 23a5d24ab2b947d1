// What a block's shape does to the memory: how long the runs are that it touches at once, and how
// many cache lines and sectors a warp's access is spread over.
#include "plan/planner.h"

enum { SECTOR = 32, LINE = 128, EXTENTS = 7, BANKS = 32, BANK_BYTES = 4 };

// Some positions along a dimension of one operand.
struct og_extent {
    double count;
    int64_t stride;
};

// The memory that a set of positions touches: `pieces` runs of `run` bytes.
struct og_footprint {
    double pieces, run;
    double wanted; // the bytes of a run that are elements
    double apart;  // the pieces that do not share a cache line
};

// Where the kernel computes an operand's positions, they are taken to move as the other operands
// do. Ragged rows of single elements are taken to lie end to end, and other ones anywhere.
static int64_t guess_stride(const struct og_nest *nest, const struct og_operand *operand,
                            const struct og_dim *dim) {
    const struct og_planning *planning = nest->space->planning;
    og_axis_set ragged = operand->varies & og_ragged_axes(planning->binding->signature);
    int64_t size = og_type_size(operand->type);
    if (!ragged)
        return og_min(og_abs(dim->pace), INT32_MAX) * size;
    if (operand->axes)
        return INT32_MAX;
    return ragged & og_axis_bit(dim->axis) ? size : size * planning->ragged_extent;
}

// The first `positions` of a table, along its two fastest dimensions.
static void take_extents(const struct og_nest *nest, enum og_table table, int operand,
                         double positions, struct og_extent *extents) {
    const struct og_operand *described = &nest->space->kernel->operands[operand];
    const struct og_dims *dims = &nest->tables[table];
    for (int at = 0; at < 2 && at < dims->count; at++) {
        const struct og_dim *dim = &dims->items[at];
        double count = at ? positions : og_least(positions, (double)og_max(dim->extent, 1));
        int64_t stride = og_abs(dim->strides[operand]);
        if (described->varies & ~described->axes & og_axis_bit(dim->axis))
            stride += guess_stride(nest, described, dim);
        extents[at] = (struct og_extent){count, stride};
        positions /= count;
    }
}

// The densest of the axes that a thread runs through by itself.
static struct og_extent item_extent(const struct og_nest *nest, int operand) {
    const struct og_planning *planning = nest->space->planning;
    const struct og_operand *described = &nest->space->kernel->operands[operand];
    struct og_extent densest = {0};
    if (!described->axes && described->varies & ~nest->space->kernel->axes &
                                og_ragged_axes(planning->binding->signature))
        return (struct og_extent){(double)planning->ragged_extent, og_type_size(described->type)};
    OG_EACH_BIT (axis, described->indexed & described->varies & ~nest->space->kernel->axes) {
        int64_t stride = og_abs(og_stride_along(planning, described, axis));
        int64_t count = og_size_of(planning, og_axis_bit(axis));
        if (count && stride && (!densest.stride || stride < densest.stride))
            densest = (struct og_extent){(double)count, stride};
    }
    return densest;
}

// Keeps those that move, the densest first, and returns their number.
static int sort_extents(struct og_extent *extents) {
    int count = 0;
    for (int at = 0; at < EXTENTS; at++) {
        struct og_extent extent = extents[at];
        if (!extent.stride || extent.count == 1)
            continue;
        int to = count++;
        for (; to > 0 && extents[to - 1].stride > extent.stride; to--)
            extents[to] = extents[to - 1];
        extents[to] = extent;
    }
    return count;
}

// A box of positions.
struct og_box {
    double across;   // rows or columns
    double along;    // indices of the loop
    double segments; // of each index
    double elements; // of each vector
    bool whole_item; // and not just one access
};

static struct og_footprint footprint_of(const struct og_nest *nest, int operand,
                                        struct og_box box) {
    struct og_extent extents[EXTENTS] = {[4] = {box.segments, og_abs(nest->spacings[operand])},
                                         [5] = {box.elements, og_abs(nest->steps[operand])}};
    bool outer = nest->form.across_rows;
    take_extents(nest, outer ? OG_COLUMN_TABLE : OG_ROW_TABLE, operand, box.across, extents);
    take_extents(nest, OG_LOOP_TABLE, operand, box.along, extents + 2);
    if (nest->form.has_long_runs && !box.whole_item) // a thread's own items lie in between
        extents[2].stride *= nest->form.unroll;
    const struct og_operand *described = &nest->space->kernel->operands[operand];
    const struct og_access *access = &nest->variant->accesses[operand];
    int size = og_type_size(described->type);
    if (box.whole_item)
        extents[6] = item_extent(nest, operand);
    if (box.whole_item && described->varies & ~described->axes & nest->form.vector_axes)
        extents[5].stride += size;
    if (!box.whole_item && (access->dense || !access->along_vector))
        extents[5] = (struct og_extent){access->width, size};
    struct og_footprint footprint = {1, size, size, 1};
    int count = sort_extents(extents);
    for (const struct og_extent *next = extents; next < extents + count; next++) {
        if ((double)next->stride < footprint.run + SECTOR) {
            footprint.run += (next->count - 1) * (double)next->stride;
            footprint.wanted = og_least(footprint.wanted * og_most(next->count, 1), footprint.run);
        } else {
            footprint.pieces *= next->count;
            footprint.apart *= 1 + (next->count - 1) * og_least((double)next->stride / LINE, 1);
        }
    }
    return footprint;
}

// The low bits that may be set in the address at which a run of that length starts or ends.
static uint64_t run_phases(const struct og_nest *nest, int operand, double run) {
    uint64_t bits = nest->space->phases[operand] % OG_ALIGNMENT | (uint64_t)run;
    for (int table = 0; table < OG_TABLE_COUNT; table++)
        for (int at = 0; at < nest->tables[table].count; at++) {
            int64_t stride = og_abs(nest->tables[table].items[at].strides[operand]);
            if ((double)stride >= run &&
                nest->layout.tables[table].operands & og_operand_bit(operand))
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
    total->partial_sectors += flow->partial_sectors;
}

// Those of the deepest loops that move the operand.
static double trips_of(const struct og_nest *nest, int operand) {
    double most = 1;
    for (int i = 0; i < nest->variant->work_count; i++)
        if (nest->variant->work[i].loops & nest->space->kernel->operands[operand].varies)
            most = og_most(
                most, og_trips(nest->space->planning, nest->variant, nest->variant->work[i].loops));
    return most;
}

static struct og_flow flow_of(const struct og_nest *nest, const struct og_grid *grid, int operand,
                              double trips) {
    const struct og_form *form = &nest->form;
    bool outer = form->across_rows;
    double indices = (double)og_max(nest->counts[OG_LOOP_TABLE], 1), segments = 1;
    if (form->segmented)
        segments =
            og_most(og_least((double)nest->cut_extent / (double)nest->segment, form->unroll), 1);
    double fast = og_least(outer ? grid->width : grid->lanes, OG_WARP), slow = OG_WARP / fast;
    double singly =
        nest->fallen_back & og_operand_bit(operand) && nest->steps[operand] ? form->vector : 1;
    struct og_footprint warp = footprint_of(
        nest, operand,
        (struct og_box){outer ? fast : slow, outer ? slow : fast, 1, form->vector / singly, false});
    // Peeled rows each start at their own element, so their single loads have no line in common.
    if (nest->peeled && singly > 1 && warp.run < SECTOR)
        warp.apart = og_most(warp.apart, og_least(warp.pieces * og_least(slow, singly), OG_WARP));
    double chunk = og_least(indices, grid->depth * form->indices);
    struct og_footprint block = footprint_of(
        nest, operand,
        (struct og_box){outer ? grid->width : grid->rows, chunk, segments, form->vector, true});
    double warps = (double)grid->tiles * grid->block / OG_WARP;
    double accesses = warps * og_most(indices / grid->depth, 1) * segments * singly *
                      nest->variant->accesses[operand].count * trips;
    double bytes = nest->space->bytes[operand], runs = bytes / block.wanted;
    uint64_t phases = run_phases(nest, operand, block.run);
    bool tears = run_phases(nest, operand, warp.run) % SECTOR;
    double touched = (double)grid->tiles * indices / chunk * block.pieces * block.wanted;
    // The rows of a product's tile each have their own part of an operand.
    OG_EACH_BIT (axis, nest->space->kernel->operands[operand].axes & form->tiled_axes)
        touched *= nest->variant->rounds && trips == 1 ? og_tile_side(nest->variant, axis) : 1;
    // Ragged tiles make `touched` up to twice too large.
    double repeated = touched > 2 * bytes ? touched - bytes : 0;
    return (struct og_flow){.bytes = bytes,
                            .unwanted = runs * (og_most(block.run, SECTOR) - block.wanted),
                            .repeated = repeated,
                            .repeated_span = repeated * bytes,
                            .runs = runs,
                            .split_sectors = phases % SECTOR ? runs : 0,
                            .split_lines = phases % LINE ? runs : 0,
                            .lines = accesses * warp.apart * og_most(warp.run / LINE, 1),
                            .sectors = accesses * warp.pieces * og_most(warp.run / SECTOR, 1),
                            .partial_sectors = tears ? accesses * warp.apart : 0};
}

// Whether two operands have the same flow, as an input and an output of one shape often do.
static bool flow_alike(const struct og_nest *nest, int a, int b) {
    const struct og_space *space = nest->space;
    const struct og_operand *x = &space->kernel->operands[a], *y = &space->kernel->operands[b];
    const struct og_access *p = &nest->variant->accesses[a], *q = &nest->variant->accesses[b];
    bool alike = x->varies == y->varies && x->axes == y->axes && x->type == y->type &&
                 !(x->indexed | y->indexed | p->dense | q->dense) && p->width == q->width &&
                 p->count == q->count && p->along_vector == q->along_vector &&
                 !((nest->fallen_back >> a ^ nest->fallen_back >> b) & 1) &&
                 (space->phases[a] - space->phases[b]) % OG_ALIGNMENT == 0;
    for (int at = 0; at < space->dims.count && alike; at++)
        alike = space->dims.items[at].strides[a] == space->dims.items[at].strides[b];
    return alike;
}

struct og_flows {
    og_operand_set known;
    struct og_flow of[OG_MAX_OPERANDS];
};

static struct og_flow find_flow(const struct og_nest *nest, const struct og_grid *grid, int operand,
                                double trips, struct og_flows *flows) {
    OG_EACH_BIT (i, flows->known)
        if (flow_alike(nest, i, operand))
            return flows->of[i];
    flows->known |= og_operand_bit(operand);
    return flows->of[operand] = flow_of(nest, grid, operand, trips);
}

// ---- Shared tiles

// The turns that a warp's access to a tile takes. Each has a word of every bank, for the lanes that
// could fill it.
static int bank_turns(const struct og_grid *grid, int64_t row_step, int64_t lane_step, int bytes) {
    int unit = (int)og_max(bytes, BANK_BYTES), places = BANKS * BANK_BYTES / unit;
    int64_t last[BANKS];
    int words[BANKS] = {0}, most = 0;
    for (int lane = 0; lane < places; lane++) {
        int64_t word = (lane / grid->lanes * row_step + lane % grid->lanes * lane_step) / unit;
        int bank = (int)(word % places);
        words[bank] += !words[bank] || last[bank] != word;
        last[bank] = word;
        most = words[bank] > most ? words[bank] : most;
    }
    return most * OG_WARP / places;
}

static struct og_flow staged_flow(const struct og_nest *nest, const struct og_grid *grid,
                                  int operand, double *tile_cycles) {
    const struct og_operand *described = &nest->space->kernel->operands[operand];
    struct og_tile_slot slot = og_tile_slot_of(nest, grid->rows, operand);
    double bytes = nest->space->bytes[operand];
    double runs = (double)grid->tiles * (slot.runs + slot.runs_per_row * (double)grid->rows);
    uint32_t run = slot.run_bytes + slot.run_bytes_per_row * (uint32_t)grid->rows;
    uint32_t phases = run | (uint32_t)slot.run_stride | slot.has_ends;
    double accesses = (double)grid->tiles * grid->block / OG_WARP * nest->form.unroll *
                      (double)og_divide_up(nest->counts[OG_LOOP_TABLE], grid->lanes);
    int vector = nest->form.vector,
        width = nest->fallen_back & og_operand_bit(operand) ? 1 : vector;
    *tile_cycles += accesses * (described->written ? 1 : nest->variant->passes) * vector / width *
                    bank_turns(grid, slot.row_step, vector * og_element_step(nest, &slot, operand),
                               width * og_type_size(described->type));
    return (struct og_flow){.bytes = bytes,
                            .unwanted = runs * og_most(SECTOR - (double)run, 0),
                            .runs = runs,
                            .split_sectors = phases % SECTOR ? runs : 0,
                            .split_lines = phases % LINE ? runs : 0,
                            .lines = og_most(bytes / LINE, runs) + 2 * runs * slot.has_ends,
                            .sectors = bytes / SECTOR,
                            .partial_sectors = 2 * runs * slot.has_ends};
}

// ---- The whole

struct og_traffic og_traffic_of(const struct og_nest *nest, const struct og_grid *grid) {
    const struct og_space *space = nest->space;
    const struct og_form *form = &nest->form;
    struct og_traffic traffic = {0};
    struct og_flows flows;
    flows.known = 0;
    OG_EACH_BIT (i, space->memory & form->used) {
        struct og_flow flow = {.bytes = space->bytes[i]};
        double trips = trips_of(nest, i);
        if (form->crosswise & og_operand_bit(i)) {
            traffic.part_bytes += flow.bytes / (double)og_sheet_count(nest);
            continue;
        }
        if (form->staged & og_operand_bit(i))
            flow = staged_flow(nest, grid, i, &traffic.tile_cycles);
        else if (form->elements & ~form->invariant & og_operand_bit(i) || trips > 1)
            flow = find_flow(nest, grid, i, trips, &flows);
        if (trips > 1) // only a trip that finds new sectors goes as far as the memory
            traffic.serial_trips = og_most(traffic.serial_trips,
                                           trips * og_least(flow.bytes / SECTOR / flow.sectors, 1));
        if (!space->kernel->operands[i].written && flow.lines)
            traffic.freshness =
                og_most(traffic.freshness, flow.bytes / (flow.bytes + flow.repeated));
        add_flow(space->kernel->operands[i].written ? &traffic.written : &traffic.read, &flow);
        if (form->resident & og_operand_bit(i))
            add_flow(&traffic.resident, &flow);
    }
    return traffic;
}
