// The planner's steps. For each kernel: its space of dimensions; each variant's nests through that
// space; each nest's grids; the cost of each; and the cheapest as a launch.
#ifndef OPGEN_PLAN_PLANNER_H
#define OPGEN_PLAN_PLANNER_H

#include "plan/plan.h"

enum {
    OG_MAX_SPACE_DIMS = 26,
    OG_MAX_BLOCK = 1024,
    OG_MAX_SHAPES = 192, // of a block, for one nest; any more are left out
    OG_SCHEDULERS = 4,   // of a multiprocessor, each with a quarter of its registers
    OG_MANY_TEAMS = 32,  // enough that some always load while others wait
    OG_MAX_COUNTERS = OG_COUNTER_BYTES / OG_COUNTER_STRIDE,
};

struct og_dim {
    int64_t extent;
    int axis, number; // the second among the binding's dimensions
    bool is_reversed;
    int64_t pace;                     // the stride of the operand that matters most, in elements
    int64_t cut_stride;               // see struct og_table_entry
    int operands;                     // beyond which the strides are 0
    int64_t strides[OG_MAX_OPERANDS]; // in bytes
};

// The fastest dimension comes first.
struct og_dims {
    int count;
    struct og_dim items[OG_MAX_SPACE_DIMS];
};

// One kernel's dimensions of more than one position.
struct og_space {
    const struct og_planning *planning;
    const struct og_kernel *kernel;
    og_operand_set memory;            // the tensors that were given, and the temporaries
    int64_t starts[OG_MAX_OPERANDS];  // the offset of the first element visited, in bytes
    uint64_t phases[OG_MAX_OPERANDS]; // its address, as far as alignment goes
    double bytes[OG_MAX_OPERANDS];    // that it reads or writes in all
    struct og_dims dims;              // last, as it is too large to clear
};

// A variant's way through a space: the dimensions of each table.
struct og_nest {
    const struct og_space *space;
    const struct og_variant *variant;
    struct og_form form;
    struct og_layout layout;
    int64_t counts[OG_TABLE_COUNT];
    og_operand_set fallen_back; // the inputs that are not whole vectors
    // A peeled run has `run_vectors`, which start at most `lead_in` elements into it, and `peeled`
    // single elements.
    int64_t lead_in, run_vectors, peeled;
    // Vectors ignore the ends of runs of `wrap` elements, at which the `wrapped` inputs jump.
    int64_t wrap;
    og_operand_set wrapped;
    // A segmented loop has a dimension in segments; the table holds the first of each chunk.
    int64_t cut_extent, segment;
    // Where vectors lie across rows, `fold` adjacent columns are of one row. Where too few rows are
    // adjacent to fill whole vectors, a tile is `fixed_rows` of them, `repeats` times over.
    int64_t fold, fixed_rows, repeats;
    int64_t sheet_rows;              // all of them, unless the form has sheets
    int64_t group_lanes;             // 1 where there are no groups
    int64_t row_elements;            // where operands are staged
    double work[OG_FREQUENCY_COUNT]; // instructions, with all the trips of a thread's loops
    int slot_bytes;                  // of the resident operands, for one index

    // The rest is too large to clear in full.
    int64_t steps[OG_MAX_OPERANDS], scales[OG_MAX_OPERANDS], spacings[OG_MAX_OPERANDS];
    int64_t starts[OG_MAX_OPERANDS]; // bytes beyond the space's, where the loop is reversed
    // The loop takes a staged operand to be dense. These are its strides in memory.
    int64_t element_strides[OG_MAX_OPERANDS];
    struct og_dims tables[OG_TABLE_COUNT];
};

// How threads and blocks share a nest; see OG_PARAMETERS.
struct og_grid {
    int block, lanes, rows, width, depth;
    int64_t tiles, team, teams;
    int batches;   // in which a block's columns hand over their partial results
    int64_t group; // of members that combine first; the whole team, unless it has two barriers
    int64_t chunks, lookahead, early_chunks, stagger;
    int64_t lead_bytes; // by which the prefetches of a team that scans lead its loads
    int64_t slots;      // the indices whose vectors each thread keeps in shared memory
    int64_t shared_bytes;
    int together; // blocks on a multiprocessor at most
    bool phased;  // the team combines between launches
};

struct og_choice {
    const struct og_variant *variant; // NULL while there is none
    int option;
    struct og_grid grid;
    double cost;
};

// The part of a grid that describes one block.
struct og_shape {
    int block, lanes, rows, width, depth, batches;
    bool is_tried;
};

struct og_shapes {
    int count;
    struct og_shape items[OG_MAX_SHAPES]; // those of one `lanes` or `width` are adjacent
};

