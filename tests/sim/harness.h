// Runs fragments of PTX on the simulator, through the Driver API.
#ifndef OPGEN_TESTS_SIM_HARNESS_H
#define OPGEN_TESTS_SIM_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/arena.h"
#include "sim/driver/api.h"
#include "sim/sim.h"

#define OK(call) assert_succeeded(call, __FILE__, __LINE__)
#define FAILS(call, code, text) assert_failed(call, code, text, __FILE__, __LINE__)
void assert_succeeded(int result, const char *file, int line);
void assert_failed(int result, int code, const char *text, const char *file, int line);

// A test with the default device and a fresh context.
int open_context(void **state);
int close_context(void **state);
#define TEST(function) cmocka_unit_test_setup_teardown(function, open_context, close_context)

// The kernel `k` has three pointers, in %a, %b and %c. %t is the thread, %n the block, %g the
// thread's number in the grid, and %s the address of shared memory. %at, %bt and %st are the words
// at %a[%g], %b[%g] and %s[%t]. There are also %p0, %h0, %r0 and %d0, ten of each. The body
// begins on line 6.
const char *kernel_text(const char *directives, const char *body);
void *load_kernel(const char *body);

struct shape {
    unsigned grid, block, shared;
    bool cooperative, programmatic;
    void *stream;
};

#define SHAPE(g, b, s) ((struct shape){.grid = g, .block = b, .shared = s})

int launch(void *function, struct shape shape, cu_address a, cu_address b, cu_address c);
int run(const char *body, struct shape shape, cu_address a, cu_address b, cu_address c);

// Device memory, which the host can read in place.
cu_address unwritten(size_t words);
cu_address zeros(size_t words);
cu_address counting(size_t words); // 0, 1, 2, ...
#define WORDS(address) ((uint32_t *)(uintptr_t)(address))

#endif
