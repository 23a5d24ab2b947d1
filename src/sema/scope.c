// The names of values, and the statements that assign them.
#include "sema/sema.h"

#include <string.h>

struct binding *sema_bind(struct sema *sema, struct ast_name name, int param) {
    struct binding *binding = ARENA_NEW(sema->arena, struct binding);
    *binding = (struct binding){.name = name, .param = param};
    table_put(sema->arena, &sema->scope->names, name.text, binding);
    VECTOR_PUSH(sema->arena, sema->scope->bindings, binding);
    return binding;
}

void sema_bind_params(struct sema *sema, const ast_names *params, struct value *const arguments[]) {
    for (int i = 0; i < params->count && sema_spend(sema, 1, params->items[i].span); i++) {
        struct ast_name name = params->items[i];
        const struct binding *first = table_get(&sema->scope->names, name.text);
        if (first)
            sema_duplicate(sema, "declared", name, first->name.span);
        sema_bind(sema, name, OG_NONE)->value = arguments ? arguments[i] : NULL;
    }
}

static const struct {
    const char *name;
    struct literal literal; // a float, or else a bool
} constants[] = {
    {"inf", {.is_float = true, .digits = "inf"}},
    {"nan", {.is_float = true, .digits = "nan"}},
    {"pi", {.is_float = true, .digits = "314159265358979323846264338327950288e-35"}},
    {"false", {.magnitude = 0}},
    {"true", {.magnitude = 1}},
};

static bool is_in_reduction(const struct scope *scope) {
    return scope->function && scope->function->ast->reduction;
}

// What an unknown name is, if it is something other than a value.
static const char *explain_name(struct sema *sema, const char *name) {
    const struct scope *scope = sema->scope;
    if (table_get(&scope->axes, name))
        return arena_printf(sema->arena,
                            "'%s' is an axis, not a value; write size(%s) or index(%s)", name, name,
                            name);
    if (strchr(name, '.') && !scope->clause)
        return "only the two states in a 'merge' have fields";
    const char *explanation = is_in_reduction(scope) ? sema_explain_in_reduction(sema, name) : NULL;
    if (explanation)
        return explanation;
    if (sema_find_type(sema, name) != OG_NO_TYPE)
        return arena_printf(sema->arena, "'%s' is a type, not a value; a cast is written %s(x)",
                            name, name);
    if (sema_find_builtin(sema, name, 1) || table_get(&scope->unit->functions, name))
        return arena_printf(sema->arena, "'%s' is a function, not a value; call it", name);
    return NULL;
}

const struct ast_statement *sema_find_assignment(const ast_statements *body, const char *name) {
    for (int s = 0; s < body->count; s++) {
        const struct ast_statement *at = &body->items[s];
        if (at->kind == AST_ASSIGN && strcmp(at->name.text, name) == 0)
            return at;
        for (int i = 0; i < at->targets.count; i++)
            if (strcmp(at->targets.items[i].text, name) == 0)
                return at;
    }
    return NULL;
}

static const ast_statements *present_body(const struct sema *sema) {
    const struct scope *scope = sema->scope;
    if (scope->clause)
        return &scope->clause->body;
    return scope->function ? &scope->function->ast->body : &sema->op->body;
}

// Refuses a name that its own statement reads at a position, as in h = 0.9 * h[L = i - 1] + x.
static bool refuse_recurrence(struct sema *sema, struct ast_name name) {
    const struct ast_statement *own = sema_find_assignment(present_body(sema), name.text);
    if (!own || name.span.begin < own->value->span.begin || name.span.end > own->value->span.end ||
        name.span.source->text[name.span.end] != '[')
        return false;
    sema_error(sema, name.span,
               "'%s' cannot read its own elements; write a scan, such as sum(x along L), or "
               "recurrence(gain, x along L) from \"scan.op\"",
               name.text);
    return true;
}

static void *refuse_name(struct sema *sema, struct ast_name name) {
    const struct scope *scope = sema->scope;
    const char *explanation = explain_name(sema, name.text);
    if (explanation)
        return sema_error(sema, name.span, "%s", explanation);
    if (refuse_recurrence(sema, name))
        return NULL;
    const struct ast_statement *later = sema_find_assignment(present_body(sema), name.text);
    if (later)
        return sema_error_with_note(
            sema, name.span,
            arena_printf(sema->arena, "'%s' is read before it is assigned", name.text),
            later->name.span, "it is assigned here");
    struct suggestion suggestion = {.wanted = name.text};
    for (int i = 0; i < scope->bindings.count; i++)
        sema_offer(&suggestion, scope->bindings.items[i]->name.text);
    for (int i = 0; i < COUNT_OF(constants); i++)
        sema_offer(&suggestion, constants[i].name);
    if (scope->function && !is_in_reduction(scope) && !suggestion.best)
        return sema_error(sema, name.span,
                          "unknown name '%s'; a function sees only its own parameters and values",
                          name.text);
    return sema_unknown(sema, "name", name, &suggestion);
}

static struct value *read_constant(struct sema *sema, struct ast_name name) {
    for (int i = 0; i < COUNT_OF(constants); i++) {
        struct literal literal = constants[i].literal;
        if (strcmp(constants[i].name, name.text) == 0)
            return literal.is_float ? sema_literal(sema, literal, name.span)
                                    : sema_constant(sema, OPGEN_BOOL, literal.magnitude, name.span);
    }
    return refuse_name(sema, name);
}

