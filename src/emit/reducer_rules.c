// The arithmetic of each reduction.
#include "emit/reducer_rules.h"

#include <math.h>

static m_value number(const struct reducing *r, double x) {
    return m_number(r->type, x);
}

static m_value is_finite(const struct reducing *r, m_value x) {
    return m_lt(r->k, m_unary(r->k, OG_ABS, x), number(r, INFINITY));
}

static m_value finite_or(const struct reducing *r, m_value x, m_value otherwise) {
    return m_select(r->k, is_finite(r, x), x, otherwise);
}

static const m_value *group_of(const struct batch *batch, int group) {
    return batch->values + group * batch->size;
}

// Pairwise, which keeps both the error and the chain of dependent instructions short.
static m_value pairwise(struct m_kernel *k, enum og_operator op, const m_value *values, int count) {
    if (count == 1)
        return values[0];
    m_value left = pairwise(k, op, values, count / 2);
    return m_apply(k, op, left, pairwise(k, op, values + count / 2, count - count / 2), M_ALWAYS);
}

typedef m_value transform(const struct reducing *r, m_value x, m_value with);

static struct batch transformed(const struct reducing *r, const struct batch *batch, transform *f,
                                m_value with) {
    struct batch result = *batch;
    result.values = ARENA_ARRAY(r->e->arena, m_value, batch->groups * batch->size);
    for (int i = 0; i < batch->groups * batch->size; i++)
        result.values[i] = f(r, batch->values[i], with);
    return result;
}

// The groups' chains of products are independent, unless they are single or there is one.
static m_value add_products(const struct reducing *r, const struct batch *batch,
                            const m_value *factors, m_value sum) {
    bool is_one_chain = batch->size == 1 || batch->groups == 1;
    for (int g = 0; g < batch->groups; g++) {
        m_value next = is_one_chain ? sum : number(r, 0);
        for (int i = g * batch->size; i < (g + 1) * batch->size; i++)
            next = m_mad(r->k, batch->values[i], factors[i], next);
        sum = m_select(r->k, batch->valid[g], is_one_chain ? next : m_add(r->k, sum, next), sum);
    }
    return sum;
}

static m_value sum_of_squares(const struct reducing *r, const struct batch *batch) {
    return add_products(r, batch, batch->values, number(r, 0));
}

// Each selection becomes a predicate on the instruction before it.
static m_value accumulate(const struct reducing *r, enum og_operator op, const struct batch *batch,
                          m_value so_far) {
    for (int g = 0; g < batch->groups; g++) {
        m_value term = pairwise(r->k, op, group_of(batch, g), batch->size);
        so_far = m_select(r->k, batch->valid[g], m_apply(r->k, op, so_far, term, M_ALWAYS), so_far);
    }
    return so_far;
}

// ---- One operator and its neutral element: sum, prod, min, max, any, all

static enum og_operator operator_of(const struct reducing *r) {
    static const enum og_operator operators[IR_REDUCTION_COUNT] = {
        [IR_SUM] = OG_ADD, [IR_PROD] = OG_MUL, [IR_MIN] = OG_MIN,    [IR_MAX] = OG_MAX,
        [IR_ANY] = OG_OR,  [IR_ALL] = OG_AND,  [IR_ARGMIN] = OG_MIN, [IR_ARGMAX] = OG_MAX,
    };
    return operators[r->fold->kind];
}

static m_value neutral(const struct reducing *r) {
    enum og_operator op = operator_of(r);
    if (op == OG_MIN || op == OG_MAX) {
        // An infinity saturates to an integer type's own limit.
        double limit = op == OG_MIN ? INFINITY : r->type == OPGEN_BOOL ? 0 : -INFINITY;
        return m_bits(r->type, og_bits_from_double(r->type, limit));
    }
    return number(r, op == OG_MUL || op == OG_AND);
}

// A loop this short would end before its first tidying.
static bool is_short_loop(const struct loops *loops) {
    enum { MOST_TERMS = 64 };
    return loops->count == 1 && is_bounded(loops->counters[0]) &&
           loops->counters[0]->bound.slope == 0 && loops->counters[0]->bound.offset < MOST_TERMS;
}

bool is_compensated(const struct fold *fold) {
    return fold->kind == IR_SUM && og_type_is_float(fold->terms.nodes[0]->type) &&
           !is_short_loop(&fold->loops);
}

static void start_plain(const struct reducing *r, m_value *state) {
    state[0] = neutral(r);
}

