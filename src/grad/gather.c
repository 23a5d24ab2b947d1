// The gradient of a read at positions, as a gather.
//
// The forward reads x[L = stride * index(O) + dilation * index(W) + offset]. For each element of x
// and each position in the window W, at most one O lands on that element, and a division finds it.
// So the gradient is the adjoint at that O, summed over W. It needs no scatter, and its work
// follows the window. O is called the pivot. Any other read takes a keyed sum.
#include "grad/gather.h"

#include "grad/affine.h"

// The gradient that comes through one affine piece of each position.
struct gather {
    struct gatherer *g;
    struct builder *b;
    const struct ir_value *read;
    og_axis_set open;          // the read's own axes, as against those that its tensor keeps
    og_axis_set settled;       // those of them whose indices have been solved for, or are summed
    struct positions moves;    // what stands for the index of an open axis
    struct positions landings; // the solved positions after those moves
    struct term slope;         // the guards and the sum, in the gradient's axes
};

static void set_position(struct positions *positions, int axis, struct ir_value *value) {
    positions->values[positions->list.count] = value;
    positions->list.axes[positions->list.count++] = (int8_t)axis;
}

static struct ir_value *moved(const struct gather *at, struct ir_value *value) {
    return build_at(at->g->sema, at->b, value, &at->moves, NULL);
}

static struct ir_value *extent_of(const struct gather *at, og_axis_set axes) {
    return build_size(at->b, OPGEN_I64, axes);
}

static void add_guard(struct gather *at, struct ir_value *condition, bool holds) {
    struct arena *arena = at->b->arena;
    at->slope = term_times(arena, at->slope, term_guard(arena, at->slope.type, condition, holds));
}

static struct ir_value *is_in_range(const struct gather *at, struct ir_value *position,
                                    og_axis_set axes) {
    struct builder *b = at->b;
    struct ir_value *low = build_binary(b, OG_LE, build_number(b, OPGEN_I64, 0), position);
    return build_binary(b, OG_AND, low, build_binary(b, OG_LT, position, extent_of(at, axes)));
}

int added_axis(struct gatherer *g, const char *name, struct ir_value *extent, og_axis_set taken) {
    for (int axis = 0; axis < OG_MAX_AXES; axis++)
        if (g->extents[axis] == extent && !(taken & og_axis_bit(axis)))
            return axis;
    struct span span = g->flow->builder->span;
    int axis = sema_add_axis(g->sema, (struct ast_name){name, span});
    if (axis == OG_NONE || !sema_give_extent(g->sema, axis, extent, span))
        return OG_NONE;
    g->extents[axis] = extent;
    return axis;
}

// The index along an added axis, over which the gradient is then summed.
static struct ir_value *new_index(struct gather *at, int like, struct ir_value *extent) {
    int axis = added_axis(at->g, at->g->sema->signature->axes[like].name, extent, at->slope.over);
    if (axis == OG_NONE)
        return build_index(at->b, like);
    at->slope.over |= og_axis_bit(axis);
    return build_index(at->b, axis);
}

// Sums over those of `axes` that are still open. One that the gradient has too gets another name.
static void sum_over(struct gather *at, og_axis_set axes) {
    for (axes &= at->open & ~at->settled, at->settled |= axes; axes;) {
        int axis = og_take_lowest(&axes);
        if (ir_axis_set(&at->read->list) & og_axis_bit(axis))
            set_position(&at->moves, axis, new_index(at, axis, extent_of(at, og_axis_bit(axis))));
        else
            at->slope.over |= og_axis_bit(axis);
    }
}

// Makes `index`, which may run over several axes, equal `value`.
static void settle(struct gather *at, const struct ir_value *index, struct ir_value *value) {
    for (int i = index->list.count - 1; i >= 0; i--) {
        int axis = (unsigned char)index->list.axes[i];
        struct ir_value *extent = i ? extent_of(at, og_axis_bit(axis)) : NULL;
        set_position(&at->moves, axis, i ? build_binary(at->b, OG_REM, value, extent) : value);
        value = i ? build_binary(at->b, OG_DIV, value, extent) : value;
    }
    at->settled |= ir_axis_set(&index->list);
}

