// Long-running kernels that are not opgen's, each on a stream of its own. They need a GPU.
#ifndef OPGEN_TESTS_RUNTIME_STRANGERS_H
#define OPGEN_TESTS_RUNTIME_STRANGERS_H

// In the current context. Without cuBLAS on the library path, it says so and goes on.
void strangers_start(void);
// Queues a matrix product by cuBLAS, which fills the device for tens of milliseconds.
void strangers_multiply(void);
// Queues a kernel that holds some of the multiprocessors for ten million cycles.
void strangers_linger(void);
// Waits for them, and checks that the products were made.
void strangers_finish(void);

#endif
