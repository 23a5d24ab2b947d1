// What a module keeps in one context: its loaded kernels, and a workspace for each stream.
#ifndef OPGEN_RUNTIME_CONTEXT_H
#define OPGEN_RUNTIME_CONTEXT_H

#include "runtime/driver.h"
#include "runtime/module.h"

// The driver does not tell when a stream is destroyed, so only this many get a kept workspace.
enum { OG_KEPT_WORKSPACES = 64 };

struct og_kept_workspace {
    unsigned long long stream_id;
    pthread_mutex_t lock; // held while a call queues its launches; guards what follows
    og_address address;
    size_t size;
    bool counters_are_zero;
};

struct og_loaded_entry {
    void *module; // NULL if the function comes from the context's cubin
    void *function;
    unsigned shared_limit;
};

struct og_context {
    struct og_context *next;
    void *handle;
    unsigned long long id; // unlike the handle, never reused
    // The driver must not be shown a destroyed context's handle, and does not say when it destroys
    // one. But it then frees this byte, and never gives another allocation the same id.
    og_address witness;
    unsigned long long witness_id;
    struct og_device device;
    int driver_version;
    void *cubin; // the loaded module of one that fits the device, or NULL

    // These change under the module's lock.
    atomic_int workspace_count;
    struct og_kept_workspace workspaces[OG_KEPT_WORKSPACES];
    struct og_loaded_entry entries[]; // as in the module's list
};

// These two work in the current context, whose handle and id are given.
opgen_status og_context_get(opgen_module *module, void *handle, unsigned long long id,
                            struct og_context **context);
// The launch's kernel: loaded if need be, and allowed the shared memory that it asks for.
opgen_status og_context_function(opgen_module *module, struct og_context *context,
                                 const struct og_launch *launch, void **function);

void og_contexts_free(opgen_module *module);

// While any stream is being captured, the driver may refuse loading and allocation unless the
// thread vouches for them. Pass the result to og_capture_restore().
int og_capture_relax(void);
void og_capture_restore(int mode);

#endif
