// Probes of operators, casts and vectors, and the values that they are tried on.
#include "probe.h"

#include <float.h>
#include <math.h>

// ---- Values

static uint64_t edge_value(opgen_type type, int index) {
    static const double floats[EDGE_COUNT / 2] = {
        0,      1,      2,       0.5,      2.5,     3,         127.75,   255.5,
        0x1p31, 0x1p63, FLT_MAX, 0x1p-149, DBL_MAX, 0x1p-1074, INFINITY, NAN};
    static const uint64_t integers[EDGE_COUNT / 2] = {
        0,  1,  2,   3,   7,          31,         32,          33,
        63, 64, 128, 256, 0x7fffffff, 0x80000000, 0x100000001, INT64_MAX};
    bool negated = index % 2;
    if (type == OPGEN_BOOL)
        return negated;
    if (og_type_is_float(type))
        return og_bits_from_double(type, negated ? -floats[index / 2] : floats[index / 2]);
    return (negated ? ~integers[index / 2] : integers[index / 2]) & og_type_mask(type);
}

// Has few significant bits, give or take the last: often on or right beside a tie of a narrower
// type.
static uint64_t near_tie(opgen_type type, struct random *random) {
    static const int widths[] = {4, 5, 9, 12, 25, 54};
    int width = RANDOM_PICK(random, widths);
    uint64_t digits = random_bits(random) >> (64 - width) | UINT64_C(1) << (width - 1) | 1;
    uint64_t nudge = random_bits(random) % 3 - 1, place = random_bits(random);
    bool negated = random_bits(random) % 2;
    if (!og_type_is_float(type)) {
        uint64_t bits = (digits << place % (uint64_t)(65 - width)) + nudge;
        return (negated ? -bits : bits) & og_type_mask(type);
    }
    int exponent = place % 4 ? (int)(place / 4 % 48) - 28 : (int)(place / 4 % 290) - 155;
    double value = ldexp((double)digits, exponent - width);
    return (og_bits_from_double(type, negated ? -value : value) + nudge) & og_type_mask(type);
}

uint64_t *hard_values(struct arena *arena, opgen_type type, int count) {
    uint64_t *values = ARENA_ARRAY(arena, uint64_t, count);
    struct random random = {type};
    for (int i = 0; i < count; i++)
        values[i] =
            i < EDGE_COUNT || type == OPGEN_BOOL ? edge_value(type, i) : near_tie(type, &random);
    return values;
}

// ---- Operators

static bool applies(enum og_operator op, opgen_type type) {
    switch (op) {
    case OG_CAST:
    case OG_BITCAST:
        return false;
    case OG_NOT:
    case OG_AND:
    case OG_OR:
    case OG_XOR:
        return !og_type_is_float(type);
    case OG_REM:
    case OG_SHL:
    case OG_SHR:
        return !og_type_is_float(type) && type != OPGEN_BOOL;
    case OG_NEG:
    case OG_ABS:
    case OG_ADD:
    case OG_SUB:
    case OG_MUL:
    case OG_DIV:
        return type != OPGEN_BOOL;
    case OG_MUL_HIGH:
    case OG_LEADING_ZEROS:
        return type == OPGEN_U32 || type == OPGEN_U64;
    default:
        return op < OG_COPYSIGN || (op <= OG_TRUNC && og_type_is_float(type));
    }
}

static uint64_t evaluate(enum og_operator op, opgen_type type, const uint64_t operands[3]) {
    __extension__ typedef unsigned __int128 product;
    static double (*const libm[OG_OPERATOR_COUNT])(double) = {[OG_SQRT] = sqrt,
                                                              [OG_FLOOR] = floor,
                                                              [OG_CEIL] = ceil,
                                                              [OG_ROUND] = rint,
                                                              [OG_TRUNC] = trunc};
    int width = 8 * og_type_size(type);
    double x = og_bits_to_double(type, operands[0]), y = og_bits_to_double(type, operands[1]),
           z = og_bits_to_double(type, operands[2]);
    if (libm[op])
        return og_bits_from_double(type, libm[op](x));
    if (op == OG_FMA)
        return og_bits_from_double(type,
                                   width == 32 ? fmaf((float)x, (float)y, (float)z) : fma(x, y, z));
    if (op == OG_MUL_HIGH)
        return (uint64_t)((product)operands[0] * operands[1] >> width);
    if (op == OG_LEADING_ZEROS)
        return (uint64_t)(operands[0] ? __builtin_clzll(operands[0]) - 64 + width : width);
    return og_evaluate(op, type, OG_NO_TYPE, operands);
}

