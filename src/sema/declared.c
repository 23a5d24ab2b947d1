// Reductions that users declare. Only `merge` reaches the later stages: `each` becomes the operands
// of an IR_REDUCE for every field, and `state` and `return` become values that follow those.
#include "ir/graph.h"
#include "sema/sema.h"

#include <string.h>

// What the values given to a field have shown of its type.
struct evidence {
    opgen_type typed;    // their promotion, or OG_NO_TYPE
    opgen_type integers; // what its open integers would be by themselves, or OG_NO_TYPE
    bool open_floats;
};

// One use of a reduction. While it is being vetted, every value is NULL.
struct use {
    struct sema *sema;
    struct function *function;
    const struct ast_reduction *ast;
    struct ast_name call;
    int count;             // of fields
    opgen_type float_type; // of a field that float literals decide
    struct evidence evidence[IR_MAX_FIELDS];
    int errors; // before it began
    int first;  // the id of the first value that it adds to the op
};

static bool has_failed(const struct use *use) {
    return use->sema->errors != use->errors;
}

static struct ast_name field_name(const struct use *use, int field) {
    return use->ast->state.body.items[field].name;
}

static int find_field(const struct ast_reduction *ast, const char *name) {
    for (int i = 0; i < ast->state.body.count; i++)
        if (strcmp(ast->state.body.items[i].name.text, name) == 0)
            return i;
    return OG_NONE;
}

// ---- The types of the fields

// A bool beside whole numbers is counted, as in a sum, and so has no say.
static bool is_count(struct evidence evidence) {
    return !evidence.open_floats && evidence.integers != OG_NO_TYPE &&
           (evidence.typed == OG_NO_TYPE || evidence.typed == OPGEN_BOOL);
}

static opgen_type field_type(const struct use *use, int field) {
    struct evidence evidence = use->evidence[field];
    if (is_count(evidence))
        return evidence.integers;
    return evidence.open_floats && !og_type_is_float(evidence.typed) ? use->float_type
                                                                     : evidence.typed;
}

// True if the field is now of another type, or read in another way.
static bool learn(struct use *use, int field, const struct value *value) {
    struct evidence *evidence = &use->evidence[field];
    opgen_type before = field_type(use, field);
    bool was_count = is_count(*evidence);
    if (!value->open)
        evidence->typed = sema_promote(evidence->typed, value->ir->type);
    else if (value->open->is_float)
        evidence->open_floats = true;
    else
        evidence->integers = sema_promote(evidence->integers, sema_type_of(value));
    return field_type(use, field) != before || is_count(*evidence) != was_count;
}

// An infinity stands for the limit of whatever type the field has.
static bool is_infinity(const struct value *value) {
    return value->open && value->open->literal && literal_is_infinity(value->open->literal);
}

// A count waits for its context as its literals would, so `d * (b.n / n)` divides floats.
static struct value *as_read(const struct use *use, int field, struct value *value) {
    if (!value || !is_count(use->evidence[field]) || value->ir->type != OPGEN_I64)
        return value;
    struct open_value open = {.builtin = sema_find_builtin(use->sema, "+", 1), .operands = {value}};
    return sema_open(use->sema, open, 0, value->span);
}

// ---- The clauses

static struct scope new_scope(const struct use *use, const struct ast_clause *clause) {
    return (struct scope){.unit = use->function->unit,
                          .function = use->function,
                          .clause = clause,
                          .call = use->call};
}

// A field may have the name of an operand, as in `each v = v`.
static void assign(const struct use *use, const struct ast_statement *statement) {
    struct sema *sema = use->sema;
    const struct binding *hidden = table_get(&sema->scope->names, statement->name.text);
    if (!hidden || hidden->assigned || find_field(use->ast, statement->name.text) == OG_NONE) {
        sema_assign(sema, statement);
        return;
    }
    struct value *value = sema_expr(sema, statement->value);
    *sema_bind(sema, statement->name, OG_NONE) =
        (struct binding){statement->name, OG_NONE, value, .assigned = true};
}

