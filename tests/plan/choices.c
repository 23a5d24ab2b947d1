// What any good plan has, for calls that are written as in bench/cases.tsv.
#include "../../bench/measure.h"

#include "model.h"
#include "plan/planner.h"

#include <string.h>

static const char *const profiles[] = {"a100", "h100", "h200"};

static const struct job *prepare(case_list cases) {
    return prepare_jobs(&test_arena, cases, source_path("."), 80);
}

static struct planned plan_job(const struct job *job, const struct og_device *device) {
    struct pool pool = {(char *)((uintptr_t)1 << 60), (char *)((uintptr_t)1 << 61)};
    struct call call;
    bind_call(&call, job, pool, 0);
    struct planned planned = {.device = *device, .name = job->source->line};
    plan_checked(&planned, job->module, &og_module_manifest(job->module)->instances->signature,
                 call.args, call.count);
    return planned;
}

struct summary {
    int launches, least_vector, ways_priced;
    size_t workspace_bytes;
    bool sums_crosswise;
};

// On an H100, with blocks that may wait for each other.
static struct summary summarize(const char *file, const char *op, const char *arguments) {
    struct bench_case *parsed =
        parse_case(&test_arena, arena_printf(&test_arena, "%s\t%s\t%s\t\t%s", file, op,
                                             strstr(arguments, "f16") ? "f16" : "f32", arguments));
    const struct job *job = prepare((case_list){.items = &parsed, .count = 1});
    struct planned planned = plan_job(job, device_profile("h100"));
    struct og_launches *launches = &planned.preview.launches;
    struct summary summary = {launches->count, INT32_MAX, launches->ways_priced,
                              .workspace_bytes = planned.preview.workspace_bytes};
    for (int i = 0; i < launches->count; i++) {
        struct og_form form = og_form_of(launches->items[i].kernel, launches->items[i].variant);
        summary.sums_crosswise |= form.crosswise != 0;
        if (form.vector < summary.least_vector && !form.staged)
            summary.least_vector = form.vector;
    }
    og_launches_free(launches);
    opgen_module_free(job->module);
    return summary;
}

static void check_published(const struct job *job, struct og_device device, bool cooperative) {
    device.cooperative = cooperative;
    struct planned planned = plan_job(job, &device);
    expect(&planned, planned.preview.workspace_bytes < 32 << 20);
    expect(&planned, planned.preview.launches.count > 0);
    for (int i = 0; i < planned.preview.launches.count; i++)
        expect(&planned, !planned.preview.launches.items[i].variant->general);
    og_launches_free(&planned.preview.launches);
}

static void free_modules(const struct job *jobs, int count) {
    for (int i = 0; i < count; i++) {
        int first = 0;
        while (jobs[first].module != jobs[i].module)
            first++;
        if (first == i)
            opgen_module_free(jobs[i].module);
    }
}

static void published_cases_need_little_workspace(void **state) {
    (void)state;
    case_list cases = read_cases(&test_arena, source_path("bench/cases.tsv"));
    const struct job *jobs = prepare(cases);
    assert_true(cases.count > 0);
    for (int i = 0; i < cases.count; i++)
        for (int profile = 0; profile < COUNT_OF(profiles); profile++) {
            check_published(&jobs[i], *device_profile(profiles[profile]), true);
            check_published(&jobs[i], *device_profile(profiles[profile]), false);
        }
    free_modules(jobs, cases.count);
}

// The bounds by which the search rules ways out must hold for every way.
static double price_within_bounds(const struct og_way *way) {
    double cost = og_cost(&og_fitted_prices, way), rounding = 1 + 1e-3;
    const struct og_nest *nest = way->nest;
    if (og_variant_bound(&og_fitted_prices, nest->space, nest->variant) > cost * rounding)
        fail_msg("%s costs less than its bound", nest->variant->entry);
    if (og_kernel_bound(nest->space->planning, nest->space->kernel) > cost * rounding)
        fail_msg("%s costs less than its kernel's bound", nest->variant->entry);
    return cost;
}

static double cost_of_job(const struct job *job, struct og_device device,
                          double (*judge)(const struct og_way *way)) {
    struct og_preview preview;
    device.judge = judge;
    assert_ok(preview_job(job, &device, &preview));
    double cost = preview.launches.cost;
    og_launches_free(&preview.launches);
    return cost;
}

