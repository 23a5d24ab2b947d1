// What the runtime's tests share: compiling ops, the device, and tensors of f32.
#ifndef OPGEN_TESTS_RUNTIME_SUPPORT_H
#define OPGEN_TESTS_RUNTIME_SUPPORT_H

#include "emit/compile.h"
#include "runtime/driver.h"
#include "runtime/inspect.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define assert_ok(call) assert_status(call, OPGEN_OK, "")
#define assert_refused(call, text) assert_status(call, OPGEN_BAD_ARGUMENT, text)
// The call gives this status and, if that is a failure, a message that contains `text`.
#define assert_status(call, wanted, text) check_status(call, wanted, text, __FILE__, __LINE__)
void check_status(opgen_status status, opgen_status wanted, const char *text, const char *file,
                  int line);

// An array and its length, as two arguments.
#define ARGS(...) (opgen_arg[]){__VA_ARGS__}, sizeof((opgen_arg[]){__VA_ARGS__}) / sizeof(opgen_arg)
// The tensor variable of the parameter's name.
#define NAMED(tensor) opgen_arg_tensor(#tensor, &(tensor))
#define VIEW(data, type, ...)                                                                      \
    opgen_contiguous(data, type, COUNT_OF(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})

// Lasts until the program ends.
extern struct arena test_arena;

// A path in the source tree.
const char *source_path(const char *relative);
// Compiles the f32 instances of `source` or, if that is NULL, of the file.
struct compilation compile_ops(const char *path, const char *source, int arch);
opgen_module *load_ptx(const struct text *ptx);
// One op of ops/FILE.op, in one type.
opgen_module *load_library_op(const char *file, const char *op, opgen_type type, int arch);

// Opens the device that OPGEN_DEVICE names, by default the simulator.
void open_device(void);
bool on_simulator(void);
// `wanted`, or the device's own target if that is older.
int runnable_arch(int wanted);
// In the current context.
void *new_stream(void);
// Memory whose every byte is `value`, for opgen_free().
void *device_bytes(size_t size, unsigned char value);

// Small integers, so that sums are exact in any order.
float pattern(int seed, int64_t index);
// A vector of pattern(seed, i). Free its data with opgen_free().
opgen_tensor device_vector(int64_t count, int seed);
void fill_vector(const opgen_tensor *vector, int seed);
float read_element(const opgen_tensor *tensor, int64_t index);

// sample.op, compiled once.
const struct compilation *compiled_sample(void);
// The sample, steered so that at sample_length() `center` is cooperative and `inner` uses counters,
// whatever the planner thinks is fastest on this device.
opgen_module *load_sample_module(void);
// Enough that a reduction spreads over several blocks on any device.
int64_t sample_length(void);
float inner_of_patterns(int x_seed, int y_seed, int64_t count);
// Checks `y`, the result of `center` for a pattern.
void assert_centered(const opgen_tensor *y, int x_seed);

struct launch_counts {
    int all, cooperative;
};

// Counts the module's launches from now on, starting at 0.
void count_launches(opgen_module *module, struct launch_counts *counts);

#endif
