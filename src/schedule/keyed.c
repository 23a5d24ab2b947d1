// Rewrites keyed reductions. The built-in ones come down to sums, minima and maxima, and those to
// the same of integers, whose results do not depend on the order in which atomics arrive. Sorted
// runs and the bins of a warp have a fixed order, and so take floats as they are.
#include "schedule/rewriting.h"

#include <math.h>

enum {
    LIMB_BITS = 27,     // of a fixed-point term, so that 2^36 of them add up within an i64
    LEAST_ROW_BITS = 4, // rows of 16 elements repay a sort of their keys
    COUNT_BITS = 31,
    MOST_COMPARED_BITS = 5, // a bin compares itself with up to 32 keys
    MOST_DISTINCT_BITS = 4, // or with 16, if they differ and so need only one table
};

// ---- Keys

og_axis_set key_axes(const struct keys *keys) {
    og_axis_set axes = 0;
    for (int i = 0; i < keys->into.count; i++)
        axes |= keys->of[i]->axes;
    return axes;
}

bool has_ragged_list(const struct rewriting *r, const struct keys *keys) {
    return ir_axis_set(&keys->list) & og_ragged_axes(&r->scratch->signature);
}

struct keys only_where(struct rewriting *r, struct keys keys, struct ir_value *condition) {
    keys.of[0] = make_masked(r, condition, keys.of[0]);
    return keys;
}

static struct ir_value *is_not_negative(struct rewriting *r, struct ir_value *x) {
    return make_binary(r, OG_LE, make_integer(r, x->type, 0), x);
}

// The keys get every ragged axis, so that whatever is scattered by them keeps its extents.
struct keys read_keys(struct rewriting *r, const struct ir_value *value) {
    struct keys keys = {value->list, value->into, .by_runs = false};
    for (int i = 0; i < keys.into.count; i++)
        keys.of[i] = value->operands[i];
    og_axis_set ragged = ir_axis_set(&keys.list) & og_ragged_axes(&r->scratch->signature);
    OG_EACH_BIT (axis, ragged & ~key_axes(&keys))
        keys = only_where(r, keys, is_not_negative(r, ir_ragged_index(&r->graph, axis)));
    return keys;
}

struct ir_value *flat_key(struct rewriting *r, const struct keys *keys) {
    struct ir_value *flat = NULL, *inside = NULL;
    for (int i = 0; i < keys->into.count; i++) {
        struct ir_value *key = keys->of[i], *size = make_size(r, og_axis_bit(keys->into.axes[i]));
        struct ir_value *fits =
            make_binary(r, OG_AND, is_not_negative(r, key), make_binary(r, OG_LT, key, size));
        inside = i ? make_binary(r, OG_AND, inside, fits) : fits;
        flat = i ? make_binary(r, OG_ADD, make_binary(r, OG_MUL, flat, size), key) : key;
    }
    return make_masked(r, inside, flat);
}

void choose_runs(struct rewriting *r, struct keys *keys, og_axis_set axes) {
    og_axis_set rows = axes & ~ir_axis_set(&keys->list) & ~key_axes(keys);
    if (r->method != BY_RUNS || !rows || has_ragged_list(r, keys))
        return;
    keys->by_runs = true;
    r->applies = true;
    add_condition(r, (struct og_condition){0, rows, -LEAST_ROW_BITS, .is_advice = true});
}

// What each element's bin has of `result`.
static struct ir_value *of_own_bin(struct rewriting *r, const struct keys *keys,
                                   struct ir_value *result) {
    return make_gather(r, result, keys->into, keys->of);
}

// ---- Sums, minima and maxima

static bool is_binned(const struct rewriting *r, const struct keys *keys) {
    return r->method == BY_BINS && !has_ragged_list(r, keys);
}

static bool is_zero_or_one(const struct ir_value *value) {
    if (ir_is_operator(value, OG_CAST))
        return value->operands[0]->type == OPGEN_BOOL;
    return value->kind == IR_CONSTANT && value->bits <= 1;
}

// Each block leaves its own bins, and a reduction merges those.
static struct ir_value *binned_total(struct rewriting *r, const struct keys *keys,
                                     enum ir_reduction kind, struct ir_value *terms) {
    opgen_type type = terms->type;
    r->applies = true;
    if (type == OPGEN_I64 && kind == IR_SUM && is_zero_or_one(terms)) {
        add_condition(r, (struct og_condition){ir_axis_set(&keys->list), 0, COUNT_BITS, false});
        terms = make_cast(r, OPGEN_U32, terms);
    }
    struct ir_value *parts = make_scatter(r, keys, SCATTER_BINNED, kind, terms);
    struct reducer merge = {kind, .count = 1, .fields = {make_cast(r, type, parts)}};
    return make_reduction(r, &merge, 0, ir_one_axis(OG_PARTS_AXIS));
}

