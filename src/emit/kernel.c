// The outer loops of a nest:
//
//     for each of the block's tiles
//         for each pass
//             compute the row values that it needs
//             run over the elements
//             combine: lanes, warps, the team
//         store the row values
//
// A map is that with one pass and nothing to combine.
#include "emit/emitter.h"
#include "emit/scan.h"

int count_per(struct emitter *e, enum og_frequency frequency) {
    int zone = 1;
    while (zone < e->zone_count &&
           (e->zones[zone].frequency != frequency || e->zones[zone].loops != e->open_loops))
        zone++;
    if (zone == M_ZONES)
        zone--;
    else if (zone == e->zone_count)
        e->zones[e->zone_count++] = (struct og_work){frequency, e->open_loops, 0};
    return m_enter_zone(e->k, zone);
}

int count_nothing(struct emitter *e) {
    return m_enter_zone(e->k, 0);
}

int count_often(struct emitter *e, enum og_frequency frequency) {
    int zone = count_nothing(e);
    if (zone)
        count_per(e, frequency);
    return zone;
}

static bool has_teams(const struct emitter *e) {
    return e->variant->levels & OG_TEAM_LEVEL;
}

// Whether a team may also run as one launch for each pass.
static bool has_phases(const struct emitter *e) {
    return has_teams(e) && og_team_waits(e->variant) && !og_team_polls(&e->form);
}

// Whether this thread stores its row's results, should its block get that far.
static m_value is_writer(struct emitter *e) {
    struct m_kernel *k = e->k;
    m_value leads = m_and(k, is_zero(k, e->thread.lane), e->tile.has_row);
    return og_team_waits(e->variant) ? m_and(k, leads, is_zero(k, e->thread.rank)) : leads;
}

static bool is_of_row(const struct node *node) {
    return node->level <= PER_ROW && !node->loops;
}

// ---- The row's inputs

// Makes `tile` the current one, and loads the row inputs that its first pass needs. Behind the
// tile's copies they would arrive last.
static void load_ahead(struct emitter *e, struct tile tile) {
    int before = mark(e);
    e->tile = tile;
    for (int id = 0; id < e->body->nodes.count; id++) {
        const struct node *node = e->body->nodes.items[id];
        if (!e->needed[0][id] || node->kind != NODE_ELEMENT || node->level != PER_ROW ||
            !is_plain_load(node->inputs[0]))
            continue;
        set_slot(e, node->inputs[0], 0, (struct slot){0});
        set_slot(e, node, 0, (struct slot){0});
        if (e->next_row_inputs[id].kind == M_NOTHING)
            e->next_row_inputs[id] = m_variable(e->k, value_of(e, node, 0));
        else
            m_assign(e->k, e->next_row_inputs[id], value_of(e, node, 0));
    }
    forget(e, before);
}

static og_operand_set row_inputs(const struct emitter *e) {
    og_operand_set inputs = 0;
    OG_EACH_BIT (i, e->form.used & ~e->form.elements)
        inputs |= e->kernel.operands[i].written ? 0 : og_operand_bit(i);
    return inputs;
}

static void load_next_rows(struct emitter *e) {
    struct tile tile = e->tile;
    load_ahead(e, next_tile(e, row_inputs(e)));
    e->tile = tile;
}

// Issues the row's loads before all else, to hide their wait. What only the row's stores need is
// read by their writer alone, which makes it safe to update in place.
static void load_row_inputs(struct emitter *e) {
    const bool *stored = e->needed[e->variant->passes];
    struct node_list shared = {0}, rest = {0};
    for (int id = 0; id < e->body->nodes.count; id++) {
        const struct node *node = e->body->nodes.items[id];
        if (e->next_row_inputs[id].kind != M_NOTHING)
            set_slot(e, node, 0, (struct slot){.value = m_copy(e->k, e->next_row_inputs[id])});
        if (node->kind != NODE_ELEMENT || !is_of_row(node) || node->ready)
            continue;
        bool is_shared = false;
        for (int pass = 0; pass < e->variant->passes; pass++)
            is_shared |= e->needed[pass][id];
        if (is_shared || (stored[id] && (!node->depth || e->variant->fenced)))
            add_node(e, is_shared || node->depth ? &shared : &rest, node);
    }
    evaluate(e, shared, 0);
    m_value guard = e->row_guard;
    e->row_guard = is_writer(e);
    evaluate(e, rest, 0);
    e->row_guard = guard;
}

