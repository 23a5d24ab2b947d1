// Writes a chosen nest and grid out as launches: the kernel's parameter, and its patches.
#include "abi/error.h"
#include "plan/planner.h"

#include <stdlib.h>
#include <string.h>

enum { BRIEF_BYTES = 128 << 10 }; // for each multiprocessor: a few microseconds
enum { HEAD_SHARE = 4 };          // of the L2 cache, which the first blocks may prefetch

struct og_encoder {
    struct og_planning *planning;
    const struct og_nest *nest;
    const struct og_grid *grid;
    struct og_launch *launch;
};

struct og_divider og_make_divider(int64_t divisor) {
    uint64_t d = (uint64_t)og_max(divisor, 1), power = (uint64_t)og_power_above((int64_t)d);
    return (struct og_divider){.divisor = (uint32_t)d,
                               .multiplier = (uint32_t)(((power - d) << 32) / d + 1),
                               .shift = (uint32_t)__builtin_ctzll(power)};
}

static void put_param(const struct og_encoder *e, int offset, const void *bytes, size_t size) {
    memcpy(e->launch->params + offset, bytes, size);
}

static void add_patch(const struct og_encoder *e, struct og_patch patch) {
    e->launch->patches[e->launch->patch_count++] = patch;
}

int64_t og_reserve_workspace(struct og_planning *planning, int64_t bytes) {
    int64_t at = og_max(planning->workspace_bytes, OG_COUNTER_BYTES);
    planning->workspace_bytes = at + og_round_up(bytes, OG_WORKSPACE_ALIGNMENT);
    return at;
}

static void encode_table(const struct og_encoder *e, int table) {
    const struct og_table_layout *layout = &e->nest->layout.tables[table];
    const struct og_dims *dims = &e->nest->tables[table];
    for (int at = 0; at < dims->count && layout->entry_bytes; at++) {
        const struct og_dim *dim = &dims->items[at];
        int entry = (at + 1) % dims->count * layout->entry_bytes;
        if (e->nest->variant->general) {
            put_param(e, layout->offset + entry, &dim->extent, sizeof dim->extent);
        } else {
            struct og_table_entry head = {og_make_divider(dim->extent), (uint32_t)dim->cut_stride};
            put_param(e, layout->offset + entry, &head, sizeof head);
        }
        OG_EACH_BIT (i, layout->operands) {
            int64_t stride = dim->strides[i] / (table == OG_LOOP_TABLE ? e->nest->scales[i] : 1);
            put_param(e, og_stride_offset(layout, i) + entry, &stride,
                      (size_t)layout->stride_bytes);
        }
    }
}

static void encode_tile(const struct og_encoder *e, int i, struct og_operand_slot *slot) {
    const struct og_nest *nest = e->nest;
    int64_t rows = e->launch->tiling.rows;
    struct og_tile_slot tile = og_tile_slot_of(nest, rows, i);
    tile.at = (uint32_t)(og_round_up(e->launch->tiling.resident_at, OG_VECTOR_BYTES) +
                         og_tile_bytes(nest, rows, nest->form.staged & (og_operand_bit(i) - 1)));
    int64_t block = e->launch->block, run = tile.run_bytes + tile.run_bytes_per_row * rows;
    tile.span = og_make_divider(og_min(run / OG_VECTOR_BYTES, block));
    put_param(e, og_tile_slot_offset(&nest->layout, &nest->form, i), &tile, sizeof tile);
    int64_t apart =
        og_element_step(nest, &tile, i) / og_type_size(nest->space->kernel->operands[i].type);
    slot->step *= apart;
    slot->scale *= apart;
    slot->spacing *= apart;
}

static void encode_operand(const struct og_encoder *e, int i) {
    const struct og_space *space = e->nest->space;
    const struct og_operand *operand = &space->kernel->operands[i];
    bool is_staged = e->nest->form.staged & og_operand_bit(i);
    struct og_operand_slot slot = {
        .step = e->nest->steps[i], .scale = e->nest->scales[i], .spacing = e->nest->spacings[i]};
    if (e->nest->form.spaced && e->nest->form.elements & og_operand_bit(i))
        slot.spacing =
            e->nest->tables[OG_LOOP_TABLE].items[0].strides[i] * e->launch->tiling.stride;
    int64_t start =
        space->starts[i] + e->nest->starts[i] + (is_staged ? 0 : e->nest->lead_in * slot.step);
    struct og_patch patch = {operand->written ? OG_PATCH_WRITE : OG_PATCH_READ, operand->index,
                             og_slot_offset(&e->nest->layout, i), start};
    if (operand->source == OG_FROM_POSITION)
        slot.address = (uint64_t)start;
    if (operand->source == OG_FROM_TEMPORARY) {
        patch.kind = OG_PATCH_WORKSPACE;
        patch.param = 0;
        int64_t offset = e->planning->temporaries[operand->index]; // An empty one has none.
        patch.addend = offset ? offset + patch.addend : 0;
    }
    if (e->nest->form.crosswise & og_operand_bit(i))
        slot.step = (int64_t)space->bytes[i];
    if (is_staged)
        encode_tile(e, i, &slot);
    put_param(e, patch.offset, &slot, sizeof slot);
    if (space->memory & og_operand_bit(i))
        add_patch(e, patch);
}

