// Cuts an op's graph into kernels, in a few ways, and describes each kernel's variants.
#ifndef OPGEN_SCHEDULE_SCHEDULE_H
#define OPGEN_SCHEDULE_SCHEDULE_H

#include "abi/manifest.h"
#include "ir/ir.h"

// Who combines a reduction's terms.
enum owner {
    A_KERNEL, // all the threads of a row, as one of a kernel's main reductions
    A_GROUP,  // the adjacent lanes that hold a part of a row
    A_THREAD, // each thread that needs the result
    A_SCAN,   // all the threads of a row, in order, with a result for each element
};

struct placement {
    enum owner owner;
    // Of a thread's reduction: the axes that are loops, and not unrolled. Of a scan: the axis of
    // the reduction in whose loop it runs, if there is one.
    og_axis_set serial;
    int factor; // the positions that a trip of the innermost of those takes
    // A scan that is too large for a temporary, or a thread's reduction of such a one. No other
    // kernel can compute it again.
    bool is_confined;
};

// The scheduler sees graphs that have been rewritten (rewriting.h). In those, no two elements of an
// IR_UPDATE have the same keys; its value is the whole new element, and if it `adds`, that reads
// the old one. An IR_KEYED is a *scatter* to a temporary, in the way that its `param` names. Its
// operands are the keys, which may be none, a value, and but for the first way the identity of its
// `reduction`: a sum, a minimum or a maximum.
enum scatter {
    SCATTER_UNIQUE, // each position that is read has one element
    SCATTER_FILLED, // each has one or none
    SCATTER_ATOMIC, // of integers
    SCATTER_SPARSE, // likewise, but positions with no elements are never read
    SCATTER_BINNED, // each block reduces its own elements, so the result has OG_PARTS_AXIS too
    SCATTER_NONE,   // there are no keys, and any kernel that could store an output may store it
};

static inline bool is_kept(const struct ir_value *value) {
    return value->kind == IR_KEYED && !value->into.count && value->param == SCATTER_NONE;
}

// How a stored value meets the others that have its address.
enum landing { ALONE, ALL_ALIKE, ATOMICALLY, IN_A_BIN };

// A value that is written to a parameter or temporary.
struct sink {
    const struct ir_value *value;
    enum og_source source;
    int index;
    og_axis_set axes;               // of the target; or, of a scatter, of the elements
    const struct ir_value *scatter; // with the keys; or NULL
    enum landing landing;
};

struct reduction {
    const struct ir_value *result;
    // The result's operand; or an IR_ARGUMENT, for the crosswise sums in temporary `param`.
    const struct ir_value *input;
};

// One pass, or a few, over a space of axes. Its main reductions all keep `kept` and remove the
// rest. These sets leave out the schedule's unrolled axes.
struct kernel {
    enum og_family family;
    og_axis_set axes, kept;
    og_axis_set group_axes;              // those that its groups reduce
    og_axis_set looped;                  // those along which a thread stores in a loop
    og_axis_set scan_loop;               // that of the loops which have scans in them
    const struct placement *placements;  // by value id
    VECTOR(struct reduction) reductions; // the main ones, in the graph's order
    // Those that it alone computes, but for each element or group: see A_GROUP and `is_confined`.
    VECTOR(const struct ir_value *) own_reductions;
    VECTOR(const struct ir_value *) scans;    // all along `list`, in one direction
    VECTOR(const struct ir_value *) borrowed; // operators that it reads from temporaries
    VECTOR(struct sink) stores;
    VECTOR(struct sink) crosswise; // summed over the rows that a block sees
    enum og_scatter scatter;
    bool is_sealed;      // it stores for scatters, and takes nothing else
    bool transposes;     // it is a map, and declares an output in another order than an input
    bool adds_parts;     // it finishes another kernel's crosswise sums
    bool is_essential;   // some call may have no other way to run
    bool saves_memory;   // without it, some call may need a temporary beyond any tensor's size
    bool has_siblings;   // other kernels reduce, and not only its results, so it must spare code
    bool runs_backwards; // it starts on what an earlier kernel left in the L2 cache

