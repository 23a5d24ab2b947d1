// The arithmetic of positions. An i64 that provably fits is computed in 32 bits. Constants move to
// the outside of sums, so that the positions of neighbours differ by a number that can be read off.
#include "schedule/bounds.h"

#include <assert.h>

enum { MOST_SPLIT = 1 << 20, MOST_CONJUNCTS = 12, MOST_CLAMPS = 4 };

static int arity_of(enum og_operator op) {
    int arity = og_operator_arity(op);
    assert(arity >= 1 && arity <= 3);
    return arity;
}

// ---- Building

struct node *integer_node(struct body *body, int64_t number) {
    bool is_small = number >= INT32_MIN && number <= INT32_MAX;
    return constant_node(body, is_small ? OPGEN_I32 : OPGEN_I64, (uint64_t)number);
}

static struct node *typed_constant(struct body *body, opgen_type type, uint64_t bits) {
    return type == OPGEN_I64 ? integer_node(body, (int64_t)bits) : constant_node(body, type, bits);
}

static struct node *plain_cast(struct body *body, opgen_type target, struct node *node) {
    return intern(body, (struct node){NODE_OPERATOR, og_type_wide(target), OG_CAST, target,
                                      .input_count = 1, .inputs = &node});
}

struct node *as_type(struct body *body, opgen_type type, struct node *node) {
    if (node->type == type)
        return node;
    return is_constant(node) ? constant_node(body, type, (uint64_t)number_of(node))
                             : plain_cast(body, type, node);
}

struct node *cast_node(struct body *body, opgen_type target, struct node *node) {
    if (is_constant(node) && !og_type_is_float(node->type))
        return typed_constant(body, og_type_wide(target),
                              og_evaluate(OG_CAST, node->type, target, (uint64_t[3]){node->bits}));
    if (target == OPGEN_I64 && node->type == OPGEN_BOOL)
        target = OPGEN_I32;
    if (is_signed_word(target) && (node->type == OPGEN_I32 || node->type == target))
        return node;
    return plain_cast(body, target, node);
}

struct affine split_constant(struct node *node) {
    if (is_constant(node))
        return (struct affine){NULL, number_of(node)};
    // The sum of two i32 that may wrap is not the sum of the two as i64.
    if (is_operator(node, OG_ADD) && is_constant(node->inputs[1]) &&
        (node->type == OPGEN_I64 || is_bounded(node)) && node->inputs[1]->bound.offset < MOST_SPLIT)
        return (struct affine){node->inputs[0], number_of(node->inputs[1])};
    return (struct affine){node, 0};
}

static bool can_narrow(const struct body *body, enum og_operator op, int arity,
                       struct node *const *x) {
    for (int i = op == OG_SELECT; i < arity; i++)
        if (x[i]->type != OPGEN_I32)
            return false;
    if (op == OG_ADD || op == OG_SUB || op == OG_MUL || op == OG_NEG || op == OG_ABS ||
        op == OG_DIV)
        return result_fits(body, op, x);
    return op != OG_SHL && (int)op < OG_FIRST_MACHINE_OPERATOR;
}

static opgen_type unsigned_like(opgen_type type) {
    return type == OPGEN_I32 ? OPGEN_U32 : OPGEN_U64;
}

static struct node *plain_operator(struct body *body, enum og_operator op, opgen_type type,
                                   struct node *const *inputs, bool coarse) {
    struct node *x[3];
    int arity = arity_of(op), first = op == OG_SELECT || og_operator_takes_format(op);
    if (type == OPGEN_I64 && can_narrow(body, op, arity, inputs))
        type = OPGEN_I32;
    for (int i = 0; i < arity && i < COUNT_OF(x); i++)
        x[i] = i >= first && type == OPGEN_I64 ? as_type(body, type, inputs[i]) : inputs[i];
    struct node node = {NODE_OPERATOR,    og_operator_result(op, type), op,
                        .coarse = coarse, .input_count = arity,         .inputs = x};
    if (arity == 2 && (op == OG_DIV || op == OG_REM || op == OG_LT) && is_signed_word(type) &&
        x[0]->nonnegative && x[1]->nonnegative)
        node.target = unsigned_like(type);
    return intern(body, node);
}

