// The device's side of a run: the pool of tensors, the copy, and timing on both.
#include "measure.h"

#include "runtime/driver.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { NOISE_BYTES = 1 << 20 };
#define LONGEST_REPLAY 20e3 // microseconds

// The copy is written out here so that no change to the compiler can move the yardstick.
// Each thread negates four floats.
enum { COPY_BLOCK = 256, COPY_WORD = 16 };
static const char copy_ptx[] =
    ".version 6.3\n.target sm_75\n.address_size 64\n"
    ".visible .entry negate(.param .align 8 .b8 args[24])\n{\n"
    ".reg .pred %p<1>;\n.reg .b32 %r<4>;\n.reg .b64 %d<3>;\n"
    "mov.u32 %r0,%ctaid.x;\nmov.u32 %r1,%ntid.x;\nmov.u32 %r2,%tid.x;\n"
    "mad.lo.u32 %r0,%r0,%r1,%r2;\nmul.wide.u32 %d0,%r0,16;\n"
    "ld.param.b64 %d1,[args+16];\nsetp.le.u64 %p0,%d1,%d0;\n@%p0 bra $done;\n"
    "ld.param.b64 %d1,[args];\nadd.u64 %d1,%d1,%d0;\n"
    "ld.param.b64 %d2,[args+8];\nadd.u64 %d2,%d2,%d0;\n"
    "ld.global.v4.b32 {%r0,%r1,%r2,%r3},[%d1];\n"
    "neg.f32 %r0,%r0;\nneg.f32 %r1,%r1;\nneg.f32 %r2,%r2;\nneg.f32 %r3,%r3;\n"
    "st.global.v4.b32 [%d2],{%r0,%r1,%r2,%r3};\n"
    "$done:\nret;\n}\n";

static struct workload rotation(const struct rig *rig, double bytes) {
    if (rig->simulated)
        return (struct workload){.sets = 2, .calls = 2};
    struct workload workload = workload_for(bytes);
    if (rig->hurried)
        workload.calls = (workload.calls / workload.sets + 2) / 3 * workload.sets;
    return workload;
}

// What one set of the copy takes of each half of the pool.
static size_t copy_pitch(double bytes) {
    size_t block = COPY_BLOCK * COPY_WORD;
    return ((size_t)(bytes / 2) / block + 1) * block;
}

// Read as f16, bf16, f32 or f64, these bits are numbers of either sign, below 2 and not subnormal.
static void *make_noise(struct arena *arena, uint32_t seed) {
    uint16_t *halves = ARENA_ARRAY(arena, uint16_t, NOISE_BYTES / 2);
    uint32_t state = seed;
    for (size_t i = 0; i < NOISE_BYTES / 2; i++) {
        state = state * 1664525 + 1013904223;
        halves[i] = (uint16_t)((state >> 16 & 0x83ff) | 0x3c00);
    }
    void *noise;
    must(opgen_malloc(&noise, NOISE_BYTES));
    must(opgen_copy_to_device(noise, halves, NOISE_BYTES));
    must(opgen_synchronize(NULL));
    return noise;
}

void copy_on_device(const struct rig *rig, void *to, const void *from, size_t size) {
    must(OG_CU(MemcpyDtoDAsync, (uintptr_t)to, (uintptr_t)from, size, rig->stream));
}

static void spread_noise(const struct rig *rig, char *memory, size_t size) {
    size_t filled = size < NOISE_BYTES ? size : NOISE_BYTES;
    copy_on_device(rig, memory, rig->noise, filled);
    for (; filled < size; filled *= 2)
        copy_on_device(rig, memory + filled, memory,
                       size - filled < filled ? size - filled : filled);
}

static void stock_tensor(const struct rig *rig, const struct job *job, int index) {
    struct call first, other;
    size_t size;
    void *values = fill_tensor(&job->source->arguments[index], &size);
    bind_call(&first, job, rig->pool, 0);
    must(opgen_copy_to_device(first.tensors[index].data, values, size));
    must(opgen_synchronize(NULL));
    free(values);
    for (int set = 1; set < rotation(rig, job->bytes).sets; set++) {
        bind_call(&other, job, rig->pool, set);
        copy_on_device(rig, other.tensors[index].data, first.tensors[index].data, size);
    }
}

void stock_pool(struct rig *rig, const struct job *job) {
    if (rig->stocked == job)
        return;
    rig->stocked = job;
    unsigned left = alarm(0); // The host may take long to draw values, which is no hang.
    spread_noise(rig, rig->pool.inputs, rig->input_bytes);
    spread_noise(rig, rig->pool.outputs, rig->output_bytes);
    must(opgen_synchronize(rig->stream));
    for (int i = 0; i < job->source->count; i++)
        if (job->source->arguments[i].fill)
            stock_tensor(rig, job, i);
    alarm(left);
    must(opgen_synchronize(rig->stream));
}