// A value in the kernel, and what it is in each thread.
struct operand {
    m_value value;
    const uint64_t *bits;
};

static struct operand input(struct probe *p, opgen_type type, int period) {
    uint64_t *bits = probe_values(p, 1);
    for (int t = 0; t < p->threads; t++)
        bits[t] = edge_value(type, (t / period + t * (period == 3)) % EDGE_COUNT);
    return (struct operand){probe_input(p, type, bits), bits};
}

static uint64_t bits_in(struct operand operand, int thread) {
    return operand.bits ? operand.bits[thread] : operand.value.bits;
}

static void expect_operator(struct probe *p, enum og_operator op, struct operand a,
                            struct operand b, struct operand c) {
    int arity = og_operator_arity(op);
    uint64_t *expected = probe_values(p, 1);
    for (int t = 0; t < p->threads; t++)
        expected[t] = evaluate(op, op == OG_SELECT ? b.value.type : a.value.type,
                               (uint64_t[]){bits_in(a, t), bits_in(b, t), bits_in(c, t)});
    m_value result =
        m_apply(p->k, op, a.value, arity > 1 ? b.value : M_ALWAYS, arity > 2 ? c.value : M_ALWAYS);
    probe_expect(p, og_operator_name(op), result, expected);
}

static void expect_mad(struct probe *p, struct operand a, struct operand b, struct operand c) {
    uint64_t *expected = probe_values(p, 1);
    for (int t = 0; t < p->threads; t++)
        expected[t] = (og_bits_extend(a.value.type, bits_in(a, t)) *
                           og_bits_extend(a.value.type, bits_in(b, t)) +
                       bits_in(c, t)) &
                      og_type_mask(c.value.type);
    probe_expect(p, "mad", m_mad(p->k, a.value, b.value, c.value), expected);
}

// The constants are the ones that fold.
static void expect_mads(struct probe *p, struct operand a, struct operand b, struct operand c) {
    expect_mad(p, a, b, c);
    expect_mad(p, a, b, (struct operand){m_bits(c.value.type, 0), NULL});
    for (int number = -1; number <= 1; number++) {
        struct operand constant = {m_bits(a.value.type, (uint64_t)number), NULL};
        expect_mad(p, constant, b, c);
        expect_mad(p, constant, constant, c);
    }
}

struct probe *operators_probe(struct arena *arena, int arch, opgen_type type) {
    const char *name = arena_printf(arena, "operators_%s", og_type_name(type));
    struct probe *p = probe_new(arena, name, arch, EDGE_COUNT * EDGE_COUNT);
    struct operand a = input(p, type, 1), b = input(p, type, EDGE_COUNT), c = input(p, type, 3);
    struct operand condition = input(p, OPGEN_BOOL, 5);
    for (enum og_operator op = 0; op < OG_OPERATOR_COUNT; op++) {
        if (!applies(op, type))
            continue;
        struct operand first = op == OG_SELECT ? condition : a;
        expect_operator(p, op, first, b, c);
        for (int i = 0; i < 3; i++) { // 0, -1 or -0, and 1
            struct operand constant = {m_bits(first.value.type, edge_value(first.value.type, i)),
                                       NULL};
            expect_operator(p, op, constant, b, c);
            if (og_operator_arity(op) > 1)
                expect_operator(p, op, first,
                                (struct operand){m_bits(type, edge_value(type, i)), NULL}, c);
        }
    }
    if (applies(OG_REM, type)) {
        expect_mads(p, a, b, c);
        expect_mads(p, a, b, input(p, OPGEN_U64, 3));
    }
    return p;
}

