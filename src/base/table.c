// Open addressing, at most half full.
#include "base/table.h"

#include <string.h>

// FNV-1a, with the well-mixed high half folded onto the bits that choose a slot.
uint64_t hash_bytes(const void *bytes, size_t length) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash ^ hash >> 32;
}

static struct table_slot *slot_for(const struct table *table, const char *key) {
    for (size_t i = hash_bytes(key, strlen(key));; i++) {
        struct table_slot *slot = &table->slots[i & (table->capacity - 1)];
        if (!slot->key || strcmp(slot->key, key) == 0)
            return slot;
    }
}

void *table_get(const struct table *table, const char *key) {
    return table->capacity ? slot_for(table, key)->value : NULL;
}

static void grow(struct arena *arena, struct table *table) {
    struct table old = *table;
    table->capacity = old.capacity ? 2 * old.capacity : 8;
    table->slots = ARENA_ARRAY(arena, struct table_slot, table->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].key)
            *slot_for(table, old.slots[i].key) = old.slots[i];
}

void table_put(struct arena *arena, struct table *table, const char *key, void *value) {
    if (2 * table->count >= table->capacity)
        grow(arena, table);
    struct table_slot *slot = slot_for(table, key);
    table->count += !slot->key;
    *slot = (struct table_slot){key, value};
}
