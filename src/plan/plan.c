// Plans an op: picks its strategy, and for each kernel that has work the cheapest way to run it.
#include "abi/error.h"
#include "bind/steps.h"
#include "plan/planner.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

enum { SCRATCH_BYTES = 16 << 20 }; // a temporary may always be this large

// A strategy with a temporary that is larger than every tensor comes after all others. This is
// small enough for a double to tell two such strategies apart.
#define OVERSIZE_COST 1e13

// Too large for a caller's stack.
struct og_search {
    struct og_planning planning;
    struct og_wider_call wider;
    struct og_space space;
    struct og_trial trials[2];
    double cost; // of the strategy's kernels so far
};

// Sets `*fits` to false, with no error, if no variant does, or none could cost less than `most`.
static opgen_status plan_kernel(struct og_search *search, const struct og_kernel *kernel,
                                double most, bool *fits) {
    struct og_planning *planning = &search->planning;
    struct og_trial *trials = search->trials;
    const struct og_trial *best = trials;
    *fits = og_make_space(planning, kernel, &search->space);
    if (kernel->family == OG_RANKING || kernel->family == OG_CUTOFF) {
        *fits = *fits && og_make_routine(&search->space, &trials->nest);
        int first = planning->launches->count;
        OG_TRY(*fits ? og_plan_order(planning, &trials->nest) : OPGEN_OK);
        for (int i = first; i < planning->launches->count; i++)
            search->cost += og_stage_loops_cost(&trials->nest, &planning->launches->items[i]);
        return OPGEN_OK;
    }
    if (*fits && og_is_pinned(planning, kernel) && !og_is_model(planning))
        *fits = og_follow_pin(&search->space, &trials->nest, &trials->choice);
    else if (*fits)
        *fits = (best = og_search_kernel(&search->space, most, trials)) != NULL;
    if (!*fits)
        return OPGEN_OK;
    search->cost += best->choice.cost;
    return og_encode(planning, &best->nest, &best->choice.grid);
}

void og_find_needed(const struct og_planning *planning, const struct og_strategy *strategy,
                    og_param_set outputs, bool *needed) {
    bool read[OG_MAX_TEMPORARIES] = {false};
    for (int at = strategy->step_count - 1; at >= 0; at--) {
        const struct og_kernel *kernel = &planning->instance->program.kernels[strategy->steps[at]];
        needed[at] = false;
        for (int i = 0; i < kernel->operand_count; i++) {
            const struct og_operand *operand = &kernel->operands[i];
            bool wanted = operand->source == OG_FROM_PARAM
                              ? planning->binding->params[operand->index].given &&
                                    outputs & og_param_bit(operand->index)
                              : read[operand->index];
            needed[at] |= operand->written && wanted &&
                          og_size_of(planning, operand->axes | operand->indexed);
        }
        if (kernel->scatter == OG_SCATTER_TO_MEMORY && !og_size_of(planning, kernel->axes))
            needed[at] = false;
        for (int i = 0; i < kernel->operand_count && needed[at]; i++)
            if (kernel->operands[i].source == OG_FROM_TEMPORARY && !kernel->operands[i].written)
                read[kernel->operands[i].index] = true;
    }
}

static bool has_oversized_temporary(const struct og_space *space) {
    const struct og_binding *binding = space->planning->binding;
    double most = SCRATCH_BYTES;
    for (int i = 0; i < binding->signature->param_count; i++) {
        const struct og_param *param = &binding->signature->params[i];
        if (param->kind == OG_TENSOR && binding->params[i].given)
            most = og_most(most, (double)og_size_of(space->planning, param->axes) *
                                     og_type_size(param->type));
    }
    OG_EACH_BIT (i, space->memory)
        if (space->kernel->operands[i].source == OG_FROM_TEMPORARY && space->bytes[i] > most)
            return true;
    return false;
}

// The least that the strategy's steps can cost, from `first` on. Only the model's costs have one.
static double bound_of_steps(const struct og_planning *planning, const struct og_strategy *strategy,
                             const bool *needed, int first) {
    const struct og_kernel *kernels = planning->instance->program.kernels;
    double bound = 0;
    if (planning->device->variety || planning->device->judge)
        return 0;
    for (int at = first; at < strategy->step_count; at++)
        bound += needed[at] ? og_kernel_bound(planning, &kernels[strategy->steps[at]]) : 0;
    return bound;
}

