// cvt: one general routine for any two types, and loops of their own for the common forms.
#include "sim/run/lanes.h"

#include <math.h>

struct format {
    int exponent_bits, fraction_bits;
    uint64_t largest; // finite value, as bits
    bool infinite;    // whether the next value is infinity
};

static struct format format_of(enum type type) {
    switch (type) {
    case TYPE_e4m3x2:
        return (struct format){4, 3, 0x7e, false};
    case TYPE_e5m2x2:
        return (struct format){5, 2, 0x7b, true};
    case TYPE_f16:
    case TYPE_f16x2:
        return (struct format){5, 10, 0x7bff, true};
    case TYPE_bf16:
    case TYPE_bf16x2:
        return (struct format){8, 7, 0x7f7f, true};
    case TYPE_f32:
        return (struct format){8, 23, 0x7f7fffff, true};
    default:
        return (struct format){11, 52, 0x7fefffffffffffff, true};
    }
}

// Any integer or float, exactly: mantissa * 2^exponent, unless it is infinite or NaN.
struct number {
    bool negative, infinite, nan;
    uint64_t mantissa;
    int exponent;
};

static uint64_t sign_bit(struct format format) {
    return UINT64_C(1) << (format.exponent_bits + format.fraction_bits);
}

// The exponent of the smallest subnormal.
static int least_exponent(struct format format) {
    return 2 - (1 << (format.exponent_bits - 1)) - format.fraction_bits;
}

static struct number from_float(struct format format, uint64_t bits) {
    uint64_t magnitude = bits & (sign_bit(format) - 1), one = UINT64_C(1) << format.fraction_bits;
    int field = (int)(magnitude >> format.fraction_bits);
    bool infinite = format.infinite && magnitude == format.largest + 1;
    return (struct number){.negative = (bits & sign_bit(format)) != 0,
                           .infinite = infinite,
                           .nan = magnitude > format.largest && !infinite,
                           .mantissa = (magnitude & (one - 1)) | (field ? one : 0),
                           .exponent = least_exponent(format) + (field ? field - 1 : 0)};
}

static struct number from_integer(enum type type, uint64_t bits) {
    uint64_t value = extend(bits, type);
    bool negative = type_is_signed(type) && value >> 63;
    return (struct number){.negative = negative, .mantissa = negative ? 0 - value : value};
}

static bool rounds_outwards(enum rounding rounding, bool negative) {
    return rounding == (negative ? ROUND_DOWN : ROUND_UP);
}

// How many units of 2^exponent the number's magnitude rounds to. The answer must fit.
static uint64_t in_units(struct number x, int exponent, enum rounding rounding) {
    int shift = exponent - x.exponent;
    if (!x.mantissa || shift <= 0)
        return x.mantissa ? x.mantissa << -shift : 0;
    // `rest` is the fraction dropped, in units of 2^-64.
    uint64_t whole = shift < 64 ? x.mantissa >> shift : 0;
    uint64_t rest = shift <= 64 ? x.mantissa << (64 - shift) : 1, half = UINT64_C(1) << 63;
    if (rounding == ROUND_NEAREST)
        return whole + (rest > half || (rest == half && (whole & 1)));
    return whole + (rest && rounds_outwards(rounding, x.negative));
}

// The exponent of the leading bit.
static int magnitude_of(struct number x) {
    return x.mantissa ? x.exponent + 63 - __builtin_clzll(x.mantissa) : INT16_MIN;
}

static uint64_t to_float(struct number x, const struct conversion *how) {
    struct format format = format_of(how->to);
    if (x.nan)
        return sign_bit(format) - 1;
    int least = least_exponent(format), unit = magnitude_of(x) - format.fraction_bits;
    unit = unit < least ? least : unit;
    // A carry out of the fraction lands in the exponent, where it belongs.
    uint64_t bits =
        ((uint64_t)(unit - least) << format.fraction_bits) + in_units(x, unit, how->rounding);
    if (x.infinite || bits > format.largest) {
        bool overflows = x.infinite || how->rounding == ROUND_NEAREST ||
                         rounds_outwards(how->rounding, x.negative);
        bits = format.largest + (overflows && !how->satfinite);
    }
    return bits | (x.negative ? sign_bit(format) : 0);
}

static uint64_t to_clamped_integer(struct number x, const struct conversion *how) {
    int bits = type_bits(how->to);
    uint64_t top = UINT64_C(1) << (bits - 1);
    if (x.nan)
        return how->from == TYPE_f64 || bits == 64 ? extend(top, how->to) : 0;
    uint64_t limit = type_is_signed(how->to) ? top - !x.negative : x.negative ? 0 : top - 1 + top;
    bool huge = x.infinite || magnitude_of(x) > 63;
    uint64_t magnitude = huge ? limit : in_units(x, 0, how->rounding);
    magnitude = magnitude < limit ? magnitude : limit;
    return x.negative ? 0 - magnitude : magnitude;
}

