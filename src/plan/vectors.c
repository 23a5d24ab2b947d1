// Groups a nest's fastest dimension into vectors. Outputs move in whole, aligned vectors, for which
// the runs may have to be peeled. An input that does not line up with them is repeated or strided.
#include "plan/planner.h"

#include <string.h>

static int element_size(const struct og_nest *nest, int operand) {
    return og_operand_size(&nest->space->kernel->operands[operand]);
}

static enum og_table vector_table(const struct og_nest *nest) {
    return nest->form.across_rows ? OG_COLUMN_TABLE : OG_LOOP_TABLE;
}

// The low bits that differ, in elements, between where the operand's runs start and where those of
// `other` do; or with OG_NONE, that are set in it. `first` says whether the first run's place
// counts.
static uint64_t phase_bits(const struct og_nest *nest, int operand, int other, bool first) {
    const struct og_space *space = nest->space;
    bool follows_vector = nest->variant->accesses[operand].along_vector;
    int size = element_size(nest, operand);
    int other_size = other == OG_NONE ? 0 : element_size(nest, other);
    uint64_t bits = space->phases[operand] / (uint64_t)size;
    bits = first ? bits - (other_size ? space->phases[other] / (uint64_t)other_size : 0) : 0;
    for (int table = 0; table < OG_TABLE_COUNT; table++) {
        const struct og_dims *dims = &nest->tables[table];
        if (!(nest->layout.tables[table].operands & og_operand_bit(operand)))
            continue;
        for (int at = follows_vector && table == (int)vector_table(nest); at < dims->count; at++) {
            const int64_t *strides = dims->items[at].strides;
            bits |= (uint64_t)(strides[operand] / size) -
                    (uint64_t)(other_size ? strides[other] / other_size : 0);
        }
    }
    return bits;
}

// The elements along the axes that an access takes to be dense, or 0 if they are not.
static int64_t dense_elements(const struct og_nest *nest, int operand) {
    const struct og_planning *planning = nest->space->planning;
    const struct og_operand *described = &nest->space->kernel->operands[operand];
    og_axis_set dense = nest->variant->accesses[operand].dense;
    if (!dense || described->source != OG_FROM_PARAM)
        return 1;
    const struct og_param *param = &planning->binding->signature->params[described->index];
    int64_t elements = 1;
    for (int d = param->dimension_count - 1; d >= 0; d--)
        for (int f = param->dimensions[d].factor_count - 1; f >= 0; f--) {
            int axis = param->dimensions[d].factors[f];
            int64_t extent =
                dense & og_axis_bit(axis) ? og_size_of(planning, og_axis_bit(axis)) : 1;
            if (extent > 1 && og_stride_along(planning, described, axis) !=
                                  elements * element_size(nest, operand))
                return 0;
            elements *= extent;
        }
    return elements;
}

// Whether every vector of the operand starts at a multiple of its size, or of 16 bytes.
static bool is_aligned(const struct og_nest *nest, int operand, int leader) {
    const struct og_planning *planning = nest->space->planning;
    const struct og_operand *described = &nest->space->kernel->operands[operand];
    const struct og_access *access = &nest->variant->accesses[operand];
    int size = element_size(nest, operand);
    uint64_t bits = phase_bits(nest, operand, leader, true);
    bits |= access->along_vector ? 0 : (uint64_t)(nest->steps[operand] / size);
    og_axis_set along = access->along_vector ? described->axes & nest->form.vector_axes : 0;
    OG_EACH_BIT (axis, described->indexed & ~access->dense & ~along)
        if (og_size_of(planning, og_axis_bit(axis)) > 1)
            bits |= (uint64_t)(og_stride_along(planning, described, axis) / size);
    return bits % (uint64_t)og_min(access->width, OG_ALIGNMENT / size) == 0;
}

static bool is_whole(const struct og_nest *nest, int operand) {
    int size = element_size(nest, operand);
    int64_t dense = dense_elements(nest, operand);
    return dense && nest->steps[operand] == dense * size && !og_is_crossed(nest, operand) &&
           (nest->form.vector * size <= OG_ALIGNMENT || !nest->peeled) &&
           is_aligned(nest, operand, nest->peeled ? nest->variant->leader : OG_NONE);
}

