// A kernel's *body*: the scalar work of one item, for one loop nest. Short axes and vectors are
// unrolled in it, positions have become addresses, and equal nodes are one. So a shifted read finds
// its neighbour's vector, and whatever does not depend on a loop can rise out of it.
#ifndef OPGEN_SCHEDULE_BODY_H
#define OPGEN_SCHEDULE_BODY_H

#include "schedule/rounds.h"

enum { MAX_VECTOR = 16, MAX_UNROLL = 16 };

// The choices that make a variant. nests.c turns them into its loops.
struct nest {
    og_axis_set kept;
    bool across_rows, in_registers, general, staged;
    bool wide;         // accesses may be vectors
    bool pairs_bytes;  // but bytes go only in twos, as records of 18 or 34 bytes allow
    bool loops_singly; // a thread's loops take no vectors, and so may have any extent
    bool peels;
    bool is_fallback;
    bool spaced;   // see OG_SPACED
    bool is_rigid; // it is dropped rather than unrolled less, as another nest has that size
    bool omits;    // it serves only calls that leave out the optional outputs
    int vector, unroll;
    og_axis_set vector_axes;
    // The vector runs forward along its one axis, from a multiple of its length.
    bool anchored;
    og_param_set small_scalars; // i32 that it takes to be at most OG_SMALL_SCALAR
    // An item takes this many positions along one axis or two. The lowest `second_bits` of a
    // position's number count along the second.
    int tiling, second_bits;
    og_axis_set tiled_axes;
    bool clamps; // a tile's positions past the end read the last one, which needs no guard
};

// The bits of a tile's numbers that count along `axes`.
static inline int tile_bits(const struct nest *nest, og_axis_set axes) {
    og_axis_set second = nest->tiled_axes & (nest->tiled_axes - 1);
    int low = (1 << nest->second_bits) - 1;
    return (axes & second ? low : 0) |
           (axes & nest->tiled_axes & ~second ? nest->tiling - 1 - low : 0);
}

// How far along one of its axes a tile's position `number` lies.
static inline int tile_offset(const struct nest *nest, int number, og_axis_set axis) {
    int bits = tile_bits(nest, axis);
    return bits ? (number & bits) >> __builtin_ctz((unsigned)bits) : 0;
}

static inline int tile_side(const struct nest *nest, og_axis_set axes) {
    return 1 << __builtin_popcount((unsigned)tile_bits(nest, axes));
}

// Whether a team holds its tile in registers: see og_team_polls().
static inline bool is_held(const struct nest *nest) {
    return nest->in_registers && nest->across_rows;
}

// The order in which an op's variants are built, until its file has no more room.
enum priority {
    NEEDED,
    BASIC,    // without it, some layout would be left to the general variant
    FASTER,   // for a usual layout
    MARGINAL, // for an unusual one
    SPARE,    // for one that another variant serves nearly as well
    PRIORITY_COUNT,
};

enum node_kind {
    NODE_CONSTANT, // `bits`
    NODE_UNIFORM,  // number `index`
    NODE_ORIGIN,   // the address of operand `index` at the start of the item or row
    NODE_STEP,     // its distance from one element of the vector to the next
    NODE_COUNTER,  // of a loop along axis `index`, `width` at a time up to input 0
    NODE_OPERATOR, // `op` on inputs that are taken as `target`, or a cast to that
    NODE_QUOTIENT, // input 0 over input 1, whose reciprocal is input 2 and serves the whole vector
    NODE_OFFSET,   // input 0, plus input 1 times input 2
    NODE_LOAD,     // `width` elements of operand `index`; see struct location
    NODE_ELEMENT,  // number `index` of a load
    NODE_COLUMN,   // a row's value, at element `index` of a vector that lies across rows
    NODE_FOLD,     // a reduction's state; its inputs are all that `fold` has
    NODE_RESULT,   // number `index` of a fold
};

// How often a node is computed, apart from the loops that it is in.
enum level { PER_KERNEL, PER_ROW, PER_COLUMN, PER_ELEMENT };

// The magnitude of a 32-bit integer is at most slope * extent + offset, where `extent` is the
// largest of the counted axes'.
struct bound {
    double slope, offset;
};

// The inputs of a load. Without an address it reads at its operand's origin. One with a position
// may be misaligned, and then tests each element against the extent.
enum { LOAD_ADDRESS, LOAD_GUARD, LOAD_POSITION, LOAD_EXTENT, LOAD_INPUTS };

struct node {
    enum node_kind kind;
    opgen_type type; // an i64 that is known to fit is an i32
    enum og_operator op;
    opgen_type target;
    bool coarse;
    bool is_peeled; // a load of a single element at the end of a run
    int index, width;
    uint64_t bits; // for a load, bytes to add to the address
    uint64_t fill; // what a load gives where its guard fails, as it would lie in memory
    const struct fold *fold;
    int input_count;
    struct node **inputs; // a load's may be NULL