static bool is_unit(const struct ir_value *coefficient) {
    return is_integer(coefficient, 1) || is_integer(coefficient, -1);
}

// Whether scalars and constants alone give an axis its extent, as they do a window.
static bool is_window(const struct og_signature *signature, int axis) {
    const struct og_formula *extent = &signature->axes[axis].extent;
    bool window = signature->axes[axis].fixed != OG_NONE || extent->term_count;
    for (int i = 0; i < extent->term_count; i++)
        window &= extent->terms[i].kind != OG_TERM_SIZE;
    return window;
}

// Any term gives the right gradient as the pivot, and the longest gives the least work. That is
// likely one that the outputs have. 0 for a term that cannot be solved for.
static int rank_of(const struct gather *at, const struct affine_piece *piece, int term) {
    const struct og_signature *signature = at->g->sema->signature;
    og_axis_set axes = axes_of_term(piece->terms.items[term]);
    bool solvable = !(axes & at->settled), window = true;
    for (int i = 0; i < piece->terms.count; i++)
        solvable &= i == term || !(axes_of_term(piece->terms.items[i]) & axes);
    for (og_axis_set rest = axes; rest;) {
        int axis = og_take_lowest(&rest);
        solvable &= !signature->axes[axis].group;
        window &= is_window(signature, axis);
    }
    if (!solvable)
        return 0;
    return 1 + 4 * !!(axes & at->g->outputs) + 2 * !window +
           !is_unit(piece->terms.items[term].coefficient);
}

static int best_term(const struct gather *at, const struct affine_piece *piece, int excluded) {
    int best = OG_NONE, most = 0;
    for (int i = 0; i < piece->terms.count; i++) {
        int rank = i == excluded ? 0 : rank_of(at, piece, i);
        if (rank > most) {
            best = i;
            most = rank;
        }
    }
    return best;
}

// Has the host refuse a call in which `holds` is false, unless nothing is read.
static void require(const struct gather *at, struct ir_value *holds, const char *fault,
                    og_axis_set along) {
    struct builder *b = at->b;
    struct sema *sema = at->g->sema;
    struct og_signature *signature = sema->signature;
    og_axis_set dense = at->read->axes & ~og_ragged_axes(signature);
    if (dense)
        holds = build_binary(b, OG_OR, holds, build_with_number(b, OG_EQ, extent_of(at, dense), 0));
    for (int i = 0; i < at->g->required.count; i++)
        if (at->g->required.items[i] == holds)
            return;
    VECTOR_PUSH(b->arena, at->g->required, holds);
    struct og_requirement *all =
        ARENA_ARRAY(sema->arena, struct og_requirement, signature->requirement_count + 1);
    for (int i = 0; i < signature->requirement_count; i++)
        all[i] = signature->requirements[i];
    signature->requirements = all;
    struct og_requirement *added = &all[signature->requirement_count++];
    added->message =
        arena_printf(sema->arena, "'%s' has no gradient with %s along %s",
                     name_of_read(signature, at->read), fault, sema_axis_names(sema, along));
    sema_formula(sema, holds, &added->condition);
}

// How many bits the scalars in a coefficient can give it.
static int bits_from_scalars(const struct ir_value *value) {
    if (value->kind == IR_SCALAR)
        return og_type_is_float(value->type) ? 64 : 8 * og_type_size(value->type);
    int bits = ir_is_operator(value, OG_SHL) && value->operands[1]->kind != IR_CONSTANT ? 64 : 0;
    for (int i = 0; i < value->operand_count; i++) {
        int part = bits_from_scalars(value->operands[i]);
        bits = ir_is_operator(value, OG_MUL) ? bits + part : bits > part ? bits : part;
    }
    return bits;
}

