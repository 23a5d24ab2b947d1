// How an op's kernels are described. The scheduler writes these records, the emitter builds code
// from them, and the planner fits them to the shapes of a call.
//
// A kernel deals a space of axes out to threads. Each position along the *kept* axes is a *row*,
// and the other axes hold the row's *elements*. A *tile* is the rows that a block works on at once,
// and a *team* is the blocks that share a tile's elements. A thread takes one *item* at a time: a
// vector of adjacent elements, at every position of the axes that the thread runs through itself. A
// *chunk* is the few items whose loads it issues together.
#ifndef OPGEN_ABI_KERNEL_H
#define OPGEN_ABI_KERNEL_H

#include "abi/signature.h"

enum {
    OG_MAX_OPERANDS = 64,
    OG_MAX_TEMPORARIES = 256,
    OG_MAX_KERNELS = 1280, // each writes a temporary or a parameter, in one of the strategies
    OG_MAX_STRATEGIES = 8,
    OG_MAX_TABLE_DIMS = 16,
    OG_WARP = 32,
    OG_VECTOR_BYTES = 16, // of the widest access
    OG_PEEL_UNROLL = 2,   // peeled elements that a thread takes at once
    // Up to this many items, a row in registers has room to load its broadcast inputs at once.
    OG_EAGER_UNROLL = 2,
    OG_SMALL_SCALAR = 31, // the greatest magnitude of one, such as a window's stride
    // Leaves room for the indices past the end that a last, partial chunk or tile computes.
    OG_MOST_NARROW = INT32_MAX - (1 << 24),
    // The axis along which blocks leave their crosswise sums, one position a block.
    OG_PARTS_AXIS = OG_MAX_AXES,
};

// The lowest member of a set that is above `i`, or 64.
static inline int og_bit_above(uint64_t set, int i) {
    return set >> i >> 1 ? i + 1 + __builtin_ctzll(set >> i >> 1) : 64;
}

#define OG_EACH_BIT(i, set)                                                                        \
    for (int i = (uint64_t)(set)&1 ? 0 : og_bit_above((uint64_t)(set), 0); i < 64;                 \
         i = og_bit_above((uint64_t)(set), i))

// ---- Operands and uniforms, which all of a kernel's variants share

typedef uint64_t og_operand_set;

static inline og_operand_set og_operand_bit(int operand) {
    return (og_operand_set)1 << operand;
}

enum og_source {
    OG_FROM_PARAM,
    OG_FROM_TEMPORARY,
    OG_FROM_POSITION, // no memory: its "address" is the row-major position along `picks`
};

struct og_pick {
    int axis;
    int64_t position;
};

// Something with an address that moves from item to item.
struct og_operand {
    enum og_source source;
    int index; // of the parameter or temporary
    opgen_type type;
    bool written;
    og_axis_set axes;    // those along which the planner's tables move the address
    og_axis_set indexed; // those along which the kernel adds a position times a stride
    og_axis_set varies;  // those along which the value may change
    int pick_count;
    struct og_pick *picks; // of a tensor: positions that the planner adds to its address
};

enum og_uniform_kind {
    OG_UNIFORM_SCALAR, // parameter `index`
    OG_UNIFORM_SIZE,   // of `axes`
    OG_UNIFORM_STRIDE, // of operand `index` along the one axis or group in `axes`, in bytes
};

// Eight bytes that the host passes in.
struct og_uniform {
    enum og_uniform_kind kind;
    int index;
    og_axis_set axes;
};

// ---- The loop nest

enum og_part { OG_ROWS, OG_ELEMENTS, OG_ITEM };

enum og_role {
    OG_BLOCKS,
    OG_THREADS, // within an item: the adjacent lanes that hold the groups of a partial reduction
    OG_SERIAL,
    OG_UNROLLED,
    // Unrolled, by cutting one dimension into segments and taking an item from each. A chunk then
    // has one index, and its items follow at a fixed distance.
    OG_SEGMENTS,
    OG_SPACED, // unrolled, in a loop of one dimension, so that items also follow at a fixed
               // distance
    OG_VECTOR, // along the fastest dimension, which must belong to `axes`
};

struct og_loop {
    enum og_part part;
    enum og_role role;
    og_axis_set axes;
    // Of a loop that is unrolled or a vector. For a serial loop within an item, the positions that
    // one trip takes. The planner chooses the others' extents, and they have 0 here.
    int extent;
};

// ---- Accesses

enum og_residence {
    OG_DIRECT,    // read or written in global memory each time
    OG_RESIDENT,  // kept in the thread's slots in shared memory between passes
    OG_INVARIANT, // the same for every element, so loaded once a tile
    OG_STAGED,    // copied to or from a shared tile, in the order of its memory
};

// What a launch can do about an operand that does not lie as aligned vectors.
enum og_fallback {
    OG_NO_FALLBACK,
    OG_REPEATED, // load one element for all, if its stride is 0
    OG_STRIDED,  // or load each element alone
    OG_WRAPPED,  // or load two, for a vector that reaches from one repeated run into the next
};