static void refuse_unassigned(const struct use *use, struct ast_name field) {
    const struct scope *scope = use->sema->scope;
    struct suggestion suggestion = {.wanted = field.text};
    for (int i = 0; i < scope->bindings.count; i++) {
        const struct binding *binding = scope->bindings.items[i];
        if (binding->assigned && find_field(use->ast, binding->name.text) == OG_NONE)
            sema_offer(&suggestion, binding->name.text);
    }
    sema_error(use->sema, scope->clause->word.span, "'%s' gives no value to the field '%s'%s",
               scope->clause->word.text, field.text, sema_meant_to_be(use->sema, &suggestion));
}

// Checks the present scope's clause, and collects what it gives to the fields.
static void check_clause(const struct use *use, struct value **fields) {
    struct sema *sema = use->sema;
    const ast_statements *body = &sema->scope->clause->body;
    for (int i = 0; i < body->count; i++)
        assign(use, &body->items[i]);
    for (int i = 0; i < use->count; i++) {
        struct binding *binding = table_get(&sema->scope->names, field_name(use, i).text);
        fields[i] = binding ? binding->value : NULL;
        if (binding && binding->assigned)
            binding->used = true;
        else
            refuse_unassigned(use, field_name(use, i));
    }
}

static void leave_scope(const struct use *use, struct scope *caller) {
    if (use->sema->vetting && !has_failed(use))
        sema_warn_of_unused(use->sema);
    use->sema->scope = caller;
}

static void check_elementary(const struct use *use, const struct ast_clause *clause,
                             const ast_names *params, struct value *const arguments[],
                             struct value **fields) {
    struct scope *caller = use->sema->scope, scope = new_scope(use, clause);
    use->sema->scope = &scope;
    sema_bind_params(use->sema, params, arguments);
    check_clause(use, fields);
    leave_scope(use, caller);
}

static struct value *merge_argument(const struct use *use, int side, int field, struct span span) {
    if (use->sema->vetting)
        return NULL;
    struct ir_value argument = {.kind = IR_ARGUMENT, .type = field_type(use, field), .span = span};
    argument.param = side * use->count + field;
    return as_read(use, field, sema_emit(use->sema, argument));
}

// Into sema->graph, with the types that the fields have so far.
static void check_merge(const struct use *use, struct value **fields) {
    struct sema *sema = use->sema;
    struct scope *caller = sema->scope, scope = new_scope(use, &use->ast->merge);
    sema->scope = &scope;
    for (int side = 0; side < 2; side++) {
        struct ast_name name = use->ast->sides[side];
        for (int i = 0; i < use->count; i++) {
            name.text = arena_printf(sema->arena, "%s.%s", use->ast->sides[side].text,
                                     field_name(use, i).text);
            struct binding *binding = sema_bind(sema, name, OG_NONE);
            binding->value = merge_argument(use, side, i, name.span);
            binding->used = true;
        }
    }
    check_clause(use, fields);
    leave_scope(use, caller);
}

static struct value *check_return(const struct use *use, struct value *const fields[]) {
    struct sema *sema = use->sema;
    struct scope *caller = sema->scope, scope = new_scope(use, NULL);
    sema->scope = &scope;
    for (int i = 0; i < use->count; i++)
        *sema_bind(sema, field_name(use, i), OG_NONE) = (struct binding){
            field_name(use, i), OG_NONE, fields[i], .assigned = true, .used = true};
    struct value *result = sema_function_body(sema, use->function->ast);
    leave_scope(use, caller);
    return result;
}

// ---- A use

static struct use begin_use(struct sema *sema, struct function *function, struct ast_name call) {
    const struct ast_reduction *ast = function->ast->reduction;
    return (struct use){
        sema, function, ast, call, ast->state.body.count, OPGEN_F32, .errors = sema->errors};
}

// Types only ever grow, so this ends. It leaves the last merge in sema->graph, with its stores.
static void settle_merge(struct use *use) {
    struct sema *sema = use->sema;
    struct value *merged[IR_MAX_FIELDS];
    for (bool changed = true; changed && !has_failed(use);) {
        *sema->graph = (struct ir_graph){0};
        check_merge(use, merged);
        changed = false;
        for (int i = 0; i < use->count && !has_failed(use); i++)
            changed |= learn(use, i, merged[i]);
    }
    for (int i = 0; i < use->count && !has_failed(use); i++) {
        const struct value *value = sema_convert(sema, merged[i], field_type(use, i));
        if (value)
            VECTOR_PUSH(sema->arena, sema->graph->stores, (struct ir_store){i, value->ir});
    }
}

