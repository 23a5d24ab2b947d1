// A libFuzzer target for module files. The input is tried as a whole file, and as a manifest
// without its last line, which gets a true checksum; each op that is then read is bound and
// planned.
//   clang -g -O1 -fsanitize=fuzzer,address,undefined -Iinclude -Isrc tests/runtime/fuzz.c
//       src/{abi,plan,runtime}/*.c
#include "abi/codec.h"
#include "plan/bind.h"
#include "plan/plan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int64_t extent_of(const struct og_signature *signature, int axis, uint32_t seed) {
    static const int64_t extents[] = {1, 2, 3, 7, 64, 100, 4096, 50001};
    int64_t fixed = signature->axes[axis].fixed;
    return fixed != OG_NONE ? fixed : extents[seed >> axis % 10 * 3 & 7];
}

// Each group has one dimension.
static opgen_tensor tensor_for(const struct og_signature *signature, int index, uint32_t seed) {
    const struct og_param *param = &signature->params[index];
    int64_t shape[OG_MAX_AXES];
    for (int d = 0; d < param->dimension_count; d++) {
        uint64_t extent = 1;
        for (int i = 0; i < param->dimensions[d].factor_count; i++)
            extent *= (uint64_t)extent_of(signature, param->dimensions[d].factors[i], seed);
        shape[d] = (int64_t)extent;
    }
    return opgen_contiguous((void *)((uintptr_t)(index + 1) << 48), param->type,
                            param->dimension_count, shape);
}

static void bind_and_plan(const struct og_instance *instance, uint32_t seed) {
    static const opgen_axes last = {1, {-1}};
    const struct og_signature *signature = &instance->signature;
    opgen_tensor tensors[OG_MAX_PARAMS];
    opgen_arg args[OG_MAX_PARAMS];
    for (int i = 0; i < signature->param_count; i++) {
        const struct og_param *param = &signature->params[i];
        tensors[i] = tensor_for(signature, i, seed);
        args[i] = param->kind == OG_TENSOR ? opgen_arg_tensor(param->name, &tensors[i])
                  : param->kind == OG_AXES ? opgen_arg_axes(param->name, &last)
                  : param->kind == OG_SIZE
                      ? opgen_arg_int(param->name, extent_of(signature, param->axis, seed))
                      : opgen_arg_int(param->name, 1);
    }
    const struct og_device device = {90,     132,  2048,     32,   65536,     233472,
                                     232448, 1024, 50 << 20, true, seed >> 30};
    struct og_binding binding;
    struct og_launches launches;
    if (og_bind(signature, args, (size_t)signature->param_count, &binding) == OPGEN_OK &&
        og_plan_launches(instance, &binding, &device, &launches) == OPGEN_OK)
        og_launches_free(&launches);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    opgen_module *module = NULL;
    opgen_module_load(data, size, &module);
    opgen_module_free(module);

    char *text = malloc(size + 16);
    if (!text)
        abort();
    memcpy(text, data, size);
    uint32_t checksum = og_manifest_checksum(0, text, size);
    size += (size_t)snprintf(text + size, 16, "%u\n", checksum);
    struct og_manifest manifest;
    struct og_block *memory = NULL;
    if (og_manifest_read(text, size, &manifest, &memory) == OPGEN_OK)
        for (int i = 0; i < manifest.instance_count; i++)
            bind_and_plan(&manifest.instances[i], checksum);
    og_blocks_free(&memory);
    free(text);
    return 0;
}
