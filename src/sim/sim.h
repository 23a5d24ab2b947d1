// A GPU on the host: it executes PTX behind the CUDA Driver API, and watches every access.
//
// Launches run to their end inside the call. A fault makes that call fail, and cuGetErrorString
// then gives the calling thread the whole report. Unlike on a GPU, the context stays usable.
// Device addresses are host addresses. Every function is thread-safe.
#ifndef OPGEN_SIM_SIM_H
#define OPGEN_SIM_SIM_H

#include <stdbool.h>
#include <stdint.h>

// As cuGetProcAddress_v2: an unknown name gives 0 and a NULL function. `status` is an int or NULL.
int sim_get_proc_address(const char *name, void **function, int cuda_version, uint64_t flags,
                         void *status);

// OPGEN_SIM takes the same names, as in "multiprocessors=2,cooperative=0".
struct sim_config {
    int devices;         // 1
    int arch;            // 90, for sm_90
    int driver;          // 13000, as cuDriverGetVersion gives it
    int multiprocessors; // 4
    int threads;         // 1024 on a multiprocessor
    int blocks;          // 32 on a multiprocessor
    int registers;       // 65536 on a multiprocessor
    int shared;          // 49152: the most bytes that a block may ask for
    int cooperative;     // 1; with 0, cooperative launches are refused
    int pools;           // 1; with 0, cuMemAllocAsync is refused
    int memory;          // 4096 MiB on a device
    int races;           // 1; with 0, races in global memory go unseen, which is faster
    int seed;            // 1: decides the order in which blocks start and warps run
};

// The defaults above, changed by OPGEN_SIM, until sim_configure or sim_configure_text is called.
struct sim_config sim_configuration(void);
// These hold for every later call. A user of the driver may remember a device's attributes for as
// long as a context lives, so make a new context afterwards. On failure nothing changes, and
// sim_report says why.
bool sim_configure(const struct sim_config *config);
// `settings` has the form of OPGEN_SIM, and changes the defaults. NULL goes back to OPGEN_SIM.
bool sim_configure_text(const char *settings);

// Why this thread's latest failing call failed; "" if none has.
const char *sim_report(void);

struct sim_statistics {
    // Since the process began:
    uint64_t launches;
    uint64_t instructions; // each counted once for a warp
    uint64_t global_bytes_read;
    uint64_t global_bytes_written;
    uint64_t modules_loaded;
    // Alive now:
    uint64_t allocations;
    uint64_t allocated_bytes;
    uint64_t modules;
    // Of the latest launch:
    char kernel[128];
    unsigned grid;
    unsigned block;
    unsigned shared_bytes;
    bool cooperative;
    bool programmatic;
};

struct sim_statistics sim_statistics(void);

#endif
