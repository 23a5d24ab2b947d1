// Computes a value once within a run of code that has a single entry. Templates ask for fields of
// the parameter and for addresses wherever they need them, and ptxas would share those too: doing
// it here shortens the text, and lets the pressure count what stays live.
#include "machine/passes.h"

// A later instruction takes the slot of an earlier one with the same hash, which only loses a
// match.
enum { SLOT_BITS = 10 };

struct sharing {
    struct m_kernel *k;
    m_operand *replacement; // by register
    int *written;           // by register: the last instruction to write it
    int entry;              // the first instruction of the run
    int slots[1 << SLOT_BITS];
};

static bool is_shareable(const struct m_kernel *k, const struct m_instruction *instruction) {
    return m_opcodes[instruction->opcode].effect == M_PURE && instruction->opcode != MI_MOV &&
           !k->registers.items[instruction->operands[0]].is_variable;
}

static uint64_t content(const struct m_kernel *k, m_operand operand) {
    return m_is_register(operand) ? (uint64_t)operand : m_constant_at(k, operand).bits;
}

static int *slot_of(struct sharing *s, const struct m_instruction *instruction) {
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = instruction->opcode * golden_ratio;
    for (int j = 1; j < instruction->operand_count; j++)
        hash = (hash + content(s->k, instruction->operands[j])) * golden_ratio;
    return &s->slots[hash >> (64 - SLOT_BITS)];
}

static bool gives_the_same(const struct sharing *s, int earlier, const struct m_instruction *b) {
    const struct m_instruction *a = &s->k->code.items[earlier];
    if (earlier < s->entry || a->opcode != b->opcode || a->type != b->type ||
        a->source != b->source)
        return false;
    for (int j = 1; j < b->operand_count; j++) {
        m_operand x = a->operands[j], y = b->operands[j];
        if (m_is_register(x) ? x != y || s->written[x] > earlier
                             : m_is_register(y) || content(s->k, x) != content(s->k, y))
            return false;
    }
    return true;
}

static void share(struct sharing *s, int index) {
    struct m_instruction *instruction = &s->k->code.items[index];
    m_rename_reads(instruction, s->replacement);
    for (int j = 0; j < instruction->result_count; j++)
        s->written[instruction->operands[j]] = index;
    if (!is_shareable(s->k, instruction))
        return;
    int *slot = slot_of(s, instruction);
    if (*slot && gives_the_same(s, *slot - 1, instruction))
        s->replacement[instruction->operands[0]] = s->k->code.items[*slot - 1].operands[0];
    else
        *slot = index + 1;
}

void m_share_values(struct m_kernel *k) {
    struct sharing s = {.k = k,
                        .replacement = ARENA_ARRAY(k->arena, m_operand, k->registers.count),
                        .written = ARENA_ARRAY(k->arena, int, k->registers.count)};
    for (const struct m_block *block = k->blocks.items; block < k->blocks.items + k->blocks.count;
         block++) {
        if (block->label)
            s.entry = block->first;
        for (int i = block->first; i < block->end; i++)
            share(&s, i);
    }
}
