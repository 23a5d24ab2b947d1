// The one template that every variant is cut from:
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

enum { LEAST_ASYNC_BYTES = 4, ASYNC_ARCH = 80, OVERLAP_ARCH = 90 };

static bool has_teams(const struct emitter *e) {
    return e->variant->rounds && !e->variant->in_registers;
}

// Whether this thread stores its row's results, should its block get that far.
static m_value is_writer(struct emitter *e) {
    struct m_kernel *k = e->k;
    m_value leads = m_and(k, is_zero(k, e->thread.lane), e->tile.has_row);
    return og_team_waits(e->variant) ? m_and(k, leads, is_zero(k, e->thread.rank)) : leads;
}

// The row inputs that the first pass needs. Behind a tile's copies they would arrive last.
static bool *early_inputs(struct emitter *e, og_operand_set *operands) {
    bool *early = pass_results(&e->schedule, e->kernel, &e->rounds, 0);
    add_inputs(&e->schedule, early);
    for (int id = 0; id < e->schedule.graph.values.count; id++) {
        int operand = e->kernel->operand_of[id];
        early[id] &= operand != OG_NONE && e->levels[id] == PER_ROW &&
                     !e->described.operands[operand].gathered;
        *operands |= early[id] ? og_operand_bit(operand) : 0;
    }
    return early;
}

// Makes tile `index` the current one, located for `operands`, and loads its early inputs.
static void load_ahead(struct emitter *e, m_value index, og_operand_set operands) {
    const bool *early = early_inputs(e, &operands);
    m_value *row_values = e->row_values;
    e->tile = locate_tile(e, index, operands);
    e->row_values = ARENA_ARRAY(e->arena, m_value, e->schedule.graph.values.count);
    evaluate_row(e, early, m_true());
    for (int id = 0; id < e->schedule.graph.values.count; id++)
        if (early[id] && e->next_row_inputs[id].kind == M_NOTHING)
            e->next_row_inputs[id] = m_variable(e->k, e->row_values[id]);
        else if (early[id])
            m_assign(e->k, e->next_row_inputs[id], e->row_values[id]);
    e->row_values = row_values;
}

static void load_next_rows(struct emitter *e) {
    struct tile tile = e->tile;
    load_ahead(e, m_add(e->k, tile.index, TILING(e, teams)), 0);
    e->tile = tile;
}

// Issues the row's loads before all else, to hide their wait. What only the row's stores need is
// read by their writer alone, which makes it safe to update in place.
static void load_row_inputs(struct emitter *e) {
    bool *shared = kernel_element_values(&e->schedule, e->kernel);
    bool *rest = new_value_set(&e->schedule);
    for (int id = 0; id < e->schedule.graph.values.count; id++) {
        int operand = e->kernel->operand_of[id];
        rest[id] = operand != OG_NONE && !e->described.operands[operand].gathered;
        shared[id] &= rest[id];
        if (e->next_row_inputs[id].kind != M_NOTHING)
            e->row_values[id] = m_copy(e->k, e->next_row_inputs[id]);
    }
    evaluate_row(e, shared, m_true());
    evaluate_row(e, rest, is_writer(e));
}

static void store_rows(struct emitter *e, m_label done) {
    bool *needed = new_value_set(&e->schedule);
    og_operand_set targets = 0;
    for (int i = 0; i < e->kernel->stores.count; i++) {
        const struct sink *store = &e->kernel->stores.items[i];
        if (store->axes == e->variant->kept) {
            needed[store->value->id] = true;
            targets |= og_operand_bit(store->operand);
        }
    }
    if (!targets)
        return;
    m_comment(e->k, "store the row's results");
    m_jump_unless(e->k, done, is_writer(e));
    add_inputs(&e->schedule, needed);
    evaluate_row(e, needed, m_true());
    struct tile tile = locate_tile(e, e->tile.index, targets);
    for (int i = 0; i < e->kernel->stores.count; i++) {
        const struct sink *store = &e->kernel->stores.items[i];
        if (targets & og_operand_bit(store->operand))
            m_store(e->k, e->described.operands[store->operand].type,
                    e->row_values[store->value->id],
                    (struct m_address){.space = M_GLOBAL, .base = tile.bases[store->operand]},
                    operand_present(e, store->operand));
    }
}

// Computes the row values that a pass needs, and returns all that it needs.
static const bool *prepare_pass(struct emitter *e, int pass) {
    int before = m_instruction_count(e->k);
    bool *needed = pass_results(&e->schedule, e->kernel, &e->rounds, pass);
    add_inputs(&e->schedule, needed);
    evaluate_row(e, needed, m_true());
    e->variant->tile_cost += m_instruction_count(e->k) - before;
    return needed;
}

static void emit_round(struct emitter *e, int round, m_label tile_done) {
    struct m_kernel *k = e->k;
    const bool *needed = prepare_pass(e, round);
    struct record partial = record_variables(e, start_partial(e, round));
    m_label passed = m_new_label(k, "passed");
    if (has_teams(e) && og_team_waits(e->variant))
        m_jump(k, passed, m_lt(k, m_u32((uint32_t)round), TILING(e, first_phase)));
    assign_record(e, partial, emit_pass(e, round, needed));
    m_place(k, passed);
    if (has_teams(e))
        combine_team(e, round, partial, tile_done);
    else
        combine_lanes(e, round, partial, TILING(e, lanes.divisor));
    int before = m_instruction_count(k);
    finish_partial(e, round, partial);
    e->variant->tile_cost += m_instruction_count(k) - before;
}

