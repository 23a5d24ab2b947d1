// Liveness over the graph of blocks. Only the reads of a needed instruction count, so one fixed
// point also finds all dead code, even a counter that feeds nothing but itself. A guarded write may
// not happen, and so does not end the life of what the register held.
//
// Each register has a bit. Those that are live across a block's edge come first, and only they have
// room in the sets that are kept for each block.
#include "machine/passes.h"

#include <string.h>

enum { SET_BITS = 64 };

struct analysis {
    struct m_kernel *k;
    int *bit_of, *register_at;
    int words;                     // in a block's set
    uint64_t *live_in;             // `words` for each block
    uint64_t *live;                // at the current point, with a bit for every register
    int live_count[M_CLASS_COUNT]; // at the current point, without the free ones
    struct m_liveness result;
};

// ---- Numbering the bits

enum { CROSSES = -1 };

// `home` holds 1 + the one block in which each register is written and then read, or CROSSES.
static void find_homes(const struct m_kernel *k, int block, int *home) {
    for (int i = k->blocks.items[block].first; i < k->blocks.items[block].end; i++) {
        const struct m_instruction *instruction = &k->code.items[i];
        if (home[instruction->guard] != block + 1)
            home[instruction->guard] = CROSSES;
        for (int j = instruction->operand_count; j-- > 0;) {
            m_operand operand = instruction->operands[j];
            if (!m_is_register(operand) || home[operand] == block + 1)
                continue;
            bool starts = !home[operand] && j < instruction->result_count && !instruction->guard;
            home[operand] = starts ? block + 1 : CROSSES;
        }
    }
}

static void number_bits(struct analysis *a) {
    const struct m_kernel *k = a->k;
    int *home = a->bit_of = ARENA_ARRAY(k->arena, int, k->registers.count);
    for (int block = 0; block < k->blocks.count; block++)
        find_homes(k, block, home);
    int crossing = 0;
    for (int r = 1; r < k->registers.count; r++)
        crossing += home[r] == CROSSES;
    a->words = crossing / SET_BITS + 1;
    a->register_at = ARENA_ARRAY(k->arena, int, crossing);
    int next_crossing = 0, next_local = a->words * SET_BITS;
    for (int r = 1; r < k->registers.count; r++) {
        if (home[r] == CROSSES)
            a->register_at[next_crossing] = r;
        a->bit_of[r] = home[r] == CROSSES ? next_crossing++ : next_local++;
    }
    a->live = ARENA_ARRAY(k->arena, uint64_t, next_local / SET_BITS + 1);
    a->live_in = arena_alloc(k->arena, (size_t)k->blocks.count * (size_t)a->words, sizeof *a->live);
}

// ---- The fixed point

static uint64_t *word_of(const struct analysis *a, m_operand r) {
    return &a->live[(unsigned)a->bit_of[r] / SET_BITS];
}

static uint64_t mask_of(const struct analysis *a, m_operand r) {
    return UINT64_C(1) << (unsigned)a->bit_of[r] % SET_BITS;
}

static bool is_live(const struct analysis *a, m_operand r) {
    return *word_of(a, r) & mask_of(a, r);
}

static uint64_t *live_in(const struct analysis *a, int block) {
    return a->live_in + (size_t)block * (size_t)a->words;
}

static void start_at_end_of(struct analysis *a, int block) {
    int successors[2];
    memset(a->live, 0, (size_t)a->words * sizeof *a->live);
    for (int i = m_successors(a->k, block, successors); i-- > 0;)
        for (int word = 0; word < a->words; word++)
            a->live[word] |= live_in(a, successors[i])[word];
}

static bool is_needed(const struct analysis *a, const struct m_instruction *instruction) {
    for (int j = 0; j < instruction->result_count; j++)
        if (is_live(a, instruction->operands[j]))
            return true;
    enum m_effect effect = m_opcodes[instruction->opcode].effect;
    return effect == M_ACTS || effect == M_NOTE;
}

static void step_back(struct analysis *a, const struct m_instruction *instruction) {
    const m_operand *operands = instruction->operands;
    if (instruction->guard)
        *word_of(a, instruction->guard) |= mask_of(a, instruction->guard);
    else
        for (int j = 0; j < instruction->result_count; j++)
            *word_of(a, operands[j]) &= ~mask_of(a, operands[j]);
    for (int j = instruction->result_count; j < instruction->operand_count; j++)
        if (m_is_register(operands[j]))
            *word_of(a, operands[j]) |= mask_of(a, operands[j]);
}

