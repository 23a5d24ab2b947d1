// Groups a walk's fastest dimension into packs. Outputs move in whole, aligned packs, for which the
// runs may have to be trimmed. An input that does not line up with them is repeated or loose.
#include "plan/planner.h"

#include <string.h>

static int element_size(const struct og_walk *walk, int operand) {
    return og_operand_size(&walk->space->kernel->operands[operand]);
}

static enum og_table packed_table(const struct og_walk *walk) {
    return walk->variant->shape == OG_OUTER ? OG_COLUMN_TABLE : OG_LOOP_TABLE;
}

// The low bits that differ, in elements, between where the operand's runs start and where those of
// `other` do; or with OG_NONE, that are set in it. `first` says whether the first run's place
// counts.
static uint64_t phase_bits(const struct og_walk *walk, int operand, int other, bool first) {
    const struct og_space *space = walk->space;
    int size = element_size(walk, operand);
    int other_size = other == OG_NONE ? 0 : element_size(walk, other);
    uint64_t bits = space->phases[operand] / (uint64_t)size;
    bits = first ? bits - (other_size ? space->phases[other] / (uint64_t)other_size : 0) : 0;
    for (int table = 0; table < OG_TABLE_COUNT; table++) {
        const struct og_dims *dims = &walk->tables[table];
        if (!(walk->layout.tables[table].operands & og_operand_bit(operand)))
            continue;
        for (int at = table == (int)packed_table(walk); at < dims->count; at++) {
            const int64_t *strides = dims->items[at].strides;
            bits |= (uint64_t)(strides[operand] / size) -
                    (uint64_t)(other_size ? strides[other] / other_size : 0);
        }
    }
    return bits;
}

static bool is_whole(const struct og_walk *walk, int operand) {
    int size = element_size(walk, operand), pack = walk->variant->pack;
    int unit = (int)og_min(pack, OG_ALIGNMENT / size);
    int leader = walk->ends ? walk->variant->leader : OG_NONE;
    return walk->steps[operand] == size && (unit == pack || !walk->ends) &&
           phase_bits(walk, operand, leader, true) % (uint64_t)unit == 0;
}

// Every run gets as many packs as the one whose first aligned element comes last.
static bool trim_runs(struct og_walk *walk, int64_t extent) {
    int leader = walk->variant->leader;
    uint64_t pack = (uint64_t)walk->variant->pack;
    uint64_t bits = phase_bits(walk, leader, OG_NONE, false) | pack, grain = bits & -bits;
    uint64_t first = walk->space->phases[leader] / (uint64_t)element_size(walk, leader);
    walk->lead_in = (int64_t)(pack - grain + -first % grain);
    walk->run_packs = (extent - walk->lead_in) / (int64_t)pack;
    walk->ends = extent - walk->run_packs * (int64_t)pack;
    OG_EACH_OPERAND (i, walk->layout.tables[OG_LOOP_TABLE].operands)
        if (og_abs(walk->steps[i]) > INT32_MAX)
            return false;
    return walk->run_packs > 0 && extent <= INT32_MAX;
}

static bool is_steady(const struct og_walk *walk, int operand) {
    const struct og_dims *loop = &walk->tables[OG_LOOP_TABLE];
    for (int at = 0; at < loop->count; at++)
        if (loop->items[at].strides[operand])
            return false;
    return og_abs(walk->steps[operand]) <= INT32_MAX;
}

static bool find_loose(struct og_walk *walk) {
    const struct og_variant *variant = walk->variant;
    OG_EACH_OPERAND (i, walk->layout.tables[OG_LOOP_TABLE].operands) {
        const struct og_operand *operand = &walk->space->kernel->operands[i];
        og_operand_set bit = og_operand_bit(i);
        if (variant->steady & bit && !is_steady(walk, i))
            return false;
        if (variant->steady & bit || operand->gathered || operand->source == OG_FROM_POSITION ||
            is_whole(walk, i))
            continue;
        bool repeated = !walk->steps[i] && !(variant->strict & bit);
        bool gathers = variant->loose & bit && og_abs(walk->steps[i]) <= INT32_MAX;
        if (walk->space->memory & bit && !repeated && !gathers)
            return false;
        walk->loose |= bit;
    }
    return true;
}

bool og_make_packs(struct og_walk *walk) {
    const struct og_variant *variant = walk->variant;
    struct og_dims *dims = &walk->tables[packed_table(walk)];
    struct og_dim *run = &dims->items[0];
    if (!dims->count || !run->extent)
        return false;
    memcpy(walk->steps, run->strides, sizeof walk->steps);
    int leader = variant->leader;
    bool can_trim = leader != OG_NONE && walk->steps[leader] == element_size(walk, leader);
    if (run->extent % variant->pack || (can_trim && !is_whole(walk, leader))) {
        if (!can_trim || !trim_runs(walk, run->extent))
            return false;
        run->extent -= walk->ends;
    }
    if (!find_loose(walk))
        return false;
    og_coarsen_dim(run, variant->pack);
    og_merge_dims(dims, walk->layout.tables[OG_LOOP_TABLE].operands);
    return true;
}