// This comes as late as it can: all before it overlaps the previous kernel's end. Releasing the
// next only afterwards keeps a queue of kernels from piling up on the device.
static void follow_previous_kernel(struct emitter *e) {
    m_await_previous_kernel(e->k);
    m_release_next_kernel(e->k, m_le(e->k, TILING(e, last_wave), m_special(e->k, M_BLOCK_ID)));
}

static void emit_tile(struct emitter *e, m_value index) {
    int before = m_instruction_count(e->k);
    og_operand_set located = e->elements;
    for (int i = 0; i < e->described.operand_count; i++)
        if (!e->described.operands[i].written)
            located |= og_operand_bit(i);
    e->tile = locate_tile(e, index, located);
    if (!og_repeats_tiles(&e->described, e->variant))
        follow_previous_kernel(e);
    load_row_inputs(e);
    load_steady(e);
    if (e->variant->asynchronous)
        load_next_rows(e);
    e->variant->tile_cost += m_instruction_count(e->k) - before;
    if (e->variant->in_registers)
        load_registers(e);
    m_label done = m_new_label(e->k, "tile_done");
    for (int round = 0; round < e->variant->rounds; round++)
        emit_round(e, round, done);
    if (e->variant->passes > e->variant->rounds)
        emit_pass(e, e->variant->rounds, prepare_pass(e, e->variant->rounds));
    store_rows(e, done);
    m_place(e->k, done);
}

static void stagger_teams(struct emitter *e) {
    m_label awake = m_new_label(e->k, "awake");
    m_value delay = m_mul(e->k, e->thread.first_tile, TILING(e, stagger));
    m_jump(e->k, awake, is_zero(e->k, delay));
    m_sleep(e->k, delay);
    m_place(e->k, awake);
}

static void emit_body(struct emitter *e) {
    struct m_kernel *k = e->k;
    locate_thread(e);
    if (e->variant->resident)
        locate_slots(e);
    if (og_repeats_tiles(&e->described, e->variant))
        follow_previous_kernel(e);
    if (e->variant->resident)
        stagger_teams(e);
    e->ladder_side = m_variable(k, m_u32(0));
    e->arrivals = m_variable(k, m_u32(0));
    start_crosswise(e);
    if (e->variant->asynchronous) {
        load_ahead(e, e->thread.first_tile, e->variant->resident);
        fetch_first_tile(e);
    }
    if (og_repeats_tiles(&e->described, e->variant)) {
        struct loop tiles = begin_loop(k, "tile", e->thread.first_tile);
        emit_tile(e, tiles.counter);
        if (e->variant->shape == OG_OUTER && e->variant->passes == e->variant->rounds)
            m_barrier(k); // the next tile gathers its columns in the same shared memory
        end_loop(k, tiles, m_cast(k, e->index_type, TILING(e, teams)), TILING_INDEX(e, tiles));
    } else {
        emit_tile(e, e->thread.first_tile);
    }
    if (has_teams(e) && og_team_waits(e->variant))
        leave_team(e);
    if (e->kernel->crosswise.count)
        finish_crosswise(e);
}

static enum level *find_levels(const struct emitter *e) {
    const struct ir_graph *graph = &e->schedule.graph;
    enum level *levels = ARENA_ARRAY(e->arena, enum level, graph->values.count);
    for (int id = 0; id < graph->values.count; id++) {
        og_axis_set axes = graph->values.items[id]->axes;
        levels[id] = axes & ~e->variant->kept      ? PER_ELEMENT
                     : axes || e->rounds.ready[id] ? PER_ROW
                                                   : UNIFORM;
    }
    return levels;
}

static void describe_variant(struct emitter *e, int arch) {
    struct og_variant *variant = e->variant;
    variant->overlaps = arch >= OVERLAP_ARCH;
    variant->asynchronous = variant->resident && arch >= ASYNC_ARCH;
    OG_EACH_OPERAND (i, variant->resident)
        if (og_pack_bytes(&e->described, og_operand_bit(i), variant->pack) < LEAST_ASYNC_BYTES)
            variant->asynchronous = false;
    for (int round = 0; round < variant->rounds; round++) {
        int bytes = record_bytes(start_partial(e, round));
        if (bytes > variant->state_bytes)
            variant->state_bytes = bytes;
    }
    variant->tile_cost = variant->chunk_cost = variant->merge_cost = variant->end_cost = 0;
}

struct m_kernel *emit_kernel(struct arena *arena, struct ir_prelude *prelude, int arch,
                             const struct schedule *schedule, const struct kernel *kernel,
                             struct og_variant *variant) {
    struct emitter e = {.arena = arena,
                        .k = m_kernel_new(arena, variant->entry, arch),
                        .prelude = prelude,
                        .schedule = *schedule,
                        .kernel = kernel,
                        .described = kernel_description(kernel),
                        .variant = variant,
                        .index_type = variant->general ? OPGEN_U64 : OPGEN_U32};
    e.schedule.arena = arena;
    e.layout = og_layout_of(&e.described, variant);
    e.rounds = plan_rounds(&e.schedule, kernel, !variant->in_registers);
    e.elements =
        og_element_operands(&e.described, variant->kept) & ~og_crosswise_operands(&e.described);
    e.levels = find_levels(&e);
    int values = schedule->graph.values.count, packs = variant->unroll * kernel->operands.count;
    e.row_values = ARENA_ARRAY(arena, m_value, values);
    e.next_row_inputs = ARENA_ARRAY(arena, m_value, values);
    e.chunk.offsets = ARENA_ARRAY(arena, m_value, packs);
    e.chunk.packs = ARENA_ARRAY(arena, struct m_pack, packs);
    e.chunk.values = ARENA_ARRAY(arena, m_value, variant->unroll * variant->pack * values);
    describe_variant(&e, arch);
    emit_body(&e);
    return e.k;
}
