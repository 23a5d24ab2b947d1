// From keys to ranks and pairs, and back to the results of a ranking or a cutoff.
#include "emit/order.h"
#include "ir/graph.h"

bool may_select(const struct kernel *kernel) {
    return kernel->order.into != ir_axis_set(&kernel->list) && !kernel->order.bins;
}

void print_order_stages(const struct attempt *attempt, const struct kernel *kernel) {
    bool is_wide = og_rank_bytes(&kernel->order) > 4;
    if (kernel->family == OG_CUTOFF) {
        print_stage(attempt,
                    (struct stage){OG_BISECT_STAGE, "bisect",
                                   kernel->order.weight_words > 1 ? 96 : 64, emit_bisect_stage});
    } else {
        print_stage(attempt,
                    kernel->order.bins
                        ? (struct stage){OG_COMPARE_STAGE, "compare", 64, emit_compare_stage}
                        : (struct stage){OG_SORT_STAGE, "sort", 64, emit_sort_stage});
        print_stage(attempt, (struct stage){OG_COUNT_STAGE, "count", 64, emit_count_stage});
        print_stage(attempt, (struct stage){OG_SCAN_STAGE, "scan", 32, emit_scan_stage});
        print_stage(attempt, (struct stage){OG_SCATTER_STAGE, "scatter", 80, emit_scatter_stage});
        if (!may_select(kernel))
            return;
        print_stage(attempt,
                    (struct stage){OG_FEW_STAGE, "few", is_wide ? 96 : 64, emit_few_stage});
    }
    print_stage(attempt, (struct stage){OG_SELECT_STAGE, "select", 64, emit_select_stage});
}

// The last rows go first, since the kernel before has left those in the L2 cache.
m_value enter_nearest_row(struct emitter *e, m_value row_in_block) {
    struct m_kernel *k = e->k;
    m_value tile = block_number(k, true);
    m_value row = m_mad(k, tile, TILING(e, rows), row_in_block);
    enter_row(e, m_min(k, row, m_sub(k, TILING(e, row_count), m_u32(1))));
    return m_lt(k, row, TILING(e, row_count));
}

m_value enter_own_row(struct emitter *e) {
    start_stage(e);
    struct division thread = DIVIDE(e, e->thread.id, lanes);
    e->thread.lane = thread.remainder;
    return enter_nearest_row(e, thread.quotient);
}

void enter_team_row(struct emitter *e) {
    struct m_kernel *k = e->k;
    start_stage(e);
    struct division block = DIVIDE(e, m_special(k, M_BLOCK_ID), block_split);
    e->thread.rank = block.remainder;
    e->thread.begin = m_mul(k, block.remainder, TILING(e, share));
    e->thread.end = m_min(k, m_add(k, e->thread.begin, TILING(e, share)), TILING(e, length));
    enter_row(e, block.quotient);
}

// ---- Ranks

opgen_type rank_type(const struct emitter *e) {
    return e->kernel.order.rank_bits > 32 ? OPGEN_U64 : OPGEN_U32;
}

m_value last_rank(const struct emitter *e) {
    return m_bits(rank_type(e), og_type_mask(rank_type(e)));
}

static m_value rank_constant(const struct emitter *e, uint64_t bits) {
    return m_bits(rank_type(e), bits & og_type_mask(rank_type(e)));
}

static int spare_bits(const struct emitter *e) {
    return og_type_bits(rank_type(e)) - e->kernel.order.rank_bits;
}

static m_value rank_mask(const struct emitter *e) {
    return rank_constant(e, last_rank(e).bits >> spare_bits(e));
}

static m_value directed(struct emitter *e, m_value rank) {
    return e->body->kernel->descends ? m_xor(e->k, rank, rank_mask(e)) : rank;
}

// What makes the least integer of the key's format 0.
static m_value integer_bias(const struct emitter *e) {
    opgen_type format = e->body->kernel->key_format;
    return rank_constant(e, og_type_is_signed(format) ? og_type_top_bit(format) : 0);
}

static m_value sign_bit(const struct emitter *e) {
    return rank_constant(e, og_type_top_bit(rank_type(e)));
}

// All ones if the top bit is set.
static m_value spread_sign(struct emitter *e, m_value bits) {
    opgen_type type = bits.type == OPGEN_U64 ? OPGEN_I64 : OPGEN_I32;
    m_value top = m_u32((uint32_t)og_type_bits(type) - 1);
    return m_bitcast(e->k, bits.type, m_shr(e->k, m_bitcast(e->k, type, bits), top));
}

// Adding +0 turns -0 into that. A negative float then has all its bits flipped, and any other its
// sign.
m_value rank_of(struct emitter *e, m_value key) {
    struct m_kernel *k = e->k;
    if (!og_type_is_float(key.type))
        return directed(e, m_add(k, m_bitcast(k, rank_type(e), key), integer_bias(e)));
    m_value bits = m_bitcast(k, rank_type(e), m_add(k, key, m_number(key.type, 0)));
    bool descends = e->body->kernel->descends;
    m_value negative = spread_sign(e, bits);
    m_value flips = descends
                        ? m_and(k, m_unary(k, OG_NOT, negative), m_unary(k, OG_NOT, sign_bit(e)))
                        : m_or(k, negative, sign_bit(e));
    m_value rank = m_select(k, m_eq(k, key, key), m_xor(k, bits, flips),
                            descends ? rank_constant(e, 0) : last_rank(e));
    return m_shr(k, rank, m_u32((uint32_t)spare_bits(e)));
}

