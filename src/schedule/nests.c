// Lists the nests that a kernel is built for. Only what changes the inner loop is one, since each
// costs file size; the planner chooses the rest. The emitter may unroll less, or drop a nest.
#include "schedule/lister.h"

#include "abi/kernel_codec.h"
#include "abi/params.h"
#include "ir/graph.h"

enum {
    VECTOR_UNROLL = 4, // 64 bytes of each operand in flight for each thread
    SCALAR_UNROLL = 16,
    STAGED_UNROLL = 8,
    HELD_VECTORS = 14, // of all the inputs
    STAGED_VECTORS = 2,
    MOST_NODES = 9000,
    MOST_HELD = 100,
};

#define OMISSION_SAVING 0.2 // the share of the work that omitting outputs must save

struct nest general_nest(const struct kernel *kernel) {
    return (struct nest){
        .kept = kernel->kept, .general = true, .vector = 1, .unroll = 1, .tiling = 1};
}

// ---- Bodies

struct body *try_nest(struct lister *l, struct nest nest) {
    struct kernel *kernel = l->kernel;
    int operands = kernel->operands.count, uniforms = kernel->uniforms.count;
    struct body *body = lower_kernel(l->arena, l->schedule, kernel, &nest, MOST_NODES);
    if (!body->is_at_odds && body->nodes.count <= MOST_NODES &&
        kernel->operands.count <= OG_MAX_OPERANDS &&
        (!nest.vector_axes || possible_vector_axes(body)) &&
        kernel->uniforms.count <= OG_MOST_UNIFORMS &&
        (kernel->operands.count + kernel->uniforms.count == operands + uniforms ||
         parameter_bytes(kernel->general, true) <= OG_MAX_PARAM_BYTES))
        return body;
    kernel->operands.count = kernel->operand_spans.count = operands;
    kernel->uniforms.count = uniforms;
    return NULL;
}

static void add_body(struct lister *l, struct body *body) {
    if (!body)
        return;
    struct nest *nest = &body->nest;
    body->priority = priority_of(l, nest);
    int share = l->item * nest->tiling;
    bool has_one = l->has_loops && !(l->kernel->scan_loop && nest->vector == 1);
    if (!nest->in_registers)
        nest->unroll = has_one || share > nest->unroll ? 1 : nest->unroll / share;
    while (nest->unroll & (nest->unroll - 1) && !nest->in_registers)
        nest->unroll--;
    VECTOR_PUSH(l->arena, l->bodies.list, body);
}

// Peeled runs take much code, and gain little where elements are wide.
static struct body *lower_nest(struct lister *l, struct nest nest) {
    const struct kernel *kernel = l->kernel;
    nest.tiling = 1;
    nest.wide |= nest.vector > 1;
    nest.pairs_bytes = l->pairs_bytes;
    nest.omits = l->omits;
    nest.small_scalars = l->small_scalars;
    nest.vector_axes = nest.vector > 1 ? nest.vector_axes : 0;
    nest.anchored = nest.vector_axes & l->moving && __builtin_popcount(nest.vector_axes) == 1 &&
                    !has_group(l->schedule, nest.vector_axes) && !nest.across_rows;
    nest.peels = nest.vector > 2 && !nest.in_registers && !nest.across_rows &&
                 !kernel->has_siblings && kernel->axes != nest.kept && !nest.anchored &&
                 !kernel->group_axes && !kernel->scans.count && !l->has_loops && !l->pairs_bytes;
    struct body *body = try_nest(l, nest);
    if (!nest.peels || (body && can_peel(body) && find_leader(body) != OG_NONE))
        return body;
    nest.peels = false;
    return try_nest(l, nest);
}

static struct nest looped(const struct lister *l, og_axis_set kept, og_axis_set along, int vector) {
    int singles = l->vector > 2 ? SCALAR_UNROLL : SCALAR_UNROLL / 2;
    int unroll = vector > 1 || ends_crosswise_sums(l) ? VECTOR_UNROLL : singles;
    return (struct nest){.kept = kept, .vector = vector, .unroll = unroll, .vector_axes = along};
}

static void add(struct lister *l, struct nest nest) {
    add_body(l, lower_nest(l, nest));
}

// A tile along a batch shares the loads of the large tensor, so it needs more items in flight.
static void add_batched(struct lister *l, struct body *body) {
    if (body)
        body->nest.unroll *= body->nest.second_bits ? body->nest.tiling / 2 : body->nest.tiling;
    add_body(l, body);
}

