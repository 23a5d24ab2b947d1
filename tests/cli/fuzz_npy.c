// A libFuzzer target for the .npy reader; scripts/fuzz.sh runs it. Whatever the reader takes must
// survive being written and read again.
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
