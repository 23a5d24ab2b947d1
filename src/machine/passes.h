// The passes that m_finish runs. Private to this folder and its tests.
#ifndef OPGEN_MACHINE_PASSES_H
#define OPGEN_MACHINE_PASSES_H

#include "machine/kernel.h"

// Instruction i reads at the position 2i and writes at 2i + 1.
static inline int m_read_position(int instruction) {
    return 2 * instruction;
}

static inline int m_write_position(int instruction) {
    return 2 * instruction + 1;
}

// The first and last position at which a register is written or live. `end` is 0 if there is none.
struct m_interval {
    int start, end;
};

struct m_liveness {
    struct m_interval *intervals; // by register
    int pressure;
};

// Makes the instruction read `replacement[r]` for each register r that has one.
static inline void m_rename_reads(struct m_instruction *instruction, const m_operand *replacement) {
    if (replacement[instruction->guard])
        instruction->guard = replacement[instruction->guard];
    for (int j = instruction->result_count; j < instruction->operand_count; j++)
        if (m_is_register(instruction->operands[j]) && replacement[instruction->operands[j]])
            instruction->operands[j] = replacement[instruction->operands[j]];
}

// The blocks that may run after this one; returns how many.
int m_successors(const struct m_kernel *k, int block, int successors[2]);
void m_remove_unreachable(struct m_kernel *k);
// Drops jumps to where control would go anyway, and finds which labels are still used.
void m_remove_idle_jumps(struct m_kernel *k);
// Closes the gaps that removed instructions left.
void m_compact(struct m_kernel *k);

// Makes the readers of a repeated computation read the first one, which leaves the repeat dead.
void m_share_values(struct m_kernel *k);

// Removes every instruction that nothing with an effect depends on, and measures what is left.
struct m_liveness m_analyse_liveness(struct m_kernel *k);

// Makes an instruction write a variable itself, in place of a value that is only assigned to it.
void m_merge_assignments(struct m_kernel *k);
// Reads a variable itself in place of its copy, if it keeps its value while the copy is live.
void m_merge_copies(struct m_kernel *k, const struct m_interval *intervals);

// Numbers the registers. With `share`, those whose intervals are apart may get the same number.
void m_allocate(struct m_kernel *k, const struct m_interval *intervals, bool share);

#endif
