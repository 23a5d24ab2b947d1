// A round's partial result: the states of its reducers side by side, each under its own rule.
#include "emit/reducer_rules.h"

#include <string.h>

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
        member->at += member->rule ? state_size(member->reducing.reducer) : 0;
        member->rule = reducer_rule(reducer->kind);
        member->reducing = (struct reducing){e, e->k, reducer, reducer->input->type};
        return true;
    }
    return false;
}

struct record start_partial(struct emitter *e, int round) {
    int size = 0;
    for (struct member m = {0}; next_member(e, round, &m);)
        size += state_size(m.reducing.reducer);
    struct record partial = new_record(e, size);
    for (struct member m = {0}; next_member(e, round, &m);)
        m.rule->start(&m.reducing, partial.values + m.at);
    return partial;
}

struct record start_running_partial(struct emitter *e, int round) {
    struct record partial = start_partial(e, round);
    for (struct member m = {0}; next_member(e, round, &m);)
        if (is_compensated(&m.reducing))
            partial.values[m.at + TOTAL] = m_number(m.reducing.type, 0);
    return partial;
}

struct record settle_partial(struct emitter *e, int round, struct record partial) {
    struct record settled = copy_record(e, partial);
    for (struct member m = {0}; next_member(e, round, &m);)
        if (is_compensated(&m.reducing)) {
            m_value *state = settled.values + m.at;
            state[0] = m_add(e->k, state[TOTAL], state[0]);
            state[TOTAL] = M_ALWAYS;
        }
    return settled;
}

enum { PRIME = 1, STEP = 2, TIDY = 4 };

// With elements [first, first + count) of each pack of the chunk.
static struct record advance(struct emitter *e, int round, struct record partial, unsigned stages,
                             int first, int count) {
    struct record advanced = copy_record(e, partial);
    struct batch batch = {.groups = e->variant->unroll, .size = count, .first = first};
    batch.count = m_mul(e->k, count_packs(e), m_u32((uint32_t)count));
    for (struct member m = {0}; next_member(e, round, &m);) {
        for (int u = 0; u < batch.groups; u++) {
            batch.valid[u] = e->chunk.valid[u];
            for (int i = 0; i < count; i++)
                batch.values[u][i] = element_value(e, m.reducing.reducer->input, u, first + i);
        }
        if (stages & PRIME && m.rule->prime)
            m.rule->prime(&m.reducing, advanced.values + m.at, &batch);
        if (stages & STEP)
            m.rule->step(&m.reducing, advanced.values + m.at, &batch);
        if (stages & TIDY && m.rule->tidy)
            m.rule->tidy(&m.reducing, advanced.values + m.at);
    }
    return advanced;
}

struct record reduce_chunk(struct emitter *e, int round) {
    return advance(e, round, start_partial(e, round), PRIME | STEP, 0, e->variant->pack);
}

static void advance_columns(struct emitter *e, int round, const struct record *partials,
                            unsigned stage, m_value condition) {
    int before = m_instruction_count(e->k);
    m_label done = m_new_label(e->k, "advanced");
    m_jump_unless(e->k, done, condition);
    for (int v = 0; v < e->variant->pack; v++)
        assign_record(e, partials[v], advance(e, round, partials[v], stage, v, 1));
    m_place(e->k, done);
    if (stage != STEP) {
        e->variant->chunk_cost -= m_instruction_count(e->k) - before;
        e->variant->tile_cost += m_instruction_count(e->k) - before;
    }
}

void step_partials(struct emitter *e, int round, const struct record *partials, int rows,
                   m_value turn) {
    struct m_kernel *k = e->k;
    if (rows == 1) {
        assign_record(e, *partials,
                      advance(e, round, *partials, PRIME | STEP | TIDY, 0, e->variant->pack));
        return;
    }
    // A chunk has few elements of each row, so most need no more than the step.
    advance_columns(e, round, partials, PRIME, is_zero(k, turn));
    advance_columns(e, round, partials, STEP, m_true());
    advance_columns(e, round, partials, TIDY, is_zero(k, m_and(k, turn, m_u32(3))));
}

