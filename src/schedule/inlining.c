// Chooses the reductions that a thread does by itself, and their loops. The choice holds for all of
// a strategy's kernels and variants, so that a value has the same bits wherever it is computed.
#include "ir/graph.h"
#include "schedule/schedule.h"

enum {
    MOST_UNROLLED = 128,
    INNER_FACTOR = 4,  // keeps several loads in flight, and makes a vector of f32
    RAGGED_FACTOR = 8, // a long row keeps its thread for longer than the others take in all
    REREAD_SHIFT = 5,  // the caches keep rows of up to 32 for a thread that reads them again
    OUTER_FACTOR = 8,  // shares an inner loop's loads among that many results
};

// What the reductions in a thread that lead to a value come to.
struct nesting {
    int depth;         // of their loops
    og_axis_set loops; // the axes along which their results vary
};

static bool is_too_large(const struct schedule *schedule, const struct ir_value *value) {
    return is_oversized(schedule->signature, value->axes & ~schedule->unrolled);
}

static bool is_small(const struct schedule *schedule, og_axis_set axes) {
    int64_t size = fixed_size(schedule, axes);
    return size > 0 && size <= MOST_UNROLLED;
}

// Whether the lanes of a row can share a ragged reduction: they need its extent as they start.
static bool can_share_ragged(const struct schedule *schedule, const struct ir_value *reduction) {
    const struct ir_value *index = ir_ragged_index(&schedule->graph, reduction->list.axes[0]);
    if (!index || is_too_large(schedule, reduction) || index->axes & schedule->unrolled ||
        reduction->axes & og_ragged_axes(schedule->signature))
        return false;
    bool *needed = new_value_set(schedule);
    needed[index->id] = true;
    for (int id = index->id; id >= 0; id--) {
        const struct ir_value *value = schedule->graph.values.items[id];
        if (needed[id] && value->kind >= IR_REDUCE)
            return false;
        for (int i = 0; i < value->operand_count && needed[id]; i++)
            needed[value->operands[i]->id] = true;
    }
    return true;
}

static bool is_inlined(const struct schedule *schedule, const struct ir_value *reduction,
                       enum inlining inlining, og_axis_set windows, bool is_inner) {
    og_axis_set listed = ir_axis_set(&reduction->list), removed = listed & ~schedule->unrolled;
    og_axis_set ragged = og_ragged_axes(schedule->signature);
    if (reduction->is_compared && !has_group(schedule, removed)) // a thread has one order of terms
        return true;
    if (inlining == INLINE_OVERSIZED && removed & ragged && can_share_ragged(schedule, reduction))
        return false;
    if (!(removed & ~schedule->compared) && is_too_large(schedule, reduction->operands[0]))
        return true;
    if (!(removed & ~ragged) || reduction->axes & ragged ||
        (!(removed & ~windows) && is_small(schedule, listed)))
        return true;
    // Short sums suit a thread if they are summed again, or if their terms are no tensor's
    // elements.
    bool is_nested = is_too_large(schedule, reduction) ||
                     (is_small(schedule, listed) &&
                      (is_inner || is_too_large(schedule, reduction->operands[0])));
    return !has_group(schedule, removed) && inlining == INLINE_OVERSIZED && is_nested;
}

// The values that go into a reduction without being broadcast first, as the sums of quantised
// blocks do.
static const bool *inner_values(const struct schedule *schedule) {
    bool *inner = new_value_set(schedule);
    for (int id = schedule->graph.values.count - 1; id >= 0; id--) {
        const struct ir_value *value = schedule->graph.values.items[id];
        for (int i = 0; i < value->operand_count; i++)
            inner[value->operands[i]->id] |=
                value->kind == IR_REDUCE || (inner[id] && value->axes == value->operands[i]->axes);
    }
    return inner;
}

// The axes that only move the positions of loads.
static og_axis_set window_axes(const struct schedule *schedule) {
    og_axis_set axes = position_axes(schedule, NULL);
    for (int i = 0; i < schedule->graph.stores.count; i++)
        axes &= ~schedule->signature->params[schedule->graph.stores.items[i].param].axes;
    return axes;
}

// A size with a default is likely to keep it.
static int inner_factor(const struct og_signature *signature, og_axis_set axes) {
    for (const struct og_param *param = signature->params;
         param < signature->params + signature->param_count; param++)
        if (param->kind == OG_SIZE && param->optional && axes >> param->axis == 1 &&
            param->default_bits > 1 && param->default_bits < INNER_FACTOR)
            return (int)param->default_bits;
    return INNER_FACTOR;
}

