// What a launch hands to a kernel: the bytes of its one parameter, and its shared memory.
//
// The parameter has the operands, the uniforms, the shared tiles, the tables, and then those launch
// parameters that the variant reads. Stored files depend on all of it, so any change but a new
// launch parameter needs a new OG_MANIFEST_VERSION.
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

enum og_encoding {
    OG_WORD,
    OG_DOUBLE_WORD,
    OG_DIVIDER,
    OG_IN_WORKSPACE, // an offset, which each call turns into an address
};

// X(name, encoding). Manifests store their positions, so add only at the end.
#define OG_PARAMETERS(X)                                                                           \
    X(tiles, DOUBLE_WORD)                                                                          \
    /* The indices in each table: rows, vectors across columns, and items along the loop. */       \
    X(row_count, DOUBLE_WORD)                                                                      \
    X(column_count, DOUBLE_WORD)                                                                   \
    X(loop_count, DOUBLE_WORD)                                                                     \
    /* Member r of a team starts at index r * share. Its threads go `stride` further for each */   \
    /* index of a chunk, and `advance` further for each chunk. */                                  \
    X(share, DOUBLE_WORD)                                                                          \
    X(stride, DOUBLE_WORD)                                                                         \
    X(advance, DOUBLE_WORD)                                                                        \
    X(chunks, DOUBLE_WORD)                                                                         \
    X(counters, IN_WORKSPACE)                                                                      \
    X(partials, IN_WORKSPACE)                                                                      \
    X(row_dims, WORD)                                                                              \
    X(column_dims, WORD)                                                                           \
    X(loop_dims, WORD)                                                                             \
    X(team, WORD)                                                                                  \
    X(teams, WORD)                                                                                 \
    X(block_split, DIVIDER) /* `teams` if og_tiles_come_first(), else `team` */                    \
    X(lanes, DIVIDER)       /* threads that combine a row */                                       \
    X(rows, DIVIDER)        /* in a tile */                                                        \
    X(depth, WORD)          /* threads along the loop */                                           \
    X(warp_span, WORD)      /* the warps of a row, rounded up to a power of two */                 \
    /* The length of a segment, and of the dimension that is cut into them. */                     \
    X(segment, DIVIDER)                                                                            \
    X(cut_extent, WORD)                                                                            \
    /* Four ways to keep the memory busy, which never change a result. */                          \
    X(lookahead, WORD)    /* chunks by which a prefetch leads; `chunks` for none */                \
    X(early_chunks, WORD) /* of the next tile, prefetched before the last round is combined */     \
    X(stagger, WORD)      /* nanoseconds by which each team starts after the one before */         \
    X(last_wave, WORD)    /* the first of its blocks, which let the next kernel start */           \
    /* Column c of a tile belongs to row c / fold % rows. A batch of threads hands over its */     \
    /* columns' partial results at once, which are `entries` for each row. */                      \
    X(width, DIVIDER)                                                                              \
    X(fold, DIVIDER)                                                                               \
    X(batch_threads, WORD)                                                                         \
    X(entries, WORD)                                                                               \
    /* See struct og_shared. */                                                                    \
    X(spread_at, WORD)                                                                             \
    X(exchange_at, WORD)                                                                           \
    X(resident_at, WORD)                                                                           \
    X(warp_bytes, WORD)                                                                            \
    X(resident_chunks, WORD)                                                                       \
    /* The passes that this launch makes: all, or one where blocks may not wait for each other. */ \
    X(first_phase, WORD)                                                                           \
    X(last_phase, WORD)                                                                            \
    X(fallen_back, DOUBLE_WORD) /* the operands that are strided, repeated or absent */            \
    X(fetched_chunks, WORD)     /* the resident ones that arrive by cp.async: all or none */       \
    /* A run is *peeled* into a head, aligned vectors and a tail. An operand's address is that */  \
    /* of element `lead_in`, and a vector starts at the last element up to there at which the */   \
    /* leader's address has none of the bits of `phase_mask`. */                                   \
    X(lead_in, WORD)                                                                               \
    X(phase_mask, WORD)                                                                            \
    X(run_vectors, WORD)                                                                           \
    X(run_body, WORD)   /* the elements of those */                                                \
    X(peeled, DIVIDER)  /* elements in the head and tail of a run */                               \
    X(peel_count, WORD) /* of a row */                                                             \
    X(peel_share, WORD) /* of a member */                                                          \
    /* A team passes `stages` barriers in a round, with `places` for its results, which */         \
    /* `team_lanes` of a row's lanes merge. The first barrier is among each `group` members. */    \
    X(stages, WORD)                                                                                \
    X(places, WORD)                                                                                \
    X(team_lanes, WORD)                                                                            \
    X(group, DIVIDER)                                                                              \
    X(bin_bytes, WORD) /* of one copy of the bins, or of one table of tallies */                   \
    X(sheet_rows, WORD)                                                                            \
    X(sheet_tiles, DIVIDER)                                                                        \
    X(sheet_teams, DIVIDER)                                                                        \
    /* A ranking keeps `kept` of the `length` elements in each row. Between its stages, a row */   \
    /* has room for `capacity` pairs, of which a select leaves the number in `gathered`. */        \
    X(length, WORD)                                                                                \
    X(kept, WORD)                                                                                  \
    X(capacity, WORD)                                                                              \
    X(gathered, IN_WORKSPACE)                                                                      \
    X(reads_pairs, WORD)                                                                           \
    X(source_ranks, IN_WORKSPACE)                                                                  \
    X(source_tags, IN_WORKSPACE)                                                                   \
    X(writes_pairs, WORD)                                                                          \
    X(target_ranks, IN_WORKSPACE)                                                                  \
    X(target_tags, IN_WORKSPACE)                                                                   \
    X(sorts_tags, WORD)                                                                            \
    X(digit_shift, WORD)                                                                           \
    /* A radix sort counts digits with so many `members`, of `group` tiles each, into `partials`.  \
     */                                                                                            \
    X(members, WORD)                                                                               \
    X(tile_counts, IN_WORKSPACE)                                                                   \
    X(scans_counts, WORD)                                                                          \
    X(totals, IN_WORKSPACE)                                                                        \
    X(digit_bits, WORD)                                                                            \
    X(position_bits, WORD)                                                                         \
    X(fraction_bits, WORD) /* of a cutoff's target in fixed point */                               \
    X(states, IN_WORKSPACE)                                                                        \
    X(is_dense, WORD)    /* see OG_RUN */                                                          \
    X(is_flat, WORD)     /* a routine's elements lie along one dimension, with 32-bit strides */   \
    X(group_lanes, WORD) /* that hold one group of a partial reduction */                          \
    /* See struct og_scan_levels. A scan's tree has `places` nodes, with `group` children each. */ \
    X(scan_pitch, WORD)                                                                            \
    X(scan_reach, WORD)                                                                            \
    X(scan_warps, DIVIDER)                                                                         \
    X(scan_set, WORD)                                                                              \
    X(scan_bytes, WORD)                                                                            \
    X(scan_at, WORD)                                                                               \
    /* The scans in a loop carry `carries` states each: `carry_pitch` for each of its positions.   \
     */                                                                                            \
    X(carries, WORD)                                                                               \
    X(carry_pitch, WORD)                                                                           \
    X(blocks_ahead, WORD)      /* by which a member's prefetch leads; 0 for none */                \
    X(node_words, WORD)        /* of 64 bits, in a node of the tree */                             \
    X(scan_words, DOUBLE_WORD) /* in all the trees, with the ticket counter */                     \
    X(head_blocks, WORD)       /* which prefetch before they wait for the kernel before theirs */  \
    /* Element n of the loop lies n / wrap * spacing into a wrapped operand's row. */              \
    X(wrap, DIVIDER)                                                                               \
    X(head_chunks, WORD) /* that the `head_blocks` prefetch of the form's `panels` */

