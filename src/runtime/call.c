// The public calls that run an op, directly or through a plan.
#include "runtime/call.h"

#include <stdlib.h>

struct opgen_plan {
    opgen_module *module;
    const struct og_op *op;
    unsigned flags;
    struct og_prepared *prepared;
    size_t workspace_bytes;
};

static opgen_status begin_call(struct og_call *call, opgen_module *module, const struct og_op *op,
                               const opgen_arg *args, size_t count, unsigned flags) {
    call->module = module;
    call->op = op;
    call->key.words = call->key_words;
    if (flags & ~OPGEN_NO_COOPERATIVE)
        return OG_REFUSE(op->signatures[0], "the flags are 0x%x, of which 0x%x is unknown", flags,
                         flags & ~OPGEN_NO_COOPERATIVE);
    OG_TRY(og_match(op->signatures[0], args, count, &call->arguments));
    og_key_describe(&call->key, op->signatures[0], &call->arguments);
    return OPGEN_OK;
}

// The binder's messages have the op's name already.
static opgen_status with_op_name(const struct og_op *op, opgen_status status) {
    if (status == OPGEN_OK || status == OPGEN_BAD_ARGUMENT)
        return status;
    return og_fail(status, "%s: %s", op->name, opgen_error());
}

// A fault in the arguments is reported even where there is no device.
static opgen_status enter_call(struct og_call *call) {
    int telling = og_telling_tensor(&call->arguments);
    opgen_status status = og_scope_enter(
        &call->scope, telling == OG_NONE ? NULL : og_tensor_of(&call->arguments, telling)->data);
    if (status == OPGEN_OK)
        return OPGEN_OK;
    const struct og_instance *instance = NULL;
    struct og_binding binding;
    struct og_geometry geometry;
    OG_TRY(og_call_bind(call->op, &call->arguments, &instance, &binding, &geometry));
    if (status != OPGEN_BAD_ARGUMENT)
        return status;
    return OG_REFUSE(&instance->signature, "'%s' at %s", instance->signature.params[telling].name,
                     opgen_error());
}

static opgen_status prepare_and_launch(struct og_call *call, unsigned flags,
                                       struct og_prepared *likely, const opgen_options *options) {
    struct og_prepared *prepared = NULL;
    bool may_retry = false;
    OG_TRY(og_prepare(call, flags, likely, &prepared));
    opgen_status status = og_launch_prepared(call, prepared, options, &may_retry);
    og_prepared_release(prepared);
    if (may_retry && !(flags & OPGEN_NO_COOPERATIVE))
        return prepare_and_launch(call, flags | OPGEN_NO_COOPERATIVE, NULL, options);
    return status;
}

static const opgen_options default_call_options;

static opgen_status run_call(struct og_call *call, unsigned flags, struct og_prepared *likely,
                             const opgen_options *options) {
    OG_TRY(with_op_name(call->op, enter_call(call)));
    opgen_status status = prepare_and_launch(call, flags, likely, options);
    og_scope_leave(&call->scope);
    return with_op_name(call->op, status);
}

opgen_status opgen_call(opgen_module *module, const char *op, const opgen_arg *args, size_t count,
                        const opgen_options *options) {
    const struct og_op *found = NULL;
    struct og_call call;
    options = options ? options : &default_call_options;
    OG_TRY(og_module_find(module, op, &found));
    OG_TRY(begin_call(&call, module, found, args, count, options->flags));
    return run_call(&call, options->flags, NULL, options);
}

opgen_status opgen_infer(opgen_module *module, const char *op, const opgen_arg *args, size_t count,
                         const char *name, opgen_tensor *output) {
    const struct og_op *found = NULL;
    int chosen = 0;
    OG_TRY(og_module_find(module, op, &found));
    if (!name || !output)
        return OG_REFUSE(found->signatures[0], "the %s the output is NULL",
                         name ? "place for" : "name of");
    OG_TRY(og_choose(found->signatures, found->instance_count, args, count, &chosen));
    return og_infer(found->signatures[chosen], args, count, name, output);
}

// The copies that these pointers need or, without pointers, those that any call needs.
static opgen_status foresee_copies(const struct og_call *call, const struct og_prepared *prepared,
                                   struct og_operands *operands) {
    if (og_telling_tensor(&call->arguments) != OG_NONE)
        return og_bind_operands(prepared->instance, &call->arguments, &prepared->geometry,
                                operands);
    const og_param_set none[OG_MAX_PARAMS] = {0};
    og_choose_copies(prepared->instance, &prepared->geometry, none, operands);
    return OPGEN_OK;
}

