// Arithmetic on a whole warp: each operation is one loop over 32 lanes, which compilers vectorise.
//
// A value of 32 bits or fewer lies in a lane of 32, and its reader drops the bits above it. A value
// of 64 bits takes two rows. A predicate is one word, with a bit for each lane.
#ifndef OPGEN_SIM_LANES_H
#define OPGEN_SIM_LANES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { LANES = 32 };
#define ALL_LANES UINT32_MAX

struct row {
    uint32_t lanes[LANES];
};

#define FOR_EACH_LANE(lane, mask)                                                                  \
    for (uint32_t rest_ = (mask), lane; rest_ && (lane = (uint32_t)__builtin_ctz(rest_), true);    \
         rest_ &= rest_ - 1)

// Floats follow the integers, and pairs of floats come last.
// clang-format off
#define SIM_TYPES(X)                                                                               \
    X(none, 0) X(pred, 1)                                                                          \
    X(b8, 8) X(u8, 8) X(s8, 8) X(b16, 16) X(u16, 16) X(s16, 16)                                    \
    X(b32, 32) X(u32, 32) X(s32, 32) X(b64, 64) X(u64, 64) X(s64, 64)                              \
    X(f16, 16) X(bf16, 16) X(f32, 32) X(f64, 64)                                                   \
    X(f16x2, 32) X(bf16x2, 32) X(e4m3x2, 16) X(e5m2x2, 16)
// clang-format on

enum type {
#define X(name, bits) TYPE_##name,
    SIM_TYPES(X)
#undef X
        TYPE_COUNT
};

static inline int type_bits(enum type type) {
    static const uint8_t widths[] = {
#define X(name, bits) bits,
        SIM_TYPES(X)
#undef X
    };
    return widths[type];
}

static inline bool type_is_signed(enum type type) {
    return type == TYPE_s8 || type == TYPE_s16 || type == TYPE_s32 || type == TYPE_s64;
}

static inline bool type_is_float(enum type type) {
    return type >= TYPE_f16;
}

enum rounding { ROUND_NEAREST, ROUND_ZERO, ROUND_DOWN, ROUND_UP };

static inline uint32_t f32_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float bits_f32(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint64_t f64_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double bits_f64(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// What .ftz does to inputs and results.
static inline float flush(float value) {
    uint32_t bits = f32_bits(value);
    return bits_f32(bits & 0x7f800000 ? bits : bits & 0x80000000);
}

// The one NaN that a GPU's f32 arithmetic gives.
static inline float canonical(float value) {
    return bits_f32(value == value ? f32_bits(value) : 0x7fffffff);
}

// The low bits of `bits` as a value of `type`, in 64 bits.
static inline uint64_t extend(uint64_t bits, enum type type) {
    int spare = 64 - type_bits(type);
    return type_is_signed(type) ? (uint64_t)((int64_t)(bits << spare) >> spare)
                                : bits << spare >> spare;
}

// `out` may be one of the inputs.
typedef void lane_function(void *out, const void *a, const void *b, const void *c, const void *d);

struct operation {
    // The instruction with _ for each dot. In its type, i stands for s or u, and x for any letter.
    const char *name;
    lane_function *function;
    uint8_t types[5]; // of the result and the inputs
};

// Each ends with a row of zeros.
extern const struct operation sim_integer_operations[], sim_float_operations[], sim_conversions[];

// Copies the lanes of `mask`, from a value of `bits`.
void sim_blend(void *out, const void *in, int bits, uint32_t mask);

struct conversion {
    enum type to, from; // each of one element
    enum rounding rounding;
    bool integral, ftz, sat, satfinite;
};

// Any cvt of one element. For an x2 type, that is one of its halves.
uint64_t sim_convert(const struct conversion *conversion, uint64_t bits);

// ---- For the tables of operations, whose rows are X(name, result, a, b, c, d, expression)

// A second copy of each function uses AVX2 and FMA. The loader chooses between them before
// ThreadSanitizer is ready, so such a build has one.
#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12 && !defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define VECTORISED
#endif

#define READ_none(name, row) (void)row
#define READ_pred(name, row) bool name = (row##_mask >> i & 1) != 0
#define READ_u16(name, row) uint32_t name = ((const uint32_t *)row)[i] & 0xffff
#define READ_s16(name, row) int32_t name = (int32_t)(((const uint32_t *)row)[i] << 16) >> 16
#define READ_u32(name, row) uint32_t name = ((const uint32_t *)row)[i]
#define READ_s32(name, row) int32_t name = ((const int32_t *)row)[i]
#define READ_u64(name, row) uint64_t name = ((const uint64_t *)row)[i]
#define READ_s64(name, row) int64_t name = ((const int64_t *)row)[i]
#define READ_f32(name, row) float name = ((const float *)row)[i]
#define READ_f64(name, row) double name = ((const double *)row)[i]

#define WRITE_pred(value) truth |= (uint32_t)(value) << i
#define WRITE_u16(value) ((uint32_t *)out)[i] = (uint32_t)(value)
#define WRITE_s16 WRITE_u16
#define WRITE_u32 WRITE_u16
#define WRITE_s32 WRITE_u16
#define WRITE_u64(value) ((uint64_t *)out)[i] = (uint64_t)(value)
#define WRITE_s64 WRITE_u64
#define WRITE_f32(value) ((float *)out)[i] = canonical((float)(value))
#define WRITE_f64(value) ((double *)out)[i] = (double)(value)

#define DEFINE_OPERATION(name, R, A, B, C, D, ...)                                                 \
    VECTORISED static void name(void *out, const void *in_a, const void *in_b, const void *in_c,   \
                                const void *in_d) {                                                \
        uint32_t truth = 0, in_c_mask = *(const uint32_t *)in_c;                                   \
        (void)in_c_mask;                                                                           \
        _Pragma("omp simd reduction(| : truth)") for (uint32_t i = 0; i < LANES; i++) {            \
            READ_##A(a, in_a);                                                                     \
            READ_##B(b, in_b);                                                                     \
            READ_##C(c, in_c);                                                                     \
            READ_##D(d, in_d);                                                                     \
            WRITE_##R((__VA_ARGS__));                                                              \
        }                                                                                          \
        if (TYPE_##R == TYPE_pred)                                                                 \
            *(uint32_t *)out = truth;                                                              \
    }

#define LIST_OPERATION(name, R, A, B, C, D, ...)                                                   \
    {#name, name, {TYPE_##R, TYPE_##A, TYPE_##B, TYPE_##C, TYPE_##D}},

#define UNARY(X, name, R, A, ...) X(name, R, A, none, none, none, __VA_ARGS__)
#define BINARY(X, name, R, A, ...) X(name, R, A, A, none, none, __VA_ARGS__)

#endif
