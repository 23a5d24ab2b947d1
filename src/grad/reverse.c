// The reverse pass. A value's *adjoint* is the derivative by it of sum(dNAME * NAME) over the
// outputs. Each value, from the last to the first, hands its adjoint on to its operands: one that
// was broadcast comes to owe a sum, and a reduction's adjoint is broadcast over its elements.
#include "grad/grad.h"
#include "grad/primal.h"
#include "ir/sema.h"

// Terms multiply with the paths through the graph, so larger adjoints are turned into values.
enum { MOST_TERMS = 12, MOST_FACTORS = 12 };

struct pass {
    struct sema *sema;
    struct ir_instance *instance;
    const struct grad_param *params;
    struct ir_graph forward;
    struct builder builder;
    struct primal primal;
    struct sums sums;
    bool *active;                      // for each forward value: it depends on a listed input
    polynomial *adjoints;              // likewise
    polynomial results[OG_MAX_PARAMS]; // by the forward's parameters
};

// The guards that all the terms have.
static struct term common_guards(struct arena *arena, polynomial terms) {
    struct term first = terms.items[0], common = term_number(first.type, 1);
    for (int f = 0; f < first.factors.count; f++) {
        struct factor factor = first.factors.items[f];
        bool everywhere = is_guard(factor);
        for (int i = 1; i < terms.count; i++)
            everywhere &= term_power_of(terms.items[i], factor.value) == factor.power;
        if (everywhere)
            VECTOR_PUSH(arena, common.factors, factor);
    }
    return common;
}

// One term of `type` in place of several that owe the same sum.
static struct term collapse_alike(struct builder *b, polynomial terms, opgen_type type) {
    enum { MOST_GUARDS = MOST_FACTORS / 2 };
    struct term guards = common_guards(b->arena, terms);
    if (guards.factors.count > MOST_GUARDS)
        guards.factors.count = 0;
    polynomial bare = {0};
    for (int i = 0; i < terms.count; i++) {
        struct term term = terms.items[i];
        for (int f = 0; f < guards.factors.count; f++)
            term = term_without(b->arena, term, guards.factors.items[f].value);
        term.over = 0;
        polynomial_add(b->arena, &bare, term);
    }
    struct ir_value *value = build_cast(b, type, polynomial_value(b, guards.type, bare));
    guards.over = terms.items[0].over;
    return term_times(b->arena, term_of(b->arena, value), guards);
}

static polynomial collapse(struct builder *b, polynomial terms, opgen_type type) {
    polynomial result = {0};
    for (int first = 0, end = 0; first < terms.count; first = end) {
        while (end < terms.count && terms.items[end].over == terms.items[first].over)
            end++;
        polynomial alike = {terms.items + first, end - first, end - first};
        polynomial_add(b->arena, &result, collapse_alike(b, alike, type));
    }
    return result;
}

static bool is_unwieldy(polynomial terms) {
    for (int i = 0; i < terms.count; i++) {
        struct term term = terms.items[i];
        if (term.factors.count > MOST_FACTORS || term_degree(term) > MOST_FACTORS ||
            !term_is_moderate(term))
            return true;
    }
    return terms.count > MOST_TERMS;
}

// Adds adjoint * slope, summed over `over`.
static void accumulate(struct builder *b, polynomial *total, polynomial adjoint, struct term slope,
                       og_axis_set over) {
    slope.over = over;
    for (int i = 0; i < adjoint.count; i++)
        polynomial_add(b->arena, total, term_times(b->arena, adjoint.items[i], slope));
    if (is_unwieldy(*total))
        *total = collapse(b, *total, slope.type);
}

static void refuse(const struct pass *pass, struct span span, const char *why) {
    int shown = pass->sema->diagnostics->errors;
    sema_error(pass->sema, span, "%s", why);
    if (pass->sema->diagnostics->errors > shown)
        diagnose_as(pass->sema->diagnostics, SEVERITY_NOTE, pass->instance->span,
                    arena_printf(pass->sema->arena, "'%s' needs that gradient",
                                 pass->instance->signature.name));
}