static void merge_plain(const struct reducing *r, m_value *state, const m_value *other) {
    state[0] = m_apply(r->k, operator_of(r), state[0], other[0], M_ALWAYS);
}

static void step_plain(const struct reducing *r, m_value *state, const struct batch *batch) {
    if (batch->terms->fields == 1) {
        state[0] = accumulate(r, operator_of(r), batch, state[0]);
        return;
    }
    m_value *factors = ARENA_ARRAY(r->e->arena, m_value, batch->groups * batch->size);
    for (int i = 0; i < batch->groups * batch->size; i++)
        factors[i] = term_field(r, batch, i / batch->size, i % batch->size, 1);
    state[0] = add_products(r, batch, factors, state[0]);
}

// Moves a sum's latest terms into its total, and leaves behind what that rounds away, so that the
// error does not grow with the length of the loop. Either may be the larger, hence Knuth's TwoSum.
static void tidy_plain(const struct reducing *r, m_value *state) {
    struct m_kernel *k = r->k;
    if (state[TOTAL].kind == M_NOTHING)
        return;
    m_value total = m_add(k, state[TOTAL], state[0]);
    m_value taken = m_sub(k, total, state[TOTAL]);
    m_value from_total = m_sub(k, state[TOTAL], m_sub(k, total, taken));
    state[0] = finite_or(r, m_add(k, m_sub(k, state[0], taken), from_total), number(r, 0));
    state[TOTAL] = total;
}

// ---- Mean and variance: sums of x - centre and its square, with the centre kept near the mean.
// The first sum holds what rounding took from the centre, so a large mean costs no accuracy.

enum { COUNT, CENTRE, LINEAR, SQUARED, MOMENT_FIELDS };

static void start_moments(const struct reducing *r, m_value *state) {
    for (int field = 0; field < MOMENT_FIELDS; field++)
        state[field] = number(r, 0);
}

// The centre need only be near the mean, so the hardware's approximation serves every type.
static m_value rough_inverse(const struct reducing *r, m_value count) {
    return m_cast(r->k, r->type, m_unary(r->k, OG_APPROX_RCP, m_cast(r->k, OPGEN_F32, count)));
}

static void recentre(const struct reducing *r, m_value *state, m_value centre) {
    struct m_kernel *k = r->k;
    m_value shift = m_sub(k, state[CENTRE], centre);
    m_value linear = m_mad(k, state[COUNT], shift, state[LINEAR]);
    state[SQUARED] = m_mad(k, shift, m_add(k, state[LINEAR], linear), state[SQUARED]);
    state[LINEAR] = linear;
    state[CENTRE] = centre;
}

static m_value minus(const struct reducing *r, m_value x, m_value centre) {
    return m_sub(r->k, x, centre);
}

static void prime_moments(const struct reducing *r, m_value *state, const struct batch *batch) {
    struct m_kernel *k = r->k;
    m_value first = pairwise(k, OG_ADD, batch->values, batch->size);
    // Where the sum overflows, any one of its terms will do.
    if (batch->size > 1)
        first = finite_or(r, m_mul(k, first, number(r, 1.0 / batch->size)), batch->values[0]);
    m_value begins = m_and(k, is_zero(k, state[COUNT]), batch->valid[0]);
    state[CENTRE] = m_select(k, m_and(k, begins, is_finite(r, first)), first, state[CENTRE]);
}

static void step_moments(const struct reducing *r, m_value *state, const struct batch *batch) {
    struct m_kernel *k = r->k;
    struct batch deviations = transformed(r, batch, minus, state[CENTRE]);

    state[COUNT] = m_add(k, state[COUNT], m_cast(k, r->type, batch->count));
    state[LINEAR] = accumulate(r, OG_ADD, &deviations, state[LINEAR]);
    state[SQUARED] = batch->groups * batch->size == 1
                         ? add_products(r, &deviations, deviations.values, state[SQUARED])
                         : m_add(k, state[SQUARED], sum_of_squares(r, &deviations));
}

// The centre stays finite: an infinity or NaN belongs in the sums, where the result needs it.
static void tidy_moments(const struct reducing *r, m_value *state) {
    m_value mean = m_mad(r->k, state[LINEAR], rough_inverse(r, state[COUNT]), state[CENTRE]);
    recentre(r, state, finite_or(r, mean, state[CENTRE]));
}

// A basis relative to one of the centres keeps that exactly, where all the values are equal.
static m_value anchor_moments(const struct reducing *r, const m_value *first,
                              const m_value *second) {
    return m_select(r->k, is_zero(r->k, first[COUNT]), second[CENTRE], first[CENTRE]);
}

