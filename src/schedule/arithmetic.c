// Uses the freedom that the language gives in rounding: a multiply and an add may fuse, and a value
// bound for a 16-bit float may take a coarse function or division. Deciding this once, for the
// whole graph, gives a value the same bits in every pass and kernel that computes it.
//
// Coarse forms may together move a stored value by at most half an ulp of its type. A value's
// *gain* is the share of that allowance which a relative error of 1 in it would use. It is infinite
// if any step on the way to a store could magnify the error, as a sum that cancels does.
#include "ir/graph.h"
#include "schedule/schedule.h"

#include <math.h>

// The relative errors that docs/math.md promises.
static const double COARSE_ERROR = 0x1p-17, COARSE_ERFC_ERROR = 0x1.8p-13;

struct rewritten_merge {
    const struct ir_definition *from, *to;
};

struct rewriter {
    struct arena *arena;
    const struct og_signature *signature; // NULL for a merge, all of which must be exact
    const struct ir_graph *source;
    struct ir_graph graph;
    VECTOR(struct rewritten_merge) merges;
    int *uses;
    bool *nonnegative;
    double *gains;
    double spent; // the share of the allowance that coarse forms have used
    struct ir_value **copies;
    VECTOR(bool) coarse;
    struct span span; // of the value that is being rewritten, which all its new parts take
};

// ---- Where coarse forms may go

// A NaN counts as not negative.
static bool is_nonnegative(const struct rewriter *r, const struct ir_value *value) {
    bool all = true, any = false;
    for (int i = ir_is_operator(value, OG_SELECT); i < value->operand_count; i++) {
        all &= r->nonnegative[value->operands[i]->id];
        any |= r->nonnegative[value->operands[i]->id];
    }
    if (value->type == OPGEN_BOOL || value->kind == IR_SIZE || value->kind == IR_INDEX)
        return true;
    if (!og_type_is_float(value->type))
        return false;
    if (value->kind == IR_CONSTANT)
        return !(value->bits & og_type_top_bit(value->type));
    if (value->kind == IR_REDUCE)
        return value->reduction == IR_VAR || value->reduction == IR_NORM2 ||
               (all && (value->reduction == IR_SUM || value->reduction == IR_MEAN));
    if (value->kind != IR_OPERATOR)
        return false;
    switch (value->op) {
    case OG_ABS:
    case OG_SQRT:
    case OG_EXP:
    case OG_EXP2:
    case OG_ERFC:
    case OG_SIGMOID:
    case OG_COSH:
    case OG_HYPOT:
        return true;
    case OG_MAX:
        return any;
    case OG_MUL:
        return all || value->operands[0] == value->operands[1];
    case OG_CAST:
    case OG_ADD:
    case OG_DIV:
    case OG_MIN:
    case OG_SELECT:
    case OG_RSQRT:
    case OG_LOG1P:
    case OG_TANH:
        return all;
    default: // Not knowing is always safe.
        return false;
    }
}

// Whether the result's relative error is at most the sum of the operands'.
static bool passes_errors_on(const struct rewriter *r, const struct ir_value *value) {
    if (value->kind == IR_REDUCE)
        return value->reduction == IR_MIN || value->reduction == IR_MAX ||
               value->reduction == IR_NORM2 ||
               ((value->reduction == IR_SUM || value->reduction == IR_MEAN) &&
                r->nonnegative[value->id]);
    if (value->kind != IR_OPERATOR)
        return false;
    switch (value->op) {
    case OG_NEG:
    case OG_ABS:
    case OG_MUL:
    case OG_DIV:
    case OG_MIN:
    case OG_MAX:
    case OG_SELECT:
    case OG_COPYSIGN:
    case OG_SQRT:
    case OG_RSQRT:
    case OG_TANH:
    case OG_ERF:
    case OG_ATAN:
    case OG_ASINH:
    case OG_CBRT:
    case OG_HYPOT:
        return true;
    case OG_ADD:
    case OG_LOG1P:
        return r->nonnegative[value->id];
    default:
        return false;
    }
}

