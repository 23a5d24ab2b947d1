// Lists the grids worth a look for a nest: first the shapes of a block, then for each the ways to
// share the work among blocks. The cost model chooses.
#include "plan/planner.h"

enum {
    LEAST_BLOCK = 64,
    MOST_MAP_CHUNKS = 16,
    MOST_BATCHES = 4,
    SECTOR_ROWS = 16,   // of an odd number of single elements, which together fill whole sectors
    LEAST_CHILDREN = 8, // of a node in a scan's tree
    LEAST_SCANNED_COLUMNS = 4,
    SECOND_BARRIER_LOADS = 3,
    MOST_RESIDENT_BLOCKS = 16,
    MOST_HELD_BLOCKS = 2, // on a multiprocessor, unless the tensor needs more
    MOST_PARTIAL_BYTES = 16 << 20,
    STAGGER_BYTES = 30, // a little more than a multiprocessor receives in a nanosecond
};

static int64_t loop_count(const struct og_grid_visitor *v) {
    return v->nest->counts[OG_LOOP_TABLE];
}

// That one block would take for the whole loop.
static int64_t loop_chunks(const struct og_grid_visitor *v, const struct og_grid *grid) {
    return og_max(og_divide_up(loop_count(v), (int64_t)grid->depth * v->nest->form.indices), 1);
}

static bool team_fits(const struct og_grid_visitor *v, const struct og_grid *grid) {
    const struct og_variant *variant = v->nest->variant;
    if (grid->team == 1 || !variant->rounds)
        return true;
    double partials =
        (double)grid->tiles * (double)og_team_places(grid) * grid->rows * variant->rounds;
    int64_t at_once = (int64_t)v->device->multiprocessors * grid->together;
    return partials * variant->state_bytes <= MOST_PARTIAL_BYTES &&
           grid->teams <= OG_MAX_COUNTERS &&
           (!og_team_waits(variant) || grid->phased || grid->team * grid->teams <= at_once);
}

// A second barrier takes about as long as SECOND_BARRIER_LOADS loads of results, one after another.
static int64_t group_size(const struct og_nest *nest, const struct og_grid *grid) {
    int64_t at_once = grid->lanes * og_team_loads(&nest->form), group = at_once;
    if (!(nest->variant->levels & OG_GROUP_LEVEL) || grid->phased)
        return grid->team;
    while (group * group < grid->team)
        group += at_once;
    int64_t twice = (group + og_round_up(og_divide_up(grid->team, group), at_once)) / at_once;
    int second = og_team_polls(&nest->form) ? 1 : SECOND_BARRIER_LOADS;
    return twice + second < og_divide_up(grid->team, at_once) ? group : grid->team;
}

// Whether it has about as many threads, or as many chunks for each. Doing without a team saves so
// much that it may have far fewer.
static bool is_like(const struct og_grid *model, const struct og_grid *grid) {
    double threads = (double)grid->team * (double)grid->teams * grid->block;
    double wanted = (double)model->team * (double)model->teams * model->block;
    if (grid->team == 1)
        return model->team == 1 || 16 * threads >= wanted;
    return grid->chunks == model->chunks || (2.1 * threads > wanted && threads < 2.1 * wanted);
}

static void offer(const struct og_grid_visitor *v, struct og_grid grid) {
    if (v->model && !is_like(v->model, &grid))
        return;
    grid.group = group_size(v->nest, &grid);
    if (v->nest->form.repeats_tiles)
        grid.teams = og_min(grid.teams, INT32_MAX / grid.team);
    og_measure_grid(v->nest, v->device, &grid);
    if (!grid.teams || grid.team > INT32_MAX / grid.teams || !grid.together || !team_fits(v, &grid))
        return;
    v->visit(v->context, &grid);
}

// A team that reads its tile once takes the chunks in turn, so that together they stream.
static void offer_streaming(const struct og_grid_visitor *v, struct og_grid grid, int64_t team) {
    int64_t chunks = loop_chunks(v, &grid);
    grid.chunks = og_divide_up(chunks, team);
    grid.team = og_divide_up(chunks, grid.chunks);
    offer(v, grid);
}

static void share_map(const struct og_grid_visitor *v, struct og_grid grid) {
    int64_t chunks = loop_chunks(v, &grid);
    int64_t least = og_divide_up(chunks, INT32_MAX / 2);
    for (int64_t each = 1; each <= MOST_MAP_CHUNKS && each < 2 * chunks; each *= 2)
        offer_streaming(v, grid, og_divide_up(chunks, each * least));
}

