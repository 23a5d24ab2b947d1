// What an op takes and gives, with its type parameters chosen. The compiler makes it, the manifest
// carries it, and the runtime binds arguments against it.
#ifndef OPGEN_ABI_SIGNATURE_H
#define OPGEN_ABI_SIGNATURE_H

#include "abi/operators.h"

enum {
    OG_MAX_AXES = 24, // the bits above are the scheduler's
    OG_MAX_PARAMS = 32,
    OG_NONE = -1,
};

typedef uint32_t og_axis_set; // bit i is axis i of the signature

static inline og_axis_set og_axis_bit(int axis) {
    return (og_axis_set)1 << axis;
}

struct og_axis {
    const char *name;
    bool group;    // `S...`: any number of dimensions
    int64_t fixed; // the extent, or OG_NONE
};

// One entry between a tensor's brackets: a group, an axis, or a product with the outermost first.
struct og_dimension {
    int factor_count;
    int *factors;
};

enum og_param_kind { OG_TENSOR, OG_SCALAR, OG_SIZE, OG_AXES };

struct og_param {
    const char *name;
    enum og_param_kind kind;
    bool read, written; // an inout has both
    bool optional;      // `?`, or it has a default
    opgen_type type;    // of a tensor or scalar
    // As bits of `type`; of i64 for a size. An optional inout that is left out reads as 0.
    uint64_t default_bits;
    opgen_axes default_axes;
    int axis; // OG_SIZE: the axis whose extent it is

    og_axis_set axes; // of a tensor
    int dimension_count;
    struct og_dimension *dimensions;
    // For `K... | R...`, the OG_AXES parameter; the dimensions are then K and R. Else OG_NONE.
    int partition;
};

enum og_term_kind { OG_TERM_CONSTANT, OG_TERM_SCALAR, OG_TERM_SIZE, OG_TERM_OPERATOR };

// One step of a condition that the host evaluates.
struct og_term {
    enum og_term_kind kind;
    opgen_type type; // of the result; for a CAST, its target
    uint64_t value;  // a constant's bits, a scalar's parameter, a size's axis set, an operator
    int operands[3]; // earlier terms
};

struct og_requirement {
    const char *message;
    int term_count;
    struct og_term *terms; // the last is the condition
};

struct og_type_argument {
    const char *name;
    opgen_type type;
};

struct og_signature {
    const char *name;
    int type_count, axis_count, param_count, requirement_count;
    struct og_type_argument *types;
    struct og_axis *axes;
    struct og_param *params; // inputs, then outputs, as in the source
    struct og_requirement *requirements;
};

#endif
