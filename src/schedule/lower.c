// Lowers a kernel's values and stores to a body, once for each place in the item at which they
// differ.
#include "ir/graph.h"
#include "schedule/lowering.h"
#include "schedule/rewriting.h"

enum { STORE_FACTOR = 4, MOST_NARROW_FACTOR = 16, LEAST_QUOTIENTS = 8 };

// A value at a site, of which only what the value depends on is kept.
struct task {
    const struct ir_value *value;
    og_axis_set bound;
    int lane, tile;
    bool is_peeled;
    struct node *result;
    struct node **positions; // of the bound axes, in order
    int position_count;
};

// ---- Sites

void bind(struct site *site, int axis, struct node *position) {
    site->bound |= og_axis_bit(axis);
    site->positions[axis] = position;
}

void bind_unrolled(struct lowering *l, struct site *site, og_axis_set axes, int64_t number) {
    struct ir_axis_list order = nesting_order(l->schedule->signature, axes);
    for (int at = order.count - 1; at >= 0; at--) {
        int64_t extent = l->schedule->signature->axes[order.axes[at]].fixed;
        bind(site, order.axes[at], integer_node(l->body, number % extent));
        number /= extent;
    }
}

int lanes_of(const struct lowering *l, int operand, const struct site *site) {
    return site->is_peeled || !changes_within_row(l->body, operand) ? 1 : l->body->nest.vector;
}

static uint64_t hash_task(const struct task *task) {
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = (uint64_t)task->value->id << 16 | (uint64_t)(task->lane << 8 | task->tile);
    for (int i = 0; i < task->position_count; i++)
        hash = hash * golden_ratio + (uint64_t)task->positions[i]->id;
    return hash * golden_ratio >> 32;
}

static struct task **slot_of(const struct lowering *l, const struct task *task) {
    for (size_t at = hash_task(task);; at++) {
        struct task **slot = &l->table[at & (l->capacity - 1)], *held = *slot;
        if (!held)
            return slot;
        bool equal = held->value == task->value && held->bound == task->bound &&
                     held->lane == task->lane && held->tile == task->tile &&
                     held->is_peeled == task->is_peeled;
        for (int i = 0; equal && i < task->position_count; i++)
            equal = held->positions[i] == task->positions[i];
        if (equal)
            return slot;
    }
}

static void make_room(struct lowering *l) {
    if (2 * l->count < l->capacity)
        return;
    struct task **old = l->table;
    size_t capacity = l->capacity;
    l->capacity = capacity ? 4 * capacity : 512;
    l->table = ARENA_ARRAY(l->body->arena, struct task *, l->capacity);
    for (size_t at = 0; at < capacity; at++)
        if (old[at])
            *slot_of(l, old[at]) = old[at];
}

struct node *need(struct lowering *l, const struct ir_value *value, const struct site *site) {
    const struct nest *nest = &l->body->nest;
    og_axis_set free = value->axes & ~site->bound;
    bool is_element = free & ~nest->kept;
    struct node *positions[OG_MAX_AXES];
    struct task task = {.value = value,
                        .bound = value->axes & site->bound,
                        .lane = is_element && free & nest->vector_axes ? site->lane : 0,
                        .tile = site->tile & tile_bits(nest, free),
                        .is_peeled = is_element && site->is_peeled,
                        .positions = positions};
    OG_EACH_BIT (axis, task.bound)
        positions[task.position_count++] = site->positions[axis];
    make_room(l);
    struct task **slot = slot_of(l, &task);
    if (!*slot) {
        task.positions = ARENA_ARRAY(l->body->arena, struct node *, task.position_count);
        for (int i = 0; i < task.position_count; i++)
            task.positions[i] = positions[i];
        *slot = ARENA_NEW(l->body->arena, struct task);
        **slot = task;
        l->count++;
    }
    if (!(*slot)->result) {
        VECTOR_PUSH(l->body->arena, l->pending, *slot);
        l->is_waiting = true;
    }
    return (*slot)->result;
}

// ---- Sizes and positions

