// Lists the variants of a kernel. Only what changes the inner loop is one, since each costs file
// size; the planner chooses the rest. The emitter may unroll less, or drop one that is not general.
#include "abi/params.h"
#include "schedule/rounds.h"

enum {
    MOST_IN_PACK = 8,
    PACKED_UNROLL = 4, // 64 bytes of each operand in flight for each thread
    SCALAR_UNROLL = 16,
    FAST_TABLE_DIMS = 5,
};

struct lister {
    const struct schedule *schedule;
    struct kernel *kernel;
    int pack;
    bool lean; // the op has other reductions' kernels to find room for
};

static bool is_plain_tensor(const struct og_operand *operand) {
    return operand->source != OG_FROM_POSITION && !operand->gathered;
}

// As many elements as make 16 bytes of the widest operand that has every axis.
static int full_pack(const struct kernel *kernel) {
    int size = OG_PACK_BYTES / MOST_IN_PACK;
    for (int i = 0; i < kernel->operands.count; i++) {
        const struct og_operand *operand = &kernel->operands.items[i];
        if (is_plain_tensor(operand) && operand->axes == kernel->axes &&
            size < og_operand_size(operand))
            size = og_operand_size(operand);
    }
    return OG_PACK_BYTES / size;
}

// The inputs with every axis that more than one pass reads.
static og_operand_set reread_operands(const struct lister *l, const struct rounds *rounds) {
    og_operand_set seen = 0, reread = 0;
    for (int pass = 0; pass < rounds->passes; pass++) {
        reread |= seen & rounds->reads[pass];
        seen |= rounds->reads[pass];
    }
    OG_EACH_OPERAND (i, seen) {
        const struct og_operand *operand = &l->kernel->operands.items[i];
        if (!is_plain_tensor(operand) || operand->axes != l->kernel->axes ||
            may_be_absent(l->schedule, l->kernel, i))
            reread &= ~og_operand_bit(i);
    }
    return reread;
}

// A tensor that is always there, with every axis. An output is best, as it cannot be loose.
static int find_leader(const struct lister *l) {
    int leader = OG_NONE;
    for (int i = 0; i < l->kernel->operands.count; i++) {
        const struct og_operand *operand = &l->kernel->operands.items[i];
        if (is_plain_tensor(operand) && operand->axes == l->kernel->axes &&
            !may_be_absent(l->schedule, l->kernel, i) && (leader == OG_NONE || operand->written))
            leader = i;
    }
    return leader;
}

// An input of one dimension that is split into kept and reduced axes, like a weight for each
// channel of a group. Where packs lie across rows, they lie along that whole dimension.
static bool is_steady(const struct lister *l, const struct og_variant *variant,
                      const struct og_operand *operand) {
    og_axis_set reduced = l->kernel->axes & ~variant->kept;
    return variant->shape == OG_OUTER && variant->pack > 1 && variant->rounds &&
           operand->source == OG_FROM_PARAM &&
           l->schedule->signature->params[operand->index].dimension_count == 1 &&
           operand->varies & variant->kept && operand->varies & reduced && reduced & ~operand->axes;
}

// Trimmed runs and loose inputs take much code, and gain little where elements are wide.
static void choose_accesses(const struct lister *l, struct og_variant *variant) {
    bool adapts = variant->pack > 2 && !variant->in_registers && !l->lean;
    for (int i = 0; i < l->kernel->operands.count; i++) {
        const struct og_operand *operand = &l->kernel->operands.items[i];
        og_operand_set bit = og_operand_bit(i);
        bool is_input = !operand->written && is_plain_tensor(operand);
        if (is_input && is_steady(l, variant, operand))
            variant->steady |= bit;
        else if (is_input && adapts)
            variant->loose |= bit;
        else if (operand->written || variant->in_registers || variant->resident & bit)
            variant->strict |= bit;
    }
    bool trims = adapts && variant->shape == OG_INNER && l->kernel->axes != variant->kept;
    variant->leader = trims ? find_leader(l) : OG_NONE;
}

static void add(const struct lister *l, struct og_variant variant) {
    struct rounds rounds = plan_rounds(l->schedule, l->kernel, !variant.in_registers);
    variant.format = OG_MANIFEST_VERSION;
    variant.spaced = !variant.general && (variant.pack == 1 || variant.in_registers);
    variant.rounds = rounds.count;
    variant.passes = rounds.passes;
    variant.staged = variant.shape == OG_OUTER && og_team_waits(&variant);
    if (!variant.in_registers && !variant.general)
        variant.resident = reread_operands(l, &rounds);
    choose_accesses(l, &variant);
    struct og_kernel described = kernel_description(l->kernel);
    variant.table_dims = variant.general ? OG_MAX_TABLE_DIMS : FAST_TABLE_DIMS;
    while (variant.table_dims > 1 && og_layout_of(&described, &variant).bytes > OG_MAX_PARAM_BYTES)
        variant.table_dims--;
    VECTOR_PUSH(l->schedule->arena, l->kernel->variants, variant);
}