// A division cannot undo a product that has wrapped. No tensor is long enough for that to happen
// with a stride of 32 bits.
static void require_no_wrap(const struct gather *at, struct affine_term pivot) {
    struct builder *b = at->b;
    if (bits_from_scalars(pivot.coefficient) <= 32)
        return;
    struct ir_value *reach = build_unary(b, OG_ABS, build_cast(b, OPGEN_F64, pivot.coefficient));
    struct ir_value *length = ir_is_ragged_index(pivot.index)
                                  ? build_number(b, OPGEN_F64, 0x1p30)
                                  : build_size(b, OPGEN_F64, axes_of_term(pivot));
    reach = build_binary(b, OG_MUL, reach, build_with_number(b, OG_SUB, length, 1));
    require(at, build_with_number(b, OG_LT, reach, 0x1p62), "a stride that overflows",
            axes_of_term(pivot));
}

// With a stride or a divisor of 0, every position of the pivot would land on one element.
static void require_solvable(const struct gather *at, struct affine_term pivot) {
    struct builder *b = at->b;
    og_axis_set axes = axes_of_term(pivot);
    if (pivot.coefficient->kind != IR_CONSTANT) {
        struct ir_value *moves = build_with_number(b, OG_NE, pivot.coefficient, 0);
        if (!ir_is_ragged_index(pivot.index))
            moves =
                build_binary(b, OG_OR, moves, build_with_number(b, OG_LE, extent_of(at, axes), 1));
        require(at, moves, "a stride of 0", axes);
        require_no_wrap(at, pivot);
    }
    if (pivot.divisor && pivot.divisor->kind != IR_CONSTANT)
        require(at, build_binary(b, OG_LT, build_number(b, OPGEN_I64, 0), pivot.divisor),
                "a divisor below 1", axes);
}

// The pivot's index, if stride * pivot = target.
struct quotient {
    struct ir_value *value, *exact;
};

static struct quotient divide(struct builder *b, struct ir_value *target, struct ir_value *stride) {
    struct quotient quotient = {build_integer(b, OG_DIV, target, stride), NULL};
    if (!is_unit(stride))
        quotient.exact = build_with_number(b, OG_EQ, build_binary(b, OG_REM, target, stride), 0);
    return quotient;
}

// Rounded up, in a way that no step can overflow. An extent of 0 may give 1.
static struct ir_value *steps_within(struct builder *b, struct ir_value *extent,
                                     struct ir_value *step) {
    struct ir_value *one = build_number(b, OPGEN_I64, 1);
    if (step == one)
        return extent;
    struct ir_value *last = build_integer(b, OG_SUB, extent, one);
    return build_integer(b, OG_ADD, build_integer(b, OG_DIV, last, step), one);
}

static struct ir_value *either(struct builder *b, struct ir_value *condition, struct ir_value *x,
                               struct ir_value *y) {
    return condition ? build_select(b, condition, x, y) : x;
}

// Whether the constants among a stride and a dilation allow what skip_through() is for.
static bool may_skip(struct affine_term pivot, struct affine_term window) {
    return !pivot.divisor && !window.divisor && !ir_is_ragged_index(window.index) &&
           (pivot.coefficient->kind != IR_CONSTANT || (int64_t)pivot.coefficient->bits > 1) &&
           (window.coefficient->kind != IR_CONSTANT || is_integer(window.coefficient, 1));
}

