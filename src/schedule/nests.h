// The variants of a kernel: their nests, and the records that describe each to the planner.
#ifndef OPGEN_SCHEDULE_NESTS_H
#define OPGEN_SCHEDULE_NESTS_H

#include "schedule/body.h"

struct bodies {
    VECTOR(struct body *) list;
};

// ---- nests.c

struct nest general_nest(const struct kernel *kernel);
// Lowers the kernel for each nest that is worth having. That settles its operands and uniforms.
struct bodies list_bodies(struct arena *arena, const struct schedule *schedule,
                          struct kernel *kernel);

// ---- variant.c

// All but what only the emitter knows: the entry, its sizes, its work and its launch parameters.
struct og_variant describe_variant(const struct body *body, int unroll, int arch);
// At most, if the tables have room for every dimension that the axes can have, or else for one.
int parameter_bytes(const struct body *body, bool has_every_dim);
// Whether a load is one whole vector at its operand's origin.
bool is_plain_load(const struct node *node);
bool has_loops(const struct body *body);
// Whether every vector is a plain one, which is what peeling needs.
// Such a thread may read a whole record, as it does a block of quantised weights.
bool folds_in_thread(const struct body *body);
bool can_peel(const struct body *body);
// Those of the nest along which some layout lets every operand move as the body needs it to.
og_axis_set possible_vector_axes(const struct body *body);
// Whether it is a tensor that is always there, with every axis.
bool is_always_whole(const struct body *body, int operand);
// One of those that moves in vectors; or OG_NONE.
int find_leader(const struct body *body);
// By id, the nodes that a pass needs at its elements; or with OG_NONE, those of the row's stores.
bool *pass_nodes(const struct body *body, int pass);

#endif
