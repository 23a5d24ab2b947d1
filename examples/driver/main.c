// Runs batch-norm from the launches that `opgen plan` printed. With the CUDA toolkit at hand,
// include cuda.h and link with -lcuda instead of looking the functions up.
#include "plan.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 8, C = 2, S = 4096, MAX_DYNAMIC_SHARED_SIZE_BYTES = 8 };

static void *driver;

static void (*look_up(const char *name))(void) {
    int (*get_proc_address)(const char *, void (**)(void), int, uint64_t, void *);
    void (*function)(void);
    *(void **)&get_proc_address = dlsym(driver, "cuGetProcAddress_v2");
    if (!get_proc_address || get_proc_address(name, &function, 12000, 0, NULL) || !function) {
        fprintf(stderr, "the driver lacks %s\n", name);
        exit(1);
    }
    return function;
}

static void must(int result, const char *name) {
    if (result) {
        fprintf(stderr, "%s failed with error %d\n", name, result);
        exit(1);
    }
}

// CU(name, (parameter types), arguments)
#define CU(name, types, ...) must(((int(*) types)look_up(#name))(__VA_ARGS__), #name)
#define LAUNCH_TYPES                                                                               \
    void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **

struct buffer {
    const char *name;
    uint64_t address;
};

static uint64_t allocate(size_t size) {
    uint64_t address;
    CU(cuMemAlloc, (uint64_t *, size_t), &address, size);
    return address;
}

static void run(void *module, const struct launch *launch, const struct buffer *buffers) {
    for (const struct patch *patch = launch->patches; patch->name; patch++) {
        const struct buffer *buffer = buffers;
        while (strcmp(buffer->name, patch->name) != 0)
            buffer++;
        uint64_t address = buffer->address + (uint64_t)patch->addend;
        memcpy(launch->params + patch->offset, &address, sizeof address);
    }
    void *function, *params[] = {launch->params};
    CU(cuModuleGetFunction, (void **, void *, const char *), &function, module, launch->entry);
    CU(cuFuncSetAttribute, (void *, int, int), function, MAX_DYNAMIC_SHARED_SIZE_BYTES,
       (int)launch->shared_bytes);
    if (launch->cooperative)
        CU(cuLaunchCooperativeKernel, (LAUNCH_TYPES), function, launch->grid, 1, 1, launch->block,
           1, 1, launch->shared_bytes, NULL, params);
    else
        CU(cuLaunchKernel, (LAUNCH_TYPES, void **), function, launch->grid, 1, 1, launch->block, 1,
           1, launch->shared_bytes, NULL, params, NULL);
}

static void batchnorm(const char *path, const float *x, float *y, float *mean) {
    const size_t size = sizeof(float) * N * C * S;
    int device;
    void *context, *module;
    CU(cuInit, (unsigned), 0);
    CU(cuDeviceGet, (int *, int), &device, 0);
    CU(cuDevicePrimaryCtxRetain, (void **, int), &context, device);
    CU(cuCtxSetCurrent, (void *), context);
    CU(cuModuleLoad, (void **, const char *), &module, path);

    struct buffer buffers[] = {{"x", allocate(size)},
                               {"y", allocate(size)},
                               {"save_mean", allocate(sizeof(float) * C)},
                               {"", allocate(workspace_bytes + 1)}};
    CU(cuMemcpyHtoD, (uint64_t, const void *, size_t), buffers[0].address, x, size);
    CU(cuMemsetD8, (uint64_t, unsigned char, size_t), buffers[3].address, 0, workspace_bytes + 1);
    for (const struct launch *launch = launches; launch->entry; launch++)
        run(module, launch, buffers);
    CU(cuMemcpyDtoH, (void *, uint64_t, size_t), y, buffers[1].address, size);
    CU(cuMemcpyDtoH, (void *, uint64_t, size_t), mean, buffers[2].address, sizeof(float) * C);
}

int main(int argc, char **argv) {
    driver = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!driver) {
        fprintf(stderr, "%s\n", argc == 3 ? dlerror() : "usage: example DRIVER FILE.ptx");
        return 1;
    }
    // Channel c alternates between 10 c + 3 and 10 c + 7, so y alternates between -1 and 1.
    static float x[N * C * S], y[N * C * S], mean[C];
    for (int i = 0; i < N * C * S; i++)
        x[i] = (float)(i / S % C * 10 + (i % 2 ? 7 : 3));
    batchnorm(argv[2], x, y, mean);

    int wrong = 0;
    for (int i = 0; i < N * C * S; i++)
        wrong += !(fabsf(y[i] - (i % 2 ? 1.0F : -1.0F)) < 1e-4F);
    for (int c = 0; c < C; c++)
        wrong += !(fabsf(mean[c] - (float)(10 * c + 5)) < 1e-4F);
    printf("means %g and %g; %d wrong values\n", mean[0], mean[1], wrong);
    return wrong != 0;
}