// Uses whose fields are alike share a definition, so that equal ones are seen to be equal.
static const struct ir_definition *intern(const struct use *use, const struct ir_graph *merge) {
    struct arena *arena = use->sema->arena;
    struct text key = {.arena = arena};
    for (int i = 0; i < use->count; i++)
        text_printf(&key, "%d %d ", field_type(use, i), is_count(use->evidence[i]));
    struct ir_definition *definition = table_get(&use->function->definitions, text_string(&key));
    if (definition)
        return definition;
    definition = ARENA_NEW(arena, struct ir_definition);
    *definition = (struct ir_definition){.name = use->function->ast->name.text, .merge = *merge};
    for (int i = 0; i < use->count; i++)
        definition->fields[i] = field_name(use, i).text;
    table_put(arena, &use->function->definitions, text_string(&key), definition);
    return definition;
}

static const struct ir_definition *define(struct use *use) {
    struct ir_graph *outer = use->sema->graph, merge = {0};
    use->sema->graph = &merge;
    settle_merge(use);
    use->sema->graph = outer;
    return has_failed(use) ? NULL : intern(use, &merge);
}

// A kernel walks only axes that some operand has, and a field such as a count may have none.
static void keep_axes(struct sema *sema, struct ir_value *reduction, struct value *first) {
    og_axis_set lacking = ir_axis_set(&reduction->list) & ~ir_operand_axes(reduction);
    first = sema_spread(sema, first, lacking, reduction->span);
    if (first)
        reduction->operands[ir_key_count(reduction)] = first->ir;
}

// A kernel merges the elements of a reduction in any order, so one whose order matters becomes a
// scan.
static void suit_form_to_merge(const struct use *use, struct ir_value *reduction) {
    struct sema *sema = use->sema;
    struct broken_laws broken = sema_try_merge(sema, reduction, use->first);
    if (broken.grouping != OG_NONE)
        sema_warning(sema, use->ast->merge.word.span,
                     "'merge' is not associative: its field '%s' depends on how the elements are "
                     "grouped, and 'a' and 'b' may each stand for many",
                     field_name(use, broken.grouping).text);
    if (broken.grouping != OG_NONE || broken.order == OG_NONE || reduction->kind == IR_SCAN)
        return;
    og_axis_set axes = ir_operand_axes(reduction) | ir_axis_set(&reduction->list);
    if (reduction->kind == IR_KEYED || axes & og_ragged_axes(sema->signature))
        sema_error(sema, use->call.span,
                   "'%s' cannot take %s, since its field '%s' depends on the order of the elements",
                   use->call.text, reduction->kind == IR_KEYED ? "keys" : "a ragged axis",
                   field_name(use, broken.order).text);
    else
        reduction->kind = IR_SCAN;
}

// A sum picks it out, since a group cannot be read at a position.
static struct value *last_of_scan(struct sema *sema, struct value *scan) {
    if (!scan)
        return NULL;
    const struct ir_value *ir = scan->ir;
    struct value *after = sema_index(sema, &ir->list, ir->span);
    after = sema_operate(sema, after, "+", sema_constant(sema, OPGEN_I64, 1, ir->span), ir->span);
    struct value *is_last =
        sema_operate(sema, after, "==", sema_size(sema, &ir->list, ir->span), ir->span);
    scan = sema_choose(sema, is_last, scan, sema_constant(sema, ir->type, 0, ir->span), ir->span);
    return sema_cast(sema, sema_reduce_over(sema, IR_SUM, scan, &ir->list, ir->span), ir->type,
                     ir->span);
}

// Replaces the fields of the empty state with those of the reduction's outcome.
static void emit_fields(const struct use *use, struct ir_value reduction, struct value **each,
                        struct value **fields) {
    struct sema *sema = use->sema;
    const struct ir_value bare = reduction;
    for (int i = 0; i < use->count; i++) {
        each[i] = sema_convert(sema, each[i], field_type(use, i));
        if (!each[i])
            return;
        reduction.operands[reduction.operand_count++] = each[i]->ir;
    }
    suit_form_to_merge(use, &reduction);
    keep_axes(sema, &reduction, each[0]);
    struct value *is_empty = sema_lacks_values(sema, &bare);
    for (int i = 0; i < use->count; i++) {
        reduction.param = i;
        reduction.type = field_type(use, i);
        struct value *empty = sema_convert(sema, fields[i], reduction.type);
        struct value *merged = sema_emit(sema, reduction);
        merged = reduction.kind == bare.kind ? merged : last_of_scan(sema, merged);
        merged = as_read(use, i, sema_choose(sema, is_empty, empty, merged, reduction.span));
        fields[i] = sema_doubt(sema, merged, each[i]->doubt);
    }
}

