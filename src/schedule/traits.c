// Finds what decides a kernel's nests: which way its tensors are declared to run, how long a vector
// can be, and how its elements are read.
#include "schedule/lister.h"

#include "abi/params.h"
#include "ir/graph.h"

enum { LEAST_RECORD = 16, MOST_RECORD = 64 }; // bytes

// The axis that a tensor declares last, of those that are dealt out; or none, if a thread's loop
// comes after it. `bytes` is what lies between two of its positions, as far as that is a power of
// two.
static og_axis_set innermost_of(const struct lister *l, const struct og_operand *operand,
                                int *bytes) {
    struct ir_axis_list order = {0};
    if (operand->source == OG_FROM_PARAM)
        order = declared_order(&l->schedule->signature->params[operand->index]);
    *bytes = og_operand_size(operand);
    for (int at = 0; at < order.count; at++) {
        og_axis_set axis = og_axis_bit(order.axes[at]);
        if (axis & operand->indexed & l->schedule->unrolled)
            *bytes <<= __builtin_ctzll((uint64_t)fixed_size(l->schedule, axis));
        else if (axis & (operand->axes | operand->varies | operand->indexed))
            return axis & operand->axes;
    }
    return 0;
}

static bool ends_in_position(const struct lister *l, const struct og_operand *operand) {
    struct ir_axis_list order = declared_order(&l->schedule->signature->params[operand->index]);
    return order.count && og_axis_bit(order.axes[0]) & operand->indexed & ~operand->varies &
                              ~l->schedule->unrolled;
}

static bool holds_records(const struct lister *l, const struct og_operand *operand) {
    if (operand->source != OG_FROM_PARAM || og_operand_size(operand) > 1)
        return false;
    struct ir_axis_list order = declared_order(&l->schedule->signature->params[operand->index]);
    int64_t run = order.count ? fixed_size(l->schedule, og_axis_bit(order.axes[0])) : OG_NONE;
    return run >= LEAST_RECORD && run <= MOST_RECORD && run % LEAST_RECORD == 0;
}

static bool splits_innermost(const struct lister *l, const struct og_operand *operand) {
    const struct og_param *param =
        &l->schedule->signature->params[operand->source == OG_FROM_PARAM ? operand->index : 0];
    if (operand->source != OG_FROM_PARAM || !param->dimension_count)
        return false;
    const struct og_dimension *last = &param->dimensions[param->dimension_count - 1];
    return last->factor_count == 2 && og_axis_bit(last->factors[0]) == l->innermost &&
           og_axis_bit(last->factors[1]) & l->schedule->unrolled;
}

static bool is_measured(const struct lister *l, int operand) {
    const struct og_operand *described = &l->kernel->operands.items[operand];
    return described->source != OG_FROM_POSITION &&
           !(l->omits && described->written && may_be_absent(l->schedule, l->kernel, operand));
}

// The tensor with the most axes says which way vectors run, and an output before an input. One
// with a value for each row comes last.
static void find_innermost(struct lister *l) {
    for (int i = 0, most = -1, bytes; i < l->kernel->operands.count; i++) {
        const struct og_operand *operand = &l->kernel->operands.items[i];
        og_axis_set natural =
            operand->axes | (operand->indexed & operand->varies & ~l->schedule->unrolled);
        bool is_of_row =
            l->kernel->reductions.count && !(operand->varies & l->kernel->axes & ~l->kernel->kept);
        int rank = is_of_row ? 0 : 2 * __builtin_popcount(natural) + operand->written;
        if (is_measured(l, i) && rank >= most && operand->source == OG_FROM_PARAM &&
            !ends_in_position(l, operand)) {
            most = rank;
            l->innermost = innermost_of(l, operand, &bytes);
        }
    }
}

// A vector is 16 bytes of the widest tensor with the most of the kernel's axes.
void measure_tensors(struct lister *l) {
    const struct kernel *kernel = l->kernel;
    int most_dealt = -1, widest = 1;
    find_innermost(l);
    for (int i = 0; i < kernel->operands.count; i++) {
        const struct og_operand *operand = &kernel->operands.items[i];
        if (!is_measured(l, i))
            continue;
        int bytes = 0, dealt = __builtin_popcount(operand->axes & kernel->axes);
        bool has_vectors = innermost_of(l, operand, &bytes);
        if (operand->source != OG_FROM_PARAM)
            has_vectors = !l->innermost || operand->axes & l->innermost;
        bytes = has_vectors ? bytes : 1;
        widest = dealt > most_dealt || (dealt == most_dealt && bytes > widest) ? bytes : widest;
        most_dealt = dealt > most_dealt ? dealt : most_dealt;
        int item = (int)fixed_size(l->schedule,
                                   operand->varies & operand->indexed & l->schedule->unrolled);
        if (operand->axes == kernel->axes && (operand->written || kernel->reductions.count))
            l->item = item > l->item ? item : l->item;
        l->has_records |= holds_records(l, operand);
        l->splits_innermost |= splits_innermost(l, operand);
    }
    l->vector = MOST_IN_VECTOR;
    while (l->vector > 1 && l->vector * widest > OG_VECTOR_BYTES)
        l->vector /= 2;
}

void find_traits(struct lister *l) {
    const struct kernel *kernel = l->kernel;
    const struct body *general = kernel->general;
    bool *values = kernel_element_values(l->schedule, kernel);
    for (int id = 0; id < l->schedule->graph.values.count; id++)
        values[id] &= (l->schedule->graph.values.items[id]->axes & ~kernel->kept) != 0;
    l->moving = position_axes(l->schedule, values) & kernel->axes;
    for (int id = 0; id < l->schedule->graph.values.count; id++) {
        const struct ir_value *index = l->schedule->graph.values.items[id];
        l->ragged |= values[id] && ir_is_ragged_index(index) ? index->operands[0]->axes : 0;
    }
    l->has_loops = has_loops(general);
    l->is_regular = !l->moving && !l->has_loops;
    // A window's stride and padding are small, but the start of a ragged row need not be.
    og_axis_set loops = position_axes(l->schedule, values) & ~kernel->axes;
    if (l->has_loops && loops && !(loops & og_ragged_axes(l->schedule->signature)) &&
        !kernel->reductions.count)
        l->small_scalars = position_scalars(l->schedule, values);
    measure_tensors(l);
    l->columns = l->innermost & kernel->kept;
    for (int i = 0; i < kernel->operands.count; i++) {
        const struct og_operand *operand = &kernel->operands.items[i];
        l->whole += is_always_whole(general, i);
        int bytes = 0;
        if (operand->source != OG_FROM_POSITION &&
            !(kernel->axes & ~kernel->kept & ~operand->varies)) {
            l->shares_elements |= (kernel->kept & ~operand->varies) != 0;
            og_axis_set last = innermost_of(l, operand, &bytes) & kernel->kept;
            l->lies_across_rows |= last != 0;
            l->columns = l->columns ? l->columns : last;
        }
        l->is_regular &= !operand->indexed || !changes_within_row(general, i);
    }
    l->shares_elements &= !l->lies_across_rows;
    int64_t extent = l->innermost & l->moving ? fixed_size(l->schedule, l->innermost) : OG_NONE;
    while (extent > 0 && extent % l->vector && extent % 2 == 0)
        l->vector /= 2;
}
