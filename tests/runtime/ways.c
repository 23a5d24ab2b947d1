#include "ways.h"

#include "abi/params.h"
#include "sim/sim.h"

#include <string.h>

enum { TRIES_FOR_A_CALL = 128, MOST_TRIES = 20000 };

void open_roomy_device(void) {
    if (on_simulator())
        assert_true(sim_configure_text("multiprocessors=16"));
    open_device();
}

static int times_taken(const struct ways *ways, struct way way) {
    int times = 0;
    for (int i = 0; i < ways->taken.count; i++) {
        struct way other = ways->taken.items[i];
        times += other.first == way.first && other.last == way.last &&
                 other.launches == way.launches && other.counts == way.counts &&
                 other.cooperative == way.cooperative && other.features == way.features;
    }
    return times;
}

static unsigned features(bool peeled, bool strided, bool grouped) {
    return (peeled ? PEELED : 0) | (strided ? STRIDED : 0) | (grouped ? GROUPED : 0);
}

// The tiling also marks inputs that are repeated or absent, but those have no step.
static bool has_strided_input(const struct og_launch *launch) {
    struct og_form form = og_form_of(launch->kernel, launch->variant);
    struct og_layout layout = og_layout_of(launch->kernel, launch->variant, &form);
    OG_EACH_BIT (i, launch->tiling.fallen_back) {
        struct og_operand_slot slot;
        memcpy(&slot, launch->params + og_slot_offset(&layout, i), sizeof slot);
        if (slot.step)
            return true;
    }
    return false;
}

unsigned features_of(const struct og_launch *launch) {
    return features(launch->tiling.peel_count, has_strided_input(launch),
                    launch->tiling.stages > 1);
}

static struct way way_of(const struct og_launches *launches) {
    const struct og_launch *first = launches->items, *last = first + launches->count - 1;
    return (struct way){.first = first->variant,
                        .last = last->variant,
                        .launches = launches->count,
                        .counts = launches->uses_counters,
                        .cooperative = first->cooperative,
                        .features = features_of(first) | features_of(last)};
}

bool next_way(struct ways *ways, const opgen_arg *args, size_t count) {
    struct og_device real;
    assert_ok(og_current_device(&real, NULL));
    while (++ways->tries % TRIES_FOR_A_CALL ||
           (ways->sought & missing_features(ways) && ways->tries < MOST_TRIES)) {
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
        ways->current = way_of(&preview.launches);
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

static const struct og_program *program_of(const struct ways *ways) {
    const struct og_instance *instance = og_module_manifest(ways->module)->instances;
    while (strcmp(instance->signature.name, ways->op) != 0)
        instance++;
    return &instance->program;
}

#define EACH_VARIANT(ways, kernel, variant)                                                        \
    for (const struct og_kernel *kernel = program_of(ways)->kernels;                               \
         kernel < program_of(ways)->kernels + program_of(ways)->kernel_count; kernel++)            \
        for (const struct og_variant *variant = kernel->variants;                                  \
             variant < kernel->variants + kernel->variant_count; variant++)

void assert_took_every_variant(const struct ways *ways) {
    EACH_VARIANT (ways, kernel, variant)
        if (!took_variant(ways, variant))
            fail_msg("no call ran %s", variant->entry);
}

unsigned missing_features(const struct ways *ways) {
    unsigned missing = 0;
    EACH_VARIANT (ways, kernel, variant) {
        missing |= features(variant->leader != OG_NONE, false, variant->levels & OG_GROUP_LEVEL);
        for (int i = 0; i < kernel->operand_count; i++)
            missing |= variant->accesses[i].fallback >= OG_STRIDED ? STRIDED : 0;
    }
    for (int i = 0; i < ways->taken.count; i++)
        missing &= ~ways->taken.items[i].features;
    return missing;
}