// A relative error changes no sign.
static bool tests_sign(const struct ir_value *value) {
    if (value->kind != IR_OPERATOR || !ir_is_comparison(value->op))
        return false;
    for (int i = 0; i < 2; i++)
        if (value->operands[i]->kind == IR_CONSTANT && value->operands[i]->bits == 0)
            return true;
    return false;
}

static void survey_store(struct rewriter *r, const struct ir_store *store) {
    opgen_type type = r->signature ? r->signature->params[store->param].type : OG_NO_TYPE;
    const struct ir_value *value = store->value;
    r->uses[value->id]++;
    // A cast to the stored type is the store's own rounding. Any other use of it sees a whole ulp.
    if (ir_is_operator(value, OG_CAST) && value->target == type)
        value = value->operands[0];
    bool is_16_bit = type == OPGEN_F16 || type == OPGEN_BF16;
    r->gains[value->id] += is_16_bit ? ldexp(1, og_float_fraction_bits(type) + 2) : INFINITY;
}

static void survey(struct rewriter *r, const struct ir_graph *graph) {
    for (int id = 0; id < graph->values.count; id++)
        r->nonnegative[id] = is_nonnegative(r, graph->values.items[id]);
    for (int i = 0; i < graph->stores.count; i++)
        survey_store(r, &graph->stores.items[i]);
    for (int id = graph->values.count - 1; id >= 0; id--) {
        const struct ir_value *value = graph->values.items[id];
        bool is_harmless = r->gains[id] == 0 || tests_sign(value);
        double gain = is_harmless ? 0 : passes_errors_on(r, value) ? r->gains[id] : INFINITY;
        for (int i = 0; i < value->operand_count; i++) {
            r->uses[value->operands[i]->id]++;
            r->gains[value->operands[i]->id] += gain;
        }
    }
}

// Takes the value's share of the allowance, if it has a coarse form and enough is left.
static bool may_be_coarse(struct rewriter *r, const struct ir_value *value) {
    if (value->kind != IR_OPERATOR || value->type != OPGEN_F32 || r->gains[value->id] == 0 ||
        (value->op != OG_DIV && (int)value->op < OG_FIRST_MATH_OPERATOR))
        return false;
    double share = r->gains[value->id] * (value->op == OG_ERFC ? COARSE_ERFC_ERROR : COARSE_ERROR);
    if (r->spent + share > 1)
        return false;
    r->spent += share;
    return true;
}

// ---- Rewriting

static struct ir_value *append(struct rewriter *r, struct ir_value value, bool coarse) {
    VECTOR_PUSH(r->arena, r->coarse, coarse);
    value.span = r->span;
    return ir_append(r->arena, &r->graph, &value);
}

static struct ir_value *apply(struct rewriter *r, enum og_operator op, struct ir_value *a,
                              struct ir_value *b, struct ir_value *c) {
    struct ir_value value = {.kind = IR_OPERATOR, .op = op, .operands = {a, b, c}};
    value.operand_count = og_operator_arity(op);
    value.type = ir_is_comparison(op) ? OPGEN_BOOL : c ? c->type : a->type;
    value.axes = a->axes | (b ? b->axes : 0) | (c ? c->axes : 0);
    return append(r, value, false);
}

static struct ir_value *constant(struct rewriter *r, opgen_type type, double x) {
    struct ir_value value = {.kind = IR_CONSTANT, .type = type};
    value.bits = og_bits_from_double(type, x);
    return append(r, value, false);
}

static struct ir_value *number(struct rewriter *r, double x) {
    return constant(r, OPGEN_F32, x);
}

// The reciprocal of a positive constant that is far from the ends of f32's range; else NULL.
static struct ir_value *constant_reciprocal(struct rewriter *r, const struct ir_value *b) {
    double divisor = b->kind == IR_CONSTANT ? og_bits_to_double(b->type, b->bits) : 0;
    return divisor > 0x1p-40 && divisor < 0x1p40 ? constant(r, b->type, 1 / divisor) : NULL;
}

