// The runtime inside someone else's program: their streams, graphs, threads, contexts and devices.
#include "support.h"

#include "runtime/context.h"
#include "sim/sim.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

static opgen_module *module;
static struct og_scope scope;
static opgen_tensor x, y;

static int start(void **state) {
    (void)state;
    if (on_simulator())
        assert_true(sim_configure_text("devices=2"));
    open_device();
    assert_ok(og_scope_enter(&scope, NULL));
    x = device_vector(sample_length(), 1);
    y = device_vector(sample_length(), 2);
    return 0;
}

static int load_sample(void **state) {
    (void)state;
    module = load_sample_module();
    fill_vector(&x, 1);
    fill_vector(&y, 2);
    return 0;
}

static int free_sample(void **state) {
    (void)state;
    opgen_module_free(module);
    return 0;
}

// Of the vector with itself, into element `index` of `results`.
static opgen_status square(const opgen_tensor *vector, const opgen_tensor *results, int index,
                           void *stream) {
    opgen_tensor result = opgen_contiguous((float *)results->data + index, OPGEN_F32, 0, NULL);
    return opgen_call(
        module, "inner",
        ARGS(opgen_arg_tensor("x", vector), opgen_arg_tensor("y", vector), NAMED(result)),
        &(opgen_options){.stream = stream});
}

static void the_first_call_may_be_captured(void **state) {
    (void)state;
    void *stream = new_stream(), *other = new_stream(), *graph = NULL, *executable = NULL;
    opgen_options options = {.stream = stream};
    opgen_tensor result = device_vector(1, 0);
    assert_ok(OG_CU(StreamBeginCapture, stream, OG_CU_CAPTURE_GLOBAL));
    assert_ok(square(&x, &result, 0, stream));
    assert_ok(opgen_call(module, "center", ARGS(NAMED(x), NAMED(y)), &options));
    assert_ok(opgen_call(module, "flip", ARGS(opgen_arg_tensor("x", &y)), &options));
    assert_ok(opgen_call(module, "flip", ARGS(opgen_arg_tensor("x", &y)), &options));
    assert_ok(OG_CU(StreamEndCapture, stream, &graph));
    assert_ok(OG_CU(StreamDestroy, stream));
    assert_ok(OG_CU(GraphInstantiateWithFlags, &executable, graph, 0));
    for (int seed = 3; seed < 5; seed++) {
        fill_vector(&x, seed);
        assert_ok(OG_CU(GraphLaunch, executable, other));
        assert_ok(opgen_synchronize(other));
        assert_true(read_element(&result, 0) == inner_of_patterns(seed, seed, x.shape[0]));
        assert_centered(&y, seed);
    }
    assert_ok(OG_CU(GraphExecDestroy, executable) || OG_CU(GraphDestroy, graph) ||
              OG_CU(StreamDestroy, other) || opgen_free(result.data));
}

// More than get a kept workspace, and all at once.
static void serves_many_streams(void **state) {
    (void)state;
    void *streams[OG_KEPT_WORKSPACES + 3];
    opgen_tensor results = device_vector(COUNT_OF(streams), 0);
    for (int i = 0; i < COUNT_OF(streams); i++)
        streams[i] = new_stream();
    for (int i = 0; i < COUNT_OF(streams); i++)
        assert_ok(square(i % 2 ? &y : &x, &results, i, streams[i]));
    for (int i = 0; i < COUNT_OF(streams); i++) {
        assert_ok(opgen_synchronize(streams[i]) || OG_CU(StreamDestroy, streams[i]));
        assert_true(read_element(&results, i) ==
                    inner_of_patterns(1 + i % 2, 1 + i % 2, x.shape[0]));
    }
    assert_ok(opgen_free(results.data));
}

enum { THREADS = 8 };

struct worker {
    pthread_t thread;
    void *stream;
    opgen_tensor x, y;
    char error[256];
    void *context_afterwards;
};

// A new thread has no context. Without cooperation, `center` is several launches on one workspace.
static void *work(void *argument) {
    struct worker *worker = argument;
    for (int round = 0; round < (on_simulator() ? 2 : 200); round++) {
        opgen_options options = {.stream = worker->stream,
                                 .flags = round % 2 ? OPGEN_NO_COOPERATIVE : 0};
        if (opgen_call(module, "center",
                       ARGS(opgen_arg_tensor("x", &worker->x), opgen_arg_tensor("y", &worker->y)),
                       &options))
            snprintf(worker->error, sizeof worker->error, "%s", opgen_error());
    }
    og_cu.CtxGetCurrent(&worker->context_afterwards);
    return NULL;
}

