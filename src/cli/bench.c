// `opgen bench`: the GPU time of one call, beside that of a copy.
#include "check/check.h"
#include "cli/call.h"
#include "cli/tensor.h"
#include "cli/timing.h"
#include "runtime/driver.h"

#include <stdio.h>
#include <string.h>

enum { COPIED_BYTES = 256 << 20, PATTERN_BYTES = 1 << 20 };

static void *allocate_zeros(size_t size) {
    void *memory;
    must(opgen_malloc(&memory, size));
    if (size)
        must(OG_CU(MemsetD8Async, (uintptr_t)memory, 0, size, NULL));
    must(opgen_synchronize(NULL));
    return memory;
}

static void queue_copy(void *halves, int set, void *stream) {
    (void)set;
    og_address first = (uintptr_t)halves;
    must(OG_CU(MemcpyDtoDAsync, first + COPIED_BYTES, first, COPIED_BYTES, stream));
}

// In bytes read and written a microsecond.
static double copy_speed(void) {
    void *halves = allocate_zeros(2 * (size_t)COPIED_BYTES);
    double time = microseconds_a_call(&(struct workload){1, 8, queue_copy, halves});
    must(opgen_free(halves));
    return 2.0 * COPIED_BYTES / time;
}

// Values between 0 and 2 suit any function. In an integer type they become 0 or 1.
static const char *make_pattern(struct arena *arena, opgen_type type) {
    char *pattern = arena_alloc(arena, PATTERN_BYTES, 1);
    size_t size = (size_t)og_type_size(type);
    uint32_t state = 1;
    for (size_t at = 0; at < PATTERN_BYTES; at += size) {
        state = state * 1664525 + 1013904223;
        uint64_t bits = og_bits_from_double(type, (state + 1.0) * 0x1p-31);
        memcpy(pattern + at, &bits, size);
    }
    return pattern;
}

static void fill(struct arena *arena, const opgen_tensor *device, const opgen_tensor *host) {
    size_t size = tensor_bytes(host), step = host->data ? size : PATTERN_BYTES;
    const char *source = host->data ? tensor_start(host) : make_pattern(arena, host->type);
    for (size_t at = 0; at < size; at += step)
        must(opgen_copy_to_device((char *)tensor_start(device) + at, source,
                                  size - at < step ? size - at : step));
}

struct rotation {
    struct call *sets;
    int set_count;
    opgen_plan *plan;
    opgen_options options;
};

static void make_sets(struct arena *arena, const struct call *host, struct rotation *rotation) {
    struct call *sets = rotation->sets = ARENA_ARRAY(arena, struct call, rotation->set_count);
    for (int set = 0; set < rotation->set_count; set++) {
        sets[set] = copy_call(arena, host);
        for (int i = 0; i < host->signature->param_count; i++) {
            opgen_tensor *tensor = &sets[set].tensors[i];
            if (!has_tensor(host, i))
                continue;
            *tensor = allocate_on_device(tensor);
            if (!host->signature->params[i].read || !tensor_bytes(tensor))
                continue;
            if (set == 0)
                fill(arena, tensor, &host->tensors[i]);
            else
                must(OG_CU(MemcpyDtoDAsync, (uintptr_t)tensor_start(tensor),
                           (uintptr_t)tensor_start(&sets[0].tensors[i]), tensor_bytes(tensor),
                           NULL));
        }
    }
}

static void queue_call(void *context, int index, void *stream) {
    struct rotation *rotation = context;
    const struct call *set = &rotation->sets[index];
    rotation->options.stream = stream;
    must(opgen_plan_launch(rotation->plan, set->args, set->arg_count, &rotation->options));
}

static double time_call(struct arena *arena, const struct call *call, double bytes) {
    struct workload workload = workload_for(bytes);
    struct rotation rotation = {.set_count = workload.sets};
    make_sets(arena, call, &rotation);
    must(opgen_plan_create(call->module, call->signature->name, rotation.sets->args,
                           call->arg_count, call->flags, &rotation.plan));
    rotation.options.workspace_size = opgen_plan_workspace_size(rotation.plan);
    rotation.options.workspace = allocate_zeros(rotation.options.workspace_size);
    workload.queue = queue_call;
    workload.context = &rotation;
    double time = microseconds_a_call(&workload);
    opgen_plan_free(rotation.plan);
    return time;
}

static enum exit_status bench_op(struct cli *cli) {
    if (choose_device(cli) != DEVICE_GPU)
        fail(STATUS_DEVICE,
             "bench needs a GPU: the simulator checks results, but has no model of time");
    struct call call = read_call(cli);
    load_kernels(cli, &call, true);
    struct og_device device;
    char name[OG_DEVICE_NAME_BYTES];
    struct og_scope scope;
    must(og_scope_enter(&scope, NULL));
    must(og_current_device(&device, name));
    double copy = copy_speed(), bytes = fewest_bytes(cli->arena, &call);
    double time = time_call(cli->arena, &call, bytes), speed = bytes > 0 ? bytes / time : 0;
    printf("%s on %s: %.2f us, %.2f MB, %.0f GB/s, %.0f%% of the copy speed of %.0f GB/s\n",
           check_instance_name(cli->arena, call.signature), name, time, bytes / 1e6, speed / 1e3,
           100 * speed / copy, copy / 1e3);
    opgen_module_free(call.module);
    og_scope_leave(&scope);
    return STATUS_OK;
}

const struct command bench_command = {
    .name = "bench",
    .bit = FOR_BENCH,
    .run = bench_op,
    .usage = "opgen bench FILE [OPTION]... NAME=VALUE...",
    .summary = "Time an op on the GPU, against the device's copy speed.",
    .details =
        SHAPE_HELP "An integer input's shape may end in ~below=N, ~distinct=N or ~permutation,\n"
                   "which fills it with random positions.\n",
};
