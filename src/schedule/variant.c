// Writes a body's three records: its loop nest, how each operand is accessed, and the levels
// through which its partial results are combined.
#include "abi/params.h"
#include "schedule/nests.h"

enum {
    FAST_TABLE_DIMS = 5,
    LEAST_ASYNC_BYTES = 4,
    MOST_WRAPPED_INPUTS = 2,
    MOST_STRIDED_VECTORS = 4, // of one operand in an item: each takes much code
    ASYNC_ARCH = 80,
    OVERLAP_ARCH = 90,
};

bool is_plain_load(const struct node *node) {
    return node->kind == NODE_LOAD && !node->inputs[LOAD_ADDRESS] && !node->inputs[LOAD_GUARD] &&
           !node->inputs[LOAD_POSITION] && !node->bits;
}

bool has_loops(const struct body *body) {
    for (int id = 0; id < body->nodes.count; id++)
        if (body->nodes.items[id]->kind == NODE_COUNTER)
            return true;
    return false;
}

bool folds_in_thread(const struct body *body) {
    for (int id = 0; id < body->nodes.count; id++)
        if (body->nodes.items[id]->kind == NODE_FOLD &&
            body->nodes.items[id]->fold->owner == A_THREAD)
            return true;
    return false;
}

bool can_peel(const struct body *body) {
    for (int id = 0; id < body->nodes.count; id++) {
        const struct node *node = body->nodes.items[id];
        if (node->is_live && node->kind == NODE_LOAD && node->width > 1 && !is_plain_load(node))
            return false;
    }
    for (int i = 0; i < body->kernel->operands.count; i++)
        if (body->accesses[i].dense || (body->kernel->operands.items[i].written &&
                                        body->accesses[i].width > 1 && body->accesses[i].count > 1))
            return false;
    return !has_loops(body) && !body->nest.anchored && !body->kernel->group_axes;
}

static void mark_terms(bool *marked, const struct terms *terms) {
    for (int i = 0; i < terms->groups * terms->size * terms->fields; i++)
        marked[terms->nodes[i]->id] = true;
}

static void mark_store(bool *marked, const struct store *store) {
    for (int i = 0; i < store->location.width; i++)
        marked[store->values[i]->id] = true;
    if (store->location.address)
        marked[store->location.address->id] = true;
    if (store->location.guard)
        marked[store->location.guard->id] = true;
}

bool *pass_nodes(const struct body *body, int pass) {
    bool *marked = ARENA_ARRAY(body->arena, bool, body->nodes.count);
    if (body->row_extent && pass != OG_NONE)
        marked[body->row_extent->id] = true;
    for (int i = 0; i < body->reducers.count; i++)
        if (body->reducers.items[i]->fold->round == pass)
            mark_terms(marked, &body->reducers.items[i]->fold->terms);
    for (int i = 0; i < body->stores.count && pass == body->rounds.passes - 1; i++)
        if (!body->stores.items[i].is_peeled)
            mark_store(marked, &body->stores.items[i]);
    for (int i = 0; i < body->store_loops.count && pass == body->rounds.passes - 1; i++)
        marked[body->store_loops.counters[i]->id] = true;
    for (int i = 0; i < body->row_stores.count && pass == OG_NONE; i++)
        mark_store(marked, &body->row_stores.items[i]);
    for (int i = 0; i < body->crosswise.count; i++)
        for (int v = 0; v < body->nest.vector && body->crosswise.items[i].pass == pass; v++)
            marked[body->crosswise.items[i].terms[v]->id] = true;
    for (int id = body->nodes.count - 1; id >= 0; id--) {
        const struct node *node = body->nodes.items[id];
        if (marked[id] && (node->kind != NODE_FOLD || node->fold->owner != A_KERNEL))
            for (int i = 0; i < node->input_count; i++)
                if (node->inputs[i])
                    marked[node->inputs[i]->id] = true;
    }
    return marked;
}

// ---- Accesses

// The operands of which the elements read one plain vector each, and nothing else.
static og_operand_set plain_inputs(const struct body *body) {
    og_operand_set plain = 0;
    for (int id = 0; id < body->nodes.count; id++) {
        const struct node *node = body->nodes.items[id];
        if (node->is_live && is_plain_load(node) && node->level == PER_ELEMENT &&
            node->width == body->nest.vector && body->accesses[node->index].count == 1 &&
            !body->accesses[node->index].dense)
            plain |= og_operand_bit(node->index);
    }
    return plain;
}

