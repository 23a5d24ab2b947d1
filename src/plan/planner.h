// The planner's steps. For each kernel: its space of dimensions; each variant's walks through that
// space; each walk's grids; the cost of each; and the cheapest as a launch.
#ifndef OPGEN_PLAN_PLANNER_H
#define OPGEN_PLAN_PLANNER_H

#include "plan/plan.h"

enum {
    OG_MAX_SPACE_DIMS = 26,
    OG_MAX_BLOCK = 1024,
    OG_SCHEDULERS = 4,  // of a multiprocessor, each with a quarter of its registers
    OG_MANY_TEAMS = 32, // enough that some always load while others meet
    OG_MAX_COUNTERS = OG_COUNTER_BYTES / OG_COUNTER_STRIDE,
};

struct og_dim {
    int64_t extent;
    int axis;
    int64_t cut_stride;               // see struct og_table_entry
    int64_t strides[OG_MAX_OPERANDS]; // in bytes
};

// The fastest dimension comes first.
struct og_dims {
    int count;
    struct og_dim items[OG_MAX_SPACE_DIMS];
};

// One kernel's dimensions of more than one position.
struct og_space {
    const struct og_kernel *kernel;
    struct og_dims dims;
    og_operand_set memory;            // the tensors that were given, and the temporaries
    int64_t starts[OG_MAX_OPERANDS];  // the offset of the first element visited, in bytes
    uint64_t phases[OG_MAX_OPERANDS]; // its address, as far as alignment goes
    double bytes[OG_MAX_OPERANDS];    // that it reads or writes in all
};

// A variant's way through a space: the dimensions of each table.
struct og_walk {
    const struct og_space *space;
    const struct og_variant *variant;
    struct og_layout layout;
    struct og_dims tables[OG_TABLE_COUNT];
    int64_t counts[OG_TABLE_COUNT];
    int64_t steps[OG_MAX_OPERANDS], scales[OG_MAX_OPERANDS];
    og_operand_set loose; // the inputs that are not whole packs
    // A trimmed run has `run_packs`, which start at most `lead_in` elements into it, and `ends`.
    int64_t lead_in, run_packs, ends;
    // A spaced variant's loop has a dimension in segments; the table holds the first of each chunk.
    int64_t cut_extent, segment, spacings[OG_MAX_OPERANDS];
    // In the outer template, `fold` adjacent columns are of one row. Where too few rows are
    // adjacent to fill whole packs, a tile is `fixed_rows` of them, `repeats` times over.
    int64_t fold, fixed_rows, repeats;
};

// How threads and blocks share a walk; see struct og_tiling.
struct og_grid {
    int block, lanes, rows, width, depth;
    int64_t tiles, team, teams;
    int turns;     // in which an outer block's threads hand over their partial results
    int64_t group; // of members that meet first; the whole team, unless it meets twice
    int64_t chunks, lookahead, early_chunks, stagger;
    int64_t slots; // the indices whose packs each thread keeps in shared memory
    bool phased;   // the team meets between launches
};

struct og_shared {
    int64_t spread_at, exchange_at, resident_at, warp_bytes, bytes;
};

// The call that is being planned.
struct og_planning {
    const struct og_instance *instance;
    const struct og_binding *binding;
    const struct og_device *device;
    int64_t parts;                           // the extent of OG_PARTS_AXIS
    int64_t temporaries[OG_MAX_TEMPORARIES]; // their offsets in the workspace
    int64_t workspace_bytes;
    struct og_launches *launches;
};

static inline int64_t og_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t og_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline double og_least(double a, double b) {
    return a < b ? a : b;
}

static inline double og_most(double a, double b) {
    return a > b ? a : b;
}

static inline int64_t og_abs(int64_t a) {
    return a < 0 ? -a : a;
}

static inline int64_t og_divide_up(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}

static inline int64_t og_round_up(int64_t a, int64_t unit) {
    return og_divide_up(a, unit) * unit;
}

static inline int64_t og_gcd(int64_t a, int64_t b) {
    return b ? og_gcd(b, a % b) : a;
}

// How many of `a` make a multiple of `b`.
static inline int64_t og_cofactor(int64_t a, int64_t b) {
    return og_max(b / og_max(og_gcd(a, b), 1), 1);
}

static inline int64_t og_power_above(int64_t a) { // the least power of two from `a`
    return a <= 1 ? 1 : (int64_t)1 << (64 - __builtin_clzll((uint64_t)a - 1));
}

static inline int64_t og_resident_chunks(const struct og_walk *walk, const struct og_grid *grid) {
    return og_divide_up(grid->slots, og_chunk_indices(walk->variant));
}

// Those of them that arrive by asynchronous copy.
static inline int64_t og_fetched_chunks(const struct og_walk *walk, const struct og_grid *grid) {
    bool copies = walk->variant->asynchronous && !(walk->loose & walk->variant->resident);
    return copies ? og_resident_chunks(walk, grid) : 0;
}

