// Checks `sum(x over N)` and its kind, in each of their forms.
#include "ir/graph.h"
#include "sema/sema.h"

#include <math.h>
#include <string.h>

int sema_find_reduction(const char *name) {
    for (int reduction = 0; reduction < IR_DECLARED; reduction++)
        if (strcmp(ir_reduction_name((enum ir_reduction)reduction), name) == 0)
            return reduction;
    return OG_NONE;
}

static opgen_type accumulator_type(enum ir_reduction reduction, opgen_type operand) {
    if (reduction == IR_ANY || reduction == IR_ALL)
        return OPGEN_BOOL;
    if ((reduction == IR_SUM || reduction == IR_PROD) && !og_type_is_float(operand))
        return OPGEN_I64;
    return sema_promote(operand, OPGEN_I32);
}

// The least or the greatest value of a type. The elements of an i8 tensor are i32 by now, but a
// limit of that type would wrap when it is stored.
static uint64_t limit_of(const struct sema *sema, const struct ir_value *operand, bool greatest) {
    opgen_type type = operand->type;
    if (og_type_is_float(type))
        return og_bits_from_double(type, greatest ? INFINITY : -INFINITY);
    if (operand->kind == IR_LOAD)
        type = sema->signature->params[operand->param].type;
    else if (ir_is_operator(operand, OG_CAST))
        type = operand->operands[0]->type == OPGEN_BOOL ? OPGEN_BOOL : operand->target;
    if (type == OPGEN_BOOL)
        return greatest;
    return og_bits_convert(type, operand->type,
                           og_bits_from_double(type, greatest ? INFINITY : -INFINITY));
}

static struct value *has_no_positions(struct sema *sema, const struct ir_axis_list *list,
                                      struct span span) {
    struct value *size = sema_size(sema, list, span);
    return sema_operate(sema, size, "==", sema_constant(sema, OPGEN_I64, 0, span), span);
}

// A call cannot be refused for one empty row among others, so min, max and their positions have a
// value for such a row.
static struct value *emit_ragged(struct sema *sema, struct ir_value ir) {
    struct value *result = sema_emit(sema, ir);
    bool is_extreme = ir.reduction == IR_MIN || ir.reduction == IR_MAX;
    if (!is_extreme && !ir_gives_position(ir.reduction))
        return result;
    uint64_t bits =
        is_extreme ? limit_of(sema, ir.operands[0], ir.reduction == IR_MIN) : UINT64_MAX;
    struct value *is_empty = has_no_positions(sema, &ir.list, ir.span);
    return sema_choose(sema, is_empty, sema_constant(sema, ir.type, bits, ir.span), result,
                       ir.span);
}

// An extreme of nothing is the limit of the wide type, which a narrow integer has to narrow.
static struct value *emit_collective(struct sema *sema, struct ir_value ir) {
    struct value *result = sema_emit(sema, ir);
    bool is_extreme = ir.reduction == IR_MIN || ir.reduction == IR_MAX,
         least = ir.reduction == IR_MIN;
    if (!is_extreme || (ir.kind == IR_SCAN && !ir.exclusive))
        return result;
    uint64_t limit = limit_of(sema, ir.operands[ir.operand_count - 1], least);
    if (limit == og_bits_from_double(ir.type, least ? INFINITY : -INFINITY))
        return result;
    struct value *operands[3] = {result, sema_constant(sema, ir.type, limit, ir.span)};
    return sema_apply(sema, sema_find_builtin(sema, least ? "min" : "max", 2), operands, ir.span);
}

static struct value *variance_about_mean(struct sema *sema, const struct ir_value *var) {
    struct value *x = sema_wrap(sema, var->operands[0]);
    struct value *mean = sema_reduce_over(sema, IR_MEAN, x, &var->list, var->span);
    x = sema_operate(sema, x, "-", mean, var->span);
    x = sema_operate(sema, x, "*", x, var->span);
    return sema_reduce_over(sema, IR_MEAN, x, &var->list, var->span);
}

// Of all the elements, from the means of rows whose lengths vary along `rest`. Each is weighted
// before it is added, so that no sum overflows.
static struct value *mean_of_rows(struct sema *sema, struct value *means, struct value *length,
                                  const struct ir_axis_list *rest, struct span span) {
    opgen_type type = means->ir->type;
    length = sema_spread(sema, length, ir_axis_set(rest) & ~length->axes, span);
    struct value *total = sema_reduce_over(sema, IR_SUM, length, rest, span);
    struct value *weight = sema_cast(sema, length, type, span);
    weight = sema_operate(sema, weight, "/", total, span);
    struct value *part = sema_operate(sema, means, "*", weight, span);
    part = sema_choose(sema, length, part, sema_constant(sema, type, 0, span), span);
    struct value *mean = sema_reduce_over(sema, IR_SUM, part, rest, span);
    return sema_choose(sema, total, mean,
                       sema_constant(sema, type, og_bits_from_double(type, NAN), span), span);
}

