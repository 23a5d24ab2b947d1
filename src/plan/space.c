// Lays a kernel's operands over the call's dimensions, in the order of memory.
#include "plan/planner.h"

#include <float.h>
#include <string.h>

enum { LEAST_RAGGED_EXTENT = 2, USUAL_RAGGED_EXTENT = 32, MOST_RAGGED_EXTENT = 4096 };

// The binding's dimensions, and one after them for OG_PARTS_AXIS.
static int space_dim_count(const struct og_planning *planning) {
    return planning->binding->dim_count + 1;
}

static int axis_of_dim(const struct og_planning *planning, int dim) {
    return dim < planning->binding->dim_count ? planning->binding->axis_of[dim] : OG_PARTS_AXIS;
}

static int64_t extent_of_dim(const struct og_planning *planning, int dim) {
    const struct og_binding *binding = planning->binding;
    if (dim == binding->dim_count)
        return planning->parts;
    return binding->signature->axes[binding->axis_of[dim]].ragged ? planning->ragged_extent
                                                                  : binding->extents[dim];
}

static bool dim_is_in(const struct og_planning *planning, int dim, og_axis_set axes) {
    return (axes & og_axis_bit(axis_of_dim(planning, dim))) != 0;
}

int64_t og_size_of(const struct og_planning *planning, og_axis_set axes) {
    uint64_t size = 1;
    for (int dim = 0; dim < space_dim_count(planning); dim++)
        if (dim_is_in(planning, dim, axes))
            size *= (uint64_t)extent_of_dim(planning, dim);
    return (int64_t)size;
}

// Rows are taken to share out the longest tensor of one axis, as those of a sparse matrix do.
int64_t og_guess_ragged_extent(const struct og_planning *planning) {
    const struct og_signature *signature = planning->binding->signature;
    int64_t entries = 0, rows = INT64_MAX;
    for (const struct og_param *param = signature->params;
         param < signature->params + signature->param_count; param++)
        if (param->kind == OG_TENSOR && __builtin_popcount(param->axes) == 1) {
            entries = og_max(entries, og_size_of(planning, param->axes));
            rows = og_min(rows, og_max(og_size_of(planning, param->axes), 1));
        }
    return entries / rows < LEAST_RAGGED_EXTENT ? USUAL_RAGGED_EXTENT
                                                : og_min(entries / rows, MOST_RAGGED_EXTENT);
}

// Whether all the temporaries could be counted in bytes. An empty space's other extents count too,
// as its rows may keep them.
static bool is_countable(const struct og_planning *planning, og_axis_set axes) {
    int64_t room = INT64_MAX / OG_MAX_TEMPORARIES / OG_ALIGNMENT;
    for (int dim = 0; dim < space_dim_count(planning); dim++)
        if (dim_is_in(planning, dim, axes))
            room /= og_max(extent_of_dim(planning, dim), 1);
    return room > 0;
}

// How slowly a dimension moves in the tensor with the most axes that moves along it at all.
static int64_t usual_stride(const struct og_planning *planning, int dim) {
    const struct og_binding *binding = planning->binding;
    if (dim == binding->dim_count)
        return INT64_MAX;
    // A scratch axis mostly counts rows, but a padded one runs along them.
    if (!*binding->signature->axes[binding->axis_of[dim]].name)
        return planning->is_padded ? 2 : INT64_MAX - 1;
    int64_t stride = 0;
    int most = 0;
    for (int i = 0; i < binding->signature->param_count; i++) {
        int axes = __builtin_popcount(binding->signature->params[i].axes);
        if (binding->params[i].strides[dim] && axes > most) {
            most = axes;
            stride = og_abs(binding->params[i].strides[dim]);
        }
    }
    // An axis that only vectors have, such as that of some ids, gives way to the rows of a matrix.
    return most == 1 && stride == 1 ? 2 : stride;
}

// A temporary is dense, with its dimensions in the same order as the caller's tensors.
static int64_t temporary_stride(const struct og_planning *planning,
                                const struct og_operand *operand, int dim) {
    int64_t stride = og_type_size(operand->type), own = usual_stride(planning, dim);
    for (int other = 0; other < space_dim_count(planning); other++) {
        int64_t theirs = usual_stride(planning, other);
        if (dim_is_in(planning, other, operand->axes | operand->indexed) &&
            (theirs < own || (theirs == own && other > dim)))
            stride *= extent_of_dim(planning, other);
    }
    return stride;
}