struct value *sema_reduce_declared(struct sema *sema, struct function *function,
                                   struct value *const operands[], struct ir_value reduction,
                                   struct ast_name call) {
    struct use use = begin_use(sema, function, call);
    use.first = sema->graph->values.count;
    const ast_names *params = &function->ast->params;
    opgen_type at_hand = OG_NO_TYPE;
    for (int i = 0; i < params->count; i++)
        at_hand = operands[i]->open ? at_hand : sema_promote(at_hand, operands[i]->ir->type);
    use.float_type = og_type_is_float(at_hand) ? at_hand : OPGEN_F64;
    struct value *fields[IR_MAX_FIELDS], *each[IR_MAX_FIELDS];
    check_elementary(&use, &use.ast->state, &(ast_names){0}, NULL, fields);
    check_elementary(&use, &use.ast->each, params, operands, each);
    for (int i = 0; i < use.count && !has_failed(&use); i++) {
        learn(&use, i, each[i]);
        if (!is_infinity(fields[i]))
            learn(&use, i, fields[i]);
    }
    reduction.definition = define(&use);
    if (reduction.definition)
        emit_fields(&use, reduction, each, fields);
    return has_failed(&use) ? NULL : check_return(&use, fields);
}

// A ';' in place of a ',' leaves the rest of a merge among the statements before `return`.
static void check_merge_is_whole(const struct use *use) {
    for (int i = 0; i < use->count && !has_failed(use); i++) {
        const char *field = field_name(use, i).text;
        const struct ast_statement *stray = sema_find_assignment(&use->function->ast->body, field);
        if (stray && !sema_find_assignment(&use->ast->merge.body, field))
            sema_error(use->sema, stray->name.span,
                       "'merge' has ended before the field '%s'; join its assignments with ','",
                       field);
    }
}

void sema_vet_reduction(struct sema *sema, struct function *function) {
    struct use use = begin_use(sema, function, (struct ast_name){0});
    const struct ast_name *sides = use.ast->sides;
    if (use.count > IR_MAX_FIELDS)
        sema_error(sema, field_name(&use, IR_MAX_FIELDS).span, "a state has at most %d fields",
                   IR_MAX_FIELDS);
    if (strcmp(sides[0].text, sides[1].text) == 0)
        sema_duplicate(sema, "declared", sides[1], sides[0].span);
    check_merge_is_whole(&use);
    if (has_failed(&use))
        return;
    struct value *unused[IR_MAX_FIELDS], *const unknown[IR_MAX_FIELDS] = {0};
    check_elementary(&use, &use.ast->state, &(ast_names){0}, NULL, unused);
    check_elementary(&use, &use.ast->each, &function->ast->params, NULL, unused);
    check_merge(&use, unused);
    check_return(&use, unknown);
}

const char *sema_explain_in_reduction(struct sema *sema, const char *name) {
    const struct ast_function *function = sema->scope->function->ast;
    const struct ast_reduction *ast = function->reduction;
    const char *a = ast->sides[0].text, *b = ast->sides[1].text;
    bool merging = sema->scope->clause == &ast->merge;
    if (merging && find_field(ast, name) != OG_NONE)
        return arena_printf(sema->arena, "'%s' is not merged yet; write %s.%s or %s.%s", name, a,
                            name, b, name);
    if (merging && (strcmp(name, a) == 0 || strcmp(name, b) == 0))
        return arena_printf(sema->arena, "'%s' is a whole state; name a field, as in %s.%s", name,
                            name, ast->state.body.items[0].name.text);
    if (find_field(ast, name) != OG_NONE)
        return arena_printf(sema->arena, "'%s' has no value yet; only 'merge' sees other states",
                            name);
    for (int i = 0; i < function->params.count; i++)
        if (strcmp(name, function->params.items[i].text) == 0)
            return arena_printf(sema->arena,
                                "only 'each' sees the operand '%s'; keep it in a field", name);
    return NULL;
}
