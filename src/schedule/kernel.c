// What a kernel computes, reads and stores.
#include "schedule/schedule.h"

#include "ir/graph.h"

#include <string.h>

bool *new_value_set(const struct schedule *schedule) {
    return ARENA_ARRAY(schedule->arena, bool, schedule->graph.values.count);
}

int temporary_for(struct schedule *schedule, const struct ir_value *value) {
    int *temporary = &schedule->temporary_of[value->id];
    if (*temporary == OG_NONE)
        *temporary = schedule->temporaries++;
    return *temporary;
}

bool evaluates_operands(const struct kernel *kernel, const struct ir_value *value) {
    for (int i = 0; i < kernel->scans.count && value->kind == IR_SCAN; i++)
        if (kernel->scans.items[i] == value)
            return true;
    for (int i = 0; i < kernel->borrowed.count; i++)
        if (kernel->borrowed.items[i] == value)
            return false;
    if (ir_is_collective(value))
        return false;
    if (value->kind != IR_REDUCE)
        return true;
    const struct placement *placement = &kernel->placements[value->id];
    if (placement->owner == A_THREAD && !placement->is_confined)
        return true;
    for (int i = 0; i < kernel->own_reductions.count; i++)
        if (kernel->own_reductions.items[i] == value)
            return true;
    return false;
}

void add_inputs(const struct schedule *schedule, const struct kernel *kernel, bool *values) {
    for (int id = schedule->graph.values.count - 1; id >= 0; id--) {
        const struct ir_value *value = schedule->graph.values.items[id];
        if (values[id] && evaluates_operands(kernel, value))
            for (int i = 0; i < value->operand_count; i++)
                values[value->operands[i]->id] = true;
    }
}

bool is_row_store(const struct kernel *kernel, const struct sink *store) {
    return kernel->reductions.count && !(store->axes & kernel->axes & ~kernel->kept);
}

static bool *values_for(const struct schedule *schedule, const struct kernel *kernel,
                        bool row_stores) {
    bool *values = new_value_set(schedule);
    for (int i = 0; i < kernel->reductions.count; i++) {
        const struct reduction *reduction = &kernel->reductions.items[i];
        values[reduction->input->id] = true;
        for (int j = 1; j < reduction->result->operand_count; j++)
            values[reduction->result->operands[j]->id] = true;
    }
    for (int i = 0; i < kernel->stores.count; i++)
        if (row_stores || !is_row_store(kernel, &kernel->stores.items[i]))
            values[kernel->stores.items[i].value->id] = true;
    for (int i = 0; i < kernel->stores.count; i++) {
        const struct ir_value *scatter = kernel->stores.items[i].scatter;
        for (int j = 0; scatter && j < scatter->into.count; j++)
            values[scatter->operands[j]->id] = true;
    }
    for (int i = 0; i < kernel->crosswise.count; i++)
        values[kernel->crosswise.items[i].value->id] = true;
    for (int i = 0; i < kernel->taken.count; i++)
        values[kernel->taken.items[i]->id] = true;
    add_inputs(schedule, kernel, values);
    return values;
}

bool *kernel_values(const struct schedule *schedule, const struct kernel *kernel) {
    return values_for(schedule, kernel, true);
}

bool *kernel_element_values(const struct schedule *schedule, const struct kernel *kernel) {
    return values_for(schedule, kernel, false);
}

bool kernel_computes(const struct kernel *kernel, const struct ir_value *reduction) {
    for (int i = 0; i < kernel->reductions.count; i++)
        if (kernel->reductions.items[i].result == reduction)
            return true;
    return evaluates_operands(kernel, reduction);
}

bool kernel_stores_elements(const struct kernel *kernel) {
    for (int i = 0; i < kernel->stores.count; i++)
        if (!is_row_store(kernel, &kernel->stores.items[i]))
            return true;
    return false;
}

int ragged_axis(const struct schedule *schedule, const struct kernel *kernel) {
    og_axis_set ragged = kernel->axes & og_ragged_axes(schedule->signature);
    return ragged ? __builtin_ctz(ragged) : OG_NONE;
}

bool is_optional(const struct schedule *schedule, const struct sink *store) {
    return store->source == OG_FROM_PARAM && schedule->signature->params[store->index].optional;
}

// A kernel is not launched without its only output.
bool may_be_absent(const struct schedule *schedule, const struct kernel *kernel, int operand) {
    const struct og_operand *described = &kernel->operands.items[operand];
    if (described->written && kernel->stores.count + kernel->crosswise.count == 1)
        return false;
    return described->source == OG_FROM_PARAM &&
           schedule->signature->params[described->index].optional;
}

bool scans_are_parallel(const struct ir_value *a, const struct ir_value *b) {
    return a->reversed == b->reversed && a->list.count == b->list.count &&
           !memcmp(a->list.axes, b->list.axes, (size_t)a->list.count);
}

static bool placements_are_alike(const struct placement *a, const struct placement *b) {
    return a->owner == b->owner && a->serial == b->serial && a->factor == b->factor;
}

bool kernels_are_alike(const struct schedule *schedule, const struct kernel *a,
                       const struct kernel *b) {
    bool alike = a->axes == b->axes && a->kept == b->kept && a->looped == b->looped &&
                 a->scans.count == b->scans.count && a->reductions.count == b->reductions.count &&
                 a->stores.count == b->stores.count && !a->crosswise.count && !b->crosswise.count;
    for (int i = 0; alike && i < a->reductions.count; i++)
        alike = a->reductions.items[i].result == b->reductions.items[i].result &&
                a->reductions.items[i].input == b->reductions.items[i].input;
    for (int i = 0; alike && i < a->stores.count; i++)
        alike = a->stores.items[i].source == b->stores.items[i].source &&
                a->stores.items[i].index == b->stores.items[i].index &&
                a->stores.items[i].value == b->stores.items[i].value &&
                a->stores.items[i].landing == b->stores.items[i].landing;
    alike &= a->family == b->family && a->results.count == b->results.count;
    for (int i = 0; alike && i < a->results.count; i++)
        alike = a->results.items[i].source == b->results.items[i].source &&
                a->results.items[i].index == b->results.items[i].index;
    const bool *used = alike ? kernel_values(schedule, a) : NULL;
    for (int id = 0; alike && id < schedule->graph.values.count; id++) {
        const struct ir_value *value = schedule->graph.values.items[id];
        if (used[id])
            alike = evaluates_operands(a, value) == evaluates_operands(b, value) &&
                    placements_are_alike(&a->placements[id], &b->placements[id]);
    }
    return alike;
}

struct og_kernel kernel_description(const struct kernel *kernel) {
    struct og_kernel described = {
        .scatter = kernel->scatter,
        .family = kernel->family,
        .axes = kernel->axes,
        .reversed = kernel->scans.count && kernel->scans.items[0]->reversed,
        .scan_loop = kernel->scan_loop,
        .order = kernel->order,
        .rereads = kernel->rereads,
        .operand_count = kernel->operands.count,
        .operands = kernel->operands.items,
        .uniform_count = kernel->uniforms.count,
        .uniforms = kernel->uniforms.items,
        .variant_count = kernel->variants.count,
        .variants = kernel->variants.items,
    };
    for (int at = 0; at < kernel->list.count; at++)
        described.list[described.list_count++] = (unsigned char)kernel->list.axes[at];
    return described;
}
