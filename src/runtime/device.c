// The context that a call works in, its device's properties, and memory for programs without CUDA.
#include "runtime/driver.h"

#include <stdatomic.h>

// A primary context dies with its last reference, taking memory and queued work with it. So, like
// the CUDA runtime, keep one reference to each for the life of the process.
static opgen_status find_primary_context(int ordinal, void **context) {
    static _Atomic uint64_t kept;
    uint64_t bit = ordinal < 64 ? (uint64_t)1 << ordinal : 0;
    int device = 0;
    OG_TRY(OG_CU(DeviceGet, &device, ordinal));
    OG_TRY(OG_CU(DevicePrimaryCtxRetain, context, device));
    if (atomic_fetch_or(&kept, bit) & bit)
        og_cu.DevicePrimaryCtxRelease(device);
    return OPGEN_OK;
}

static bool is_unknown_pointer(og_result result) {
    return result == OG_CU_INVALID_VALUE || result == OG_CU_INVALID_CONTEXT;
}

// Memory from a pool or a mapping has a device, but no context.
static opgen_status find_owner(const void *pointer, void **context) {
    int ordinal = 0;
    og_result result =
        og_cu.PointerGetAttribute(context, OG_CU_POINTER_CONTEXT, (uintptr_t)pointer);
    if (result == 0 && *context)
        return OPGEN_OK;
    if (result == 0 || is_unknown_pointer(result))
        result =
            og_cu.PointerGetAttribute(&ordinal, OG_CU_POINTER_DEVICE_ORDINAL, (uintptr_t)pointer);
    if (is_unknown_pointer(result))
        return og_fail(OPGEN_BAD_ARGUMENT, "%p is not in any device's memory", pointer);
    OG_TRY(og_driver_check(result, "cuPointerGetAttribute"));
    return find_primary_context(ordinal, context);
}

opgen_status og_scope_enter(struct og_scope *scope, const void *pointer) {
    *scope = (struct og_scope){0};
    OG_TRY(og_driver_open());
    OG_TRY(OG_CU(CtxGetCurrent, &scope->context));
    scope->borrowed = !scope->context;
    if (!scope->borrowed)
        return OPGEN_OK;
    OG_TRY(pointer ? find_owner(pointer, &scope->context)
                   : find_primary_context(0, &scope->context));
    return OG_CU(CtxPushCurrent, scope->context);
}

// Asking about the legacy stream would spoil any capture of a blocking stream. The per-thread one
// is safe to name, and a green context has none.
static opgen_status ask_if_green(bool *is_green) {
    void *green = NULL;
    og_result result =
        og_cu.StreamGetGreenCtx ? og_cu.StreamGetGreenCtx(OG_PER_THREAD_STREAM, &green) : 0;
    *is_green = result == OG_CU_INVALID_HANDLE || green;
    return og_driver_check(*is_green ? 0 : result, "cuStreamGetGreenCtx");
}

opgen_status og_scope_enter_owner(struct og_scope *scope, void *current) {
    int device = 0;
    bool is_green = false;
    *scope = (struct og_scope){.context = current};
    OG_TRY(ask_if_green(&is_green));
    if (!is_green)
        return OPGEN_OK;
    OG_TRY(OG_CU(CtxGetDevice, &device));
    OG_TRY(find_primary_context(device, &scope->context));
    scope->borrowed = true;
    return OG_CU(CtxPushCurrent, scope->context);
}

void og_scope_leave(const struct og_scope *scope) {
    void *context = NULL;
    if (scope->borrowed)
        og_cu.CtxPopCurrent(&context);
}

// The driver reuses the handles of streams and green contexts, so the answer cannot be kept.
opgen_status og_stream_partition(void *stream, int *multiprocessors) {
    void *green = NULL;
    struct og_resource resource = {0};
    if (og_cu.StreamGetGreenCtx)
        OG_TRY(OG_CU(StreamGetGreenCtx, stream, &green));
    if (green)
        OG_TRY(OG_CU(GreenCtxGetDevResource, green, &resource, OG_CU_DEV_RESOURCE_TYPE_SM));
    *multiprocessors = (int)resource.multiprocessors;
    return OPGEN_OK;
}

// The device's attribute already shows a MIG instance and an MPS client's percentage. An MPS
// context may also be created with a limit of its own. Without MPS, asking for that may fail.
static void apply_affinity(struct og_device *device) {
    struct og_affinity affinity = {0};
    if (og_cu.CtxGetExecAffinity(&affinity, OG_CU_EXEC_AFFINITY_TYPE_SM_COUNT) == 0 &&
        affinity.multiprocessors > 0 &&
        affinity.multiprocessors < (unsigned)device->multiprocessors)
        device->multiprocessors = (int)affinity.multiprocessors;
}

