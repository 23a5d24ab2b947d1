// A stretch of simulated memory, with what the detectors know about each byte.
#ifndef OPGEN_SIM_REGION_H
#define OPGEN_SIM_REGION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A byte's state. One that may be read has exactly BYTE_WRITTEN.
enum { BYTE_WRITTEN = 1, BYTE_IN_FLIGHT = 2 };

struct region {
    uint64_t start, size;
    unsigned char *bytes;
    unsigned char *states; // NULL once every byte is known to be written
    // The accesses of one launch, which shadow.c keeps:
    uint64_t launch;
    struct shadow_page *pages;
};

static inline bool region_holds(const struct region *region, uint64_t address, uint64_t size) {
    return size <= region->size && address - region->start <= region->size - size;
}

// The region that holds `address`, else the nearest one. NULL unless `device` can reach it.
struct region *sim_region_near(int device, uint64_t address);

#endif