static og_axis_set fixed_among(const struct lowering *l, og_axis_set axes) {
    OG_EACH_BIT (axis, axes)
        if (fixed_size(l->schedule, og_axis_bit(axis)) == OG_NONE)
            axes &= ~og_axis_bit(axis);
    return axes;
}

// The product of two unknown extents has no bound that is worth having.
static opgen_type count_type(const struct lowering *l, og_axis_set axes) {
    og_axis_set fixed = fixed_among(l, axes), free = axes & ~fixed;
    int64_t factor = fixed_size(l->schedule, fixed);
    bool is_narrow = !l->body->nest.general && !has_group(l->schedule, axes) &&
                     __builtin_popcount(free) <= 1 && factor > 0 &&
                     factor <= (free ? MOST_NARROW_FACTOR : INT32_MAX / 2);
    return is_narrow ? OPGEN_I32 : OPGEN_I64;
}

struct node *size_node(struct lowering *l, og_axis_set axes) {
    int64_t fixed = fixed_size(l->schedule, axes);
    if (fixed != OG_NONE)
        return integer_node(l->body, fixed);
    return uniform_node(l->body, (struct og_uniform){OG_UNIFORM_SIZE, 0, axes},
                        count_type(l, axes));
}

// The position along axes that the planner deals out.
static struct node *dealt_position(struct lowering *l, const struct ir_axis_list *list,
                                   const struct site *site) {
    struct body *body = l->body;
    struct og_pick picks[OG_MAX_AXES] = {{0}};
    for (int i = 0; i < list->count; i++)
        picks[i].axis = (unsigned char)list->axes[i];
    og_axis_set axes = ir_axis_set(list);
    int operand =
        find_operand(body,
                     (struct og_operand){OG_FROM_POSITION, .type = OPGEN_I64, .axes = axes,
                                         .varies = axes, .pick_count = list->count, .picks = picks},
                     (struct span){0});
    opgen_type type = count_type(l, axes);
    struct node *origin = intern(body, (struct node){NODE_ORIGIN, type, .index = operand});
    body->accesses[operand].count = 1;
    if (axes & body->nest.tiled_axes)
        return index_node(body, OG_ADD, origin,
                          integer_node(body, tile_offset(&body->nest, site->tile, axes)));
    if (lanes_of(l, operand, site) == 1 || !(axes & body->nest.vector_axes))
        return origin;
    if (body->nest.anchored) {
        body->accesses[operand].width = body->nest.vector;
        body->accesses[operand].along_vector = true;
        return index_node(body, OG_ADD, origin, integer_node(body, site->lane));
    }
    struct node *inputs[] = {origin, integer_node(body, site->lane),
                             intern(body, (struct node){NODE_STEP, OPGEN_I32, .index = operand})};
    return site->lane
               ? intern(body, (struct node){NODE_OFFSET, type, .input_count = 3, .inputs = inputs})
               : origin;
}

// The planner counts along a run of its own axes at once, which lets it merge their dimensions.
struct node *position_node(struct lowering *l, const struct ir_axis_list *list,
                           const struct site *site) {
    const struct nest *nest = &l->body->nest;
    og_axis_set apart = site->bound | nest->tiled_axes | (nest->anchored ? nest->vector_axes : 0);
    struct node *position = integer_node(l->body, 0);
    for (int at = 0; at < list->count;) {
        int first = (unsigned char)list->axes[at++];
        struct ir_axis_list run = ir_one_axis(first);
        while (!(apart & og_axis_bit(first)) && at < list->count &&
               !(apart & og_axis_bit(list->axes[at])))
            run.axes[run.count++] = list->axes[at++];
        if (at > run.count)
            position = index_node(l->body, OG_MUL, position, size_node(l, ir_axis_set(&run)));
        position = index_node(l->body, OG_ADD, position,
                              site->bound & og_axis_bit(first) ? site->positions[first]
                                                               : dealt_position(l, &run, site));
    }
    return position;
}

// ---- Values

