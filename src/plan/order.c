// Plans rankings and cutoffs: picks among their stages by the lengths and the number of the rows.
#include "abi/order.h"
#include "abi/error.h"
#include "plan/planner.h"

enum {
    ORDER_BLOCK = 128,     // where a row takes fewer threads
    SHORT_SORT = 1024,     // a network sorts this many faster than a select could thin them out
    LEAST_GATHERED = 1024, // room that lets most selects stop after one phase
    // With so many rows for each multiprocessor, less room saves more in the sort than it risks.
    BUSY_ROWS = 8,
    BUSY_GATHERED = 256,
    COUNT_BLOCKS = 4, // on a multiprocessor
    UNSCANNED_MEMBERS = 16,
    SELECT_TEAM_BLOCK = 512,
    LEAST_STORE_WIDTH = 8, // places, which fill a sector
    SPARE_BIN_BYTES = 4,
    // A block counts this many elements in the time that a team's further launches take.
    ELEMENTS_PER_TEAM_LAUNCHES = 32768,
    // With enough rows to fill the device, a lane keeps the few of up to this many elements.
    FEW_LANE_ELEMENTS = 64,
    FEW_ROW_ELEMENTS = 2048,
    // The device makes this many in the time that a radix sort's launches take.
    MOST_COMPARISONS = 1 << 25,
};

struct og_ordering {
    struct og_planning *planning;
    struct og_nest *nest;
    const struct og_order *order;
    const struct og_device *device;
    int64_t rows, length, kept;
    // The pairs that the last stage left, and how many each row has room for.
    int64_t ranks, tags, gathered, capacity;
    uint64_t draws;
};

static int bits_below(int64_t count) {
    return __builtin_ctzll((uint64_t)og_power_above(count));
}

// The planner's own choice, or under testing any from `least` to `most`.
static int64_t varied(struct og_ordering *o, int64_t choice, int64_t least, int64_t most) {
    if (!o->device->variety)
        return choice;
    uint64_t x = (o->device->variety + ++o->draws * 0x9e3779b97f4a7c15U) * 0xbf58476d1ce4e5b9U;
    return least +
           (int64_t)(((x ^ x >> 29) * 0x94d049bb133111ebU >> 32) % (uint64_t)(most - least + 1));
}

static int64_t varied_power(struct og_ordering *o, int64_t choice, int64_t least, int64_t most) {
    return (int64_t)1 << varied(o, bits_below(choice), bits_below(least), bits_below(most));
}

// The largest block of a stage, a power of two, whose threads each have that much shared memory.
static int64_t largest_order_block(const struct og_ordering *o, int stage, int64_t thread_bytes) {
    const struct og_variant *variant = og_find_stage(o->nest->space->kernel, stage);
    int64_t most = og_min(OG_MAX_BLOCK, o->device->threads_per_multiprocessor);
    most = og_min(most, (o->device->shared_per_block - OG_ORDER_SCRATCH - SPARE_BIN_BYTES) /
                            thread_bytes);
    most =
        og_min(most, o->device->registers_per_multiprocessor / (variant ? variant->registers : 1));
    return og_max(og_power_above(most + 1) / 2, OG_WARP);
}

static union og_tiling order_tiling(const struct og_ordering *o) {
    return (union og_tiling){{.tiles = o->rows,
                              .length = o->length,
                              .kept = o->kept,
                              .capacity = o->capacity,
                              .reads_pairs = o->ranks != 0,
                              .source_ranks = o->ranks,
                              .source_tags = o->tags,
                              .gathered = o->gathered}};
}

static void reserve_pairs(const struct og_ordering *o, int64_t *ranks, int64_t *tags) {
    *ranks = og_reserve_workspace(o->planning, o->rows * o->capacity * og_rank_bytes(o->order));
    *tags = og_reserve_workspace(o->planning, o->rows * o->capacity * 4);
}

// Gives each member of a team a whole number of chunks, and none an empty share.
static void share_row(union og_tiling *t, int64_t team, int64_t chunk) {
    t->chunks = og_divide_up(og_divide_up(t->length, chunk), team);
    t->share = t->chunks * chunk;
    t->team = og_divide_up(t->length, t->share);
}

