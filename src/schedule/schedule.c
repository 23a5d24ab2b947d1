#include "schedule/schedule.h"

#include "abi/kernel_codec.h"
#include "abi/params.h"
#include "schedule/nests.h"
#include "schedule/rewriting.h"

#include <string.h>

enum {
    MOST_FIELDS = 2048, // their partial results then fit in the 64 KB that the manifest allows
    MOST_ROUNDS = 512,  // each costs the later passes a look at every value
    MOST_NODES = 1 << 21,
    MOST_OPTIONAL_NODES = 8000,
};

// The first serves every call. The planner takes whichever costs least.
static const struct recipe {
    const char *name;
    enum inlining inlining;
    bool fuses, is_serial;
} recipes[] = {
    {"plain", INLINE_SHORT, false, false},
    {"fused", INLINE_SHORT, true, false},
    {"nested", INLINE_OVERSIZED, false, false},
    {"serial", INLINE_OVERSIZED, false, true},
};

// What goes beyond a limit. `what` is NULL while nothing does.
struct excess {
    const char *what;
    int count, most;
};

static void limit(struct excess *excess, const char *what, int count, int most) {
    if (!excess->what && count > most)
        *excess = (struct excess){what, count, most};
}

static void lower_general(const struct schedule *schedule, struct kernel *kernel, int most_nodes,
                          struct excess *excess) {
    struct nest nest = general_nest(kernel);
    kernel->general = lower_kernel(schedule->arena, schedule, kernel, &nest, most_nodes);
    int fields = 0;
    for (int i = 0; i < kernel->general->reducers.count; i++)
        fields += state_fields(kernel->general->reducers.items[i]->fold);
    limit(excess, "places to read and write in one kernel", kernel->operands.count,
          OG_MAX_OPERANDS);
    limit(excess, "sizes, strides and scalars in one kernel", kernel->uniforms.count,
          OG_MOST_UNIFORMS);
    limit(excess, "reductions in one kernel", fields, MOST_FIELDS);
    limit(excess, "operations for one element", kernel->general->nodes.count, most_nodes);
    if (!excess->what)
        limit(excess, "bytes of arguments for one kernel", parameter_bytes(kernel->general, false),
              OG_MAX_PARAM_BYTES);
}

static struct kernel *known_kernel(const struct schedule *schedule, const struct kernel *kernel) {
    for (int i = 0; i < schedule->kernels.count; i++)
        if (kernels_are_alike(schedule, schedule->kernels.items[i], kernel))
            return schedule->kernels.items[i];
    return NULL;
}

// The tensors that it reads along all its axes.
static og_param_set streamed_params(const struct kernel *kernel) {
    og_param_set params = 0;
    for (int i = 0; i < kernel->operands.count; i++) {
        const struct og_operand *operand = &kernel->operands.items[i];
        if (operand->source == OG_FROM_PARAM && !operand->written &&
            !(kernel->axes & ~operand->axes))
            params |= og_param_bit(operand->index);
    }
    return params;
}

static void choose_direction(const struct strategy *strategy, int step) {
    struct kernel *kernel = strategy->steps.items[step];
    bool can_turn = kernel->family == OG_NESTED && !kernel->scans.count && !kernel->scatter;
    for (int at = 0; at < step && can_turn; at++)
        if (streamed_params(strategy->steps.items[at]) & streamed_params(kernel))
            kernel->runs_backwards = !strategy->steps.items[at]->runs_backwards;
}

static void describe_kernel(const struct schedule *schedule, const struct strategy *strategy,
                            struct kernel *kernel) {
    kernel->is_essential = !schedule->strategies.count && !schedule->method;
    for (int at = 0; at < strategy->steps.count; at++) {
        const struct kernel *other = strategy->steps.items[at];
        bool is_minor = other->axes != kernel->axes && !(other->axes & ~kernel->axes);
        kernel->has_siblings |=
            other != kernel && other->reductions.count && !(is_minor && kernel->reductions.count);
    }
}

