// Eight threads on eight streams share one module, from its first load on. threads.sh builds this
// and the runtime under ThreadSanitizer. Usage: threads SAMPLE.ptx
#include "runtime/driver.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 8, LONG = 20000, SHAPES = 1500, MOST_PIECES = 1000 };

#define MUST(call)                                                                                 \
    do {                                                                                           \
        if ((call) != OPGEN_OK) {                                                                  \
            fprintf(stderr, "%s: %s\n", #call, opgen_error());                                     \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

static char pieces[MOST_PIECES][OPGEN_PIECE_BYTES + 1];
static opgen_image image = {(const char (*)[OPGEN_PIECE_BYTES + 1]) pieces, 0};
static opgen_module *shared;
static opgen_plan *shared_plan;
static pthread_barrier_t barrier;

struct worker {
    opgen_module *module;
    opgen_options options;
    opgen_tensor x, y;
};

static opgen_status call(const struct worker *worker, const char *op) {
    opgen_arg args[] = {opgen_arg_tensor("x", &worker->x), opgen_arg_tensor("y", &worker->y)};
    return opgen_call(worker->module, op, args, 2, &worker->options);
}

// x is all ones.
static void check_result(const struct worker *worker, float wanted) {
    float last = 0;
    MUST(opgen_synchronize(worker->options.stream));
    MUST(opgen_copy_to_host(&last, (float *)worker->y.data + worker->y.shape[0] - 1, sizeof last));
    if (last != wanted) {
        fprintf(stderr, "a result is %g, not %g\n", last, wanted);
        exit(1);
    }
}

static opgen_tensor ones(void) {
    static _Thread_local float values[LONG];
    opgen_tensor tensor = opgen_contiguous(NULL, OPGEN_F32, 1, (int64_t[]){LONG});
    for (int i = 0; i < LONG; i++)
        values[i] = 1;
    MUST(opgen_malloc(&tensor.data, sizeof values));
    MUST(opgen_copy_to_device(tensor.data, values, sizeof values));
    return tensor;
}

static void share_a_plan(struct worker *worker) {
    opgen_arg args[] = {opgen_arg_tensor("x", &worker->x), opgen_arg_tensor("y", &worker->y)};
    // NOLINTNEXTLINE(bugprone-posix-return): one thread gets a negative result
    if (pthread_barrier_wait(&barrier) == PTHREAD_BARRIER_SERIAL_THREAD)
        MUST(opgen_plan_create(worker->module, "scale", args, 2, 0, &shared_plan));
    pthread_barrier_wait(&barrier);
    MUST(opgen_plan_launch(shared_plan, args, 2, &worker->options));
    check_result(worker, 2);
}

// More shapes than the cache holds, so that one thread evicts what another is launching.
static void churn(struct worker *worker, int first) {
    for (int i = 0; i < SHAPES / 2; i++) {
        worker->x.shape[0] = worker->y.shape[0] = 1 + (first + i) % SHAPES;
        MUST(call(worker, "scale"));
        if (call(worker, "absent") != OPGEN_BAD_ARGUMENT)
            exit(1);
    }
}

static void *work(void *number) {
    struct worker worker = {0};
    struct og_scope scope;
    pthread_barrier_wait(&barrier);
    MUST(opgen_module_load_once(&shared, &image, 1, &worker.module));
    MUST(og_scope_enter(&scope, NULL));
    MUST(OG_CU(StreamCreate, &worker.options.stream, OG_CU_STREAM_NON_BLOCKING));
    og_scope_leave(&scope);
    worker.x = ones();
    worker.y = ones();
    pthread_barrier_wait(&barrier);
    for (worker.options.flags = 0; worker.options.flags <= OPGEN_NO_COOPERATIVE;
         worker.options.flags++) {
        MUST(call(&worker, "center"));
        check_result(&worker, 1 - LONG);
        MUST(opgen_call(worker.module, "flip", (opgen_arg[]){opgen_arg_tensor("x", &worker.x)}, 1,
                        &worker.options));
    }
    worker.options.flags = 0;
    share_a_plan(&worker);
    churn(&worker, *(int *)number * SHAPES / THREADS);
    check_result(&worker, 2);
    return NULL;
}

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!file)
        return 2;
    for (int i = 0; i < MOST_PIECES; i++)
        image.size += fread(pieces[i], 1, OPGEN_PIECE_BYTES, file);
    fclose(file);
    pthread_t threads[THREADS];
    int numbers[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        if (pthread_create(&threads[i], NULL, work, &numbers[i]) != 0)
            return 2;
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    opgen_plan_free(shared_plan);
    opgen_module_free(shared);
    return 0;
}
