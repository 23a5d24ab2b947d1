// Checks a graph against the rules in ir.h and operators.h.
#include "ir/graph.h"

static bool is_integer(opgen_type type) {
    return type != OPGEN_BOOL && !og_type_is_float(type);
}

static bool operator_takes(enum og_operator op, opgen_type type) {
    switch (op) {
    case OG_CAST:
    case OG_SELECT:
        return true;
    case OG_NOT:
    case OG_AND:
    case OG_OR:
    case OG_XOR:
        return !og_type_is_float(type);
    case OG_REM:
    case OG_SHL:
    case OG_SHR:
        return is_integer(type);
    case OG_MUL_HIGH:
    case OG_LEADING_ZEROS:
        return type == OPGEN_U32 || type == OPGEN_U64;
    case OG_APPROX_EXP2:
    case OG_APPROX_LOG2:
    case OG_APPROX_RCP:
    case OG_APPROX_RSQRT:
        return type == OPGEN_F32;
    default:
        return op < OG_COPYSIGN ? type != OPGEN_BOOL : og_type_is_float(type);
    }
}

static const char *encoding_fault(const struct ir_value *value) {
    const struct ir_value *format = value->operands[0];
    opgen_type type = ir_operand_type(value);
    if (format->kind != IR_CONSTANT || !og_type_is_narrow_float((opgen_type)format->bits))
        return "names no format";
    if (value->op == OG_BITS ? type == OPGEN_BOOL : type != OPGEN_I32)
        return "does not take operands of that type";
    return value->type == og_operator_result(value->op, type) ? NULL : "has the wrong type";
}

static const char *operator_fault(const struct ir_value *value) {
    enum og_operator op = value->op;
    if (op >= OG_OPERATOR_COUNT || value->operand_count != og_operator_arity(op))
        return "has the wrong number of operands";
    if (og_operator_takes_format(op))
        return encoding_fault(value);
    opgen_type type = ir_operand_type(value), result = og_operator_result(op, type);
    for (int i = 0; i < value->operand_count; i++)
        if (value->operands[i]->type != (op == OG_SELECT && i == 0 ? OPGEN_BOOL : type))
            return "has operands of different types";
    if (!operator_takes(op, type) ||
        (op == OG_BITCAST && og_type_size(type) != og_type_size(value->target)))
        return "does not take operands of that type";
    if (op == OG_CAST || op == OG_BITCAST)
        result = og_type_wide(value->target);
    return value->type == result ? NULL : "has the wrong type";
}

static bool reduction_takes(enum ir_reduction reduction, opgen_type type) {
    if (reduction == IR_ANY || reduction == IR_ALL)
        return type == OPGEN_BOOL;
    if (reduction == IR_SUM || reduction == IR_PROD)
        return type == OPGEN_I64 || og_type_is_float(type);
    return ir_needs_floats(reduction) ? og_type_is_float(type) : type != OPGEN_BOOL;
}

static const char *value_fault(const struct og_signature *signature, const struct ir_graph *graph,
                               int id);

static const char *declared_fault(const struct ir_value *value) {
    const struct ir_graph *merge = &value->definition->merge;
    int fields = merge->stores.count;
    struct ir_value *const *each = value->operands + ir_key_count(value);
    if (value->operand_count != ir_key_count(value) + fields || value->param < 0 ||
        value->param >= fields)
        return "has the wrong number of operands";
    for (int i = 0; i < fields; i++)
        if (each[i]->type != merge->stores.items[i].value->type)
            return "does not take operands of that type";
    for (int id = 0; id < merge->values.count; id++) {
        const struct ir_value *part = merge->values.items[id];
        if (value_fault(NULL, merge, id) ||
            (part->kind == IR_ARGUMENT && part->type != each[part->param % fields]->type))
            return "has a faulty merge";
    }
    return value->type == each[value->param]->type ? NULL : "has the wrong type";
}

static const char *reduction_fault(const struct ir_value *value) {
    if ((value->reduction == IR_DECLARED) != (value->definition != NULL))
        return "has the wrong definition";
    if (value->list.count == 0 || (ir_axis_set(&value->list) & ~ir_operand_axes(value)))
        return "reduces an axis that its operand lacks";
    if (value->definition)
        return declared_fault(value);
    if (value->operand_count != ir_key_count(value) + 1)
        return "has the wrong number of operands";
    const struct ir_value *operand = value->operands[ir_key_count(value)];
    if (!reduction_takes(value->reduction, operand->type))
        return "does not take operands of that type";
    opgen_type result = ir_gives_position(value->reduction) ? OPGEN_I64 : operand->type;
    return value->type == result ? NULL : "has the wrong type";
}

static const struct og_param *param_of(const struct og_signature *signature, int index) {
    return signature && index >= 0 && index < signature->param_count ? &signature->params[index]
                                                                     : NULL;
}

