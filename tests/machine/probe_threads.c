// A probe of what threads do together: shuffles, barriers, shared memory, copies and counters.
#include "probe.h"

enum { THREADS = 2 * PROBE_BLOCK, WARP = 32 };

static void expect_shuffles(struct probe *p, opgen_type type) {
    const uint64_t *values = hard_values(p->arena, type, THREADS);
    uint64_t *butterfly = probe_values(p, 1), *from_lane = probe_values(p, 1);
    for (int t = 0; t < THREADS; t++) {
        butterfly[t] = values[t ^ 5];
        from_lane[t] = values[t / WARP * WARP + 7];
    }
    m_value value = probe_input(p, type, values);
    probe_expect(p, "butterfly", m_shuffle(p->k, M_BUTTERFLY, value, m_u32(5)), butterfly);
    probe_expect(p, "from lane", m_shuffle(p->k, M_FROM_LANE, value, m_u32(7)), from_lane);
}

static void expect_votes(struct probe *p) {
    uint64_t *in_first_block = probe_values(p, 1), *blocks = probe_values(p, 1);
    for (int t = 0; t < THREADS; t++) {
        in_first_block[t] = t < PROBE_BLOCK;
        blocks[t] = THREADS / PROBE_BLOCK;
    }
    probe_expect(p, "any", m_barrier_any(p->k, m_eq(p->k, p->thread, m_u32(77))), in_first_block);
    probe_expect(p, "none", m_barrier_any(p->k, m_bits(OPGEN_BOOL, 0)), probe_values(p, 1));
    probe_expect(p, "grid size", m_special(p->k, M_GRID_SIZE), blocks);
}

// Each thread copies `count` words to shared memory, and reads those of its mirror in the block.
static void expect_exchange(struct probe *p, int count, bool asynchronous) {
    struct m_kernel *k = p->k;
    uint64_t *bits = hard_values(p->arena, OPGEN_U32, THREADS * count);
    uint64_t *expected = probe_values(p, count);
    for (int i = 0; i < THREADS * count; i++)
        expected[i] = bits[(i / count ^ (PROBE_BLOCK - 1)) * count + i % count];
    m_value lane = m_special(k, M_THREAD_ID), base = m_shared_base(k);
    struct m_address global = probe_column(p, NULL, OPGEN_U32, count, bits);
    struct m_address shared = {.space = M_SHARED, .base = m_mad(k, lane, m_u32(PROBE_CELL), base)};
    struct m_vector vector = m_vector_variable(k, OPGEN_U32, count, 0);
    m_prefetch_l2(k, global, M_ALWAYS);
    if (asynchronous) {
        m_value policy = count > 4 ? m_cache_policy(k, m_bits(OPGEN_BOOL, 1)) : M_ALWAYS;
        m_copy_async(k, shared, global, 4 * count, policy, M_ALWAYS);
        m_commit_copies(k);
        m_await_copies(k, 0, M_ALWAYS);
    } else {
        global.cache = count > 1 ? M_CACHE_STREAM : M_CACHE_L2;
        m_load_vector(k, &vector, global, M_ALWAYS);
        m_store_vector(k, &vector, shared, M_ALWAYS);
    }
    m_barrier(k);
    shared.base = m_mad(k, m_xor(k, lane, m_u32(PROBE_BLOCK - 1)), m_u32(PROBE_CELL), base);
    m_load_vector(k, &vector, shared, M_ALWAYS);
    struct m_address out = probe_column(p, "an exchanged word", OPGEN_U32, count, expected);
    out.cache = global.cache;
    m_store_vector(k, &vector, out, M_ALWAYS);
    m_barrier(k);
}

// A vector of 64 bytes goes to shared memory and back, and is checked in each of its four accesses.
static void expect_long_vector(struct probe *p, opgen_type type) {
    struct m_kernel *k = p->k;
    int count = 64 / og_type_size(type);
    m_value values[M_MAX_WORDS], lane = m_special(k, M_THREAD_ID);
    for (int i = 0; i < count; i++)
        values[i] = m_cast(k, type, m_add(k, p->thread, m_u32((uint32_t)i)));
    struct m_address end = {.space = M_SHARED, .offset = -64};
    end.base = m_mad(k, lane, m_u32(64), m_add(k, m_shared_base(k), m_u32(64)));
    struct m_vector vector = m_pack(k, type, count, values),
                    back = m_vector_variable(k, type, count, 0);
    m_store_vector(k, &vector, end, M_ALWAYS);
    m_load_vector(k, &back, end, M_ALWAYS);
    for (int i = 0; i < count; i += 3) {
        uint64_t *expected = probe_values(p, 1);
        for (int t = 0; t < THREADS; t++)
            expected[t] = og_bits_from_double(type, t + i);
        probe_expect(p, "an element of a long vector", m_unpack(k, &back, i), expected);
    }
}

