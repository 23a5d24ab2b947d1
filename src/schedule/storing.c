// A computed value that is read at a position is computed again there. Where a window reads it, and
// it has a window of its own, the two sizes multiply: the gradient of a 7x7 filter and a ReLU would
// take 2,401 taps for each element. This pass finds such values, and stores them once.
//
// A read leaves a choice, `0 <= p && p < size(P) ? v : other`. Whatever in `v` varies with `p` only
// through `p` itself can be computed at each `index(P)` instead, and then gathered at `p`.
#include "schedule/rewriting.h"

enum {
    LEAST_WORK = 300,   // for each result, in instructions, that repays a temporary
    READ_WORK = 3,      // of reading it instead
    MATH_WORK = 10,     // of a math function or a division
    WINDOW_EXTENT = 16, // where it is not fixed, as neighbours then share no work
    MOST_PASSES = 8,    // each of which stores the outermost values that are left
    MOST_STORED = 64,
    MOST_STEPS = 1 << 23, // for a whole op, which is left as it is from there on
};

// What a value is to the choice at hand.
struct part {
    og_axis_set read;   // the axes whose positions it depends on
    og_axis_set direct; // those along which it varies apart from that
    bool is_bound;      // it cannot be computed without those very positions
    bool is_used, is_stored, is_counted;
    struct ir_value *anywhere; // at every position of `read`
    struct ir_value *here;     // at the choice's own
};

struct storing {
    struct rewriting *r;
    const struct ir_graph *graph;
    struct ir_value **moved; // these three are by value id
    struct part *parts;
    bool *is_scattered; // a position that may skip most of its axis
    const struct ir_value *positions[OG_MAX_AXES];
    int first; // the least id among those
    int steps, stored;
};

static const struct og_signature *signature_of(const struct storing *s) {
    return &s->r->scratch->signature;
}

static og_axis_set unfixed_axes(const struct storing *s, og_axis_set axes) {
    OG_EACH_BIT (axis, axes)
        axes &= signature_of(s)->axes[axis].fixed == OG_NONE ? axes : ~og_axis_bit(axis);
    return axes;
}

static double likely_size(const struct storing *s, og_axis_set axes) {
    double size = 1;
    OG_EACH_BIT (axis, axes) {
        int64_t fixed = signature_of(s)->axes[axis].fixed;
        size *= fixed == OG_NONE ? WINDOW_EXTENT : (double)fixed;
    }
    return size;
}

// ---- Choices

// Notes the positions that the condition holds in range. False if there is no new one.
static bool add_positions(struct storing *s, const struct ir_value *condition, int depth) {
    if (!ir_is_operator(condition, OG_AND) || depth > IR_MAX_POSITIONS)
        return false;
    const struct ir_value *low = condition->operands[0], *high = condition->operands[1];
    if (!ir_is_operator(low, OG_LE) || !ir_is_operator(high, OG_LT)) {
        bool is_new = add_positions(s, low, depth + 1);
        return add_positions(s, high, depth + 1) || is_new;
    }
    const struct ir_value *position = low->operands[1], *size = high->operands[1];
    if (low->operands[0]->kind != IR_CONSTANT || low->operands[0]->bits ||
        high->operands[0] != position || size->kind != IR_SIZE || size->list.count != 1)
        return false;
    int axis = (unsigned char)size->list.axes[0];
    if (s->positions[axis] || signature_of(s)->axes[axis].group)
        return false;
    s->positions[axis] = position;
    s->first = position->id < s->first ? position->id : s->first;
    return true;
}

// The axis of which the value is the position, or OG_NONE.
static int axis_read_at(const struct storing *s, const struct ir_value *value) {
    for (int axis = 0; axis < signature_of(s)->axis_count; axis++)
        if (s->positions[axis] == value)
            return axis;
    return OG_NONE;
}

static og_axis_set position_axes_of(const struct storing *s, og_axis_set read) {
    og_axis_set axes = 0;
    OG_EACH_BIT (axis, read)
        axes |= s->positions[axis]->axes;
    return axes;
}

static struct part part_of(const struct storing *s, const struct ir_value *value) {
    return value->id < s->first ? (struct part){.direct = value->axes} : s->parts[value->id];
}

static struct part describe(const struct storing *s, const struct ir_value *value) {
    int axis = axis_read_at(s, value);
    if (axis != OG_NONE)
        return (struct part){.read = og_axis_bit(axis)};
    struct part part = {.direct = natural_axes(signature_of(s), value)};
    for (int i = 0; i < inner_operands(value); i++) {
        struct part theirs = part_of(s, value->operands[i]);
        part.read |= theirs.read;
        part.direct |= theirs.direct;
        part.is_bound |= theirs.is_bound;
    }
    // A reduction along a position's axes meets other positions, which need not be in range.
    og_axis_set removed = value->kind == IR_REDUCE ? ir_axis_set(&value->list) : 0;
    if (!part.read || removed & position_axes_of(s, part.read))
        return (struct part){.direct = value->axes};
    part.is_bound |= (part.read & part.direct) != 0;
    part.direct &= ~removed;
    return part;
}

