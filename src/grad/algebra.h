// The form in which gradients flow backwards: a sum of products of the graph's values.
//
// Only products are taken apart. A sum in the forward op, such as x - mean, stays one factor, so
// the algebra brings in no cancellation that the op's author avoided.
#ifndef OPGEN_GRAD_ALGEBRA_H
#define OPGEN_GRAD_ALGEBRA_H

#include "grad/builder.h"

// A bool is a *guard*: its term counts only where it is true, for a power of 1, or false, for -1.
// Elsewhere the term is 0, even if its other factors are NaN.
struct factor {
    struct ir_value *value;
    int power;
};

// coefficient * factors, summed over the axes `over`. A term never changes once it is made.
struct term {
    opgen_type type;
    double coefficient;
    VECTOR(struct factor) factors; // by id
    og_axis_set over;
};

// No two terms are alike, and they are sorted, so that equal polynomials look the same.
typedef VECTOR(struct term) polynomial;

static inline bool is_guard(struct factor factor) {
    return factor.value->type == OPGEN_BOOL;
}

// A product of the forward op: `value` equals `term`.
struct forward_product {
    struct ir_value *value;
    struct term term;
};

// What the algebra knows of a value, beyond its definition.
struct value_facts {
    bool decays;                             // it reaches 0 by underflow, as an exponential does
    struct ir_value *zero_unless;            // or NULL
    VECTOR(struct forward_product) products; // whose last factor it is
};

// terms.c

struct term term_number(opgen_type type, double number);
struct term term_power(struct arena *arena, struct ir_value *value, int power);
// Whether a few coefficients of its size can be multiplied without leaving the range of f32.
bool term_is_moderate(struct term term);
// A moderate constant becomes the coefficient, and anything else the only factor.
struct term term_of(struct arena *arena, struct ir_value *value);
struct term term_guard(struct arena *arena, opgen_type type, struct ir_value *condition,
                       bool holds);
struct term term_scaled(struct term term, double number);
struct term term_times(struct arena *arena, struct term a, struct term b);
// The divisor has no guard.
struct term term_divided(struct arena *arena, struct term a, struct term divisor);
struct term term_without(struct arena *arena, struct term term, const struct ir_value *value);
int term_power_of(struct term term, const struct ir_value *value); // 0 if it is no factor
int term_degree(struct term term);                                 // guards do not count
og_axis_set term_axes(struct term term);
// Orders terms by all but their coefficients.
int term_compare(struct term a, struct term b);
void polynomial_add(struct arena *arena, polynomial *sum, struct term term);
polynomial polynomial_copy(struct arena *arena, polynomial terms);

// guards.c

struct value_facts *facts_of(struct builder *b, const struct ir_value *value);
// For an adjoint that has come through a scan or a key. Where it is 0, so is any product with it.
struct term term_of_moved_adjoint(struct builder *b, struct ir_value *adjoint);
bool operator_decays(const struct ir_value *value);
bool term_decays(struct builder *b, struct term term); // whether one of its factors does
// The terms, with the guards that their factors bring.
polynomial with_implicit_guards(struct builder *b, polynomial terms);
// Whether some term counts at every position. If not, a factor must stay behind the guards.
bool always_counts(polynomial terms);
// Where all the guards of some term hold. NULL stands for everywhere.
struct ir_value *where_any_counts(struct builder *b, polynomial terms);

// factor.c

// The value of terms that have no `over`, with common factors taken out.
struct ir_value *polynomial_value(struct builder *b, opgen_type type, polynomial terms);

// pick.c

// If the term owes a sum over an axis, but a guard leaves it one position there: the term at that
// position, without that sum. Otherwise the term as it is.
struct term term_picked(struct builder *b, const struct og_signature *signature, struct term term);

// sums.c

// The sums that have been made, or whose values are known.
struct sums {
    struct builder *builder;
    const struct og_signature *signature;
    struct table known;
    VECTOR(og_axis_set) axis_sets; // that any of them is over
};

// Notes that `term`, summed over `axes`, is `total`.
void sums_learn(struct sums *sums, struct term term, og_axis_set axes, struct term total);
// An equal polynomial whose terms have no `over`.
polynomial sums_resolve(struct sums *sums, polynomial terms);

#endif
