// Where one kernel sums over the axes that another keeps, as a norm's weight gradient does, the row
// kernel can gather those sums as it goes. Each block leaves its part in a temporary, and a small
// kernel adds the parts.
#include "schedule/schedule.h"

#include <string.h>

static bool keeps_any(const struct schedule *schedule, const struct kernel *kernel,
                      const bool *values) {
    for (int i = 0; i < kernel->stores.count; i++) {
        const struct sink *store = &kernel->stores.items[i];
        for (int id = 0; id < schedule->graph.values.count && store->source == OG_FROM_TEMPORARY;
             id++)
            if (values[id] && is_kept(schedule->graph.values.items[id]) &&
                schedule->temporary_of[id] == store->index)
                return true;
    }
    return false;
}

// Whether any of `values` is computed by a kernel in [first, last].
static bool needs_kernels(const struct schedule *schedule, const struct strategy *strategy,
                          const bool *values, int first, int last) {
    for (int at = first; at <= last; at++) {
        const struct kernel *kernel = strategy->steps.items[at];
        for (int i = 0; i < kernel->reductions.count; i++)
            if (values[kernel->reductions.items[i].result->id])
                return true;
        if (kernel->family != OG_NESTED || kernel->is_sealed) // Nothing moves across those.
            return true;
        if (keeps_any(schedule, kernel, values))
            return true;
        for (int i = 0; i < kernel->scans.count; i++)
            if (values[kernel->scans.items[i]->id])
                return true;
        for (int i = 0; i < kernel->own_reductions.count; i++)
            if (values[kernel->own_reductions.items[i]->id])
                return true;
    }
    return false;
}

// Whether one kernel only reduces the elements that the other reduces and stores.
static bool shares_elements(const struct kernel *rows, const struct kernel *sums) {
    return rows->reductions.count && sums->reductions.count && kernel_stores_elements(rows) &&
           !kernel_stores_elements(sums) && !sums->group_axes && !rows->scans.count &&
           !sums->scans.count && sums->axes == rows->axes;
}

static bool is_crosswise(const struct schedule *schedule, const struct kernel *rows,
                         const struct kernel *sums) {
    for (int i = 0; i < sums->reductions.count; i++) {
        const struct reduction *sum = &sums->reductions.items[i];
        if (sum->result->reduction != IR_SUM || !og_type_is_float(sum->result->type) ||
            sum->input->axes & schedule->unrolled)
            return false;
    }
    return ragged_axis(schedule, sums) == OG_NONE && (sums->kept | rows->kept) == rows->axes;
}

// No temporaries are stored yet, so a result that only later kernels read is no part of a store.
static const bool *all_values(const struct schedule *schedule, const struct kernel *kernel) {
    bool *values = kernel_values(schedule, kernel);
    for (int i = 0; i < kernel->scans.count; i++)
        values[kernel->scans.items[i]->id] = true;
    for (int i = 0; i < kernel->own_reductions.count; i++)
        values[kernel->own_reductions.items[i]->id] = true;
    add_inputs(schedule, kernel, values);
    return values;
}

// The terms must be ready when the row kernel runs, and nothing up to it may need their sums.
static bool order_allows(const struct schedule *schedule, const struct strategy *strategy, int rows,
                         int sums) {
    const bool *terms = kernel_element_values(schedule, strategy->steps.items[sums]);
    for (int at = sums + 1; at <= rows; at++)
        if (needs_kernels(schedule, strategy, all_values(schedule, strategy->steps.items[at]), sums,
                          sums))
            return false;
    return !needs_kernels(schedule, strategy, terms, rows < sums ? rows + 1 : sums, sums);
}

static void pass_through_parts(struct schedule *schedule, struct kernel *rows,
                               struct kernel *finish, struct reduction *sum) {
    struct ir_value *parts = ARENA_NEW(schedule->arena, struct ir_value);
    *parts = (struct ir_value){.id = schedule->graph.values.count,
                               .kind = IR_ARGUMENT,
                               .type = sum->result->type,
                               .axes = finish->axes,
                               .param = schedule->temporaries++,
                               .span = sum->result->span};
    VECTOR_PUSH(schedule->arena, schedule->graph.values, parts);
    VECTOR_PUSH(schedule->arena, rows->crosswise,
                (struct sink){sum->input, OG_FROM_TEMPORARY, parts->param, .axes = parts->axes});
    sum->input = parts;
}

static void move(struct strategy *strategy, int from, int to) {
    struct kernel **steps = strategy->steps.items, *moved = steps[from];
    if (from < to)
        memmove(steps + from, steps + from + 1, (size_t)(to - from) * sizeof(struct kernel *));
    else
        memmove(steps + to + 1, steps + to, (size_t)(from - to) * sizeof(struct kernel *));
    steps[to] = moved;
}

static void fuse(struct schedule *schedule, struct strategy *strategy, int rows, int sums) {
    struct kernel *finish = strategy->steps.items[sums];
    finish->axes = finish->kept | og_axis_bit(OG_PARTS_AXIS);
    finish->adds_parts = true;
    for (int i = 0; i < finish->reductions.count; i++)
        pass_through_parts(schedule, strategy->steps.items[rows], finish,
                           &finish->reductions.items[i]);
    if (sums < rows)
        move(strategy, sums, rows);
}

// Unfused, the sums go first where they can, so that the row kernel may work in place.
static void hasten(struct schedule *schedule, struct strategy *strategy, int rows, int sums) {
    const bool *needed = kernel_values(schedule, strategy->steps.items[sums]);
    if (rows < sums && !needs_kernels(schedule, strategy, needed, rows, sums - 1))
        move(strategy, sums, rows);
}

void arrange_crosswise(struct schedule *schedule, struct strategy *strategy, bool fuses) {
    struct kernel **steps = strategy->steps.items;
    for (int rows = 0; rows < strategy->steps.count; rows++)
        for (int sums = 0; sums < strategy->steps.count; sums++)
            if (shares_elements(steps[rows], steps[sums]) &&
                order_allows(schedule, strategy, rows, sums)) {
                bool joins = fuses && is_crosswise(schedule, steps[rows], steps[sums]);
                (joins ? fuse : hasten)(schedule, strategy, rows, sums);
                if (joins)
                    return;
            }
}
