// A radix select. Each *phase* makes a histogram of the weights in a range of ranks, and narrows
// the range to the bin in which their running sum reaches the target.
//
// A cutoff goes on until one rank is left. A ranking counts elements, and goes on into the
// positions of those that tie; but it stops as soon as the pairs up to the range's end fit the
// workspace, and gathers them there for a sort.
//
// A block that has a row to itself runs all the phases. A team takes a launch for each, in which
// its members add their histograms to one in the workspace. So no block waits for another. Launch 0
// clears those.
#include "emit/order.h"

enum {
    BINS = OG_THREAD_BINS,
    MOST_WORDS = 3,
    // In shared memory: the bin that holds the target, the sum before that, and its own.
    CHOSEN_BIN_AT = SUM_BEFORE_BYTES,
    BEFORE_AT = CHOSEN_BIN_AT + 16,
    OWN_AT = BEFORE_AT + 16,
    GATHERED_AT = OWN_AT + 16, // where a block that has a row to itself counts its pairs
};

// Where a cutoff's target is out of its weights' reach, its first or last key is found by counting.
enum mode { WEIGHING, COUNTING, FINISHED };

struct selection {
    struct emitter *e;
    int words, items;
    bool ranks; // it is a ranking's
    m_value scales[2];
    m_value backwards; // passes take turns, so that each starts with what the L2 cache still has
    // These variables pass from launch to launch. The range starts at a rank and a position, and is
    // `bits` wide, of which the lowest are the position's.
    m_value low, first_position, bits, mode;
    struct amount remaining;
    m_value bins[MOST_WORDS][BINS]; // the thread's own
};

static m_value position_bits(const struct selection *s) {
    return s->ranks ? TILING(s->e, position_bits) : m_u32(0);
}

static m_value all_bits(const struct selection *s) {
    return m_add(s->e->k, position_bits(s), m_u32((uint32_t)s->e->kernel.order.rank_bits));
}

static m_value less_or_zero(struct m_kernel *k, m_value a, m_value b) {
    return m_sub(k, m_max(k, a, b), b);
}

static m_value low_ones(struct m_kernel *k, opgen_type type, m_value count) {
    m_value spare = m_sub(k, m_u32((uint32_t)og_type_bits(type)), count);
    return m_select(k, is_zero(k, count), m_bits(type, 0),
                    m_shr(k, m_bits(type, og_type_mask(type)), spare));
}

// The range's last rank and position, less its first.
static struct pair span_of(const struct selection *s) {
    struct m_kernel *k = s->e->k;
    return (struct pair){low_ones(k, s->low.type, less_or_zero(k, s->bits, position_bits(s))),
                         low_ones(k, OPGEN_U32, m_min(k, s->bits, position_bits(s)))};
}

static m_value splits_ties(const struct selection *s) {
    return s->ranks ? m_le(s->e->k, s->bits, position_bits(s)) : m_bits(OPGEN_BOOL, 0);
}

// The bits of a rank, or of a position, that lie below this phase's digit.
static m_value digit_shift(const struct selection *s) {
    struct m_kernel *k = s->e->k;
    m_value bits = m_select(k, splits_ties(s), s->bits, m_sub(k, s->bits, position_bits(s)));
    return less_or_zero(k, bits, TILING(s->e, digit_bits));
}

// ---- Weights

static struct amount count_as_amount(const struct selection *s, m_value count) {
    struct amount amount = no_amount(s->words);
    amount.low = m_cast(s->e->k, amount.low.type, count);
    return amount;
}

// Two powers of two that take the target to `fraction_bits` bits. Their product may be no float.
static void find_scales(struct selection *s, m_value target) {
    struct m_kernel *k = s->e->k;
    opgen_type bits = target.type == OPGEN_F64 ? OPGEN_U64 : OPGEN_U32;
    m_value fraction = m_u32((uint32_t)og_float_fraction_bits(target.type));
    m_value exponent = m_shr(k, m_bitcast(k, bits, m_unary(k, OG_ABS, target)), fraction);
    m_value both =
        m_add(k, TILING(s->e, fraction_bits), m_u32(3 * (uint32_t)og_float_bias(target.type)));
    both = m_sub(k, m_cast(k, bits, both), exponent);
    m_value half = m_shr(k, both, m_u32(1));
    s->scales[0] = m_bitcast(k, target.type, m_shl(k, half, fraction));
    s->scales[1] = m_bitcast(k, target.type, m_shl(k, m_sub(k, both, half), fraction));
}

