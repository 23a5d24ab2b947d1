// Cuts an op's graph into kernels, and lists the variants that each is built in.
#ifndef OPGEN_SCHEDULE_SCHEDULE_H
#define OPGEN_SCHEDULE_SCHEDULE_H

#include "abi/manifest.h"
#include "ir/ir.h"

// A value that is written to a parameter or temporary.
struct sink {
    const struct ir_value *value;
    enum og_source source;
    int index;
    og_axis_set axes; // of the target
    int operand;
};

struct reduction {
    const struct ir_value *result;
    // The result's operand; or an IR_ARGUMENT, for the crosswise sums in temporary `param`.
    const struct ir_value *input;
    int position; // the operand that argmin and argmax count by, or OG_NONE
};

// One walk over a space of axes. Its reductions all keep `kept` and remove the rest. It stores
// rows, which have the axes `kept`, and elements, which have all.
struct kernel {
    og_axis_set axes, kept;
    unsigned strategies;
    VECTOR(struct reduction) reductions; // in the graph's order
    VECTOR(struct sink) stores;
    VECTOR(struct sink) crosswise; // summed over the rows that a block sees

    VECTOR(struct og_operand) operands;
    VECTOR(struct og_fact) facts;
    int *operand_of; // by value id: what it is read from, or OG_NONE
    int *fact_of;    // by value id: a scalar or size, or the first of a gather's pairs of facts
    int count_fact;  // the elements in a row
    VECTOR(struct og_variant) variants;
};

struct schedule {
    struct arena *arena;
    const struct og_signature *signature;
    struct ir_graph graph;
    bool *coarse; // by value id: it needs only the accuracy of a 16-bit float
    VECTOR(struct kernel *) kernels;
    int temporaries;
    uint32_t hazards[OG_MAX_PARAMS];
};

// NULL, after an error, if the op is beyond the limits of the manifest.
struct schedule *schedule_op(struct arena *arena, const struct ir_instance *instance,
                             const struct ir_graph *optimized, struct diagnostics *diagnostics);
void schedule_print(struct text *out, const struct schedule *schedule);

// What the planner is told of a kernel.
struct og_kernel kernel_description(const struct kernel *kernel);

// The operands that a kernel evaluates to get `value`: none for a reduction's result or a load at
// fixed positions. Returns their number.
int inputs_of(const struct schedule *schedule, const struct ir_value *value,
              const struct ir_value *inputs[IR_MAX_OPERANDS]);

// An empty set of values, by id.
bool *new_value_set(const struct schedule *schedule);
// Adds to a set all that a kernel evaluates to get its members.
void add_inputs(const struct schedule *schedule, bool *values);

// By value id, all that the kernel evaluates or reads.
bool *kernel_values(const struct schedule *schedule, const struct kernel *kernel);
// The same, less what only its row stores need.
bool *kernel_element_values(const struct schedule *schedule, const struct kernel *kernel);
bool kernel_computes(const struct kernel *kernel, const struct ir_value *reduction);
bool kernel_stores_elements(const struct kernel *kernel);
bool may_be_absent(const struct schedule *schedule, const struct kernel *kernel, int operand);

// Whether position `i` of a load is known to lie inside its axis, so that the host can apply it.
bool is_fixed_position(const struct og_signature *signature, const struct ir_value *load, int i);

// ---- The passes of schedule_op, in order

void choose_arithmetic(struct schedule *schedule, const struct ir_graph *graph);
int partition(struct schedule *schedule); // returns the rounds of all the kernels, at most
void fuse_crosswise(struct schedule *schedule);
void list_operands(struct schedule *schedule);
void find_hazards(struct schedule *schedule);
void list_variants(const struct schedule *schedule, struct kernel *kernel);

#endif
