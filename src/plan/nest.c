// Deals a space's dimensions out to a variant's tables, merges those that are adjacent in memory,
// and checks what the variant needs of them: vectors, and indices that fit 32 bits.
#include "plan/planner.h"

#include <string.h>

// Days of work for a GPU.
#define MOST_INSTRUCTIONS 0x1p63

void og_copy_dims(struct og_dims *to, const struct og_dims *from) {
    to->count = from->count;
    memcpy(to->items, from->items, (size_t)from->count * sizeof *from->items);
}

static void append_dim(struct og_dims *dims, const struct og_dim *dim) {
    dims->items[dims->count++] = *dim;
}

static void insert_dim(struct og_dims *dims, int at, struct og_dim dim) {
    memmove(dims->items + at + 1, dims->items + at, (size_t)(dims->count++ - at) * sizeof dim);
    dims->items[at] = dim;
}

static struct og_dim take_dim(struct og_dims *dims, int at) {
    struct og_dim dim = dims->items[at];
    memmove(dims->items + at, dims->items + at + 1, (size_t)(--dims->count - at) * sizeof dim);
    return dim;
}

bool og_continues(const struct og_dim *inner, const struct og_dim *outer, og_operand_set operands) {
    OG_EACH_BIT (i, operands)
        if ((uint64_t)outer->strides[i] != (uint64_t)inner->strides[i] * (uint64_t)inner->extent)
            return false;
    return true;
}

void og_merge_dims(struct og_dims *dims, og_operand_set operands) {
    for (int at = dims->count - 1; at >= 0; at--)
        if (dims->items[at].extent == 1)
            take_dim(dims, at);
    for (int at = dims->count - 1; at > 0; at--)
        if (og_continues(&dims->items[at - 1], &dims->items[at], operands))
            dims->items[at - 1].extent *= take_dim(dims, at).extent;
}

// The stride of an operand that the table does not serve has no meaning, and may wrap.
void og_coarsen_dim(struct og_dim *dim, int64_t factor) {
    dim->extent /= factor;
    uint64_t times = dim->extent > 1 ? (uint64_t)factor : 0;
    dim->pace = (int64_t)((uint64_t)dim->pace * times);
    for (int i = 0; i < dim->operands; i++)
        dim->strides[i] = (int64_t)((uint64_t)dim->strides[i] * times);
}

static og_operand_set in_loop(const struct og_nest *nest) {
    return nest->layout.tables[OG_LOOP_TABLE].operands;
}

static og_operand_set every_operand(const struct og_nest *nest) {
    return nest->layout.tables[OG_ROW_TABLE].operands | in_loop(nest);
}

// A reduction loops over what it reduces. A map may loop over anything that its rows' values do not
// depend on.
static bool can_loop(const struct og_nest *nest, const struct og_dim *dim) {
    if (!nest->form.is_map)
        return !(nest->form.kept & og_axis_bit(dim->axis));
    OG_EACH_BIT (i, every_operand(nest) & ~in_loop(nest))
        if (dim->strides[i])
            return false;
    return true;
}

// Adjacent rows should then be its adjacent elements.
void og_favour_crossed_input(struct og_nest *nest) {
    struct og_dims *rows = &nest->tables[OG_ROW_TABLE];
    int best = 0;
    double most = 0;
    OG_EACH_BIT (i, in_loop(nest) & nest->space->memory)
        for (int at = 0; at < rows->count; at++)
            if (og_abs(rows->items[at].strides[i]) ==
                    og_type_size(nest->space->kernel->operands[i].type) &&
                nest->space->bytes[i] > most) {
                most = nest->space->bytes[i];
                best = at;
            }
    if (best)
        insert_dim(rows, 0, take_dim(rows, best));
}

// A sheet is the rows that the crosswise sums add up, so their dimensions go first.
static void make_sheets(struct og_nest *nest) {
    struct og_dims *rows = &nest->tables[OG_ROW_TABLE];
    og_axis_set kept = nest->space->kernel->operands[__builtin_ctzll(nest->form.crosswise)].axes;
    nest->sheet_rows = 1;
    for (int at = 0, summed = 0; at < rows->count; at++)
        if (!(kept & og_axis_bit(rows->items[at].axis))) {
            nest->sheet_rows *= rows->items[at].extent;
            insert_dim(rows, summed++, take_dim(rows, at));
        }
}