static void share_single_pass(const struct og_grid_visitor *v, struct og_grid grid) {
    offer_streaming(v, grid, 1);
    int64_t multiprocessors = v->device->multiprocessors;
    int64_t full = multiprocessors * grid.together;
    for (int64_t blocks = 4 * full; 4 * blocks >= multiprocessors; blocks /= 2)
        if (blocks / grid.tiles > 1 && blocks / grid.tiles < 2 * loop_chunks(v, &grid))
            offer_streaming(v, grid, blocks / grid.tiles);
}

// The vectors that each thread can keep, with `blocks` on a multiprocessor.
static int64_t slot_capacity(const struct og_grid_visitor *v, struct og_grid grid, int blocks) {
    int bytes = v->nest->slot_bytes;
    int64_t room = og_shared_budget(v->device, blocks) - grid.shared_bytes;
    return bytes ? og_max(room, 0) / bytes / grid.block : 0;
}

// Prefetches what is not on its way already, and starts the teams one after another, each when the
// memory has nearly served the one before, so that some load while others wait.
static void keep_memory_busy(const struct og_grid_visitor *v, struct og_grid *grid) {
    const struct og_form *form = &v->nest->form;
    int64_t kept = og_resident_chunks(v->nest, grid);
    grid->lookahead = form->resident && grid->chunks > og_fetched_chunks(v->nest, grid) + 1;
    bool cover_each_other = grid->team > 1 && grid->teams >= OG_MANY_TEAMS;
    if (4 * kept >= 3 * grid->chunks && grid->teams < grid->tiles && !cover_each_other)
        grid->early_chunks = og_divide_up(kept, 3);
    if (grid->team > 1 && grid->teams > 1)
        grid->stagger = grid->team * grid->block * grid->slots * v->nest->slot_bytes /
                        (STAGGER_BYTES * v->device->multiprocessors);
}

// A team that reads its tile again takes an even share each, and keeps what it can of that.
static void offer_resident(const struct og_grid_visitor *v, struct og_grid grid, int64_t team,
                           int64_t capacity) {
    int64_t unroll = v->nest->form.indices,
            steps = og_max(og_divide_up(loop_count(v), grid.depth), 1);
    int64_t each = og_round_up(og_divide_up(steps, team), v->nest->form.ordered ? unroll : 1);
    grid.team = og_divide_up(steps, each);
    grid.chunks = og_divide_up(each, unroll);
    grid.phased = grid.team > 1 && !v->device->cooperative;
    grid.slots = grid.phased ? 0 : each <= capacity ? each : capacity / unroll * unroll;
    keep_memory_busy(v, &grid);
    offer(v, grid);
}

// With the tiles done in `waves`, tries the largest team that fits, and some smaller.
static void offer_waves(const struct og_grid_visitor *v, struct og_grid grid, int64_t waves,
                        int64_t blocks, int64_t capacity) {
    grid.teams = og_divide_up(grid.tiles, waves);
    int64_t team = og_min(blocks / grid.teams, og_divide_up(loop_count(v), grid.depth));
    for (int halvings = 0; halvings < (waves == 1 ? 4 : 1) && team >> halvings > 1; halvings++)
        offer_resident(v, grid, team >> halvings, capacity);
}

static void share_resident(const struct og_grid_visitor *v, struct og_grid grid, int each) {
    int64_t blocks = (int64_t)each * v->device->multiprocessors,
            capacity = slot_capacity(v, grid, each);
    // Whole rows of several warps gain nothing from sharing a block, and must keep step in it.
    if (grid.rows == 1 || grid.lanes <= 2 * OG_WARP || v->nest->form.across_rows)
        offer_resident(v, grid, 1, capacity);
    if (grid.tiles > blocks && v->nest->form.resident) {
        struct og_grid persistent = grid;
        persistent.teams = og_divide_up(grid.tiles, og_divide_up(grid.tiles, blocks));
        offer_resident(v, persistent, 1, capacity);
    }
    // The waves that keep everything on chip, and fewer, which read part of it again.
    int64_t team = capacity ? og_divide_up(loop_count(v), capacity * grid.depth) : 1;
    int64_t waves = og_divide_up(grid.tiles, og_max(blocks / og_max(team, 1), 1));
    if (og_divide_up(grid.tiles, waves + 1) < og_divide_up(grid.tiles, waves))
        offer_waves(v, grid, waves + 1, blocks, capacity);
    offer_waves(v, grid, waves, blocks, capacity);
    for (int64_t fewer = waves - 1; fewer >= 1 && fewer * blocks >= 2 * grid.tiles; fewer /= 2)
        offer_waves(v, grid, fewer, blocks, capacity);
}