static void run_workers(void *shared_stream) {
    struct worker workers[THREADS] = {0};
    for (int i = 0; i < THREADS; i++) {
        workers[i].stream = shared_stream ? shared_stream : new_stream();
        workers[i].x = device_vector(sample_length() - i / 2, i);
        workers[i].y = device_vector(sample_length() - i / 2, 0);
    }
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < THREADS; i++) {
        assert_string_equal(workers[i].error, "");
        assert_null(workers[i].context_afterwards);
        assert_ok(opgen_synchronize(workers[i].stream));
        assert_centered(&workers[i].y, i);
        assert_ok(opgen_free(workers[i].x.data) || opgen_free(workers[i].y.data));
        if (!shared_stream || i == THREADS - 1)
            assert_ok(OG_CU(StreamDestroy, workers[i].stream));
    }
}

static void threads_share_a_module(void **state) {
    (void)state;
    run_workers(NULL);
}

static void threads_share_a_stream(void **state) {
    (void)state;
    run_workers(new_stream());
}

static void assert_squares_here(void) {
    opgen_tensor vector = device_vector(sample_length(), 5), result = device_vector(1, 0);
    assert_ok(square(&vector, &result, 0, NULL));
    assert_true(read_element(&result, 0) == inner_of_patterns(5, 5, vector.shape[0]));
    assert_ok(opgen_free(vector.data) || opgen_free(result.data));
}

static og_result (*push_context)(void *context);
static int pushes;

static og_result count_push(void *context) {
    pushes++;
    return push_context(context);
}

static void square_in_a_passing_context(void) {
    void *context = NULL;
    assert_ok(OG_CU(CtxCreate, &context, NULL, 0, 0, 0));
    assert_squares_here();
    assert_ok(OG_CU(CtxDestroy, context));
}

static void outlives_its_contexts(void **state) {
    (void)state;
    uint64_t allocations = sim_statistics().allocations;
    square_in_a_passing_context();
    square_in_a_passing_context();
    assert_null(module->contexts->next);
    assert_squares_here();
    square_in_a_passing_context();
    // Only the context that lives may be entered.
    push_context = og_cu.CtxPushCurrent;
    og_cu.CtxPushCurrent = count_push;
    opgen_module_free(module);
    og_cu.CtxPushCurrent = push_context;
    module = NULL;
    assert_int_equal(pushes, 1);
    assert_int_equal(sim_statistics().allocations, allocations);
}

static void run_worker(struct worker *worker) {
    assert_int_equal(pthread_create(&worker->thread, NULL, work, worker), 0);
    pthread_join(worker->thread, NULL);
    assert_string_equal(worker->error, "");
    assert_null(worker->context_afterwards);
    assert_ok(opgen_synchronize(worker->stream));
}

static void follows_the_pointers_to_their_context(void **state) {
    (void)state;
    void *context = NULL;
    assert_ok(OG_CU(CtxCreate, &context, NULL, 0, 0, 0));
    struct worker worker = {.stream = new_stream(),
                            .x = device_vector(sample_length(), 6),
                            .y = device_vector(sample_length(), 0)};
    run_worker(&worker);
    assert_centered(&worker.y, 6);
    assert_ok(OG_CU(CtxDestroy, context));
}

static void takes_the_primary_context_for_a_pools_memory(void **state) {
    (void)state;
    og_address pooled = 0;
    assert_ok(OG_CU(MemAllocAsync, &pooled, (size_t)sample_length() * sizeof(float), NULL));
    struct worker worker = {.x = VIEW((void *)(uintptr_t)pooled, OPGEN_F32, sample_length()),
                            .y = y};
    fill_vector(&worker.x, 7);
    run_worker(&worker);
    assert_centered(&y, 7);
    assert_ok(OG_CU(MemFreeAsync, pooled, NULL));
}

static void follows_the_pointers_to_their_device(void **state) {
    (void)state;
    int count = 0;
    void *second = NULL, *popped = NULL;
    assert_ok(OG_CU(DeviceGetCount, &count));
    if (count < 2)
        skip();
    assert_squares_here();
    assert_ok(OG_CU(DevicePrimaryCtxRetain, &second, 1) || OG_CU(CtxPushCurrent, second));
    assert_squares_here();
    struct worker worker = {.x = device_vector(sample_length(), 6),
                            .y = device_vector(sample_length(), 0)};
    run_worker(&worker);
    assert_centered(&worker.y, 6);
    assert_ok(opgen_free(worker.x.data) || opgen_free(worker.y.data) ||
              OG_CU(CtxPopCurrent, &popped));
}