    // These follow from the fields above.
    int id; // its place in the body; inputs come first
    enum level level;
    og_axis_set loops; // whose counters it depends on
    int ready;         // the first pass that can compute it
    int depth;         // of the folds that lead to it, other than the main ones
    int quotients;     // the most that lead to it one after another, with itself
    bool follows_load; // it depends on one
    struct bound bound;
    int zeros; // low bits of an integer that are known to be 0
    bool nonnegative;
    unsigned used;       // the elements of a load that are read
    struct node *inside; // of an element: whether the positions that the op names are in range
    bool is_live;        // a store or a main fold depends on it
};

// Loops in a thread, outermost first.
struct loops {
    int count;
    og_axis_set axes;
    struct node **counters;
};

// Terms for a reducer, in groups of equal size. A term has a node for each operand of the
// reduction. That of a sum may have two factors, and that of an argmin or argmax has its position.
struct terms {
    int groups, size, fields;
    struct node **nodes;
};

static inline struct node **term_at(const struct terms *terms, int group, int i) {
    return terms->nodes + (group * terms->size + i) * terms->fields;
}

// A state can give two results: a variance with its mean, or a sum of exponentials with its peak.
enum { THE_RESULT, THE_CENTRE };

struct fold {
    enum owner owner;
    enum ir_reduction kind; // IR_VAR for the first pair, IR_LOGSUMEXP for the second
    const struct ir_definition *definition;
    bool exclusive; // of a scan, which has a group and results for each element of the vector
    int round;      // of a kernel's
    // A kernel's has one group, or one for each column. A thread's has one for each position of a
    // trip, and a group counts where its mask holds.
    struct terms terms;
    struct terms peeled; // of a single element
    struct node **masks;
    struct loops loops;
    struct node *count; // of all the terms, for a variance
};

// Where a vector of an operand lies.
struct location {
    int operand, width, offset;
    struct node *address, *guard; // NULL for the origin, and for always
    struct node *position, *extent;
};

struct store {
    struct location location;
    struct node *values[MAX_VECTOR];
    const struct sink *sink;
    bool is_looped, is_peeled;
    bool is_per_group; // one lane of each group makes it
};

// A crosswise sum's terms, one for each element of the vector.
struct crosswise {
    int operand, pass;
    struct node *terms[MAX_VECTOR];
};

// Where one of a routine's results goes.
struct result {
    int operand;
    struct node *stride; // in bytes, along the one axis that it has beside the kept ones; or NULL
};

struct body {
    struct arena *arena;
    const struct schedule *schedule;
    struct kernel *kernel; // lowering adds to its operands and uniforms
    struct nest nest;
    enum priority priority;
    struct rounds rounds;
    VECTOR(struct node *) nodes;
    VECTOR(struct node *) reducers; // the main folds
    VECTOR(struct store) stores, row_stores;
    VECTOR(struct crosswise) crosswise;
    struct loops store_loops;
    VECTOR(struct node *) taken; // of a routine
    VECTOR(struct result) results;
    struct node *row_extent; // of a ragged main reduction; else NULL
    struct og_access accesses[OG_MAX_OPERANDS];
    bool is_at_odds; // two accesses need layouts of one operand that rule each other out
    og_axis_set counted;
    int most_extent;

    struct node **table; // a hash set of the nodes
    size_t capacity;
    int lane; // whose column new nodes take row values at
};

// It stops early, with more than `most_nodes`, if the body would be larger than that.
struct body *lower_kernel(struct arena *arena, const struct schedule *schedule,
                          struct kernel *kernel, const struct nest *nest, int most_nodes);

// ---- nodes.c

// The body's node that equals `node`, which is added if there is none.
struct node *intern(struct body *body, struct node node);
struct node *constant_node(struct body *body, opgen_type type, uint64_t bits);
struct node *uniform_node(struct body *body, struct og_uniform uniform, opgen_type type);
// The number of the kernel's operand, which is added if there is none like it.
int find_operand(struct body *body, struct og_operand operand, struct span span);
bool changes_within_row(const struct body *body, int operand);
// A value as the elements see it.
struct node *at_element(struct body *body, struct node *node);
// The results of a declared reduction, and else 1.
int state_fields(const struct fold *fold);

// ---- bounds.c

// Fills in what is known of a new integer.
void describe_integer(struct body *body, struct node *node);
bool is_bounded(const struct node *node);

// ---- integers.c

// The i32 that an i64 was widened from, or itself.
struct node *unwidened(struct node *node);
struct node *integer_node(struct body *body, int64_t number);
// An operator other than a cast, on operands of `type`. It folds, and narrows what it can.
struct node *apply_node(struct body *body, enum og_operator op, opgen_type type,
                        struct node *const *inputs, bool coarse);
struct node *index_node(struct body *body, enum og_operator op, struct node *a, struct node *b);
struct node *cast_node(struct body *body, opgen_type target, struct node *node);
// Gives a narrowed value its own type again.
struct node *as_type(struct body *body, opgen_type type, struct node *node);

// Whether a position is in [0, extent).
struct node *inside_node(struct body *body, struct node *position, struct node *extent);

// An integer as `base` + `constant`. The base of a constant is NULL.
struct affine {
    struct node *base;
    int64_t constant;
};

struct affine split_constant(struct node *node);

#endif
