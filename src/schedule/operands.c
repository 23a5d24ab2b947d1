// Lists what each kernel reads and writes, and the facts that the host passes to it. A reduction
// that another kernel needs goes through a temporary.
#include "schedule/schedule.h"

struct lister {
    struct schedule *schedule;
    struct kernel *kernel;
    const int *temporary_of;
};

static int add_operand(const struct lister *l, struct og_operand operand) {
    VECTOR_PUSH(l->schedule->arena, l->kernel->operands, operand);
    return l->kernel->operands.count - 1;
}

static int add_fact(const struct lister *l, enum og_fact_kind kind, int param, og_axis_set axes) {
    VECTOR_PUSH(l->schedule->arena, l->kernel->facts, (struct og_fact){kind, param, axes});
    return l->kernel->facts.count - 1;
}

static int add_position(const struct lister *l, const struct ir_axis_list *list) {
    struct og_operand operand = {
        .source = OG_FROM_POSITION, .type = OPGEN_I64, .pick_count = list->count};
    operand.axes = operand.varies = ir_axis_set(list);
    operand.picks = ARENA_ARRAY(l->schedule->arena, struct og_pick, list->count);
    for (int i = 0; i < list->count; i++)
        operand.picks[i].axis = (unsigned char)list->axes[i];
    return add_operand(l, operand);
}

// Each position that the kernel computes needs two facts: its axis's extent and stride.
static int add_load(const struct lister *l, const struct ir_value *load) {
    const struct og_param *param = &l->schedule->signature->params[load->param];
    struct og_operand operand = {.index = load->param, .type = param->type};
    operand.axes = param->axes & ~ir_axis_set(&load->list);
    operand.varies = load->axes;
    operand.picks = ARENA_ARRAY(l->schedule->arena, struct og_pick, load->list.count);
    l->kernel->fact_of[load->id] = l->kernel->facts.count;
    for (int i = 0; i < load->list.count; i++) {
        int axis = (unsigned char)load->list.axes[i];
        if (is_fixed_position(l->schedule->signature, load, i)) {
            int64_t position = (int64_t)load->operands[i]->bits;
            operand.picks[operand.pick_count++] = (struct og_pick){axis, position};
        } else {
            operand.gathered = true;
            add_fact(l, OG_FACT_SIZE, 0, og_axis_bit(axis));
            add_fact(l, OG_FACT_STRIDE, load->param, og_axis_bit(axis));
        }
    }
    return add_operand(l, operand);
}

static int add_temporary(const struct lister *l, const struct ir_value *value, int index) {
    return add_operand(l, (struct og_operand){.source = OG_FROM_TEMPORARY,
                                              .index = index,
                                              .type = value->type,
                                              .axes = value->axes,
                                              .varies = value->axes});
}

static void add_source(const struct lister *l, const struct ir_value *value) {
    int *operand = &l->kernel->operand_of[value->id], *fact = &l->kernel->fact_of[value->id];
    if (value->kind == IR_SCALAR)
        *fact = add_fact(l, OG_FACT_SCALAR, value->param, 0);
    else if (value->kind == IR_SIZE)
        *fact = add_fact(l, OG_FACT_SIZE, 0, ir_axis_set(&value->list));
    else if (value->kind == IR_INDEX)
        *operand = add_position(l, &value->list);
    else if (value->kind == IR_LOAD)
        *operand = add_load(l, value);
    else if (value->kind == IR_ARGUMENT)
        *operand = add_temporary(l, value, value->param);
    else if (value->kind == IR_REDUCE && !kernel_computes(l->kernel, value))
        *operand = add_temporary(l, value, l->temporary_of[value->id]);
}

static void add_target(const struct lister *l, struct sink *sink) {
    struct og_operand operand = {.source = sink->source, .index = sink->index, .written = true};
    operand.axes = operand.varies = sink->axes;
    operand.type = sink->source == OG_FROM_PARAM ? l->schedule->signature->params[sink->index].type
                                                 : sink->value->type;
    sink->operand = add_operand(l, operand);
}

static void add_reduction(const struct lister *l, struct reduction *reduction) {
    const struct ir_value *result = reduction->result;
    if (result->reduction == IR_ARGMIN || result->reduction == IR_ARGMAX)
        reduction->position = add_position(l, &result->list);
    int temporary = l->temporary_of[result->id];
    if (temporary != OG_NONE)
        VECTOR_PUSH(l->schedule->arena, l->kernel->stores,
                    (struct sink){result, OG_FROM_TEMPORARY, temporary, result->axes, OG_NONE});
}

static int *new_value_map(const struct schedule *schedule) {
    int *map = ARENA_ARRAY(schedule->arena, int, schedule->graph.values.count);
    for (int id = 0; id < schedule->graph.values.count; id++)
        map[id] = OG_NONE;
    return map;
}

static void list_for_kernel(const struct lister *l) {
    struct kernel *kernel = l->kernel;
    kernel->operand_of = new_value_map(l->schedule);
    kernel->fact_of = new_value_map(l->schedule);
    const bool *used = kernel_values(l->schedule, kernel);
    for (int id = 0; id < l->schedule->graph.values.count; id++)
        if (used[id])
            add_source(l, l->schedule->graph.values.items[id]);
    if (kernel->reductions.count)
        kernel->count_fact = add_fact(l, OG_FACT_SIZE, 0, kernel->axes & ~kernel->kept);
    for (int i = 0; i < kernel->reductions.count; i++)
        add_reduction(l, &kernel->reductions.items[i]);
    for (int i = 0; i < kernel->stores.count; i++)
        add_target(l, &kernel->stores.items[i]);
    for (int i = 0; i < kernel->crosswise.count; i++)
        add_target(l, &kernel->crosswise.items[i]);
}

// A kernel is not launched without its only output.
bool may_be_absent(const struct schedule *schedule, const struct kernel *kernel, int operand) {
    const struct og_operand *described = &kernel->operands.items[operand];
    if (described->written && kernel->stores.count + kernel->crosswise.count == 1)
        return false;
    return described->source == OG_FROM_PARAM &&
           schedule->signature->params[described->index].optional;
}

static int *assign_temporaries(struct schedule *schedule) {
    int *temporary_of = new_value_map(schedule);
    for (int at = 0; at < schedule->kernels.count; at++) {
        const struct kernel *kernel = schedule->kernels.items[at];
        const bool *used = kernel_values(schedule, kernel);
        for (int id = 0; id < schedule->graph.values.count; id++) {
            const struct ir_value *value = schedule->graph.values.items[id];
            if (used[id] && value->kind == IR_REDUCE && !kernel_computes(kernel, value) &&
                temporary_of[id] == OG_NONE)
                temporary_of[id] = schedule->temporaries++;
        }
    }
    return temporary_of;
}

void list_operands(struct schedule *schedule) {
    const int *temporary_of = assign_temporaries(schedule);
    for (int at = 0; at < schedule->kernels.count; at++)
        list_for_kernel(&(struct lister){schedule, schedule->kernels.items[at], temporary_of});
}
