// Folds the language's operators, or lowers them to instructions with the same meaning.
#include "machine/kernel.h"

#include <float.h>
#include <math.h> // for macros alone

// The opcode of each operator, for the families of types where it is a single one.
static const struct {
    uint8_t on_floats, on_integers, on_bools;
} plain_opcodes[OG_OPERATOR_COUNT] = {
    [OG_NEG] = {MI_NEG, MI_NEG, MI_NONE},
    [OG_NOT] = {MI_NONE, MI_NOT, MI_NOT},
    [OG_ABS] = {MI_ABS, MI_ABS, MI_NONE},
    [OG_ADD] = {MI_FLOAT_ADD, MI_ADD, MI_NONE},
    [OG_SUB] = {MI_FLOAT_SUB, MI_SUB, MI_NONE},
    [OG_MUL] = {MI_FLOAT_MUL, MI_MUL_LOW, MI_NONE},
    [OG_DIV] = {.on_floats = MI_FLOAT_DIV},
    [OG_MIN] = {MI_MIN_NAN, MI_MIN, MI_AND},
    [OG_MAX] = {MI_MAX_NAN, MI_MAX, MI_OR},
    [OG_AND] = {MI_NONE, MI_AND, MI_AND},
    [OG_OR] = {MI_NONE, MI_OR, MI_OR},
    [OG_XOR] = {MI_NONE, MI_XOR, MI_XOR},
    [OG_SHL] = {MI_NONE, MI_SHL, MI_NONE},
    [OG_SHR] = {MI_NONE, MI_SHR, MI_NONE},
    [OG_EQ] = {MI_EQ, MI_EQ, MI_NONE},
    [OG_NE] = {MI_FLOAT_NE, MI_NE, MI_XOR},
    [OG_LT] = {MI_LT, MI_LT, MI_NONE},
    [OG_LE] = {MI_LE, MI_LE, MI_NONE},
    [OG_COPYSIGN] = {.on_floats = MI_COPYSIGN},
    [OG_FMA] = {.on_floats = MI_FMA},
    [OG_SQRT] = {.on_floats = MI_SQRT},
    [OG_FLOOR] = {.on_floats = MI_FLOOR},
    [OG_CEIL] = {.on_floats = MI_CEIL},
    [OG_ROUND] = {.on_floats = MI_ROUND},
    [OG_TRUNC] = {.on_floats = MI_TRUNC},
    [OG_APPROX_EXP2] = {.on_floats = MI_APPROX_EXP2},
    [OG_APPROX_LOG2] = {.on_floats = MI_APPROX_LOG2},
    [OG_APPROX_RCP] = {.on_floats = MI_APPROX_RCP},
    [OG_APPROX_RSQRT] = {.on_floats = MI_APPROX_RSQRT},
    [OG_MUL_HIGH] = {.on_integers = MI_MUL_HIGH},
    [OG_LEADING_ZEROS] = {.on_integers = MI_LEADING_ZEROS},
};

static m_value plain(struct m_kernel *k, enum og_operator op, m_value a, m_value b, m_value c) {
    enum m_opcode opcode = og_type_is_float(a.type) ? plain_opcodes[op].on_floats
                           : a.type == OPGEN_BOOL   ? plain_opcodes[op].on_bools
                                                    : plain_opcodes[op].on_integers;
    if (opcode == MI_NONE)
        m_fail(k, "no instruction for %s of %s", og_operator_name(op), og_type_name(a.type));
    return m_compute(k, opcode, og_operator_result(op, a.type), a, b, c);
}

static bool is_same(m_value a, m_value b) {
    return a.kind == b.kind && a.bits == b.bits;
}

// `value` as an operand beside one of `type`. Integers of one width may differ in signedness.
static m_value matching(struct m_kernel *k, opgen_type type, m_value value) {
    if (value.type == type || value.kind == M_NOTHING)
        return value;
    if (og_type_is_float(type) || og_type_is_float(value.type) ||
        m_class_of(type) != m_class_of(value.type))
        m_fail(k, "operands of %s and %s", og_type_name(type), og_type_name(value.type));
    return m_retype(type, value);
}