static void share_crosswise(const struct og_grid_visitor *v, struct og_grid grid) {
    double part = 0;
    OG_EACH_BIT (i, v->nest->form.crosswise)
        part += v->nest->space->bytes[i];
    for (int each = grid.together; each > 0; each /= 2) {
        int64_t sheets = og_sheet_count(v->nest),
                blocks = (int64_t)each * v->device->multiprocessors;
        int64_t parts = og_min(grid.tiles / sheets, og_max(blocks / sheets, 1));
        grid.teams = parts * sheets;
        if (part * (double)parts <= MOST_PARTIAL_BYTES)
            offer(v, grid);
    }
}

// A block takes whole rows, and keeps what it can of them if it reads them again. Or else each of a
// team's members takes one chunk.
static void share_ordered(const struct og_grid_visitor *v, struct og_grid grid) {
    const struct og_form *form = &v->nest->form;
    int most = form->resident ? (int)og_min(grid.together, MOST_RESIDENT_BLOCKS) : 0;
    for (int each = most; each > 0; each /= 2)
        offer_resident(v, grid, 1, slot_capacity(v, grid, each));
    if (!form->resident)
        offer_streaming(v, grid, 1);
    if (!(v->nest->variant->levels & OG_TEAM_LEVEL) || loop_chunks(v, &grid) == 1 ||
        grid.depth < LEAST_CHILDREN || (!form->across_rows && grid.rows > 1))
        return;
    // A warp's single elements from so few columns would lie in many more lines than one row's do.
    if (form->across_rows && form->vector == 1 &&
        v->nest->tables[OG_COLUMN_TABLE].items[0].extent < LEAST_SCANNED_COLUMNS)
        return;
    // A shape has one team, which may be far better than a model that could have none.
    struct og_grid_visitor any = *v;
    any.model = NULL;
    // Of ways that cost the same, the first is taken.
    static const int shares[] = {16, 8, 32};
    for (size_t i = 0; i < sizeof shares / sizeof *shares; i++) {
        grid.lead_bytes = v->device->l2_bytes / shares[i];
        offer_streaming(&any, grid, loop_chunks(v, &grid));
    }
}

// Each member has one chunk, or part of one. Teams are as small as that allows, or fill the device.
static void offer_held(const struct og_grid_visitor *v, struct og_grid grid) {
    int64_t steps = og_max(og_divide_up(loop_count(v), grid.depth), 1);
    int64_t least = loop_chunks(v, &grid), before = 0;
    for (int each = 0; each <= MOST_HELD_BLOCKS; each++) {
        int64_t team = og_max(each * v->device->multiprocessors / grid.tiles, least);
        grid.team = og_divide_up(steps, og_divide_up(steps, team));
        if (grid.team != before && (grid.team == 1 || v->device->cooperative))
            offer(v, grid);
        before = grid.team;
    }
}

// Only a single wave gains, as a block loads nothing while it combines. A warp that has no items
// can count for its block without delay.
static void share_held(const struct og_grid_visitor *v, struct og_grid grid) {
    if (grid.tiles > (int64_t)v->device->multiprocessors * grid.together)
        return;
    offer_held(v, grid);
    if (!og_has_idle_warp(&grid) && (grid.depth = (grid.block - OG_WARP) / grid.width))
        offer_held(v, grid);
}

// Within a factor of 1.6 of the threads that the visitor wants, or else the nearest that there is.
static bool is_in_focus(const struct og_grid_visitor *v, int threads, bool is_most, bool is_least) {
    return !v->threads || ((is_least || 5 * threads <= 8 * v->threads) &&
                           (is_most || 8 * threads >= 5 * v->threads));
}

void og_share_shape(const struct og_grid_visitor *v, const struct og_shape *shape) {
    if (og_has_own_grid(v->nest)) {
        og_list_own_grid(v);
        return;
    }
    struct og_grid grid = {shape->block, shape->lanes, shape->rows,
                           shape->width, shape->depth, .batches = shape->batches};
    const struct og_variant *variant = v->nest->variant;
    const struct og_form *form = &v->nest->form;
    grid.tiles = grid.teams =
        og_sheet_count(v->nest) * og_divide_up(v->nest->sheet_rows, grid.rows);
    grid.team = grid.chunks = 1;
    og_measure_grid(v->nest, v->device, &grid);
    if (!v->enter(v->context, &grid))
        return;
    if (v->nest->form.crosswise) {
        share_crosswise(v, grid);
    } else if (form->ordered) {
        share_ordered(v, grid);
    } else if (og_team_polls(form)) {
        share_held(v, grid);
    } else if (form->in_registers) {
        offer(v, grid);
    } else if (!form->has_teams) {
        offer_streaming(v, grid, 1);
    } else if (!variant->rounds) {
        share_map(v, grid);
    } else if (!og_team_waits(variant)) {
        share_single_pass(v, grid);
    } else {
        int most = (int)og_min(grid.together, MOST_RESIDENT_BLOCKS);
        for (int each = most; each > 0; each = each > 4 ? each * 2 / 3 : each - 1)
            if (is_in_focus(v, each * grid.block, each == most, each == 1))
                share_resident(v, grid, each);
    }
}