// ---- A tile

static void compute_row_values(struct emitter *e, int pass) {
    int zone = count_per(e, OG_PER_TILE);
    struct node_list roots = {0};
    for (int id = 0; id < e->body->nodes.count; id++) {
        const struct node *node = e->body->nodes.items[id];
        if (e->needed[pass][id] && is_of_row(node) && node->kind != NODE_LOAD)
            add_node(e, &roots, node);
    }
    evaluate(e, roots, 0);
    m_enter_zone(e->k, zone);
}

static void emit_round(struct emitter *e, int round, m_label tile_done) {
    struct m_kernel *k = e->k;
    struct node_list folds = folds_of_round(e, round);
    compute_row_values(e, round);
    struct record partial = record_variables(e, start_partial(e, folds));
    m_label passed = m_new_label(k, "passed");
    if (has_phases(e))
        m_jump(k, passed, m_lt(k, m_u32((uint32_t)round), TILING(e, first_phase)));
    assign_record(e, partial, emit_pass(e, round));
    m_place(k, passed);
    if (has_teams(e))
        combine_team(e, round, partial, tile_done);
    else
        combine_lanes(e, round, partial, TILING(e, lanes));
    // Columns take their row's values from its first lane anyway.
    bool all_use_it = !e->form.across_rows && e->variant->passes > 1;
    int zone = count_per(e, OG_PER_TILE);
    finish_partial(e, folds, partial, 0, all_use_it ? TILING(e, lanes) : M_ALWAYS);
    m_enter_zone(k, zone);
}

// This comes as late as it can: all before it overlaps the previous kernel's end. Releasing the
// next only afterwards keeps a queue of kernels from piling up on the device.
static void follow_previous_kernel(struct emitter *e) {
    prefetch_head(e);
    m_await_previous_kernel(e->k);
    m_release_next_kernel(e->k, m_le(e->k, TILING(e, last_wave), m_special(e->k, M_BLOCK_ID)));
}

static void start_tile(struct emitter *e, m_value index) {
    int zone = count_per(e, OG_PER_TILE);
    e->tile =
        locate_tile(e, index, e->variant->rounds ? e->elements | row_inputs(e) : e->form.used);
    if (e->form.in_registers)
        locate_registers(e);
    if (!e->form.repeats_tiles)
        follow_previous_kernel(e);
    if (og_team_polls(&e->form))
        clear_results(e);
    load_row_inputs(e);
    if (e->body->row_extent) {
        m_value extent = m_cast(e->k, e->index_type, value_of(e, e->body->row_extent, 0));
        e->tile.limit = m_select(e->k, e->tile.has_row, extent, m_bits(e->index_type, 0));
    }
    if (!e->form.in_registers)
        load_invariants(e);
    if (e->variant->asynchronous)
        load_next_rows(e);
    if (e->form.staged)
        stage_inputs(e);
    m_enter_zone(e->k, zone);
    if (og_team_polls(&e->form)) {
        load_held(e); // first, since the others wait for memory
        await_clearing(e);
        load_invariants(e);
    } else if (e->form.in_registers) {
        load_registers(e);
    }
    if (e->variant->fenced)
        m_barrier(e->k);
}

static void emit_tile(struct emitter *e, m_value index) {
    struct m_kernel *k = e->k;
    const struct og_variant *variant = e->variant;
    start_tile(e, index);
    m_label done = m_new_label(k, "tile_done");
    for (int round = 0; round < variant->rounds; round++)
        emit_round(e, round, done);
    if (variant->passes > variant->rounds) {
        compute_row_values(e, variant->rounds);
        emit_pass(e, variant->rounds);
    }
    int zone = count_per(e, OG_PER_TILE);
    drain_outputs(e);
    m_enter_zone(k, zone);
    if (e->body->row_stores.count) {
        m_comment(k, "store the row's results");
        m_jump_unless(k, done, is_writer(e));
        store_row(e);
    }
    m_place(k, done);
}

// ---- The kernel

static void stagger_teams(struct emitter *e) {
    m_label awake = m_new_label(e->k, "awake");
    m_value delay = m_mul(e->k, e->thread.first_tile, TILING(e, stagger));
    m_jump(e->k, awake, is_zero(e->k, delay));
    m_sleep(e->k, delay);
    m_place(e->k, awake);
}