// One correction of the product with the reciprocal rounds correctly (Brisebarre, Muller and
// Raina), if no step leaves the normal numbers. A dividend that was an integer ensures that, as in
// f32(pixel) / 255. NULL for any other division.
static struct ir_value *exact_quotient(struct rewriter *r, struct ir_value *a, struct ir_value *b) {
    if (!ir_is_operator(a, OG_CAST) || a->target != a->type || og_type_is_float(ir_operand_type(a)))
        return NULL;
    struct ir_value *inverse = constant_reciprocal(r, b);
    if (!inverse)
        return NULL;
    struct ir_value *rough = apply(r, OG_MUL, a, inverse, NULL);
    struct ir_value *remainder = apply(r, OG_FMA, rough, apply(r, OG_NEG, b, NULL, NULL), a);
    return apply(r, OG_FMA, remainder, inverse, rough);
}

// Two multiplications for each a, once b's part is done. Scaling keeps the reciprocal normal.
static struct ir_value *coarse_quotient(struct rewriter *r, struct ir_value *a,
                                        struct ir_value *b) {
    struct ir_value *inverse = constant_reciprocal(r, b);
    if (inverse)
        return apply(r, OG_MUL, a, inverse, NULL);
    struct ir_value *size = apply(r, OG_ABS, b, NULL, NULL);
    struct ir_value *tiny = apply(r, OG_LT, size, number(r, 0x1p-126), NULL);
    struct ir_value *huge = apply(r, OG_LT, number(r, 0x1p126), size, NULL);
    struct ir_value *up = number(r, 0x1p24), *down = number(r, 0.25);
    struct ir_value *scale = apply(r, OG_SELECT, tiny, up, number(r, 1));
    scale = apply(r, OG_SELECT, huge, down, scale);
    inverse = apply(r, OG_APPROX_RCP, apply(r, OG_MUL, b, scale, NULL), NULL, NULL);
    return apply(r, OG_MUL, apply(r, OG_MUL, a, scale, NULL), inverse, NULL);
}

// NULL unless one side of the sum is a product that nothing else needs, and that could not be
// computed less often than the sum.
static struct ir_value *fused_sum(struct rewriter *r, const struct ir_value *sum) {
    for (int side = 0; side < 2; side++) {
        const struct ir_value *product = sum->operands[side];
        if (!ir_is_operator(product, OG_MUL) || r->uses[product->id] > 1 ||
            product->axes != sum->axes)
            continue;
        struct ir_value *factor = r->copies[product->operands[0]->id];
        struct ir_value *addend = r->copies[sum->operands[1 - side]->id];
        struct ir_value **subtracted = side ? &factor : &addend;
        if (sum->op == OG_SUB)
            *subtracted = apply(r, OG_NEG, *subtracted, NULL, NULL);
        return apply(r, OG_FMA, factor, r->copies[product->operands[1]->id], addend);
    }
    return NULL;
}

// Whether no sum of the value can overflow, as it comes from a type of far less range.
static bool is_modest(const struct rewriter *r, const struct ir_value *value, int factors) {
    if (ir_is_operator(value, OG_MUL) && factors > 1)
        return is_modest(r, value->operands[0], 1) && is_modest(r, value->operands[1], 1);
    opgen_type type = value->kind == IR_LOAD           ? r->signature->params[value->param].type
                      : ir_is_operator(value, OG_CAST) ? value->target
                                                       : value->type;
    return og_type_is_narrow_float(type) && type != OPGEN_BF16;
}

static struct ir_value *sum_like(struct rewriter *r, struct ir_value mean, struct ir_value *terms) {
    mean.reduction = IR_SUM;
    mean.operands[0] = terms;
    return append(r, mean, false);
}

static struct ir_value *integer(struct rewriter *r, uint64_t number) {
    return append(r, (struct ir_value){.kind = IR_CONSTANT, .type = OPGEN_I64, .bits = number},
                  false);
}

