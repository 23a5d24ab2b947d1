// Memory by lifetime: everything of one compilation is freed at once.
#ifndef OPGEN_BASE_ARENA_H
#define OPGEN_BASE_ARENA_H

#include <stddef.h>

struct arena {
    struct arena_chunk *chunks;
    void (*out_of_memory)(void); // must not return; NULL aborts
    size_t requested;            // bytes, in all its life
};

// Zeroed memory. Never NULL.
void *arena_alloc(struct arena *arena, size_t count, size_t size);
char *arena_strndup(struct arena *arena, const char *text, size_t length);
char *arena_printf(struct arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void arena_free(struct arena *arena);

#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_alloc(arena, (size_t)(count), sizeof(type)))

// A growing array. All zeros is the empty one.
#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        int count, capacity;                                                                       \
    }

#define VECTOR_PUSH(arena, vector, ...)                                                            \
    do {                                                                                           \
        (vector).items = arena_reserve(arena, (vector).items, (vector).count, &(vector).capacity,  \
                                       sizeof(__typeof__(*(vector).items)));                       \
        (vector).items[(vector).count] = (__VA_ARGS__);                                            \
        (vector).count++;                                                                          \
    } while (0)

// `items`, moved if it has no room for one more.
void *arena_reserve(struct arena *arena, void *items, int count, int *capacity, size_t size);

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

#endif