// For each forward value, whether sizes and constants alone decide it.
static bool *find_fixed(struct arena *arena, const struct ir_graph *graph) {
    bool *fixed = ARENA_ARRAY(arena, bool, graph->values.count);
    for (int id = 0; id < graph->values.count; id++) {
        const struct ir_value *value = graph->values.items[id];
        fixed[id] =
            value->kind == IR_CONSTANT || value->kind == IR_SIZE || value->kind == IR_OPERATOR;
        for (int i = 0; i < value->operand_count; i++)
            fixed[id] &= fixed[value->operands[i]->id];
    }
    return fixed;
}

// Where index(axis) is `position`. Of two positions, the second is "not the first".
static struct term at_position(struct pass *pass, opgen_type type, int axis,
                               struct ir_value *position) {
    struct builder *b = &pass->builder;
    bool second = pass->instance->signature.axes[axis].fixed == 2 &&
                  position->kind == IR_CONSTANT && position->bits == 1;
    position = second ? build_number(b, OPGEN_I64, 0) : position;
    return term_guard(b->arena, type, build_binary(b, OG_EQ, build_index(b, axis), position),
                      !second);
}

static void reach_input(struct pass *pass, const struct ir_value *read, polynomial adjoint,
                        const bool *fixed) {
    struct builder *b = &pass->builder;
    struct term place = term_number(read->type, 1);
    for (int i = 0; i < read->operand_count; i++) {
        if (!fixed[read->operands[i]->id]) {
            refuse(pass, read->span,
                   arena_printf(b->arena,
                                "'%s' has no gradient through a selection by a run-time index",
                                pass->instance->signature.params[read->param].name));
            return;
        }
        place = term_times(b->arena, place,
                           at_position(pass, read->type, (unsigned char)read->list.axes[i],
                                       primal_value(&pass->primal, read->operands[i])));
    }
    // A sum that is owed may be over the very axis that the position brings back.
    if (read->operand_count)
        adjoint = sums_resolve(&pass->sums, adjoint);
    accumulate(b, &pass->results[read->param], adjoint, place, 0);
}

static void hand_on(struct pass *pass, const struct ir_value *value, polynomial adjoint) {
    if (value->kind == IR_REDUCE)
        adjoint = sums_resolve(&pass->sums, adjoint);
    if (adjoint.count && ir_is_operator(value, OG_BITCAST)) {
        refuse(pass, value->span, "'bitcast' has no gradient");
        return;
    }
    if (adjoint.count && value->kind == IR_REDUCE && plain_reduction(value) == IR_DECLARED) {
        refuse(pass, value->span,
               arena_printf(
                   pass->builder.arena,
                   "'%s' has no gradient: its field '%s' is not merged by +, *, min or max alone",
                   value->definition->name, value->definition->fields[value->param]));
        return;
    }
    for (int i = 0; adjoint.count && i < value->operand_count; i++) {
        const struct ir_value *operand = value->operands[i];
        if (!pass->active[operand->id] || !og_type_is_float(operand->type))
            continue;
        struct term slope = derivative(&pass->primal, value, i);
        if (slope.coefficient == 0)
            continue;
        if (operand->type != value->type)
            adjoint = collapse(&pass->builder, adjoint, slope.type = operand->type);
        accumulate(&pass->builder, &pass->adjoints[operand->id], adjoint, slope,
                   value->axes & ~operand->axes);
    }
}

static bool is_read(const struct ir_value *value) {
    return value->kind == IR_LOAD || value->kind == IR_SCALAR;
}

static void find_active(struct pass *pass) {
    bool listed[OG_MAX_PARAMS] = {false};
    for (int i = 0; i < pass->instance->signature.param_count; i++)
        listed[pass->params[i].origin] |= pass->params[i].role == GRAD_RESULT;
    for (int id = 0; id < pass->forward.values.count; id++) {
        const struct ir_value *value = pass->forward.values.items[id];
        pass->active[id] = is_read(value) && listed[value->param];
        for (int i = 0; i < value->operand_count && !is_read(value); i++)
            pass->active[id] |= pass->active[value->operands[i]->id];
    }
}

static const struct ir_value *stored_value(const struct ir_graph *graph, int param) {
    int i = 0;
    while (graph->stores.items[i].param != param)
        i++;
    return graph->stores.items[i].value;
}

