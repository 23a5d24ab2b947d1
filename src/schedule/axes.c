// What the signature says of axes, and which of them are short enough to unroll.
#include "ir/graph.h"
#include "schedule/schedule.h"

enum {
    TINY_EXTENT = 4,
    SHORT_EXTENT = 9,
    MOST_FIELDS = 32, // of a word
    MOST_STORED = 16, // positions of the unrolled axes in a store
    MOST_HELD = 128,  // and in any value
};

bool has_group(const struct schedule *schedule, og_axis_set axes) {
    OG_EACH_BIT (axis, axes)
        if (is_group(schedule, axis))
            return true;
    return false;
}

int64_t fixed_size(const struct schedule *schedule, og_axis_set axes) {
    int64_t size = 1;
    OG_EACH_BIT (axis, axes) {
        int64_t fixed = axis < OG_MAX_AXES ? schedule->signature->axes[axis].fixed : OG_NONE;
        if (fixed == OG_NONE || fixed > INT32_MAX || size * fixed > INT32_MAX)
            return OG_NONE;
        size *= fixed;
    }
    return size;
}

bool is_oversized(const struct og_signature *signature, og_axis_set axes) {
    for (int i = 0; i < signature->param_count; i++)
        if (!(axes & ~signature->params[i].axes))
            return false;
    return true;
}

int original_axis(const struct og_signature *signature, int axis) {
    const struct og_formula *extent = &signature->axes[axis].extent;
    if (extent->term_count != 1 || extent->terms[0].kind != OG_TERM_SIZE ||
        __builtin_popcountll(extent->terms[0].value) != 1)
        return axis;
    int original = __builtin_ctzll(extent->terms[0].value);
    return signature->axes[original].group ? axis : original_axis(signature, original);
}

struct ir_axis_list nesting_order(const struct og_signature *signature, og_axis_set axes) {
    struct ir_axis_list order = {0};
    OG_EACH_BIT (axis, axes) {
        int at = order.count++;
        for (; at && original_axis(signature, order.axes[at - 1]) > original_axis(signature, axis);
             at--)
            order.axes[at] = order.axes[at - 1];
        order.axes[at] = (int8_t)axis;
    }
    return order;
}

struct ir_axis_list declared_order(const struct og_param *param) {
    struct ir_axis_list order = {0};
    for (int d = param->dimension_count - 1; d >= 0; d--)
        for (int f = param->dimensions[d].factor_count - 1; f >= 0; f--)
            order.axes[order.count++] = (int8_t)param->dimensions[d].factors[f];
    return order;
}

og_axis_set position_axes(const struct schedule *schedule, const bool *values) {
    og_axis_set axes = 0;
    for (int id = 0; id < schedule->graph.values.count; id++) {
        const struct ir_value *value = schedule->graph.values.items[id];
        for (int i = 0; i < ir_position_count(value); i++)
            axes |= !values || values[id] ? value->operands[i]->axes : 0;
    }
    return axes;
}

og_param_set position_scalars(const struct schedule *schedule, const bool *values) {
    bool *moves = new_value_set(schedule);
    og_param_set scalars = 0;
    for (int id = schedule->graph.values.count - 1; id >= 0; id--) {
        const struct ir_value *value = schedule->graph.values.items[id];
        for (int i = 0; i < value->operand_count; i++)
            moves[value->operands[i]->id] |=
                value->kind == IR_LOAD ? values[id] : moves[id] && value->kind == IR_OPERATOR;
        if (moves[id] && value->kind == IR_SCALAR && value->type == OPGEN_I32)
            scalars |= schedule->signature->params[value->param].type == OPGEN_I32
                           ? og_param_bit(value->param)
                           : 0;
    }
    return scalars;
}

// The axes that are innermost in one tensor and further out in another, which interleaves the two.
static og_axis_set interleaved_axes(const struct og_signature *signature) {
    og_axis_set innermost = 0, outer = 0;
    for (int i = 0; i < signature->param_count; i++) {
        struct ir_axis_list order = declared_order(&signature->params[i]);
        og_axis_set first = order.count ? og_axis_bit(order.axes[0]) : 0;
        innermost |= first;
        outer |= signature->params[i].axes & ~first;
    }
    return innermost & outer;
}