// Moves the tensors in `moved` one element past alignment, and aligns the others.
static void misalign_tensors(struct og_binding *binding, og_param_set tensors, og_param_set moved) {
    while (tensors) {
        int i = og_take_lowest(&tensors);
        int size = moved & og_param_bit(i) ? og_type_size(binding->signature->params[i].type) : 0;
        binding->params[i].bits = OG_WORKSPACE_ALIGNMENT + (uint64_t)size;
    }
}

// Raises the plan's workspace to what the binding needs, with and without cooperation.
static opgen_status cover_binding(opgen_plan *plan, const struct og_binding *binding,
                                  const struct og_operands *operands) {
    const struct og_device *pretended = plan->module->pretended;
    struct og_device device = pretended ? *pretended : plan->prepared->context->device;
    bool may_cooperate = device.cooperative && !(plan->flags & OPGEN_NO_COOPERATIVE);
    for (int cooperative = 0; cooperative <= may_cooperate; cooperative++) {
        struct og_launches launches;
        device.cooperative = cooperative;
        OG_TRY(og_plan_launches(plan->prepared->instance, binding, &device, &launches));
        size_t bytes = launches.count ? og_workspace_bytes(&launches, operands) : 0;
        plan->workspace_bytes = bytes > plan->workspace_bytes ? bytes : plan->workspace_bytes;
        og_launches_free(&launches);
    }
    return OPGEN_OK;
}

// Covers the given pointers, and all tensors aligned, all misaligned, and each misaligned alone.
static opgen_status size_plan_workspace(const struct og_call *call, opgen_plan *plan) {
    const struct og_instance *instance = NULL;
    struct og_binding binding;
    struct og_geometry geometry;
    struct og_operands operands = {0};
    OG_TRY(og_call_bind(call->op, &call->arguments, &instance, &binding, &geometry));
    OG_TRY(foresee_copies(call, plan->prepared, &operands));
    OG_TRY(cover_binding(plan, &binding, &operands));
    og_param_set tensors = geometry.filled;
    misalign_tensors(&binding, tensors, tensors);
    OG_TRY(cover_binding(plan, &binding, &operands));
    for (og_param_set rest = tensors; rest;) {
        misalign_tensors(&binding, tensors, og_param_bit(og_take_lowest(&rest)));
        OG_TRY(cover_binding(plan, &binding, &operands));
    }
    misalign_tensors(&binding, tensors, 0);
    return cover_binding(plan, &binding, &operands);
}

static opgen_status fill_plan(opgen_plan *plan, const opgen_arg *args, size_t count) {
    struct og_call call;
    struct og_prepared *prepared = NULL;
    OG_TRY(begin_call(&call, plan->module, plan->op, args, count, plan->flags));
    OG_TRY(enter_call(&call));
    opgen_status status = og_prepare(&call, plan->flags, NULL, &prepared);
    og_scope_leave(&call.scope);
    OG_TRY(status);
    plan->prepared = prepared;
    return size_plan_workspace(&call, plan);
}

opgen_status opgen_plan_create(opgen_module *module, const char *op, const opgen_arg *args,
                               size_t count, unsigned flags, opgen_plan **plan) {
    if (!plan)
        return og_fail(OPGEN_BAD_ARGUMENT, "the place for the plan is NULL");
    *plan = NULL;
    const struct og_op *found = NULL;
    OG_TRY(og_module_find(module, op, &found));
    opgen_plan *made = malloc(sizeof *made);
    if (!made)
        return og_no_memory();
    *made = (opgen_plan){.module = module, .op = found, .flags = flags};
    module->references++;
    opgen_status status = with_op_name(found, fill_plan(made, args, count));
    if (status == OPGEN_OK)
        *plan = made;
    else
        opgen_plan_free(made);
    return status;
}

size_t opgen_plan_workspace_size(const opgen_plan *plan) {
    return plan ? plan->workspace_bytes : 0;
}

opgen_status opgen_plan_launch(opgen_plan *plan, const opgen_arg *args, size_t count,
                               const opgen_options *options) {
    if (!plan)
        return og_fail(OPGEN_BAD_ARGUMENT, "the plan is NULL");
    const struct og_signature *signature = plan->op->signatures[0];
    struct og_call call;
    options = options ? options : &default_call_options;
    OG_TRY(begin_call(&call, plan->module, plan->op, args, count, options->flags));
    OG_TRY(og_key_check_same(&plan->prepared->key, &call.key, signature));
    return run_call(&call, plan->flags | options->flags, plan->prepared, options);
}

void opgen_plan_free(opgen_plan *plan) {
    if (!plan)
        return;
    og_prepared_release(plan->prepared);
    opgen_module_free(plan->module);
    free(plan);
}