// A parameter that stands for an output starts the output's adjoint, or stands in for its value.
static void read_output(struct pass *pass, int param) {
    struct builder *b = &pass->builder;
    const struct ir_value *value = stored_value(&pass->forward, pass->params[param].origin);
    struct ir_value *load = build_load(b, &pass->instance->signature, param);
    if (pass->params[param].role == GRAD_COTANGENT) {
        struct term seed = term_of(b->arena, load);
        seed.over = load->axes & ~value->axes;
        polynomial_add(b->arena, &pass->adjoints[value->id], seed);
    } else if (load->axes == value->axes) {
        pass->primal.saved[value->id] = load;
    } else {
        sema_error(pass->sema, pass->params[param].span,
                   "'%s' only repeats its value along %s, so it cannot stand in for it",
                   pass->instance->signature.params[param].name,
                   sema_axis_names(pass->sema, load->axes & ~value->axes));
    }
}

static void store_result(struct pass *pass, int param) {
    const struct og_signature *signature = &pass->instance->signature;
    int origin = pass->params[param].origin;
    polynomial result = sums_resolve(&pass->sums, pass->results[origin]);
    if (result.count == 0)
        sema_warning(pass->sema, pass->params[param].span, "the gradient of '%s' is always 0",
                     signature->params[origin].name);
    struct ir_value *value =
        polynomial_value(&pass->builder, og_type_wide(signature->params[param].type), result);
    VECTOR_PUSH(pass->builder.arena, pass->builder.graph.stores, (struct ir_store){param, value});
}

static void warn_if_unread(struct pass *pass, int param) {
    const struct ir_graph *graph = &pass->instance->graph;
    for (int id = 0; id < graph->values.count; id++)
        if (graph->values.items[id]->kind == IR_LOAD && graph->values.items[id]->param == param)
            return;
    sema_warning(pass->sema, pass->params[param].span, "the gradient has no use for '%s'",
                 pass->instance->signature.params[param].name);
}

static void for_each(struct pass *pass, enum grad_role role, void (*visit)(struct pass *, int)) {
    for (int i = 0; i < pass->instance->signature.param_count; i++)
        if (pass->params[i].role == role)
            visit(pass, i);
}

static void sweep(struct pass *pass) {
    const bool *fixed = find_fixed(pass->builder.arena, &pass->forward);
    for (int id = pass->forward.values.count - 1; id >= 0; id--) {
        const struct ir_value *value = pass->forward.values.items[id];
        if (!pass->active[id] || pass->adjoints[id].count == 0)
            continue;
        pass->builder.span = value->span;
        if (is_read(value))
            reach_input(pass, value, pass->adjoints[id], fixed);
        else
            hand_on(pass, value, pass->adjoints[id]);
    }
}

static bool derive(struct pass *pass) {
    struct arena *scratch = pass->builder.arena;
    int count = pass->forward.values.count, errors = pass->sema->errors;
    pass->active = ARENA_ARRAY(scratch, bool, count);
    pass->adjoints = ARENA_ARRAY(scratch, polynomial, count);
    pass->primal.saved = ARENA_ARRAY(scratch, struct ir_value *, count);
    find_active(pass);
    for_each(pass, GRAD_COTANGENT, read_output);
    for_each(pass, GRAD_SAVED, read_output);
    primal_copy(&pass->primal, &pass->forward, &pass->sums);
    sweep(pass);
    if (pass->sema->errors != errors)
        return false;
    for_each(pass, GRAD_RESULT, store_result);
    if (!sema_spend(pass->sema, pass->builder.graph.values.count, pass->instance->span))
        return false;
    pass->instance->graph = ir_optimize(pass->sema->arena, &pass->builder.graph);
    for_each(pass, GRAD_SAVED, warn_if_unread);
    return true;
}

bool grad_reverse(struct sema *sema, struct ir_instance *instance) {
    struct arena scratch = {.out_of_memory = sema->arena->out_of_memory};
    struct pass pass = {.sema = sema,
                        .instance = instance,
                        .params = instance->derivation->params,
                        .forward = ir_optimize(&scratch, &instance->derivation->forward->graph),
                        .builder = {.arena = &scratch, .span = instance->span}};
    pass.primal.builder = pass.sums.builder = &pass.builder;
    bool derived = derive(&pass);
    arena_free(&scratch);
    return derived;
}