#define OG_PARAMETER_NUMBER(name, encoding) OG_PARAMETER_##name,
enum og_parameter { OG_PARAMETERS(OG_PARAMETER_NUMBER) OG_PARAMETER_COUNT };

// The launch parameters as the planner holds them.
#define OG_PARAMETER_FIELD(name, encoding) int64_t name;
union og_tiling {
    struct {
        OG_PARAMETERS(OG_PARAMETER_FIELD)
    };
    int64_t values[OG_PARAMETER_COUNT];
};

enum og_encoding og_encoding_of(enum og_parameter parameter);
// Finds the place of the next launch parameter, and moves `*end` past it.
int og_place_parameter(enum og_parameter parameter, int *end);

struct og_operand_slot {
    uint64_t address; // 0 for a tensor that was left out
    int64_t step;     // bytes from one element of a vector, or from one block's sums, to the next
    int64_t spacing;  // bytes from one segment, spaced item or wrapped run to the next
    int64_t scale;    // bytes in a unit of the loop table's strides; it fits 32 bits
};

// A staged operand's part of a tile is some runs of adjacent bytes. Each keeps its address modulo
// 16 in shared memory, so it moves in vectors however it is aligned.
struct og_tile_slot {
    int32_t run_stride;                    // in global memory
    uint32_t at, pitch, row_step;          // in shared memory: the first run's room, and each run's
    uint32_t runs, runs_per_row;           // the second counts for each row that the tile has
    uint32_t run_bytes, run_bytes_per_row; // likewise
    struct og_divider span;                // the threads that share a run
    uint32_t has_ends;                     // 1 if a run may start or end inside a vector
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
    int slots, uniforms, tile_slots, parameters, bytes;
    struct og_table_layout tables[OG_TABLE_COUNT];
};

