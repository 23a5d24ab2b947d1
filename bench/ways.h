// Every way to run a case's kernels: what timing them and fitting the planner's prices share.
#ifndef OPGEN_BENCH_WAYS_H
#define OPGEN_BENCH_WAYS_H

#include "measure.h"
#include "plan/planner.h"

// In a file of times, each case's line is followed by one of these for each way: its name, its
// time, the stream's, and the modelled cost of the call's other kernels.
#define TIMED_WAY "#way\t"

struct way {
    struct og_way way; // its parts live in the arena
    const char *name;
    double cost;
};

typedef VECTOR(struct way) way_list;

// Cheapest first.
way_list list_ways(struct arena *arena, const struct job *job, const struct og_device *device);
// A plan for the current device that takes `way`. It needs the job's module to itself.
opgen_plan *plan_way(const struct run *run, const struct job *job, const struct way *way);

#endif
