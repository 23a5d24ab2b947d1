// Casts, and the elements of narrow types as they lie in 32-bit words. Every conversion rounds
// once.
#include "machine/kernel.h"

static m_value convert(struct m_kernel *k, enum m_opcode opcode, opgen_type target, m_value a) {
    return m_compute(k, opcode, target, a, M_ALWAYS, M_ALWAYS);
}

static m_value is_nan(struct m_kernel *k, m_value a) {
    return m_ne(k, a, a);
}

m_value m_permute(struct m_kernel *k, m_value a, m_value b, uint32_t selector) {
    return m_compute(k, MI_PERMUTE, OPGEN_U32, m_retype(OPGEN_U32, a), m_retype(OPGEN_U32, b),
                     m_u32(selector));
}

// ---- Widening

static m_value widen_f16(struct m_kernel *k, m_value word, int place) {
    return convert(k, MI_FROM_F16, OPGEN_F32, place ? m_shr(k, word, m_u32(16)) : word);
}

static m_value widen_fp8(struct m_kernel *k, opgen_type type, m_value word, int place) {
    m_value pair = convert(k, place < 2 ? MI_LOW_HALF : MI_HIGH_HALF, M_HALF_TYPE, word);
    pair = convert(k, type == OPGEN_E4M3 ? MI_FROM_E4M3_PAIR : MI_FROM_E5M2_PAIR, OPGEN_U32, pair);
    return widen_f16(k, pair, place % 2);
}

m_value m_widen(struct m_kernel *k, opgen_type type, m_value word, int place) {
    uint32_t byte = (uint32_t)(place * og_type_size(type));
    opgen_type wide = og_type_wide(type);
    word = m_retype(OPGEN_U32, word);
    if (word.kind == M_CONSTANT)
        return m_bits(wide,
                      og_bits_convert(type, wide, word.bits >> 8 * byte & og_type_mask(type)));
    switch (type) {
    case OPGEN_F16:
        return widen_f16(k, word, place);
    case OPGEN_BF16:
        return m_retype(wide,
                        place ? m_and(k, word, m_u32(0xffff0000)) : m_shl(k, word, m_u32(16)));
    case OPGEN_I8:
        return m_retype(wide, m_permute(k, word, m_u32(0), 0x8880 | byte * 0x1111));
    case OPGEN_U8:
        return m_retype(wide, m_permute(k, word, m_u32(0), 0x4440 | byte));
    case OPGEN_BOOL:
        return m_ne(k, m_and(k, word, m_u32(0xffU << 8 * byte)), m_u32(0));
    default:
        return widen_fp8(k, type, word, place);
    }
}

// ---- Narrowing

// For targets without the instruction: the bf16 is the upper half of the result.
static m_value round_to_bf16(struct m_kernel *k, m_value a) {
    m_value bits = m_retype(OPGEN_U32, a);
    m_value odd = m_and(k, m_shr(k, bits, m_u32(16)), m_u32(1));
    m_value rounded = m_add(k, m_add(k, bits, odd), m_u32(0x7fff));
    return m_select(k, is_nan(k, a), m_u32(0x7fffffff), rounded);
}

static m_value narrow_16_bits(struct m_kernel *k, opgen_type type, int count,
                              const m_value *values) {
    enum m_opcode opcode = type == OPGEN_F16 ? MI_TO_F16_PAIR : MI_TO_BF16_PAIR;
    m_value high = count > 1 ? values[1] : m_bits(OPGEN_F32, 0);
    if (m_arch_has(k->arch, opcode))
        return m_compute(k, opcode, OPGEN_U32, high, values[0], M_ALWAYS);
    if (type == OPGEN_BF16) {
        m_value low = round_to_bf16(k, values[0]);
        return m_permute(k, low, round_to_bf16(k, high), 0x7632);
    }
    m_value low = convert(k, MI_TO_F16, OPGEN_U32, values[0]);
    return count > 1 ? m_permute(k, low, convert(k, MI_TO_F16, OPGEN_U32, high), 0x5410) : low;
}

static m_value narrow_fp8(struct m_kernel *k, opgen_type type, int count, const m_value *values) {
    enum m_opcode opcode = type == OPGEN_E4M3 ? MI_TO_E4M3_PAIR : MI_TO_E5M2_PAIR;
    m_value second = count > 1 ? values[1] : m_bits(OPGEN_F32, 0);
    m_value low = m_compute(k, opcode, M_HALF_TYPE, second, values[0], M_ALWAYS);
    m_value high =
        count > 2 ? m_compute(k, opcode, M_HALF_TYPE, values[3], values[2], M_ALWAYS) : low;
    return m_compute(k, MI_JOIN_HALVES, OPGEN_U32, low, high, M_ALWAYS);
}

static m_value narrow_bytes(struct m_kernel *k, int count, const m_value *values) {
    if (count == 1)
        return m_cast(k, OPGEN_U32, values[0]);
    m_value low = narrow_bytes(k, count / 2, values);
    m_value high = narrow_bytes(k, count / 2, values + count / 2);
    return m_permute(k, low, high, count == 2 ? 0x0040 : 0x5410);
}