// How one variant moves one operand. A vector's elements are adjacent along the axes `dense`, the
// tensor's last first, and then, with `along_vector`, along the nest's vector loop. An operand that
// has none of that loop's axes has one address for the whole of it.
struct og_access {
    enum og_residence residence;
    enum og_fallback fallback;
    int width; // elements in a vector
    int count; // vectors in an item, or in one trip of its loops; 0 if the variant has no use for
               // it
    og_axis_set dense;
    bool along_vector;
};

// ---- Combining

// The levels through which partial results climb from threads to a row's result.
enum og_level {
    OG_COLUMN_LEVEL =
        1,              // through shared memory, from a vector's columns to the lanes of their rows
    OG_WARP_LEVEL = 2,  // by shuffles
    OG_BLOCK_LEVEL = 4, // through shared memory
    OG_GROUP_LEVEL = 8, // through global memory, among some of a large team
    OG_TEAM_LEVEL = 16, // through global memory
};

// ---- Variants, kernels and programs

enum og_frequency {
    OG_PER_TILE,
    OG_PER_CHUNK,
    OG_PER_MERGE,
    OG_PER_PEEL,
    OG_PER_STEP, // of a scan among a warp's lanes, in each chunk
    OG_PER_WARP, // of a scanned row, likewise
    OG_FREQUENCY_COUNT
};

// Instructions of the finished code that run that often, in each trip of the serial `loops`.
struct og_work {
    enum og_frequency frequency;
    og_axis_set loops;
    int instructions;
};

// One `.entry`: a kernel built for one kind of layout.
struct og_variant {
    const char *entry;
    int stage; // of a routine
    int loop_count, work_count, parameter_count;
    struct og_loop *loops;      // outermost first
    struct og_access *accesses; // by operand
    unsigned levels;
    int rounds; // of reductions
    int passes; // over the elements
    int leader; // the operand to whose alignment runs may be peeled, or OG_NONE

    // Positions along the `counted` axes have 32 bits, which is exact up to that extent.
    og_axis_set counted;
    int most_extent;
    og_param_set small_scalars; // likewise if these are small

    bool general;      // its indices and strides have 64 bits
    bool is_fallback;  // like a general one, it is taken only if none before it fits
    bool asynchronous; // resident operands arrive by cp.async, ahead of their use
    bool overlaps;     // it may start early, as it waits for the kernel before it by itself
    bool fenced;       // a barrier parts the reads of the kernel's `rereads` from its stores

    int state_bytes;     // of the largest round's partial result for one row
    int spread_bytes;    // of the most values that a row hands to its columns
    int scan_bytes;      // of the largest state that a thread's scans pass between warps
    int published_words; // of 32 bits, in all the states that they pass between blocks
    int carried_bytes;   // of the states that the scans in a loop carry to the next chunk
    int tally_tables;    // see OG_TALLY_BYTES
    int registers;       // at most, for each thread
    struct og_work *work;

    int table_dims;      // the most dimensions in each table
    int operands_at;     // see og_layout_of()
    uint8_t *parameters; // the launch parameters that it reads, in order

    const struct og_derived *derived; // NULL unless it was read from a manifest
};

// A kernel of any family but the first is a *routine*: a fixed algorithm over the elements of each
// row, in row-major order. Its variants are its *stages*, which its own planner strings together.
enum og_family { OG_NESTED, OG_RANKING, OG_CUTOFF, OG_FAMILY_COUNT };

// A routine's thread takes elements in *runs* of this many. Where the launch `is_dense`, those are
// adjacent, and each plain load of a tensor that is not indexed moves them as one aligned vector.
enum { OG_RUN = 4 };

// How a ranking or a cutoff sees its elements. Each key is mapped to an unsigned *rank*, of which
// the least comes first.
struct og_order {
    og_axis_set into; // of a ranking: it keeps as many elements as these have positions
    og_axis_set bins; // if there are any, no key is above their size
    int rank_bits;
    int weight_words; // of 32 bits, in a sum of weights
};

// Whether a kernel stores at positions that come from data. Bins are a copy in shared memory of the
// one operand that it writes, which each block leaves at its own position along OG_PARTS_AXIS.
enum og_scatter { OG_NO_SCATTER, OG_SCATTER_TO_MEMORY, OG_SCATTER_TO_BINS };

// Shared memory has fast atomics only of 32 bits, so of wider bins each warp has its own.
static inline bool og_bins_are_private(opgen_type type) {
    return og_type_size(type) > 4;
}

// After the bins that a block shares, each lane has room for a vector that goes nowhere.
static inline int og_spare_bin_bytes(opgen_type type) {
    return og_bins_are_private(type) ? 0 : (OG_WARP + OG_VECTOR_BYTES) * og_type_size(type);
}

// A block that would send atomics to global memory has a hash table of *tallies* in shared memory
// for each target. A tally is an address, and the total of the terms that the block has for it.
enum { OG_TALLY_BYTES = 16 };

