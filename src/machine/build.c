// The builder's core: instructions, values, variables, control and threads.
#include "machine/kernel.h"

// A typical kernel fits without its arrays being moved.
enum { USUAL_SIZE = 1024 };

#define RESERVE(k, vector, type)                                                                   \
    ((vector).items = ARENA_ARRAY((k)->arena, type, USUAL_SIZE), (vector).capacity = USUAL_SIZE)

static void start_block(struct m_kernel *k) {
    VECTOR_PUSH(k->arena, k->blocks, (struct m_block){k->code.count, k->code.count, 0});
}

static struct m_block *last_block(const struct m_kernel *k) {
    return &k->blocks.items[k->blocks.count - 1];
}

struct m_kernel *m_kernel_new(struct arena *arena, const char *name, int arch) {
    struct m_kernel *k = ARENA_NEW(arena, struct m_kernel);
    *k = (struct m_kernel){.arena = arena, .name = name, .arch = arch};
    RESERVE(k, k->code, struct m_instruction);
    RESERVE(k, k->registers, struct m_register);
    RESERVE(k, k->constants, m_value);
    k->registers.count = 1;
    m_new_label(k, "none");
    start_block(k);
    return k;
}

void m_fail(struct m_kernel *k, const char *format, ...) {
    if (k->fault)
        return;
    struct text message = {.arena = k->arena};
    va_list args;
    va_start(args, format);
    text_vprintf(&message, format, args);
    va_end(args);
    if (k->comments.count)
        text_printf(&message, ", after \"%s\"", k->comments.items[k->comments.count - 1]);
    k->fault = text_string(&message);
}

int m_instruction_count(const struct m_kernel *k) {
    return k->code.count;
}

int m_enter_zone(struct m_kernel *k, int zone) {
    int left = k->zone;
    k->zone = zone;
    return left;
}

void m_count_zones(const struct m_kernel *k, int counts[M_ZONES]) {
    for (int zone = 0; zone < M_ZONES; zone++)
        counts[zone] = 0;
    for (const struct m_instruction *at = k->code.items; at < k->code.items + k->code.count; at++)
        counts[at->zone] += m_opcodes[at->opcode].effect != M_NOTE && at->opcode != MI_PARAM;
}

// ---- Instructions

m_value m_new_register(struct m_kernel *k, opgen_type type) {
    enum m_class class = type == M_HALF_TYPE ? M_HALF : m_class_of(type);
    VECTOR_PUSH(k->arena, k->registers, (struct m_register){.class = (uint8_t) class});
    return (m_value){M_REGISTER, type, (uint64_t)k->registers.count - 1};
}

struct m_instruction *m_emit(struct m_kernel *k, enum m_opcode opcode, opgen_type type,
                             m_value guard) {
    if (m_is_constant(guard, 0))
        return NULL;
    VECTOR_PUSH(k->arena, k->code,
                (struct m_instruction){
                    .opcode = (uint8_t)opcode,
                    .type = (uint8_t)type,
                    .result_count = (uint8_t)m_opcodes[opcode].results,
                    .zone = (uint8_t)k->zone,
                    .guard = guard.kind == M_REGISTER ? (m_operand)guard.bits : 0,
                });
    last_block(k)->end = k->code.count;
    return &k->code.items[k->code.count - 1];
}

void m_add_operand(struct m_kernel *k, struct m_instruction *instruction, m_value value) {
    if (value.kind == M_REGISTER) {
        instruction->operands[instruction->operand_count++] = (m_operand)value.bits;
    } else if (value.kind == M_CONSTANT) {
        instruction->operands[instruction->operand_count++] = ~k->constants.count;
        VECTOR_PUSH(k->arena, k->constants, value);
    }
}

