#include "cli/call.h"

#include "bind/bind.h"
#include "cli/files.h"
#include "cli/tensor.h"
#include "runtime/inspect.h"

#include <assert.h>
#include <string.h>

static signature_list load_module(struct cli *cli, struct call *call) {
    if (option_value(cli, OPTION_ARCH))
        fail(STATUS_USAGE, "--arch is for a .op file; %s is compiled already", cli->file);
    if (cli->options[OPTION_SET].count)
        fail(STATUS_USAGE, "--set is for a .op file; %s is compiled already", cli->file);
    must(opgen_module_load_file(cli->file, &call->module));
    VECTOR_PUSH(cli->arena, cli->inputs, cli->file);
    const struct og_manifest *manifest = og_module_manifest(call->module);
    signature_list signatures = {0};
    for (int i = 0; i < manifest->instance_count; i++)
        VECTOR_PUSH(cli->arena, signatures, &manifest->instances[i].signature);
    check_selection(cli, signatures);
    return signatures;
}

// The instances of one op that --op and --type leave.
static signature_list candidates_among(const struct cli *cli, signature_list all) {
    struct ir_selection selection = read_selection(cli);
    signature_list candidates = {0};
    for (int i = 0; i < all.count; i++)
        if (ir_is_selected(&selection, all.items[i]))
            VECTOR_PUSH(cli->arena, candidates, all.items[i]);
    assert(candidates.count); // check_selection saw to it
    if (strcmp(candidates.items[0]->name, candidates.items[candidates.count - 1]->name) != 0)
        fail(STATUS_USAGE, "choose one op of %s with --op: %s", cli->file,
             ir_op_names(cli->arena, candidates));
    return candidates;
}

static int find_param(struct arena *arena, const struct og_signature *signature, const char *name) {
    struct text names = {.arena = arena};
    for (int i = 0; i < signature->param_count; i++) {
        if (strcmp(signature->params[i].name, name) == 0)
            return i;
        list_add(&names, signature->params[i].name);
    }
    fail(STATUS_INPUT, "%s has no parameter '%s'; it has %s", signature->name, name,
         text_string(&names));
}

// Tensors come first, since they choose the types that the scalars are read as.
static void read_values(struct cli *cli, struct call *call, bool tensors) {
    for (int i = 0; i < cli->assignments.count; i++) {
        const char *name = cli->assignments.items[i].name, *text = cli->assignments.items[i].value;
        int index = find_param(cli->arena, call->signature, name);
        const struct og_param *param = &call->signature->params[index];
        if ((param->kind == OG_TENSOR) != tensors)
            continue;
        if (tensors)
            call->tensors[index] = parse_tensor(cli, param, text);
        call->args[index] = tensors ? opgen_arg_tensor(name, &call->tensors[index])
                            : param->kind == OG_AXES
                                ? opgen_arg_axes(name, parse_axes(cli->arena, name, text))
                                : parse_scalar(param, text);
    }
}

// Lower is better: first the tensors that have another type, then the types that are not f32.
static int misfit(const struct call *call, const struct og_signature *signature) {
    int wrong = 0, unusual = 0;
    for (int i = 0; i < signature->param_count; i++)
        wrong += call->tensors[i].type && call->tensors[i].type != signature->params[i].type;
    for (int i = 0; i < signature->type_count; i++)
        unusual += signature->types[i].type != OPGEN_F32;
    return wrong * (signature->type_count + 1) + unusual;
}

static void convert_tensor(struct arena *arena, opgen_tensor *tensor,
                           const struct og_param *param) {
    opgen_tensor converted = *tensor;
    converted.type = param->type;
    converted.data = arena_alloc(arena, tensor_bytes(&converted), 1);
    if (!tensor_convert(&converted, tensor))
        fail(STATUS_INPUT, "'%s' holds a value that %s cannot", param->name,
             og_type_name(param->type));
    *tensor = converted;
}

static void choose_types(struct cli *cli, struct call *call, signature_list candidates) {
    for (int i = 0; i < candidates.count; i++)
        if (misfit(call, candidates.items[i]) < misfit(call, call->signature))
            call->signature = candidates.items[i];
    const struct og_signature *signature = call->signature;
    bool fits = true;
    for (int i = 0; i < signature->param_count; i++) {
        opgen_tensor *tensor = &call->tensors[i];
        if (!has_tensor(call, i) || tensor->type == signature->params[i].type)
            continue;
        if (!tensor->type)
            tensor->type = signature->params[i].type;
        else if (tensor->data && cli->options[OPTION_TYPE].count)
            convert_tensor(cli->arena, tensor, &signature->params[i]);
        else
            fits = false;
    }
    int chosen;
    if (!fits) // the binder explains best what the choices are
        must(og_choose(candidates.items, candidates.count, call->args, call->arg_count, &chosen));
    for (int i = 0; i < signature->type_count; i++)
        call->args[signature->param_count + i] =
            opgen_arg_type(signature->types[i].name, signature->types[i].type);
}

