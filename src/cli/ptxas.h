// Runs NVIDIA's assembler: $PTXAS, else the one on the PATH.
#ifndef OPGEN_CLI_PTXAS_H
#define OPGEN_CLI_PTXAS_H

#include "base/text.h"

#include <stdbool.h>

// The cubin for `arch`. With `report`, prints a table of what each kernel uses. Passes on ptxas's
// warnings and errors, and exits after a failure.
struct text assemble(struct arena *arena, const struct text *ptx, int arch, bool report);

#endif