// ---- Rows within a block

static opgen_status launch_whole_rows(struct og_ordering *o, int stage, int64_t lanes) {
    union og_tiling t = order_tiling(o);
    int64_t block = og_max(lanes, o->ranks ? OG_WARP : ORDER_BLOCK), bytes = 0;
    if (stage == OG_SORT_STAGE) {
        block = og_min(block, largest_order_block(o, stage, og_network_bytes(o->order)));
        bytes = block * og_network_bytes(o->order);
    }
    t.lanes = o->ranks ? block : lanes;
    t.rows = block / t.lanes;
    t.width = og_max(t.lanes, og_min(og_power_above(o->kept), LEAST_STORE_WIDTH));
    t.position_bits = bits_below(o->length);
    t.tiles = og_divide_up(o->rows, t.rows);
    t.chunks = stage == OG_FEW_STAGE ? og_divide_up(o->length, lanes * OG_NETWORK_ITEMS)
                                     : bits_below(2 * lanes);
    return og_launch_stage(o->planning, o->nest, stage, t, block, bytes);
}

static int64_t lanes_for(const struct og_ordering *o, int items) {
    return og_power_above(og_divide_up(o->length, items));
}

static int64_t longest_network(const struct og_ordering *o) {
    return largest_order_block(o, OG_SORT_STAGE, og_network_bytes(o->order)) * OG_NETWORK_ITEMS;
}

// Fewer lanes merge less often, but leave more of the device idle.
static opgen_status plan_few(struct og_ordering *o) {
    int64_t threads =
        (int64_t)o->device->multiprocessors * o->device->threads_per_multiprocessor / 2;
    int64_t lanes = og_max(lanes_for(o, FEW_LANE_ELEMENTS), og_power_above(threads / o->rows) / 2);
    lanes = og_min(og_max(lanes, 2), og_min(lanes_for(o, OG_NETWORK_ITEMS), OG_WARP));
    return launch_whole_rows(o, OG_FEW_STAGE, varied_power(o, lanes, 1, OG_WARP));
}

// ---- The radix select

static int64_t select_team(const struct og_ordering *o, int64_t block) {
    if (o->length < ELEMENTS_PER_TEAM_LAUNCHES || o->rows * 2 > o->device->multiprocessors)
        return 1;
    return o->device->multiprocessors * (OG_MAX_BLOCK / block) / o->rows;
}

// At most. A range of positions has no more ties than it is wide.
static int64_t select_phases(const struct og_ordering *o, const union og_tiling *t) {
    int64_t phases =
        og_divide_up(o->order->rank_bits, t->digit_bits) + (o->order->weight_words > 1);
    for (int64_t bits = t->position_bits;
         bits > 0 && o->kept - 1 + ((int64_t)1 << bits) > o->capacity; bits -= t->digit_bits)
        phases++;
    return phases;
}

static opgen_status plan_select(struct og_ordering *o) {
    int items = og_order_items(o->order);
    int64_t thread_bytes = (int64_t)OG_THREAD_BINS * 4 * o->order->weight_words;
    int64_t most = largest_order_block(o, OG_SELECT_STAGE, thread_bytes);
    int64_t block = og_min(most, SELECT_TEAM_BLOCK), team = select_team(o, block);
    if (team == 1)
        block = og_min(
            most, og_max(lanes_for(o, o->rows > o->device->multiprocessors ? 2 * items : items),
                         2 * (int64_t)OG_WARP));
    block = varied_power(o, block, OG_WARP, 2 * (int64_t)OG_WARP);
    union og_tiling t = order_tiling(o);
    share_row(&t, varied(o, team, 1, o->rows < INT32_MAX / 32 ? 6 : 1),
              o->device->variety ? OG_WARP : block * (o->order->weight_words > 1 ? OG_RUN : items));
    t.chunks = og_divide_up(t.share, block * items);
    t.digit_bits = bits_below(block * OG_THREAD_BINS);
    // Each weight then loses less than the target's last place, divided by their number.
    t.fraction_bits = o->order->weight_words > 2 ? og_min(53 + bits_below(o->length), 92)
                                                 : 24 + bits_below(o->length);
    if (o->capacity) {
        reserve_pairs(o, &t.target_ranks, &t.target_tags);
        t.gathered = o->gathered = og_reserve_workspace(o->planning, o->rows * OG_GATHERED_PITCH);
        t.position_bits = bits_below(o->length);
        o->ranks = t.target_ranks;
        o->tags = t.target_tags;
    }
    t.first_phase = t.last_phase = t.team == 1;
    if (t.team > 1) {
        int64_t phases = select_phases(o, &t);
        t.partials = og_reserve_workspace(o->planning, o->rows * phases * 2 * block * thread_bytes);
        t.states = og_reserve_workspace(o->planning, o->rows * t.team * OG_SELECT_STATE_BYTES);
        t.last_phase = phases + 1;
    }
    for (; t.first_phase <= t.last_phase; t.first_phase++)
        OG_TRY(og_launch_stage(o->planning, o->nest, OG_SELECT_STAGE, t, block,
                               OG_ORDER_SCRATCH + block * thread_bytes + SPARE_BIN_BYTES));
    return OPGEN_OK;
}