static int64_t position_stride(const struct og_planning *planning, const struct og_operand *operand,
                               int dim) {
    int64_t stride = 1;
    int axis = axis_of_dim(planning, dim);
    for (int i = operand->pick_count - 1; i >= 0 && operand->picks[i].axis != axis; i--)
        stride *= og_size_of(planning, og_axis_bit(operand->picks[i].axis));
    for (int later = dim + 1; later < space_dim_count(planning); later++)
        if (axis_of_dim(planning, later) == axis)
            stride *= extent_of_dim(planning, later);
    return stride;
}

static int64_t operand_stride(const struct og_planning *planning, const struct og_operand *operand,
                              int dim) {
    if (operand->source == OG_FROM_TEMPORARY)
        return temporary_stride(planning, operand, dim);
    if (operand->source == OG_FROM_POSITION)
        return position_stride(planning, operand, dim);
    if (dim == planning->binding->dim_count)
        return 0;
    return planning->binding->params[operand->index].strides[dim] * og_type_size(operand->type);
}

int64_t og_stride_along(const struct og_planning *planning, const struct og_operand *operand,
                        int axis) {
    int last = OG_NONE;
    for (int dim = 0; dim < planning->binding->dim_count; dim++)
        if (axis_of_dim(planning, dim) == axis &&
            (last == OG_NONE || extent_of_dim(planning, dim) > 1))
            last = dim;
    return last == OG_NONE ? 0 : operand_stride(planning, operand, last);
}

// Whether one stride serves each group along which the kernel computes an operand's position.
static bool has_flat_groups(const struct og_planning *planning, const struct og_operand *operand) {
    const struct og_binding *binding = planning->binding;
    int outer = OG_NONE;
    for (int dim = 0; dim < binding->dim_count; dim++) {
        if (!dim_is_in(planning, dim, operand->indexed & ~operand->axes) ||
            binding->extents[dim] <= 1)
            continue;
        if (outer != OG_NONE && binding->axis_of[outer] == binding->axis_of[dim] &&
            (uint64_t)operand_stride(planning, operand, outer) !=
                (uint64_t)operand_stride(planning, operand, dim) * (uint64_t)binding->extents[dim])
            return false;
        outer = dim;
    }
    return true;
}

// An indexed operand touches no more elements than it has, nor than the positions that it varies
// over. A ranking also writes all along its `ranked` axis.
static double indexed_bytes(const struct og_planning *planning, const struct og_operand *operand,
                            og_axis_set ranked) {
    double held = og_type_size(operand->type), touched = held;

    for (int dim = 0; dim < planning->binding->dim_count; dim++) {
        double extent = (double)extent_of_dim(planning, dim);
        bool has = dim_is_in(planning, dim, operand->axes | operand->indexed);
        held *= has && operand_stride(planning, operand, dim) ? extent : 1;
        touched *= dim_is_in(planning, dim, operand->varies | (operand->written ? ranked : 0))
                       ? extent
                       : 1;
    }
    return og_least(held, touched);
}

static void add_operand(const struct og_planning *planning, struct og_space *space, int i) {
    const struct og_operand *operand = &space->kernel->operands[i];
    if (operand->source == OG_FROM_POSITION)
        return;
    if (operand->source == OG_FROM_PARAM) {
        if (!planning->binding->params[operand->index].given)
            return;
        space->phases[i] = planning->binding->params[operand->index].bits;
        uint64_t start = 0;
        for (int pick = 0; pick < operand->pick_count; pick++)
            start += (uint64_t)operand->picks[pick].position *
                     (uint64_t)og_stride_along(planning, operand, operand->picks[pick].axis);
        space->starts[i] = (int64_t)start;
    }
    space->memory |= og_operand_bit(i);
    space->bytes[i] = og_type_size(operand->type);
    for (int dim = 0; dim < space->dims.count; dim++)
        if (space->dims.items[dim].strides[i])
            space->bytes[i] *= (double)space->dims.items[dim].extent;
    if (operand->indexed)
        space->bytes[i] = indexed_bytes(planning, operand, space->kernel->order.into);
}

// An operand that follows a dimension through its positions is taken to move along the densest axis
// at which it is indexed.
static int64_t guessed_stride(const struct og_space *space, const struct og_operand *operand) {
    int64_t least = INT64_MAX;
    OG_EACH_BIT (axis, operand->indexed & ~operand->axes) {
        int64_t stride = og_abs(og_stride_along(space->planning, operand, axis));
        least = stride ? og_min(least, stride / og_type_size(operand->type)) : least;
    }
    return least;
}

