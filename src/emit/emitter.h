// The state of one variant while it is built. The emitter walks the variant's loop nest, and
// computes the body's nodes at the depth where each belongs. abi/kernel.h explains rows, tiles,
// teams, items and chunks.
#ifndef OPGEN_EMIT_EMITTER_H
#define OPGEN_EMIT_EMITTER_H

#include "abi/params.h"
#include "machine/build.h"
#include "schedule/nests.h"
#include "sema/prelude.h"

#include <stddef.h>

// A thread has two parts to play: it is one of the lanes that combine a row, and it moves vectors.
// Unless vectors lie across rows, the two coincide.
struct thread {
    m_value id;
    m_value rank; // of its block in the team
    m_value first_tile, tile_step, tile_end;
    m_value part; // of the crosswise sums
    m_value row, lane;
    m_value column, along; // of its vectors in the tile
    m_value begin, end;    // of its indices in the loop
    m_value warp_slots;    // in shared memory
};

struct tile {
    m_value index;
    m_value first_row, row_count;
    m_value row, has_row;
    m_value limit; // thread.end, or 0 if the thread has no items here
    m_value bases[OG_MAX_OPERANDS];
};

struct chunk {
    m_value number;
    m_value indices[MAX_UNROLL], valid[MAX_UNROLL];
    m_value segments;           // of a segmented chunk, those that reach as far as its index
    m_value shifts[MAX_UNROLL]; // at the ends of runs: elements from what the indices give
    og_operand_set located;
    m_value *offsets; // [unroll][operands]
};

// Values that travel together. Those that are M_NOTHING take no room.
struct record {
    int count;
    m_value *values;
};

// What a node has come to. It is unknown while `value` is M_NOTHING.
struct slot {
    m_value value;
    struct m_vector *vector; // of a load, whose element 0 is number `first`
    int first;
    const m_value *results; // of a fold
};

struct change {
    struct slot *slot;
    struct slot before;
};

struct node_list {
    VECTOR(const struct node *) of;
};

struct emitter {
    struct arena *arena;
    struct m_kernel *k;
    struct ir_prelude *prelude;
    int arch;
    const struct body *body;
    struct og_kernel kernel;
    struct og_variant *variant;
    struct og_form form; // at the ends of runs, that of single elements
    struct og_layout layout;
    int parameter_offsets[OG_PARAMETER_COUNT], parameters_end;
    opgen_type index_type;
    og_operand_set elements; // the operands that change within a row, less the crosswise sums
    bool **needed;           // by pass, then by node

    struct thread thread;
    struct tile tile;
    struct chunk chunk;
    struct slot *slots; // [unroll][nodes]
    VECTOR(struct change) trail;
    int *visits, visit;       // by node: the last search to reach it
    uint32_t masks;           // the sets of tests so far of which items a chunk has
    og_axis_set open_loops;   // of the thread
    m_value row_guard;        // under which the row's inputs are read
    enum level assured;       // a branch has left out the threads with no work up to this level
    m_value *next_row_inputs; // by node: variables that are loaded a tile ahead
    m_value *crosswise;       // [sum][unroll][vector]
    enum m_cache last_use;    // how this pass marks the vectors that it moves for the last time
    m_value tree_side;        // which of the two sets of warps' results is next
    m_value scan_position;    // along the loop that the kernel's scans are in
    m_value scan_side;        // likewise for scans
    m_value arrivals;         // what the team's counter will have reached at the last barrier

    int zone_count;
    struct og_work zones[M_ZONES]; // the first is not counted
};

// ---- kernel.c

struct emitter start_emitter(struct arena *arena, struct ir_prelude *prelude, int arch,
                             const struct body *body, struct og_variant *variant);
// Builds `variant`, and fills in its sizes and launch parameters. Its `work` is by zone of the
// code, and has yet to be counted.
struct m_kernel *emit_kernel(struct arena *arena, struct ir_prelude *prelude, int arch,
                             const struct body *body, struct og_variant *variant);
// Says how often the code to come runs, within the open loops. Both return the zone that they
// leave.
int count_per(struct emitter *e, enum og_frequency frequency);
int count_nothing(struct emitter *e);
// Like count_per(), but code that is not counted stays so.
int count_often(struct emitter *e, enum og_frequency frequency);

// ---- parameters.c

