// The time that each case takes on the device, beside the plain stream's over as many bytes.
#include "measure.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct result {
    const struct job *job;
    opgen_plan *plan;
    double time, stream; // 0 for a case that was refused
};

struct planning {
    const struct run *run;
    struct result *results;
};

static opgen_status plan_job(const struct run *run, struct result *result) {
    const struct job *job = result->job;
    struct call call;
    bind_call(&call, job, run->rig.pool, 0);
    return opgen_plan_create(job->module, job->source->op, call.args, call.count, 0, &result->plan);
}

// Planning makes the driver compile each kernel, which takes longer than timing it. A failure is
// left for the main thread to meet again and report.
static void plan_ahead(void *context, int number) {
    const struct planning *planning = context;
    plan_job(planning->run, &planning->results[number]);
}

static void describe_launch(void *context, const struct og_instance *instance,
                            const struct og_launch *launch) {
    (void)instance;
    struct text *text = context;
    text_printf(text, "%s%s %ux%u %uB%s", text->length ? "; " : "", launch->variant->entry,
                launch->grid, launch->block, launch->shared_bytes,
                launch->cooperative ? " cooperative" : "");
}

static void report_refusal(struct run *run) {
    printf("\trefused: %s\n", opgen_error());
    run->failed = true;
}

static void time_case(struct run *run, struct result *result) {
    const struct job *job = result->job;
    print_case(job);
    if (!result->plan && plan_job(run, result) != OPGEN_OK) {
        report_refusal(run);
        return;
    }
    opgen_options options = options_for(&run->rig, result->plan);
    struct text launches = {.arena = run->arena};
    watch_job(&run->rig, job, result->plan, &options, describe_launch, &launches);
    result->time = time_job(&run->rig, job, result->plan, options);
    result->stream = time_job(&run->rig, job, NULL, options);
    printf("\t%.1f\t%.2f\t%.2f\t%.3f\t%zu\t%s\n", job->bytes / 1e6, result->time, result->stream,
           result->time / result->stream, options.workspace_size, text_string(&launches));
    opgen_plan_free(result->plan);
    if (options.workspace)
        must(opgen_free(options.workspace));
}

static struct result *time_cases(struct run *run) {
    struct result *results = ARENA_ARRAY(run->arena, struct result, run->count);
    for (int i = 0; i < run->count; i++)
        results[i].job = &run->jobs[i];
    each_in_parallel(&run->rig, run->count, plan_ahead, &(struct planning){run, results});
    puts(CASE_HEADING "\tMB\topgen_us\tstream_us\tratio\tworkspace_bytes\tlaunches");
    for (int i = 0; i < run->count; i++)
        time_case(run, &results[i]);
    return results;
}

static double ratio_of(const struct result *result) {
    return result->time / result->stream;
}

static int worst_first(const void *left, const void *right) {
    return (ratio_of(left) < ratio_of(right)) - (ratio_of(left) > ratio_of(right));
}

static void print_distribution(double *ratios, int count) {
    static const double shares[] = {0.5, 0.75, 0.9, 0.95, 1}, bounds[] = {1.1, 1.25, 1.5, 2};
    double logarithms = 0;
    for (int i = 0; i < count; i++)
        logarithms += log(ratios[i]);
    printf("# geometric mean %.3f\n# percentiles:", exp(logarithms / count));
    for (int i = 0; i < COUNT_OF(shares); i++)
        printf("  %.0f%% %.2f", 100 * shares[i], quantile(ratios, count, shares[i]));
    printf("\n# share within:");
    for (int i = 0; i < COUNT_OF(bounds); i++) {
        int within = 0;
        while (within < count && ratios[within] <= bounds[i])
            within++;
        printf("  %.2fx %.1f%%", bounds[i], 100.0 * within / count);
    }
    putchar('\n');
}

// Below this, the launch's fixed cost is much of the time.
enum { LARGE_MB = 50 };

void measure_device(struct run *run) {
    struct result *results = time_cases(run);
    int count = 0;
    for (int i = 0; i < run->count; i++)
        if (results[i].time && results[i].job->bytes > LARGE_MB * 1e6)
            results[count++] = results[i];
    if (count < 2)
        return;
    qsort(results, (size_t)count, sizeof *results, worst_first);
    double *ratios = ARENA_ARRAY(run->arena, double, count);
    for (int i = 0; i < count; i++)
        ratios[i] = ratio_of(&results[i]);
    printf("# time over the stream's, in the %d cases above %d MB\n", count, LARGE_MB);
    print_distribution(ratios, count);
    for (int i = 0; i < count / 12; i++) {
        printf("# worst: %.2f\t", ratio_of(&results[i]));
        print_case(results[i].job);
        putchar('\n');
    }
}

void measure_pairs(struct run *run) {
    const struct result *results = time_cases(run);
    for (const struct result *pair = results; pair + 1 < results + run->count; pair += 2) {
        printf("# %.2f times the bytes take %.2f times as long\t",
               pair[1].job->bytes / pair[0].job->bytes, pair[1].time / pair[0].time);
        print_case(pair[1].job);
        putchar('\n');
    }
}

static void preview_case(struct run *run, const struct job *job) {
    struct og_preview preview;
    if (preview_job(job, device_profile("h100"), &preview) != OPGEN_OK) {
        report_refusal(run);
        return;
    }
    struct text launches = {.arena = run->arena};
    for (int i = 0; i < preview.launches.count; i++)
        describe_launch(&launches, preview.instance, &preview.launches.items[i]);
    printf("\t%.1f\t%zu\t%s\n", job->bytes / 1e6, preview.workspace_bytes, text_string(&launches));
    og_launches_free(&preview.launches);
}

void preview_h100(struct run *run) {
    puts(CASE_HEADING "\tMB\tworkspace_bytes\tlaunches");
    for (int i = 0; i < run->count; i++) {
        print_case(&run->jobs[i]);
        preview_case(run, &run->jobs[i]);
    }
}
