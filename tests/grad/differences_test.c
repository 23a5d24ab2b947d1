// A wrong gradient must fail the check even though its kernels compute just what its graph says.
#include "check/check.h"
#include "emit/compile.h"
#include "runtime/driver.h"
#include "sim/sim.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <string.h>

static struct compilation compile_gradient(struct arena *arena, const char *expression) {
    struct diagnostics diagnostics = {.text.arena = arena};
    struct compilation compiled;
    struct compile_options options = {
        .path = "case.op",
        .text = arena_printf(arena,
                             "op f(x: f16[N, C], k: f32) -> (y: f16[N, C]) { y = %s; }"
                             "grad g of f(x, k);",
                             expression),
        .arch = 80};
    if (!compile(arena, &options, &diagnostics, &compiled))
        fail_msg("%s", text_string(&diagnostics.text));
    return compiled;
}

// Checks the gradient of `derived` as if it were that of `claimed`.
static void assert_judged(const char *derived, const char *claimed, const char *symptom) {
    struct arena arena = {0};
    struct compilation compiled = compile_gradient(&arena, derived);
    compiled.instances[1]->derivation = compile_gradient(&arena, claimed).instances[1]->derivation;
    opgen_module *module;
    assert_int_equal(opgen_module_load(compiled.ptx.bytes, compiled.ptx.length, &module), OPGEN_OK);
    struct check_report report = check_instance(&arena, module, 1, compiled.instances[1],
                                                &(struct check_options){.seed = 1, .cases = 1});
    assert_int_equal(report.outcome, symptom ? CHECK_FAILED : CHECK_PASSED);
    if (symptom) {
        assert_non_null(strstr(report.failure, symptom));
        assert_non_null(strstr(report.failure, "but finite differences of f give"));
    }
    opgen_module_free(module);
    arena_free(&arena);
}

static void another_spelling_passes(void **state) {
    (void)state;
    assert_judged("k * tanh(x)", "k * (2 * sigmoid(2 * x) - 1)", NULL);
}

static void fine_stairs_are_no_slope(void **state) {
    (void)state;
    assert_judged("k + x", "k + x + round(x * 1e12) / 1e12", NULL);
}

static void an_error_below_the_types_rounding_fails(void **state) {
    (void)state;
    assert_judged("k + x * 1.0001", "k + x", "dx[N = ");
}

static void a_forgotten_path_through_a_reduction_fails(void **state) {
    (void)state;
    assert_judged("k + x", "k + x - mean(x over C)", "dx[N = ");
}

static void a_wrong_gradient_of_a_scalar_fails(void **state) {
    (void)state;
    assert_judged("x + k", "x - k", "dk[] is");
}

static int use_simulator(void **state) {
    (void)state;
    return og_driver_use(sim_get_proc_address) != OPGEN_OK;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_spelling_passes),
        cmocka_unit_test(fine_stairs_are_no_slope),
        cmocka_unit_test(an_error_below_the_types_rounding_fails),
        cmocka_unit_test(a_forgotten_path_through_a_reduction_fails),
        cmocka_unit_test(a_wrong_gradient_of_a_scalar_fails),
    };
    return cmocka_run_group_tests(tests, use_simulator, NULL);
}
