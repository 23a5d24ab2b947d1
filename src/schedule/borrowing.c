// A reduction computes an element-wise value again at each position of the axes that the value
// lacks. Attention would take the exponential of a score once for each channel of its values. Where
// an earlier kernel runs over just the value's axes, that one stores it, and the later one
// *borrows* it.
#include "schedule/schedule.h"

enum { LEAST_REPEATS = 16 };

static bool is_repeated(const struct schedule *schedule, const struct kernel *kernel,
                        const struct ir_value *value) {
    int64_t repeats = fixed_size(schedule, kernel->axes & ~value->axes);
    return repeats == OG_NONE || repeats >= LEAST_REPEATS;
}

static bool can_lend(const struct schedule *schedule, const struct kernel *kernel,
                     const struct ir_value *value) {
    return kernel->family == OG_NESTED && kernel->reductions.count && !kernel->scans.count &&
           !kernel->scatter && !kernel->group_axes && !kernel->adds_parts &&
           kernel->axes == (value->axes & ~schedule->unrolled) &&
           ragged_axis(schedule, kernel) == OG_NONE;
}

// By value id, what the kernel at that step reads anyway, or finds in an earlier one's results.
static const bool *values_at_hand(const struct schedule *schedule, const struct strategy *strategy,
                                  int step) {
    bool *values = kernel_values(schedule, strategy->steps.items[step]);
    for (int at = 0; at < step; at++)
        for (int i = 0; i < strategy->steps.items[at]->reductions.count; i++)
            values[strategy->steps.items[at]->reductions.items[i].result->id] = true;
    return values;
}

// The value must need a temporary of its own size already, or the workspace might grow many times.
static bool is_worth_lending(const struct schedule *schedule, const struct kernel *lender,
                             const bool *at_hand, const struct ir_value *value) {
    bool *needed = new_value_set(schedule), has_math = false, has_room = false;
    needed[value->id] = true;
    add_inputs(schedule, lender, needed);
    for (int id = 0; id <= value->id; id++) {
        const struct ir_value *input = schedule->graph.values.items[id];
        bool is_read = needed[id] && !kernel_computes(lender, input);
        if (is_read && !at_hand[id])
            return false;
        if (needed[id] && input->axes == value->axes) {
            has_math |= input->kind == IR_OPERATOR && (int)input->op >= OG_FIRST_MATH_OPERATOR;
            has_room |= is_read;
        }
    }
    return has_math && has_room;
}

static void lend(struct schedule *schedule, struct kernel *lender, const struct ir_value *value) {
    struct sink sink = {value, OG_FROM_TEMPORARY, temporary_for(schedule, value),
                        .axes = value->axes};
    for (int i = 0; i < lender->stores.count; i++)
        if (lender->stores.items[i].source == sink.source &&
            lender->stores.items[i].index == sink.index)
            return;
    VECTOR_PUSH(schedule->arena, lender->stores, sink);
}

static bool borrow(struct schedule *schedule, const struct strategy *strategy, int step,
                   const struct ir_value *value) {
    for (int at = step - 1; at >= 0; at--) {
        struct kernel *lender = strategy->steps.items[at];
        if (!can_lend(schedule, lender, value))
            continue;
        if (!is_worth_lending(schedule, lender, values_at_hand(schedule, strategy, at), value))
            return false;
        lend(schedule, lender, value);
        VECTOR_PUSH(schedule->arena, strategy->steps.items[step]->borrowed, value);
        return true;
    }
    return false;
}

// An integer may be part of a position, which the lowering takes apart.
static bool may_borrow(const struct schedule *schedule, const struct kernel *kernel,
                       const struct ir_value *value) {
    return value->kind == IR_OPERATOR &&
           (og_type_is_float(value->type) || value->type == OPGEN_BOOL) &&
           !(value->axes & ~kernel->axes & ~schedule->unrolled) &&
           evaluates_operands(kernel, value) && is_repeated(schedule, kernel, value) &&
           schedule->temporaries < OG_MAX_TEMPORARIES / 2;
}

// Only a value that an operator broadcasts is tried, as any other is a part of such a one.
static void borrow_for(struct schedule *schedule, const struct strategy *strategy, int step) {
    const struct kernel *kernel = strategy->steps.items[step];
    const bool *used = kernel_element_values(schedule, kernel);
    for (int id = schedule->graph.values.count - 1; id >= 0; id--) {
        const struct ir_value *user = schedule->graph.values.items[id];
        for (int i = 0; i < user->operand_count && used[id] && user->kind == IR_OPERATOR; i++) {
            const struct ir_value *value = user->operands[i];
            if (user->axes & ~value->axes & kernel->axes && may_borrow(schedule, kernel, value) &&
                borrow(schedule, strategy, step, value))
                used = kernel_element_values(schedule, kernel);
        }
    }
}

void borrow_values(struct schedule *schedule, const struct strategy *strategy) {
    for (int step = 1; step < strategy->steps.count; step++)
        if (strategy->steps.items[step]->reductions.count)
            borrow_for(schedule, strategy, step);
}
