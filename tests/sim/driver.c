// The Driver API's side: what it refuses, and how contexts, memory, capture and threads behave.
#include "harness.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define INCREMENT "ld.global.b32 %r0,[%at]; add.u32 %r0,%r0,1; st.global.b32 [%at],%r0;"
#define COPY "ld.global.b32 %r0,[%at]; st.global.b32 [%bt],%r0;"

static void bad_ptx_is_refused_with_its_line(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"vote.sync.any.pred %p0,%p0,-1;", "line 6: the simulator does not know the instruction"},
        {"\nadd.cc.u32 %r0,1,2;", "line 7: the simulator does not know the instruction add.cc.u32"},
        {"ld.global.v8.b32 %r0,[%a];", "does not know the instruction"},
        {"add.u32 %r10,1,2;", "%r10 is not declared, in `add.u32 %r10,1,2`"},
        {"add.u64 %d0,%r0,2;", "%r0 has 32 bits where 64 are needed"},
        {"add.f32 %r0,%r0,2;", "a constant is not of the instruction's type"},
        {"add.u32 %r0,1;", "expected ','"},
        {"bra $nowhere;", "line 6: there is no such label"},
        {"$x: $x:", "the label is placed twice"},
        {"cp.async.cg.shared.global [%s],[%a],8;", "a copy has 16 bytes"},
        {"// caf\xc3\xa9", "line 6: a byte outside ASCII"},
    };
    void *module;
    for (int i = 0; i < COUNT_OF(cases); i++)
        FAILS(cuModuleLoadData(&module, kernel_text("", cases[i][0])), 218, cases[i][1]);
    FAILS(cuModuleLoadData(&module, "\177ELF"), 209, "the simulator runs PTX only");

    char log[24];
    int options[] = {5, 6};
    FAILS(cuModuleLoadDataEx(&module, "", 2, options, (void *[]){log, (void *)sizeof log}), 218,
          "");
    assert_string_equal(log, "PTX line 1: expected .v");
}

static void ptx_that_is_cut_short_is_refused(void **state) {
    (void)state;
    char text[2048];
    snprintf(text, sizeof text, "%s",
             kernel_text(".maxnreg 32", ".pragma \"nounroll\"; /* a */ $a: @!%p0 bra $a;"
                                        "mov.b64 {%r0,_},%a; st.global.v2.b32 [%a+-8],{1,0x2};"));
    void *module;
    OK(cuModuleLoadData(&module, text));
    const char *kernel = strstr(text, ".visible");
    for (char *end = strrchr(text, '}'); end > kernel; end--) {
        *end = '\0';
        FAILS(cuModuleLoadData(&module, text), 218, "PTX line");
    }
}

static void newer_ptx_is_refused(void **state) {
    (void)state;
    void *module;
    assert_true(sim_configure_text("driver=12000"));
    FAILS(cuModuleLoadData(&module, kernel_text("", "")), 222, "8.1, and the driver's is 8.0");
    assert_true(sim_configure_text("driver=12010,arch=89"));
    FAILS(cuModuleLoadData(&module, kernel_text("", "")), 218, "sm_90, and the device is sm_89");
}

static int occupancy(void *function, int threads, size_t shared) {
    int blocks;
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, threads, shared));
    return blocks;
}

// The figures are those of an H100.
static void launches_keep_to_the_devices_limits(void **state) {
    (void)state;
    assert_true(sim_configure_text("multiprocessors=2,threads=2048,shared=232448"));
    void *module, *f;
    OK(cuModuleLoadData(&module, kernel_text(".maxnreg 72", "")));
    OK(cuModuleGetFunction(&f, module, "k"));
    assert_int_equal(occupancy(f, 128, 0), 7);
    assert_int_equal(occupancy(f, 32, 49152), 4);
    assert_int_equal(occupancy(f, 32, 49153), 0);
    assert_int_equal(occupancy(load_kernel(""), 32, 0), 32);
    OK(launch(f, SHAPE(1, 896, 0), 0, 0, 0));
    FAILS(launch(f, SHAPE(1, 897, 0), 0, 0, 0), 701, "896 threads, not 897");
    FAILS(launch(f, SHAPE(0, 32, 0), 0, 0, 0), 1, "0 blocks");
    FAILS(launch(f, SHAPE(1, 32, 49153), 0, 0, 0), 1, "49152 bytes of shared memory");
    FAILS(cuFuncSetAttribute(f, 8, 232449), 1, "232448");
    OK(cuFuncSetAttribute(f, 8, 232448));
    OK(launch(f, SHAPE(1, 32, 232448), 0, 0, 0));

    struct shape team = {.grid = 14, .block = 128, .cooperative = true};
    OK(launch(f, team, 0, 0, 0));
    team.grid++;
    FAILS(launch(f, team, 0, 0, 0), 720, "14 blocks, not 15");
    assert_true(sim_configure_text("cooperative=0"));
    FAILS(launch(f, team, 0, 0, 0), 801, "no cooperative launch");
}