static opgen_status read_device(struct og_device *device, char *name) {
    int handle = 0, major = 0, minor = 0, cooperative = 0;
    const struct {
        int attribute, *value;
    } facts[] = {
        {OG_CU_DEVICE_COMPUTE_CAPABILITY_MAJOR, &major},
        {OG_CU_DEVICE_COMPUTE_CAPABILITY_MINOR, &minor},
        {OG_CU_DEVICE_MULTIPROCESSOR_COUNT, &device->multiprocessors},
        {OG_CU_DEVICE_MAX_THREADS_PER_MULTIPROCESSOR, &device->threads_per_multiprocessor},
        {OG_CU_DEVICE_MAX_BLOCKS_PER_MULTIPROCESSOR, &device->blocks_per_multiprocessor},
        {OG_CU_DEVICE_MAX_REGISTERS_PER_MULTIPROCESSOR, &device->registers_per_multiprocessor},
        {OG_CU_DEVICE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, &device->shared_per_multiprocessor},
        {OG_CU_DEVICE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &device->shared_per_block},
        {OG_CU_DEVICE_RESERVED_SHARED_MEMORY_PER_BLOCK, &device->shared_reserved},
        {OG_CU_DEVICE_L2_CACHE_SIZE, &device->l2_bytes},
        {OG_CU_DEVICE_COOPERATIVE_LAUNCH, &cooperative},
    };
    OG_TRY(OG_CU(CtxGetDevice, &handle));
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
        OG_TRY(OG_CU(DeviceGetAttribute, facts[i].value, facts[i].attribute, handle));
    device->arch = major * 10 + minor;
    device->cooperative = cooperative != 0;
    apply_affinity(device);
    return name ? OG_CU(DeviceGetName, name, OG_DEVICE_NAME_BYTES, handle) : OPGEN_OK;
}

static opgen_status leave_with(const struct og_scope *scope, opgen_status status) {
    og_scope_leave(scope);
    return status;
}

opgen_status og_current_device(struct og_device *device, char name[OG_DEVICE_NAME_BYTES]) {
    struct og_scope scope;
    *device = (struct og_device){0};
    OG_TRY(og_scope_enter(&scope, NULL));
    return leave_with(&scope, read_device(device, name));
}

opgen_status opgen_malloc(void **device, size_t size) {
    if (!device)
        return og_fail(OPGEN_BAD_ARGUMENT, "opgen_malloc: the place for the pointer is NULL");
    *device = NULL;
    struct og_scope scope;
    OG_TRY(og_scope_enter(&scope, NULL));
    og_address address = 0;
    OG_TRY(leave_with(&scope, size ? OG_CU(MemAlloc, &address, size) : OPGEN_OK));
    *device = (void *)(uintptr_t)address;
    return OPGEN_OK;
}

opgen_status opgen_free(void *device) {
    if (!device)
        return OPGEN_OK;
    struct og_scope scope;
    OG_TRY(og_scope_enter(&scope, device));
    return leave_with(&scope, OG_CU(MemFree, (uintptr_t)device));
}

static opgen_status enter_for_copy(struct og_scope *scope, const void *device, const void *host) {
    if (device && host)
        return og_scope_enter(scope, device);
    og_fail(OPGEN_BAD_ARGUMENT, "the %s pointer of a copy is NULL", device ? "host" : "device");
    return OPGEN_BAD_ARGUMENT;
}

opgen_status opgen_copy_to_device(void *device, const void *host, size_t size) {
    if (size == 0)
        return OPGEN_OK;
    struct og_scope scope;
    OG_TRY(enter_for_copy(&scope, device, host));
    opgen_status status = OG_CU(MemcpyHtoD, (uintptr_t)device, host, size);
    // From pageable memory, the driver returns once the bytes are staged, not once they arrive.
    return leave_with(&scope, status != OPGEN_OK ? status : OG_CU(StreamSynchronize, NULL));
}

opgen_status opgen_copy_to_host(void *host, const void *device, size_t size) {
    if (size == 0)
        return OPGEN_OK;
    struct og_scope scope;
    OG_TRY(enter_for_copy(&scope, device, host));
    return leave_with(&scope, OG_CU(MemcpyDtoH, host, (uintptr_t)device, size));
}

opgen_status opgen_synchronize(void *stream) {
    struct og_scope scope;
    OG_TRY(og_scope_enter(&scope, NULL));
    return leave_with(&scope, OG_CU(StreamSynchronize, stream));
}