// ---- The radix sort

static opgen_status launch_radix_pass(const struct og_ordering *o, const union og_tiling *t) {
    int64_t pair_bytes =
        (int64_t)og_order_items(o->order) * OG_RADIX * (og_rank_bytes(o->order) + 4);
    OG_TRY(
        og_launch_stage(o->planning, o->nest, OG_COUNT_STAGE, *t, OG_RADIX, (int64_t)OG_RADIX * 4));
    union og_tiling digits = *t, tiles = *t;
    digits.team = OG_RADIX;
    digits.chunks = tiles.chunks = 1;
    if (t->scans_counts)
        OG_TRY(og_launch_stage(o->planning, o->nest, OG_SCAN_STAGE, digits,
                               og_round_up(t->team, OG_WARP), OG_ORDER_SCRATCH));
    tiles.team = t->places;
    tiles.share = t->share / t->chunks;
    return og_launch_stage(o->planning, o->nest, OG_SCATTER_STAGE, tiles, OG_RADIX,
                           OG_PAIRS_AT + pair_bytes);
}

static int sorted_rank_bits(const struct og_ordering *o) {
    int64_t bins = og_size_of(o->planning, o->order->bins);
    if (!o->order->bins || bins < 0 || bins > UINT32_MAX)
        return o->order->rank_bits;
    return (int)og_min(o->order->rank_bits, og_max(bits_below(bins + 1), 1));
}

static opgen_status plan_radix_sort(struct og_ordering *o) {
    int64_t tag_passes =
        o->ranks ? og_divide_up(bits_below(o->nest->counts[OG_LOOP_TABLE]), OG_RADIX_BITS) : 0;
    int64_t passes = tag_passes + og_divide_up(sorted_rank_bits(o), OG_RADIX_BITS);
    o->capacity = o->length;
    union og_tiling t = order_tiling(o);
    int64_t team =
        og_min((int64_t)o->device->multiprocessors * COUNT_BLOCKS / o->rows, OG_MAX_BLOCK);
    int64_t tile = (int64_t)og_order_items(o->order) * OG_RADIX;
    share_row(&t, varied(o, og_max(team, 1), 1, 3), tile);
    t.members = t.team;
    t.group = t.chunks;
    t.places = og_divide_up(o->length, tile);
    t.scans_counts = varied(o, t.team > UNSCANNED_MEMBERS, 0, o->rows < OG_WARP);
    t.partials = og_reserve_workspace(o->planning, o->rows * t.team * OG_RADIX * 4);
    t.tile_counts = og_reserve_workspace(o->planning, o->rows * t.places * OG_RADIX * 4);
    t.totals = og_reserve_workspace(o->planning, t.scans_counts * o->rows * OG_RADIX * 4);
    for (int64_t pass = 0; pass < passes; pass++) {
        t.sorts_tags = pass < tag_passes;
        t.digit_shift =
            t.sorts_tags ? 1 + pass * OG_RADIX_BITS : (pass - tag_passes) * OG_RADIX_BITS;
        t.writes_pairs = pass + 1 < passes;
        t.kept = t.writes_pairs ? o->length : o->kept;
        if (t.writes_pairs && !t.target_ranks)
            reserve_pairs(o, &t.target_ranks, &t.target_tags);
        OG_TRY(launch_radix_pass(o, &t));
        union og_tiling before = t;
        t.reads_pairs = true;
        t.source_ranks = before.target_ranks;
        t.source_tags = before.target_tags;
        t.target_ranks = before.source_ranks;
        t.target_tags = before.source_tags;
    }
    return OPGEN_OK;
}