static struct ir_value *total_of_runs(struct rewriting *r, const struct keys *keys,
                                      enum ir_reduction kind, struct ir_value *terms) {
    struct reducer reducer = {kind, .count = 1, .fields = {terms}};
    struct ir_value *total = reduce_runs(r, keys, &reducer, 0);
    if (kind == IR_SUM || kind == IR_PROD)
        return total;
    return make_select(r, make_with(r, OG_EQ, run_lengths(r, keys), 0),
                       make_identity(r, kind, terms->type), total);
}

static opgen_type integer_like(opgen_type type) {
    return type == OPGEN_F32 ? OPGEN_I32 : OPGEN_I64;
}

// Turns a float's bits into an integer of the same rank, and back.
static struct ir_value *flip_negative(struct rewriting *r, struct ir_value *bits) {
    struct ir_value *sign = make_with(r, OG_SHR, bits, og_type_bits(bits->type) - 1);
    int64_t magnitude = (int64_t)(og_type_mask(bits->type) >> 1);
    return make_binary(r, OG_XOR, bits, make_with(r, OG_AND, sign, magnitude));
}

// A NaN takes the rank that beats all others, which turns back into a NaN.
static struct ir_value *float_extreme(struct rewriting *r, const struct keys *keys,
                                      enum ir_reduction kind, struct ir_value *x) {
    opgen_type type = integer_like(x->type);
    struct ir_value *ranks = make_select(r, make_binary(r, OG_NE, x, x),
                                         make_identity(r, kind == IR_MAX ? IR_MIN : IR_MAX, type),
                                         flip_negative(r, make_bitcast(r, type, x)));
    struct ir_value *of_none =
        flip_negative(r, make_bitcast(r, type, make_identity(r, kind, x->type)));
    struct ir_value *best = make_binary(r, kind == IR_MAX ? OG_MAX : OG_MIN,
                                        keyed_total(r, keys, kind, ranks), of_none);
    return make_bitcast(r, x->type, flip_negative(r, best));
}

struct layout {
    opgen_type type;
    int fraction, bias, limbs;
};

// In two steps, as 2^power itself may be out of range.
static struct ir_value *scaled(struct rewriting *r, const struct layout *f, struct ir_value *x,
                               struct ir_value *power) {
    struct ir_value *half = make_with(r, OG_SHR, power, 1);
    struct ir_value *steps[] = {half, make_binary(r, OG_SUB, power, half)};
    for (int i = 0; i < COUNT_OF(steps); i++) {
        struct ir_value *field =
            make_cast(r, integer_like(f->type), make_with(r, OG_ADD, steps[i], f->bias));
        x = make_binary(r, OG_MUL, x,
                        make_bitcast(r, f->type, make_with(r, OG_SHL, field, f->fraction)));
    }
    return x;
}

// The power of two that makes a number with that exponent field fill a limb.
static struct ir_value *power_for(struct rewriting *r, const struct layout *f,
                                  struct ir_value *exponent) {
    return make_binary(r, OG_SUB, make_integer(r, OPGEN_I32, f->bias + LIMB_BITS - 1),
                       make_with(r, OG_MAX, exponent, 1));
}

