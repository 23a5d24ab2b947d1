#include "coverage.h"

#include <stdio.h>

enum { MOST_KINDS = 32 };

static int built[MOST_KINDS], reached[MOST_KINDS];

struct kind {
    const char *name;
    bool holds;
};

static bool has_item_loop(const struct og_variant *variant, enum og_role role) {
    for (int i = 0; i < variant->loop_count; i++)
        if (variant->loops[i].part == OG_ITEM && variant->loops[i].role == role)
            return true;
    return false;
}

static bool shifts_vectors(const struct og_kernel *kernel, const struct og_variant *variant,
                           const struct og_form *form) {
    for (int i = 0; i < kernel->operand_count; i++)
        if (variant->accesses[i].width > 1 && variant->accesses[i].count > 1 &&
            (kernel->operands[i].indexed & form->vector_axes))
            return true;
    return false;
}

static int list_kinds(const struct og_kernel *kernel, const struct og_variant *variant,
                      struct kind kinds[MOST_KINDS]) {
    struct og_form form = og_form_of(kernel, variant);
    const struct kind all[] = {
        {"a loop in a thread", has_item_loop(variant, OG_SERIAL)},
        {"a short axis, unrolled", has_item_loop(variant, OG_UNROLLED)},
        {"several results for a thread", form.tiling > 1},
        {"groups within a row", form.group_axes != 0},
        {"crosswise sums", form.crosswise && !form.has_sheets},
        {"crosswise sums that keep an axis", form.crosswise && form.has_sheets},
        {"shifted vectors", shifts_vectors(kernel, variant, &form)},
        {"a staged map", form.staged && form.is_map},
        {"staged rows", form.staged && !form.is_map},
        {"rereads in place", variant->fenced},
        {"peeled runs", variant->leader != OG_NONE},
        {"vectors across rows", form.across_rows},
        {"rows in registers", form.in_registers},
        {"resident rows", form.resident != 0},
        {"scans", form.ordered && !variant->rounds},
        {"scans among reductions", form.ordered && variant->rounds},
        {"scans in a thread's loop", kernel->scan_loop != 0},
        {"stores at keys", kernel->scatter == OG_SCATTER_TO_MEMORY},
        {"bins in shared memory", kernel->scatter == OG_SCATTER_TO_BINS},
        {"64-bit indices", variant->general && kernel->family == OG_NESTED},
        {"rankings", kernel->family == OG_RANKING},
        {"cutoffs", kernel->family == OG_CUTOFF},
    };
    _Static_assert(COUNT_OF(all) <= MOST_KINDS, "each kind needs a counter");
    for (int i = 0; i < COUNT_OF(all); i++)
        kinds[i] = all[i];
    return COUNT_OF(all);
}

void add_coverage(const struct check_report *report) {
    for (int at = 0; at < report->variants.count; at++) {
        const struct check_variant *variant = &report->variants.items[at];
        struct kind kinds[MOST_KINDS];
        for (int i = list_kinds(variant->kernel, variant->variant, kinds); i-- > 0;) {
            built[i] += kinds[i].holds;
            reached[i] += kinds[i].holds && variant->launches > 0;
        }
    }
}

bool print_coverage(void) {
    struct kind kinds[MOST_KINDS];
    int count = list_kinds(&(struct og_kernel){0}, &(struct og_variant){0}, kinds);
    bool complete = true;
    for (int i = 0; i < count; i++) {
        printf("%6d of %5d variants ran with %s\n", reached[i], built[i], kinds[i].name);
        complete &= reached[i] > 0;
    }
    return complete;
}
