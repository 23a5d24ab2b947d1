// The kernels' index arithmetic, in the widths that they use. Each operand's address is turned back
// into coordinates by the caller's own strides, and all operands must agree on them.
#include "model.h"

#include "plan/planner.h"

#include <stdlib.h>
#include <string.h>

enum { SAMPLES = 12, UNKNOWN = -1 };

// The launch parameters in the widths that a kernel reads.
#define WORD_FIELD uint32_t
#define DOUBLE_WORD_FIELD uint64_t
#define IN_WORKSPACE_FIELD uint64_t
#define DIVIDER_FIELD struct og_divider
#define FIELD(name, encoding) encoding##_FIELD name;
struct parameters { // NOLINT(clang-analyzer-optin.performance.Padding): the list sets the order
    OG_PARAMETERS(FIELD)
};

struct model {
    const struct planned *planned;
    const struct og_launch *launch;
    const struct og_variant *variant;
    const struct og_kernel *kernel;
    struct og_layout layout;
    struct og_form form;
    struct parameters t;
    bool outer;
    uint64_t tile_span; // the rows of a tile, or its vectors across
};

// One trip of one thread. `wave` counts the tiles that its block did before.
struct trip {
    uint64_t block, thread, wave, chunk;
};

struct division {
    uint64_t quotient, remainder;
};

// An index must not have wrapped.
static uint64_t narrow(const struct model *m, uint64_t index) {
    expect(m->planned, m->variant->general || index <= UINT32_MAX);
    return index;
}

static struct division divide(const struct model *m, uint64_t wide, struct og_divider by) {
    uint32_t n = (uint32_t)wide, high = (uint32_t)((uint64_t)n * by.multiplier >> 32);
    uint32_t quotient = (high + n) >> by.shift;
    expect(m->planned, quotient == wide / by.divisor);
    return (struct division){quotient, n - quotient * by.divisor};
}

// A divider errs first just below the last multiple of its divisor.
static void check_divider(const struct model *m, struct og_divider by) {
    expect(m->planned, by.divisor >= 1 && by.divisor <= INT32_MAX && by.shift < 32);
    uint64_t last = INT32_MAX - INT32_MAX % by.divisor;
    const uint64_t edges[] = {0, by.divisor - 1, by.divisor, last - 1, last, INT32_MAX};
    for (int i = 0; i < COUNT_OF(edges); i++)
        divide(m, edges[i], by);
}

static uint64_t read_word(const struct model *m, int offset, int bytes) {
    uint64_t word = 0;
    expect(m->planned, offset + bytes <= m->launch->param_bytes);
    memcpy(&word, m->launch->params + offset, (size_t)bytes);
    return word;
}

static struct og_table_entry entry_of(const struct model *m, int table, int at) {
    const struct og_table_layout *layout = &m->layout.tables[table];
    struct og_table_entry entry;
    memcpy(&entry, m->launch->params + (layout->offset + at * layout->entry_bytes), sizeof entry);
    return entry;
}

static struct og_operand_slot slot_of(const struct model *m, int operand) {
    struct og_operand_slot slot;
    memcpy(&slot, m->launch->params + og_slot_offset(&m->layout, operand), sizeof slot);
    return slot;
}

static int dims_of(const struct model *m, int table) {
    return (int)m->launch->tiling.values[OG_PARAMETER_row_dims + table];
}

// An index of a table, as a coordinate for each entry.
struct place {
    int table;
    uint64_t at[OG_MAX_TABLE_DIMS];
};

static struct place place_of(const struct model *m, int table, uint64_t index) {
    const struct og_table_layout *layout = &m->layout.tables[table];
    struct place place = {.table = table};
    for (int at = 1; at < dims_of(m, table) && layout->operands; at++) {
        uint64_t extent = read_word(m, layout->offset + at * layout->entry_bytes, 8);
        struct division split = m->variant->general
                                    ? (struct division){index / extent, index % extent}
                                    : divide(m, index, entry_of(m, table, at).extent);
        place.at[at] = split.remainder;
        index = split.quotient;
    }
    place.at[0] = index;
    return place;
}

