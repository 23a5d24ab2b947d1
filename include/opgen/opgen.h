/* libopgen: loads the kernels that `opgen` compiled, and launches them. */
#ifndef OPGEN_OPGEN_H
#define OPGEN_OPGEN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef OPGEN_API
#define OPGEN_API __attribute__((visibility("default")))
#endif

#define OPGEN_MAX_RANK 8

/* Every function that can fail returns one of these, and leaves a message for opgen_error(). */
typedef enum opgen_status {
    OPGEN_OK = 0,
    OPGEN_BAD_ARGUMENT = 1, /* the arguments do not fit the op */
    OPGEN_BAD_MODULE = 2,   /* the file is unreadable, damaged or not from opgen */
    OPGEN_NO_DEVICE = 3,    /* there is no driver, or no GPU */
    OPGEN_DEVICE_ERROR = 4, /* the driver refused a call */
    OPGEN_NO_MEMORY = 5
} opgen_status;

/* The calling thread's last failure. The text lasts until that thread's next failure. */
OPGEN_API const char *opgen_error(void);

typedef enum opgen_type {
    OPGEN_F16 = 1,
    OPGEN_BF16 = 2,
    OPGEN_F32 = 3,
    OPGEN_F64 = 4,
    OPGEN_I8 = 5,
    OPGEN_U8 = 6,
    OPGEN_I32 = 7,
    OPGEN_U32 = 8,
    OPGEN_I64 = 9,
    OPGEN_U64 = 10,
    OPGEN_BOOL = 11, /* one byte; anything but 0 is true */
    OPGEN_E4M3 = 12,
    OPGEN_E5M2 = 13
} opgen_type;

/* A view of device memory. */
typedef struct opgen_tensor {
    void *data; /* the element whose indices are all 0 */
    opgen_type type;
    int rank;
    int64_t shape[OPGEN_MAX_RANK];
    int64_t strides[OPGEN_MAX_RANK]; /* in elements; may be negative, or 0 in an input */
    const void *buffer;              /* where the buffer starts; NULL means at `data` */
    size_t buffer_size;              /* in bytes; a view that leaves it is refused. 0: unknown */
} opgen_tensor;

/* A row-major view of `data`. */
OPGEN_API opgen_tensor opgen_contiguous(void *data, opgen_type type, int rank,
                                        const int64_t *shape);

typedef enum opgen_arg_kind {
    OPGEN_ARG_NONE = 0, /* left out */
    OPGEN_ARG_TENSOR = 1,
    OPGEN_ARG_FLOAT = 2,
    OPGEN_ARG_INT = 3,
    OPGEN_ARG_UINT = 4,
    OPGEN_ARG_AXES = 5
} opgen_arg_kind;

#define OPGEN_ALL_AXES (-1)

/* Dimensions of a tensor. A negative one counts from the end. */
typedef struct opgen_axes {
    int count; /* or OPGEN_ALL_AXES */
    int axes[OPGEN_MAX_RANK];
} opgen_axes;

/* One named argument. Make it with the opgen_arg_* functions. */
typedef struct opgen_arg {
    const char *name;
    opgen_arg_kind kind;
    union {
        const opgen_tensor *tensor;
        double real;
        int64_t integer;
        uint64_t natural;
        const opgen_axes *axes;
    } value;
} opgen_arg;

/* A NULL tensor or list leaves the argument out. */
OPGEN_API opgen_arg opgen_arg_tensor(const char *name, const opgen_tensor *tensor);
OPGEN_API opgen_arg opgen_arg_axes(const char *name, const opgen_axes *axes);
OPGEN_API opgen_arg opgen_arg_float(const char *name, double value);
OPGEN_API opgen_arg opgen_arg_int(const char *name, int64_t value);
OPGEN_API opgen_arg opgen_arg_uint(const char *name, uint64_t value);

/* Never let blocks wait for each other, as under MPS or in a partitioned context. */
#define OPGEN_NO_COOPERATIVE 1u

/* Where and how a call runs. NULL, or all zeros, is the default stream. */
typedef struct opgen_options {
    void *stream;    /* a CUstream or cudaStream_t */
    void *workspace; /* device memory, zeroed once; NULL lets the runtime keep its own */
    size_t workspace_size;
    unsigned flags;
} opgen_options;

/* The ops of one .ptx or .cubin file. Loading needs no GPU, and copies what it keeps. */
typedef struct opgen_module opgen_module;

OPGEN_API opgen_status opgen_module_load_file(const char *path, opgen_module **module);
OPGEN_API opgen_status opgen_module_load(const void *image, size_t size, opgen_module **module);
OPGEN_API void opgen_module_free(opgen_module *module);

/* Queues `op` on the stream. The module keeps the plan for the next call with these shapes. */
OPGEN_API opgen_status opgen_call(opgen_module *module, const char *op, const opgen_arg *args,
                                  size_t count, const opgen_options *options);

/* Fills in the type and shape that the output `name` must have for these arguments, with dense
 * strides in the inputs' order. */
OPGEN_API opgen_status opgen_infer(opgen_module *module, const char *op, const opgen_arg *args,
                                   size_t count, const char *name, opgen_tensor *output);

/* An op bound to types, shapes and strides on the current device. */
typedef struct opgen_plan opgen_plan;

OPGEN_API opgen_status opgen_plan_create(opgen_module *module, const char *op,
                                         const opgen_arg *args, size_t count, unsigned flags,
                                         opgen_plan **plan);
OPGEN_API size_t opgen_plan_workspace_size(const opgen_plan *plan);
/* `args` are those of opgen_plan_create, with any pointers and scalars. */
OPGEN_API opgen_status opgen_plan_launch(opgen_plan *plan, const opgen_arg *args, size_t count,
                                         const opgen_options *options);
OPGEN_API void opgen_plan_free(opgen_plan *plan);

/* Memory on the GPU or the simulator, for programs that have no CUDA of their own. */
OPGEN_API opgen_status opgen_malloc(void **device, size_t size);
OPGEN_API opgen_status opgen_free(void *device);
OPGEN_API opgen_status opgen_copy_to_device(void *device, const void *host, size_t size);
OPGEN_API opgen_status opgen_copy_to_host(void *host, const void *device, size_t size);
OPGEN_API opgen_status opgen_synchronize(void *stream);

#ifdef __cplusplus
}
#endif

#endif