static struct excess add_strategy(struct schedule *schedule, const struct recipe *recipe) {
    struct strategy strategy = {recipe->name,
                                .placements = place_reductions(schedule, recipe->inlining)};
    struct excess excess = {0};
    limit(&excess, "rounds of reductions", partition(schedule, &strategy, recipe->fuses),
          MOST_ROUNDS);
    if (excess.what)
        return excess;
    arrange_crosswise(schedule, &strategy, recipe->fuses);
    if (!recipe->is_serial)
        borrow_values(schedule, &strategy);
    add_temporaries(schedule, &strategy);
    for (int at = 0; at < strategy.steps.count && recipe->is_serial; at++)
        give_rows_to_threads(schedule, &strategy, strategy.steps.items[at]);
    limit(&excess, "reductions that pass between kernels", schedule->temporaries,
          OG_MAX_TEMPORARIES);
    int known = schedule->kernels.count;
    for (int at = 0; at < strategy.steps.count && !excess.what; at++) {
        struct kernel *kernel = strategy.steps.items[at];
        struct kernel *twin = known ? known_kernel(schedule, kernel) : NULL;
        if (twin) {
            strategy.steps.items[at] = twin;
            continue;
        }
        describe_kernel(schedule, &strategy, kernel);
        lower_general(schedule, kernel, known ? MOST_OPTIONAL_NODES : MOST_NODES, &excess);
        choose_direction(&strategy, at);
        VECTOR_PUSH(schedule->arena, schedule->kernels, kernel);
    }
    if (excess.what) {
        schedule->kernels.count = known;
    } else if (schedule->kernels.count > known || !schedule->strategies.count) {
        for (int at = 0; at < strategy.steps.count; at++)
            strategy.steps.items[at]->saves_memory |= recipe->inlining == INLINE_OVERSIZED;
        find_hazards(schedule, &strategy);
        for (int i = 0; i < schedule->conditions.count; i++)
            VECTOR_PUSH(schedule->arena, strategy.conditions, schedule->conditions.items[i]);
        VECTOR_PUSH(schedule->arena, schedule->strategies, strategy);
    }
    return excess;
}

static void count_uses(struct schedule *schedule) {
    const struct ir_graph *graph = &schedule->graph;
    schedule->uses = ARENA_ARRAY(schedule->arena, int, graph->values.count);
    for (int i = 0; i < graph->stores.count; i++)
        schedule->uses[graph->stores.items[i].value->id]++;
    for (int id = graph->values.count - 1; id >= 0; id--) {
        const struct ir_value *value = graph->values.items[id];
        for (int i = 0; i < value->operand_count && schedule->uses[id]; i++)
            schedule->uses[value->operands[i]->id]++;
        schedule->math_functions += schedule->uses[id] && value->kind == IR_OPERATOR &&
                                    (int)value->op >= OG_FIRST_MATH_OPERATOR;
    }
}

// A thread's loop has one stride, and the dimensions of a group may each have their own.
static bool has_loop_for_each(const struct og_signature *signature, const struct ir_graph *graph,
                              struct diagnostics *diagnostics) {
    const struct schedule schedule = {.signature = signature};
    for (int id = 0; id < graph->values.count; id++) {
        const struct ir_value *value = graph->values.items[id];
        if (value->kind == IR_REDUCE && value->axes & og_ragged_axes(signature) &&
            has_group(&schedule, ir_axis_set(&value->list))) {
            diagnose(diagnostics, value->span,
                     "a value with a ragged axis cannot be reduced over a group of axes; name each "
                     "of them, or reduce before reading at the ragged position");
            return false;
        }
    }
    return true;
}

static struct excess schedule_graph(struct schedule *schedule, const struct ir_graph *graph) {
    choose_arithmetic(schedule, share_kernels(schedule, graph));
    count_uses(schedule);
    choose_unrolled(schedule);
    schedule->temporary_of = ARENA_ARRAY(schedule->arena, int, schedule->graph.values.count);
    for (int id = 0; id < schedule->graph.values.count; id++)
        schedule->temporary_of[id] = OG_NONE;
    struct excess excess = add_strategy(schedule, &recipes[0]);
    for (int i = 1; i < COUNT_OF(recipes) && !excess.what && !schedule->method; i++)
        add_strategy(schedule, &recipes[i]);
    return excess;
}

static struct schedule *new_schedule(const struct rewriting *r) {
    static const char *const names[METHOD_COUNT] = {
        [BY_RUNS] = "runs", [BY_BINS] = "bins", [BY_PAIRS] = "pairs", [BY_PADDING] = "padded"};
    struct schedule *schedule = ARENA_NEW(r->arena, struct schedule);
    *schedule = (struct schedule){r->arena,
                                  &r->scratch->signature,
                                  .method = names[r->method],
                                  .updates_by_rows = r->method == BY_PAIRS,
                                  .is_padded = r->method == BY_PADDING,
                                  .compared = r->compared,
                                  .scratch = r->scratch};
    for (int i = 0; i < r->conditions.count; i++)
        VECTOR_PUSH(r->arena, schedule->conditions, r->conditions.items[i]);
    return schedule;
}