static uint64_t offset_at(const struct model *m, const struct place *place, int operand) {
    const struct og_table_layout *layout = &m->layout.tables[place->table];
    if (!(layout->operands & og_operand_bit(operand)))
        return 0;
    uint64_t offset = 0;
    int first = og_stride_offset(layout, operand);
    for (int at = 0; at < dims_of(m, place->table); at++)
        offset +=
            place->at[at] * read_word(m, first + at * layout->entry_bytes, layout->stride_bytes);
    if (layout->stride_bytes == 8)
        return offset;
    return (uint64_t)((int64_t)(int32_t)offset * (int32_t)slot_of(m, operand).scale);
}

// ---- From addresses back to coordinates

static bool has_dim(const struct model *m, og_axis_set axes, int dim) {
    return axes >> m->planned->binding.axis_of[dim] & 1;
}

static int longest_stride(const struct og_binding *binding, const int64_t *strides) {
    int longest = 0;
    for (int dim = 1; dim < binding->dim_count; dim++)
        if (llabs(strides[dim]) > llabs(strides[longest]))
            longest = dim;
    return longest;
}

// Each stride passes the reach of all the shorter ones, so there is one answer. Uses up `strides`.
static void decode(const struct model *m, uint64_t offset, int64_t *strides, int64_t *coordinates) {
    const struct og_binding *binding = &m->planned->binding;
    for (int dim = 0; dim < binding->dim_count; dim++) {
        strides[dim] *= binding->extents[dim] > 1;
        if (strides[dim] < 0)
            offset -= (uint64_t)(strides[dim] * (binding->extents[dim] - 1));
    }
    for (int dim; strides[dim = longest_stride(binding, strides)]; strides[dim] = 0) {
        uint64_t steps = offset / (uint64_t)llabs(strides[dim]);
        offset %= (uint64_t)llabs(strides[dim]);
        expect(m->planned, steps < (uint64_t)binding->extents[dim]);
        int64_t at = strides[dim] > 0 ? (int64_t)steps : binding->extents[dim] - 1 - (int64_t)steps;
        expect(m->planned, coordinates[dim] == UNKNOWN || coordinates[dim] == at);
        coordinates[dim] = at;
    }
    expect(m->planned, offset == 0);
}

static void decode_position(const struct model *m, const struct og_operand *operand,
                            uint64_t position, int64_t *coordinates) {
    const struct og_binding *binding = &m->planned->binding;
    int64_t strides[OG_MAX_DIMS] = {0}, stride = 1;
    for (int pick = operand->pick_count - 1; pick >= 0; pick--)
        for (int dim = binding->dim_count - 1; dim >= 0; dim--)
            if (binding->axis_of[dim] == operand->picks[pick].axis) {
                strides[dim] = stride;
                stride *= binding->extents[dim];
            }
    decode(m, position, strides, coordinates);
}

static void decode_tensor(const struct model *m, const struct og_operand *operand, uint64_t address,
                          int64_t *coordinates) {
    const struct og_binding *binding = &m->planned->binding;
    const struct og_preview *preview = &m->planned->preview;
    uint64_t offset = address - binding->params[operand->index].bits;
    for (int i = 0; i < preview->copy_count; i++)
        if (preview->copies[i].param == operand->index && !operand->written)
            offset -= preview->copies[i].to - preview->copies[i].from;
    int64_t strides[OG_MAX_DIMS] = {0};
    for (int dim = 0; dim < binding->dim_count; dim++) {
        int64_t stride = binding->params[operand->index].strides[dim] * og_type_size(operand->type);
        strides[dim] = has_dim(m, operand->axes, dim) ? stride : 0;
        for (int pick = 0; pick < operand->pick_count; pick++)
            if (operand->picks[pick].axis == binding->axis_of[dim])
                offset -= (uint64_t)(stride * operand->picks[pick].position);
    }
    decode(m, offset, strides, coordinates);
}

static bool is_absent(const struct model *m, const struct og_operand *operand) {
    return operand->source == OG_FROM_PARAM && !m->planned->binding.params[operand->index].given;
}