// One pass finds each bin's greatest exponent. The next cuts the terms into integer limbs below
// that, and adds those exactly. In a bin with an infinity or a NaN, the first two limbs count the
// terms that are not below infinity, and those not above its negative.
static struct ir_value *fixed_point_sum(struct rewriting *r, const struct keys *keys,
                                        struct ir_value *x, struct ir_value *divisor) {
    struct layout f = x->type == OPGEN_F32 ? (struct layout){OPGEN_F32, 23, 127, 2}
                                           : (struct layout){OPGEN_F64, 52, 1023, 4};
    int special = 2 * f.bias + 1;
    struct ir_value *bits = make_bitcast(r, integer_like(f.type), x);
    struct ir_value *exponent = make_cast(r, OPGEN_I32, make_with(r, OG_SHR, bits, f.fraction));
    struct ir_value *peak = keyed_total(r, keys, IR_MAX, make_with(r, OG_AND, exponent, special));
    struct ir_value *own_peak = of_own_bin(r, keys, peak);
    struct ir_value *above = make_real(r, f.type, INFINITY),
                    *below = make_real(r, f.type, -INFINITY);
    struct ir_value *tame[] = {make_binary(r, OG_LT, x, above), make_binary(r, OG_LT, below, x)};
    struct ir_value *rest = scaled(r, &f, x, power_for(r, &f, own_peak)), *limbs[4];
    for (int i = 0; i < f.limbs; i++) {
        struct ir_value *whole = make_unary(r, i + 1 < f.limbs ? OG_TRUNC : OG_ROUND, rest);
        struct ir_value *limb = make_cast(r, OPGEN_I32, whole);
        if (i < COUNT_OF(tame))
            limb = make_select(r, make_with(r, OG_EQ, own_peak, special),
                               make_cast(r, OPGEN_I32, make_unary(r, OG_NOT, tame[i])), limb);
        limbs[i] = keyed_total(r, keys, IR_SUM, make_cast(r, OPGEN_I64, limb));
        rest = make_with(r, OG_MUL, make_binary(r, OG_SUB, rest, whole), 1 << LIMB_BITS);
    }
    struct ir_value *sum = make_cast(r, f.type, limbs[f.limbs - 1]);
    for (int i = f.limbs - 2; i >= 0; i--)
        sum = make_binary(r, OG_ADD, make_cast(r, f.type, limbs[i]),
                          make_binary(r, OG_MUL, sum, make_real(r, f.type, ldexp(1, -LIMB_BITS))));
    if (divisor)
        sum = make_binary(r, OG_DIV, sum, make_cast(r, f.type, divisor));
    struct ir_value *zero = make_real(r, f.type, 0);
    struct ir_value *wild =
        make_binary(r, OG_ADD, make_select(r, make_with(r, OG_EQ, limbs[0], 0), zero, above),
                    make_select(r, make_with(r, OG_EQ, limbs[1], 0), zero, below));
    return make_select(r, make_with(r, OG_EQ, peak, special), wild,
                       scaled(r, &f, sum, make_unary(r, OG_NEG, power_for(r, &f, peak))));
}

// A mean can be finite where its sum is not. A second sum, of scaled terms, then takes its place.
static struct ir_value *mean_of_runs(struct rewriting *r, const struct keys *keys,
                                     struct ir_value *x, struct ir_value *count) {
    struct ir_value *scale = make_real(r, x->type, 0x1p-64),
                    *sum = total_of_runs(r, keys, IR_SUM, x);
    struct ir_value *small = total_of_runs(r, keys, IR_SUM, make_binary(r, OG_MUL, x, scale));
    struct ir_value *fits =
        make_binary(r, OG_LT, make_unary(r, OG_ABS, sum), make_real(r, x->type, INFINITY));
    count = make_cast(r, x->type, count);
    return make_binary(r, OG_DIV, make_select(r, fits, sum, small),
                       make_select(r, fits, count, make_binary(r, OG_MUL, count, scale)));
}

// With a count it is the mean. Bins of f64 keep a long run of f32 terms accurate.
static struct ir_value *float_sum(struct rewriting *r, const struct keys *keys, struct ir_value *x,
                                  struct ir_value *count) {
    if (keys->by_runs)
        return count ? mean_of_runs(r, keys, x, count) : total_of_runs(r, keys, IR_SUM, x);
    if (!is_binned(r, keys) || x->type == OPGEN_F64)
        return fixed_point_sum(r, keys, x, count);
    struct ir_value *sum = binned_total(r, keys, IR_SUM, make_cast(r, OPGEN_F64, x));
    if (count)
        sum = make_binary(r, OG_DIV, sum, make_cast(r, OPGEN_F64, count));
    return make_cast(r, x->type, sum);
}

struct ir_value *keyed_total(struct rewriting *r, const struct keys *keys, enum ir_reduction kind,
                             struct ir_value *terms) {
    if (keys->by_runs)
        return total_of_runs(r, keys, kind, terms);
    if (og_type_is_float(terms->type))
        return kind == IR_SUM ? float_sum(r, keys, terms, NULL)
                              : float_extreme(r, keys, kind, terms);
    return is_binned(r, keys) ? binned_total(r, keys, kind, terms)
                              : make_scatter(r, keys, SCATTER_ATOMIC, kind, terms);
}