static void propose_moments(const struct reducing *r, m_value *basis, const m_value *state,
                            m_value anchor) {
    basis[CENTRE] = m_mad(r->k, state[COUNT], m_sub(r->k, state[CENTRE], anchor), state[LINEAR]);
}

static void merge_moments(const struct reducing *r, m_value *basis, const m_value *other) {
    basis[COUNT] = m_add(r->k, basis[COUNT], other[COUNT]);
    basis[CENTRE] = m_add(r->k, basis[CENTRE], other[CENTRE]);
}

static void adopt_moments(const struct reducing *r, m_value *state, const m_value *basis,
                          m_value anchor) {
    m_value mean = m_mad(r->k, basis[CENTRE], rough_inverse(r, basis[COUNT]), anchor);
    recentre(r, state, finite_or(r, mean, anchor));
    state[COUNT] = basis[COUNT];
}

static void finish_moments(const struct reducing *r, const m_value *state, m_value *results,
                           int u) {
    struct m_kernel *k = r->k;
    m_value count =
        r->fold->count ? m_cast(k, r->type, value_of(r->e, r->fold->count, u)) : state[COUNT];
    m_value offset = r->type == OPGEN_F64 ? m_div(k, state[LINEAR], count)
                                          : m_mul(k, state[LINEAR], rough_inverse(r, count));
    m_value squares = m_mad(k, m_unary(k, OG_NEG, offset), state[LINEAR], state[SQUARED]);
    results[THE_RESULT] = m_div(k, m_max(k, squares, number(r, 0)), count);
    results[THE_CENTRE] = m_add(k, state[CENTRE], offset);
}

// ---- The maximum, with the sum of exp(x - maximum): logsumexp, and softmax in one round

enum { PEAK, WEIGHT };

static void start_exponentials(const struct reducing *r, m_value *state) {
    state[PEAK] = number(r, -INFINITY);
    state[WEIGHT] = number(r, 0);
}

// In f32 this errs in proportion to its argument, and flushes subnormals. Both harm only terms that
// count for little beside the peak's.
static m_value exp_from(const struct reducing *r, m_value x, m_value peak) {
    const double log2_e = 0x1.71547652b82fep0;
    m_value shifted = m_sub(r->k, x, peak);
    if (r->type == OPGEN_F32)
        return m_unary(r->k, OG_APPROX_EXP2, m_mul(r->k, shifted, number(r, log2_e)));
    return apply_operator(r->e, OG_EXP, false, &shifted);
}

static m_value weight_from(const struct reducing *r, const m_value *state, m_value peak) {
    return m_mul(r->k, state[WEIGHT], exp_from(r, state[PEAK], peak));
}

static void step_exponentials(const struct reducing *r, m_value *state, const struct batch *batch) {
    m_value peak = accumulate(r, OG_MAX, batch, state[PEAK]);
    m_value shift = finite_or(r, peak, number(r, 0));
    struct batch weights = transformed(r, batch, exp_from, shift);
    m_value added = accumulate(r, OG_ADD, &weights, number(r, 0));
    state[WEIGHT] = m_add(r->k, weight_from(r, state, shift), added);
    state[PEAK] = peak;
}

static void merge_by_max(const struct reducing *r, m_value *basis, const m_value *other) {
    basis[0] = m_max(r->k, basis[0], other[0]);
}

static void adopt_exponentials(const struct reducing *r, m_value *state, const m_value *basis,
                               m_value anchor) {
    (void)anchor;
    state[WEIGHT] = weight_from(r, state, finite_or(r, basis[PEAK], number(r, 0)));
    state[PEAK] = basis[PEAK];
}

// A scan has room for only one result at each element, which is the logarithm.
static void finish_exponentials(const struct reducing *r, const m_value *state, m_value *results,
                                int u) {
    (void)u;
    m_value finite = is_finite(r, state[PEAK]);
    results[THE_CENTRE] = state[PEAK];
    if (r->fold->owner != A_SCAN) {
        results[THE_RESULT] = m_select(r->k, finite, state[WEIGHT], number(r, NAN));
        return;
    }
    m_value total = m_add(r->k, state[PEAK], apply_operator(r->e, OG_LOG, false, &state[WEIGHT]));
    results[THE_RESULT] = m_select(r->k, finite, total, state[PEAK]);
}

// ---- norm2: squares in a unit that is a power of two near the largest magnitude, so that scaling
// is exact and nothing overflows. The unit is held as its bits.

enum { UNIT, SQUARES };

