// Gives the scatters of a rewritten graph to kernels. Those are maps over the elements, whose
// stores go where the keys say.
#include "schedule/body.h"
#include "schedule/rewriting.h"

static og_axis_set keyed_axes(const struct ir_value *scatter) {
    og_axis_set axes = 0;
    for (int i = 0; i < scatter->into.count; i++)
        axes |= scatter->operands[i]->axes;
    return axes;
}

og_axis_set scattered_axes(const struct schedule *schedule) {
    og_axis_set axes = 0;
    for (int id = 0; id < schedule->graph.values.count; id++) {
        const struct ir_value *value = schedule->graph.values.items[id];
        if (ir_key_count(value))
            axes |= keyed_axes(value) | ir_axis_set(&value->into);
    }
    return axes;
}

og_axis_set row_axes_of_scatters(const struct kernel *kernel) {
    og_axis_set axes = kernel->axes;
    for (int i = 0; i < kernel->stores.count; i++)
        if (kernel->stores.items[i].scatter)
            axes &= ~keyed_axes(kernel->stores.items[i].scatter);
    return axes;
}

static enum og_scatter kind_of_kernel(const struct sink *sink) {
    return !sink->scatter              ? OG_NO_SCATTER
           : sink->landing == IN_A_BIN ? OG_SCATTER_TO_BINS
                                       : OG_SCATTER_TO_MEMORY;
}

// Adds it to the first kernel from `at` that is like the one it needs, and gives the next step.
static int place_sink(struct schedule *schedule, struct strategy *strategy, struct sink sink,
                      int at) {
    og_axis_set looped = sink.axes & og_ragged_axes(schedule->signature);
    struct kernel wanted = {.axes = sink.axes & ~looped & ~schedule->unrolled,
                            .looped = looped,
                            .placements = strategy->placements,
                            .scatter = kind_of_kernel(&sink),
                            .is_sealed = true};
    for (; at < strategy->steps.count; at++) {
        const struct kernel *kernel = strategy->steps.items[at];
        if (kernel->is_sealed && kernel->axes == wanted.axes && kernel->looped == looped &&
            kernel->scatter == wanted.scatter && kernel->scatter != OG_SCATTER_TO_BINS)
            break;
    }
    if (at == strategy->steps.count) {
        VECTOR_PUSH(schedule->arena, strategy->steps, ARENA_NEW(schedule->arena, struct kernel));
        *strategy->steps.items[at] = wanted;
    }
    VECTOR_PUSH(schedule->arena, strategy->steps.items[at]->stores, sink);
    return at + 1;
}

static struct sink sink_of(const struct ir_value *scatter, enum og_source source, int index) {
    og_axis_set kept = scatter->axes & ~ir_axis_set(&scatter->into) & ~og_axis_bit(OG_PARTS_AXIS);
    return (struct sink){scatter->operands[scatter->into.count], source, index,
                         kept | ir_axis_set(&scatter->list), .scatter = scatter};
}

int place_scatter(struct schedule *schedule, struct strategy *strategy,
                  const struct ir_value *scatter, int ready) {
    struct sink sink = sink_of(scatter, OG_FROM_TEMPORARY, temporary_for(schedule, scatter)),
                fill = sink;
    fill.value = scatter->operands[scatter->operand_count - 1];
    enum scatter how = (enum scatter)scatter->param;
    if (how == SCATTER_SPARSE) {
        fill.landing = ALL_ALIKE;
        ready = place_sink(schedule, strategy, fill, ready);
    } else if (how == SCATTER_FILLED || how == SCATTER_ATOMIC) {
        fill.scatter = NULL;
        fill.axes = scatter->axes;
        int filled = place_sink(schedule, strategy, fill, 0);
        ready = filled > ready ? filled : ready;
    }
    sink.scatter = scatter->into.count ? scatter : NULL;
    sink.landing = how == SCATTER_BINNED                            ? IN_A_BIN
                   : how == SCATTER_ATOMIC || how == SCATTER_SPARSE ? ATOMICALLY
                                                                    : ALONE;
    return place_sink(schedule, strategy, sink, ready);
}

// The kernel that has compared a row's keys with those of the others goes on to write the row.
static bool joins_row(const struct schedule *schedule, const struct kernel *kernel,
                      const struct sink *sink) {
    return schedule->updates_by_rows && kernel->reductions.count && !kernel->scans.count &&
           kernel->reductions.items[0].result->reduction == IR_ANY &&
           kernel->kept == (ir_axis_set(&sink->scatter->list) | keyed_axes(sink->scatter)) &&
           kernel->axes == (sink->axes & ~schedule->unrolled);
}

void place_update(struct schedule *schedule, struct strategy *strategy,
                  const struct ir_value *update, int ready, int last) {
    struct sink sink = sink_of(update, OG_FROM_PARAM, update->param);
    struct kernel *kernel = ready < last ? strategy->steps.items[ready] : NULL;
    if (kernel && joins_row(schedule, kernel, &sink)) {
        kernel->scatter = OG_SCATTER_TO_MEMORY;
        VECTOR_PUSH(schedule->arena, kernel->stores, sink);
    } else {
        place_sink(schedule, strategy, sink, last);
    }
}

bool adds_in_place(const struct kernel *kernel, int param) {
    for (int i = 0; i < kernel->stores.count; i++) {
        const struct sink *sink = &kernel->stores.items[i];
        if (sink->source == OG_FROM_PARAM && sink->index == param)
            return sink->scatter && sink->scatter->adds;
    }
    return false;
}

bool shares_addresses(const struct kernel *kernel) {
    for (int i = 0; i < kernel->stores.count; i++)
        if (kernel->stores.items[i].landing != ALONE)
            return true;
    return false;
}

bool combines_in_warps(const struct kernel *kernel) {
    return !kernel->looped && shares_addresses(kernel);
}

bool goes_along_runs(const struct kernel *kernel) {
    const struct body *body = kernel->general;
    const struct scratch *scratch = body->schedule->scratch;
    if (kernel->reductions.count || kernel->scans.count || kernel->looped ||
        combines_in_warps(kernel))
        return false;
    for (int id = 0; id < body->nodes.count; id++)
        if (body->nodes.items[id]->kind == NODE_COUNTER &&
            body->nodes.items[id]->index >= scratch->signature.axis_count - scratch->count)
            return true;
    return false;
}
