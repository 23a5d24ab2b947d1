#include "schedule/schedule.h"

#include "abi/params.h"
#include "ir/graph.h"

enum {
    MOST_REDUCTIONS = 2048, // their partial results then fit in the 64 KB that the manifest allows
    MOST_ROUNDS = 512,      // each costs the later passes a look at every value
};

// What goes beyond a limit. `what` is NULL while nothing does.
struct excess {
    const char *what;
    int count, most;
};

static void limit(struct excess *excess, const char *what, int count, int most) {
    if (!excess->what && count > most)
        *excess = (struct excess){what, count, most};
}

// A declared one counts for each of its fields, whether or not that is read.
static int count_reductions(const struct kernel *kernel) {
    int count = 0;
    for (int i = 0; i < kernel->reductions.count; i++) {
        const struct ir_value *result = kernel->reductions.items[i].result;
        if (!i || !ir_share_a_state(result, kernel->reductions.items[i - 1].result))
            count += result->operand_count;
    }
    return count;
}

static void add_variants(const struct schedule *schedule, struct kernel *kernel,
                         struct excess *excess) {
    limit(excess, "places to read and write in one kernel", kernel->operands.count,
          OG_MAX_OPERANDS);
    limit(excess, "reductions in one kernel", count_reductions(kernel), MOST_REDUCTIONS);
    if (excess->what)
        return;
    list_variants(schedule, kernel);
    struct og_kernel described = kernel_description(kernel);
    for (int i = 0; i < kernel->variants.count; i++)
        limit(excess, "bytes of arguments for one kernel",
              og_layout_of(&described, &kernel->variants.items[i]).bytes, OG_MAX_PARAM_BYTES);
}

static struct excess build(struct schedule *schedule, const struct ir_graph *graph, bool fuses) {
    choose_arithmetic(schedule, graph);
    struct excess excess = {0};
    limit(&excess, "rounds of reductions", partition(schedule), MOST_ROUNDS);
    if (excess.what)
        return excess;
    if (fuses)
        fuse_crosswise(schedule);
    list_operands(schedule);
    find_hazards(schedule);
    limit(&excess, "reductions that pass between kernels", schedule->temporaries,
          OG_MAX_TEMPORARIES);
    for (int i = 0; i < schedule->kernels.count; i++)
        add_variants(schedule, schedule->kernels.items[i], &excess);
    return excess;
}

struct schedule *schedule_op(struct arena *arena, const struct ir_instance *instance,
                             const struct ir_graph *optimized, struct diagnostics *diagnostics) {
    struct schedule *schedule = ARENA_NEW(arena, struct schedule);
    struct excess excess = {0};
    // Fusing adds operands and temporaries, so an op may fit without it.
    for (int fuses = 1; fuses >= 0; fuses--) {
        *schedule = (struct schedule){.arena = arena, .signature = &instance->signature};
        excess = build(schedule, optimized, fuses);
        if (!excess.what)
            return schedule;
    }
    diagnose(diagnostics, instance->span, "'%s' needs %d %s, and the most is %d: split the op",
             instance->signature.name, excess.count, excess.what, excess.most);
    return NULL;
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
    for (int i = 0; i < kernel->reductions.count; i++) {
        const struct reduction *reduction = &kernel->reductions.items[i];
        values[reduction->input->id] = true;
        for (int j = 1; j < reduction->result->operand_count; j++)
            values[reduction->result->operands[j]->id] = true;
    }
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
