// Checks keys: those of `sum(x over N into V = ids)`, and of `table[V = ids] += x;`.
#include "ir/graph.h"
#include "sema/sema.h"

bool sema_read_keys(struct sema *sema, const struct ast_expr *expr, struct ir_value *keyed) {
    if (expr->keys.count < expr->into.count)
        return sema_error(sema, expr->into.items[0].span,
                          "'into' needs an axis and its key, as in %s(x over N into V = ids)",
                          expr->name.text);
    if (expr->keys.count > IR_MAX_POSITIONS)
        return sema_error(sema, expr->keys.items[IR_MAX_POSITIONS]->span,
                          "there are at most %d keys", IR_MAX_POSITIONS);
    bool has_axes = sema_axis_list(sema, &expr->into, &keyed->into), sound = has_axes;
    for (int i = 0; i < expr->keys.count; i++) {
        struct ir_value *key = sema_position(sema, expr->keys.items[i]);
        keyed->operands[keyed->operand_count++] = key;
        sound &= has_axes && sema_is_single_axis(sema, expr->into.items[i], "have a key") && key;
    }
    return sound;
}

bool sema_check_into(struct sema *sema, const struct ast_expr *call, const struct ir_value *value,
                     og_axis_set present) {
    og_axis_set kept = present & ~ir_axis_set(&value->list) & ir_axis_set(&value->into);
    if (!kept)
        return true;
    int axis = og_take_lowest(&kept);
    return sema_error(sema, sema_axis_span(sema, &call->into, axis),
                      "the result has '%s' already; reduce it too, or add another axis",
                      sema->signature->axes[axis].name);
}

static struct binding *find_target(struct sema *sema, struct ast_name name) {
    struct binding *binding = table_get(&sema->scope->names, name.text);
    const struct og_param *param =
        binding && binding->param != OG_NONE ? &sema->signature->params[binding->param] : NULL;
    if (binding && binding->assigned && param)
        return sema_duplicate(sema, "assigned", name, binding->name.span);
    if (param && param->written)
        *binding = (struct binding){name, binding->param, .assigned = true, .used = true,
                                    .updated = param->read};
    if (param && param->written && param->read)
        return binding;
    if (param && param->written)
        return sema_error(
            sema, name.span,
            "the output '%s' is assigned whole; to change only some positions, make it 'inout'",
            name.text);
    return sema_error(sema, name.span,
                      "only an op's 'inout' tensor can be assigned at positions, and '%s' is none",
                      name.text);
}

// Finds the axes that the assignment removes, each of which some key must have.
static bool check_axes(struct sema *sema, const struct ast_statement *statement,
                       struct ir_value *update, og_axis_set of_value) {
    const struct og_param *param = &sema->signature->params[update->param];
    og_axis_set into = ir_axis_set(&update->into), foreign = into & ~param->axes;
    if (foreign) {
        int axis = og_take_lowest(&foreign);
        return sema_error(sema, sema_axis_span(sema, &statement->place->into, axis),
                          "'%s' has no axis '%s'; it has %s", param->name,
                          sema->signature->axes[axis].name,
                          param->axes ? sema_axis_names(sema, param->axes) : "none");
    }
    og_axis_set kept = param->axes & ~into, removed = ir_operand_axes(update) & ~kept;
    if (of_value & ~kept & ~removed) {
        const char *extra = sema_axis_names(sema, of_value & ~kept & ~removed);
        return sema_error(sema, statement->value->span,
                          "this value varies along %s, but its place in '%s' does not; reduce it, "
                          "as in sum(... over %s)",
                          extra, param->name, extra);
    }
    while (removed)
        update->list.axes[update->list.count++] = (int8_t)og_take_lowest(&removed);
    return true;
}

// What is added stays wide, so that the sum is rounded only once.
static struct value *check_value(struct sema *sema, const struct ast_statement *statement,
                                 struct value *value, opgen_type type) {
    if (statement->adds && type == OPGEN_BOOL)
        return sema_error(sema, statement->name.span, "'%s' is bool, which '+=' cannot add to",
                          statement->name.text);
    bool stays_wide = statement->adds && og_type_is_float(type);
    return sema_assignable(sema, value, stays_wide ? og_type_wide(type) : type, statement->name);
}

void sema_update(struct sema *sema, const struct ast_statement *statement) {
    struct ir_value update = {
        .kind = IR_UPDATE, .adds = statement->adds, .span = statement->name.span};
    bool has_keys = sema_read_keys(sema, statement->place, &update);
    struct value *value = sema_expr(sema, statement->value);
    const struct binding *target = find_target(sema, statement->name);
    if (!has_keys || !value || !target)
        return;
    update.param = target->param;
    value = check_value(sema, statement, value, sema->signature->params[update.param].type);
    if (!value || !check_axes(sema, statement, &update, value->axes))
        return;
    for (int i = 0; i < update.into.count; i++)
        VECTOR_PUSH(sema->arena, sema->positions,
                    (struct written_position){update.into.axes[i], update.operands[i],
                                              statement->place->keys.items[i]->span});
    update.type = value->ir->type;
    update.operands[update.operand_count++] = value->ir;
    value = sema_emit(sema, update);
    if (value)
        VECTOR_PUSH(sema->arena, sema->graph->stores, (struct ir_store){update.param, value->ir});
}