#define TILING(e, name) launch_parameter(e, OG_PARAMETER_##name, OPGEN_U32)
#define TILING_INDEX(e, name) launch_parameter(e, OG_PARAMETER_##name, (e)->index_type)
#define TILING_ADDRESS(e, name) launch_parameter(e, OG_PARAMETER_##name, OPGEN_U64)
#define DIVIDE(e, n, name) divide_at(e, n, parameter_offset(e, OG_PARAMETER_##name), M_ALWAYS)
#define SLOT(e, operand, field, type)                                                              \
    m_param((e)->k, type,                                                                          \
            og_slot_offset(&(e)->layout, operand) + (int)offsetof(struct og_operand_slot, field),  \
            M_ALWAYS)

struct division {
    m_value quotient, remainder;
};

// A launch parameter is added to the variant when it is first read. A divider reads as its divisor.
int parameter_offset(struct emitter *e, enum og_parameter parameter);
m_value launch_parameter(struct emitter *e, enum og_parameter parameter, opgen_type type);
// By the divider at `offset` plus `cursor`; or, for a 64-bit `n`, by the number there.
struct division divide_at(struct emitter *e, m_value n, int offset, m_value cursor);
m_value shared_at(struct emitter *e, m_value offset);
m_value operand_present(struct emitter *e, int operand);

// ---- address.c

void locate_thread(struct emitter *e, m_value block);
m_value block_number(struct m_kernel *k, bool from_end);
// Finds the thread's row and items in a tile, with the bases of `operands`.
struct tile locate_tile(struct emitter *e, m_value index, og_operand_set operands);
struct tile next_tile(struct emitter *e, og_operand_set operands);
// Sets `bases`, by operand, to where a row starts.
void locate_row(struct emitter *e, m_value row, og_operand_set operands, m_value *bases);
// Starts chunk `number` of the loop, with the offsets of `operands`. Others can follow.
void locate_chunk(struct emitter *e, m_value number, og_operand_set operands);
void locate_operands(struct emitter *e, og_operand_set operands);
// Which items the chunk has in a tile.
void mask_chunk(struct emitter *e, const struct tile *tile, m_value *valid);
// Tests that again for the code to come, if the results are too many for the predicate registers.
void renew_mask(struct emitter *e);
m_value count_items(struct emitter *e);
// Starts a chunk of single elements, numbers `first` and up of the ends of the row's runs.
void locate_ends(struct emitter *e, m_value first, m_value limit, og_operand_set operands);
// What must be located to load or store `operands`.
og_operand_set with_leader(const struct emitter *e, og_operand_set operands);

// The address of some element of item `u` of the chunk.
struct m_address rough_address(struct emitter *e, const struct tile *tile, int operand, int u);
// That of its first: for any operand, and more cheaply for one that moves in aligned vectors.
struct m_address exact_address(struct emitter *e, const struct tile *tile, int operand, int u);
struct m_address aligned_address(struct emitter *e, const struct tile *tile, int operand, int u);

// ---- values.c

// Computes a graph of constants, arguments and operators. Returns its values, by id.
m_value *inline_graph(struct emitter *e, const struct ir_graph *graph, const m_value *arguments);
m_value apply_operator(struct emitter *e, enum og_operator op, bool coarse,
                       const m_value *operands);

struct slot *slot_of(const struct emitter *e, const struct node *node, int u);
void set_slot(struct emitter *e, const struct node *node, int u, struct slot slot);
// What is computed under a branch or in a loop must be forgotten after it.
int mark(const struct emitter *e);
void forget(struct emitter *e, int mark);

void add_node(struct emitter *e, struct node_list *list, const struct node *node);
// Computes `roots` for item `u`, and what leads to them, as far as the `loops` that are open allow.
void evaluate_within(struct emitter *e, struct node_list roots, int u, og_axis_set loops);
void evaluate(struct emitter *e, struct node_list roots, int u);
// Only the loads among those, and the folds with loops, which do best if they start together.
void evaluate_slow_nodes(struct emitter *e, struct node_list roots, int u);
m_value value_of(struct emitter *e, const struct node *node, int u);
// Whether the thread has work for a node of that level.
m_value guard_at(struct emitter *e, enum level level, int u);

// ---- quotients.c

// Computes one, with those of `pending` that have the same divisor.
void emit_quotients(struct emitter *e, const struct node *quotient, struct node_list pending,
                    int u);

// ---- loops.c

