// Checks `v[P = e else d]`: a value read at positions, and what it gives out of range.
#include "ir/graph.h"
#include "sema/sema.h"

static const char *subject_name(struct sema *sema, const struct ast_expr *selection) {
    const struct ast_expr *subject = selection->operands.items[0];
    return subject->kind == AST_NAME ? arena_printf(sema->arena, "'%s'", subject->name.text)
                                     : "this value";
}

bool sema_is_single_axis(struct sema *sema, struct ast_name name, const char *what) {
    const struct axis_name *named = table_get(&sema->scope->axes, name.text);
    if (named->list.count > 1 || sema->signature->axes[named->list.axes[0]].group)
        return sema_error(sema, name.span, "'%s' %s; only a single axis can %s", name.text,
                          named->list.count > 1 ? "stands for several axes" : "is a group", what);
    return true;
}

static bool check_axis(struct sema *sema, const struct ast_expr *selection,
                       const struct value *subject, struct ast_name name) {
    const struct axis_name *named = table_get(&sema->scope->axes, name.text);
    int axis = (unsigned char)named->list.axes[0];
    if (!(subject->axes & og_axis_bit(axis)))
        return sema_error(sema, name.span, "%s has no axis '%s'; it has %s",
                          subject_name(sema, selection), sema->signature->axes[axis].name,
                          subject->axes ? sema_axis_names(sema, subject->axes) : "none");
    return sema_is_single_axis(sema, name, "be read at a position");
}

struct ir_value *sema_position(struct sema *sema, const struct ast_expr *expr) {
    struct value *position = sema_expr(sema, expr);
    if (position && sema_is_float(position))
        return sema_error(sema, expr->span,
                          "a position is an integer; write i64(...) to truncate this float");
    position = sema_convert(sema, position, OPGEN_I64);
    return position ? position->ir : NULL;
}

static const struct positions *check_positions(struct sema *sema, const struct ast_expr *selection,
                                               const struct value *subject) {
    if (selection->axes.count > IR_MAX_POSITIONS)
        return sema_error(sema, selection->span, "a selection has at most %d positions",
                          IR_MAX_POSITIONS);
    struct positions *positions = ARENA_NEW(sema->arena, struct positions);
    bool has_axes = sema_axis_list(sema, &selection->axes, &positions->list) && subject;
    bool sound = has_axes;
    for (int i = 0; i < selection->axes.count; i++) {
        positions->values[i] = sema_position(sema, selection->operands.items[i + 1]);
        sound &= has_axes && check_axis(sema, selection, subject, selection->axes.items[i]) &&
                 positions->values[i];
    }
    return sound && sema_keeps_extents(sema, subject->axes, ir_axis_set(&positions->list),
                                       selection->span,
                                       "reduce it before reading the value at a position")
               ? positions
               : NULL;
}

static struct value *is_in_range(struct sema *sema, const struct positions *positions,
                                 struct span span) {
    struct value *all = NULL, *zero = sema_constant(sema, OPGEN_I64, 0, span);
    for (int i = 0; i < positions->list.count; i++) {
        struct ir_axis_list axis = ir_one_axis(positions->list.axes[i]);
        struct value *position = sema_wrap(sema, positions->values[i]);
        struct value *low = sema_operate(sema, zero, "<=", position, span);
        struct value *high = sema_operate(sema, position, "<", sema_size(sema, &axis, span), span);
        struct value *inside = sema_operate(sema, low, "&&", high, span);
        all = i == 0 ? inside : sema_operate(sema, all, "&&", inside, span);
    }
    return all;
}

// A load gives 0 out of range by itself, along those axes of its tensor that it still has.
static bool is_load_along(const struct sema *sema, const struct value *value, og_axis_set axes) {
    const struct ir_value *load = value->ir;
    return load && load->kind == IR_LOAD &&
           !(axes & ~(sema->signature->params[load->param].axes & ~ir_axis_set(&load->list)));
}

static struct value *read_at(struct sema *sema, struct value *subject,
                             const struct positions *positions, struct span span) {
    if (!subject->open)
        return sema_doubt(sema, sema_substitute(sema, subject->ir, positions, span),
                          subject->doubt);
    struct open_value open = {
        .is_float = subject->open->is_float, .positions = positions, .operands = {subject}};
    return sema_open(sema, open, 1, span);
}

struct value *sema_settle_selection(struct sema *sema, const struct value *value, opgen_type type) {
    struct value *subject = sema_convert(sema, value->open->operands[0], type);
    return subject ? read_at(sema, subject, value->open->positions, value->span) : NULL;
}

static void note_positions(struct sema *sema, const struct positions *positions, struct span span) {
    for (int i = 0; i < positions->list.count; i++)
        VECTOR_PUSH(sema->arena, sema->positions,
                    (struct written_position){positions->list.axes[i], positions->values[i], span});
}

struct value *sema_select(struct sema *sema, const struct ast_expr *selection) {
    const ast_exprs *operands = &selection->operands;
    struct span span = selection->span;
    struct value *subject = sema_expr(sema, operands->items[0]);
    const struct positions *positions = check_positions(sema, selection, subject);
    bool has_else = operands->count > selection->axes.count + 1;
    struct value *otherwise =
        has_else ? sema_expr(sema, operands->items[operands->count - 1]) : NULL;
    if (!positions || !subject)
        return NULL;
    struct value *inside = read_at(sema, subject, positions, span);
    if (!has_else) {
        if (sema->graph == sema->body)
            note_positions(sema, positions, span);
        if (is_load_along(sema, subject, ir_axis_set(&positions->list)))
            return inside;
        otherwise = subject->open ? sema_literal(sema, (struct literal){0}, span)
                                  : sema_constant(sema, subject->ir->type, 0, span);
    }
    return sema_choose(sema, is_in_range(sema, positions, span), inside, otherwise, span);
}

void sema_check_positions(struct sema *sema) {
    const struct ir_constant *constants = ir_constants(sema->arena, sema->graph);
    for (int i = 0; i < sema->positions.count; i++) {
        const struct written_position *written = &sema->positions.items[i];
        const struct og_axis *axis = &sema->signature->axes[written->axis];
        long long position = (long long)constants[written->value->id].bits;
        if (!constants[written->value->id].known)
            continue;
        if (position < 0)
            sema_error(sema, written->span,
                       "position %lld is outside '%s'; positions count from 0, and the last is "
                       "size(%s) - 1",
                       position, axis->name, axis->name);
        else if (axis->fixed != OG_NONE && position >= axis->fixed)
            sema_error(sema, written->span, "position %lld is outside '%s', whose extent is %lld",
                       position, axis->name, (long long)axis->fixed);
    }
}
