// The opgen program: picks a subcommand and runs it.
#include "cli/cli.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// The first needs no name.
static const struct command *const commands[] = {
    &compile_command, &run_command, &check_command, &bench_command, &plan_command, &vendor_command,
};

static const struct command *find_command(const char *word) {
    for (int i = 1; word && i < COUNT_OF(commands); i++)
        if (strcmp(word, commands[i]->name) == 0)
            return commands[i];
    return commands[0];
}

static bool has_word(char **words, const char *wanted) {
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, wanted) == 0)
            return true;
    return false;
}

static void print_help(const struct command *command) {
    printf("usage: %s\n\n%s\n\n", command->usage, command->summary);
    print_options(command->bit);
    printf("  %-19s %s\n", "--help", "print this text");
    printf("  %-19s %s\n", "--version", "print opgen's version");
    printf("\n%s", command->details);
    if (command->name)
        return;
    printf("\nOther commands, each with its own --help:\n");
    for (int i = 1; i < COUNT_OF(commands); i++)
        printf("  opgen %-7s %s\n", commands[i]->name, commands[i]->summary);
}

// A first word that is neither a command nor a file is most likely a misspelt command.
static void check_first_word(const struct cli *cli) {
    if (cli->command->name || strpbrk(cli->file, "./") || access(cli->file, F_OK) == 0)
        return;
    struct text names = {.arena = cli->arena};
    for (int i = 1; i < COUNT_OF(commands); i++)
        list_add(&names, commands[i]->name);
    fail(STATUS_USAGE, "'%s' is neither a .op file nor a command (%s); see 'opgen --help'",
         cli->file, text_string(&names));
}

static void out_of_memory(void) {
    fail(STATUS_DEVICE, "out of memory");
}

int main(int argc, char **argv) {
    static struct arena arena = {.out_of_memory = out_of_memory};
    char **words = argv + (argc > 0);
    struct cli cli = {.arena = &arena, .command = find_command(*words)};
    words += cli.command->name != NULL;

    enum exit_status status = STATUS_OK;
    if (has_word(words, "--help") || has_word(words, "-h")) {
        print_help(cli.command);
    } else if (has_word(words, "--version")) {
        printf("opgen %s\n", PACKAGE_VERSION);
    } else {
        parse_options(&cli, words);
        check_first_word(&cli);
        status = cli.command->run(&cli);
    }
    if (fflush(stdout) != 0 || ferror(stdout))
        fail(STATUS_DEVICE, "cannot write to standard output: %s", strerror(errno));
    arena_free(&arena);
    return (int)status;
}
