// Keyed reductions and indexed assignments are rewritten, before they are scheduled, into maps,
// reductions, rankings and *scatters*: stores at positions that come from data. No one way suits
// every shape, so an op is rewritten by each method that applies to it, and the planner chooses.
#ifndef OPGEN_SCHEDULE_REWRITING_H
#define OPGEN_SCHEDULE_REWRITING_H

#include "ir/graph.h"
#include "schedule/schedule.h"

// The planner takes the last that suits a call.
enum method {
    BY_ATOMICS, // on integers in global memory. It suits every call.
    BY_RUNS,    // of equal keys, after a sort
    BY_BINS,    // in shared memory
    BY_PAIRS,   // few keys are compared with each other, or with every bin
    BY_PADDING, // for an op without keys: a ragged axis becomes a plain one
    METHOD_COUNT,
};

// The signature that all of an op's methods share: its own, with the scratch axes after its axes.
struct scratch {
    struct og_signature signature;
    struct og_axis axes[OG_MAX_AXES];
    struct og_scratch_axis extents[OG_MAX_AXES];
    int count;
};

struct rewriting {
    struct arena *arena;
    struct scratch *scratch;
    enum method method;
    bool applies;         // the method has made a difference
    const char *fault;    // why the value at `span` cannot be rewritten; or NULL
    struct span span;     // of the value at hand
    og_axis_set compared; // the axes of the keys that a bin compares itself with
    struct ir_graph graph;
    VECTOR(struct og_condition) conditions;
    struct ir_value **table; // a hash set of the values
    size_t capacity;
};

// Where elements go.
struct keys {
    struct ir_axis_list list, into;
    struct ir_value *of[IR_MAX_POSITIONS];
    bool by_runs;
    bool by_slots; // results lie along the slots of slot_keys(), and not along `into`
};

// What is done with the elements of a bin.
struct reducer {
    enum ir_reduction kind;
    const struct ir_definition *definition;
    int count;
    struct ir_value *fields[IR_MAX_FIELDS];
};

// The operands that are computed again where a value is read at a position.
static inline int inner_operands(const struct ir_value *value) {
    return value->kind == IR_OPERATOR || value->kind == IR_REDUCE ? value->operand_count
                                                                  : ir_position_count(value);
}

// The axes that a read takes as they come. Any other value has none.
static inline og_axis_set natural_axes(const struct og_signature *signature,
                                       const struct ir_value *value) {
    og_axis_set whole = value->kind == IR_LOAD     ? signature->params[value->param].axes
                        : value->kind == IR_GATHER ? ir_gathered(value)->axes
                                                   : 0;
    return whole & ~ir_axis_set(&value->list);
}

// ---- rewriting.c

bool has_keys(const struct ir_graph *graph);
struct scratch *new_scratch(struct arena *arena, const struct og_signature *signature);
// Gives the new graph the old one's stores. `moved` has each old value's replacement, by id.
void copy_stores(struct rewriting *r, const struct ir_graph *graph, struct ir_value *const *moved);
// Keeps the values that the stores need.
struct ir_graph live_values(struct arena *arena, const struct ir_graph *graph);
// Fills in `r`, whose first three fields are set.
void rewrite_keys(struct rewriting *r, const struct ir_graph *graph);

// ---- terms.c: each of these gives the graph's value that is equal to the one described

struct ir_value *make_value(struct rewriting *r, struct ir_value value);
// The same, with the axes that follow from its operands. A read gets its positions in order, and
// loses those that are their axes' own.
struct ir_value *make_plainly(struct rewriting *r, struct ir_value value);
struct ir_value *make_integer(struct rewriting *r, opgen_type type, int64_t number);
struct ir_value *make_real(struct rewriting *r, opgen_type type, double number);
struct ir_value *make_unary(struct rewriting *r, enum og_operator op, struct ir_value *a);
struct ir_value *make_binary(struct rewriting *r, enum og_operator op, struct ir_value *a,
                             struct ir_value *b);
// With a constant of a's type.
struct ir_value *make_with(struct rewriting *r, enum og_operator op, struct ir_value *a, int64_t b);
struct ir_value *make_select(struct rewriting *r, struct ir_value *condition, struct ir_value *a,
                             struct ir_value *b);
// The position where the condition holds, and else one that is out of range.
struct ir_value *make_masked(struct rewriting *r, struct ir_value *condition,
                             struct ir_value *position);
