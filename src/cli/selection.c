// Which instances --op and --type select.
#include "cli/cli.h"

#include <string.h>

opgen_type parse_type(const struct cli *cli, const char *name) {
    if (og_type_named(name) != OG_NO_TYPE)
        return og_type_named(name);
    struct text known = {.arena = cli->arena};
    for (int type = OPGEN_F16; type < OG_TYPE_END; type++)
        list_add(&known, og_type_name((opgen_type)type));
    fail(STATUS_USAGE, "unknown type '%s'; choose from %s", name, text_string(&known));
}

typedef VECTOR(struct og_type_argument) type_requests;

static type_requests requested_types(const struct cli *cli) {
    type_requests requests = {0};
    for (int i = 0; i < cli->options[OPTION_TYPE].count; i++) {
        const char *text = cli->options[OPTION_TYPE].items[i];
        const char *const *sides = split(cli->arena, text, '=');
        if (!*sides[0] || !sides[1] || sides[2])
            fail(STATUS_USAGE,
                 "--type takes one parameter and its types, as in T=f16,f32, not '%s'", text);
        for (const char *const *name = split(cli->arena, sides[1], ','); *name; name++)
            VECTOR_PUSH(cli->arena, requests,
                        (struct og_type_argument){sides[0], parse_type(cli, *name)});
    }
    return requests;
}

static bool is_op_selected(const struct cli *cli, const char *op) {
    const char *const *names = option_list(cli, OPTION_OP);
    bool selected = !*names;
    for (; *names; names++)
        selected |= strcmp(*names, op) == 0;
    return selected;
}

static bool is_type_selected(type_requests requests, struct og_type_argument argument) {
    bool named = false;
    for (int i = 0; i < requests.count; i++) {
        if (strcmp(requests.items[i].name, argument.name) != 0)
            continue;
        if (requests.items[i].type == argument.type)
            return true;
        named = true;
    }
    return !named;
}

bool is_selected(const struct cli *cli, const struct og_signature *signature) {
    type_requests requests = requested_types(cli);
    for (int i = 0; i < signature->type_count; i++)
        if (!is_type_selected(requests, signature->types[i]))
            return false;
    return is_op_selected(cli, signature->name);
}

const char *op_names(struct arena *arena, signature_list signatures) {
    struct text names = {.arena = arena};
    for (int i = 0; i < signatures.count; i++)
        list_add(&names, signatures.items[i]->name);
    return text_string(&names);
}

// The types, a bit each, that `parameter` takes in the selected ops.
static unsigned offered_types(const struct cli *cli, signature_list all, const char *parameter) {
    unsigned offered = 0;
    for (int i = 0; i < all.count; i++)
        for (int j = 0; j < all.items[i]->type_count; j++)
            if (strcmp(all.items[i]->types[j].name, parameter) == 0 &&
                is_op_selected(cli, all.items[i]->name))
                offered |= 1U << all.items[i]->types[j].type;
    return offered;
}

static const char *type_parameter_names(const struct cli *cli, signature_list all) {
    struct text names = {.arena = cli->arena};
    for (int i = 0; i < all.count; i++)
        for (int j = 0; j < all.items[i]->type_count; j++)
            if (is_op_selected(cli, all.items[i]->name))
                list_add(&names, all.items[i]->types[j].name);
    return names.length ? names.bytes : "none";
}

static void check_type(const struct cli *cli, signature_list all, struct og_type_argument request) {
    unsigned offered = offered_types(cli, all, request.name);
    if (!offered)
        fail(STATUS_INPUT, "%s has no type parameter '%s'; it has %s", cli->file, request.name,
             type_parameter_names(cli, all));
    if (offered & 1U << request.type)
        return;
    struct text choices = {.arena = cli->arena};
    for (int type = OPGEN_F16; type < OG_TYPE_END; type++)
        if (offered & 1U << type)
            list_add(&choices, og_type_name((opgen_type)type));
    fail(STATUS_INPUT, "%s has no %s=%s; choose from %s", cli->file, request.name,
         og_type_name(request.type), text_string(&choices));
}

// How many instances of `op`, or of any op for NULL, exist and how many are selected.
struct census {
    int present, selected;
};

static struct census count_instances(const struct cli *cli, signature_list all, const char *op) {
    struct census census = {0};
    for (int i = 0; i < all.count; i++) {
        if (op && strcmp(all.items[i]->name, op) != 0)
            continue;
        census.present++;
        census.selected += is_selected(cli, all.items[i]);
    }
    return census;
}

void check_selection(const struct cli *cli, signature_list all) {
    const char *const *ops = option_list(cli, OPTION_OP);
    if (!all.count)
        fail(STATUS_INPUT, "%s defines no op", cli->file);
    for (int i = 0; ops[i]; i++)
        if (!count_instances(cli, all, ops[i]).present)
            fail(STATUS_INPUT, "%s has no op '%s'; choose from %s", cli->file, ops[i],
                 op_names(cli->arena, all));
    type_requests requests = requested_types(cli);
    for (int i = 0; i < requests.count; i++)
        check_type(cli, all, requests.items[i]);
    for (int i = 0; ops[i]; i++)
        if (!count_instances(cli, all, ops[i]).selected)
            fail(STATUS_INPUT, "the op %s has none of the types that --type asks for", ops[i]);
    if (!count_instances(cli, all, NULL).selected)
        fail(STATUS_INPUT, "no op of %s has the types that --type asks for", cli->file);
}

signature_list program_signatures(struct arena *arena, const struct ir_program *program) {
    signature_list signatures = {0};
    for (int i = 0; i < program->instances.count; i++)
        VECTOR_PUSH(arena, signatures, &program->instances.items[i]->signature);
    return signatures;
}