    // A routine has no reductions or stores. It *takes* the values of its elements, along `list`,
    // and writes its results where it sees fit: its tables move them along the kept axes alone.
    struct ir_axis_list list;
    VECTOR(const struct ir_value *) taken;
    VECTOR(struct sink) results;
    const struct ir_value *ordered; // a ranking or a cutoff that it makes
    struct og_order order;
    opgen_type key_format; // the narrowest type that is known to hold the keys
    bool descends;

    VECTOR(struct og_operand) operands;
    VECTOR(struct span) operand_spans;
    VECTOR(struct og_uniform) uniforms;
    og_operand_set shifted; // read at a distance from where the tables point
    og_param_set rereads;
    og_axis_set row_axes; // those that its rereads leave alone
    struct body *general; // the body that suits every layout
    VECTOR(struct og_variant) variants;
};

struct strategy {
    const char *name;
    struct placement *placements;
    VECTOR(struct kernel *) steps;
    VECTOR(struct og_condition) conditions;
    og_param_set hazards[OG_MAX_PARAMS];
};

struct schedule {
    struct arena *arena;
    const struct og_signature *signature;
    struct ir_graph graph;
    bool *coarse;         // by value id: it needs only the accuracy of a 16-bit float
    int *uses;            // by value id
    int math_functions;   // among the values that are used
    og_axis_set unrolled; // short fixed axes, all of whose positions are in each item
    og_axis_set spanned;  // those that some value or store has
    int *temporary_of;    // by value id, or OG_NONE
    int temporaries;
    VECTOR(struct strategy) strategies;
    VECTOR(struct kernel *) kernels; // those of all the strategies, each once

    // An op has a schedule for each method of rewriting it that applies.
    struct schedule *next;
    const char *method; // NULL for the first
    bool updates_by_rows, is_padded;
    og_axis_set compared; // see struct rewriting
    const struct scratch *scratch;
    VECTOR(struct og_condition) conditions;
};

// NULL, after an error, if the op is beyond the limits of the manifest.
struct schedule *schedule_op(struct arena *arena, const struct ir_instance *instance,
                             const struct ir_graph *optimized, struct diagnostics *diagnostics);
void schedule_print(struct text *out, const struct schedule *schedule);

int kernel_number(const struct schedule *schedule, const struct kernel *kernel);

// What the planner is told.
struct og_kernel kernel_description(const struct kernel *kernel);
struct og_program program_description(const struct schedule *schedule);

// ---- axes.c

static inline bool is_group(const struct schedule *schedule, int axis) {
    return axis < OG_MAX_AXES && schedule->signature->axes[axis].group;
}

bool has_group(const struct schedule *schedule, og_axis_set axes);
// The product of their extents if the signature fixes them all, up to 2^31; else OG_NONE.
int64_t fixed_size(const struct schedule *schedule, og_axis_set axes);
// Whether no tensor has all of them, so that a temporary with them might dwarf every one.
bool is_oversized(const struct og_signature *signature, og_axis_set axes);
// That of which the axis is a *twin*, with its size for an extent; or else the axis itself.
int original_axis(const struct og_signature *signature, int axis);
// In which a thread runs through them, from the outermost. A twin takes the place of its original.
struct ir_axis_list nesting_order(const struct og_signature *signature, og_axis_set axes);
// A tensor's axes, from the one that is innermost as it is declared.
struct ir_axis_list declared_order(const struct og_param *param);
// The axes along which the positions of loads vary, of those among `values` or, with NULL, of all.
og_axis_set position_axes(const struct schedule *schedule, const bool *values);
// Likewise the i32 scalars that those positions depend on.
og_param_set position_scalars(const struct schedule *schedule, const bool *values);
void choose_unrolled(struct schedule *schedule);

// ---- kernel.c