static void an_old_driver_captures_no_overlap(void **state) {
    (void)state;
    if (!on_simulator())
        skip();
    struct compilation compiled = compile_ops(source_path("tests/runtime/sample.op"), NULL, 90);
    opgen_options options = {.stream = new_stream()};
    for (int driver = 12020; driver <= 12030; driver += 10) {
        void *graph = NULL, *executable = NULL;
        assert_true(sim_configure_text(arena_printf(&test_arena, "devices=2,driver=%d", driver)));
        opgen_module *hopper = load_ptx(&compiled.ptx);
        assert_ok(opgen_call(hopper, "scale", ARGS(NAMED(x), NAMED(y)), &options));
        assert_true(sim_statistics().programmatic);
        assert_ok(OG_CU(StreamBeginCapture, options.stream, OG_CU_CAPTURE_GLOBAL));
        assert_ok(opgen_call(hopper, "scale", ARGS(NAMED(x), NAMED(y)), &options));
        assert_ok(OG_CU(StreamEndCapture, options.stream, &graph) ||
                  OG_CU(GraphInstantiateWithFlags, &executable, graph, 0) ||
                  OG_CU(GraphLaunch, executable, options.stream));
        assert_int_equal(sim_statistics().programmatic, driver == 12030);
        assert_ok(OG_CU(GraphExecDestroy, executable) || OG_CU(GraphDestroy, graph));
        opgen_module_free(hopper);
    }
    assert_ok(OG_CU(StreamDestroy, options.stream));
}

static const char same_source[] = "op same(x: f32[N]) -> (y: f32[N]) { y = x; }";

static void names_a_target_that_is_too_new(void **state) {
    (void)state;
    struct og_device device;
    assert_ok(og_current_device(&device, NULL));
    if (device.arch >= 120)
        skip();
    struct compilation compiled = compile_ops("new.op", same_source, 120);
    opgen_module *newer = load_ptx(&compiled.ptx);
    assert_status(opgen_call(newer, "same", ARGS(NAMED(x), NAMED(y)), NULL), OPGEN_DEVICE_ERROR,
                  arena_printf(&test_arena,
                               "for sm_120, but the GPU is sm_%d; compile it with --arch sm_%d",
                               device.arch, device.arch));
    opgen_module_free(newer);
}

// As a later opgen might write it, for a GPU that this driver knows.
static void names_a_ptx_version_that_is_too_new(void **state) {
    (void)state;
    int driver = 0;
    assert_ok(OG_CU(DriverGetVersion, &driver));
    struct compilation compiled = compile_ops("new.op", same_source, 75);
    char *version = strstr(compiled.ptx.bytes, ".version 6.3") + strlen(".version ");
    version[0] = version[2] = '9';
    opgen_module *newer = load_ptx(&compiled.ptx);
    newer->manifest.ptx_version = 99;
    assert_status(opgen_call(newer, "same", ARGS(NAMED(x), NAMED(y)), NULL), OPGEN_DEVICE_ERROR,
                  arena_printf(&test_arena,
                               "same: the module is PTX 9.9, too new for this CUDA %d.%d driver; "
                               "compile it with an --arch older than sm_75",
                               driver / 1000, driver % 1000 / 10));
    opgen_module_free(newer);
}

#define WITH_SAMPLE(test) cmocka_unit_test_setup_teardown(test, load_sample, free_sample)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_SAMPLE(the_first_call_may_be_captured),
        WITH_SAMPLE(serves_many_streams),
        WITH_SAMPLE(threads_share_a_module),
        WITH_SAMPLE(threads_share_a_stream),
        WITH_SAMPLE(follows_the_pointers_to_their_context),
        WITH_SAMPLE(takes_the_primary_context_for_a_pools_memory),
        WITH_SAMPLE(follows_the_pointers_to_their_device),
        WITH_SAMPLE(names_a_target_that_is_too_new),
        WITH_SAMPLE(names_a_ptx_version_that_is_too_new),
        WITH_SAMPLE(outlives_its_contexts),
        WITH_SAMPLE(an_old_driver_captures_no_overlap),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