// No position in it passes its guard.
static bool is_empty(const struct model *m, const struct og_operand *operand) {
    struct og_planning planning = {.binding = &m->planned->binding, .parts = 1};
    return og_size_of(&planning, operand->indexed) == 0;
}

static void check_address(const struct model *m, const struct og_operand *operand, uint64_t address,
                          int64_t *coordinates) {
    if (is_absent(m, operand))
        expect(m->planned, address == 0);
    else if (operand->source == OG_FROM_POSITION)
        decode_position(m, operand, address, coordinates);
    else if (operand->source == OG_FROM_PARAM)
        decode_tensor(m, operand, address, coordinates);
    else if (!is_empty(m, operand))
        expect(m->planned, address >= WORKSPACE + OG_COUNTER_BYTES &&
                               address + (uint64_t)og_type_size(operand->type) <=
                                   WORKSPACE + m->planned->preview.launches.workspace_bytes);
}

// ---- From a thread to addresses

// Element `v` of a vector, which is in segment `segment` of a segmented chunk. Or with `is_end`,
// number `v` of the ends of the run that starts with that vector.
struct element {
    struct place places[OG_TABLE_COUNT];
    uint64_t index, segment, v;
    bool is_end;
};

static bool is_in_loop(const struct model *m, int i) {
    return m->layout.tables[OG_LOOP_TABLE].operands & og_operand_bit(i);
}

static uint64_t rough_address(const struct model *m, const struct element *element, int i) {
    struct og_operand_slot slot = slot_of(m, i);
    uint64_t address = slot.address;
    if (m->form.staged & og_operand_bit(i)) // the kernel adds this in the tile
        address += m->t.lead_in * (uint64_t)slot.step;
    for (int table = 0; table < OG_TABLE_COUNT; table++)
        if (table != OG_LOOP_TABLE || !(m->form.invariant & og_operand_bit(i)))
            address += offset_at(m, &element->places[table], i);
    uint64_t spaces = element->segment;
    if (m->variant->accesses[i].fallback == OG_WRAPPED && slot.spacing) {
        struct division run = divide(m, element->index * (uint64_t)m->form.vector, m->t.wrap);
        spaces = run.quotient + (run.remainder + element->v >= m->t.wrap.divisor);
    }
    return address + (is_in_loop(m, i) ? spaces * (uint64_t)(int32_t)slot.spacing : 0);
}

// In elements, from the rough address.
static int64_t shift_of(const struct model *m, const struct element *element) {
    int leader = m->variant->leader;
    int64_t v = (int64_t)element->v, phase = 0;
    if (leader != OG_NONE)
        phase = (int64_t)(rough_address(m, element, leader) & m->t.phase_mask) /
                og_operand_size(&m->kernel->operands[leader]);
    if (!element->is_end)
        return v - phase;
    return v - m->t.lead_in + (v + phase < m->t.lead_in ? 0 : m->t.run_body);
}

static void check_vector(const struct model *m, int i, uint64_t rough, uint64_t first) {
    const struct og_operand *operand = &m->kernel->operands[i];
    const struct og_access *access = &m->variant->accesses[i];
    int64_t step = slot_of(m, i).step, size = og_operand_size(operand);
    uint64_t bytes = (uint64_t)(access->width * size);
    if (is_absent(m, operand) || access->width == 1)
        return;
    expect(m->planned, step == (int32_t)step);
    if (access->residence == OG_INVARIANT)
        return;
    if (m->t.fallen_back & og_operand_bit(i))
        expect(m->planned,
               access->fallback >= OG_STRIDED || (access->fallback == OG_REPEATED && !step));
    else
        expect(m->planned, (access->dense || step == size) &&
                               first % (bytes < 16 ? bytes : 16) == 0 &&
                               first == (bytes <= 16 ? rough & -bytes : rough));
}