static struct placement in_thread(const struct schedule *schedule, const struct ir_value *reduction,
                                  struct nesting inner) {
    og_axis_set listed = ir_axis_set(&reduction->list);
    // Unrolled terms are added in an order that follows their surroundings, but a loop's are not.
    if (reduction->is_compared)
        return (struct placement){A_THREAD, listed, .factor = INNER_FACTOR};
    struct placement placement = {A_THREAD, .serial = listed & ~schedule->unrolled};
    placement.factor = listed & og_ragged_axes(schedule->signature)
                           ? RAGGED_FACTOR
                           : inner_factor(schedule->signature, placement.serial);
    if (!(inner.loops & placement.serial))
        placement.serial = is_small(schedule, listed) ? 0 : placement.serial;
    else if (inner.depth == 1 && !og_ragged_axes(schedule->signature))
        placement.factor = OUTER_FACTOR;
    else
        placement.factor = 1;
    return placement;
}

// ---- Scans in a thread's loop

// The one axis that a reduction removes, if a thread can loop along it around a scan.
static og_axis_set loop_axis(const struct schedule *schedule, const struct ir_value *reduction) {
    og_axis_set removed = ir_axis_set(&reduction->list) & ~schedule->unrolled;
    bool suits = __builtin_popcount(removed) == 1 && !has_group(schedule, removed) &&
                 !(reduction->operands[0]->axes & og_ragged_axes(schedule->signature));
    return suits ? removed : 0;
}

// By value id, the axis over which every use of it is reduced, after nothing but element-wise
// steps and scans; or none.
static og_axis_set *enclosing_loops(const struct schedule *schedule) {
    const struct ir_graph *graph = &schedule->graph;
    og_axis_set *loops = ARENA_ARRAY(schedule->arena, og_axis_set, graph->values.count);
    for (int id = 0; id < graph->values.count; id++)
        loops[id] = graph->values.items[id]->axes;
    for (int i = 0; i < graph->stores.count; i++)
        loops[graph->stores.items[i].value->id] = 0;
    for (int id = graph->values.count - 1; id >= 0; id--) {
        const struct ir_value *value = graph->values.items[id];
        og_axis_set listed = value->kind == IR_OPERATOR ? 0 : ir_axis_set(&value->list), passed = 0;
        if (value->kind == IR_SCAN)
            loops[id] &= ~listed;
        if (value->kind == IR_OPERATOR || value->kind == IR_SCAN)
            passed = loops[id];
        else if (value->kind == IR_REDUCE)
            passed = loop_axis(schedule, value);
        for (int i = 0; i < value->operand_count && schedule->uses[id]; i++)
            loops[value->operands[i]->id] &=
                (value->axes | listed) & ~value->operands[i]->axes & ~schedule->unrolled ? 0
                                                                                         : passed;
    }
    return loops;
}

// A scan that is reduced over another axis runs once for each position along that, in the
// reduction's loop. A kernel takes its elements in one order, so the scans of a loop must agree.
static void confine_scans(const struct schedule *schedule, struct placement *placements) {
    const struct ir_graph *graph = &schedule->graph;
    const og_axis_set *loops = enclosing_loops(schedule);
    const struct ir_value *first = NULL;
    bool agree = true;
    for (int id = 0; id < graph->values.count; id++) {
        const struct ir_value *value = graph->values.items[id];
        placements[id].is_confined =
            value->kind == IR_SCAN && schedule->uses[id] && is_too_large(schedule, value);
        if (placements[id].is_confined && loops[id]) {
            first = first ? first : value;
            agree &= scans_are_parallel(first, value);
        }
    }
    bool *is_scanned = new_value_set(schedule);
    for (int id = 0; id < graph->values.count && agree; id++) {
        const struct ir_value *value = graph->values.items[id];
        for (int i = 0; i < value->operand_count; i++)
            is_scanned[id] |= is_scanned[value->operands[i]->id];
        if (placements[id].is_confined && loops[id]) {
            placements[id].serial = loops[id];
            is_scanned[id] = true;
        } else if (value->kind == IR_REDUCE && is_scanned[id]) {
            placements[id] = (struct placement){A_THREAD, loop_axis(schedule, value), 1, true};
            is_scanned[id] = false;
        }
    }
}

