// What folding, the passes and the verifier make of small kernels, without running them.
#include "probe.h"

#include "machine/kernel.h"

#include <string.h>

static struct arena arena;

static struct m_kernel *new_kernel(int arch) {
    return m_kernel_new(&arena, "k", arch);
}

// Costs no register: the base is a field of the parameter.
static struct m_address somewhere(struct m_kernel *k) {
    return (struct m_address){.base = m_param(k, OPGEN_U64, 0, M_ALWAYS)};
}

static m_value load(struct m_kernel *k, opgen_type type) {
    return m_load(k, type, somewhere(k), M_ALWAYS);
}

static void keep(struct m_kernel *k, m_value value) {
    m_store(k, value.type, value, somewhere(k), M_ALWAYS);
}

static struct m_summary finish(struct m_kernel *k) {
    struct m_summary summary = m_finish(k, true);
    assert_null(m_verify(k));
    return summary;
}

static int count(const struct m_kernel *k, enum m_opcode opcode) {
    int found = 0;
    for (int i = 0; i < k->code.count; i++)
        found += k->code.items[i].opcode == opcode;
    return found;
}

static void constants_and_identities_cost_nothing(void **state) {
    (void)state;
    struct m_kernel *k = new_kernel(80);
    m_value x = load(k, OPGEN_U32), yes = m_bits(OPGEN_BOOL, 1), p = load(k, OPGEN_BOOL);
    int before = m_instruction_count(k);
    assert_int_equal(m_mad(k, m_u32(6), m_u32(7), m_bits(OPGEN_U64, 1)).bits, 43);
    assert_true(m_is_constant(m_mul(k, m_u32(0), x), 0));
    assert_true(m_is_constant(m_or(k, p, yes), 1));
    assert_int_equal(m_add(k, m_u32(0), m_mul(k, x, m_u32(1))).bits, x.bits);
    assert_int_equal(m_select(k, yes, m_select(k, p, x, x), m_u32(9)).bits, x.bits);
    assert_int_equal(m_and(k, M_ALWAYS, m_and(k, yes, p)).bits, p.bits);
    assert_int_equal(m_instruction_count(k), before);
}

static void a_constant_divisor_needs_no_division(void **state) {
    (void)state;
    struct m_kernel *k = new_kernel(80);
    keep(k, m_div(k, load(k, OPGEN_U32), m_u32(32)));
    keep(k, m_apply(k, OG_REM, load(k, OPGEN_I64), m_number(OPGEN_I64, -7), M_ALWAYS));
    keep(k, m_div(k, load(k, OPGEN_F32), m_number(OPGEN_F32, 8)));
    finish(k);
    assert_int_equal(count(k, MI_DIV) + count(k, MI_REM) + count(k, MI_FLOAT_DIV), 0);
}

static void a_fold_never_returns_a_variable(void **state) {
    (void)state;
    struct m_kernel *k = new_kernel(80);
    m_value v = m_variable(k, m_u32(1));
    m_value folds[] = {m_add(k, v, m_u32(0)),      m_select(k, m_bits(OPGEN_BOOL, 1), v, v),
                       m_cast(k, OPGEN_I32, v),    m_cast(k, OPGEN_U32, v),
                       m_bitcast(k, OPGEN_F32, v), m_unary(k, OG_ABS, v),
                       m_mad(k, v, m_u32(0), v),   m_pack(k, OPGEN_U32, 1, &v).words[0]};
    for (int i = 0; i < COUNT_OF(folds); i++)
        assert_int_not_equal(folds[i].bits, v.bits);
}

static void a_counter_that_feeds_only_itself_goes(void **state) {
    (void)state;
    struct m_kernel *k = new_kernel(80);
    m_value i = m_variable(k, m_u32(0)), unused = m_variable(k, m_number(OPGEN_F32, 0));
    m_label head = m_new_label(k, "loop");
    m_place(k, head);
    m_assign(k, unused, m_add(k, unused, load(k, OPGEN_F32)));
    m_assign(k, i, m_add(k, i, m_u32(1)));
    m_jump(k, head, m_lt(k, i, m_u32(9)));
    assert_int_equal(finish(k).instructions, 5); // mov, add, setp, bra, ret
    assert_int_equal(count(k, MI_LOAD), 0);
}