// Runs `trip` in a thread's loops, once what `roots` need from outside them is computed.
struct thread_loops {
    const struct loops *loops;
    struct node_list roots;
    enum level level;
    int u;
    void (*trip)(struct emitter *e, int u, const void *context);
    const void *context;
};

void run_loops(struct emitter *e, const struct thread_loops *run);
// Code that runs once in each `period` visits, which a variable counts.
struct periodic {
    m_label head, skipped;
    m_value visits;
    int period, zone;
};

struct periodic begin_periodic(struct emitter *e, m_value visits, int period);
void end_periodic(struct emitter *e, struct periodic code);
// Whether it is a fold that computes its terms as it goes.
bool takes_terms_in_turn(const struct node *node);
// Computes a thread's or a group's fold, with those of `pending` that can share its loops.
void emit_fold(struct emitter *e, const struct node *fold, struct node_list pending, int u);

// ---- loads.c

// Loads for items [first, first + count).
void load_vectors(struct emitter *e, struct node_list loads, int first, int count);
// The same in two steps, so that a branch can choose how the variables are filled.
void clear_vectors(struct emitter *e, struct node_list loads, int first, int count);
void fill_vectors(struct emitter *e, struct node_list loads, int first, int count);
void load_invariants(struct emitter *e);
// Whether the launch has none of `operands` fall back.
m_value are_whole(struct emitter *e, og_operand_set operands);
// The address of a vector that is loaded or stored in item `u`.
struct m_address vector_address(struct emitter *e, struct location location, enum level level,
                                int u);

// ---- prefetch.c

// Those of the chunk at hand, in any tile.
void prefetch_vectors(struct emitter *e, const struct tile *tile, og_operand_set operands);
// The block's first tile. One that repeats no tiles must have found that.
void prefetch_head(struct emitter *e);

// ---- stores.c

void store_item(struct emitter *e, int u, bool peeled);
void store_row(struct emitter *e);

// ---- scatter.c

// Makes a store that does not land alone. It may change `terms`.
void land_terms(struct emitter *e, const struct store *store, m_value *terms,
                struct m_address address, m_value active);
// Every thread of a block does these two, before and after all its stores.
void start_scatters(struct emitter *e);
void finish_scatters(struct emitter *e);

// ---- resident.c: the thread's own slots in shared memory

void locate_slots(struct emitter *e);
void load_slots(struct emitter *e, struct node_list loads);
void store_slots(struct emitter *e, struct node_list loads);
void fetch_slots(struct emitter *e, const struct tile *tile, og_operand_set operands);

// ---- staged.c: tiles in shared memory

void prefetch_tiles(struct emitter *e);
void stage_inputs(struct emitter *e);
void drain_outputs(struct emitter *e);

// ---- record.c

struct record new_record(struct emitter *e, int count);
struct record copy_record(struct emitter *e, struct record record);
struct record record_variables(struct emitter *e, struct record initial);
void assign_record(struct emitter *e, struct record variables, struct record values);
// As u32, with zeros after them up to record_bytes(); and back.
struct record to_words(struct emitter *e, struct record record);
struct record from_words(struct emitter *e, struct record like, const m_value *words);
int record_bytes(struct record record);
void store_record(struct emitter *e, struct record record, struct m_address address, m_value guard);
// Gives `otherwise` where the guard fails.
struct record load_record(struct emitter *e, struct record otherwise, struct m_address address,
                          m_value guard);

// ---- reducers.c: a partial result is one record, with the state of each of some `folds`

struct node_list folds_of_round(struct emitter *e, int round);
struct record start_partial(struct emitter *e, struct node_list folds);
// A partial with room for what only a long run of steps needs; settle_partial takes that out.
struct record start_running_partial(struct emitter *e, struct node_list folds);
struct record settle_partial(struct emitter *e, struct node_list folds, struct record partial);

bool needs_tidying(const struct fold *fold);
// A step takes terms in. One that comes first needs priming, and a long run needs tidying.
enum { PRIME = 1, STEP = 2, TIDY = 4 };
// With the chunk's terms for one of its columns.
struct record take_chunk(struct emitter *e, struct node_list folds, struct record partial,
                         unsigned stages, int column);
// Some terms of one group, as item `u` has them now.
struct term_range {
    int u, group, first, count; // OG_NONE for all
};

struct record take_terms(struct emitter *e, struct node_list folds, struct record partial,
                         unsigned stages, struct term_range range);
