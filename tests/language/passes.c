// The optimiser, which must not change a bit, and the verifier, which must notice damage.
#include "harness.h"

#include "check/random.h"
#include "ir/graph.h"

#include <math.h>

static const char *op_with(const char *expression) {
    return FORMAT("op f(x: f32[N], d: f64[N], i: i32[N], u: u64[N], b: bool[N], s: f32)\n"
                  "    -> (y: f64[N]) { y = %s; }",
                  expression);
}

static const char *optimized(const char *expression) {
    return printed(instance_of(op_with(expression)), true);
}

static void exact_identities_apply(void **state) {
    (void)state;
    static const char *const pairs[][2] = {
        {"x * (2 + sqrt(9))", "x * 5"},
        {"x / 4", "x * 0.25"},
        {"(x + s) * 1 - 0", "x + s"},
        {"(0 + i * 1 | 0) << 0", "i"},
        {"-(-~~i) & -1", "i"},
        {"i * 0", "0"},
        {"b && true || false", "b"},
        {"1 < 2 ? x : s", "x"},
        {"b ? x : x", "x"},
        {"f16(f16(x))", "f16(x)"},
        {"bitcast(f32, bitcast(u32, x))", "x"},
    };
    for (int i = 0; i < COUNT_OF(pairs); i++)
        assert_string_equal(optimized(pairs[i][0]), optimized(pairs[i][1]));
    assert_contains(optimized("exp(x) - exp(x)"), "sub %1, %1");
    assert_contains(optimized("(i + 3) ^ (3 + i)"), "xor %2, %2");
}

static void inexact_ones_do_not(void **state) {
    (void)state;
    static const char *const kept[][2] = {
        {"x + 0", "add"},        {"x * 0", "mul"},
        {"x * 1", "mul"},        {"x - x", "sub"},
        {"x / 3", "div"},        {"x / 0x1p-130", "div"},
        {"x + 1 + 2", "add %2"}, {"inf - inf", "sub"},
        {"x == x", "eq"},        {"f16(bf16(x))", "cast.bf16"},
    };
    for (int i = 0; i < COUNT_OF(kept); i++)
        assert_contains(optimized(kept[i][0]), kept[i][1]);
}

static void a_reduced_value_keeps_its_axes(void **state) {
    (void)state;
    assert_contains(optimized("sum(true ? s : x over N)"), "f32[N] = select");
    assert_contains(optimized("sum(i * 0 + 1 over N)"), "i32[N] = mul");
    assert_contains(optimized("exp(true ? s : x)"), "f32 = exp");
}

static struct random stream = {1};

// Not always well typed. Each `$` in a form is another expression.
static void write_expression(struct text *out, int depth) {
    static const char *const leaves[] = {"x", "d", "i", "u", "b", "s", "0", "1", "2", "-1", "true"};
    static const char *const forms[] = {
        "($ + $)", "($ - $)",  "($ * $)",   "($ / $)",     "($ % $)",   "($ & $)",  "($ | $)",
        "($ ^ $)", "($ << $)", "($ >> $)",  "($ < $)",     "($ == $)",  "($ && $)", "(- $)",
        "(!$)",    "(~$)",     "min($, $)", "($ ? $ : $)", "sign($)",   "f16($)",   "f64($)",
        "i32($)",  "u8($)",    "u64($)",    "($ / 0.5)",   "($ + 0.0)", "($ * 1)",  "($ - 0)",
    };
    bool nested = depth && random_below(&stream, 8);
    const char *form = nested ? RANDOM_PICK(&stream, forms) : RANDOM_PICK(&stream, leaves);
    for (const char *at = form; *at; at++) {
        if (*at == '$')
            write_expression(out, depth - 1);
        else
            text_append(out, at, 1);
    }
}

