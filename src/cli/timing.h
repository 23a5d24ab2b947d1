// The GPU time of one call. Replaying a graph of calls leaves out the host's time, and they rotate
// over so many sets of tensors that each finds the L2 cache cold.
#ifndef OPGEN_CLI_TIMING_H
#define OPGEN_CLI_TIMING_H

struct workload {
    int sets, calls;
    void (*queue)(void *context, int set, void *stream);
    void *context;
};

// The sets and calls that suit a call which moves `bytes`.
struct workload workload_for(double bytes);
// The median over the replays, which run on a stream of their own.
double microseconds_a_call(const struct workload *workload);
// Sorts `values`, and gives the one that has `share` of them below it.
double quantile(double *values, int count, double share);

#endif
