// Prints derived ops as source.
#include "grad/builder.h"
#include "grad/grad.h"
#include "grad/writer.h"

#include <string.h>

struct printer {
    struct text *out;
    struct table reductions; // the names of those that it has declared
};

static const char *fresh_name(const struct writer *w, const char *prefix, int *number) {
    const char *name;
    do
        name = arena_printf(w->out->arena, "%s%d", prefix, ++*number);
    while (is_param_name(w->signature, name));
    return name;
}

// Which values get a line of their own: reductions, those used twice, and the ends of long chains.
static bool *find_named(struct arena *arena, const struct ir_graph *graph) {
    enum { MOST_DEPTH = 8 };
    int *uses = ARENA_ARRAY(arena, int, graph->values.count);
    int *depths = ARENA_ARRAY(arena, int, graph->values.count);
    bool *named = ARENA_ARRAY(arena, bool, graph->values.count);
    for (int i = 0; i < graph->stores.count; i++)
        uses[graph->stores.items[i].value->id]++;
    for (int id = 0; id < graph->values.count; id++)
        for (int i = 0; i < graph->values.items[id]->operand_count; i++)
            uses[graph->values.items[id]->operands[i]->id]++;
    for (int id = 0; id < graph->values.count; id++) {
        const struct ir_value *value = graph->values.items[id];
        for (int i = 0; i < value->operand_count; i++)
            if (!named[value->operands[i]->id] && depths[id] <= depths[value->operands[i]->id])
                depths[id] = depths[value->operands[i]->id] + 1;
        named[id] = value->operand_count &&
                    (ir_combines(value) || uses[id] > 1 || depths[id] == MOST_DEPTH);
    }
    return named;
}

// Writes `NAME = ` and returns the name, which holds once the value is written.
static const char *begin_line(struct writer *w, const char *indent) {
    const char *name = fresh_name(w, "t", &w->named);
    text_printf(w->out, "%s%s = ", indent, name);
    return name;
}

// `merge` of the fields f0, f1 and so on.
static void write_merge(struct text *out, const struct ir_graph *merge) {
    static const struct og_signature nothing;
    int fields = merge->stores.count;
    const bool *named = find_named(out->arena, merge);
    struct writer w = {out, &nothing, ARENA_ARRAY(out->arena, const char *, merge->values.count),
                       0};
    text_put(out, "    merge(a, b)\n");
    for (int id = 0; id < merge->values.count; id++) {
        const struct ir_value *value = merge->values.items[id];
        if (value->kind == IR_ARGUMENT)
            w.names[id] = arena_printf(out->arena, "%c.f%d", value->param < fields ? 'a' : 'b',
                                       value->param % fields);
        if (!named[id])
            continue;
        const char *name = begin_line(&w, "        ");
        write_definition(&w, value);
        text_put(out, ",\n");
        w.names[id] = name;
    }
    for (int i = 0; i < fields; i++) {
        text_printf(out, "        f%d = ", i);
        write_value(&w, merge->stores.items[i].value);
        text_put(out, i + 1 < fields ? ",\n" : ";\n");
    }
}

// The graph has a declared reduction's `state`, `each` and `return` inlined. What is left is
// declared anew, as a reduction that takes the fields and returns one of them.
static const char *declare_field(struct printer *p, const struct ir_value *field) {
    struct arena *arena = p->out->arena;
    const char *key = arena_printf(arena, "%p %d", (const void *)field->definition, field->param);
    char *name = table_get(&p->reductions, key);
    if (name)
        return name;
    name = arena_printf(arena, "%s_%s_%zu", field->definition->name,
                        field->definition->fields[field->param], p->reductions.count + 1);
    table_put(arena, &p->reductions, key, name);
    struct text params = {.arena = arena}, state = params, each = params;
    struct ir_value *const *operands = field->operands + ir_key_count(field);
    for (int i = 0; i < field->definition->merge.stores.count; i++) {
        const char *comma = i ? ", " : "";
        text_printf(&params, "%sf%d", comma, i);
        text_printf(&state, "%sf%d = %s(0)", comma, i, og_type_name(operands[i]->type));
        text_printf(&each, "%sf%d = f%d", comma, i, i);
    }
    text_printf(p->out, "%sreduction %s(%s) {\n    state %s;\n    each %s;\n",
                p->out->length ? "\n" : "", name, params.bytes, state.bytes, each.bytes);
    struct ir_graph merge = ir_optimize(arena, &field->definition->merge);
    write_merge(p->out, &merge);
    text_printf(p->out, "    return f%d;\n}\n", field->param);
    return name;
}

static void write_values(struct printer *p, struct writer *w, const struct ir_graph *graph) {
    const bool *named = find_named(w->out->arena, graph);
    w->names = ARENA_ARRAY(w->out->arena, const char *, graph->values.count);
    for (int id = 0; id < graph->values.count; id++) {
        const struct ir_value *value = graph->values.items[id];
        if (ir_is_ragged_index(value)) {
            const char *axis = w->signature->axes[value->list.axes[0]].name;
            text_printf(w->out, "    axis %s = ", axis);
            write_value(w, value->operands[0]);
            text_put(w->out, ";\n");
            w->names[id] = arena_printf(w->out->arena, "index(%s)", axis);
        }
        if (!named[id] || w->names[id])
            continue;
        const char *name = begin_line(w, "    ");
        if (!ir_combines(value))
            write_definition(w, value);
        else
            write_reduction(
                w, value, value->definition ? declare_field(p, value) : ir_reduction_title(value));
        text_put(w->out, ";\n");
        w->names[id] = name;
    }
}

