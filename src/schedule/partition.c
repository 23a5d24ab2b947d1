// Gives each reduction and each store to a kernel: the first that has the right axes and does not
// run before what it needs. Other values belong to no kernel; each computes those it uses.
#include "ir/graph.h"
#include "schedule/schedule.h"

// When a value is known: after so many rounds of that kernel.
struct moment {
    int kernel, rounds;
    og_axis_set inlined; // the axes of the reductions in a thread that lead to it
    bool scanned;        // it needs a scan of that kernel
};

struct partitioner {
    struct schedule *schedule;
    struct strategy *strategy;
    bool groups;
};

static struct kernel *kernel_at(const struct partitioner *p, int at, og_axis_set axes,
                                og_axis_set kept) {
    if (at == p->strategy->steps.count) {
        struct kernel *kernel = ARENA_NEW(p->schedule->arena, struct kernel);
        *kernel =
            (struct kernel){.axes = axes, .kept = kept, .placements = p->strategy->placements};
        VECTOR_PUSH(p->schedule->arena, p->strategy->steps, kernel);
    }
    return p->strategy->steps.items[at];
}

static bool takes_group(const struct partitioner *p, const struct kernel *kernel, og_axis_set axes,
                        og_axis_set removed) {
    return p->groups && kernel->reductions.count && !kernel->scans.count && kernel->axes == axes &&
           __builtin_popcount(removed) == 1 && !(removed & kernel->kept) &&
           !(axes & og_ragged_axes(p->schedule->signature)) && !has_group(p->schedule, removed) &&
           (!kernel->group_axes || kernel->group_axes == removed);
}

// A kernel that both scans and reduces has no team, so that is not the first choice.
static bool may_reduce_with(const struct partitioner *p, const struct ir_value *scan) {
    const struct placement *placement = &p->strategy->placements[scan->id];
    return p->groups || (placement->is_confined && !placement->serial);
}

static struct moment place_reduction(const struct partitioner *p, const struct ir_value *result,
                                     struct moment ready) {
    og_axis_set kept = result->axes & ~p->schedule->unrolled;
    og_axis_set removed = ir_axis_set(&result->list) & ~p->schedule->unrolled;
    int at = ready.kernel;
    for (; at < p->strategy->steps.count; at++) {
        struct kernel *kernel = p->strategy->steps.items[at];
        if (kernel->family != OG_NESTED || kernel->is_sealed || kernel->looped)
            continue;
        if (kernel->axes == (kept | removed) && kernel->kept == kept && !kernel->scan_loop &&
            (!kernel->scans.count || may_reduce_with(p, kernel->scans.items[0])))
            break;
        if (takes_group(p, kernel, kept | removed, removed)) {
            kernel->group_axes = removed;
            p->strategy->placements[result->id].owner = A_GROUP;
            VECTOR_PUSH(p->schedule->arena, kernel->own_reductions, result);
            return (struct moment){at, at == ready.kernel && ready.rounds ? ready.rounds : 1,
                                   .inlined = 0};
        }
    }
    struct kernel *kernel = kernel_at(p, at, kept | removed, kept);
    kernel->adds_parts = removed & og_axis_bit(OG_PARTS_AXIS);
    VECTOR_PUSH(p->schedule->arena, kernel->reductions,
                (struct reduction){result, result->operands[0]});
    return (struct moment){at, at == ready.kernel ? ready.rounds + 1 : 1, .inlined = 0};
}

static bool takes_scan(const struct partitioner *p, const struct kernel *kernel,
                       const struct ir_value *scan, og_axis_set axes, og_axis_set kept) {
    og_axis_set loop = p->strategy->placements[scan->id].serial;
    return kernel->family == OG_NESTED && !kernel->is_sealed && !kernel->looped &&
           kernel->axes == axes && kernel->kept == kept && !kernel->group_axes &&
           (!kernel->reductions.count || may_reduce_with(p, scan)) &&
           (!loop || !kernel->scan_loop || loop == kernel->scan_loop) &&
           (!kernel->scans.count || scans_are_parallel(kernel->scans.items[0], scan));
}