// One that is above every target is cut off there.
static struct amount fixed_point(const struct selection *s, m_value weight) {
    struct m_kernel *k = s->e->k;
    opgen_type type = weight.type;
    if (!og_type_is_float(type))
        return (struct amount){m_bitcast(k, OPGEN_U64, m_max(k, weight, m_bits(type, 0))),
                               M_ALWAYS};
    m_value most = m_number(type, type == OPGEN_F64 ? 0x1p93 : 0x1p62);
    m_value scaled = m_min(k, m_mul(k, m_mul(k, weight, s->scales[0]), s->scales[1]), most);
    if (type != OPGEN_F64)
        return (struct amount){m_cast(k, OPGEN_U64, scaled), M_ALWAYS};
    m_value high = m_cast(k, OPGEN_U32, m_mul(k, scaled, m_number(type, 0x1p-64)));
    m_value low = m_mad(k, m_cast(k, type, high), m_number(type, -0x1p64), scaled);
    return (struct amount){m_cast(k, OPGEN_U64, low), high};
}

static void set_target(struct selection *s) {
    struct emitter *e = s->e;
    struct m_kernel *k = e->k;
    m_value length = TILING(e, length), mode = m_u32(COUNTING);
    m_value target = s->ranks ? TILING(e, kept) : value_of(e, e->body->taken.items[THE_TARGET], 0);
    struct amount amount;
    if (s->words == 1) {
        target = m_min(k, m_max(k, target, m_bits(target.type, 1)), m_cast(k, target.type, length));
        amount = count_as_amount(s, target);
    } else {
        m_value is_met = m_le(k, target, m_bits(target.type, 0)),
                weighs = m_unary(k, OG_NOT, is_met);
        if (og_type_is_float(target.type)) {
            find_scales(s, target);
            weighs = m_and(k, weighs, m_lt(k, target, m_number(target.type, __builtin_inf())));
        }
        amount = select_amount(e, weighs, fixed_point(s, target),
                               count_as_amount(s, m_select(k, is_met, m_u32(1), length)));
        mode = m_select(k, weighs, m_u32(WEIGHING), mode);
    }
    s->remaining = amount_variables(e, amount);
    s->mode = m_variable(k, mode);
}

// ---- Histograms

static m_value bins_bytes(struct emitter *e) {
    return m_mul(e->k, m_special(e->k, M_BLOCK_SIZE), m_u32(BINS * 4));
}

// Each word of the bins has an array of its own.
static m_value own_bins(struct emitter *e, int word) {
    return m_mad(e->k, m_special(e->k, M_BLOCK_SIZE), m_u32((uint32_t)word), e->thread.id);
}

static struct m_address shared_bins(struct emitter *e, int word) {
    return in_shared(e, own_bins(e, word), BINS * 4, OG_ORDER_SCRATCH);
}

static struct amount bin_amount(const struct selection *s, int b) {
    m_value words[MOST_WORDS] = {s->bins[0][b], s->bins[1][b], s->bins[2][b]};
    return amount_of_words(s->e, words, s->words);
}

// A team adds each word up in 64 bits, and leaves the carries for later.
static struct m_address team_bins(const struct selection *s, m_value histogram, int word) {
    struct emitter *e = s->e;
    m_value number =
        m_mad(e->k, e->tile.row, m_sub(e->k, TILING(e, last_phase), m_u32(1)), histogram);
    m_value bytes = m_mul(e->k, bins_bytes(e), m_u32(2 * (uint32_t)s->words));
    return in_global(e, m_mad(e->k, number, bytes, TILING_ADDRESS(e, partials)), own_bins(e, word),
                     BINS * 8);
}

static void clear_team_bins(const struct selection *s, m_label done) {
    struct emitter *e = s->e;
    struct m_kernel *k = e->k;
    m_value histograms = m_sub(k, TILING(e, last_phase), m_u32(1));
    struct m_vector zeros = m_vector_variable(k, OPGEN_U64, BINS, 0);
    m_jump_unless(k, done, m_lt(k, e->thread.rank, histograms));
    struct loop loop = begin_loop(k, "clear", e->thread.rank);
    for (int w = 0; w < s->words; w++)
        m_store_vector(k, &zeros, team_bins(s, loop.counter, w), M_ALWAYS);
    end_loop(k, loop, TILING(e, team), histograms);
    m_jump(k, done, M_ALWAYS);
}