// Each thread has its own counter, which starts at 0, 1 or 2 and counts modulo 3.
static void expect_counters(struct probe *p) {
    uint64_t *counts[3];
    for (int step = 0; step < 3; step++) {
        counts[step] = probe_values(p, 1);
        for (int t = 0; t < THREADS; t++)
            counts[step][t] = (uint64_t)(t + step) % 3;
    }
    struct m_address cell = probe_column(p, NULL, OPGEN_U32, 1, counts[0]);
    m_value address = m_add(p->k, cell.base, m_bits(OPGEN_U64, (uint64_t)cell.offset));
    m_count_release(p->k, address, m_u32(2));
    probe_expect(p, "the count before", m_count_exchange(p->k, address, m_u32(2)), counts[1]);
    probe_expect(p, "the count after", m_load_acquire(p->k, address), counts[2]);
    m_count_relaxed(p->k, address, m_u32(2));
    cell.cache = M_CACHE_RELAXED;
    probe_expect(p, "the count at last", m_load(p->k, OPGEN_U32, cell, M_ALWAYS), counts[0]);
}

// Each group of four threads adds to a word of shared memory, which the first of them set.
static void expect_ballots_and_sums(struct probe *p) {
    struct m_kernel *k = p->k;
    uint64_t *ballots = probe_values(p, 1), *eights = probe_values(p, 1),
             *sums = probe_values(p, 1);
    for (int t = 0; t < THREADS; t++) {
        ballots[t] = 0x11111111;
        eights[t] = 8;
        sums[t] = (uint64_t)t / 4 * 16 + 6 + 100;
    }
    m_value leads = m_eq(k, m_and(k, p->thread, m_u32(3)), m_u32(0)), ballot = m_ballot(k, leads);
    probe_expect(p, "a ballot", ballot, ballots);
    probe_expect(p, "its votes", m_population_count(k, ballot), eights);
    m_value group = m_and(k, m_special(k, M_THREAD_ID), m_u32(~3U));
    struct m_address word = {.space = M_SHARED, .base = m_add(k, m_shared_base(k), group)};
    m_barrier(k);
    m_atomic_exchange(k, word, m_u32(100), leads);
    m_barrier(k);
    m_atomic_add(k, word, p->thread, M_ALWAYS);
    m_barrier(k);
    probe_expect(p, "a shared sum", m_load(k, OPGEN_U32, word, M_ALWAYS), sums);
    m_barrier(k);
    word.base = m_add(k, word.base, group);
    m_store(k, OPGEN_U64, m_bits(OPGEN_U64, 0), word, leads);
    m_barrier(k);
    m_atomic_claim(k, word, m_bits(OPGEN_U64, UINT64_C(8) << 32), leads);
    m_barrier(k);
    m_atomic_claim(k, word, m_bits(OPGEN_U64, 1), M_ALWAYS);
    m_value mark = m_atomic_claim(k, word, m_bits(OPGEN_U64, 2), M_ALWAYS);
    probe_expect(p, "the first claim", m_cast(k, OPGEN_U32, m_shr(k, mark, m_u32(32))), eights);
    struct m_address own = probe_column(p, NULL, OPGEN_U32, 1, eights);
    probe_expect(p, "the word before", m_atomic_add(k, own, m_u32(0), M_ALWAYS), eights);
}

// To the nearest 64th, which tells them apart: the math tests measure their errors.
static void expect_approximations(struct probe *p) {
    static const struct {
        enum og_operator op;
        double of_4;
    } cases[] = {
        {OG_APPROX_EXP2, 16}, {OG_APPROX_LOG2, 2}, {OG_APPROX_RCP, 0.25}, {OG_APPROX_RSQRT, 0.5}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        uint64_t *fours = probe_values(p, 1), *expected = probe_values(p, 1);
        for (int t = 0; t < THREADS; t++) {
            fours[t] = og_bits_from_double(OPGEN_F32, 4);
            expected[t] = og_bits_from_double(OPGEN_F32, cases[i].of_4 * 64);
        }
        m_value result = m_unary(p->k, cases[i].op, probe_input(p, OPGEN_F32, fours));
        result = m_unary(p->k, OG_ROUND, m_mul(p->k, result, m_number(OPGEN_F32, 64)));
        probe_expect(p, og_operator_name(cases[i].op), result, expected);
    }
}

struct probe *threads_probe(struct arena *arena, int arch) {
    struct probe *p = probe_new(arena, "threads", arch, THREADS);
    p->shared_bytes = PROBE_BLOCK * 64;
    m_await_previous_kernel(p->k);
    m_release_next_kernel(p->k, M_ALWAYS);
    m_comment(p->k, "a comment stays text:\nret; \xc3\xa9");
    for (opgen_type type = OPGEN_F16; (int)type < OG_TYPE_END; type++)
        if (type == og_type_wide(type))
            expect_shuffles(p, type);
    expect_votes(p);
    for (int count = 1; count <= 4; count *= 2) {
        expect_exchange(p, count, false);
        expect_exchange(p, count, arch >= 80);
    }
    expect_long_vector(p, OPGEN_F32);
    expect_long_vector(p, OPGEN_I64);
    expect_counters(p);
    expect_ballots_and_sums(p);
    expect_approximations(p);
    return p;
}
