// Copies a graph, with its keyed reductions and indexed assignments rewritten by one method.
#include "schedule/rewriting.h"

#include <string.h>

bool has_keys(const struct ir_graph *graph) {
    for (int id = 0; id < graph->values.count; id++)
        if (ir_key_count(graph->values.items[id]))
            return true;
    return false;
}

struct scratch *new_scratch(struct arena *arena, const struct og_signature *signature) {
    struct scratch *scratch = ARENA_NEW(arena, struct scratch);
    scratch->signature = *signature;
    scratch->signature.axes = scratch->axes;
    memcpy(scratch->axes, signature->axes, (size_t)signature->axis_count * sizeof *scratch->axes);
    return scratch;
}

// By id, the values that follow from a tensor which is updated in place.
static bool *find_readers_of_targets(struct arena *arena, const struct ir_graph *graph) {
    bool *reads = ARENA_ARRAY(arena, bool, graph->values.count);
    og_param_set targets = 0;
    for (int i = 0; i < graph->stores.count; i++)
        if (graph->stores.items[i].value->kind == IR_UPDATE)
            targets |= og_param_bit(graph->stores.items[i].param);
    for (int id = 0; id < graph->values.count; id++) {
        const struct ir_value *value = graph->values.items[id];
        reads[id] = value->kind == IR_LOAD && targets & og_param_bit(value->param);
        for (int i = 0; i < value->operand_count; i++)
            reads[id] |= reads[value->operands[i]->id];
    }
    return reads;
}

static struct ir_value *rewrite_value(struct rewriting *r, const struct ir_value *value,
                                      struct ir_value *const *moved, const bool *reads_target) {
    struct ir_value copy = *value;
    og_axis_set ragged = og_ragged_axes(&r->scratch->signature);
    for (int i = 0; i < value->operand_count; i++) {
        const struct ir_value *operand = value->operands[i];
        copy.operands[i] = moved[operand->id];
        // Reading ahead of the update costs far less than a copy of its whole target.
        if (value->kind == IR_UPDATE && reads_target[operand->id] && !(operand->axes & ragged))
            copy.operands[i] = make_stored(r, copy.operands[i], 0);
    }
    if (value->kind == IR_GATHER)
        return make_gather(r, make_stored(r, ir_gathered(&copy), ir_gathered(value)->axes),
                           copy.list, copy.operands);
    if (value->kind == IR_KEYED && ir_key_count(value))
        return rewrite_keyed(r, &copy);
    return value->kind == IR_UPDATE ? rewrite_update(r, &copy) : make_value(r, copy);
}

// It goes depth first. The order in which they were made depends on that in which the C compiler
// evaluates arguments.
struct ir_graph live_values(struct arena *arena, const struct ir_graph *graph) {
    struct ir_value **kept = ARENA_ARRAY(arena, struct ir_value *, graph->values.count);
    struct ir_graph live = {0};
    VECTOR(const struct ir_value *) path = {0};
    for (int i = 0; i < graph->stores.count; i++) {
        struct ir_store store = graph->stores.items[i];
        if (!kept[store.value->id])
            VECTOR_PUSH(arena, path, store.value);
        while (path.count) {
            struct ir_value copy = *path.items[path.count - 1];
            int at = 0;
            for (; at < copy.operand_count && kept[copy.operands[at]->id]; at++)
                copy.operands[at] = kept[copy.operands[at]->id];
            if (at < copy.operand_count)
                VECTOR_PUSH(arena, path, copy.operands[at]);
            else
                kept[path.items[--path.count]->id] = ir_append(arena, &live, &copy);
        }
        VECTOR_PUSH(arena, live.stores, (struct ir_store){store.param, kept[store.value->id]});
    }
    return live;
}

void copy_stores(struct rewriting *r, const struct ir_graph *graph, struct ir_value *const *moved) {
    for (int i = 0; i < graph->stores.count; i++) {
        struct ir_store store = graph->stores.items[i];
        VECTOR_PUSH(r->arena, r->graph.stores,
                    (struct ir_store){store.param, moved[store.value->id]});
    }
}

void rewrite_keys(struct rewriting *r, const struct ir_graph *graph) {
    struct ir_value **moved = ARENA_ARRAY(r->arena, struct ir_value *, graph->values.count);
    const bool *reads_target = find_readers_of_targets(r->arena, graph);
    for (int id = 0; id < graph->values.count; id++) {
        r->span = graph->values.items[id]->span;
        moved[id] = rewrite_value(r, graph->values.items[id], moved, reads_target);
        if (r->fault)
            return;
    }
    copy_stores(r, graph, moved);
    r->graph = live_values(r->arena, &r->graph);
}
