// The simulator's own arithmetic: its fast conversions, and the errors of its approximations.
#include "harness.h"

#include "sim/run/lanes.h"

#include <fenv.h>
#include <math.h>
#include <stdio.h>

static void the_callers_rounding_mode_is_neither_used_nor_lost(void **state) {
    (void)state;
    cu_address a = zeros(1);
    fesetround(FE_UPWARD);
    OK(run("add.rn.f32 %r0,0f3f800000,0f33800000; st.global.b32 [%a],%r0;", SHAPE(1, 1, 0), a, 0,
           0));
    int mode = fegetround();
    fesetround(FE_TONEAREST);
    assert_int_equal(*WORDS(a), 0x3f800000);
    assert_int_equal(mode, FE_UPWARD);
}

// Applies `code`, from %r1 to %r0, to each of 65536 words.
static const uint32_t *map(const char *code, cu_address input) {
    char body[256];
    snprintf(body, sizeof body, "ld.global.b32 %%r1,[%%at]; %s; st.global.b32 [%%bt],%%r0;", code);
    cu_address output = unwritten(65536);
    OK(run(body, SHAPE(256, 256, 0), input, output, 0));
    return WORDS(output);
}

// A modifier that changes no result sends the instruction to the general routine.
static void fast_conversions_agree_with_the_general_one(void **state) {
    (void)state;
    static const char *const pairs[][2] = {
        {"cvt.f32.f16 %r0,%r1", "cvt.ftz.f32.f16 %r0,%r1"},
        {"cvt.rn.f16.f32 %r0,%r1", "cvt.rn.ftz.f16.f32 %r0,%r1"},
        {"cvt.rn.bf16x2.f32 %r0,%r1,%r1", "cvt.rn.bf16.f32 %h0,%r1; mov.b32 %r0,{%h0,%h0}"},
        {"cvt.rzi.s32.f32 %r0,%r1", "cvt.rzi.sat.s32.f32 %r0,%r1"},
        {"cvt.rn.f32.u32 %r0,%r1", "cvt.rn.ftz.f32.u32 %r0,%r1"},
        {"cvt.rni.f32.f32 %r0,%r1", "cvt.rni.satfinite.f32.f32 %r0,%r1; abs.f32 %r2,%r1;"
                                    "setp.eq.f32 %p0,%r2,0f7f800000; @%p0 mov.b32 %r0,%r1"},
    };
    cu_address input = zeros(65536);
    for (uint32_t low = 0; low < 4; low++) {
        for (uint32_t i = 0; i < 65536; i++)
            WORDS(input)[i] = i << 16 | ((uint32_t[]){i, 0x1000, 0x3000, 0x8000})[low];
        for (int i = 0; i < COUNT_OF(pairs); i++)
            assert_memory_equal(map(pairs[i][0], input), map(pairs[i][1], input), 4 * 65536);
    }
}

static double reciprocal(double x) {
    return 1 / x;
}

static double reciprocal_root(double x) {
    return 1 / sqrt(x);
}

static void approximations_err_within_the_manuals_bounds(void **state) {
    (void)state;
    static const struct {
        const char *code;
        double (*exact)(double);
        double bound; // relative, or for a result below 1 of lg2, absolute
    } cases[] = {{"ex2.approx.ftz.f32 %r0,%r1", exp2, 0x1p-22},
                 {"lg2.approx.ftz.f32 %r0,%r1", log2, 0x1p-22},
                 {"rcp.approx.ftz.f32 %r0,%r1", reciprocal, 0x1p-23},
                 {"rsqrt.approx.ftz.f32 %r0,%r1", reciprocal_root, 0x1.12p-23}};
    cu_address input = zeros(65536);
    for (uint32_t i = 0; i < 65536; i++)
        WORDS(input)[i] = 0x3c000000 + 1531 * i;
    for (int c = 0; c < COUNT_OF(cases); c++) {
        const uint32_t *results = map(cases[c].code, input);
        double worst = 0;
        for (int i = 0; i < 65536; i++) {
            double exact = cases[c].exact(bits_f32(WORDS(input)[i]));
            double scale = cases[c].exact == log2 ? fmax(1, fabs(exact)) : exact;
            worst = fmax(worst, fabs(bits_f32(results[i]) - exact) / scale);
        }
        assert_true(worst <= cases[c].bound && worst > 0.55 * cases[c].bound);
        assert_memory_equal(results, map(cases[c].code, input), 4 * 65536);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_callers_rounding_mode_is_neither_used_nor_lost),
        TEST(fast_conversions_agree_with_the_general_one),
        TEST(approximations_err_within_the_manuals_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
