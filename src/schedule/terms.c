// Builds the values of a rewritten graph, each once, so that reductions with the same keys share
// their sort and their counts.
#include "schedule/rewriting.h"

#include <math.h>
#include <string.h>

static bool lists_are_equal(const struct ir_axis_list *a, const struct ir_axis_list *b) {
    return a->count == b->count && !memcmp(a->axes, b->axes, (size_t)a->count);
}

static bool values_are_equal(const struct ir_value *a, const struct ir_value *b) {
    return a->kind == b->kind && a->type == b->type && a->axes == b->axes && a->op == b->op &&
           a->reduction == b->reduction && a->definition == b->definition &&
           a->target == b->target && a->bits == b->bits && a->param == b->param &&
           a->reversed == b->reversed && a->exclusive == b->exclusive && a->adds == b->adds &&
           lists_are_equal(&a->list, &b->list) && lists_are_equal(&a->into, &b->into) &&
           a->operand_count == b->operand_count &&
           !memcmp(a->operands, b->operands, (size_t)a->operand_count * sizeof(struct ir_value *));
}

static struct ir_value **slot_of(const struct rewriting *r, const struct ir_value *value) {
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = (value->kind | value->op << 8 | (uint64_t)value->param << 16) * golden_ratio;
    hash = (hash ^ value->bits ^ value->bits >> 32) * golden_ratio;
    for (int i = 0; i < value->operand_count; i++)
        hash = (hash + (uint64_t)value->operands[i]->id) * golden_ratio;
    for (size_t at = hash >> 32;; at++) {
        struct ir_value **slot = &r->table[at & (r->capacity - 1)];
        if (!*slot || values_are_equal(*slot, value))
            return slot;
    }
}

struct ir_value *make_value(struct rewriting *r, struct ir_value value) {
    if (2 * (size_t)r->graph.values.count >= r->capacity) {
        r->capacity = r->capacity ? 4 * r->capacity : 512;
        r->table = ARENA_ARRAY(r->arena, struct ir_value *, r->capacity);
        for (int id = 0; id < r->graph.values.count; id++)
            *slot_of(r, r->graph.values.items[id]) = r->graph.values.items[id];
    }
    value.span = r->span;
    struct ir_value **slot = slot_of(r, &value);
    if (!*slot)
        *slot = ir_append(r->arena, &r->graph, &value);
    return *slot;
}

static struct ir_value *make_derived(struct rewriting *r, struct ir_value value) {
    bool has_tensor = ir_names_a_tensor(&value);
    value.axes =
        ir_derived_axes(&value, has_tensor ? r->scratch->signature.params[value.param].axes : 0);
    return make_value(r, value);
}

struct ir_value *make_plainly(struct rewriting *r, struct ir_value value) {
    struct ir_value plain = value;
    if (!ir_position_count(&value))
        return make_derived(r, value);
    plain.list.count = plain.operand_count = 0;
    OG_EACH_BIT (axis, ir_axis_set(&value.list)) {
        int at = 0;
        while (value.list.axes[at] != axis)
            at++;
        if (value.operands[at] != make_index(r, ir_one_axis(axis))) {
            plain.list.axes[plain.list.count++] = (int8_t)axis;
            plain.operands[plain.operand_count++] = value.operands[at];
        }
    }
    if (value.kind == IR_GATHER)
        plain.operands[plain.operand_count++] = ir_gathered(&value);
    return value.kind == IR_GATHER && !plain.list.count ? plain.operands[0]
                                                        : make_derived(r, plain);
}

// ---- Arithmetic

struct ir_value *make_integer(struct rewriting *r, opgen_type type, int64_t number) {
    return make_value(r, (struct ir_value){.kind = IR_CONSTANT,
                                           .type = type,
                                           .bits = (uint64_t)number & og_type_mask(type)});
}

struct ir_value *make_real(struct rewriting *r, opgen_type type, double number) {
    return make_integer(r, type, (int64_t)og_bits_from_double(type, number));
}

static struct ir_value *make_operator(struct rewriting *r, enum og_operator op, struct ir_value *a,
                                      struct ir_value *b, struct ir_value *c) {
    struct ir_value value = {.kind = IR_OPERATOR, .op = op, .operands = {a, b, c}};
    value.operand_count = c ? 3 : b ? 2 : 1;
    value.type = og_operator_result(op, ir_operand_type(&value));
    return make_derived(r, value);
}

struct ir_value *make_unary(struct rewriting *r, enum og_operator op, struct ir_value *a) {
    return make_operator(r, op, a, NULL, NULL);
}

struct ir_value *make_binary(struct rewriting *r, enum og_operator op, struct ir_value *a,
                             struct ir_value *b) {
    return make_operator(r, op, a, b, NULL);
}

struct ir_value *make_with(struct rewriting *r, enum og_operator op, struct ir_value *a,
                           int64_t b) {
    return make_binary(r, op, a,
                       og_type_is_float(a->type) ? make_real(r, a->type, (double)b)
                                                 : make_integer(r, a->type, b));
}

