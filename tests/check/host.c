#include "host.h"

void host_begin(struct host_call *call, const char *source) {
    memset(call, 0, sizeof *call);
    struct diagnostics diagnostics = {.text.arena = &call->arena};
    struct ir_input input = {.path = "test.op", .text = source};
    struct ir_program *program = ir_load(&call->arena, &input, &diagnostics);
    if (program)
        call->instance = program->instances.items[0];
    else
        fail_msg("%s", text_string(&diagnostics.text));
}

void host_end(struct host_call *call) {
    arena_free(&call->arena);
}

static void *element(const opgen_tensor *tensor, int64_t index) {
    return (char *)tensor->data + index * og_type_size(tensor->type);
}

void host_set(const opgen_tensor *tensor, int64_t index, double value) {
    uint64_t bits = og_bits_from_double(tensor->type, value);
    memcpy(element(tensor, index), &bits, (size_t)og_type_size(tensor->type));
}

double host_element(const opgen_tensor *tensor, int64_t index) {
    uint64_t bits = 0;
    memcpy(&bits, element(tensor, index), (size_t)og_type_size(tensor->type));
    return og_bits_to_double(tensor->type, bits);
}

opgen_tensor *host_tensor(struct host_call *call, const char *name, int rank, const int64_t *shape,
                          const double *values) {
    const struct og_param *param = call->instance->signature.params;
    while (strcmp(param->name, name) != 0)
        param++;
    int64_t count = 1;
    for (int d = 0; d < rank; d++)
        count *= shape[d];
    opgen_tensor *tensor = &call->tensors[call->count];
    *tensor =
        opgen_contiguous(ARENA_ARRAY(&call->arena, uint64_t, count + 1), param->type, rank, shape);
    for (int64_t i = 0; values && i < count; i++)
        host_set(tensor, i, values[i]);
    call->args[call->count++] = opgen_arg_tensor(name, tensor);
    return tensor;
}

static void bind(const struct host_call *call, struct og_binding *binding) {
    if (og_bind(&call->instance->signature, call->args, call->count, binding) != OPGEN_OK)
        fail_msg("%s", opgen_error());
}

void host_run(struct host_call *call) {
    struct og_binding binding;
    bind(call, &binding);
    reference_run(&call->arena, call->instance, &binding);
}

bool host_accepts(struct host_call *call) {
    struct og_binding binding;
    const void *results[OG_MAX_PARAMS];
    bind(call, &binding);
    for (int i = 0; i < OG_MAX_PARAMS; i++)
        results[i] = (const void *)(uintptr_t)binding.params[i].bits;
    struct reference_verdict verdict =
        reference_compare(&call->arena, call->instance, &binding, results);
    assert_true(verdict.compared > 0);
    return verdict.wrong == 0;
}
