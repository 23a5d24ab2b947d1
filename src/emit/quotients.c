// Divides several f32 values by one divisor. A division by itself takes ten instructions and a
// branch. One correction of the product with the reciprocal also rounds correctly (Brisebarre,
// Muller and Raina), unless a step leaves the normal numbers. So one branch can serve them all.
#include "emit/emitter.h"

enum { MOST_QUOTIENTS = 8 };

// Within these, no quotient and no remainder underflows. An overflow shows as a NaN.
#define LEAST_DIVIDEND 0x1p-80
#define MOST_DIVISOR 0x1p40

static m_value number(double x) {
    return m_number(OPGEN_F32, x);
}

// It is in the order of the magnitudes, but zero is the greatest.
static m_value key_of(struct m_kernel *k, m_value x) {
    return m_mad(k, m_bitcast(k, OPGEN_U32, x), m_u32(2), m_u32(UINT32_MAX));
}

static bool may_be_tiny(const struct emitter *e, const struct node *node) {
    return node->kind != NODE_ELEMENT ||
           e->kernel.operands[node->inputs[0]->index].type != OPGEN_F16;
}

// With a positive divisor, this order of the signs keeps that of a zero.
static m_value corrected_product(struct m_kernel *k, m_value a, m_value b, m_value reciprocal) {
    m_value rough = m_mul(k, a, reciprocal);
    m_value excess = m_mad(k, rough, b, m_unary(k, OG_NEG, a));
    return m_mad(k, excess, m_unary(k, OG_NEG, reciprocal), rough);
}

// Those that come after as many others cannot need each other.
static struct node_list find_peers(struct emitter *e, const struct node *quotient,
                                   struct node_list pending, int u) {
    struct node_list peers = {0};
    for (int i = 0; i < pending.of.count && peers.of.count < MOST_QUOTIENTS; i++) {
        const struct node *node = pending.of.items[i];
        if (node->kind == NODE_QUOTIENT && node->inputs[1] == quotient->inputs[1] &&
            node->quotients == quotient->quotients && node->loops == quotient->loops &&
            !is_known(e, node, u))
            add_node(e, &peers, node);
    }
    return peers;
}

void emit_quotients(struct emitter *e, const struct node *quotient, struct node_list pending,
                    int u) {
    struct m_kernel *k = e->k;
    struct node_list peers = find_peers(e, quotient, pending, u), dividends = {0};
    int count = peers.of.count;
    for (int i = 0; i < count; i++)
        add_node(e, &dividends, peers.of.items[i]->inputs[0]);
    evaluate(e, dividends, u);
    m_value b = value_of(e, quotient->inputs[1], u), a[MOST_QUOTIENTS], q[MOST_QUOTIENTS];
    m_value reciprocal = value_of(e, quotient->inputs[2], u);
    int zone = count_nothing(e); // or variants with plain divisions would seem the faster
    m_value is_usual =
        m_and(k, m_lt(k, number(1 / MOST_DIVISOR), b), m_lt(k, b, number(MOST_DIVISOR)));
    m_value least = M_ALWAYS, is_odd = m_unary(k, OG_NOT, is_usual);
    for (int i = 0; i < count; i++) {
        a[i] = value_of(e, dividends.of.items[i], u);
        q[i] = m_variable(k, corrected_product(k, a[i], b, reciprocal));
        if (may_be_tiny(e, dividends.of.items[i]))
            least = least.kind == M_NOTHING ? key_of(k, a[i]) : m_min(k, least, key_of(k, a[i]));
    }
    if (least.kind != M_NOTHING)
        is_odd = m_or(k, is_odd, m_lt(k, least, key_of(k, number(LEAST_DIVIDEND))));
    for (int i = 0; i < count; i += 2)
        is_odd = m_or(k, is_odd, m_either_is_nan(k, q[i], q[i + 1 < count ? i + 1 : i]));
    m_label done = m_new_label(k, "divided");
    m_jump_unless(k, done, is_odd);
    m_enter_zone(k, zone);
    for (int i = 0; i < count; i++)
        m_assign(k, q[i], m_div(k, a[i], b));
    m_place(k, done);
    for (int i = 0; i < count; i++)
        set_slot(e, peers.of.items[i], u, (struct slot){.value = m_copy(k, q[i])});
}