m_value m_either_is_nan(struct m_kernel *k, m_value a, m_value b) {
    return m_compute(k, MI_EITHER_NAN, OPGEN_BOOL, a, b, M_ALWAYS);
}

// ---- Floats

static m_value float_extreme(struct m_kernel *k, enum og_operator op, m_value a, m_value b) {
    if (a.type == OPGEN_F32 && m_arch_has(k->arch, MI_MIN_NAN))
        return plain(k, op, a, b, M_ALWAYS);
    m_value number = m_compute(k, op == OG_MIN ? MI_MIN : MI_MAX, a.type, a, b, M_ALWAYS);
    m_value unordered = m_either_is_nan(k, a, b);
    return m_select(k, unordered, m_number(a.type, NAN), number);
}

static bool is_power_of_two(m_value a) {
    int fraction = (a.type == OPGEN_F32 ? FLT_MANT_DIG : DBL_MANT_DIG) - 1;
    double value = og_bits_to_double(a.type, a.bits);
    return a.kind == M_CONSTANT && a.bits % (UINT64_C(1) << fraction) == 0 && isfinite(value) &&
           value != 0;
}

static m_value float_quotient(struct m_kernel *k, m_value a, m_value b) {
    m_value one = m_number(a.type, 1);
    if (is_power_of_two(b))
        return m_mul(k, a, m_div(k, one, b));
    if (is_same(a, one))
        return m_compute(k, MI_RCP, a.type, b, M_ALWAYS, M_ALWAYS);
    return plain(k, OG_DIV, a, b, M_ALWAYS);
}

static m_value lower_float(struct m_kernel *k, enum og_operator op, m_value a, m_value b,
                           m_value c) {
    if (op == OG_MIN || op == OG_MAX)
        return float_extreme(k, op, a, b);
    if (op == OG_COPYSIGN) // PTX takes the sign first
        return plain(k, op, b, a, c);
    return op == OG_DIV ? float_quotient(k, a, b) : plain(k, op, a, b, c);
}

// ---- Integers and bools

// What `a op b` is without an instruction, for a constant b; or M_NOTHING.
static m_value identity(enum og_operator op, m_value a, m_value b) {
    bool zero = b.bits == 0, one = b.bits == 1, full = is_same(b, m_bits(b.type, UINT64_MAX));
    switch (op) {
    case OG_ADD:
    case OG_SUB:
    case OG_XOR:
    case OG_SHL:
    case OG_SHR:
        return zero ? a : M_ALWAYS;
    case OG_MUL:
    case OG_DIV:
        return one ? a : zero ? b : M_ALWAYS;
    case OG_REM:
        return zero ? a : one ? m_bits(a.type, 0) : M_ALWAYS;
    case OG_AND:
        return full ? a : zero ? b : M_ALWAYS;
    case OG_OR:
        return zero ? a : full ? b : M_ALWAYS;
    default:
        return M_ALWAYS;
    }
}

static bool commutes(enum og_operator op) {
    return op == OG_ADD || op == OG_MUL || op == OG_AND || op == OG_OR || op == OG_XOR;
}

static m_value lower_integer(struct m_kernel *k, enum og_operator op, m_value a, m_value b) {
    switch (op) {
    case OG_DIV:
    case OG_REM:
        return m_divide(k, op, a, b);
    case OG_NEG:
        return m_retype(a.type, plain(k, op, m_retype(m_integer_like(a.type, true), a), b, b));
    case OG_ABS:
        return og_type_is_signed(a.type) ? plain(k, op, a, b, b) : m_copy(k, a);
    case OG_LEADING_ZEROS: {
        m_value count = m_new_register(k, OPGEN_U32);
        struct m_instruction *instruction = m_emit(k, MI_LEADING_ZEROS, a.type, M_ALWAYS);
        m_add_operand(k, instruction, count);
        m_add_operand(k, instruction, a);
        return m_cast(k, a.type, count);
    }
    default:
        return plain(k, op, a, b, M_ALWAYS);
    }
}