static void add_to_team_bins(const struct selection *s, m_value histogram) {
    struct m_kernel *k = s->e->k;
    for (int w = 0; w < s->words; w++) {
        struct m_address address = team_bins(s, histogram, w);
        for (int b = 0; b < BINS; b++, address.offset += 8)
            m_atomic_reduce(k, OG_ADD, address, m_cast(k, OPGEN_U64, s->bins[w][b]),
                            m_ne(k, s->bins[w][b], m_u32(0)));
    }
}

static void load_team_bins(const struct selection *s, m_value histogram) {
    struct m_kernel *k = s->e->k;
    struct m_vector sums[MOST_WORDS];
    for (int w = 0; w < s->words; w++) {
        sums[w] = m_vector_variable(k, OPGEN_U64, BINS, 0);
        m_load_vector(k, &sums[w], team_bins(s, histogram, w), M_ALWAYS);
    }
    for (int b = 0; b < BINS; b++) {
        m_value carry = m_bits(OPGEN_U64, 0);
        for (int w = 0; w < s->words; w++) {
            m_value sum = m_add(k, m_unpack(k, &sums[w], b), carry);
            carry = m_shr(k, sum, m_u32(32));
            sum = w + 1 < s->words ? sum : m_min(k, sum, m_bits(OPGEN_U64, UINT64_C(1) << 31));
            m_assign(k, s->bins[w][b], m_cast(k, OPGEN_U32, sum));
        }
    }
}

// ---- Passes over the member's elements

struct pass {
    struct loop chunks;
    m_label next;
    struct items items;
    m_value taken[2 * MAX_UNROLL], offsets[MAX_UNROLL]; // of the ranks, from `origin`
};

static void begin_pass(const struct selection *s, struct pass *pass, m_value origin) {
    struct emitter *e = s->e;
    struct m_kernel *k = e->k;
    m_value lanes = m_special(k, M_BLOCK_SIZE);
    pass->next = m_new_label(k, "passed");
    pass->chunks = begin_loop(k, "chunk", m_u32(0));
    m_value from_end = m_sub(k, m_sub(k, TILING(e, chunks), m_u32(1)), pass->chunks.counter);
    m_value start = m_mad(k, m_select(k, s->backwards, from_end, pass->chunks.counter),
                          m_mul(k, lanes, m_u32((uint32_t)s->items)), e->thread.begin);
    m_jump_unless(k, pass->next, m_lt(k, start, e->thread.end));
    pass->items = deal_items(e, s->items, start, e->thread.id, lanes);
    if (s->words > 1) // The threads of a large team have only one run each.
        pass->items.end = e->thread.end;
    take_values(e, 1U << THE_KEY | (s->words > 1 ? 1U << THE_WEIGHT : 0), &pass->items,
                pass->taken);
    for (int u = 0; u < s->items; u++)
        pass->offsets[u] = m_sub(k, rank_of(e, pass->taken[u]), origin);
}

static void end_pass(const struct selection *s, const struct pass *pass) {
    struct m_kernel *k = s->e->k;
    m_place(k, pass->next);
    end_loop(k, pass->chunks, m_u32(1), TILING(s->e, chunks));
    m_assign(k, s->backwards, m_unary(k, OG_NOT, s->backwards));
}

static m_value has_item(const struct selection *s, const struct pass *pass, int u) {
    return m_lt(s->e->k, place_of_item(s->e, &pass->items, u), s->e->thread.end);
}

// Gives the label that it jumps to if no offset of the run is up to `span`, as most are not.
static m_label skip_run(const struct selection *s, const struct pass *pass, int first,
                        m_value span) {
    struct m_kernel *k = s->e->k;
    m_value least = pass->offsets[first];
    for (int u = first + 1; u < first + OG_RUN; u++)
        least = m_min(k, least, pass->offsets[u]);
    m_label skipped = m_new_label(k, "skipped");
    m_jump_unless(k, skipped, m_and(k, m_le(k, least, span), has_item(s, pass, first)));
    return skipped;
}

