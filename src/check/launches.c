// What a trial would launch, found without a device.
#include "check/trial.h"

#include "bind/bind.h"

// A grid picked at random may leave a long row to one thread. The planner proper avoids that, and
// such a sum is deeper than the reference allows.
enum { MOST_ARBITRARY_CHUNKS = 24 };
// It may also repeat a row's reduction at each element, which takes quadratic time.
#define MOST_ARBITRARY_WORK 1e7
enum { USUAL_TRIPS = 8 }; // of a ragged loop

static bool may_be_refused(const struct trial *trial) {
    for (int dim = 0; dim < trial->dim_count; dim++)
        if (trial->extents[dim] == 0)
            return true;
    return trial->signature->requirement_count > 0;
}

static bool is_hopeless(const struct trial *trial, const struct og_launches *launches) {
    for (int i = 0; i < launches->count; i++)
        if (launches->items[i].tiling.chunks > MOST_ARBITRARY_CHUNKS ||
            launch_work(trial, &launches->items[i]) > MOST_ARBITRARY_WORK)
            return true;
    return false;
}

enum trial_fitness trial_plan(const struct subject *subject, const struct trial *trial,
                              struct og_launches *launches) {
    void *buffers[OG_MAX_PARAMS];
    for (int i = 0; i < OG_MAX_PARAMS; i++)
        buffers[i] = (void *)((uintptr_t)(i + 1) << 40);
    struct trial_call call;
    struct og_binding binding;
    trial_call(trial, buffers, &call);
    if (og_bind(&subject->instance->signature, call.args, call.count, &binding) != OPGEN_OK)
        return may_be_refused(trial) ? TRIAL_REFUSED : TRIAL_MISHANDLED;
    struct og_device device = trial_device(subject, trial);
    device.cooperative &= trial->cooperative;
    if (og_plan_launches(subject->instance, &binding, &device, launches) != OPGEN_OK)
        return TRIAL_MISHANDLED;
    if (!trial->variety || !is_hopeless(trial, launches))
        return TRIAL_FITS;
    og_launches_free(launches);
    return TRIAL_REFUSED;
}

uint64_t launch_traits(const struct og_launch *launch) {
    struct og_form form = og_form_of(launch->kernel, launch->variant);
    union og_tiling t = launch->tiling;
    int64_t chunk = t.depth * form.indices;
    const bool traits[] = {
        t.team > 1,
        launch->cooperative,
        t.first_phase > 0,
        t.tiles > 1,
        t.tiles > t.teams,
        t.chunks > 1,
        t.resident_chunks > 0,
        t.resident_chunks > 0 && t.chunks > t.resident_chunks,
        t.lanes > 1,
        t.lanes > OG_WARP,
        t.rows > 1 && t.row_count > 1,
        t.fold > 1,
        t.loop_count > 1 && t.loop_count % chunk != 0,
        t.row_count % t.rows != 0,
        form.segmented && t.cut_extent != t.segment * form.unroll,
        t.loop_dims > 1,
        t.row_dims > 1 || t.column_dims > 1,
        t.fallen_back != 0,
        t.wrap > 0,
        t.peel_count > 0 || t.is_dense,
        t.team > 1 && t.stages > 1,
        t.team > 1 && t.team_lanes > 1,
        t.team > 1 && t.team_lanes < t.lanes,
        t.sheet_rows<t.row_count, t.group_lanes> 1,
    };
    uint64_t set = 0;
    for (int i = 0; i < COUNT_OF(traits); i++)
        set |= (uint64_t)1 << (traits[i] ? i : i + TRAIT_COUNT);
    return set;
}

static double trips_of(const struct trial *trial, og_axis_set loops) {
    double trips = 1;
    for (int dim = 0; dim < trial->dim_count; dim++) {
        int axis = trial->axis_of[dim];
        if (loops & og_axis_bit(axis))
            trips *=
                trial->signature->axes[axis].ragged ? USUAL_TRIPS : (double)trial->extents[dim];
    }
    return trips;
}

double launch_work(const struct trial *trial, const struct og_launch *launch) {
    const struct og_variant *variant = launch->variant;
    union og_tiling t = launch->tiling;
    int64_t warps = t.tiles * t.team * launch->block / OG_WARP;
    int merges = __builtin_ctzll((uint64_t)t.lanes) * (t.team > 1 ? 2 : 1);
    const int64_t times[OG_FREQUENCY_COUNT] = {1, t.chunks, merges, t.peel_count > 0};
    double work = 0;
    for (int i = 0; i < variant->work_count; i++)
        work += (double)times[variant->work[i].frequency] * variant->work[i].instructions *
                trips_of(trial, variant->work[i].loops);
    return (double)warps * work;
}

void launch_describe(struct text *out, const struct og_launch *launch) {
    union og_tiling t = launch->tiling;
    text_printf(out, "    %s: grid %u, block %u, %u shared bytes%s\n", launch->variant->entry,
                launch->grid, launch->block, launch->shared_bytes,
                launch->cooperative ? ", cooperative" : "");
    text_printf(out, "      tiles %.0f, team %d, rows %d, lanes %d, chunks %.0f, resident %d\n",
                (double)t.tiles, (int)t.team, (int)t.rows, (int)t.lanes, (double)t.chunks,
                (int)t.resident_chunks);
}
