// Reductions, and values that are broadcast, are computed once into tables. All else is computed
// position by position, so memory does not grow with the number of element-wise steps. A value
// that has a ragged axis fits in no table, so such a reduction is computed wherever it is used.
#include "reference/evaluate.h"

#include "reference/walk.h"

// What it takes to compute a reduction at one position.
struct reducer {
    struct walk operands, extent;
    const struct space *row;
    const struct node *length; // the extent, if the axis is ragged
    struct merger *merger;     // if the reduction is declared
    struct range results[IR_MAX_FIELDS];
    struct range *items; // the operands along the row
    int64_t capacity;
};

struct space *walk_space_along(const struct evaluation *e, const struct ir_axis_list *list) {
    struct space *space = ARENA_NEW(e->arena, struct space);
    for (int i = 0; i < list->count; i++)
        for (int dim = 0; dim < e->binding->dim_count; dim++)
            if (e->binding->axis_of[dim] == list->axes[i] && e->binding->extents[dim] != 1)
                space->dims[space->count++] = dim;
    uint64_t size = 1;
    for (int i = space->count - 1; i >= 0; i--) {
        space->strides[i] = (int64_t)size;
        size *= (uint64_t)e->binding->extents[space->dims[i]];
    }
    space->size = (int64_t)size;
    return space;
}

struct space *walk_space_of(const struct evaluation *e, og_axis_set axes) {
    struct ir_axis_list list = {0};
    for (int axis = 0; axis < OG_MAX_AXES; axis++)
        if (axes & og_axis_bit(axis))
            list.axes[list.count++] = (int8_t)axis;
    return walk_space_along(e, &list);
}

struct space *walk_space_of_tensor(const struct evaluation *e, int param, og_axis_set without) {
    struct space *space = walk_space_of(e, e->binding->signature->params[param].axes & ~without);
    for (int i = 0; i < space->count; i++)
        space->strides[i] = e->binding->params[param].strides[space->dims[i]];
    return space;
}

int64_t walk_offset(const struct evaluation *e, const struct space *space) {
    int64_t offset = 0;
    for (int i = 0; i < space->count; i++)
        offset += e->position[space->dims[i]] * space->strides[i];
    return offset;
}

void walk_advance(struct evaluation *e, const struct space *space) {
    for (int i = space->count - 1; i >= 0; i--) {
        int dim = space->dims[i];
        if (++e->position[dim] < e->binding->extents[dim])
            return;
        e->position[dim] = 0;
    }
}

struct range walk_read(const struct evaluation *e, int index, int64_t offset) {
    const struct og_param *param = &e->binding->signature->params[index];
    const struct og_bound_param *bound = &e->binding->params[index];
    uint64_t bits = bound->given
                        ? format_read(param->type, (const void *)(uintptr_t)bound->bits, offset)
                        : param->default_bits;
    return range_of(format_decode(param->type, bits));
}

static int dim_of(const struct evaluation *e, int axis) {
    int dim = 0;
    while (e->binding->axis_of[dim] != axis)
        dim++;
    return dim;
}

int64_t walk_extent(const struct evaluation *e, int axis) {
    return e->binding->extents[dim_of(e, axis)];
}

int64_t walk_stride(const struct evaluation *e, const struct space *space, int axis) {
    for (int i = 0; i < space->count; i++)
        if (e->binding->axis_of[space->dims[i]] == axis)
            return space->strides[i];
    return 0;
}

// Applies the positions from operand `next` on. One in doubt reads all that it could mean.
static struct range load(const struct evaluation *e, const struct node *node, int next,
                         int64_t offset) {
    const struct ir_value *value = node->value;
    const struct node *whole = value->kind == IR_GATHER ? &e->nodes[ir_gathered(value)->id] : NULL;
    if (next == value->list.count)
        return whole ? whole->table[offset] : walk_read(e, value->param, offset);
    int axis = (unsigned char)value->list.axes[next];
    const struct range *position = node->operands[next];
    int64_t stride = whole ? walk_stride(e, whole->space, axis)
                           : e->binding->params[value->param].strides[dim_of(e, axis)];
    int64_t first = (int64_t)greater(position->lo, 0);
    int64_t last = (int64_t)lesser(position->hi, (real)walk_extent(e, axis) - 1);
    bool leaves = first != position->lo || last != position->hi;
    struct range result = leaves ? range_of(0) : load(e, node, next + 1, offset + first++ * stride);
    for (int64_t i = first; i <= last; i++) {
        struct range element = load(e, node, next + 1, offset + i * stride);
        result = range_union(value->type, &result, &element);
    }
    return result;
}

