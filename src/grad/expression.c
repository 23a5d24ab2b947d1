// Writes values as expressions. The text checks back into the same graph: no literal is left
// without a type at hand, and parentheses keep the order of every operation.
#include "grad/writer.h"

#include "ir/graph.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// From the loosest. The rarer operators are one level, and take parentheses around each other.
enum binding { CHOICE, RARE, SUM, PRODUCT, PREFIX, PRIMARY };

static const struct {
    const char *symbol;
    enum binding binding;
} SYMBOLS[OG_OPERATOR_COUNT] = {
    [OG_NEG] = {"-", PREFIX},  [OG_NOT] = {"~", PREFIX},    [OG_ADD] = {"+", SUM},
    [OG_SUB] = {"-", SUM},     [OG_MUL] = {"*", PRODUCT},   [OG_DIV] = {"/", PRODUCT},
    [OG_REM] = {"%", PRODUCT}, [OG_AND] = {"&", RARE},      [OG_OR] = {"|", RARE},
    [OG_XOR] = {"^", RARE},    [OG_SHL] = {"<<", RARE},     [OG_SHR] = {">>", RARE},
    [OG_EQ] = {"==", RARE},    [OG_NE] = {"!=", RARE},      [OG_LT] = {"<", RARE},
    [OG_LE] = {"<=", RARE},    [OG_SELECT] = {"?", CHOICE},
};

bool is_param_name(const struct og_signature *signature, const char *name) {
    for (int i = 0; i < signature->param_count; i++)
        if (strcmp(signature->params[i].name, name) == 0)
            return true;
    return false;
}

// In terms of a type parameter where that is possible, so that one text may serve all its types.
static void write_type(const struct writer *w, opgen_type type) {
    for (int i = 0; i < w->signature->type_count && og_type_is_float(type); i++) {
        struct og_type_argument argument = w->signature->types[i];
        if (type == og_type_wide(argument.type) || type == argument.type) {
            text_printf(w->out, type == og_type_wide(type) ? "wide(%s)" : "%s", argument.name);
            return;
        }
    }
    text_put(w->out, og_type_name(type));
}

static const char *shortest_decimal(struct arena *arena, opgen_type type, uint64_t bits) {
    double number = og_bits_to_double(type, bits);
    if (number == 0 && signbit(number))
        return "-0.0";
    if (number == floor(number) && fabs(number) < 1e6)
        return arena_printf(arena, "%.0f", number);
    for (int digits = 1;; digits++) {
        const char *text = arena_printf(arena, "%.*g", digits, number);
        if (og_bits_from_double(type, strtod(text, NULL)) == bits)
            return text;
    }
}

void write_literal(const struct writer *w, opgen_type type, uint64_t bits) {
    double number = og_bits_to_double(type, bits);
    if (isnan(number))
        text_put(w->out, is_param_name(w->signature, "nan") ? "(0.0 / 0)" : "nan");
    else if (isinf(number))
        text_printf(w->out, "%s%s", number < 0 ? "-" : "",
                    is_param_name(w->signature, "inf") ? "(1.0 / 0)" : "inf");
    else if (og_type_is_float(type))
        text_put(w->out, shortest_decimal(w->out->arena, type, bits));
    else if (og_type_is_signed(type))
        text_printf(w->out, "%lld", (long long)og_bits_extend(type, bits));
    else
        text_printf(w->out, "%llu", (unsigned long long)bits);
}

static enum binding binding_of(const struct writer *w, const struct ir_value *value) {
    bool symbolic = !w->names[value->id] && value->kind == IR_OPERATOR && SYMBOLS[value->op].symbol;
    return symbolic ? SYMBOLS[value->op].binding : PRIMARY;
}

// Whether another operand gives a literal its type.
static bool has_typed_peer(const struct ir_value *value, int operand) {
    if (value->kind == IR_LOAD || value->kind == IR_GATHER)
        return true;
    if (value->kind != IR_OPERATOR || value->operands[operand]->type == OPGEN_BOOL)
        return false;
    int end = value->op == OG_SHL || value->op == OG_SHR ? 1 : value->operand_count;
    for (int i = value->op == OG_SELECT; i < end; i++)
        if (value->operands[i]->kind != IR_CONSTANT || i < operand)
            return true;
    return false;
}

