// What bounds.c and integers.c share.
#ifndef OPGEN_SCHEDULE_BOUNDS_H
#define OPGEN_SCHEDULE_BOUNDS_H

#include "schedule/body.h"

static inline bool is_signed_word(opgen_type type) {
    return type == OPGEN_I32 || type == OPGEN_I64;
}

static inline int64_t number_of(const struct node *constant) {
    return (int64_t)og_bits_extend(constant->type, constant->bits);
}

static inline bool is_constant(const struct node *node) {
    return node->kind == NODE_CONSTANT;
}

static inline bool is_operator(const struct node *node, enum og_operator op) {
    return node->kind == NODE_OPERATOR && node->op == op;
}

// Whether the exact result of an operator on 32-bit inputs is sure to fit in 32 bits.
bool result_fits(const struct body *body, enum og_operator op, struct node *const *inputs);

#endif
