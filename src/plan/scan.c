// Fits a kernel with scans to a call. Its loop keeps the order of the scanned axes, whatever the
// memory's is. A team gives each member one chunk, and the members' totals form a tree.
#include "plan/planner.h"

static void append_scanned(struct og_dims *loop, const struct og_dims *dims, int axis) {
    int first = loop->count;
    for (const struct og_dim *dim = dims->items; dim < dims->items + dims->count; dim++) {
        if (dim->axis != axis)
            continue;
        int to = loop->count++;
        for (; to > first && loop->items[to - 1].number < dim->number; to--)
            loop->items[to] = loop->items[to - 1];
        loop->items[to] = *dim;
    }
}

bool og_deal_ordered(struct og_nest *nest, const struct og_dims *dims) {
    const struct og_kernel *kernel = nest->space->kernel;
    struct og_dims *rows = &nest->tables[OG_ROW_TABLE];
    for (int at = kernel->list_count - 1; at >= 0; at--)
        append_scanned(&nest->tables[OG_LOOP_TABLE], dims, kernel->list[at]);
    for (int at = 0; at < dims->count; at++)
        if (nest->form.kept & og_axis_bit(dims->items[at].axis))
            rows->items[rows->count++] = dims->items[at];
    if (nest->form.across_rows)
        og_copy_dims(&nest->tables[OG_COLUMN_TABLE], rows);
    return rows->count || !nest->form.across_rows;
}

static void reverse_loop(struct og_nest *nest) {
    struct og_dims *loop = &nest->tables[OG_LOOP_TABLE];
    for (struct og_dim *dim = loop->items; dim < loop->items + loop->count; dim++)
        OG_EACH_BIT (i, nest->form.elements) {
            nest->starts[i] += (dim->extent - 1) * dim->strides[i];
            dim->strides[i] = -dim->strides[i];
        }
}

bool og_finish_ordered(struct og_nest *nest) {
    const struct og_dims *loop = &nest->tables[OG_LOOP_TABLE];
    if (nest->space->kernel->reversed)
        reverse_loop(nest);
    OG_EACH_BIT (i, nest->form.spaced ? nest->form.elements : 0)
        if (og_abs(loop->items[0].strides[i]) > INT32_MAX / (nest->form.across_rows ? 1 : OG_WARP))
            return false;
    return !nest->form.spaced || loop->count == 1;
}

struct og_scan_levels og_scan_levels_of(const struct og_nest *nest, const struct og_grid *grid) {
    struct og_scan_levels levels = {.pitch =
                                        nest->form.across_rows ? og_min(grid->width, OG_WARP) : 1};
    int64_t threads = levels.pitch * grid->depth;
    levels.reach = og_min(threads, OG_WARP);
    levels.warps = threads / levels.reach;
    if (levels.warps > 1)
        levels.set_bytes = og_round_up(
            grid->block / OG_WARP * levels.pitch * nest->variant->scan_bytes, OG_VECTOR_BYTES);
    og_axis_set loop = nest->space->kernel->scan_loop;
    if (loop) // The bound only keeps the product in range.
        levels.carries = og_round_up(grid->block / levels.reach *
                                         og_min(og_size_of(nest->space->planning, loop), INT32_MAX),
                                     OG_VECTOR_BYTES);
    for (int64_t count = grid->team; count > 1; count = og_divide_up(count, grid->depth)) {
        levels.nodes += count;
        levels.height++;
    }
    levels.nodes++;
    return levels;
}

// That a block reads.
static int64_t chunk_bytes(const struct og_nest *nest, const struct og_grid *grid) {
    const struct og_kernel *kernel = nest->space->kernel;
    og_operand_set inputs = 0;
    OG_EACH_BIT (i, nest->form.elements & nest->space->memory)
        inputs |= kernel->operands[i].written ? 0 : og_operand_bit(i);
    return (int64_t)grid->block * nest->form.unroll * og_item_bytes(kernel, nest->variant, inputs);
}

void og_tile_ordered(const struct og_nest *nest, const struct og_grid *grid, union og_tiling *t) {
    struct og_scan_levels levels = og_scan_levels_of(nest, grid);
    t->share = (int64_t)grid->depth * nest->form.unroll;
    t->stride = nest->form.has_long_runs ? 1 : levels.reach;
    t->scan_pitch = levels.pitch;
    t->scan_reach = levels.reach;
    t->scan_warps = levels.warps;
    t->scan_set = levels.set_bytes;
    t->scan_bytes = nest->variant->scan_bytes;
    t->scan_at = og_shared_layout(nest, grid).scan_at;
    t->carries = levels.carries;
    t->carry_pitch = grid->block / levels.reach;
    t->blocks_ahead = grid->lead_bytes / og_max(chunk_bytes(nest, grid), 1);
    t->group = grid->depth;
    t->places = levels.nodes;
    t->node_words = levels.pitch * nest->variant->published_words;
    t->scan_words = grid->team > 1 ? 1 + grid->tiles * levels.nodes * t->node_words : 0;
}
