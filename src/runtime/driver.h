// The CUDA Driver API, declared here so that building needs no cuda.h. An entry point has its form
// of CUDA 12.0 or, if it came later, its first. tests/runtime/cuda.sh checks it against cuda.h.
#ifndef OPGEN_RUNTIME_DRIVER_H
#define OPGEN_RUNTIME_DRIVER_H

#include "abi/error.h"
#include "plan/plan.h"

// Contexts, modules, functions, streams, events and graphs are `void *`; a device is an int.
typedef int og_result;
typedef unsigned long long og_address;

#define OG_PER_THREAD_STREAM ((void *)2)

enum {
    OG_CU_VERSION_OF_OVERLAP_IN_GRAPHS = 12030,

    OG_CU_INVALID_VALUE = 1,
    OG_CU_OUT_OF_MEMORY = 2,
    OG_CU_INVALID_CONTEXT = 201,
    OG_CU_JIT_COMPILER_NOT_FOUND = 221,
    OG_CU_UNSUPPORTED_PTX_VERSION = 222,
    OG_CU_INVALID_HANDLE = 400,
    OG_CU_COOPERATIVE_LAUNCH_TOO_LARGE = 720,
    OG_CU_NOT_PERMITTED = 800,
    OG_CU_NOT_SUPPORTED = 801,

    OG_CU_FUNC_SHARED_SIZE_BYTES = 1,
    OG_CU_FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    OG_CU_JIT_ERROR_LOG_BUFFER = 5,
    OG_CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6,
    OG_CU_LAUNCH_COOPERATIVE = 2,
    OG_CU_LAUNCH_PROGRAMMATIC_STREAM_SERIALIZATION = 6,
    OG_CU_POINTER_CONTEXT = 1,
    OG_CU_POINTER_BUFFER_ID = 7,
    OG_CU_POINTER_DEVICE_ORDINAL = 9,
    OG_CU_STREAM_NON_BLOCKING = 1,
    OG_CU_CAPTURE_GLOBAL = 0,
    OG_CU_CAPTURE_THREAD_LOCAL = 1,
    OG_CU_CAPTURE_RELAXED = 2,
    OG_CU_CAPTURE_STATUS_NONE = 0,
    OG_CU_CAPTURE_STATUS_ACTIVE = 1,
    OG_CU_USER_OBJECT_NO_DESTRUCTOR_SYNC = 1,
    OG_CU_DEV_RESOURCE_TYPE_SM = 1,
    OG_CU_EXEC_AFFINITY_TYPE_SM_COUNT = 0,
    OG_CU_GREEN_CTX_DEFAULT_STREAM = 1,

    OG_CU_DEVICE_MULTIPROCESSOR_COUNT = 16,
    OG_CU_DEVICE_L2_CACHE_SIZE = 38,
    OG_CU_DEVICE_MAX_THREADS_PER_MULTIPROCESSOR = 39,
    OG_CU_DEVICE_COMPUTE_CAPABILITY_MAJOR = 75,
    OG_CU_DEVICE_COMPUTE_CAPABILITY_MINOR = 76,
    OG_CU_DEVICE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR = 81,
    OG_CU_DEVICE_MAX_REGISTERS_PER_MULTIPROCESSOR = 82,
    OG_CU_DEVICE_COOPERATIVE_LAUNCH = 95,
    OG_CU_DEVICE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
    OG_CU_DEVICE_MAX_BLOCKS_PER_MULTIPROCESSOR = 106,
    OG_CU_DEVICE_RESERVED_SHARED_MEMORY_PER_BLOCK = 111,
    OG_CU_DEVICE_MEMORY_POOLS_SUPPORTED = 115,
};

struct og_launch_attribute {
    int id;
    union {
        int flag;
        uint64_t room[8];
    } value;
};

struct og_launch_config {
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
    struct og_launch_attribute *attributes;
    unsigned attribute_count;
};

struct og_resource {
    int type;
    unsigned char internal[92];
    unsigned multiprocessors, rest[11];
};

struct og_affinity {
    int type;
    unsigned multiprocessors;
};

