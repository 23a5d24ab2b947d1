// What a reduction is made of. One table of these rules serves every rung of the ladder.
#ifndef OPGEN_EMIT_REDUCER_RULES_H
#define OPGEN_EMIT_REDUCER_RULES_H

#include "emit/emitter.h"

struct reducing {
    struct emitter *e;
    struct m_kernel *k;
    const struct reducer *reducer;
    opgen_type type; // of the input
};

// Elements of one row, in groups of equal size. A group is valid or not as a whole, and none is
// valid after one that is not.
struct batch {
    int groups, size;
    int first;     // the place in its pack of each group's first element
    m_value count; // of valid elements
    m_value valid[MAX_UNROLL];
    m_value values[MAX_UNROLL][MAX_UNROLL];
};

struct outcome {
    m_value result, centre;
};

// A state is state_size() values, of which the unused are M_NOTHING.
//
// Many states merge in two steps. They vote with their first `basis` fields, and each adopts the
// outcome, such as a common centre or peak; the other fields, their *terms*, then just add up. That
// is far less work than finding a basis for each pair. With no `adopt`, the whole state is the
// vote.
struct reducer_rule {
    void (*start)(const struct reducing *r, m_value *state);
    void (*step)(const struct reducing *r, m_value *state, const struct batch *batch);
    void (*merge)(const struct reducing *r, m_value *vote, const m_value *other);
    // NULL where the fields themselves are the results.
    struct outcome (*finish)(const struct reducing *r, const m_value *state);
    // These two may be NULL. They keep a long run of steps accurate: one comes before the first
    // step, and the other after it and then every few.
    void (*prime)(const struct reducing *r, m_value *state, const struct batch *batch);
    void (*tidy)(const struct reducing *r, m_value *state);
    bool lopsided; // merge(a, b) and merge(b, a) may round differently

    int basis;
    void (*adopt)(const struct reducing *r, m_value *state, const m_value *vote, m_value anchor);
    enum og_operator add; // for the terms
    // If these two are set, a vote is relative to an anchor that one of the first states gives.
    m_value (*anchor)(const struct reducing *r, const m_value *first, const m_value *second);
    void (*vote)(const struct reducing *r, m_value *vote, const m_value *state, m_value anchor);
};

extern const struct reducer_rule declared_rule;
const struct reducer_rule *reducer_rule(enum ir_reduction kind);
int state_size(const struct reducer *reducer);

// Whether a running state has a TOTAL, with only its latest terms in field 0.
enum { TOTAL = 1 };
bool is_compensated(const struct reducing *r);

#endif
