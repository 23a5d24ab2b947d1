// The whole text of refusals that come from the public functions. binder.c has those of shapes and
// types, loading.c those of files, and failures.c those of the driver.
#include "support.h"

#include "sim/sim.h"

#include <string.h>

#define assert_says(call, ...)                                                                     \
    do {                                                                                           \
        assert_int_equal(call, OPGEN_BAD_ARGUMENT);                                                \
        assert_string_equal(opgen_error(), arena_printf(&test_arena, __VA_ARGS__));                \
    } while (0)

static const char source[] =
    "op fold<T: f32>(x: T[K... | R...], w: T[G * D] = 1, R: axes = [-1], G: size, v: T[G * D],\n"
    "                n: i32 = 0) -> (y: T[K...]) {\n"
    "    y = sum(x over R) * sum(w + v over G, D) + f32(n);\n"
    "}\n"
    "op twice(x: f32[K... | R...], z: f32[Q... | K...], R: axes, K: axes) -> (y: f32[K...]) {\n"
    "    y = sum(x over R) + sum(z over Q);\n"
    "}\n"
    "op outer(a: f32[A...], b: f32[B...]) -> (y: f32[A..., B...]) { y = a * b; }\n"
    "op pairs(a: f32[A], b: f32[B]) -> (y: f32[]) { y = sum(a * b over A, B); }\n"
    "op seven(a: f32[A...], b: f32[B...], c: f32[C...], d: f32[D...], e: f32[E...], f: f32[F...],\n"
    "         g: f32[G...]) -> (y: f32[]) { y = sum(a * b * c * d * e * f * g over A, B, C, D, E, "
    "F, G); }\n";

static opgen_module *module;
static opgen_tensor memory;

static int start(void **state) {
    (void)state;
    open_device();
    struct compilation compiled = compile_ops("messages.op", source, 80);
    module = load_ptx(&compiled.ptx);
    memory = device_vector(100, 1);
    return 0;
}

static int finish(void **state) {
    (void)state;
    opgen_module_free(module);
    return 0;
}

static void *element(int index) {
    return (float *)memory.data + index;
}

static void a_plan_says_what_changed(void **state) {
    (void)state;
    opgen_tensor x = VIEW(element(0), OPGEN_F32, 2, 3), v = VIEW(element(10), OPGEN_F32, 4);
    opgen_tensor y = VIEW(element(20), OPGEN_F32, 2), turned = x;
    turned.type = OPGEN_F16;
    turned.strides[1] = -1;
    const opgen_arg planned[] = {NAMED(x),
                                 NAMED(v),
                                 NAMED(y),
                                 opgen_arg_int("G", 2),
                                 opgen_arg_axes("R", &(opgen_axes){1, {1}}),
                                 opgen_arg_tensor("w", NULL)};
    const struct {
        int place;
        opgen_arg arg;
        const char *text;
    } changes[] = {
        {0, opgen_arg_tensor("x", &turned),
         "f16 (shape [2, 3], strides [3, -1]), but was f32 (shape [2, 3], strides [3, 1])"},
        {2, opgen_arg_tensor("y", NULL), "left out, but was f32 (shape [2], strides [1])"},
        {3, opgen_arg_float("G", 2.5), "2.5, but was 2"},
        {4, opgen_arg_axes("R", &(opgen_axes){.count = OPGEN_ALL_AXES}), "all, but was [1]"},
        {5, opgen_arg_tensor("w", &v), "f32 (shape [4], strides [1]), but was left out"},
        {5, opgen_arg_type("T", OPGEN_F64), "f64, but was left out"},
    };
    opgen_plan *plan = NULL;
    opgen_arg args[COUNT_OF(planned)];
    assert_ok(opgen_plan_create(module, "fold", planned, COUNT_OF(planned), 0, &plan));
    for (int i = 0; i < COUNT_OF(changes); i++) {
        memcpy(args, planned, sizeof args);
        args[changes[i].place] = changes[i].arg;
        assert_says(opgen_plan_launch(plan, args, COUNT_OF(args), NULL),
                    "fold: '%s' is not as when the plan was made: it is %s; only pointers and "
                    "scalars may change",
                    changes[i].arg.name, changes[i].text);
    }
    memcpy(args, planned, sizeof args);
    args[3] = opgen_arg_float("G", 2);
    assert_ok(opgen_plan_launch(plan, args, COUNT_OF(args), NULL));
    opgen_plan_free(plan);
}