// Solves stride * pivot + dilation * window = target. With a dilation of 1, only every stride-th
// position of the window can divide evenly, and the sum skips the others.
static struct quotient skip_through(struct gather *at, struct affine_term pivot,
                                    struct affine_term window, struct ir_value *target) {
    struct builder *b = at->b;
    struct ir_value *stride = pivot.coefficient, *one = build_number(b, OPGEN_I64, 1),
                    *skips = NULL;
    if (stride->kind != IR_CONSTANT)
        skips = build_binary(b, OG_LE, one, stride);
    if (window.coefficient != one) {
        struct ir_value *dense = build_binary(b, OG_EQ, window.coefficient, one);
        skips = skips ? build_binary(b, OG_AND, skips, dense) : dense;
    }
    struct ir_value *step = either(b, skips, stride, one),
                    *extent = extent_of(at, axes_of_term(window));
    struct ir_value *turn =
        new_index(at, (unsigned char)window.index->list.axes[0], steps_within(b, extent, step));

    struct ir_value *place = build_binary(b, OG_REM, target, stride);
    place = build_binary(b, OG_ADD, place, build_binary(b, OG_MUL, turn, stride));
    struct ir_value *back = build_binary(b, OG_SUB, build_binary(b, OG_DIV, target, stride), turn);
    struct ir_value *inside = is_in_range(at, place, axes_of_term(window));
    struct ir_value *passed = build_integer(b, OG_MUL, turn, window.coefficient);
    struct quotient plain = divide(b, build_integer(b, OG_SUB, target, passed), stride);
    settle(at, window.index, either(b, skips, place, turn));
    plain.value = either(b, skips, back, plain.value);
    plain.exact = either(b, skips, inside, plain.exact);
    return plain;
}

// If the tensor is read at the remainder of this quotient too, the index along that axis; or NULL.
static struct ir_value *known_remainder(const struct gather *at, const struct ir_value *quotient) {
    for (int i = 0; i < at->read->list.count; i++) {
        const struct ir_value *other = primal_value(at->g->flow, at->read->operands[i]);
        if (ir_is_operator(other, OG_REM) && other->operands[0] == quotient->operands[0] &&
            other->operands[1] == quotient->operands[1])
            return build_index(at->b, (unsigned char)at->read->list.axes[i]);
    }
    return NULL;
}

// The indices at which the term's quotient or remainder may be `value`, along a new axis.
static struct ir_value *undivided(struct gather *at, struct affine_term term,
                                  struct ir_value *value) {
    struct builder *b = at->b;
    struct ir_value *divisor = term.divisor;
    struct ir_value *less = build_integer(b, OG_SUB, divisor, build_number(b, OPGEN_I64, 1));
    int like = (unsigned char)term.index->list.axes[0];
    if (term.variable->op == OG_REM) {
        struct ir_value *extent = extent_of(at, axes_of_term(term));
        struct ir_value *lap = new_index(at, like, steps_within(b, extent, divisor));
        value = build_binary(b, OG_REM, build_integer(b, OG_SUB, value, term.shift), divisor);
        value = build_select(b, build_with_number(b, OG_LT, value, 0),
                             build_binary(b, OG_ADD, value, divisor), value);
        return build_binary(b, OG_ADD, value, build_binary(b, OG_MUL, lap, divisor));
    }
    struct ir_value *start = build_integer(b, OG_MUL, value, divisor);
    start = build_integer(b, OG_SUB, start, term.shift);
    struct ir_value *remainder = known_remainder(at, term.variable);
    if (!remainder && term.shift->kind == IR_CONSTANT && (int64_t)term.shift->bits >= 0)
        remainder = new_index(at, like, divisor);
    if (!remainder) { // it is negative if the dividend is
        remainder = new_index(at, like, build_integer(b, OG_ADD, divisor, less));
        start = build_integer(b, OG_SUB, start, less);
    }
    return build_binary(b, OG_ADD, start, remainder);
}

