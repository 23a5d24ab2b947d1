// Reads and writes whole files. Each function exits after a failure.
#ifndef OPGEN_CLI_FILES_H
#define OPGEN_CLI_FILES_H

#include "cli/cli.h"

#include <stdio.h>

// Upper and lower case count as the same.
bool has_suffix(const char *text, const char *suffix);
bool is_compiled(const char *path);
const char *base_name(const char *path);

struct text read_stream(struct arena *arena, FILE *stream, const char *name);
struct text read_file(struct cli *cli, const char *path);

struct output {
    const char *path;
    struct text contents;
    // If not NULL, how the file starts when opgen writes it. People write files of such names too,
    // so one that starts otherwise is not replaced. A depfile has no fixed start, and gives "".
    const char *signature;
};

// Replaces each file atomically, and none before all are written. None may be in `cli->inputs`.
void write_files(const struct cli *cli, const struct output *outputs, int count);
// With its parents, unless it exists.
void make_directory(struct arena *arena, const char *path);

#endif