// The last axes of outputs that repeat an input along them, as in upsampling. No vector could serve
// both tensors if it ran along such an axis and on into the next. Only runs that are too short for
// a vector count, and of those not the three wide elements that a thread would store apart.
static og_axis_set repeating_axes(const struct schedule *schedule) {
    const struct og_param *params = schedule->signature->params;
    og_axis_set axes = 0;
    for (int i = 0; i < schedule->graph.stores.count; i++) {
        const struct og_param *output = &params[schedule->graph.stores.items[i].param];
        struct ir_axis_list order = declared_order(output);
        og_axis_set last = order.count > 1 ? og_axis_bit(order.axes[0]) : 0;
        int64_t bytes = fixed_size(schedule, last) * og_type_size(output->type);
        for (int at = 0;
             at < schedule->signature->param_count && last && (bytes <= 4 || bytes == 8); at++)
            if (params[at].read && params[at].axes & og_axis_bit(order.axes[1]))
                axes |= last & ~params[at].axes;
    }
    return axes;
}

static bool leaves_items_small(const struct schedule *schedule, og_axis_set unrolled) {
    for (int i = 0; i < schedule->graph.stores.count; i++) {
        og_axis_set axes = schedule->signature->params[schedule->graph.stores.items[i].param].axes;
        if (fixed_size(schedule, axes & unrolled) > MOST_STORED)
            return false;
    }
    for (int id = 0; id < schedule->graph.values.count; id++) {
        const struct ir_value *value = schedule->graph.values.items[id];
        int most = ir_combines(value) ? MOST_STORED : MOST_HELD;
        if (fixed_size(schedule, value->axes & unrolled) > most)
            return false;
    }
    return true;
}

// A short axis that the op treats like any other is left to the planner, which can merge it with
// its neighbours.
void choose_unrolled(struct schedule *schedule) {
    og_axis_set named = interleaved_axes(schedule->signature) | repeating_axes(schedule);
    og_axis_set reduced_alone = 0, ordered = 0; // the latter take their terms in turn
    og_axis_set packed = 0;                     // along which fields share a word
    for (int id = 0; id < schedule->graph.values.count; id++) {
        const struct ir_value *value = schedule->graph.values.items[id];
        og_axis_set listed = value->kind == IR_SIZE ? 0 : ir_axis_set(&value->list);
        schedule->spanned |= value->axes;
        named |= listed;
        ordered |=
            value->kind == IR_SCAN || (value->kind == IR_REDUCE && value->is_compared) ? listed : 0;
        reduced_alone |= value->kind == IR_REDUCE && value->list.count == 1 ? listed : 0;
        if (value->kind == IR_OPERATOR && value->op == OG_SHR)
            packed |= value->operands[1]->axes & ~value->operands[0]->axes;
    }
    og_axis_set stored = 0;
    for (int i = 0; i < schedule->graph.stores.count; i++)
        stored |= schedule->signature->params[schedule->graph.stores.items[i].param].axes;
    schedule->spanned |= stored;
    if (position_axes(schedule, NULL))
        named = schedule->spanned;
    named &= ~scattered_axes(schedule);
    reduced_alone = (reduced_alone | packed) & ~scattered_axes(schedule);
    for (int extent = 1; extent <= MOST_FIELDS; extent++)
        OG_EACH_BIT (axis, (extent <= TINY_EXTENT    ? named
                            : extent <= SHORT_EXTENT ? reduced_alone
                                                     : reduced_alone & packed & ~stored) &
                               ~ordered)
            if (fixed_size(schedule, og_axis_bit(axis)) == extent &&
                leaves_items_small(schedule, schedule->unrolled | og_axis_bit(axis)))
                schedule->unrolled |= og_axis_bit(axis);
}