// An element outside the range counts in a bin after the range's own, or in a spare one after them
// all. The target is reached before either, so this needs no test.
static void count_elements(const struct selection *s) {
    struct emitter *e = s->e;
    struct m_kernel *k = e->k;
    m_value shift = digit_shift(s), spare = m_mul(k, m_special(k, M_BLOCK_SIZE), m_u32(BINS));
    m_value bins[MAX_UNROLL] = {{0}};
    struct pass pass;
    begin_pass(s, &pass, s->low);
    for (int u = 0; u < s->items; u++) {
        m_value digit = m_shr(k, pass.offsets[u], shift);
        bins[u] =
            m_variable(k, m_cast(k, OPGEN_U32, m_min(k, digit, m_cast(k, digit.type, spare))));
    }
    if (s->ranks) {
        m_label counted = m_new_label(k, "by_rank");
        m_jump_unless(k, counted, splits_ties(s));
        for (int u = 0; u < s->items; u++) {
            m_value digit =
                m_shr(k, m_sub(k, place_of_item(e, &pass.items, u), s->first_position), shift);
            m_assign(k, bins[u],
                     m_select(k, is_zero(k, pass.offsets[u]), m_min(k, digit, spare), spare));
        }
        m_place(k, counted);
    }
    pad_items(e, &pass.items, e->thread.end, bins, spare);
    for (int u = 0; u < s->items; u++)
        m_atomic_add(k, in_shared(e, bins[u], 4, OG_ORDER_SCRATCH), m_u32(1), M_ALWAYS);
    end_pass(s, &pass);
}

static void weigh_elements(const struct selection *s) {
    struct emitter *e = s->e;
    struct m_kernel *k = e->k;
    m_value span = span_of(s).rank, shift = digit_shift(s), pitch = bins_bytes(e);
    m_value counts = m_eq(k, s->mode, m_u32(COUNTING));
    struct pass pass;
    begin_pass(s, &pass, s->low);
    for (int first = 0; first < s->items; first += OG_RUN) {
        m_label skipped = skip_run(s, &pass, first, span);
        for (int u = first; u < first + OG_RUN; u++) {
            m_label next = m_new_label(k, "outside");
            m_jump_unless(k, next, m_and(k, has_item(s, &pass, u), m_le(k, pass.offsets[u], span)));
            struct amount term =
                select_amount(e, counts, count_as_amount(s, m_u32(1)),
                              fixed_point(s, pass.taken[THE_WEIGHT * MAX_UNROLL + u]));
            m_value bin = m_cast(k, OPGEN_U32, m_shr(k, pass.offsets[u], shift));
            add_atomically(e, in_shared(e, bin, 4, OG_ORDER_SCRATCH), pitch, term);
            m_place(k, next);
        }
        m_place(k, skipped);
    }
    end_pass(s, &pass);
}

static void make_histogram(struct selection *s) {
    struct emitter *e = s->e;
    struct m_kernel *k = e->k;
    struct m_vector bins = m_vector_variable(k, OPGEN_U32, BINS, 0);
    for (int w = 0; w < s->words; w++)
        m_store_vector(k, &bins, shared_bins(e, w), M_ALWAYS);
    if (s->words == 1)
        m_store(k, OPGEN_U32, m_u32(0), shared_bins(e, 1), is_zero(k, e->thread.id));
    m_barrier(k);
    (s->words > 1 ? weigh_elements : count_elements)(s);
    m_barrier(k);
    for (int w = 0; w < s->words; w++) {
        m_load_vector(k, &bins, shared_bins(e, w), M_ALWAYS);
        for (int b = 0; b < BINS; b++)
            m_assign(k, s->bins[w][b], m_unpack(k, &bins, b));
    }
}

// ---- Narrowing

static struct m_address scratch_at(struct emitter *e, int offset) {
    return in_shared(e, m_u32(0), 0, offset);
}

