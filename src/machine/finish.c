// The passes, in order.
#include "machine/module.h"
#include "machine/passes.h"

#include <string.h>

static struct m_summary summarise(const struct m_kernel *k, int pressure) {
    struct m_summary summary = {.pressure = pressure, .ptx_version = m_arch_version(k->arch)};
    for (int i = 0; i < k->code.count; i++) {
        const struct m_opcode_facts *facts = &m_opcodes[k->code.items[i].opcode];
        summary.instructions += facts->effect != M_NOTE;
        if (k->arch / 10 == facts->arch / 10 && facts->version > summary.ptx_version)
            summary.ptx_version = facts->version;
    }
    return summary;
}

static void number_registers(struct m_kernel *k, const struct m_interval *intervals, bool share) {
    m_allocate(k, intervals, share);
    m_remove_idle_jumps(k);
    m_compact(k);
}

static void *duplicate(struct arena *arena, const void *items, int count, size_t size) {
    return memcpy(arena_alloc(arena, (size_t)count, size), items, (size_t)count * size);
}

static struct m_kernel *copy_of(const struct m_kernel *k) {
    struct m_kernel *copy = duplicate(k->arena, k, 1, sizeof *k);
#define DUPLICATE(v)                                                                               \
    (copy->v.items = duplicate(k->arena, k->v.items, k->v.count, sizeof *k->v.items))
    DUPLICATE(code);
    DUPLICATE(blocks);
    DUPLICATE(registers);
    DUPLICATE(labels);
    return copy;
}

struct m_summary m_finish(struct m_kernel *k, bool allocate) {
    m_emit(k, MI_RETURN, OG_NO_TYPE, M_ALWAYS);
    k->fault = m_verify(k);
    if (k->fault)
        return summarise(k, 0);
    m_remove_unreachable(k);
    m_compact(k);
    m_merge_copies(k, m_analyse_liveness(k).intervals);
    m_remove_idle_jumps(k);
    m_compact(k);
    m_share_values(k);
    m_merge_assignments(k);
    struct m_liveness liveness = m_analyse_liveness(k);
    // Allocation removes moves. Counting without those always keeps a kernel's plans the same.
    struct m_kernel *allocated = allocate ? k : copy_of(k);
    if (!allocate)
        number_registers(allocated, liveness.intervals, true);
    number_registers(k, liveness.intervals, allocate);
    struct m_summary summary = summarise(k, liveness.pressure);
    summary.allocated = allocated;
    m_count_zones(allocated, summary.zones);
    return summary;
}