// After the types are chosen, since a shape may leave its type to the op.
static void fill_inputs(struct cli *cli, struct call *call) {
    for (int i = 0; i < cli->assignments.count; i++) {
        const struct assignment *given = &cli->assignments.items[i];
        int index = find_param(cli->arena, call->signature, given->name);
        if (has_tensor(call, index) && fill_of(given->value))
            draw_positions(cli->arena, given->name, fill_of(given->value), index,
                           &call->tensors[index]);
    }
}

// Instances of the same types differ in the values that are set.
static void choose_values(struct call *call, signature_list candidates) {
    int chosen = 0;
    must(og_choose(candidates.items, candidates.count, call->args, call->arg_count, &chosen));
    call->signature = candidates.items[chosen];
}

static void add_outputs(const struct cli *cli, struct call *call) {
    for (int i = 0; i < call->signature->param_count; i++) {
        const struct og_param *param = &call->signature->params[i];
        bool wanted = !param->optional || cli->command->bit == FOR_RUN;
        if (param->kind != OG_TENSOR || param->read || has_tensor(call, i) || !wanted)
            continue;
        must(
            og_infer(call->signature, call->args, call->arg_count, param->name, &call->tensors[i]));
        call->args[i] = opgen_arg_tensor(param->name, &call->tensors[i]);
    }
}

static void leave_all_out(struct arena *arena, struct call *call) {
    const struct og_signature *signature = call->signature;
    call->arg_count = (size_t)signature->param_count + (size_t)signature->type_count;
    call->args = ARENA_ARRAY(arena, opgen_arg, call->arg_count);
    call->tensors = ARENA_ARRAY(arena, opgen_tensor, signature->param_count);
    for (int i = 0; i < signature->param_count; i++)
        call->args[i].name = signature->params[i].name;
    for (int i = 0; i < signature->type_count; i++)
        call->args[signature->param_count + i].name = signature->types[i].name;
}

struct call read_call(struct cli *cli) {
    struct call call = {.is_only_planned = cli->command->bit == FOR_PLAN};
    call.flags = option_value(cli, OPTION_BATCH_INVARIANT) ? OPGEN_BATCH_INVARIANT : 0;
    const struct ir_program *program = is_compiled(cli->file) ? NULL : load_source(cli);
    signature_list candidates = candidates_among(cli, program ? ir_signatures(cli->arena, program)
                                                              : load_module(cli, &call));
    call.signature = candidates.items[0];
    leave_all_out(cli->arena, &call);
    read_values(cli, &call, true);
    choose_types(cli, &call, candidates);
    read_values(cli, &call, false);
    choose_values(&call, candidates);
    add_outputs(cli, &call);
    fill_inputs(cli, &call);
    for (int i = 0; program && i < program->instances.count; i++)
        if (&program->instances.items[i]->signature == call.signature)
            call.source = program->instances.items[i];
    return call;
}

static bool is_called(const struct og_signature *signature, void *call) {
    return ir_same_instance(signature, ((const struct call *)call)->signature);
}

void load_kernels(struct cli *cli, struct call *call, bool for_device) {
    if (call->module)
        return;
    struct compile_options options = source_options(cli, for_device ? device_arch() : DEFAULT_ARCH);
    options.wanted = is_called;
    options.context = call;
    struct compilation compiled = compile_source(cli, &options);
    call->schedule = compiled.schedules[0];
    must(opgen_module_load(compiled.ptx.bytes, compiled.ptx.length, &call->module));
}

struct call copy_call(struct arena *arena, const struct call *call) {
    struct call copy = *call;
    leave_all_out(arena, &copy);
    memcpy(copy.args, call->args, call->arg_count * sizeof *call->args);
    for (int i = 0; i < call->signature->param_count; i++) {
        copy.tensors[i] = call->tensors[i];
        if (has_tensor(call, i))
            copy.args[i].value.tensor = &copy.tensors[i];
    }
    return copy;
}

uint64_t place_tensors(struct call *call) {
    enum { STEP = OG_WORKSPACE_ALIGNMENT };
    uint64_t next = STEP;
    for (int i = 0; i < call->signature->param_count; i++) {
        opgen_tensor *tensor = &call->tensors[i];
        if (!has_tensor(call, i))
            continue;
        uint64_t address = next + (tensor_origin(tensor) / STEP + 1) * STEP;
        tensor->data = (void *)(uintptr_t)address;
        next = address + (tensor_bytes(tensor) / STEP + 1) * STEP;
    }
    return next;
}

opgen_tensor allocate_on_device(const opgen_tensor *like) {
    opgen_tensor tensor = *like;
    must(opgen_malloc(&tensor.data, tensor_bytes(like)));
    tensor.data = (void *)((uintptr_t)tensor.data + tensor_origin(like));
    return tensor;
}
