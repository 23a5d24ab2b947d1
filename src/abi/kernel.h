// How an op's kernels are described to the planner.
#ifndef OPGEN_ABI_KERNEL_H
#define OPGEN_ABI_KERNEL_H

#include "abi/signature.h"

struct og_variant {
    const char *entry; // the name of its `.entry`
};

struct og_kernel {
    int variant_count;
    struct og_variant *variants;
};

struct og_program {
    int kernel_count;
    struct og_kernel *kernels;
};

#endif