// Whether the block's set has grown.
static bool update(struct analysis *a, int block) {
    const struct m_block *range = &a->k->blocks.items[block];
    start_at_end_of(a, block);
    for (int i = range->end; i-- > range->first;)
        if (is_needed(a, &a->k->code.items[i]))
            step_back(a, &a->k->code.items[i]);
    size_t bytes = (size_t)a->words * sizeof *a->live;
    if (memcmp(live_in(a, block), a->live, bytes) == 0)
        return false;
    memcpy(live_in(a, block), a->live, bytes);
    return true;
}

// A block is visited again only if a successor's set has grown since its last visit.
static void solve(struct analysis *a) {
    const struct m_kernel *k = a->k;
    int *visited = ARENA_ARRAY(k->arena, int, k->blocks.count);
    int *grown = ARENA_ARRAY(k->arena, int, k->blocks.count);
    for (int now = 0, before = -1; now != before;) {
        before = now;
        for (int block = k->blocks.count; block-- > 0;) {
            int successors[2];
            bool stale = !visited[block];
            for (int i = m_successors(k, block, successors); i-- > 0;)
                stale |= grown[successors[i]] >= visited[block];
            if (!stale)
                continue;
            visited[block] = ++now;
            if (update(a, block))
                grown[block] = now;
        }
    }
}

// ---- Removing and measuring

static void count(struct analysis *a, m_operand r, int change) {
    const struct m_register *facts = &a->k->registers.items[r];
    if (!facts->is_free)
        a->live_count[facts->class] += change;
}

// A thread has seven predicates, and ptxas needs one for carries. It keeps the rest in registers.
static int pressure(const struct analysis *a) {
    enum { PREDICATES_AT_HAND = 6 };
    const int *live = a->live_count;
    int displaced = live[M_PREDICATE] - PREDICATES_AT_HAND;
    return live[M_HALF] + live[M_WORD] + 2 * live[M_DOUBLE_WORD] + (displaced > 0 ? displaced : 0);
}

// Positions come in falling order.
static void touch(struct analysis *a, m_operand r, int position) {
    struct m_interval *interval = &a->result.intervals[r];
    if (!interval->end)
        interval->end = position;
    interval->start = position;
}

// Also counts what is live.
static void touch_live(struct analysis *a, int position) {
    memset(a->live_count, 0, sizeof a->live_count);
    for (int word = 0; word < a->words; word++) {
        for (uint64_t bits = a->live[word]; bits; bits &= bits - 1) {
            m_operand r = a->register_at[word * SET_BITS + __builtin_ctzll(bits)];
            touch(a, r, position);
            count(a, r, 1);
        }
    }
}

static void set_live(struct analysis *a, m_operand r, bool live) {
    if (is_live(a, r) == live)
        return;
    *word_of(a, r) ^= mask_of(a, r);
    count(a, r, live ? 1 : -1);
}

static void measure(struct analysis *a, const struct m_instruction *instruction, int index) {
    const m_operand *operands = instruction->operands;
    bool was_live[M_MAX_OPERANDS] = {0};
    for (int j = 0; j < instruction->result_count; j++) {
        touch(a, operands[j], m_write_position(index));
        was_live[j] = is_live(a, operands[j]);
        set_live(a, operands[j], true); // even an unused result takes a register
    }
    if (pressure(a) > a->result.pressure)
        a->result.pressure = pressure(a);
    for (int j = 0; j < instruction->result_count; j++)
        set_live(a, operands[j], instruction->guard && was_live[j]);
    for (int j = instruction->result_count; j <= instruction->operand_count; j++) {
        m_operand read = j < instruction->operand_count ? operands[j] : instruction->guard;
        if (m_is_register(read)) {
            touch(a, read, m_read_position(index));
            set_live(a, read, true);
        }
    }
}

static void sweep(struct analysis *a, int block) {
    const struct m_block *range = &a->k->blocks.items[block];
    if (range->first == range->end)
        return;
    start_at_end_of(a, block);
    touch_live(a, m_write_position(range->end - 1));
    for (int i = range->end; i-- > range->first;) {
        struct m_instruction *instruction = &a->k->code.items[i];
        if (is_needed(a, instruction))
            measure(a, instruction, i);
        else
            instruction->opcode = MI_NONE;
    }
    touch_live(a, m_read_position(range->first));
}

static void reject_unwritten(struct analysis *a) {
    for (int word = 0; word < a->words; word++)
        if (live_in(a, 0)[word] && !a->k->unwritten)
            a->k->unwritten =
                a->register_at[word * SET_BITS + __builtin_ctzll(live_in(a, 0)[word])];
}

struct m_liveness m_analyse_liveness(struct m_kernel *k) {
    struct analysis a = {.k = k};
    a.result.intervals = ARENA_ARRAY(k->arena, struct m_interval, k->registers.count);
    number_bits(&a);
    solve(&a);
    reject_unwritten(&a);
    for (int block = k->blocks.count; block-- > 0;)
        sweep(&a, block);
    return a.result;
}