// Each constant divisor is tried on the edge values, and beside its own multiples.
struct probe *divisors_probe(struct arena *arena, int arch, opgen_type type) {
    const char *name = arena_printf(arena, "divisors_%s", og_type_name(type));
    struct probe *p = probe_new(arena, name, arch, PROBE_BLOCK);
    const uint64_t *divisors = hard_values(arena, type, 2 * EDGE_COUNT);
    struct random random = {1};
    for (int i = 0; i < 2 * EDGE_COUNT; i++) {
        uint64_t *bits = hard_values(arena, type, p->threads);
        for (int t = EDGE_COUNT; t < p->threads && applies(OG_REM, type); t++) {
            uint64_t any = t % 2 ? random_bits(&random) : edge_value(type, t / 4);
            uint64_t rest = evaluate(OG_REM, type, (uint64_t[3]){any, divisors[i]});
            bits[t] = (any - rest + (uint64_t)t % 3 - 1) & og_type_mask(type);
        }
        struct operand a = {probe_input(p, type, bits), bits},
                       b = {m_bits(type, divisors[i]), NULL};
        for (enum og_operator op = OG_DIV; op <= OG_REM && applies(op, type); op++)
            expect_operator(p, op, a, b, b);
    }
    return p;
}

// ---- Casts

static void expect_codes(struct probe *p, opgen_type format, m_value a, const uint64_t *values) {
    uint64_t *expected = probe_values(p, 1);
    for (int t = 0; t < p->threads; t++) {
        expected[t] = og_evaluate(OG_BITS, a.type, OG_NO_TYPE, (uint64_t[3]){format, values[t]});
        if (format == OG_E2M1 && isnan(og_bits_to_double(a.type, values[t])))
            expected[t] |= og_type_top_bit(format);
    }
    m_value code = m_apply(p->k, OG_BITS, m_u32(format), a, M_ALWAYS);
    if (format == OG_E2M1) // where a NaN may have either sign
        code = m_select(p->k, m_ne(p->k, a, a), m_or(p->k, code, m_u32(8)), code);
    probe_expect(p, arena_printf(p->arena, "bits(%s)", og_type_name(format)), code, expected);
}

struct probe *casts_probe(struct arena *arena, int arch, opgen_type type) {
    struct probe *p = probe_new(arena, arena_printf(arena, "casts_%s", og_type_name(type)), arch,
                                32 * PROBE_BLOCK);
    const uint64_t *values = hard_values(arena, type, p->threads);
    m_value a = probe_input(p, type, values);
    for (opgen_type target = OPGEN_F16; (int)target < OG_TYPE_END; target++) {
        uint64_t *expected = probe_values(p, 1);
        for (int t = 0; t < p->threads; t++)
            expected[t] = og_evaluate(OG_CAST, type, target, (uint64_t[3]){values[t]});
        probe_expect(p, og_type_name(target), m_cast(p->k, target, a), expected);
    }
    for (opgen_type format = OPGEN_F16; (int)format < OG_FORMAT_END; format++)
        if (og_type_is_narrow_float(format) && type != OPGEN_BOOL)
            expect_codes(p, format, a, values);
    return p;
}

// Each code is decoded with stray bits above it. Its value is encoded again, and so are the tie
// with the next code and the two f32 beside that tie. A 16-bit format gets a sample.
struct probe *format_probe(struct arena *arena, int arch, opgen_type format) {
    struct probe *p = probe_new(arena, arena_printf(arena, "format_%s", og_type_name(format)), arch,
                                8 * PROBE_BLOCK);
    uint64_t *codes = probe_values(p, 1), *decoded = probe_values(p, 1);
    uint64_t *numbers = probe_values(p, 1);
    for (int t = 0; t < p->threads; t++) {
        codes[t] = (uint32_t)(t / 4) * 0x9e3779b1U;
        double value = og_bits_to_double(format, codes[t]);
        double tie = (value + og_bits_to_double(format, codes[t] + 1)) / 2;
        decoded[t] = og_bits_from_double(OPGEN_F32, value);
        numbers[t] = t % 4 ? (uint32_t)(og_bits_from_double(OPGEN_F32, tie) + (uint64_t)t % 4 - 2)
                           : decoded[t];
    }
    m_value code = probe_input(p, OPGEN_I32, codes);
    probe_expect(p, "from_bits", m_apply(p->k, OG_FROM_BITS, m_u32(format), code, M_ALWAYS),
                 decoded);
    expect_codes(p, format, probe_input(p, OPGEN_F32, numbers), numbers);
    return p;
}

// ---- Vectors

static uint64_t widened(opgen_type type, uint64_t bits) {
    return og_bits_convert(type, og_type_wide(type), bits);
}