static struct moment place_scan(const struct partitioner *p, const struct ir_value *scan,
                                struct moment ready) {
    og_axis_set loop = p->strategy->placements[scan->id].serial;
    og_axis_set axes = scan->axes & ~p->schedule->unrolled & ~loop;
    og_axis_set kept = axes & ~ir_axis_set(&scan->list);
    int at = ready.kernel;
    while (at < p->strategy->steps.count &&
           !takes_scan(p, p->strategy->steps.items[at], scan, axes, kept))
        at++;
    struct kernel *kernel = kernel_at(p, at, axes, kept);
    kernel->list = scan->list;
    kernel->scan_loop |= loop;
    VECTOR_PUSH(p->schedule->arena, kernel->scans, scan);
    return (struct moment){at, at == ready.kernel ? ready.rounds : 0, .scanned = true};
}

// The scans in a reduction's loop wait for it, as it may have other inputs that come later.
static struct moment place_scan_loop(const struct partitioner *p, const struct ir_value *result,
                                     struct moment ready) {
    bool *within = new_value_set(p->schedule);
    within[result->id] = true;
    for (int id = result->id; id >= 0; id--) {
        const struct ir_value *value = p->schedule->graph.values.items[id];
        bool is_looped = value->kind == IR_SCAN && p->strategy->placements[id].serial;
        if (!within[id] || !(value == result || value->kind == IR_OPERATOR || is_looped))
            continue;
        for (int i = 0; i < value->operand_count; i++)
            within[value->operands[i]->id] = true;
        if (is_looped)
            ready = place_scan(p, value, ready);
    }
    VECTOR_PUSH(p->schedule->arena, p->strategy->steps.items[ready.kernel]->own_reductions, result);
    return ready;
}

// A thread has only its own row's results, so a loop over other rows must wait for the next kernel.
static struct moment place_in_thread(const struct partitioner *p, const struct ir_value *result,
                                     struct moment ready) {
    og_axis_set removed = ir_axis_set(&result->list) & ~p->schedule->unrolled;
    const struct kernel *kernel =
        ready.rounds || ready.scanned ? p->strategy->steps.items[ready.kernel] : NULL;
    if (kernel && removed & (kernel->group_axes || ready.scanned ? kernel->axes : kernel->kept))
        ready = (struct moment){ready.kernel + 1, 0, .inlined = ready.inlined};
    ready.inlined |= removed;
    return ready;
}

static bool takes_store(const struct kernel *kernel, og_axis_set axes, og_axis_set looped) {
    if (kernel->family != OG_NESTED || kernel->is_sealed)
        return false;
    if (kernel->scans.count && !kernel->reductions.count)
        return !looped && kernel->axes == axes;
    if (kernel->reductions.count)
        return !looped && (kernel->axes == axes || kernel->kept == axes ||
                           (kernel->axes & ~kernel->group_axes) == axes);
    return kernel->axes == axes && (!looped || !kernel->looped || kernel->looped == looped);
}

// Whether an input has the same axes, but another one last.
static bool is_transposed(const struct og_signature *signature, const struct og_param *output) {
    for (const struct og_param *input = signature->params;
         input < signature->params + signature->param_count; input++)
        if (input->read && input->axes && input->axes == output->axes &&
            declared_order(input).axes[0] != declared_order(output).axes[0])
            return true;
    return false;
}

// A transpose that needs no reduction is a map, which can tile it.
// A thread that has reduced along an axis also stores along it, so that no other repeats its work.
// Gives the next step.
static int place_store(const struct partitioner *p, struct sink store, struct moment ready) {
    const struct og_signature *signature = p->schedule->signature;
    og_axis_set looped = store.axes & ready.inlined;
    og_axis_set axes = store.axes & ~looped & ~p->schedule->unrolled;
    int at = ready.kernel;
    bool is_map = !ready.rounds && store.source == OG_FROM_PARAM &&
                  is_transposed(signature, &signature->params[store.index]);
    while (at < p->strategy->steps.count &&
           (!takes_store(p->strategy->steps.items[at], axes, looped) ||
            (is_map && p->strategy->steps.items[at]->reductions.count)))
        at++;
    struct kernel *kernel = kernel_at(p, at, axes, 0);
    kernel->looped |= looped;
    kernel->transposes |= is_map;
    VECTOR_PUSH(p->schedule->arena, kernel->stores, store);
    return at + 1;
}

static int place_keyed(const struct partitioner *p, const struct ir_value *value,
                       struct moment ready) {
    if (!is_kept(value))
        return place_scatter(p->schedule, p->strategy, value, ready.kernel);
    return place_store(p,
                       (struct sink){value->operands[0], OG_FROM_TEMPORARY,
                                     temporary_for(p->schedule, value), .axes = value->axes},
                       ready);
}