bool is_always_whole(const struct body *body, int operand) {
    const struct og_operand *described = &body->kernel->operands.items[operand];
    return described->source != OG_FROM_POSITION && described->axes == body->kernel->axes &&
           !may_be_absent(body->schedule, body->kernel, operand);
}

// An output is best, as it has no fallback.
int find_leader(const struct body *body) {
    int leader = OG_NONE;
    for (int i = 0; i < body->kernel->operands.count; i++)
        if (is_always_whole(body, i) && body->accesses[i].count && body->accesses[i].along_vector &&
            (leader == OG_NONE || body->kernel->operands.items[i].written))
            leader = i;
    return leader;
}

// The inputs with every axis that more than one pass reads.
static og_operand_set resident_inputs(const struct body *body, og_operand_set plain) {
    og_operand_set seen = 0, again = 0;
    for (int pass = 0; pass < body->rounds.passes && body->rounds.passes > 1; pass++) {
        const bool *needed = pass_nodes(body, pass);
        og_operand_set read = 0;
        for (int id = 0; id < body->nodes.count; id++)
            if (needed[id] && body->nodes.items[id]->kind == NODE_LOAD)
                read |= og_operand_bit(body->nodes.items[id]->index);
        again |= seen & read & plain;
        seen |= read;
    }
    OG_EACH_BIT (i, again)
        again &= is_always_whole(body, i) ? again : ~og_operand_bit(i);
    return again;
}

// Tensors with every axis, of which an item is one element at the origin.
static bool can_stage(const struct body *body, int operand, og_operand_set plain) {
    const struct og_operand *described = &body->kernel->operands.items[operand];
    return is_always_whole(body, operand) && !described->indexed &&
           (described->written || plain & og_operand_bit(operand));
}

// An input of one dimension that is split into kept and reduced axes, like a weight for each
// channel of a group. Where vectors lie across rows, they lie along that whole dimension.
static bool is_invariant(const struct body *body, const struct og_operand *operand) {
    og_axis_set kept = body->nest.kept, reduced = body->kernel->axes & ~kept;
    return body->nest.across_rows && body->nest.vector > 1 && body->rounds.count &&
           operand->source == OG_FROM_PARAM &&
           body->schedule->signature->params[operand->index].dimension_count == 1 &&
           operand->varies & kept && operand->varies & reduced && reduced & ~operand->axes;
}

// Strided vectors take much code, and gain little where elements are wide. In a loop, any
// fallback's branches would keep the loads from overlapping.
static enum og_fallback choose_fallback(const struct body *body, int i) {
    const struct nest *nest = &body->nest;
    const struct og_access *access = &body->accesses[i];
    const struct og_operand *operand = &body->kernel->operands.items[i];
    if (operand->written || operand->source == OG_FROM_POSITION || !access->along_vector ||
        access->dense || access->width < nest->vector || nest->anchored || nest->in_registers ||
        access->count > MOST_STRIDED_VECTORS || nest->second_bits || has_loops(body))
        return OG_NO_FALLBACK;
    return nest->vector > 2 && !body->kernel->has_siblings && !body->kernel->scans.count
               ? OG_STRIDED
               : OG_REPEATED;
}

// The axes that can have adjacent vectors in some layout. A fixed factor keeps those before it in
// its dimension apart, unless the vectors take it in.
static og_axis_set adjacent_axes(const struct body *body, int operand) {
    const struct og_operand *described = &body->kernel->operands.items[operand];
    const struct og_param *param = &body->schedule->signature->params[described->index];
    og_axis_set axes = 0;
    for (int d = 0; d < param->dimension_count; d++)
        for (int f = param->dimensions[d].factor_count - 1; f >= 0; f--) {
            og_axis_set axis = og_axis_bit(param->dimensions[d].factors[f]);
            axes |= axis;
            if (axis & described->indexed & ~body->accesses[operand].dense &&
                fixed_size(body->schedule, axis) > 1)
                break;
        }
    return axes;
}

og_axis_set possible_vector_axes(const struct body *body) {
    og_axis_set axes = body->nest.vector_axes;
    for (int i = 0; i < body->kernel->operands.count && !body->nest.staged; i++) {
        const struct og_operand *operand = &body->kernel->operands.items[i];
        if (body->accesses[i].along_vector && operand->source == OG_FROM_PARAM &&
            !choose_fallback(body, i) && !is_invariant(body, operand) &&
            !may_be_absent(body->schedule, body->kernel, i))
            axes &= adjacent_axes(body, i);
    }
    return axes;
}

