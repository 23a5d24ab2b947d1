// Reads a computed value at positions, by copying the part of the graph that varies along their
// axes. The positions end up in the loads and the indices, so nothing is stored on the way.
//
// In `m = max(x over C); m[N = index(C)]`, the position varies along the very axis that the copy
// would reduce. The copy then reduces a twin of that axis instead, as in lambda calculus a bound
// variable is renamed so that it captures no free one. A ragged axis also gets a twin if its extent
// changes, since each has only one.
//
// A value whose results are made all together, as a scan's are, is not copied but gathered from.
// So is a reduction over a group, if the copy would need that group's twin or have a ragged axis.
#include "ir/graph.h"
#include "sema/sema.h"

struct substitution {
    struct sema *sema;
    struct span span;
    struct positions positions;
    og_axis_set axes;    // of the positions' list
    struct table copies; // by the original's id
    struct table inner;  // the substitutions that hold inside reductions
};

static struct ir_value *rewrite(struct substitution *s, struct ir_value *value);

static struct ir_value *ir_of(const struct value *value) {
    return value ? value->ir : NULL;
}

static void add_position(struct substitution *s, int axis, struct ir_value *position) {
    s->positions.values[s->positions.list.count] = position;
    s->positions.list.axes[s->positions.list.count++] = (int8_t)axis;
    s->axes |= og_axis_bit(axis);
}

static bool is_twin(const struct sema *sema, int twin, int axis) {
    const struct og_formula *extent = &sema->signature->axes[twin].extent;
    return extent->term_count == 1 && extent->terms[0].kind == OG_TERM_SIZE &&
           extent->terms[0].value == og_axis_bit(axis);
}

// An axis that has the extent of `axis`, and is none of `taken`. OG_NONE after an error.
static int find_twin(const struct substitution *s, int axis, og_axis_set taken) {
    struct sema *sema = s->sema;
    const struct og_axis *original = &sema->signature->axes[axis];
    for (int twin = 0; twin < sema->signature->axis_count; twin++)
        if (!(taken & og_axis_bit(twin)) && is_twin(sema, twin, axis))
            return twin;
    struct ir_axis_list list = ir_one_axis(axis);
    const struct value *size = sema_size(sema, &list, s->span);
    int twin = size ? sema_add_axis(sema, (struct ast_name){original->name, s->span}) : OG_NONE;
    return twin != OG_NONE && sema_give_extent(sema, twin, size->ir, s->span) ? twin : OG_NONE;
}

static struct ir_value *index_of_twin(struct substitution *s, int axis, og_axis_set taken) {
    struct sema *sema = s->sema;
    const struct og_axis *original = &sema->signature->axes[axis];
    if (!original->ragged) {
        int twin = find_twin(s, axis, taken);
        struct ir_axis_list list = ir_one_axis(twin);
        return twin == OG_NONE ? NULL : ir_of(sema_index(sema, &list, s->span));
    }
    struct ir_value *extent = rewrite(s, sema_ragged_extent(sema, axis));
    int twin = extent ? sema_add_axis(sema, (struct ast_name){original->name, s->span}) : OG_NONE;
    return twin == OG_NONE ? NULL : ir_of(sema_make_ragged(sema, twin, extent, s->span));
}

// What holds inside a reduction, and the axes that its copy reduces.
struct inside {
    struct substitution substitution;
    struct ir_axis_list list;
};

static struct inside *go_inside(const struct substitution *s, const struct ir_value *reduction) {
    struct inside *inside = ARENA_NEW(s->sema->arena, struct inside);
    struct substitution *inner = &inside->substitution;
    *inside = (struct inside){{s->sema, .span = s->span}, reduction->list};
    og_axis_set varying = 0;
    for (int i = 0; i < s->positions.list.count; i++) {
        if (reduction->axes & og_axis_bit(s->positions.list.axes[i])) {
            add_position(inner, s->positions.list.axes[i], s->positions.values[i]);
            varying |= s->positions.values[i]->axes;
        }
    }
    for (int i = 0; i < reduction->list.count; i++) {
        int axis = (unsigned char)reduction->list.axes[i];
        bool resized = s->sema->signature->axes[axis].ragged &&
                       sema_ragged_extent(s->sema, axis)->axes & inner->axes;
        if (!resized && !(varying & og_axis_bit(axis)))
            continue;
        struct ir_value *index =
            index_of_twin(inner, axis, varying | reduction->axes | ir_axis_set(&reduction->list));
        if (!index)
            return NULL;
        add_position(inner, axis, index);
        inside->list.axes[i] = index->list.axes[0];
    }
    return inside;
}

// The fields of one declared reduction must keep sharing their operands, and so their copies.
static struct inside *inside_of(struct substitution *s, const struct ir_value *reduction) {
    struct text key = {.arena = s->sema->arena};
    text_printf(&key, "%x", reduction->axes);
    for (int i = 0; i < reduction->list.count; i++)
        text_printf(&key, " %d", reduction->list.axes[i]);
    struct inside *inside = table_get(&s->inner, text_string(&key));
    if (!inside) {
        inside = go_inside(s, reduction);
        table_put(s->sema->arena, &s->inner, text_string(&key), inside);
    }
    return inside;
}

