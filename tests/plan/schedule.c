// How ops are cut into kernels and rounds, when they may work in place, and where their limits are.
#include "../runtime/support.h"

#include "schedule/schedule.h"

#include <string.h>

#define ROWS "op f(x: f32[N, C]) -> (y: f32[N, C]) "

static const struct og_instance *instance_of(const char *source) {
    return compile_ops("test.op", source, 80).manifest.instances;
}

// Each kernel of a strategy as "ROUNDS/PASSES", in its last variant.
static void assert_kernels(const char *source, const char *strategy, const char *wanted) {
    const struct schedule *schedule = compile_ops("test.op", source, 80).schedules[0];
    struct text found = {.arena = &test_arena};
    for (int s = 0; s < schedule->strategies.count; s++) {
        const struct strategy *listed = &schedule->strategies.items[s];
        for (int at = 0; at < listed->steps.count && !strcmp(listed->name, strategy); at++) {
            const struct kernel *kernel = listed->steps.items[at];
            const struct og_variant *last = &kernel->variants.items[kernel->variants.count - 1];
            assert_true(s > 0 || last->general);
            text_printf(&found, "%s%d/%d", found.length ? " " : "", last->rounds, last->passes);
        }
    }
    assert_string_equal(text_string(&found), wanted);
}

static void reductions_share_rounds(void **state) {
    (void)state;
    assert_kernels(ROWS "{ y = 2 * x; }", "plain", "0/1");
    assert_kernels(
        "op f(x: f32[N]) -> (a: f32[], b: f32[]) { a = sum(x over N); b = max(x over N); }",
        "plain", "1/1");
    assert_kernels(ROWS "{ y = (x - mean(x over C)) * rsqrt(var(x over C)); }", "plain", "1/2");
    assert_kernels(ROWS "{ e = exp(x - max(x over C)); y = e / sum(e over C); }", "plain", "1/2");
    assert_kernels(ROWS "{ d = x - mean(x over C); y = d / max(abs(d) over C); }", "plain", "2/3");
}

static void other_axes_need_another_kernel(void **state) {
    (void)state;
    assert_kernels(ROWS "{ y = x / sum(x over C) / sum(x over N); }", "plain", "1/1 1/2");
    assert_kernels("op f(x: f32[N, C]) -> (y: f32[]) { y = max(sum(x over C) over N); }", "plain",
                   "1/1 1/1");
    assert_kernels("op f(a: f32[N], b: f32[C]) -> (y: f32[N], z: f32[C]) { y = a; z = b; }",
                   "plain", "0/1 0/1");
}

static void only_crosswise_sums_are_fused(void **state) {
    (void)state;
#define CROSSWISE(reduction)                                                                       \
    "op f(x: f32[N, C]) -> (y: f32[N, C], z: f32[C]) "                                             \
    "{ y = x - sum(x over C); z = " reduction "(x over N); }"
    assert_kernels(CROSSWISE("sum"), "plain", "1/1 1/2");
    assert_kernels(CROSSWISE("sum"), "fused", "1/2 1/1");
    assert_kernels(CROSSWISE("max"), "fused", "");
    assert_int_equal(instance_of(CROSSWISE("sum"))->program.strategies[0].hazards[1], 0);
}

static void nested_reductions_can_share_a_kernel(void **state) {
    (void)state;
    const char *nearest = "op f(x: f32[N, D], c: f32[K, D]) -> (y: i32[N]) "
                          "{ y = argmin(sum((x - c) * (x - c) over D) over K); }";
    assert_kernels(nearest, "plain", "1/1 1/1");
    assert_kernels(nearest, "nested", "1/1");
    assert_kernels(nearest, "serial", "0/1");
    const char *pixels = "op f(x: f32[C, H, W]) -> (y: f32[C, H, W], total: f32[]) "
                         "{ y = x - max(x over C); total = sum(y over C, H, W); }";
    assert_kernels(pixels, "plain", "2/2 1/1"); // The total starts where the elements are.
    assert_kernels(pixels, "serial", "0/1 1/1");
    const char *grouped = "op f(x: f32[N, G, C]) -> (y: f32[N, G]) "
                          "{ y = max(x - sum(x over G, C) over C); }";
    assert_kernels(grouped, "plain", "1/1 1/1");
    assert_kernels(grouped, "fused", "1/2");
    assert_kernels("op f(x: f32[N], w: f32[K = 7]) -> (y: f32[N]) "
                   "{ y = sum(w * x[N = index(N) + index(K)] over K); }",
                   "plain", "0/1");
}

static void a_count_comes_before_the_rows_that_need_it(void **state) {
    (void)state;
    assert_kernels("op f(x: f32[N, C], mask: bool[N]) -> (y: f32[N, C]) "
                   "{ y = x * sum(x over C) / sum(mask over N); }",
                   "plain", "1/1 1/2");
}

// Whether the first parameter must be copied to share its memory with `output`.
static bool is_hazard(const char *source, int output) {
    return instance_of(source)->program.strategies[0].hazards[output] & 1;
}