struct ir_value *make_cast(struct rewriting *r, opgen_type type, struct ir_value *a);
struct ir_value *make_bitcast(struct rewriting *r, opgen_type type, struct ir_value *a);
struct ir_value *make_size(struct rewriting *r, og_axis_set axes);
struct ir_value *make_index(struct rewriting *r, struct ir_axis_list list);
// The term that leaves a reduction as it is. A mean, a variance and a declared one have none.
struct ir_value *make_identity(struct rewriting *r, enum ir_reduction kind, opgen_type type);
struct ir_value *make_reduction(struct rewriting *r, const struct reducer *reducer, int field,
                                struct ir_axis_list list);

// The value, by way of a temporary that has `axes` too.
struct ir_value *make_stored(struct rewriting *r, struct ir_value *value, og_axis_set axes);
// The same with its own axes, but it needs no kernel to itself.
struct ir_value *make_kept(struct rewriting *r, struct ir_value *value);
struct ir_value *make_scatter(struct rewriting *r, const struct keys *keys, enum scatter how,
                              enum ir_reduction kind, struct ir_value *value);
// Reads a value at positions, from memory.
struct ir_value *make_gather(struct rewriting *r, struct ir_value *value, struct ir_axis_list list,
                             struct ir_value *const *positions);
// Sets `positions`, by place in `list`, to those that a row-major position has along each axis.
void split_position(struct rewriting *r, struct ir_value *position, struct ir_axis_list list,
                    struct ir_value **positions);
// Computes a value at a row-major position along `list`, which has no ragged axis. At -1 it reads
// no memory, and may be anything.
struct ir_value *make_at(struct rewriting *r, struct ir_value *value, struct ir_axis_list list,
                         struct ir_value *position);

int scratch_axis(struct rewriting *r, struct og_scratch_axis extent);
void add_condition(struct rewriting *r, struct og_condition condition);
struct ir_axis_list listed(og_axis_set axes);

// ---- keyed.c

struct keys read_keys(struct rewriting *r, const struct ir_value *value);
og_axis_set key_axes(const struct keys *keys);
bool has_ragged_list(const struct rewriting *r, const struct keys *keys);
// The keys of the elements for which the condition holds.
struct keys only_where(struct rewriting *r, struct keys keys, struct ir_value *condition);
// Each element's row-major position among the bins, or -1.
struct ir_value *flat_key(struct rewriting *r, const struct keys *keys);
// Sets `by_runs` if the method would have terms along `axes` go that way.
void choose_runs(struct rewriting *r, struct keys *keys, og_axis_set axes);
struct ir_value *keyed_total(struct rewriting *r, const struct keys *keys, enum ir_reduction kind,
                             struct ir_value *terms);
struct ir_value *keyed_count(struct rewriting *r, const struct keys *keys);
// These two take a value whose operands have been rewritten.
struct ir_value *rewrite_keyed(struct rewriting *r, const struct ir_value *value);

// ---- padding.c

// Like rewrite_keys(), for BY_PADDING.
void pad_ragged_axis(struct rewriting *r, const struct ir_graph *graph);

// ---- copies.c

// Sets `is_compared` throughout the graph.
void mark_compared_copies(struct arena *arena, const struct og_signature *signature,
                          const struct ir_graph *graph);

// ---- storing.c

// An equal graph, in which the costly values that windows read pass through temporaries.
const struct ir_graph *store_reused_values(struct arena *arena, struct scratch *scratch,
                                           const struct ir_graph *graph);

// ---- twins.c

// An equal reduction, over the axes that its own are twins of. It adds its work to `steps`.
struct ir_value *without_twins(struct rewriting *r, struct ir_value *reduction, int *steps);

// ---- updates.c

struct ir_value *rewrite_update(struct rewriting *r, const struct ir_value *value);

// ---- runs.c

// Of an empty bin, all but a sum or a product may be anything.
struct ir_value *reduce_runs(struct rewriting *r, const struct keys *keys,
                             const struct reducer *reducer, int field);
// For each *slot*, the bin that it stands for. Slots are as many as the bins or the elements,
// whichever are fewer. Each bin with elements has one, and the other slots name no bin.
struct keys slot_keys(struct rewriting *r, const struct keys *keys);
struct ir_value *run_lengths(struct rewriting *r, const struct keys *keys);

#endif