static struct number clamp_to_unit(struct number x) {
    if (x.nan || x.negative)
        return (struct number){0};
    return x.infinite || magnitude_of(x) >= 0 ? (struct number){.mantissa = 1} : x;
}

static uint64_t flush_if(bool flushes, uint64_t bits) {
    return flushes ? f32_bits(flush(bits_f32((uint32_t)bits))) : bits;
}

uint64_t sim_convert(const struct conversion *how, uint64_t bits) {
    if (!type_is_float(how->from) && !type_is_float(how->to) && !how->sat)
        return extend(extend(bits, how->from), how->to);
    bits = flush_if(how->ftz && how->from == TYPE_f32, bits);
    struct number x = type_is_float(how->from) ? from_float(format_of(how->from), bits)
                                               : from_integer(how->from, bits);
    if (!type_is_float(how->to))
        return to_clamped_integer(x, how);
    if (how->integral && x.exponent < 0) {
        x.mantissa = in_units(x, 0, how->rounding);
        x.exponent = 0;
    }
    return flush_if(how->ftz && how->to == TYPE_f32,
                    to_float(how->sat ? clamp_to_unit(x) : x, how));
}

// ---- The common forms, without branches

static inline float widen_f16(uint32_t half) {
    uint32_t magnitude = half & 0x7fff, normal = (magnitude << 13) + (112u << 23);
    uint32_t subnormal = f32_bits((float)(int32_t)magnitude * 0x1p-24f);
    uint32_t bits = magnitude < 0x400    ? subnormal
                    : magnitude < 0x7c00 ? normal
                                         : normal | 0x7f800000;
    return bits_f32(bits | (half & 0x8000) << 16);
}

static inline uint32_t narrow_f16(uint32_t bits) {
    uint32_t magnitude = bits & 0x7fffffff;
    // The last place of 0.5 in f32 is that of an f16 subnormal, so the addition rounds.
    uint32_t subnormal = f32_bits(bits_f32(magnitude) + 0.5f) - f32_bits(0.5f);
    uint32_t normal = (magnitude - (112u << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    uint32_t half = magnitude < 113u << 23 ? subnormal : normal < 0x7c00 ? normal : 0x7c00;
    return magnitude > 0x7f800000 ? 0x7fff : half | (bits >> 16 & 0x8000);
}

static inline uint32_t narrow_bf16(uint32_t bits) {
    return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

static inline int32_t truncate_f32(float a) {
    int32_t inside = (int32_t)(fabsf(a) < 0x1p31f ? a : 0);
    return a >= 0x1p31f ? INT32_MAX : a <= -0x1p31f ? INT32_MIN : inside;
}

// clang-format off
#define OPERATIONS(X)                                                                              \
    UNARY(X, cvt_u64_u32, u64, u32, a)                                                             \
    UNARY(X, cvt_s64_s32, s64, s32, a)                                                             \
    UNARY(X, cvt_u32_u64, u32, u64, a)                                                             \
    UNARY(X, cvt_f64_f32, f64, f32, a)                                                             \
    UNARY(X, cvt_rn_f32_f64, f32, f64, a)                                                          \
    UNARY(X, cvt_rn_f32_s32, f32, s32, a)                                                          \
    UNARY(X, cvt_rn_f32_u32, f32, u32, a)                                                          \
    UNARY(X, cvt_rn_f32_s64, f32, s64, a)                                                          \
    UNARY(X, cvt_rn_f32_u64, f32, u64, a)                                                          \
    UNARY(X, cvt_rn_f64_s32, f64, s32, a)                                                          \
    UNARY(X, cvt_rn_f64_u32, f64, u32, a)                                                          \
    UNARY(X, cvt_rn_f64_s64, f64, s64, a)                                                          \
    UNARY(X, cvt_rn_f64_u64, f64, u64, a)                                                          \
    UNARY(X, cvt_rzi_s32_f32, s32, f32, truncate_f32(a))                                           \
    UNARY(X, cvt_rni_f32_f32, f32, f32, nearbyintf(a))                                             \
    UNARY(X, cvt_rni_f64_f64, f64, f64, nearbyint(a))                                              \
    UNARY(X, cvt_f32_f16, f32, u16, widen_f16(a))                                                  \
    UNARY(X, cvt_rn_f16_f32, u16, u32, narrow_f16(a))                                              \
    BINARY(X, cvt_rn_f16x2_f32, u32, u32, narrow_f16(a) << 16 | narrow_f16(b))                     \
    BINARY(X, cvt_rn_bf16x2_f32, u32, u32, narrow_bf16(a) << 16 | narrow_bf16(b))
// clang-format on

OPERATIONS(DEFINE_OPERATION)

const struct operation sim_conversions[] = {OPERATIONS(LIST_OPERATION){0}};
