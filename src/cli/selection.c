// Reads --op, --type and --set.
#include "cli/cli.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

opgen_type parse_type(const struct cli *cli, const char *name) {
    if (og_type_named(name) != OG_NO_TYPE)
        return og_type_named(name);
    struct text known = {.arena = cli->arena};
    for (int type = OPGEN_F16; type < OG_TYPE_END; type++)
        list_add(&known, og_type_name((opgen_type)type));
    fail(STATUS_USAGE, "unknown type '%s'; choose from %s", name, text_string(&known));
}

static void read_types(const struct cli *cli, struct ir_selection *selection) {
    for (int i = 0; i < cli->options[OPTION_TYPE].count; i++) {
        const char *text = cli->options[OPTION_TYPE].items[i];
        const char *const *sides = split(cli->arena, text, '=');
        if (!*sides[0] || !sides[1] || sides[2])
            fail(STATUS_USAGE,
                 "--type takes one parameter and its types, as in T=f16,f32, not '%s'", text);
        for (const char *const *name = split(cli->arena, sides[1], ','); *name; name++)
            VECTOR_PUSH(cli->arena, selection->types,
                        (struct og_type_argument){sides[0], parse_type(cli, *name)});
    }
}

static struct literal parse_constant(const char *name, const char *text) {
    struct literal value = {.magnitude = strcasecmp(text, "true") == 0};
    if (value.magnitude || strcasecmp(text, "false") == 0)
        return value;
    const char *digits = text + (*text == '-' || *text == '+');
    char *end;
    errno = 0;
    value.magnitude = strtoull(digits, &end, strncasecmp(digits, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((unsigned char)*digits) || *end || errno)
        fail(STATUS_USAGE, "--set takes integers, true and false, but '%s' is '%s'", name, text);
    return *text == '-' ? literal_negate(value) : value;
}

static void add_constant(struct arena *arena, struct ir_setting *setting, struct literal value) {
    for (int i = 0; i < setting->values.count; i++)
        if (setting->values.items[i].magnitude == value.magnitude &&
            setting->values.items[i].negative == value.negative)
            return;
    VECTOR_PUSH(arena, setting->values, value);
}

static ir_settings read_settings(const struct cli *cli) {
    ir_settings settings = {0};
    for (int i = 0; i < cli->options[OPTION_SET].count; i++) {
        const char *text = cli->options[OPTION_SET].items[i];
        const char *const *sides = split(cli->arena, text, '=');
        if (!*sides[0] || !sides[1] || sides[2])
            fail(STATUS_USAGE, "--set takes one name and its values, as in k=3,5, not '%s'", text);
        int at = 0;
        while (at < settings.count && strcmp(settings.items[at].name, sides[0]) != 0)
            at++;
        if (at == settings.count)
            VECTOR_PUSH(cli->arena, settings, (struct ir_setting){.name = sides[0]});
        for (const char *const *value = split(cli->arena, sides[1], ','); *value; value++)
            add_constant(cli->arena, &settings.items[at], parse_constant(sides[0], *value));
    }
    return settings;
}

struct ir_selection read_selection(const struct cli *cli) {
    struct ir_selection selection = {.settings = read_settings(cli)};
    for (const char *const *op = option_list(cli, OPTION_OP); *op; op++)
        VECTOR_PUSH(cli->arena, selection.ops, *op);
    read_types(cli, &selection);
    return selection;
}

void check_selection(const struct cli *cli, signature_list all) {
    struct ir_selection selection = read_selection(cli);
    const char *input = cli->more_files.count ? "the input" : cli->file;
    const char *fault = ir_selection_fault(cli->arena, &selection, all, input);
    if (fault)
        fail(STATUS_INPUT, "%s", fault);
}