// Finds the pivot's index at which `piece` is the index along `axis`.
static void solve(struct gather *at, const struct affine_piece *piece, int pivot, int axis) {
    struct builder *b = at->b;
    const struct affine_term *terms = piece->terms.items;
    int window = best_term(at, piece, pivot);
    if (window != OG_NONE && !may_skip(terms[pivot], terms[window]))
        window = OG_NONE;
    struct ir_value *target = build_integer(b, OG_SUB, build_index(b, axis), piece->offset);
    for (int i = 0; i < piece->terms.count; i++) {
        if (i == pivot || i == window)
            continue;
        sum_over(at, axes_of_term(terms[i]));
        struct ir_value *part =
            build_integer(b, OG_MUL, moved(at, terms[i].variable), terms[i].coefficient);
        target = build_integer(b, OG_SUB, target, part);
    }
    require_solvable(at, terms[pivot]);
    struct quotient found = window == OG_NONE
                                ? divide(b, target, terms[pivot].coefficient)
                                : skip_through(at, terms[pivot], terms[window], target);
    struct affine_term term = terms[pivot];
    struct ir_value *index = term.divisor ? undivided(at, term, found.value) : found.value;
    struct ir_value *lands =
        ir_is_ragged_index(term.index)
            ? build_binary(b, OG_LE, build_number(b, OPGEN_I64, 0), index) // see bound_ragged()
            : is_in_range(at, index, axes_of_term(term));
    add_guard(at, found.exact ? build_binary(b, OG_AND, found.exact, lands) : lands, true);
    settle(at, term.index, index);
    if (term.divisor && (term.variable->op == OG_REM || !is_integer(term.shift, 0)))
        add_guard(at, build_binary(b, OG_EQ, moved(at, term.variable), found.value), true);
}

// Guards the gradient by `position` being the index along `axis`. If the axis has two positions,
// the guard for the second is the negation of that for the first. The gradients of two halves then
// become the branches of one choice.
static void test(struct gather *at, struct ir_value *position, int axis) {
    struct builder *b = at->b;
    bool second = at->g->sema->signature->axes[axis].fixed == 2 && is_integer(position, 1);
    position = second ? build_number(b, OPGEN_I64, 0) : moved(at, position);
    add_guard(at, build_binary(b, OG_EQ, build_index(b, axis), position), !second);
}

// The extent of a ragged axis may vary along other open axes, so it is known only once they are
// all settled. False if one that is summed over would depend on a pivot, which depends on it.
static bool bound_ragged(struct gather *at) {
    struct builder *b = at->b;
    og_axis_set ragged = at->open & og_ragged_axes(at->g->sema->signature);
    for (int i = 0; i < at->moves.list.count; i++) {
        og_axis_set axis = og_axis_bit(at->moves.list.axes[i]);
        if (axis & ragged)
            add_guard(at,
                      build_binary(b, OG_LT, at->moves.values[i], moved(at, extent_of(at, axis))),
                      true);
    }
    og_axis_set changed = ir_axis_set(&at->moves.list);
    for (og_axis_set summed = ragged & ~changed; summed;)
        if (extent_of(at, og_axis_bit(og_take_lowest(&summed)))->axes & changed)
            return false;
    return true;
}

// `pieces` has one for each position, or NULL for one that is not affine.
static bool place_positions(struct gather *at, const struct affine_piece *const pieces[]) {
    const struct ir_value *read = at->read;
    struct ir_value *tested[IR_MAX_POSITIONS] = {NULL};
    // Remainders come last, since the quotient beside one may settle it.
    for (int turn = 0; turn < 2 * read->list.count; turn++) {
        int i = turn % read->list.count;
        struct ir_value *position = primal_value(at->g->flow, read->operands[i]);
        if (ir_is_operator(position, OG_REM) != (turn >= read->list.count))
            continue;
        int pivot = pieces[i] ? best_term(at, pieces[i], OG_NONE) : OG_NONE;
        if (pivot == OG_NONE) {
            tested[i] = pieces[i] && pieces[i]->terms.count == 0 ? pieces[i]->offset : position;
            continue;
        }
        solve(at, pieces[i], pivot, (unsigned char)read->list.axes[i]);
        set_position(&at->landings, read->list.axes[i], position);
    }
    // To test a position along an axis that is still open would be to search that axis for each
    // element of the tensor.
    for (int i = 0; i < read->list.count; i++) {
        if (tested[i] && tested[i]->axes & at->open & ~at->settled)
            return false;
        if (tested[i])
            test(at, tested[i], (unsigned char)read->list.axes[i]);
    }
    sum_over(at, at->open);
    return bound_ragged(at);
}