static m_value bits_of(const struct reducing *r, m_value x) {
    return m_bitcast(r->k, r->type == OPGEN_F64 ? OPGEN_U64 : OPGEN_U32, x);
}

static m_value least_unit(const struct reducing *r) {
    return number(r, r->type == OPGEN_F64 ? 0x1p-1022 : 0x1p-126);
}

static m_value unit_inverse(const struct reducing *r, m_value unit) {
    m_value one = bits_of(r, number(r, 1));
    return m_bitcast(r->k, r->type, m_sub(r->k, m_add(r->k, one, one), unit));
}

static void start_norm(const struct reducing *r, m_value *state) {
    state[UNIT] = bits_of(r, least_unit(r));
    state[SQUARES] = number(r, 0);
}

static m_value squares_in(const struct reducing *r, const m_value *state, m_value inverse) {
    m_value ratio = m_mul(r->k, m_bitcast(r->k, r->type, state[UNIT]), inverse);
    return m_mul(r->k, m_mul(r->k, state[SQUARES], ratio), ratio);
}

static m_value magnitude(const struct reducing *r, m_value x, m_value unused) {
    (void)unused;
    return m_unary(r->k, OG_ABS, x);
}

static m_value times(const struct reducing *r, m_value x, m_value factor) {
    return m_mul(r->k, x, factor);
}

static void step_norm(const struct reducing *r, m_value *state, const struct batch *batch) {
    struct m_kernel *k = r->k;
    struct batch sizes = transformed(r, batch, magnitude, M_ALWAYS);
    m_value largest = bits_of(r, accumulate(r, OG_MAX, &sizes, number(r, 0)));
    m_value unit = m_and(k, largest, bits_of(r, number(r, INFINITY)));
    m_value greatest_unit = bits_of(r, unit_inverse(r, bits_of(r, least_unit(r))));
    unit = m_max(k, m_min(k, unit, greatest_unit), state[UNIT]);
    m_value inverse = unit_inverse(r, unit);
    struct batch scaled = transformed(r, batch, times, inverse);
    m_value added = sum_of_squares(r, &scaled);
    state[SQUARES] = m_add(k, squares_in(r, state, inverse), added);
    state[UNIT] = unit;
}

static void adopt_norm(const struct reducing *r, m_value *state, const m_value *basis,
                       m_value anchor) {
    (void)anchor;
    state[SQUARES] = squares_in(r, state, unit_inverse(r, basis[UNIT]));
    state[UNIT] = basis[UNIT];
}

static void finish_norm(const struct reducing *r, const m_value *state, m_value *results, int u) {
    (void)u;
    m_value root = m_unary(r->k, OG_SQRT, state[SQUARES]);
    results[THE_RESULT] = m_mul(r->k, root, m_bitcast(r->k, r->type, state[UNIT]));
}

// ---- argmin and argmax. Positions break ties, so the order of the terms does not matter.

enum { BEST, POSITION };

static m_value nowhere(const struct reducing *r) {
    opgen_type type = r->fold->terms.nodes[POSITION]->type;
    return m_bits(type, og_type_top_bit(type) - 1);
}

static void start_position(const struct reducing *r, m_value *state) {
    state[BEST] = neutral(r);
    state[POSITION] = nowhere(r);
}

// Of a value that the best is at least as good as.
static m_value ties(const struct reducing *r, m_value x, m_value best) {
    m_value equal = m_eq(r->k, x, best);
    return og_type_is_float(r->type) ? m_or(r->k, equal, m_ne(r->k, x, x)) : equal;
}

static m_value claim(const struct reducing *r, const m_value *state, m_value best) {
    return m_select(r->k, ties(r, state[BEST], best), state[POSITION], nowhere(r));
}

static void adopt_position(const struct reducing *r, m_value *state, const m_value *basis,
                           m_value anchor) {
    (void)anchor;
    state[POSITION] = claim(r, state, basis[BEST]);
    state[BEST] = basis[BEST];
}

