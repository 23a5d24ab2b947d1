// Workspaces are allocated, zeroed and freed in stream order, so no call waits for the device.
#include "runtime/workspace.h"

static struct og_kept_workspace *find_kept(struct og_context *context, unsigned long long id) {
    for (int i = context->workspace_count; i-- > 0;)
        if (context->workspaces[i].stream_id == id)
            return &context->workspaces[i];
    return NULL;
}

// NULL once all are taken.
static struct og_kept_workspace *find_or_add_kept(opgen_module *module, struct og_context *context,
                                                  unsigned long long id) {
    struct og_kept_workspace *kept = find_kept(context, id);
    if (kept)
        return kept;
    pthread_mutex_lock(&module->lock);
    kept = find_kept(context, id);
    if (!kept && context->workspace_count < OG_KEPT_WORKSPACES) {
        kept = &context->workspaces[context->workspace_count];
        kept->stream_id = id;
        pthread_mutex_init(&kept->lock, NULL);
        context->workspace_count++;
    }
    pthread_mutex_unlock(&module->lock);
    return kept;
}

static opgen_status allocate_workspace(og_address *address, size_t size, void *stream) {
    int mode = og_capture_relax();
    opgen_status status = OG_CU(MemAllocAsync, address, size, stream);
    og_capture_restore(mode);
    if (status == OPGEN_OK)
        return OPGEN_OK;
    *address = 0;
    return og_fail(status, "cannot allocate a workspace of %zu bytes; the caller may pass one (%s)",
                   size, opgen_error());
}

static og_result free_workspace(og_address address, void *stream) {
    int mode = og_capture_relax();
    og_result result = og_cu.MemFreeAsync(address, stream);
    og_capture_restore(mode);
    return result;
}

static og_result zero_counters(const struct og_workspace *workspace) {
    return og_cu.MemsetD8Async(workspace->address, 0, OG_COUNTER_BYTES, workspace->stream);
}

// Grows by half at least, so that a run of rising sizes allocates seldom.
static opgen_status grow_kept(struct og_kept_workspace *kept, size_t size, void *stream) {
    size_t ample = kept->size + kept->size / 2 > size ? kept->size + kept->size / 2 : size;
    if (kept->address)
        OG_TRY(og_driver_check(free_workspace(kept->address, stream), "cuMemFreeAsync"));
    kept->size = 0;
    kept->counters_are_zero = false;
    OG_TRY(allocate_workspace(&kept->address, ample, stream));
    kept->size = ample;
    return OPGEN_OK;
}

static opgen_status ready_kept(struct og_workspace *workspace) {
    struct og_kept_workspace *kept = workspace->kept;
    if (kept->size < workspace->size)
        OG_TRY(grow_kept(kept, workspace->size, workspace->stream));
    workspace->address = kept->address;
    if (workspace->uses_counters && !kept->counters_are_zero) {
        OG_TRY(og_driver_check(zero_counters(workspace), "cuMemsetD8Async"));
        kept->counters_are_zero = true;
    }
    return OPGEN_OK;
}

static opgen_status ready_temporary(struct og_workspace *workspace) {
    OG_TRY(allocate_workspace(&workspace->address, workspace->size, workspace->stream));
    workspace->is_temporary = true;
    return og_driver_check(workspace->uses_counters ? zero_counters(workspace) : 0,
                           "cuMemsetD8Async");
}

// A graph may be replayed on any stream, so under capture the memory must be the graph's own.
opgen_status og_workspace_borrow(opgen_module *module, struct og_context *context,
                                 struct og_workspace *workspace) {
    int capturing = 0;
    OG_TRY(OG_CU(StreamIsCapturing, workspace->stream, &capturing));
    if (!capturing) {
        unsigned long long id = 0;
        OG_TRY(OG_CU(StreamGetId, workspace->stream, &id));
        workspace->kept = find_or_add_kept(module, context, id);
    }
    if (!workspace->kept)
        return ready_temporary(workspace);
    pthread_mutex_lock(&workspace->kept->lock);
    return ready_kept(workspace);
}

opgen_status og_workspace_finish(const struct og_workspace *workspace, opgen_status status) {
    bool counters_are_suspect = status != OPGEN_OK && workspace->uses_counters;
    if (workspace->kept) {
        workspace->kept->counters_are_zero &= !counters_are_suspect;
        pthread_mutex_unlock(&workspace->kept->lock);
    } else if (workspace->is_temporary) {
        og_result result = free_workspace(workspace->address, workspace->stream);
        if (status == OPGEN_OK)
            return og_driver_check(result, "cuMemFreeAsync");
    } else if (counters_are_suspect && workspace->address) {
        zero_counters(workspace);
    }
    return status;
}
