// What a device says about itself, and how many blocks fit on it.
#include "sim/driver/driver.h"

#include <stdio.h>

// A multiprocessor hands out registers to a warp, from one of its quarters, and shared memory to a
// block, in these steps.
enum { REGISTER_STEP = 256, QUARTERS = 4, SHARED_STEP = 128 };

static int lesser(int a, int b) {
    return a < b ? a : b;
}

static int round_up(int value, int step) {
    return (value + step - 1) / step * step;
}

static int reserved_shared(void) {
    return sim_config.arch >= 80 ? 1024 : 0;
}

static int shared_taken_by(int bytes) {
    return round_up(bytes, SHARED_STEP) + reserved_shared();
}

static int warps_that_fit(int registers) {
    int by_registers = sim_config.registers / QUARTERS / round_up(registers * LANES, REGISTER_STEP);
    return lesser(by_registers * QUARTERS, sim_config.threads / LANES);
}

int sim_block_thread_limit(int registers) {
    return lesser(warps_that_fit(registers) * LANES, MAX_BLOCK_THREADS);
}

int sim_blocks_per_multiprocessor(int registers, int threads, size_t shared_bytes) {
    int blocks =
        lesser(sim_config.blocks, warps_that_fit(registers) * LANES / round_up(threads, LANES));
    int taken = shared_taken_by((int)shared_bytes);
    return taken ? lesser(blocks, shared_taken_by(sim_config.shared) / taken) : blocks;
}

// PTX 7.x came with CUDA 11.x, and so on, but CUDA 12.6 brought no new version.
int sim_newest_ptx_version(void) {
    int major = sim_config.driver / 1000, minor = lesser(sim_config.driver % 1000 / 10, 9);
    return 10 * (major - 4) + minor + (major == 10 ? 3 : 0) - (major == 12 && minor >= 6);
}

void sim_check_device(int device) {
    if (device < 0 || device >= sim_config.devices)
        sim_fail(SIM_INVALID_DEVICE, "there is no device %d; the simulator has %d", device,
                 sim_config.devices);
}

void do_Init(unsigned flags) {
    if (flags)
        sim_fail(SIM_INVALID_VALUE, "cuInit takes no flags");
    if (!sim_config.devices)
        sim_fail(SIM_NO_DEVICE, "the simulator is set to have no device");
}

void do_DriverGetVersion(int *version) {
    *version = sim_config.driver;
}

void do_DeviceGetCount(int *count) {
    *count = sim_config.devices;
}

void do_DeviceGet(int *device, int ordinal) {
    sim_check_device(ordinal);
    *device = ordinal;
}

void do_DeviceGetName(char *name, int size, int device) {
    sim_check_device(device);
    snprintf(name, size > 0 ? (size_t)size : 0, "opgen simulator");
}

void do_DeviceGetAttribute(int *value, int which, int device) {
    const struct sim_config *c = &sim_config;
    const int attributes[][2] = {
        {1, lesser(c->threads, MAX_BLOCK_THREADS)},   // MAX_THREADS_PER_BLOCK
        {2, MAX_BLOCK_THREADS},                       // MAX_BLOCK_DIM_X
        {3, 1},                                       // MAX_BLOCK_DIM_Y
        {4, 1},                                       // MAX_BLOCK_DIM_Z
        {5, INT32_MAX},                               // MAX_GRID_DIM_X
        {6, 1},                                       // MAX_GRID_DIM_Y
        {7, 1},                                       // MAX_GRID_DIM_Z
        {8, lesser(c->shared, DEFAULT_SHARED_LIMIT)}, // MAX_SHARED_MEMORY_PER_BLOCK
        {10, LANES},                                  // WARP_SIZE
        {12, c->registers},                           // MAX_REGISTERS_PER_BLOCK
        {16, c->multiprocessors},                     // MULTIPROCESSOR_COUNT
        {19, 1},                                      // CAN_MAP_HOST_MEMORY
        {38, c->multiprocessors * 256 * 1024},        // L2_CACHE_SIZE
        {39, c->threads},                             // MAX_THREADS_PER_MULTIPROCESSOR
        {41, 1},                                      // UNIFIED_ADDRESSING
        {75, c->arch / 10},                           // COMPUTE_CAPABILITY_MAJOR
        {76, c->arch % 10},                           // COMPUTE_CAPABILITY_MINOR
        {81, shared_taken_by(c->shared)},             // MAX_SHARED_MEMORY_PER_MULTIPROCESSOR
        {82, c->registers},                           // MAX_REGISTERS_PER_MULTIPROCESSOR
        {91, 1},                                      // CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM
        {95, c->cooperative},                         // COOPERATIVE_LAUNCH
        {97, c->shared},                              // MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
        {106, c->blocks},                             // MAX_BLOCKS_PER_MULTIPROCESSOR
        {111, reserved_shared()},                     // RESERVED_SHARED_MEMORY_PER_BLOCK
        {115, c->pools},                              // MEMORY_POOLS_SUPPORTED
    };
    sim_check_device(device);
    for (int i = 0; i < COUNT_OF(attributes); i++) {
        if (attributes[i][0] == which) {
            *value = attributes[i][1];
            return;
        }
    }
    sim_fail(SIM_INVALID_VALUE, "the simulator has no device attribute %d", which);
}