// A nest, and the cheapest way that has been found for it.
struct og_trial {
    struct og_choice choice;
    double bound, floor; // below which its variant cannot go, and its shape
    int shape;
    struct og_shapes shapes;
    struct og_nest nest;
};

// The call that is being planned.
struct og_planning {
    const struct og_instance *instance;
    const struct og_binding *binding;
    const struct og_device *device;
    int64_t ragged_extent;                   // a guess, for costs alone
    int64_t parts;                           // the extent of OG_PARTS_AXIS
    bool is_padded;                          // as the strategy at hand is
    int64_t temporaries[OG_MAX_TEMPORARIES]; // their offsets in the workspace
    int64_t workspace_bytes;
    struct og_launches *launches;
    const struct og_binding *own_binding; // without the scratch axes
    struct og_pins *pins;                 // NULL unless the plan is to be batch-invariant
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

static inline int64_t og_resident_chunks(const struct og_nest *nest, const struct og_grid *grid) {
    return og_divide_up(grid->slots, nest->form.indices);
}

// Those of them that arrive by asynchronous copy.
static inline int64_t og_fetched_chunks(const struct og_nest *nest, const struct og_grid *grid) {
    bool copies = nest->variant->asynchronous && !(nest->fallen_back & nest->form.resident);
    return copies ? og_resident_chunks(nest, grid) : 0;
}

// The single elements in a row of peeled runs.
static inline int64_t og_peel_count(const struct og_nest *nest) {
    return nest->peeled ? nest->counts[OG_LOOP_TABLE] / nest->run_vectors * nest->peeled : 0;
}

// The partial results that a team leaves for a row in each round: its members', and its groups'.
static inline int64_t og_team_places(const struct og_grid *grid) {
    return grid->team + (grid->group < grid->team ? og_divide_up(grid->team, grid->group) : 0);
}

// The lanes that share those out. If one warp can load them at once, each does, and needs no other.
static inline int og_team_lanes(const struct og_form *form, const struct og_grid *grid) {
    int64_t lanes = og_power_above(og_divide_up(grid->group, og_team_loads(form)));
    return lanes <= og_min(grid->lanes, OG_WARP) ? (int)lanes : grid->lanes;
}

static inline bool og_has_idle_warp(const struct og_grid *grid) {
    return grid->width * grid->depth <= grid->block - OG_WARP;
}

// The partial results of each row that a block's columns hand over in one batch.
static inline int64_t og_batch_entries(const struct og_nest *nest, const struct og_grid *grid) {
    return grid->depth / grid->batches * nest->fold * nest->repeats;
}

static inline int64_t og_sheet_count(const struct og_nest *nest) {
    return nest->counts[OG_ROW_TABLE] / nest->sheet_rows;
}

// Whether the kernel's rereads are safe in place.
static inline bool og_is_fenced(const struct og_nest *nest, const struct og_grid *grid) {
    return nest->variant->fenced && !grid->phased;
}

// ---- plan.c

// Sets `*fits` to false, with no error, if no strategy does. `launches` must start empty.
opgen_status og_plan_call(const struct og_planning *call, struct og_launches *launches, bool *fits);
// Marks the steps that write one of `outputs`, or something that a marked one needs.
void og_find_needed(const struct og_planning *planning, const struct og_strategy *strategy,
                    og_param_set outputs, bool *needed);

// ---- search.c

// Gives the one of `trials` that has the cheapest way it finds, or NULL. It may give up on ways
// that cost `most`.
const struct og_trial *og_search_kernel(const struct og_space *space, double most,
                                        struct og_trial trials[2]);
// A cost at random, for a device's `variety`.
double og_scrambled(uint64_t seed, uint64_t number);

// ---- invariant.c

// Like og_plan_call().
opgen_status og_plan_invariantly(const struct og_planning *call, struct og_launches *launches,
                                 bool *fits);
bool og_allows_strategy(const struct og_planning *planning, int strategy);
// Whether the kernel must combine its terms as it does in the model call.
bool og_is_pinned(const struct og_planning *planning, const struct og_kernel *kernel);
bool og_is_model(const struct og_planning *planning);
// For the model call: whether a way would serve every batch. The grid may be adjusted to.
bool og_can_pin_nest(const struct og_nest *nest);
bool og_make_pinnable(const struct og_nest *nest, struct og_grid *grid);
void og_set_pin(const struct og_nest *nest, const struct og_choice *choice);
// For the real call. False if its tensors do not lie as the model's way needs.
bool og_follow_pin(const struct og_space *space, struct og_nest *nest, struct og_choice *choice);

// ---- repack.c

// Makes launches that were planned for `packed` serve `real`, which differs in the tensors `moved`.
opgen_status og_add_repacking(const struct og_binding *real, const struct og_binding *packed,
                              og_param_set moved, struct og_launches *launches);

// ---- space.c

int64_t og_guess_ragged_extent(const struct og_planning *planning);
// The product of the extents of `axes`. It wraps, like the language's integers.
int64_t og_size_of(const struct og_planning *planning, og_axis_set axes);
// In bytes. A group's is that of its last dimension of more than one position.
int64_t og_stride_along(const struct og_planning *planning, const struct og_operand *operand,
                        int axis);
// False if it has too many positions or dimensions.
bool og_make_space(const struct og_planning *planning, const struct og_kernel *kernel,
                   struct og_space *space);

// ---- nest.c

// The nest that is number `option` for the variant, from 0 below OG_NEST_OPTIONS, if there is one.
enum { OG_NEST_OPTIONS = 3 };
bool og_make_nest(const struct og_space *space, const struct og_variant *variant, int option,
                  struct og_nest *nest);

// Empties a nest, and gives it its variant.
void og_start_nest(const struct og_space *space, const struct og_variant *variant,
                   struct og_nest *nest);
void og_copy_dims(struct og_dims *to, const struct og_dims *from);
// Puts first the dimension of rows along which an input moves fastest, if there is one.
void og_favour_crossed_input(struct og_nest *nest);
// Whether `outer` goes on where `inner` ends, for all `operands`.
bool og_continues(const struct og_dim *inner, const struct og_dim *outer, og_operand_set operands);
// Sorts out the dimensions of one position, and joins those that are adjacent for all `operands`.
void og_merge_dims(struct og_dims *dims, og_operand_set operands);
// Makes `factor` positions into one, and drops any that are left over.
void og_coarsen_dim(struct og_dim *dim, int64_t factor);

// How often a thread's loops along `axes` run their innermost body.
double og_trips(const struct og_planning *planning, const struct og_variant *variant,
                og_axis_set axes);

// Adds the instructions of each frequency, with all those trips.
void og_count_work(const struct og_planning *planning, const struct og_variant *variant,
                   double *work);

// ---- staged.c

// Deals the dimensions of a staged nest out. False if its tiles would gain nothing.
bool og_deal_staged(struct og_nest *nest, const struct og_dims *dims, int option);
// Whether the operand is staged, and lies densely from one row to the next and not along a row.
bool og_is_crossed(const struct og_nest *nest, int operand);
// With `at` 0.
struct og_tile_slot og_tile_slot_of(const struct og_nest *nest, int64_t rows, int operand);
// Bytes from one element of a row to the next, in an operand's tile.
int64_t og_element_step(const struct og_nest *nest, const struct og_tile_slot *slot, int operand);
int64_t og_tile_bytes(const struct og_nest *nest, int64_t rows, og_operand_set operands);

// ---- scan.c

bool og_deal_ordered(struct og_nest *nest, const struct og_dims *dims);
// Reverses the loop if need be, once it has its vectors, which keep their own direction. False if
// the variant cannot walk it.
bool og_finish_ordered(struct og_nest *nest);

// How the states of a scanned row climb from its threads.
struct og_scan_levels {
    int64_t pitch, reach;  // in a warp they are `pitch` lanes apart, within `reach` lanes
    int64_t warps;         // of a row
    int64_t set_bytes;     // of the totals of all a block's warps
    int64_t carries;       // for each `reach` of threads, at each position of the scans' loop
    int64_t nodes, height; // of the tree of a team's totals
};

struct og_scan_levels og_scan_levels_of(const struct og_nest *nest, const struct og_grid *grid);
// Sets the launch parameters that scans need.
void og_tile_ordered(const struct og_nest *nest, const struct og_grid *grid, union og_tiling *t);

// ---- vectors.c

// Groups the nest's fastest dimension into vectors. False if an operand cannot move so.
bool og_make_vectors(struct og_nest *nest);
// Whether the operands lie as the accesses that do not follow the nest's vector need.
bool og_check_accesses(const struct og_nest *nest);

// ---- grids.c

struct og_grid_visitor {
    const struct og_nest *nest;
    const struct og_device *device;
    // Is told each shape of a block, with its tiles, and says whether to go on to its grids.
    bool (*enter)(void *context, const struct og_grid *shape);
    void (*visit)(void *context, struct og_grid *grid);
    void *context;
    int threads; // if not 0, grids that keep rows on chip have about that many on a multiprocessor
    const struct og_grid *model; // if not NULL, grids share the work out much as this one does
};

// Offers each grid that is worth a look, and that the device can run.
void og_list_grids(const struct og_grid_visitor *visitor);
// The same in two steps.
void og_list_shapes(const struct og_nest *nest, struct og_shapes *shapes);
void og_share_shape(const struct og_grid_visitor *visitor, const struct og_shape *shape);
// Fits a grid to a nest that has other rows, and leaves each row's share of it as it is.
bool og_refit_grid(const struct og_nest *nest, const struct og_device *device,
                   struct og_grid *grid);

// ---- occupancy.c

struct og_shared og_shared_layout(const struct og_nest *nest, const struct og_grid *grid);
// On a multiprocessor, as far as registers go.
int64_t og_most_threads(const struct og_variant *variant, const struct og_device *device);
// Sets its `shared_bytes` and its `together`, which is 0 if a block does not fit.
void og_measure_grid(const struct og_nest *nest, const struct og_device *device,
                     struct og_grid *grid);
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
    double partial_sectors;            // the pieces of those that begin or end inside a sector
};