struct og_kernel {
    enum og_scatter scatter;
    enum og_family family;
    og_axis_set axes; // those that it deals out to threads
    int list_count;
    int list[OG_MAX_AXES]; // of a routine or of scans: the axes of the elements, the slowest first
    bool reversed;         // its scans start at the last element
    og_axis_set scan_loop; // the axis of a thread's loops that have scans in them, if any do
    struct og_order order;
    // The inouts that it reads at other positions of the row that it then writes.
    og_param_set rereads;
    int operand_count, uniform_count, variant_count;
    struct og_operand *operands;
    struct og_uniform *uniforms;
    struct og_variant *variants;
};

// That size(axes) <= size(bound) * 2^shift. Advice only says where a strategy is fast.
struct og_condition {
    og_axis_set axes, bound;
    int shift;
    bool is_advice;
};

// An axis that the scheduler has added after those of the signature. Its extent is
// min(size(of), size(at_most)) / 2^shift. An empty `at_most` sets no bound, and with an empty `of`
// the axis is ragged.
struct og_scratch_axis {
    og_axis_set of, at_most;
    int shift;
};

// One way to cut an op into kernels.
struct og_strategy {
    int precedence; // of those that suit a call, only the highest are compared by their cost
    int condition_count;
    struct og_condition *conditions;
    bool is_padded; // it takes ragged rows to be as long as their bound, so their bits follow that
    int step_count;
    int *steps; // kernels, in the order of launch
    // For each written parameter, the read ones (a bit each, itself too) that must be copied before
    // the first launch if they are the same view, because a thread may read what another wrote.
    og_param_set hazards[OG_MAX_PARAMS];
};

struct og_program {
    int scratch_count;
    struct og_scratch_axis *scratch;
    int kernel_count, strategy_count;
    struct og_kernel *kernels;
    struct og_strategy
        *strategies; // the first suits every call, and the planner takes the cheapest
};

// What the loops of a nest come to.
struct og_form {
    og_axis_set kept;
    og_axis_set vector_axes, group_axes, tiled_axes;
    int vector;         // elements in one
    int unroll;         // items in a chunk
    int indices;        // in a chunk
    int tiling;         // the positions of `tiled_axes`, at most two, in an item
    bool across_rows;   // vectors and adjacent threads lie across rows, as *columns*
    bool segmented;     // see OG_SEGMENTS
    bool spaced;        // see OG_SPACED
    bool in_registers;  // a thread's whole share is one chunk, which it holds through every pass
    bool ordered;       // it has scans, which take the elements in the order of the kernel's `list`
    bool has_long_runs; // a thread's items are then adjacent, and make one run of each row
    bool has_teams;
    bool repeats_tiles; // a block can go on to further tiles
    bool is_map;        // any dimension may become rows
    bool has_sheets;    // tiles restart at each *sheet*, a run of rows that they must not straddle
    og_operand_set used;
    og_operand_set elements;  // the operands that change within a row
    og_operand_set crosswise; // those written along OG_PARTS_AXIS, once a block
    og_operand_set resident, invariant, staged;
    // The inputs of which each of an item's results reduces its own part, as of a matrix's rows.
    og_operand_set panels;
};

struct og_form og_form_of(const struct og_kernel *kernel, const struct og_variant *variant);

// The positions that an item has along one of the form's `tiled_axes`.
int og_tile_side(const struct og_variant *variant, int axis);

static inline og_axis_set og_scanned_axes(const struct og_kernel *kernel) {
    og_axis_set axes = 0;
    for (int i = 0; i < kernel->list_count && kernel->family == OG_NESTED; i++)
        axes |= og_axis_bit(kernel->list[i]);
    return axes;
}

// The unit of an operand's strides, in bytes.
static inline int og_operand_size(const struct og_operand *operand) {
    return operand->source == OG_FROM_POSITION ? 1 : og_type_size(operand->type);
}

// Bytes that an item has of `operands`.
int og_item_bytes(const struct og_kernel *kernel, const struct og_variant *variant,
                  og_operand_set operands);

// The team's partial results that a lane loads at once. Where vectors lie across rows, each row has
// few lanes.
static inline int og_team_loads(const struct og_form *form) {
    return form->across_rows ? 4 : 2;
}

// Likewise the results of a block's columns.
static inline int og_column_loads(const struct og_form *form) {
    return form->vector > 1 ? 4 : 1;
}

// Whether neighbouring blocks take neighbouring tiles, and not neighbouring shares of one. A scan's
// members then seldom wait, and rows that share sectors are written at about the same time.
static inline bool og_tiles_come_first(const struct og_form *form) {
    return form->across_rows || form->ordered;
}

// Whether the members of a team poll each other's results, in place of a barrier in each round.
// Each has one tile, whose share it holds in registers.
static inline bool og_team_polls(const struct og_form *form) {
    return form->in_registers && form->has_teams;
}

// Whether a team must wait for all its members. If not, the last to arrive finishes alone.
static inline bool og_team_waits(const struct og_variant *variant) {
    return variant->rounds > 0 && variant->passes > 1;
}

#endif