static void a_number_shows_the_digits_that_matter(void **state) {
    (void)state;
    opgen_tensor x = VIEW(element(0), OPGEN_F32, 2, 3), v = VIEW(element(10), OPGEN_F32, 4);
    opgen_tensor y = VIEW(element(20), OPGEN_F32, 2);
    opgen_arg args[] = {NAMED(x), NAMED(v), NAMED(y), opgen_arg_int("G", 2),
                        opgen_arg_float("n", 0.1 * 3 * 10)};
    assert_says(opgen_call(module, "fold", args, COUNT_OF(args), NULL),
                "fold: 'n' is 3.0000000000000004, which i32 cannot hold");
    args[3] = opgen_arg_int("G", -2);
    assert_says(opgen_call(module, "fold", args, COUNT_OF(args), NULL),
                "fold: 'G' is -2, but a size cannot be negative");
    assert_says(opgen_call(module, "fold", args, COUNT_OF(args), &(opgen_options){.flags = 5}),
                "fold: the flags are 0x5, of which 0x4 is unknown");
}

static void an_argument_of_the_wrong_kind_is_named(void **state) {
    (void)state;
    const opgen_arg type = opgen_arg_type("T", OPGEN_F32), unknown = {"x", .kind = 99};
    assert_says(opgen_call(module, "fold", ARGS(opgen_arg_axes("x", &(opgen_axes){0})), NULL),
                "fold: 'x' is a list of axes, but must be a tensor");
    assert_says(opgen_call(module, "fold", ARGS(unknown), NULL),
                "fold: 'x' is of no known kind, but must be a tensor");
    assert_says(opgen_call(module, "fold", ARGS(type, type), NULL), "fold: 'T' is given twice");
}

static void two_lists_of_axes_may_disagree(void **state) {
    (void)state;
    opgen_tensor x = VIEW(element(0), OPGEN_F32, 2, 3), z = x, y;
    assert_says(opgen_infer(module, "twice",
                            ARGS(NAMED(x), NAMED(z), opgen_arg_axes("K", &(opgen_axes){1, {0}}),
                                 opgen_arg_axes("R", &(opgen_axes){.count = OPGEN_ALL_AXES})),
                            "y", &y),
                "twice: 'K' gives K... rank 1 in 'z', but 'R' gives it rank 0");
}

static void limits_are_named(void **state) {
    (void)state;
    opgen_tensor a = VIEW(element(0), OPGEN_F32, 1, 1, 1, 1, 1, 1, 1), b = a;
    opgen_tensor y = opgen_contiguous(element(1), OPGEN_F32, 0, NULL);
    assert_says(opgen_infer(module, "outer", ARGS(NAMED(a), NAMED(b)), "y", &y),
                "outer: 'y' would have 14 dimensions; the limit is 8");
    opgen_arg args[8] = {NAMED(y)};
    for (int i = 0; i < 7; i++)
        args[i + 1] = opgen_arg_tensor(arena_printf(&test_arena, "%c", 'a' + i), &a);
    assert_says(opgen_call(module, "seven", args, COUNT_OF(args), NULL),
                "seven: the arguments have 49 distinct dimensions; the limit is 48");
}

// Each tensor can be counted, but their product wraps to 0, or to less than 0.
static void extents_whose_product_overflows_are_refused(void **state) {
    (void)state;
    opgen_tensor y = opgen_contiguous(element(1), OPGEN_F32, 0, NULL);
    for (int bits = 31; bits <= 32; bits++) {
        opgen_tensor a = {element(0), OPGEN_F32, 1, {(int64_t)1 << 32}, {0}, NULL, 0}, b = a;
        b.shape[0] = (int64_t)1 << bits;
        assert_refused(opgen_call(module, "pairs", ARGS(NAMED(a), NAMED(b), NAMED(y)), NULL),
                       "too many positions");
        assert_true(read_element(&y, 0) == pattern(1, 1));
    }
}

