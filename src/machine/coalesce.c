// Removes most of the moves that the builder makes to keep values apart from variables.
#include "machine/passes.h"

static bool is_register_move(const struct m_instruction *instruction) {
    return instruction->opcode == MI_MOV && m_is_register(instruction->operands[1]);
}

// ---- add t, v, 1; mov v, t  becomes  add v, v, 1

static int *count_mentions(const struct m_kernel *k) {
    int *mentions = ARENA_ARRAY(k->arena, int, k->registers.count);
    for (int i = 0; i < k->code.count; i++) {
        const struct m_instruction *instruction = &k->code.items[i];
        mentions[instruction->guard]++;
        for (int j = 0; j < instruction->operand_count; j++)
            if (m_is_register(instruction->operands[j]))
                mentions[instruction->operands[j]]++;
    }
    return mentions;
}

struct assignments {
    struct m_kernel *k;
    const int *mentions;
    int *written, *touched; // by register: 1 + the last instruction to write, and to mention it
};

// The move must be the value's only reader, with no mention of the variable since the value's
// write.
static bool merge_assignment(struct assignments *a, const struct m_block *block, int index) {
    struct m_instruction *code = a->k->code.items;
    m_operand variable = code[index].operands[0], value = code[index].operands[1];
    int writer = a->written[value] - 1;
    if (a->mentions[value] != 2 || writer < block->first || a->touched[variable] - 1 > writer ||
        code[writer].result_count != 1)
        return false;
    code[writer].operands[0] = variable;
    a->written[variable] = a->touched[variable] = writer + 1;
    code[index] = (struct m_instruction){.opcode = MI_NONE};
    return true;
}

static void note_mentions(struct assignments *a, int index) {
    const struct m_instruction *instruction = &a->k->code.items[index];
    a->touched[instruction->guard] = index + 1;
    for (int j = 0; j < instruction->operand_count; j++)
        if (m_is_register(instruction->operands[j]))
            a->touched[instruction->operands[j]] = index + 1;
    for (int j = 0; j < instruction->result_count; j++)
        a->written[instruction->operands[j]] = instruction->guard ? 0 : index + 1;
}

void m_merge_assignments(struct m_kernel *k) {
    struct assignments a = {k, count_mentions(k), ARENA_ARRAY(k->arena, int, k->registers.count),
                            ARENA_ARRAY(k->arena, int, k->registers.count)};
    for (const struct m_block *block = k->blocks.items; block < k->blocks.items + k->blocks.count;
         block++) {
        for (int i = block->first; i < block->end; i++) {
            const struct m_instruction *instruction = &k->code.items[i];
            bool assigns = is_register_move(instruction) &&
                           k->registers.items[instruction->operands[0]].is_variable;
            if (!assigns || !merge_assignment(&a, block, i))
                note_mentions(&a, i);
        }
    }
}

// ---- mov t, v; add u, t, 1  becomes  add u, v, 1

// Whatever runs while a copy is live lies within its interval, so no other write can matter.
void m_merge_copies(struct m_kernel *k, const struct m_interval *intervals) {
    m_operand *original = ARENA_ARRAY(k->arena, m_operand, k->registers.count);
    int *next_write = ARENA_ARRAY(k->arena, int, k->registers.count);
    for (int i = k->code.count; i-- > 0;) {
        const struct m_instruction *instruction = &k->code.items[i];
        if (instruction->opcode == MI_NONE)
            continue;
        for (int j = 0; j < instruction->result_count; j++)
            next_write[instruction->operands[j]] = m_write_position(i);
        if (!is_register_move(instruction))
            continue;
        m_operand copy = instruction->operands[0], variable = instruction->operands[1];
        if (!k->registers.items[copy].is_variable && intervals[copy].start == m_write_position(i) &&
            (!next_write[variable] || next_write[variable] > intervals[copy].end))
            original[copy] = variable;
    }
    for (int i = 0; i < k->code.count; i++)
        m_rename_reads(&k->code.items[i], original);
}
