#include "strangers.h"

#include "support.h"

#include <dlfcn.h>
#include <string.h>

static const char linger_ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                                 ".visible .entry linger() {\n"
                                 "    .reg .u64 end, now;\n"
                                 "    .reg .pred early;\n"
                                 "    mov.u64 end, %clock64;\n"
                                 "    add.u64 end, end, 10000000;\n"
                                 "again:\n"
                                 "    mov.u64 now, %clock64;\n"
                                 "    setp.lt.u64 early, now, end;\n"
                                 "    @early bra again;\n"
                                 "    ret;\n"
                                 "}\n";

enum { SIDE = 8192, LINGERING_BLOCKS = 40 };

static void *linger, *linger_stream;

static struct {
    void *handle, *stream;
    opgen_tensor factor, product;
    int (*create)(void **handle);
    int (*set_stream)(void *handle, void *stream);
    int (*sgemm)(void *handle, int transpose_a, int transpose_b, int m, int n, int k,
                 const float *alpha, const float *a, int lda, const float *b, int ldb,
                 const float *beta, float *c, int ldc);
} blas;

static void find_function(void *library, const char *name, void *function) {
    void *symbol = dlsym(library, name);
    assert_non_null(symbol);
    memcpy(function, &symbol, sizeof symbol);
}

static void start_blas(void) {
    void *library = dlopen("libcublas.so.13", RTLD_NOW);
    if (!library && !(library = dlopen("libcublas.so.12", RTLD_NOW))) {
        print_message("SKIP: the matrix products, since cuBLAS is missing\n");
        return;
    }
    find_function(library, "cublasCreate_v2", &blas.create);
    find_function(library, "cublasSetStream_v2", &blas.set_stream);
    find_function(library, "cublasSgemm_v2", &blas.sgemm);
    blas.factor.data = device_bytes(sizeof(float) * SIDE * SIDE, 0x3F); // about 0.75
    blas.product.data = device_bytes(sizeof(float) * SIDE * SIDE, 0);
    blas.stream = new_stream();
    assert_int_equal(blas.create(&blas.handle), 0);
    assert_int_equal(blas.set_stream(blas.handle, blas.stream), 0);
}

void strangers_start(void) {
    void *module = NULL;
    assert_ok(OG_CU(ModuleLoadDataEx, &module, linger_ptx, 0, NULL, NULL));
    assert_ok(OG_CU(ModuleGetFunction, &linger, module, "linger"));
    linger_stream = new_stream();
    start_blas();
}

void strangers_multiply(void) {
    const float one = 1, zero = 0, *factor = blas.factor.data;
    if (blas.handle)
        assert_int_equal(blas.sgemm(blas.handle, 0, 0, SIDE, SIDE, SIDE, &one, factor, SIDE, factor,
                                    SIDE, &zero, blas.product.data, SIDE),
                         0);
}

void strangers_linger(void) {
    assert_ok(OG_CU(LaunchKernel, linger, LINGERING_BLOCKS, 1, 1, 1024, 1, 1, 0, linger_stream,
                    NULL, NULL));
}

void strangers_finish(void) {
    assert_ok(opgen_synchronize(linger_stream));
    if (!blas.handle)
        return;
    assert_ok(opgen_synchronize(blas.stream));
    assert_in_range(read_element(&blas.product, 0), SIDE / 2, SIDE);
}
