// How an op's kernels are described to the planner.
//
// A kernel walks a space of axes. Each position along the kept ones is a *row*, and the loop runs
// over the others. A *tile* is the rows that a block works on at once, and a *team* is the blocks
// that share a tile's loop. A thread moves *packs* of adjacent elements, a *chunk* of them at a
// time. A run that is no whole number of aligned packs is *trimmed* to some, and its *ends* move as
// single elements. A *loose* input fills its packs an element at a time, from any layout.
#ifndef OPGEN_ABI_KERNEL_H
#define OPGEN_ABI_KERNEL_H

#include "abi/signature.h"

enum {
    OG_MAX_OPERANDS = 64,
    OG_MAX_TEMPORARIES = 256,
    OG_MAX_KERNELS = 320, // each writes a temporary or a parameter, and fusing adds two
    OG_MAX_TABLE_DIMS = 16,
    OG_WARP = 32,
    OG_PACK_BYTES = 16, // at most, of an operand that has every axis
    OG_END_UNROLL = 2,  // elements in a turn at the ends
    // Up to this many packs, a row in registers has room to load its broadcast inputs at once.
    OG_EAGER_UNROLL = 2,
    // The axis along which blocks leave their crosswise sums, one position a block.
    OG_PARTS_AXIS = OG_MAX_AXES,
};

typedef uint64_t og_operand_set;

static inline og_operand_set og_operand_bit(int operand) {
    return (og_operand_set)1 << operand;
}

#define OG_EACH_OPERAND(i, set)                                                                    \
    for (int i = 0; i < OG_MAX_OPERANDS && (set) >> i; i++)                                        \
        if ((set) >> i & 1)

enum og_source {
    OG_FROM_PARAM,
    OG_FROM_TEMPORARY,
    OG_FROM_POSITION, // no memory: its "address" is the row-major position along `picks`
};

struct og_pick {
    int axis;
    int64_t position;
};

// Something with an address that moves as the kernel walks its axes.
struct og_operand {
    enum og_source source;
    int index; // of the parameter or temporary
    opgen_type type;
    bool written;
    bool gathered;      // the kernel adds offsets of its own, element by element
    og_axis_set axes;   // those along which the address moves
    og_axis_set varies; // those along which the value may change
    int pick_count;
    struct og_pick *picks; // fixed positions along other axes of the tensor
};

enum og_fact_kind {
    OG_FACT_SCALAR, // of `param`
    OG_FACT_SIZE,   // of `axes`
    OG_FACT_STRIDE, // of `param` along the one axis in `axes`, in bytes
};

// Eight bytes that the host passes in.
struct og_fact {
    enum og_fact_kind kind;
    int param;
    og_axis_set axes;
};

enum og_template {
    OG_INNER, // packs, and neighbouring threads, lie along the loop
    OG_OUTER, // they lie across rows, in *columns*
};

// One `.entry`: a kernel built for one kind of layout.
struct og_variant {
    const char *entry;
    int format; // of the manifest that it came with
    enum og_template shape;
    og_axis_set kept;
    int pack;   // elements in a pack
    int unroll; // packs in a chunk
    // One of the loop's dimensions is cut into `unroll` segments, and a chunk is a pack from each.
    // It then has one index, not one for each pack.
    bool spaced;
    bool in_registers; // a thread's whole share is one chunk, which it holds through every pass
    bool general;      // 64-bit indices
    bool asynchronous; // resident operands arrive by cp.async, ahead of their use
    bool overlaps;     // it may start early, as it waits for the kernel before it by itself
    int table_dims;    // the most dimensions in each table
    int rounds;        // of reductions
    int passes;        // over the elements
    og_operand_set resident; // kept in shared memory between passes
    og_operand_set strict;   // these move in whole packs only; others may repeat one element
    og_operand_set loose;    // and these may be loose
    og_operand_set steady;   // inputs that may not move along the loop, and are loaded once a tile
    int leader;              // the operand to whose alignment runs may be trimmed, or OG_NONE
    bool staged;             // a large team may meet twice: in groups, and then as a whole
    int state_bytes;         // of the largest round's partial result for one row
    int spread_bytes;        // of the most values that a row hands to its columns
    int registers;           // at most, for each thread
    // Instructions that a thread runs: for each tile, chunk, merge of two partial results, and turn
    // at the ends.
    int tile_cost, chunk_cost, merge_cost, end_cost;
};

// An op may have two ways to run. The fused one is taken where its kernels fit the layout.
enum og_strategy { OG_PLAIN = 1, OG_FUSED = 2 };

struct og_kernel {
    unsigned strategies; // those that it is part of
    og_axis_set axes;
    int operand_count, fact_count, variant_count;
    struct og_operand *operands;
    struct og_fact *facts;
    struct og_variant *variants;
};

struct og_program {
    int kernel_count;
    struct og_kernel *kernels; // in the order of launch
};

// Operands that change within a row. The rest are read or written once a row.
og_operand_set og_element_operands(const struct og_kernel *kernel, og_axis_set kept);
// Those written along OG_PARTS_AXIS, once a block.
og_operand_set og_crosswise_operands(const struct og_kernel *kernel);
// The unit of an operand's strides, in bytes.
int og_operand_size(const struct og_operand *operand);
// Bytes in one pack of each of `operands`.
int og_pack_bytes(const struct og_kernel *kernel, og_operand_set operands, int pack);

// The indices of the loop that a chunk takes.
static inline int og_chunk_indices(const struct og_variant *variant) {
    return variant->spaced ? 1 : variant->unroll;
}

// The team's partial results that a lane loads at once. An outer kernel's rows have few lanes each.
static inline int og_team_loads(const struct og_variant *variant) {
    return variant->shape == OG_OUTER ? 4 : 2;
}

// Likewise the results of an outer block's columns.
static inline int og_column_loads(const struct og_variant *variant) {
    return variant->pack > 1 ? 4 : 1;
}

// Whether a block can go on to further tiles. If not, each tile has blocks of its own.
bool og_repeats_tiles(const struct og_kernel *kernel, const struct og_variant *variant);

// Whether a team must wait for all its members. If not, the last to arrive finishes alone.
static inline bool og_team_waits(const struct og_variant *variant) {
    return variant->rounds > 0 && variant->passes > 1;
}

#endif