// A map's vectors can ignore the ends of odd runs, if only repeated inputs change there. Those are
// the ones that are broadcast, or failing that any, since a call may repeat one.
static og_operand_set wrapped_inputs(const struct body *body, og_operand_set plain) {
    const struct kernel *kernel = body->kernel;
    if (!body->nest.peels || body->rounds.count || body->nest.tiling > 1 ||
        body->nest.vector_axes != kernel->axes)
        return 0;
    og_operand_set broadcast = 0;
    OG_EACH_BIT (i, plain)
        broadcast |= kernel->operands.items[i].axes != kernel->axes ? og_operand_bit(i) : 0;
    og_operand_set inputs = broadcast ? broadcast : plain;
    return __builtin_popcountll(inputs) <= MOST_WRAPPED_INPUTS ? inputs : 0;
}

static void describe_accesses(const struct body *body, struct og_variant *variant, int arch) {
    const struct kernel *kernel = body->kernel;
    og_operand_set plain = plain_inputs(body);
    bool keeps = !body->nest.in_registers && !body->nest.general && !body->nest.staged;
    og_operand_set resident = keeps ? resident_inputs(body, plain) : 0;
    og_operand_set wrapped = wrapped_inputs(body, plain);
    variant->asynchronous = resident && arch >= ASYNC_ARCH;
    variant->accesses =
        ARENA_ARRAY(body->schedule->arena, struct og_access, kernel->operands.count);
    for (int i = 0; i < kernel->operands.count; i++) {
        struct og_access *access = &variant->accesses[i];
        *access = body->accesses[i];
        access->fallback = choose_fallback(body, i);
        if (resident & og_operand_bit(i)) {
            access->residence = OG_RESIDENT;
            access->fallback = access->fallback == OG_STRIDED ? OG_STRIDED : OG_NO_FALLBACK;
            variant->asynchronous &=
                access->width * og_operand_size(&kernel->operands.items[i]) >= LEAST_ASYNC_BYTES;
        } else if (body->nest.staged && can_stage(body, i, plain)) {
            access->residence = OG_STAGED;
            access->fallback = body->nest.vector > 1 ? OG_STRIDED : OG_NO_FALLBACK;
        } else if (plain & og_operand_bit(i) && is_invariant(body, &kernel->operands.items[i])) {
            access->residence = OG_INVARIANT;
        } else if (wrapped & og_operand_bit(i) && access->fallback == OG_STRIDED) {
            access->fallback = OG_WRAPPED;
        }
    }
}

// Whether all that it reads of the inouts that it rereads can be loaded as the tile starts.
static bool can_fence(const struct body *body) {
    const struct kernel *kernel = body->kernel;
    bool waits = body->rounds.count && body->rounds.passes > body->rounds.count;
    for (int id = 0; id < body->nodes.count; id++) {
        const struct node *node = body->nodes.items[id];
        if (node->kind != NODE_LOAD || !node->is_live)
            continue;
        const struct og_operand *operand = &kernel->operands.items[node->index];
        if (operand->source != OG_FROM_PARAM || !(kernel->rereads & og_param_bit(operand->index)) ||
            (operand->axes == kernel->axes && !(kernel->shifted & og_operand_bit(node->index))))
            continue;
        if (node->ready || node->loops ||
            !(body->nest.in_registers || (waits && node->level <= PER_ROW)))
            return false;
    }
    return kernel->rereads && !(body->nest.kept & ~kernel->row_axes);
}

// ---- The nest

static void add_loop(struct og_variant *variant, enum og_part part, enum og_role role,
                     og_axis_set axes, int extent) {
    variant->loops[variant->loop_count++] = (struct og_loop){part, role, axes, extent};
}

static bool may_have_teams(const struct body *body) {
    return (!body->nest.in_registers || is_held(&body->nest)) && !body->nest.staged &&
           !body->row_extent && !body->kernel->scan_loop;
}

static void add_item_loops(const struct body *body, struct og_variant *variant) {
    const struct nest *nest = &body->nest;
    og_axis_set seen = 0;
    OG_EACH_BIT (axis, nest->tiled_axes)
        add_loop(variant, OG_ITEM, OG_UNROLLED, og_axis_bit(axis),
                 tile_side(nest, og_axis_bit(axis)));
    for (int id = 0; id < body->nodes.count; id++) {
        const struct node *node = body->nodes.items[id];
        if (node->kind == NODE_COUNTER && !(seen & og_axis_bit(node->index)))
            add_loop(variant, OG_ITEM, OG_SERIAL, og_axis_bit(node->index), node->width);
        seen |= node->kind == NODE_COUNTER ? og_axis_bit(node->index) : 0;
    }
    if (body->kernel->group_axes)
        add_loop(variant, OG_ITEM, OG_THREADS, body->kernel->group_axes, 0);
    add_loop(variant, OG_ITEM, OG_VECTOR, nest->vector_axes, nest->vector);
}

