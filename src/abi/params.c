#include "abi/params.h"

#include <stddef.h>

static int count_operands(og_operand_set set) {
    int count = 0;
    for (; set; set &= set - 1)
        count++;
    return count;
}

struct og_layout og_layout_of(const struct og_kernel *kernel, const struct og_variant *variant) {
    og_operand_set all = ~(og_operand_set)0 >> (OG_MAX_OPERANDS - kernel->operand_count);
    og_operand_set elements = og_element_operands(kernel, variant->kept);
    og_operand_set columns = variant->shape == OG_OUTER ? elements : 0;
    struct og_layout layout = {
        .slots =
            variant->format == 1 ? offsetof(struct og_tiling, loose) : sizeof(struct og_tiling),
        .tables = {[OG_ROW_TABLE] = {.operands = all & ~columns, .stride_bytes = 8},
                   [OG_COLUMN_TABLE] = {.operands = columns, .stride_bytes = 8},
                   [OG_LOOP_TABLE] = {.operands = elements,
                                      .stride_bytes = variant->general ? 8 : 4}},
    };
    layout.facts = og_slot_offset(&layout, kernel->operand_count);
    layout.bytes = og_fact_offset(&layout, kernel->fact_count);
    for (int i = 0; i < OG_TABLE_COUNT; i++) {
        struct og_table_layout *table = &layout.tables[i];
        int strides = count_operands(table->operands) * table->stride_bytes;
        table->offset = layout.bytes;
        table->entry_bytes =
            strides ? (int)sizeof(struct og_table_entry) + (strides + 7) / 8 * 8 : 0;
        layout.bytes += variant->table_dims * table->entry_bytes;
    }
    return layout;
}

int og_stride_offset(const struct og_table_layout *table, int operand) {
    int before = count_operands(table->operands & (og_operand_bit(operand) - 1));
    return table->offset + (int)sizeof(struct og_table_entry) + before * table->stride_bytes;
}
