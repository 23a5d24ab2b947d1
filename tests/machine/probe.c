// Builds, prints and runs probes.
#include "probe.h"

#include "runtime/driver.h"
#include "sim/sim.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct probe *probe_new(struct arena *arena, const char *name, int arch, int threads) {
    struct probe *p = ARENA_NEW(arena, struct probe);
    struct m_kernel *k = m_kernel_new(arena, name, arch);
    *p = (struct probe){.arena = arena, .name = name, .k = k, .arch = arch, .threads = threads};
    m_value block = m_special(k, M_BLOCK_ID), size = m_special(k, M_BLOCK_SIZE);
    p->thread = m_mad(k, block, size, m_special(k, M_THREAD_ID));
    p->buffer = m_param(k, OPGEN_U64, 0, M_ALWAYS);
    p->cell = m_mad(k, p->thread, m_u32(PROBE_CELL), p->buffer);
    return p;
}

uint64_t *probe_values(const struct probe *p, int count) {
    return ARENA_ARRAY(p->arena, uint64_t, p->threads * count);
}

static int cell_offset(const struct probe *p, int column, int thread) {
    return (column * p->threads + thread) * PROBE_CELL;
}

struct m_address probe_column(struct probe *p, const char *what, opgen_type type, int count,
                              const uint64_t *bits) {
    VECTOR_PUSH(p->arena, p->columns, (struct probe_column){what, type, count, bits});
    return (struct m_address){.base = p->cell, .offset = cell_offset(p, p->columns.count - 1, 0)};
}

m_value probe_input(struct probe *p, opgen_type type, const uint64_t *bits) {
    return m_load(p->k, type, probe_column(p, NULL, type, 1, bits), M_ALWAYS);
}

void probe_expect(struct probe *p, const char *what, m_value value, const uint64_t *bits) {
    m_store(p->k, value.type, value, probe_column(p, what, value.type, 1, bits), M_ALWAYS);
}

int probe_print(struct probe *p, struct text *out) {
    struct m_summary summary = m_finish(p->k, !p->skip_allocation);
    const char *fault = m_verify(p->k);
    if (fault)
        fail_msg("%s on sm_%d: %s", p->name, p->arch, fault);
    m_print_kernel(out, p->k, PROBE_PARAM_BYTES, 128);
    return summary.ptx_version;
}

// ---- Running

#define DRIVER(...) succeed(OG_CU(__VA_ARGS__))

static void succeed(opgen_status status) {
    if (status != OPGEN_OK)
        fail_msg("%s", opgen_error());
}

static void open_device(void) {
    static struct og_scope scope;
    if (scope.context)
        return;
    const char *device = getenv("OPGEN_DEVICE");
    bool on_gpu = device && strcmp(device, "gpu") == 0;
    succeed(on_gpu ? og_driver_use_gpu() : og_driver_use(sim_get_proc_address));
    succeed(og_scope_enter(&scope, NULL));
}

static void launch(struct probe *p, uint8_t *buffer, size_t bytes) {
    struct text kernel = {.arena = p->arena}, ptx = {.arena = p->arena};
    m_print_header(&ptx, p->arch, probe_print(p, &kernel));
    text_put(&ptx, text_string(&kernel));
    void *module = NULL, *function = NULL;
    og_address address = 0;
    open_device();
    DRIVER(ModuleLoadDataEx, &module, ptx.bytes, 0, NULL, NULL);
    DRIVER(ModuleGetFunction, &function, module, p->name);
    DRIVER(MemAlloc, &address, bytes);
    DRIVER(MemcpyHtoD, address, buffer, bytes);
    uint8_t param[PROBE_PARAM_BYTES];
    for (int i = 0; i < PROBE_PARAM_BYTES; i++)
        param[i] = probe_param_byte(i);
    memcpy(param, &address, sizeof address);
    DRIVER(LaunchKernel, function, (unsigned)p->threads / PROBE_BLOCK, 1, 1, PROBE_BLOCK, 1, 1,
           (unsigned)p->shared_bytes, NULL, (void *[]){param}, NULL);
    DRIVER(MemcpyDtoH, buffer, address, bytes);
    DRIVER(MemFree, address);
    DRIVER(ModuleUnload, module);
}

static bool agree(opgen_type type, uint64_t a, uint64_t b) {
    return a == b || (isnan(og_bits_to_double(type, a)) && isnan(og_bits_to_double(type, b)));
}

static uint8_t *element(const struct probe *p, uint8_t *buffer, int column, int index) {
    const struct probe_column *facts = &p->columns.items[column];
    return buffer + cell_offset(p, column, index / facts->count) +
           index % facts->count * og_type_size(facts->type);
}

// Outputs start as the complement of what is expected, so a missing store shows.
static void fill_column(const struct probe *p, uint8_t *buffer, int column) {
    const struct probe_column *facts = &p->columns.items[column];
    for (int i = 0; i < p->threads * facts->count; i++) {
        uint64_t bits = facts->what ? ~facts->bits[i] : facts->bits[i];
        memcpy(element(p, buffer, column, i), &bits, (size_t)og_type_size(facts->type));
    }
}

static bool column_is_right(const struct probe *p, uint8_t *buffer, int column) {
    const struct probe_column *facts = &p->columns.items[column];
    for (int i = 0; facts->what && i < p->threads * facts->count; i++) {
        uint64_t got = 0;
        memcpy(&got, element(p, buffer, column, i), (size_t)og_type_size(facts->type));
        if (agree(facts->type, got, facts->bits[i]))
            continue;
        int thread = i / facts->count;
        print_error("%s on sm_%d: %s is %#" PRIx64 ", not %#" PRIx64
                    ", in thread %d, whose first input is %#" PRIx64 "\n",
                    p->name, p->arch, facts->what, got, facts->bits[i], thread,
                    p->columns.items[0].bits[thread * p->columns.items[0].count]);
        return false;
    }
    return true;
}

void probe_run(struct probe *p) {
    size_t bytes = (size_t)cell_offset(p, p->columns.count, 0);
    uint8_t *buffer = arena_alloc(p->arena, bytes, 1);
    for (int column = 0; column < p->columns.count; column++)
        fill_column(p, buffer, column);
    launch(p, buffer, bytes);
    int wrong_columns = 0;
    for (int column = 0; column < p->columns.count; column++)
        wrong_columns += !column_is_right(p, buffer, column);
    assert_int_equal(wrong_columns, 0);
}