// Gives up, with `*fits` false, once it costs `most`.
static opgen_status plan_strategy(struct og_search *search, int number, double most, bool *fits) {
    struct og_planning *planning = &search->planning;
    const struct og_program *program = &planning->instance->program;
    const struct og_strategy *strategy = &program->strategies[number];
    struct og_launches *launches = planning->launches;
    *launches = (struct og_launches){.strategy = number};
    memcpy(launches->hazards, strategy->hazards, sizeof strategy->hazards);
    search->cost = 0;
    for (int i = 0; i < planning->binding->signature->param_count; i++)
        if (strategy->hazards[i] & og_param_bit(i) && planning->binding->params[i].given)
            search->cost += og_copy_cost(planning, i);
    planning->parts = 1;
    planning->is_padded = strategy->is_padded;
    planning->workspace_bytes = 0;
    memset(planning->temporaries, 0, sizeof planning->temporaries);
    bool needed[OG_MAX_KERNELS];
    og_find_needed(planning, strategy, ~(og_param_set)0, needed);
    uint64_t variety = planning->device->variety;
    *fits = og_meets_conditions(planning, strategy);
    for (int at = 0; at < strategy->step_count && *fits; at++) {
        if (!needed[at])
            continue;
        double later = most < DBL_MAX ? bound_of_steps(planning, strategy, needed, at + 1) : 0;
        OG_TRY(plan_kernel(search, &program->kernels[strategy->steps[at]],
                           most - search->cost - later, fits));
        search->cost += *fits && has_oversized_temporary(&search->space) ? OVERSIZE_COST : 0;
        *fits &= variety || planning->device->judge || search->cost < most;
    }
    search->cost = variety ? og_scrambled(variety * 3, (uint64_t)number) : search->cost;
    *fits &= search->cost < most;
    launches->workspace_bytes = (size_t)planning->workspace_bytes;
    launches->cost = search->cost;
    return OPGEN_OK;
}

// A strategy's bound only orders it among those of its precedence, so one that is alone gets 0.
static double bound_of_rival(const struct og_planning *planning, const struct og_strategy *rival) {
    const struct og_program *program = &planning->instance->program;
    int alike = 0;
    for (int number = 0; number < program->strategy_count; number++)
        alike += program->strategies[number].precedence == rival->precedence;
    if (alike == 1)
        return 0;
    bool needed[OG_MAX_KERNELS];
    og_find_needed(planning, rival, ~(og_param_set)0, needed);
    return bound_of_steps(planning, rival, needed, 0);
}

// By precedence, the highest first. Then by their bounds, since a cheap one spares the others most
// of their search. Gives their number.
static int order_strategies(const struct og_planning *planning, int *order) {
    const struct og_program *program = &planning->instance->program;
    double bounds[OG_MAX_STRATEGIES];
    for (int number = 0; number < program->strategy_count; number++) {
        const struct og_strategy *strategy = &program->strategies[number];
        bounds[number] = bound_of_rival(planning, strategy);
        int at = number;
        for (; at > 0; at--) {
            int ahead = program->strategies[order[at - 1]].precedence - strategy->precedence;
            if (ahead > 0 || (!ahead && bounds[order[at - 1]] <= bounds[number]))
                break;
            order[at] = order[at - 1];
        }
        order[at] = number;
    }
    return program->strategy_count;
}

static opgen_status plan_op(struct og_search *search, struct og_launches *best, bool *found) {
    double least = DBL_MAX;
    const struct og_program *program = &search->planning.instance->program;
    int order[OG_MAX_STRATEGIES], count = 0, priced = 0;
    if (og_add_scratch_axes(&search->planning, &search->wider))
        count = order_strategies(&search->planning, order);
    for (int at = 0; at < count; at++) {
        int number = order[at];
        if (least < DBL_MAX && !search->planning.device->variety &&
            program->strategies[number].precedence < program->strategies[best->strategy].precedence)
            break;
        if (!og_allows_strategy(&search->planning, number))
            continue;
        struct og_launches launches;
        bool fits = false;
        search->planning.launches = &launches;
        opgen_status status = plan_strategy(search, number, least, &fits);
        priced += launches.ways_priced;
        og_launches_free(fits && !status ? best : &launches);
        OG_TRY(status);
        if (fits) {
            *best = launches;
            least = search->cost;
        }
    }
    best->ways_priced = priced;
    *found = least < DBL_MAX;
    return OPGEN_OK;
}

opgen_status og_plan_call(const struct og_planning *call, struct og_launches *launches,
                          bool *fits) {
    struct og_search *search = malloc(sizeof *search);
    if (!search)
        return og_fail(OPGEN_NO_MEMORY, "out of memory for a plan");
    search->planning = *call;
    opgen_status status = plan_op(search, launches, fits);
    free(search);
    return status;
}

opgen_status og_plan_launches(const struct og_instance *instance, const struct og_binding *binding,
                              const struct og_device *device, struct og_launches *launches) {
    *launches = (struct og_launches){0};
    struct og_planning call = {instance, binding, device, .parts = 1};
    if (og_ragged_axes(binding->signature))
        call.ragged_extent = og_guess_ragged_extent(&call);
    bool fits = false;
    opgen_status status =
        (device->batch_invariant ? og_plan_invariantly : og_plan_call)(&call, launches, &fits);
    if (status)
        og_launches_free(launches);
    if (status || fits)
        return status;
    return OG_REFUSE(binding->signature,
                     "the extents %s have too many positions, or too many dimensions that are "
                     "apart in memory, for one kernel%s",
                     og_show_list(binding->extents, binding->dim_count).text,
                     device->batch_invariant ? " that is batch-invariant" : "");
}

void og_launches_free(struct og_launches *launches) {
    for (int i = 0; i < launches->count; i++) {
        free(launches->items[i].params);
        free(launches->items[i].patches);
    }
    free(launches->items);
    *launches = (struct og_launches){0};
}
