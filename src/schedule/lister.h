// What the files that list a kernel's nests share.
#ifndef OPGEN_SCHEDULE_LISTER_H
#define OPGEN_SCHEDULE_LISTER_H

#include "schedule/nests.h"

enum { MOST_IN_VECTOR = 8 };

struct lister {
    struct arena *arena;
    const struct schedule *schedule;
    struct kernel *kernel;
    struct bodies bodies;
    int vector;            // the longest
    int item;              // the most positions of the unrolled axes in any operand
    og_axis_set innermost; // the axis that the largest tensor declares last
    og_axis_set
        columns; // the innermost if it is kept, or else the last of a tensor that lies across rows
    og_axis_set moving; // those along which the elements' positions are computed
    og_axis_set ragged; // those along which the extents of loops vary
    bool is_regular;    // each element is a function of the operands' own, and nothing more
    bool has_loops;
    bool shares_elements;  // some tensor lies along all the reduced axes, and lacks a kept one
    bool lies_across_rows; // some tensor with every reduced axis declares a kept one last
    bool splits_innermost; // in some tensor, an unrolled axis follows it in one dimension
    bool has_records;      // some tensor is bytes, in short runs
    // For the nests that are being listed.
    bool pairs_bytes, omits;
    og_param_set small_scalars;
    int whole; // the tensors that are always there, with every axis
};

static inline bool ends_crosswise_sums(const struct lister *l) {
    return l->kernel->adds_parts && !l->schedule->method;
}

// ---- nests.c

// NULL if it would be too large, or no layout could suit it. That leaves the kernel as it was.
struct body *try_nest(struct lister *l, struct nest nest);

// ---- traits.c

// Fills in what the lister knows of its kernel.
void find_traits(struct lister *l);
// Only what follows from the tensors, which changes where a nest omits some.
void measure_tensors(struct lister *l);

// ---- priority.c

// It depends on the nests that are listed before this one.
enum priority priority_of(const struct lister *l, const struct nest *nest);

// ---- tiling.c

// Bodies with tiles of two along the two axes that save the most, or NULL.
struct tiles {
    struct body *best, *rival;
};

// A rough count of the instructions for one item.
double work_in(const struct body *body);
struct tiles find_tiles(struct lister *l, const struct body *body, og_axis_set candidates);
// A body with a tile of two along both their axes, or NULL.
struct body *cross_tiles(struct lister *l, struct tiles tiles);
// Doubles a body's tile for as long as that pays. NULL stays NULL.
struct body *grow_tile(struct lister *l, struct body *body);

#endif