static void repeat_tiles(struct emitter *e) {
    struct m_kernel *k = e->k;
    int before = mark(e);
    struct loop tiles = begin_loop(k, "tile", e->thread.first_tile);
    emit_tile(e, tiles.counter);
    if (e->form.across_rows && e->variant->passes == e->variant->rounds)
        m_barrier(k); // the next tile gathers its columns in the same shared memory
    if (e->form.has_sheets)
        end_loop(k, tiles, e->thread.tile_step, e->thread.tile_end);
    else
        end_loop(k, tiles, m_cast(k, e->index_type, TILING(e, teams)), TILING_INDEX(e, tiles));
    forget(e, before);
}

static void emit_body(struct emitter *e) {
    struct m_kernel *k = e->k;
    m_label end = m_new_label(k, "end");
    locate_thread(e, e->form.ordered && has_teams(e)
                         ? take_ticket(e, end)
                         : block_number(k, e->body->kernel->runs_backwards));
    if (!e->kernel.axes) // its one thread may overwrite what it reads
        e->row_guard = is_zero(k, e->thread.id);
    if (e->form.resident)
        locate_slots(e);
    if (e->form.repeats_tiles)
        follow_previous_kernel(e);
    if (e->form.resident)
        stagger_teams(e);
    e->tree_side = m_variable(k, m_u32(0));
    e->scan_side = m_variable(k, m_u32(0));
    e->arrivals = m_variable(k, m_u32(0));
    start_crosswise(e);
    start_scatters(e);
    if (e->variant->asynchronous) {
        load_ahead(e, locate_tile(e, e->thread.first_tile, e->form.resident | row_inputs(e)));
        fetch_first_tile(e);
    }
    if (e->form.repeats_tiles)
        repeat_tiles(e);
    else
        emit_tile(e, e->thread.first_tile);
    if (has_phases(e))
        leave_team(e);
    if (e->form.crosswise)
        finish_crosswise(e);
    finish_scatters(e);
    m_place(k, end);
}

static void allocate_state(struct emitter *e) {
    int nodes = e->body->nodes.count, passes = e->variant->passes;
    e->slots = ARENA_ARRAY(e->arena, struct slot, e->form.unroll * nodes);
    e->visits = ARENA_ARRAY(e->arena, int, nodes);
    e->next_row_inputs = ARENA_ARRAY(e->arena, m_value, nodes);
    e->chunk.offsets = ARENA_ARRAY(e->arena, m_value, e->form.unroll * e->kernel.operand_count);
    e->needed = ARENA_ARRAY(e->arena, bool *, passes + 1); // the last is for the row's stores
    for (int pass = 0; pass <= passes; pass++)
        e->needed[pass] = pass_nodes(e->body, pass < passes ? pass : OG_NONE);
}

struct emitter start_emitter(struct arena *arena, struct ir_prelude *prelude, int arch,
                             const struct body *body, struct og_variant *variant) {
    struct emitter e = {.arena = arena,
                        .k = m_kernel_new(arena, variant->entry, arch),
                        .prelude = prelude,
                        .arch = arch,
                        .body = body,
                        .kernel = kernel_description(body->kernel),
                        .variant = variant,
                        .index_type = variant->general ? OPGEN_U64 : OPGEN_U32,
                        .row_guard = m_true(),
                        .zone_count = 1};
    e.form = og_form_of(&e.kernel, variant);
    e.layout = og_layout_of(&e.kernel, variant, &e.form);
    e.parameters_end = e.layout.parameters;
    e.elements = e.form.elements & ~e.form.crosswise;
    variant->parameters = ARENA_ARRAY(body->schedule->arena, uint8_t, OG_PARAMETER_COUNT);
    allocate_state(&e);
    return e;
}

struct m_kernel *emit_kernel(struct arena *arena, struct ir_prelude *prelude, int arch,
                             const struct body *body, struct og_variant *variant) {
    struct arena *lasting = body->schedule->arena;
    struct emitter e = start_emitter(arena, prelude, arch, body, variant);
    for (int round = 0; round < variant->rounds; round++) {
        int bytes = record_bytes(start_partial(&e, folds_of_round(&e, round)));
        variant->state_bytes = bytes > variant->state_bytes ? bytes : variant->state_bytes;
    }
    emit_body(&e);
    variant->work_count = e.zone_count - 1;
    variant->work = ARENA_ARRAY(lasting, struct og_work, variant->work_count);
    for (int i = 0; i < variant->work_count; i++)
        variant->work[i] = e.zones[i + 1];
    return e.k;
}
