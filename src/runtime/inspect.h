// What the opgen program and the tests may see of the runtime, beyond the public header.
#ifndef OPGEN_RUNTIME_INSPECT_H
#define OPGEN_RUNTIME_INSPECT_H

#include "plan/plan.h"

const struct og_manifest *og_module_manifest(const opgen_module *module);

// From now on, plans for `device`, which must ask no more than the real one has. NULL stops that.
// No call on the module may be running.
void og_module_pretend(opgen_module *module, const struct og_device *device);

// Tells `observer` of each launch that the driver accepts. No call on the module may be running.
typedef void (*og_observer)(void *context, const struct og_instance *instance,
                            const struct og_launch *launch);
void og_module_observe(opgen_module *module, og_observer observer, void *context);

// An input that is copied into the workspace before the first launch, and read from there.
struct og_copy {
    int param;
    uint64_t from, to; // addresses
    size_t bytes;
};

// All that a call would ask of the driver.
struct og_preview {
    const struct og_instance *instance;
    struct og_launches launches; // with the patches applied to each launch's `params`
    size_t workspace_bytes;      // with the copies
    int copy_count;
    struct og_copy copies[OG_MAX_PARAMS];
};

// Binds and plans without a driver. The pointers and `workspace` may be made up, but are checked as
// in a call. After a success, call og_launches_free() on the launches.
opgen_status og_preview_call(const opgen_module *module, const char *op, const opgen_arg *args,
                             size_t count, const struct og_device *device, uint64_t workspace,
                             struct og_preview *preview);

#endif