// ---- The choice

// A radix sort wastes most of its tile on a row that one warp can compare.
static opgen_status plan_keys_of_bins(struct og_ordering *o) {
    int64_t block = og_round_up(og_divide_up(o->length, OG_NETWORK_ITEMS), OG_WARP);
    int64_t team = og_divide_up(o->length, OG_WARP);
    if (block > largest_order_block(o, OG_COMPARE_STAGE, 1) || o->rows * team > INT32_MAX ||
        !varied(o, block == OG_WARP || o->rows * o->length * o->length <= MOST_COMPARISONS, 0, 1))
        return plan_radix_sort(o);
    union og_tiling t = order_tiling(o);
    share_row(&t, team, OG_WARP);
    return og_launch_stage(o->planning, o->nest, OG_COMPARE_STAGE, t, block, (int64_t)OG_WARP * 4);
}

static opgen_status plan_ranking(struct og_ordering *o) {
    int64_t longest = longest_network(o);
    bool can_select = og_find_stage(o->nest->space->kernel, OG_SELECT_STAGE);
    bool is_few = o->length <= FEW_ROW_ELEMENTS && o->length > 2 * (int64_t)OG_NETWORK_ITEMS;
    if (can_select && o->kept <= OG_NETWORK_ITEMS && varied(o, is_few, -1, 1) > 0)
        return plan_few(o);
    bool by_digits = varied(o, 0, -2, 1) > 0;
    if (can_select && varied(o, o->length > SHORT_SORT && o->kept <= o->length / 4, 0, 1)) {
        int64_t least = LEAST_GATHERED;
        if (o->rows > BUSY_ROWS * o->device->multiprocessors)
            least = og_min(least, og_max(og_power_above(4 * o->kept), BUSY_GATHERED));
        int64_t room = og_max(og_power_above(2 * o->kept), least);
        room = og_min(og_min(room, longest), og_power_above(o->length / 2));
        room = varied(o, room, o->kept, 2 * o->kept);
        o->capacity = by_digits || room < o->kept || room > longest ? o->kept : room;
        OG_TRY(plan_select(o));
        o->length = o->capacity;
    }
    if (by_digits || o->length > longest)
        return plan_radix_sort(o);
    return launch_whole_rows(o, OG_SORT_STAGE, lanes_for(o, OG_NETWORK_ITEMS));
}

opgen_status og_plan_order(struct og_planning *planning, struct og_nest *nest) {
    const struct og_kernel *kernel = nest->space->kernel;
    struct og_ordering o = {planning,
                            nest,
                            &kernel->order,
                            planning->device,
                            .rows = nest->counts[OG_ROW_TABLE],
                            .length = nest->counts[OG_LOOP_TABLE],
                            .kept = og_size_of(planning, kernel->order.into)};
    og_reserve_temporaries(planning, kernel);
    if (o.rows < 1 || o.kept < 1 || !o.order->rank_bits || !o.order->weight_words)
        return OPGEN_OK;
    if (kernel->family == OG_RANKING) // A requirement refuses a call that keeps too many.
        return o.kept > o.length ? OPGEN_OK
                                 : (o.order->bins ? plan_keys_of_bins : plan_ranking)(&o);
    // No output holds a cutoff of no values, but a kernel that has other work may still read it.
    int64_t lanes = lanes_for(&o, og_order_items(o.order));
    if (lanes > OG_WARP || (o.length && varied(&o, 0, 0, 1)))
        return plan_select(&o);
    return launch_whole_rows(&o, OG_BISECT_STAGE, lanes);
}
