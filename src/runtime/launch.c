// Queues a prepared call's copies and kernels on a stream.
#include "runtime/call.h"
#include "runtime/workspace.h"

#include <string.h>

static og_result launch_kernel(const struct og_prepared *prepared, int index, void *params,
                               void *stream, bool allows_overlap) {
    const struct og_launch *launch = &prepared->launches.items[index];
    void *function = prepared->functions[index];
    bool overlaps = launch->overlaps && allows_overlap;
    if (!launch->cooperative && !overlaps)
        return og_cu.LaunchKernel(function, launch->grid, 1, 1, launch->block, 1, 1,
                                  launch->shared_bytes, stream, &params, NULL);
    struct og_launch_attribute attributes[] = {
        {OG_CU_LAUNCH_COOPERATIVE, {1}}, {OG_CU_LAUNCH_PROGRAMMATIC_STREAM_SERIALIZATION, {1}}};
    struct og_launch_config config = {
        .grid = {launch->grid, 1, 1},
        .block = {launch->block, 1, 1},
        .shared_bytes = launch->shared_bytes,
        .stream = stream,
        .attributes = launch->cooperative ? attributes : attributes + 1,
        .attribute_count = (unsigned)(launch->cooperative + overlaps),
    };
    return og_cu.LaunchKernelEx(&config, function, &params, NULL);
}

// Whether the first `count` launches write memory that the op also reads.
static bool launches_overwrite(const struct og_launches *launches, int count,
                               const struct og_operands *operands) {
    for (const struct og_launch *launch = launches->items; launch < launches->items + count;
         launch++)
        for (int i = 0; i < launch->patch_count; i++)
            if (launch->patches[i].kind == OG_PATCH_WRITE &&
                (operands->overwritten & og_param_bit(launch->patches[i].param)))
                return true;
    return false;
}

static opgen_status fail_launch(struct og_prepared *prepared, int index, void *stream,
                                const struct og_operands *operands, og_result result,
                                bool *may_retry) {
    const struct og_launch *launch = &prepared->launches.items[index];
    if (launch->cooperative && (result == OG_CU_COOPERATIVE_LAUNCH_TOO_LARGE ||
                                result == OG_CU_NOT_SUPPORTED || result == OG_CU_NOT_PERMITTED)) {
        prepared->refusing_stream = (uintptr_t)stream + 1;
        *may_retry = !launches_overwrite(&prepared->launches, index, operands);
    }
    opgen_status status = og_driver_fail(result, "the launch");
    return og_fail(status, "kernel %s: %s", launch->variant->entry, opgen_error());
}

static opgen_status queue_work(const struct og_call *call, struct og_prepared *prepared,
                               const struct og_placement *placement, bool capturing,
                               bool *may_retry) {
    const opgen_module *module = call->module;
    void *stream = call->stream;
    // Older graphs have no edge that lets a kernel start early. Waiting in full is always right.
    bool allows_overlap =
        !capturing || prepared->context->driver_version >= OG_CU_VERSION_OF_OVERLAP_IN_GRAPHS;
    for (og_param_set rest = placement->operands->copied; rest;) {
        struct og_copy copy = og_placed_copy(placement, og_take_lowest(&rest));
        OG_TRY(OG_CU(MemcpyDtoDAsync, copy.to, copy.from, copy.bytes, stream));
    }
    for (int i = 0; i < prepared->launches.count; i++) {
        const struct og_launch *launch = &prepared->launches.items[i];
        _Alignas(16) unsigned char params[OG_MAX_PARAM_BYTES];
        memcpy(params, launch->params, (size_t)launch->param_bytes);
        og_apply_patches(launch, placement, params);
        og_result result = launch_kernel(prepared, i, params, stream, allows_overlap);
        if (result != 0)
            return fail_launch(prepared, i, stream, placement->operands, result, may_retry);
        if (module->observer)
            module->observer(module->observer_context, prepared->instance, launch);
    }
    return OPGEN_OK;
}

static opgen_status check_workspace(const struct og_prepared *prepared,
                                    const struct og_operands *operands,
                                    const opgen_options *options, size_t needed) {
    const struct og_signature *signature = &prepared->instance->signature;
    uint64_t begin = (uintptr_t)options->workspace;
    if (options->workspace_size < needed)
        return OG_REFUSE(signature, "the workspace has %zu bytes, but this call needs %zu%s",
                         options->workspace_size, needed,
                         operands->copied ? ", with a copy of an input that it overwrites" : "");
    if (begin % OG_WORKSPACE_ALIGNMENT != 0)
        return OG_REFUSE(signature, "the workspace is at %p, but must be aligned to %d bytes",
                         options->workspace, OG_WORKSPACE_ALIGNMENT);
    for (og_param_set rest = prepared->geometry.filled; rest;) {
        int i = og_take_lowest(&rest);
        struct og_span span = prepared->geometry.spans[i];
        uint64_t low = operands->bits[i] + (uint64_t)span.low;
        if (low < begin + needed && begin < operands->bits[i] + (uint64_t)span.high)
            return OG_REFUSE(signature,
                             "the workspace overlaps '%s': this call uses %zu bytes at %p, and "
                             "the tensor %zu at %p",
                             signature->params[i].name, needed, options->workspace,
                             (size_t)(span.high - span.low), (void *)(uintptr_t)low);
    }
    return OPGEN_OK;
}

// A workspace that is too small is taken, and then refused, unless it has the size that the plan
// promised. The runtime's own then serves. Copies for aliases that the plan did not see are no part
// of that promise.
static bool takes_callers_workspace(const struct og_call *call, const struct og_prepared *prepared,
                                    const opgen_options *options) {
    if (!options->workspace)
        return false;
    struct og_operands unaliased = {0};
    og_choose_copies(&prepared->instance->signature, &prepared->launches, &prepared->geometry,
                     &unaliased);
    bool is_as_promised =
        call->promised_workspace > 0 && options->workspace_size >= call->promised_workspace - 1;
    return !is_as_promised ||
           options->workspace_size >= og_workspace_bytes(&prepared->launches, &unaliased);
}

opgen_status og_launch_prepared(const struct og_call *call, struct og_prepared *prepared,
                                const opgen_options *options, bool *may_retry) {
    const struct og_launches *launches = &prepared->launches;
    struct og_operands operands;
    const struct og_signature *signature = &prepared->instance->signature;
    OG_TRY(og_bind_operands(signature, &call->arguments, &prepared->geometry, &operands));
    og_choose_copies(signature, launches, &prepared->geometry, &operands);
    if (launches->count == 0)
        return OPGEN_OK;
    struct og_capture capture;
    OG_TRY(og_capture_find(call->stream, &capture));
    if (capture.graph)
        OG_TRY(og_graph_hold(&capture, call->module, prepared->context, 0));
    struct og_workspace workspace = {.context = prepared->context,
                                     .stream = call->stream,
                                     .capture = &capture,
                                     .size = og_workspace_bytes(launches, &operands),
                                     .uses_counters = launches->uses_counters};
    opgen_status status = OPGEN_OK;
    if (workspace.size > 0 && takes_callers_workspace(call, prepared, options)) {
        OG_TRY(check_workspace(prepared, &operands, options, workspace.size));
        workspace.address = (uintptr_t)options->workspace;
    } else if (workspace.size > 0) {
        status = og_workspace_borrow(call->module, &workspace);
    }
    if (status == OPGEN_OK) {
        struct og_placement placement =
            og_place(launches, &prepared->geometry, &operands, workspace.address);
        status = queue_work(call, prepared, &placement, capture.graph != NULL, may_retry);
    }
    return og_workspace_finish(&workspace, status);
}
