// Fits shared tiles to a call. A tile is whole rows of one sheet, and each staged operand is dense
// either along a row or from one row to the next.
#include "plan/planner.h"

enum { LEAST_SPAN = 16, FIRST_SPAN = 64, MOST_ROW_ELEMENTS = 1 << 14 };

static int size_of(const struct og_nest *nest, int operand) {
    return og_type_size(nest->space->kernel->operands[operand].type);
}

static int64_t row_stride(const struct og_nest *nest, int operand) {
    return nest->tables[OG_ROW_TABLE].items[0].strides[operand];
}

bool og_is_crossed(const struct og_nest *nest, int operand) {
    return nest->form.staged & og_operand_bit(operand) &&
           nest->element_strides[operand] != size_of(nest, operand);
}

// The low bits that may be set where a sheet or a run starts.
static uint64_t sheet_phases(const struct og_nest *nest, int operand) {
    const struct og_dims *rows = &nest->tables[OG_ROW_TABLE];
    uint64_t bits = nest->space->phases[operand];
    for (int at = 1; at < rows->count; at++)
        bits |= (uint64_t)rows->items[at].strides[operand];
    return bits;
}

// The longest piece that divides an extent, up to `most`; or 0 if that is too short to be of use.
static int64_t piece_length(int64_t extent, int64_t most) {
    int64_t length = og_min(extent, most);
    while (extent % length)
        length--;
    bool is_short = length < og_min(extent, most > FIRST_SPAN ? most / 2 + 1 : LEAST_SPAN);
    return is_short || (most > FIRST_SPAN && 2 * extent <= most) ? 0 : length;
}

static bool is_dense_for_any(const struct og_nest *nest, const struct og_dim *dim) {
    OG_EACH_BIT (i, nest->form.staged)
        if (dim->strides[i] == size_of(nest, i))
            return true;
    return false;
}

// A map's row is a piece of its fastest dimension, or failing that of another along which an
// operand is dense. Only the rows need not fill their last tile.
static bool deal_map(struct og_nest *nest, const struct og_dims *dims, int64_t most) {
    struct og_dims *rows = &nest->tables[OG_ROW_TABLE], *loop = &nest->tables[OG_LOOP_TABLE];
    for (int at = 0; at < dims->count && dims->count > 1; at++) {
        struct og_dim piece = dims->items[at];
        if (!is_dense_for_any(nest, &piece) || !(piece.extent = piece_length(piece.extent, most)))
            continue;
        loop->items[loop->count++] = piece;
        og_copy_dims(rows, dims);
        og_coarsen_dim(&rows->items[at], piece.extent);
        return true;
    }
    return false;
}

static bool deal_reduction(struct og_nest *nest, const struct og_dims *dims) {
    for (int at = 0; at < dims->count; at++) {
        bool is_kept = nest->form.kept & og_axis_bit(dims->items[at].axis);
        struct og_dims *table = &nest->tables[is_kept ? OG_ROW_TABLE : OG_LOOP_TABLE];
        table->items[table->count++] = dims->items[at];
    }
    og_merge_dims(&nest->tables[OG_LOOP_TABLE], nest->form.elements);
    return true;
}

bool og_deal_staged(struct og_nest *nest, const struct og_dims *dims, int option) {
    struct og_dims *rows = &nest->tables[OG_ROW_TABLE], *loop = &nest->tables[OG_LOOP_TABLE];
    if (!(nest->form.is_map ? deal_map(nest, dims, FIRST_SPAN << option)
                            : deal_reduction(nest, dims)))
        return false;
    og_favour_crossed_input(nest);
    og_merge_dims(rows, nest->form.used);
    if (loop->count != 1 || !rows->count || !loop->items[0].extent ||
        loop->items[0].extent > MOST_ROW_ELEMENTS)
        return false;
    nest->sheet_rows = rows->items[0].extent;
    nest->row_elements = loop->items[0].extent;
    bool gains = false;
    OG_EACH_BIT (i, nest->form.staged) {
        int64_t along = nest->element_strides[i] = loop->items[0].strides[i];
        int64_t across = row_stride(nest, i), size = size_of(nest, i);
        if ((along != size && across != size) || og_abs(along) > INT32_MAX ||
            og_abs(across) > INT32_MAX)
            return false;
        uint64_t phases = sheet_phases(nest, i) | (uint64_t)(across | nest->row_elements * size);
        gains |= og_is_crossed(nest, i) || (!nest->form.is_map && phases % OG_ALIGNMENT);
        loop->items[0].strides[i] = size;
    }
    return gains;
}

// Runs lie an odd number of vectors apart, which spreads them over the banks.
struct og_tile_slot og_tile_slot_of(const struct og_nest *nest, int64_t rows, int operand) {
    int64_t size = size_of(nest, operand), row = nest->row_elements * size;
    int64_t across = row_stride(nest, operand);
    struct og_tile_slot slot = {
        .run_stride = (int32_t)across, .runs_per_row = 1, .run_bytes = (uint32_t)row};
    if (og_is_crossed(nest, operand))
        slot = (struct og_tile_slot){.run_stride = (int32_t)nest->element_strides[operand],
                                     .row_step = (uint32_t)size,
                                     .runs = (uint32_t)nest->row_elements,
                                     .run_bytes_per_row = (uint32_t)size};
    else if (across == row && row % (2 * OG_VECTOR_BYTES))
        slot = (struct og_tile_slot){
            .row_step = (uint32_t)row, .runs = 1, .run_bytes_per_row = (uint32_t)row};
    int64_t run = slot.run_bytes + slot.run_bytes_per_row * rows;
    int64_t last_run = slot.run_bytes + slot.run_bytes_per_row * (nest->sheet_rows % rows);
    slot.pitch = (uint32_t)((og_divide_up(run, OG_VECTOR_BYTES) | 1) * OG_VECTOR_BYTES) +
                 (uint32_t)slot.run_stride % OG_VECTOR_BYTES;
    slot.row_step = slot.runs_per_row ? slot.pitch : slot.row_step;
    slot.has_ends = (sheet_phases(nest, operand) | (uint64_t)(run | last_run | slot.run_stride)) %
                        OG_VECTOR_BYTES !=
                    0;
    return slot;
}

int64_t og_element_step(const struct og_nest *nest, const struct og_tile_slot *slot, int operand) {
    return og_is_crossed(nest, operand) ? slot->pitch : (uint32_t)size_of(nest, operand);
}

int64_t og_tile_bytes(const struct og_nest *nest, int64_t rows, og_operand_set operands) {
    int64_t bytes = 0;
    OG_EACH_BIT (i, operands) {
        struct og_tile_slot slot = og_tile_slot_of(nest, rows, i);
        bytes += og_round_up((slot.runs + slot.runs_per_row * rows) * slot.pitch, OG_VECTOR_BYTES) +
                 OG_VECTOR_BYTES;
    }
    return bytes;
}