struct og_traffic {
    struct og_flow read, written;
    struct og_flow resident; // the part of `read` that later passes need again
    double part_bytes;       // of crosswise sums, from each block
    double serial_trips;     // to memory, one after another in the loops of an item
    double freshness;   // the share of loads that are first readings, in the input where it is most
    double tile_cycles; // of shared memory, at the elements of staged operands
};

// It depends on the shape of a block, and not on how blocks share the work.
struct og_traffic og_traffic_of(const struct og_nest *nest, const struct og_grid *grid);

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
    const struct og_nest *nest;
    const struct og_traffic *traffic;
    const struct og_grid *grid;
};

// An estimate of the time.
double og_cost(const struct og_prices *price, const struct og_way *way);
// That of copying a tensor of the call.
double og_copy_cost(const struct og_planning *planning, int param);
// No variant of the kernel costs less. This counts only the call's tensors, so it needs no space.
double og_kernel_bound(const struct og_planning *planning, const struct og_kernel *kernel);
// No way of the variant costs less. DBL_MAX if it can have none.
double og_variant_bound(const struct og_prices *price, const struct og_space *space,
                        const struct og_variant *variant);
// No grid with that shape of a block costs less.
double og_least_cost(const struct og_prices *price, const struct og_way *way);

// ---- routine.c

