// The bytes of a kernel's one parameter: the tiling, the operands, the facts, then the tables.
// Stored files depend on all of it, so a change here needs a new OG_MANIFEST_VERSION.
#ifndef OPGEN_ABI_PARAMS_H
#define OPGEN_ABI_PARAMS_H

#include "abi/kernel.h"

// n / divisor is (mul_high(n, multiplier) + n) >> shift, exactly, for n below 2^31.
struct og_divider {
    uint32_t divisor, multiplier, shift;
};

// A table turns a flat index into each operand's offset.
enum og_table {
    OG_ROW_TABLE,
    OG_COLUMN_TABLE,
    OG_LOOP_TABLE,
    OG_TABLE_COUNT,
};

struct og_tiling {
    uint64_t tiles;
    uint64_t counts[OG_TABLE_COUNT]; // of rows, of packs across columns, of packs in the loop
    // Member r of a team starts at index r * share. Its threads go `stride` further for each index
    // of a chunk, and `advance` further for each chunk.
    uint64_t share, stride, advance, chunks;
    uint64_t counters, partials; // addresses in the workspace
    uint32_t dims[OG_TABLE_COUNT];
    uint32_t team, teams;
    struct og_divider block_split; // by `team` for inner kernels, `teams` for outer ones
    struct og_divider lanes;       // threads that combine a row
    struct og_divider rows;        // in a tile
    uint32_t depth;                // threads along the loop
    uint32_t warp_span;            // the warps of a row, rounded up to a power of two
    // Spaced kernels: the length of a segment, and of the dimension that is cut into them.
    struct og_divider segment;
    uint32_t cut_extent;
    // Ways to keep the memory busy, which never change a result.
    uint32_t lookahead; // the chunks by which a prefetch into the L2 cache leads; `chunks` for none
    uint32_t early_chunks; // of the next tile, prefetched before the last round is combined
    uint32_t stagger;      // nanoseconds by which each team starts later than the one before
    uint32_t last_wave;    // the first of its blocks, which let the next kernel start to launch
    // Outer kernels: column c of a tile belongs to row c / fold % rows.
    struct og_divider width; // threads across columns
    struct og_divider fold;
    uint32_t turn_threads; // that hand over their partial results at once
    uint32_t entries;      // of those results, for each row
    // Shared memory. Each warp has `warp_bytes` at `resident_at` for its first `resident_chunks`.
    uint32_t spread_at, exchange_at, resident_at, warp_bytes, resident_chunks;
    // The passes that this launch makes: all, or one where blocks may not wait for each other.
    uint32_t first_phase, last_phase;

    // ---- Format 1 stops here.
    uint64_t loose;          // the inputs that are not whole packs: loose, repeated or absent
    uint32_t fetched_chunks; // the resident ones that arrive by asynchronous copy: all or none
    // Trimmed runs. An operand's address is that of element `lead_in`, and a pack starts at the
    // last element up to there at which the leader's address has none of the bits of `phase_mask`.
    uint32_t lead_in, phase_mask;
    uint32_t run_packs, run_body;  // the packs of a run, and their elements
    struct og_divider ends;        // of a run
    uint32_t end_count, end_share; // of a row, and of a member
    // A team meets `stages` times in a round, with `places` for its results, which `team_lanes` of
    // a row's lanes merge.
    uint32_t stages, places, team_lanes;
    struct og_divider group; // of the members that meet first
};

struct og_operand_slot {
    uint64_t address; // 0 for a tensor that was left out
    int64_t step;     // bytes from one element of a pack, or from one block's sums, to the next
    int64_t spacing;  // bytes from one segment to the next
    int64_t scale;    // bytes in a unit of the loop table's strides; it fits 32 bits
};

// The first entry of a table is the outermost dimension, which needs no division; the others
// follow from the innermost outwards. Each has a stride for each of the table's operands.
struct og_table_entry {
    struct og_divider extent; // a general variant has a uint64_t here
    uint32_t cut_stride;      // how far it moves along the dimension that is cut into segments
};

struct og_table_layout {
    og_operand_set operands;
    int offset, entry_bytes, stride_bytes;
};

struct og_layout {
    int slots, facts, bytes;
    struct og_table_layout tables[OG_TABLE_COUNT];
};

enum {
    OG_MAX_PARAM_BYTES = 4096,
    OG_COUNTER_STRIDE = 16,
    OG_SWIZZLE = 8, // records in shared memory are shuffled within groups of this many
};

struct og_layout og_layout_of(const struct og_kernel *kernel, const struct og_variant *variant);

static inline int og_slot_offset(const struct og_layout *layout, int operand) {
    return layout->slots + operand * (int)sizeof(struct og_operand_slot);
}

static inline int og_fact_offset(const struct og_layout *layout, int fact) {
    return layout->facts + fact * (int)sizeof(uint64_t);
}

// Of an operand's stride in the table's first entry.
int og_stride_offset(const struct og_table_layout *table, int operand);

// Shared memory starts with two sets of partial results, one for each warp, used in turn.
static inline int og_ladder_bytes(const struct og_variant *variant) {
    return 2 * OG_WARP * variant->state_bytes;
}

#endif
