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

    // The simulator shares this program's malloc, and its use is not the runtime's.
    bool inside_driver;
    bool drops_launches;
    const char *counted; // the entry point that `count` counts
    int count;

    int allocations, driver_calls;
    int live_allocations, live_buffers, live_modules, live_pushes;
    size_t largest_image;
};

extern struct spy spy;

// OG_CU for one of OG_DRIVER_TOOL_CALLS, which are not wrapped.
#define UNSEEN_CU(...) (spy.inside_driver = true, spy_resume(OG_CU(__VA_ARGS__)))

static inline opgen_status spy_resume(opgen_status status) {
    spy.inside_driver = false;
    return status;
}

// Wraps the open driver. The program must be linked with --wrap for malloc, calloc, realloc and
// free, and have one thread.
void spy_start(void);

#endif