static struct ir_value load_of(const struct sema *sema, int index, struct span span) {
    const struct og_param *param = &sema->signature->params[index];
    return (struct ir_value){.kind = param->kind == OG_TENSOR ? IR_LOAD : IR_SCALAR,
                             .type = og_type_wide(param->type),
                             .param = index,
                             .span = span};
}

static struct value *read_param(struct sema *sema, int index, struct ast_name name) {
    const struct og_param *param = &sema->signature->params[index];
    if (param->kind == OG_AXES)
        return sema_error(sema, name.span,
                          "'%s' lists axes, and is not a value; their extent is size(%s)",
                          name.text, name.text);
    if (!param->read && refuse_recurrence(sema, name))
        return NULL;
    if (!param->read)
        return sema_error(sema, name.span, "the output '%s' is read before it is assigned",
                          name.text);
    if (param->kind != OG_SIZE)
        return sema_emit(sema, load_of(sema, index, name.span));
    struct ir_axis_list axis = ir_one_axis(param->axis);
    return sema_size(sema, &axis, name.span);
}

// An output is read before its store narrows it, but never in a lesser kind or width than its own.
static struct value *read_assigned(struct sema *sema, const struct binding *binding) {
    opgen_type type = og_type_wide(sema->signature->params[binding->param].type);
    const struct value *value = binding->value;
    if (value && !value->open && type != OPGEN_BOOL &&
        og_type_is_float(value->ir->type) == og_type_is_float(type) &&
        og_type_size(value->ir->type) > og_type_size(type))
        type = value->ir->type;
    return sema_cast(sema, binding->value, type, binding->name.span);
}

struct value *sema_read_name(struct sema *sema, struct ast_name name) {
    struct binding *binding = table_get(&sema->scope->names, name.text);
    if (!binding)
        return read_constant(sema, name);
    binding->used = true;
    if (binding->param == OG_NONE)
        return binding->value;
    if (binding->updated)
        return sema_error_with_note(
            sema, name.span,
            arena_printf(sema->arena, "'%s' can be read only before it is assigned at positions",
                         name.text),
            binding->name.span, "it is assigned here");
    if (binding->assigned)
        return read_assigned(sema, binding);
    if (!binding->value)
        binding->value = read_param(sema, binding->param, name);
    return binding->value;
}

// Gives the binding if it is a parameter's, for the op to store.
static struct binding *bind_value(struct sema *sema, struct ast_name name, struct value *value) {
    struct binding *binding = table_get(&sema->scope->names, name.text);
    if (!binding)
        binding = sema_bind(sema, name, OG_NONE);
    else if (binding->assigned)
        return sema_duplicate(sema, "assigned", name, binding->name.span);
    else if (binding->param == OG_NONE)
        return sema_error(sema, name.span, "'%s' is a parameter; give the new value its own name",
                          name.text);
    else if (!sema->signature->params[binding->param].written)
        return sema_error(sema, name.span,
                          "'%s' is an input; only an output or an 'inout' tensor can be assigned",
                          name.text);
    *binding =
        (struct binding){name, binding->param, value, true, .used = binding->param != OG_NONE};
    return binding->param == OG_NONE ? NULL : binding;
}

static void assign(struct sema *sema, struct ast_name name, struct value *value) {
    const struct binding *target = bind_value(sema, name, value);
    if (target)
        sema_store(sema, target);
}

void sema_assign(struct sema *sema, const struct ast_statement *statement) {
    assign(sema, statement->name, sema_expr(sema, statement->value));
}

static void assign_many(struct sema *sema, const struct ast_statement *statement) {
    const struct ast_expr *call = statement->value;
    struct function *function =
        call->kind == AST_CALL ? sema_find_function(sema, call->name) : NULL;
    const struct value *results =
        function ? sema_call_function(sema, function, call, statement->targets.count)
                 : sema_error(sema, call->span,
                              "several names take the results of a 'fn' or a 'reduction' that "
                              "returns as many, and this is no call of one");
    for (int i = 0; i < statement->targets.count; i++)
        assign(sema, statement->targets.items[i], results ? results->parts[i] : NULL);
}

void sema_statement(struct sema *sema, const struct ast_statement *statement) {
    if (statement->kind == AST_ASSIGN)
        sema_assign(sema, statement);
    else if (statement->kind == AST_ASSIGN_MANY)
        assign_many(sema, statement);
    else if (statement->kind == AST_UPDATE)
        sema_update(sema, statement);
    else if (is_in_reduction(sema->scope) || (!sema->vetting && sema->graph != sema->body))
        sema_error(sema, statement->name.span,
                   "'%s' belongs in an op's body, or in a function that it calls",
                   statement->kind == AST_AXIS ? "axis" : "require");
    else if (statement->kind == AST_AXIS)
        sema_axis_statement(sema, statement);
    else
        sema_require(sema, statement);
}

void sema_warn_of_unused(struct sema *sema) {
    for (int i = 0; i < sema->scope->bindings.count; i++) {
        const struct binding *binding = sema->scope->bindings.items[i];
        if (!binding->used && binding->name.text[0] != '_')
            sema_warning(sema, binding->name.span, "the %s '%s' is never used",
                         binding->assigned ? "value" : "parameter", binding->name.text);
    }
}