// Those that are beyond a limit are left out.
static void add_methods(struct schedule *last, struct scratch *scratch,
                        const struct ir_graph *graph) {
    int kernels = last->kernels.count;
    bool is_keyed = has_keys(graph);
    for (enum method method = BY_ATOMICS + 1; method < METHOD_COUNT; method++) {
        struct rewriting r = {last->arena, scratch, .method = method};
        struct scratch before = *scratch;
        if (is_keyed && method != BY_PADDING)
            rewrite_keys(&r, graph);
        else if (!is_keyed && method == BY_PADDING)
            pad_ragged_axis(&r, graph);
        struct schedule *schedule = r.applies && !r.fault ? new_schedule(&r) : NULL;
        if (schedule && !schedule_graph(schedule, &r.graph).what &&
            kernels + schedule->kernels.count <= OG_MAX_KERNELS) {
            kernels += schedule->kernels.count;
            last = last->next = schedule;
        } else {
            *scratch = before;
        }
    }
}

struct schedule *schedule_op(struct arena *arena, const struct ir_instance *instance,
                             const struct ir_graph *optimized, struct diagnostics *diagnostics) {
    if (!has_loop_for_each(&instance->signature, optimized, diagnostics))
        return NULL;
    struct rewriting r = {arena, new_scratch(arena, &instance->signature), .method = BY_ATOMICS};
    mark_compared_copies(arena, &instance->signature, optimized);
    const struct ir_graph *graph = store_reused_values(arena, r.scratch, optimized);
    if (graph != optimized)
        mark_compared_copies(arena, &instance->signature, graph);
    if (has_keys(graph))
        rewrite_keys(&r, graph);
    if (r.fault) {
        diagnose(diagnostics, r.span, "%s", r.fault);
        return NULL;
    }
    struct schedule *schedule = new_schedule(&r);
    struct excess excess = schedule_graph(schedule, has_keys(graph) ? &r.graph : graph);
    if (excess.what) {
        diagnose(diagnostics, instance->span, "'%s' needs %d %s, and the most is %d: split the op",
                 instance->signature.name, excess.count, excess.what, excess.most);
        return NULL;
    }
    add_methods(schedule, r.scratch, graph);
    return schedule;
}

int kernel_number(const struct schedule *schedule, const struct kernel *kernel) {
    int number = 0;
    while (schedule->kernels.items[number] != kernel)
        number++;
    return number;
}

static void describe_method(struct og_program *program, const struct schedule *schedule,
                            int precedence) {
    int first = program->kernel_count;
    for (int i = 0; i < schedule->kernels.count; i++)
        program->kernels[program->kernel_count++] = kernel_description(schedule->kernels.items[i]);
    for (int s = 0; s < schedule->strategies.count; s++) {
        const struct strategy *strategy = &schedule->strategies.items[s];
        struct og_strategy *described = &program->strategies[program->strategy_count++];
        *described = (struct og_strategy){
            precedence, strategy->conditions.count, strategy->conditions.items,
            .is_padded = schedule->is_padded, .step_count = strategy->steps.count};
        described->steps = ARENA_ARRAY(schedule->arena, int, strategy->steps.count);
        for (int at = 0; at < strategy->steps.count; at++)
            described->steps[at] = first + kernel_number(schedule, strategy->steps.items[at]);
        memcpy(described->hazards, strategy->hazards, sizeof strategy->hazards);
    }
}

struct og_program program_description(const struct schedule *schedule) {
    struct arena *arena = schedule->arena;
    struct og_program program = {.scratch_count = schedule->scratch->count};
    program.scratch = ARENA_ARRAY(arena, struct og_scratch_axis, program.scratch_count);
    for (int i = 0; i < program.scratch_count; i++)
        program.scratch[i] = schedule->scratch->extents[i];
    int kernels = 0;
    for (const struct schedule *method = schedule; method; method = method->next)
        kernels += method->kernels.count;
    program.kernels = ARENA_ARRAY(arena, struct og_kernel, kernels);
    program.strategies = ARENA_ARRAY(arena, struct og_strategy, OG_MAX_STRATEGIES);
    for (int precedence = 0; schedule; schedule = schedule->next)
        describe_method(&program, schedule, precedence++);
    return program;
}