// A map's loop is its fastest dimension, its two fastest, or as many as it can be.
static bool deal_inner(struct og_nest *nest, const struct og_dims *dims, int option) {
    struct og_dims *loop = &nest->tables[OG_LOOP_TABLE];
    bool is_map = nest->form.is_map;
    int most = is_map && option < OG_NEST_OPTIONS - 1 ? option + 1 : nest->variant->table_dims;
    for (int at = 0; at < dims->count; at++) {
        const struct og_dim *dim = &dims->items[at];
        bool loops = can_loop(nest, dim) && (!is_map || (at == loop->count && at < most));
        append_dim(loops ? loop : &nest->tables[OG_ROW_TABLE], dim);
    }
    og_favour_crossed_input(nest);
    if (nest->form.has_sheets)
        make_sheets(nest);
    return !option || loop->count > option;
}

// Widens a run of columns that is no whole number of vectors with a piece of the loop that follows
// it in memory: three channels become 24 columns.
static void widen_columns(struct og_nest *nest) {
    struct og_dims *columns = &nest->tables[OG_COLUMN_TABLE], *loop = &nest->tables[OG_LOOP_TABLE];
    int64_t run = columns->items[0].extent;
    int64_t repeats = og_cofactor(run, nest->form.vector);
    if (repeats == 1 || !loop->count || loop->items[0].extent % repeats || run % nest->fold ||
        !og_continues(&columns->items[0], &loop->items[0], in_loop(nest)))
        return;
    if (nest->variant->rounds) {
        nest->repeats = repeats;
        nest->fixed_rows = run / nest->fold;
    } else {
        struct og_dims *rows = &nest->tables[OG_ROW_TABLE];
        int at = 0;
        for (int64_t covered = 1; covered < run; at++)
            covered *= rows->items[at].extent;
        insert_dim(rows, at, (struct og_dim){.extent = repeats});
    }
    columns->items[0].extent *= repeats;
    og_coarsen_dim(&loop->items[0], repeats);
}

// The columns of a vector share the row values that lack its axes, so it must stay on those.
static bool keeps_to_vector_axes(const struct og_nest *nest, const struct og_dims *dims) {
    const struct og_form *form = &nest->form;
    return form->vector == 1 || !(form->kept & ~form->vector_axes) ||
           (form->vector_axes & og_axis_bit(dims->items[0].axis) &&
            dims->items[0].extent % form->vector == 0);
}

// Columns are the dimensions up to the first that must be rows, and all such after it. A map may
// instead loop over only its last or longest dimension, and leave the others in memory's order.
static bool deal_outer(struct og_nest *nest, const struct og_dims *dims, int option) {
    struct og_dims *rows = &nest->tables[OG_ROW_TABLE], *columns = &nest->tables[OG_COLUMN_TABLE];
    int first_row = 0, chosen = OG_NONE, loopable = 0;
    while (first_row < dims->count && can_loop(nest, &dims->items[first_row]))
        first_row++;
    for (int at = first_row; at < dims->count; at++)
        if (can_loop(nest, &dims->items[at]) &&
            (!loopable++ || option == 1 || dims->items[at].extent > dims->items[chosen].extent))
            chosen = at;
    if (first_row == dims->count || (option && loopable < 2) || !keeps_to_vector_axes(nest, dims))
        return false;
    for (int at = 0; at < dims->count; at++) {
        const struct og_dim *dim = &dims->items[at];
        bool loops = at > first_row && (option ? at == chosen : can_loop(nest, dim));
        append_dim(loops ? &nest->tables[OG_LOOP_TABLE] : columns, dim);
        if (at < first_row && nest->variant->rounds)
            nest->fold *= dim->extent;
        else if (!loops)
            append_dim(rows, dim);
    }
    if (!nest->fold)
        return false;
    og_merge_dims(columns, in_loop(nest));
    og_merge_dims(&nest->tables[OG_LOOP_TABLE], in_loop(nest));
    widen_columns(nest);
    return true;
}

// Offsets count in the largest unit that divides the operand's strides, which makes 32 bits go far.
static bool scale_offsets(struct og_nest *nest, int operand) {
    const struct og_dims *loop = &nest->tables[OG_LOOP_TABLE];
    int64_t scale = 0, reach = 0;
    for (int at = 0; at < loop->count; at++) {
        int64_t stride = og_abs(loop->items[at].strides[operand]);
        scale = og_gcd(scale, stride);
        reach += (loop->items[at].extent - 1) * stride;
    }
    nest->scales[operand] = scale && !nest->variant->general ? scale : 1;

    return nest->variant->general || (scale <= INT32_MAX && reach / og_max(scale, 1) <= INT32_MAX);
}

// A long dimension is cut into many chunks of warp-wide segments, which keeps a chunk together in
// memory. A short one is a single chunk's worth of segments.
static int64_t segment_length(const struct og_nest *nest, int at, int64_t extent) {
    int64_t length = og_divide_up(extent, nest->form.unroll);
    length = at ? length : og_round_up(length, nest->group_lanes);
    return length > 8 * OG_WARP && !nest->form.in_registers ? OG_WARP : og_max(length, 1);
}

