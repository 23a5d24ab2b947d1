// Gives a test program the device that OPGEN_DEVICE names.
#ifndef OPGEN_TESTS_CHECK_DEVICE_H
#define OPGEN_TESTS_CHECK_DEVICE_H

#include "runtime/driver.h"
#include "sim/sim.h"

#include <stdlib.h>
#include <string.h>

static inline bool device_is_gpu(void) {
    const char *name = getenv("OPGEN_DEVICE");
    return name && strcmp(name, "gpu") == 0;
}

static inline opgen_status device_open(void) {
    return device_is_gpu() ? og_driver_use_gpu() : og_driver_use(sim_get_proc_address);
}

#endif