static void add_looped(const struct lister *l, enum og_template shape, og_axis_set kept, int pack) {
    int unroll = pack > 1 ? PACKED_UNROLL : l->pack > 2 ? SCALAR_UNROLL : SCALAR_UNROLL / 2;
    add(l, (struct og_variant){.shape = shape, .kept = kept, .pack = pack, .unroll = unroll});
}

static void add_in_registers(const struct lister *l, int pack, int elements) {
    add(l, (struct og_variant){.shape = OG_INNER,
                               .kept = l->kernel->kept,
                               .pack = pack,
                               .unroll = elements / pack,
                               .in_registers = true});
}

static void add_general(const struct lister *l) {
    add(l, (struct og_variant){.kept = l->kernel->kept, .pack = 1, .unroll = 1, .general = true});
}

// The axes of a map's smallest broadcast input. Keeping them makes rows, along which that input and
// all that follows from it is computed once.
static og_axis_set broadcast_axes(const struct kernel *kernel) {
    og_axis_set best = 0;
    for (int i = 0; i < kernel->operands.count; i++) {
        og_axis_set axes = kernel->operands.items[i].varies;
        if (kernel->operands.items[i].source != OG_FROM_POSITION && axes && axes != kernel->axes &&
            (!best || __builtin_popcount(axes) < __builtin_popcount(best)))
            best = axes;
    }
    return best;
}

// Whether the signature fixes these axes at too few positions to fill a pack.
static bool is_short(const struct lister *l, og_axis_set axes) {
    int64_t count = 1;
    for (int axis = 0; axis < l->schedule->signature->axis_count && count < l->pack; axis++) {
        int64_t fixed = l->schedule->signature->axes[axis].fixed;
        if (axes & og_axis_bit(axis))
            count = fixed == OG_NONE || fixed >= l->pack ? l->pack : count * fixed;
    }
    return count < l->pack;
}

static void list_for_map(const struct lister *l) {
    add_looped(l, OG_INNER, 0, l->pack);
    og_axis_set kept = broadcast_axes(l->kernel);
    if (kept && !is_short(l, l->kernel->axes & ~kept))
        add_looped(l, OG_INNER, kept, l->pack);
    if (kept)
        add_looped(l, OG_OUTER, kept, l->pack);
    add_looped(l, OG_INNER, 0, 1);
}

// Short rows stay in registers. Crosswise sums take half of those, and a row that is read once
// gains only if it is shorter than a loop's chunk.
static void list_in_registers(const struct lister *l) {
    if (l->kernel->crosswise.count) {
        add_in_registers(l, l->pack, 16);
        add_in_registers(l, l->pack, 8);
        add_in_registers(l, 1, 8);
    } else if (plan_rounds(l->schedule, l->kernel, false).passes > 1) {
        int most = l->pack > 2 ? 32 : 16;
        for (int quarters = 4; quarters >= (l->lean ? 4 : 2); quarters--)
            add_in_registers(l, l->pack, most * quarters / 4);
        add_in_registers(l, 1, SCALAR_UNROLL);
        if (!l->lean)
            add_in_registers(l, 1, SCALAR_UNROLL / 4);
    } else if (l->kernel->kept && !l->lean) {
        add_in_registers(l, 1, SCALAR_UNROLL / 2);
    }
}

static void list_for_reduction(const struct lister *l) {
    const struct kernel *kernel = l->kernel;
    list_in_registers(l);
    if (kernel->crosswise.count)
        return;
    bool adds_parts = kernel->strategies == OG_FUSED;
    if (!adds_parts) {
        add_looped(l, OG_INNER, kernel->kept, l->pack);
        add_looped(l, OG_INNER, kernel->kept, 1);
    }
    if (kernel->kept)
        add_looped(l, OG_OUTER, kernel->kept, l->pack);
    if (kernel->kept && (adds_parts || !l->lean))
        add_looped(l, OG_OUTER, kernel->kept, 1);
}

void list_variants(const struct schedule *schedule, struct kernel *kernel) {
    struct lister l = {schedule, kernel, full_pack(kernel), false};
    for (int i = 0; i < schedule->kernels.count; i++)
        l.lean |=
            schedule->kernels.items[i] != kernel && schedule->kernels.items[i]->reductions.count;
    if (kernel->reductions.count)
        list_for_reduction(&l);
    else if (kernel->axes)
        list_for_map(&l);
    // The fused strategy needs no last resort: the plain one is that.
    if (kernel->strategies != OG_FUSED)
        add_general(&l);
}