// ---- Merging, in the steps that struct reducer_rule describes

static int vote_size(const struct member *m) {
    return m->rule->adopt ? m->rule->basis : state_size(m->reducing.reducer);
}

struct record find_anchors(struct emitter *e, int round, struct record first,
                           struct record second) {
    struct record anchors = new_record(e, first.count);
    for (struct member m = {0}; next_member(e, round, &m);)
        if (m.rule->anchor)
            anchors.values[m.at] =
                m.rule->anchor(&m.reducing, first.values + m.at, second.values + m.at);
    return anchors;
}

struct record cast_votes(struct emitter *e, int round, struct record partial,
                         struct record anchors) {
    struct record votes = new_record(e, partial.count);
    for (struct member m = {0}; next_member(e, round, &m);) {
        for (int i = m.at; i < m.at + vote_size(&m); i++)
            votes.values[i] = partial.values[i];
        if (m.rule->vote)
            m.rule->vote(&m.reducing, votes.values + m.at, partial.values + m.at,
                         anchors.values[m.at]);
    }
    return votes;
}

struct record merge_votes(struct emitter *e, int round, struct record a, struct record b) {
    struct record merged = copy_record(e, a);
    for (struct member m = {0}; next_member(e, round, &m);)
        m.rule->merge(&m.reducing, merged.values + m.at, b.values + m.at);
    return merged;
}

struct record adopt_votes(struct emitter *e, int round, struct record partial, struct record votes,
                          struct record anchors) {
    struct record adopted = copy_record(e, partial);
    for (struct member m = {0}; next_member(e, round, &m);)
        if (m.rule->adopt)
            m.rule->adopt(&m.reducing, adopted.values + m.at, votes.values + m.at,
                          anchors.values[m.at]);
        else
            memcpy(adopted.values + m.at, votes.values + m.at,
                   (size_t)vote_size(&m) * sizeof(m_value));
    return adopted;
}

struct record terms_of(struct emitter *e, int round, struct record partial) {
    struct record terms = copy_record(e, partial);
    for (struct member m = {0}; next_member(e, round, &m);)
        memset(terms.values + m.at, 0, (size_t)vote_size(&m) * sizeof(m_value));
    return terms;
}

struct record add_terms(struct emitter *e, int round, struct record a, struct record b) {
    struct record added = copy_record(e, a);
    for (struct member m = {0}; next_member(e, round, &m);)
        for (int i = m.at + vote_size(&m); i < m.at + state_size(m.reducing.reducer); i++)
            if (a.values[i].kind != M_NOTHING)
                added.values[i] = m_apply(e->k, m.rule->add, a.values[i], b.values[i], M_ALWAYS);
    return added;
}

// ---- Results

static void set_result(struct emitter *e, const struct member *m, const struct ir_value *result,
                       m_value value) {
    // The outer template takes row values from the first lane anyway.
    bool agree = !m->rule->lopsided || e->variant->shape == OG_OUTER || e->variant->passes == 1;
    if (result)
        e->row_values[result->id] = agree ? m_copy(e->k, value) : from_first_lane(e, value);
}

void finish_partial(struct emitter *e, int round, struct record partial) {
    for (struct member m = {0}; next_member(e, round, &m);) {
        const struct reducer *reducer = m.reducing.reducer;
        if (!m.rule->finish) {
            for (int i = 0; i < reducer->result->operand_count; i++)
                set_result(e, &m, reducer->fields[i], partial.values[m.at + i]);
            continue;
        }
        struct outcome outcome = m.rule->finish(&m.reducing, partial.values + m.at);
        set_result(e, &m, reducer->result, outcome.result);
        set_result(e, &m, reducer->centre, outcome.centre);
    }
}