// Only a thread without a context asks where a pointer leads.
static void host_memory_is_named(void **state) {
    (void)state;
    float host[2] = {0};
    opgen_tensor a = VIEW(host, OPGEN_F32, 2), b = VIEW(element(0), OPGEN_F32, 2);
    opgen_tensor y = opgen_contiguous(element(10), OPGEN_F32, 0, NULL);
    assert_refused(opgen_call(module, "pairs", ARGS(NAMED(a), NAMED(b), NAMED(y)), NULL),
                   arena_printf(&test_arena, "pairs: 'a' at %p is not in any device's", a.data));
}

static void null_is_refused_everywhere(void **state) {
    (void)state;
    opgen_module *loaded = NULL;
    opgen_tensor y;
    assert_says(opgen_module_load("", 1, NULL), "the place for the module is NULL");
    assert_says(opgen_module_load_file(NULL, &loaded), "the module's path is NULL");
    assert_says(opgen_module_add_cubin(NULL, "", 1), "the module is NULL");
    assert_says(opgen_module_load_once(NULL, NULL, 0, &loaded),
                "opgen_module_load_once: an argument is NULL or 0");
    assert_says(opgen_infer(module, "fold", NULL, 0, NULL, &y),
                "fold: the name of the output is NULL");
    assert_says(opgen_infer(module, "fold", NULL, 0, "y", NULL),
                "fold: the place for the output is NULL");
    assert_says(opgen_call(module, "fold", NULL, 3, NULL),
                "fold: the array of 3 arguments is NULL");
    assert_says(opgen_plan_create(module, "fold", NULL, 0, 0, NULL),
                "the place for the plan is NULL");
    assert_says(opgen_plan_launch(NULL, NULL, 0, NULL), "the plan is NULL");
    assert_says(opgen_malloc(NULL, 1), "opgen_malloc: the place for the pointer is NULL");
    assert_says(opgen_copy_to_device(NULL, &y, 1), "the device pointer of a copy is NULL");
    assert_says(opgen_copy_to_host(NULL, memory.data, 1), "the host pointer of a copy is NULL");
    assert_int_equal(opgen_plan_workspace_size(NULL), 0);
    assert_null(opgen_module_op(NULL, 0));
    assert_null(opgen_module_param(NULL, NULL, 0));
    opgen_plan_free(NULL);
    opgen_module_free(NULL);
    assert_ok(opgen_free(NULL));
}

static void a_long_list_shows_that_it_was_cut(void **state) {
    (void)state;
    struct text many = {.arena = &test_arena};
    for (int i = 0; i < 5; i++)
        text_printf(&many, "op f%0100d(x: f32[]) -> (y: f32[]) { y = x; }\n", i);
    struct compilation compiled = compile_ops("many.op", many.bytes, 80);
    opgen_module *other = load_ptx(&compiled.ptx);
    assert_refused(opgen_call(other, "g", NULL, 0, NULL), "000...");
    opgen_module_free(other);
}

static og_result without_stream_ids(const char *name, void **function, int version, uint64_t flags,
                                    void *status) {
    return strcmp(name, "cuStreamGetId") == 0
               ? OG_CU_INVALID_VALUE
               : sim_get_proc_address(name, function, version, flags, status);
}

static void an_unfit_driver_is_not_taken(void **state) {
    (void)state;
    assert_status(og_driver_use(without_stream_ids), OPGEN_NO_DEVICE,
                  "the driver lacks cuStreamGetId");
    assert_true(sim_configure_text("devices=0"));
    assert_status(og_driver_use(sim_get_proc_address), OPGEN_NO_DEVICE,
                  "no usable GPU: cuInit failed with error 100");
    assert_true(sim_configure_text(NULL));
    assert_true(read_element(&memory, 0) == pattern(1, 0));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_says_what_changed),
        cmocka_unit_test(a_number_shows_the_digits_that_matter),
        cmocka_unit_test(an_argument_of_the_wrong_kind_is_named),
        cmocka_unit_test(two_lists_of_axes_may_disagree),
        cmocka_unit_test(limits_are_named),
        cmocka_unit_test(extents_whose_product_overflows_are_refused),
        cmocka_unit_test(host_memory_is_named),
        cmocka_unit_test(null_is_refused_everywhere),
        cmocka_unit_test(a_long_list_shows_that_it_was_cut),
        cmocka_unit_test(an_unfit_driver_is_not_taken),
    };
    return cmocka_run_group_tests(tests, start, finish);
}
