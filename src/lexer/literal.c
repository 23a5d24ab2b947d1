// Reads numbers, and rounds them to a type.
#include "lexer/literal.h"

#include <errno.h>
#include <fenv.h>
#include <stdlib.h>
#include <string.h>

bool literal_read_integer(const char *text, struct literal *literal) {
    errno = 0;
    *literal = (struct literal){.magnitude = strtoull(text, NULL, 0)};
    return errno == 0;
}

struct literal literal_read_float(struct arena *arena, const char *text) {
    // Beyond any float's range, whatever the digits.
    const long long exponent_limit = 1LL << 40;
    bool hex = text[1] == 'x' || text[1] == 'X';
    int length = (int)strcspn(text, hex ? "pP" : "eE");
    long long exponent = text[length] ? strtoll(text + length + 1, NULL, 10) : 0;
    if (exponent < -exponent_limit)
        exponent = -exponent_limit;
    const char *point = strchr(text, '.');
    int whole = point ? (int)(point - text) : length, fraction = point ? length - whole - 1 : 0;
    return (struct literal){
        .is_float = true,
        .digits =
            arena_printf(arena, "%.*s%.*s%c%lld", whole, text, fraction, point ? point + 1 : "",
                         hex ? 'p' : 'e', exponent - fraction * (hex ? 4 : 1)),
    };
}

struct literal literal_negate(struct literal literal) {
    literal.negative = !literal.negative && (literal.is_float || literal.magnitude);
    return literal;
}

bool literal_is_infinity(const struct literal *literal) {
    return literal->is_float && strcmp(literal->digits, "inf") == 0;
}

bool literal_fits(const struct literal *literal, opgen_type type) {
    if (og_type_is_signed(type))
        return literal->magnitude - literal->negative < og_type_top_bit(type);
    return !literal->negative && literal->magnitude <= og_type_mask(type);
}

static uint64_t read_double(const char *digits, int rounding) {
    int saved = fegetround();
    fesetround(rounding);
    uint64_t bits = og_bits_from_double(OPGEN_F64, strtod(digits, NULL));
    fesetround(saved);
    return bits;
}

// An inexact double is made odd, so that it is never mistaken for a tie in a narrower type.
static uint64_t round_digits(const char *digits, opgen_type type) {
    if (type == OPGEN_F64)
        return read_double(digits, FE_TONEAREST);
    uint64_t below = read_double(digits, FE_DOWNWARD), above = read_double(digits, FE_UPWARD);
    return og_bits_convert(OPGEN_F64, type, below | (below != above));
}

uint64_t literal_bits(const struct literal *literal, opgen_type type) {
    if (!og_type_is_float(type))
        return (literal->negative ? -literal->magnitude : literal->magnitude) & og_type_mask(type);
    uint64_t bits = literal->is_float ? round_digits(literal->digits, type)
                                      : og_bits_convert(OPGEN_U64, type, literal->magnitude);
    return literal->negative ? bits | og_type_top_bit(type) : bits;
}