static m_value key_of(struct emitter *e, struct pair pair) {
    struct m_kernel *k = e->k;
    opgen_type type = e->body->taken.items[THE_KEY]->type;
    m_value rank = directed(e, pair.rank);
    if (!og_type_is_float(type))
        return m_bitcast(k, type, m_sub(k, rank, integer_bias(e)));
    rank = m_shl(k, rank, m_u32((uint32_t)spare_bits(e)));
    m_value all = m_shl(k, rank_mask(e), m_u32((uint32_t)spare_bits(e)));
    m_value bits = m_xor(k, rank, m_select(k, m_lt(k, rank, sign_bit(e)), all, sign_bit(e)));
    m_value sign =
        m_shl(k, m_cast(k, rank.type, pair.tag), m_u32((uint32_t)og_type_bits(type) - 1));
    return m_bitcast(k, type, m_or(k, bits, sign));
}

static bool gives_position(const struct sink *result) {
    const struct ir_value *value = ordered_part(result->value);
    return value->kind == IR_ORDER && ir_gives_position(value->reduction);
}

bool gives_keys(const struct emitter *e) {
    for (int i = 0; i < e->body->kernel->results.count; i++)
        if (!gives_position(&e->body->kernel->results.items[i]))
            return true;
    return false;
}

m_value tag_of(struct emitter *e, m_value key, m_value position) {
    struct m_kernel *k = e->k;
    m_value tag = m_add(k, position, position);
    if (!gives_keys(e) || !og_type_is_float(key.type))
        return tag;
    m_value is_negative_zero = m_eq(k, m_bitcast(k, rank_type(e), key), sign_bit(e));
    return m_add(k, tag, m_cast(k, OPGEN_U32, is_negative_zero));
}

// ---- Pairs

struct pair locate_pairs(struct emitter *e, m_value ranks, m_value tags) {
    struct m_kernel *k = e->k;
    m_value first = m_mad(k, e->tile.row, TILING(e, capacity), m_bits(OPGEN_U64, 0));
    m_value rank_bytes = m_bits(OPGEN_U64, (uint64_t)og_rank_bytes(&e->kernel.order));
    return (struct pair){m_mad(k, first, rank_bytes, ranks),
                         m_mad(k, first, m_bits(OPGEN_U64, 4), tags)};
}

static void load_stored_pairs(struct emitter *e, const struct items *items, m_value end,
                              const m_value *ranks, const m_value *tags) {
    struct m_kernel *k = e->k;
    struct pair row =
        locate_pairs(e, TILING_ADDRESS(e, source_ranks), TILING_ADDRESS(e, source_tags));
    for (int u = 0; u < items->count; u++) {
        struct m_vector rank = {rank_type(e), 1, {ranks[u]}}, tag = {OPGEN_U32, 1, {tags[u]}};
        m_value place = place_of_item(e, items, u), exists = m_lt(k, place, end);
        m_load_vector(k, &rank, in_global(e, row.rank, place, og_type_size(rank.type)), exists);
        m_load_vector(k, &tag, in_global(e, row.tag, place, 4), exists);
    }
}

void load_pairs(struct emitter *e, const struct items *items, m_value end, struct pair *pairs) {
    struct m_kernel *k = e->k;
    m_value keys[MAX_UNROLL], ranks[MAX_UNROLL] = {{0}}, tags[MAX_UNROLL] = {{0}};
    for (int u = 0; u < items->count; u++) {
        pairs[u].rank = ranks[u] = m_variable(k, last_rank(e));
        pairs[u].tag = tags[u] = m_variable(k, m_u32(UINT32_MAX));
    }
    m_label stored = m_new_label(k, "stored"), done = m_new_label(k, "paired");
    m_jump_unless(k, stored, is_zero(k, TILING(e, reads_pairs)));
    take_values(e, 1U << THE_KEY, items, keys);
    for (int u = 0; u < items->count; u++) {
        m_assign(k, ranks[u], rank_of(e, keys[u]));
        m_assign(k, tags[u], tag_of(e, keys[u], place_of_item(e, items, u)));
    }
    pad_items(e, items, end, ranks, last_rank(e));
    pad_items(e, items, end, tags, m_u32(UINT32_MAX));
    m_jump(k, done, M_ALWAYS);
    m_place(k, stored);
    load_stored_pairs(e, items, end, ranks, tags);
    m_place(k, done);
}

void store_pair(struct emitter *e, struct pair row, m_value place, struct pair pair,
                m_value guard) {
    opgen_type type = rank_type(e);
    m_store(e->k, type, pair.rank, in_global(e, row.rank, place, og_type_size(type)), guard);
    m_store(e->k, OPGEN_U32, pair.tag, in_global(e, row.tag, place, 4), guard);
}

struct m_address gathered_count(struct emitter *e) {
    return in_global(e, TILING_ADDRESS(e, gathered), e->tile.row, OG_GATHERED_PITCH);
}

void store_ranked(struct emitter *e, m_value place, struct pair pair, m_value guard) {
    struct m_kernel *k = e->k;
    for (int i = 0; i < e->body->kernel->results.count; i++) {
        const struct sink *result = &e->body->kernel->results.items[i];
        m_value value = gives_position(result) ? m_cast(k, OPGEN_I64, m_shr(k, pair.tag, m_u32(1)))
                                               : key_of(e, pair);
        if (ir_is_operator(result->value, OG_CAST))
            value = m_cast(k, result->value->target, value);
        store_result(e, i, place, value, guard);
    }
}
