// Ranks a kernel's nests, for an op that has no room for them all.
#include "schedule/lister.h"

enum { FEW_SINGLES = 8 };

// Whether a strategy has scans in a loop, and so does without the temporaries that are their
// results.
static bool confines_scans(const struct schedule *schedule) {
    for (int i = 0; i < schedule->kernels.count; i++)
        if (schedule->kernels.items[i]->scan_loop)
            return true;
    return false;
}

// Whether the kernel stores short sums that another strategy folds in a thread, with no loop.
static bool stores_short_sums(const struct lister *l) {
    bool is_folded = false;
    for (int i = 0; i < l->schedule->kernels.count && l->kernel->is_essential; i++) {
        const struct kernel *other = l->schedule->kernels.items[i];
        if (!other->saves_memory && !other->is_essential)
            return false; // A fused strategy may share the kernel.
        is_folded |= !other->is_essential && other->reductions.count &&
                     folds_in_thread(other->general) && !has_loops(other->general);
    }
    return is_folded;
}

// Whether most calls that could take the nest have a better way: a padded one, one that needs no
// large temporary, or a kernel that does this one's work and its sibling's.
static bool is_superseded(const struct lister *l, const struct nest *nest) {
    if ((l->schedule->next && l->schedule->next->is_padded) ||
        (!l->kernel->saves_memory && (confines_scans(l->schedule) || stores_short_sums(l))))
        return !nest->general;
    for (int i = 0; i < l->schedule->kernels.count && nest->in_registers; i++) {
        const struct kernel *other = l->schedule->kernels.items[i];
        if (other != l->kernel && other->crosswise.count && other->kept == l->kernel->kept)
            return true;
    }
    return false;
}

// Every kernel has one nest whatever its size. Where the kernel is optional, that one has no tile.
// Where it is not, that one serves rows of any length, unless methods need the room.
static bool is_first(const struct lister *l, const struct nest *nest) {
    for (int i = 0; i < l->bodies.list.count; i++)
        if (l->bodies.list.items[i]->priority == NEEDED)
            return false;
    if (l->kernel->is_essential)
        return !nest->in_registers || !l->kernel->reductions.count || l->schedule->next;
    return nest->tiling == 1 || l->schedule->method;
}

// An op that names every axis seldom meets a layout other than the one that it declares.
static bool keeps_to_its_layout(const struct lister *l) {
    return (l->whole || l->shares_elements || l->lies_across_rows) &&
           !has_group(l->schedule, l->kernel->axes);
}

// Single elements in a second way: for a map's odd columns, or for the shortest rows. Rows along
// several axes are seldom short.
static bool is_spare(const struct lister *l, const struct nest *nest) {
    const struct kernel *kernel = l->kernel;
    if (nest->vector > 1 || nest->wide || l->vector == 1 || kernel->scans.count)
        return false;
    if (!kernel->reductions.count)
        return nest->across_rows && l->is_regular;
    bool has_one_axis = __builtin_popcount(kernel->axes & ~kernel->kept) == 1;
    return nest->in_registers && !kernel->crosswise.count &&
           nest->unroll * l->item < (has_one_axis ? FEW_SINGLES : 2 * FEW_SINGLES);
}

enum priority priority_of(const struct lister *l, const struct nest *nest) {
    bool is_as_declared =
        nest->across_rows && !is_held(nest) && nest->vector > 1 && l->innermost & nest->kept &&
        (l->kernel->is_essential || l->schedule->is_padded) && l->kernel->reductions.count;
    if (is_spare(l, nest))
        return SPARE;
    if (is_superseded(l, nest) || nest->loops_singly)
        return MARGINAL;
    if (nest->second_bits)
        return FASTER;
    if (keeps_to_its_layout(l) && l->kernel->is_essential && l->lies_across_rows &&
        l->innermost & nest->kept & ~l->moving && !nest->across_rows && !nest->general &&
        !nest->in_registers)
        return nest->vector > 1 ? MARGINAL : BASIC;
    if (nest->general || is_first(l, nest) || is_as_declared ||
        (l->kernel->adds_parts && nest->vector > 1))
        return NEEDED;
    // A method has no general variants, and one kernel that does not fit would rule it out.
    if (l->schedule->method && !nest->wide && nest->tiling == 1 && !nest->in_registers &&
        !nest->across_rows && !nest->staged)
        return NEEDED;
    bool is_scalar = nest->vector == 1 && !nest->wide && l->vector > 1;
    if (is_scalar && !nest->across_rows && !nest->in_registers && confines_scans(l->schedule))
        return NEEDED;
    if (nest->staged)
        return l->kernel->transposes ? BASIC : l->kernel->reductions.count ? MARGINAL : FASTER;
    if (is_scalar && l->kernel->crosswise.count)
        return nest->unroll > FEW_SINGLES ? FASTER : BASIC;
    if (ends_crosswise_sums(l)) // or odd rows could have none
        return BASIC;
    if (nest->in_registers)
        return is_scalar || is_held(nest) ? MARGINAL : FASTER;
    bool is_unlikely = keeps_to_its_layout(l) && l->innermost & ~nest->kept;
    if ((is_scalar || is_unlikely) && nest->across_rows && !l->kernel->adds_parts)
        return MARGINAL;
    return l->kernel->is_essential && (nest->tiling == 1 || !is_scalar) ? BASIC
           : is_scalar                                                  ? MARGINAL
                                                                        : FASTER;
}
