// Stands between the runtime and both the driver and malloc, to count their calls and fail them.
#ifndef OPGEN_TESTS_RUNTIME_SPY_H
#define OPGEN_TESTS_RUNTIME_SPY_H

#include "runtime/driver.h"

struct spy {
    // The call that brings its countdown from 1 to 0 fails.
    int allocation_countdown, driver_countdown;
    const char *only; // if set, the driver's countdown runs for this entry point alone
    og_result failure;
    const char *failed; // the entry point that did

    bool drops_launches;
    const char *counted; // the entry point that `count` counts
    int count;

    int allocations, driver_calls;
    int live_allocations, live_buffers, live_modules, live_pushes;
    size_t largest_image;
};

extern struct spy spy;

// Wraps the open driver. The program must be linked with --wrap for malloc, calloc, realloc and
// free, and have one thread.
void spy_start(void);

#endif
