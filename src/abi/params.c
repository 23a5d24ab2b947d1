#include "abi/params.h"

enum og_encoding og_encoding_of(enum og_parameter parameter) {
#define PARAMETER_ENCODING(name, encoding) OG_##encoding,
    static const enum og_encoding encodings[] = {OG_PARAMETERS(PARAMETER_ENCODING)};
    return encodings[parameter];
}

int og_place_parameter(enum og_parameter parameter, int *end) {
    enum og_encoding encoding = og_encoding_of(parameter);
    int unit = encoding == OG_WORD || encoding == OG_DIVIDER ? 4 : 8;
    int at = (*end + unit - 1) & -unit;
    *end = at + (encoding == OG_DIVIDER ? (int)sizeof(struct og_divider) : unit);
    return at;
}

static int operands_before(og_operand_set set, int operand) {
    return __builtin_popcountll(set & (og_operand_bit(operand) - 1));
}

struct og_layout og_layout_of(const struct og_kernel *kernel, const struct og_variant *variant,
                              const struct og_form *form) {
    og_operand_set columns = form->across_rows ? form->elements : 0;
    struct og_layout layout = {
        .slots = variant->operands_at,
        .tables = {[OG_ROW_TABLE] = {.operands = form->used & ~columns, .stride_bytes = 8},
                   [OG_COLUMN_TABLE] = {.operands = columns, .stride_bytes = 8},
                   [OG_LOOP_TABLE] = {.operands = form->elements,
                                      .stride_bytes = variant->general ? 8 : 4}},
    };
    layout.uniforms = og_slot_offset(&layout, kernel->operand_count);
    layout.tile_slots = og_uniform_offset(&layout, kernel->uniform_count);
    layout.bytes =
        layout.tile_slots + __builtin_popcountll(form->staged) * (int)sizeof(struct og_tile_slot);
    for (int i = 0; i < OG_TABLE_COUNT; i++) {
        struct og_table_layout *table = &layout.tables[i];
        int strides = __builtin_popcountll(table->operands) * table->stride_bytes;
        table->offset = layout.bytes;
        // Segments need the entries to find the loop's end, even if no operand moves along it.
        bool has_entries = strides || (i == OG_LOOP_TABLE && form->segmented);
        table->entry_bytes =
            has_entries ? (int)sizeof(struct og_table_entry) + (strides + 7) / 8 * 8 : 0;
        layout.bytes += variant->table_dims * table->entry_bytes;
    }
    int end = layout.parameters = variant->operands_at ? 0 : layout.bytes;
    for (int i = 0; i < variant->parameter_count; i++)
        og_place_parameter(variant->parameters[i], &end);
    if (end > layout.bytes)
        layout.bytes = (end + 7) & -8;
    return layout;
}

int og_tile_slot_offset(const struct og_layout *layout, const struct og_form *form, int operand) {
    return layout->tile_slots +
           operands_before(form->staged, operand) * (int)sizeof(struct og_tile_slot);
}

int og_stride_offset(const struct og_table_layout *table, int operand) {
    return table->offset + (int)sizeof(struct og_table_entry) +
           operands_before(table->operands, operand) * table->stride_bytes;
}

static int64_t swizzled_bytes(int64_t records, int bytes) {
    return (records + OG_SWIZZLE - 1) / OG_SWIZZLE * OG_SWIZZLE * bytes;
}

// A block's rows add up one crosswise sum at a time.
static int64_t crosswise_bytes(const struct og_kernel *kernel, const struct og_variant *variant,
                               const struct og_form *form) {
    int64_t most = 0;
    OG_EACH_BIT (i, form->crosswise) {
        int64_t bytes = (int64_t)form->unroll * og_item_bytes(kernel, variant, og_operand_bit(i));
        most = bytes > most ? bytes : most;
    }
    return most;
}

struct og_shared og_shared_of(const struct og_kernel *kernel, const struct og_variant *variant,
                              const struct og_form *form, const struct og_tenants *tenants) {
    struct og_shared shared = {0};
    if (tenants->lanes > OG_WARP)
        shared.spread_at = 2 * (int64_t)og_warp_results_bytes(variant);
    shared.exchange_at = shared.spread_at + swizzled_bytes(tenants->rows, variant->spread_bytes);
    if (form->ordered) {
        shared.scan_at = shared.exchange_at + OG_TICKET_BYTES;
        shared.exchange_at = shared.scan_at + 2 * tenants->scan_set;
    }
    shared.resident_at = shared.exchange_at + tenants->carries * variant->carried_bytes;
    if (form->across_rows)
        shared.resident_at += swizzled_bytes(tenants->columns, variant->state_bytes);
    else if (tenants->rows > 1)
        shared.resident_at += tenants->threads * crosswise_bytes(kernel, variant, form);
    if (form->resident)
        shared.warp_bytes = tenants->slots * OG_WARP * (form->unroll / form->indices) *
                            og_item_bytes(kernel, variant, form->resident);
    shared.bytes = shared.resident_at + tenants->threads / OG_WARP * shared.warp_bytes +
                   (form->staged ? OG_VECTOR_BYTES + tenants->tile_bytes : 0) + tenants->bin_bytes;
    return shared;
}