static void encode_uniform(const struct og_encoder *e, int i) {
    const struct og_uniform *uniform = &e->nest->space->kernel->uniforms[i];
    int offset = og_uniform_offset(&e->nest->layout, i);
    int64_t value = 0;
    if (uniform->kind == OG_UNIFORM_SCALAR)
        add_patch(e, (struct og_patch){OG_PATCH_SCALAR, uniform->index, offset, 0});
    else if (uniform->kind == OG_UNIFORM_SIZE)
        value = og_size_of(e->planning, uniform->axes);
    else if (uniform->axes)
        value = og_stride_along(e->planning, &e->nest->space->kernel->operands[uniform->index],
                                __builtin_ctz(uniform->axes));
    put_param(e, offset, &value, sizeof value);
}

static void encode_parameters(const struct og_encoder *e) {
    const struct og_variant *variant = e->nest->variant;
    int end = e->nest->layout.parameters;
    for (int i = 0; i < variant->parameter_count; i++) {
        enum og_parameter parameter = variant->parameters[i];
        int at = og_place_parameter(parameter, &end);
        int64_t value = e->launch->tiling.values[parameter];
        struct og_divider divider;
        switch (og_encoding_of(parameter)) {
        case OG_WORD:
        case OG_DOUBLE_WORD:
            put_param(e, at, &value, (size_t)(end - at));
            break;
        case OG_DIVIDER:
            divider = og_make_divider(value);
            put_param(e, at, &divider, sizeof divider);
            break;
        case OG_IN_WORKSPACE:
            if (e->launch->tiling.partials || e->launch->kernel->family != OG_NESTED)
                add_patch(e, (struct og_patch){OG_PATCH_WORKSPACE, 0, at, value});
            break;
        }
    }
}

// Members take turns along the loop, so that together they sweep the memory in order. Where they
// keep what they read, they do so in the smallest steps, which evens out their shares.
static void share_loop(const struct og_nest *nest, const struct og_grid *grid, union og_tiling *t) {
    int64_t chunk = (int64_t)grid->depth * nest->form.indices;
    bool keeps = og_team_waits(nest->variant);
    t->share = keeps ? grid->depth : chunk;
    t->stride = keeps ? grid->depth * grid->team : grid->depth;
    t->advance = chunk * grid->team;
}

static void share_ends(const struct og_nest *nest, const struct og_grid *grid, union og_tiling *t) {
    const struct og_operand *leader = &nest->space->kernel->operands[nest->variant->leader];
    t->peeled = nest->peeled;
    t->phase_mask = nest->form.vector * og_operand_size(leader) - 1;
    t->lead_in = nest->lead_in;
    t->run_vectors = nest->run_vectors;
    t->run_body = nest->run_vectors * nest->form.vector;
    t->peel_count = og_peel_count(nest);
    t->peel_share = og_divide_up(t->peel_count, grid->team);
}

static union og_tiling make_tiling(const struct og_nest *nest, const struct og_grid *grid) {
    struct og_shared shared = og_shared_layout(nest, grid);
    union og_tiling t = {{
        .tiles = grid->tiles,
        .row_count = nest->counts[OG_ROW_TABLE],
        .column_count = nest->counts[OG_COLUMN_TABLE],
        .loop_count = nest->counts[OG_LOOP_TABLE],
        .chunks = grid->chunks,
        .row_dims = nest->tables[OG_ROW_TABLE].count,
        .column_dims = nest->tables[OG_COLUMN_TABLE].count,
        .loop_dims = nest->tables[OG_LOOP_TABLE].count,
        .team = grid->team,
        .teams = grid->teams,
        .block_split = og_tiles_come_first(&nest->form) ? grid->teams : grid->team,
        .lanes = grid->lanes,
        .rows = grid->rows,
        .depth = grid->depth,
        .warp_span = og_power_above(grid->lanes / OG_WARP),
        .segment = nest->segment,
        .cut_extent = nest->cut_extent,
        .lookahead = grid->lookahead ? grid->lookahead : grid->chunks,
        .early_chunks = grid->early_chunks,
        .stagger = grid->stagger,
        .width = grid->width,
        .fold = nest->fold,
        .batch_threads = (int64_t)grid->depth / grid->batches * grid->width,
        .entries = og_batch_entries(nest, grid),
        .spread_at = shared.spread_at,
        .exchange_at = shared.exchange_at,
        .resident_at = shared.resident_at,
        .warp_bytes = shared.warp_bytes,
        .resident_chunks = og_resident_chunks(nest, grid),
        .last_phase = nest->variant->rounds,
        .fallen_back = (int64_t)nest->fallen_back,
        .fetched_chunks = og_fetched_chunks(nest, grid),
        .stages = (grid->team > 1) + (grid->group < grid->team),
        .places = og_team_places(grid),
        .team_lanes = og_team_lanes(&nest->form, grid),
        .group = grid->group,
        .sheet_rows = nest->sheet_rows,
        .sheet_tiles = grid->tiles / og_sheet_count(nest),
        .sheet_teams = grid->teams / og_sheet_count(nest),
        .group_lanes = nest->group_lanes,
        .wrap = nest->wrap,
    }};
    share_loop(nest, grid, &t);
    if (nest->form.ordered)
        og_tile_ordered(nest, grid, &t);
    if (nest->peeled)
        share_ends(nest, grid, &t);
    return t;
}

