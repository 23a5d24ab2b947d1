// Streams, events and graphs. A stream does its work at once, unless it is being captured.
#include "sim/driver/driver.h"

#include <stdlib.h>
#include <time.h>

enum { CAPTURE_GLOBAL, CAPTURE_THREAD_LOCAL, CAPTURE_RELAXED };
enum { LAST_DEFAULT_HANDLE = 2, NON_BLOCKING = 1 };

// Its address also stands for the thread.
static _Thread_local int thread_mode = CAPTURE_GLOBAL;

#define FOR_EACH_CAPTURE(s)                                                                        \
    for (struct stream *s = (struct stream *)sim_objects[STREAM]; s;                               \
         s = (struct stream *)s->object.next)                                                      \
        if (s->recording)

static void drop(struct recording *recording) {
    if (!recording || --recording->users)
        return;
    sim_free_owned(recording);
    arena_free(&recording->arena);
    free(recording);
}

static void release_stream(struct object *object) {
    drop(((struct stream *)object)->recording);
}

void do_StreamCreate(void **handle, unsigned flags) {
    struct stream *stream = sim_create(STREAM, sizeof *stream, sim_current_context());
    stream->object.release = release_stream;
    stream->blocking = !(flags & NON_BLOCKING);
    *handle = stream;
}

struct stream *sim_stream(void *handle) {
    if ((uintptr_t)handle > LAST_DEFAULT_HANDLE)
        return sim_object(STREAM, handle);
    struct context *context = sim_current_context();
    if (!context->stream)
        context->stream = sim_create(STREAM, sizeof *context->stream, context);
    return context->stream;
}

void do_StreamDestroy_v2(void *stream) {
    sim_destroy(sim_object(STREAM, stream));
}

void do_StreamGetId(void *stream, unsigned long long *id) {
    *id = sim_stream(stream)->object.id;
}

void do_StreamGetCtx(void *stream, void **context) {
    *context = context_of(sim_stream(stream));
}

// ---- Capture

static _Noreturn void spoil(struct stream *stream, enum sim_result result, const char *call) {
    stream->invalidated = true;
    sim_fail(result, "%s is not permitted while a stream is being captured", call);
}

void sim_check_unsafe_call(const char *call) {
    FOR_EACH_CAPTURE (stream) {
        bool forbids =
            stream->capturing_thread == &thread_mode
                ? stream->capture_mode != CAPTURE_RELAXED
                : stream->capture_mode == CAPTURE_GLOBAL && thread_mode == CAPTURE_GLOBAL;
        if (forbids && thread_mode != CAPTURE_RELAXED)
            spoil(stream, SIM_STREAM_CAPTURE_UNSUPPORTED, call);
    }
}

void sim_check_no_capture(const struct context *context, const char *call) {
    FOR_EACH_CAPTURE (stream) {
        if (context_of(stream) == context)
            spoil(stream, SIM_STREAM_CAPTURE_UNSUPPORTED, call);
    }
}

static void check_default_stream(const struct stream *used) {
    FOR_EACH_CAPTURE (stream) {
        if (stream->blocking && context_of(stream)->stream == used)
            spoil(stream, SIM_STREAM_CAPTURE_IMPLICIT, "work on the default stream");
    }
}

static void check_not_captured(void *handle, const char *call) {
    struct stream *stream = sim_stream(handle);
    check_default_stream(stream);
    if (stream->recording)
        spoil(stream, SIM_STREAM_CAPTURE_UNSUPPORTED, call);
}

static _Noreturn void fail_as_invalidated(void) {
    sim_fail(SIM_STREAM_CAPTURE_INVALIDATED, "an earlier error has spoilt the stream's capture");
}

void sim_submit(struct stream *stream, struct task task) {
    struct recording *recording = stream->recording;
    check_default_stream(stream);
    if (!recording) {
        task.run(&task);
        return;
    }
    if (stream->invalidated)
        fail_as_invalidated();
    if (task.request.parameters) {
        size_t size = task.request.kernel->parameter_bytes;
        task.request.parameters =
            memcpy(arena_alloc(&recording->arena, size + 8, 1), task.request.parameters, size);
    }
    VECTOR_PUSH(&recording->arena, recording->tasks, task);
}

