// The device's side of a run: the pool of tensors, the plain stream, and timing on both.
#include "measure.h"

#include "runtime/driver.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

// The plain stream is written out here so that no change to the compiler can move the yardstick.
// Each thread negates four floats.
enum { STREAM_BLOCK = 256, STREAM_WORD = 16 };
static const char stream_ptx[] =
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

// What one set of the stream takes of each half of the pool.
static size_t stream_pitch(double bytes) {
    size_t block = STREAM_BLOCK * STREAM_WORD;
    return ((size_t)(bytes / 2) / block + 1) * block;
}

// Read as f16, bf16, f32 or f64, these bits are numbers of either sign, below 2 and not subnormal.
static char *random_memory(struct arena *arena, const struct rig *rig, size_t size) {
    size_t filled = (size_t)fmin((double)size, 1 << 20);
    uint16_t *halves = ARENA_ARRAY(arena, uint16_t, filled / 2);
    uint32_t state = 1;
    for (size_t i = 0; i < filled / 2; i++) {
        state = state * 1664525 + 1013904223;
        halves[i] = (uint16_t)((state >> 16 & 0x83ff) | 0x3c00);
    }
    void *memory;
    must(opgen_malloc(&memory, size));
    must(opgen_copy_to_device(memory, halves, filled));
    must(opgen_synchronize(NULL));
    for (og_address start = (uintptr_t)memory; filled < size; filled *= 2)
        must(OG_CU(MemcpyDtoDAsync, start + filled, start,
                   (size_t)fmin((double)filled, (double)(size - filled)), rig->stream));
    return memory;
}

struct rig open_rig(struct arena *arena, bool simulated, const struct job *jobs, int count) {
    struct rig rig = {.simulated = simulated};
    int device;
    must(OG_CU(DeviceGet, &device, 0));
    must(OG_CU(DevicePrimaryCtxRetain, &rig.context, device));
    must(OG_CU(CtxSetCurrent, rig.context));
    must(OG_CU(StreamCreate, &rig.stream, OG_CU_STREAM_NON_BLOCKING));
    double inputs = 0, outputs = 0;
    for (const struct job *job = jobs; job < jobs + count; job++) {
        double sets = rotation(&rig, job->bytes).sets, stream = (double)stream_pitch(job->bytes);
        inputs = fmax(inputs, sets * fmax((double)job->input_bytes, stream));
        outputs = fmax(outputs, sets * fmax((double)job->output_bytes, stream));
    }
    rig.pool.inputs = random_memory(arena, &rig, (size_t)inputs);
    rig.pool.outputs = random_memory(arena, &rig, (size_t)outputs);
    must(opgen_synchronize(rig.stream));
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

void queue_stream(struct rig *rig, double bytes, int set, void *stream) {
    if (!rig->negate) {
        void *module;
        must(OG_CU(ModuleLoadDataEx, &module, stream_ptx, 0, NULL, NULL));
        must(OG_CU(ModuleGetFunction, &rig->negate, module, "negate"));
    }
    size_t pitch = stream_pitch(bytes), start = (size_t)set * pitch;
    uint64_t args[] = {(uintptr_t)rig->pool.inputs + start, (uintptr_t)rig->pool.outputs + start,
                       (uint64_t)(bytes / 2)};
    must(OG_CU(LaunchKernel, rig->negate, (unsigned)(pitch / STREAM_BLOCK / STREAM_WORD), 1, 1,
               STREAM_BLOCK, 1, 1, 0, stream, (void *[]){args}, NULL));
}

void watch_job(const struct rig *rig, const struct job *job, opgen_plan *plan,
               const opgen_options *options, og_observer observer, void *context) {
    struct call call;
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
    opgen_plan *plan; // NULL for the plain stream
    opgen_options options;
};

static void queue_timed(void *context, int set, void *stream) {
    struct timed *timed = context;
    if (!timed->plan) {
        queue_stream(timed->rig, timed->job->bytes, set, stream);
        return;
    }
    struct call call;
    bind_call(&call, timed->job, timed->rig->pool, set);
    timed->options.stream = stream;
    must(opgen_plan_launch(timed->plan, call.args, call.count, &timed->options));
}

double time_job(struct rig *rig, const struct job *job, opgen_plan *plan, opgen_options options) {
    struct workload workload = rotation(rig, job->bytes);
    workload.queue = queue_timed;
    workload.context = &(struct timed){rig, job, plan, options};
    return microseconds_a_call(&workload);
}
