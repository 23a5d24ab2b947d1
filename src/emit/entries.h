// Turns a scheduled op into `.entry` text, one for each variant that is worth having.
#ifndef OPGEN_EMIT_ENTRIES_H
#define OPGEN_EMIT_ENTRIES_H

#include "emit/compile.h"
#include "schedule/schedule.h"
#include "sema/prelude.h"

struct printed_entry {
    const char *name, *code; // the second is its text after the name
};

struct entry_printer {
    const struct compile_options *options;
    struct diagnostics *diagnostics;
    struct ir_prelude *prelude;
    struct text entries;
    struct text *dump;
    VECTOR(struct printed_entry) printed; // for the op at hand
    int room;                             // the bytes that the op at hand may yet take
    int ptx_version;                      // the lowest that serves all so far
};

// Settles the variants of each kernel, in all the op's methods. `number` makes the op's names
// unique in the file.
void print_entries(struct entry_printer *printer, struct schedule *schedule, int number);

#endif