// Leaves the chosen bin in shared memory. False if the weights fall short.
static m_value choose_bin(struct selection *s) {
    struct emitter *e = s->e;
    struct m_kernel *k = e->k;
    struct amount own = bin_amount(s, 0);
    for (int b = 1; b < BINS; b++)
        own = add_amounts(e, own, bin_amount(s, b));
    struct amount before = sum_before(e, own);
    m_value has_it = m_bits(OPGEN_BOOL, 0);
    for (int b = 0; b < BINS; b++) {
        own = bin_amount(s, b);
        struct amount after = add_amounts(e, before, own);
        m_value is_it = m_and(k, is_less_amount(e, before, s->remaining),
                              m_unary(k, OG_NOT, is_less_amount(e, after, s->remaining)));
        m_value bin = m_mad(k, e->thread.id, m_u32(BINS), m_u32((uint32_t)b));
        m_store(k, OPGEN_U32, bin, scratch_at(e, CHOSEN_BIN_AT), is_it);
        store_amount(e, before, scratch_at(e, BEFORE_AT), is_it);
        store_amount(e, own, scratch_at(e, OWN_AT), is_it);
        has_it = m_or(k, has_it, is_it);
        before = after;
    }
    return m_barrier_any(k, has_it);
}

// Jumps to `again` unless this was the last phase. Counts only fall short if the keys change under
// the kernel, and even then each phase takes away some bits.
static void narrow(struct selection *s, m_label again) {
    struct emitter *e = s->e;
    struct m_kernel *k = e->k;
    m_value is_reached = choose_bin(s);
    if (s->words > 1) {
        m_label reached = m_new_label(k, "reached");
        m_jump(k, reached, m_or(k, is_reached, m_eq(k, s->mode, m_u32(COUNTING))));
        m_assign(k, s->mode, m_u32(COUNTING));
        m_assign(k, s->low, m_bits(s->low.type, 0));
        m_assign(k, s->bits, all_bits(s));
        assign_amount(e, s->remaining, count_as_amount(s, TILING(e, length)));
        m_jump(k, again, M_ALWAYS);
        m_place(k, reached);
    }
    m_value bin = m_load(k, OPGEN_U32, scratch_at(e, CHOSEN_BIN_AT), is_reached);
    m_value shift = digit_shift(s), ties = splits_ties(s), none = m_u32(0);
    m_assign(
        k, s->low,
        m_add(k, s->low, m_shl(k, m_cast(k, s->low.type, m_select(k, ties, none, bin)), shift)));
    m_assign(k, s->first_position,
             m_add(k, s->first_position, m_select(k, ties, m_shl(k, bin, shift), none)));
    m_assign(k, s->bits, m_add(k, shift, m_select(k, ties, none, position_bits(s))));
    assign_amount(e, s->remaining,
                  subtract_amounts(e, s->remaining,
                                   load_amount(e, s->words, scratch_at(e, BEFORE_AT), is_reached)));
    m_value goes_on = m_ne(k, s->bits, none);
    if (s->ranks) {
        m_value own = m_load(k, OPGEN_U32, scratch_at(e, OWN_AT), is_reached);
        m_value found = m_add(k, m_sub(k, TILING(e, kept), s->remaining.low), own);
        goes_on = m_and(k, goes_on, m_lt(k, TILING(e, capacity), found));
    }
    m_jump(k, again, goes_on);
}

// ---- The whole

// The pairs arrive in any order, which the sort then hides.
static void gather_pairs(const struct selection *s, m_value is_alone) {
    struct emitter *e = s->e;
    struct m_kernel *k = e->k;
    struct pair span = span_of(s);
    struct pair row =
        locate_pairs(e, TILING_ADDRESS(e, target_ranks), TILING_ADDRESS(e, target_tags));
    m_value last = m_add(k, s->low, span.rank),
            last_position = m_add(k, s->first_position, span.tag);
    struct pass pass;
    begin_pass(s, &pass, m_bits(last.type, 0));
    for (int first = 0; first < s->items; first += OG_RUN) {
        m_label skipped = skip_run(s, &pass, first, last);
        m_value keeps[OG_RUN], before[OG_RUN + 1] = {m_u32(0)};
        for (int i = 0, u = first; i < OG_RUN; i++, u++) {
            m_value ties = m_and(k, m_eq(k, pass.offsets[u], last),
                                 m_le(k, place_of_item(e, &pass.items, u), last_position));
            keeps[i] =
                m_and(k, has_item(s, &pass, u), m_or(k, m_lt(k, pass.offsets[u], last), ties));
            before[i + 1] = m_add(k, before[i], m_cast(k, OPGEN_U32, keeps[i]));
        }
        m_value start =
            m_or(k, m_atomic_add(k, scratch_at(e, GATHERED_AT), before[OG_RUN], is_alone),
                 m_atomic_add(k, gathered_count(e), before[OG_RUN], m_unary(k, OG_NOT, is_alone)));
        for (int i = 0, u = first; i < OG_RUN; i++, u++) {
            struct pair pair = {pass.offsets[u],
                                tag_of(e, pass.taken[u], place_of_item(e, &pass.items, u))};
            m_value place = m_add(k, start, before[i]);
            store_pair(e, row, place, pair,
                       m_and(k, keeps[i], m_lt(k, place, TILING(e, capacity))));
        }
        m_place(k, skipped);
    }
    end_pass(s, &pass);
    m_barrier(k);
    m_value leads = m_and(k, is_alone, is_zero(k, e->thread.id));
    m_store(k, OPGEN_U32, m_load(k, OPGEN_U32, scratch_at(e, GATHERED_AT), leads),
            gathered_count(e), leads);
}