struct ir_value *keyed_count(struct rewriting *r, const struct keys *keys) {
    return keys->by_runs ? run_lengths(r, keys)
                         : keyed_total(r, keys, IR_SUM, make_integer(r, OPGEN_I64, 1));
}

// ---- The others

static struct ir_value *keyed_mean(struct rewriting *r, const struct keys *keys,
                                   struct ir_value *x) {
    return float_sum(r, keys, x, keyed_count(r, keys));
}

// The mean of the deviations makes up for the rounding of the first mean.
static struct ir_value *keyed_variance(struct rewriting *r, const struct keys *keys,
                                       struct ir_value *x) {
    struct ir_value *rough = make_binary(r, OG_SUB, x, of_own_bin(r, keys, keyed_mean(r, keys, x)));
    struct ir_value *deviation =
        make_binary(r, OG_SUB, rough, of_own_bin(r, keys, keyed_mean(r, keys, rough)));
    return keyed_mean(r, keys, make_binary(r, OG_MUL, deviation, deviation));
}

static struct ir_value *finite_or(struct rewriting *r, struct ir_value *x, double otherwise) {
    struct ir_value *is_finite =
        make_binary(r, OG_LT, make_unary(r, OG_ABS, x), make_real(r, x->type, INFINITY));
    return make_select(r, is_finite, x, make_real(r, x->type, otherwise));
}

static struct ir_value *keyed_norm(struct rewriting *r, const struct keys *keys,
                                   struct ir_value *x) {
    struct ir_value *peak = finite_or(r, keyed_total(r, keys, IR_MAX, make_unary(r, OG_ABS, x)), 1);
    struct ir_value *unit = make_stored(
        r, make_select(r, make_with(r, OG_EQ, peak, 0), make_real(r, x->type, 1), peak), 0);
    struct ir_value *share = make_binary(r, OG_DIV, x, of_own_bin(r, keys, unit));
    struct ir_value *sum = keyed_total(r, keys, IR_SUM, make_binary(r, OG_MUL, share, share));
    return make_binary(r, OG_MUL, make_unary(r, OG_SQRT, sum), unit);
}

static struct ir_value *keyed_logsumexp(struct rewriting *r, const struct keys *keys,
                                        struct ir_value *x) {
    struct ir_value *shift = make_stored(r, finite_or(r, keyed_total(r, keys, IR_MAX, x), 0), 0);
    struct ir_value *terms =
        make_unary(r, OG_EXP, make_binary(r, OG_SUB, x, of_own_bin(r, keys, shift)));
    return make_binary(r, OG_ADD, make_unary(r, OG_LOG, keyed_total(r, keys, IR_SUM, terms)),
                       shift);
}

// The least position among the elements that equal their bin's extreme.
static struct ir_value *keyed_position(struct rewriting *r, const struct keys *keys,
                                       enum ir_reduction extreme, struct ir_value *x) {
    x = x->type == OPGEN_BOOL ? make_cast(r, OPGEN_I32, x) : x;
    struct ir_value *best = of_own_bin(r, keys, keyed_total(r, keys, extreme, x));
    struct ir_value *wins =
        make_binary(r, OG_OR, make_binary(r, OG_EQ, x, best), make_binary(r, OG_NE, x, x));
    struct ir_value *none = make_identity(r, IR_MIN, OPGEN_I64);
    struct ir_value *first =
        keyed_total(r, keys, IR_MIN, make_select(r, wins, make_index(r, keys->list), none));
    return make_masked(r, make_binary(r, OG_NE, first, none), first);
}

static struct ir_value *keyed_logic(struct rewriting *r, const struct keys *keys, bool is_any,
                                    struct ir_value *x) {
    struct ir_value *extreme =
        keyed_total(r, keys, is_any ? IR_MAX : IR_MIN, make_cast(r, OPGEN_I32, x));
    return make_binary(r, OG_LT, make_integer(r, OPGEN_I32, 0), extreme);
}

// Nothing but a fixed order makes these repeat.
static struct ir_value *in_sorted_order(struct rewriting *r, const struct keys *keys,
                                        const struct ir_value *value) {
    struct reducer reducer = {value->reduction, value->definition, .count = 0};
    for (int i = keys->into.count; i < value->operand_count; i++)
        reducer.fields[reducer.count++] = value->operands[i];
    if (!has_ragged_list(r, keys))
        return reduce_runs(r, keys, &reducer, value->definition ? value->param : 0);
    r->fault = "a keyed product or declared reduction sorts its elements, so it cannot be over a "
               "ragged axis; reduce that axis first";
    return NULL;
}

