#include "emit/registers.h"

#include "schedule/nests.h"

#include <limits.h>

enum {
    MOST_REGISTERS = 255,
    HELD_REGISTERS = 128,
    LARGE_LIMIT = 168,
    SPARE_REGISTERS = 12, // the least that ptxas needs above the values that are live
    SCAN_SPARE_REGISTERS = 4,
    GATHER_REGISTERS = 26, // and beside the elements that it gathers
    MOST_OVERLAPPED = 16,  // for loads that it moves up among computed addresses
};

struct estimate {
    const struct body *body;
    struct og_kernel kernel;
    const struct og_variant *variant;
    struct og_form form;
    og_operand_set strided; // those with that fallback
    bool has_math, has_f64;
};

// ptxas keeps f64 constants in registers and calls a subroutine to divide, and it interleaves the
// math functions of a vector's elements.
static int arithmetic_registers(const struct estimate *e) {
    if (e->has_f64)
        return (e->form.in_registers ? 32 : 14) * (e->has_math ? 2 : 1);
    return e->has_math && !e->variant->rounds ? 8 : 0;
}

// It also moves loads up, with their addresses, and the narrower they are the more of them.
static int address_registers(const struct estimate *e) {
    const struct og_form *form = &e->form;
    if (e->variant->general)
        return 24;
    int barrier = e->variant->levels & OG_GROUP_LEVEL ? 3 : 0;
    if (form->spaced && !form->resident)
        return 0;
    if (has_loops(e->body) && !form->resident)
        return barrier;
    if (form->vector == 1 && !form->in_registers)
        return barrier + form->unroll + (form->resident ? 14 : 6);
    if (!form->resident)
        return 0;
    bool narrow = !e->variant->asynchronous;
    OG_EACH_BIT (i, form->elements)
        narrow |= e->kernel.operands[i].axes == e->kernel.axes &&
                  og_item_bytes(&e->kernel, e->variant, og_operand_bit(i)) < OG_VECTOR_BYTES;
    return barrier + (narrow ? 8 : 0) + (form->resident & e->strided ? form->vector : 0);
}

// The loads of panels set out before all else, so the pressure has them already.
static int overlap_registers(const struct estimate *e) {
    int loads = 0;
    for (int id = 0; id < e->body->nodes.count && !e->form.panels; id++) {
        const struct node *node = e->body->nodes.items[id];
        loads += node->is_live && node->kind == NODE_LOAD && !node->loops &&
                 node->level == PER_ELEMENT && !is_plain_load(node);
    }
    return loads < MOST_OVERLAPPED ? loads : MOST_OVERLAPPED;
}

// It also starts to gather all the elements of a chunk before it packs any: those of one strided
// input in a map, and of two in a reduction.
static int gather_registers(const struct estimate *e) {
    if (!e->strided || e->form.resident)
        return 0;
    int inputs = e->variant->rounds && __builtin_popcountll(e->strided) > 1 ? 2 : 1;
    int columns = e->form.across_rows ? 2 : 0;
    int row_inputs =
        e->form.is_map && !columns ? __builtin_popcountll(e->form.used & ~e->form.elements) : 0;
    return GATHER_REGISTERS + 2 * row_inputs + (inputs * e->form.unroll + columns) * e->form.vector;
}

// A map gathers one strided full-size input while it holds the others. One with math functions is
// left to spill a few bytes, as it gains more from further warps.
static int held_input_registers(const struct estimate *e) {
    if (e->variant->rounds || e->has_math)
        return 0;
    int full_size = 0;
    OG_EACH_BIT (i, e->strided)
        full_size += e->kernel.operands[i].axes == e->kernel.axes;
    return full_size > 1 ? 2 * e->form.vector : 0;
}

// A loop would rather unroll less than leave few threads on a multiprocessor.
static int most_registers(const struct estimate *e) {
    if (e->variant->general)
        return INT_MAX;
    if (e->form.in_registers || e->form.unroll <= 2)
        return MOST_REGISTERS;
    return e->form.vector > 1 && e->form.resident ? 168 : 128;
}

// Each limit is the most that still lets another four warps onto a multiprocessor.
static int register_limit(int wanted) {
    static const int limits[] = {32, 40, 48, 56, 64, 72, 80, 96, 128, 168};
    for (int i = 0; i < COUNT_OF(limits); i++)
        if (wanted <= limits[i])
            return limits[i];
    return MOST_REGISTERS;
}

int choose_registers(const struct body *body, const struct og_variant *variant, int pressure) {
    struct estimate e = {body, kernel_description(body->kernel), .variant = variant};
    e.form = og_form_of(&e.kernel, variant);
    // A block of 256 threads leaves room for one of the next kernel, and ptxas needs no spares.
    if (og_team_polls(&e.form) && variant->overlaps)
        return pressure > HELD_REGISTERS ? 0 : HELD_REGISTERS;
    OG_EACH_BIT (i, e.form.elements & ~e.form.invariant)
        e.strided |= variant->accesses[i].fallback >= OG_STRIDED ? og_operand_bit(i) : 0;
    for (int id = 0; id < body->nodes.count; id++) {
        const struct node *node = body->nodes.items[id];
        e.has_math |= node->kind == NODE_OPERATOR && node->op >= OG_EXP;
        e.has_f64 |= node->type == OPGEN_F64;
    }
    int wanted = pressure + SPARE_REGISTERS + address_registers(&e) + arithmetic_registers(&e) +
                 held_input_registers(&e) + overlap_registers(&e);
    // A scan's member loads nothing while it waits, so it needs company more than spares.
    if (e.form.ordered && variant->levels & OG_TEAM_LEVEL && !e.has_math && !e.has_f64)
        wanted -= SPARE_REGISTERS - SCAN_SPARE_REGISTERS;
    wanted = wanted > gather_registers(&e) ? wanted : gather_registers(&e);
    if (wanted > most_registers(&e))
        return 0;
    // With so many values, ptxas finds enough that it can compute again.
    return register_limit(
        wanted > LARGE_LIMIT && pressure <= LARGE_LIMIT && !e.has_f64 ? LARGE_LIMIT : wanted);
}
