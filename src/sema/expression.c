// Checks an expression, and decides what the name in a call means.
#include "sema/sema.h"

#include <string.h>

bool sema_check_arity(struct sema *sema, const struct ast_expr *call, int count) {
    const char *name = call->name.text;
    if (call->axes.count)
        sema_error(sema, call->name.span, "'%s' is not a reduction, so it takes no '%s'", name,
                   ast_preposition(call));
    else if (call->operands.count != count)
        sema_error(sema, call->name.span, "'%s' takes %d argument%s, not %d", name, count,
                   count == 1 ? "" : "s", call->operands.count);
    return call->axes.count == 0 && call->operands.count == count;
}

struct value **sema_operands(struct sema *sema, const struct ast_expr *expr) {
    struct value **values = ARENA_ARRAY(sema->arena, struct value *, expr->operands.count);
    for (int i = 0; i < expr->operands.count; i++)
        values[i] = sema_expr(sema, expr->operands.items[i]);
    return values;
}

static struct value *check_builtin(struct sema *sema, const struct builtin *builtin,
                                   const struct ast_expr *expr) {
    if (!sema_check_arity(sema, expr, sema_builtin_arity(builtin)))
        return NULL;
    return sema_apply(sema, builtin, sema_operands(sema, expr), expr->name.span);
}

static struct value *check_cast(struct sema *sema, opgen_type type, const struct ast_expr *cast) {
    struct value *value = sema_expr(sema, cast->operands.items[cast->operands.count - 1]);
    return type == OG_NO_TYPE ? NULL : sema_cast(sema, value, type, cast->span);
}

static struct value *check_bitcast(struct sema *sema, const struct ast_expr *call) {
    if (!sema_check_arity(sema, call, 2))
        return NULL;
    opgen_type type = sema_type(sema, call->operands.items[0]);
    struct value *value = sema_expr(sema, call->operands.items[1]);
    return type == OG_NO_TYPE ? NULL : sema_bitcast(sema, value, type, call->name.span);
}

// No gradient reaches an integer or an open value anyway.
static struct value *check_detach(struct sema *sema, const struct ast_expr *call) {
    if (!sema_check_arity(sema, call, 1))
        return NULL;
    struct value *value = sema_expr(sema, call->operands.items[0]);
    if (!value || value->open || !sema_is_float(value))
        return value;
    if (sema->graph != sema->body)
        return sema_error(sema, call->name.span,
                          "'detach' cannot be part of a 'merge'; use it in 'each' or 'return'");
    return sema_emit(sema, (struct ir_value){.kind = IR_OPERATOR,
                                             .type = value->ir->type,
                                             .op = OG_CAST,
                                             .origin = IR_FROM_DETACH,
                                             .target = value->ir->type,
                                             .operand_count = 1,
                                             .operands = {value->ir},
                                             .span = call->span});
}

static struct value *check_axis_query(struct sema *sema, const struct ast_expr *call,
                                      enum ir_kind kind) {
    ast_names names = {0};
    for (int i = 0; i < call->operands.count; i++)
        if (call->operands.items[i]->kind == AST_NAME)
            VECTOR_PUSH(sema->arena, names, call->operands.items[i]->name);
    if (names.count == 0 || names.count < call->operands.count || call->axes.count)
        return sema_error(sema, call->span, "'%s' takes the names of axes: %s(N, C)",
                          call->name.text, call->name.text);
    struct ir_axis_list list = {0};
    if (!sema_axis_list(sema, &names, &list))
        return NULL;
    return kind == IR_SIZE ? sema_size(sema, &list, call->span)
                           : sema_index(sema, &list, call->span);
}

static struct value *check_size(struct sema *sema, const struct ast_expr *call) {
    return check_axis_query(sema, call, IR_SIZE);
}

static struct value *check_index(struct sema *sema, const struct ast_expr *call) {
    return check_axis_query(sema, call, IR_INDEX);
}

// Calls that have rules of their own.
static const struct {
    const char *name;
    struct value *(*check)(struct sema *sema, const struct ast_expr *call);
} special_forms[] = {{"bitcast", check_bitcast},   {"bits", sema_encoding}, {"cutoff", sema_cutoff},
                     {"from_bits", sema_encoding}, {"size", check_size},    {"index", check_index},
                     {"detach", check_detach}};

static bool names_an_op(const struct ast_file *file, const char *name) {
    for (int i = 0; i < file->ops.count; i++)
        if (strcmp(file->ops.items[i].name.text, name) == 0)
            return true;
    return false;
}

