#include "abi/kernel.h"

og_operand_set og_element_operands(const struct og_kernel *kernel, og_axis_set kept) {
    og_operand_set set = 0;
    for (int i = 0; i < kernel->operand_count; i++)
        if (kernel->operands[i].varies & kernel->axes & ~kept)
            set |= og_operand_bit(i);
    return set;
}

og_operand_set og_crosswise_operands(const struct og_kernel *kernel) {
    og_operand_set set = 0;
    for (int i = 0; i < kernel->operand_count; i++)
        if (kernel->operands[i].written && kernel->operands[i].axes & og_axis_bit(OG_PARTS_AXIS))
            set |= og_operand_bit(i);
    return set;
}

int og_operand_size(const struct og_operand *operand) {
    return operand->source == OG_FROM_POSITION ? 1 : og_type_size(operand->type);
}

int og_pack_bytes(const struct og_kernel *kernel, og_operand_set operands, int pack) {
    int bytes = 0;
    OG_EACH_OPERAND (i, operands)
        bytes += pack * og_operand_size(&kernel->operands[i]);
    return bytes;
}

bool og_repeats_tiles(const struct og_kernel *kernel, const struct og_variant *variant) {
    if (variant->in_registers)
        return og_crosswise_operands(kernel) != 0;
    return variant->general || og_team_waits(variant);
}
