#include "cli/ptxas.h"

#include "cli/files.h"

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

// These files have no names, so nothing is left behind whatever happens.
static FILE *scratch_file(const struct text *contents) {
    FILE *file = tmpfile();
    if (!file || (contents && !fwrite(contents->bytes, contents->length, 1, file)) || fflush(file))
        fail(STATUS_DEVICE, "cannot write a temporary file: %s", strerror(errno));
    return file;
}

static char *path_of(struct arena *arena, FILE *file) {
    return arena_printf(arena, "/dev/fd/%d", fileno(file));
}

static struct text take_contents(struct arena *arena, FILE *file) {
    rewind(file);
    struct text contents = read_stream(arena, file, "what ptxas wrote");
    fclose(file);
    return contents;
}

// Returns the status from waitpid.
static int run_program(char *const *argv, FILE *log) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(log), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(log), STDERR_FILENO);
    pid_t child;
    int error = posix_spawnp(&child, argv[0], &actions, NULL, argv, environ), status;
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        fail(STATUS_DEVICE, "cannot run %s: %s; install the CUDA toolkit's ptxas, or set PTXAS",
             argv[0], strerror(error));
    if (waitpid(child, &status, 0) < 0)
        fail(STATUS_DEVICE, "cannot wait for %s: %s", argv[0], strerror(errno));
    return status;
}

// The number before `unit` in `line`; ptxas leaves out some that are 0.
static long figure(const char *line, const char *unit) {
    const char *digits = strstr(line, unit);
    if (!digits)
        return 0;
    while (digits > line && digits[-1] != ' ')
        digits--;
    return strtol(digits, NULL, 10);
}

static void print_report(struct arena *arena, const char *const *lines, int arch) {
    static const char opening[] = "Function properties for ";
    const char *kernel = "", *frame = "";
    printf("%-7s %9s %13s %12s %11s  %s\n", "target", "registers", "static_shared", "spill_stores",
           "spill_loads", "kernel");
    for (; *lines; lines++) {
        if (strstr(*lines, opening))
            kernel = strstr(*lines, opening) + strlen(opening);
        else if (strstr(*lines, " bytes spill stores"))
            frame = *lines;
        else if (strstr(*lines, ": Used "))
            printf("%-7s %9ld %13ld %12ld %11ld  %s\n", arena_printf(arena, "sm_%d", arch),
                   figure(*lines, " registers"), figure(*lines, " bytes smem"),
                   figure(frame, " bytes spill stores"), figure(frame, " bytes spill loads"),
                   kernel);
    }
}

static void pass_on_messages(const char *const *lines) {
    for (; *lines; lines++)
        if (**lines && !strstr(*lines, "ptxas info") && !strstr(*lines, " bytes stack frame"))
            fprintf(stderr, "%s\n", *lines);
}

struct text assemble(struct arena *arena, const struct text *ptx, int arch, bool report) {
    const char *program = getenv("PTXAS");
    FILE *input = scratch_file(ptx), *output = scratch_file(NULL), *log = scratch_file(NULL);
    // Always verbose: the cubin records the flags, and its bytes should not depend on `report`.
    char *argv[] = {arena_printf(arena, "%s", program && *program ? program : "ptxas"),
                    (char[]){"-v"},
                    arena_printf(arena, "-arch=sm_%d", arch),
                    (char[]){"-o"},
                    path_of(arena, output),
                    path_of(arena, input),
                    NULL};
    int status = run_program(argv, log);
    fclose(input);
    struct text cubin = take_contents(arena, output), messages = take_contents(arena, log);
    const char *const *lines = split(arena, text_string(&messages), '\n');
    pass_on_messages(lines);
    if (WIFSIGNALED(status))
        fail(STATUS_DEVICE, "%s was ended by signal %d", argv[0], WTERMSIG(status));
    if (WEXITSTATUS(status))
        fail(STATUS_DEVICE, "%s failed with status %d", argv[0], WEXITSTATUS(status));
    if (!cubin.length)
        fail(STATUS_DEVICE, "%s wrote nothing", argv[0]);
    if (report)
        print_report(arena, lines, arch);
    return cubin;
}
