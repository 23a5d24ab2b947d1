// The forward op's values as the derived op has them: computed again, or read from a saved output.
#ifndef OPGEN_GRAD_PRIMAL_H
#define OPGEN_GRAD_PRIMAL_H

#include "grad/algebra.h"

// `value` equals `term`, which has a saved output among its factors.
struct solution {
    const struct ir_value *value;
    struct term term;
};

// The arrays go by the forward's ids.
struct primal {
    struct builder *builder;
    struct ir_value **saved; // the load that stands for a value, or NULL
    struct ir_value **values;
    struct term *products;
    VECTOR(struct solution) solutions;
};

// primal.c

// Fills in all after `saved`, and tells `sums` what the forward's own sums imply.
void primal_copy(struct primal *primal, const struct ir_graph *forward, struct sums *sums);
// A float of the forward, as a product.
struct term primal_term(const struct primal *primal, const struct ir_value *value);

static inline struct ir_value *primal_value(const struct primal *primal,
                                            const struct ir_value *value) {
    return primal->values[value->id];
}

// rules.c

// The built-in reduction that gives an IR_REDUCE's value; IR_DECLARED if none does.
enum ir_reduction plain_reduction(const struct ir_value *value);
// The derivative of a forward operator or reduction by one float operand, along that operand's
// axes.
struct term derivative(const struct primal *primal, const struct ir_value *value, int operand);

#endif
