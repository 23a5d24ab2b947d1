#include "grad/affine.h"

struct analysis {
    struct builder *b;
    og_axis_set axes;
    int budget; // of values to visit, since a graph that shares values can be a huge tree
};

static affine_pieces pieces_of(struct analysis *a, struct ir_value *value);

// Whether the host can work the value out, as it must to test a stride or to size a window.
static bool is_uniform(struct analysis *a, const struct ir_value *value) {
    if (value->kind != IR_OPERATOR)
        return value->kind == IR_CONSTANT || value->kind == IR_SCALAR || value->kind == IR_SIZE;
    bool uniform = (int)value->op < OG_FIRST_MACHINE_OPERATOR && --a->budget > 0;
    for (int i = 0; i < value->operand_count && uniform; i++)
        uniform = is_uniform(a, value->operands[i]);
    return uniform;
}

static struct ir_value *integer(struct builder *b, int number) {
    return build_number(b, OPGEN_I64, number);
}

static void add_term(struct builder *b, struct affine_piece *piece, struct affine_term term) {
    for (int i = 0; i < piece->terms.count; i++) {
        struct affine_term *like = &piece->terms.items[i];
        if (like->variable != term.variable)
            continue;
        like->coefficient = build_integer(b, OG_ADD, like->coefficient, term.coefficient);
        if (is_integer(like->coefficient, 0))
            *like = piece->terms.items[--piece->terms.count];
        return;
    }
    VECTOR_PUSH(b->arena, piece->terms, term);
}

// Adds factor * piece.
static void accumulate(struct builder *b, struct affine_piece *sum, struct affine_piece piece,
                       struct ir_value *factor) {
    sum->where = term_times(b->arena, sum->where, piece.where);
    struct ir_value *offset = build_integer(b, OG_MUL, piece.offset, factor);
    sum->offset = build_integer(b, OG_ADD, sum->offset, offset);
    for (int i = 0; i < piece.terms.count && !is_integer(factor, 0); i++) {
        struct affine_term term = piece.terms.items[i];
        term.coefficient = build_integer(b, OG_MUL, term.coefficient, factor);
        add_term(b, sum, term);
    }
}

static struct affine_piece level(struct ir_value *offset) {
    return (struct affine_piece){term_number(OPGEN_I64, 1), .offset = offset};
}

static affine_pieces only(struct builder *b, struct affine_piece piece) {
    affine_pieces pieces = {0};
    VECTOR_PUSH(b->arena, pieces, piece);
    return pieces;
}

// x + factor * y
static affine_pieces combine(struct builder *b, affine_pieces x, affine_pieces y,
                             struct ir_value *factor) {
    affine_pieces sums = {0};
    for (int i = 0; i < x.count * y.count && x.count * y.count <= MOST_PIECES; i++) {
        struct affine_piece sum = level(integer(b, 0));
        accumulate(b, &sum, x.items[i / y.count], integer(b, 1));
        accumulate(b, &sum, y.items[i % y.count], factor);
        if (sum.where.coefficient != 0)
            VECTOR_PUSH(b->arena, sums, sum);
    }
    return sums;
}

static affine_pieces scaled(struct builder *b, affine_pieces x, struct ir_value *factor) {
    return combine(b, only(b, level(integer(b, 0))), x, factor);
}

// condition ? x : y
static affine_pieces choose(struct analysis *a, struct ir_value *condition, struct ir_value *x,
                            struct ir_value *y) {
    struct arena *arena = a->b->arena;
    affine_pieces chosen = {0};
    for (int side = 0; side < 2; side++) {
        affine_pieces pieces = pieces_of(a, side ? y : x);
        if (pieces.count == 0)
            return pieces;
        for (int i = 0; i < pieces.count; i++) {
            struct affine_piece piece = pieces.items[i];
            piece.where =
                term_times(arena, piece.where, term_guard(arena, OPGEN_I64, condition, !side));
            if (piece.where.coefficient != 0)
                VECTOR_PUSH(arena, chosen, piece);
        }
    }
    return chosen;
}

