// Small kernels that carry their own inputs and the results that they must give. Every thread has
// one cell in each column of the kernel's single buffer.
#ifndef OPGEN_TESTS_MACHINE_PROBE_H
#define OPGEN_TESTS_MACHINE_PROBE_H

#include "check/random.h"
#include "machine/module.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { PROBE_BLOCK = 128, PROBE_CELL = 16, PROBE_PARAM_BYTES = 64 };

struct probe_column {
    const char *what; // NULL for an input
    opgen_type type;
    int count;            // elements in a cell
    const uint64_t *bits; // `count` for each thread
};

struct probe {
    struct arena *arena;
    const char *name;
    struct m_kernel *k;
    int arch, threads, shared_bytes;
    bool skip_allocation;
    m_value thread, buffer, cell; // the index in the grid, and the addresses in column 0
    VECTOR(struct probe_column) columns;
};

// The kernel's parameter is the buffer's address, followed by these bytes.
static inline uint8_t probe_param_byte(int offset) {
    return (uint8_t)(offset * 37 + 5);
}

// `threads` is a multiple of PROBE_BLOCK.
struct probe *probe_new(struct arena *arena, const char *name, int arch, int threads);
// Room for `count` values a thread.
uint64_t *probe_values(const struct probe *p, int count);
// Adds a column, and gives this thread's cell of it. With `what`, the kernel must leave `bits`
// there.
struct m_address probe_column(struct probe *p, const char *what, opgen_type type, int count,
                              const uint64_t *bits);
m_value probe_input(struct probe *p, opgen_type type, const uint64_t *bits);
void probe_expect(struct probe *p, const char *what, m_value value, const uint64_t *bits);

// Finishes, verifies and prints the kernel. Returns the PTX version that it needs.
int probe_print(struct probe *p, struct text *out);
// Runs it on OPGEN_DEVICE and compares bit for bit, except that any NaN equals any other.
void probe_run(struct probe *p);

// ---- The probes

struct probe *operators_probe(struct arena *arena, int arch, opgen_type type); // of a wide type
struct probe *divisors_probe(struct arena *arena, int arch, opgen_type type);  // of a wide type
struct probe *casts_probe(struct arena *arena, int arch, opgen_type type);     // from a wide type
struct probe *format_probe(struct arena *arena, int arch, opgen_type format);
struct probe *vectors_probe(struct arena *arena, int arch, opgen_type type);
struct probe *threads_probe(struct arena *arena, int arch);
struct probe *program_probe(struct arena *arena, int arch, uint64_t seed);

// `count` values of a type: first EDGE_COUNT edge cases, then ones that are hard to round.
enum { EDGE_COUNT = 32 };
uint64_t *hard_values(struct arena *arena, opgen_type type, int count);

#endif
