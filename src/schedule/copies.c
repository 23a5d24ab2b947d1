// A computed value that is read at a position is a copy of it, and rounding may differ between the
// two. That would defeat `s == max(s[L = index(L) + index(J)] over J)`, which finds peaks, and
// the gradient of any maximum that follows a window. So this pass finds the copies that are
// compared with each other, and later ones round them alike.
#include "schedule/rewriting.h"

#include "base/table.h"

struct likeness {
    uint64_t hash;               // of how the value is computed, but not of where
    const struct ir_value *root; // of which it is an element, or the negative of one
    bool is_positional;          // it depends on no tensor's floats
};

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

// The operand that the value picks an element of, or NULL. A declared reduction may be an extreme.
static const struct ir_value *picked_from(const struct likeness *known,
                                          const struct ir_value *value) {
    if (value->kind == IR_GATHER)
        return ir_gathered(value);
    if (ir_is_operator(value, OG_NEG) || value->kind == IR_CUTOFF || is_kept(value))
        return value->operands[0];
    if (ir_is_operator(value, OG_SELECT))
        return known[value->operands[0]->id].is_positional ? value->operands[1] : NULL;
    bool picks = value->reduction == IR_MIN || value->reduction == IR_MAX || value->definition;
    return ir_combines(value) && picks
               ? value->operands[ir_key_count(value) + value->param * !!value->definition]
               : NULL;
}

// Sums serve for the operands and the axes, as a copy may have them in another order.
static struct likeness likeness_of(const struct og_signature *signature,
                                   const struct likeness *known, const struct ir_value *value) {
    struct likeness own = {mix(mix(value->kind, value->op), value->reduction), value,
                           !og_type_is_float(value->type)};
    for (int i = 0; i < value->operand_count; i++)
        own.is_positional &= known[value->operands[i]->id].is_positional;
    const struct ir_value *source = picked_from(known, value);
    if (own.is_positional)
        return (struct likeness){0, value, true};
    if (source) // Sorting by keys makes copies of its own.
        return (struct likeness){known[source->id].hash,
                                 ir_key_count(value) ? value : known[source->id].root, false};
    uint64_t parts = 0;
    for (int i = ir_position_count(value); i < value->operand_count; i++)
        parts += mix(1, known[value->operands[i]->id].hash);
    for (int at = 0; at < value->list.count && value->kind == IR_REDUCE; at++)
        parts += mix(2, (uint64_t)original_axis(signature, value->list.axes[at]));
    own.hash = mix(mix(mix(own.hash, parts), value->bits), (uint64_t)value->param);
    return own;
}

static bool compares_copies(const struct likeness *known, const struct ir_value *value) {
    if (value->kind != IR_OPERATOR || !ir_is_comparison(value->op) ||
        !og_type_is_float(ir_operand_type(value)))
        return false;
    struct likeness a = known[value->operands[0]->id], b = known[value->operands[1]->id];
    return a.hash == b.hash && a.root != b.root;
}

static bool rounds(const struct ir_value *reduction) {
    return og_type_is_float(reduction->type) && reduction->reduction != IR_MIN &&
           reduction->reduction != IR_MAX;
}

// A reduction that both sides share has one result anyway.
static void keep_copied_reductions(struct arena *arena, const struct likeness *known,
                                   const struct ir_graph *graph) {
    struct table firsts = {0};
    for (int id = 0; id < graph->values.count; id++) {
        struct ir_value *value = graph->values.items[id];
        if (value->kind != IR_REDUCE || !value->is_compared)
            continue;
        value->is_compared = false;
        const char *key = arena_printf(arena, "%llx", (unsigned long long)known[id].hash);
        struct ir_value *first = rounds(value) ? table_get(&firsts, key) : NULL;
        if (first)
            first->is_compared = value->is_compared = true;
        else if (rounds(value))
            table_put(arena, &firsts, key, value);
    }
}

void mark_compared_copies(struct arena *arena, const struct og_signature *signature,
                          const struct ir_graph *graph) {
    struct likeness *known = ARENA_ARRAY(arena, struct likeness, graph->values.count);
    for (int id = 0; id < graph->values.count; id++) {
        struct ir_value *value = graph->values.items[id];
        known[id] = likeness_of(signature, known, value);
        value->is_compared = compares_copies(known, value);
    }
    for (int id = graph->values.count - 1; id >= 0; id--) {
        const struct ir_value *value = graph->values.items[id];
        for (int i = 0; i < value->operand_count; i++)
            value->operands[i]->is_compared |= value->is_compared;
    }
    keep_copied_reductions(arena, known, graph);
}