// The dimension that leaves the fewest vectors masked. Short segments of the fastest would scatter
// a warp's accesses.
static int dim_to_cut(const struct og_nest *nest) {
    const struct og_dims *loop = &nest->tables[OG_LOOP_TABLE];
    int best = 0;
    double least = 0;
    for (int at = 0; at < loop->count; at++) {
        int64_t extent = og_max(loop->items[at].extent, 1),
                length = segment_length(nest, at, extent);
        double waste = (double)og_round_up(extent, length * nest->form.unroll) / (double)extent;
        if (!at && !nest->form.across_rows && length < OG_WARP)
            waste *= 1 + 16.0 / (double)(length * nest->form.vector);
        if (!at || waste < 0.95 * least) {
            least = waste;
            best = at;
        }
    }
    return best;
}

static bool cut_loop(struct og_nest *nest) {
    struct og_dims *loop = &nest->tables[OG_LOOP_TABLE];
    if (!loop->count)
        append_dim(loop, &(struct og_dim){.extent = 1});
    int at = dim_to_cut(nest);
    struct og_dim *cut = &loop->items[at], chunks = *cut;
    nest->cut_extent = cut->extent;
    nest->segment = segment_length(nest, at, cut->extent);
    OG_EACH_BIT (i, in_loop(nest)) {
        if (og_abs(cut->strides[i]) > INT32_MAX / nest->segment)
            return false;
        nest->spacings[i] = cut->strides[i] * nest->segment;
    }
    cut->extent = og_min(cut->extent, nest->segment);
    cut->cut_stride = 1;
    chunks.cut_stride = nest->segment * nest->form.unroll;
    if (chunks.extent > chunks.cut_stride) {
        chunks.extent = og_round_up(chunks.extent, chunks.cut_stride);
        og_coarsen_dim(&chunks, chunks.cut_stride);
        insert_dim(loop, at + 1, chunks);
    }
    return nest->cut_extent <= OG_MOST_NARROW;
}

// Items that are spaced may lie as far apart as the loop is long, which must fit 32 bits.
static bool can_space(const struct og_nest *nest) {
    const struct og_dims *loop = &nest->tables[OG_LOOP_TABLE];
    OG_EACH_BIT (i, in_loop(nest))
        if (og_abs(loop->items[0].strides[i]) >
            INT32_MAX / (2 * loop->items[0].extent + OG_MAX_BLOCK))
            return false;
    return loop->count == 1;
}

static bool count_table(struct og_nest *nest, int table) {
    struct og_dims *dims = &nest->tables[table];
    uint64_t count = 1;
    for (int at = 0; at < dims->count; at++)
        count *= (uint64_t)dims->items[at].extent;
    if (!count || !dims->count) {
        dims->count = 1;
        dims->items[0] = (struct og_dim){.extent = (int64_t)count};
    }
    nest->counts[table] = (int64_t)count;
    return dims->count <= nest->variant->table_dims &&
           (nest->variant->general || nest->counts[table] <= OG_MOST_NARROW);
}

// ---- What an item needs

static bool fits_32_bits(const struct og_space *space, const struct og_variant *variant) {
    const struct og_kernel *kernel = space->kernel;
    const struct og_binding *binding = space->planning->binding;
    OG_EACH_BIT (i, variant->small_scalars)
        if (og_bits_extend(OPGEN_I32, binding->params[i].bits) + OG_SMALL_SCALAR >
            2 * OG_SMALL_SCALAR)
            return false;
    OG_EACH_BIT (axis, variant->counted)
        if (og_size_of(space->planning, og_axis_bit(axis)) > variant->most_extent)
            return false;
    for (int i = 0; i < kernel->uniform_count && !variant->general; i++) {
        const struct og_uniform *uniform = &kernel->uniforms[i];
        if (uniform->kind == OG_UNIFORM_STRIDE &&
            og_abs(og_stride_along(space->planning, &kernel->operands[uniform->index],
                                   __builtin_ctz(uniform->axes | 1U << OG_MAX_AXES))) > INT32_MAX)
            return false;
    }
    return true;
}

static bool lacks_an_output(const struct og_space *space, const struct og_form *form) {
    OG_EACH_BIT (i, space->memory & ~form->used)
        if (space->kernel->operands[i].written)
            return true;
    return false;
}

// An item takes a few positions along a tiled axis, upwards. The dimensions of a group must be one.
static bool tile_dim(const struct og_nest *nest, struct og_dims *dims, int axis) {
    struct og_dim *tiled = NULL;
    for (int at = 0; at < dims->count; at++) {
        struct og_dim *dim = &dims->items[at];
        if (dim->axis != axis)
            continue;
        if (dim->is_reversed || (tiled && !og_continues(tiled, dim, nest->form.used)))
            return false;
        if (tiled)
            tiled->extent *= take_dim(dims, at--).extent;
        else
            tiled = dim;
    }
    if (tiled) {
        int side = og_tile_side(nest->variant, axis);
        tiled->extent = og_round_up(tiled->extent, side);
        og_coarsen_dim(tiled, side);
    }
    return true;
}

