// From a file as an editor saved it to the text that the scanner reads.
#ifndef OPGEN_LEXER_SOURCE_H
#define OPGEN_LEXER_SOURCE_H

#include "base/diagnostic.h"

// The text is valid UTF-8 with LF line ends, and without a byte-order mark or NUL: any other byte
// has become U+FFFD. NULL after an error, which is reported at `place`.
const struct source *source_decode(struct arena *arena, const struct source *raw, struct span place,
                                   struct diagnostics *diagnostics);

// The `//` lines right above `span`, without their slashes.
const char *source_comment_above(struct arena *arena, struct span span);

// Why a character cannot stand in code.
const char *source_explain_character(struct arena *arena, uint32_t code);

#endif
