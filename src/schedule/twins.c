// A reduction that is read at a position along its own axis reduces a *twin* of that axis instead.
// Once it is stored, the position is gone. It then takes its own axis back, so that it becomes one
// value with the op's other uses of it.
#include "schedule/rewriting.h"

enum { MOST_STEPS = 1 << 23 }; // for a whole graph

// Whether the value has the twin only from an index along it, and lacks the original.
static bool can_rename(const struct rewriting *r, const struct ir_value *value, int twin,
                       int original) {
    if (value->kind == IR_INDEX)
        return value->list.count == 1;
    og_axis_set natural = natural_axes(&r->scratch->signature, value);
    return !ir_is_collective(value) && !(natural & og_axis_bit(twin)) &&
           !((value->axes | ir_operand_axes(value)) & og_axis_bit(original));
}

// The reduction with the axis at place `at` of its list renamed; or as it is, if that cannot be.
static struct ir_value *renamed(struct rewriting *r, struct ir_value *reduction, int at,
                                int original) {
    int twin = (unsigned char)reduction->list.axes[at];
    struct ir_value **moved = ARENA_ARRAY(r->arena, struct ir_value *, reduction->id + 1);
    moved[reduction->id] = reduction;
    for (int id = reduction->id; id >= 0; id--) {
        if (moved[id] && !can_rename(r, moved[id], twin, original))
            return reduction;
        for (int i = 0; moved[id] && i < inner_operands(moved[id]); i++)
            if (moved[id]->operands[i]->axes & og_axis_bit(twin))
                moved[moved[id]->operands[i]->id] = moved[id]->operands[i];
    }
    for (int id = 0; id <= reduction->id; id++) {
        if (!moved[id])
            continue;
        struct ir_value copy = *moved[id];
        for (int i = 0; i < inner_operands(&copy); i++)
            if (copy.operands[i]->axes & og_axis_bit(twin))
                copy.operands[i] = moved[copy.operands[i]->id];
        if (copy.kind == IR_INDEX || id == reduction->id)
            copy.list.axes[copy.kind == IR_INDEX ? 0 : at] = (int8_t)original;
        r->span = copy.span;
        moved[id] = make_plainly(r, copy);
    }
    return moved[reduction->id];
}

struct ir_value *without_twins(struct rewriting *r, struct ir_value *reduction, int *steps) {
    const struct og_signature *signature = &r->scratch->signature;
    for (int at = 0; at < reduction->list.count; at++) {
        int original = original_axis(signature, reduction->list.axes[at]);
        if (original != reduction->list.axes[at] && *steps < MOST_STEPS) {
            *steps += reduction->id;
            reduction = renamed(r, reduction, at, original);
        }
    }
    return reduction;
}
