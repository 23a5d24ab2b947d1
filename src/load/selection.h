// Which of a file's instances the user asks for, by --op, --type and --set or their Python forms.
#ifndef OPGEN_LOAD_SELECTION_H
#define OPGEN_LOAD_SELECTION_H

#include "load/load.h"

// An empty list asks for no narrowing.
struct ir_selection {
    VECTOR(const char *) ops;
    VECTOR(struct og_type_argument) types; // a type parameter appears once for each type it keeps
    ir_settings settings;
};

typedef VECTOR(const struct og_signature *) signature_list;

bool ir_is_selected(const struct ir_selection *selection, const struct og_signature *signature);
// NULL, or a message that says what the selection asks for and `all` lacks, and names the choices.
// `input` is what the message calls the file.
const char *ir_selection_fault(struct arena *arena, const struct ir_selection *selection,
                               signature_list all, const char *input);
// Whether two signatures from loads of the same source have the same op, types and constants.
bool ir_same_instance(const struct og_signature *a, const struct og_signature *b);
signature_list ir_signatures(struct arena *arena, const struct ir_program *program);
// Such as "a, b, c".
const char *ir_op_names(struct arena *arena, signature_list signatures);

#endif