// The positions of a vector are evenly spaced, so only that of its first or last tie is needed.
static m_value first_in_vector(const struct reducing *r, const struct batch *batch, int g,
                               m_value best, m_value first) {
    struct m_kernel *k = r->k;
    m_value lanes = m_u32(0);
    for (int i = 0; i < batch->size; i++)
        lanes = m_select(k, ties(r, group_of(batch, g)[i], best), m_or(k, lanes, m_u32(1U << i)),
                         lanes);
    m_value start = term_field(r, batch, g, 0, POSITION);
    m_value step = m_sub(k, term_field(r, batch, g, 1, POSITION), start);
    m_value lowest = m_and(k, lanes, m_sub(k, m_u32(0), lanes));
    m_value chosen = m_select(k, m_lt(k, step, m_bits(step.type, 0)), lanes, lowest);
    m_value lane = m_sub(k, m_u32(31), m_cast(k, OPGEN_U32, m_unary(k, OG_LEADING_ZEROS, chosen)));
    m_value at = m_mad(k, m_cast(k, step.type, lane), step, start);
    m_value wins = m_and(k, batch->valid[g], m_ne(k, lanes, m_u32(0)));
    return m_select(k, wins, m_min(k, at, first), first);
}

static m_value first_to_tie(const struct reducing *r, const struct batch *batch, m_value best,
                            m_value first) {
    struct m_kernel *k = r->k;
    const struct og_form *form = &r->e->form;
    bool is_vector = r->fold->owner == A_KERNEL && !form->across_rows &&
                     batch->size == form->vector && form->vector > 2 &&
                     r->fold->terms.nodes[POSITION]->type == OPGEN_I64;
    for (int g = 0; g < batch->groups && is_vector; g++)
        first = first_in_vector(r, batch, g, best, first);
    for (int g = 0; g < batch->groups && !is_vector; g++)
        for (int i = 0; i < batch->size; i++) {
            m_value at = term_field(r, batch, g, i, POSITION);
            m_value wins = m_and(k, batch->valid[g], ties(r, group_of(batch, g)[i], best));
            first = m_select(k, wins, m_min(k, at, first), first);
        }
    return first;
}

// Once a thread has seen a few chunks, most have no candidate, and positions cost more than values.
static void step_position(const struct reducing *r, m_value *state, const struct batch *batch) {
    struct m_kernel *k = r->k;
    m_value found = accumulate(r, operator_of(r), batch, neutral(r));
    m_value best = m_apply(k, operator_of(r), state[BEST], found, M_ALWAYS);
    m_value position = m_variable(k, claim(r, state, best));
    m_label beaten = m_new_label(k, "beaten");
    if (r->fold->owner == A_KERNEL)
        m_jump_unless(k, beaten, ties(r, found, best));
    int before = mark(r->e);
    m_assign(k, position, first_to_tie(r, batch, best, position));
    forget(r->e, before);
    m_place(k, beaten);
    state[BEST] = best;
    state[POSITION] = position;
}

static void finish_position(const struct reducing *r, const m_value *state, m_value *results,
                            int u) {
    (void)u;
    m_value position = results[THE_RESULT] = state[POSITION];
    if (r->fold->exclusive)
        results[THE_RESULT] =
            m_select(r->k, m_eq(r->k, position, nowhere(r)), m_number(position.type, -1), position);
}

int state_size(const struct fold *fold) {
    return fold->definition ? fold->terms.fields + 1 : MOMENT_FIELDS;
}

const struct reducer_rule *reducer_rule(enum ir_reduction kind) {
#define PLAIN start_plain, step_plain, merge_plain, NULL
#define ADOPTING(name, merge, fields, operator)                                                    \
    start_##name, step_##name, merge, finish_##name, .basis = (fields), .adopt = adopt_##name,     \
                                                     .add = (operator)
    static const struct reducer_rule rules[IR_REDUCTION_COUNT] = {
        [IR_SUM] = {PLAIN, .tidy = tidy_plain},
        [IR_PROD] = {PLAIN, .lopsided = false},
        [IR_VAR] = {ADOPTING(moments, merge_moments, LINEAR, OG_ADD), .prime = prime_moments,
                    .tidy = tidy_moments, .anchor = anchor_moments, .propose = propose_moments},
        [IR_NORM2] = {ADOPTING(norm, merge_by_max, SQUARES, OG_ADD)},
        [IR_LOGSUMEXP] = {ADOPTING(exponentials, merge_by_max, WEIGHT, OG_ADD)},
        [IR_MIN] = {PLAIN, .lopsided = false},
        [IR_MAX] = {PLAIN, .lopsided = false},
        [IR_ARGMIN] = {ADOPTING(position, merge_plain, POSITION, OG_MIN)},
        [IR_ARGMAX] = {ADOPTING(position, merge_plain, POSITION, OG_MIN)},
        [IR_ANY] = {PLAIN, .lopsided = false},
        [IR_ALL] = {PLAIN, .lopsided = false},
    };
    return kind == IR_DECLARED ? &declared_rule : &rules[kind];
}
