// Orders a kernel's work into passes over its elements. Each pass but perhaps the last feeds a
// round of reductions that do not depend on each other.
#ifndef OPGEN_SCHEDULE_ROUNDS_H
#define OPGEN_SCHEDULE_ROUNDS_H

#include "schedule/schedule.h"

// One running state. It can give two results: a mean with its variance, or a maximum with the sum
// of exp(x - maximum). A declared reduction gives one for each of its fields that is read.
struct reducer {
    enum ir_reduction kind; // IR_VAR for the first pair, IR_LOGSUMEXP for the second
    const struct ir_value *input;
    const struct ir_value *result;  // of that kind, or the sum of exponentials
    const struct ir_value *centre;  // the mean or the maximum, or NULL
    const struct ir_value **fields; // of a declared one; NULL for those that are not read
    int position;                   // as in struct reduction
    int round;
};

struct rounds {
    VECTOR(struct reducer) reducers;
    int count;
    int passes;
    og_operand_set *reads; // by pass
    int *ready;            // by value id: the first pass that can use it
};

// With `rescale`, a maximum and its sum of exponentials share a round at the price of a second exp
// for each element: right where a round costs a trip through memory.
struct rounds plan_rounds(const struct schedule *schedule, const struct kernel *kernel,
                          bool rescale);

// The pass in which a store of elements is made: the last, so that it may overwrite an input.
static inline int store_pass(const struct rounds *rounds) {
    return rounds->passes - 1;
}

// By value id: what `pass` hands to reducers, stores and crosswise sums.
bool *pass_results(const struct schedule *schedule, const struct kernel *kernel,
                   const struct rounds *rounds, int pass);

#endif
