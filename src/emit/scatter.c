// Stores at positions that other threads may name too. The lanes of a warp that have one address,
// its *peers*, can combine their terms in a fixed tree, so floats can be added to bins that the
// warp has to itself. Atomics on one line of global memory take turns, so a block keeps tallies of
// the first addresses that it meets. A common key is nearly always among those.
#include "emit/emitter.h"

static enum og_operator operator_of(const struct ir_value *scatter) {
    return scatter->reduction == IR_SUM ? OG_ADD : scatter->reduction == IR_MIN ? OG_MIN : OG_MAX;
}

// Leaves the totals of each address's peers with the highest of them, for which it gives true. Each
// step, a lane takes the terms of its next peer below, and those of odd rank drop out.
static m_value combine_peers(struct emitter *e, enum og_operator op, m_value address,
                             m_value active, m_value *terms, int count) {
    struct m_kernel *k = e->k;
    m_value lane = m_and(k, e->thread.id, m_u32(OG_WARP - 1));
    m_value peers = m_and(k, m_match(k, address), m_ballot(k, active));
    m_value higher = m_and(k, peers, m_shl(k, m_u32(~1U), lane));
    m_value leads = m_and(k, active, is_zero(k, higher));
    if (!count)
        return leads;
    m_value below = m_unary(k, OG_NOT, m_shl(k, m_u32(~0U), lane));
    m_value rest = m_variable(k, m_select(k, active, m_and(k, peers, below), m_u32(0)));
    for (int i = 0; i < count; i++)
        terms[i] = m_variable(k, terms[i]);
    m_label done = m_new_label(k, "combined"), again = m_new_label(k, "peer");
    m_jump(k, done, is_zero(k, m_ballot(k, m_ne(k, rest, m_u32(0)))));
    int zone = count_nothing(e);
    m_value rank = m_variable(k, m_population_count(k, higher));
    m_place(k, again);
    m_no_unroll(k);
    m_value next = m_xor(k, m_unary(k, OG_LEADING_ZEROS, rest), m_u32(OG_WARP - 1));
    next = m_select(k, is_zero(k, rest), lane, next);
    for (int i = 0; i < count; i++) {
        m_value both =
            m_apply(k, op, terms[i], m_shuffle(k, M_FROM_LANE, terms[i], next), M_ALWAYS);
        m_assign(k, terms[i], m_select(k, is_zero(k, rest), terms[i], both));
    }
    m_assign(k, rest, m_and(k, rest, m_ballot(k, is_zero(k, m_and(k, rank, m_u32(1))))));
    m_assign(k, rank, m_shr(k, rank, m_u32(1)));
    m_jump_unless(k, again, is_zero(k, m_ballot(k, m_ne(k, rest, m_u32(0)))));
    m_enter_zone(k, zone);
    m_place(k, done);
    return leads;
}

// ---- Bins in shared memory

static const struct sink *binned_sink(const struct emitter *e) {
    return &e->body->kernel->stores.items[0];
}

// Those of all the block's warps follow each other.
static m_value first_bins(struct emitter *e) {
    return m_shared_base(e->k);
}

static m_value own_bins(struct emitter *e) {
    if (!og_bins_are_private(binned_sink(e)->value->type))
        return first_bins(e);
    m_value warp = m_div(e->k, e->thread.id, m_u32(OG_WARP));
    return m_mad(e->k, warp, TILING(e, bin_bytes), first_bins(e));
}

static m_value end_of_bins(struct emitter *e) {
    m_value copies = m_u32(1);
    if (og_bins_are_private(binned_sink(e)->value->type))
        copies = m_div(e->k, m_special(e->k, M_BLOCK_SIZE), m_u32(OG_WARP));
    return m_mad(e->k, copies, TILING(e, bin_bytes), first_bins(e));
}

static struct m_address in_shared(m_value address) {
    return (struct m_address){.space = M_SHARED, .base = address};
}

