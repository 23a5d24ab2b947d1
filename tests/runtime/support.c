#include "support.h"

#include "sim/sim.h"

#include <stdlib.h>
#include <string.h>

struct arena test_arena;

void check_status(opgen_status status, opgen_status wanted, const char *text, const char *file,
                  int line) {
    if (status == wanted && (status == OPGEN_OK || strstr(opgen_error(), text)))
        return;
    print_error("wanted status %d with \"%s\", got %d with \"%s\"\n", wanted, text, status,
                status == OPGEN_OK ? "" : opgen_error());
    _fail(file, line);
}

const char *source_path(const char *relative) {
    const char *root = getenv("top_srcdir");
    return arena_printf(&test_arena, "%s/%s", root ? root : "..", relative);
}

struct choice {
    const char *op; // NULL: all
    opgen_type type;
};

static bool is_chosen(const struct og_signature *signature, void *context) {
    const struct choice *choice = context;
    return (!choice->op || strcmp(signature->name, choice->op) == 0) &&
           (signature->type_count == 0 || signature->types[0].type == choice->type);
}

static struct compilation compile_chosen(const char *path, const char *source, int arch,
                                         struct choice choice) {
    struct compile_options options = {
        .path = path, .text = source, .arch = arch, .wanted = is_chosen, .context = &choice};
    struct diagnostics diagnostics = {.text.arena = &test_arena};
    struct compilation result;
    if (!compile(&test_arena, &options, &diagnostics, &result))
        fail_msg("%s", text_string(&diagnostics.text));
    return result;
}

struct compilation compile_ops(const char *path, const char *source, int arch) {
    return compile_chosen(path, source, arch, (struct choice){NULL, OPGEN_F32});
}

opgen_module *load_library_op(const char *file, const char *op, opgen_type type, int arch) {
    const char *path = source_path(arena_printf(&test_arena, "ops/%s.op", file));
    struct compilation compiled = compile_chosen(path, NULL, arch, (struct choice){op, type});
    return load_ptx(&compiled.ptx);
}

opgen_module *load_ptx(const struct text *ptx) {
    opgen_module *module = NULL;
    assert_ok(opgen_module_load(ptx->bytes, ptx->length, &module));
    return module;
}

bool on_simulator(void) {
    const char *device = getenv("OPGEN_DEVICE");
    return !device || strcmp(device, "gpu") != 0;
}

void open_device(void) {
    assert_ok(on_simulator() ? og_driver_use(sim_get_proc_address) : og_driver_use_gpu());
}

int runnable_arch(int wanted) {
    struct og_device device;
    assert_ok(og_current_device(&device, NULL));
    return device.arch < wanted ? device.arch : wanted;
}

void *new_stream(void) {
    void *stream = NULL;
    assert_ok(OG_CU(StreamCreate, &stream, OG_CU_STREAM_NON_BLOCKING));
    return stream;
}

void *device_bytes(size_t size, unsigned char value) {
    void *device = NULL, *host = memset(test_malloc(size), value, size);
    assert_ok(opgen_malloc(&device, size));
    assert_ok(opgen_copy_to_device(device, host, size));
    test_free(host);
    return device;
}

float pattern(int seed, int64_t index) {
    uint32_t mixed = ((uint32_t)index + 7919U * (uint32_t)seed) * 2654435761U;
    return (float)((mixed ^ mixed >> 15) % 5) - 2;
}

opgen_tensor device_vector(int64_t count, int seed) {
    opgen_tensor vector = VIEW(NULL, OPGEN_F32, count);
    assert_ok(opgen_malloc(&vector.data, (size_t)count * sizeof(float)));
    fill_vector(&vector, seed);
    return vector;
}

void fill_vector(const opgen_tensor *vector, int seed) {
    size_t bytes = (size_t)vector->shape[0] * sizeof(float);
    float *values = test_malloc(bytes);
    for (int64_t i = 0; i < vector->shape[0]; i++)
        values[i] = pattern(seed, i);
    assert_ok(opgen_copy_to_device(vector->data, values, bytes));
    test_free(values);
}

float read_element(const opgen_tensor *tensor, int64_t index) {
    float value = 0;
    assert_ok(opgen_copy_to_host(&value, (float *)tensor->data + index, sizeof value));
    return value;
}

const struct compilation *compiled_sample(void) {
    static struct compilation sample;
    if (!sample.program)
        sample = compile_ops(source_path("tests/runtime/sample.op"), NULL, 80);
    return &sample;
}

int64_t sample_length(void) {
    return on_simulator() ? 20000 : 1 << 21;
}

static bool takes_every_path(const opgen_module *module, const struct og_device *device) {
    opgen_tensor x = VIEW((void *)((uintptr_t)1 << 32), OPGEN_F32, sample_length()), y = x;
    opgen_tensor result = opgen_contiguous((void *)256, OPGEN_F32, 0, NULL);
    struct og_preview inner, center;
    assert_ok(og_preview_call(module, "inner", ARGS(NAMED(x), NAMED(y), NAMED(result)), device, 0,
                              &inner));
    assert_ok(og_preview_call(module, "center", ARGS(NAMED(x), NAMED(y)), device, 0, &center));
    bool does = inner.launches.uses_counters && center.launches.items[0].cooperative;
    og_launches_free(&inner.launches);
    og_launches_free(&center.launches);
    return does;
}

opgen_module *load_sample_module(void) {
    static struct og_device device;
    opgen_module *module = load_ptx(&compiled_sample()->ptx);
    if (!device.arch) {
        assert_ok(og_current_device(&device, NULL));
        while (!takes_every_path(module, &device))
            assert_true(++device.variety < 1000);
    }
    og_module_pretend(module, &device);
    return module;
}

float inner_of_patterns(int x_seed, int y_seed, int64_t count) {
    float sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += pattern(x_seed, i) * pattern(y_seed, i);
    return sum;
}

void assert_centered(const opgen_tensor *y, int x_seed) {
    size_t bytes = (size_t)y->shape[0] * sizeof(float);
    float *values = test_malloc(bytes), sum = 0;
    assert_ok(opgen_copy_to_host(values, y->data, bytes));
    for (int64_t i = 0; i < y->shape[0]; i++)
        sum += pattern(x_seed, i);
    for (int64_t i = 0; i < y->shape[0]; i++)
        if (values[i] != pattern(x_seed, i) - sum)
            fail_msg("element %lld is %g, not %g", (long long)i, values[i],
                     pattern(x_seed, i) - sum);
    test_free(values);
}

static void record_launch(void *context, const struct og_instance *instance,
                          const struct og_launch *launch) {
    (void)instance;
    struct launch_counts *counts = context;
    counts->all++;
    counts->cooperative += launch->cooperative;
}

void count_launches(opgen_module *module, struct launch_counts *counts) {
    *counts = (struct launch_counts){0};
    og_module_observe(module, record_launch, counts);
}
