// Prints derived ops as source.
#include "grad/builder.h"
#include "grad/expression.h"
#include "grad/grad.h"
#include "lexer/ast.h"

#include <string.h>

static void write_declared_type(struct text *out, const struct ast_expr *type) {
    text_put(out, type->name.text);
    if (type->kind != AST_CALL)
        return;
    text_put(out, "(");
    write_declared_type(out, type->operands.items[0]);
    text_put(out, ")");
}

static void write_shape(const struct writer *w, const struct og_param *tensor) {
    text_put(w->out, "[");
    for (int d = 0; d < tensor->dimension_count; d++) {
        const struct og_dimension *dimension = &tensor->dimensions[d];
        text_put(w->out, d == 0 ? "" : tensor->partition == OG_NONE ? ", " : " | ");
        for (int i = 0; i < dimension->factor_count; i++) {
            const struct og_axis *axis = &w->signature->axes[dimension->factors[i]];
            text_put(w->out, i ? " * " : "");
            if (axis->fixed == OG_NONE)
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

static void write_params(struct text *out, const struct ir_instance *instance) {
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

// With the types that these instances have.
static void write_type_params(struct text *out, struct ir_instance *const *instances, int count) {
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

static const char *fresh_name(const struct writer *w, const char *prefix, int *number) {
    const char *name;
    do
        name = arena_printf(w->out->arena, "%s%d", prefix, ++*number);
    while (is_param_name(w->signature, name));
    return name;
}

// Reductions, values that are used twice and the ends of long chains get a line each.
static void write_values(struct writer *w, const struct ir_graph *graph) {
    enum { MOST_DEPTH = 6 };
    struct arena *arena = w->out->arena;
    int *uses = ARENA_ARRAY(arena, int, graph->values.count);
    int *depths = ARENA_ARRAY(arena, int, graph->values.count);
    const char **names = ARENA_ARRAY(arena, const char *, graph->values.count);
    w->names = names;
    for (int i = 0; i < graph->stores.count; i++)
        uses[graph->stores.items[i].value->id]++;
    for (int id = 0; id < graph->values.count; id++)
        for (int i = 0; i < graph->values.items[id]->operand_count; i++)
            uses[graph->values.items[id]->operands[i]->id]++;
    for (int id = 0; id < graph->values.count; id++) {
        const struct ir_value *value = graph->values.items[id];
        for (int i = 0; i < value->operand_count; i++)
            if (!names[value->operands[i]->id] && depths[id] <= depths[value->operands[i]->id])
                depths[id] = depths[value->operands[i]->id] + 1;
        if (!value->operand_count ||
            (value->kind != IR_REDUCE && uses[id] <= 1 && depths[id] < MOST_DEPTH))
            continue;
        const char *name = fresh_name(w, "t", &w->named);
        text_printf(w->out, "    %s = ", name);
        write_definition(w, value);
        text_put(w->out, ";\n");
        names[id] = name;
    }
}

// A requirement's terms as the values that they came from.
static struct ir_graph condition_graph(struct arena *arena,
                                       const struct og_requirement *requirement) {
    struct ir_graph graph = {0};
    for (int t = 0; t < requirement->term_count; t++) {
        const struct og_term *term = &requirement->terms[t];
        static const enum ir_kind kinds[] = {[OG_TERM_CONSTANT] = IR_CONSTANT,
                                             [OG_TERM_SCALAR] = IR_SCALAR,
                                             [OG_TERM_SIZE] = IR_SIZE,
                                             [OG_TERM_OPERATOR] = IR_OPERATOR};
        struct ir_value value = {.kind = kinds[term->kind],
                                 .type = og_type_wide(term->type),
                                 .target = term->type,
                                 .bits = term->value,
                                 .param = (int)term->value};
        if (value.kind == IR_SIZE)
            value.list = list_of_axes((og_axis_set)term->value);
        if (value.kind == IR_OPERATOR) {
            value.op = (enum og_operator)term->value;
            value.operand_count = og_operator_arity(value.op);
        }
        for (int i = 0; i < value.operand_count; i++)
            value.operands[i] = graph.values.items[term->operands[i]];
        ir_append(arena, &graph, &value);
    }
    return graph;
}

static void write_requirement(struct writer *w, const struct og_requirement *requirement) {
    struct ir_graph graph = condition_graph(w->out->arena, requirement);
    write_values(w, &graph);
    text_put(w->out, "    require ");
    write_value(w, graph.values.items[graph.values.count - 1]);
    text_put(w->out, ", \"");
    for (const char *at = requirement->message; *at; at++)
        text_printf(w->out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    text_put(w->out, "\";\n");
}

// The op takes all the forward's inputs. Naming one that it does not read spares a warning.
static void write_unread(struct writer *w, const struct ir_instance *instance) {
    bool read[OG_MAX_PARAMS] = {false};
    for (int id = 0; id < instance->graph.values.count; id++) {
        const struct ir_value *value = instance->graph.values.items[id];
        if (value->kind == IR_LOAD || value->kind == IR_SCALAR)
            read[value->param] = true;
    }
    for (int i = 0, number = 0; i < w->signature->param_count; i++) {
        const struct og_param *param = &w->signature->params[i];
        if (param->read && param->kind <= OG_SCALAR && !read[i])
            text_printf(w->out, "    %s = %s;\n", fresh_name(w, "_unread", &number), param->name);
    }
}

// All that follows the name and the type parameters.
static const char *definition_of(struct arena *arena, const struct ir_instance *instance) {
    struct text out = {.arena = arena};
    struct writer w = {.out = &out, .signature = &instance->signature};
    const struct ir_graph *graph = &instance->graph;
    write_params(&out, instance);
    text_put(&out, " {\n");
    for (int i = 0; i < w.signature->requirement_count; i++)
        write_requirement(&w, &w.signature->requirements[i]);
    write_unread(&w, instance);
    write_values(&w, graph);
    for (int i = 0; i < graph->stores.count; i++) {
        text_printf(&out, "    %s = ", w.signature->params[graph->stores.items[i].param].name);
        write_value(&w, graph->stores.items[i].value);
        text_put(&out, ";\n");
    }
    text_put(&out, "}\n");
    return text_string(&out);
}

// One op if its text is the same in all these types; else one for each, named after them.
static void print_op(struct text *out, struct ir_instance *const *instances, int count) {
    const char **definitions = ARENA_ARRAY(out->arena, const char *, count);
    bool alike = true;
    for (int i = 0; i < count; i++) {
        definitions[i] = definition_of(out->arena, instances[i]);
        alike &= strcmp(definitions[i], definitions[0]) == 0;
    }
    for (int i = 0; i < (alike ? 1 : count); i++) {
        const struct og_signature *signature = &instances[i]->signature;
        text_printf(out, "%sop %s", out->length ? "\n" : "", signature->name);
        for (int t = 0; t < signature->type_count && !alike; t++)
            text_printf(out, "_%s", og_type_name(signature->types[t].type));
        write_type_params(out, instances + i, alike ? count : 1);
        text_put(out, definitions[i]);
    }
}

void grad_print(struct text *out, struct ir_instance *const *instances, int count) {
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count &&
               strcmp(instances[end]->signature.name, instances[first]->signature.name) == 0)
            end++;
        if (instances[first]->derivation)
            print_op(out, instances + first, end - first);
    }
}
