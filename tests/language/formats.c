// The conversions between element types, against each format's definition.
#include "harness.h"

#include <math.h>

static const struct format {
    opgen_type type;
    int fraction, bias;
    bool saturates;
    uint64_t largest;
    double largest_value;
} formats[] = {
    {OPGEN_F16, 10, 15, false, 0x7bff, 65504},
    {OPGEN_BF16, 7, 127, false, 0x7f7f, 0x1.fep127},
    {OPGEN_E4M3, 3, 7, true, 0x7e, 448},
    {OPGEN_E5M2, 2, 15, true, 0x7b, 57344},
};

static double defined_value(const struct format *format, uint64_t bits) {
    int exponent = (int)(bits >> format->fraction);
    double fraction = ldexp((double)(bits % (1U << format->fraction)), -format->fraction);
    return exponent ? ldexp(1 + fraction, exponent - format->bias)
                    : ldexp(fraction, 1 - format->bias);
}

static void assert_rounds(opgen_type type, double value, uint64_t bits) {
    assert_int_equal(og_bits_from_double(type, value), bits);
    assert_int_equal(og_bits_from_double(type, -value), bits | og_type_top_bit(type));
}

static void every_small_float_and_every_tie(void **state) {
    (void)state;
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        for (uint64_t bits = 0; bits <= format->largest; bits++) {
            double value = defined_value(format, bits);
            double tie = (value + defined_value(format, bits + 1)) / 2;
            uint64_t next = bits == format->largest && format->saturates ? bits : bits + 1;
            assert_true(og_bits_to_double(format->type, bits) == value);
            assert_rounds(format->type, value, bits);
            assert_rounds(format->type, nextafter(tie, 0), bits);
            assert_rounds(format->type, tie, bits % 2 ? next : bits);
            assert_rounds(format->type, nextafter(tie, INFINITY), next);
        }
    }
}

static void the_ends_of_the_small_floats(void **state) {
    (void)state;
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        opgen_type type = format->type;
        assert_true(og_bits_to_double(type, format->largest) == format->largest_value);
        assert_rounds(type, 1e300, format->largest + !format->saturates);
        assert_rounds(type, INFINITY, format->largest + !format->saturates);
        assert_rounds(type, 0x1p-1074, 0);
        assert_true(isnan(og_bits_to_double(type, og_bits_from_double(type, NAN))));
    }
    assert_true(og_bits_to_double(OPGEN_E5M2, 0xfc) == -INFINITY);
    assert_true(og_bits_to_double(OPGEN_F16, 0x7c00) == INFINITY);
    assert_true(isnan(og_bits_to_double(OPGEN_F16, 0x7c01)));
}

static void floats_truncate_and_saturate_as_integers(void **state) {
    (void)state;
    static const struct {
        opgen_type type;
        double value;
        uint64_t bits;
    } cases[] = {
        {OPGEN_I8, -1.9, 0xff},
        {OPGEN_I8, 127.9, 0x7f},
        {OPGEN_I8, -1e9, 0x80},
        {OPGEN_U8, -1, 0},
        {OPGEN_U8, 256, 0xff},
        {OPGEN_I32, NAN, 0},
        {OPGEN_I64, 0x1p63, INT64_MAX},
        {OPGEN_I64, -INFINITY, UINT64_C(1) << 63},
        {OPGEN_U64, 0x1p64, UINT64_MAX},
        {OPGEN_U64, 0x1p63, UINT64_C(1) << 63},
        {OPGEN_BOOL, NAN, 1},
        {OPGEN_BOOL, -0.0, 0},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(og_bits_from_double(cases[i].type, cases[i].value), cases[i].bits);
}

// Each is just above a tie, by less than a double can tell.
static void wide_integers_round_once(void **state) {
    (void)state;
    uint64_t top = UINT64_C(1) << 62;
    assert_int_equal(og_bits_convert(OPGEN_I64, OPGEN_F32, top + (top >> 24) + 1), 0x5e800001);
    assert_int_equal(og_bits_convert(OPGEN_I64, OPGEN_F32, -(top + (top >> 24) + 1)), 0xde800001);
    assert_int_equal(og_bits_convert(OPGEN_U64, OPGEN_BF16, top + (top >> 8) + 1), 0x5e81);
    assert_int_equal(og_bits_convert(OPGEN_U64, OPGEN_BF16, top + (top >> 8)), 0x5e80);
}

static void names_lead_back_to_their_types(void **state) {
    (void)state;
    for (int type = OPGEN_F16; type < OG_TYPE_END; type++)
        assert_int_equal(og_type_named(og_type_name((opgen_type)type)), type);
    assert_int_equal(og_type_named("?"), OG_NO_TYPE);
    assert_int_equal(og_type_size((opgen_type)99), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_small_float_and_every_tie),
        cmocka_unit_test(the_ends_of_the_small_floats),
        cmocka_unit_test(floats_truncate_and_saturate_as_integers),
        cmocka_unit_test(wide_integers_round_once),
        cmocka_unit_test(names_lead_back_to_their_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