// Only narrow elements come fast enough for division to hold them up. In an op of several math
// functions or kernels it counts for little, and its further code would cost the op a variant.
static bool shares_divisor(const struct lowering *l, const struct ir_value *value,
                           const struct site *site) {
    const struct nest *nest = &l->body->nest;
    og_axis_set along = nest->vector_axes & ~site->bound;
    return value->op == OG_DIV && value->type == OPGEN_F32 && !site->is_peeled &&
           l->schedule->math_functions <= 1 && !l->kernel->has_siblings &&
           nest->vector >= LEAST_QUOTIENTS && !nest->across_rows && value->axes & along &&
           !(value->operands[1]->axes & along);
}

static struct node *quotient_node(struct body *body, struct node *dividend, struct node *divisor) {
    struct node *unit[] = {constant_node(body, OPGEN_F32, og_bits_from_double(OPGEN_F32, 1)),
                           divisor};
    struct node *inputs[] = {dividend, divisor, apply_node(body, OG_DIV, OPGEN_F32, unit, false)};
    return intern(body,
                  (struct node){NODE_QUOTIENT, OPGEN_F32, .input_count = 3, .inputs = inputs});
}

// A load that chooses between an element and a constant by its own guard; or NULL. The elements of
// a vector have one guard.
static struct node *choice_by_load(struct lowering *l, const struct ir_value *select,
                                   struct node *const *inputs) {
    if (inputs[2]->kind != NODE_CONSTANT)
        return NULL;
    if (inputs[1]->inside == inputs[0])
        return filled_element(l->body, inputs[1], inputs[2]);
    bool parts_vector = select->operands[0]->axes & l->body->nest.vector_axes &&
                        inputs[1]->kind == NODE_ELEMENT && inputs[1]->inputs[0]->width > 1;
    return inputs[2]->bits || parts_vector ? NULL : masked_element(l->body, inputs[1], inputs[0]);
}

static struct node *lower_operator(struct lowering *l, const struct ir_value *value,
                                   const struct site *site) {
    struct body *body = l->body;
    struct node *inputs[3] = {0};
    for (int i = value->operand_count - 1; i >= 0; i--)
        inputs[i] = need(l, value->operands[i], site);
    if (l->is_waiting)
        return NULL;
    opgen_type type = ir_operand_type(value);
    if (value->op == OG_CAST)
        return cast_node(body, value->target, inputs[0]);
    struct node *chosen =
        inputs[2] && value->op == OG_SELECT ? choice_by_load(l, value, inputs) : NULL;
    if (chosen)
        return chosen;
    if (shares_divisor(l, value, site))
        return quotient_node(body, inputs[0], inputs[1]);
    if (value->op != OG_BITCAST)
        return apply_node(body, value->op, type, inputs, l->schedule->coarse[value->id]);
    inputs[0] = as_type(body, type, inputs[0]);
    return intern(body, (struct node){NODE_OPERATOR, value->type, OG_BITCAST, value->target,
                                      .input_count = 1, .inputs = inputs});
}

static struct node *lower_value(struct lowering *l, const struct ir_value *value,
                                const struct site *site) {
    switch (value->kind) {
    case IR_CONSTANT:
        return value->type == OPGEN_I64 ? integer_node(l->body, (int64_t)value->bits)
                                        : constant_node(l->body, value->type, value->bits);
    case IR_SCALAR:
        return uniform_node(l->body, (struct og_uniform){OG_UNIFORM_SCALAR, value->param, 0},
                            l->schedule->signature->params[value->param].type);
    case IR_SIZE:
        return size_node(l, ir_axis_set(&value->list));
    case IR_INDEX:
        return position_node(l, &value->list, site);
    case IR_OPERATOR:
        return (evaluates_operands(l->kernel, value) ? lower_operator : lower_load)(l, value, site);
    case IR_SCAN:
    case IR_REDUCE:
        return (kernel_computes(l->kernel, value) ? lower_reduction : lower_load)(l, value, site);
    case IR_LOAD:
    case IR_ARGUMENT:
    case IR_KEYED:
    case IR_UPDATE:
    case IR_GATHER:
    case IR_ORDER:
    case IR_CUTOFF:
        break;
    }
    return lower_load(l, value, site);
}

