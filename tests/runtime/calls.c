// Calls and plans on one stream: results, working in place, and the caller's workspace.
#include "support.h"

#include <math.h>

static opgen_module *module;
static int64_t length;

static int start(void **state) {
    (void)state;
    open_device();
    module = load_sample_module();
    length = sample_length();
    return 0;
}

static int finish(void **state) {
    (void)state;
    opgen_module_free(module);
    return 0;
}

static opgen_tensor slice(opgen_tensor vector, int64_t first, int64_t count, int64_t step) {
    vector.data = (float *)vector.data + first;
    vector.shape[0] = count;
    vector.strides[0] = step;
    return vector;
}

static void works_in_place(void **state) {
    (void)state;
    opgen_tensor x = device_vector(length, 1);
    assert_ok(opgen_call(module, "center", ARGS(NAMED(x), opgen_arg_tensor("y", &x)), NULL));
    assert_centered(&x, 1);
    assert_ok(opgen_free(x.data));
}

static void copies_what_it_would_overwrite(void **state) {
    (void)state;
    const int64_t count = 3001, firsts[] = {0, 1, 2 * count}, steps[] = {1, 1, -2};
    for (int i = 0; i < COUNT_OF(firsts); i++) {
        opgen_tensor whole = device_vector(2 * count + 1, 1);
        opgen_tensor x = slice(whole, firsts[i], count, steps[i]);
        assert_ok(opgen_call(module, "flip", ARGS(NAMED(x)), NULL));
        for (int64_t at = 0; at < count; at++)
            assert_true(read_element(&x, at * steps[i]) ==
                        pattern(1, firsts[i] + (count - 1 - at) * steps[i]));
        assert_ok(opgen_free(whole.data));
    }
}

// The same view of memory, but with the axes' roles exchanged.
static void transposes_in_place(void **state) {
    (void)state;
    const char source[] = "op turn(x: f32[A, B]) -> (y: f32[B, A]) { y = x; }";
    struct compilation compiled = compile_ops("turn.op", source, 80);
    opgen_module *turn = load_ptx(&compiled.ptx);
    opgen_tensor x = VIEW(device_vector(50 * 50, 1).data, OPGEN_F32, 50, 50), y = x;
    assert_ok(opgen_call(turn, "turn", ARGS(NAMED(x), NAMED(y)), NULL));
    for (int i = 0; i < 50 * 50; i++)
        assert_true(read_element(&y, i) == pattern(1, i % 50 * 50 + i / 50));
    assert_ok(opgen_free(x.data));
    opgen_module_free(turn);
}

static void checks_a_warm_call_too(void **state) {
    (void)state;
    opgen_tensor whole = device_vector(200, 1), x = slice(whole, 0, 100, 2),
                 y = slice(whole, 1, 100, 2);
    assert_ok(opgen_call(module, "scale", ARGS(NAMED(x), NAMED(y)), NULL));
    assert_ok(
        opgen_call(module, "scale", ARGS(NAMED(x), opgen_arg_float("by", 0.125), NAMED(y)), NULL));
    assert_refused(
        opgen_call(module, "scale", ARGS(NAMED(x), opgen_arg_int("by", 0), NAMED(y)), NULL),
        "must not be 0");
    assert_refused(
        opgen_call(module, "scale", ARGS(NAMED(x), NAMED(y)), &(opgen_options){.flags = 6}),
        "unknown");
    y.buffer_size = 100;
    assert_refused(opgen_call(module, "scale", ARGS(NAMED(x), NAMED(y)), NULL), "of its buffer");
    y = slice(whole, 0, 100, 2);
    assert_ok(opgen_call(module, "scale", ARGS(NAMED(x), opgen_arg_int("by", 1), NAMED(y)), NULL));
    y = slice(whole, 4, 100, 2);
    assert_refused(opgen_call(module, "scale", ARGS(NAMED(x), NAMED(y)), NULL), "overlaps 'x'");
    for (int i = 0; i < 200; i++)
        assert_true(read_element(&whole, i) == pattern(1, i / 2 * 2) * (i % 2 ? 0.125F : 1));
    assert_ok(opgen_free(whole.data));
}

static opgen_options zeroed_workspace(size_t size) {
    return (opgen_options){.workspace = device_bytes(size, 0), .workspace_size = size};
}

static void a_plan_takes_other_pointers(void **state) {
    (void)state;
    opgen_module *own = load_ptx(&compiled_sample()->ptx);
    opgen_plan *plan = NULL;
    opgen_tensor x = VIEW(NULL, OPGEN_F32, length), y = x;
    assert_ok(opgen_plan_create(own, "center", ARGS(NAMED(x), NAMED(y)), 0, &plan));
    opgen_module_free(own);
    assert_refused(opgen_plan_launch(plan, ARGS(NAMED(x), NAMED(y)), NULL), "data is NULL");
    opgen_options options = zeroed_workspace(opgen_plan_workspace_size(plan));
    opgen_tensor xs = device_vector(length + 1, 0), ys = device_vector(length + 1, 0);
    for (int round = 0; round < 5; round++) {
        x = slice(xs, round & 1, length, 1);
        y = slice(ys, round >> 1 & 1, length, 1);
        options.flags = round == 4 ? OPGEN_NO_COOPERATIVE : 0;
        fill_vector(&x, round);
        assert_ok(opgen_plan_launch(plan, ARGS(NAMED(x), NAMED(y)), &options));
        assert_centered(&y, round);
    }
    y.strides[0] = -1;
    assert_refused(opgen_plan_launch(plan, ARGS(NAMED(x), NAMED(y)), NULL), "'y' is not as when");
    assert_refused(opgen_plan_launch(plan, ARGS(NAMED(y)), NULL), "'x' is not as when");
    opgen_plan_free(plan);
    assert_ok(opgen_free(options.workspace) || opgen_free(xs.data) || opgen_free(ys.data));
}