// Appends a formula's terms as the values that they came from, and returns the last.
static struct ir_value *append_formula(struct arena *arena, struct ir_graph *graph,
                                       const struct og_formula *formula) {
    struct ir_value **values = ARENA_ARRAY(arena, struct ir_value *, formula->term_count);
    for (int t = 0; t < formula->term_count; t++) {
        const struct og_term *term = &formula->terms[t];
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
            value.operands[i] = values[term->operands[i]];
        values[t] = ir_append(arena, graph, &value);
    }
    return values[formula->term_count - 1];
}

// Starts a statement with `opening` and the formula.
static void write_formula(struct printer *p, struct writer *w, const char *opening,
                          const struct og_formula *formula) {
    struct ir_graph graph = {0};
    struct ir_value *result = append_formula(w->out->arena, &graph, formula);
    write_values(p, w, &graph);
    text_printf(w->out, "    %s ", opening);
    write_value(w, result);
}

// Local axes come first, since the extent of a tensor's axis may use them.
static void write_extents(struct printer *p, struct writer *w) {
    const struct og_signature *signature = w->signature;
    og_axis_set in_tensors = 0;
    for (int i = 0; i < signature->param_count; i++)
        in_tensors |= signature->params[i].axes;
    for (int round = 0; round < 2; round++)
        for (int i = 0; i < signature->axis_count; i++) {
            const struct og_axis *axis = &signature->axes[i];
            if (!axis->extent.term_count || !!(in_tensors & og_axis_bit(i)) != round)
                continue;
            write_formula(p, w, arena_printf(w->out->arena, "axis %s =", axis->name),
                          &axis->extent);
            text_put(w->out, ";\n");
        }
}

static void write_requirement(struct printer *p, struct writer *w,
                              const struct og_requirement *requirement) {
    write_formula(p, w, "require", &requirement->condition);
    text_put(w->out, ", \"");
    for (const char *at = requirement->message; *at; at++)
        text_printf(w->out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    text_put(w->out, "\";\n");
}

// The values that --set has fixed are constants in the body, so the op must refuse any others.
static void write_settings(struct writer *w) {
    for (int i = 0; i < w->signature->param_count; i++) {
        const struct og_param *param = &w->signature->params[i];
        const struct og_axis *axis =
            param->kind == OG_SIZE ? &w->signature->axes[param->axis] : NULL;
        if (!(axis ? axis->set : param->set))
            continue;
        text_printf(w->out, "    require %s == ", param->name);
        write_literal(w, axis ? OPGEN_I64 : param->type,
                      axis ? (uint64_t)axis->fixed : param->set_bits);
        text_printf(w->out, ", \"the op was derived for another %s\";\n", param->name);
    }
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
static const char *definition_of(struct printer *p, const struct ir_instance *instance) {
    struct text out = {.arena = p->out->arena};
    struct writer w = {.out = &out, .signature = &instance->signature};
    const struct ir_graph *graph = &instance->graph;
    write_params(&out, instance);
    text_put(&out, " {\n");
    write_settings(&w);
    write_extents(p, &w);
    for (int i = 0; i < w.signature->requirement_count; i++)
        write_requirement(p, &w, &w.signature->requirements[i]);
    write_unread(&w, instance);
    write_values(p, &w, graph);
    for (int i = 0; i < graph->stores.count; i++) {
        text_printf(&out, "    %s = ", w.signature->params[graph->stores.items[i].param].name);
        write_value(&w, graph->stores.items[i].value);
        text_put(&out, ";\n");
    }
    text_put(&out, "}\n");
    return text_string(&out);
}

static bool have_same_types(const struct og_signature *a, const struct og_signature *b) {
    for (int t = 0; t < a->type_count; t++)
        if (a->types[t].type != b->types[t].type)
            return false;
    return true;
}

// One op if its text is the same in all these instances. Else one for each, named after its types,
// and numbered where only set values tell them apart.
static void print_op(struct printer *p, struct ir_instance *const *instances, int count) {
    struct text *out = p->out;
    const char **definitions = ARENA_ARRAY(out->arena, const char *, count);
    bool alike = true;
    for (int i = 0; i < count; i++) {
        definitions[i] = definition_of(p, instances[i]);
        alike &= strcmp(definitions[i], definitions[0]) == 0;
    }
    for (int i = 0; i < (alike ? 1 : count); i++) {
        const struct og_signature *signature = &instances[i]->signature;
        text_printf(out, "%sop %s", out->length ? "\n" : "", signature->name);
        for (int t = 0; t < signature->type_count && !alike; t++)
            text_printf(out, "_%s", og_type_name(signature->types[t].type));
        int namesakes = 0;
        for (int earlier = 0; earlier < i; earlier++)
            namesakes += have_same_types(&instances[earlier]->signature, signature);
        if (namesakes)
            text_printf(out, "_%d", namesakes + 1);
        write_type_params(out, instances + i, alike ? count : 1);
        text_put(out, definitions[i]);
    }
}

void grad_print(struct text *out, struct ir_instance *const *instances, int count) {
    struct printer printer = {.out = out};
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count &&
               strcmp(instances[end]->signature.name, instances[first]->signature.name) == 0)
            end++;
        if (instances[first]->derivation)
            print_op(&printer, instances + first, end - first);
    }
}