static void code_that_cannot_run_or_matter_goes(void **state) {
    (void)state;
    struct m_kernel *k = new_kernel(80);
    m_label past_dead = m_new_label(k, "a"), past_unreachable = m_new_label(k, "b");
    m_jump(k, past_dead, load(k, OPGEN_BOOL));
    load(k, OPGEN_F64);
    m_place(k, past_dead);
    m_jump_unless(k, past_unreachable, m_bits(OPGEN_BOOL, 0));
    keep(k, m_u32(1));
    m_place(k, past_unreachable);
    assert_int_equal(finish(k).instructions, 1);
}

static void a_repeat_is_shared_until_an_operand_changes(void **state) {
    (void)state;
    struct m_kernel *k = new_kernel(80);
    m_value v = m_variable(k, load(k, OPGEN_U32));
    for (int i = 0; i < 6; i++) {
        keep(k, m_xor(k, v, m_u32(5)));
        if (i == 1)
            m_assign(k, v, load(k, OPGEN_U32));
        if (i == 3)
            m_place(k, m_new_label(k, "entry"));
    }
    finish(k);
    assert_int_equal(count(k, MI_XOR), 3);
    assert_int_equal(count(k, MI_LOAD), 2);
}

static int initialisations_left(bool guarded) {
    struct m_kernel *k = new_kernel(80);
    m_value guard = guarded ? load(k, OPGEN_BOOL) : M_ALWAYS;
    struct m_vector vector = m_vector_variable(k, OPGEN_F32, 4, 0);
    m_load_vector(k, &vector, somewhere(k), guard);
    keep(k, m_add(k, m_unpack(k, &vector, 0), m_unpack(k, &vector, 3)));
    finish(k);
    return count(k, MI_MOV);
}

static void only_a_guarded_load_needs_initial_values(void **state) {
    (void)state;
    assert_int_equal(initialisations_left(false), 0);
    assert_int_equal(initialisations_left(true), 2);
}

static struct m_kernel *sum_of_loads(opgen_type type, int terms, bool all_at_once) {
    struct m_kernel *k = new_kernel(80);
    m_value *values = ARENA_ARRAY(&arena, m_value, terms), sum = m_param(k, type, 8, M_ALWAYS);
    for (int i = 0; i < terms && all_at_once; i++)
        values[i] = load(k, type);
    for (int i = 0; i < terms; i++)
        sum = m_add(k, sum, all_at_once ? values[i] : load(k, type));
    keep(k, sum);
    return k;
}

static void pressure_counts_live_words(void **state) {
    (void)state;
    assert_int_equal(finish(sum_of_loads(OPGEN_F32, 100, true)).pressure, 100);
    assert_int_equal(finish(sum_of_loads(OPGEN_F64, 100, true)).pressure, 200);
    assert_int_equal(finish(sum_of_loads(OPGEN_F32, 100, false)).pressure, 2);
}

static void pressure_counts_predicates_that_do_not_fit(void **state) {
    (void)state;
    struct m_kernel *k = new_kernel(80);
    m_value conditions[30];
    for (int i = 0; i < COUNT_OF(conditions); i++)
        conditions[i] = load(k, OPGEN_BOOL);
    for (int i = 0; i < COUNT_OF(conditions); i++)
        m_store(k, OPGEN_U32, m_u32(1), somewhere(k), conditions[i]);
    assert_int_equal(finish(k).pressure, 24);
}

static void a_value_read_in_a_loop_lives_through_it(void **state) {
    (void)state;
    struct m_kernel *k = new_kernel(80);
    m_value outer = load(k, OPGEN_F64);
    m_label head = m_new_label(k, "loop");
    m_place(k, head);
    keep(k, outer);
    keep(k, load(k, OPGEN_F64));
    m_jump(k, head, M_ALWAYS);
    assert_int_equal(finish(k).pressure, 4);
}

