// A seeded stream of numbers (SplitMix64) that is the same on every host.
#ifndef OPGEN_CHECK_RANDOM_H
#define OPGEN_CHECK_RANDOM_H

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

struct random {
    uint64_t state;
};

static inline uint64_t random_bits(struct random *random) {
    uint64_t z = random->state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

// One of many unrelated streams of a seed.
static inline struct random random_stream(uint64_t seed, uint64_t stream) {
    struct random mixed = {random_bits(&(struct random){seed}) ^ stream};
    return (struct random){random_bits(&mixed)};
}

static inline int random_below(struct random *random, int limit) {
    return (int)((random_bits(random) >> 32) * (uint64_t)limit >> 32);
}

// Both ends are included.
static inline int random_between(struct random *random, int least, int most) {
    return least + random_below(random, most - least + 1);
}

static inline bool random_chance(struct random *random, int percent) {
    return random_below(random, 100) < percent;
}

// In [0, 1).
static inline double random_fraction(struct random *random) {
    return (double)(random_bits(random) >> 11) * 0x1p-53;
}

static inline void random_order(struct random *random, int *items, int count) {
    for (int i = 0; i < count; i++) {
        int other = random_below(random, i + 1);
        items[i] = i;
        items[i] = items[other];
        items[other] = i;
    }
}

#define RANDOM_PICK(random, array) ((array)[random_below(random, COUNT_OF(array))])

#endif