// The word, if every value is a constant; else M_NOTHING.
static m_value narrow_constants(opgen_type type, int count, const m_value *values) {
    uint64_t word = 0;
    for (int i = 0; i < count; i++) {
        if (values[i].kind != M_CONSTANT)
            return M_ALWAYS;
        word |= og_bits_convert(values[i].type, type, values[i].bits) << 8 * og_type_size(type) * i;
    }
    return m_bits(OPGEN_U32, word);
}

m_value m_narrow(struct m_kernel *k, opgen_type type, int count, const m_value *values) {
    m_value word = narrow_constants(type, count, values);
    if (word.kind == M_CONSTANT)
        return word;
    if (!og_type_is_float(type))
        return narrow_bytes(k, count, values);
    return og_type_size(type) == 2 ? narrow_16_bits(k, type, count, values)
                                   : narrow_fp8(k, type, count, values);
}

// ---- Casts

// An f32 that rounds to `target` as `a` itself would. Rounding towards zero, with the lowest bit
// set if anything was dropped, leaves the second rounding all that it needs to know.
static m_value f32_on_the_way_to(struct m_kernel *k, opgen_type target, m_value a) {
    bool from_float = og_type_is_float(a.type);
    // An integer that f32 cannot hold exactly is beyond the range of every narrow type but bf16.
    if (a.type == OPGEN_F32 || (!from_float && target != OPGEN_BF16))
        return m_cast(k, OPGEN_F32, a);
    m_value down = convert(k, MI_CONVERT_DOWN, OPGEN_F32, a);
    m_value back = convert(k, from_float ? MI_CONVERT : MI_TRUNC, a.type, down);
    m_value inexact = m_cast(k, OPGEN_U32, m_ne(k, back, a));
    return m_retype(OPGEN_F32, m_or(k, m_retype(OPGEN_U32, down), inexact));
}

static m_value cast_to_narrow(struct m_kernel *k, opgen_type target, m_value a) {
    if (og_type_is_float(target)) {
        a = f32_on_the_way_to(k, target, a);
        return m_widen(k, target, m_narrow(k, target, 1, &a), 0);
    }
    m_value whole = m_cast(k, OPGEN_I32, a);
    if (!og_type_is_float(a.type))
        return m_widen(k, target, whole, 0);
    int lowest = og_type_is_signed(target) ? INT8_MIN : 0;
    whole = m_max(k, whole, m_number(OPGEN_I32, lowest));
    return m_min(k, whole, m_number(OPGEN_I32, lowest + UINT8_MAX));
}

// cvt saturates, but gives 0 for NaN only where both types have 32 bits.
static m_value float_to_integer(struct m_kernel *k, opgen_type target, m_value a) {
    m_value whole = convert(k, MI_TRUNC, target, a);
    if (m_class_of(a.type) == M_WORD && m_class_of(target) == M_WORD)
        return whole;
    return m_select(k, is_nan(k, a), m_bits(target, 0), whole);
}

static m_value integer_to_integer(struct m_kernel *k, opgen_type target, m_value a) {
    if (m_class_of(a.type) == m_class_of(target))
        return m_retype(target, m_copy(k, a));
    if (m_class_of(target) == M_WORD)
        return m_retype(target, convert(k, MI_CONVERT, OPGEN_U32, m_retype(OPGEN_U64, a)));
    opgen_type extended = og_type_is_signed(a.type) ? OPGEN_I64 : OPGEN_U64;
    return m_retype(target, convert(k, MI_CONVERT, extended, a));
}

m_value m_cast(struct m_kernel *k, opgen_type target, m_value a) {
    opgen_type wide = og_type_wide(target);
    if (a.type == target)
        return m_copy(k, a);
    if (a.kind == M_CONSTANT)
        return m_bits(wide, og_evaluate(OG_CAST, a.type, target, (uint64_t[3]){a.bits}));
    if (target == OPGEN_BOOL)
        return m_ne(k, a, m_bits(a.type, 0));
    if (a.type == OPGEN_BOOL)
        return m_select(k, a, m_number(wide, 1), m_bits(wide, 0));
    if (target != wide)
        return cast_to_narrow(k, target, a);
    if (!og_type_is_float(target))
        return og_type_is_float(a.type) ? float_to_integer(k, target, a)
                                        : integer_to_integer(k, target, a);
    return convert(k, a.type == OPGEN_F32 ? MI_CONVERT : MI_CONVERT_NEAREST, target, a);
}

m_value m_bitcast(struct m_kernel *k, opgen_type target, m_value a) {
    if (og_type_size(target) != og_type_size(a.type) || target != og_type_wide(target))
        m_fail(k, "bitcast from %s to %s", og_type_name(a.type), og_type_name(target));
    return m_retype(target, m_copy(k, a));
}