m_value m_compute(struct m_kernel *k, enum m_opcode opcode, opgen_type type, m_value a, m_value b,
                  m_value c) {
    m_value result = m_new_register(k, type);
    struct m_instruction *instruction = m_emit(k, opcode, type, M_ALWAYS);
    instruction->source = (uint8_t)a.type;
    k->registers.items[result.bits].computed_by = k->code.count;
    m_add_operand(k, instruction, result);
    m_add_operand(k, instruction, a);
    m_add_operand(k, instruction, b);
    m_add_operand(k, instruction, c);
    return result;
}

static void emit_bare(struct m_kernel *k, enum m_opcode opcode) {
    m_emit(k, opcode, OG_NO_TYPE, M_ALWAYS);
}

void m_comment(struct m_kernel *k, const char *comment) {
    m_add_operand(k, m_emit(k, MI_COMMENT, OG_NO_TYPE, M_ALWAYS),
                  m_u32((uint32_t)k->comments.count));
    VECTOR_PUSH(k->arena, k->comments, comment);
}

// ---- Values and variables

m_value m_bits(opgen_type type, uint64_t bits) {
    bits = type == OPGEN_BOOL ? bits != 0 : bits & og_type_mask(type);
    return (m_value){M_CONSTANT, type, bits};
}

m_value m_number(opgen_type type, double number) {
    return m_bits(type, og_bits_from_double(type, number));
}

m_value m_u32(uint32_t number) {
    return (m_value){M_CONSTANT, OPGEN_U32, number};
}

// Zero is the commonest constant, and is much shorter written as an integer.
static m_value as_moved(m_value value) {
    bool is_zero = value.kind == M_CONSTANT && !value.bits && og_type_is_float(value.type);
    return is_zero ? m_bits(m_integer_like(value.type, false), 0) : value;
}

static m_value move(struct m_kernel *k, m_value value) {
    m_value moved = as_moved(value);
    return m_retype(value.type, m_compute(k, MI_MOV, moved.type, moved, M_ALWAYS, M_ALWAYS));
}

static bool is_variable(const struct m_kernel *k, m_value value) {
    return value.kind == M_REGISTER && k->registers.items[value.bits].is_variable;
}

m_value m_in_register(struct m_kernel *k, m_value value) {
    return value.kind == M_CONSTANT ? move(k, value) : value;
}

m_value m_variable(struct m_kernel *k, m_value initial) {
    m_value variable = move(k, initial);
    k->registers.items[variable.bits].is_variable = true;
    return variable;
}

void m_assign(struct m_kernel *k, m_value variable, m_value value) {
    if (!is_variable(k, variable))
        m_fail(k, "assignment to what is no variable");
    value = as_moved(value);
    struct m_instruction *instruction = m_emit(k, MI_MOV, value.type, M_ALWAYS);
    m_add_operand(k, instruction, variable);
    m_add_operand(k, instruction, value);
}

m_value m_copy(struct m_kernel *k, m_value value) {
    return is_variable(k, value) ? move(k, value) : value;
}

// ---- Control

m_label m_new_label(struct m_kernel *k, const char *purpose) {
    VECTOR_PUSH(k->arena, k->labels, (struct m_label_facts){.purpose = purpose, .block = -1});
    return (m_label){k->labels.count - 1};
}

void m_place(struct m_kernel *k, m_label label) {
    struct m_label_facts *facts = &k->labels.items[label.number];
    if (facts->block >= 0)
        m_fail(k, "the label '%s' is placed twice", facts->purpose);
    if (last_block(k)->label || last_block(k)->first < k->code.count)
        start_block(k);
    last_block(k)->label = label.number;
    facts->block = k->blocks.count - 1;
}

static void jump(struct m_kernel *k, m_label label, m_value guard, bool negated) {
    struct m_instruction *instruction = m_emit(k, MI_JUMP, OG_NO_TYPE, guard);
    if (!instruction)
        return;
    instruction->guard_is_negated = negated;
    m_add_operand(k, instruction, m_u32((uint32_t)label.number));
    start_block(k);
}