bool og_check_accesses(const struct og_nest *nest) {
    OG_EACH_BIT (i, nest->space->memory & nest->form.used) {
        const struct og_access *access = &nest->variant->accesses[i];
        if (access->along_vector || !access->dense)
            continue;
        int64_t dense = dense_elements(nest, i);
        if (!dense || dense % access->width || !is_aligned(nest, i, OG_NONE))
            return false;
    }
    return true;
}

// Every run gets as many vectors as the one whose first aligned element comes last.
static bool peel_runs(struct og_nest *nest, int64_t extent) {
    int leader = nest->variant->leader;
    uint64_t vector = (uint64_t)nest->form.vector;
    uint64_t bits = phase_bits(nest, leader, OG_NONE, false) | vector, grain = bits & -bits;
    uint64_t first = nest->space->phases[leader] / (uint64_t)element_size(nest, leader);
    nest->lead_in = (int64_t)(vector - grain + -first % grain);
    nest->run_vectors = (extent - nest->lead_in) / (int64_t)vector;
    nest->peeled = extent - nest->run_vectors * (int64_t)vector;
    return nest->run_vectors > 0 && extent <= INT32_MAX;
}

// Joins a loop's two dimensions, where only both together make whole vectors.
static void wrap_runs(struct og_nest *nest) {
    struct og_dims *loop = &nest->tables[OG_LOOP_TABLE];
    struct og_dim *run = &loop->items[0], *next = run + 1;
    int64_t elements = run->extent * next->extent;
    og_operand_set wrapped = 0;
    if (elements % nest->form.vector || elements > OG_MOST_NARROW ||
        run->extent + 1 < nest->form.vector)
        return;
    OG_EACH_BIT (i, nest->form.elements) {
        if (og_continues(run, next, og_operand_bit(i)))
            continue;
        if (nest->variant->accesses[i].fallback != OG_WRAPPED || run->strides[i] ||
            og_abs(next->strides[i]) > INT32_MAX)
            return;
        wrapped |= og_operand_bit(i);
    }
    OG_EACH_BIT (i, wrapped)
        nest->spacings[i] = next->strides[i];
    nest->wrap = run->extent;
    nest->wrapped = wrapped;
    run->extent = elements;
    loop->count = 1;
}

static bool is_invariant(const struct og_nest *nest, int operand) {
    const struct og_dims *loop = &nest->tables[OG_LOOP_TABLE];
    for (int at = 0; at < loop->count; at++)
        if (loop->items[at].strides[operand])
            return false;
    return true;
}

static bool follow_vector(struct og_nest *nest, int i) {
    const struct og_operand *operand = &nest->space->kernel->operands[i];
    const struct og_access *access = &nest->variant->accesses[i];
    if (og_abs(nest->steps[i]) > (operand->axes & nest->form.vector_axes ? INT32_MAX : 0))
        return false;
    if (access->residence == OG_INVARIANT)
        return is_invariant(nest, i);
    if (!access->along_vector || is_whole(nest, i))
        return true;
    if (operand->source == OG_FROM_POSITION)
        return false;
    nest->fallen_back |= og_operand_bit(i);
    return !(nest->space->memory & og_operand_bit(i)) || access->fallback >= OG_STRIDED ||
           (access->fallback == OG_REPEATED && !nest->steps[i]);
}

bool og_make_vectors(struct og_nest *nest) {
    const struct og_variant *variant = nest->variant;
    const struct og_form *form = &nest->form;
    struct og_dims *dims = &nest->tables[vector_table(nest)];
    struct og_dim *run = &dims->items[0];
    if (!dims->count || !run->extent)
        return false;
    memcpy(nest->steps, run->strides, sizeof nest->steps);
    if (!form->across_rows && dims->count == 2 && run->extent % form->vector)
        wrap_runs(nest);
    int leader = variant->leader;
    bool can_peel = leader != OG_NONE && nest->steps[leader] == element_size(nest, leader) &&
                    !og_is_crossed(nest, leader);
    if (run->extent % form->vector || (can_peel && !is_whole(nest, leader))) {
        if (!can_peel || nest->wrapped || !peel_runs(nest, run->extent))
            return false;
        run->extent -= nest->peeled;
    }
    OG_EACH_BIT (i, nest->form.elements)
        if (!follow_vector(nest, i))
            return false;
    og_coarsen_dim(run, form->vector);
    og_merge_dims(dims, nest->layout.tables[OG_LOOP_TABLE].operands);
    return true;
}
