// Writes a trial for a person to read.
#include "check/trial.h"

static const char *const STYLE_NAMES[DATA_STYLE_COUNT] = {
    [DATA_POSITIVE] = "positive",     [DATA_NEGATIVE] = "negative",  [DATA_OFFSET] = "far from 0",
    [DATA_WHOLE] = "whole numbers",   [DATA_WIDE] = "of many sizes", [DATA_SPARSE] = "mostly 0",
    [DATA_NEAR_ONE] = "near 1 or -1",
};

static void put_list(struct text *out, const int64_t *items, int count) {
    text_put(out, "[");
    for (int i = 0; i < count; i++)
        text_printf(out, i ? ", %lld" : "%lld", (long long)items[i]);
    text_put(out, "]");
}

static void describe_tensor(struct text *out, const struct trial *trial, int param) {
    struct trial_view view = trial_view(trial, param);
    if (view.owner != param) {
        text_printf(out, "the same view as %s", trial->signature->params[view.owner].name);
        return;
    }
    text_put(out, og_type_name(view.tensor.type));
    put_list(out, view.tensor.shape, view.tensor.rank);
    text_put(out, ", strides ");
    put_list(out, view.tensor.strides, view.tensor.rank);
    int past = (int)(view.origin * og_type_size(view.tensor.type) % OG_ALIGNMENT);
    if (past)
        text_printf(out, ", at %d bytes past a multiple of %d", past, OG_ALIGNMENT);
    const char *style = STYLE_NAMES[trial->params[param].style];
    if (style && trial->signature->params[param].read)
        text_printf(out, ", %s", style);
}

static void describe_axes(struct text *out, const opgen_axes *axes) {
    int64_t items[OPGEN_MAX_RANK];
    for (int i = 0; i < axes->count; i++)
        items[i] = axes->axes[i];
    if (axes->count == OPGEN_ALL_AXES)
        text_put(out, "all");
    else
        put_list(out, items, axes->count);
}

static void describe_argument(struct text *out, const struct trial *trial, int param,
                              const opgen_arg *arg) {
    text_printf(out, "    %s = ", arg->name);
    if (arg->kind == OPGEN_ARG_TENSOR)
        describe_tensor(out, trial, param);
    else if (arg->kind == OPGEN_ARG_AXES)
        describe_axes(out, arg->value.axes);
    else if (arg->kind == OPGEN_ARG_FLOAT)
        text_printf(out, "%.17g", arg->value.real);
    else if (arg->kind == OPGEN_ARG_INT)
        text_printf(out, "%lld", (long long)arg->value.integer);
    else
        text_printf(out, "%llu", (unsigned long long)arg->value.natural);
    text_put(out, "\n");
}

static void describe_launches(struct text *out, const struct subject *subject,
                              const struct trial *trial) {
    struct og_device device = trial_device(subject, trial);
    text_printf(out, "  planned for %d multiprocessors with %d bytes of shared memory%s%s%s\n",
                device.multiprocessors, device.shared_per_block,
                trial->variety ? ", not for speed" : "",
                trial->cooperative ? "" : ", no cooperative launch",
                trial->own_workspace ? ", the caller's workspace" : "");
    struct og_launches launches;
    if (trial_plan(subject, trial, &launches) != TRIAL_FITS)
        return;
    for (int i = 0; i < launches.count; i++)
        launch_describe(out, &launches.items[i]);
    og_launches_free(&launches);
}

void trial_describe(struct text *out, const struct subject *subject, const struct trial *trial) {
    void *nowhere[OG_MAX_PARAMS] = {0};
    struct trial_call call;
    trial_call(trial, nowhere, &call);
    text_printf(out, "  with these arguments%s\n",
                trial->specials ? ", and special values among the data" : "");
    const opgen_arg *arg = call.args;
    for (int i = 0; i < trial->signature->param_count; i++)
        if (trial->params[i].given)
            describe_argument(out, trial, i, arg++);
    describe_launches(out, subject, trial);
}
