// The IR: for each op and choice of types, a graph of typed values with axis sets.
#ifndef OPGEN_IR_IR_H
#define OPGEN_IR_IR_H

#include "abi/signature.h"
#include "base/diagnostic.h"

// X(NAME, text). The operand has the result's type, except under ARGMIN and ARGMAX, which give i64:
// the checker casts integers to i64 for SUM and PROD, and anything to bool for ANY and ALL.
#define IR_REDUCTIONS(X)                                                                           \
    X(SUM, "sum")                                                                                  \
    X(PROD, "prod")                                                                                \
    X(MEAN, "mean")                                                                                \
    X(VAR, "var")                                                                                  \
    X(NORM2, "norm2")                                                                              \
    X(LOGSUMEXP, "logsumexp")                                                                      \
    X(MIN, "min")                                                                                  \
    X(MAX, "max")                                                                                  \
    X(ARGMIN, "argmin")                                                                            \
    X(ARGMAX, "argmax")                                                                            \
    X(ANY, "any")                                                                                  \
    X(ALL, "all")

#define IR_REDUCTION_ENUM(name, text) IR_##name,
enum ir_reduction { IR_REDUCTIONS(IR_REDUCTION_ENUM) IR_DECLARED, IR_REDUCTION_COUNT };

enum ir_kind {
    IR_CONSTANT, // `bits`
    IR_SCALAR,   // `param`, widened
    IR_SIZE,     // the product of the extents of `list`, as i64
    IR_INDEX,    // the row-major position along `list`, as i64. See below for a ragged axis.
    IR_LOAD,     // `param`, widened; operand i, an i64, is the position along list.axes[i], which
                 // is never a group. An inout gives its value before the call.
    IR_OPERATOR, // `op` on the operands; a CAST or BITCAST is to `target`
    IR_REDUCE,   // `reduction` of operand 0 over `list`. If that is IR_DECLARED: field `param` of
                 // the merged states, whose fields the operands are; anything, if there are none.
    IR_ARGUMENT, // parameter `param` of a prelude function or a merge
    // The rest are described below.
    IR_SCAN,
    IR_KEYED,
    IR_UPDATE,
    IR_ORDER,
    IR_CUTOFF,
    IR_GATHER,
};

// A ragged axis J enters a graph only through an IR_INDEX that lists J alone and has one operand:
// the extent, an i64 that is not negative. So a value that has J also has the extent's axes. An
// IR_REDUCE over J lists no other axis, and none reduces an axis of the extent while J remains.
// Where the extent is 0, a minimum, a maximum or a position may be anything.

// The five kinds from IR_SCAN to IR_CUTOFF work on the elements along `list`, which are in
// row-major order, and whose positions count in that order. Their operands have all of `list`
// between them. No result has a ragged axis, and only IR_KEYED and IR_UPDATE may list any: after
// the axes of their extents, and not where they give positions.
//
// IR_SCAN keeps its axes. Its operands, `reduction` and `param` are those of an IR_REDUCE, and it
//   reduces the elements from the first to the present one; from the last if it is `reversed`; and
//   without the present one if it is `exclusive`. A declared merge need not commute: its first
//   state is of the elements met first. Among ties, a position is the lowest in either direction.
// IR_KEYED replaces `list` with `into`, which has no group, and none of the axes that remain. Its
//   first operands are the keys, an i64 for each axis of `into`; then come those of an IR_REDUCE.
//   Each result reduces the elements whose keys are its position. Other elements are dropped.
// In both, a minimum or maximum of nothing is the far limit of its type, a position is -1, and a
//   declared field may be anything.
// IR_UPDATE is the inout `param` with some elements changed, and only the store to that uses it.
//   It has keys as an IR_KEYED does, then one value; `list` may be empty. If it `adds`, an element
//   becomes the sum of itself and its values, and else the last of them. One without values must
//   not be written. Loads of `param` still give what it held before the call.
// IR_ORDER replaces `list` with the one axis of `into`, which a requirement keeps from being
//   longer. It ranks operand 0, which is no bool: from the greatest for IR_MAX and IR_ARGMAX, and
//   from the least for IR_MIN and IR_ARGMIN. It gives the first values, or their positions. NaN is
//   above infinity, -0 ties with +0, and of ties the lower position comes first.
// IR_CUTOFF removes `list`, which a requirement keeps from being empty. Its operands are a key,
//   which is ranked in that way; a weight, i64 or a float; and a target of the weight's type, which
//   has no axis of `list`. It is the greatest key at which the weights of the keys from there up
//   add up to the target or more, else the least key. A zero may have either sign. If a weight is
//   negative or NaN, it may be any key.
//
// IR_GATHER reads its last operand as an IR_LOAD reads a tensor: operand i is the position along
// list.axes[i], and out of range it gives 0. That last operand is an IR_REDUCE, IR_SCAN, IR_KEYED,
// IR_ORDER or IR_CUTOFF, and has no ragged axis.

