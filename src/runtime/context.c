// Loads a module's kernels into contexts, each when it is first needed, and unloads them.
#include "runtime/context.h"

#include <stdlib.h>
#include <string.h>

int og_capture_relax(void) {
    int mode = OG_CU_CAPTURE_RELAXED;
    return og_cu.ThreadExchangeStreamCaptureMode(&mode) == 0 ? mode : OG_NONE;
}

void og_capture_restore(int mode) {
    if (mode != OG_NONE)
        og_cu.ThreadExchangeStreamCaptureMode(&mode);
}

enum og_fate og_fate_of(struct og_witness witness) {
    unsigned long long id = 0;
    og_result result = og_cu.PointerGetAttribute(&id, OG_CU_POINTER_BUFFER_ID, witness.address);
    if (result == 0)
        return id == witness.id ? OG_ALIVE : OG_DESTROYED;
    return result == OG_CU_INVALID_VALUE ? OG_DESTROYED : OG_FATE_UNKNOWN;
}

// cuCtxSynchronize would invalidate every capture in the context, whatever its mode. cuMemFree of
// ordinary memory and cuModuleUnload wait for running kernels too, and leave captures alone.
static void unload_context(const struct og_context *context, int entry_count) {
    if (context->witness.address)
        og_cu.MemFree(context->witness.address);
    for (int i = 0; i < entry_count; i++)
        if (context->entries[i].module)
            og_cu.ModuleUnload(context->entries[i].module);
    if (context->repack.module)
        og_cu.ModuleUnload(context->repack.module);
    if (context->cubin)
        og_cu.ModuleUnload(context->cubin);
}

// A pool's memory belongs to no context, so it must be freed even if this one is gone.
static void forget_context(struct og_context *context, bool alive) {
    for (int i = 0; i < context->workspace_count; i++) {
        if (context->workspaces[i].address && (alive || context->has_pools))
            og_cu.MemFree(context->workspaces[i].address);
        pthread_mutex_destroy(&context->workspaces[i].lock);
    }
    free(context);
}

// The driver knows which cubins a device can run, so each is simply offered.
static opgen_status load_cubin(const struct og_image *cubins, bool has_ptx,
                               struct og_context *context) {
    og_result result = 0;
    for (const struct og_image *cubin = cubins; cubin; cubin = cubin->next) {
        result = og_cu.ModuleLoadDataEx(&context->cubin, cubin->bytes, 0, NULL, NULL);
        if (result == 0 || result == OG_CU_OUT_OF_MEMORY)
            return og_driver_check(result, "cuModuleLoadDataEx");
        context->cubin = NULL;
    }
    if (has_ptx)
        return OPGEN_OK;
    opgen_status status = og_driver_fail(result, "cuModuleLoadDataEx");
    return og_fail(status,
                   "the cubin does not load on this sm_%d GPU; compile it with --arch "
                   "sm_%d, or load the .ptx (%s)",
                   context->device.arch, context->device.arch, opgen_error());
}

static opgen_status start_context(opgen_module *module, struct og_context *context) {
    OG_TRY(og_current_device(&context->device, NULL));
    if (module->manifest.arch > context->device.arch)
        return og_fail(OPGEN_DEVICE_ERROR,
                       "the module was compiled for sm_%d, but the GPU is sm_%d; compile it with "
                       "--arch sm_%d",
                       module->manifest.arch, context->device.arch, context->device.arch);
    OG_TRY(OG_CU(DriverGetVersion, &context->driver_version));
    int device = 0, pools = 0;
    OG_TRY(OG_CU(CtxGetDevice, &device));
    OG_TRY(OG_CU(DeviceGetAttribute, &pools, OG_CU_DEVICE_MEMORY_POOLS_SUPPORTED, device));
    context->has_pools = pools != 0;
    og_address witness = 0;
    OG_TRY(OG_CU(MemAlloc, &witness, 1));
    context->witness.address = witness;
    OG_TRY(OG_CU(PointerGetAttribute, &context->witness.id, OG_CU_POINTER_BUFFER_ID, witness));
    pthread_mutex_lock(&module->lock);
    const struct og_image *cubins = module->cubins;
    pthread_mutex_unlock(&module->lock);
    return load_cubin(cubins, !module->image->is_cubin, context);
}