static void check_element(const struct model *m, const struct element *element) {
    int64_t coordinates[OG_MAX_DIMS];
    for (int dim = 0; dim < OG_MAX_DIMS; dim++)
        coordinates[dim] = UNKNOWN;
    uint64_t shift = (uint64_t)shift_of(m, element);
    OG_EACH_BIT (i, m->form.used & ~m->form.staged) { // the tables give no address of a tile
        uint64_t address = rough_address(m, element, i);
        uint64_t step = is_in_loop(m, i) ? (uint64_t)slot_of(m, i).step : 0;
        if (m->form.crosswise & og_operand_bit(i)) {
            address += (m->t.sheet_teams.divisor - 1) * step; // the last block's part
            step = (uint64_t)og_type_size(m->kernel->operands[i].type);
        } else if (!element->is_end) {
            check_vector(m, i, address, address + (shift - element->v) * step);
        }
        check_address(m, &m->kernel->operands[i], address + shift * step, coordinates);
    }
}

// Those of the run that has vector `index`. With its vectors, they must make up a run without a
// gap.
static void check_ends(const struct model *m, struct element element, uint64_t index) {
    const struct parameters *t = &m->t;
    element.places[OG_LOOP_TABLE] = place_of(m, OG_LOOP_TABLE, index - index % t->run_vectors);
    element.v = 0;
    int64_t body = shift_of(m, &element), next = -(int64_t)t->lead_in;
    element.is_end = true;
    for (; element.v < t->peeled.divisor; element.v++, next++) {
        next += next == body ? t->run_body : 0;
        expect(m->planned, shift_of(m, &element) == next);
        check_element(m, &element);
    }
    expect(m->planned, next >= body);
}

static uint64_t segments_at(const struct model *m, const struct place *place) {
    if (!m->form.segmented)
        return 1;
    uint64_t along = 0, unroll = (uint64_t)m->form.unroll;
    for (int at = 0; at < (int)m->t.loop_dims; at++)
        along += place->at[at] * entry_of(m, OG_LOOP_TABLE, at).cut_stride;
    uint64_t left = m->t.cut_extent + (uint64_t)m->t.segment.divisor - 1 - along;
    uint64_t segments = divide(m, left, m->t.segment).quotient;
    return segments < unroll ? segments : unroll;
}

static uint64_t row_of_column(const struct model *m, uint64_t column) {
    if (!m->variant->rounds)
        return column;
    return divide(m, divide(m, column, m->t.fold).quotient, m->t.rows).remainder;
}

static uint64_t first_row(const struct model *m, uint64_t tile) {
    if (!m->form.has_sheets)
        return tile * m->t.rows.divisor;
    struct division sheet = divide(m, tile, m->t.sheet_tiles);
    return sheet.quotient * m->t.sheet_rows + sheet.remainder * m->t.rows.divisor;
}

// `across` is the thread's row or column within the tile.
static void check_vectors(const struct model *m, uint64_t tile, uint64_t across, uint64_t index) {
    struct element element = {.places[OG_COLUMN_TABLE].table = OG_COLUMN_TABLE, .index = index};
    element.places[OG_LOOP_TABLE] = place_of(m, OG_LOOP_TABLE, index);
    if (m->outer)
        element.places[OG_COLUMN_TABLE] =
            place_of(m, OG_COLUMN_TABLE, tile * m->t.width.divisor + across);
    OG_EACH_BIT (i, m->form.spaced ? m->form.elements : 0)
        expect(m->planned, (uint64_t)(int32_t)slot_of(m, i).spacing ==
                               m->t.stride * offset_at(m, &(struct place){OG_LOOP_TABLE, {1}}, i));
    uint64_t segments = segments_at(m, &element.places[OG_LOOP_TABLE]);
    uint64_t vector = (uint64_t)m->form.vector;
    for (uint64_t last = 0; last < 2 && segments; last++) {
        element.segment = last * (segments - 1);
        element.v = last * (vector - 1);
        uint64_t row = m->outer ? row_of_column(m, across * vector + element.v) : across;
        expect(m->planned, row < m->t.rows.divisor);
        row += first_row(m, tile);
        expect(m->planned, row < m->t.row_count);
        element.places[OG_ROW_TABLE] = place_of(m, OG_ROW_TABLE, row);
        check_element(m, &element);
    }
    if (m->t.peel_count)
        check_ends(m, element, index);
}