// ---- Every reduction

static struct placement *place(const struct schedule *schedule, enum inlining inlining,
                               const bool *forced) {
    const struct ir_graph *graph = &schedule->graph;
    struct placement *placements =
        ARENA_ARRAY(schedule->arena, struct placement, graph->values.count);
    struct nesting *nestings = ARENA_ARRAY(schedule->arena, struct nesting, graph->values.count);
    og_axis_set windows = window_axes(schedule);
    const bool *inner = inner_values(schedule);
    if (inlining == INLINE_OVERSIZED)
        confine_scans(schedule, placements);
    for (int id = 0; id < graph->values.count; id++) {
        const struct ir_value *value = graph->values.items[id];
        struct nesting *nesting = &nestings[id];
        if (value->kind == IR_REDUCE &&
            (placements[id].is_confined ||
             (!forced[id] && !is_inlined(schedule, value, inlining, windows, inner[id]))))
            continue;
        for (int i = 0; i < value->operand_count; i++) {
            struct nesting theirs = nestings[value->operands[i]->id];
            nesting->depth = theirs.depth > nesting->depth ? theirs.depth : nesting->depth;
            nesting->loops |= theirs.loops;
        }
        if (value->kind != IR_REDUCE)
            continue;
        placements[id] = in_thread(schedule, value, *nesting);
        if (ir_axis_set(&value->list) & ~schedule->unrolled)
            *nesting = (struct nesting){nesting->depth + 1, value->axes};
    }
    return placements;
}

struct placement *place_reductions(const struct schedule *schedule, enum inlining inlining) {
    return place(schedule, inlining, new_value_set(schedule));
}

// ---- Whole rows in a thread

static bool lies_along(const struct schedule *schedule, const struct kernel *kernel,
                       og_axis_set axes) {
    for (int i = 0; i < kernel->stores.count; i++) {
        const struct sink *store = &kernel->stores.items[i];
        if (store->source == OG_FROM_PARAM && store->axes & axes &&
            axes & og_axis_bit(declared_order(&schedule->signature->params[store->index]).axes[0]))
            return true;
    }
    return false;
}

// Whether it sums most of a tensor into a smaller result with other axes, as a filter's gradient
// does.
static bool has_few_results(const struct og_signature *signature, og_axis_set kept,
                            og_axis_set removed) {
    for (int i = 0; i < signature->param_count && __builtin_popcount(removed) > 1; i++) {
        og_axis_set axes = signature->params[i].axes;
        if (!(removed & ~axes) && kept & ~axes &&
            __builtin_popcount(axes) > __builtin_popcount(kept))
            return true;
    }
    return false;
}

// Rows must be likely to be many and short. A thread that stores along its own row would do what a
// row of one lane does already.
static bool suits_threads(const struct schedule *schedule, const struct kernel *kernel) {
    og_axis_set removed = kernel->axes & ~kernel->kept;
    bool has_many_rows = has_group(schedule, kernel->kept) ||
                         __builtin_popcount(kernel->kept) >=
                             __builtin_popcount(removed) +
                                 has_few_results(schedule->signature, kernel->kept, removed);
    return kernel->family == OG_NESTED && kernel->reductions.count && !kernel->scans.count &&
           !kernel->scatter && !kernel->adds_parts && has_many_rows &&
           !has_group(schedule, removed) && ragged_axis(schedule, kernel) == OG_NONE &&
           !lies_along(schedule, kernel, removed);
}

void give_rows_to_threads(const struct schedule *schedule, struct strategy *strategy,
                          struct kernel *kernel) {
    if (!suits_threads(schedule, kernel))
        return;
    bool *own = new_value_set(schedule);
    for (int i = 0; i < kernel->reductions.count; i++)
        own[kernel->reductions.items[i].result->id] = true;
    kernel->placements = place(schedule, INLINE_OVERSIZED, own);
    kernel->looped = kernel_stores_elements(kernel) ? kernel->axes & ~kernel->kept : 0;
    if (kernel->looped)
        VECTOR_PUSH(schedule->arena, strategy->conditions,
                    (struct og_condition){kernel->looped, 0, REREAD_SHIFT, .is_advice = true});
    kernel->reductions.count = 0;
    kernel->axes = kernel->kept;
    kernel->kept = 0;
}
