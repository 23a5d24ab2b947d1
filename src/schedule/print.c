// The schedule as text, for --dump.
#include "schedule/rounds.h"

static void print_axes(struct text *out, const struct og_signature *signature, og_axis_set axes) {
    const char *separator = "";
    text_put(out, "[");
    for (int axis = 0; axis <= OG_PARTS_AXIS; axis++)
        if (axes & og_axis_bit(axis)) {
            text_printf(out, "%s%s", separator,
                        axis == OG_PARTS_AXIS ? "(parts)" : signature->axes[axis].name);
            separator = ", ";
        }
    text_put(out, "]");
}

static void print_operand(struct text *out, const struct og_signature *signature,
                          const struct og_operand *operand) {
    text_put(out, operand->written ? "  writes " : operand->gathered ? "  gathers " : "  reads ");
    if (operand->source == OG_FROM_PARAM)
        text_put(out, signature->params[operand->index].name);
    else if (operand->source == OG_FROM_TEMPORARY)
        text_printf(out, "temporary %d", operand->index);
    else
        text_put(out, "position");
    print_axes(out, signature, operand->axes);
    text_put(out, "\n");
}

static void print_kernel(struct text *out, const struct schedule *schedule,
                         const struct kernel *kernel) {
    const struct og_signature *signature = schedule->signature;
    text_put(out, kernel->strategies == OG_FUSED ? "fused kernel over " : "kernel over ");
    print_axes(out, signature, kernel->axes);
    text_put(out, "\n");
    for (int i = 0; i < kernel->operands.count; i++)
        print_operand(out, signature, &kernel->operands.items[i]);
    struct rounds rounds = plan_rounds(schedule, kernel, true);
    for (int i = 0; i < rounds.reducers.count; i++) {
        const struct reducer *reducer = &rounds.reducers.items[i];
        text_printf(out, "  round %d: %s", reducer->round, ir_reduction_title(reducer->result));
        if (reducer->centre)
            text_printf(out, " with %s", ir_reduction_name(reducer->centre->reduction));
        text_put(out, "\n");
    }
    for (int i = 0; i < kernel->variants.count; i++) {
        const struct og_variant *variant = &kernel->variants.items[i];
        text_printf(out, "  variant %s keeps ", variant->entry);
        print_axes(out, signature, variant->kept);
        text_printf(out, ", in %d registers\n", variant->registers);
    }
}

void schedule_print(struct text *out, const struct schedule *schedule) {
    for (int i = 0; i < schedule->kernels.count; i++)
        print_kernel(out, schedule, schedule->kernels.items[i]);
}
