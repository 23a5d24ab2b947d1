// Gives the fuzzer's target the inputs that once crashed it. Each must now come back.
#include "support.h"

#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

// The target links against it, but a replay changes nothing.
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room) {
    (void)data;
    (void)room;
    return size;
}

static void replay(void **state) {
    uint8_t data[4096];
    FILE *file = fopen(source_path(*state), "rb");
    assert_non_null(file);
    size_t size = fread(data, 1, sizeof data, file);
    fclose(file);
    assert_in_range(size, 1, sizeof data - 1);
    assert_int_equal(LLVMFuzzerTestOneInput(data, size), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        // A variant keeps an empty axis that its kernel reduces.
        {"no_rows", replay, .initial_state = (void *)"tests/runtime/found/no_rows.manifest"},
        // A row input's stride is near the limit, along columns that are made into packs.
        {"far_rows", replay, .initial_state = (void *)"tests/runtime/found/far_rows.manifest"},
        // One segment is the whole of a dimension that nearly spans the limit.
        {"far_cut", replay, .initial_state = (void *)"tests/runtime/found/far_cut.manifest"},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
