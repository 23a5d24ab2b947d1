// The lock around every call, and the way out of one that fails.
#include "sim/report.h"

#include "sim/sim.h"

#include <fenv.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

struct arena sim_scratch = {.out_of_memory = sim_out_of_memory};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static jmp_buf way_out;
static int outcome;
static char *log_buffer;
static size_t log_size;
static fenv_t callers_arithmetic;
static bool arithmetic_changed;

static _Thread_local char report[768];
static _Thread_local int reported;

jmp_buf *sim_enter(void) {
    pthread_mutex_lock(&lock);
    outcome = SIM_SUCCESS;
    log_buffer = NULL;
    return &way_out;
}

int sim_leave(void) {
    int result = outcome;
    if (arithmetic_changed)
        fesetenv(&callers_arithmetic);
    arithmetic_changed = false;
    arena_free(&sim_scratch);
    pthread_mutex_unlock(&lock);
    return result;
}

void sim_fail(enum sim_result result, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(report, sizeof report, format, args);
    va_end(args);
    if (log_buffer)
        snprintf(log_buffer, log_size, "%s", report);
    reported = outcome = (int)result;
    longjmp(way_out, 1);
}

void sim_use_default_arithmetic(void) {
    if (!arithmetic_changed)
        fegetenv(&callers_arithmetic);
    arithmetic_changed = true;
    fesetenv(FE_DFL_ENV);
}

void sim_log_to(char *buffer, size_t size) {
    log_buffer = buffer;
    log_size = size;
}

void sim_out_of_memory(void) {
    sim_fail(SIM_OUT_OF_MEMORY, "the simulator is out of host memory");
}

const char *sim_report(void) {
    return report;
}

static const struct description {
    int result;
    const char *name, *text;
} descriptions[] = {{SIM_SUCCESS, "CUDA_SUCCESS", "no error"},
#define X(name, code, text) {code, "CUDA_ERROR_" #name, text},
                    SIM_RESULTS(X)
#undef X
};

static struct description describe(int result) {
    for (int i = 0; i < COUNT_OF(descriptions); i++)
        if (descriptions[i].result == result)
            return descriptions[i];
    return (struct description){0};
}

const char *sim_result_text(int result) {
    return result && result == reported ? report : describe(result).text;
}

const char *sim_result_name(int result) {
    return describe(result).name;
}
