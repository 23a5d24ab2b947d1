// Writes random ops that are well typed.
#ifndef OPGEN_TESTS_CHECK_GENERATE_H
#define OPGEN_TESTS_CHECK_GENERATE_H

#include "abi/types.h"
#include "base/text.h"
#include "check/random.h"

// The source of one op, named `random`, that compiles for the target `arch`.
const char *generate_op(struct arena *arena, uint64_t seed, int arch);
// Such an op that has a gradient, then its `grad`, named `derived`. It imports
// reductions.op from tests/grad.
const char *generate_gradient(struct arena *arena, uint64_t seed, int arch);

// What generate.c, which writes the signature, shares with expressions.c.

// K and R are the two halves of a partition, S is a group, and P has a fixed extent.
enum axis { AXIS_A, AXIS_B, AXIS_C, AXIS_G, AXIS_P, AXIS_S, AXIS_K, AXIS_R, AXIS_COUNT };
#define AXIS_NAMES "ABCGPSKR"
#define AXIS(letter) (1U << AXIS_##letter)
#define GROUP_AXES (AXIS(S) | AXIS(K) | AXIS(R))

struct value {
    const char *text;
    opgen_type type;
    unsigned axes;
    bool used;
};

struct generator {
    struct arena *arena;
    struct random random;
    int arch;
    bool differentiable; // mostly floats, declared reductions, and nothing without a gradient
    opgen_type usual_type;
    unsigned axes;                // all that the op has
    unsigned reduced;             // by the latest reduction
    VECTOR(struct value) tensors; // which can be read at a position
    VECTOR(struct value) values;
    struct text body;
};

opgen_type draw_type(struct generator *g);
// A subset, which is empty only if `axes` is.
unsigned draw_subset(struct generator *g, unsigned axes);
// Mostly one that nothing uses yet.
struct value take_value(struct generator *g);
struct value cast_value(struct generator *g, struct value value, opgen_type type);
void define_value(struct generator *g, struct value value);
struct value draw_expression(struct generator *g);

#endif
