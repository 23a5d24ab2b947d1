// Writes a derived op's signature, with its types spelt as the forward op spells them.
#include "grad/grad.h"
#include "grad/writer.h"
#include "lexer/ast.h"

static void write_declared_type(struct text *out, const struct ast_expr *type) {
    text_put(out, type->name.text);
    if (type->kind != AST_CALL)
        return;
    text_put(out, "(");
    write_declared_type(out, type->operands.items[0]);
    text_put(out, ")");
}

// A shape cannot fix an extent that the caller passes.
static bool is_passed(const struct og_signature *signature, int axis) {
    for (int i = 0; i < signature->param_count; i++)
        if (signature->params[i].kind == OG_SIZE && signature->params[i].axis == axis)
            return true;
    return false;
}

static void write_shape(const struct writer *w, const struct og_param *tensor) {
    text_put(w->out, "[");
    for (int d = 0; d < tensor->dimension_count; d++) {
        const struct og_dimension *dimension = &tensor->dimensions[d];
        text_put(w->out, d == 0 ? "" : tensor->partition == OG_NONE ? ", " : " | ");
        for (int i = 0; i < dimension->factor_count; i++) {
            const struct og_axis *axis = &w->signature->axes[dimension->factors[i]];
            text_put(w->out, i ? " * " : "");
            if (axis->fixed == OG_NONE || is_passed(w->signature, dimension->factors[i]))
                text_printf(w->out, "%s%s", axis->name, axis->group ? "..." : "");
            else
                text_printf(w->out, dimension->factor_count > 1 ? "(%s = %lld)" : "%s = %lld",
                            axis->name, (long long)axis->fixed);
        }
    }
    text_put(w->out, "]");
}

static void write_default(const struct writer *w, const struct og_param *param) {
    text_put(w->out, " = ");
    if (param->kind != OG_AXES) {
        write_literal(w, param->kind == OG_SIZE ? OPGEN_I64 : param->type, param->default_bits);
    } else if (param->default_axes.count == OPGEN_ALL_AXES) {
        text_put(w->out, "all");
    } else {
        text_put(w->out, "[");
        for (int i = 0; i < param->default_axes.count; i++)
            text_printf(w->out, i ? ", %d" : "%d", param->default_axes.axes[i]);
        text_put(w->out, "]");
    }
}

void write_params(struct text *out, const struct ir_instance *instance) {
    const struct og_signature *signature = &instance->signature;
    const struct derivation *derivation = instance->derivation;
    struct writer w = {.out = out, .signature = signature};
    text_put(out, "(\n");
    for (int i = 0; i < signature->param_count; i++) {
        const struct og_param *param = &signature->params[i];
        if (param->written && !signature->params[i - 1].written)
            text_put(out, ") -> (\n");
        text_printf(out, "    %s%s: ", param->name, param->written ? "?" : "");
        write_declared_type(
            out, derivation->forward_source->params.items[derivation->params[i].origin].type);
        if (param->kind == OG_TENSOR)
            write_shape(&w, param);
        if (param->optional && param->read)
            write_default(&w, param);
        text_put(out, ",\n");
    }
    text_put(out, ")");
}

void write_type_params(struct text *out, struct ir_instance *const *instances, int count) {
    const struct og_signature *first = &instances[0]->signature;
    for (int t = 0; t < first->type_count; t++) {
        unsigned written = 0;
        text_printf(out, "%s%s: ", t ? ", " : "<", first->types[t].name);
        for (int i = 0; i < count; i++) {
            opgen_type type = instances[i]->signature.types[t].type;
            if (!(written >> type & 1))
                text_printf(out, "%s%s", written ? " | " : "", og_type_name(type));
            written |= 1U << type;
        }
    }
    text_put(out, first->type_count ? ">" : "");
}

const char *grad_heading(struct arena *arena, struct ir_instance *const *instances, int count) {
    struct text heading = {.arena = arena};
    text_printf(&heading, "op %s", instances[0]->signature.name);
    write_type_params(&heading, instances, count);
    // The last has the widest type of `float`, and so the defaults' every digit.
    write_params(&heading, instances[count - 1]);
    return text_string(&heading);
}