// The elements that a scan has met.
static struct ir_value *running_count(struct rewriter *r, const struct ir_value *scan) {
    struct ir_value size = {.kind = IR_SIZE, .type = OPGEN_I64, .list = scan->list}, index = size;
    index.kind = IR_INDEX;
    index.axes = ir_axis_set(&scan->list);
    struct ir_value *count = append(r, index, false);
    if (!scan->reversed)
        return apply(r, OG_ADD, count, integer(r, !scan->exclusive), NULL);
    count = apply(r, OG_SUB, append(r, size, false), count, NULL);
    return apply(r, OG_SUB, count, integer(r, scan->exclusive), NULL);
}

// A mean can be finite where its sum is not. A second sum, of scaled terms, then takes its place.
static struct ir_value *mean_from_sums(struct rewriter *r, const struct ir_value *mean) {
    struct ir_value *x = mean->operands[0];
    struct ir_value size = {.kind = IR_SIZE, .type = OPGEN_I64, .list = mean->list};
    struct ir_value cast = {.kind = IR_OPERATOR, .op = OG_CAST, .operand_count = 1};
    cast.type = cast.target = mean->type;
    const struct ir_value *ragged = og_ragged_axes(r->signature) & ir_axis_set(&mean->list)
                                        ? ir_ragged_index(&r->graph, mean->list.axes[0])
                                        : NULL;
    cast.operands[0] = mean->kind == IR_SCAN ? running_count(r, mean)
                       : ragged              ? ragged->operands[0]
                                             : append(r, size, false);
    cast.axes = cast.operands[0]->axes;
    struct ir_value *count = append(r, cast, false), *sum = sum_like(r, *mean, x);
    if (is_modest(r, x, 2))
        return apply(r, OG_DIV, sum, count, NULL);
    struct ir_value *scale = constant(r, mean->type, 0x1p-64);
    struct ir_value *scaled = sum_like(r, *mean, apply(r, OG_MUL, x, scale, NULL));
    struct ir_value *is_finite =
        apply(r, OG_LT, apply(r, OG_ABS, sum, NULL, NULL), constant(r, mean->type, INFINITY), NULL);
    struct ir_value *divisor = apply(r, OG_MUL, count, scale, NULL);
    return apply(r, OG_DIV, apply(r, OG_SELECT, is_finite, sum, scaled),
                 apply(r, OG_SELECT, is_finite, count, divisor), NULL);
}

// A variance's running state holds the mean anyway.
static bool has_variance(const struct rewriter *r, const struct ir_value *mean) {
    for (int id = mean->operands[0]->id; id < r->source->values.count && !mean->is_compared; id++) {
        const struct ir_value *value = r->source->values.items[id];
        if (value->kind == IR_REDUCE && value->reduction == IR_VAR &&
            value->operands[0] == mean->operands[0] && value->axes == mean->axes)
            return true;
    }
    return false;
}

// A gather reads a temporary. A running mean has become a quotient, which needs one of its own.
static struct ir_value *stored(struct rewriter *r, struct ir_value *value) {
    if (ir_is_collective(value))
        return value;
    for (int id = value->id; id < r->graph.values.count; id++) {
        struct ir_value *known = r->graph.values.items[id];
        if (known->kind == IR_KEYED && known->operand_count == 1 && known->operands[0] == value)
            return known;
    }
    struct ir_value store = {.kind = IR_KEYED, .type = value->type, .axes = value->axes};
    store.operands[store.operand_count++] = value;
    store.param = SCATTER_UNIQUE;
    return append(r, store, false);
}

static struct ir_value *bitcast(struct rewriter *r, opgen_type type, struct ir_value *x) {
    struct ir_value cast = {.kind = IR_OPERATOR, .op = OG_BITCAST, .operand_count = 1};
    cast.type = cast.target = type;
    cast.axes = x->axes;
    cast.operands[0] = x;
    return append(r, cast, false);
}