static uint64_t count_across(const struct model *m) {
    return m->outer ? m->t.column_count : m->t.row_count;
}

// Does what the thread would. Returns whether it visits the loop's index `sought`.
static bool follow(const struct model *m, struct trip trip, uint64_t sought) {
    const struct parameters *t = &m->t;
    struct division thread = divide(m, trip.thread, m->outer ? t->width : t->lanes);
    struct division block = divide(m, trip.block, t->block_split);
    uint64_t along = m->outer ? thread.quotient : thread.remainder;
    uint64_t across = m->outer ? thread.remainder : thread.quotient;
    bool tiles_first = og_tiles_come_first(&m->form);
    uint64_t start = narrow(m, (tiles_first ? block.quotient : block.remainder) * t->share);
    uint64_t tile = (tiles_first ? block.remainder : block.quotient) + trip.wave * t->teams;
    if (m->form.has_sheets) {
        struct division sheet = divide(m, trip.block, t->sheet_teams);
        uint64_t within = sheet.remainder + trip.wave * t->sheet_teams.divisor;
        if (within * m->tile_span + across >= t->sheet_rows)
            return false;
        tile = sheet.quotient * t->sheet_tiles.divisor + within;
    }
    if (tile >= t->tiles)
        return false;
    if (m->form.repeats_tiles) // it fetches ahead for its next tile
        narrow(m, (tile + t->teams) * m->tile_span + across);
    bool busy =
        along < t->depth && across < m->tile_span &&
        narrow(m, (m->outer ? tile * m->tile_span : first_row(m, tile)) + across) < count_across(m);
    bool found = false;
    if (m->form.ordered)
        start += along / t->stride * t->stride * (uint64_t)(m->form.unroll - 1);
    for (uint64_t u = 0; u < (uint64_t)m->form.indices; u++) {
        uint64_t index = narrow(m, start + along + trip.chunk * t->advance + u * t->stride);
        if (busy && index < t->loop_count) {
            check_vectors(m, tile, across, index);
            found |= index == sought;
        }
    }
    return found;
}

// Finds who must have an index of a row or column, and that the grid has such a thread.
static void seek(const struct model *m, uint64_t across, uint64_t index) {
    const struct parameters *t = &m->t;
    uint64_t tile = across / m->tile_span, team = tile % t->teams, wave = tile / t->teams;
    if (m->form.has_sheets) {
        uint64_t sheet = across / t->sheet_rows;
        across %= t->sheet_rows;
        team = sheet * t->sheet_teams.divisor + across / m->tile_span % t->sheet_teams.divisor;
        wave = across / m->tile_span / t->sheet_teams.divisor;
    }
    uint64_t rank = index / t->share % t->team, along = (index - rank * t->share) % t->depth;
    if (m->form.ordered)
        along = index % t->share / (t->stride * (uint64_t)m->form.unroll) * t->stride +
                index % t->stride;
    across %= m->tile_span;
    struct trip trip = {
        .block = og_tiles_come_first(&m->form) ? rank * t->teams + team : team * t->team + rank,
        .thread = m->outer ? along * t->width.divisor + across : across * t->lanes.divisor + along,
        .wave = wave,
        .chunk = (index - rank * t->share) / t->advance};
    expect(m->planned, trip.thread < m->launch->block && trip.chunk < t->chunks);
    expect(m->planned, follow(m, trip, index));
}

// ---- The whole launch

// The elements that the tables describe, without the masked ends of segments.
static uint64_t described_elements(const struct model *m) {
    uint64_t vectors = m->t.loop_count, cut = 1;
    if (m->form.segmented && vectors) {
        for (int at = 0; at < (int)m->t.loop_dims; at++)
            if (entry_of(m, OG_LOOP_TABLE, at).cut_stride)
                cut *= entry_of(m, OG_LOOP_TABLE, at).extent.divisor;
        expect(m->planned, cut * (uint64_t)m->form.unroll >= m->t.cut_extent);
        vectors = vectors / cut * m->t.cut_extent;
    }
    expect(m->planned, (uint64_t)m->t.peel_share * m->t.team >= m->t.peel_count);
    return (vectors * (uint64_t)m->form.vector + m->t.peel_count) * count_across(m);
}

