// Draws how a trial's tensors lie in memory.
#include "check/trial.h"

enum ordering {
    ROW_MAJOR,
    ONE_MOVED,   // one dimension is the fastest wherever it occurs, as in channels-last
    SHUFFLED,    // all tensors agree on some order
    DISAGREEING, // each has an order of its own
};

// Sorts the layout's order by the priority of each dimension's innermost factor, highest first.
static void sort_order(struct trial_layout *layout, const struct trial_shape *shape,
                       const int priorities[]) {
    int keys[OPGEN_MAX_RANK];
    for (int d = 0; d < shape->rank; d++)
        keys[d] = priorities[shape->dims[shape->first[d] + shape->count[d] - 1]];
    for (int i = 1; i < shape->rank; i++)
        for (int j = i; j > 0 && keys[layout->order[j]] > keys[layout->order[j - 1]]; j--) {
            uint8_t moved = layout->order[j];
            layout->order[j] = layout->order[j - 1];
            layout->order[j - 1] = moved;
        }
}

static uint8_t draw_dimensions(struct random *random, int rank, int percent) {
    unsigned set = 0;
    for (int d = 0; d < rank; d++)
        set |= (unsigned)random_chance(random, percent) << d;
    return (uint8_t)set;
}

// Tidy gaps keep every row aligned, as a slice of a larger tensor often does.
static void draw_gaps(struct random *random, struct trial_layout *layout, int rank, bool tidy,
                      bool written) {
    for (int d = 0; d < rank; d++)
        if (random_chance(random, 40))
            layout->padding[d] =
                (uint8_t)(tidy && d == layout->order[0] ? 16 : random_between(random, 1, 3));
    unsigned allowed = tidy ? ~(1U << layout->order[0]) : ~0U;
    layout->skipping = (uint8_t)(draw_dimensions(random, rank, 10) & allowed);
    layout->reversed = (uint8_t)(draw_dimensions(random, rank, 15) & allowed);
    layout->repeated = written ? 0 : draw_dimensions(random, rank, 12);
}

static void draw_alias(struct random *random, struct trial *trial, int output) {
    const struct og_param *params = trial->signature->params;
    int order[OG_MAX_PARAMS], count = trial->signature->param_count;
    random_order(random, order, count);
    for (int i = 0; i < count; i++) {
        const struct og_param *input = &params[order[i]];
        bool usable = input->kind == OG_TENSOR && !input->written &&
                      input->type == params[output].type &&
                      __builtin_popcount(input->axes) == __builtin_popcount(params[output].axes);
        for (int other = 0; other < output; other++)
            usable &= trial->params[other].alias != order[i];
        if (usable) {
            trial->params[output].alias = order[i];
            return;
        }
    }
}

void draw_layouts(struct random *random, struct trial *trial, bool tidy) {
    static const enum ordering orderings[] = {ROW_MAJOR, ROW_MAJOR, ROW_MAJOR,  ONE_MOVED,
                                              ONE_MOVED, SHUFFLED,  DISAGREEING};
    enum ordering ordering = RANDOM_PICK(random, orderings);
    int priorities[OG_MAX_DIMS] = {0};
    if (ordering == ONE_MOVED)
        priorities[random_below(random, trial->dim_count)] = 1;
    if (ordering == SHUFFLED)
        random_order(random, priorities, trial->dim_count);
    bool gaps = random_chance(random, tidy ? 20 : 50), shifts = !tidy && random_chance(random, 50);
    bool in_place = random_chance(random, 20);
    for (int i = 0; i < trial->signature->param_count; i++) {
        const struct og_param *param = &trial->signature->params[i];
        if (param->kind != OG_TENSOR)
            continue;
        struct trial_shape shape = trial_shape(trial, i);
        struct trial_layout *layout = &trial->params[i].layout;
        *layout = trial_row_major(shape.rank);
        if (ordering == DISAGREEING)
            random_order(random, priorities, trial->dim_count);
        sort_order(layout, &shape, priorities);
        if (gaps && random_chance(random, 60))
            draw_gaps(random, layout, shape.rank, tidy, param->written);
        if (shifts && random_chance(random, 60))
            layout->shift = (uint8_t)random_between(random, 1, OG_ALIGNMENT - 1);
        if (in_place && param->written && random_chance(random, 70))
            draw_alias(random, trial, i);
    }
}
