// The .npy reader on headers that NumPy does not write. calls.py covers those that it does.
#include "cli/npy.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static struct arena arena;
static const float values[] = {1, 2, 3, 4, 5, 6};
static const char plain[] = "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }\n";

static struct text file_with(const char *header) {
    struct text file = {.arena = &arena};
    text_append(&file, "\x93NUMPY\1\0", 8);
    text_append(&file, (char[]){(char)strlen(header), 0}, 2);
    text_put(&file, header);
    text_append(&file, (const char *)values, sizeof values);
    return file;
}

static void takes_any_spelling_of_the_dictionary(void **state) {
    (void)state;
    struct text file = file_with("{\"shape\":(2L,3L,),\t\"fortran_order\":True,\"descr\":\"=f4\"}");
    opgen_tensor tensor;
    assert_null(npy_read(&arena, file.bytes, file.length, &tensor));
    assert_int_equal(tensor.type, OPGEN_F32);
    assert_int_equal(tensor.rank, 2);
    assert_memory_equal(tensor.shape, ((int64_t[]){2, 3}), 2 * sizeof(int64_t));
    assert_memory_equal(tensor.strides, ((int64_t[]){1, 2}), 2 * sizeof(int64_t));
    assert_int_equal((uintptr_t)tensor.data % sizeof(double), 0);
    assert_memory_equal(tensor.data, values, sizeof values);
}

static void names_what_is_wrong(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"{'descr':'<f4','shape':(6,)}", "damaged"},
        {"{'descr':'<f4','descr':'<f4','fortran_order':False,'shape':(6,)}", "damaged"},
        {"{'descr':'<f4','fortran_order':False,'shape':(-6,)}", "damaged"},
        {"{'descr':'<f4','fortran_order':False,'shape':(2 3)}", "damaged"},
        {"{'descr':'<f4','fortran_order':False,'shape':(99999999999999999999,)}", "damaged"},
        {"{'descr':'<f4','fortran_order':False,'shape':(4294967296,4294967296)}", "too large"},
        {"{'descr':'<f4','fortran_order':False,'shape':(1,1,1,1,1,1,1,1,6)}", "8 dimensions"},
        {"{'descr':'<f4','fortran_order':False,'shape':(5,)}", "4 bytes follow"},
        {"{'descr':'<','fortran_order':False,'shape':(6,)}", "type '<' (unknown)"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        struct text file = file_with(cases[i][0]);
        opgen_tensor tensor;
        const char *problem = npy_read(&arena, file.bytes, file.length, &tensor);
        if (!problem || !strstr(problem, cases[i][1]))
            fail_msg("%s gives: %s", cases[i][0], problem ? problem : "no error");
    }
}

static void sees_every_truncation(void **state) {
    (void)state;
    struct text file = file_with(plain);
    for (size_t size = 1; size < file.length; size++) {
        char *cut = memcpy(arena_alloc(&arena, size, 1), file.bytes, size);
        opgen_tensor tensor;
        const char *problem = npy_read(&arena, cut, size, &tensor);
        assert_true(problem && strstr(problem, "truncated"));
    }
}

static int free_arena(void **state) {
    (void)state;
    arena_free(&arena);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_any_spelling_of_the_dictionary),
        cmocka_unit_test(names_what_is_wrong),
        cmocka_unit_test(sees_every_truncation),
    };
    return cmocka_run_group_tests(tests, NULL, free_arena);
}