static uint64_t run(const struct ir_graph *graph, const double *inputs) {
    uint64_t *values = ARENA_ARRAY(&scratch, uint64_t, graph->values.count);
    for (int id = 0; id < graph->values.count; id++) {
        const struct ir_value *value = graph->values.items[id];
        uint64_t operands[3] = {0};
        for (int i = 0; i < value->operand_count; i++)
            operands[i] = values[value->operands[i]->id];
        if (value->kind == IR_OPERATOR)
            values[id] = og_evaluate(value->op, ir_operand_type(value), value->target, operands);
        else if (value->kind == IR_CONSTANT)
            values[id] = value->bits;
        else
            values[id] = og_bits_from_double(value->type, inputs[value->param]);
    }
    return values[graph->stores.items[0].value->id];
}

static void assert_same_results(const struct ir_instance *instance) {
    static const double edges[] = {0, -0.0, 1, -1, 3, 33, 0.1, 1e-45, -3e38, INFINITY, NAN};
    struct ir_graph graph = ir_optimize(&scratch, &instance->graph);
    for (int trial = 0; trial < 20; trial++) {
        double inputs[6];
        for (int i = 0; i < COUNT_OF(inputs); i++)
            inputs[i] = RANDOM_PICK(&stream, edges);
        if (run(&graph, inputs) != run(&instance->graph, inputs))
            fail_msg("%sbecame\n%s", printed(instance, false), printed(instance, true));
    }
}

static void random_expressions_keep_their_bits(void **state) {
    int compiled = 0;
    for (int i = 0; i < 10000; i++) {
        struct text expression = {.arena = &scratch};
        write_expression(&expression, 1 + i % 4);
        const struct ir_program *program = load_text(op_with(text_string(&expression))).program;
        if (program)
            assert_same_results(program->instances.items[0]);
        compiled += program != NULL;
        harness_teardown(state);
    }
    assert_true(compiled > 5000);
}

#define ASSERT_NOTICED(damage, message)                                                            \
    do {                                                                                           \
        struct ir_instance *op = instance_of(op_with("sum(x * s over N)"));                        \
        struct ir_value **v = op->graph.values.items;                                              \
        (void)v, damage;                                                                           \
        assert_string_equal(ir_verify(&scratch, &op->signature, &op->graph), message);             \
    } while (0)

// The values are the load, the scalar, the product, the sum and a cast.
static void the_verifier_notices_damage(void **state) {
    (void)state;
    ASSERT_NOTICED(v[0]->type = OPGEN_F16, "%0 does not have a wide type");
    ASSERT_NOTICED(v[1]->id = 2, "%1 has the wrong id");
    ASSERT_NOTICED(v[1]->kind = IR_ARGUMENT, "%1 is an argument outside the prelude");
    ASSERT_NOTICED(v[2]->operand_count = 1, "%2 has the wrong number of operands");
    ASSERT_NOTICED(v[1]->param = 0, "%1 reads the wrong kind of parameter");
    ASSERT_NOTICED(v[2]->operands[1] = v[3], "%2 has an operand that does not come before it");
    ASSERT_NOTICED(v[2]->op = OG_XOR, "%2 does not take operands of that type");
    ASSERT_NOTICED(v[2]->op = OG_LT, "%2 has the wrong type");
    ASSERT_NOTICED(v[2]->axes = 0, "%2 has the wrong axes");
    ASSERT_NOTICED(v[3]->operands[0] = v[1], "%3 reduces an axis that its operand lacks");
    ASSERT_NOTICED(v[3]->list.axes[0] = 1, "%3 lists an unknown axis, or one twice");
    ASSERT_NOTICED(op->graph.stores.items[0].value = v[3], "store 0 has the wrong type");
    ASSERT_NOTICED(op->graph.stores.count = 0, "'y' is never stored");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        HARNESS_TEST(exact_identities_apply),
        HARNESS_TEST(inexact_ones_do_not),
        HARNESS_TEST(a_reduced_value_keeps_its_axes),
        HARNESS_TEST(random_expressions_keep_their_bits),
        HARNESS_TEST(the_verifier_notices_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
