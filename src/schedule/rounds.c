#include "schedule/rounds.h"

#include "ir/graph.h"

static int larger(int a, int b) {
    return a > b ? a : b;
}

static const struct ir_value *find(const struct kernel *kernel, enum ir_reduction kind,
                                   const struct ir_value *input) {
    for (int i = 0; i < kernel->reductions.count; i++) {
        const struct reduction *reduction = &kernel->reductions.items[i];
        if (reduction->result->reduction == kind && reduction->input == input)
            return reduction->result;
    }
    return NULL;
}

static struct reducer *lone_reducer(struct rounds *rounds, const struct ir_value *result) {
    for (int i = 0; i < rounds->reducers.count; i++)
        if (rounds->reducers.items[i].result == result)
            return &rounds->reducers.items[i];
    return NULL;
}

// For sum(exp(x - max(x))), the reducer of that maximum.
static struct reducer *shifting_maximum(const struct kernel *kernel, struct rounds *rounds,
                                        const struct reduction *sum) {
    const struct ir_value *exp = sum->input;
    if (sum->result->reduction != IR_SUM || exp->kind != IR_OPERATOR || exp->op != OG_EXP)
        return NULL;
    const struct ir_value *shifted = exp->operands[0];
    if (shifted->kind != IR_OPERATOR || shifted->op != OG_SUB ||
        shifted->operands[1] != find(kernel, IR_MAX, shifted->operands[0]))
        return NULL;
    return lone_reducer(rounds, shifted->operands[1]);
}

// Returns the field's round.
static int add_field(struct arena *arena, struct rounds *rounds, const struct ir_value *field) {
    int at = 0;
    while (at < rounds->reducers.count &&
           !ir_share_a_state(rounds->reducers.items[at].result, field))
        at++;
    if (at == rounds->reducers.count) {
        struct reducer reducer = {IR_DECLARED, field->operands[0], field, .position = OG_NONE};
        reducer.fields = ARENA_ARRAY(arena, const struct ir_value *, field->operand_count);
        for (int i = 0; i < field->operand_count; i++)
            reducer.round = larger(reducer.round, rounds->ready[field->operands[i]->id]);
        VECTOR_PUSH(arena, rounds->reducers, reducer);
    }
    rounds->reducers.items[at].fields[field->param] = field;
    return rounds->reducers.items[at].round;
}

// Returns the reduction's round.
static int add_reduction(const struct schedule *schedule, const struct kernel *kernel,
                         struct rounds *rounds, const struct reduction *reduction, bool rescale) {
    const struct ir_value *result = reduction->result, *input = reduction->input;
    if (result->definition)
        return add_field(schedule->arena, rounds, result);
    struct reducer *maximum = rescale ? shifting_maximum(kernel, rounds, reduction) : NULL;
    if (maximum) {
        maximum->kind = IR_LOGSUMEXP;
        maximum->centre = maximum->result;
        maximum->result = result;
        return maximum->round;
    }
    struct reducer reducer = {.kind = result->reduction,
                              .input = input,
                              .result = result,
                              .position = reduction->position,
                              .round = rounds->ready[input->id]};
    if (reducer.kind == IR_VAR)
        reducer.centre = find(kernel, IR_MEAN, input);
    if (reducer.kind != IR_MEAN || !find(kernel, IR_VAR, input))
        VECTOR_PUSH(schedule->arena, rounds->reducers, reducer);
    return reducer.round;
}

static int count_passes(const struct kernel *kernel, const struct rounds *rounds) {
    int passes = rounds->count;
    for (int i = 0; i < kernel->stores.count; i++)
        if (kernel->stores.items[i].axes != kernel->kept)
            passes = larger(passes, rounds->ready[kernel->stores.items[i].value->id] + 1);
    for (int i = 0; i < kernel->crosswise.count; i++)
        passes = larger(passes, rounds->ready[kernel->crosswise.items[i].value->id] + 1);
    return passes;
}

bool *pass_results(const struct schedule *schedule, const struct kernel *kernel,
                   const struct rounds *rounds, int pass) {
    bool *results = new_value_set(schedule);
    for (int i = 0; i < rounds->reducers.count; i++) {
        const struct reducer *reducer = &rounds->reducers.items[i];
        if (reducer->round != pass)
            continue;
        results[reducer->input->id] = true;
        for (int j = 1; j < reducer->result->operand_count; j++)
            results[reducer->result->operands[j]->id] = true;
    }
    for (int i = 0; i < kernel->stores.count && pass == store_pass(rounds); i++)
        if (kernel->stores.items[i].axes != kernel->kept)
            results[kernel->stores.items[i].value->id] = true;
    for (int i = 0; i < kernel->crosswise.count; i++)
        if (rounds->ready[kernel->crosswise.items[i].value->id] == pass)
            results[kernel->crosswise.items[i].value->id] = true;
    return results;
}

static og_operand_set pass_operands(const struct schedule *schedule, const struct kernel *kernel,
                                    const struct rounds *rounds, int pass) {
    bool *values = pass_results(schedule, kernel, rounds, pass);
    add_inputs(schedule, values);
    og_operand_set operands = 0;
    for (int id = 0; id < schedule->graph.values.count; id++)
        if (values[id] && kernel->operand_of[id] != OG_NONE)
            operands |= og_operand_bit(kernel->operand_of[id]);
    for (int i = 0; i < rounds->reducers.count; i++) {
        const struct reducer *reducer = &rounds->reducers.items[i];
        if (reducer->round == pass && reducer->position != OG_NONE)
            operands |= og_operand_bit(reducer->position);
    }
    return operands;
}

struct rounds plan_rounds(const struct schedule *schedule, const struct kernel *kernel,
                          bool rescale) {
    const struct ir_graph *graph = &schedule->graph;
    struct rounds rounds = {.ready = ARENA_ARRAY(schedule->arena, int, graph->values.count)};
    int next = 0;
    for (int id = 0; id < graph->values.count; id++) {
        const struct ir_value *value = graph->values.items[id], *inputs[IR_MAX_OPERANDS];
        for (int i = inputs_of(schedule, value, inputs) - 1; i >= 0; i--)
            rounds.ready[id] = larger(rounds.ready[id], rounds.ready[inputs[i]->id]);
        if (next < kernel->reductions.count && kernel->reductions.items[next].result == value) {
            const struct reduction *reduction = &kernel->reductions.items[next++];
            rounds.ready[id] = add_reduction(schedule, kernel, &rounds, reduction, rescale) + 1;
            rounds.count = larger(rounds.count, rounds.ready[id]);
        }
    }
    rounds.passes = count_passes(kernel, &rounds);
    rounds.reads = ARENA_ARRAY(schedule->arena, og_operand_set, rounds.passes);
    for (int pass = 0; pass < rounds.passes; pass++)
        rounds.reads[pass] = pass_operands(schedule, kernel, &rounds, pass);
    return rounds;
}