// ---- What is worth storing

// How many positions of a window each result reads the value at. Where a position does not follow
// its own axis, one of those that it follows stands for that.
static double reads_of(const struct storing *s, struct part part) {
    og_axis_set window = 0;
    OG_EACH_BIT (axis, part.read) {
        og_axis_set axes = s->positions[axis]->axes, free = unfixed_axes(s, axes);
        if (!(axes & og_axis_bit(axis)) && (!free || s->is_scattered[s->positions[axis]->id]))
            return 0;
        window |= axes & og_axis_bit(axis) ? axes : axes & ~(free & -free);
    }
    return likely_size(s, window & ~part.read & ~part.direct);
}

// Positions are mostly shared between neighbours, and so are not counted.
static double own_work(const struct ir_value *value) {
    if (value->kind == IR_OPERATOR &&
        (value->op == OG_DIV || (int)value->op >= OG_FIRST_MATH_OPERATOR))
        return og_type_is_float(value->type) ? MATH_WORK : 0;
    return value->kind != IR_OPERATOR || ir_operand_type(value) != OPGEN_I64;
}

// That of computing it once. A part with fewer axes is judged by itself.
static double work_of(struct storing *s, const struct ir_value *whole) {
    og_axis_set axes = s->parts[whole->id].read | s->parts[whole->id].direct;
    double work = 0;
    s->steps += whole->id - s->first;
    s->parts[whole->id].is_counted = true;
    for (int id = whole->id; id >= s->first; id--) {
        const struct ir_value *value = s->graph->values.items[id];
        struct part *part = &s->parts[id];
        bool counts = part->is_counted && part->read && axis_read_at(s, value) == OG_NONE &&
                      !(axes & ~part->read & ~part->direct);
        part->is_counted = false;
        og_axis_set terms = value->kind == IR_REDUCE ? ir_axis_set(&value->list) : 0;
        work += counts ? own_work(value) * likely_size(s, (part->direct | terms) & ~axes) : 0;
        for (int i = 0; i < inner_operands(value) && counts; i++)
            s->parts[value->operands[i]->id].is_counted = value->operands[i]->id >= s->first;
    }
    return work;
}

// One cheap step from a single value. Storing that one instead serves its other uses too.
static bool is_cheap_step(const struct ir_value *value) {
    int varying = 0;
    for (int i = 0; i < value->operand_count; i++)
        varying += value->operands[i]->axes != 0;
    return value->kind == IR_OPERATOR && own_work(value) <= 1 && varying == 1;
}

static bool is_worth_storing(struct storing *s, const struct ir_value *value) {
    struct part part = s->parts[value->id];
    if (part.is_bound || is_cheap_step(value) || s->stored == MOST_STORED ||
        s->steps > MOST_STEPS || is_oversized(signature_of(s), part.read | part.direct))
        return false;
    // Otherwise a single thread would have to reduce it, in both places.
    if (value->kind == IR_REDUCE && value->is_compared &&
        unfixed_axes(s, ir_axis_set(&value->list)))
        return true;
    double reads = reads_of(s, part);
    return reads > 1 && reads * (work_of(s, value) - READ_WORK) >= LEAST_WORK;
}

// Marks the outermost values that are. False if there is none.
static bool choose_stored(struct storing *s, const struct ir_value *chosen) {
    int before = s->stored;
    s->steps += chosen->id - s->first;
    for (int id = s->first; id <= chosen->id; id++)
        s->parts[id] = describe(s, s->graph->values.items[id]);
    s->parts[chosen->id].is_used = true;
    for (int id = chosen->id; id >= s->first; id--) {
        const struct ir_value *value = s->graph->values.items[id];
        struct part *part = &s->parts[id];
        if (!part->is_used || !part->read || axis_read_at(s, value) != OG_NONE)
            continue;
        part->is_stored = is_worth_storing(s, value);
        s->stored += part->is_stored;
        for (int i = 0; i < inner_operands(value) && !part->is_stored; i++)
            s->parts[value->operands[i]->id].is_used = true;
    }
    return s->stored > before;
}

// ---- The new graph

static struct ir_value with_moved_operands(const struct storing *s, const struct ir_value *value) {
    struct ir_value copy = *value;
    for (int i = 0; i < copy.operand_count; i++)
        copy.operands[i] = s->moved[value->operands[i]->id];
    return copy;
}

static struct ir_value *make_anywhere(struct storing *s, const struct ir_value *value) {
    int axis = axis_read_at(s, value);
    if (axis != OG_NONE)
        return make_index(s->r, ir_one_axis(axis));
    struct ir_value copy = with_moved_operands(s, value);
    for (int i = 0; i < inner_operands(value); i++)
        if (part_of(s, value->operands[i]).read)
            copy.operands[i] = s->parts[value->operands[i]->id].anywhere;
    struct ir_value *anywhere = make_plainly(s->r, copy);
    return anywhere->kind == IR_REDUCE ? without_twins(s->r, anywhere, &s->steps) : anywhere;
}