static void expect_elements(struct probe *p, const char *what, const struct m_vector *vector,
                            const uint64_t *bits) {
    for (int i = 0; i < vector->count; i++) {
        uint64_t *expected = probe_values(p, 1);
        for (int t = 0; t < p->threads; t++)
            expected[t] = widened(vector->type, bits[t * vector->count + i]);
        probe_expect(p, what, m_unpack(p->k, vector, i), expected);
    }
}

static uint64_t *stored_values(struct probe *p, opgen_type type, int count) {
    uint64_t *bits = probe_values(p, count);
    struct random random = {(uint64_t)count};
    for (int i = 0; i < p->threads * count; i++)
        bits[i] = (i < 2 * EDGE_COUNT ? edge_value(type, i / 2) : random_bits(&random)) &
                  og_type_mask(type);
    return bits;
}

// Every third thread keeps the initial element.
static void expect_guarded_load(struct probe *p, opgen_type type, int count) {
    const uint64_t initial = UINT64_C(0xc0a1c0a1c0a1c0a1) & og_type_mask(type);
    uint64_t *bits = stored_values(p, type, count), *expected = probe_values(p, count);
    for (int i = 0; i < p->threads * count; i++)
        expected[i] = i / count % 3 ? bits[i] : initial;
    m_value guard = m_cast(p->k, OPGEN_BOOL, m_apply(p->k, OG_REM, p->thread, m_u32(3), M_ALWAYS));
    struct m_vector vector = m_vector_variable(p->k, type, count, initial);
    m_load_vector(p->k, &vector, probe_column(p, NULL, type, count, bits), guard);
    expect_elements(p, "a loaded element", &vector, expected);
}

static void expect_packing(struct probe *p, opgen_type type, int count) {
    opgen_type wide = og_type_wide(type);
    uint64_t *bits = hard_values(p->arena, wide, p->threads * count);
    uint64_t *expected = probe_values(p, count), *repeated = probe_values(p, count);
    m_value values[PROBE_CELL];
    for (int i = 0; i < count; i++) {
        values[i] = probe_input(p, wide, bits + i * p->threads);
        for (int t = 0; t < p->threads; t++) {
            expected[t * count + i] = og_bits_convert(wide, type, bits[i * p->threads + t]);
            repeated[t * count + i] = expected[t * count];
        }
    }
    struct m_vector vector = m_pack(p->k, type, count, values);
    m_store_vector(p->k, &vector, probe_column(p, "a packed element", type, count, expected),
                   M_ALWAYS);
    struct m_vector single = m_pack(p->k, type, 1, values);
    vector = m_vector_variable(p->k, type, count, 0);
    m_vector_fill(p->k, &vector, &single);
    m_store_vector(p->k, &vector, probe_column(p, "a filled element", type, count, repeated),
                   M_ALWAYS);
    if (count == 1) {
        expect_elements(p, "a lone packed element", &single, expected);
        expect_elements(p, "a lone filled element", &vector, expected);
    }
}

static uint64_t param_field(opgen_type type, int offset) {
    uint64_t bits = 0;
    for (int i = og_type_size(type); i-- > 0;)
        bits = bits << 8 | probe_param_byte(offset + i);
    return widened(type, bits);
}

static void expect_params(struct probe *p, opgen_type type) {
    int size = og_type_size(type);
    uint64_t *fixed = probe_values(p, 1), *indexed = probe_values(p, 1);
    for (int t = 0; t < p->threads; t++) {
        fixed[t] = param_field(type, 24);
        indexed[t] = param_field(type, 16 + t % 4 * size);
    }
    m_value index = m_mul(p->k, m_and(p->k, p->thread, m_u32(3)), m_u32((uint32_t)size));
    probe_expect(p, "a parameter", m_param(p->k, type, 16, m_u32(8)), fixed);
    probe_expect(p, "an indexed parameter", m_param(p->k, type, 16, index), indexed);
}

struct probe *vectors_probe(struct arena *arena, int arch, opgen_type type) {
    struct probe *p = probe_new(arena, arena_printf(arena, "packs_%s", og_type_name(type)), arch,
                                4 * PROBE_BLOCK);
    for (int count = 1; count * og_type_size(type) <= PROBE_CELL; count *= 2) {
        expect_guarded_load(p, type, count);
        expect_packing(p, type, count);
    }
    expect_params(p, type);
    return p;
}