static const char *read_fault(const struct og_signature *signature, const struct ir_value *value) {
    const struct og_param *param = param_of(signature, value->param);
    if (!param || !param->read || param->kind != (value->kind == IR_LOAD ? OG_TENSOR : OG_SCALAR))
        return "reads the wrong kind of parameter";
    if (value->operand_count != value->list.count)
        return "has the wrong number of operands";
    for (int i = 0; i < value->list.count; i++)
        if (!(param->axes & og_axis_bit(value->list.axes[i])) ||
            signature->axes[value->list.axes[i]].group || value->operands[i]->type != OPGEN_I64)
            return "has a faulty position";
    return value->type == og_type_wide(param->type) ? NULL : "has the wrong type";
}

// The first operands are positions along `list`, each one of `axes`.
static bool has_positions(const struct og_signature *signature, const struct ir_value *value,
                          const struct ir_axis_list *list, og_axis_set axes) {
    for (int i = 0; i < list->count; i++)
        if (i >= value->operand_count || !(axes & og_axis_bit(list->axes[i])) ||
            signature->axes[list->axes[i]].group || value->operands[i]->type != OPGEN_I64)
            return false;
    return list->count > 0;
}

static const char *gather_fault(const struct og_signature *signature,
                                const struct ir_value *value) {
    if (value->operand_count != value->list.count + 1)
        return "has the wrong number of operands";
    if (!ir_combines(ir_gathered(value)) || ir_gathered(value)->axes & og_ragged_axes(signature))
        return "gathers from the wrong kind of value";
    if (!has_positions(signature, value, &value->list, ir_gathered(value)->axes))
        return "has a faulty position";
    return value->type == ir_gathered(value)->type ? NULL : "has the wrong type";
}

static const char *update_fault(const struct og_signature *signature,
                                const struct ir_value *value) {
    const struct og_param *param = param_of(signature, value->param);
    if (!param || !param->read || !param->written || value->axes != param->axes)
        return "updates no inout of its shape";
    if (value->operand_count != value->into.count + 1)
        return "has the wrong number of operands";
    if (ir_axis_set(&value->list) & ~ir_operand_axes(value))
        return "reduces an axis that its operand lacks";
    bool typed = value->type == og_type_wide(param->type) && value->type == ir_operand_type(value);
    return typed && !(value->adds && value->type == OPGEN_BOOL) ? NULL : "has the wrong type";
}

static const char *cutoff_fault(const struct ir_value *value) {
    struct ir_value *const *x = value->operands;
    og_axis_set listed = ir_axis_set(&value->list);
    if (value->operand_count != 3)
        return "has the wrong number of operands";
    if (!listed || listed & ~ir_operand_axes(value) || listed & x[2]->axes)
        return "reduces an axis that its operands lack, or that its target has";
    if (!reduction_takes(IR_MAX, x[0]->type) || !reduction_takes(IR_SUM, x[1]->type) ||
        x[1]->type != x[2]->type)
        return "does not take operands of that type";
    return value->type == x[0]->type ? NULL : "has the wrong type";
}

static const char *collective_fault(const struct og_signature *signature,
                                    const struct ir_value *value) {
    og_axis_set ragged = og_ragged_axes(signature), listed = ir_axis_set(&value->list);
    bool keyed = value->kind == IR_KEYED || value->kind == IR_UPDATE;
    if (value->axes & ragged ||
        (listed & ragged && (!keyed || ir_gives_position(value->reduction))))
        return "has a ragged axis that it cannot";
    if (ir_operand_axes(value) & ~listed & ir_axis_set(&value->into))
        return "adds an axis that it keeps";
    if (keyed && !has_positions(signature, value, &value->into, value->axes))
        return "has a faulty key";
    if (!keyed && value->into.count != (value->kind == IR_ORDER))
        return "adds the wrong number of axes";
    if (value->kind == IR_ORDER && value->reduction != IR_MIN && value->reduction != IR_MAX &&
        !ir_gives_position(value->reduction))
        return "ranks in no known way";
    if (value->kind == IR_UPDATE)
        return update_fault(signature, value);
    return value->kind == IR_CUTOFF ? cutoff_fault(value) : reduction_fault(value);
}

static const char *ragged_fault(const struct ir_value *value) {
    if (value->list.count > 1 || value->kind == IR_SIZE)
        return "lists a ragged axis that it cannot";
    if (value->kind != IR_INDEX)
        return NULL;
    bool has_extent = value->operand_count == 1 && value->operands[0]->type == OPGEN_I64 &&
                      !(value->operands[0]->axes & ir_axis_set(&value->list));
    return has_extent && value->type == OPGEN_I64 ? NULL : "has a faulty extent";
}

