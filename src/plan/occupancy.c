// What a block takes of a multiprocessor, and how many fit on one.
#include "plan/planner.h"

enum {
    REGISTER_GRAIN = 8, // for each thread
    SHARED_GRAIN = 256, // the coarsest on any target
};

static int64_t exchange_bytes(const struct og_walk *walk, const struct og_grid *grid) {
    const struct og_variant *variant = walk->variant;
    if (variant->shape == OG_OUTER)
        return og_round_up(grid->depth / grid->turns * grid->width * variant->pack, OG_SWIZZLE) *
               variant->state_bytes;
    int64_t bytes = 0;
    OG_EACH_OPERAND (i, grid->rows > 1 ? og_crosswise_operands(walk->space->kernel) : 0)
        bytes = og_max(bytes, variant->unroll * og_pack_bytes(walk->space->kernel,
                                                              og_operand_bit(i), variant->pack));
    return bytes * grid->block;
}

int og_slot_bytes(const struct og_walk *walk) {
    const struct og_variant *variant = walk->variant;
    return variant->unroll / og_chunk_indices(variant) *
           og_pack_bytes(walk->space->kernel, variant->resident, variant->pack);
}

struct og_shared og_shared_layout(const struct og_walk *walk, const struct og_grid *grid) {
    const struct og_variant *variant = walk->variant;
    struct og_shared shared = {.spread_at = grid->lanes > OG_WARP ? og_ladder_bytes(variant) : 0};
    shared.exchange_at =
        shared.spread_at + og_round_up(grid->rows, OG_SWIZZLE) * variant->spread_bytes;
    shared.resident_at = shared.exchange_at + exchange_bytes(walk, grid);
    shared.warp_bytes = grid->slots * OG_WARP * og_slot_bytes(walk);
    shared.bytes = shared.resident_at + grid->block / OG_WARP * shared.warp_bytes;
    return shared;
}

int og_occupancy(const struct og_walk *walk, const struct og_grid *grid,
                 const struct og_device *device) {
    int64_t shared_bytes = og_shared_layout(walk, grid).bytes;
    if (shared_bytes > device->shared_per_block)
        return 0;
    int64_t warp_registers = OG_WARP * og_round_up(walk->variant->registers, REGISTER_GRAIN);
    int64_t warps =
        device->registers_per_multiprocessor / OG_SCHEDULERS / warp_registers * OG_SCHEDULERS;
    int64_t threads = og_min(warps * OG_WARP, device->threads_per_multiprocessor);
    int64_t shared =
        og_round_up(shared_bytes + device->shared_reserved + !shared_bytes, SHARED_GRAIN);
    int64_t blocks = og_min(threads / grid->block, device->shared_per_multiprocessor / shared);
    return (int)og_min(blocks, device->blocks_per_multiprocessor);
}

int64_t og_shared_budget(const struct og_device *device, int blocks) {
    int64_t share = device->shared_per_multiprocessor / blocks / SHARED_GRAIN * SHARED_GRAIN;
    return og_min(share - device->shared_reserved, device->shared_per_block);
}