static void check_tables(const struct model *m) {
    const struct parameters *t = &m->t;
    const struct og_divider dividers[] = {t->block_split, t->lanes, t->rows,   t->segment,
                                          t->width,       t->fold,  t->peeled, t->group};
    for (int i = 0; i < COUNT_OF(dividers); i++)
        check_divider(m, dividers[i]);
    for (int table = 0; table < OG_TABLE_COUNT; table++) {
        expect(m->planned, dims_of(m, table) && dims_of(m, table) <= m->variant->table_dims);
        narrow(m, (uint64_t)m->launch->tiling.values[OG_PARAMETER_row_count + table]);
        for (int at = 0; at < dims_of(m, table); at++)
            if (!m->variant->general && m->layout.tables[table].operands)
                check_divider(m, entry_of(m, table, at).extent);
    }
    uint64_t elements = 1;
    uint64_t tiled = 1;
    for (int dim = 0; dim < m->planned->binding.dim_count; dim++)
        if (has_dim(m, m->kernel->axes, dim))
            *(has_dim(m, m->form.tiled_axes, dim) ? &tiled : &elements) *=
                (uint64_t)m->planned->binding.extents[dim];
    elements *= (tiled + (uint64_t)m->form.tiling - 1) / (uint64_t)m->form.tiling;
    if (m->kernel->axes & og_axis_bit(OG_PARTS_AXIS))
        expect(m->planned, described_elements(m) % elements == 0);
    else
        expect(m->planned, described_elements(m) == elements);
}

// The first, the last, or any.
static uint64_t pick(struct random *random, int sample, uint64_t count) {
    int kind = sample < 2 ? sample : random_below(random, 4);
    return kind == 0 ? 0 : kind == 1 ? count - 1 : random_bits(random) % count;
}

// Those that the kernel reads come from its parameter, and the others from the planner.
static void read_parameters(struct model *m) {
#define FIELD_AT(name, encoding) &m->t.name,
    void *const fields[] = {OG_PARAMETERS(FIELD_AT)};
    for (int i = 0; i < OG_PARAMETER_COUNT; i++) {
        int64_t value = m->launch->tiling.values[i];
        struct og_divider divider = og_make_divider(value);
        int size = 0;
        og_place_parameter(i, &size);
        memcpy(fields[i], og_encoding_of(i) == OG_DIVIDER ? (void *)&divider : &value,
               (size_t)size);
    }
    for (int i = 0, end = m->layout.parameters; i < m->variant->parameter_count; i++) {
        int at = og_place_parameter(m->variant->parameters[i], &end);
        expect(m->planned, end <= m->launch->param_bytes);
        memcpy(fields[m->variant->parameters[i]], m->launch->params + at, (size_t)(end - at));
    }
}

void check_addresses(const struct planned *planned, const struct og_launch *launch) {
    struct model m = {.planned = planned,
                      .launch = launch,
                      .variant = launch->variant,
                      .kernel = launch->kernel,
                      .form = og_form_of(launch->kernel, launch->variant)};
    if (m.kernel->axes & og_ragged_axes(planned->binding.signature))
        return; // the data say where its rows end
    m.outer = m.form.across_rows;
    m.layout = og_layout_of(m.kernel, m.variant, &m.form);
    read_parameters(&m);
    m.tile_span = m.outer ? m.t.width.divisor : m.t.rows.divisor;
    check_tables(&m);
    struct random random = {launch->grid};
    for (int sample = 0; sample < SAMPLES; sample++) {
        struct trip trip;
        trip.block = pick(&random, sample, launch->grid);
        trip.thread = pick(&random, sample, launch->block);
        trip.wave = pick(&random, sample, (m.t.tiles - 1) / m.t.teams + 1);
        trip.chunk = pick(&random, sample, m.t.chunks);
        follow(&m, trip, 0);
        uint64_t across = pick(&random, sample, count_across(&m));
        if (m.t.loop_count)
            seek(&m, across, pick(&random, sample, m.t.loop_count));
    }
}