// A group is the fastest dimension of the loop, and a power of two of lanes in a warp.
static bool find_groups(struct og_nest *nest) {
    const struct og_dims *loop = &nest->tables[OG_LOOP_TABLE];
    if (!loop->count || og_axis_bit(loop->items[0].axis) != nest->form.group_axes)
        return false;
    int64_t lanes = og_power_above(loop->items[0].extent / nest->form.vector);
    nest->group_lanes = lanes;
    return lanes <= OG_WARP && lanes * nest->form.vector == loop->items[0].extent;
}

double og_trips(const struct og_planning *planning, const struct og_variant *variant,
                og_axis_set axes) {
    double trips = 1;
    for (int i = 0; i < variant->loop_count && axes; i++) {
        const struct og_loop *loop = &variant->loops[i];
        if (loop->part != OG_ITEM || loop->role != OG_SERIAL || !(loop->axes & axes))
            continue;
        trips *= (double)og_divide_up(og_size_of(planning, loop->axes), loop->extent);
    }
    return trips;
}

void og_count_work(const struct og_planning *planning, const struct og_variant *variant,
                   double *work) {
    for (const struct og_work *at = variant->work; at < variant->work + variant->work_count; at++)
        work[at->frequency] += at->instructions * og_trips(planning, variant, at->loops);
}

// ---- The whole

static bool deal(struct og_nest *nest, int option) {
    struct og_dims dims;
    og_copy_dims(&dims, &nest->space->dims);
    OG_EACH_BIT (axis, nest->form.tiled_axes)
        if (!tile_dim(nest, &dims, axis))
            return false;
    if (nest->form.is_map)
        og_merge_dims(&dims, every_operand(nest));
    if (nest->form.ordered)
        return og_deal_ordered(nest, &dims);
    if (nest->form.staged)
        return og_deal_staged(nest, &dims, option);
    return (nest->form.across_rows ? deal_outer : deal_inner)(nest, &dims, option) &&
           (!nest->form.group_axes || find_groups(nest));
}

void og_start_nest(const struct og_space *space, const struct og_variant *variant,
                   struct og_nest *nest) {
    memset(nest, 0, offsetof(struct og_nest, steps));
    for (int i = 0; i < space->kernel->operand_count; i++)
        nest->steps[i] = nest->scales[i] = nest->spacings[i] = nest->starts[i] =
            nest->element_strides[i] = 0;
    for (int table = 0; table < OG_TABLE_COUNT; table++)
        nest->tables[table].count = 0;
    nest->space = space;
    nest->variant = variant;
    nest->form = variant->derived->form;
    nest->layout = variant->derived->layout;
    nest->fold = nest->repeats = nest->group_lanes = 1;
    nest->slot_bytes = nest->form.unroll / nest->form.indices *
                       og_item_bytes(space->kernel, variant, nest->form.resident);
}

bool og_make_nest(const struct og_space *space, const struct og_variant *variant, int option,
                  struct og_nest *nest) {
    struct og_form form = variant->derived->form;
    if ((option && !form.is_map) || lacks_an_output(space, &form) || !fits_32_bits(space, variant))
        return false;
    og_start_nest(space, variant, nest);
    if (!deal(nest, option))
        return false;
    for (int table = 0; table < OG_TABLE_COUNT; table++)
        og_merge_dims(&nest->tables[table], nest->layout.tables[table].operands);
    if ((form.vector > 1 && !og_make_vectors(nest)) || !og_check_accesses(nest) ||
        (form.segmented && !cut_loop(nest)))
        return false;
    for (int table = 0; table < OG_TABLE_COUNT; table++)
        if (!count_table(nest, table))
            return false;
    if (form.ordered ? !og_finish_ordered(nest) : form.spaced && !can_space(nest))
        return false;
    if (!nest->counts[OG_ROW_TABLE] || og_peel_count(nest) > OG_MOST_NARROW)
        return false;
    nest->sheet_rows = form.has_sheets ? nest->sheet_rows : nest->counts[OG_ROW_TABLE];
    OG_EACH_BIT (i, in_loop(nest))
        if (!scale_offsets(nest, i))
            return false;
    og_count_work(space->planning, variant, nest->work);
    double row =
        nest->work[OG_PER_TILE] + (double)nest->counts[OG_LOOP_TABLE] * nest->work[OG_PER_CHUNK];
    return (double)nest->counts[OG_ROW_TABLE] * row < MOST_INSTRUCTIONS;
}