static void compute(const struct evaluation *e, struct node *node) {
    const struct ir_value *value = node->value;
    if (node->table)
        node->current = node->table[walk_offset(e, node->space)];
    else if (value->kind == IR_OPERATOR)
        node->current = range_operate(value->op, &node->leeway, value->target, node->operands);
    else if (value->kind == IR_LOAD || value->kind == IR_GATHER)
        node->current = load(e, node, 0, walk_offset(e, node->space));
    else if (ir_is_ragged_index(value))
        node->current = range_of(e->ragged_position[value->list.axes[0]]);
    else if (value->kind == IR_INDEX)
        node->current = range_of(walk_offset(e, node->space));
}

struct walk walk_plan(struct evaluation *e, struct ir_value *const *roots, int count) {
    struct node *last = e->nodes;
    struct walk walk = {0};
    e->visit++;
    for (int i = 0; i < count; i++) {
        struct node *root = &e->nodes[roots[i]->id];
        root->visit = e->visit;
        last = root > last ? root : last;
    }
    for (struct node *node = last; node > e->nodes; node--)
        if (node->visit == e->visit && !node->table && !node->reducer)
            for (int i = 0; i < node->value->operand_count - (node->value->kind == IR_GATHER); i++)
                e->nodes[node->value->operands[i]->id].visit = e->visit;
    for (struct node *node = e->nodes; node <= last; node++) {
        if (node->visit == e->visit)
            VECTOR_PUSH(e->arena, walk.steps, node);
        if (node->visit == e->visit && node->reducer && !node->table)
            VECTOR_PUSH(e->arena, walk.reductions, node);
    }
    walk.results = ARENA_ARRAY(e->arena, struct range, walk.reductions.count);
    return walk;
}

static const struct range *reduce_here(struct evaluation *e, const struct node *node);

// Computes the roots at the present position. Reductions come first, since their own walks pass
// through the same nodes at other positions.
void walk_take(struct evaluation *e, const struct walk *walk) {
    struct node *const *reductions = walk->reductions.items;
    for (int i = 0; i < walk->reductions.count; i++)
        walk->results[i] = reduce_here(e, reductions[i])[field_of(reductions[i]->value)];
    for (int i = 0; i < walk->reductions.count; i++)
        reductions[i]->current = walk->results[i];
    for (int i = 0; i < walk->steps.count; i++)
        compute(e, walk->steps.items[i]);
}

// Fills the reducer's items, and leaves the position as it was: an outer walk may be on these axes.
static void gather_row(struct evaluation *e, const struct node *node, int64_t count) {
    struct reducer *reducer = node->reducer;
    const struct space *row = reducer->row;
    int operands = node->value->operand_count;
    int64_t *along = &e->ragged_position[node->value->list.axes[0]], outer_along = *along;
    int64_t outer[OG_MAX_DIMS];
    if (count * operands > reducer->capacity) {
        reducer->capacity = count * operands + reducer->capacity / 2;
        reducer->items = ARENA_ARRAY(e->arena, struct range, reducer->capacity);
    }
    for (int i = 0; i < row->count; i++) {
        outer[i] = e->position[row->dims[i]];
        e->position[row->dims[i]] = 0;
    }
    for (int64_t i = 0; i < count; i++, walk_advance(e, row)) {
        *along = i;
        walk_take(e, &reducer->operands);
        for (int j = 0; j < operands; j++)
            reducer->items[i * operands + j] = *node->operands[j];
    }
    for (int i = 0; i < row->count; i++)
        e->position[row->dims[i]] = outer[i];
    *along = outer_along;
}

// Of no elements, the fields of a declared reduction do not matter.
static struct range reduce_row(const struct node *node, int field, int64_t count) {
    const struct reducer *reducer = node->reducer;
    if (!reducer->merger && count == 0)
        return range_of_nothing(node->value->reduction, &node->leeway);
    if (!reducer->merger)
        return range_reduce(node->value->reduction, &node->leeway, reducer->items, count);
    if (field == 0 && count > 0)
        merger_reduce(reducer->merger, reducer->items, count);
    return count > 0 ? reducer->items[field] : range_of(0);
}

struct range range_any(opgen_type type) {
    if (og_type_is_float(type))
        return range_unknown();
    return type == OPGEN_BOOL ? range_of_integers(0, 1)
                              : range_of_integers(format_least(type), format_most(type));
}