// A ranking names each position once at most, as in the gradient of a top-k.
static bool are_distinct(const struct keys *keys) {
    const struct ir_value *key = keys->of[0];
    return key && key->kind == IR_ORDER && ir_gives_position(key->reduction) &&
           ir_axis_set(&keys->list) == ir_axis_set(&key->into);
}

// A bin then gets one float or none, so adding their bits as integers is exact.
static struct ir_value *distinct_sum(struct rewriting *r, const struct keys *keys,
                                     struct ir_value *x) {
    struct ir_value *bits = make_bitcast(r, integer_like(x->type), x);
    return make_bitcast(r, x->type, make_scatter(r, keys, SCATTER_ATOMIC, IR_SUM, bits));
}

// Each bin compares itself with the few keys of its row. That costs less than the tables that
// atomics need, as in the gradient of a few reads from each row. NULL unless the method is that,
// and suits.
static struct ir_value *by_comparison(struct rewriting *r, const struct ir_value *value,
                                      const struct keys *keys) {
    og_axis_set list = ir_axis_set(&keys->list), into = ir_axis_set(&keys->into);
    struct ir_value *x = value->operands[keys->into.count];
    if (r->method != BY_PAIRS || has_ragged_list(r, keys))
        return NULL;
    int bits = are_distinct(keys) ? MOST_DISTINCT_BITS : MOST_COMPARED_BITS;
    add_condition(r, (struct og_condition){list, 0, bits, .is_advice = true});
    og_axis_set axes = key_axes(keys), rows = axes & ~list;
    OG_EACH_BIT (axis, list)
        rows = r->scratch->signature.axes[axis].group ? 0 : rows; // A thread cannot loop over one.
    if ((value->reduction != IR_SUM && value->reduction != IR_ANY) || !list || !rows ||
        (list | x->axes) & ~axes || into & axes)
        return NULL;
    r->applies = true;
    r->compared |= list;
    add_condition(r, (struct og_condition){into, 0, COUNT_BITS, false});
    // The keys and terms are worked out once, and not for each bin.
    struct ir_value *key = make_stored(r, make_cast(r, OPGEN_I32, flat_key(r, keys)), 0);
    struct ir_value *matches =
        make_binary(r, OG_EQ, key, make_cast(r, OPGEN_I32, make_index(r, keys->into)));
    x = x->kind == IR_CONSTANT ? x : make_stored(r, x, 0);
    struct reducer reducer = {
        value->reduction, .count = 1,
        .fields = {make_select(r, matches, x, make_identity(r, value->reduction, x->type))}};
    return make_reduction(r, &reducer, 0, keys->list);
}

struct ir_value *rewrite_keyed(struct rewriting *r, const struct ir_value *value) {
    struct keys keys = read_keys(r, value);
    struct ir_value *x = value->operands[keys.into.count];
    struct ir_value *compared = by_comparison(r, value, &keys);
    if (compared)
        return compared;
    if (value->reduction == IR_SUM && og_type_is_float(x->type) && are_distinct(&keys))
        return distinct_sum(r, &keys, x);
    choose_runs(r, &keys, ir_operand_axes(value));
    switch (value->reduction) {
    case IR_MIN:
    case IR_MAX:
        if (x->type == OPGEN_BOOL)
            return keyed_logic(r, &keys, value->reduction == IR_MAX, x);
        return keyed_total(r, &keys, value->reduction, x);
    case IR_SUM:
        return keyed_total(r, &keys, IR_SUM, x);
    case IR_ANY:
    case IR_ALL:
        return keyed_logic(r, &keys, value->reduction == IR_ANY, x);
    case IR_MEAN:
        return keyed_mean(r, &keys, x);
    case IR_VAR:
        return keyed_variance(r, &keys, x);
    case IR_NORM2:
        return keyed_norm(r, &keys, x);
    case IR_LOGSUMEXP:
        return keyed_logsumexp(r, &keys, x);
    case IR_ARGMIN:
    case IR_ARGMAX:
        return keyed_position(r, &keys, value->reduction == IR_ARGMIN ? IR_MIN : IR_MAX, x);
    case IR_PROD:
    case IR_DECLARED:
    case IR_REDUCTION_COUNT:
        break;
    }
    return in_sorted_order(r, &keys, value);
}
