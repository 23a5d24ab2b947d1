// Finds races. Memory has a shadow that holds its latest write and two of the reads since, and an
// access that conflicts with one of them must be ordered after it.
//
// A page of the shadow is made when a launch first touches it. Its cells are as wide as the
// narrowest access so far, so a lane's vector usually costs one cell.
#include "sim/run/launch.h"

// Who made an access. 0 is nobody.
typedef uint64_t stamp; // period:32, strong:1, instruction:21, thread:10
enum { THREAD_MASK = 1023, PC_SHIFT = 10, STRONG_SHIFT = 31, PERIOD_SHIFT = 32, PAGE_BYTES = 512 };

struct cell {
    stamp write, read;
    stamp other_read; // an earlier one that `read` is not known to follow
};

struct shadow_page {
    struct cell *cells;
    int shift; // a cell is 1 << shift bytes
};

struct watcher {
    const struct step *step;
    const struct block *block;
    const uint32_t *period_blocks;
    stamp settled; // an access of this block with a lower stamp came before its latest barrier
    bool shared;
};

static void refine(struct shadow_page *page, int shift) {
    struct cell *cells = ARENA_ARRAY(&sim_scratch, struct cell, PAGE_BYTES >> shift);
    for (int i = 0; page->cells && i < PAGE_BYTES >> shift; i++)
        cells[i] = page->cells[i >> (page->shift - shift)];
    *page = (struct shadow_page){cells, shift};
}

static inline bool same_block(const struct watcher *w, stamp earlier) {
    // What is left in shared memory by a block that has ended counts as settled, too.
    return w->shared || w->period_blocks[earlier >> PERIOD_SHIFT] == w->block->index;
}

// True for nearly every access, without a look at the clocks.
static inline bool plainly_before(const struct watcher *w, stamp earlier, stamp now) {
    return !earlier ||
           ((earlier < w->settled || !((earlier ^ now) & THREAD_MASK)) && same_block(w, earlier));
}

static _Noreturn void report_race(const struct watcher *w, stamp earlier, stamp now,
                                  const char *verb, const char *earlier_verb) {
    const struct kernel *kernel = w->block->launch->request.kernel;
    const struct instruction *other =
        &kernel->code.items[earlier >> PC_SHIFT & (MAX_INSTRUCTIONS - 1)];
    sim_fault(w->step, (uint32_t)now % LANES, SIM_LAUNCH_FAILED,
              "race in %s memory: a %s of what thread %u of block %u %s at line %d, with no %s "
              "between them",
              w->shared ? "shared" : "global", verb, (unsigned)(earlier & THREAD_MASK),
              w->period_blocks[earlier >> PERIOD_SHIFT], earlier_verb, other->line,
              same_block(w, earlier) ? "barrier" : "release and acquire");
}

static inline void check(const struct watcher *w, stamp earlier, stamp now, const char *verb,
                         const char *earlier_verb) {
    if (!plainly_before(w, earlier, now) && !((earlier & now) >> STRONG_SHIFT & 1) &&
        !sim_ordered(w->block, now & THREAD_MASK, (uint32_t)(earlier >> PERIOD_SHIFT),
                     earlier & THREAD_MASK))
        report_race(w, earlier, now, verb, earlier_verb);
}

static inline void note_read(const struct watcher *w, struct cell *cell, stamp now) {
    if (cell->write) {
        check(w, cell->write, now, "read", "wrote");
        if (w->step->in->noncoherent)
            sim_fault(w->step, (uint32_t)now % LANES, SIM_LAUNCH_FAILED,
                      "race in global memory: a non-coherent read of what this launch wrote");
    }
    // A reader in another block is the one worth keeping, since no barrier will order it.
    if (!plainly_before(w, cell->read, now) &&
        (!cell->other_read || same_block(w, cell->other_read) || !same_block(w, cell->read)))
        cell->other_read = cell->read;
    cell->read = now;
}

static inline void note_write(const struct watcher *w, struct cell *cell, stamp now) {
    check(w, cell->write, now, "write", "wrote");
    check(w, cell->read, now, "write", "read");
    check(w, cell->other_read, now, "write", "read");
    *cell = (struct cell){.write = now};
}

static struct shadow_page *pages_of(struct region *region, const struct launch *launch) {
    if (region->launch != launch->number) {
        region->pages =
            ARENA_ARRAY(&sim_scratch, struct shadow_page, region->size / PAGE_BYTES + 2);
        region->launch = launch->number;
    }
    return region->pages;
}

void sim_watch(const struct step *step, struct region *region, const uint64_t *offsets,
               uint32_t size, bool write) {
    const struct block *block = step->warp->block;
    const struct launch *launch = block->launch;
    const struct watcher w = {step, block, launch->period_blocks.items,
                              (stamp)block->barrier_period << PERIOD_SHIFT,
                              region == &block->shared};
    if (!w.shared && !launch->request.global_races)
        return;
    stamp first = (stamp)block->period << PERIOD_SHIFT | (stamp)step->in->strong << STRONG_SHIFT |
                  (stamp)(step->in - launch->request.kernel->code.items) << PC_SHIFT |
                  step->warp->first_thread;
    struct shadow_page *pages = pages_of(region, launch);
    uint64_t skew = region->start % PAGE_BYTES;
    int shift = __builtin_ctz(size);
    FOR_EACH_LANE (lane, step->mask) {
        uint64_t place = offsets[lane] + skew;
        struct shadow_page *page = &pages[place / PAGE_BYTES];
        if (!page->cells || page->shift > shift)
            refine(page, shift);
        struct cell *cell = &page->cells[place % PAGE_BYTES >> page->shift];
        for (struct cell *end = cell + (size >> page->shift); cell < end; cell++) {
            if (write)
                note_write(&w, cell, first + lane);
            else
                note_read(&w, cell, first + lane);
        }
    }
}