struct ir_value *make_select(struct rewriting *r, struct ir_value *condition, struct ir_value *a,
                             struct ir_value *b) {
    return make_operator(r, OG_SELECT, condition, a, b);
}

struct ir_value *make_masked(struct rewriting *r, struct ir_value *condition,
                             struct ir_value *position) {
    return make_select(r, condition, position, make_integer(r, position->type, -1));
}

static struct ir_value *make_conversion(struct rewriting *r, enum og_operator op, opgen_type type,
                                        struct ir_value *a) {
    struct ir_value value = {.kind = IR_OPERATOR, .op = op, .operand_count = 1, .operands = {a}};
    value.type = value.target = type;
    return a->type == type ? a : make_derived(r, value);
}

struct ir_value *make_cast(struct rewriting *r, opgen_type type, struct ir_value *a) {
    return make_conversion(r, OG_CAST, type, a);
}

struct ir_value *make_bitcast(struct rewriting *r, opgen_type type, struct ir_value *a) {
    return make_conversion(r, OG_BITCAST, type, a);
}

struct ir_value *make_identity(struct rewriting *r, enum ir_reduction kind, opgen_type type) {
    if (kind == IR_MIN || kind == IR_ARGMIN)
        return make_real(r, type, INFINITY);
    if (kind == IR_MAX || kind == IR_ARGMAX || kind == IR_LOGSUMEXP)
        return make_real(r, type, -INFINITY);
    return make_real(r, type, kind == IR_PROD || kind == IR_ALL);
}

struct ir_value *make_reduction(struct rewriting *r, const struct reducer *reducer, int field,
                                struct ir_axis_list list) {
    struct ir_value value = {.kind = IR_REDUCE,
                             .type = reducer->fields[field]->type,
                             .operand_count = reducer->count,
                             .reduction = reducer->kind,
                             .definition = reducer->definition,
                             .param = field,
                             .list = list};
    memcpy(value.operands, reducer->fields, sizeof reducer->fields);
    return make_derived(r, value);
}

// ---- Axes

struct ir_axis_list listed(og_axis_set axes) {
    struct ir_axis_list list = {0};
    OG_EACH_BIT (axis, axes)
        list.axes[list.count++] = (int8_t)axis;
    return list;
}

struct ir_value *make_size(struct rewriting *r, og_axis_set axes) {
    return make_value(r,
                      (struct ir_value){.kind = IR_SIZE, .type = OPGEN_I64, .list = listed(axes)});
}

struct ir_value *make_index(struct rewriting *r, struct ir_axis_list list) {
    return make_derived(r, (struct ir_value){.kind = IR_INDEX, .type = OPGEN_I64, .list = list});
}

int scratch_axis(struct rewriting *r, struct og_scratch_axis extent) {
    struct scratch *scratch = r->scratch;
    int first = scratch->signature.axis_count - scratch->count;
    for (int i = 0; i < scratch->count; i++) {
        const struct og_scratch_axis *known = &scratch->extents[i];
        if (known->of == extent.of && known->at_most == extent.at_most &&
            known->shift == extent.shift)
            return first + i;
    }
    if (scratch->signature.axis_count == OG_MAX_AXES) {
        r->fault = "this needs axes for its own use, and the op has too many already: split it";
        return OG_MAX_AXES - 1;
    }
    scratch->axes[first + scratch->count] =
        (struct og_axis){arena_printf(r->arena, "(scratch %d)", scratch->count), .fixed = OG_NONE,
                         .ragged = !extent.of};
    scratch->extents[scratch->count++] = extent;
    return scratch->signature.axis_count++;
}

void add_condition(struct rewriting *r, struct og_condition condition) {
    for (int i = 0; i < r->conditions.count; i++) {
        const struct og_condition *known = &r->conditions.items[i];
        if (known->axes == condition.axes && known->bound == condition.bound &&
            known->shift == condition.shift)
            return;
    }
    VECTOR_PUSH(r->arena, r->conditions, condition);
}

// ---- Memory

struct ir_value *make_stored(struct rewriting *r, struct ir_value *value, og_axis_set axes) {
    if (ir_is_collective(value) && !(axes & ~value->axes))
        return value;
    return make_value(r, (struct ir_value){.kind = IR_KEYED,
                                           .type = value->type,
                                           .axes = value->axes | axes,
                                           .operand_count = 1,
                                           .operands = {value},
                                           .param = SCATTER_UNIQUE});
}

struct ir_value *make_kept(struct rewriting *r, struct ir_value *value) {
    return make_derived(r, (struct ir_value){.kind = IR_KEYED,
                                             .type = value->type,
                                             .operand_count = 1,
                                             .operands = {value},
                                             .param = SCATTER_NONE});
}

