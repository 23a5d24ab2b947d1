// Gives each reduction and each store to a kernel: the first that walks the right axes and does not
// run before what it needs. Element-wise values belong to no kernel; each computes those it uses.
#include "schedule/schedule.h"

static int add_kernel(struct schedule *schedule, og_axis_set axes, og_axis_set kept) {
    struct kernel *kernel = ARENA_NEW(schedule->arena, struct kernel);
    *kernel = (struct kernel){.axes = axes, .kept = kept, .strategies = OG_PLAIN};
    VECTOR_PUSH(schedule->arena, schedule->kernels, kernel);
    return schedule->kernels.count - 1;
}

static int place_reduction(struct schedule *schedule, const struct ir_value *result, int earliest) {
    og_axis_set axes = result->axes | ir_axis_set(&result->list);
    int at = earliest;
    while (at < schedule->kernels.count && (schedule->kernels.items[at]->axes != axes ||
                                            schedule->kernels.items[at]->kept != result->axes))
        at++;
    if (at == schedule->kernels.count)
        add_kernel(schedule, axes, result->axes);
    struct reduction reduction = {result, result->operands[0], OG_NONE};
    VECTOR_PUSH(schedule->arena, schedule->kernels.items[at]->reductions, reduction);
    return at;
}

static bool takes_store(const struct kernel *kernel, og_axis_set axes) {
    return kernel->axes == axes || (kernel->reductions.count && kernel->kept == axes);
}

static void place_store(struct schedule *schedule, const struct ir_store *store, int earliest) {
    og_axis_set axes = schedule->signature->params[store->param].axes;
    int at = earliest;
    while (at < schedule->kernels.count && !takes_store(schedule->kernels.items[at], axes))
        at++;
    if (at == schedule->kernels.count)
        add_kernel(schedule, axes, 0);
    struct sink sink = {store->value, OG_FROM_PARAM, store->param, axes, OG_NONE};
    VECTOR_PUSH(schedule->arena, schedule->kernels.items[at]->stores, sink);
}

// When a value is known: after so many rounds of that kernel.
struct moment {
    int kernel, rounds;
};

static struct moment later(struct moment a, struct moment b) {
    return a.kernel > b.kernel || (a.kernel == b.kernel && a.rounds > b.rounds) ? a : b;
}

int partition(struct schedule *schedule) {
    const struct ir_graph *graph = &schedule->graph;
    struct moment *known = ARENA_ARRAY(schedule->arena, struct moment, graph->values.count);
    int *rounds = ARENA_ARRAY(schedule->arena, int, graph->values.count), all_rounds = 0;
    for (int id = 0; id < graph->values.count; id++) {
        const struct ir_value *value = graph->values.items[id];
        for (int i = 0; i < value->operand_count; i++)
            known[id] = later(known[id], known[value->operands[i]->id]);
        if (value->kind != IR_REDUCE)
            continue;
        int at = place_reduction(schedule, value, known[id].kernel);
        known[id] = (struct moment){at, at == known[id].kernel ? known[id].rounds + 1 : 1};
        if (known[id].rounds > rounds[at]) {
            rounds[at]++;
            all_rounds++;
        }
    }
    for (int i = 0; i < graph->stores.count; i++) {
        const struct ir_store *store = &graph->stores.items[i];
        place_store(schedule, store, known[store->value->id].kernel);
    }
    return all_rounds;
}