struct og_launch *og_add_launch(struct og_launches *launches, size_t param_bytes, size_t patches) {
    struct og_launch *items =
        realloc(launches->items, (size_t)(launches->count + 1) * sizeof *items);
    if (!items)
        return NULL;
    launches->items = items;
    struct og_launch *launch = &items[launches->count++];
    *launch = (struct og_launch){.param_bytes = (int)param_bytes,
                                 .params = calloc(1, param_bytes),
                                 .patches = calloc(patches, sizeof(struct og_patch))};
    return launch->params && launch->patches ? launch : NULL;
}

static struct og_launch *add_launch(struct og_launches *launches, const struct og_nest *nest) {
    const struct og_kernel *kernel = nest->space->kernel;
    int patches = kernel->operand_count + kernel->uniform_count;
    for (int i = 0; i < nest->variant->parameter_count; i++)
        patches += og_encoding_of(nest->variant->parameters[i]) == OG_IN_WORKSPACE;
    struct og_launch *launch = og_add_launch(launches, (size_t)nest->layout.bytes, (size_t)patches);
    if (launch) {
        launch->kernel = kernel;
        launch->variant = nest->variant;
        launch->given = nest->space->memory;
    }
    return launch;
}

static bool is_brief(const struct og_encoder *e) {
    double bytes = 0;
    OG_EACH_BIT (i, e->nest->space->memory)
        bytes += e->nest->space->bytes[i];
    return bytes < (double)BRIEF_BYTES * e->planning->device->multiprocessors;
}

static int64_t blocks_at_once(const struct og_encoder *e) {
    const struct og_device *device = e->planning->device;
    return (int64_t)device->multiprocessors * e->grid->together;
}

// Blocks that start early go wherever the previous kernel leaves room. That is uneven, and only
// harmless if they are brief, if others follow them, or if their shared memory spreads them out.
// Panels gain more from their head start than they lose, if they nearly fill the device.
static bool may_start_early(const struct og_encoder *e) {
    int64_t spare = e->nest->form.panels ? e->planning->device->multiprocessors : 0;
    return e->nest->form.resident || e->launch->grid > blocks_at_once(e) - spare || is_brief(e);
}

// The next kernel's blocks would only wait among long-lived ones, and take their room.
static uint32_t first_to_release(const struct og_encoder *e) {
    if (e->nest->form.resident && !is_brief(e))
        return e->launch->grid;
    return (uint32_t)og_max(e->launch->grid - blocks_at_once(e), 0);
}

// A block with one chunk gains whatever the tensors' size, and so does one that prefetches a chunk
// of its panels. Any other loop gains only if it is short. Many prefetches of one line would take
// turns, which rules out an input that is repeated.
static void encode_head(const struct og_encoder *e) {
    const struct og_space *space = e->nest->space;
    const struct og_form *form = &e->nest->form;
    double bytes = 1, room = (double)e->planning->device->l2_bytes / HEAD_SHARE;
    OG_EACH_BIT (i, space->memory & form->used) {
        const struct og_operand *operand = &space->kernel->operands[i];
        if (operand->written || operand->source != OG_FROM_PARAM ||
            (operand->axes != space->kernel->axes && !(form->panels & og_operand_bit(i))))
            continue;
        if (space->bytes[i] <
            (double)og_size_of(e->planning, space->kernel->axes) * og_operand_size(operand))
            return;
        bytes += space->bytes[i];
    }
    bool is_whole = e->grid->teams == e->grid->tiles && e->launch->overlaps && bytes <= room;
    if (!is_whole && !form->in_registers && !form->staged && !(form->panels && e->launch->overlaps))
        return;
    double blocks = (double)e->grid->tiles * (double)e->grid->team * room / bytes;
    if (form->panels && !is_whole)
        blocks *= (double)e->grid->chunks;
    e->launch->tiling.head_blocks = (int64_t)og_least(blocks, (double)blocks_at_once(e));
    e->launch->tiling.head_chunks = is_whole ? e->grid->chunks : 1;
}

