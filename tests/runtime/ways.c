#include "ways.h"

#include <string.h>

enum { TRIES_FOR_A_CALL = 128 };

static int times_taken(const struct ways *ways, struct way way) {
    int times = 0;
    for (int i = 0; i < ways->taken.count; i++) {
        struct way other = ways->taken.items[i];
        times += other.first == way.first && other.last == way.last &&
                 other.launches == way.launches && other.counts == way.counts &&
                 other.cooperative == way.cooperative;
    }
    return times;
}

bool next_way(struct ways *ways, const opgen_arg *args, size_t count) {
    struct og_device real;
    assert_ok(og_current_device(&real, NULL));
    while (++ways->tries % TRIES_FOR_A_CALL) {
        struct og_device device = real;
        device.variety = (uint64_t)ways->tries;
        device.cooperative &= ways->tries % 2;
        // On the smallest of devices, blocks go on to further tiles and rows overflow their memory.
        if (ways->tries % 3 == 0) {
            device.multiprocessors = 1;
            device.shared_per_block = 16384;
        }
        struct og_preview preview;
        assert_ok(og_preview_call(ways->module, ways->op, args, count, &device, 0, &preview));
        const struct og_launches *launches = &preview.launches;
        ways->current =
            (struct way){launches->items[0].variant, launches->items[launches->count - 1].variant,
                         launches->count, launches->uses_counters, launches->items[0].cooperative};
        og_launches_free(&preview.launches);
        if (times_taken(ways, ways->current) <= ways->repeats) {
            VECTOR_PUSH(&test_arena, ways->taken, ways->current);
            og_module_pretend(ways->module, &device);
            return true;
        }
    }
    return false;
}

const char *way_name(const struct ways *ways) {
    struct way way = ways->current;
    return arena_printf(&test_arena, "%s%s (try %d)", way.first->entry,
                        way.cooperative    ? " in waiting teams"
                        : way.launches > 1 ? " and more launches"
                        : way.counts       ? " in counting teams"
                                           : "",
                        ways->tries);
}

static bool took_variant(const struct ways *ways, const struct og_variant *variant) {
    for (int i = 0; i < ways->taken.count; i++)
        if (ways->taken.items[i].first == variant || ways->taken.items[i].last == variant)
            return true;
    return false;
}

void assert_took_every_variant(const struct ways *ways) {
    const struct og_instance *instance = og_module_manifest(ways->module)->instances;
    while (strcmp(instance->signature.name, ways->op) != 0)
        instance++;
    const struct og_program *program = &instance->program;
    for (const struct og_kernel *kernel = program->kernels;
         kernel < program->kernels + program->kernel_count; kernel++)
        for (int i = 0; i < kernel->variant_count; i++)
            if (!took_variant(ways, &kernel->variants[i]))
                fail_msg("no call ran %s", kernel->variants[i].entry);
}
