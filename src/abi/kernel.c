#include "abi/kernel.h"

int og_tile_side(const struct og_variant *variant, int axis) {
    for (int i = 0; i < variant->loop_count; i++) {
        const struct og_loop *loop = &variant->loops[i];
        if (loop->part == OG_ITEM && loop->role == OG_UNROLLED && loop->axes & og_axis_bit(axis))
            return loop->extent;
    }
    return 1;
}

static void add_item_loop(struct og_form *form, const struct og_kernel *kernel,
                          const struct og_loop *loop) {
    if (loop->role == OG_VECTOR) {
        form->vector = loop->extent;
        form->vector_axes = loop->axes;
    } else if (loop->role == OG_THREADS) {
        form->group_axes = loop->axes;
    } else if (loop->axes & kernel->axes && loop->role == OG_UNROLLED &&
               __builtin_popcount(form->tiled_axes) < 2 && !(loop->axes & form->tiled_axes)) {
        form->tiling *= loop->extent;
        form->tiled_axes |= loop->axes;
    }
}

static void add_loop(struct og_form *form, const struct og_loop *loop) {
    bool of_rows = loop->part == OG_ROWS;
    switch (loop->role) {
    case OG_BLOCKS:
        form->kept |= of_rows ? loop->axes : 0;
        form->has_teams |= !of_rows;
        break;
    case OG_THREADS: // the later of the two has adjacent threads
        form->across_rows = of_rows;
        break;
    case OG_SERIAL:
        form->repeats_tiles |= of_rows;
        form->in_registers &= of_rows;
        break;
    case OG_UNROLLED:
    case OG_SEGMENTS:
    case OG_SPACED:
    case OG_VECTOR:
        form->segmented = loop->role == OG_SEGMENTS;
        form->spaced = loop->role == OG_SPACED;
        form->unroll = loop->extent;
        form->indices = form->segmented ? 1 : loop->extent;
        break;
    }
}

static void add_access(struct og_form *form, const struct og_kernel *kernel,
                       const struct og_variant *variant, int i) {
    const struct og_operand *operand = &kernel->operands[i];
    enum og_residence residence = variant->accesses[i].residence;
    og_operand_set bit = og_operand_bit(i);
    bool is_crosswise = operand->written && operand->axes & og_axis_bit(OG_PARTS_AXIS);
    if (!variant->accesses[i].count)
        return;
    form->used |= bit;
    form->elements |= operand->varies & kernel->axes & ~form->kept ? bit : 0;
    form->crosswise |= is_crosswise ? bit : 0;
    form->resident |= residence == OG_RESIDENT ? bit : 0;
    form->invariant |= residence == OG_INVARIANT ? bit : 0;
    form->staged |= residence == OG_STAGED ? bit : 0;
    form->has_sheets |= residence == OG_STAGED || (is_crosswise && operand->axes & form->kept);
}

// A chunk of several items has enough loads under way without prefetches.
static og_operand_set find_panels(const struct og_kernel *kernel, const struct og_variant *variant,
                                  const struct og_form *form) {
    og_operand_set panels = 0;
    if (form->tiling == 1 || form->unroll > 1 || variant->rounds != 1 || variant->passes != 1 ||
        form->in_registers || form->across_rows || form->ordered || form->repeats_tiles)
        return 0;
    OG_EACH_BIT (i, form->elements) {
        const struct og_operand *operand = &kernel->operands[i];
        if (operand->source == OG_FROM_PARAM && !(form->tiled_axes & ~operand->axes))
            panels |= og_operand_bit(i);
    }
    return panels;
}

struct og_form og_form_of(const struct og_kernel *kernel, const struct og_variant *variant) {
    struct og_form form = {
        .vector = 1, .unroll = 1, .indices = 1, .tiling = 1, .in_registers = true};
    for (const struct og_loop *loop = variant->loops; loop < variant->loops + variant->loop_count;
         loop++)
        if (loop->part == OG_ITEM)
            add_item_loop(&form, kernel, loop);
        else
            add_loop(&form, loop);
    form.ordered = og_scanned_axes(kernel);
    form.has_long_runs =
        form.ordered && (form.across_rows || (kernel->scan_loop && form.vector == 1));
    form.is_map = !variant->rounds && !form.in_registers && !form.ordered;
    for (int i = 0; i < kernel->operand_count && variant->accesses; i++)
        add_access(&form, kernel, variant, i);
    form.panels = find_panels(kernel, variant, &form);
    return form;
}

int og_item_bytes(const struct og_kernel *kernel, const struct og_variant *variant,
                  og_operand_set operands) {
    int bytes = 0;
    OG_EACH_BIT (i, operands)
        bytes += variant->accesses[i].count * variant->accesses[i].width *
                 og_operand_size(&kernel->operands[i]);
    return bytes;
}
