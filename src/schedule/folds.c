// Lowers a reduction to a fold: the terms that one item, or one trip of a thread's loop, gives it.
#include "ir/graph.h"
#include "schedule/lowering.h"

// The values that make one term.
struct recipe {
    const struct ir_value *reduction;
    int count;
    const struct ir_value *values[IR_MAX_FIELDS];
    og_axis_set unrolled; // the axes along which a group's terms lie
    int lanes;            // and the elements of the vector that it takes
};

struct node *counter_node(struct lowering *l, int axis, struct node *extent, int factor) {
    if (!is_bounded(extent))
        extent = as_type(l->body, OPGEN_I64, extent);
    return intern(l->body, (struct node){NODE_COUNTER, extent->type, .index = axis, .width = factor,
                                         .input_count = 1, .inputs = &extent});
}

static const struct ir_value *input_of(const struct lowering *l, const struct ir_value *value) {
    for (int i = 0; i < l->kernel->reductions.count && l->kernel->adds_parts; i++)
        if (l->kernel->reductions.items[i].result == value)
            return l->kernel->reductions.items[i].input;
    return value->operands[0];
}

// A product that only a sum needs fuses with its additions.
static struct recipe recipe_for(const struct lowering *l, const struct ir_value *value,
                                struct fold *fold) {
    const struct ir_value *input = input_of(l, value), *sum = l->body->rounds.rescaled[value->id];
    struct recipe recipe = {value, value->operand_count, {input}, ir_axis_set(&value->list), 1};
    for (int i = 1; i < value->operand_count; i++)
        recipe.values[i] = value->operands[i];
    fold->kind = value->reduction == IR_MEAN ? IR_VAR : value->reduction;
    fold->definition = value->definition;
    if (sum) {
        fold->kind = IR_LOGSUMEXP;
        recipe.values[0] = sum->operands[0]->operands[0]->operands[0];
    } else if (fold->kind == IR_SUM && og_type_is_float(value->type) &&
               ir_is_operator(input, OG_MUL) && l->schedule->uses[input->id] == 1 &&
               !value->is_compared) {
        recipe.values[0] = input->operands[0];
        recipe.values[recipe.count++] = input->operands[1];
    }
    return recipe;
}

static struct terms new_terms(const struct lowering *l, const struct recipe *recipe, int groups) {
    struct terms terms = {groups, recipe->lanes * (int)fixed_size(l->schedule, recipe->unrolled),
                          recipe->count + ir_gives_position(recipe->reduction->reduction), NULL};
    terms.nodes = ARENA_ARRAY(l->body->arena, struct node *, groups * terms.size * terms.fields);
    return terms;
}

// Small integers add up in 32 bits. Their total takes the first term's place.
static void add_small_terms(struct body *body, struct node **terms, int count) {
    for (int i = 0; i < count; i++)
        if (!is_bounded(unwidened(terms[i])) || unwidened(terms[i])->bound.slope)
            return;
    struct node *total = integer_node(body, 0);
    for (int i = 0; i < count; i++) {
        total = index_node(body, OG_ADD, total, unwidened(terms[i]));
        terms[i] = constant_node(body, OPGEN_I64, 0);
    }
    terms[0] = as_type(body, OPGEN_I64, total);
}

static void lower_group(struct lowering *l, const struct recipe *recipe, struct site site,
                        const struct terms *terms, int group) {
    int first_lane = site.lane;
    for (int i = 0; i < terms->size; i++) {
        struct node **term = term_at(terms, group, i);
        bind_unrolled(l, &site, recipe->unrolled, i / recipe->lanes);
        l->body->lane = site.lane = first_lane + i % recipe->lanes;
        for (int field = 0; field < recipe->count; field++) {
            const struct ir_value *value = recipe->values[field];
            struct node *node = need(l, value, &site);
            term[field] = node ? as_type(l->body, value->type, node) : NULL;
        }
        if (terms->fields > recipe->count)
            term[recipe->count] = position_node(l, &recipe->reduction->list, &site);
    }
    const struct ir_value *reduction = recipe->reduction;
    if (reduction->kind == IR_REDUCE && reduction->reduction == IR_SUM &&
        reduction->type == OPGEN_I64 && terms->size > 1 && !l->is_waiting)
        add_small_terms(l->body, term_at(terms, group, 0), terms->size);
}