static bool is_too_large(const struct lowering *l) {
    return l->body->nodes.count > l->most_nodes;
}

// NULL only if the body is too large.
static struct node *lower(struct lowering *l, const struct ir_value *value,
                          const struct site *site) {
    need(l, value, site);
    while (l->pending.count && !is_too_large(l)) {
        struct task *task = l->pending.items[l->pending.count - 1];
        if (task->result) {
            l->pending.count--;
            continue;
        }
        struct site at = {.lane = task->lane, .tile = task->tile, .is_peeled = task->is_peeled};
        int count = 0;
        OG_EACH_BIT (axis, task->bound)
            bind(&at, axis, task->positions[count++]);
        l->body->lane = task->lane;
        l->is_waiting = false;
        task->result = lower_value(l, task->value, &at);
    }
    l->body->lane = site->lane;
    return need(l, value, site);
}

// ---- Stores

static struct store *store_at(struct lowering *l, struct store store, bool of_row, int place) {
    __typeof__(l->body->stores) *stores = of_row ? &l->body->row_stores : &l->body->stores;
    for (int i = stores->count - 1; i >= 0; i--) {
        const struct location *held = &stores->items[i].location;
        if (held->operand == store.location.operand && held->address == store.location.address &&
            held->offset == store.location.offset &&
            stores->items[i].is_peeled == store.is_peeled &&
            !(store.sink->scatter && stores->items[i].values[place]))
            return &stores->items[i];
    }
    VECTOR_PUSH(l->body->arena, *stores, store);
    l->body->accesses[store.location.operand].count += !store.is_peeled;
    return &stores->items[stores->count - 1];
}

static void lower_element(struct lowering *l, const struct sink *sink, const struct site *site) {
    for (int i = 0; sink->scatter && i < sink->scatter->into.count; i++)
        if (!lower(l, sink->scatter->operands[i], site))
            return;
    struct node *value = lower(l, sink->value, site);
    if (!value)
        return;
    const struct kernel *kernel = l->kernel;
    bool of_row = is_row_store(kernel, sink);
    int place = 0;
    struct store store = {.location = locate_store(l, sink, site, &place),
                          .sink = sink,
                          .is_looped = sink->axes & kernel->looped,
                          .is_peeled = site->is_peeled,
                          .is_per_group = !of_row && kernel->group_axes & ~sink->axes};
    if (!of_row) // A row's guard, such as that of its place in a tile, must reach its columns.
        store.location.guard = at_element(l->body, store.location.guard);
    value = as_type(l->body, sink->value->type, value);
    store_at(l, store, of_row, place)->values[place] = of_row ? value : at_element(l->body, value);
}

static void lower_item(struct lowering *l, const struct sink *sink, struct site *site) {
    const struct nest *nest = &l->body->nest;
    og_axis_set unrolled = sink->axes & l->schedule->unrolled;
    bool has_lanes = !site->is_peeled && !is_row_store(l->kernel, sink);
    // What a lane's positions lead to serves all of its tile, and so is not held for long.
    for (site->lane = 0; site->lane < (has_lanes ? nest->vector : 1); site->lane++)
        for (site->tile = 0; site->tile < nest->tiling; site->tile++)
            for (int64_t number = 0; number < fixed_size(l->schedule, unrolled); number++) {
                bind_unrolled(l, site, unrolled, number);
                lower_element(l, sink, site);
            }
}

static void lower_sink(struct lowering *l, const struct sink *sink) {
    const struct loops *loops = &l->body->store_loops;
    struct site site = {0};
    if (!(sink->axes & loops->axes)) {
        lower_item(l, sink, &site);
        site.is_peeled = true;
        if (l->body->nest.peels && !is_row_store(l->kernel, sink))
            lower_item(l, sink, &site);
        return;
    }
    for (int i = 0; i < loops->count; i++)
        bind(&site, loops->counters[i]->index, loops->counters[i]);
    struct node *last = loops->counters[loops->count - 1];
    for (int step = 0; step < last->width; step++) {
        bind(&site, last->index, index_node(l->body, OG_ADD, last, integer_node(l->body, step)));
        lower_item(l, sink, &site);
    }
}

