// A graph through which gradients flow backwards: a forward op's, or a declared reduction's merge.
#ifndef OPGEN_GRAD_FLOW_H
#define OPGEN_GRAD_FLOW_H

#include "grad/algebra.h"

struct sema;

// Where `guard` holds, if there is one, `value` equals `term`, which reads a saved output.
struct solution {
    const struct ir_value *value;
    struct term term;
    struct factor guard;
};

// The arrays go by the ids of `graph`. What they hold is the builder's.
struct flow {
    const struct ir_graph *graph;
    struct builder *builder;
    struct sums *sums;
    struct ir_value **saved;    // what stands in for a value, or NULL
    struct ir_value **primals;  // the value in the derived op: that, or else computed again
    struct term *products;      // a float's primal, with its products taken apart
    bool *active;               // it depends on something whose gradient is wanted
    const og_axis_set *sliding; // the axes along which it reads at positions that no tensor gives
    polynomial *adjoints;       // the derivative by it of sum(dNAME * NAME) over the outputs
    VECTOR(struct solution) solutions;
    struct sema *sema; // NULL for a merge
};

static inline struct ir_value *primal_value(const struct flow *flow, const struct ir_value *value) {
    return flow->primals[value->id];
}

static inline bool flow_reaches(const struct flow *flow, const struct ir_value *value) {
    return flow->active[value->id] && og_type_is_float(value->type);
}

// primal.c

// Once `saved` is set: fills in `primals` and `products`, and notes what the graph's sums imply.
void primal_copy(struct flow *flow);
// A float's product, in terms of the saved outputs where they tell it.
struct term primal_term(const struct flow *flow, const struct ir_value *value);
// Likewise, with what they tell only where the term's guards hold.
struct term primal_within_guards(const struct flow *flow, struct term term);

// rules.c

// Of an operator or a reduction, by one element of a float operand.
struct term derivative(const struct flow *flow, const struct ir_value *value, int operand);
// 1 / their number for the reduction's elements at which `wins` holds, and 0 for the others.
// Where none wins, a NaN has, and all get NaN.
struct term share_of_winner(const struct flow *flow, opgen_type type, struct ir_value *wins,
                            const struct ir_value *reduction);

// product.c

// At each element of the reduction, the product of x at all its peers but itself.
struct ir_value *product_of_others(const struct flow *flow, struct ir_value *x,
                                   const struct ir_value *reduction);

// keyed.c. An element's *peers* are those that a reduction, keyed or not, combines with it.

// A value that has the axes of the reduction's result, at each of its elements.
struct ir_value *at_elements(const struct flow *flow, const struct ir_value *reduction,
                             struct ir_value *value);
// The reduction's adjoint at each element, with no sum owed. It is 0 at one that is dropped.
polynomial adjoint_at_elements(const struct flow *flow, const struct ir_value *reduction);
// At each element, another reduction of its peers. `other` has its type, its definition and field
// if any, and the operands that it combines.
struct ir_value *fields_of_peers(const struct flow *flow, const struct ir_value *reduction,
                                 struct ir_value other);
struct ir_value *of_peers(const struct flow *flow, const struct ir_value *reduction,
                          enum ir_reduction other, struct ir_value *x);
struct ir_value *count_of_peers(const struct flow *flow, const struct ir_value *reduction,
                                opgen_type type);

// flow.c

struct flow flow_new(const struct ir_graph *graph, struct sums *sums);
// Adds adjoint * slope, in the slope's type.
void flow_add(const struct flow *flow, polynomial *total, polynomial adjoint, struct term slope);
// The same for the adjoint of operand `i`, which comes to owe a sum over the axes that it lacks.
void flow_to_operand(const struct flow *flow, const struct ir_value *value, int i,
                     polynomial adjoint, struct term slope);
// Hands the adjoint of an operator or a reduction on to its operands.
void flow_through(const struct flow *flow, const struct ir_value *value);

// merge.c

typedef unsigned field_set; // of a declared reduction, a bit for each

static inline bool has_field(field_set set, int field) {
    return set >> field & 1;
}

const char *refusal_of_field(const struct flow *flow, const struct ir_value *reduction, int field,
                             const char *why);
// The built-in reduction that gives an IR_REDUCE's value; IR_DECLARED if none does.
enum ir_reduction plain_reduction(const struct ir_value *value);
// As flow_through(), for all the fields of a declared reduction, once `field` is the first of them.
// Returns why they have no gradient, or NULL.
const char *flow_through_fields(const struct flow *flow, const struct ir_value *field);

// scan.c

void flow_through_scan(const struct flow *flow, const struct ir_value *scan); // a built-in one
// As flow_through_fields(), but one merge after another. It takes a declared scan, or a plain
// reduction that could be one.
const char *flow_through_merges(const struct flow *flow, const struct ir_value *first);

#endif
