// Writes parts of a derived op in the op language.
#ifndef OPGEN_GRAD_WRITER_H
#define OPGEN_GRAD_WRITER_H

#include "base/table.h"
#include "ir/ir.h"

struct writer {
    struct text *out;
    const struct og_signature *signature;
    const char **names; // by id: of the values that have one
    int named;          // how many names have been made up
};

// expression.c

// `value` by its name if it has one, and else as write_definition() does.
void write_value(const struct writer *w, const struct ir_value *value);
// Of anything but a reduction.
void write_definition(const struct writer *w, const struct ir_value *value);
void write_reduction(const struct writer *w, const struct ir_value *value, const char *name);
// A literal that gives these bits in a context of that type.
void write_literal(const struct writer *w, opgen_type type, uint64_t bits);
bool is_param_name(const struct og_signature *signature, const char *name);

// heading.c

// With the types that these instances have.
void write_type_params(struct text *out, struct ir_instance *const *instances, int count);
void write_params(struct text *out, const struct ir_instance *instance);

#endif
