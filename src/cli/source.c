// Finds and compiles the source file, and prints its diagnostics.
#include "cli/built.h"
#include "cli/files.h"

#include "machine/module.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int parse_arch(const struct cli *cli, const char *text) {
    enum { ARCH_END = 200 };
    struct text known = {.arena = cli->arena};
    for (int arch = 0; arch < ARCH_END; arch++) {
        if (!m_arch_version(arch))
            continue;
        const char *name = arena_printf(cli->arena, "sm_%d", arch);
        if (strcmp(text, name) == 0)
            return arch;
        list_add(&known, name);
    }
    fail(STATUS_USAGE, "unknown target '%s'; choose from %s", text, text_string(&known));
}

// Found from the program's own place, so that an installed tree can be moved.
static const char *library_folder(struct arena *arena) {
    char *program = arena_alloc(arena, PATH_MAX + 1, 1);
    if (readlink("/proc/self/exe", program, PATH_MAX) < 0)
        return NULL;
    return arena_printf(arena, "%.*s%s", (int)(base_name(program) - program), program,
                        (const char *)ops_from_bindir);
}

static const char *const *import_folders(const struct cli *cli) {
    VECTOR(const char *) folders = {0};
    for (int i = 0; i < cli->options[OPTION_IMPORT].count; i++)
        VECTOR_PUSH(cli->arena, folders, cli->options[OPTION_IMPORT].items[i]);
    VECTOR_PUSH(cli->arena, folders, library_folder(cli->arena));
    VECTOR_PUSH(cli->arena, folders, NULL);
    return folders.items;
}

// A bare name that the working folder lacks is looked for as an import would be.
static const char *locate_source(struct arena *arena, const char *name,
                                 const char *const *folders) {
    if (is_compiled(name))
        fail(STATUS_USAGE, "%s is compiled already; this needs the .op file", name);
    if (strchr(name, '/') || access(name, F_OK) == 0)
        return name;
    for (; *folders; folders++) {
        const char *path = arena_printf(arena, "%s/%s", *folders, name);
        if (access(path, F_OK) == 0) {
            fprintf(stderr, "opgen: using %s\n", path);
            return path;
        }
    }
    return name;
}

static bool is_wanted(const struct og_signature *signature, void *selection) {
    return ir_is_selected(selection, signature);
}

struct compile_options source_options(struct cli *cli, int arch) {
    const char *const *folders = import_folders(cli);
    const char *target = option_value(cli, OPTION_ARCH);
    const char **more_paths = ARENA_ARRAY(cli->arena, const char *, cli->more_files.count + 1);
    struct ir_selection *selection = ARENA_NEW(cli->arena, struct ir_selection);
    *selection = read_selection(cli);
    cli->file = locate_source(cli->arena, cli->file, folders);
    for (int i = 0; i < cli->more_files.count; i++)
        more_paths[i] = locate_source(cli->arena, cli->more_files.items[i], folders);
    return (struct compile_options){.path = cli->file,
                                    .more_paths = more_paths,
                                    .import_dirs = folders,
                                    .arch = target ? parse_arch(cli, target) : arch,
                                    .wanted = is_wanted,
                                    .context = selection,
                                    .settings = selection->settings};
}

static struct diagnostics new_diagnostics(struct arena *arena) {
    const char *plain = getenv("NO_COLOR");
    return (struct diagnostics){.text.arena = arena,
                                .colour = isatty(STDERR_FILENO) && !(plain && *plain)};
}

// `program` is NULL after an error.
static void conclude(struct cli *cli, const struct diagnostics *diagnostics,
                     const struct ir_program *program) {
    // A file that is read again would repeat its warnings.
    if (!program || !cli->source_seen)
        fputs(text_string(&diagnostics->text), stderr);
    if (!program)
        exit(STATUS_INPUT);
    cli->source_seen = true;
    check_selection(cli, ir_signatures(cli->arena, program));
    for (int i = 0; i < program->sources.count; i++)
        VECTOR_PUSH(cli->arena, cli->inputs, program->sources.items[i]->path);
}

struct ir_program *load_source(struct cli *cli) {
    struct compile_options options = source_options(cli, DEFAULT_ARCH);
    struct ir_input input = {
        .path = options.path, .import_dirs = options.import_dirs, .settings = options.settings};
    struct diagnostics diagnostics = new_diagnostics(cli->arena);
    struct ir_program *program = ir_load(cli->arena, &input, &diagnostics);
    conclude(cli, &diagnostics, program);
    return program;
}

struct compilation compile_source(struct cli *cli, const struct compile_options *options) {
    struct diagnostics diagnostics = new_diagnostics(cli->arena);
    struct compilation result = {0};
    bool compiled = compile(cli->arena, options, &diagnostics, &result);
    conclude(cli, &diagnostics, compiled ? result.program : NULL);
    return result;
}
