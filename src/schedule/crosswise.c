// Where one kernel sums over the very axes that another keeps, as a norm's weight gradient does,
// the op gets a second strategy: the row kernel gathers those sums as it goes, each block leaves
// its part in a temporary, and a small kernel adds the parts.
#include "schedule/schedule.h"

#include <string.h>

static struct kernel *kernel_at(const struct schedule *schedule, int at) {
    return schedule->kernels.items[at];
}

// Whether any of `values` is computed by a kernel in [first, last].
static bool needs_kernels(const struct schedule *schedule, const bool *values, int first,
                          int last) {
    for (int at = first; at <= last; at++)
        for (int i = 0; i < kernel_at(schedule, at)->reductions.count; i++)
            if (values[kernel_at(schedule, at)->reductions.items[i].result->id])
                return true;
    return false;
}

static bool is_crosswise(const struct kernel *rows, const struct kernel *sums) {
    for (int i = 0; i < sums->reductions.count; i++) {
        const struct ir_value *result = sums->reductions.items[i].result;
        if (result->reduction != IR_SUM || !og_type_is_float(result->type))
            return false;
    }
    return rows->reductions.count && sums->reductions.count && kernel_stores_elements(rows) &&
           !kernel_stores_elements(sums) && sums->axes == rows->axes &&
           sums->kept == (rows->axes & ~rows->kept);
}

// The terms must be ready when the row kernel runs, and nothing up to it may need their sums.
static bool order_allows(const struct schedule *schedule, int rows, int sums) {
    bool *terms = new_value_set(schedule);
    for (int i = 0; i < kernel_at(schedule, sums)->reductions.count; i++)
        terms[kernel_at(schedule, sums)->reductions.items[i].input->id] = true;
    add_inputs(schedule, terms);
    for (int at = sums + 1; at <= rows; at++)
        if (needs_kernels(schedule, kernel_values(schedule, kernel_at(schedule, at)), sums, sums))
            return false;
    return !needs_kernels(schedule, terms, rows < sums ? rows + 1 : sums, sums);
}

static struct kernel *fused_copy(struct schedule *schedule, const struct kernel *kernel) {
    struct kernel *copy = ARENA_NEW(schedule->arena, struct kernel);
    *copy = (struct kernel){.axes = kernel->axes, .kept = kernel->kept, .strategies = OG_FUSED};
    for (int i = 0; i < kernel->reductions.count; i++)
        VECTOR_PUSH(schedule->arena, copy->reductions, kernel->reductions.items[i]);
    for (int i = 0; i < kernel->stores.count; i++)
        VECTOR_PUSH(schedule->arena, copy->stores, kernel->stores.items[i]);
    return copy;
}

static void pass_through_parts(struct schedule *schedule, struct kernel *rows,
                               struct kernel *finish, struct reduction *sum) {
    struct ir_value *parts = ARENA_NEW(schedule->arena, struct ir_value);
    *parts = (struct ir_value){.id = schedule->graph.values.count,
                               .kind = IR_ARGUMENT,
                               .type = sum->result->type,
                               .axes = finish->axes,
                               .param = schedule->temporaries++};
    VECTOR_PUSH(schedule->arena, schedule->graph.values, parts);
    struct sink sink = {sum->input, OG_FROM_TEMPORARY, parts->param, parts->axes, OG_NONE};
    VECTOR_PUSH(schedule->arena, rows->crosswise, sink);
    sum->input = parts;
}

static void move_back(struct schedule *schedule, int from, int to) {
    struct kernel **kernels = schedule->kernels.items, *moved = kernels[from];
    memmove(kernels + to + 1, kernels + to, (size_t)(from - to) * sizeof(struct kernel *));
    kernels[to] = moved;
}

static void insert(struct schedule *schedule, struct kernel *kernel, int at) {
    VECTOR_PUSH(schedule->arena, schedule->kernels, kernel);
    move_back(schedule, schedule->kernels.count - 1, at);
}

static void fuse(struct schedule *schedule, int rows_at, int sums_at) {
    // Unfused, the sums go first where they can, so that the row kernel may work in place.
    if (rows_at < sums_at &&
        !needs_kernels(schedule, kernel_values(schedule, kernel_at(schedule, sums_at)), rows_at,
                       sums_at - 1)) {
        move_back(schedule, sums_at, rows_at);
        sums_at = rows_at++;
    }
    struct kernel *rows = fused_copy(schedule, kernel_at(schedule, rows_at));
    struct kernel *finish = fused_copy(schedule, kernel_at(schedule, sums_at));
    finish->axes = finish->kept | og_axis_bit(OG_PARTS_AXIS);
    for (int i = 0; i < finish->reductions.count; i++)
        pass_through_parts(schedule, rows, finish, &finish->reductions.items[i]);
    for (int at = 0; at < schedule->kernels.count; at++)
        if (at != rows_at && at != sums_at)
            kernel_at(schedule, at)->strategies |= OG_FUSED;
    insert(schedule, finish, (rows_at > sums_at ? rows_at : sums_at) + 1);
    insert(schedule, rows, rows_at + 1);
}

void fuse_crosswise(struct schedule *schedule) {
    for (int rows = 0; rows < schedule->kernels.count; rows++)
        for (int sums = 0; sums < schedule->kernels.count; sums++)
            if (is_crosswise(kernel_at(schedule, rows), kernel_at(schedule, sums)) &&
                order_allows(schedule, rows, sums)) {
                fuse(schedule, rows, sums);
                return;
            }
}
