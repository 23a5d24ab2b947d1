// The two uses of an evaluation: to store its values, and to judge a device's.
#include "reference/reference.h"

#include "reference/evaluate.h"

struct pending {
    int param;
    int64_t offset;
    uint64_t bits;
};

struct writer {
    struct arena *arena;
    const struct og_param *params;
    VECTOR(struct pending) elements;
};

static void hold(void *context, int param, int64_t offset, const struct range *value) {
    struct writer *writer = context;
    uint64_t bits = format_encode(writer->params[param].type, range_value(value));
    VECTOR_PUSH(writer->arena, writer->elements, (struct pending){param, offset, bits});
}

void reference_run(struct arena *arena, const struct ir_instance *instance,
                   const struct og_binding *binding) {
    struct writer writer = {.arena = arena, .params = binding->signature->params};
    evaluate_stores(arena, &instance->graph, binding, true, hold, &writer);
    for (int i = 0; i < writer.elements.count; i++) {
        const struct pending *element = &writer.elements.items[i];
        format_write(writer.params[element->param].type,
                     (void *)(uintptr_t)binding->params[element->param].bits, element->offset,
                     element->bits);
    }
}

struct judge {
    struct arena *arena;
    const struct og_binding *binding; // of the tensors as they were before the call
    const void *const *results;
    og_param_set updated; // at positions
    struct reference_verdict verdict;
};

static bool admits(const struct range *range, real value) {
    if (isnan(value))
        return range->nan;
    return range_holds(range, value) && (!range->exact || !signbit(value) == !signbit(range->lo));
}

static bool is_undecided(const struct range *range) {
    return !range->exact && (range->nan || !isfinite(range->hi - range->lo) ||
                             range->hi - range->lo > greater(range_most_magnitude(range), 1) / 8);
}

static const char *describe(struct arena *arena, opgen_type type, real value,
                            const struct range *range) {
    int digits = og_type_is_float(type) ? 3 - ilogbl(format_unit(type)) * 3 / 10 : 20;
    if (range->exact)
        return arena_printf(arena, "is %.*Lg, but should be %.*Lg", digits, value, digits,
                            range_value(range));
    return arena_printf(arena, "is %.*Lg, but should be from %.*Lg to %.*Lg%s", digits, value,
                        digits, range->lo, digits, range->hi, range->nan ? ", or NaN" : "");
}

// A kernel stores true as 1. An element that it need not store may keep any byte that means true.
static real result_of(const struct judge *judge, int param, int64_t offset) {
    opgen_type type = judge->binding->signature->params[param].type;
    const void *before = (const void *)(uintptr_t)judge->binding->params[param].bits;
    uint64_t bits = format_read(type, judge->results[param], offset);
    bool is_kept =
        judge->updated & og_param_bit(param) && bits == format_read(type, before, offset);
    return type == OPGEN_BOOL && !is_kept ? (real)bits : format_decode(type, bits);
}

static void judge_element(void *context, int param, int64_t offset, const struct range *range) {
    struct judge *judge = context;
    struct reference_verdict *verdict = &judge->verdict;
    opgen_type type = judge->binding->signature->params[param].type;
    real value = result_of(judge, param, offset);
    verdict->compared++;
    verdict->undecided += is_undecided(range);
    if (admits(range, value) || verdict->wrong++)
        return;
    verdict->param = param;
    verdict->offset = offset;
    verdict->detail = describe(judge->arena, type, value, range);
}

struct reference_verdict reference_compare(struct arena *arena, const struct ir_instance *instance,
                                           const struct og_binding *binding,
                                           const void *const results[OG_MAX_PARAMS]) {
    struct judge judge = {.arena = arena, .binding = binding, .results = results};
    for (int id = 0; id < instance->graph.values.count; id++)
        if (instance->graph.values.items[id]->kind == IR_UPDATE)
            judge.updated |= og_param_bit(instance->graph.values.items[id]->param);
    evaluate_stores(arena, &instance->graph, binding, false, judge_element, &judge);
    return judge.verdict;
}