// The stride, in elements, of the operand that matters most along a dimension: the one with the
// most elements, and of those an output, since scattered stores cost more than scattered loads.
static int64_t leading_stride(const struct og_space *space, const struct og_dim *dim) {
    int64_t stride = INT64_MAX;
    double most = 0;
    OG_EACH_BIT (i, space->memory) {
        const struct og_operand *operand = &space->kernel->operands[i];
        int size = og_type_size(operand->type);
        double weight = space->bytes[i] / size * (operand->written ? 1.25 : 1);
        if (dim->strides[i] && weight > most) {
            most = weight;
            stride = dim->strides[i] / size;
        }
    }
    return stride;
}

// No tensor has an axis such as the J of `x[W = index(J) + 1]`, so the largest that follows it
// gives its pace. So it does where only smaller inputs have the axis, as a table of pages has.
static int64_t pace_of(const struct og_space *space, const struct og_dim *dim) {
    int64_t own = leading_stride(space, dim), guess = INT64_MAX;
    double most = 0, rival = 0;
    OG_EACH_BIT (i, space->memory) {
        const struct og_operand *operand = &space->kernel->operands[i];
        if (dim->strides[i])
            rival = og_most(rival, operand->written && operand->source == OG_FROM_PARAM
                                       ? DBL_MAX
                                       : space->bytes[i]);
        if (operand->source == OG_FROM_PARAM && space->bytes[i] > most &&
            operand->varies & ~operand->axes & og_axis_bit(dim->axis)) {
            most = space->bytes[i];
            guess = guessed_stride(space, operand);
        }
    }
    return own == INT64_MAX || (most > rival && guess > own && guess < INT64_MAX) ? guess : own;
}

static void reverse_dim(struct og_space *space, struct og_dim *dim) {
    dim->is_reversed = true;
    for (int i = 0; i < space->kernel->operand_count; i++) {
        space->starts[i] += (dim->extent - 1) * dim->strides[i];
        dim->strides[i] = -dim->strides[i];
    }
}

static bool is_scanned(const struct og_kernel *kernel, int axis) {
    return og_scanned_axes(kernel) & og_axis_bit(axis);
}

static void order_dims(struct og_space *space) {
    struct og_dim *dims = space->dims.items;
    for (int at = 0; at < space->dims.count; at++) {
        if (leading_stride(space, &dims[at]) < 0 && !is_scanned(space->kernel, dims[at].axis))
            reverse_dim(space, &dims[at]);
        dims[at].pace = pace_of(space, &dims[at]);
        struct og_dim dim = dims[at];
        int to = at;
        for (; to > 0 && dims[to - 1].pace >= dim.pace; to--)
            dims[to] = dims[to - 1];
        dims[to] = dim;
    }
}

bool og_make_space(const struct og_planning *planning, const struct og_kernel *kernel,
                   struct og_space *space) {
    memset(space, 0, offsetof(struct og_space, dims.items));
    space->planning = planning;
    space->kernel = kernel;
    if (!is_countable(planning, kernel->axes))
        return false;
    for (int i = 0; i < kernel->operand_count; i++) {
        const struct og_operand *operand = &kernel->operands[i];
        if (operand->indexed && ((operand->source == OG_FROM_TEMPORARY &&
                                  !is_countable(planning, operand->axes | operand->indexed)) ||
                                 !has_flat_groups(planning, operand)))
            return false;
    }
    for (int dim = 0; dim < space_dim_count(planning); dim++) {
        if (!dim_is_in(planning, dim, kernel->axes) || extent_of_dim(planning, dim) == 1)
            continue;
        if (space->dims.count == OG_MAX_SPACE_DIMS - 2) // a nest may split some
            return false;
        struct og_dim *added = &space->dims.items[space->dims.count++];
        *added = (struct og_dim){extent_of_dim(planning, dim), axis_of_dim(planning, dim), dim,
                                 .operands = kernel->operand_count};
        for (int i = 0; i < kernel->operand_count && added->extent; i++)
            if (dim_is_in(planning, dim, kernel->operands[i].axes))
                added->strides[i] = operand_stride(planning, &kernel->operands[i], dim);
    }
    for (int i = 0; i < kernel->operand_count; i++)
        add_operand(planning, space, i);
    if (kernel->family == OG_NESTED)
        order_dims(space);
    for (int i = 0; i < kernel->operand_count; i++)
        space->phases[i] += (uint64_t)space->starts[i];
    return true;
}
