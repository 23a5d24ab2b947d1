// A loaded file. Only the members after `lock`, the count of references and those that tests set
// change once it has loaded.
#ifndef OPGEN_RUNTIME_MODULE_H
#define OPGEN_RUNTIME_MODULE_H

#include "runtime/image.h"
#include "runtime/inspect.h"

#include <pthread.h>
#include <stdatomic.h>

struct og_op {
    const char *name;
    int instance_count;
    const struct og_instance *instances;
    const struct og_signature **signatures; // of those
    size_t param_count;
    opgen_param *params;
};

struct opgen_module {
    atomic_int references; // the caller's, and those of plans and graphs
    struct og_block *memory;
    struct og_manifest manifest;
    const struct og_image *image; // the one that it was loaded from
    struct og_entries entries;
    int op_count;
    struct og_op *ops; // in the source's order

    const struct og_device *pretended; // NULL, or `pretense`
    struct og_device pretense;
    og_observer observer;
    void *observer_context;

    // Held briefly, and never while the driver compiles or launches. It guards what follows.
    pthread_mutex_t lock;
    struct og_image *cubins;
    struct og_context *contexts;
    struct og_cache *caches; // one for each op
};

// Drops a reference. The last one frees the module.
void og_module_release(opgen_module *module);

// Refuses a NULL module or name, as well as an op that is not there.
opgen_status og_module_find(const opgen_module *module, const char *name, const struct og_op **op);

#endif
