// What a block takes of a multiprocessor, and how many fit on one.
#include "plan/planner.h"

enum {
    REGISTER_GRAIN = 8, // for each thread
    SHARED_GRAIN = 256, // the coarsest on any target
};

struct og_shared og_shared_layout(const struct og_nest *nest, const struct og_grid *grid) {
    struct og_tenants tenants = {.threads = grid->block,
                                 .rows = grid->rows,
                                 .lanes = grid->lanes,
                                 .columns = (int64_t)grid->depth / grid->batches * grid->width *
                                            nest->form.vector,
                                 .slots = grid->slots,
                                 .tile_bytes = og_tile_bytes(nest, grid->rows, nest->form.staged)};
    if (nest->form.ordered) {
        struct og_scan_levels levels = og_scan_levels_of(nest, grid);
        tenants.scan_set = levels.set_bytes;
        tenants.carries = levels.carries;
    }
    tenants.bin_bytes = og_bin_room(nest, grid);
    return og_shared_of(nest->space->kernel, nest->variant, &nest->form, &tenants);
}

int64_t og_most_threads(const struct og_variant *variant, const struct og_device *device) {
    int64_t warp_registers = OG_WARP * og_round_up(variant->registers, REGISTER_GRAIN);
    int64_t warps =
        device->registers_per_multiprocessor / OG_SCHEDULERS / warp_registers * OG_SCHEDULERS;
    return og_min(warps * OG_WARP, device->threads_per_multiprocessor);
}

static int blocks_with(const struct og_nest *nest, const struct og_grid *grid,
                       const struct og_device *device, int64_t shared_bytes) {
    if (shared_bytes > device->shared_per_block)
        return 0;
    int64_t threads = og_most_threads(nest->variant, device);
    int64_t shared =
        og_round_up(shared_bytes + device->shared_reserved + !shared_bytes, SHARED_GRAIN);
    int64_t blocks = og_min(threads / grid->block, device->shared_per_multiprocessor / shared);
    return (int)og_min(blocks, device->blocks_per_multiprocessor);
}

void og_measure_grid(const struct og_nest *nest, const struct og_device *device,
                     struct og_grid *grid) {
    grid->shared_bytes = og_shared_layout(nest, grid).bytes;
    grid->together = blocks_with(nest, grid, device, grid->shared_bytes);
}

int64_t og_shared_budget(const struct og_device *device, int blocks) {
    int64_t share = device->shared_per_multiprocessor / blocks / SHARED_GRAIN * SHARED_GRAIN;
    return og_min(share - device->shared_reserved, device->shared_per_block);
}
