// A round's partial result: the states of its reducers side by side, each under its own rule.
#include "emit/reducer_rules.h"

// One reducer of a round, in a loop over them.
struct member {
    struct reducing reducing;
    const struct reducer_rule *rule;
    int next; // in the list of all reducers
    int at;   // of its state in the record
};

static bool next_member(struct emitter *e, int round, struct member *member) {
    while (member->next < e->rounds.reducers.count) {
        const struct reducer *reducer = &e->rounds.reducers.items[member->next++];
        if (reducer->round != round)
            continue;
        member->at += member->rule ? STATE_FIELDS : 0;
        member->rule = reducer_rule(reducer->kind);
        member->reducing = (struct reducing){e, e->k, reducer, reducer->input->type};
        return true;
    }
    return false;
}

struct record start_partial(struct emitter *e, int round) {
    struct record partial = new_record(e, STATE_FIELDS * e->rounds.reducers.count);
    for (struct member m = {0}; next_member(e, round, &m);)
        m.rule->start(&m.reducing, partial.values + m.at);
    return partial;
}

struct record start_running_partial(struct emitter *e, int round) {
    struct record partial = start_partial(e, round);
    for (struct member m = {0}; next_member(e, round, &m);)
        if (is_compensated(&m.reducing))
            partial.values[m.at + 1] = m_number(m.reducing.type, 0);
    return partial;
}

struct record settle_partial(struct emitter *e, int round, struct record partial) {
    struct record settled = copy_record(e, partial);
    for (struct member m = {0}; next_member(e, round, &m);)
        if (is_compensated(&m.reducing))
            settled.values[m.at + 1] = M_ALWAYS;
    return settled;
}

struct record step_partial(struct emitter *e, int round, struct record partial, int first,
                           int count) {
    struct record stepped = copy_record(e, partial);
    struct batch batch = {.groups = e->variant->unroll, .size = count, .first = first};
    for (struct member m = {0}; next_member(e, round, &m);) {
        for (int u = 0; u < batch.groups; u++) {
            batch.valid[u] = e->chunk.valid[u];
            for (int i = 0; i < count; i++)
                batch.values[u][i] = element_value(e, m.reducing.reducer->input, u, first + i);
        }
        m.rule->step(&m.reducing, stepped.values + m.at, &batch);
    }
    return stepped;
}

struct record merge_partials(struct emitter *e, int round, struct record a, struct record b) {
    int before = m_instruction_count(e->k);
    struct record merged = copy_record(e, a);
    for (struct member m = {0}; next_member(e, round, &m);)
        m.rule->merge(&m.reducing, merged.values + m.at, b.values + m.at);
    e->merge_costs[round] = m_instruction_count(e->k) - before + record_bytes(a) / 4;
    return merged;
}

static void set_result(struct emitter *e, const struct member *m, const struct ir_value *result,
                       m_value value) {
    // The outer template takes row values from the first lane anyway.
    bool agree = !m->rule->lopsided || e->variant->shape == OG_OUTER || e->variant->passes == 1;
    if (result)
        e->row_values[result->id] = agree ? m_copy(e->k, value) : from_first_lane(e, value);
}

void finish_partial(struct emitter *e, int round, struct record partial) {
    for (struct member m = {0}; next_member(e, round, &m);) {
        struct outcome outcome = m.rule->finish(&m.reducing, partial.values + m.at);
        set_result(e, &m, m.reducing.reducer->result, outcome.result);
        set_result(e, &m, m.reducing.reducer->centre, outcome.centre);
    }
}
