#include "load/selection.h"

#include <string.h>

static bool is_op_selected(const struct ir_selection *selection, const char *op) {
    bool selected = selection->ops.count == 0;
    for (int i = 0; i < selection->ops.count; i++)
        selected |= strcmp(selection->ops.items[i], op) == 0;
    return selected;
}

static bool is_type_selected(const struct ir_selection *selection,
                             struct og_type_argument argument) {
    bool named = false;
    for (int i = 0; i < selection->types.count; i++) {
        if (strcmp(selection->types.items[i].name, argument.name) != 0)
            continue;
        if (selection->types.items[i].type == argument.type)
            return true;
        named = true;
    }
    return !named;
}

bool ir_is_selected(const struct ir_selection *selection, const struct og_signature *signature) {
    for (int i = 0; i < signature->type_count; i++)
        if (!is_type_selected(selection, signature->types[i]))
            return false;
    return is_op_selected(selection, signature->name);
}

bool ir_same_instance(const struct og_signature *a, const struct og_signature *b) {
    bool same = strcmp(a->name, b->name) == 0 && a->param_count == b->param_count &&
                a->axis_count == b->axis_count;
    for (int i = 0; same && i < a->type_count; i++)
        same = a->types[i].type == b->types[i].type;
    for (int i = 0; same && i < a->param_count; i++)
        same = a->params[i].set_bits == b->params[i].set_bits;
    for (int i = 0; same && i < a->axis_count; i++)
        same = a->axes[i].fixed == b->axes[i].fixed;
    return same;
}

signature_list ir_signatures(struct arena *arena, const struct ir_program *program) {
    signature_list signatures = {0};
    for (int i = 0; i < program->instances.count; i++)
        VECTOR_PUSH(arena, signatures, &program->instances.items[i]->signature);
    return signatures;
}

const char *ir_op_names(struct arena *arena, signature_list signatures) {
    struct text names = {.arena = arena};
    for (int i = 0; i < signatures.count; i++)
        list_add(&names, signatures.items[i]->name);
    return text_string(&names);
}

// ---- Faults. Each function gives a message, or NULL.

static const char *type_fault(struct arena *arena, signature_list ops, const char *input,
                              struct og_type_argument asked) {
    struct text parameters = {.arena = arena}, choices = {.arena = arena};
    for (int i = 0; i < ops.count; i++)
        for (int j = 0; j < ops.items[i]->type_count; j++) {
            struct og_type_argument offered = ops.items[i]->types[j];
            list_add(&parameters, offered.name);
            if (strcmp(offered.name, asked.name) != 0)
                continue;
            if (offered.type == asked.type)
                return NULL;
            list_add(&choices, og_type_name(offered.type));
        }
    if (choices.length)
        return arena_printf(arena, "%s has no %s=%s; choose from %s", input, asked.name,
                            og_type_name(asked.type), choices.bytes);
    return arena_printf(arena, "%s has no type parameter '%s'; it has %s", input, asked.name,
                        parameters.length ? parameters.bytes : "none");
}

static const char *settable_names(struct arena *arena, signature_list ops) {
    struct text names = {.arena = arena};
    for (int i = 0; i < ops.count; i++) {
        const struct og_signature *op = ops.items[i];
        for (int j = 0; j < op->param_count; j++)
            if (op->params[j].kind == OG_SCALAR && !og_type_is_float(op->params[j].type))
                list_add(&names, op->params[j].name);
        for (int j = 0; j < op->axis_count; j++)
            if (!op->axes[j].group && !op->axes[j].ragged)
                list_add(&names, op->axes[j].name);
    }
    return names.length ? names.bytes : "none";
}

// An op that lacks the name is compiled as it is, but one that has it must take the value.
static const char *constant_fault(struct arena *arena, signature_list ops, const char *input,
                                  const char *name, struct literal value) {
    bool found = false;
    for (int i = 0; i < ops.count; i++) {
        bool present = false;
        const char *fault = ir_setting_fault(arena, ops.items[i], name, value, &present);
        if (present && fault)
            return arena_printf(arena, "cannot set %s=%s%llu: in %s, '%s' %s", name,
                                value.negative ? "-" : "", (unsigned long long)value.magnitude,
                                ops.items[i]->name, name, fault);
        found |= present;
    }
    return found ? NULL
                 : arena_printf(arena, "%s has no scalar or axis '%s' to set; it has %s", input,
                                name, settable_names(arena, ops));
}

// Whether the selection keeps an instance of `op`, or of any op if that is NULL.
static bool keeps(const struct ir_selection *selection, signature_list all, const char *op) {
    for (int i = 0; i < all.count; i++)
        if ((!op || strcmp(all.items[i]->name, op) == 0) && ir_is_selected(selection, all.items[i]))
            return true;
    return false;
}

const char *ir_selection_fault(struct arena *arena, const struct ir_selection *selection,
                               signature_list all, const char *input) {
    if (!all.count)
        return arena_printf(arena, "%s defines no op", input);
    for (int i = 0; i < selection->ops.count; i++)
        if (!keeps(&(struct ir_selection){0}, all, selection->ops.items[i]))
            return arena_printf(arena, "%s has no op '%s'; choose from %s", input,
                                selection->ops.items[i], ir_op_names(arena, all));

    signature_list ops = {0};
    for (int i = 0; i < all.count; i++)
        if (is_op_selected(selection, all.items[i]->name))
            VECTOR_PUSH(arena, ops, all.items[i]);
    const char *fault = NULL;
    for (int i = 0; i < selection->types.count && !fault; i++)
        fault = type_fault(arena, ops, input, selection->types.items[i]);
    for (int i = 0; i < selection->settings.count; i++) {
        const struct ir_setting *setting = &selection->settings.items[i];
        for (int j = 0; j < setting->values.count && !fault; j++)
            fault = constant_fault(arena, ops, input, setting->name, setting->values.items[j]);
    }
    for (int i = 0; i < selection->ops.count && !fault; i++)
        if (!keeps(selection, ops, selection->ops.items[i]))
            fault = arena_printf(arena, "the op %s has none of the types that were asked for",
                                 selection->ops.items[i]);
    if (!fault && !keeps(selection, ops, NULL))
        fault = arena_printf(arena, "no op of %s has the types that were asked for", input);
    return fault;
}