static void the_search_finds_nearly_the_cheapest_way(void **state) {
    (void)state;
    case_list cases = read_cases(&test_arena, source_path("bench/cases.tsv"));
    const struct job *jobs = prepare(cases);
    double excess = 0;
    for (int i = 0; i < cases.count; i++)
        for (int profile = 0; profile < COUNT_OF(profiles); profile++) {
            struct og_device device = *device_profile(profiles[profile]);
            double ratio = cost_of_job(&jobs[i], device, NULL) /
                           cost_of_job(&jobs[i], device, price_within_bounds);
            if (ratio > 1.1)
                fail_msg("%.2f times the least cost for %s", ratio, jobs[i].source->line);
            excess += ratio - 1;
        }
    assert_true(excess / cases.count / COUNT_OF(profiles) < 0.005);
    free_modules(jobs, cases.count);
}

// Planning takes a time in proportion. A full search would price hundreds.
static void few_ways_are_priced(void **state) {
    (void)state;
    static const struct {
        int most;
        const char *file, *op, *arguments;
    } calls[] = {
        {20, "rmsnorm.op", "rmsnorm", "x=f16[77,4096] weight=f16[4096] y"},
        {20, "activation.op", "relu", "x=f32[77,4096] y"},
        {100, "scan.op", "cumsum", "x=f32[77,50000] y"},
        {100, "scatter.op", "segment_sum", "x=f32[77000,32] ids=i32[77000] V=100000 y"},
        {100, "order.op", "median", "x=f32[77,50000] y"},
    };
    for (int i = 0; i < COUNT_OF(calls); i++)
        assert_in_range(summarize(calls[i].file, calls[i].op, calls[i].arguments).ways_priced, 1,
                        calls[i].most);
}

static void dense_aligned_tensors_move_in_vectors(void **state) {
    (void)state;
    static const char *const calls[][3] = {
        {"axpy.op", "axpy", "alpha=2 x=f32[50000000] y=f32[50000000]"},
        {"dot.op", "dot", "x=f32[50000000] y=f32[50000000] result"},
        {"softmax.op", "softmax", "x=f32[30000,2000] y"},
        {"reduce.op", "reduce_sum", "x=f32[30000,2000] R=(0) y"},
        {"reduce.op", "reduce_sum", "x=f32[1048576,1048576] R=(1) y"},
        {"batchnorm.op", "batchnorm_train", "x=f32[96,160,60,60] y"},
        {"batchnorm.op", "batchnorm_train", "x=f32[96,160,60,60]nhwc y"},
    };
    for (int i = 0; i < COUNT_OF(calls); i++)
        if (summarize(calls[i][0], calls[i][1], calls[i][2]).least_vector == 1)
            fail_msg("%s %s moves single elements", calls[i][1], calls[i][2]);
}

static void odd_and_misaligned_tensors_move_in_vectors(void **state) {
    (void)state;
    static const char *const calls[][3] = {
        {"blas.op", "copy", "x=f16[40960000]+1 y"},
        {"arithmetic.op", "add", "a=f16[400000,25] b=f16[400000,25]/1,0 y"},
        {"softmax.op", "softmax", "x=f16[3000,20001] y"},
        {"batchnorm.op", "batchnorm_train", "x=f16[96,160,55,55] y"},
        {"batchnorm.op", "batchnorm_train", "x=f16[96,160,60,60]nhwc+1 y"},
    };
    for (int i = 0; i < COUNT_OF(calls); i++)
        if (summarize(calls[i][0], calls[i][1], calls[i][2]).least_vector == 1)
            fail_msg("%s %s moves single elements", calls[i][1], calls[i][2]);
}

// A large op must have room for a variant of each fused kernel that such rows need.
static void odd_rows_are_read_once_for_all_their_gradients(void **state) {
    (void)state;
    static const char *const calls[] = {
        "dy=f16[9000,7001] x=f16[9000,7001] mean=f32[9000] rstd=f32[9000] dx dweight dbias",
        "dy=f32[9000,7001] x=f32[9000,7001] mean=f32[9000] rstd=f32[9000] dx dweight dbias",
    };
    for (int i = 0; i < COUNT_OF(calls); i++)
        assert_true(summarize("layernorm.op", "layernorm_backward", calls[i]).sums_crosswise);
}

