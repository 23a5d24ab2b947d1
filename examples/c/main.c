// Batch-norm, dot and broadcast through the runtime's typed functions.
#include <opgen/opgen.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void must(opgen_status status) {
    if (status != OPGEN_OK) {
        fprintf(stderr, "%s\n", opgen_error());
        exit(1);
    }
}

static opgen_module *load(const char *path) {
    opgen_module *module;
    must(opgen_module_load_file(path, &module));
    return module;
}

// A row-major tensor on the device, filled from `values` unless that is NULL.
static opgen_tensor make_tensor(int rank, const int64_t *shape, const float *values) {
    opgen_tensor tensor = opgen_contiguous(NULL, OPGEN_F32, rank, shape);
    tensor.buffer_size = sizeof(float) * (size_t)(rank ? shape[0] * tensor.strides[0] : 1);
    must(opgen_malloc(&tensor.data, tensor.buffer_size));
    if (values)
        must(opgen_copy_to_device(tensor.data, values, tensor.buffer_size));
    return tensor;
}

static void expect(const char *name, const opgen_tensor *tensor, size_t count,
                   const float *expected) {
    float actual[8];
    must(opgen_copy_to_host(actual, tensor->data, count * sizeof(float)));
    printf("%s:", name);
    for (size_t i = 0; i < count; i++) {
        printf(" %g", actual[i]);
        if (!(fabsf(actual[i] - expected[i]) < 1e-4F)) {
            printf(", which should be %g\n", expected[i]);
            exit(1);
        }
    }
    printf("\n");
}

static void batchnorm(void) {
    opgen_module *module = load("batchnorm.ptx");
    const int64_t shape[] = {4, 2}, channels[] = {2};
    opgen_tensor x = make_tensor(2, shape, (float[]){1, 10, 2, 10, 3, 30, 4, 30});
    opgen_tensor mean = make_tensor(1, channels, (float[]){0, 0});
    opgen_tensor var = make_tensor(1, channels, (float[]){1, 1});
    opgen_tensor y = make_tensor(2, shape, NULL);
    must(opgen_batchnorm_train(module, &x, /*gamma=*/NULL, /*beta=*/NULL, &mean, &var, /*eps=*/1e-5,
                               /*momentum=*/0.1, /*correction=*/0, &y, /*save_mean=*/NULL,
                               /*save_invstd=*/NULL, /*options=*/NULL));
    expect("y", &y, 8, (float[]){-1.34164F, -1, -0.44721F, -1, 0.44721F, 1, 1.34164F, 1});
    expect("running_mean", &mean, 2, (float[]){0.25F, 2});
    expect("running_var", &var, 2, (float[]){1.025F, 10.9F});
    must(opgen_free(x.data));
    must(opgen_free(mean.data));
    must(opgen_free(var.data));
    must(opgen_free(y.data));
    opgen_module_free(module);
}

static void dot(void) {
    opgen_module *module = load("dot.ptx");
    opgen_tensor x = make_tensor(1, (int64_t[]){3}, (float[]){1, 2, 3});
    opgen_tensor result = make_tensor(0, NULL, NULL);
    // The same memory, backwards.
    opgen_tensor reversed = x;
    reversed.buffer = x.data;
    reversed.data = (float *)x.data + 2;
    reversed.strides[0] = -1;
    must(opgen_dot(module, &x, &reversed, &result, NULL));
    expect("dot", &result, 1, (float[]){10});
    must(opgen_free(x.data));
    must(opgen_free(result.data));
    opgen_module_free(module);
}

static void broadcast(void) {
    opgen_module *module = load("broadcast.ptx");
    opgen_tensor src = make_tensor(1, (int64_t[]){2}, (float[]){7, 9});
    opgen_tensor dst = make_tensor(2, (int64_t[]){2, 3}, NULL);
    must(opgen_broadcast(module, &src, &(opgen_axes){.count = 1, .axes = {1}}, &dst, NULL));
    expect("broadcast", &dst, 6, (float[]){7, 7, 7, 9, 9, 9});
    must(opgen_free(src.data));
    must(opgen_free(dst.data));
    opgen_module_free(module);
}

int main(void) {
    batchnorm();
    dot();
    broadcast();
    return 0;
}
