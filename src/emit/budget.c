// The estimate follows the emitter's time and memory, and so counts a variant at its full
// unrolling.
#include "emit/budget.h"

#include "schedule/rounds.h"

enum {
    MOST_MILLIONS = 16,
    PASS_FRAME = 500,     // instructions that find a tile, walk it and combine its lanes
    ACCESS = 4,           // to find and move one pack
    BUILT_IN_MERGE = 4,   // of two states, with their shuffles
    LADDER_MERGES = 8,    // places in a pass where states merge, beyond the elements' own
    VALUES_IN_A_STEP = 8, // a pass looks at every value of the op, even those that it does not need
    // With more passes, unrolled variants are dropped before the costly work of finishing them.
    FEW_PASSES = 4,
    LATE_PASS_DISCOUNT = 5,
};

static int64_t operator_size(struct ir_prelude *prelude, const struct ir_value *value) {
    if (value->kind != IR_OPERATOR || (int)value->op < OG_FIRST_MATH_OPERATOR)
        return value->kind != IR_CONSTANT;
    return ir_prelude_function(prelude, value->op, value->type, false)->graph.values.count;
}

// Of those of a graph's values that are `needed`; NULL for all.
static int64_t graph_size(struct ir_prelude *prelude, const struct ir_graph *graph,
                          const bool *needed) {
    int64_t size = 0;
    for (int id = 0; id < graph->values.count; id++)
        if (!needed || needed[id])
            size += operator_size(prelude, graph->values.items[id]);
    return size;
}

static int64_t kernel_size(const struct schedule *schedule, struct ir_prelude *prelude,
                           const struct kernel *kernel) {
    struct rounds rounds = plan_rounds(schedule, kernel, false);
    int64_t element = 0, merges = 0, size = 0;
    for (int pass = 0; pass < rounds.passes; pass++) {
        bool *needed = pass_results(schedule, kernel, &rounds, pass);
        add_inputs(schedule, needed);
        int64_t work = graph_size(prelude, &schedule->graph, needed) +
                       schedule->graph.values.count / VALUES_IN_A_STEP;
        element += pass < FEW_PASSES ? work : work / LATE_PASS_DISCOUNT;
    }
    for (int i = 0; i < rounds.reducers.count; i++) {
        const struct ir_definition *definition = rounds.reducers.items[i].result->definition;
        merges += definition ? graph_size(prelude, &definition->merge, NULL) : BUILT_IN_MERGE;
    }
    int64_t rows = graph_size(prelude, &schedule->graph, kernel_values(schedule, kernel));
    for (int i = 0; i < kernel->variants.count; i++) {
        const struct og_variant *variant = &kernel->variants.items[i];
        int frame = PASS_FRAME + ACCESS * variant->unroll * kernel->operands.count;
        size += (int64_t)variant->unroll * variant->pack * (element + merges) + rows +
                LADDER_MERGES * merges + (int64_t)rounds.passes * frame;
    }
    return size;
}

bool spend_on_op(int64_t *spent, const struct schedule *schedule, struct ir_prelude *prelude,
                 struct span span, struct diagnostics *diagnostics) {
    const int64_t most = MOST_MILLIONS * INT64_C(1000000), before = *spent;
    for (int i = 0; i < schedule->kernels.count; i++)
        *spent += kernel_size(schedule, prelude, schedule->kernels.items[i]);
    if (*spent - before > most)
        diagnose(diagnostics, span,
                 "'%s' is too large: its kernels need over %d million instructions; split the op",
                 schedule->signature->name, MOST_MILLIONS);
    else if (*spent > most)
        diagnose(
            diagnostics, span,
            "this file is too large: with '%s', its kernels need over %d million instructions; "
            "split it, or choose with --op and --type",
            schedule->signature->name, MOST_MILLIONS);
    return *spent <= most;
}