static bool place_load(const struct substitution *s, struct ir_value *load) {
    const struct og_param *tensor = &s->sema->signature->params[load->param];
    og_axis_set open = tensor->axes & ~ir_axis_set(&load->list);
    for (int i = 0; i < s->positions.list.count; i++) {
        if (!(open & og_axis_bit(s->positions.list.axes[i])))
            continue;
        if (load->list.count == IR_MAX_POSITIONS)
            return sema_error(s->sema, s->span, "this would read '%s' at more than %d positions",
                              tensor->name, IR_MAX_POSITIONS);
        load->list.axes[load->list.count++] = s->positions.list.axes[i];
        load->operands[load->operand_count++] = s->positions.values[i];
    }
    // A message about the read belongs where its positions were written.
    load->span = s->span;
    return true;
}

// `value` is collective, or a gather that has some positions already.
static struct ir_value *gather_from(struct substitution *s, struct ir_value *value) {
    struct ir_value *whole = value->kind == IR_GATHER ? ir_gathered(value) : value;
    struct ir_value gather = {.kind = IR_GATHER, .type = value->type, .span = s->span};
    if (value != whole)
        gather.list = value->list;
    for (int i = 0; i < gather.list.count; i++) {
        gather.operands[i] = rewrite(s, value->operands[i]);
        if (!gather.operands[i])
            return NULL;
    }
    og_axis_set open = whole->axes & ~ir_axis_set(&gather.list);
    for (int i = 0; i < s->positions.list.count; i++) {
        if (!(open & og_axis_bit(s->positions.list.axes[i])))
            continue;
        if (gather.list.count == IR_MAX_POSITIONS)
            return sema_error(s->sema, s->span, "this would read '%s' at more than %d positions",
                              ir_reduction_title(whole), IR_MAX_POSITIONS);
        gather.operands[gather.list.count] = s->positions.values[i];
        gather.list.axes[gather.list.count++] = s->positions.list.axes[i];
    }
    gather.operands[gather.list.count] = whole;
    gather.operand_count = gather.list.count + 1;
    return ir_of(sema_emit(s->sema, gather));
}

// A group has no twin, and no kernel reduces one for each position of a ragged axis.
static bool can_copy(const struct substitution *s, const struct ir_value *reduction) {
    og_axis_set groups = 0, varying = 0;
    for (int i = 0; i < reduction->list.count; i++)
        if (s->sema->signature->axes[reduction->list.axes[i]].group)
            groups |= og_axis_bit(reduction->list.axes[i]);
    for (int i = 0; i < s->positions.list.count; i++)
        if (reduction->axes & og_axis_bit(s->positions.list.axes[i]))
            varying |= s->positions.values[i]->axes;
    return !groups || !(varying & (groups | og_ragged_axes(s->sema->signature)));
}

static struct ir_value *copy_of(struct substitution *s, struct ir_value *value) {
    if (ir_is_collective(value) || value->kind == IR_GATHER)
        return gather_from(s, value);
    if (value->kind == IR_REDUCE && (s->positions.gathers || !can_copy(s, value))) {
        if (!(value->axes & og_ragged_axes(s->sema->signature)))
            return gather_from(s, value);
        return sema_error(s->sema, value->span,
                          "a value with a ragged axis cannot be reduced over a group of axes");
    }
    if (value->kind == IR_INDEX)
        return ir_of(sema_index_at(s->sema, &value->list, &s->positions, value->span));
    struct ir_value *copy = ARENA_NEW(s->sema->arena, struct ir_value);
    *copy = *value;
    if (value->kind == IR_REDUCE) {
        struct inside *inside = inside_of(s, value);
        if (!inside)
            return NULL;
        copy->list = inside->list;
        s = &inside->substitution;
    }
    for (int i = 0; i < value->operand_count; i++) {
        copy->operands[i] = rewrite(s, value->operands[i]);
        if (!copy->operands[i])
            return NULL;
    }
    return value->kind != IR_LOAD || place_load(s, copy) ? ir_of(sema_emit(s->sema, *copy)) : NULL;
}

static struct ir_value *rewrite(struct substitution *s, struct ir_value *value) {
    struct sema *sema = s->sema;
    if (!(value->axes & s->axes))
        return value;
    const char *key = arena_printf(sema->arena, "%d", value->id);
    struct ir_value *copy = table_get(&s->copies, key);
    if (copy)
        return copy;
    if (sema->depth == SEMA_MAX_DEPTH)
        return sema_error(sema, s->span,
                          "this value is over %d operations deep, too deep to read at a position",
                          SEMA_MAX_DEPTH);
    sema->depth++;
    copy = copy_of(s, value);
    sema->depth--;
    table_put(sema->arena, &s->copies, key, copy);
    return copy;
}

struct value *sema_substitute(struct sema *sema, struct ir_value *value,
                              const struct positions *positions, struct span span) {
    struct substitution s = {sema, span, *positions, .axes = ir_axis_set(&positions->list)};
    struct ir_value *copy = rewrite(&s, value);
    return copy ? sema_wrap(sema, copy) : NULL;
}