static struct moment later(struct moment a, struct moment b) {
    struct moment last =
        a.kernel > b.kernel || (a.kernel == b.kernel && a.rounds > b.rounds) ? a : b;
    last.inlined = a.inlined | b.inlined;
    last.scanned = (a.scanned && a.kernel == last.kernel) || (b.scanned && b.kernel == last.kernel);
    return last;
}

static struct moment after(struct moment moment) {
    return (struct moment){.kernel = moment.kernel + 1};
}

int partition(struct schedule *schedule, struct strategy *strategy, bool groups) {
    const struct ir_graph *graph = &schedule->graph;
    struct partitioner p = {schedule, strategy, groups};
    struct moment *known = ARENA_ARRAY(schedule->arena, struct moment, graph->values.count);
    int *rounds = ARENA_ARRAY(schedule->arena, int, graph->values.count), all_rounds = 0;
    for (int id = 0; id < graph->values.count; id++) {
        const struct ir_value *value = graph->values.items[id];
        for (int i = 0; i < value->operand_count; i++)
            known[id] = later(known[id], known[value->operands[i]->id]);
        if (value->kind == IR_KEYED)
            known[id] = (struct moment){.kernel = place_keyed(&p, value, known[id])};
        // It reads what other threads have stored. A scatter is known only after its kernel anyway.
        if (value->kind == IR_GATHER && ir_gathered(value)->kind != IR_KEYED)
            known[id] = later(known[id], after(known[ir_gathered(value)->id]));
        if (value->kind == IR_SCAN && !strategy->placements[id].serial)
            known[id] = place_scan(&p, value, known[id]);
        if (value->kind == IR_ORDER || value->kind == IR_CUTOFF)
            known[id] = (struct moment){place_ordered(schedule, strategy, value), 0, .inlined = 0};
        if (value->kind != IR_REDUCE)
            continue;
        const struct placement *placement = &strategy->placements[id];
        known[id] = (placement->is_confined         ? place_scan_loop
                     : placement->owner == A_THREAD ? place_in_thread
                                                    : place_reduction)(&p, value, known[id]);
        if (known[id].rounds > rounds[known[id].kernel]) {
            rounds[known[id].kernel]++;
            all_rounds++;
        }
    }
    for (int i = 0; i < graph->stores.count; i++) {
        const struct ir_store *store = &graph->stores.items[i];
        struct sink sink = {store->value, OG_FROM_PARAM, store->param,
                            .axes = schedule->signature->params[store->param].axes};
        if (store->value->kind != IR_UPDATE && !store_ordered(schedule, strategy, store))
            place_store(&p, sink, known[store->value->id]);
    }
    for (int i = 0, last = strategy->steps.count; i < graph->stores.count; i++) {
        const struct ir_value *value = graph->stores.items[i].value;
        if (value->kind == IR_UPDATE)
            place_update(schedule, strategy, value, known[value->id].kernel, last);
    }
    return all_rounds;
}

static void store_if_read(struct schedule *schedule, struct kernel *kernel,
                          const struct ir_value *result, const bool *read) {
    if (read[result->id])
        VECTOR_PUSH(schedule->arena, kernel->stores,
                    (struct sink){result, OG_FROM_TEMPORARY, temporary_for(schedule, result),
                                  .axes = result->axes});
}

// A reduction that another kernel needs goes through a temporary.
void add_temporaries(struct schedule *schedule, struct strategy *strategy) {
    bool *read = new_value_set(schedule);
    for (int at = strategy->steps.count - 1; at >= 0; at--) {
        struct kernel *kernel = strategy->steps.items[at];
        for (int i = 0; i < kernel->reductions.count; i++)
            store_if_read(schedule, kernel, kernel->reductions.items[i].result, read);
        for (int i = 0; i < kernel->own_reductions.count; i++)
            store_if_read(schedule, kernel, kernel->own_reductions.items[i], read);
        for (int i = 0; i < kernel->scans.count; i++)
            if (!kernel->placements[kernel->scans.items[i]->id].serial)
                store_if_read(schedule, kernel, kernel->scans.items[i], read);
        keep_ordered(schedule, kernel, read);
        const bool *used = kernel_values(schedule, kernel);
        for (int id = 0; id < schedule->graph.values.count; id++)
            read[id] |= used[id];
    }
}