static struct ir_value *make_here(struct storing *s, const struct ir_value *value) {
    struct part part = s->parts[value->id];
    if (part.is_stored) {
        struct ir_axis_list list = listed(part.read);
        struct ir_value *positions[OG_MAX_AXES];
        for (int i = 0; i < list.count; i++)
            positions[i] = s->moved[s->positions[list.axes[i]]->id];
        return make_gather(s->r, make_kept(s->r, part.anywhere), list, positions);
    }
    struct ir_value copy = with_moved_operands(s, value);
    for (int i = 0; i < inner_operands(value); i++)
        if (part_of(s, value->operands[i]).here)
            copy.operands[i] = s->parts[value->operands[i]->id].here;
    return make_value(s->r, copy);
}

// A read along several axes may leave one choice inside another.
static struct ir_value *move_choice(struct storing *s, const struct ir_value *choice) {
    const struct ir_value *nested[OG_MAX_AXES], *chosen = choice;
    int depth = 0;
    for (int axis = 0; axis < OG_MAX_AXES; axis++)
        s->positions[axis] = NULL;
    s->first = choice->id;
    for (; ir_is_operator(chosen, OG_SELECT) && add_positions(s, chosen->operands[0], 0);
         chosen = chosen->operands[1])
        nested[depth++] = chosen;
    if (!depth || chosen->id < s->first || s->steps > MOST_STEPS || !choose_stored(s, chosen))
        return NULL;
    for (int id = s->first; id <= chosen->id; id++) {
        const struct ir_value *value = s->graph->values.items[id];
        struct part *part = &s->parts[id];
        s->r->span = value->span;
        part->anywhere = part->read && !part->is_bound ? make_anywhere(s, value) : NULL;
        part->here = part->read && part->is_used ? make_here(s, value) : NULL;
    }
    struct ir_value *result = s->parts[chosen->id].here;
    while (depth--) {
        struct ir_value copy = with_moved_operands(s, nested[depth]);
        copy.operands[1] = result;
        result = make_value(s->r, copy);
    }
    return result;
}

static void move_value(struct storing *s, const struct ir_value *value) {
    bool *is_scattered = &s->is_scattered[value->id];
    *is_scattered =
        value->axes && value->kind != IR_INDEX &&
        (value->kind != IR_OPERATOR || (value->op == OG_MUL && unfixed_axes(s, value->axes)));
    for (int i = 0; i < value->operand_count; i++)
        *is_scattered |= s->is_scattered[value->operands[i]->id];
    struct ir_value *moved = move_choice(s, value);
    s->r->span = value->span;
    s->moved[value->id] = moved ? moved : make_value(s->r, with_moved_operands(s, value));
}

// The other uses of a stored value read it too, unless they are stored as well, and so can share
// its kernel.
static const struct ir_graph *read_stored(struct rewriting *r, const struct ir_graph *graph) {
    int count = graph->values.count;
    struct ir_value **moved = ARENA_ARRAY(r->arena, struct ir_value *, count);
    bool *is_stored = ARENA_ARRAY(r->arena, bool, count),
         *is_within = ARENA_ARRAY(r->arena, bool, count);
    for (int id = count - 1; id >= 0; id--) {
        const struct ir_value *value = graph->values.items[id];
        if (is_kept(value))
            is_within[id] = is_stored[value->operands[0]->id] = true;
        for (int i = 0; i < value->operand_count; i++)
            is_within[value->operands[i]->id] |= is_within[id];
    }
    for (int id = 0; id < count; id++) {
        struct ir_value copy = *graph->values.items[id];
        r->span = copy.span;
        for (int i = 0; i < copy.operand_count; i++) {
            int from = copy.operands[i]->id;
            copy.operands[i] =
                is_stored[from] && !is_within[id] ? make_kept(r, moved[from]) : moved[from];
        }
        moved[id] = make_value(r, copy);
    }
    copy_stores(r, graph, moved);
    r->graph = live_values(r->arena, &r->graph);
    return &r->graph;
}

static struct rewriting *new_rewriting(struct arena *arena, struct scratch *scratch) {
    struct rewriting *r = ARENA_NEW(arena, struct rewriting);
    r->arena = arena;
    r->scratch = scratch;
    return r;
}

const struct ir_graph *store_reused_values(struct arena *arena, struct scratch *scratch,
                                           const struct ir_graph *graph) {
    struct storing s = {.graph = graph};
    for (int pass = 0; pass < MOST_PASSES && !og_ragged_axes(&scratch->signature); pass++) {
        int count = s.graph->values.count, before = s.stored;
        s.r = new_rewriting(arena, scratch);
        s.moved = ARENA_ARRAY(arena, struct ir_value *, count);
        s.parts = ARENA_ARRAY(arena, struct part, count);
        s.is_scattered = ARENA_ARRAY(arena, bool, count);
        for (int id = 0; id < count; id++)
            move_value(&s, s.graph->values.items[id]);
        if (s.stored == before)
            break;
        copy_stores(s.r, s.graph, s.moved);
        s.r->graph = live_values(arena, &s.r->graph);
        s.graph = &s.r->graph;
    }
    return s.stored ? read_stored(new_rewriting(arena, scratch), s.graph) : graph;
}
