// Numbers as written. They stay exact until a type is chosen, so that they round only once.
#ifndef OPGEN_LEXER_LITERAL_H
#define OPGEN_LEXER_LITERAL_H

#include "abi/types.h"
#include "base/arena.h"

struct literal {
    bool is_float, negative;
    uint64_t magnitude; // of an integer
    const char *digits; // of a float: text for strtod, without the point that a locale might change
};

// False if it needs more than 64 bits.
bool literal_read_integer(const char *text, struct literal *literal);
struct literal literal_read_float(struct arena *arena, const char *text);
struct literal literal_negate(struct literal literal);

bool literal_is_infinity(const struct literal *literal);
// Whether an integer lies in the range of an integer type.
bool literal_fits(const struct literal *literal, opgen_type type);
// The nearest value of `type`, which is a float type if the literal is a float.
uint64_t literal_bits(const struct literal *literal, opgen_type type);

#endif
