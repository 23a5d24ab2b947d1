// Chooses the trials worth running. Planning costs microseconds, so thousands are drawn and
// planned, and the cheapest of each kind is kept.
#include "check/trial.h"

#include "plan/bind.h"

#include <stdlib.h>

enum {
    LEAST_DRAWS = 600,
    DRAWS_PER_CASE = 30,
    MOST_DRAWS = 60000, // while a variant is unreached
    // A trial this small costs little more than any other, and one far smaller shows little.
    CHEAP_ELEMENTS = 2000,
    TRIVIAL_ELEMENTS = 100,
};

static bool may_be_refused(const struct trial *trial) {
    for (int dim = 0; dim < trial->dim_count; dim++)
        if (trial->extents[dim] == 0)
            return true;
    return trial->signature->requirement_count > 0;
}

enum trial_fitness trial_plan(const struct subject *subject, const struct trial *trial,
                              struct og_launches *launches) {
    void *buffers[OG_MAX_PARAMS];
    for (int i = 0; i < OG_MAX_PARAMS; i++)
        buffers[i] = (void *)((uintptr_t)(i + 1) << 40);
    struct trial_call call;
    struct og_binding binding;
    trial_call(trial, buffers, &call);
    if (og_bind(&subject->instance->signature, call.args, call.count, &binding) != OPGEN_OK)
        return may_be_refused(trial) ? TRIAL_REFUSED : TRIAL_MISHANDLED;
    struct og_device device = trial_device(subject, trial);
    device.cooperative &= trial->cooperative;
    opgen_status status = og_plan_launches(subject->instance, &binding, &device, launches);
    if (status == OPGEN_BAD_ARGUMENT && may_be_refused(trial))
        return TRIAL_REFUSED;
    return status == OPGEN_OK ? TRIAL_FITS : TRIAL_MISHANDLED;
}

enum { ANY_SHAPE = -1 };

// The cheapest trial so far that launches a variant in some shape.
struct kind {
    const struct og_variant *variant;
    int shape;
    int number;
    int64_t cost;
};

struct selector {
    struct arena *arena;
    const struct subject *subject;
    VECTOR(struct kind) kinds;
    VECTOR(int) plain; // cheap trials, as they were drawn
    int unreached;
    struct selection chosen;
};

// Tells apart teams, phases, one block from many, and one tile for a block from several.
static int shape_of(const struct og_launches *launches, const struct og_launch *launch,
                    int64_t elements) {
    int phases = 0;
    for (int i = 0; i < launches->count; i++)
        phases += launches->items[i].variant == launch->variant;
    int64_t each = elements / ((int64_t)launch->grid * launch->block);
    int load = (each >= 4) + (each >= 16) + (each >= 64);
    return launch->cooperative | launches->uses_counters << 1 | (phases > 1) << 2 |
           (launch->grid > 1) << 3 | load << 4;
}

static void offer(struct selector *selector, struct kind kind) {
    for (int i = 0; i < selector->kinds.count; i++) {
        struct kind *known = &selector->kinds.items[i];
        if (known->variant == kind.variant && known->shape == kind.shape) {
            *known = kind.cost < known->cost ? kind : *known;
            return;
        }
    }
    VECTOR_PUSH(selector->arena, selector->kinds, kind);
    selector->unreached -= kind.shape == ANY_SHAPE;
}

// Special values hide other faults behind NaN, so a kind's one trial had better have none.
static int64_t cost_of(const struct trial *trial) {
    int64_t elements = trial_elements(trial);
    int64_t cost = elements > CHEAP_ELEMENTS ? elements : CHEAP_ELEMENTS;
    return elements < TRIVIAL_ELEMENTS || trial->specials ? 2 * cost : cost;
}

static void choose(struct selector *selector, int number) {
    for (int i = 0; i < selector->chosen.numbers.count; i++)
        if (selector->chosen.numbers.items[i] == number)
            return;
    VECTOR_PUSH(selector->arena, selector->chosen.numbers, number);
}

static void consider(struct selector *selector, int number) {
    struct trial trial;
    struct og_launches launches;
    if (!trial_draw(selector->subject, number, &trial))
        return;
    enum trial_fitness fitness = trial_plan(selector->subject, &trial, &launches);
    if (fitness == TRIAL_MISHANDLED && selector->chosen.numbers.count == 0)
        choose(selector, number); // running it reports it
    if (fitness != TRIAL_FITS)
        return;
    int64_t elements = trial_elements(&trial);
    for (int i = 0; i < launches.count; i++) {
        struct kind kind = {launches.items[i].variant, ANY_SHAPE, number, cost_of(&trial)};
        offer(selector, kind);
        kind.shape = shape_of(&launches, &launches.items[i], elements);
        offer(selector, kind);
    }
    // The more cases are asked for, the larger the later ones may be.
    if (elements <= (int64_t)CHEAP_ELEMENTS * (1 + selector->plain.count / 4))
        VECTOR_PUSH(selector->arena, selector->plain, number);
    og_launches_free(&launches);
}

static int by_need(const void *left, const void *right) {
    const struct kind *a = left, *b = right;
    if ((a->shape == ANY_SHAPE) != (b->shape == ANY_SHAPE))
        return a->shape == ANY_SHAPE ? -1 : 1;
    if (a->cost != b->cost)
        return a->cost < b->cost ? -1 : 1;
    return a->number - b->number;
}

// One for each variant; then, until there are enough, two new shapes for each plain trial.
static void choose_small(struct selector *selector) {
    const struct kind *kinds = selector->kinds.items;
    int kind = 0, plain = 0, kind_count = selector->kinds.count;
    if (kind_count)
        qsort(selector->kinds.items, (size_t)kind_count, sizeof *kinds, by_need);
    while (kind < kind_count && kinds[kind].shape == ANY_SHAPE)
        choose(selector, kinds[kind++].number);
    while (selector->chosen.numbers.count < selector->subject->options->cases) {
        bool plain_left = plain < selector->plain.count;
        if (kind < kind_count && (selector->chosen.numbers.count % 3 || !plain_left))
            choose(selector, kinds[kind++].number);
        else if (plain_left)
            choose(selector, selector->plain.items[plain++]);
        else
            break;
    }
}

static void choose_large(struct selector *selector) {
    int left = selector->subject->options->large_cases;
    for (int draw = 0; left > 0 && draw < MOST_DRAWS; draw++) {
        struct trial trial;
        struct og_launches launches;
        if (!trial_draw(selector->subject, FIRST_LARGE_TRIAL + draw, &trial) ||
            trial_elements(&trial) < 100 * CHEAP_ELEMENTS)
            continue;
        enum trial_fitness fitness = trial_plan(selector->subject, &trial, &launches);
        if (fitness == TRIAL_FITS)
            og_launches_free(&launches);
        if (fitness != TRIAL_REFUSED) {
            choose(selector, FIRST_LARGE_TRIAL + draw);
            left--;
        }
    }
}

struct selection select_trials(struct arena *arena, const struct subject *subject) {
    struct selector selector = {.arena = arena, .subject = subject};
    const struct og_program *program = &subject->instance->program;
    for (int i = 0; i < program->kernel_count; i++)
        selector.unreached += program->kernels[i].variant_count;
    int64_t draws = LEAST_DRAWS + (int64_t)DRAWS_PER_CASE * subject->options->cases;
    for (int number = 0; number < FIRST_LARGE_TRIAL; number++) {
        if (number >= draws && (selector.unreached == 0 || number >= MOST_DRAWS))
            break;
        consider(&selector, number);
    }
    choose_small(&selector);
    choose_large(&selector);
    return selector.chosen;
}