static void take_at_elements(struct lowering *l, const struct terms *terms, int group) {
    for (int i = 0; i < terms->size * terms->fields; i++)
        term_at(terms, group, 0)[i] = at_element(l->body, term_at(terms, group, 0)[i]);
}

// A kernel or a group takes the whole vector, as one row's terms or as one term of each column.
static void lower_across_threads(struct lowering *l, struct recipe *recipe, struct site site,
                                 struct fold *fold) {
    const struct nest *nest = &l->body->nest;
    recipe->unrolled &= l->schedule->unrolled;
    recipe->lanes = nest->across_rows || fold->owner == A_SCAN ? 1 : nest->vector;
    fold->round = l->body->rounds.ready[recipe->reduction->id] - 1;
    fold->terms = new_terms(l, recipe, nest->vector / recipe->lanes);
    for (site.lane = 0; site.lane < fold->terms.groups; site.lane++) {
        lower_group(l, recipe, site, &fold->terms, site.lane);
        take_at_elements(l, &fold->terms, site.lane);
    }
    if (!nest->peels)
        return;
    site.lane = 0;
    site.is_peeled = true;
    recipe->lanes = 1;
    fold->peeled = new_terms(l, recipe, 1);
    lower_group(l, recipe, site, &fold->peeled, 0);
}

// The loops along a ragged scratch axis each have their own extent, which their terms lead to.
const struct ir_value *ragged_extent(const struct ir_value *value, int axis) {
    while (!ir_is_ragged_index(value) || value->list.axes[0] != axis) {
        int at = 0;
        while (!(value->operands[at]->axes & og_axis_bit(axis)))
            at++;
        value = value->operands[at];
    }
    return value->operands[0];
}

static struct node *extent_of(struct lowering *l, const struct ir_value *reduction, int axis,
                              const struct site *site) {
    return l->schedule->signature->axes[axis].ragged ? need(l, ragged_extent(reduction, axis), site)
                                                     : size_node(l, og_axis_bit(axis));
}

static void lower_in_thread(struct lowering *l, struct recipe *recipe, struct site site,
                            struct fold *fold) {
    const struct placement *placement = &l->kernel->placements[recipe->reduction->id];
    struct loops *loops = &fold->loops;
    struct node *last = NULL;
    recipe->unrolled &= ~placement->serial;
    loops->counters = ARENA_ARRAY(l->body->arena, struct node *, recipe->reduction->list.count);
    struct ir_axis_list order = nesting_order(l->schedule->signature, placement->serial);
    for (int at = 0; at < order.count; at++) {
        int axis = (unsigned char)order.axes[at];
        struct node *extent = extent_of(l, recipe->reduction, axis, &site);
        if (!extent)
            return;
        loops->axes |= og_axis_bit(axis);
        last =
            counter_node(l, axis, extent, loops->axes == placement->serial ? placement->factor : 1);
        bind(&site, axis, loops->counters[loops->count++] = last);
    }
    fold->terms = new_terms(l, recipe, last ? last->width : 1);
    fold->masks = last ? ARENA_ARRAY(l->body->arena, struct node *, last->width) : NULL;
    for (int group = 0; group < fold->terms.groups; group++) {
        if (last) {
            bind(&site, last->index,
                 index_node(l->body, OG_ADD, last, integer_node(l->body, group)));
            fold->masks[group] = inside_node(l->body, site.positions[last->index], last->inputs[0]);
        }
        lower_group(l, recipe, site, &fold->terms, group);
    }
    bool is_element = false;
    for (int i = 0; i < fold->terms.size * fold->terms.fields && !l->is_waiting; i++)
        is_element |= fold->terms.nodes[i] && fold->terms.nodes[i]->level > PER_ROW;
    if (is_element)
        take_at_elements(l, &fold->terms, 0);
}

static int node_count(const struct terms *terms) {
    return terms->groups * terms->size * terms->fields;
}

