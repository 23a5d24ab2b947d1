// Strings that the build makes; see local.mk.
#ifndef OPGEN_CLI_BUILT_H
#define OPGEN_CLI_BUILT_H

// The way from the installed program's folder to the op library.
extern const unsigned char ops_from_bindir[];
extern const unsigned char runtime_header[], runtime_source[];

#endif
