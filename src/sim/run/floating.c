// Instructions on f32 and f64. The rounding modes, .ftz and .sat are applied around them.
#include "sim/run/lanes.h"

#include <math.h>

// The hardware's approximations are off by up to `bound`, and a kernel must not rely on more. So
// these are off too, by an amount that follows from the input's bits. An exact result stays exact.
static float roughly(double exact, float input, double bound) {
    if (!isfinite(exact) || (double)(float)exact == exact)
        return (float)exact;
    uint32_t hash = f32_bits(input) * 0x9e3779b1u;
    hash = (hash ^ hash >> 15) * 0x85ebca6bu;
    return (float)(exact + bound * ((double)(hash ^ hash >> 13) * 0x1p-31 - 1));
}

static float within(double exact, float input, double relative_bound) {
    return roughly(exact, input, fabs(exact) * relative_bound);
}

// Near 1 the manual bounds the absolute error only.
static float rough_log2(float a) {
    double exact = log2((double)a);
    return roughly(exact, a, 0x1.8p-23 * fmax(1, fabs(exact)));
}

static float rough_tanh(float a) {
    float result = within(tanh((double)a), a, 0x1.fp-12);
    return fabsf(result) > 1 ? copysignf(1, a) : result;
}

// Equal operands differ at most in the sign of zero, and -0 is the lesser.
#define DEFINE_EXTREMES(T, type)                                                                   \
    static inline type lesser_##T(type a, type b) {                                                \
        type tie = bits_##T(T##_bits(a) | T##_bits(b));                                            \
        return a == b ? tie : (a < b) | (b != b) ? a : b;                                          \
    }                                                                                              \
    static inline type greater_##T(type a, type b) {                                               \
        type tie = bits_##T(T##_bits(a) & T##_bits(b));                                            \
        return a == b ? tie : (a > b) | (b != b) ? a : b;                                          \
    }
DEFINE_EXTREMES(f32, float)
DEFINE_EXTREMES(f64, double)

#define EITHER_NAN ((a != a) | (b != b))

// clang-format off
#define COMPARISON(X, T, name, operator)                                                           \
    BINARY(X, setp_##name##_##T, pred, T, (a operator b) & !EITHER_NAN)                            \
    BINARY(X, setp_##name##u_##T, pred, T, (a operator b) | EITHER_NAN)

// U is the integer type of T's width, and `f` the suffix of the C library's functions for T.
#define OF_TYPE(X, T, U, sign, f)                                                                  \
    BINARY(X, add_##T, T, T, a + b)                                                                \
    BINARY(X, sub_##T, T, T, a - b)                                                                \
    BINARY(X, mul_##T, T, T, a * b)                                                                \
    BINARY(X, div_##T, T, T, a / b)                                                                \
    X(fma_##T, T, T, T, T, none, fma##f(a, b, c))                                                  \
    UNARY(X, rcp_##T, T, T, 1 / a)                                                                 \
    UNARY(X, sqrt_##T, T, T, sqrt##f(a))                                                           \
    UNARY(X, neg_##T, T, T, -a)                                                                    \
    UNARY(X, abs_##T, T, T, fabs##f(a))                                                            \
    BINARY(X, copysign_##T, U, U, (a & sign) | (b & ~sign))                                        \
    BINARY(X, min_##T, T, T, lesser_##T(a, b))                                                     \
    BINARY(X, max_##T, T, T, greater_##T(a, b))                                                    \
    COMPARISON(X, T, eq, ==)                                                                       \
    COMPARISON(X, T, ne, !=)                                                                       \
    COMPARISON(X, T, lt, <)                                                                        \
    COMPARISON(X, T, le, <=)                                                                       \
    COMPARISON(X, T, gt, >)                                                                        \
    COMPARISON(X, T, ge, >=)                                                                       \
    BINARY(X, setp_nan_##T, pred, T, EITHER_NAN)                                                   \
    BINARY(X, setp_num_##T, pred, T, !EITHER_NAN)

// Each bound is the manual's, less what the final rounding adds.
#define OPERATIONS(X)                                                                              \
    OF_TYPE(X, f32, u32, (UINT32_C(1) << 31), f)                                                   \
    OF_TYPE(X, f64, u64, (UINT64_C(1) << 63), )                                                    \
    BINARY(X, min_NaN_f32, f32, f32, EITHER_NAN ? NAN : lesser_f32(a, b))                          \
    BINARY(X, max_NaN_f32, f32, f32, EITHER_NAN ? NAN : greater_f32(a, b))                         \
    UNARY(X, ex2_approx_f32, f32, f32, within(exp2((double)a), a, 0x1.8p-24))                      \
    UNARY(X, lg2_approx_f32, f32, f32, rough_log2(a))                                              \
    UNARY(X, rcp_approx_f32, f32, f32, within(1 / (double)a, a, 0x1p-25))                          \
    UNARY(X, rsqrt_approx_f32, f32, f32, within(1 / sqrt((double)a), a, 0x1p-24))                  \
    UNARY(X, sqrt_approx_f32, f32, f32, within(sqrt((double)a), a, 0x1p-24))                       \
    UNARY(X, tanh_approx_f32, f32, f32, rough_tanh(a))
// clang-format on

OPERATIONS(DEFINE_OPERATION)

const struct operation sim_float_operations[] = {OPERATIONS(LIST_OPERATION){0}};