static struct node *binary(struct body *body, enum og_operator op, opgen_type type, struct node *a,
                           struct node *b) {
    assert(arity_of(op) == 1 + !!b);
    return plain_operator(body, op, type, (struct node *[]){a, b, NULL}, false);
}

static struct node *plus(struct body *body, opgen_type type, struct node *base, uint64_t constant) {
    struct node *addend = typed_constant(body, type, constant);
    return !base ? addend : !addend->bits ? base : binary(body, OG_ADD, type, base, addend);
}

static struct node *sum(struct body *body, enum og_operator op, opgen_type type, struct affine a,
                        struct affine b) {
    struct node *base = a.base;
    if (op == OG_SUB && a.base == b.base)
        base = NULL;
    else if (a.base && b.base)
        base = binary(body, op, type, a.base, b.base);
    else if (b.base)
        base = op == OG_ADD ? b.base : binary(body, OG_NEG, type, b.base, NULL);
    uint64_t addend = (uint64_t)b.constant;
    return plus(body, type, base, (uint64_t)a.constant + (op == OG_ADD ? addend : -addend));
}

static struct node *product(struct body *body, opgen_type type, struct affine a,
                            struct node *factor) {
    int64_t number = number_of(factor);
    struct node *base = !number       ? NULL
                        : number == 1 ? a.base
                                      : binary(body, OG_MUL, type, a.base, factor);
    return plus(body, type, base, (uint64_t)a.constant * (uint64_t)number);
}

// Low bits that the constant alone sets cannot carry into the base's.
static struct node *quotient(struct body *body, enum og_operator op, opgen_type type,
                             struct affine a, struct node *divisor) {
    int64_t number = number_of(divisor);
    if (!a.base || !a.base->nonnegative || !is_bounded(a.base) || a.constant < 0 || number <= 0 ||
        number & (number - 1))
        return NULL;
    int64_t grain = (int64_t)1 << a.base->zeros;
    if (number <= grain && op == OG_REM)
        return plus(body, type, NULL, (uint64_t)(a.constant % number));
    if (number <= grain)
        return plus(body, type, number > 1 ? binary(body, op, type, a.base, divisor) : a.base,
                    (uint64_t)(a.constant / number));
    int64_t low = a.constant % grain;
    struct node *rounded = plus(body, type, a.base, (uint64_t)(a.constant - low));
    return plus(body, type, binary(body, op, type, rounded, divisor),
                op == OG_REM ? (uint64_t)low : 0);
}

struct node *unwidened(struct node *node) {
    return is_operator(node, OG_CAST) && node->inputs[0]->type == OPGEN_I32 &&
                   node->type == OPGEN_I64
               ? node->inputs[0]
               : node;
}

// An i64 that is clamped between 0 and an i32 is an i32 itself. Gives that, or NULL.
static struct node *narrow_clamp(struct body *body, enum og_operator op, struct node *wide,
                                 struct node *limit) {
    if (wide->type != OPGEN_I64 || limit->type != OPGEN_I32)
        return NULL;
    struct node *zero = integer_node(body, 0), *narrow = NULL, *ceiling = limit;
    if (op == OG_MIN && wide->nonnegative) {
        bool saturates = is_operator(wide, OG_CAST) && og_type_is_float(wide->inputs[0]->type);
        narrow = plain_cast(body, OPGEN_I32,
                            saturates ? wide->inputs[0] : binary(body, op, OPGEN_I64, wide, limit));
    } else if (op == OG_MAX && limit == zero && is_operator(wide, OG_MIN)) {
        ceiling = unwidened(wide->inputs[unwidened(wide->inputs[1])->type == OPGEN_I32]);
        narrow = ceiling->type == OPGEN_I32
                     ? plain_cast(body, OPGEN_I32, binary(body, op, OPGEN_I64, wide, zero))
                     : NULL;
    }
    if (!narrow)
        return NULL;
    // These change nothing, but tell what is known of the result.
    narrow = narrow->nonnegative ? narrow : binary(body, OG_MAX, OPGEN_I32, narrow, zero);
    narrow = binary(body, OG_MIN, OPGEN_I32, narrow, ceiling);
    return op == OG_MAX && !narrow->nonnegative ? binary(body, OG_MAX, OPGEN_I32, narrow, zero)
                                                : narrow;
}