static const char *kind_fault(const struct og_signature *signature, const struct ir_value *value) {
    if (ir_is_collective(value))
        return signature ? collective_fault(signature, value) : "belongs in an op";
    if (value->kind == IR_GATHER)
        return gather_fault(signature, value);
    if (value->list.count && ir_axis_set(&value->list) & og_ragged_axes(signature) &&
        (value->kind == IR_INDEX || ragged_fault(value)))
        return ragged_fault(value);
    if (value->kind == IR_OPERATOR)
        return operator_fault(value);
    if (value->kind == IR_REDUCE)
        return reduction_fault(value);
    if (value->kind == IR_LOAD || value->kind == IR_SCALAR)
        return read_fault(signature, value);
    if (value->operand_count)
        return "has the wrong number of operands";
    if (value->kind == IR_CONSTANT)
        return value->bits > (value->type == OPGEN_BOOL ? 1 : og_type_mask(value->type))
                   ? "has bits beyond its type"
                   : NULL;
    if (value->kind == IR_ARGUMENT)
        return signature ? "is an argument outside the prelude" : NULL;
    return value->type == OPGEN_I64 ? NULL : "has the wrong type";
}

static bool is_among_first(const struct ir_graph *graph, int count, const struct ir_value *value) {
    return value && value->id >= 0 && value->id < count && graph->values.items[value->id] == value;
}

static bool list_is_sound(const struct og_signature *signature, const struct ir_axis_list *list) {
    for (int i = 0; i < list->count; i++)
        if (!signature || list->axes[i] < 0 || list->axes[i] >= signature->axis_count)
            return false;
    return __builtin_popcount(ir_axis_set(list)) == list->count;
}

static const char *value_fault(const struct og_signature *signature, const struct ir_graph *graph,
                               int id) {
    const struct ir_value *value = graph->values.items[id];
    if (value->id != id)
        return "has the wrong id";
    if (value->type == OG_NO_TYPE || value->type != og_type_wide(value->type))
        return "does not have a wide type";
    for (int i = 0; i < value->operand_count; i++)
        if (!is_among_first(graph, id, value->operands[i]))
            return "has an operand that does not come before it";
    for (int i = 0; i < value->operand_count; i++)
        if (value->operands[i]->kind == IR_UPDATE)
            return "reads an update";
    if (!list_is_sound(signature, &value->list) || !list_is_sound(signature, &value->into))
        return "lists an unknown axis, or one twice";
    const char *fault = kind_fault(signature, value);
    if (fault)
        return fault;
    og_axis_set tensor = ir_names_a_tensor(value) ? param_of(signature, value->param)->axes : 0;
    return value->axes == ir_derived_axes(value, tensor) ? NULL : "has the wrong axes";
}

// A value that has a ragged axis needs all the axes that its extent varies along.
static const struct ir_value *find_unmoored(const struct ir_graph *graph) {
    og_axis_set needs[OG_MAX_AXES] = {0};
    for (int id = 0; id < graph->values.count; id++) {
        const struct ir_value *value = graph->values.items[id];
        if (ir_is_ragged_index(value))
            needs[value->list.axes[0]] = value->axes;
        for (og_axis_set rest = value->axes & (og_axis_bit(OG_MAX_AXES) - 1); rest;)
            if (needs[og_take_lowest(&rest)] & ~value->axes)
                return value;
    }
    return NULL;
}

static const char *store_fault(const struct og_signature *signature, const struct ir_graph *graph,
                               struct ir_store store, uint32_t stored) {
    const struct og_param *param = param_of(signature, store.param);
    if (!param || !param->written || (stored >> store.param & 1))
        return "is not the only one to a written parameter";
    if (!is_among_first(graph, graph->values.count, store.value))
        return "has a value from outside the graph";
    if (store.value->kind == IR_UPDATE && store.value->param != store.param)
        return "has the update of another tensor";
    if (store.value->type != og_type_wide(param->type))
        return "has the wrong type";
    return store.value->axes & ~param->axes ? "has an axis that its tensor lacks" : NULL;
}

const char *ir_verify(struct arena *arena, const struct og_signature *signature,
                      const struct ir_graph *graph) {
    for (int id = 0; id < graph->values.count; id++) {
        const char *fault = value_fault(signature, graph, id);
        if (fault)
            return arena_printf(arena, "%%%d %s", id, fault);
    }
    const struct ir_value *unmoored = find_unmoored(graph);
    if (unmoored)
        return arena_printf(arena, "%%%d has a ragged axis without those of its extent",
                            unmoored->id);
    uint32_t stored = 0;
    for (int i = 0; i < graph->stores.count; i++) {
        const char *fault = store_fault(signature, graph, graph->stores.items[i], stored);
        if (fault)
            return arena_printf(arena, "store %d %s", i, fault);
        stored |= UINT32_C(1) << graph->stores.items[i].param;
    }
    for (int i = 0; signature && i < signature->param_count; i++)
        if (signature->params[i].written && !signature->params[i].read && !(stored >> i & 1))
            return arena_printf(arena, "'%s' is never stored", signature->params[i].name);
    return NULL;
}
