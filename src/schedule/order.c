// Gives rankings and cutoffs their routines. The values and the positions of one ranking share one.
#include "ir/graph.h"
#include "schedule/schedule.h"

#include <string.h>

static bool is_ordered(const struct ir_value *value) {
    return value->kind == IR_ORDER || value->kind == IR_CUTOFF;
}

static bool descends(const struct ir_value *value) {
    return value->kind == IR_CUTOFF || value->reduction == IR_MAX || value->reduction == IR_ARGMAX;
}

static bool share_a_routine(const struct ir_value *a, const struct ir_value *b) {
    return a == b || (a->kind == IR_ORDER && b->kind == IR_ORDER && a->axes == b->axes &&
                      a->operands[0] == b->operands[0] && descends(a) == descends(b) &&
                      a->into.axes[0] == b->into.axes[0] && a->list.count == b->list.count &&
                      !memcmp(a->list.axes, b->list.axes, (size_t)a->list.count));
}

int routine_of(const struct strategy *strategy, const struct ir_value *value) {
    for (int at = 0; at < strategy->steps.count && is_ordered(value); at++)
        if (strategy->steps.items[at]->ordered &&
            share_a_routine(strategy->steps.items[at]->ordered, value))
            return at;
    return OG_NONE;
}

// A type that holds every value of the key. A narrow one leaves fewer bits to sort.
static opgen_type format_of(const struct schedule *schedule, const struct ir_value *key) {
    opgen_type type = key->kind == IR_LOAD           ? schedule->signature->params[key->param].type
                      : ir_is_operator(key, OG_CAST) ? key->target
                                                     : key->type;
    return og_type_wide(type) == key->type ? type : key->type;
}

// A narrow float keeps the sign and exponent of an f32, and needs a fraction bit to tell a NaN.
static int rank_bits_of(opgen_type format) {
    if (format == OPGEN_F16 || format == OPGEN_BF16)
        return 32 - og_float_fraction_bits(OPGEN_F32) + og_float_fraction_bits(format);
    return og_type_is_narrow_float(format) ? 16 : og_type_bits(format);
}

static int weight_words_of(const struct ir_value *weight) {
    if (weight->kind == IR_CONSTANT && weight->type == OPGEN_I64 && weight->bits == 1)
        return 1;
    return weight->type == OPGEN_F64 ? 3 : 2;
}

int place_ordered(struct schedule *schedule, struct strategy *strategy,
                  const struct ir_value *value) {
    int at = routine_of(strategy, value);
    if (at != OG_NONE)
        return at;
    bool ranks = value->kind == IR_ORDER;
    og_axis_set into = ranks ? ir_axis_set(&value->into) : 0, kept = value->axes & ~into;
    opgen_type format = format_of(schedule, value->operands[0]);
    struct kernel *kernel = ARENA_NEW(schedule->arena, struct kernel);
    *kernel = (struct kernel){
        .family = ranks ? OG_RANKING : OG_CUTOFF,
        .axes = kept | ir_axis_set(&value->list),
        .kept = kept,
        .placements = strategy->placements,
        .list = value->list,
        .order = {into, value->below, rank_bits_of(format),
                  ranks ? 1 : weight_words_of(value->operands[1])},
        .ordered = value,
        .key_format = format,
        .descends = descends(value),
    };
    for (int i = 0; i < value->operand_count; i++)
        VECTOR_PUSH(schedule->arena, kernel->taken, value->operands[i]);
    VECTOR_PUSH(schedule->arena, strategy->steps, kernel);
    return strategy->steps.count - 1;
}

const struct ir_value *ordered_part(const struct ir_value *stored) {
    return ir_is_operator(stored, OG_CAST) ? stored->operands[0] : stored;
}

bool store_ordered(struct schedule *schedule, struct strategy *strategy,
                   const struct ir_store *store) {
    const struct ir_value *value = ordered_part(store->value);
    int at = routine_of(strategy, value);
    if (at == OG_NONE || schedule->signature->params[store->param].axes != value->axes)
        return false;
    VECTOR_PUSH(schedule->arena, strategy->steps.items[at]->results,
                (struct sink){store->value, OG_FROM_PARAM, store->param, .axes = value->axes});
    return true;
}

void keep_ordered(struct schedule *schedule, struct kernel *kernel, const bool *read) {
    for (int id = 0; id < schedule->graph.values.count && kernel->ordered; id++) {
        const struct ir_value *value = schedule->graph.values.items[id];
        if (read[id] && share_a_routine(kernel->ordered, value))
            VECTOR_PUSH(schedule->arena, kernel->results,
                        (struct sink){value, OG_FROM_TEMPORARY, temporary_for(schedule, value),
                                      .axes = value->axes});
    }
}