// Whether a position is a row's label. The label narrows once, to -1 if it can be no position. NULL
// for any other comparison.
static struct node *narrow_equality(struct body *body, enum og_operator op, struct node *label,
                                    struct node *position) {
    if (label->type != OPGEN_I64 || position->type != OPGEN_I32 || !position->nonnegative ||
        label->level > PER_ROW || position->level != PER_ELEMENT)
        return NULL;
    struct node *choice[] = {inside_node(body, label, integer_node(body, (int64_t)1 << 31)),
                             plain_cast(body, OPGEN_I32, label), integer_node(body, -1)};
    return binary(body, op, OPGEN_I32, plain_operator(body, OG_SELECT, OPGEN_I32, choice, false),
                  position);
}

static struct node *simpler_integer(struct body *body, enum og_operator op, opgen_type type,
                                    struct node *a, struct node *b) {
    if (op == OG_ADD || op == OG_SUB)
        return sum(body, op, type, split_constant(a), split_constant(b));
    if (op == OG_MUL && (is_constant(a) || is_constant(b)))
        return product(body, type, split_constant(is_constant(a) ? b : a), is_constant(a) ? a : b);
    if (op == OG_SHL && is_constant(b) && b->bits <= 4)
        return product(body, type, split_constant(a), integer_node(body, 1 << b->bits));
    if ((op == OG_DIV || op == OG_REM) && is_constant(b))
        return quotient(body, op, type, split_constant(a), b);
    if (op == OG_MIN || op == OG_MAX)
        return a->type == OPGEN_I64 ? narrow_clamp(body, op, a, b) : narrow_clamp(body, op, b, a);
    if (op == OG_EQ || op == OG_NE)
        return a->type == OPGEN_I64 ? narrow_equality(body, op, a, b)
                                    : narrow_equality(body, op, b, a);
    if (op == OG_LE && is_constant(a) && number_of(a) <= 0 && b->nonnegative)
        return constant_node(body, OPGEN_BOOL, 1);
    return NULL;
}

// ---- Conditions

struct conjunction {
    int count;
    struct node *terms[MOST_CONJUNCTS];
};

// What depends on fewer loops comes first, so that it can rise out of the others.
static bool comes_before(const struct node *a, const struct node *b) {
    int ours = __builtin_popcount(a->loops), theirs = __builtin_popcount(b->loops);
    return ours != theirs         ? ours < theirs
           : a->loops != b->loops ? a->loops < b->loops
                                  : a->id < b->id;
}

// False if there are too many.
static bool add_conjuncts(struct conjunction *all, struct node *node) {
    if (is_operator(node, OG_AND) && node->inputs[1]->kind != NODE_COLUMN &&
        all->count < MOST_CONJUNCTS)
        return add_conjuncts(all, node->inputs[1]) && add_conjuncts(all, node->inputs[0]);
    for (int i = 0; i < all->count; i++)
        if (all->terms[i] == node)
            return true;
    if (all->count == MOST_CONJUNCTS)
        return false;
    int at = all->count++;
    for (; at > 0 && comes_before(node, all->terms[at - 1]); at--)
        all->terms[at] = all->terms[at - 1];
    all->terms[at] = node;
    return true;
}