// With `both`, the nest is listed without a tile too.
static void add_tiled(struct lister *l, struct nest nest, og_axis_set candidates, bool both) {
    struct body *body = lower_nest(l, nest);
    bool is_product = l->kernel->reductions.count && (nest.vector > 1 || nest.wide) &&
                      (l->shares_elements || nest.across_rows);
    struct tiles tiles = {0};
    if (body && (!l->is_regular || is_product))
        tiles = find_tiles(l, body, candidates);
    (is_product && nest.across_rows ? add_batched : add_body)(l, grow_tile(l, tiles.best));
    if (is_product && !l->has_loops && !nest.across_rows) { // either axis may be a batch, or 1
        add_batched(l, grow_tile(l, tiles.rival));
        add_batched(l, grow_tile(l, cross_tiles(l, tiles)));
    }
    if (both || !tiles.best)
        add_body(l, body);
}

static struct nest across_rows(const struct lister *l, og_axis_set kept, int vector) {
    struct nest nest = looped(l, kept, l->kernel->axes & ~(l->moving & ~kept), vector);
    nest.across_rows = true;
    return nest;
}

static void add_across_rows(struct lister *l, og_axis_set kept, int vector) {
    struct nest nest = across_rows(l, kept, vector);
    nest.is_fallback = ends_crosswise_sums(l);
    if (kept && !l->has_loops)
        add(l, nest);
}

// A thread holds its columns' values, such as a filter's weights, and so takes fewer if they are
// many.
static void add_holding_columns(struct lister *l, og_axis_set kept) {
    const struct body *body = kept && !l->has_loops ? lower_nest(l, across_rows(l, kept, 1)) : NULL;
    int held = 0, vector = l->vector;
    for (int id = 0; body && id < body->nodes.count; id++)
        held += body->nodes.items[id]->kind == NODE_COLUMN;
    while (vector > 1 && held * vector > MOST_HELD)
        vector /= 2;
    if (body)
        add_tiled(l, across_rows(l, kept, vector), l->moving, false);
}

static bool is_wide(const struct body *body) {
    for (int i = 0; i < body->kernel->operands.count; i++)
        if (body->accesses[i].width > 1)
            return true;
    return false;
}

// Single elements, for any layout. Adjacent threads keep to the innermost axis, where they can.
static void add_scalar(struct lister *l, og_axis_set kept, og_axis_set candidates, bool wide) {
    struct nest nest = looped(l, kept, 0, 1);
    candidates &= candidates == l->innermost ? candidates : ~l->innermost;
    nest.wide = true;
    const struct body *body = wide && !l->is_regular ? lower_nest(l, nest) : NULL;
    if (body && is_wide(body)) // Adjacent threads store adjacent records only without a tile.
        add_tiled(l, nest, candidates,
                  l->vector == 1 && l->item > 1 && !l->kernel->reductions.count);
    nest.wide = false;
    add_tiled(l, nest, candidates, !l->small_scalars);
    if (l->small_scalars) { // this one serves any scalars
        l->small_scalars = 0;
        add(l, nest);
    }
}

static void add_in_registers(struct lister *l, og_axis_set kept, og_axis_set along, int vector,
                             int elements) {
    struct nest nest = {kept, .in_registers = true, .vector = vector, .vector_axes = along};
    nest.unroll = elements / vector / l->item;
    nest.unroll = nest.unroll > MAX_UNROLL ? MAX_UNROLL : nest.unroll;
    nest.wide = l->vector == 1;
    nest.is_rigid = true;
    for (int i = 0; i < l->bodies.list.count; i++) {
        const struct nest *listed = &l->bodies.list.items[i]->nest;
        if (listed->in_registers && listed->vector == vector && listed->unroll <= nest.unroll &&
            listed->pairs_bytes == l->pairs_bytes)
            return;
    }
    if (nest.unroll && !l->has_loops)
        add(l, nest);
}