static void bad_settings_change_nothing(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"seed=3,speed=1", "no setting 'speed'"},
                                           {"threads=4096", "from 32 to 2048"},
                                           {"shared=16k", "shared must be a whole number"},
                                           {"seed", "seed must be"},
                                           {"seed=4294967297", "seed must be"}};
    assert_true(sim_configure_text("seed=7, devices=2,"));
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_false(sim_configure_text(cases[i][0]));
        assert_non_null(strstr(sim_report(), cases[i][1]));
        assert_int_equal(sim_configuration().seed, 7);
    }
}

static void names_resolve_by_version(void **state) {
    (void)state;
    void *found;
    int (*expected)(void **, void *, int, unsigned, int) = cuCtxCreate_v3, status;
    OK(cuGetProcAddress_v2("cuCtxCreate", &found, 12000, 0, &status));
    assert_memory_equal(&found, &expected, sizeof found);
    assert_int_equal(status, 0);
    OK(cuGetProcAddress_v2("cuTexObjectCreate", &found, 12000, 0, &status));
    assert_null(found);
    assert_int_equal(status, 1);
}

static void a_context_owns_its_things(void **state) {
    assert_true(sim_configure_text("devices=2"));
    void *here = load_kernel(INCREMENT), *second, *current;
    cu_address first_memory = zeros(1);
    struct sim_statistics before = sim_statistics();
    unsigned long long ids[2];
    OK(cuDevicePrimaryCtxRetain(&second, 1));
    OK(cuCtxPushCurrent_v2(second));
    OK(cuCtxGetId(NULL, &ids[0]));
    void *there = load_kernel(INCREMENT);
    cu_address memory = zeros(1);
    int device;
    OK(cuPointerGetAttribute(&device, 9, memory + 3));
    assert_int_equal(device, 1);
    OK(launch(there, SHAPE(1, 1, 0), memory, 0, 0));
    FAILS(launch(here, SHAPE(1, 1, 0), memory, 0, 0), 400, "another context");
    FAILS(launch(there, SHAPE(1, 1, 0), first_memory, 0, 0), 700, "outside this device's memory");

    OK(cuDevicePrimaryCtxRelease_v2(1));
    FAILS(cuMemAlloc_v2(&memory, 1), 709, "destroyed");
    FAILS(launch(there, SHAPE(1, 1, 0), 0, 0, 0), 400, "not that of a live function");
    assert_int_equal(sim_statistics().allocations, before.allocations);
    assert_int_equal(sim_statistics().modules, before.modules);
    OK(cuDevicePrimaryCtxRetain(&second, 1));
    OK(cuCtxGetId(NULL, &ids[1]));
    assert_int_not_equal(ids[0], ids[1]);
    OK(cuDevicePrimaryCtxRelease_v2(1));
    OK(cuCtxPopCurrent_v2(NULL));
    OK(cuCtxGetCurrent(&current));
    assert_ptr_equal(current, *state);
}

static void copies_carry_the_state_of_their_bytes(void **state) {
    (void)state;
    void *kernel = load_kernel(COPY);
    cu_address half = unwritten(2), copy = zeros(2), out = unwritten(2);
    uint32_t words[2] = {7, 8};
    OK(cuMemcpyHtoD_v2(half, words, 4));
    OK(cuMemcpyDtoD_v2(copy, half, 8));
    OK(launch(kernel, SHAPE(1, 1, 0), copy, out, 0));
    FAILS(launch(kernel, SHAPE(1, 2, 0), copy, out, 0), 719, "uninitialised");
    OK(cuMemcpyDtoH_v2(words, out, 8));
    assert_memory_equal(words, ((uint32_t[]){7, 0xffffffff}), 8);
    FAILS(cuMemcpyHtoD_v2(half + 4, words, 8), 1, "do not lie in one allocation");
    FAILS(cuMemFree_v2(copy + 4), 1, "not the start");
    OK(cuMemFree_v2(copy));
    FAILS(launch(kernel, SHAPE(1, 1, 0), copy, out, 0), 700, "out of bounds");
    FAILS(cuMemAlloc_v2(&copy, SIZE_MAX), 2, "bytes free");
}

static void registered_memory_is_the_devices_too(void **state) {
    (void)state;
    void *kernel = load_kernel(INCREMENT);
    uint32_t words[4] = {1, 2, 3, 4};
    cu_address second = (uintptr_t)&words[1];
    OK(cuMemHostRegister_v2(&words[1], 8, 0));
    FAILS(cuMemHostRegister_v2(words, 5, 0), 712, "already");
    OK(launch(kernel, SHAPE(1, 2, 0), second, 0, 0));
    FAILS(launch(kernel, SHAPE(1, 3, 0), second, 0, 0), 700, "offset 8 of 8 bytes");
    OK(cuMemHostUnregister(&words[1]));
    FAILS(launch(kernel, SHAPE(1, 1, 0), second, 0, 0), 700, "out of bounds");
    assert_memory_equal(words, ((uint32_t[]){1, 3, 4, 4}), sizeof words);
}