static m_value lower_bool(struct m_kernel *k, enum og_operator op, m_value a, m_value b) {
    switch (op) {
    case OG_EQ:
        return m_unary(k, OG_NOT, m_xor(k, a, b));
    case OG_LT:
        return m_and(k, m_unary(k, OG_NOT, a), b);
    case OG_LE:
        return m_or(k, m_unary(k, OG_NOT, a), b);
    default:
        a = m_in_register(k, a);
        return plain(k, op, a, m_in_register(k, b), M_ALWAYS);
    }
}

// PTX takes a u32 count and clamps it to the width. A negative count becomes a large one.
static m_value shift_count(struct m_kernel *k, m_value count) {
    if (m_class_of(count.type) == M_WORD)
        return m_retype(OPGEN_U32, count);
    return m_cast(k, OPGEN_U32, m_min(k, m_retype(OPGEN_U64, count), m_bits(OPGEN_U64, 64)));
}

// ---- Any type

static m_value choose(struct m_kernel *k, m_value condition, m_value a, m_value b) {
    if (condition.kind != M_REGISTER)
        return m_copy(k, m_is_constant(condition, 0) ? b : a);
    if (is_same(a, b))
        return m_copy(k, a);
    if (a.type != OPGEN_BOOL)
        return m_compute(k, MI_SELECT, a.type, a, b, condition);
    m_value chosen = m_and(k, condition, a);
    return m_or(k, chosen, m_and(k, m_unary(k, OG_NOT, condition), b));
}

m_value m_apply(struct m_kernel *k, enum og_operator op, m_value a, m_value b, m_value c) {
    if (op == OG_SELECT)
        return choose(k, a, b, matching(k, b.type, c));
    if (og_operator_takes_format(op))
        return (op == OG_BITS ? m_encode : m_decode)(k, (opgen_type)a.bits, b);
    // A guard that is left out is true, so guards combine like any bools.
    if (op == OG_AND && (a.kind == M_NOTHING || b.kind == M_NOTHING))
        return m_copy(k, a.kind == M_NOTHING ? b : a);
    b = op == OG_SHL || op == OG_SHR ? shift_count(k, b) : matching(k, a.type, b);
    c = matching(k, a.type, c);
    if (a.kind == M_CONSTANT && b.kind != M_REGISTER && (int)op < OG_FIRST_MACHINE_OPERATOR)
        return m_bits(og_operator_result(op, a.type),
                      og_evaluate(op, a.type, OG_NO_TYPE, (uint64_t[3]){a.bits, b.bits}));
    if (og_type_is_float(a.type))
        return lower_float(k, op, a, b, c);
    if (a.kind == M_CONSTANT && commutes(op))
        return m_apply(k, op, b, a, c);
    m_value known = b.kind == M_CONSTANT ? identity(op, a, b) : M_ALWAYS;
    if (known.kind != M_NOTHING)
        return m_copy(k, known);
    return a.type == OPGEN_BOOL ? lower_bool(k, op, a, b) : lower_integer(k, op, a, b);
}

static m_value integer_mad(struct m_kernel *k, m_value a, m_value b, m_value c) {
    bool widens = m_class_of(a.type) != m_class_of(c.type);
    if (a.kind == M_CONSTANT && b.kind == M_REGISTER)
        return integer_mad(k, b, a, c);
    if (b.kind == M_CONSTANT && (a.kind == M_CONSTANT || b.bits <= 1)) {
        m_value factor = m_cast(k, c.type, a);
        return m_add(k, c, m_mul(k, factor, m_cast(k, c.type, b)));
    }
    if (m_is_constant(c, 0))
        return m_compute(k, widens ? MI_MUL_WIDE : MI_MUL_LOW, c.type, a, b, M_ALWAYS);
    if (!widens)
        return m_compute(k, MI_MAD_LOW, c.type, a, b, c);
    // ptxas makes one instruction of these two, but three of mad.wide.
    m_value product = m_compute(k, MI_MUL_WIDE, c.type, a, b, M_ALWAYS);
    k->registers.items[product.bits].is_free = true;
    return m_add(k, c, product);
}

m_value m_mad(struct m_kernel *k, m_value a, m_value b, m_value c) {
    if (og_type_is_float(c.type))
        return m_apply(k, OG_FMA, a, b, c);
    return integer_mad(k, a, matching(k, a.type, b), c);
}