// 0 <= x and x < n are one comparison without sign. Returns that, or NULL.
static struct node *range_test(struct body *body, const struct node *low, const struct node *high) {
    if (!is_operator(low, OG_LE) || !is_operator(high, OG_LT) || !is_constant(low->inputs[0]) ||
        low->inputs[0]->bits || low->inputs[1] != high->inputs[0] ||
        !high->inputs[1]->nonnegative || high->inputs[0]->kind == NODE_COLUMN)
        return NULL;
    return inside_node(body, high->inputs[0], high->inputs[1]);
}

// Equal conditions become one node, whatever the order in which they were written.
static struct node *conjoin(struct body *body, struct node *a, struct node *b) {
    struct conjunction all = {0}, merged = {0};
    if (!add_conjuncts(&all, a) || !add_conjuncts(&all, b))
        return NULL;
    for (int low = 0; low < all.count; low++)
        for (int high = 0; high < all.count && all.terms[low]; high++) {
            struct node *both =
                all.terms[high] ? range_test(body, all.terms[low], all.terms[high]) : NULL;
            if (both) {
                all.terms[high] = both;
                all.terms[low] = NULL;
            }
        }
    for (int i = 0; i < all.count; i++)
        if (all.terms[i])
            add_conjuncts(&merged, all.terms[i]);
    struct node *result = merged.terms[0];
    for (int i = 1; i < merged.count; i++)
        result = binary(body, OG_AND, OPGEN_BOOL, result, merged.terms[i]);
    return result;
}

static struct node *simpler_logic(struct body *body, enum og_operator op, struct node *a,
                                  struct node *b) {
    if (op != OG_AND && op != OG_OR)
        return NULL;
    if (is_constant(a))
        return a->bits == (op == OG_AND) ? b : a;
    if (is_constant(b))
        return b->bits == (op == OG_AND) ? a : b;
    return op == OG_AND ? conjoin(body, a, b) : NULL;
}

// ---- Any operator

static struct node *folded(struct body *body, enum og_operator op, opgen_type type,
                           struct node *const *inputs) {
    uint64_t bits[3] = {0};
    if (og_type_is_float(type) || (int)op >= OG_FIRST_MACHINE_OPERATOR)
        return NULL;
    for (int i = 0; i < arity_of(op) && i < COUNT_OF(bits); i++) {
        if (!is_constant(inputs[i]))
            return NULL;
        bits[i] = og_bits_extend(inputs[i]->type, inputs[i]->bits) & og_type_mask(type);
    }
    return typed_constant(body, og_operator_result(op, type),
                          og_evaluate(op, type, OG_NO_TYPE, bits));
}

// Conditions on positions or on rows serve many elements, so joining two costs less than a second
// choice.
static bool is_shared_condition(const struct body *body, const struct node *a,
                                const struct node *b) {
    return (!a->follows_load && !b->follows_load) ||
           (!body->nest.across_rows && a->level <= PER_ROW && b->level <= PER_ROW &&
            !(a->loops | b->loops));
}

// The condition under which a choice gives its input `side`.
static struct node *condition_for(struct body *body, struct node *condition, int side) {
    return side == 1 ? condition : index_node(body, OG_NOT, condition, condition);
}

// One choice in place of two that have the same alternative, or NULL.
static struct node *joined_choice(struct body *body, opgen_type type, struct node *const *outer) {
    for (int o = 1; o <= 2; o++)
        for (int i = 1; i <= 2 && is_operator(outer[o], OG_SELECT); i++) {
            struct node *const *inner = outer[o]->inputs;
            if (inner[3 - i] != outer[3 - o] || !is_shared_condition(body, outer[0], inner[0]))
                continue;
            struct node *first = condition_for(body, outer[0], o);
            struct node *both = index_node(body, OG_AND, first, condition_for(body, inner[0], i));
            return apply_node(body, OG_SELECT, type,
                              (struct node *[]){both, inner[i], outer[3 - o]}, false);
        }
    return NULL;
}

