// An op's kernels in the manifest.
#include "abi/codec.h"

enum { MOST_KERNELS = 1024, MOST_VARIANTS = 1024 };

static void code_variant(struct og_codec *codec, struct og_variant *variant) {
    og_code_line(codec);
    og_code_string(codec, &variant->entry);
}

static void code_kernel(struct og_codec *codec, struct og_kernel *kernel) {
    og_code_line(codec);
    OG_CODE_ARRAY(codec, kernel->variants, kernel->variant_count, MOST_VARIANTS);
    for (int i = 0; i < kernel->variant_count; i++)
        code_variant(codec, &kernel->variants[i]);
}

void og_code_program(struct og_codec *codec, const struct og_signature *signature,
                     struct og_program *program) {
    (void)signature;
    OG_CODE_ARRAY(codec, program->kernels, program->kernel_count, MOST_KERNELS);
    for (int i = 0; i < program->kernel_count; i++)
        code_kernel(codec, &program->kernels[i]);
}