static void write_operand(const struct writer *w, const struct ir_value *value, int i,
                          enum binding least) {
    const struct ir_value *operand = value->operands[i];
    if (operand->kind == IR_CONSTANT && has_typed_peer(value, i)) {
        write_literal(w, operand->type, operand->bits);
        return;
    }
    bool enclosed = binding_of(w, operand) < least;
    text_put(w->out, enclosed ? "(" : "");
    write_value(w, operand);
    text_put(w->out, enclosed ? ")" : "");
}

static void write_operands(const struct writer *w, const struct ir_value *value) {
    for (int i = ir_key_count(value); i < value->operand_count; i++) {
        text_put(w->out, i > ir_key_count(value) ? ", " : "");
        write_operand(w, value, i, CHOICE);
    }
}

static void write_symbolic(const struct writer *w, const struct ir_value *value) {
    enum binding binding = SYMBOLS[value->op].binding;
    if (binding == PREFIX) {
        text_put(w->out, value->type == OPGEN_BOOL ? "!" : SYMBOLS[value->op].symbol);
        write_operand(w, value, 0, PRIMARY);
        return;
    }
    write_operand(w, value, 0, binding < SUM ? binding + 1 : binding);
    for (int i = 1; i < value->operand_count; i++) {
        text_printf(w->out, " %s ", i == 1 ? SYMBOLS[value->op].symbol : ":");
        write_operand(w, value, i, binding + 1);
    }
}

static void write_call(const struct writer *w, const struct ir_value *value) {
    if (og_operator_takes_format(value->op)) {
        text_printf(w->out, "%s(%s, ", og_operator_name(value->op),
                    og_type_name((opgen_type)value->operands[0]->bits));
        write_value(w, value->operands[1]);
        text_put(w->out, ")");
        return;
    }
    if (value->op == OG_BITCAST) {
        text_printf(w->out, "bitcast(%s, ", og_type_name(value->target));
    } else if (value->origin == IR_FROM_DETACH) {
        text_put(w->out, "detach(");
    } else if (value->op == OG_CAST) {
        write_type(w, value->target);
        text_put(w->out, "(");
    } else {
        text_printf(w->out, "%s(", og_operator_name(value->op));
    }
    write_operands(w, value);
    text_put(w->out, ")");
}

static void write_axes(const struct writer *w, const char *opening, const struct ir_value *value) {
    for (int i = 0; i < value->list.count; i++)
        text_printf(w->out, "%s%s", i ? ", " : opening,
                    w->signature->axes[value->list.axes[i]].name);
    for (int i = 0; i < value->into.count; i++) {
        text_printf(w->out, "%s%s", i ? ", " : " into ",
                    w->signature->axes[value->into.axes[i]].name);
        if (ir_key_count(value)) {
            text_put(w->out, " = ");
            write_operand(w, value, i, CHOICE);
        }
    }
    text_put(w->out, ")");
}

static void write_read(const struct writer *w, const struct ir_value *value) {
    text_put(w->out, value->kind == IR_GATHER ? w->names[ir_gathered(value)->id]
                                              : w->signature->params[value->param].name);
    for (int i = 0; i < value->list.count; i++) {
        text_printf(w->out, "%s%s = ", i ? ", " : "[",
                    w->signature->axes[value->list.axes[i]].name);
        write_operand(w, value, i, CHOICE);
    }
    text_put(w->out, value->operand_count ? "]" : "");
}

void write_reduction(const struct writer *w, const struct ir_value *value, const char *name) {
    text_printf(w->out, "%s(", name);
    write_operands(w, value);
    write_axes(w, ir_preposition(value), value);
}

void write_definition(const struct writer *w, const struct ir_value *value) {
    switch (value->kind) {
    case IR_CONSTANT:
        write_type(w, value->type);
        text_put(w->out, "(");
        write_literal(w, value->type, value->bits);
        text_put(w->out, ")");
        break;
    case IR_SIZE:
    case IR_INDEX:
        write_axes(w, value->kind == IR_SIZE ? "size(" : "index(", value);
        break;
    case IR_OPERATOR:
        (SYMBOLS[value->op].symbol ? write_symbolic : write_call)(w, value);
        break;
    default:
        write_read(w, value);
    }
}

void write_value(const struct writer *w, const struct ir_value *value) {
    if (w->names[value->id])
        text_put(w->out, w->names[value->id]);
    else
        write_definition(w, value);
}
