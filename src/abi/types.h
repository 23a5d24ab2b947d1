// The element types, and their values as bits. A value lies in the low bytes of a uint64_t, and
// the rest is zero.
#ifndef OPGEN_ABI_TYPES_H
#define OPGEN_ABI_TYPES_H

#include "opgen/opgen.h"

#include <stdbool.h>

#define OG_NO_TYPE ((opgen_type)0)
enum { OG_TYPE_END = OPGEN_E5M2 + 1 };

const char *og_type_name(opgen_type type);
opgen_type og_type_named(const char *name); // or OG_NO_TYPE
int og_type_size(opgen_type type);
bool og_type_is_float(opgen_type type);
bool og_type_is_signed(opgen_type type); // a signed integer
// The type that `type` computes in: bool, i32, u32, i64, u64, f32 or f64.
opgen_type og_type_wide(opgen_type type);
uint64_t og_type_mask(opgen_type type);    // all of its bits
uint64_t og_type_top_bit(opgen_type type); // the sign, if it has one

// Rounds once, to nearest even; fp8 saturates. Integers truncate and saturate, with NaN as 0.
uint64_t og_bits_from_double(opgen_type type, double value);
double og_bits_to_double(opgen_type type, uint64_t bits);
// An integer as 64 bits: a signed one is sign-extended.
uint64_t og_bits_extend(opgen_type type, uint64_t bits);
// Between any two types, as a cast does: rounds once, and wraps between integers.
uint64_t og_bits_convert(opgen_type from, opgen_type to, uint64_t bits);

#endif