// ---- Shapes

static void add_shape(struct og_shapes *shapes, struct og_shape shape) {
    if (shapes->count < OG_MAX_SHAPES)
        shapes->items[shapes->count++] = shape;
}

static void shape_inner(const struct og_nest *nest, struct og_shapes *shapes, int64_t lanes) {
    int64_t all_rows = nest->sheet_rows, before = 0;
    for (int64_t threads = LEAST_BLOCK; threads <= OG_MAX_BLOCK / 2; threads *= 2) {
        int64_t rows = og_min(og_max(threads / lanes, 1), all_rows);
        int64_t block = og_round_up(rows * lanes, OG_WARP);
        if (block != before && block <= OG_MAX_BLOCK)
            add_shape(shapes, (struct og_shape){.block = (int)block,
                                                .lanes = (int)lanes,
                                                .rows = (int)(block / lanes),
                                                .depth = (int)lanes,
                                                .batches = 1});
        before = block;
    }
}

static void list_inner(const struct og_nest *nest, struct og_shapes *shapes) {
    const struct og_variant *variant = nest->variant;
    const struct og_form *form = &nest->form;
    int64_t count = og_max(nest->counts[OG_LOOP_TABLE], 1),
            for_one_chunk = og_divide_up(count, form->indices);
    for (int64_t lanes = nest->group_lanes; lanes < 2 * count && lanes <= OG_MAX_BLOCK; lanes *= 2)
        if (!form->in_registers || (lanes >= for_one_chunk && lanes <= OG_WARP))
            shape_inner(nest, shapes, lanes);
    // Lanes that combine are a power of two or whole warps; a map's are any number.
    int64_t exact =
        variant->rounds || form->ordered ? og_round_up(for_one_chunk, OG_WARP) : for_one_chunk;
    if (exact <= OG_MAX_BLOCK &&
        (form->in_registers ? exact > OG_WARP
                            : exact > 2 * OG_WARP && exact != og_power_above(exact)))
        shape_inner(nest, shapes, exact);
}

// Batches leave more room for resident vectors. Each should still give every lane two results to
// merge.
static void add_outer(const struct og_nest *nest, struct og_shapes *shapes, struct og_shape shape,
                      int64_t entries) {
    add_shape(shapes, shape);
    for (int batches = MOST_BATCHES; batches > 1 && nest->form.resident; batches /= 2)
        if (shape.depth % batches == 0 && entries >= 2 * batches * shape.lanes) {
            shape.batches = batches;
            add_shape(shapes, shape);
        }
}

static void shape_outer(const struct og_nest *nest, struct og_shapes *shapes, int64_t width) {
    static const int sizes[] = {128, 256, 384, 512, OG_MAX_BLOCK};
    int64_t per_row = nest->fold * nest->repeats, before = 0;
    int64_t rows = og_max(width * nest->form.vector / og_max(per_row, 1), 1);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        int64_t depth = og_min(sizes[i] / width, og_max(nest->counts[OG_LOOP_TABLE], 1));
        if (nest->form.segmented && depth > SECTOR_ROWS && depth < nest->counts[OG_LOOP_TABLE])
            depth -= depth % SECTOR_ROWS;
        int64_t block = og_round_up(og_max(width * depth, rows), OG_WARP);
        if (!depth || block > sizes[i] || block == before)
            continue;
        int64_t lanes =
            og_min(og_power_above(block / rows + 1) / 2, og_power_above(depth * per_row));
        struct og_shape shape = {.block = (int)block,
                                 .lanes = nest->variant->rounds ? (int)lanes : 1,
                                 .rows = (int)rows,
                                 .width = (int)width,
                                 .depth = (int)depth,
                                 .batches = 1};
        add_outer(nest, shapes, shape, depth * per_row);
        before = block;
    }
}