static void start_bins(struct emitter *e) {
    struct m_kernel *k = e->k;
    const struct ir_value *scatter = binned_sink(e)->scatter;
    const struct ir_value *identity = scatter->operands[scatter->operand_count - 1];
    m_value size = m_u32((uint32_t)og_type_size(identity->type));
    m_value end = m_add(k, end_of_bins(e), m_u32((uint32_t)og_spare_bin_bytes(identity->type)));
    m_comment(k, "empty the bins");
    struct loop loop = begin_loop(k, "bin", m_mad(k, e->thread.id, size, first_bins(e)));
    m_store(k, identity->type, m_bits(identity->type, identity->bits), in_shared(loop.counter),
            m_lt(k, loop.counter, end));
    end_loop(k, loop, m_mul(k, m_special(k, M_BLOCK_SIZE), size), end);
    m_barrier(k);
}

// The warps' bins are merged in order.
static void finish_bins(struct emitter *e) {
    struct m_kernel *k = e->k;
    const struct ir_value *scatter = binned_sink(e)->scatter;
    m_value size = m_u32((uint32_t)og_type_size(scatter->type)), bytes = TILING(e, bin_bytes);
    m_value first = m_mul(k, e->thread.id, size), end = end_of_bins(e);
    m_label done = m_new_label(k, "left");
    m_comment(k, "leave the block's bins");
    m_barrier(k);
    m_jump_unless(k, done, m_lt(k, first, bytes));
    m_value part = m_mad(k, m_special(k, M_BLOCK_ID), bytes, TILING_ADDRESS(e, partials));
    struct loop bins = begin_loop(k, "bin", first);
    m_value bin = m_add(k, first_bins(e), bins.counter);
    m_value total = m_variable(k, m_load(k, scatter->type, in_shared(bin), M_ALWAYS));
    m_label merged = m_new_label(k, "merged");
    m_jump_unless(k, merged, m_lt(k, m_add(k, bin, bytes), end));
    struct loop copies = begin_loop(k, "copy", m_add(k, bin, bytes));
    m_value more = m_load(k, scatter->type, in_shared(copies.counter), M_ALWAYS);
    m_assign(k, total, m_apply(k, operator_of(scatter), total, more, M_ALWAYS));
    end_loop(k, copies, bytes, end);
    m_place(k, merged);
    m_value address = m_add(k, part, m_cast(k, OPGEN_U64, bins.counter));
    m_store(k, scatter->type, total, (struct m_address){.space = M_GLOBAL, .base = address},
            M_ALWAYS);
    end_loop(k, bins, m_mul(k, m_special(k, M_BLOCK_SIZE), size), bytes);
    m_place(k, done);
}

// A bin lies as far into the thread's own as its address does into the temporary's first part.
static struct m_address bin_at(struct emitter *e, struct m_address address) {
    struct m_kernel *k = e->k;
    m_value shift = m_sub(k, own_bins(e), m_cast(k, OPGEN_U32, TILING_ADDRESS(e, partials)));
    address.base = m_add(k, m_cast(k, OPGEN_U32, address.base), shift);
    address.space = M_SHARED;
    return address;
}

// ptxas branches around a guarded atomic, so an idle lane takes a spare bin of its own instead.
static struct m_address or_spare_bin(struct emitter *e, struct m_address address, m_value active) {
    struct m_kernel *k = e->k;
    m_value lane = m_and(k, e->thread.id, m_u32(OG_WARP - 1));
    m_value spare = m_mad(k, lane, m_u32(sizeof(uint32_t)), end_of_bins(e));
    address.base =
        m_select(k, active, m_add(k, address.base, m_u32((uint32_t)address.offset)), spare);
    address.offset = 0;
    return address;
}

static void add_to_own_bins(struct emitter *e, enum og_operator op, struct m_address address,
                            m_value *terms, int count, m_value active) {
    struct m_kernel *k = e->k;
    m_value leads = combine_peers(e, op, address.base, active, terms, count);
    struct m_vector bins = m_vector_variable(k, terms[0].type, count, 0);
    m_load_vector(k, &bins, address, leads);
    for (int i = 0; i < count; i++)
        terms[i] = m_apply(k, op, m_unpack(k, &bins, i), terms[i], M_ALWAYS);
    bins = m_pack(k, terms[0].type, count, terms);
    m_store_vector(k, &bins, address, leads);
    m_warp_barrier(k);
}