static void unmergeable_dimensions_have_a_plan(void **state) {
    (void)state;
    const char *x = "x=f32[3,3,3,3,3,3,3,3]/-1,4,-16,64,256,1024,-4096,8589934592";
    assert_int_equal(
        summarize("activation.op", "relu", arena_printf(&test_arena, "%s y", x)).launches, 1);
    assert_int_equal(
        summarize("reduce.op", "reduce_argmax", arena_printf(&test_arena, "%s y", x)).launches, 1);
}

static void empty_outputs_need_no_launch(void **state) {
    (void)state;
    struct summary none = summarize("softmax.op", "softmax", "x=f32[0,1099511627776] y");
    assert_int_equal(none.launches, 0);
    assert_int_equal(none.workspace_bytes, 0);
    assert_int_equal(summarize("reduce.op", "reduce_sum", "x=f32[5,0] R=(1) y").launches, 1);
}

static int entropy_launches(const char *outputs) {
    const char *arguments = arena_printf(&test_arena, "x=f32[64,1000] label=i64[64] %s", outputs);
    return summarize("cross_entropy.op", "cross_entropy", arguments).launches;
}

static void omitted_outputs_drop_their_kernels(void **state) {
    (void)state;
    assert_int_equal(entropy_launches("loss lse"), 1);
    assert_int_equal(entropy_launches("loss mean_loss"), 2);
    struct summary dx_alone =
        summarize("layernorm.op", "layernorm_backward",
                  "dy=f32[9000,512] x=f32[9000,512] mean=f32[9000] rstd=f32[9000] dx");
    assert_int_equal(dx_alone.launches, 1);
    assert_int_equal(dx_alone.workspace_bytes, 0);
}

static opgen_status preview_source(const char *source, const opgen_arg *args, size_t count,
                                   struct og_preview *preview) {
    struct compilation compiled = compile_ops("test.op", source, 80);
    static opgen_module *module; // the preview points into it
    opgen_module_free(module);
    module = load_ptx(&compiled.ptx);
    return og_preview_call(module, "f", args, count, device_profile("h100"), WORKSPACE, preview);
}

static void huge_sizes_are_exact_or_refused(void **state) {
    (void)state;
    const int64_t huge = (int64_t)1 << 60;
    opgen_tensor x = VIEW(NULL, OPGEN_F32, huge, 0),
                 y = opgen_contiguous((void *)256, OPGEN_I64, 0, NULL);
    struct planned planned = {.name = "size(N)"};
    assert_ok(preview_source("op f(x: f32[N, C]) -> (y: i64[]) { y = size(N); }",
                             ARGS(NAMED(x), NAMED(y)), &planned.preview));
    const struct og_launch *launch = planned.preview.launches.items;
    struct og_form form = og_form_of(launch->kernel, launch->variant);
    struct og_layout layout = og_layout_of(launch->kernel, launch->variant, &form);
    assert_memory_equal(launch->params + og_uniform_offset(&layout, 0), &huge, sizeof huge);
    og_launches_free(&planned.preview.launches);

    // The inner sums would not fit in any workspace.
    assert_refused(preview_source("op f(x: f32[N, C]) -> (y: i64[]) "
                                  "{ y = sum(x > sum(x over C) over N, C); }",
                                  ARGS(NAMED(x), NAMED(y)), &planned.preview),
                   "too many positions");
}

static void states_and_bins_are_not_stored(void **state) {
    (void)state;
    struct summary scan = summarize("bench/users.op", "selective_scan",
                                    "x=bf16[4,2048,2048] dt=bf16[4,2048,2048] a=f32[2048,16] "
                                    "b=bf16[4,16,2048] c=bf16[4,16,2048] y last");
    assert_int_equal(scan.workspace_bytes, 0);
    struct summary taken = summarize("bench/users.op", "take_along_vjp",
                                     "x=bf16[65536,1000] at=i64[65536,5] dy=bf16[65536,5] dx");
    assert_true(taken.workspace_bytes < 4 << 20);
}