// Each ragged axis is reduced by itself, the last declared first: it may depend on the others.
static struct value *emit_nested(struct sema *sema, struct ir_value ir) {
    og_axis_set ragged = ir_axis_set(&ir.list) & og_ragged_axes(sema->signature);
    if (!ragged)
        return sema_emit(sema, ir);
    if (ir.reduction == IR_VAR && ir.list.count > 1)
        return variance_about_mean(sema, &ir);
    int innermost = 31 - __builtin_clz(ragged);
    struct ir_axis_list rest = {0};
    for (int i = 0; i < ir.list.count; i++)
        if (ir.list.axes[i] != innermost)
            rest.axes[rest.count++] = ir.list.axes[i];
    ir.list = ir_one_axis(innermost);
    struct value *inner = emit_ragged(sema, ir);
    if (!inner || rest.count == 0)
        return inner;
    struct ir_value *length = sema_ragged_extent(sema, innermost);
    if (ir.reduction == IR_MEAN && length->axes & ir_axis_set(&rest))
        return mean_of_rows(sema, inner, sema_wrap(sema, length), &rest, ir.span);
    return sema_reduce_over(sema, ir.reduction, inner, &rest, ir.span);
}

struct value *sema_spread(struct sema *sema, struct value *value, og_axis_set axes,
                          struct span span) {
    while (axes) {
        struct ir_axis_list axis = ir_one_axis(og_take_lowest(&axes));
        value = sema_choose(sema, sema_index(sema, &axis, span), value, value, span);
    }
    return value;
}

// With the keys of `like`, which may lack some of the axes that it reduces.
static struct value *any_keyed(struct sema *sema, const struct ir_value *like, struct value *x) {
    struct ir_value any = {.kind = IR_KEYED,
                           .type = OPGEN_BOOL,
                           .reduction = IR_ANY,
                           .list = like->list,
                           .into = like->into,
                           .span = like->span};
    for (; any.operand_count < like->into.count; any.operand_count++)
        any.operands[any.operand_count] = like->operands[any.operand_count];
    x = sema_spread(sema, x, ir_axis_set(&any.list) & ~ir_operand_axes(&any), any.span);
    if (!x)
        return NULL;
    any.operands[any.operand_count++] = x->ir;
    return sema_emit(sema, any);
}

struct value *sema_lacks_values(struct sema *sema, const struct ir_value *reduction) {
    struct span span = reduction->span;
    if (reduction->kind == IR_REDUCE)
        return has_no_positions(sema, &reduction->list, span);
    if (reduction->kind == IR_KEYED) {
        struct value *present = sema_constant(sema, OPGEN_BOOL, true, span);
        return sema_operate(sema, any_keyed(sema, reduction, present), "!=", present, span);
    }
    if (!reduction->exclusive)
        return sema_constant(sema, OPGEN_BOOL, false, span);
    struct value *first = sema_constant(sema, OPGEN_I64, reduction->reversed, span);
    if (reduction->reversed)
        first = sema_operate(sema, sema_size(sema, &reduction->list, span), "-", first, span);
    return sema_operate(sema, sema_index(sema, &reduction->list, span), "==", first, span);
}

static struct value *emit_reduction(struct sema *sema, struct ir_value ir, struct value *operand,
                                    opgen_type type) {
    struct doubt doubt = operand->doubt;
    operand = sema_cast(sema, operand, type, ir.span);
    if (!operand)
        return NULL;
    ir.operands[ir.operand_count++] = operand->ir;
    ir.type = ir_gives_position(ir.reduction) ? OPGEN_I64 : type;
    struct value *result = ir.kind == IR_REDUCE ? emit_nested(sema, ir) : emit_collective(sema, ir);
    return ir_gives_position(ir.reduction) || type == OPGEN_BOOL ? result
                                                                 : sema_doubt(sema, result, doubt);
}

struct value *sema_settle_reduction(struct sema *sema, const struct value *value, opgen_type type) {
    return emit_reduction(sema, *value->open->reduction, value->open->operands[0], type);
}

struct value *sema_reduce_over(struct sema *sema, enum ir_reduction reduction,
                               struct value *operand, const struct ir_axis_list *list,
                               struct span span) {
    if (!operand)
        return NULL;
    struct ir_value ir = {.kind = IR_REDUCE, .reduction = reduction, .list = *list, .span = span};
    return emit_reduction(sema, ir, operand, accumulator_type(reduction, operand->ir->type));
}

static bool check_ragged(struct sema *sema, const struct ast_expr *call,
                         const struct ir_value *reduction, og_axis_set present) {
    og_axis_set reduced = ir_axis_set(&reduction->list);
    og_axis_set ragged = reduced & og_ragged_axes(sema->signature);
    bool nests = reduction->reduction != IR_DECLARED && !ir_gives_position(reduction->reduction);
    if (ragged && reduction->list.count > 1 && !nests)
        return sema_error(sema, call->name.span,
                          "'%s' can reduce the ragged axis '%s' only by itself", call->name.text,
                          sema->signature->axes[__builtin_ctz(ragged)].name);
    return sema_keeps_extents(sema, present & ~reduced, reduced, call->name.span,
                              "reduce it first, or in this same reduction");
}