// ---- Tallies

enum { TOTAL_AT = 8 }; // after the address

static m_value tallies_of(struct emitter *e, const struct sink *sink) {
    uint32_t before = 0;
    for (const struct sink *other = e->body->kernel->stores.items; other < sink; other++)
        before += other->landing == ATOMICALLY;
    return m_mad(e->k, TILING(e, bin_bytes), m_u32(before), first_bins(e));
}

// A term that is this changes nothing, as the lower limb of a float mostly does not.
static m_value identity_of(const struct sink *sink) {
    const struct ir_value *identity = sink->scatter->operands[sink->scatter->operand_count - 1];
    return m_bits(identity->type, identity->bits);
}

static void empty_tally(struct emitter *e, const struct sink *sink, struct m_address tally) {
    m_value words[] = {m_bits(OPGEN_U64, 0), m_bits(OPGEN_U64, identity_of(sink).bits)};
    struct m_vector vector = m_pack(e->k, OPGEN_U64, COUNT_OF(words), words);
    m_store_vector(e->k, &vector, tally, M_ALWAYS);
}

static void send_tally(struct emitter *e, const struct sink *sink, struct m_address tally) {
    struct m_kernel *k = e->k;
    m_value address = m_load(k, OPGEN_U64, tally, M_ALWAYS);
    tally.offset = TOTAL_AT;
    m_atomic_reduce(k, operator_of(sink->scatter), (struct m_address){M_GLOBAL, .base = address},
                    m_load(k, sink->value->type, tally, M_ALWAYS),
                    m_ne(k, address, m_bits(OPGEN_U64, 0)));
}

static void visit_tallies(struct emitter *e,
                          void (*visit)(struct emitter *, const struct sink *, struct m_address)) {
    struct m_kernel *k = e->k;
    const struct kernel *kernel = e->body->kernel;
    m_value size = m_u32(OG_TALLY_BYTES), first = m_mul(k, e->thread.id, size);
    m_label done = m_new_label(k, "visited");
    m_jump_unless(k, done, m_lt(k, first, TILING(e, bin_bytes)));
    struct loop loop = begin_loop(k, "tally", first);
    for (int i = 0; i < kernel->stores.count; i++) {
        const struct sink *sink = &kernel->stores.items[i];
        if (sink->landing == ATOMICALLY)
            visit(e, sink, in_shared(m_add(k, tallies_of(e, sink), loop.counter)));
    }
    end_loop(k, loop, m_mul(k, m_special(k, M_BLOCK_SIZE), size), TILING(e, bin_bytes));
    m_place(k, done);
}

// Shared memory adds 64 bits only by a loop that retries, so each half is added by itself.
static void add_to_tally(struct emitter *e, enum og_operator op, struct m_address total,
                         m_value term) {
    struct m_kernel *k = e->k;
    if (op != OG_ADD || og_type_size(term.type) == 4) {
        m_atomic_reduce(k, op, total, term, M_ALWAYS);
        return;
    }
    m_value low = m_cast(k, OPGEN_U32, term);
    m_value carry = m_lt(k, m_add(k, m_atomic_add(k, total, low, M_ALWAYS), low), low);
    m_value high =
        m_add(k, m_cast(k, OPGEN_U32, m_shr(k, term, m_u32(32))), m_cast(k, OPGEN_U32, carry));
    total.offset += 4;
    m_atomic_reduce(k, op, total, high, m_ne(k, high, m_u32(0)));
}

