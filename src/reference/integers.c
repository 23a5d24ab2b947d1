// Integer and boolean operators on ranges. They are exact, unless an operand is in doubt because it
// came from a float.
#include "reference/range.h"

enum { MOST_PAIRS_TRIED = 16 };

static uint64_t as_word(real value) {
    return format_encode(OPGEN_U64, value);
}

static uint64_t quotient(real a, real b) {
    if (b == 0)
        return 0;
    uint64_t magnitude = as_word(fabsl(a)) / as_word(fabsl(b));
    return (a < 0) != (b < 0) ? 0 - magnitude : magnitude;
}

static uint64_t shift_right(real value, real count, int width) {
    uint64_t sign = value < 0 ? UINT64_MAX : 0;
    if (count < 0 || count >= width)
        return sign;
    return ((as_word(value) ^ sign) >> (int)count) ^ sign;
}

static uint64_t high_product(uint64_t a, uint64_t b, int width) {
    __extension__ unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)(product >> width);
}

// The result modulo 2^64.
static uint64_t operate_on_words(enum og_operator op, opgen_type type, real a, real b) {
    uint64_t x = as_word(a), y = as_word(b);
    int width = 8 * og_type_size(type);
    switch (op) {
    case OG_NEG:
        return 0 - x;
    case OG_NOT:
        return type == OPGEN_BOOL ? !x : ~x;
    case OG_ABS:
        return as_word(fabsl(a));
    case OG_ADD:
        return x + y;
    case OG_SUB:
        return x - y;
    case OG_MUL:
        return x * y;
    case OG_DIV:
        return quotient(a, b);
    case OG_REM:
        return x - quotient(a, b) * y;
    case OG_MIN:
        return a < b ? x : y;
    case OG_MAX:
        return a > b ? x : y;
    case OG_AND:
        return x & y;
    case OG_OR:
        return x | y;
    case OG_XOR:
        return x ^ y;
    case OG_SHL:
        return b < 0 || b >= width ? 0 : x << y;
    case OG_SHR:
        return shift_right(a, b, width);
    case OG_MUL_HIGH:
        return high_product(x, y, width);
    case OG_LEADING_ZEROS:
        return (uint64_t)(x ? width - 1 - ilogbl(a) : width);
    default: // rounding an integer leaves it as it is
        return x;
    }
}

static struct range try_every_pair(enum og_operator op, opgen_type type, const struct range *a,
                                   const struct range *b) {
    real lo = INFINITY, hi = -INFINITY;
    for (int i = 0; i <= a->hi - a->lo; i++)
        for (int j = 0; j <= b->hi - b->lo; j++) {
            real result = format_decode(type, operate_on_words(op, type, a->lo + i, b->lo + j));
            lo = lesser(lo, result);
            hi = greater(hi, result);
        }
    return range_of_integers(lo, hi);
}

// Before any wrapping.
static struct range enclose(enum og_operator op, const struct range *a, const struct range *b) {
    real most_product = range_most_magnitude(a) * range_most_magnitude(b);
    switch (op) {
    case OG_NEG:
        return range_of_integers(-a->hi, -a->lo);
    case OG_ABS:
        return range_of_integers(range_least_magnitude(a), range_most_magnitude(a));
    case OG_ADD:
        return range_of_integers(a->lo + b->lo, a->hi + b->hi);
    case OG_SUB:
        return range_of_integers(a->lo - b->hi, a->hi - b->lo);
    case OG_MUL:
        return range_of_integers(a->lo < 0 || b->lo < 0 ? -most_product : a->lo * b->lo,
                                 most_product);
    case OG_MIN:
        return range_of_integers(lesser(a->lo, b->lo), lesser(a->hi, b->hi));
    case OG_MAX:
        return range_of_integers(greater(a->lo, b->lo), greater(a->hi, b->hi));
    default:
        return range_unknown();
    }
}

struct range integer_operate(enum og_operator op, opgen_type type, const struct range *a,
                             const struct range *b) {
    if ((a->hi - a->lo + 1) * (b->hi - b->lo + 1) <= MOST_PAIRS_TRIED)
        return try_every_pair(op, type, a, b);
    struct range result = enclose(op, a, b);
    if (result.lo < format_least(type) || result.hi > format_most(type))
        return range_of_integers(format_least(type), format_most(type));
    return result;
}