struct node *apply_node(struct body *body, enum og_operator op, opgen_type type,
                        struct node *const *inputs, bool coarse) {
    if (op == OG_SELECT && (is_constant(inputs[0]) || inputs[1] == inputs[2]))
        return inputs[is_constant(inputs[0]) && !inputs[0]->bits ? 2 : 1];
    struct node *simpler =
        op == OG_SELECT ? joined_choice(body, type, inputs) : folded(body, op, type, inputs);
    if (!simpler && og_operator_arity(op) == 2 && is_signed_word(type))
        simpler = simpler_integer(body, op, type, inputs[0], inputs[1]);
    if (!simpler && type == OPGEN_BOOL)
        simpler = simpler_logic(body, op, inputs[0], inputs[1]);
    return simpler ? simpler : plain_operator(body, op, type, inputs, coarse);
}

struct node *index_node(struct body *body, enum og_operator op, struct node *a, struct node *b) {
    return apply_node(body, op, a->type == OPGEN_BOOL ? OPGEN_BOOL : OPGEN_I64,
                      (struct node *[]){a, b, b}, false);
}

// Whether it is one less than `extent`.
static bool is_last_of(struct node *node, const struct node *extent) {
    struct affine sum = split_constant(node);
    return is_constant(extent) ? !sum.base && sum.constant == number_of(extent) - 1
                               : sum.base == extent && sum.constant == -1;
}

// These two tell whether a clamp keeps a position inside an extent, if that is not 0.
static bool stays_above(struct node *position, const struct node *extent, int depth) {
    if (position->nonnegative || is_last_of(position, extent))
        return true;
    if (!depth || position->type != OPGEN_I32)
        return false;
    if (!is_operator(position, OG_MIN) && !is_operator(position, OG_MAX)) {
        struct affine sum = split_constant(position);
        return sum.base && sum.constant > 0 && stays_above(sum.base, extent, depth - 1);
    }
    bool first = stays_above(position->inputs[0], extent, depth - 1),
         second = stays_above(position->inputs[1], extent, depth - 1);
    return position->op == OG_MIN ? first && second : first || second;
}

static bool stays_below(struct node *position, const struct node *extent, int depth) {
    if (is_last_of(position, extent) || (is_constant(position) && !position->bits))
        return true;
    if (!depth || (!is_operator(position, OG_MIN) && !is_operator(position, OG_MAX)))
        return false;
    bool first = stays_below(position->inputs[0], extent, depth - 1),
         second = stays_below(position->inputs[1], extent, depth - 1);
    return position->op == OG_MAX ? first && second : first || second;
}

// A loop's counter is inside its extent, and so is all of a trip if the trips divide that.
static bool is_within_trip(struct affine position, const struct node *extent) {
    const struct node *counter = position.base;
    if (!counter || counter->kind != NODE_COUNTER || counter->inputs[0] != extent)
        return false;
    return !position.constant || (is_constant(extent) && number_of(extent) % counter->width == 0 &&
                                  position.constant > 0 && position.constant < counter->width);
}

struct node *inside_node(struct body *body, struct node *position, struct node *extent) {
    if (is_constant(position) && (is_constant(extent) || number_of(position) < 0))
        return constant_node(body, OPGEN_BOOL,
                             number_of(position) >= 0 && number_of(position) < number_of(extent));
    if (is_within_trip(split_constant(position), extent))
        return constant_node(body, OPGEN_BOOL, 1);
    if (!is_constant(position) && stays_below(position, extent, MOST_CLAMPS) &&
        stays_above(position, extent, MOST_CLAMPS))
        return inside_node(body, integer_node(body, 0), extent);
    opgen_type type = position->type == extent->type ? position->type : OPGEN_I64;
    struct node *x[] = {as_type(body, type, position), as_type(body, type, extent)};
    return intern(body, (struct node){NODE_OPERATOR, OPGEN_BOOL, OG_LT, unsigned_like(type),
                                      .input_count = 2, .inputs = x});
}
