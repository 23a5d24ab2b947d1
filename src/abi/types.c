// The table of element types, and conversions between doubles and their bits, without libm.
#include "abi/types.h"

#include <math.h> // for INFINITY and NAN alone
#include <string.h>

enum family { UNSIGNED, SIGNED, FLOAT };

struct type_facts {
    const char *name;
    int size;
    enum family family;
    opgen_type wide;
    // Of the floats that C lacks: the fraction's width, and the bits of the largest finite value
    // and of what an overflow becomes.
    int fraction;
    uint64_t largest, overflow;
};

static const struct type_facts type_table[OG_TYPE_END] = {
    [OG_NO_TYPE] = {.name = "?"},
    [OPGEN_F16] = {"f16", 2, FLOAT, OPGEN_F32, 10, 0x7bff, 0x7c00},
    [OPGEN_BF16] = {"bf16", 2, FLOAT, OPGEN_F32, 7, 0x7f7f, 0x7f80},
    [OPGEN_E4M3] = {"e4m3", 1, FLOAT, OPGEN_F32, 3, 0x7e, 0x7e},
    [OPGEN_E5M2] = {"e5m2", 1, FLOAT, OPGEN_F32, 2, 0x7b, 0x7b},
    [OPGEN_F32] = {"f32", 4, FLOAT, .wide = OPGEN_F32},
    [OPGEN_F64] = {"f64", 8, FLOAT, .wide = OPGEN_F64},
    [OPGEN_I8] = {"i8", 1, SIGNED, .wide = OPGEN_I32},
    [OPGEN_U8] = {"u8", 1, UNSIGNED, .wide = OPGEN_I32},
    [OPGEN_I32] = {"i32", 4, SIGNED, .wide = OPGEN_I32},
    [OPGEN_U32] = {"u32", 4, UNSIGNED, .wide = OPGEN_U32},
    [OPGEN_I64] = {"i64", 8, SIGNED, .wide = OPGEN_I64},
    [OPGEN_U64] = {"u64", 8, UNSIGNED, .wide = OPGEN_U64},
    [OPGEN_BOOL] = {"bool", 1, UNSIGNED, .wide = OPGEN_BOOL},
};

// A caller's type may be any number at all.
static const struct type_facts *facts_of(opgen_type type) {
    return &type_table[(unsigned)type < OG_TYPE_END ? type : OG_NO_TYPE];
}

const char *og_type_name(opgen_type type) {
    return facts_of(type)->name;
}

opgen_type og_type_named(const char *name) {
    for (int type = OPGEN_F16; type < OG_TYPE_END; type++)
        if (strcmp(type_table[type].name, name) == 0)
            return (opgen_type)type;
    return OG_NO_TYPE;
}

int og_type_size(opgen_type type) {
    return facts_of(type)->size;
}

bool og_type_is_float(opgen_type type) {
    return facts_of(type)->family == FLOAT;
}

bool og_type_is_signed(opgen_type type) {
    return facts_of(type)->family == SIGNED;
}

opgen_type og_type_wide(opgen_type type) {
    return facts_of(type)->wide;
}

uint64_t og_type_mask(opgen_type type) {
    int size = og_type_size(type);
    return size == 8 ? UINT64_MAX : (UINT64_C(1) << 8 * size) - 1;
}

uint64_t og_type_top_bit(opgen_type type) {
    return og_type_mask(type) ^ (og_type_mask(type) >> 1);
}

uint64_t og_bits_extend(opgen_type type, uint64_t bits) {
    bool negative = og_type_is_signed(type) && (bits & og_type_top_bit(type));
    return negative ? bits | ~og_type_mask(type) : bits & og_type_mask(type);
}

enum { DOUBLE_FRACTION = 52, DOUBLE_BIAS = 1023 };

union double_bits {
    double value;
    uint64_t bits;
};

union float_bits {
    float value;
    uint32_t bits;
};

static int bias_of(const struct type_facts *format) {
    return (1 << (8 * format->size - format->fraction - 2)) - 1;
}

static uint64_t shift_to_nearest_even(uint64_t value, int shift) {
    if (shift > 63)
        return 0;
    return (value + (UINT64_C(1) << (shift - 1)) - 1 + ((value >> shift) & 1)) >> shift;
}