static void describe_nest(const struct body *body, struct og_variant *variant, int unroll) {
    enum { MOST_LOOPS = 11 + OG_MAX_AXES };
    const struct nest *nest = &body->nest;
    og_axis_set kept = nest->kept, rest = body->kernel->axes & ~kept;
    bool loops = !nest->in_registers;
    bool is_segmented = !nest->general && !body->row_extent && !body->kernel->scans.count &&
                        !nest->spaced && (nest->in_registers || (nest->vector == 1 && unroll > 1));
    variant->loops = ARENA_ARRAY(body->schedule->arena, struct og_loop, MOST_LOOPS);
    add_loop(variant, OG_ROWS, OG_BLOCKS, kept, 0);
    bool has_teams = may_have_teams(body);
    if (body->crosswise.count || (has_teams && loops && (nest->general || og_team_waits(variant))))
        add_loop(variant, OG_ROWS, OG_SERIAL, kept, 0);
    if (has_teams)
        add_loop(variant, OG_ELEMENTS, OG_BLOCKS, rest, 0);
    if (!nest->across_rows)
        add_loop(variant, OG_ROWS, OG_THREADS, kept, 0);
    if (loops)
        add_loop(variant, OG_ELEMENTS, OG_SERIAL, rest, 0);
    add_loop(variant, OG_ELEMENTS,
             is_segmented   ? OG_SEGMENTS
             : nest->spaced ? OG_SPACED
                            : OG_UNROLLED,
             rest, unroll);
    add_loop(variant, OG_ELEMENTS, OG_THREADS, rest, 0);
    if (nest->across_rows)
        add_loop(variant, OG_ROWS, OG_THREADS, kept, 0);
    add_item_loops(body, variant);
}

// ---- The whole

static unsigned combining_levels(const struct body *body, const struct og_variant *variant) {
    unsigned levels = OG_WARP_LEVEL | OG_BLOCK_LEVEL;
    if (body->kernel->scans.count) // a team that scans cannot also reduce
        return levels | (!variant->rounds && may_have_teams(body) ? OG_TEAM_LEVEL : 0) |
               (variant->rounds && body->nest.across_rows ? OG_COLUMN_LEVEL : 0);
    levels |= may_have_teams(body) ? OG_TEAM_LEVEL : 0;
    levels |= body->nest.across_rows ? OG_COLUMN_LEVEL : 0;
    levels |= body->nest.across_rows && og_team_waits(variant) ? OG_GROUP_LEVEL : 0;
    return variant->rounds ? levels : 0;
}

// A nest may split two dimensions.
static int most_dims(const struct body *body) {
    int dims = body->nest.general ? 0 : 2,
        most = body->nest.general ? OG_MAX_TABLE_DIMS : FAST_TABLE_DIMS;
    OG_EACH_BIT (axis, body->kernel->axes)
        dims += is_group(body->schedule, axis) ? OPGEN_MAX_RANK : 1;
    return dims > most ? most : dims ? dims : 1;
}

static int bytes_with(const struct body *body, struct og_variant *variant, int table_dims) {
    struct og_kernel kernel = kernel_description(body->kernel);
    struct og_form form = og_form_of(&kernel, variant);
    variant->table_dims = table_dims;
    return og_layout_of(&kernel, variant, &form).bytes + OG_PARAMETER_ROOM;
}

struct og_variant describe_variant(const struct body *body, int unroll, int arch) {
    struct og_variant variant = {.rounds = body->rounds.count,
                                 .passes = body->rounds.passes,
                                 .leader = body->nest.peels ? find_leader(body) : OG_NONE,
                                 .counted = body->counted,
                                 .most_extent = body->most_extent,
                                 .small_scalars = body->nest.small_scalars,
                                 .general = body->nest.general,
                                 .is_fallback = body->nest.is_fallback,
                                 .overlaps = arch >= OVERLAP_ARCH,
                                 .fenced = can_fence(body)};
    describe_nest(body, &variant, unroll);
    describe_accesses(body, &variant, arch);
    variant.levels = combining_levels(body, &variant);
    int dims = most_dims(body);
    while (bytes_with(body, &variant, dims) > OG_MAX_PARAM_BYTES && dims > 1)
        dims--;
    return variant;
}

int parameter_bytes(const struct body *body, bool has_every_dim) {
    struct og_variant variant = describe_variant(body, 1, 0);
    return bytes_with(body, &variant, has_every_dim ? most_dims(body) : 1);
}