static void *refuse_call(struct sema *sema, const struct ast_expr *call) {
    const char *name = call->name.text;
    const char *advice = sema_foreign_function(sema, name);
    if (advice)
        return sema_error(sema, call->name.span, "there is no '%s'; %s", name, advice);
    if (table_get(&sema->scope->names, name))
        return sema_error(sema, call->name.span, "'%s' is a value, not a function", name);
    if (names_an_op(sema->scope->unit->file, name))
        return sema_error(sema, call->name.span,
                          "'%s' is an op, which cannot be called; what ops share goes in a 'fn'",
                          name);
    if (sema_is_type_function(name))
        return sema_error(sema, call->span, "this is a type; a cast to it is %s(T)(x)", name);
    struct suggestion suggestion = {.wanted = name};
    for (int i = 0; i < IR_DECLARED; i++)
        sema_offer_built_in(&suggestion, ir_reduction_name((enum ir_reduction)i));
    sema_offer_orders(&suggestion);
    sema_offer_functions(sema, &suggestion, true);
    if (call->axes.count)
        return sema_unknown(sema, "reduction", call->name, &suggestion);
    for (int i = 0; i < COUNT_OF(special_forms); i++)
        sema_offer_built_in(&suggestion, special_forms[i].name);
    sema_offer_builtins(sema, &suggestion);
    sema_offer_types(sema, &suggestion);
    sema_offer_functions(sema, &suggestion, false);
    return sema_unknown(sema, "function", call->name, &suggestion);
}

static struct value *check_call(struct sema *sema, const struct ast_expr *call) {
    const char *name = call->name.text;
    // A type parameter hides a function, and a function hides all that is built in.
    struct function *function =
        sema_type_param(sema, name) ? NULL : sema_find_function(sema, call->name);
    const struct builtin *builtin = sema_find_builtin(sema, name, call->operands.count);
    // A reduction called `max` may still merge with the function of that name.
    if (function && (!function->ast->reduction || call->axes.count || !builtin))
        return sema_call_function(sema, function, call, 1);
    opgen_type type = sema_find_type(sema, name);
    if (type != OG_NO_TYPE)
        return sema_check_arity(sema, call, 1) ? check_cast(sema, type, call) : NULL;
    int reduction = sema_find_reduction(name);
    // `min` and `max` are both.
    if (reduction != OG_NONE && (!builtin || call->axes.count || call->operands.count == 1))
        return sema_reduce(sema, (enum ir_reduction)reduction, call);
    int order = sema_find_order(name);
    if (order != OG_NONE)
        return sema_order(sema, (enum ir_reduction)order, call);
    if (builtin)
        return check_builtin(sema, builtin, call);
    for (int i = 0; i < COUNT_OF(special_forms); i++)
        if (strcmp(special_forms[i].name, name) == 0)
            return special_forms[i].check(sema, call);
    return refuse_call(sema, call);
}

static struct value *check_by_kind(struct sema *sema, const struct ast_expr *expr) {
    switch (expr->kind) {
    case AST_NUMBER:
        return sema_literal(sema, expr->literal, expr->span);
    case AST_NAME:
        return sema_read_name(sema, expr->name);
    case AST_OPERATOR:
        return check_builtin(sema, sema_find_builtin(sema, expr->name.text, expr->operands.count),
                             expr);
    case AST_CALL:
        return check_call(sema, expr);
    case AST_CAST:
        return check_cast(sema, sema_type(sema, expr->operands.items[0]), expr);
    case AST_SELECTION:
        return sema_select(sema, expr);
    case AST_LIST:
        break;
    }
    return sema_error(sema, expr->span, "only an 'axes' parameter has a list for its default");
}

struct value *sema_expr(struct sema *sema, const struct ast_expr *expr) {
    if (!sema_spend(sema, 1, expr->span))
        return NULL;
    if (sema->depth == SEMA_MAX_DEPTH) {
        sema_error(sema, expr->span, "calls and expressions nest more than %d deep here",
                   SEMA_MAX_DEPTH);
        // Every other branch this deep would say the same.
        sema->instance_steps = SEMA_MAX_INSTANCE_STEPS + 1;
        return NULL;
    }
    sema->depth++;
    struct value *value = check_by_kind(sema, expr);
    sema->depth--;
    return value;
}

struct value *sema_operate(struct sema *sema, struct value *a, const char *symbol, struct value *b,
                           struct span span) {
    return sema_apply(sema, sema_find_builtin(sema, symbol, 2), (struct value *[3]){a, b}, span);
}

struct value *sema_choose(struct sema *sema, struct value *condition, struct value *a,
                          struct value *b, struct span span) {
    return sema_apply(sema, sema_find_builtin(sema, "?", 3), (struct value *[]){condition, a, b},
                      span);
}
