// What plan_to_c.py makes of the JSON from `opgen plan`.
#ifndef PLAN_H
#define PLAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The eight bytes at `offset` become the address of `name`, plus `addend`.
struct patch {
    const char *name; // a tensor, or "" for the workspace; NULL ends the list
    size_t offset;
    int64_t addend;
};

struct launch {
    const char *entry; // NULL ends the list
    unsigned grid, block, shared_bytes;
    bool cooperative;
    unsigned char *params;
    const struct patch *patches;
};

extern const size_t workspace_bytes;
extern const struct launch launches[];

#endif
