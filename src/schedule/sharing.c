// Rearranges a graph so that fewer kernels read the same elements. Reductions share a kernel if
// they have the same *shape*: the axes that they run over, and those of them that they keep.
#include "ir/graph.h"
#include "schedule/schedule.h"

enum { MOST_SHAPES = 32, LEAST_PART = 32 };

// Shapes, a bit each.
typedef uint64_t shape_set;

// It stands for whatever combines elements and has no shape of its own.
static const shape_set OTHER = (shape_set)1 << MOST_SHAPES;

struct shape {
    og_axis_set axes, kept;
    shape_set inputs; // those that its reductions need
    bool is_whole;    // one of them cannot be done in two steps
    bool is_late;     // a store of elements needs one that needs another reduction
};

struct sharing {
    struct arena *arena;
    const struct schedule *schedule;
    const struct ir_graph *source;
    int count;
    struct shape shapes[MOST_SHAPES];
    struct shape **shape_of; // these three are by value id
    shape_set *inputs;
    struct ir_value **copies;
    struct ir_graph graph;
};

static bool has_two_steps(const struct ir_value *value) {
    return !value->definition && !value->is_compared &&
           (value->reduction == IR_SUM || value->reduction == IR_MEAN ||
            value->reduction == IR_MIN || value->reduction == IR_MAX);
}

static struct shape *find_shape(struct sharing *s, const struct ir_value *value) {
    og_axis_set axes = value->axes | ir_axis_set(&value->list);
    int at = 0;
    while (at < s->count && (s->shapes[at].axes != axes || s->shapes[at].kept != value->axes))
        at++;
    if (at == s->count && at < MOST_SHAPES)
        s->shapes[s->count++] = (struct shape){axes, value->axes, .inputs = 0};
    return at < s->count ? &s->shapes[at] : NULL;
}

static shape_set bit_of(const struct sharing *s, const struct shape *shape) {
    return shape ? (shape_set)1 << (shape - s->shapes) : OTHER;
}

static void find_shapes(struct sharing *s) {
    for (int id = 0; id < s->source->values.count; id++) {
        const struct ir_value *value = s->source->values.items[id];
        for (int i = 0; i < value->operand_count; i++) {
            int from = value->operands[i]->id;
            s->inputs[id] |= s->inputs[from];
            s->inputs[id] |= ir_combines(value->operands[i]) ? bit_of(s, s->shape_of[from]) : 0;
        }
        struct shape *shape = value->kind == IR_REDUCE ? find_shape(s, value) : NULL;
        if (shape) {
            shape->inputs |= s->inputs[id];
            shape->is_whole |= !has_two_steps(value);
        }
        s->shape_of[id] = shape;
    }
}

// ---- Totals

// A total need not read its terms for itself, if a kernel reduces some of its axes anyway. Gives
// that kernel's shape, or NULL.
static const struct shape *first_step(const struct sharing *s, const struct shape *total) {
    for (const struct shape *part = s->shapes; part < s->shapes + s->count && !total->is_whole;
         part++) {
        int64_t size = fixed_size(s->schedule, part->axes & ~part->kept);
        if (part != total && part->axes == total->axes && !(total->kept & ~part->kept) &&
            !((part->inputs | total->inputs) & ~bit_of(s, part)) &&
            (size == OG_NONE || size >= LEAST_PART))
            return part;
    }
    return NULL;
}

static struct ir_value *reduce(struct sharing *s, struct ir_value total, struct ir_value *terms,
                               og_axis_set kept) {
    struct ir_axis_list listed = total.list;
    total.list.count = 0;
    for (int at = 0; at < listed.count; at++)
        if (terms->axes & ~kept & og_axis_bit(listed.axes[at]))
            total.list.axes[total.list.count++] = listed.axes[at];
    total.operands[0] = terms;
    total.axes = kept;
    return ir_append(s->arena, &s->graph, &total);
}

static void copy_value(struct sharing *s, const struct ir_value *value) {
    const struct shape *shape = s->shape_of[value->id], *part = shape ? first_step(s, shape) : NULL;
    struct ir_value copy = *value;
    for (int i = 0; i < copy.operand_count; i++)
        copy.operands[i] = s->copies[value->operands[i]->id];
    s->copies[value->id] =
        part && copy.operands[0]->axes == shape->axes
            ? reduce(s, copy, reduce(s, copy, copy.operands[0], part->kept), copy.axes)
            : ir_append(s->arena, &s->graph, &copy);
}

// ---- Order

static void add_operands(const struct ir_graph *graph, bool *values) {
    for (int id = graph->values.count - 1; id >= 0; id--)
        for (int i = 0; i < graph->values.items[id]->operand_count && values[id]; i++)
            values[graph->values.items[id]->operands[i]->id] = true;
}

static bool has_shape_over(const struct sharing *s, og_axis_set axes, bool has_more) {
    for (const struct shape *shape = s->shapes; shape < s->shapes + s->count; shape++)
        if (!(axes & ~shape->axes) && (shape->axes != axes) == has_more)
            return true;
    return false;
}

// Kernels run in the graph's order. A small reduction that comes first, such as the count of a
// loss's labels, does not part a large one from the stores that need both.
static bool *early_values(struct sharing *s) {
    const struct ir_graph *graph = s->source;
    bool *values = ARENA_ARRAY(s->arena, bool, graph->values.count);
    for (int i = 0; i < graph->stores.count; i++) {
        const struct ir_store *store = &graph->stores.items[i];
        values[store->value->id] |=
            has_shape_over(s, s->schedule->signature->params[store->param].axes, false);
    }
    add_operands(graph, values);
    for (int id = 0; id < graph->values.count; id++)
        if (values[id] && s->shape_of[id])
            s->shape_of[id]->is_late |= s->inputs[id] != 0;
    for (int id = 0; id < graph->values.count; id++) {
        const struct shape *shape = s->shape_of[id];
        values[id] &= shape && !shape->is_late && has_shape_over(s, shape->axes, true);
    }
    add_operands(graph, values);
    return values;
}

const struct ir_graph *share_kernels(const struct schedule *schedule,
                                     const struct ir_graph *graph) {
    struct arena *arena = schedule->arena;
    int count = graph->values.count;
    if (og_ragged_axes(schedule->signature))
        return graph;
    struct sharing *s = ARENA_NEW(arena, struct sharing);
    *s = (struct sharing){arena,
                          schedule,
                          graph,
                          .shape_of = ARENA_ARRAY(arena, struct shape *, count),
                          .inputs = ARENA_ARRAY(arena, shape_set, count),
                          .copies = ARENA_ARRAY(arena, struct ir_value *, count)};
    find_shapes(s);
    if (s->count < 2)
        return graph;
    const bool *is_early = early_values(s);
    for (int sweep = 0; sweep < 2; sweep++)
        for (int id = 0; id < count; id++)
            if (is_early[id] == !sweep)
                copy_value(s, graph->values.items[id]);
    for (int i = 0; i < graph->stores.count; i++) {
        struct ir_store store = graph->stores.items[i];
        store.value = s->copies[store.value->id];
        VECTOR_PUSH(arena, s->graph.stores, store);
    }
    return &s->graph;
}
