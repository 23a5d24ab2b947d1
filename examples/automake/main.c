// Calls the function that opgen generated from sample.op.
#include "sample.h"

#include <stdio.h>

int main(void) {
    float row[] = {0, 2.1972246F}; // 2 log 3
    void *memory;
    if (opgen_malloc(&memory, sizeof row) || opgen_copy_to_device(memory, row, sizeof row)) {
        fprintf(stderr, "%s\n", opgen_error());
        return 1;
    }
    opgen_tensor tensor = opgen_contiguous(memory, OPGEN_F32, 2, (int64_t[]){1, 2});

    sample_probabilities_args args = SAMPLE_PROBABILITIES_DEFAULTS;
    args.logits = &tensor;
    args.temperature = 2;
    args.p = &tensor; // in place
    if (sample_probabilities(&args, NULL) || opgen_copy_to_host(row, memory, sizeof row)) {
        fprintf(stderr, "%s\n", opgen_error());
        return 1;
    }
    opgen_free(memory);

    printf("%g %g\n", row[0], row[1]);
    float first = row[0] - 0.25F, second = row[1] - 0.75F;
    return first * first + second * second < 1e-12F ? 0 : 1;
}