static struct og_launches plan_neighbours(int64_t points, int64_t others, int64_t width) {
    const int64_t a_shape[] = {points, width}, b_shape[] = {others, width}, y_shape[] = {points, 4};
    opgen_tensor a = opgen_contiguous((void *)((uintptr_t)1 << 40), OPGEN_F32, 2, a_shape),
                 b = opgen_contiguous((void *)((uintptr_t)2 << 40), OPGEN_F32, 2, b_shape),
                 y = opgen_contiguous((void *)((uintptr_t)3 << 40), OPGEN_I64, 2, y_shape);
    struct og_preview preview;
    assert_ok(preview_source("op f(a: f32[N, D], b: f32[M, D]) -> (y: i64[N, K]) "
                             "{ y = argsmallest(sum(abs(a - b) over D) over M into K); }",
                             ARGS(NAMED(a), NAMED(b), NAMED(y)), &preview));
    return preview.launches;
}

static void a_ranking_reduces_in_its_threads_only_to_save_memory(void **state) {
    (void)state;
    struct og_launches long_sums = plan_neighbours(1, 1000, 100000);
    assert_int_equal(long_sums.items[0].kernel->family, OG_NESTED);
    og_launches_free(&long_sums);
    struct og_launches many_pairs = plan_neighbours(100000, 100000, 3);
    assert_true(many_pairs.workspace_bytes < (size_t)1 << 30);
    og_launches_free(&many_pairs);
}

static void strategies_that_both_need_a_large_table_are_still_compared(void **state) {
    (void)state;
    const int64_t x_shape[] = {512, 1 << 17}, at_shape[] = {512, 1024};
    opgen_tensor x = opgen_contiguous((void *)((uintptr_t)1 << 40), OPGEN_F16, 2, x_shape),
                 at = opgen_contiguous((void *)((uintptr_t)2 << 40), OPGEN_I32, 2, at_shape),
                 y = opgen_contiguous((void *)((uintptr_t)3 << 40), OPGEN_F16, 2, x_shape);
    struct og_preview preview;
    assert_ok(preview_source("op f(x: f16[N, V], at: i32[N, K]) -> (y: f16[N, V]) "
                             "{ y = x * sum(x over V) + sum(1 over K into V = at); }",
                             ARGS(NAMED(x), NAMED(at), NAMED(y)), &preview));
    for (int i = 0; i < preview.launches.count; i++) // No thread sums a whole row.
        assert_true(preview.launches.items[i].grid * preview.launches.items[i].block > 4096);
    og_launches_free(&preview.launches);
}

static double cost_of_differences(int64_t images, int64_t height) {
    opgen_tensor x = opgen_contiguous((void *)((uintptr_t)1 << 40), OPGEN_F32, 3,
                                      (int64_t[]){images, height, 512}),
                 y = opgen_contiguous((void *)((uintptr_t)2 << 40), OPGEN_F32, 0, NULL);
    struct og_preview preview;
    assert_ok(preview_source("op f(x: f32[N, H, W]) -> (y: f32[]) { axis I = size(H) - 1; "
                             "axis J = size(W) - 1; y = sum(x[H = index(I) + 1, W = index(J)] * "
                             "x[H = index(I), W = index(J) + 1] over N, I, J); }",
                             ARGS(NAMED(x), NAMED(y)), &preview));
    double cost = preview.launches.cost;
    og_launches_free(&preview.launches);
    return cost;
}

static void threads_follow_positions_and_not_the_batch(void **state) {
    (void)state;
    assert_true(cost_of_differences(64, 512) < 1.2 * cost_of_differences(1, 32768));
}

// The elements in a vector, for an op that sums the rows of `x` which `at` names.
static int gathering_vector(const char *source, int rank, const int64_t *x_shape,
                            const int64_t *at_shape) {
    const int64_t y_shape[] = {at_shape[0], x_shape[rank - 1]};
    opgen_tensor x = opgen_contiguous((void *)((uintptr_t)1 << 40), OPGEN_F16, rank, x_shape),
                 at = opgen_contiguous((void *)((uintptr_t)2 << 40), OPGEN_I32, 2, at_shape),
                 y = opgen_contiguous((void *)((uintptr_t)3 << 40), OPGEN_F16, 2, y_shape);
    struct og_preview preview;
    assert_ok(preview_source(source, ARGS(NAMED(x), NAMED(at), NAMED(y)), &preview));
    const struct og_launch *launch = preview.launches.items;
    int vector = og_form_of(launch->kernel, launch->variant).vector;
    og_launches_free(&preview.launches);
    return vector;
}