// Shared tiles serve layouts that have no vectors in common: odd rows, and transposes.
static void add_staged(struct lister *l, og_axis_set kept) {
    struct nest nest = {kept, .staged = true, .vector = 1, .unroll = STAGED_UNROLL};
    if (l->vector > 2) {
        nest.vector = l->vector;
        nest.unroll = STAGED_VECTORS;
        nest.vector_axes = l->kernel->axes & ~kept;
    }
    bool has_rows = kept || __builtin_popcount(l->kernel->axes) > 1 ||
                    (!l->kernel->reductions.count && has_group(l->schedule, l->kernel->axes));
    if (l->is_regular && has_rows && !l->kernel->is_sealed && l->whole > !kept &&
        (!l->kernel->has_siblings || l->kernel->transposes) &&
        (kept || !l->kernel->reductions.count))
        add(l, nest);
}

// ---- Maps

// The axes of a map's smallest broadcast input. Keeping them makes rows, along which that input and
// all that follows from it is computed once.
static og_axis_set broadcast_axes(const struct kernel *kernel) {
    og_axis_set best = 0;
    for (int i = 0; i < kernel->operands.count; i++) {
        og_axis_set axes = kernel->operands.items[i].varies & kernel->axes;
        if (kernel->operands.items[i].source != OG_FROM_POSITION && axes && axes != kernel->axes &&
            (!best || __builtin_popcount(axes) < __builtin_popcount(best)))
            best = axes;
    }
    return best;
}

static bool fills_vector(const struct lister *l, og_axis_set axes) {
    int64_t size = fixed_size(l->schedule, axes);
    return l->vector > 1 && axes && (size == OG_NONE || size >= l->vector);
}

static void list_for_regular_map(struct lister *l) {
    og_axis_set axes = l->kernel->axes, kept = broadcast_axes(l->kernel);
    add(l, looped(l, 0, axes, l->vector));
    if (kept && fills_vector(l, axes & ~kept))
        add(l, looped(l, kept, axes & ~kept, l->vector));
    add_across_rows(l, kept, l->vector);
    if (l->vector > 1)
        add_across_rows(l, kept, 1);
    add_staged(l, 0);
}

// Whether a small input, such as a row's weights, lies in vectors along a loop of unknown extent.
// Other extents, such as 2 experts for each token, would then cost the large tensors their vectors.
static bool needs_whole_trips(const struct lister *l, const struct body *body) {
    for (int i = 0; i < l->kernel->operands.count; i++)
        if (!(l->kernel->operands.items[i].varies & body->nest.vector_axes) &&
            body->accesses[i].width > 1 &&
            fixed_size(l->schedule, body->accesses[i].dense) == OG_NONE)
            return true;
    return false;
}

static void add_with_single_trips(struct lister *l, struct nest nest) {
    const struct body *body = l->has_loops ? lower_nest(l, nest) : NULL;
    nest.loops_singly = true;
    if (body && needs_whole_trips(l, body))
        add(l, nest);
}

// The layout as declared, and then those in which an axis that is read as it comes is the fastest,
// as channels are in an image.
static void list_for_irregular_map(struct lister *l) {
    og_axis_set axes = l->kernel->axes, others = axes & ~l->moving & ~l->innermost;
    bool is_moving = l->innermost & l->moving;
    if (l->innermost & l->ragged) // each element would have a loop of its own
        return;
    if (fills_vector(l, l->innermost)) {
        add_tiled(l, looped(l, 0, l->innermost, l->vector), axes, true);
        add_with_single_trips(l, looped(l, 0, l->innermost, l->vector));
    }
    if (is_moving && l->vector == MOST_IN_VECTOR)
        add_tiled(l, looped(l, 0, l->innermost, l->vector / 2), axes, false);
    if (!fills_vector(l, others) || __builtin_popcount(axes) < (is_moving ? 3 : 4) ||
        !(is_moving || l->splits_innermost))
        return;
    add_tiled(l, looped(l, 0, others, l->vector), axes, false);
    if (is_moving && !(broadcast_axes(l->kernel) & l->moving))
        add_holding_columns(l, broadcast_axes(l->kernel));
}

// Whether leaving the optional outputs out spares much work, as the positions of a pool's maxima
// do.
static bool is_worth_omitting(struct lister *l) {
    int optional = 0;
    for (int i = 0; i < l->kernel->stores.count; i++)
        optional += is_optional(l->schedule, &l->kernel->stores.items[i]);
    if (l->is_regular || !optional || optional == l->kernel->stores.count || l->kernel->looped)
        return false;
    struct nest nest = general_nest(l->kernel);
    nest.omits = true;
    const struct body *less = try_nest(l, nest);
    return less && work_in(less) < (1 - OMISSION_SAVING) * work_in(l->kernel->general);
}