static void refuses_a_bad_workspace(void **state) {
    (void)state;
    opgen_tensor x = device_vector(length, 1);
    opgen_options options = zeroed_workspace(1024), wrong = options;
    assert_refused(opgen_call(module, "flip", ARGS(NAMED(x)), &options),
                   "the workspace has 1024 bytes, but this call needs");
    wrong = (opgen_options){.workspace = (char *)options.workspace + 16, .workspace_size = 1 << 30};
    assert_refused(opgen_call(module, "flip", ARGS(NAMED(x)), &wrong), "aligned to 256");
    wrong.workspace = x.data;
    assert_refused(opgen_call(module, "flip", ARGS(NAMED(x)), &wrong),
                   arena_printf(&test_arena, "bytes at %p, and the tensor %d at %p", x.data,
                                4 * (int)length, x.data));
    assert_ok(opgen_free(options.workspace) || opgen_free(x.data));
}

static void cooperates_unless_told_not_to(void **state) {
    (void)state;
    struct launch_counts launches;
    opgen_tensor x = device_vector(length, 1), y = device_vector(length, 2);
    for (unsigned flags = 0; flags <= OPGEN_NO_COOPERATIVE; flags++) {
        count_launches(module, &launches);
        fill_vector(&y, 2);
        assert_ok(opgen_call(module, "center", ARGS(NAMED(x), NAMED(y)),
                             &(opgen_options){.flags = flags}));
        assert_centered(&y, 1);
        assert_int_equal(launches.cooperative, !flags);
    }
    og_module_observe(module, NULL, NULL);
    assert_ok(opgen_free(x.data) || opgen_free(y.data));
}

static opgen_tensor device_values(int64_t count, const float *values) {
    opgen_tensor vector = device_vector(count, 0);
    assert_ok(opgen_copy_to_device(vector.data, values, (size_t)count * sizeof *values));
    return vector;
}

#define assert_element(tensor, index, wanted)                                                      \
    assert_true(fabs((double)read_element(&(tensor), index) - (wanted)) < 1e-5)

static void typed_batchnorm(void **state) {
    (void)state;
    struct compilation compiled = compile_ops(source_path("ops/batchnorm.op"), NULL, 80);
    opgen_module *norm = load_ptx(&compiled.ptx);
    opgen_tensor all = device_values(14, (float[14]){1, 2, 3, 4, 3, 10, 0, 1});
    opgen_tensor x = VIEW(all.data, OPGEN_F32, 4, 1),
                 y = VIEW((float *)all.data + 10, OPGEN_F32, 4, 1);
    opgen_tensor gamma = slice(all, 4, 1, 1), beta = slice(all, 5, 1, 1),
                 mean = slice(all, 6, 1, 1);
    opgen_tensor var = slice(all, 7, 1, 1), saved = slice(all, 8, 1, 1),
                 invstd = slice(all, 9, 1, 1);
    assert_ok(opgen_batchnorm_train(norm, &x, &gamma, &beta, &mean, &var, 2.75, 0.3, 1, &y, &saved,
                                    &invstd, NULL));
    assert_element(y, 0, 10 - 1.5 / 2 * 3);
    assert_element(mean, 0, 0.75);
    assert_element(var, 0, 1.2);
    assert_element(saved, 0, 2.5);
    assert_element(invstd, 0, 0.5);
    assert_ok(opgen_batchnorm_infer(norm, &x, NULL, &beta, &mean, &var, 2.8, &y, NULL));
    assert_element(y, 3, 10 + 3.25 / 2);
    x.shape[0] = y.shape[0] = 0;
    assert_refused(
        opgen_batchnorm_train(norm, &x, NULL, NULL, &mean, &var, 0, 0.1, 0, &y, NULL, NULL, NULL),
        "at least one value");
    assert_element(var, 0, 1.2);
    opgen_module_free(norm);
    assert_ok(opgen_free(all.data));
}

static void typed_dot_and_broadcast(void **state) {
    (void)state;
    opgen_module *dot = load_library_op("dot", "dot", OPGEN_F32, 80),
                 *broadcast = load_library_op("broadcast", "broadcast", OPGEN_F32, 80);
    opgen_tensor all = device_values(12, (float[12]){1, 2, 3, 1, 0, 0});
    opgen_tensor x = slice(all, 2, 3, -1), y = slice(all, 3, 3, 1);
    opgen_tensor out = opgen_contiguous((float *)all.data + 6, OPGEN_F32, 0, NULL);
    assert_ok(opgen_dot(dot, &x, &y, &out, NULL));
    assert_element(out, 0, 3);
    out = VIEW(out.data, OPGEN_F32, 3, 2);
    assert_ok(opgen_broadcast(broadcast, &x, &(opgen_axes){1, {-1}}, &out, NULL));
    for (int i = 0; i < 6; i++)
        assert_true(read_element(&out, i) == (float)(3 - (i >> 1)));
    opgen_module_free(dot);
    opgen_module_free(broadcast);
    assert_ok(opgen_free(all.data));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(works_in_place),
        cmocka_unit_test(copies_what_it_would_overwrite),
        cmocka_unit_test(transposes_in_place),
        cmocka_unit_test(checks_a_warm_call_too),
        cmocka_unit_test(a_plan_takes_other_pointers),
        cmocka_unit_test(refuses_a_bad_workspace),
        cmocka_unit_test(cooperates_unless_told_not_to),
        cmocka_unit_test(typed_batchnorm),
        cmocka_unit_test(typed_dot_and_broadcast),
    };
    return cmocka_run_group_tests(tests, start, finish);
}
