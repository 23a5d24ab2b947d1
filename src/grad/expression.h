// Writes a graph's values in the op language.
#ifndef OPGEN_GRAD_EXPRESSION_H
#define OPGEN_GRAD_EXPRESSION_H

#include "ir/ir.h"

struct writer {
    struct text *out;
    const struct og_signature *signature;
    const char *const *names; // by id: of the values that have one
    int named;                // how many names have been made up
};

// `value` by its name if it has one, and else as write_definition() does.
void write_value(const struct writer *w, const struct ir_value *value);
void write_definition(const struct writer *w, const struct ir_value *value);
// A literal that gives these bits in a context of that type.
void write_literal(const struct writer *w, opgen_type type, uint64_t bits);
bool is_param_name(const struct og_signature *signature, const char *name);

#endif