void do_StreamSynchronize(void *stream) {
    check_not_captured(stream, "cuStreamSynchronize");
}

void do_StreamIsCapturing(void *handle, int *status) {
    const struct stream *stream = sim_stream(handle);
    *status = stream->recording ? 1 + stream->invalidated : 0;
}

void do_StreamBeginCapture_v2(void *handle, int mode) {
    struct stream *stream = sim_stream(handle);
    if (stream == context_of(stream)->stream)
        sim_fail(SIM_STREAM_CAPTURE_UNSUPPORTED, "the default stream cannot be captured");
    if (stream->recording)
        sim_fail(SIM_ILLEGAL_STATE, "the stream is being captured already");
    stream->recording = sim_calloc(sizeof *stream->recording);
    *stream->recording = (struct recording){.arena.out_of_memory = sim_out_of_memory, .users = 1};
    stream->invalidated = false;
    stream->capture_mode = mode;
    stream->capturing_thread = &thread_mode;
}

void do_ThreadExchangeStreamCaptureMode(int *mode) {
    int previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
}

// ---- Graphs. One and its executables share the recording.

struct graph {
    struct object object;
    struct recording *recording;
};

static void release_graph(struct object *object) {
    drop(((struct graph *)object)->recording);
}

static struct graph *new_graph(enum kind kind, struct recording *recording) {
    struct graph *graph = sim_create(kind, sizeof *graph, NULL);
    graph->object.release = release_graph;
    graph->recording = recording;
    recording->users++;
    return graph;
}

void do_StreamEndCapture(void *handle, void **graph) {
    struct stream *stream = sim_stream(handle);
    if (!stream->recording)
        sim_fail(SIM_ILLEGAL_STATE, "the stream is not being captured");
    *graph = stream->invalidated ? NULL : new_graph(GRAPH, stream->recording);
    drop(stream->recording);
    stream->recording = NULL;
    if (stream->invalidated)
        fail_as_invalidated();
}

void do_GraphInstantiateWithFlags(void **executable, void *handle, unsigned long long flags) {
    (void)flags;
    const struct graph *graph = sim_object(GRAPH, handle);
    *executable = new_graph(EXECUTABLE, graph->recording);
}

void do_GraphLaunch(void *executable, void *stream) {
    const struct graph *graph = sim_object(EXECUTABLE, executable);
    check_not_captured(stream, "cuGraphLaunch");
    for (int i = 0; i < graph->recording->tasks.count; i++) {
        sim_submit(sim_stream(stream), graph->recording->tasks.items[i]);
        arena_free(&sim_scratch);
    }
}

void do_GraphExecDestroy(void *executable) {
    sim_destroy(sim_object(EXECUTABLE, executable));
}

void do_GraphDestroy(void *graph) {
    sim_destroy(sim_object(GRAPH, graph));
}

// ---- Events, which tell the host's time

struct event {
    struct object object;
    double milliseconds; // 0 until it is recorded
};

void do_EventCreate(void **event, unsigned flags) {
    (void)flags;
    *event = sim_create(EVENT, sizeof(struct event), sim_current_context());
}

void do_EventDestroy_v2(void *event) {
    sim_destroy(sim_object(EVENT, event));
}

void do_EventRecord(void *handle, void *stream) {
    struct event *event = sim_object(EVENT, handle);
    check_not_captured(stream, "in the simulator, cuEventRecord");
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    event->milliseconds = (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

void do_EventSynchronize(void *event) {
    sim_object(EVENT, event);
}

void do_StreamWaitEvent(void *stream, void *event, unsigned flags) {
    (void)flags;
    sim_object(EVENT, event);
    check_not_captured(stream, "in the simulator, cuStreamWaitEvent");
}

void do_EventElapsedTime(float *ms, void *start, void *end) {
    const struct event *first = sim_object(EVENT, start), *second = sim_object(EVENT, end);
    if (first->milliseconds == 0 || second->milliseconds == 0)
        sim_fail(SIM_INVALID_HANDLE, "an event has not been recorded");
    *ms = (float)(second->milliseconds - first->milliseconds);
}

void do_EventElapsedTime_v2(float *ms, void *start, void *end) {
    do_EventElapsedTime(ms, start, end);
}