static void list_for_map(struct lister *l) {
    const struct kernel *kernel = l->kernel;
    l->omits = is_worth_omitting(l);
    if (l->omits) {
        int vector = l->vector;
        measure_tensors(l);
        list_for_irregular_map(l);
        l->vector = vector;
        add_tiled(l, looped(l, 0, 0, 1), kernel->axes & ~l->innermost, false);
    }
    l->omits = false;
    (l->is_regular ? list_for_regular_map : list_for_irregular_map)(l);
    add_scalar(l, 0, kernel->axes, true);
    if (!kernel->rereads || kernel->row_axes == kernel->axes)
        return;
    if (l->vector > 1 && l->innermost & ~kernel->row_axes)
        add_in_registers(l, kernel->row_axes, l->innermost, l->vector, 2 * l->vector * l->item);
    add_in_registers(l, kernel->row_axes, 0, 1, SCALAR_UNROLL / 2);
}

// ---- Reductions

// Costly elements gain most from being computed once, though fewer of them fit in a chunk.
static void let_last_shrink(struct lister *l) {
    if (l->bodies.list.count)
        l->bodies.list.items[l->bodies.list.count - 1]->nest.is_rigid = false;
}

// Short rows stay in registers. Crosswise sums take half of those, and a row that is read once
// gains only if it is shorter than a loop's chunk.
static void list_in_registers(struct lister *l, og_axis_set along) {
    const struct kernel *kernel = l->kernel;
    og_axis_set kept = kernel->kept;
    bool has_singles = !kernel->group_axes && l->vector > 1;
    if (kernel->crosswise.count) {
        for (int elements = l->vector > 2 ? 24 : 16; elements > 0; elements -= 8) {
            add_in_registers(l, kept, along, l->vector, elements);
            if (has_singles && elements <= SCALAR_UNROLL)
                add_in_registers(l, kept, 0, 1, elements);
        }
    } else if (plan_rounds(l->arena, l->schedule, kernel, false).passes > 1) {
        int most = l->vector * l->item > 2 ? 32 : 16;
        for (int quarters = 4; quarters >= (kernel->has_siblings ? 4 : 2); quarters--)
            add_in_registers(l, kept, along, l->vector, most * quarters / 4);
        let_last_shrink(l);
        if (has_singles)
            add_in_registers(l, kept, 0, 1, SCALAR_UNROLL);
        let_last_shrink(l);
        for (int share = 2; has_singles && !kernel->has_siblings && share <= 4; share *= 2)
            add_in_registers(l, kept, 0, 1, SCALAR_UNROLL / share);
    } else if (kept && !kernel->has_siblings && !kernel->group_axes && !l->moving) {
        add_in_registers(l, kept, 0, 1, SCALAR_UNROLL / 2);
    }
}

// A team holds small images in registers, with their channels as columns. It polls for its results,
// which needs a bit pattern that they never have, and only floats have one to spare.
static void add_held(struct lister *l) {
    const struct kernel *kernel = l->kernel;
    const struct body *general = kernel->general;
    bool suits = l->is_regular && l->vector > 1 && l->item == 1 && kernel->kept &&
                 !kernel->has_siblings && !kernel->rereads &&
                 general->rounds.passes > general->rounds.count &&
                 __builtin_popcount(kernel->axes & ~kernel->kept) > 1;
    for (int i = 0; i < general->reducers.count; i++) {
        const struct fold *fold = general->reducers.items[i]->fold;
        suits &= fold->terms.nodes[0]->type == OPGEN_F32 && !fold->definition &&
                 !ir_gives_position(fold->kind);
    }
    int inputs = 0;
    for (int i = 0; i < kernel->operands.count; i++)
        inputs +=
            !kernel->operands.items[i].written && kernel->operands.items[i].axes == kernel->axes;
    if (suits && inputs && inputs <= HELD_VECTORS / VECTOR_UNROLL)
        add(l, (struct nest){kernel->kept, .across_rows = true, .in_registers = true,
                             .vector = l->vector, .spaced = true, .unroll = HELD_VECTORS / inputs,
                             .vector_axes = kernel->axes});
}