struct rig open_rig(struct arena *arena, bool simulated, const struct job *jobs, int count,
                    uint32_t seed) {
    struct rig rig = {.simulated = simulated};
    int device;
    must(OG_CU(DeviceGet, &device, 0));
    must(OG_CU(DevicePrimaryCtxRetain, &rig.context, device));
    must(OG_CU(CtxSetCurrent, rig.context));
    must(OG_CU(StreamCreate, &rig.stream, OG_CU_STREAM_NON_BLOCKING));
    double inputs = 0, outputs = 0;
    for (const struct job *job = jobs; job < jobs + count; job++) {
        double sets = rotation(&rig, job->bytes).sets, copy = (double)copy_pitch(job->bytes);
        inputs = fmax(inputs, sets * fmax((double)job->input_bytes, copy));
        outputs = fmax(outputs, sets * fmax((double)job->output_bytes, copy));
    }
    rig.input_bytes = (size_t)inputs;
    rig.output_bytes = (size_t)outputs;
    must(opgen_malloc((void **)&rig.pool.inputs, rig.input_bytes));
    must(opgen_malloc((void **)&rig.pool.outputs, rig.output_bytes));
    rig.noise = make_noise(arena, seed);
    return rig;
}

opgen_options options_for(const struct rig *rig, const opgen_plan *plan) {
    opgen_options options = {.stream = rig->stream,
                             .workspace_size = opgen_plan_workspace_size(plan)};
    if (options.workspace_size) {
        must(opgen_malloc(&options.workspace, options.workspace_size));
        must(OG_CU(MemsetD8Async, (uintptr_t)options.workspace, 0, options.workspace_size,
                   rig->stream));
        must(opgen_synchronize(rig->stream));
    }
    return options;
}

void queue_copy(struct rig *rig, double bytes, int set, void *stream) {
    if (!rig->negate) {
        void *module;
        must(OG_CU(ModuleLoadDataEx, &module, copy_ptx, 0, NULL, NULL));
        must(OG_CU(ModuleGetFunction, &rig->negate, module, "negate"));
    }
    size_t pitch = copy_pitch(bytes), start = (size_t)set * pitch;
    uint64_t args[] = {(uintptr_t)rig->pool.inputs + start, (uintptr_t)rig->pool.outputs + start,
                       (uint64_t)(bytes / 2)};
    must(OG_CU(LaunchKernel, rig->negate, (unsigned)(pitch / COPY_BLOCK / COPY_WORD), 1, 1,
               COPY_BLOCK, 1, 1, 0, stream, (void *[]){args}, NULL));
}

void watch_job(struct rig *rig, const struct job *job, opgen_plan *plan,
               const opgen_options *options, og_observer observer, void *context) {
    struct call call;
    stock_pool(rig, job);
    bind_call(&call, job, rig->pool, 0);
    og_module_observe(job->module, observer, context);
    must(opgen_plan_launch(plan, call.args, call.count, options));
    og_module_observe(job->module, NULL, NULL);
    must(opgen_synchronize(options->stream));
}

struct shared_work {
    const struct rig *rig;
    void (*work)(void *context, int number);
    void *context;
    int count;
    atomic_int next;
};

static void *take_work(void *context) {
    struct shared_work *shared = context;
    must(OG_CU(CtxSetCurrent, shared->rig->context));
    for (int number; (number = atomic_fetch_add(&shared->next, 1)) < shared->count;)
        shared->work(shared->context, number);
    return NULL;
}

void each_in_parallel(const struct rig *rig, int count, void (*work)(void *context, int number),
                      void *context) {
    struct shared_work shared = {.rig = rig, .work = work, .context = context, .count = count};
    pthread_t threads[64];
    long others = (long)fmin((double)sysconf(_SC_NPROCESSORS_ONLN) - 1, COUNT_OF(threads));
    int started = 0;
    while (started < others && pthread_create(&threads[started], NULL, take_work, &shared) == 0)
        started++;
    take_work(&shared);
    while (started)
        pthread_join(threads[--started], NULL);
}

struct timed {
    struct rig *rig;
    const struct job *job;
    opgen_plan *plan; // NULL for the copy
    opgen_options options;
};

static void queue_timed(void *context, int set, void *stream) {
    struct timed *timed = context;
    if (!timed->plan) {
        queue_copy(timed->rig, timed->job->bytes, set, stream);
        return;
    }
    struct call call;
    bind_call(&call, timed->job, timed->rig->pool, set);
    timed->options.stream = stream;
    must(opgen_plan_launch(timed->plan, call.args, call.count, &timed->options));
}

double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

// A call that is bound by arithmetic, or is very slow, would take seconds to repeat as often as its
// bytes ask.
static int affordable_calls(struct timed *timed) {
    double start = microseconds();
    queue_timed(timed, 0, timed->rig->stream);
    must(opgen_synchronize(timed->rig->stream));
    return (int)ceil(LONGEST_REPLAY / (microseconds() - start + 1));
}

double time_job(struct rig *rig, const struct job *job, opgen_plan *plan, opgen_options options) {
    stock_pool(rig, job);
    struct timed timed = {rig, job, plan, options};
    struct workload workload = rotation(rig, job->bytes);
    if (plan)
        workload.calls = (int)fmin(workload.calls, affordable_calls(&timed));
    workload.queue = queue_timed;
    workload.context = &timed;
    return microseconds_a_call(&workload);
}