// They run in the order of the first store that has them. A temporary has no order of its own.
static void open_store_loops(struct lowering *l) {
    const struct kernel *kernel = l->kernel;
    const struct sink *sink = kernel->stores.items;
    while (!(sink->axes & kernel->looped))
        sink++;
    struct ir_axis_list order = sink->source == OG_FROM_PARAM
                                    ? declared_order(&l->schedule->signature->params[sink->index])
                                    : listed(sink->axes);
    struct loops *loops = &l->body->store_loops;
    loops->counters = ARENA_ARRAY(l->body->arena, struct node *, order.count);
    for (int i = order.count - 1; i >= 0; i--) {
        og_axis_set axis = og_axis_bit(order.axes[i]) & kernel->looped;
        loops->axes |= axis;
        if (axis)
            loops->counters[loops->count++] =
                counter_node(l, order.axes[i], size_node(l, axis),
                             loops->axes == kernel->looped ? STORE_FACTOR : 1);
    }
}

// A scatter's loops are along its ragged axes.
static void open_ragged_loops(struct lowering *l) {
    struct loops *loops = &l->body->store_loops;
    struct site site = {0};
    loops->counters = ARENA_ARRAY(l->body->arena, struct node *, OG_MAX_AXES);
    OG_EACH_BIT (axis, l->kernel->looped) {
        struct node *extent =
            lower(l, ragged_extent(l->kernel->stores.items[0].scatter, axis), &site);
        if (!extent)
            return;
        loops->axes |= og_axis_bit(axis);
        bind(&site, axis, loops->counters[loops->count++] = counter_node(l, axis, extent, 1));
    }
}

static void lower_crosswise(struct lowering *l, const struct sink *sink) {
    struct crosswise sum = {.pass = l->body->rounds.ready[sink->value->id]};
    struct site site = {0};
    for (int place = 0; site.lane < l->body->nest.vector; site.lane++) {
        sum.terms[site.lane] = lower(l, sink->value, &site);
        sum.operand = locate_store(l, sink, &site, &place).operand;
    }
    l->body->accesses[sum.operand].count = 1;
    VECTOR_PUSH(l->body->arena, l->body->crosswise, sum);
}

// Every round has a state, even if folding has left no use for it.
static void lower_main_reduction(struct lowering *l, const struct ir_value *result) {
    og_axis_set unrolled = result->axes & l->schedule->unrolled;
    struct site site = {0};
    for (; site.tile < l->body->nest.tiling; site.tile++)
        for (int64_t number = 0; number < fixed_size(l->schedule, unrolled); number++) {
            bind_unrolled(l, &site, unrolled, number);
            lower(l, result, &site);
        }
}

static void lower_result(struct lowering *l, const struct sink *sink) {
    const struct kernel *kernel = l->kernel;
    struct og_operand operand = {sink->source,          sink->index,
                                 sink->value->type,     .written = true,
                                 .axes = kernel->kept,  .indexed = sink->axes & ~kernel->kept,
                                 .varies = kernel->kept};
    if (sink->source == OG_FROM_PARAM)
        operand.type = l->schedule->signature->params[sink->index].type;
    struct result result = {find_operand(l->body, operand, sink->value->span), NULL};
    struct og_uniform stride = {OG_UNIFORM_STRIDE, result.operand, operand.indexed};
    if (operand.indexed)
        result.stride = uniform_node(l->body, stride, OPGEN_I64);
    l->body->accesses[result.operand].count = 1;
    VECTOR_PUSH(l->body->arena, l->body->results, result);
}