// Gives each field. A ragged extent that rounding leaves in doubt may be any that it could mean.
static const struct range *reduce_here(struct evaluation *e, const struct node *node) {
    enum { MOST_DOUBT = 8 };
    const struct ir_value *value = node->value;
    struct reducer *reducer = node->reducer;
    struct range length = range_of(reducer->row->size);
    if (reducer->length) {
        walk_take(e, &reducer->extent);
        length = reducer->length->current;
    }
    bool unknown = length.hi - length.lo > MOST_DOUBT;
    for (int extra = 0; extra <= (unknown ? 0 : length.hi - length.lo); extra++) {
        int64_t count = unknown ? 0 : (int64_t)length.lo + extra;
        gather_row(e, node, count);
        for (int field = 0; field < value->operand_count; field++) {
            opgen_type type = (value->definition ? value->operands[field] : value)->type;
            struct range *result = &reducer->results[field];
            struct range found = unknown ? range_any(type) : reduce_row(node, field, count);
            *result = extra ? range_union(type, result, &found) : found;
        }
    }
    return reducer->results;
}

static struct reducer *new_reducer(struct evaluation *e, const struct node *node) {
    const struct ir_value *value = node->value;
    struct reducer *reducer = ARENA_NEW(e->arena, struct reducer);
    reducer->operands = walk_plan(e, value->operands, value->operand_count);
    reducer->row = walk_space_along(e, &value->list);
    if (value->definition)
        reducer->merger = merger_new(e->arena, value->definition, node->leeway.none);
    if (ir_axis_set(&value->list) & e->ragged) {
        const struct ir_value *index = ir_ragged_index(e->graph, value->list.axes[0]);
        reducer->extent = walk_plan(e, index->operands, 1);
        reducer->length = &e->nodes[index->operands[0]->id];
    }
    return reducer;
}

struct tables walk_new_tables(struct evaluation *e, struct node *first) {
    struct tables tables = {1, {first}, walk_space_of(e, first->value->axes)};
    for (struct node *node = first + 1;
         node < e->end && tables.count < IR_MAX_FIELDS && first->value->definition; node++)
        if (ir_share_a_state(node->value, first->value) && !node->table)
            tables.nodes[tables.count++] = node;
    for (int i = 0; i < tables.count; i++) {
        tables.nodes[i]->space = tables.space;
        tables.nodes[i]->table = ARENA_ARRAY(e->arena, struct range, tables.space->size);
    }
    return tables;
}

void walk_fill(const struct tables *tables, int64_t offset, const struct range *results) {
    for (int i = 0; i < tables->count; i++)
        tables->nodes[i]->table[offset] = results[field_of(tables->nodes[i]->value)];
}

// One evaluation serves all the fields of a state, and one buffer all the reductions with tables.
static void fill_reduction(struct evaluation *e, struct node *first) {
    struct tables tables = walk_new_tables(e, first);
    first->reducer->items = e->row;
    first->reducer->capacity = e->row_capacity;
    for (int64_t i = 0; i < tables.space->size; i++, walk_advance(e, tables.space))
        walk_fill(&tables, i, reduce_here(e, first));
    e->row = first->reducer->items;
    e->row_capacity = first->reducer->capacity;
}

// The part of a gathered value's table along the axes that have no position.
static struct space *space_of_gather(const struct evaluation *e, const struct ir_value *gather) {
    const struct space *whole = e->nodes[ir_gathered(gather)->id].space;
    struct space *space = ARENA_NEW(e->arena, struct space);
    for (int i = 0; i < whole->count; i++) {
        if (ir_axis_set(&gather->list) & og_axis_bit(e->binding->axis_of[whole->dims[i]]))
            continue;
        space->dims[space->count] = whole->dims[i];
        space->strides[space->count++] = whole->strides[i];
    }
    return space;
}

static void fill_elements(struct evaluation *e, struct node *node) {
    struct space *space = walk_space_of(e, node->value->axes);
    struct range *table = ARENA_ARRAY(e->arena, struct range, space->size);
    struct walk walk = walk_plan(e, &node->value, 1);
    for (int64_t i = 0; i < space->size; i++, walk_advance(e, space)) {
        walk_take(e, &walk);
        table[i] = node->current;
    }
    node->space = space;
    node->table = table;
}

static real coarse_errors_in(const struct evaluation *e, const struct ir_value *value) {
    real error = coarse_error(value);
    for (int i = 0; i < value->operand_count; i++)
        if (value->operands[i]->type == OPGEN_F32)
            error += e->nodes[value->operands[i]->id].leeway.coarse;
    return lesser(error, 1);
}

// The value as a kernel sees it.
static const struct ir_value *undetached(const struct ir_value *value) {
    return value->origin == IR_FROM_DETACH ? undetached(value->operands[0]) : value;
}

