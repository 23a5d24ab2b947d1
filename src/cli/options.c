// Reads the command line. Unlike getopt_long it takes no abbreviations, which a later flag could
// make ambiguous.
#include "cli/cli.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OPTION_ROW(name, flag, value, commands, help) {flag, value, commands, help},
static const struct option_row {
    const char *flag, *value;
    unsigned commands;
    const char *help;
} rows[] = {CLI_OPTIONS(OPTION_ROW)};

static const char *invocation(const struct cli *cli) {
    const char *name = cli->command->name;
    return name ? arena_printf(cli->arena, "opgen %s", name) : "opgen";
}

// What follows the flag in `-Idir` or `--op=name`, "" for the flag alone, NULL for another word.
static const char *after_flag(const char *word, const char *flag) {
    size_t length = strlen(flag);
    if (strncmp(word, flag, length) != 0)
        return NULL;
    return flag[1] != '-' || !word[length] || word[length] == '=' ? word + length : NULL;
}

// Returns the last word that it used.
static char **take_option(struct cli *cli, char **word) {
    for (int i = 0; i < OPTION_COUNT; i++) {
        const struct option_row *row = &rows[i];
        const char *value = after_flag(*word, row->flag);
        if (!value || !(row->commands & cli->command->bit))
            continue;
        if (!row->value && *value)
            fail(STATUS_USAGE, "%s takes no value", row->flag);
        if (row->value)
            value = *value ? value + (row->flag[1] == '-') : *++word;
        if (row->value && (!value || !*value))
            fail(STATUS_USAGE, "%s needs a value: %s %s", row->flag, row->flag, row->value);
        VECTOR_PUSH(cli->arena, cli->options[i], value);
        return word;
    }
    fail(STATUS_USAGE, "unknown option '%s'; see '%s --help'", *word, invocation(cli));
}

static void take_assignment(struct cli *cli, const char *word) {
    const char *equals = strchr(word, '=');
    if (!(cli->command->bit & FOR_CALLS))
        fail(STATUS_USAGE, "unexpected '%s' after '%s'; see '%s --help'", word, cli->file,
             invocation(cli));
    if (!equals || equals == word)
        fail(STATUS_USAGE, "expected NAME=VALUE, not '%s'", word);
    const char *name = arena_strndup(cli->arena, word, (size_t)(equals - word));
    for (int i = 0; i < cli->assignments.count; i++)
        if (strcmp(cli->assignments.items[i].name, name) == 0)
            fail(STATUS_USAGE, "'%s' is given twice", name);
    VECTOR_PUSH(cli->arena, cli->assignments, (struct assignment){name, equals + 1});
}

void parse_options(struct cli *cli, char **words) {
    bool flags_ended = false;
    for (char **word = words; *word; word++) {
        if (!flags_ended && strcmp(*word, "--") == 0)
            flags_ended = true;
        else if (!flags_ended && **word == '-')
            word = take_option(cli, word);
        else if (!cli->file)
            cli->file = *word;
        else if (cli->command->bit == FOR_COMPILE)
            VECTOR_PUSH(cli->arena, cli->more_files, *word);
        else
            take_assignment(cli, *word);
    }
    if (!cli->file)
        fail(STATUS_USAGE, "too few arguments; usage: %s; see '%s --help'", cli->command->usage,
             invocation(cli));
}

void print_options(enum command_bit command) {
    enum { COLUMN = 22 };
    for (const struct option_row *row = rows; row < rows + OPTION_COUNT; row++)
        if (row->commands & command)
            printf("  %s %-*s %s\n", row->flag, COLUMN - 4 - (int)strlen(row->flag),
                   row->value ? row->value : "", row->help);
}

const char *option_value(const struct cli *cli, enum option option) {
    if (cli->options[option].count > 1 && rows[option].value)
        fail(STATUS_USAGE, "%s is given twice", rows[option].flag);
    return cli->options[option].count ? cli->options[option].items[0] : NULL;
}

uint64_t option_number(const struct cli *cli, enum option option, uint64_t otherwise) {
    const char *text = option_value(cli, option);
    if (!text)
        return otherwise;
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno)
        fail(STATUS_USAGE, "%s needs a whole number, not '%s'", rows[option].flag, text);
    return number;
}

const char *const *split(struct arena *arena, const char *text, char separator) {
    VECTOR(const char *) parts = {0};
    for (const char *end; (end = strchr(text, separator)); text = end + 1)
        VECTOR_PUSH(arena, parts, arena_strndup(arena, text, (size_t)(end - text)));
    VECTOR_PUSH(arena, parts, text);
    VECTOR_PUSH(arena, parts, NULL);
    return parts.items;
}

const char *const *option_list(const struct cli *cli, enum option option) {
    VECTOR(const char *) list = {0};
    for (int i = 0; i < cli->options[option].count; i++)
        for (const char *const *part = split(cli->arena, cli->options[option].items[i], ','); *part;
             part++)
            VECTOR_PUSH(cli->arena, list, *part);
    VECTOR_PUSH(cli->arena, list, NULL);
    return list.items;
}
