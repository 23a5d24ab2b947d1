// The reverse pass. Each value, from the last to the first, hands its adjoint on to its operands:
// one that was broadcast comes to owe a sum, and a reduction's adjoint is broadcast.
#include "grad/gather.h"
#include "grad/grad.h"
#include "sema/sema.h"

struct pass {
    struct sema *sema;
    struct ir_instance *instance;
    const struct grad_param *params;
    struct ir_graph forward;
    struct builder builder;
    struct sums sums;
    struct flow flow;
    struct gatherer gatherer;
    polynomial results[OG_MAX_PARAMS]; // by the forward's parameters
    int declined;                      // see grad_reverse()
    int steps;                         // that it has been charged
};

static void reach_source(struct pass *pass, const struct ir_value *read) {
    gather_adjoint(&pass->gatherer, read,
                   read->kind == IR_GATHER ? &pass->flow.adjoints[ir_gathered(read)->id]
                                           : &pass->results[read->param]);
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
        pass->flow.active[id] = is_read(value) && listed[value->param];
        if (value->kind == IR_GATHER) {
            pass->flow.active[id] = pass->flow.active[ir_gathered(value)->id];
            continue;
        }
        if (is_read(value) || value->origin == IR_FROM_DETACH)
            continue;
        for (int i = 0; i < value->operand_count; i++)
            pass->flow.active[id] |= pass->flow.active[value->operands[i]->id];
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
    if (is_cotangent(pass->params[param].role)) {
        struct term seed = term_of(b->arena, load);
        // An output that nothing uses must have no effect, whatever its slope.
        if (pass->params[param].role == GRAD_OPTIONAL)
            seed = term_times(
                b->arena, seed,
                term_guard(b->arena, seed.type, build_with_number(b, OG_NE, load, 0), true));
        seed.over = load->axes & ~value->axes;
        polynomial_add(b->arena, &pass->flow.adjoints[value->id], seed);
    } else if (load->axes == value->axes) { // one that repeats it would bring in more axes
        pass->flow.saved[value->id] = load;
    }
}

static void store_result(struct pass *pass, int param) {
    const struct og_signature *signature = &pass->instance->signature;
    int origin = pass->params[param].origin;
    add_scatters(&pass->gatherer, &pass->results[origin]);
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

static void for_each(struct pass *pass, enum grad_role role, void (*action)(struct pass *, int)) {
    for (int i = 0; i < pass->instance->signature.param_count; i++)
        if (pass->params[i].role == role)
            action(pass, i);
}

// The first cotangent whose output depends on a value through floats.
static int first_to_need(const struct pass *pass, const struct ir_value *value) {
    bool *depends = ARENA_ARRAY(pass->builder.arena, bool, pass->forward.values.count);
    for (int id = value->id; id < pass->forward.values.count; id++) {
        const struct ir_value *later = pass->forward.values.items[id];
        depends[id] = later == value || ir_share_a_state(later, value);
        for (int i = 0; i < later->operand_count && later->origin != IR_FROM_DETACH; i++)
            depends[id] |= depends[later->operands[i]->id] && og_type_is_float(later->type);
    }
    int param = 0;
    while (!is_cotangent(pass->params[param].role) ||
           !depends[stored_value(&pass->forward, pass->params[param].origin)->id])
        param++;
    return param;
}

static void refuse(struct pass *pass, const struct ir_value *value, const char *why) {
    const struct og_signature *signature = &pass->instance->signature;
    int param = first_to_need(pass, value), shown = pass->sema->diagnostics->errors;
    if (pass->params[param].role == GRAD_OPTIONAL) {
        const char *name = signature->params[param].name;
        sema_warning(pass->sema, value->span, "'%s' takes no '%s' for '%s': %s", signature->name,
                     name, name + 1, why);
        pass->declined = param;
        return;
    }
    sema_error(pass->sema, value->span, "%s", why);
    if (pass->sema->diagnostics->errors > shown)
        diagnose_as(pass->sema->diagnostics, SEVERITY_NOTE, pass->instance->span,
                    arena_printf(pass->sema->arena, "'%s' needs that gradient", signature->name));
}

static void visit(struct pass *pass, const struct ir_value *value) {
    add_scatters(&pass->gatherer, &pass->flow.adjoints[value->id]);
    polynomial adjoint = pass->flow.adjoints[value->id];
    const char *fault = NULL;
    pass->builder.span = value->span;
    if (value->kind == IR_SCAN && value->definition)
        fault = flow_through_merges(&pass->flow, value);
    else if (value->kind == IR_SCAN)
        flow_through_scan(&pass->flow, value);
    else if (value->definition)
        fault = flow_through_fields(&pass->flow, value);
    else if (adjoint.count == 0)
        return;
    else if (is_read(value) || value->kind == IR_GATHER)
        reach_source(pass, value);
    else if (value->kind == IR_ORDER || value->kind == IR_CUTOFF)
        flow_through_order(&pass->gatherer, value);
    else if (ir_is_operator(value, OG_BITCAST))
        fault = "'bitcast' has no gradient";
    else
        flow_through(&pass->flow, value);
    if (fault)
        refuse(pass, value, fault);
}

// The algebra's work is in proportion to the memory that it takes.
static bool pay(struct pass *pass) {
    enum { BYTES_IN_A_STEP = 1024 };
    int before = pass->steps;
    pass->steps =
        pass->builder.graph.values.count + (int)(pass->builder.arena->requested / BYTES_IN_A_STEP);
    return sema_spend(pass->sema, pass->steps - before, pass->instance->span);
}

static bool derive(struct pass *pass) {
    int errors = pass->sema->errors;
    find_active(pass);
    for_each(pass, GRAD_COTANGENT, read_output);
    for_each(pass, GRAD_OPTIONAL, read_output);
    for_each(pass, GRAD_SAVED, read_output);
    primal_copy(&pass->flow);
    for (int id = pass->forward.values.count - 1; id >= 0 && pass->declined == OG_NONE && pay(pass);
         id--)
        if (pass->flow.active[id])
            visit(pass, pass->forward.values.items[id]);
    if (pass->sema->errors != errors || pass->declined != OG_NONE)
        return false;
    for_each(pass, GRAD_RESULT, store_result);
    sema_check_extents(pass->sema);
    if (!pay(pass) || pass->sema->errors != errors)
        return false;
    pass->instance->graph = ir_optimize_for_gradient(pass->sema->arena, &pass->builder.graph);
    for_each(pass, GRAD_SAVED, warn_if_unread);
    return true;
}

bool grad_reverse(struct sema *sema, struct ir_instance *instance, int *declined) {
    struct arena scratch = {.out_of_memory = sema->arena->out_of_memory};
    struct pass pass = {
        .sema = sema,
        .instance = instance,
        .declined = OG_NONE,
        .params = instance->derivation->params,
        .forward = ir_optimize_for_gradient(&scratch, &instance->derivation->forward->graph),
        .builder = {.arena = &scratch, .lasting = sema->arena, .span = instance->span}};
    pass.sums = (struct sums){.builder = &pass.builder, .signature = &instance->signature};
    pass.flow = flow_new(&pass.forward, &pass.sums);
    pass.flow.sema = sema;
    pass.gatherer = (struct gatherer){.sema = sema, .flow = &pass.flow};
    for (int i = 0; i < instance->signature.param_count; i++)
        if (is_cotangent(pass.params[i].role))
            pass.gatherer.outputs |= instance->signature.params[i].axes;
    bool derived = derive(&pass);
    *declined = pass.declined;
    arena_free(&scratch);
    return derived;
}