// Where an operand changes within a row but not along its innermost axis, as a group norm's weight
// does, vectors keep to that axis. Each then needs one value of the operand.
static og_axis_set run_axes(const struct lister *l, og_axis_set along) {
    for (int i = 0; i < l->kernel->operands.count && along & l->innermost; i++) {
        og_axis_set varies = l->kernel->operands.items[i].varies;
        if (varies & along && !(varies & l->innermost))
            return l->innermost;
    }
    return along;
}

// In a product, some tensor lacks the axis that the columns lie along. If vectors keep to that
// axis, one load of that tensor serves a whole vector.
static void add_columns(struct lister *l, og_axis_set candidates) {
    og_axis_set kept = l->kernel->kept, columns = l->columns & ~l->moving;
    struct nest nest = across_rows(l, kept, l->vector);
    bool is_product = columns && !l->kernel->adds_parts && !l->whole && l->item == 1;
    bool is_free = kept && !is_product && !(l->innermost & l->moving);
    struct body *body = is_free ? lower_nest(l, nest) : NULL;
    if (is_product || (columns && is_free && !(body && possible_vector_axes(body) & columns))) {
        nest.vector_axes = columns;
        add_tiled(l, nest, candidates, true);
    } else {
        add_body(l, body);
    }
}

static void list_for_reduction(struct lister *l) {
    const struct kernel *kernel = l->kernel;
    og_axis_set kept = kernel->kept, along = kernel->axes & ~kept;
    if (kernel->group_axes)
        along = kernel->group_axes;
    else if (!l->is_regular && along & l->innermost)
        along = l->innermost;
    list_in_registers(l, along);
    if (kernel->crosswise.count)
        return;
    og_axis_set candidates = kernel->general->rounds.passes == 1 ? kept : 0;
    bool is_window = l->moving & ~kept && !(along & l->innermost); // no vector runs along it
    if (!kernel->adds_parts && l->vector > 1 && !is_window)
        add_tiled(l, looped(l, kept, run_axes(l, along), l->vector), candidates, true);
    if (kernel->group_axes)
        return;
    if (!kernel->adds_parts || l->schedule->method)
        add_scalar(l, kept, candidates,
                   l->vector == 1 || l->has_loops || folds_in_thread(kernel->general));
    if (l->vector > 1 && !l->has_loops)
        add_columns(l, candidates);
    if (kernel->adds_parts || !kernel->has_siblings)
        add_across_rows(l, kept, 1);
    add_held(l);
    add_staged(l, kept);
}

// An extent that may need 64 bits leaves only the general nest.
static void list_for_ragged(struct lister *l) {
    struct body *narrow = lower_nest(l, looped(l, l->kernel->kept, 0, 1));
    if (narrow && narrow->row_extent->type == OPGEN_I32) {
        narrow->nest.unroll = 2 * VECTOR_UNROLL;
        add_body(l, narrow);
    }
    l->kernel->general->nest.unroll = VECTOR_UNROLL;
    add_body(l, l->kernel->general);
}

// ---- Scans

static void list_for_scans(struct lister *l) {
    const struct kernel *kernel = l->kernel;
    og_axis_set scanned = kernel->axes & ~kernel->kept;
    struct nest nest = {kernel->kept, .spaced = true, .vector = l->vector, .unroll = VECTOR_UNROLL};
    nest.vector_axes = !l->is_regular && scanned & l->innermost ? l->innermost : scanned;
    // Each trip of a loop scans a vector among the lanes, which a longer one does less often.
    if (kernel->scan_loop && l->vector > 2)
        nest.vector = MOST_IN_VECTOR;
    // A team's member holds one chunk while it waits for the others, so it gains from a long one.
    struct nest longer = nest;
    longer.unroll *= 2;
    longer.is_rigid = true;
    if (l->vector > 1 && !kernel->reductions.count && l->is_regular)
        add(l, longer);
    if (l->vector > 1)
        add(l, nest);
    nest.vector = 1;
    nest.unroll = kernel->scan_loop ? MOST_IN_VECTOR : SCALAR_UNROLL;
    add(l, nest);
    if (kernel->is_essential && (kernel->list.count > 1 || has_group(l->schedule, scanned)))
        add(l, (struct nest){kernel->kept, .vector = 1, .unroll = SCALAR_UNROLL / 4});
    if (l->has_loops || !kernel->kept)
        return;
    nest.across_rows = true;
    add(l, nest);
    // Each column has its own states, which take more registers than its elements do.
    int columns = kernel->scans.count == 1 && kernel->scans.items[0]->operand_count == 1 ? 4 : 2;
    nest.vector = l->vector < columns ? l->vector : columns;
    nest.vector_axes = kernel->axes & ~(l->moving & scanned);
    nest.unroll = 2 * SCALAR_UNROLL / columns;
    if (l->vector > 1)
        add(l, nest);
}