// An empty set of values, by id.
bool *new_value_set(const struct schedule *schedule);
// The one that holds the value in every strategy, which is added if there is none.
int temporary_for(struct schedule *schedule, const struct ir_value *value);
// Whether the kernel gets a value from its operands, and not from a temporary or its main loop.
bool evaluates_operands(const struct kernel *kernel, const struct ir_value *value);
// Adds to a set all that a kernel evaluates to get its members.
void add_inputs(const struct schedule *schedule, const struct kernel *kernel, bool *values);
// By value id, all that the kernel evaluates or reads.
bool *kernel_values(const struct schedule *schedule, const struct kernel *kernel);
// The same, less what only its row stores need.
bool *kernel_element_values(const struct schedule *schedule, const struct kernel *kernel);
bool kernel_computes(const struct kernel *kernel, const struct ir_value *reduction);
bool is_row_store(const struct kernel *kernel, const struct sink *store);
bool kernel_stores_elements(const struct kernel *kernel);
// The ragged axis of its main reductions, or OG_NONE.
int ragged_axis(const struct schedule *schedule, const struct kernel *kernel);
bool is_optional(const struct schedule *schedule, const struct sink *store);
bool may_be_absent(const struct schedule *schedule, const struct kernel *kernel, int operand);
// Whether they meet their elements in the same order.
bool scans_are_parallel(const struct ir_value *a, const struct ir_value *b);
bool kernels_are_alike(const struct schedule *schedule, const struct kernel *a,
                       const struct kernel *b);

// ---- order.c

// The step that makes a ranking or a cutoff; else OG_NONE.
int routine_of(const struct strategy *strategy, const struct ir_value *value);
// The same, but it adds one at the end if there is none.
int place_ordered(struct schedule *schedule, struct strategy *strategy,
                  const struct ir_value *value);
// A routine stores its own results, or casts of them. False for any other store.
bool store_ordered(struct schedule *schedule, struct strategy *strategy,
                   const struct ir_store *store);
const struct ir_value *ordered_part(const struct ir_value *stored); // without such a cast
// Gives a temporary to each of the kernel's results that is `read`.
void keep_ordered(struct schedule *schedule, struct kernel *kernel, const bool *read);

// ---- scatter.c

// The axes along which any keys vary, and those that they name.
og_axis_set scattered_axes(const struct schedule *schedule);
// A kernel's axes along which no key varies.
og_axis_set row_axes_of_scatters(const struct kernel *kernel);
// Both take the first step that has the operands. This gives the first that has the result.
int place_scatter(struct schedule *schedule, struct strategy *strategy,
                  const struct ir_value *scatter, int ready);
// Updates come after the `last` steps that may read their targets.
void place_update(struct schedule *schedule, struct strategy *strategy,
                  const struct ir_value *update, int ready, int last);
// Whether all that the kernel reads of a parameter is the elements that it adds to.
bool adds_in_place(const struct kernel *kernel, int param);
// Whether it is a map whose threads reduce runs of sorted elements, and store what they find.
bool goes_along_runs(const struct kernel *kernel);
// Whether some of its stores do not land alone.
bool shares_addresses(const struct kernel *kernel);
// Whether all the lanes of a warp must reach its stores together.
bool combines_in_warps(const struct kernel *kernel);

// ---- The passes of schedule_op, in order

// How much of the reducing is left to single threads.
enum inlining {
    INLINE_SHORT,     // windows, ragged rows and unrolled axes
    INLINE_OVERSIZED, // whatever has more results than any tensor has elements, but no ragged row
};

void choose_arithmetic(struct schedule *schedule, const struct ir_graph *graph);
// An equal graph, in which more reductions and stores can share a kernel.
const struct ir_graph *share_kernels(const struct schedule *schedule, const struct ir_graph *graph);
struct placement *place_reductions(const struct schedule *schedule, enum inlining inlining);
// Makes a kernel a map in which each thread loops over whole rows, if it may gain from that.
void give_rows_to_threads(const struct schedule *schedule, struct strategy *strategy,
                          struct kernel *kernel);
// Returns the rounds of all the kernels, at most. With `groups`, it may give reductions to those,
// and put scans and reductions in one kernel.
int partition(struct schedule *schedule, struct strategy *strategy, bool groups);
void arrange_crosswise(struct schedule *schedule, struct strategy *strategy, bool fuses);
void borrow_values(struct schedule *schedule, const struct strategy *strategy);
void add_temporaries(struct schedule *schedule, struct strategy *strategy);
void find_hazards(const struct schedule *schedule, struct strategy *strategy);

#endif