static void a_thread_may_overwrite_what_it_alone_reads(void **state) {
    (void)state;
    assert_false(is_hazard(ROWS "{ y = 2 * x; }", 1));
    assert_false(is_hazard(ROWS "{ y = x - max(x over C); }", 1));
    assert_false(is_hazard(ROWS "{ y = x / sum(x over C) / sum(x over N); }", 1));
    assert_false(is_hazard("op f(inout m: f32[N], x: f32[N, C]) { m = m + sum(x over C); }", 0));
}

static void what_others_read_is_copied_first(void **state) {
    (void)state;
    assert_true(is_hazard(ROWS "{ y = x - x[C = 0]; }", 1));
    assert_true(is_hazard("op f(x: f32[N, C]) -> (y: f32[C, N]) { y = x; }", 1));
    assert_true(is_hazard("op f(inout m: f32[N], x: f32[N, C]) { m = sum(x - m over C); }", 0));
    assert_true(is_hazard("op f(x: f32[N], w: f32[C]) -> (y: f32[N], z: f32[N, C]) "
                          "{ y = 2 * x; z = x * w; }",
                          2));
}

// ---- Limits

static void assert_error(const char *source, int arch, const char *wanted) {
    struct compile_options options = {.path = "test.op", .text = source, .arch = arch};
    struct diagnostics diagnostics = {.text.arena = &test_arena};
    struct compilation result;
    assert_false(compile(&test_arena, &options, &diagnostics, &result));
    const char *message = text_string(&diagnostics.text);
    if (!strstr(message, "test.op:1:") || !strstr(message, wanted))
        fail_msg("wanted \"%s\", got \"%s\"", wanted, message);
}

static void assert_loads(const char *source) {
    struct compilation compiled = compile_ops("test.op", source, 80);
    opgen_module_free(load_ptx(&compiled.ptx));
}

// An op whose `y` adds up `count` terms, each with its number between `before` and `after`.
static const char *sum_of(const char *head, int count, const char *before, const char *after) {
    struct text source = {.arena = &test_arena};
    text_printf(&source, "%s y = 0", head);
    for (int i = 0; i < count; i++)
        text_printf(&source, " + %s%d%s", before, i, after);
    text_put(&source, "; }");
    return text_string(&source);
}

static void a_kernel_has_at_most_64_operands(void **state) {
    (void)state;
    const char *head = "op f(x: f32[C = 100, N]) -> (y: f32[N]) {";
    assert_loads(sum_of(head, 63, "x[C = ", "]"));
    assert_error(sum_of(head, 64, "x[C = ", "]"), 80,
                 "65 places to read and write in one kernel, and the most is 64");
}

static void reads_of_one_tensor_share_an_operand(void **state) {
    (void)state;
    assert_loads(
        sum_of("op f(x: f32[A, B], i: i64[N]) -> (y: f32[N]) {", 200, "x[A = i, B = i + ", "]"));
    assert_loads(sum_of("op f(x: f32[A, B]) -> (y: f32[A, B]) {", 200, "x[B = index(B) + ", "]"));
}

static void temporaries_are_limited(void **state) {
    (void)state;
    const char *head = "op f(x: f32[N], w: f32[C]) -> (y: f32[C]) {";
    assert_error(sum_of(head, 257, "w * max(x + ", " over N)"), 80, "the most is 256");
}

static void many_operands_fit_the_4096_bytes_of_arguments(void **state) {
    (void)state;
    const char *head = "op f(x: f32[C = 100, S...]) -> (y: f32[S...]) {";
    assert_loads(sum_of(head, 20, "x[C = ", "]"));
    assert_loads(sum_of(head, 60, "x[C = ", "]"));
}

static void reductions_are_limited(void **state) {
    (void)state;
    struct text source = {.arena = &test_arena};
    text_put(&source, "op f(x: f64[N]) -> (y: f64[]) { v0 = 0;");
    for (int i = 0; i < 2049; i++)
        text_printf(&source, " v%d = v%d + var(x + %d over N);", i + 1, i, i);
    text_put(&source, " y = v2049; }");
    assert_error(text_string(&source), 80, "2049 reductions in one kernel");
}

static void an_op_too_large_to_fuse_runs_unfused(void **state) {
    (void)state;
    const char *head = "op f(x: f32[N, C]) -> (y: f32[C], z: f32[N, C]) { z = x - sum(x over C);";
    const char *source = sum_of(head, 70, "sum(x + ", " over N)");
    assert_kernels(source, "fused", "");
    assert_loads(source);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reductions_share_rounds),
        cmocka_unit_test(other_axes_need_another_kernel),
        cmocka_unit_test(only_crosswise_sums_are_fused),
        cmocka_unit_test(nested_reductions_can_share_a_kernel),
        cmocka_unit_test(a_count_comes_before_the_rows_that_need_it),
        cmocka_unit_test(a_thread_may_overwrite_what_it_alone_reads),
        cmocka_unit_test(what_others_read_is_copied_first),
        cmocka_unit_test(a_kernel_has_at_most_64_operands),
        cmocka_unit_test(reads_of_one_tensor_share_an_operand),
        cmocka_unit_test(temporaries_are_limited),
        cmocka_unit_test(many_operands_fit_the_4096_bytes_of_arguments),
        cmocka_unit_test(reductions_are_limited),
        cmocka_unit_test(an_op_too_large_to_fuse_runs_unfused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