void m_jump(struct m_kernel *k, m_label label, m_value guard) {
    jump(k, label, guard, false);
}

void m_jump_unless(struct m_kernel *k, m_label label, m_value condition) {
    if (condition.kind == M_REGISTER)
        jump(k, label, condition, true);
    else if (m_is_constant(condition, 0))
        jump(k, label, M_ALWAYS, false);
}

void m_no_unroll(struct m_kernel *k) {
    emit_bare(k, MI_NO_UNROLL);
}

// ---- Threads

m_value m_special(struct m_kernel *k, enum m_special special) {
    static const enum m_opcode opcodes[] = {[M_THREAD_ID] = MI_THREAD_ID,
                                            [M_BLOCK_SIZE] = MI_BLOCK_SIZE,
                                            [M_BLOCK_ID] = MI_BLOCK_ID,
                                            [M_GRID_SIZE] = MI_GRID_SIZE};
    return m_compute(k, opcodes[special], OPGEN_U32, M_ALWAYS, M_ALWAYS, M_ALWAYS);
}

m_value m_shuffle(struct m_kernel *k, enum m_shuffle mode, m_value value, m_value lane) {
    if (value.kind == M_CONSTANT)
        return value;
    if (value.type == OPGEN_BOOL)
        return m_cast(k, OPGEN_BOOL, m_shuffle(k, mode, m_cast(k, OPGEN_U32, value), lane));
    if (m_class_of(value.type) == M_WORD)
        return m_compute(k, mode == M_BUTTERFLY ? MI_SHUFFLE_BUTTERFLY : MI_SHUFFLE_FROM_LANE,
                         value.type, value, lane, M_ALWAYS);
    m_value low = m_compute(k, MI_LOW_WORD, OPGEN_U32, value, M_ALWAYS, M_ALWAYS);
    m_value high = m_compute(k, MI_HIGH_WORD, OPGEN_U32, value, M_ALWAYS, M_ALWAYS);
    low = m_shuffle(k, mode, low, lane);
    high = m_shuffle(k, mode, high, lane);
    return m_compute(k, MI_JOIN_WORDS, value.type, low, high, M_ALWAYS);
}

m_value m_ballot(struct m_kernel *k, m_value condition) {
    return m_compute(k, MI_BALLOT, OPGEN_U32, m_in_register(k, condition), M_ALWAYS, M_ALWAYS);
}

m_value m_population_count(struct m_kernel *k, m_value word) {
    return m_compute(k, MI_POPULATION, OPGEN_U32, word, M_ALWAYS, M_ALWAYS);
}

m_value m_match(struct m_kernel *k, m_value value) {
    m_value peers = m_new_register(k, OPGEN_U32);
    value = m_in_register(k, value);
    struct m_instruction *instruction = m_emit(k, MI_MATCH, value.type, M_ALWAYS);
    m_add_operand(k, instruction, peers);
    m_add_operand(k, instruction, value);
    return peers;
}

void m_warp_barrier(struct m_kernel *k) {
    emit_bare(k, MI_WARP_BARRIER);
}

void m_barrier(struct m_kernel *k) {
    emit_bare(k, MI_BARRIER);
}

m_value m_barrier_any(struct m_kernel *k, m_value condition) {
    return m_compute(k, MI_BARRIER_ANY, OPGEN_BOOL, m_in_register(k, condition), M_ALWAYS,
                     M_ALWAYS);
}

void m_release_next_kernel(struct m_kernel *k, m_value guard) {
    if (m_arch_has(k->arch, MI_RELEASE_KERNEL))
        m_emit(k, MI_RELEASE_KERNEL, OG_NO_TYPE, guard);
}

void m_await_previous_kernel(struct m_kernel *k) {
    if (m_arch_has(k->arch, MI_AWAIT_KERNEL))
        emit_bare(k, MI_AWAIT_KERNEL);
}