// ---- Scatters

// Each row has a loop of its own, whose extent is worked out once. The cost model cannot know
// those extents, so it gets no say between vectors and single elements.
static void list_for_runs(struct lister *l) {
    og_axis_set axes = l->kernel->axes;
    og_axis_set row = row_axes_of_scatters(l->kernel) & ~l->ragged;
    struct nest nest = looped(l, axes & ~row, row, l->vector);
    nest.tiling = 1;
    nest.wide = true;
    if (fills_vector(l, row))
        add_body(l, try_nest(l, nest));
    nest = (struct nest){row ? nest.kept : 0, .vector = 1, .unroll = 1, .tiling = 1};
    nest.is_fallback = true;
    add_body(l, try_nest(l, nest));
}

// A vector lies along a row, which has one key, or else along the keys. Atomics gain from many
// threads with adjacent addresses, and bins, which leave room for few, from many loads in each.
static void list_for_scatter(struct lister *l) {
    const struct kernel *kernel = l->kernel;
    og_axis_set row = row_axes_of_scatters(kernel);
    bool is_atomic = kernel->scatter == OG_SCATTER_TO_MEMORY && shares_addresses(kernel);
    struct nest nests[] = {looped(l, kernel->kept, row, l->vector),
                           looped(l, kernel->kept, kernel->axes, l->vector),
                           looped(l, kernel->kept, 0, 1)};
    bool wanted[] = {fills_vector(l, row) && !is_atomic,
                     row != kernel->axes && l->vector > 1 && l->whole && !l->has_loops &&
                         kernel->scatter == OG_SCATTER_TO_BINS &&
                         (!row || has_group(l->schedule, row)),
                     !kernel->kept && kernel->axes};
    for (int i = 0; i < COUNT_OF(nests); i++) {
        nests[i].tiling = 1;
        nests[i].wide = nests[i].vector > 1;
        nests[i].in_registers = nests[i].is_rigid = kernel->kept;
        nests[i].unroll = kernel->kept || is_atomic || !row ? 1 : VECTOR_UNROLL;
        if (kernel->scatter == OG_SCATTER_TO_BINS)
            nests[i].unroll = nests[i].wide ? VECTOR_UNROLL : 2 * VECTOR_UNROLL;
        if (wanted[i])
            add_body(l, try_nest(l, nests[i]));
    }
}

// ---- Any kernel

static void list_for_records(struct lister *l) {
    const struct kernel *kernel = l->kernel;
    l->pairs_bytes = true;
    l->is_regular = false;
    if (!l->has_records || !fills_vector(l, l->innermost & ~kernel->kept) || kernel->group_axes ||
        kernel->crosswise.count)
        return;
    // The pairs that a warp stores at once should be adjacent, or each takes a sector's time.
    if (kernel->general->rounds.passes > 1)
        add_in_registers(l, kernel->kept, l->innermost, 2, l->vector * l->item);
    else
        add_tiled(l, looped(l, kernel->kept, l->innermost, l->vector),
                  kernel->reductions.count ? kernel->kept : kernel->axes, false);
}

struct bodies list_bodies(struct arena *arena, const struct schedule *schedule,
                          struct kernel *kernel) {
    struct lister l = {arena, schedule, kernel, .item = 1};
    find_traits(&l);
    if (kernel->general->row_extent) {
        list_for_ragged(&l);
        return l.bodies;
    }
    if (goes_along_runs(kernel))
        list_for_runs(&l);
    else if (kernel->scatter)
        list_for_scatter(&l);
    else if (kernel->scans.count)
        list_for_scans(&l);
    else if (kernel->reductions.count)
        list_for_reduction(&l);
    else if (kernel->axes)
        list_for_map(&l);
    if (!kernel->scans.count && !kernel->scatter)
        list_for_records(&l);
    if (kernel->is_essential || !kernel->axes)
        VECTOR_PUSH(arena, l.bodies.list, kernel->general);
    return l.bodies;
}