// X(name without its "cu", parameters). Each returns an og_result. The runtime needs all of these.
#define OG_DRIVER_CALLS(X)                                                                         \
    X(Init, (unsigned flags))                                                                      \
    X(DriverGetVersion, (int *version))                                                            \
    X(GetErrorString, (og_result result, const char **text))                                       \
    X(DeviceGet, (int *device, int ordinal))                                                       \
    X(DeviceGetName, (char *name, int size, int device))                                           \
    X(DeviceGetAttribute, (int *value, int attribute, int device))                                 \
    X(DevicePrimaryCtxRetain, (void **context, int device))                                        \
    X(DevicePrimaryCtxRelease, (int device))                                                       \
    X(CtxGetCurrent, (void **context))                                                             \
    X(CtxPushCurrent, (void *context))                                                             \
    X(CtxPopCurrent, (void **context))                                                             \
    X(CtxGetDevice, (int *device))                                                                 \
    X(CtxGetId, (void *context, unsigned long long *id))                                           \
    X(CtxGetExecAffinity, (struct og_affinity * affinity, int type))                               \
    X(PointerGetAttribute, (void *value, int attribute, og_address pointer))                       \
    X(ModuleLoadDataEx,                                                                            \
      (void **module, const void *image, unsigned count, int *options, void **values))             \
    X(ModuleUnload, (void *module))                                                                \
    X(ModuleGetFunction, (void **function, void *module, const char *name))                        \
    X(FuncSetAttribute, (void *function, int attribute, int value))                                \
    X(OccupancyMaxActiveBlocksPerMultiprocessor,                                                   \
      (int *blocks, void *function, int block, size_t shared_bytes))                               \
    X(LaunchKernel, (void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,            \
                     unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,  \
                     void *stream, void **params, void **extra))                                   \
    X(LaunchKernelEx,                                                                              \
      (const struct og_launch_config *config, void *function, void **params, void **extra))        \
    X(MemAlloc, (og_address * address, size_t size))                                               \
    X(MemFree, (og_address address))                                                               \
    X(MemAllocAsync, (og_address * address, size_t size, void *stream))                            \
    X(MemFreeAsync, (og_address address, void *stream))                                            \
    X(MemcpyHtoD, (og_address to, const void *from, size_t size))                                  \
    X(MemcpyDtoH, (void *to, og_address from, size_t size))                                        \
    X(MemcpyDtoDAsync, (og_address to, og_address from, size_t size, void *stream))                \
    X(MemsetD8Async, (og_address to, unsigned char value, size_t size, void *stream))              \
    X(StreamGetId, (void *stream, unsigned long long *id))                                         \
    X(StreamGetCaptureInfo, (void *stream, int *status, uint64_t *id, void **graph,                \
                             void ***dependencies, size_t *count))                                 \
    X(StreamSynchronize, (void *stream))                                                           \
    X(ThreadExchangeStreamCaptureMode, (int *mode))                                                \
    X(UserObjectCreate,                                                                            \
      (void **object, void *data, void (*destroy)(void *), unsigned references, unsigned flags))   \
    X(UserObjectRelease, (void *object, unsigned references))                                      \
    X(GraphRetainUserObject, (void *graph, void *object, unsigned references, unsigned flags))

// These are NULL before CUDA 12.4, which brought green contexts.
#define OG_DRIVER_GREEN_CALLS(X)                                                                   \
    X(StreamGetGreenCtx, (void *stream, void **green))                                             \
    X(GreenCtxGetDevResource, (void *green, struct og_resource *resource, int type))

