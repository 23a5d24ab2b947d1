// Times replays of a graph.
#include "cli/timing.h"

#include "cli/cli.h"
#include "runtime/driver.h"

#include <math.h>
#include <stdlib.h>

// The sets of tensors hold at least this much, unless that takes more than MOST_SETS.
#define ROTATED_BYTES 300e6
// A replay moves this much, or has MOST_CALLS, so that the gap between replays hardly counts.
#define REPLAYED_BYTES 4e9
enum { MOST_SETS = 64, MOST_CALLS = 256, REPLAYS = 7 };

struct workload workload_for(double bytes) {
    int sets = (int)fmin(ceil(ROTATED_BYTES / bytes), MOST_SETS);
    int rounds = (int)ceil(fmin(REPLAYED_BYTES / bytes, MOST_CALLS) / sets);
    return (struct workload){.sets = sets, .calls = sets * rounds};
}

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double quantile(double *values, int count, double share) {
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    return values[(int)ceil(share * (count - 1))];
}

static void *capture(const struct workload *workload, void *stream) {
    void *graph, *executable;
    workload->queue(workload->context, 0, stream); // loads the kernels
    must(OG_CU(StreamSynchronize, stream));
    must(OG_CU(StreamBeginCapture, stream, OG_CU_CAPTURE_RELAXED));
    for (int i = 0; i < workload->calls; i++)
        workload->queue(workload->context, i % workload->sets, stream);
    must(OG_CU(StreamEndCapture, stream, &graph));
    must(OG_CU(GraphInstantiateWithFlags, &executable, graph, 0));
    must(OG_CU(GraphDestroy, graph));
    return executable;
}

// The first replay is not counted: it lets the host get ahead of the GPU.
static double milliseconds_a_replay(void *graph, void *stream) {
    void *ends[REPLAYS + 1];
    for (int i = 0; i <= REPLAYS; i++) {
        must(OG_CU(EventCreate, &ends[i], 0));
        must(OG_CU(GraphLaunch, graph, stream));
        must(OG_CU(EventRecord, ends[i], stream));
    }
    must(OG_CU(StreamSynchronize, stream));
    double times[REPLAYS];
    for (int i = 0; i < REPLAYS; i++) {
        float time;
        must(OG_CU(EventElapsedTime, &time, ends[i], ends[i + 1]));
        times[i] = time;
    }
    for (int i = 0; i <= REPLAYS; i++)
        must(OG_CU(EventDestroy, ends[i]));
    return quantile(times, REPLAYS, 0.5);
}

double microseconds_a_call(const struct workload *workload) {
    void *stream;
    must(OG_CU(StreamCreate, &stream, OG_CU_STREAM_NON_BLOCKING));
    void *graph = capture(workload, stream);
    double time = milliseconds_a_replay(graph, stream);
    must(OG_CU(GraphExecDestroy, graph));
    must(OG_CU(StreamDestroy, stream));
    return 1e3 * time / workload->calls;
}