static void a_graph_replays_what_was_captured(void **state) {
    (void)state;
    void *increment = load_kernel(INCREMENT), *graph, *executable;
    struct shape shape = {.grid = 1, .block = 1};
    cu_address data = zeros(1), scratch;
    uint64_t allocations = sim_statistics().allocations;
    OK(cuStreamCreate(&shape.stream, 0));
    OK(cuStreamBeginCapture_v2(shape.stream, 0));
    OK(cuMemAllocAsync(&scratch, 4, shape.stream));
    OK(cuMemcpyDtoDAsync_v2(scratch, data, 4, shape.stream));
    OK(launch(increment, shape, scratch, 0, 0));
    OK(cuMemcpyDtoDAsync_v2(data, scratch, 4, shape.stream));
    OK(cuMemFreeAsync(scratch, shape.stream));
    OK(cuStreamEndCapture(shape.stream, &graph));
    assert_int_equal(*WORDS(data), 0);
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cuGraphDestroy(graph));
    OK(cuGraphLaunch(executable, NULL));
    OK(cuGraphLaunch(executable, shape.stream));
    assert_int_equal(*WORDS(data), 2);
    FAILS(launch(increment, shape, scratch, 0, 0), 719, "uninitialised");
    OK(cuGraphExecDestroy(executable));
    assert_int_equal(sim_statistics().allocations, allocations);
}

static void an_unsafe_call_spoils_a_capture(void **state) {
    (void)state;
    void *stream, *graph;
    cu_address memory;
    int mode = 2, status;
    OK(cuStreamCreate(&stream, 0));
    OK(cuStreamBeginCapture_v2(stream, 0));
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    OK(cuMemAlloc_v2(&memory, 4));
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    FAILS(cuMemFree_v2(memory), 900, "cuMemFree is not permitted");
    OK(cuStreamIsCapturing(stream, &status));
    assert_int_equal(status, 2);
    FAILS(cuMemsetD8_v2(memory, 0, 4), 906, "default stream");
    FAILS(cuStreamSynchronize(stream), 900, "cuStreamSynchronize");
    FAILS(cuStreamEndCapture(stream, &graph), 901, "spoilt");
    OK(cuStreamSynchronize(stream));
}

struct worker {
    void *context, *kernel;
    cu_address data;
    int index, mistakes;
};

// Between good launches, each fails in a way of its own, and must get its own report.
static void *work(void *argument) {
    struct worker *w = argument;
    char expected[32];
    snprintf(expected, sizeof expected, "at 0x%d ", 1 + w->index);
    w->mistakes = (cuCtxSynchronize() != 201) + (cuCtxSetCurrent(w->context) != 0);
    for (int i = 0; i < 200; i++) {
        w->mistakes += launch(w->kernel, SHAPE(1, 1, 0), 1 + (cu_address)w->index, 0, 0) != 716;
        w->mistakes += launch(w->kernel, SHAPE(2, 32, 0), w->data, 0, 0) != 0;
        w->mistakes += !strstr(sim_report(), expected);
    }
    return NULL;
}

static void threads_have_their_own_context_and_report(void **state) {
    struct worker workers[3];
    pthread_t threads[3];
    void *kernel = load_kernel(INCREMENT);
    for (int i = 0; i < 3; i++) {
        workers[i] = (struct worker){*state, kernel, zeros(64), i, 0};
        assert_int_equal(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(workers[i].mistakes, 0);
        assert_int_equal(WORDS(workers[i].data)[63], 200);
    }
}

static void statistics_count_the_traffic(void **state) {
    (void)state;
    struct sim_statistics before = sim_statistics();
    OK(run("ld.global.b32 %r0,[%at]; st.global.u8 [%at],%r0;", SHAPE(3, 40, 16), zeros(120), 0, 0));
    struct sim_statistics after = sim_statistics();
    assert_int_equal(after.launches - before.launches, 1);
    assert_int_equal(after.global_bytes_read - before.global_bytes_read, 480);
    assert_int_equal(after.global_bytes_written - before.global_bytes_written, 120);
    assert_string_equal(after.kernel, "k");
    assert_int_equal(after.grid * after.block * after.shared_bytes, 3 * 40 * 16);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(bad_ptx_is_refused_with_its_line),
        TEST(ptx_that_is_cut_short_is_refused),
        TEST(newer_ptx_is_refused),
        TEST(launches_keep_to_the_devices_limits),
        TEST(bad_settings_change_nothing),
        TEST(names_resolve_by_version),
        TEST(a_context_owns_its_things),
        TEST(copies_carry_the_state_of_their_bytes),
        TEST(registered_memory_is_the_devices_too),
        TEST(a_graph_replays_what_was_captured),
        TEST(an_unsafe_call_spoils_a_capture),
        TEST(threads_have_their_own_context_and_report),
        TEST(statistics_count_the_traffic),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