static void encode_arguments(const struct og_encoder *e) {
    const struct og_kernel *kernel = e->nest->space->kernel;
    struct og_launch *launch = e->launch;
    encode_parameters(e);
    OG_EACH_BIT (i, e->nest->form.used) {
        encode_operand(e, i);
        launch->bytes[kernel->operands[i].written] += e->nest->space->bytes[i];
    }
    for (int i = 0; i < kernel->uniform_count; i++)
        encode_uniform(e, i);
    for (int table = 0; table < OG_TABLE_COUNT; table++)
        encode_table(e, table);
}

static void encode_launch(const struct og_encoder *e) {
    const struct og_variant *variant = e->nest->variant;
    struct og_launch *launch = e->launch;
    launch->grid = (unsigned)(e->grid->team * e->grid->teams);
    launch->block = (unsigned)e->grid->block;
    launch->shared_bytes = (unsigned)e->grid->shared_bytes;
    launch->cooperative = launch->tiling.partials && og_team_waits(variant) && !e->grid->phased;
    launch->overlaps = variant->overlaps && may_start_early(e);
    launch->tiling.last_wave = first_to_release(e);
    encode_head(e);
    encode_arguments(e);
    if (launch->tiling.scan_words && !launch->tiling.first_phase) { // it only clears those words
        launch->grid = (unsigned)og_min(og_divide_up(launch->tiling.scan_words, launch->block),
                                        e->planning->device->multiprocessors);
        launch->overlaps = variant->overlaps;
        launch->bytes[0] = launch->bytes[1] = 0;
    }
}

void og_reserve_temporaries(struct og_planning *planning, const struct og_kernel *kernel) {
    for (int i = 0; i < kernel->operand_count; i++) {
        const struct og_operand *operand = &kernel->operands[i];
        if (operand->source == OG_FROM_TEMPORARY && operand->written &&
            !planning->temporaries[operand->index])
            planning->temporaries[operand->index] = og_reserve_workspace(
                planning, og_size_of(planning, operand->axes | operand->indexed) *
                              og_type_size(operand->type));
    }
}

opgen_status og_encode(struct og_planning *planning, const struct og_nest *nest,
                       const struct og_grid *grid) {
    const struct og_variant *variant = nest->variant;
    struct og_launches *launches = planning->launches;
    union og_tiling tiling = make_tiling(nest, grid);
    if (nest->form.crosswise)
        planning->parts = tiling.sheet_teams;
    if (nest->space->kernel->scatter)
        og_place_bins(planning, nest, grid, &tiling);
    og_reserve_temporaries(planning, nest->space->kernel);
    if (variant->rounds && grid->team > 1) {
        tiling.partials =
            og_reserve_workspace(planning, grid->tiles * variant->rounds * og_team_places(grid) *
                                               grid->rows * variant->state_bytes);
        launches->uses_counters |= !grid->phased;
    }
    OG_EACH_BIT (param, og_is_fenced(nest, grid) ? 0 : nest->space->kernel->rereads)
        launches->hazards[param] |= og_param_bit(param);
    if (tiling.scan_words)
        tiling.partials =
            og_reserve_workspace(planning, tiling.scan_words * (int64_t)sizeof(uint64_t));
    int last_phase = grid->phased ? variant->rounds : tiling.scan_words != 0;
    for (int phase = 0; phase <= last_phase; phase++) {
        struct og_encoder e = {planning, nest, grid, add_launch(launches, nest)};
        if (!e.launch)
            return og_fail(OPGEN_NO_MEMORY, "out of memory for a plan");
        if (last_phase)
            tiling.first_phase = tiling.last_phase = phase;
        e.launch->tiling = tiling;
        encode_launch(&e);
    }
    return OPGEN_OK;
}

opgen_status og_encode_stage(struct og_planning *planning, const struct og_nest *nest,
                             const struct og_launch *shape) {
    struct og_encoder e = {planning, nest, .launch = add_launch(planning->launches, nest)};
    if (!e.launch)
        return og_fail(OPGEN_NO_MEMORY, "out of memory for a plan");
    e.launch->tiling = shape->tiling;
    e.launch->grid = shape->grid;
    e.launch->block = shape->block;
    e.launch->shared_bytes = shape->shared_bytes;
    e.launch->overlaps = nest->variant->overlaps;
    encode_arguments(&e);
    return OPGEN_OK;
}