// Adjacent elements of one row, in a scan's order: the item of each, and its place in that.
struct scan_run {
    int count;
    int items[MAX_UNROLL], lanes[MAX_UNROLL];
};

struct record take_run(struct emitter *e, struct node_list folds, struct record partial,
                       unsigned stages, const struct scan_run *run);
// The steps of a merge. All their records have a partial's shape.
struct record find_anchors(struct emitter *e, struct node_list folds, struct record first,
                           struct record second);
struct record propose_bases(struct emitter *e, struct node_list folds, struct record partial,
                            struct record anchors);
struct record merge_bases(struct emitter *e, struct node_list folds, struct record a,
                          struct record b);
struct record adopt_bases(struct emitter *e, struct node_list folds, struct record partial,
                          struct record bases, struct record anchors);
struct record terms_of(struct emitter *e, struct node_list folds, struct record partial);
struct record add_terms(struct emitter *e, struct node_list folds, struct record a,
                        struct record b);
// Sets the folds' results for item `u`, the same in each `lanes` neighbours if that is a value.
void finish_partial(struct emitter *e, struct node_list folds, struct record partial, int u,
                    m_value lanes);

// Sets scans' results at one element, from their states before and after it.
void finish_scans(struct emitter *e, struct node_list folds, struct record before,
                  struct record after, int u, int lane);

// ---- combine.c

// Merges `partials` in their order, and uses them up. They are at least two.
struct record merge_partials(struct emitter *e, struct node_list folds, struct record *partials,
                             int count);

// What a word of a result holds until its member publishes it. As an f32 it is a NaN.
#define UNPUBLISHED UINT32_MAX

// Partial results in memory, for the lanes of a row to share out.
struct entries {
    m_value first, count, lanes;
    int unroll;
    struct m_address (*address)(struct emitter *e, int round, m_value entry);
};

void merge_entries(struct emitter *e, int round, struct record partial, struct entries entries);
// Merges the variables `partial` across each `span` neighbours in a warp, a power of two.
void merge_neighbours(struct emitter *e, struct node_list folds, struct record partial,
                      m_value span);
// Likewise across each `lanes`: a row's, or a power of two.
void combine_lanes(struct emitter *e, int round, struct record partial, m_value lanes);
m_value from_first_lane(struct emitter *e, m_value value, m_value lanes);

// ---- team.c

// Merges the variables `partial` across the lanes of each row in all of the team. A block with no
// more to do in this tile jumps to `leave`.
void combine_team(struct emitter *e, int round, struct record partial, m_label leave);
void leave_team(struct emitter *e);
// A team that polls does these two as its tile starts. A barrier must follow before it combines.
void clear_results(struct emitter *e);
void await_clearing(struct emitter *e);

// ---- columns.c: the way between rows and columns, where vectors lie across rows

void spread_row_values(struct emitter *e, int pass);
struct record gather_columns(struct emitter *e, int round, const struct record *columns);

// ---- crosswise.c

void start_crosswise(struct emitter *e);
void add_crosswise(struct emitter *e, int pass, int u);
void finish_crosswise(struct emitter *e);

// ---- passes.c

void fetch_first_tile(struct emitter *e);
void locate_registers(struct emitter *e);
void load_held(struct emitter *e);
void load_registers(struct emitter *e);
// Runs over the thread's elements. Returns its partial result, if the pass feeds a round.
struct record emit_pass(struct emitter *e, int pass);

// A loop of at least one trip.
struct loop {
    m_label head;
    m_value counter;
};

static inline struct loop begin_loop(struct m_kernel *k, const char *purpose, m_value first) {
    struct loop loop = {m_new_label(k, purpose), m_variable(k, first)};
    m_place(k, loop.head);
    m_no_unroll(k);
    return loop;
}

static inline void end_loop(struct m_kernel *k, struct loop loop, m_value step, m_value end) {
    m_assign(k, loop.counter, m_add(k, loop.counter, step));
    m_jump(k, loop.head, m_lt(k, loop.counter, end));
}

static inline m_value m_true(void) {
    return m_bits(OPGEN_BOOL, 1);
}

static inline m_value is_zero(struct m_kernel *k, m_value value) {
    return m_eq(k, value, m_bits(value.type, 0));
}

static inline bool is_known(const struct emitter *e, const struct node *node, int u) {
    return slot_of(e, node, u)->value.kind != M_NOTHING;
}

#endif