// A tile is whole rows and whole vectors.
static void list_outer(const struct og_nest *nest, struct og_shapes *shapes) {
    int64_t vector = nest->form.vector;
    if (nest->fixed_rows) {
        shape_outer(nest, shapes, nest->fixed_rows * nest->fold * nest->repeats / vector);
        return;
    }
    int64_t unit = og_cofactor(vector, nest->fold), all = nest->counts[OG_COLUMN_TABLE];
    int64_t run = nest->tables[OG_COLUMN_TABLE].items[0].extent;
    for (int64_t width = unit; width < 2 * all && width <= OG_MAX_BLOCK; width *= 2) {
        if (nest->form.is_map && width > run && width < all && width % run)
            continue; // Such tiles would cut short runs into shorter ones.
        shape_outer(nest, shapes, og_min(width, all));
        // As many tiles, of even widths: a nearly empty one takes as long as the others.
        int64_t even = og_round_up(og_divide_up(all, og_divide_up(all, width)), 2 * unit);
        if (width < all && even < width)
            shape_outer(nest, shapes, even);
    }
    if (run < all && run % unit == 0 && run / unit != og_power_above(run / unit))
        shape_outer(nest, shapes, run);
}

// Scans shuffle among a column's threads, so a warp is whole lines of the tile, or a column has one
// thread. Each row needs a thread of its own only if it has values or results.
static void list_ordered_outer(const struct og_nest *nest, struct og_shapes *shapes) {
    const struct og_variant *variant = nest->variant;
    const struct og_form *form = &nest->form;
    int64_t columns = nest->counts[OG_COLUMN_TABLE];
    int64_t deepest = og_power_above(og_divide_up(nest->counts[OG_LOOP_TABLE], form->unroll));
    for (int width = 1; width < 2 * columns && width <= OG_MAX_BLOCK / 4; width *= 2)
        for (int block = OG_WARP; block <= OG_MAX_BLOCK; block *= 2) {
            int depth = block / width, rows = width * form->vector;
            bool needs_threads = variant->rounds || variant->spread_bytes;
            if (!depth || (width > OG_WARP && depth > 1) || (needs_threads && rows > block) ||
                (depth > deepest && block > og_max(needs_threads ? rows : 0, OG_WARP)))
                continue;
            add_shape(shapes, (struct og_shape){.block = block,
                                                .lanes = variant->rounds ? block / rows : 1,
                                                .rows = rows,
                                                .width = width,
                                                .depth = depth,
                                                .batches = 1});
        }
}

void og_list_shapes(const struct og_nest *nest, struct og_shapes *shapes) {
    const struct og_form *form = &nest->form;
    shapes->count = 0;
    if (og_has_own_grid(nest))
        add_shape(shapes, (struct og_shape){.block = 1, .lanes = 1, .rows = 1});
    else if (!form->across_rows)
        list_inner(nest, shapes);
    else
        (form->ordered ? list_ordered_outer : list_outer)(nest, shapes);
}

// ---- The whole

void og_list_grids(const struct og_grid_visitor *visitor) {
    struct og_shapes shapes;
    og_list_shapes(visitor->nest, &shapes);
    for (int i = 0; i < shapes.count; i++)
        og_share_shape(visitor, &shapes.items[i]);
}

bool og_refit_grid(const struct og_nest *nest, const struct og_device *device,
                   struct og_grid *grid) {
    struct og_grid_visitor v = {nest, .device = device};
    bool waits = grid->team > 1 && og_team_waits(nest->variant);
    bool is_persistent = grid->teams < grid->tiles;
    int64_t sheets = og_sheet_count(nest);
    grid->phased = waits && !device->cooperative;
    grid->slots = grid->phased ? 0 : grid->slots;
    og_measure_grid(nest, device, grid);
    int64_t at_once = (int64_t)device->multiprocessors * grid->together / grid->team;
    at_once = og_max(waits ? og_min(at_once, OG_MAX_COUNTERS) : at_once, 1);
    grid->tiles = grid->teams = sheets * og_divide_up(nest->sheet_rows, grid->rows);
    if (nest->form.crosswise)
        grid->teams = sheets * og_min(grid->tiles / sheets, og_max(at_once / sheets, 1));
    else if (waits || is_persistent)
        grid->teams = og_divide_up(grid->tiles, og_divide_up(grid->tiles, at_once));
    grid->early_chunks = grid->stagger = 0;
    if (og_team_waits(nest->variant) && nest->form.has_teams)
        keep_memory_busy(&v, grid);
    return grid->team <= INT32_MAX / grid->teams &&
           (grid->team == 1 || !nest->variant->rounds || grid->teams <= OG_MAX_COUNTERS);
}