// A scan that is too large to store is made again, for a sum that picks the bits of one result in
// each row. NULL unless the read is such a one.
static struct ir_value *picked_from_scan(struct rewriter *r, const struct ir_value *read) {
    const struct ir_value *scan = ir_gathered(read);
    og_axis_set scanned = ir_axis_set(&scan->list);
    if (scan->kind != IR_SCAN || !is_oversized(r->signature, scan->axes) ||
        scan->type == OPGEN_BOOL || read->list.count != 1 || ir_axis_set(&read->list) != scanned ||
        read->axes != (scan->axes & ~scanned))
        return NULL;
    opgen_type word = og_type_size(scan->type) == 8 ? OPGEN_U64 : OPGEN_U32;
    struct ir_value index = {.kind = IR_INDEX, .type = OPGEN_I64, .axes = scanned};
    struct ir_value sum = {.kind = IR_REDUCE, .type = word, .axes = read->axes, .operand_count = 1};
    index.list = sum.list = read->list;
    struct ir_value *is_there = apply(r, OG_EQ, append(r, index, false), read->operands[0], NULL);
    struct ir_value *bits = bitcast(r, word, append(r, *scan, false));
    bits = apply(r, OG_SELECT, is_there, bits, constant(r, word, 0));
    return bitcast(r, scan->type, sum_like(r, sum, bits));
}

static void rewrite_graph(struct rewriter *r, const struct ir_graph *graph);

// Once for each definition, by which the fields of one state know each other.
static const struct ir_definition *rewrite_merge(struct rewriter *r,
                                                 const struct ir_definition *definition) {
    for (int i = r->merges.count - 1; i >= 0; i--)
        if (r->merges.items[i].from == definition)
            return r->merges.items[i].to;
    struct ir_graph optimized = ir_optimize(r->arena, &definition->merge);
    struct rewriter inner = {.arena = r->arena};
    rewrite_graph(&inner, &optimized);
    struct ir_definition *copy = ARENA_NEW(r->arena, struct ir_definition);
    *copy = *definition;
    copy->merge = inner.graph;
    VECTOR_PUSH(r->arena, r->merges, (struct rewritten_merge){definition, copy});
    return copy;
}

static struct ir_value *rewrite(struct rewriter *r, const struct ir_value *value) {
    struct ir_value copy = *value;
    r->span = value->span;
    for (int i = 0; i < copy.operand_count; i++)
        copy.operands[i] = r->copies[value->operands[i]->id];
    struct ir_value *better = NULL;
    if (value->kind == IR_GATHER) {
        copy.operands[copy.list.count] = stored(r, ir_gathered(&copy));
        better = picked_from_scan(r, &copy);
    }
    if (value->definition)
        copy.definition = rewrite_merge(r, value->definition);
    bool coarse = may_be_coarse(r, value);
    if (og_type_is_float(value->type) && ir_is_operator(value, OG_DIV))
        better = (coarse ? coarse_quotient : exact_quotient)(r, copy.operands[0], copy.operands[1]);
    if (og_type_is_float(value->type) && !value->is_compared &&
        (ir_is_operator(value, OG_ADD) || ir_is_operator(value, OG_SUB)))
        better = fused_sum(r, value);
    if (value->reduction == IR_MEAN &&
        (value->kind == IR_SCAN || (value->kind == IR_REDUCE && !has_variance(r, value))))
        better = mean_from_sums(r, &copy);
    return better ? better : append(r, copy, coarse);
}

static void rewrite_graph(struct rewriter *r, const struct ir_graph *graph) {
    r->source = graph;
    r->uses = ARENA_ARRAY(r->arena, int, graph->values.count);
    r->nonnegative = ARENA_ARRAY(r->arena, bool, graph->values.count);
    r->gains = ARENA_ARRAY(r->arena, double, graph->values.count);
    r->copies = ARENA_ARRAY(r->arena, struct ir_value *, graph->values.count);
    survey(r, graph);
    for (int id = 0; id < graph->values.count; id++)
        r->copies[id] = rewrite(r, graph->values.items[id]);
    for (int i = 0; i < graph->stores.count; i++) {
        struct ir_store store = graph->stores.items[i];
        store.value = r->copies[store.value->id];
        VECTOR_PUSH(r->arena, r->graph.stores, store);
    }
}

void choose_arithmetic(struct schedule *schedule, const struct ir_graph *graph) {
    struct rewriter r = {.arena = schedule->arena, .signature = schedule->signature};
    rewrite_graph(&r, graph);
    schedule->graph = r.graph;
    schedule->coarse = r.coarse.items;
}