// Makes a routine's tables. False if its rows, or their elements, cannot be counted in 32 bits.
bool og_make_routine(const struct og_space *space, struct og_nest *nest);
// NULL if the kernel lacks it.
const struct og_variant *og_find_stage(const struct og_kernel *kernel, int stage);
// Appends a launch of `tiling.tiles` times `tiling.team` blocks. It fills in what the tables need.
opgen_status og_launch_stage(struct og_planning *planning, struct og_nest *nest, int stage,
                             union og_tiling tiling, int64_t block, int64_t shared_bytes);
// A routine is the same in every strategy but for the loops in its threads, so only those are
// priced.
double og_stage_loops_cost(const struct og_nest *nest, const struct og_launch *launch);

// ---- order.c

// Appends the launches of a ranking or a cutoff, and reserves their workspace.
opgen_status og_plan_order(struct og_planning *planning, struct og_nest *nest);

// ---- scatter.c

// Room for a call with the program's scratch axes among its own.
struct og_wider_call {
    struct og_binding binding;
    struct og_signature signature;
    struct og_axis axes[OG_MAX_AXES];
};

// Makes that the planning's call, if there are any. False if it has too many dimensions.
bool og_add_scratch_axes(struct og_planning *planning, struct og_wider_call *wider);
bool og_meets_conditions(const struct og_planning *planning, const struct og_strategy *strategy);
// The shared memory that a block's bins take.
int64_t og_bin_room(const struct og_nest *nest, const struct og_grid *grid);
// A kernel with bins or tallies has one grid, which is not left to the cost model.
bool og_has_own_grid(const struct og_nest *nest);
void og_list_own_grid(const struct og_grid_visitor *visitor);
// Reserves each block's part of the workspace, and says where they are.
void og_place_bins(struct og_planning *planning, const struct og_nest *nest,
                   const struct og_grid *grid, union og_tiling *tiling);

// ---- encode.c

struct og_divider og_make_divider(int64_t divisor);
// Gives its offset.
int64_t og_reserve_workspace(struct og_planning *planning, int64_t bytes);
// Those that the kernel writes.
void og_reserve_temporaries(struct og_planning *planning, const struct og_kernel *kernel);
// Appends one launch, with the tiling, grid, block and shared bytes of `shape`.
opgen_status og_encode_stage(struct og_planning *planning, const struct og_nest *nest,
                             const struct og_launch *shape);
// Appends one that is zero, with room for its parameter and patches. NULL if there is no memory.
struct og_launch *og_add_launch(struct og_launches *launches, size_t param_bytes, size_t patches);
// Appends the launches, and reserves their workspace.
opgen_status og_encode(struct og_planning *planning, const struct og_nest *nest,
                       const struct og_grid *grid);

#endif
