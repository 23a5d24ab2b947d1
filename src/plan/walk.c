// Deals a space's dimensions out to a variant's tables, merges those that are adjacent in memory,
// and checks what the variant needs of them: packs, and indices that fit 32 bits.
#include "plan/planner.h"

#include <string.h>

// Leaves room for the indices past the end that a last, partial chunk or tile computes.
static const int64_t most_narrow_count = INT32_MAX - (1 << 24);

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

static bool continues(const struct og_dim *inner, const struct og_dim *outer,
                      og_operand_set operands) {
    OG_EACH_OPERAND (i, operands)
        if ((uint64_t)outer->strides[i] != (uint64_t)inner->strides[i] * (uint64_t)inner->extent)
            return false;
    return true;
}

void og_merge_dims(struct og_dims *dims, og_operand_set operands) {
    for (int at = dims->count - 1; at >= 0; at--)
        if (dims->items[at].extent == 1)
            take_dim(dims, at);
    for (int at = dims->count - 1; at > 0; at--)
        if (continues(&dims->items[at - 1], &dims->items[at], operands))
            dims->items[at - 1].extent *= take_dim(dims, at).extent;
}

// The stride of an operand that the table does not serve has no meaning, and may wrap.
void og_coarsen_dim(struct og_dim *dim, int64_t factor) {
    dim->extent /= factor;
    uint64_t times = dim->extent > 1 ? (uint64_t)factor : 0;
    for (int i = 0; i < OG_MAX_OPERANDS; i++)
        dim->strides[i] = (int64_t)((uint64_t)dim->strides[i] * times);
}

static og_operand_set in_loop(const struct og_walk *walk) {
    return walk->layout.tables[OG_LOOP_TABLE].operands;
}

static og_operand_set every_operand(const struct og_walk *walk) {
    return walk->layout.tables[OG_ROW_TABLE].operands | in_loop(walk);
}

// A reduction loops over what it reduces. A map may loop over anything that its rows' values do not
// depend on.
static bool can_loop(const struct og_walk *walk, const struct og_dim *dim) {
    if (walk->variant->rounds)
        return !(walk->variant->kept & og_axis_bit(dim->axis));
    OG_EACH_OPERAND (i, every_operand(walk) & ~in_loop(walk))
        if (dim->strides[i])
            return false;
    return true;
}

// Where an input moves fastest along the rows, adjacent rows should be its adjacent elements.
static void favour_crossed_input(struct og_walk *walk) {
    struct og_dims *rows = &walk->tables[OG_ROW_TABLE];
    int best = 0;
    double most = 0;
    OG_EACH_OPERAND (i, in_loop(walk) & walk->space->memory)
        for (int at = 0; at < rows->count; at++)
            if (og_abs(rows->items[at].strides[i]) ==
                    og_type_size(walk->space->kernel->operands[i].type) &&
                walk->space->bytes[i] > most) {
                most = walk->space->bytes[i];
                best = at;
            }
    if (best)
        insert_dim(rows, 0, take_dim(rows, best));
}

// A map's loop is its fastest dimension, its two fastest, or as many as it can be.
static bool deal_inner(struct og_walk *walk, const struct og_dims *dims, int option) {
    struct og_dims *loop = &walk->tables[OG_LOOP_TABLE];
    bool is_map = !walk->variant->rounds;
    int most = is_map && option < OG_WALK_OPTIONS - 1 ? option + 1 : walk->variant->table_dims;
    for (int at = 0; at < dims->count; at++) {
        const struct og_dim *dim = &dims->items[at];
        bool loops = can_loop(walk, dim) && (!is_map || (at == loop->count && at < most));
        append_dim(loops ? loop : &walk->tables[OG_ROW_TABLE], dim);
    }
    favour_crossed_input(walk);
    return !option || (is_map && loop->count > option);
}

// Widens a run of columns that is no whole number of packs with a piece of the loop that follows it
// in memory: three channels become 24 columns.
static void widen_columns(struct og_walk *walk) {
    struct og_dims *columns = &walk->tables[OG_COLUMN_TABLE], *loop = &walk->tables[OG_LOOP_TABLE];
    int64_t run = columns->items[0].extent;
    int64_t repeats = og_cofactor(run, walk->variant->pack);
    if (repeats == 1 || !loop->count || loop->items[0].extent % repeats || run % walk->fold ||
        !continues(&columns->items[0], &loop->items[0], in_loop(walk)))
        return;
    if (walk->variant->rounds) {
        walk->repeats = repeats;
        walk->fixed_rows = run / walk->fold;
    } else {
        struct og_dims *rows = &walk->tables[OG_ROW_TABLE];
        int at = 0;
        for (int64_t covered = 1; covered < run; at++)
            covered *= rows->items[at].extent;
        insert_dim(rows, at, (struct og_dim){.extent = repeats});
    }
    columns->items[0].extent *= repeats;
    og_coarsen_dim(&loop->items[0], repeats);
}