static bool may_be_merged(const struct ir_value *value, bool has_variance) {
    if (ir_combines(value) && value->reduction == IR_MEAN)
        return has_variance;
    if (!ir_is_operator(value, OG_EXP) || !ir_is_operator(undetached(value->operands[0]), OG_SUB))
        return false;
    const struct ir_value *peak = undetached(undetached(value->operands[0])->operands[1]);
    return peak->kind == IR_REDUCE && peak->reduction == IR_MAX;
}

// Passes what is asked of each value on to its operands.
static void trace_uses(struct evaluation *e, const struct ir_graph *graph) {
    for (int i = 0; i < graph->stores.count; i++) {
        const struct ir_store *store = &graph->stores.items[i];
        struct node *node = &e->nodes[store->value->id];
        node->live |= e->binding->params[store->param].given;
    }
    for (int id = graph->values.count - 1; id >= 0; id--) {
        struct node *node = &e->nodes[id];
        const struct ir_value *value = node->value = graph->values.items[id];
        for (int i = 0; i < value->operand_count; i++) {
            struct node *operand = &e->nodes[value->operands[i]->id];
            node->operands[i] = &operand->current;
            operand->live |= node->live;
            operand->tabled |= (value->axes & ~value->operands[i]->axes) != 0;
        }
    }
}

static void prepare(struct evaluation *e, struct node *node) {
    const struct ir_value *value = node->value;
    if (value->kind == IR_CONSTANT)
        node->current = range_of(format_decode(value->type, value->bits));
    else if (value->kind == IR_SCALAR)
        node->current = range_of(format_decode(e->binding->signature->params[value->param].type,
                                               e->binding->params[value->param].bits));
    else if (value->kind == IR_SIZE)
        node->current = range_of(walk_space_along(e, &value->list)->size);
    else if (value->kind == IR_INDEX)
        node->space = walk_space_along(e, &value->list);
    else if (value->kind == IR_LOAD)
        node->space = walk_space_of_tensor(e, value->param, ir_axis_set(&value->list));
    else if (value->kind == IR_GATHER)
        node->space = space_of_gather(e, value);
    else if (value->kind == IR_REDUCE)
        node->reducer = new_reducer(e, node);
    if (value->axes & e->ragged)
        return;
    if (value->kind == IR_REDUCE)
        fill_reduction(e, node);
    else if (value->kind == IR_SCAN)
        fill_scan(e, node);
    else if (value->kind == IR_KEYED || value->kind == IR_UPDATE)
        fill_keyed(e, node);
    else if (value->kind == IR_ORDER || value->kind == IR_CUTOFF)
        fill_order(e, node);
    else if (node->tabled)
        fill_elements(e, node);
}

static void prepare_all(struct evaluation *e, const struct ir_graph *graph, bool ideal) {
    bool has_variance = false;
    for (int id = 0; id < graph->values.count; id++)
        has_variance |= graph->values.items[id]->reduction == IR_VAR;
    for (struct node *node = e->nodes; node < e->end; node++) {
        const struct ir_value *value = node->value;
        int count = value->operand_count;
        node->leeway = (struct leeway){.type = (count ? value->operands[count - 1] : value)->type,
                                       .none = ideal,
                                       .coarse = coarse_errors_in(e, value),
                                       .merged = may_be_merged(value, has_variance)};
        if (node->live && !node->table)
            prepare(e, node);
    }
}

void evaluate_stores(struct arena *arena, const struct ir_graph *graph,
                     const struct og_binding *binding, bool ideal, element_visitor *visit,
                     void *context) {
    struct evaluation e = {.arena = arena,
                           .binding = binding,
                           .graph = graph,
                           .ragged = og_ragged_axes(binding->signature),
                           .nodes = ARENA_ARRAY(arena, struct node, graph->values.count)};
    e.end = e.nodes + graph->values.count;
    trace_uses(&e, graph);
    prepare_all(&e, graph, ideal);
    for (int s = 0; s < graph->stores.count; s++) {
        const struct ir_store *store = &graph->stores.items[s];
        if (!binding->params[store->param].given)
            continue;
        opgen_type type = binding->signature->params[store->param].type;
        const struct space *space = walk_space_of_tensor(&e, store->param, 0);
        struct walk walk = walk_plan(&e, &store->value, 1);
        for (int64_t i = 0; i < space->size; i++, walk_advance(&e, space)) {
            walk_take(&e, &walk);
            const struct node *node = &e.nodes[store->value->id];
            struct range stored = range_coarsened(&node->leeway, type, &node->current);
            stored = range_cast(store->value->type, type, &stored);
            visit(context, store->param, walk_offset(&e, space), &stored);
        }
    }
}
