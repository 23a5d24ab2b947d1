// Writes random ops that are well typed.
#ifndef OPGEN_TESTS_CHECK_GENERATE_H
#define OPGEN_TESTS_CHECK_GENERATE_H

#include "abi/types.h"
#include "base/text.h"
#include "check/random.h"

// The source of one op, named `random`.
const char *generate_op(struct arena *arena, uint64_t seed);
// Such an op that has a gradient, then its `grad`, named `derived`. It imports
// reductions.op from tests/grad.
const char *generate_gradient(struct arena *arena, uint64_t seed);

// What the generator's files share.

// K and R are the two halves of a partition, and S is a group. P and Q have fixed extents, and G is
// a `size`. V and W are windows, and U and O are the axes that a window moves along.
enum axis {
    AXIS_A,
    AXIS_B,
    AXIS_C,
    AXIS_G,
    AXIS_P,
    AXIS_Q,
    AXIS_U,
    AXIS_O,
    AXIS_V,
    AXIS_W,
    AXIS_S,
    AXIS_K,
    AXIS_R,
    AXIS_COUNT
};
#define AXIS_NAMES "ABCGPQUOVWSKR"
#define AXIS(letter) (1U << AXIS_##letter)
#define GROUP_AXES (AXIS(S) | AXIS(K) | AXIS(R))

struct value {
    const char *text;
    opgen_type type;
    unsigned axes;
    bool used;
};

struct signature {
    struct text inputs, outputs, stores;
    struct text varied, saved; // the lists of a `grad`
    struct text heading;       // what precedes the op: its settings and its functions
    unsigned declared;         // the fixed axes whose extents have been written
    int output_count;
};

struct generator {
    struct arena *arena;
    struct random random;
    bool differentiable; // mostly floats, declared reductions, and nothing without a gradient
    opgen_type usual_type;
    unsigned axes;                // all that the op has
    unsigned sized;               // by a `size` parameter
    int extents[AXIS_COUNT];      // of the fixed axes; 0 for the others
    int order[AXIS_COUNT];        // in which most tensors have the axes
    unsigned reduced;             // by the latest reduction
    struct value inout;           // has no text unless the op has one
    VECTOR(struct value) tensors; // which can be read at a position
    VECTOR(struct value) values;
    struct signature signature;
    struct text body;
};

static inline int first_axis(unsigned axes) {
    return __builtin_ctz(axes);
}

// generate.c: the signature.

// Tensors will mostly have the axes with these letters in this order, before any others.
void order_axes(struct generator *g, const char *letters);
struct value add_input(struct generator *g, unsigned axes, opgen_type type);
// `fallback` is "" or a default, as in " = 3".
struct value add_scalar(struct generator *g, opgen_type type, const char *fallback);
void add_size(struct generator *g, int axis, const char *fallback);
// Sometimes fixes a scalar or an axis at build time.
void offer_setting(struct generator *g, const char *name, int value);
// The result reads the old values. The last value that fits is assigned to it.
struct value add_inout(struct generator *g, unsigned axes, opgen_type type);
// A required output, which settles the extents that no input has.
void add_result(struct generator *g, struct value value, opgen_type type);

// expressions.c: the body.

opgen_type draw_type(struct generator *g);
// A subset, which is empty only if `axes` is.
unsigned draw_subset(struct generator *g, unsigned axes);
unsigned draw_axis(struct generator *g, unsigned axes);
// In a random order, which matters to positions.
const char *axis_list(struct generator *g, unsigned axes);
// Mostly one that nothing uses yet.
struct value take_value(struct generator *g);
struct value cast_value(struct generator *g, struct value value, opgen_type type);
struct value as_float(struct generator *g, struct value value);
struct value as_integer(struct generator *g, struct value value);
struct value as_number(struct generator *g, struct value value);
// Writes a statement, and gives its name. Later statements prefer it, or else it becomes an output.
struct value define_value(struct generator *g, struct value value);
// The same for a value that the caller goes on to use.
struct value let(struct generator *g, struct value value);
// In a pattern, $ is the first operand, # the second cast to its type and @ a fresh one each time.
struct value combine(struct generator *g, const char *pattern, struct value first,
                     struct value second);
// A built-in reduction in some `form`, such as "along -B". The result keeps the value's axes.
struct value combine_along(struct generator *g, const char *name, struct value value,
                           const char *form);
struct value reduce(struct generator *g, const char *name, struct value value, unsigned axes);
struct value reduce_somehow(struct generator *g, struct value value, unsigned axes);
struct value draw_expression(struct generator *g);

// positions.c: reads at positions.

// A read that is being written, one axis at a time.
struct read {
    struct value tensor;
    struct text places, bounds; // "B = v1, C = v2", and the test that all are in range
    unsigned removed, added;
};

struct value index_of(struct generator *g, int axis);
struct read start_read(struct generator *g, struct value tensor);
void read_along(struct generator *g, struct read *read, int axis, struct value position);
struct value finish_read(struct generator *g, const struct read *read);
// The same, but sometimes with a guard that gives another value out of range.
struct value finish_guarded_read(struct generator *g, const struct read *read);
struct value read_at(struct generator *g, struct value tensor, int axis, struct value position);
// A constant, or else a scalar with that default.
struct value draw_coefficient(struct generator *g, int least, int most);
// A position along `axis` that is a constant, or depends on the index along it or on data.
struct value draw_position(struct generator *g, int axis);
struct value draw_gather(struct generator *g);

// scans.c

struct value draw_scan(struct generator *g);
// A motif: scans along one set of axes, among reductions over those.
void scans_in_a_row(struct generator *g);
// Another: scans with more axes than any tensor has, which are reduced over one that they keep.
void scans_in_a_loop(struct generator *g);

// keys.c: two motifs

void keyed_reductions(struct generator *g);
void indexed_assignment(struct generator *g);

// rankings.c

// A sort or a cutoff.
struct value draw_ranking(struct generator *g);
// A motif: the first few of each row, perhaps after a reduction and a cutoff.
void best_of_rows(struct generator *g);

// motifs.c

// Writes the inputs and the core of an op of a kind that free drawing would seldom reach.
void draw_motif(struct generator *g);

#endif