static uint64_t small_float_from_double(opgen_type type, double value) {
    const struct type_facts *format = facts_of(type);
    if (value != value)
        return og_type_mask(type) >> 1;
    uint64_t bits = (union double_bits){value}.bits;
    uint64_t hidden = UINT64_C(1) << DOUBLE_FRACTION;
    int exponent = (int)((bits >> DOUBLE_FRACTION) & 0x7ff) - DOUBLE_BIAS + bias_of(format);
    int shift = DOUBLE_FRACTION - format->fraction + (exponent < 1 ? 1 - exponent : 0);
    // The hidden bit, and a carry out of the rounding, add themselves to the exponent.
    uint64_t result = shift_to_nearest_even((bits & (hidden - 1)) | hidden, shift);
    if (exponent > 1)
        result += (uint64_t)(exponent - 1) << format->fraction;
    if (result > format->largest)
        result = format->overflow;
    return bits >> 63 ? result | og_type_top_bit(type) : result;
}

static double small_float_magnitude(opgen_type type, uint64_t bits) {
    const struct type_facts *format = facts_of(type);
    uint64_t hidden = UINT64_C(1) << format->fraction;
    uint64_t fraction = bits & (hidden - 1);
    if (bits > format->largest)
        return fraction ? NAN : INFINITY;
    int exponent = (int)(bits >> format->fraction);
    int scale = (exponent ? exponent : 1) - bias_of(format) - format->fraction;
    union double_bits unit = {.bits = (uint64_t)(scale + DOUBLE_BIAS) << DOUBLE_FRACTION};
    return (double)(exponent ? fraction | hidden : fraction) * unit.value;
}

static uint64_t integer_from_double(opgen_type type, double value) {
    uint64_t mask = og_type_mask(type);
    double half_range = (double)og_type_top_bit(type);
    if (value != value)
        return 0;
    if (!og_type_is_signed(type))
        return value <= 0 ? 0 : value >= 2 * half_range ? mask : (uint64_t)value;
    if (value <= -half_range)
        return og_type_top_bit(type);
    return value >= half_range ? mask >> 1 : (uint64_t)(int64_t)value & mask;
}

uint64_t og_bits_from_double(opgen_type type, double value) {
    if (type == OPGEN_F64)
        return (union double_bits){value}.bits;
    if (type == OPGEN_F32)
        return (union float_bits){(float)value}.bits;
    if (type == OPGEN_BOOL)
        return value != 0;
    return og_type_is_float(type) ? small_float_from_double(type, value)
                                  : integer_from_double(type, value);
}

double og_bits_to_double(opgen_type type, uint64_t bits) {
    if (type == OPGEN_F64)
        return (union double_bits){.bits = bits}.value;
    if (type == OPGEN_F32)
        return (union float_bits){.bits = (uint32_t)bits}.value;
    if (og_type_is_float(type)) {
        double magnitude = small_float_magnitude(type, bits & (og_type_mask(type) >> 1));
        return bits & og_type_top_bit(type) ? -magnitude : magnitude;
    }
    bits = og_bits_extend(type, bits);
    if (type == OPGEN_BOOL)
        return bits != 0;
    return og_type_is_signed(type) ? (double)(int64_t)bits : (double)bits;
}

// Rounding to odd keeps enough of what is dropped for the next rounding to be the only one.
static double integer_rounded_to_odd(uint64_t magnitude) {
    uint64_t dropped = magnitude >> (DOUBLE_FRACTION + 1) ? 0x7ff : 0;
    return (double)(magnitude & dropped ? (magnitude & ~dropped) | (dropped + 1) : magnitude);
}

uint64_t og_bits_convert(opgen_type from, opgen_type to, uint64_t bits) {
    if (from == to && from != OPGEN_BOOL)
        return bits;
    if (og_type_is_float(from) || from == OPGEN_BOOL || to == OPGEN_BOOL || to == OPGEN_F64)
        return og_bits_from_double(to, og_bits_to_double(from, bits));
    bits = og_bits_extend(from, bits);
    if (!og_type_is_float(to))
        return bits & og_type_mask(to);
    bool negative = og_type_is_signed(from) && bits >> 63;
    double magnitude = integer_rounded_to_odd(negative ? -bits : bits);
    return og_bits_from_double(to, negative ? -magnitude : magnitude);
}