// A block's threads have passed a barrier between loading its state and storing it.
static void move_state(const struct selection *s, bool stores) {
    struct emitter *e = s->e;
    struct m_kernel *k = e->k;
    m_value fields[] = {s->low, s->remaining.low, s->ranks ? s->first_position : s->remaining.high,
                        s->bits, s->mode};
    struct m_address at =
        in_global(e, TILING_ADDRESS(e, states), m_special(k, M_BLOCK_ID), OG_SELECT_STATE_BYTES);
    for (int i = 0; i < COUNT_OF(fields); at.offset += i++ < 2 ? 8 : 4)
        if (fields[i].kind != M_NOTHING && stores)
            m_store(k, fields[i].type, fields[i], at, is_zero(k, e->thread.id));
        else if (fields[i].kind != M_NOTHING)
            m_assign(k, fields[i], m_load(k, fields[i].type, at, M_ALWAYS));
}

void emit_select_stage(struct emitter *e) {
    struct m_kernel *k = e->k;
    enter_team_row(e);
    struct selection s = {e, e->kernel.order.weight_words, og_order_items(&e->kernel.order),
                          .ranks = e->kernel.family == OG_RANKING};
    s.low = m_variable(k, m_bits(rank_type(e), 0));
    s.first_position = m_variable(k, m_u32(0));
    s.bits = m_variable(k, all_bits(&s));
    set_target(&s);
    for (int w = 0; w < s.words; w++)
        for (int b = 0; b < BINS; b++)
            s.bins[w][b] = m_variable(k, m_u32(0));
    m_value phase = TILING(e, first_phase), is_alone = m_eq(k, TILING(e, team), m_u32(1));
    m_value leads = is_zero(k, m_or(k, e->thread.id, e->thread.rank));
    m_label count = m_new_label(k, "count"), choose = m_new_label(k, "choose");
    m_label leave = m_new_label(k, "leave"), done = m_new_label(k, "done");
    m_label cleared = m_new_label(k, "cleared");
    m_jump_unless(k, cleared, is_zero(k, phase));
    clear_team_bins(&s, done);
    m_place(k, cleared);

    m_value has_bins = m_lt(k, m_u32(1), phase);
    s.backwards = m_variable(k, is_zero(k, m_and(k, phase, m_u32(1))));
    if (s.ranks) {
        m_store(k, OPGEN_U32, m_u32(0), scratch_at(e, GATHERED_AT), leads);
        m_store(k, OPGEN_U32, m_u32(0), gathered_count(e),
                m_and(k, leads, m_eq(k, phase, m_u32(1))));
    }
    m_jump_unless(k, count, has_bins);
    move_state(&s, false);
    m_jump(k, done, m_eq(k, s.mode, m_u32(FINISHED)));
    load_team_bins(&s, m_sub(k, phase, m_u32(2)));
    m_jump(k, choose, M_ALWAYS);

    m_place(k, count);
    make_histogram(&s);
    m_jump(k, choose, is_alone);
    m_jump_unless(k, done, m_lt(k, phase, TILING(e, last_phase)));
    add_to_team_bins(&s, m_sub(k, phase, m_u32(1)));
    m_jump(k, leave, M_ALWAYS);
    m_place(k, choose);
    narrow(&s, count);

    if (s.ranks)
        gather_pairs(&s, is_alone);
    else
        store_ranked(e, m_u32(0), (struct pair){s.low, m_u32(0)}, leads);
    m_jump(k, done, is_alone);
    m_assign(k, s.mode, m_u32(FINISHED));
    m_place(k, leave);
    move_state(&s, true);
    m_place(k, done);
}