enum {
    OG_MAX_PARAM_BYTES = 4096,
    OG_TICKET_BYTES = 16,    // in shared memory, just before `scan_at`
    OG_PARAMETER_ROOM = 400, // for the launch parameters of any one variant
    OG_COUNTER_STRIDE = 16,
    OG_SWIZZLE = 8, // records in shared memory are shuffled within groups of this many
};

// If the variant's `operands_at` is not 0, its launch parameters come before them, not last.
struct og_layout og_layout_of(const struct og_kernel *kernel, const struct og_variant *variant,
                              const struct og_form *form);

// What the planner needs of a variant in every call.
struct og_derived {
    struct og_form form;
    struct og_layout layout;
};

static inline int og_slot_offset(const struct og_layout *layout, int operand) {
    return layout->slots + operand * (int)sizeof(struct og_operand_slot);
}

static inline int og_uniform_offset(const struct og_layout *layout, int uniform) {
    return layout->uniforms + uniform * (int)sizeof(uint64_t);
}

int og_tile_slot_offset(const struct og_layout *layout, const struct og_form *form, int operand);
// Of an operand's stride in the table's first entry.
int og_stride_offset(const struct og_table_layout *table, int operand);

// ---- Shared memory

// What a block keeps there.
struct og_tenants {
    int64_t threads, rows, lanes;
    int64_t columns;    // whose partial results are handed over at once
    int64_t slots;      // indices whose resident operands each thread keeps
    int64_t tile_bytes; // of the staged operands
    int64_t scan_set;   // see struct og_scan_levels
    int64_t carries;    // likewise
    int64_t bin_bytes;  // a kernel that has bins keeps nothing else there
};

// Where it lies. First come two sets of partial results, one for each warp, used in turn. Then the
// values that rows spread to their columns, two sets of warps' totals for scans, the area in which
// threads exchange results or scans carry their states, and each warp's slots or else the shared
// tiles.
struct og_shared {
    int64_t spread_at, scan_at, exchange_at, resident_at, warp_bytes, bytes;
};

struct og_shared og_shared_of(const struct og_kernel *kernel, const struct og_variant *variant,
                              const struct og_form *form, const struct og_tenants *tenants);

static inline int og_warp_results_bytes(const struct og_variant *variant) {
    return OG_WARP * variant->state_bytes;
}

#endif