// These functions lower to operators, but have gradients of their own. `detach` is a cast of a
// float to the type that it has.
enum ir_origin { IR_AS_WRITTEN, IR_FROM_CLAMP, IR_FROM_SIGN, IR_FROM_DETACH };

enum {
    IR_MAX_POSITIONS = 8,
    IR_MAX_FIELDS = 16,
    IR_MAX_OPERANDS = IR_MAX_POSITIONS + IR_MAX_FIELDS
};

// Axes in the order written, which matters to positions.
struct ir_axis_list {
    int count;
    int8_t axes[OG_MAX_AXES];
};

struct ir_value {
    int id; // its place in the graph; operands come first
    enum ir_kind kind;
    opgen_type type;  // always wide: bool, i32, u32, i64, u64, f32 or f64
    og_axis_set axes; // those along which it may vary
    int operand_count;
    struct ir_value *operands[IR_MAX_OPERANDS];
    enum og_operator op;
    enum ir_origin origin;
    enum ir_reduction reduction;
    const struct ir_definition *definition; // of IR_DECLARED
    opgen_type target;
    uint64_t bits;
    int param;
    struct ir_axis_list list, into;
    bool reversed, exclusive; // of IR_SCAN
    og_axis_set below; // of IR_ORDER: unless it is empty, no key is negative or above its size
    bool adds;         // of IR_UPDATE
    bool is_compared;  // with a copy of itself, which must round alike; the scheduler sets it
    struct span span;
};

// The value has the type og_type_wide() of the parameter's, and no axis that the parameter lacks.
// Storing narrows as a CAST does.
struct ir_store {
    int param;
    struct ir_value *value;
};

struct ir_graph {
    VECTOR(struct ir_value *) values;
    VECTOR(struct ir_store) stores; // one for each output, and each inout that is assigned
};

// What is left of a declared reduction, for one choice of its fields' types.
struct ir_definition {
    const char *name;
    const char *fields[IR_MAX_FIELDS];
    // Its arguments are the fields of one state, then those of another, neither of them empty.
    // Store i is field i of the two together.
    struct ir_graph merge;
};

// One op with its type parameters chosen.
struct ir_instance {
    struct og_signature signature;
    struct ir_graph graph;   // as checked: nothing is folded
    const char *comment;     // the lines above the op, without their slashes; or ""
    const char *declaration; // the source from `op` to the body's brace
    struct span span;
    const struct derivation *derivation; // of an op that `grad` declares (grad/grad.h); else NULL
};

struct ir_program {
    VECTOR(struct ir_instance *) instances; // in source order; those of one op are adjacent
    VECTOR(const struct source *) sources;  // the file, then all that it imports
};

// A copy with constants folded, exact identities applied, equal values shared and dead ones gone.
// Each value keeps the axes that it needs for the reductions over it to stay well formed.
struct ir_graph ir_optimize(struct arena *arena, const struct ir_graph *graph);
// The same, but `detach` stays, so the copy has the same gradient too.
struct ir_graph ir_optimize_for_gradient(struct arena *arena, const struct ir_graph *graph);

// NULL if the graph is well formed, else what is wrong. A prelude function or a merge has no
// signature.
const char *ir_verify(struct arena *arena, const struct og_signature *signature,
                      const struct ir_graph *graph);

void ir_print(struct text *out, const struct og_signature *signature, const struct ir_graph *graph);

const char *ir_reduction_name(enum ir_reduction reduction);   // of one that is built in
const char *ir_reduction_title(const struct ir_value *value); // of any that combines elements

static inline struct ir_axis_list ir_one_axis(int axis) {
    return (struct ir_axis_list){1, {(int8_t)axis}};
}

static inline og_axis_set ir_axis_set(const struct ir_axis_list *list) {
    og_axis_set set = 0;
    for (int i = 0; i < list->count; i++)
        set |= og_axis_bit(list->axes[i]);
    return set;
}

#endif