// Columns are the dimensions up to the first that must be rows, and all such after it. A map may
// instead loop over only its last or longest dimension, and leave the others in memory's order.
static bool deal_outer(struct og_walk *walk, const struct og_dims *dims, int option) {
    struct og_dims *rows = &walk->tables[OG_ROW_TABLE], *columns = &walk->tables[OG_COLUMN_TABLE];
    int first_row = 0, chosen = OG_NONE, loopable = 0;
    while (first_row < dims->count && can_loop(walk, &dims->items[first_row]))
        first_row++;
    for (int at = first_row; at < dims->count; at++)
        if (can_loop(walk, &dims->items[at]) &&
            (!loopable++ || option == 1 || dims->items[at].extent > dims->items[chosen].extent))
            chosen = at;
    if (first_row == dims->count || (option && (walk->variant->rounds || loopable < 2)))
        return false;
    for (int at = 0; at < dims->count; at++) {
        const struct og_dim *dim = &dims->items[at];
        bool loops = at > first_row && (option ? at == chosen : can_loop(walk, dim));
        append_dim(loops ? &walk->tables[OG_LOOP_TABLE] : columns, dim);
        if (at < first_row && walk->variant->rounds)
            walk->fold *= dim->extent;
        else if (!loops)
            append_dim(rows, dim);
    }
    if (!walk->fold)
        return false;
    og_merge_dims(columns, in_loop(walk));
    og_merge_dims(&walk->tables[OG_LOOP_TABLE], in_loop(walk));
    widen_columns(walk);
    return true;
}

// Offsets count in the largest unit that divides the operand's strides, which makes 32 bits go far.
static bool scale_offsets(struct og_walk *walk, int operand) {
    const struct og_dims *loop = &walk->tables[OG_LOOP_TABLE];
    int64_t scale = 0, reach = 0;
    for (int at = 0; at < loop->count; at++) {
        int64_t stride = og_abs(loop->items[at].strides[operand]);
        scale = og_gcd(scale, stride);
        reach += (loop->items[at].extent - 1) * stride;
    }
    walk->scales[operand] = scale && !walk->variant->general ? scale : 1;

    return walk->variant->general || (scale <= INT32_MAX && reach / og_max(scale, 1) <= INT32_MAX);
}

// A long dimension is cut into many chunks of warp-wide segments, which keeps a chunk together in
// memory. A short one is a single chunk's worth of segments.
static int64_t segment_length(const struct og_walk *walk, int64_t extent) {
    int64_t length = og_divide_up(extent, walk->variant->unroll);
    return length > 8 * OG_WARP && !walk->variant->in_registers ? OG_WARP : og_max(length, 1);
}

// The dimension that leaves the fewest packs masked. Short segments of the fastest would scatter a
// warp's accesses.
static int dim_to_cut(const struct og_walk *walk) {
    const struct og_dims *loop = &walk->tables[OG_LOOP_TABLE];
    int best = 0;
    double least = 0;
    for (int at = 0; at < loop->count; at++) {
        int64_t extent = og_max(loop->items[at].extent, 1), length = segment_length(walk, extent);
        double waste = (double)og_round_up(extent, length * walk->variant->unroll) / (double)extent;
        if (!at && walk->variant->shape == OG_INNER && length < OG_WARP)
            waste *= 1 + 16.0 / (double)(length * walk->variant->pack);
        if (!at || waste < 0.95 * least) {
            least = waste;
            best = at;
        }
    }
    return best;
}

static bool cut_loop(struct og_walk *walk) {
    struct og_dims *loop = &walk->tables[OG_LOOP_TABLE];
    if (!loop->count)
        append_dim(loop, &(struct og_dim){.extent = 1});
    int at = dim_to_cut(walk);
    struct og_dim *cut = &loop->items[at], chunks = *cut;
    walk->cut_extent = cut->extent;
    walk->segment = segment_length(walk, cut->extent);
    OG_EACH_OPERAND (i, in_loop(walk)) {
        if (og_abs(cut->strides[i]) > INT32_MAX / walk->segment)
            return false;
        walk->spacings[i] = cut->strides[i] * walk->segment;
    }
    cut->extent = og_min(cut->extent, walk->segment);
    cut->cut_stride = 1;
    chunks.cut_stride = walk->segment * walk->variant->unroll;
    if (chunks.extent > chunks.cut_stride) {
        chunks.extent = og_round_up(chunks.extent, chunks.cut_stride);
        og_coarsen_dim(&chunks, chunks.cut_stride);
        insert_dim(loop, at + 1, chunks);
    }
    return walk->cut_extent <= most_narrow_count;
}

static bool count_table(struct og_walk *walk, int table) {
    struct og_dims *dims = &walk->tables[table];
    uint64_t count = 1;
    for (int at = 0; at < dims->count; at++)
        count *= (uint64_t)dims->items[at].extent;
    if (!count || !dims->count)
        *dims = (struct og_dims){1, {{.extent = (int64_t)count}}};
    walk->counts[table] = (int64_t)count;
    return dims->count <= walk->variant->table_dims &&
           (walk->variant->general || walk->counts[table] <= most_narrow_count);
}

bool og_make_walk(const struct og_space *space, const struct og_variant *variant, int option,
                  struct og_walk *walk) {
    *walk = (struct og_walk){.space = space, .variant = variant, .fold = 1, .repeats = 1};
    walk->layout = og_layout_of(space->kernel, variant);
    struct og_dims dims = space->dims;
    if (!variant->rounds)
        og_merge_dims(&dims, every_operand(walk));
    if (!(variant->shape == OG_OUTER ? deal_outer : deal_inner)(walk, &dims, option))
        return false;
    for (int table = 0; table < OG_TABLE_COUNT; table++)
        og_merge_dims(&walk->tables[table], walk->layout.tables[table].operands);
    if ((variant->pack > 1 && !og_make_packs(walk)) || (variant->spaced && !cut_loop(walk)))
        return false;
    for (int table = 0; table < OG_TABLE_COUNT; table++)
        if (!count_table(walk, table))
            return false;
    if (!walk->counts[OG_ROW_TABLE] || og_end_count(walk) > most_narrow_count)
        return false;
    OG_EACH_OPERAND (i, in_loop(walk))
        if (!scale_offsets(walk, i))
            return false;
    return true;
}