static void a_table_of_pages_leaves_the_vectors_to_the_cache(void **state) {
    (void)state;
    const char *source = "op f(x: f16[S, T, D], at: i32[B, P]) -> (y: f16[B, D]) "
                         "{ y = sum(x[S = at] over P, T); }";
    const int64_t x_shape[] = {2048, 16, 128}, at_shape[] = {32, 64};
    assert_true(gathering_vector(source, 3, x_shape, at_shape) > 1);
}

static void a_sum_of_two_gathered_rows_moves_in_vectors(void **state) {
    (void)state;
    const char *source = "op f(x: f16[M, D], at: i32[N, K]) -> (y: f16[N, D]) "
                         "{ y = sum(x[M = at] over K); }";
    const int64_t x_shape[] = {4096, 1024}, at_shape[] = {4096, 2};
    assert_int_equal(gathering_vector(source, 2, x_shape, at_shape), 8);
}

static void a_padded_softmax_runs_along_its_rows(void **state) {
    (void)state;
    const char *arguments =
        "q=f32[8,4,128] keys=bf16[8,999,128] values=bf16[8,999,128] tokens=i32[] y";
    struct bench_case *parsed = parse_case(
        &test_arena,
        arena_printf(&test_arena, "bench/users.op\tragged_attention\tf32\t\t%s", arguments));
    const struct job *job = prepare((case_list){.items = &parsed, .count = 1});
    struct planned planned = plan_job(job, device_profile("h100"));
    const struct og_launch *softmax = &planned.preview.launches.items[1];
    assert_false(og_form_of(softmax->kernel, softmax->variant).across_rows);
    og_launches_free(&planned.preview.launches);
    opgen_module_free(job->module);
}

static void a_few_long_columns_are_scanned_by_teams(void **state) {
    (void)state;
    for (int64_t columns = 1; columns <= 9; columns++) {
        const int64_t shape[] = {1 << 22, columns};
        opgen_tensor x = opgen_contiguous((void *)((uintptr_t)1 << 40), OPGEN_F32, 2, shape),
                     y = opgen_contiguous((void *)((uintptr_t)2 << 40), OPGEN_F32, 2, shape);
        struct og_preview preview;
        assert_ok(preview_source("op f(x: f32[N, C]) -> (y: f32[N, C]) { y = sum(x along N); }",
                                 ARGS(NAMED(x), NAMED(y)), &preview));
        assert_true(preview.launches.items[preview.launches.count - 1].tiling.team > 1);
        og_launches_free(&preview.launches);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(published_cases_need_little_workspace),
        cmocka_unit_test(the_search_finds_nearly_the_cheapest_way),
        cmocka_unit_test(few_ways_are_priced),
        cmocka_unit_test(dense_aligned_tensors_move_in_vectors),
        cmocka_unit_test(odd_and_misaligned_tensors_move_in_vectors),
        cmocka_unit_test(odd_rows_are_read_once_for_all_their_gradients),
        cmocka_unit_test(unmergeable_dimensions_have_a_plan),
        cmocka_unit_test(empty_outputs_need_no_launch),
        cmocka_unit_test(omitted_outputs_drop_their_kernels),
        cmocka_unit_test(huge_sizes_are_exact_or_refused),
        cmocka_unit_test(states_and_bins_are_not_stored),
        cmocka_unit_test(strategies_that_both_need_a_large_table_are_still_compared),
        cmocka_unit_test(threads_follow_positions_and_not_the_batch),
        cmocka_unit_test(a_table_of_pages_leaves_the_vectors_to_the_cache),
        cmocka_unit_test(a_padded_softmax_runs_along_its_rows),
        cmocka_unit_test(a_sum_of_two_gathered_rows_moves_in_vectors),
        cmocka_unit_test(a_few_long_columns_are_scanned_by_teams),
        cmocka_unit_test(a_ranking_reduces_in_its_threads_only_to_save_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