// Finding peers takes as long as there are different addresses, so only a crowded warp does it.
static m_value thin_crowd(struct emitter *e, enum og_operator op, m_value address, m_value active,
                          m_value *term) {
    struct m_kernel *k = e->k;
    m_value low = m_cast(k, OPGEN_U32, address), combined = *term;
    m_value has_twin = m_and(k, active, m_eq(k, low, m_shuffle(k, M_BUTTERFLY, low, m_u32(1))));
    m_value leads = m_variable(k, active);
    *term = m_variable(k, *term);
    m_label done = m_new_label(k, "thinned");
    m_jump(k, done, m_lt(k, m_population_count(k, m_ballot(k, has_twin)), m_u32(OG_WARP / 2)));
    m_assign(k, leads, combine_peers(e, op, address, active, &combined, 1));
    m_assign(k, *term, combined);
    m_place(k, done);
    return leads;
}

static void land_atomically(struct emitter *e, const struct store *store, m_value term,
                            struct m_address target, m_value active) {
    struct m_kernel *k = e->k;
    enum og_operator op = operator_of(store->sink->scatter);
    m_value address = m_add(k, target.base, m_bits(OPGEN_U64, (uint64_t)target.offset));
    if (!store->is_looped)
        active = thin_crowd(e, op, address, active, &term);
    m_label done = m_new_label(k, "landed"), taken = m_new_label(k, "taken");
    m_jump_unless(k, done, m_and(k, active, m_ne(k, term, identity_of(store->sink))));
    m_value hash = m_shr(k, m_mul(k, m_cast(k, OPGEN_U32, address), m_u32(0x9e3779b9)), m_u32(15));
    m_value place = m_and(k, hash, m_sub(k, TILING(e, bin_bytes), m_u32(OG_TALLY_BYTES)));
    struct m_address tally = in_shared(m_add(k, tallies_of(e, store->sink), place));
    m_value owner = m_atomic_claim(k, tally, address, M_ALWAYS);
    m_jump_unless(k, taken, m_or(k, is_zero(k, owner), m_eq(k, owner, address)));
    tally.offset = TOTAL_AT;
    add_to_tally(e, op, tally, term);
    m_jump(k, done, M_ALWAYS);
    m_place(k, taken);
    m_atomic_reduce(k, op, target, term, M_ALWAYS);
    m_place(k, done);
}

// ---- The whole

void start_scatters(struct emitter *e) {
    for (int i = 0; i < e->body->kernel->stores.count; i++)
        e->variant->tally_tables += e->body->kernel->stores.items[i].landing == ATOMICALLY;
    if (e->kernel.scatter == OG_SCATTER_TO_BINS)
        start_bins(e);
    if (!e->variant->tally_tables)
        return;
    m_comment(e->k, "empty the tallies");
    visit_tallies(e, empty_tally);
    m_barrier(e->k);
}

void finish_scatters(struct emitter *e) {
    if (e->kernel.scatter == OG_SCATTER_TO_BINS)
        finish_bins(e);
    if (!e->variant->tally_tables)
        return;
    m_comment(e->k, "send the tallies");
    m_barrier(e->k);
    visit_tallies(e, send_tally);
}

static void land_in_bins(struct emitter *e, enum og_operator op, struct m_address address,
                         m_value *terms, int count, m_value active) {
    address = bin_at(e, address);
    if (og_bins_are_private(terms[0].type)) {
        add_to_own_bins(e, op, address, terms, count, active);
        return;
    }
    address = or_spare_bin(e, address, active);
    for (int i = 0; i < count; i++, address.offset += og_type_size(terms[0].type))
        m_atomic_reduce(e->k, op, address, terms[i], M_ALWAYS);
}

void land_terms(struct emitter *e, const struct store *store, m_value *terms,
                struct m_address address, m_value active) {
    enum landing landing = store->sink->landing;
    enum og_operator op = operator_of(store->sink->scatter);
    int count = store->location.width;
    if (landing == IN_A_BIN) {
        land_in_bins(e, op, address, terms, count, active);
        return;
    }
    if (landing == ALL_ALIKE && !store->is_looped)
        active = combine_peers(e, op, address.base, active, terms, 0);
    for (int i = 0; i < count; i++, address.offset += og_type_size(terms[0].type))
        if (landing == ALL_ALIKE)
            m_store_relaxed(e->k, address, terms[i], active);
        else
            land_atomically(e, store, terms[i], address, active);
}