// Adds `fresh`, unless it is NULL or another thread was quicker. Contexts that have been destroyed
// are dropped then, so that a program that keeps making new ones does not pile them up.
static struct og_context *find_or_add_context(opgen_module *module, unsigned long long id,
                                              struct og_context *fresh) {
    pthread_mutex_lock(&module->lock);
    struct og_context **link = &module->contexts;
    while (*link && (*link)->id != id) {
        struct og_context *other = *link;
        if (fresh && og_fate_of(other->witness) == OG_DESTROYED) {
            *link = other->next;
            forget_context(other, false);
        } else {
            link = &other->next;
        }
    }
    if (!*link)
        *link = fresh;
    struct og_context *found = *link;
    pthread_mutex_unlock(&module->lock);
    return found;
}

opgen_status og_context_get(opgen_module *module, const struct og_scope *scope,
                            struct og_context **context) {
    unsigned long long id = 0;
    OG_TRY(OG_CU(CtxGetId, scope->context, &id));
    *context = find_or_add_context(module, id, NULL);
    if (*context)
        return OPGEN_OK;
    struct og_context *fresh =
        calloc(1, sizeof *fresh + (size_t)module->entries.count * sizeof *fresh->entries);
    if (!fresh)
        return og_no_memory();
    fresh->handle = scope->context;
    fresh->id = id;
    opgen_status status = start_context(module, fresh);
    if (status == OPGEN_OK)
        *context = find_or_add_context(module, id, fresh);
    if (*context != fresh) {
        unload_context(fresh, 0);
        free(fresh);
    }
    return status;
}

static opgen_status explain_jit_failure(const struct og_manifest *manifest, int driver,
                                        const char *entry, og_result result, const char *log) {
    opgen_status status = og_driver_fail(result, "cuModuleLoadDataEx");
    if (result == OG_CU_UNSUPPORTED_PTX_VERSION)
        return og_fail(status,
                       "the module is PTX %d.%d, too new for this CUDA %d.%d driver; compile it "
                       "with an --arch older than sm_%d or to a .cubin, or update the driver",
                       manifest->ptx_version / 10, manifest->ptx_version % 10, driver / 1000,
                       driver % 1000 / 10, manifest->arch);
    if (result == OG_CU_JIT_COMPILER_NOT_FOUND)
        return og_fail(status, "the driver cannot compile PTX without libnvidia-ptxjitcompiler; "
                               "install that, or compile to a .cubin");
    return og_fail(status, "loading the kernel %s: %s%s%s", entry, opgen_error(), *log ? "\n" : "",
                   log);
}

static const struct og_entry repack_entry = {.name = OG_REPACK_ENTRY};

static opgen_status compile_entry(const opgen_module *module, const struct og_context *context,
                                  const struct og_entry *entry, void **loaded) {
    bool is_built_in = entry == &repack_entry;
    char *text = is_built_in ? NULL : og_entry_module(&module->entries, entry), log[1024] = "";
    if (!text && !is_built_in)
        return og_no_memory();
    int options[] = {OG_CU_JIT_ERROR_LOG_BUFFER, OG_CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)(sizeof log - 1)};
    og_result result =
        og_cu.ModuleLoadDataEx(loaded, text ? text : og_repack_ptx, 2, options, values);
    free(text);
    if (result == 0)
        return OPGEN_OK;
    return explain_jit_failure(&module->manifest, context->driver_version, entry->name, result,
                               log);
}