// The position after the moves, or NULL if the same expression may also stand for another. That is
// so inside a reduction over one of its axes, unless the moves have that axis and so rename it.
static struct ir_value *landing_of(const struct gather *at, struct ir_value *position) {
    og_axis_set renamed = 0;
    for (int i = 0; i < at->moves.list.count; i++)
        if (position->axes & og_axis_bit(at->moves.list.axes[i]))
            renamed |= at->moves.values[i]->axes;
    struct ir_value *landing = moved(at, position);
    return landing->axes & ~renamed ? NULL : landing;
}

// Adds what comes through one choice of pieces.
static bool gather_pieces(struct gather at, const struct affine_piece *const pieces[],
                          polynomial adjoint, polynomial *total) {
    const struct flow *flow = at.g->flow;
    struct term where = term_number(at.read->type, 1);
    for (int i = 0; i < at.read->list.count; i++)
        where = pieces[i] ? term_times(at.b->arena, where, pieces[i]->where) : where;
    if (!place_positions(&at, pieces))
        return false;
    if (!at.open) {
        flow_add(flow, total, adjoint, term_times(at.b->arena, at.slope, where));
        return true;
    }
    polynomial chosen = {0}, owing = {0};
    flow_add(flow, &chosen, adjoint, where);
    if (chosen.count == 0)
        return true;
    for (int i = 0; i < at.landings.list.count; i++)
        at.landings.values[i] = landing_of(&at, at.landings.values[i]);
    struct ir_value *value = build_at(at.g->sema, at.b, polynomial_value(at.b, where.type, chosen),
                                      &at.moves, &at.landings);
    polynomial_add(at.b->arena, &owing,
                   term_times(at.b->arena, at.slope, term_of(at.b->arena, value)));
    flow_add(flow, total, sums_resolve(flow->sums, owing), term_number(where.type, 1));
    return true;
}

// False if a position is not affine. `total` is then spoilt.
static bool try_gather(struct gatherer *g, const struct ir_value *read, polynomial *total) {
    const struct flow *flow = g->flow;
    og_axis_set kept = axes_kept_by(g->sema->signature, read);
    struct gather at = {g, flow->builder, read, read->axes & ~kept,
                        .slope = term_number(read->type, 1)};
    affine_pieces all[IR_MAX_POSITIONS];
    int choices = 1;
    for (int i = 0; i < read->list.count; i++) {
        all[i] = affine_pieces_of(at.b, primal_value(flow, read->operands[i]), at.open);
        if (choices * all[i].count > MOST_PIECES)
            all[i].count = 0;
        choices *= all[i].count ? all[i].count : 1;
    }
    // A sum that is owed may be over the very axis that a position brings back.
    polynomial adjoint = flow->adjoints[read->id];
    adjoint = read->list.count ? sums_resolve(flow->sums, adjoint) : adjoint;
    for (int choice = 0; choice < choices; choice++) {
        const struct affine_piece *pieces[IR_MAX_POSITIONS] = {NULL};
        for (int i = 0, rest = choice; i < read->list.count; i++) {
            pieces[i] = all[i].count ? &all[i].items[rest % all[i].count] : NULL;
            rest /= all[i].count ? all[i].count : 1;
        }
        if (!gather_pieces(at, pieces, adjoint, total))
            return false;
    }
    return true;
}

void gather_adjoint(struct gatherer *g, const struct ir_value *read, polynomial *total) {
    struct og_signature *signature = g->sema->signature;
    int requirements = signature->requirement_count, required = g->required.count;
    polynomial attempt = polynomial_copy(g->flow->builder->arena, *total);
    if (try_gather(g, read, &attempt)) {
        *total = attempt;
        return;
    }
    signature->requirement_count = requirements;
    g->required.count = required;
    defer_scatter(g, read, total);
}
