// Checks each instruction against its opcode's pattern and the target, and the kernel as a whole.
#include "machine/module.h"
#include "machine/passes.h"

struct reader {
    const struct m_kernel *k;
    const struct m_instruction *instruction;
    int next;
};

static enum m_class operand_class(const struct m_kernel *k, m_operand operand) {
    return m_is_register(operand) ? k->registers.items[operand].class
                                  : m_class_of(m_constant_at(k, operand).type);
}

// The next operand, or 0 if there is none.
static m_operand take(struct reader *reader) {
    const struct m_instruction *instruction = reader->instruction;
    return reader->next < instruction->operand_count ? instruction->operands[reader->next++] : 0;
}

static bool take_class(struct reader *reader, enum m_class class) {
    m_operand operand = take(reader);
    return operand && operand_class(reader->k, operand) == class;
}

static bool take_operand(struct reader *reader, char kind) {
    const struct m_instruction *instruction = reader->instruction;
    switch (kind) {
    case 't':
        return take_class(reader, m_class_of(instruction->type));
    case 's':
        return take_class(reader, m_class_of(instruction->source));
    case 'p':
        return take_class(reader, M_PREDICATE);
    case 'h':
        return take_class(reader, M_HALF);
    case 'r':
        return take_class(reader, M_WORD);
    case 'd':
        return take_class(reader, M_DOUBLE_WORD);
    case 'v':
        for (int i = 0; i < instruction->vector; i++)
            if (!take_operand(reader, 't'))
                return false;
        return true;
    case 'a':
        return m_is_register(take(reader)) && take(reader) < 0;
    default:
        return take(reader) < 0;
    }
}

static bool fits_pattern(const struct m_kernel *k, const struct m_instruction *instruction) {
    struct reader reader = {k, instruction, 0};
    for (const char *at = m_opcodes[instruction->opcode].pattern; *at; at++)
        if (*at == '$' && !take_operand(&reader, *++at))
            return false;
    for (int j = 0; j < instruction->result_count; j++)
        if (!m_is_register(instruction->operands[j]))
            return false;
    return reader.next == instruction->operand_count;
}

static bool reads(const struct m_instruction *instruction, m_operand r) {
    for (int j = instruction->result_count; j < instruction->operand_count; j++)
        if (instruction->operands[j] == r)
            return true;
    return instruction->guard == r;
}

static const char *fault_of(const struct m_kernel *k, const struct m_instruction *instruction) {
    if (!m_arch_has(k->arch, instruction->opcode))
        return "is not on this target";
    if (!fits_pattern(k, instruction))
        return "has the wrong operands";
    if (instruction->guard && operand_class(k, instruction->guard) != M_PREDICATE)
        return "has a guard that is no predicate";
    if (instruction->opcode == MI_JUMP && m_destination(k, instruction)->block < 0)
        return "goes to a label that is never placed";
    if (k->unwritten && reads(instruction, k->unwritten))
        return "reads a register that some path leaves unwritten";
    return NULL;
}

const char *m_verify(const struct m_kernel *k) {
    if (k->fault)
        return k->fault;
    const char *comment = NULL;
    for (int i = 0; i < k->code.count; i++) {
        const struct m_instruction *instruction = &k->code.items[i];
        const char *fault = fault_of(k, instruction);
        if (fault)
            return arena_printf(k->arena, "instruction %d (%s of %s) %s%s%s%s", i,
                                m_opcodes[instruction->opcode].name,
                                og_type_name(instruction->type), fault, comment ? ", after \"" : "",
                                comment ? comment : "", comment ? "\"" : "");
        if (instruction->opcode == MI_COMMENT)
            comment = k->comments.items[m_constant_at(k, instruction->operands[0]).bits];
    }
    return NULL;
}