// (index + shift) / divisor, or the remainder, is a variable of its own.
static affine_pieces divided(struct analysis *a, struct ir_value *value) {
    struct builder *b = a->b;
    affine_pieces x = pieces_of(a, value->operands[0]);
    struct ir_value *divisor = value->operands[1];
    if (x.count != 1 || x.items[0].terms.count != 1 || !is_uniform(a, divisor) ||
        (divisor->kind == IR_CONSTANT && (int64_t)divisor->bits < 1))
        return (affine_pieces){0};
    struct affine_term term = x.items[0].terms.items[0];
    if (term.divisor || ir_is_ragged_index(term.index) || !is_integer(term.coefficient, 1))
        return (affine_pieces){0};
    term.shift = x.items[0].offset;
    term.divisor = divisor;
    term.variable =
        build_binary(b, value->op, build_integer(b, OG_ADD, term.index, term.shift), term.divisor);
    struct affine_piece piece = level(integer(b, 0));
    add_term(b, &piece, term);
    return only(b, piece);
}

// Every value here is an i64. A cast is not followed, since arithmetic in a narrower type may wrap.
static affine_pieces pieces_of_operator(struct analysis *a, struct ir_value *value) {
    struct builder *b = a->b;
    struct ir_value *const *x = value->operands;
    if (value->op == OG_NEG || value->op == OG_MUL) {
        int varying = !(x[0]->axes & a->axes);
        struct ir_value *factor = value->op == OG_NEG ? integer(b, -1) : x[1 - varying];
        if (!is_uniform(a, factor))
            return (affine_pieces){0};
        return scaled(b, pieces_of(a, x[varying]), factor);
    }
    if (value->op == OG_ADD || value->op == OG_SUB) {
        affine_pieces left = pieces_of(a, x[0]), right = pieces_of(a, x[1]);
        return combine(b, left, right, integer(b, value->op == OG_ADD ? 1 : -1));
    }
    if (value->op == OG_DIV || value->op == OG_REM)
        return divided(a, value);
    if (value->op == OG_SELECT)
        return choose(a, x[0], x[1], x[2]);
    if (value->op == OG_MIN || value->op == OG_MAX) {
        int first = value->op == OG_MAX;
        return choose(a, build_binary(b, OG_LT, x[0], x[1]), x[first], x[1 - first]);
    }
    if (value->op == OG_ABS) {
        struct ir_value *negative = build_with_number(b, OG_LT, x[0], 0);
        return choose(a, negative, build_unary(b, OG_NEG, x[0]), x[0]);
    }
    return (affine_pieces){0};
}

static affine_pieces pieces_of(struct analysis *a, struct ir_value *value) {
    struct builder *b = a->b;
    if (!(value->axes & a->axes))
        return only(b, level(value));
    if (value->kind == IR_OPERATOR && --a->budget > 0)
        return pieces_of_operator(a, value);
    if (value->kind != IR_INDEX || ir_axis_set(&value->list) & ~a->axes)
        return (affine_pieces){0};
    struct affine_piece piece = level(integer(b, 0));
    add_term(b, &piece, (struct affine_term){value, integer(b, 1), .index = value});
    return only(b, piece);
}

// A huge constant factor is that of a hash. Its product wraps, so a division cannot undo it.
static bool may_wrap(const struct affine_piece *piece) {
    enum { MOST_FACTOR = 1 << 20 };
    for (int i = 0; i < piece->terms.count; i++) {
        const struct ir_value *factor = piece->terms.items[i].coefficient;
        if (factor->kind == IR_CONSTANT && factor->bits + MOST_FACTOR > 2 * (uint64_t)MOST_FACTOR)
            return true;
    }
    return false;
}

affine_pieces affine_pieces_of(struct builder *b, struct ir_value *position, og_axis_set axes) {
    affine_pieces pieces = pieces_of(&(struct analysis){b, axes, .budget = 500}, position);
    for (int i = 0; i < pieces.count; i++)
        if (may_wrap(&pieces.items[i]))
            return (affine_pieces){0};
    return pieces;
}