// For the tools and the tests. One that the driver lacks is NULL.
#define OG_DRIVER_TOOL_CALLS(X)                                                                    \
    X(DeviceGetCount, (int *count))                                                                \
    X(CtxCreate, (void **context, void *affinities, int count, unsigned flags, int device))        \
    X(CtxDestroy, (void *context))                                                                 \
    X(CtxSetCurrent, (void *context))                                                              \
    X(CtxSynchronize, (void))                                                                      \
    X(DeviceGetDevResource, (int device, struct og_resource *resource, int type))                  \
    X(DevSmResourceSplitByCount,                                                                   \
      (struct og_resource * groups, unsigned *count, const struct og_resource *whole,              \
       struct og_resource *rest, unsigned flags, unsigned least))                                  \
    X(DevResourceGenerateDesc,                                                                     \
      (void **description, struct og_resource *resources, unsigned count))                         \
    X(GreenCtxCreate, (void **green, void *description, int device, unsigned flags))               \
    X(GreenCtxDestroy, (void *green))                                                              \
    X(GreenCtxStreamCreate, (void **stream, void *green, unsigned flags, int priority))            \
    X(CtxFromGreenCtx, (void **context, void *green))                                              \
    X(StreamQuery, (void *stream))                                                                 \
    X(StreamWaitEvent, (void *stream, void *event, unsigned flags))                                \
    X(StreamIsCapturing, (void *stream, int *status))                                              \
    X(FuncGetAttribute, (int *value, int attribute, void *function))                               \
    X(MemGetInfo, (size_t * available, size_t * total))                                            \
    X(StreamCreate, (void **stream, unsigned flags))                                               \
    X(StreamDestroy, (void *stream))                                                               \
    X(StreamBeginCapture, (void *stream, int mode))                                                \
    X(StreamEndCapture, (void *stream, void **graph))                                              \
    X(GraphInstantiateWithFlags, (void **executable, void *graph, unsigned long long flags))       \
    X(GraphLaunch, (void *executable, void *stream))                                               \
    X(GraphExecDestroy, (void *executable))                                                        \
    X(GraphDestroy, (void *graph))                                                                 \
    X(EventCreate, (void **event, unsigned flags))                                                 \
    X(EventDestroy, (void *event))                                                                 \
    X(EventRecord, (void *event, void *stream))                                                    \
    X(EventSynchronize, (void *event))                                                             \
    X(EventElapsedTime, (float *milliseconds, void *start, void *end))

#define OG_DRIVER_FIELD(name, parameters) og_result(*name) parameters;
struct og_driver {
    OG_DRIVER_CALLS(OG_DRIVER_FIELD)
    OG_DRIVER_GREEN_CALLS(OG_DRIVER_FIELD)
    OG_DRIVER_TOOL_CALLS(OG_DRIVER_FIELD)
};

// Filled once og_driver_open() or og_driver_use*() has succeeded.
extern struct og_driver og_cu;

// cuGetProcAddress_v2.
typedef og_result (*og_get_proc_address)(const char *name, void **function, int version,
                                         uint64_t flags, void *status);

// Opens the driver that OPGEN_DEVICE names, unless one is open already.
opgen_status og_driver_open(void);
// Each replaces the driver, whatever OPGEN_DEVICE says: with one that is linked in, as the
// simulator is in the opgen program, or with libcuda. No module may have run on the old one and
// still exist.
opgen_status og_driver_use(og_get_proc_address get_proc_address);
opgen_status og_driver_use_gpu(void);

// Leaves the driver's message for `result`, and gives the matching status.
opgen_status og_driver_fail(og_result result, const char *call);

static inline opgen_status og_driver_check(og_result result, const char *call) {
    return result == 0 ? OPGEN_OK : og_driver_fail(result, call);
}

// A driver call as an opgen_status: OG_CU(StreamCreate, &stream, 0).
#define OG_CU(name, ...) og_driver_check(og_cu.name(__VA_ARGS__), "cu" #name)

// The context in which one call of the runtime works.
struct og_scope {
    void *context;
    bool borrowed; // it was pushed for this scope
};

// Opens the driver and takes the thread's context or, if it has none, the one that owns `pointer`
// (for NULL, the primary context of device 0). After a success, call og_scope_leave().
opgen_status og_scope_enter(struct og_scope *scope, const void *pointer);
// Enters the context that owns what is loaded or allocated in `current`, the thread's context. That
// is `current` itself, unless it is a green context: those share their device's primary context.
opgen_status og_scope_enter_owner(struct og_scope *scope, void *current);
void og_scope_leave(const struct og_scope *scope);

// The multiprocessors of the stream's green context, or 0 if the stream has all of its context's.
opgen_status og_stream_partition(void *stream, int *multiprocessors);

enum { OG_DEVICE_NAME_BYTES = 128 };

// The properties and the name (unless NULL) of the thread's device, or of device 0 if it has none.
// Only the multiprocessors that MIG and MPS leave to the context are counted.
opgen_status og_current_device(struct og_device *device, char name[OG_DEVICE_NAME_BYTES]);

#endif
