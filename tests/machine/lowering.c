// Runs the probes, on the targets whose instructions differ.
#include "probe.h"

typedef struct probe *(*typed_probe)(struct arena *arena, int arch, opgen_type type);

static const int targets[] = {75, 80, 90};

static void run_each_type(typed_probe make, bool wide_only) {
    for (int i = 0; i < COUNT_OF(targets); i++) {
        for (opgen_type type = OPGEN_F16; (int)type < OG_TYPE_END; type++) {
            struct arena arena = {0};
            if (!wide_only || type == og_type_wide(type))
                probe_run(make(&arena, targets[i], type));
            arena_free(&arena);
        }
    }
}

static void operators_have_the_languages_meaning(void **state) {
    (void)state;
    run_each_type(operators_probe, true);
}

static void constant_divisors_give_exact_quotients(void **state) {
    (void)state;
    run_each_type(divisors_probe, true);
}

static void casts_round_once_and_saturate(void **state) {
    (void)state;
    run_each_type(casts_probe, true);
}

static void every_code_and_every_tie_of_each_format(void **state) {
    (void)state;
    for (int i = 0; i < COUNT_OF(targets); i++) {
        for (opgen_type format = OPGEN_F16; (int)format < OG_FORMAT_END; format++) {
            struct arena arena = {0};
            if (og_type_is_narrow_float(format))
                probe_run(format_probe(&arena, targets[i], format));
            arena_free(&arena);
        }
    }
}

static void vectors_hold_their_elements(void **state) {
    (void)state;
    run_each_type(vectors_probe, false);
}

static void threads_work_together(void **state) {
    (void)state;
    struct arena arena = {0};
    for (int i = 0; i < COUNT_OF(targets); i++)
        probe_run(threads_probe(&arena, targets[i]));
    arena_free(&arena);
}

static void the_passes_keep_what_a_program_computes(void **state) {
    (void)state;
    for (uint64_t run = 0; run < 200; run++) {
        struct arena arena = {0};
        struct probe *p = program_probe(&arena, 80, run / 2);
        p->skip_allocation = run % 2;
        probe_run(p);
        arena_free(&arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_have_the_languages_meaning),
        cmocka_unit_test(constant_divisors_give_exact_quotients),
        cmocka_unit_test(casts_round_once_and_saturate),
        cmocka_unit_test(every_code_and_every_tie_of_each_format),
        cmocka_unit_test(vectors_hold_their_elements),
        cmocka_unit_test(threads_work_together),
        cmocka_unit_test(the_passes_keep_what_a_program_computes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