// All the positions of a fold have one type.
static opgen_type settle_positions(struct lowering *l, const struct fold *fold) {
    const struct terms *both[] = {&fold->terms, &fold->peeled};
    opgen_type type = OPGEN_I32;
    for (int sweep = 0; sweep < 2; sweep++)
        for (int t = 0; t < COUNT_OF(both); t++)
            for (int at = 1; at < node_count(both[t]); at += 2) {
                struct node **position = &both[t]->nodes[at];
                type = (*position)->type == OPGEN_I64 ? OPGEN_I64 : type;
                *position = as_type(l->body, type, *position);
            }
    return type;
}

static struct node *fold_node(struct lowering *l, const struct fold *fold) {
    struct body *body = l->body;
    VECTOR(struct node *) inputs = {0};
    for (int i = 0; i < fold->loops.count; i++)
        VECTOR_PUSH(body->arena, inputs, fold->loops.counters[i]);
    for (int i = 0; i < fold->terms.groups && fold->masks; i++)
        VECTOR_PUSH(body->arena, inputs, fold->masks[i]);
    for (int i = 0; i < node_count(&fold->terms); i++)
        VECTOR_PUSH(body->arena, inputs, fold->terms.nodes[i]);
    if (fold->count)
        VECTOR_PUSH(body->arena, inputs, fold->count);
    struct node *node =
        intern(body, (struct node){NODE_FOLD, .fold = fold, .input_count = inputs.count,
                                   .inputs = inputs.items});
    if (node->fold == fold && fold->owner == A_KERNEL)
        VECTOR_PUSH(body->arena, body->reducers, node);
    return node;
}

static struct node *count_of(struct lowering *l, const struct ir_value *value,
                             const struct fold *fold) {
    og_axis_set axes = ir_axis_set(&value->list);
    if (!(axes & og_ragged_axes(l->schedule->signature)))
        return size_node(l, axes);
    return fold->loops.count ? fold->loops.counters[0]->inputs[0] : l->body->row_extent;
}

static struct node *result_node(struct body *body, struct node *state, opgen_type type, int index) {
    return intern(
        body, (struct node){NODE_RESULT, type, .index = index, .input_count = 1, .inputs = &state});
}

// A softmax of the same terms has the same state. Its sum is NaN unless the peak is finite.
static struct node *logarithm_of(struct body *body, struct node *state, opgen_type type) {
    struct node *peak = result_node(body, state, type, THE_CENTRE);
    struct node *sum[] = {result_node(body, state, type, THE_RESULT), NULL};
    sum[1] = sum[0];
    struct node *terms[] = {peak, apply_node(body, OG_LOG, type, sum, false)};
    struct node *choice[] = {apply_node(body, OG_EQ, type, sum, false),
                             apply_node(body, OG_ADD, type, terms, false), peak};
    return apply_node(body, OG_SELECT, type, choice, false);
}

struct node *lower_reduction(struct lowering *l, const struct ir_value *value,
                             const struct site *site) {
    struct fold *fold = ARENA_NEW(l->body->arena, struct fold);
    fold->owner = value->kind == IR_SCAN ? A_SCAN : l->kernel->placements[value->id].owner;
    fold->exclusive = value->exclusive;
    struct recipe recipe = recipe_for(l, value, fold);
    (fold->owner == A_THREAD ? lower_in_thread : lower_across_threads)(l, &recipe, *site, fold);
    if (l->is_waiting)
        return NULL;
    if (fold->kind == IR_VAR && fold->owner != A_SCAN)
        fold->count = count_of(l, value, fold);
    opgen_type type = ir_gives_position(fold->kind) ? settle_positions(l, fold) : value->type;
    bool is_centre =
        value->reduction == IR_MEAN || (fold->kind == IR_LOGSUMEXP && value->reduction == IR_MAX);
    struct node *state = fold_node(l, fold);
    if (value->reduction == IR_LOGSUMEXP && fold->owner != A_SCAN)
        return logarithm_of(l->body, state, type);
    int index = value->definition ? value->param : is_centre ? THE_CENTRE : THE_RESULT;
    index += fold->owner == A_SCAN ? site->lane * state_fields(fold) : 0;
    return result_node(l->body, state, type, index);
}
