// A libFuzzer target for the .npy reader: whatever it takes must survive being written and read.
//   clang -g -O1 -fsanitize=fuzzer,address,undefined -D__SANITIZE_ADDRESS__ -Iinclude -Isrc
//       tests/cli/fuzz_npy.c src/cli/{npy,tensor}.c src/base/{arena,text}.c build/.libs/libopgen.a
#include "cli/npy.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct arena arena = {0};
    opgen_tensor tensor, again;
    if (!npy_read(&arena, memcpy(arena_alloc(&arena, size, 1), data, size), size, &tensor)) {
        struct text file = npy_write(&arena, &tensor);
        if (npy_read(&arena, file.bytes, file.length, &again) || again.type != tensor.type ||
            memcmp(again.shape, tensor.shape, sizeof again.shape) != 0)
            abort();
    }
    arena_free(&arena);
    return 0;
}