// Threads compile without the lock, so that warm calls and other kernels need not wait. If two load
// the same entry, the second drops its own.
static opgen_status load_entry(opgen_module *module, const struct og_context *context,
                               const struct og_entry *entry, struct og_loaded_entry *kept) {
    pthread_mutex_lock(&module->lock);
    bool is_loaded = kept->function != NULL;
    pthread_mutex_unlock(&module->lock);
    if (is_loaded)
        return OPGEN_OK;
    struct og_loaded_entry fresh = {0};
    if (!context->cubin || entry == &repack_entry)
        OG_TRY(compile_entry(module, context, entry, &fresh.module));
    opgen_status status = OG_CU(ModuleGetFunction, &fresh.function,
                                fresh.module ? fresh.module : context->cubin, entry->name);
    pthread_mutex_lock(&module->lock);
    bool wanted = status == OPGEN_OK && !kept->function;
    if (wanted)
        *kept = fresh;
    pthread_mutex_unlock(&module->lock);
    if (!wanted && fresh.module)
        og_cu.ModuleUnload(fresh.module);
    return status;
}

opgen_status og_context_function(opgen_module *module, struct og_context *context,
                                 const struct og_launch *launch, void **function) {
    const struct og_entry *entry = &repack_entry;
    struct og_loaded_entry *kept = &context->repack;
    if (!og_is_repacking(launch)) {
        entry = og_entry_named(&module->entries, launch->variant->entry);
        kept = &context->entries[entry - module->entries.items];
    }
    OG_TRY(load_entry(module, context, entry, kept));

    // The limit only rises, since other plans use the same function.
    opgen_status status = OPGEN_OK;
    pthread_mutex_lock(&module->lock);
    *function = kept->function;
    if (launch->shared_bytes > kept->shared_limit) {
        status = OG_CU(FuncSetAttribute, *function, OG_CU_FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                       (int)launch->shared_bytes);
        if (status == OPGEN_OK)
            kept->shared_limit = launch->shared_bytes;
    }
    pthread_mutex_unlock(&module->lock);
    return status;
}

// Variants that share an entry list it more than once, and og_entry_named() picks the one in use.
static opgen_status load_entries(opgen_module *module, const struct og_op *op,
                                 const struct og_scope *scope) {
    const struct og_entries *entries = &module->entries;
    struct og_context *context = NULL;
    OG_TRY(og_context_get(module, scope, &context));
    for (int i = 0; i < entries->count; i++) {
        const struct og_entry *entry = og_entry_named(entries, entries->items[i].name);
        if (!op || strcmp(entries->items[i].op, op->name) == 0)
            OG_TRY(load_entry(module, context, entry, &context->entries[entry - entries->items]));
    }
    // The kernel that repacks is PTX, and a system that is given cubins may lack the JIT compiler.
    return context->cubin ? OPGEN_OK : load_entry(module, context, &repack_entry, &context->repack);
}

opgen_status opgen_module_preload(opgen_module *module, const char *op) {
    const struct og_op *found = NULL;
    struct og_scope current, owner;
    if (!module)
        return og_fail(OPGEN_BAD_ARGUMENT, "the module is NULL");
    if (op)
        OG_TRY(og_module_find(module, op, &found));
    OG_TRY(og_scope_enter(&current, NULL));
    int mode = og_capture_relax();
    opgen_status status = og_scope_enter_owner(&owner, current.context);
    if (status == OPGEN_OK) {
        status = load_entries(module, found, &owner);
        og_scope_leave(&owner);
    }
    og_capture_restore(mode);
    og_scope_leave(&current);
    return status;
}

void og_contexts_free(opgen_module *module) {
    while (module->contexts) {
        struct og_context *context = module->contexts;
        module->contexts = context->next;
        int mode = og_capture_relax();
        bool alive =
            og_fate_of(context->witness) == OG_ALIVE && og_cu.CtxPushCurrent(context->handle) == 0;
        if (alive)
            unload_context(context, module->entries.count);
        forget_context(context, alive);
        void *popped = NULL;
        if (alive)
            og_cu.CtxPopCurrent(&popped);
        og_capture_restore(mode);
    }
}
