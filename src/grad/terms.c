// Multiplying terms, and adding them into polynomials.
#include "grad/algebra.h"

#include <math.h>
#include <stdlib.h>

struct term term_number(opgen_type type, double number) {
    return (struct term){.type = type, .coefficient = number};
}

// Terms are many and short, so none is left to grow.
static struct term with_room(struct arena *arena, opgen_type type, double number, int factors) {
    struct term term = term_number(type, number);
    term.factors.items = ARENA_ARRAY(arena, struct factor, factors);
    term.factors.capacity = factors;
    return term;
}

struct term term_power(struct arena *arena, struct ir_value *value, int power) {
    struct term term = with_room(arena, value->type, 1, 1);
    if (power)
        VECTOR_PUSH(arena, term.factors, (struct factor){value, power});
    return term;
}

bool term_is_moderate(struct term term) {
    return fabs(term.coefficient) >= 0x1p-20 && fabs(term.coefficient) <= 0x1p20;
}

struct term term_of(struct arena *arena, struct ir_value *value) {
    struct term number = term_number(value->type, og_bits_to_double(value->type, value->bits));
    return value->kind == IR_CONSTANT && term_is_moderate(number) ? number
                                                                  : term_power(arena, value, 1);
}

struct term term_guard(struct arena *arena, opgen_type type, struct ir_value *condition,
                       bool holds) {
    for (; ir_is_operator(condition, OG_NOT); holds = !holds)
        condition = condition->operands[0];
    struct term guard = term_power(arena, condition, holds ? 1 : -1);
    guard.type = type;
    return guard;
}

struct term term_scaled(struct term term, double number) {
    term.coefficient *= number;
    return term;
}

// a * b^sign
static struct term merge(struct arena *arena, struct term a, struct term b, int sign) {
    double number = sign > 0 ? a.coefficient * b.coefficient : a.coefficient / b.coefficient;
    struct term product = with_room(arena, a.type, number, a.factors.count + b.factors.count);
    product.over = a.over | b.over;
    for (int i = 0, j = 0; i < a.factors.count || j < b.factors.count;) {
        int order = i == a.factors.count ? 1
                    : j == b.factors.count
                        ? -1
                        : a.factors.items[i].value->id - b.factors.items[j].value->id;
        struct factor factor = order <= 0 ? a.factors.items[i++] : (struct factor){0};
        if (order >= 0) {
            factor.value = b.factors.items[j].value;
            factor.power += sign * b.factors.items[j++].power;
        }
        if (is_guard(factor) && factor.power == 0) // it is both true and false
            return term_number(a.type, 0);
        if (is_guard(factor))
            factor.power /= abs(factor.power);
        if (factor.power)
            VECTOR_PUSH(arena, product.factors, factor);
    }
    return product;
}

struct term term_times(struct arena *arena, struct term a, struct term b) {
    return merge(arena, a, b, 1);
}

struct term term_divided(struct arena *arena, struct term a, struct term divisor) {
    return merge(arena, a, divisor, -1);
}

struct term term_without(struct arena *arena, struct term term, const struct ir_value *value) {
    struct term rest = with_room(arena, term.type, term.coefficient, term.factors.count);
    rest.over = term.over;
    for (int i = 0; i < term.factors.count; i++)
        if (term.factors.items[i].value != value)
            VECTOR_PUSH(arena, rest.factors, term.factors.items[i]);
    return rest;
}

int term_power_of(struct term term, const struct ir_value *value) {
    for (int i = 0; i < term.factors.count; i++)
        if (term.factors.items[i].value == value)
            return term.factors.items[i].power;
    return 0;
}

int term_degree(struct term term) {
    int degree = 0;
    for (int i = 0; i < term.factors.count; i++)
        degree += is_guard(term.factors.items[i]) ? 0 : abs(term.factors.items[i].power);
    return degree;
}

og_axis_set term_axes(struct term term) {
    og_axis_set axes = 0;
    for (int i = 0; i < term.factors.count; i++)
        axes |= term.factors.items[i].value->axes;
    return axes;
}

int term_compare(struct term a, struct term b) {
    int order = a.over != b.over ? (int)a.over - (int)b.over : a.factors.count - b.factors.count;
    for (int i = 0; !order && i < a.factors.count; i++) {
        struct factor x = a.factors.items[i], y = b.factors.items[i];
        order = x.value != y.value ? x.value->id - y.value->id : x.power - y.power;
    }
    return order;
}

void polynomial_add(struct arena *arena, polynomial *sum, struct term term) {
    polynomial result = {ARENA_ARRAY(arena, struct term, sum->count + 1), 0, sum->count + 1};
    int i = 0;
    while (i < sum->count && term_compare(sum->items[i], term) < 0)
        VECTOR_PUSH(arena, result, sum->items[i++]);
    if (i < sum->count && term_compare(sum->items[i], term) == 0)
        term.coefficient += sum->items[i++].coefficient;
    if (term.coefficient != 0)
        VECTOR_PUSH(arena, result, term);
    while (i < sum->count)
        VECTOR_PUSH(arena, result, sum->items[i++]);
    *sum = result;
}

polynomial polynomial_copy(struct arena *arena, polynomial terms) {
    polynomial copy = {0};
    for (int i = 0; i < terms.count; i++)
        VECTOR_PUSH(arena, copy, terms.items[i]);
    return copy;
}
