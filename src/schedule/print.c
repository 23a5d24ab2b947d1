// The schedule as text, for --dump: the strategies, and each kernel's operands and records.
#include "schedule/schedule.h"

static void print_axes(struct text *out, const struct schedule *schedule, og_axis_set axes) {
    const char *separator = "";
    text_put(out, "[");
    OG_EACH_BIT (axis, axes) {
        text_printf(out, "%s%s", separator,
                    axis == OG_PARTS_AXIS ? "(parts)" : schedule->signature->axes[axis].name);
        separator = ", ";
    }
    text_put(out, "]");
}

static void print_name(struct text *out, const struct schedule *schedule,
                       const struct og_operand *operand) {
    if (operand->source == OG_FROM_PARAM)
        text_put(out, schedule->signature->params[operand->index].name);
    else if (operand->source == OG_FROM_TEMPORARY)
        text_printf(out, "temporary %d", operand->index);
    else
        text_put(out, "position");
    print_axes(out, schedule, operand->axes);
}

static void print_nest(struct text *out, const struct schedule *schedule,
                       const struct og_variant *variant) {
    static const char *const roles[] = {"blocks",   "threads", "serial", "unrolled",
                                        "segments", "spaced",  "vector"};
    text_put(out, "    nest:");
    for (const struct og_loop *loop = variant->loops; loop < variant->loops + variant->loop_count;
         loop++) {
        if (!loop->axes && (variant->rounds || loop->part == OG_ITEM))
            continue;
        text_printf(out, " %s", roles[loop->role]);
        print_axes(out, schedule, loop->axes);
        if (loop->extent)
            text_printf(out, "x%d", loop->extent);
    }
    text_put(out, "\n");
}

static void print_accesses(struct text *out, const struct schedule *schedule,
                           const struct kernel *kernel, const struct og_variant *variant) {
    static const char *const residences[] = {"", ", resident", ", invariant", ", staged"};
    static const char *const fallbacks[] = {"", ", or repeated", ", or strided", ", or wrapped"};
    for (int i = 0; i < kernel->operands.count; i++) {
        const struct og_access *access = &variant->accesses[i];
        if (!access->count || kernel->operands.items[i].source == OG_FROM_POSITION)
            continue;
        text_put(out, kernel->operands.items[i].written ? "    stores " : "    loads ");
        print_name(out, schedule, &kernel->operands.items[i]);
        text_printf(out, ": %d of %d%s%s\n", access->count, access->width,
                    residences[access->residence], fallbacks[access->fallback]);
    }
}

static void print_levels(struct text *out, const struct og_variant *variant) {
    static const char *const levels[] = {"columns", "warp", "block", "group", "team"};
    if (!variant->levels)
        return;
    text_printf(out, "    combines in %d round%s of %d pass%s:", variant->rounds,
                variant->rounds == 1 ? "" : "s", variant->passes, variant->passes == 1 ? "" : "es");
    OG_EACH_BIT (level, variant->levels)
        text_printf(out, " %s", levels[level]);
    text_put(out, "\n");
}

static void print_work(struct text *out, const struct schedule *schedule,
                       const struct og_variant *variant) {
    static const char *const frequencies[] = {"tile", "chunk", "merge", "peel", "step", "warp"};
    text_put(out, "    instructions:");
    for (const struct og_work *work = variant->work; work < variant->work + variant->work_count;
         work++) {
        text_printf(out, "%s %d a %s", work == variant->work ? "" : ",", work->instructions,
                    frequencies[work->frequency]);
        if (work->loops)
            print_axes(out, schedule, work->loops);
    }
    text_put(out, "\n");
}

static void print_reductions(struct text *out, const struct schedule *schedule,
                             const struct kernel *kernel) {
    static const char *const owners[] = {"the row's threads", "a group of lanes", "each thread"};
    const bool *values = kernel_values(schedule, kernel);
    for (int id = 0; id < schedule->graph.values.count; id++) {
        const struct ir_value *value = schedule->graph.values.items[id];
        if (value->kind == IR_SCAN && values[id] && kernel_computes(kernel, value)) {
            text_printf(out, "  %s %s %s", ir_reduction_title(value),
                        value->exclusive ? "before" : "along", value->reversed ? "-" : "");
            print_axes(out, schedule, ir_axis_set(&value->list));
            text_put(out, "\n");
        }
        if (value->kind != IR_REDUCE || !kernel_computes(kernel, value) ||
            (!values[id] && evaluates_operands(kernel, value)))
            continue;
        text_printf(out, "  %s over ", ir_reduction_title(value));
        print_axes(out, schedule, ir_axis_set(&value->list));
        text_printf(out, " by %s\n", owners[kernel->placements[id].owner]);
    }
}

static void print_kernel(struct text *out, const struct schedule *schedule, int number) {
    const struct kernel *kernel = schedule->kernels.items[number];
    text_printf(out, "kernel %d over ", number);
    print_axes(out, schedule, kernel->axes);
    text_put(out, "\n");
    print_reductions(out, schedule, kernel);
    if (kernel->ordered) {
        text_printf(out, "  %s over ", ir_reduction_title(kernel->ordered));
        print_axes(out, schedule, ir_axis_set(&kernel->list));
        text_printf(out, " by a routine, with ranks of %d bits\n", kernel->order.rank_bits);
    }
    for (int i = 0; i < kernel->variants.count; i++) {
        const struct og_variant *variant = &kernel->variants.items[i];
        text_printf(out, "  %s %s, in %d registers\n", kernel->ordered ? "stage" : "variant",
                    variant->entry, variant->registers);
        if (kernel->ordered)
            continue;
        print_nest(out, schedule, variant);
        print_accesses(out, schedule, kernel, variant);
        print_levels(out, variant);
        print_work(out, schedule, variant);
    }
}

void schedule_print(struct text *out, const struct schedule *schedule) {
    for (int s = 0; s < schedule->strategies.count; s++) {
        const struct strategy *strategy = &schedule->strategies.items[s];
        text_printf(out, "strategy %s of %s: kernels",
                    schedule->method ? schedule->method : strategy->name,
                    schedule->signature->name);
        for (int at = 0; at < strategy->steps.count; at++)
            text_printf(out, " %d", kernel_number(schedule, strategy->steps.items[at]));
        text_put(out, "\n");
    }
    for (int number = 0; number < schedule->kernels.count; number++)
        print_kernel(out, schedule, number);
}