// The single elements in a row of trimmed runs.
static inline int64_t og_end_count(const struct og_walk *walk) {
    return walk->ends ? walk->counts[OG_LOOP_TABLE] / walk->run_packs * walk->ends : 0;
}

// The partial results that a team leaves for a row in each round: its members', and its groups'.
static inline int64_t og_team_places(const struct og_grid *grid) {
    return grid->team + (grid->group < grid->team ? og_divide_up(grid->team, grid->group) : 0);
}

// The lanes that share those out. If one warp can load them at once, each does, and needs no other.
static inline int og_team_lanes(const struct og_variant *variant, const struct og_grid *grid) {
    int64_t lanes = og_power_above(og_divide_up(grid->group, og_team_loads(variant)));
    return lanes <= og_min(grid->lanes, OG_WARP) ? (int)lanes : grid->lanes;
}

// The partial results of each row that an outer block's threads hand over in one turn.
static inline int64_t og_turn_entries(const struct og_walk *walk, const struct og_grid *grid) {
    return grid->depth / grid->turns * walk->fold * walk->repeats;
}

// ---- space.c

// The product of the extents of `axes`. It wraps, like the language's integers.
int64_t og_size_of(const struct og_planning *planning, og_axis_set axes);
// Of a tensor along an axis that is no group, in bytes.
int64_t og_stride_along(const struct og_binding *binding, int param, int axis);
// False if it has too many positions or dimensions.
bool og_make_space(const struct og_planning *planning, const struct og_kernel *kernel,
                   struct og_space *space);

// ---- walk.c

// The walk that is number `option` for the variant, from 0 below OG_WALK_OPTIONS, if there is one.
enum { OG_WALK_OPTIONS = 3 };
bool og_make_walk(const struct og_space *space, const struct og_variant *variant, int option,
                  struct og_walk *walk);

// Sorts out the dimensions of one position, and joins those that are adjacent for all `operands`.
void og_merge_dims(struct og_dims *dims, og_operand_set operands);
// Makes `factor` positions into one, and drops any that are left over.
void og_coarsen_dim(struct og_dim *dim, int64_t factor);

// ---- packs.c

// Groups the walk's fastest dimension into packs. False if an operand cannot move so.
bool og_make_packs(struct og_walk *walk);

// ---- grids.c

struct og_grid_visitor {
    const struct og_walk *walk;
    const struct og_device *device;
    // Is told each shape of a block, with its tiles, and says whether to go on to its grids.
    bool (*enter)(void *context, const struct og_grid *shape);
    void (*visit)(void *context, const struct og_grid *grid);
    void *context;
};

// Offers each grid that is worth a look, and that the device can run.
void og_list_grids(const struct og_grid_visitor *visitor);

// ---- occupancy.c

int og_slot_bytes(const struct og_walk *walk);
struct og_shared og_shared_layout(const struct og_walk *walk, const struct og_grid *grid);
// Blocks on one multiprocessor at once, at least; 0 if one does not fit.
int og_occupancy(const struct og_walk *walk, const struct og_grid *grid,
                 const struct og_device *device);
// The most shared memory that each of that many blocks can have.
int64_t og_shared_budget(const struct og_device *device, int blocks);

// ---- traffic.c

// Totals over the whole kernel.
struct og_flow {
    double bytes;
    double runs;                       // the separate pieces in which blocks touch them
    double split_sectors, split_lines; // those of the runs that begin or end inside one
    double unwanted;                   // other bytes in their sectors
    double repeated;                   // bytes that another block, or chunk, has read as well
    double repeated_span;              // the same, times the size of their tensor
    double lines, sectors;             // summed over the accesses of every warp
    double torn;                       // the pieces of those that begin or end inside a sector
};

struct og_traffic {
    struct og_flow read, written;
    struct og_flow resident; // the part of `read` that later passes need again
    double part_bytes;       // of crosswise sums, from each block
};

// It depends on the shape of a block, and not on how blocks share the work.
struct og_traffic og_traffic_of(const struct og_walk *walk, const struct og_grid *grid);

// ---- cost.c

struct og_prices {
#define OG_PRICE(name, value) double name;
#include "plan/prices.def"
#undef OG_PRICE
};

extern const struct og_prices og_fitted_prices;

// One way to run a kernel.
struct og_way {
    const struct og_device *device;
    const struct og_walk *walk;
    const struct og_traffic *traffic;
    const struct og_grid *grid;
};

// An estimate of the time.
double og_cost(const struct og_prices *price, const struct og_way *way);
// No grid with that shape of a block costs less.
double og_least_cost(const struct og_prices *price, const struct og_way *way);

// ---- encode.c

// Appends the launches, and reserves their workspace.
opgen_status og_encode(struct og_planning *planning, const struct og_walk *walk,
                       const struct og_grid *grid);

#endif