static bool check_dense(struct sema *sema, const struct ast_expr *call, og_axis_set axes) {
    og_axis_set ragged = axes & og_ragged_axes(sema->signature);
    return !ragged ||
           sema_error(sema, call->name.span,
                      "this form of '%s' cannot take the ragged axis '%s'; reduce that axis first, "
                      "or use a tensor's own axis and mask its padding, as in index(L) < n ? x : 0",
                      call->name.text, sema->signature->axes[__builtin_ctz(ragged)].name);
}

bool sema_check_combined(struct sema *sema, const struct ast_expr *call,
                         const struct ir_value *reduction, og_axis_set present) {
    const struct ir_axis_list *list = &reduction->list;
    present |= ir_operand_axes(reduction);
    for (int i = 0; i < list->count; i++) {
        if (present & og_axis_bit(list->axes[i]))
            continue;
        sema_error(sema, sema_axis_span(sema, &call->axes, list->axes[i]),
                   call->operands.count + call->keys.count == 1
                       ? "the operand of '%s' has no axis '%s'; it has %s"
                       : "no operand of '%s' has the axis '%s'; they have %s",
                   call->name.text, sema->signature->axes[list->axes[i]].name,
                   present ? sema_axis_names(sema, present) : "none");
        return false;
    }
    if (reduction->kind == IR_REDUCE)
        return check_ragged(sema, call, reduction, present);
    bool takes_ragged = reduction->kind == IR_KEYED && !ir_gives_position(reduction->reduction);
    return sema_check_into(sema, call, reduction, present) &&
           check_dense(sema, call,
                       ir_axes_after(reduction, present) | (takes_ragged ? 0 : present));
}

// Gives the reduction the kind and the axes that the call names.
static bool read_form(struct sema *sema, const struct ast_expr *call, struct ir_value *reduction) {
    reduction->kind = call->form != AST_OVER ? IR_SCAN : call->into.count ? IR_KEYED : IR_REDUCE;
    reduction->exclusive = call->form == AST_BEFORE;
    reduction->reversed = call->reversed;
    bool has_keys = sema_read_keys(sema, call, reduction);
    return sema_axis_list(sema, &call->axes, &reduction->list) && has_keys;
}

struct value *sema_reduce(struct sema *sema, enum ir_reduction reduction,
                          const struct ast_expr *call) {
    const char *name = call->name.text;
    if (call->operands.count != 1 || call->axes.count == 0)
        return sema_error(sema, call->name.span,
                          "'%s' reduces one value over the axes that it names: %s(x over N)", name,
                          name);
    struct ir_value *ir = ARENA_NEW(sema->arena, struct ir_value);
    *ir = (struct ir_value){.reduction = reduction, .span = call->span};
    struct value *operand = sema_expr(sema, call->operands.items[0]);
    if (!read_form(sema, call, ir) || !operand ||
        !sema_check_combined(sema, call, ir, operand->axes))
        return NULL;
    opgen_type type = accumulator_type(reduction, sema_type_of(operand));
    bool gives_float =
        ir_needs_floats(reduction) || (og_type_is_float(type) && !ir_gives_position(reduction));
    if (operand->open && gives_float) {
        struct open_value open = {.is_float = true, .reduction = ir, .operands = {operand}};
        return sema_open(sema, open, 0, call->span);
    }
    if (gives_float && !og_type_is_float(type))
        return sema_error(sema, call->operands.items[0]->span,
                          "'%s' takes floats, but this is %s; cast it, as in f32(x)", name,
                          og_type_name(operand->ir->type));
    return emit_reduction(sema, *ir, operand, type);
}

static void *refuse_form(struct sema *sema, const struct function *function, struct ast_name call) {
    const ast_names *params = &function->ast->params;
    struct text names = {.arena = sema->arena};
    for (int i = 0; i < params->count; i++)
        text_printf(&names, "%s%s", i ? ", " : "", params->items[i].text);
    return sema_error(
        sema, call.span, "'%s' reduces %d value%s over the axes that it names: %s(%s over N)",
        call.text, params->count, params->count == 1 ? "" : "s", call.text, text_string(&names));
}

struct value *sema_call_reduction(struct sema *sema, struct function *function,
                                  const struct ast_expr *call) {
    if (call->operands.count != function->ast->params.count || call->axes.count == 0)
        return refuse_form(sema, function, call->name);
    struct ir_value ir = {.reduction = IR_DECLARED, .span = call->span};
    struct value **operands = sema_operands(sema, call);
    sema->errors += function->broken;
    if (!read_form(sema, call, &ir) || function->broken)
        return NULL;
    og_axis_set present = 0;
    for (int i = 0; i < call->operands.count; i++) {
        if (!operands[i])
            return NULL;
        present |= operands[i]->axes;
    }
    return sema_check_combined(sema, call, &ir, present)
               ? sema_reduce_declared(sema, function, operands, ir, call->name)
               : NULL;
}
