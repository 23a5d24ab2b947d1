#include "schedule/schedule.h"

static bool within_limits(const struct schedule *schedule, struct span span,
                          struct diagnostics *diagnostics) {
    const char *name = schedule->signature->name;
    if (schedule->temporaries > OG_MAX_TEMPORARIES) {
        diagnose(diagnostics, span,
                 "'%s' passes %d reductions between kernels, and the most is %d: split the op",
                 name, schedule->temporaries, OG_MAX_TEMPORARIES);
        return false;
    }
    for (int i = 0; i < schedule->kernels.count; i++) {
        const struct kernel *kernel = schedule->kernels.items[i];
        if (kernel->operands.count > OG_MAX_OPERANDS) {
            diagnose(
                diagnostics, span,
                "'%s' reads and writes %d places in one kernel, and the most is %d: split the op",
                name, kernel->operands.count, OG_MAX_OPERANDS);
            return false;
        }
    }
    return true;
}

struct schedule *schedule_op(struct arena *arena, const struct ir_instance *instance,
                             const struct ir_graph *optimized, struct diagnostics *diagnostics) {
    struct schedule *schedule = ARENA_NEW(arena, struct schedule);
    schedule->arena = arena;
    schedule->signature = &instance->signature;
    choose_arithmetic(schedule, optimized);
    partition(schedule);
    fuse_crosswise(schedule);
    list_operands(schedule);
    if (!within_limits(schedule, instance->span, diagnostics))
        return NULL;
    find_hazards(schedule);
    for (int i = 0; i < schedule->kernels.count; i++)
        list_variants(schedule, schedule->kernels.items[i]);
    return schedule;
}

struct og_kernel kernel_description(const struct kernel *kernel) {
    return (struct og_kernel){
        .strategies = kernel->strategies,
        .axes = kernel->axes,
        .operand_count = kernel->operands.count,
        .operands = kernel->operands.items,
        .fact_count = kernel->facts.count,
        .facts = kernel->facts.items,
        .variant_count = kernel->variants.count,
        .variants = kernel->variants.items,
    };
}

bool is_fixed_position(const struct og_signature *signature, const struct ir_value *load, int i) {
    int64_t extent = signature->axes[load->list.axes[i]].fixed;
    const struct ir_value *position = load->operands[i];
    return extent != OG_NONE && position->kind == IR_CONSTANT && position->bits < (uint64_t)extent;
}

int inputs_of(const struct schedule *schedule, const struct ir_value *value,
              const struct ir_value *inputs[IR_MAX_OPERANDS]) {
    int count = 0;
    for (int i = 0; i < value->operand_count && value->kind != IR_REDUCE; i++)
        if (value->kind != IR_LOAD || !is_fixed_position(schedule->signature, value, i))
            inputs[count++] = value->operands[i];
    return count;
}

bool *new_value_set(const struct schedule *schedule) {
    return ARENA_ARRAY(schedule->arena, bool, schedule->graph.values.count);
}

void add_inputs(const struct schedule *schedule, bool *values) {
    for (int id = schedule->graph.values.count - 1; id >= 0; id--) {
        const struct ir_value *inputs[IR_MAX_OPERANDS];
        int count = values[id] ? inputs_of(schedule, schedule->graph.values.items[id], inputs) : 0;
        for (int i = 0; i < count; i++)
            values[inputs[i]->id] = true;
    }
}

static bool *values_for(const struct schedule *schedule, const struct kernel *kernel,
                        bool row_stores) {
    bool *values = new_value_set(schedule);
    for (int i = 0; i < kernel->reductions.count; i++)
        values[kernel->reductions.items[i].input->id] = true;
    for (int i = 0; i < kernel->stores.count; i++)
        if (row_stores || kernel->stores.items[i].axes != kernel->kept)
            values[kernel->stores.items[i].value->id] = true;
    for (int i = 0; i < kernel->crosswise.count; i++)
        values[kernel->crosswise.items[i].value->id] = true;
    add_inputs(schedule, values);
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
    return false;
}

bool kernel_stores_elements(const struct kernel *kernel) {
    for (int i = 0; i < kernel->stores.count; i++)
        if (kernel->stores.items[i].axes != kernel->kept)
            return true;
    return false;
}