static void lower_routine(struct lowering *l) {
    const struct kernel *kernel = l->kernel;
    for (int i = 0; i < kernel->taken.count; i++) {
        struct node *node = lower(l, kernel->taken.items[i], &(struct site){0});
        if (!node)
            return;
        node = as_type(l->body, kernel->taken.items[i]->type, node);
        VECTOR_PUSH(l->body->arena, l->body->taken, node);
    }
    for (int i = 0; i < kernel->results.count; i++)
        lower_result(l, &kernel->results.items[i]);
}

static void mark_stores(const struct store *stores, int count) {
    for (const struct store *store = stores; store < stores + count; store++) {
        for (int i = 0; i < store->location.width; i++)
            store->values[i]->is_live = true;
        if (store->location.address)
            store->location.address->is_live = true;
        if (store->location.guard)
            store->location.guard->is_live = true;
    }
}

// Lowering leaves nodes behind that it has found better forms for.
static void find_live(struct body *body) {
    if (body->row_extent)
        body->row_extent->is_live = true;
    for (int i = 0; i < body->taken.count; i++)
        body->taken.items[i]->is_live = true;
    for (int i = 0; i < body->results.count; i++)
        if (body->results.items[i].stride)
            body->results.items[i].stride->is_live = true;
    for (int i = 0; i < body->store_loops.count; i++) // A count's terms do not read its counter.
        body->store_loops.counters[i]->is_live = true;
    mark_stores(body->stores.items, body->stores.count);
    mark_stores(body->row_stores.items, body->row_stores.count);
    for (int i = 0; i < body->crosswise.count; i++)
        for (int v = 0; v < body->nest.vector; v++)
            body->crosswise.items[i].terms[v]->is_live = true;
    for (int i = 0; i < body->reducers.count; i++) {
        const struct terms *peeled = &body->reducers.items[i]->fold->peeled;
        body->reducers.items[i]->is_live = true;
        for (int at = 0; at < peeled->size * peeled->fields; at++)
            peeled->nodes[at]->is_live = true;
    }
    for (int id = body->nodes.count - 1; id >= 0; id--) {
        struct node *node = body->nodes.items[id];
        if (node->is_live && node->kind == NODE_ELEMENT)
            node->inputs[0]->used |= 1U << node->index;
        for (int i = 0; i < node->input_count && node->is_live; i++)
            if (node->inputs[i])
                node->inputs[i]->is_live = true;
        if (node->is_live && node->kind == NODE_LOAD)
            body->accesses[node->index].count += !node->is_peeled;
    }
}

struct body *lower_kernel(struct arena *arena, const struct schedule *schedule,
                          struct kernel *kernel, const struct nest *nest, int most_nodes) {
    struct body *body = ARENA_NEW(arena, struct body);
    *body =
        (struct body){arena,
                      schedule,
                      kernel,
                      *nest,
                      NEEDED,
                      plan_rounds(arena, schedule, kernel, !nest->in_registers || is_held(nest)),
                      .most_extent = OG_MOST_NARROW};
    for (int i = 0; i < OG_MAX_OPERANDS; i++)
        body->accesses[i].width = 1;
    struct lowering l = {body, schedule, kernel, .most_nodes = most_nodes};
    lower_routine(&l);
    if (kernel->looped)
        (kernel->scatter ? open_ragged_loops : open_store_loops)(&l);
    if (ragged_axis(schedule, kernel) != OG_NONE) {
        const struct ir_value *index =
            ir_ragged_index(&schedule->graph, ragged_axis(schedule, kernel));
        body->row_extent = lower(&l, index->operands[0], &(struct site){0});
    }
    for (int i = 0; i < kernel->reductions.count; i++)
        lower_main_reduction(&l, kernel->reductions.items[i].result);
    for (int i = 0; i < kernel->stores.count; i++)
        if (!nest->omits || !is_optional(schedule, &kernel->stores.items[i]))
            lower_sink(&l, &kernel->stores.items[i]);
    for (int i = 0; i < kernel->crosswise.count; i++)
        lower_crosswise(&l, &kernel->crosswise.items[i]);
    if (!is_too_large(&l))
        find_live(body);
    return body;
}