struct ir_value *make_scatter(struct rewriting *r, const struct keys *keys, enum scatter how,
                              enum ir_reduction kind, struct ir_value *value) {
    struct ir_value scatter = {.kind = IR_KEYED,
                               .type = value->type,
                               .operand_count = keys->into.count,
                               .reduction = kind,
                               .param = (int)how,
                               .list = keys->list,
                               .into = keys->into};
    memcpy(scatter.operands, keys->of, sizeof keys->of);
    scatter.operands[scatter.operand_count++] = value;
    if (how != SCATTER_UNIQUE)
        scatter.operands[scatter.operand_count++] = make_identity(r, kind, value->type);
    scatter.axes = ir_derived_axes(&scatter, 0);
    scatter.axes |= how == SCATTER_BINNED ? og_axis_bit(OG_PARTS_AXIS) : 0;
    return make_value(r, scatter);
}

struct ir_value *make_gather(struct rewriting *r, struct ir_value *value, struct ir_axis_list list,
                             struct ir_value *const *positions) {
    struct ir_value gather = {.kind = IR_GATHER, .type = value->type, .list = list};
    for (int i = 0; i < list.count; i++)
        gather.operands[gather.operand_count++] = make_cast(r, OPGEN_I64, positions[i]);
    gather.operands[gather.operand_count++] = make_stored(r, value, ir_axis_set(&list));
    return make_derived(r, gather);
}

// ---- A value at other positions

struct substitution {
    struct rewriting *r;
    og_axis_set axes;
    struct ir_value *positions[OG_MAX_AXES];
    struct ir_value **moved; // by id
};

static bool is_read(const struct ir_value *value) {
    return value->kind == IR_LOAD || value->kind == IR_GATHER;
}

// The operands that are computed anew.
static int moving_operands(const struct ir_value *value) {
    return value->kind == IR_OPERATOR ? value->operand_count : ir_position_count(value);
}

static struct ir_value *moved_index(const struct substitution *s, const struct ir_axis_list *list) {
    struct ir_value *index = NULL;
    for (int i = 0; i < list->count; i++) {
        int axis = (unsigned char)list->axes[i];
        struct ir_value *own =
            s->positions[axis] ? s->positions[axis] : make_index(s->r, ir_one_axis(axis));
        if (index)
            index = make_binary(s->r, OG_MUL, index, make_size(s->r, og_axis_bit(axis)));
        index = index ? make_binary(s->r, OG_ADD, index, own) : own;
    }
    return index;
}

static struct ir_value *moved_value(const struct substitution *s, struct ir_value *value) {
    if (value->kind == IR_INDEX)
        return moved_index(s, &value->list);
    struct ir_value copy = *value;
    if (ir_combines(value))
        copy = (struct ir_value){.kind = IR_GATHER,
                                 .type = value->type,
                                 .operand_count = 1,
                                 .operands = {make_stored(s->r, value, 0)}};
    for (int i = 0; i < moving_operands(value); i++)
        if (value->operands[i]->axes & s->axes)
            copy.operands[i] = s->moved[value->operands[i]->id];
    if (!is_read(&copy))
        return make_derived(s->r, copy);
    struct ir_value *source = copy.kind == IR_GATHER ? ir_gathered(&copy) : NULL;
    og_axis_set held = source ? source->axes : s->r->scratch->signature.params[copy.param].axes;
    og_axis_set natural = held & s->axes & ~ir_axis_set(&copy.list);
    OG_EACH_BIT (axis, natural) {
        copy.operands[copy.list.count] = s->positions[axis];
        copy.list.axes[copy.list.count++] = (int8_t)axis;
    }
    copy.operand_count = copy.list.count;
    if (source)
        copy.operands[copy.operand_count++] = source;
    return make_derived(s->r, copy);
}

void split_position(struct rewriting *r, struct ir_value *position, struct ir_axis_list list,
                    struct ir_value **positions) {
    for (int i = list.count - 1; i > 0; i--) {
        struct ir_value *size = make_size(r, og_axis_bit(list.axes[i]));
        positions[i] = make_binary(r, OG_REM, position, size);
        position = make_binary(r, OG_DIV, position, size);
    }
    positions[0] = position;
}

struct ir_value *make_at(struct rewriting *r, struct ir_value *value, struct ir_axis_list list,
                         struct ir_value *position) {
    struct substitution s = {r, ir_axis_set(&list), .moved = NULL};
    if (!(value->axes & s.axes))
        return value;
    struct ir_value *positions[OG_MAX_AXES];
    split_position(r, position, list, positions);
    for (int i = 0; i < list.count; i++)
        s.positions[list.axes[i]] = positions[i];
    s.moved = ARENA_ARRAY(r->arena, struct ir_value *, value->id + 1);
    s.moved[value->id] = value;
    for (int id = value->id; id >= 0; id--)
        for (int i = 0; s.moved[id] && i < moving_operands(s.moved[id]); i++)
            if (s.moved[id]->operands[i]->axes & s.axes)
                s.moved[s.moved[id]->operands[i]->id] = s.moved[id]->operands[i];
    for (int id = 0; id <= value->id; id++)
        s.moved[id] = s.moved[id] ? moved_value(&s, s.moved[id]) : NULL;
    return s.moved[value->id];
}
