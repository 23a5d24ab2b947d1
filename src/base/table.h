// A hash table from names to pointers, in an arena.
#ifndef OPGEN_BASE_TABLE_H
#define OPGEN_BASE_TABLE_H

#include "base/arena.h"

#include <stdint.h>

// All zeros is the empty one.
struct table {
    struct table_slot {
        const char *key;
        void *value;
    } * slots;
    size_t count, capacity;
};

void *table_get(const struct table *table, const char *key); // or NULL
// Keeps `key` itself, not a copy.
void table_put(struct arena *arena, struct table *table, const char *key, void *value);

uint64_t hash_bytes(const void *bytes, size_t length);

#endif