static void registers_are_shared_only_on_request(void **state) {
    (void)state;
    struct m_kernel *shared = sum_of_loads(OPGEN_F32, 100, false);
    struct m_kernel *apart = sum_of_loads(OPGEN_F32, 100, false);
    m_finish(shared, true);
    m_finish(apart, false);
    assert_int_equal(shared->declared[M_WORD], 2);
    assert_int_equal(apart->declared[M_WORD], 201);
}

static int version_with(int arch, opgen_type type) {
    struct m_kernel *k = new_kernel(arch);
    keep(k, m_load(k, type, somewhere(k), M_ALWAYS));
    return finish(k).ptx_version;
}

static void the_version_is_the_lowest_that_serves(void **state) {
    (void)state;
    assert_int_equal(version_with(75, OPGEN_BF16), 63);
    assert_int_equal(version_with(89, OPGEN_F16), 78);
    assert_int_equal(version_with(89, OPGEN_E4M3), 81);
    assert_int_equal(version_with(90, OPGEN_E4M3), 78);
    assert_int_equal(m_arch_version(70), 0);
}

static void assert_refused(struct m_kernel *k, const char *cause) {
    m_finish(k, true);
    const char *fault = m_verify(k);
    if (!fault || !strstr(fault, cause))
        fail_msg("expected '%s', but got '%s'", cause, fault ? fault : "no fault");
}

static void the_verifier_names_wrong_instructions(void **state) {
    (void)state;
    struct m_kernel *k = new_kernel(80);
    m_comment(k, "the sum");
    m_add(k, load(k, OPGEN_F32), m_u32(1));
    assert_refused(k, "operands of f32 and u32, after \"the sum\"");
    k = new_kernel(80);
    m_assign(k, load(k, OPGEN_U32), m_u32(1));
    assert_refused(k, "no variable");
    k = new_kernel(80);
    m_assign(k, m_variable(k, m_u32(1)), m_bits(OPGEN_U64, 1));
    assert_refused(k, "wrong operands");
    k = new_kernel(80);
    m_load(k, OPGEN_F32, somewhere(k), load(k, OPGEN_U32));
    assert_refused(k, "no predicate");
    k = new_kernel(80);
    keep(k, m_compute(k, MI_AWAIT_KERNEL, OPGEN_U32, M_ALWAYS, M_ALWAYS, M_ALWAYS));
    assert_refused(k, "not on this target");
}

static void the_verifier_names_wrong_control_flow(void **state) {
    (void)state;
    struct m_kernel *k = new_kernel(80);
    m_jump(k, m_new_label(k, "nowhere"), M_ALWAYS);
    assert_refused(k, "never placed");
    k = new_kernel(80);
    m_label after = m_new_label(k, "after");
    m_jump(k, after, load(k, OPGEN_BOOL));
    m_value skipped = load(k, OPGEN_F32);
    m_place(k, after);
    keep(k, skipped);
    assert_refused(k, "some path leaves unwritten");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_and_identities_cost_nothing),
        cmocka_unit_test(a_constant_divisor_needs_no_division),
        cmocka_unit_test(a_fold_never_returns_a_variable),
        cmocka_unit_test(a_counter_that_feeds_only_itself_goes),
        cmocka_unit_test(code_that_cannot_run_or_matter_goes),
        cmocka_unit_test(a_repeat_is_shared_until_an_operand_changes),
        cmocka_unit_test(only_a_guarded_load_needs_initial_values),
        cmocka_unit_test(pressure_counts_live_words),
        cmocka_unit_test(pressure_counts_predicates_that_do_not_fit),
        cmocka_unit_test(a_value_read_in_a_loop_lives_through_it),
        cmocka_unit_test(registers_are_shared_only_on_request),
        cmocka_unit_test(the_version_is_the_lowest_that_serves),
        cmocka_unit_test(the_verifier_names_wrong_instructions),
        cmocka_unit_test(the_verifier_names_wrong_control_flow),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}
