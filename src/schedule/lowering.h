// What lower.c, folds.c and locate.c share.
#ifndef OPGEN_SCHEDULE_LOWERING_H
#define OPGEN_SCHEDULE_LOWERING_H

#include "schedule/body.h"

// A place in an item. Axes that are not bound are where the planner's tables have put the thread.
struct site {
    og_axis_set bound;
    struct node *positions[OG_MAX_AXES];
    int lane, tile; // along the vector, and in the tile
    bool is_peeled; // the item is a single element
};

struct lowering {
    struct body *body;
    const struct schedule *schedule;
    const struct kernel *kernel;
    int most_nodes;
    struct task **table; // a hash set
    size_t capacity, count;
    VECTOR(struct task *) pending;
    bool is_waiting; // the value at hand has asked for one that is not lowered yet
};

// ---- lower.c

// A value's node, or NULL if that has to be lowered first. The caller is then run again later,
// which keeps long chains of values off the stack.
struct node *need(struct lowering *l, const struct ir_value *value, const struct site *site);
// Binds `axes`, which are fixed, to combination `number` of their positions.
void bind_unrolled(struct lowering *l, struct site *site, og_axis_set axes, int64_t number);
void bind(struct site *site, int axis, struct node *position);
struct node *size_node(struct lowering *l, og_axis_set axes);
struct node *position_node(struct lowering *l, const struct ir_axis_list *list,
                           const struct site *site);
// The elements of the vector along which `operand` may move at a site.
int lanes_of(const struct lowering *l, int operand, const struct site *site);

// ---- folds.c

struct node *lower_reduction(struct lowering *l, const struct ir_value *value,
                             const struct site *site);
// That of a ragged axis which some operand of `value` has.
const struct ir_value *ragged_extent(const struct ir_value *value, int axis);
struct node *counter_node(struct lowering *l, int axis, struct node *extent, int factor);

// ---- locate.c

struct node *lower_load(struct lowering *l, const struct ir_value *value, const struct site *site);
// The element, with the constant `fill` where it is out of range; or NULL if a load cannot give
// that.
struct node *filled_element(struct body *body, const struct node *element, const struct node *fill);
// The element where `condition` holds, and 0 elsewhere; or NULL if its load is best left as it is.
struct node *masked_element(struct body *body, const struct node *element, struct node *condition);
// Where a sink's element goes, and its place in that vector.
struct location locate_store(struct lowering *l, const struct sink *sink, const struct site *site,
                             int *place);

#endif
