// Finishes built kernels and prints them as PTX.
#ifndef OPGEN_MACHINE_MODULE_H
#define OPGEN_MACHINE_MODULE_H

#include "machine/build.h"

// The lowest PTX version (70 for 7.0) that has the target, or 0 if opgen does not know it.
int m_arch_version(int arch);

struct m_summary {
    int instructions;
    const struct m_kernel *allocated; // the kernel itself, or a copy that shares its registers
    int zones[M_ZONES];               // the instructions of each, in that
    // The most 32-bit registers that are live at once, with the predicates that the hardware has no
    // room for, and without what ptxas reads from the constant bank: parameters at fixed offsets.
    int pressure;
    int ptx_version; // the lowest that has the target and every instruction
};

// Ends the kernel, removes dead code, and, with `allocate`, shares registers.
struct m_summary m_finish(struct m_kernel *k, bool allocate);
// NULL if the kernel is well formed, else what is wrong.
const char *m_verify(const struct m_kernel *k);

// `.version`, `.target`, `.address_size`, and the declaration of the dynamic shared memory.
void m_print_header(struct text *out, int arch, int ptx_version);
// An initialised `.visible .global .b8` array.
void m_print_bytes(struct text *out, const char *name, const char *bytes, size_t length);
// From a line that starts with `.visible .entry NAME(` to the first line that starts with `}`. With
// the header, that is a whole module.
void m_print_kernel(struct text *out, const struct m_kernel *k, int param_bytes, int max_registers);

#endif
