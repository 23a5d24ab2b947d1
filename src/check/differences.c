// Compares a derived op with finite differences of its forward op. The reference evaluates both,
// with floats kept in f64 and no cast rounding them, since differences of rounded values are noise.
#include "check/trial.h"

#include "grad/builder.h"
#include "grad/grad.h"
#include "reference/reference.h"

#include <math.h>
#include <string.h>

enum {
    MOST_ELEMENTS = 200, // of a trial
    MOST_PROBES = 12,    // of one input in a trial
    MOST_DRAWS = 2000,
    MOST_TRIALS = 40,
    ENOUGH_TRIALS = 6, // in which something could be judged
};

static const double STEP = 0x1p-22;
// The derived op's constants are rounded to f32 at worst.
static const double TOLERANCE = 0x1p-18;
// Slopes that differ by more lie across a kink or a jump.
static const double MOST_BEND = 0x1p-8;

// An op, on dense tensors in the host's memory.
struct host_op {
    struct ir_instance instance;
    struct og_binding binding;
    int64_t counts[OG_MAX_PARAMS];
};

struct experiment {
    struct arena *arena;
    const struct subject *subject;
    const struct grad_param *roles;
    struct host_op forward, derived;
    struct host_op moved;   // see holding()
    struct ir_graph stairs; // see stairs_of()
    struct trial trial;
    struct random random;
    double *unmoved[OG_MAX_PARAMS]; // the output that each cotangent is for
};

static struct ir_instance without_rounding(struct arena *arena, const struct ir_instance *source) {
    struct ir_instance copy = {.signature = source->signature};
    copy.signature.params = ARENA_ARRAY(arena, struct og_param, source->signature.param_count);
    for (int i = 0; i < source->signature.param_count; i++) {
        struct og_param *param = &copy.signature.params[i];
        *param = source->signature.params[i];
        if (param->kind <= OG_SCALAR && og_type_is_float(param->type)) {
            param->default_bits = og_bits_convert(param->type, OPGEN_F64, param->default_bits);
            param->type = OPGEN_F64;
        }
    }
    struct ir_value **copies = ARENA_ARRAY(arena, struct ir_value *, source->graph.values.count);
    for (int id = 0; id < source->graph.values.count; id++) {
        struct ir_value value = *source->graph.values.items[id];
        for (int i = 0; i < value.operand_count; i++)
            value.operands[i] = copies[value.operands[i]->id];
        if (ir_is_operator(&value, OG_CAST) && og_type_is_float(value.target))
            value.target = OPGEN_F64;
        copies[id] = ir_append(arena, &copy.graph, &value);
    }
    for (int i = 0; i < source->graph.stores.count; i++) {
        struct ir_store store = source->graph.stores.items[i];
        store.value = copies[store.value->id];
        if (!copy.signature.params[store.param].read) // an inout keeps its value for the next run
            VECTOR_PUSH(arena, copy.graph.stores, store);
    }
    return copy;
}

static bool is_staircase(const struct ir_value *value) {
    if (ir_is_operator(value, OG_CAST))
        return og_type_is_float(value->operands[0]->type) && !og_type_is_float(value->target);
    return ir_is_operator(value, OG_FLOOR) || ir_is_operator(value, OG_CEIL) ||
           ir_is_operator(value, OG_ROUND) || ir_is_operator(value, OG_TRUNC);
}

// The forward's graph, but all it stores is the sum of what it rounds to whole numbers, in
// `output`.
static struct ir_graph stairs_of(struct arena *arena, const struct ir_instance *forward,
                                 int output) {
    struct builder b = {.arena = arena,
                        .graph.values = without_rounding(arena, forward).graph.values};
    struct ir_value *total = build_number(&b, OPGEN_F64, 0);
    for (int id = 0; id < forward->graph.values.count; id++) {
        if (ir_is_ragged_index(b.graph.values.items[id]))
            b.ragged[b.graph.values.items[id]->list.axes[0]] = b.graph.values.items[id];
        if (!is_staircase(b.graph.values.items[id]))
            continue;
        struct ir_value *whole = build_cast(&b, OPGEN_F64, b.graph.values.items[id]);
        for (int axis = forward->signature.axis_count - 1; axis >= 0; axis--)
            if (forward->signature.axes[axis].ragged && whole->axes & og_axis_bit(axis))
                whole = build_reduction(&b, IR_SUM, whole, og_axis_bit(axis));
        whole = whole->axes ? build_reduction(&b, IR_SUM, whole, whole->axes) : whole;
        total = build_binary(&b, OG_ADD, total, whole);
    }
    VECTOR_PUSH(arena, b.graph.stores, (struct ir_store){output, total});
    return b.graph;
}

static void *elements_of(struct host_op *op, int param) {
    uint64_t *bits = &op->binding.params[param].bits;
    bool is_tensor = op->instance.signature.params[param].kind == OG_TENSOR;
    return is_tensor ? (void *)(uintptr_t)*bits : bits;
}

static double element(struct host_op *op, int param, int64_t at) {
    double value;
    memcpy(&value, (char *)elements_of(op, param) + at * (int64_t)sizeof value, sizeof value);
    return value;
}

static void set_element(struct host_op *op, int param, int64_t at, double value) {
    memcpy((char *)elements_of(op, param) + at * (int64_t)sizeof value, &value, sizeof value);
}

static void lay_out(struct arena *arena, struct host_op *op, const struct trial *trial) {
    const struct og_signature *signature = &op->instance.signature;
    op->binding = (struct og_binding){.signature = signature, .dim_count = trial->dim_count};
    memcpy(op->binding.extents, trial->extents, sizeof trial->extents);
    memcpy(op->binding.axis_of, trial->axis_of, sizeof trial->axis_of);
    for (int i = 0; i < signature->param_count; i++) {
        struct og_bound_param *bound = &op->binding.params[i];
        op->counts[i] = 1;
        for (int dim = trial->dim_count - 1; dim >= 0; dim--)
            if (signature->params[i].axes & og_axis_bit(trial->axis_of[dim])) {
                bound->strides[dim] = op->counts[i];
                op->counts[i] *= trial->extents[dim];
            }
        bound->given = true;
        if (signature->params[i].kind == OG_TENSOR)
            bound->bits = (uintptr_t)ARENA_ARRAY(arena, double, op->counts[i] + 1);
    }
}

// Even what the trial leaves out is drawn, since a default may sit on a kink.
static void draw_input(struct experiment *e, int param) {
    const struct og_param *declared = &e->subject->source->signature.params[param];
    struct trial_param *drawn = &e->trial.params[param];
    opgen_type type = e->derived.instance.signature.params[param].type;
    if (declared->kind == OG_SCALAR)
        e->derived.binding.params[param].bits = og_bits_convert(
            declared->type, type, drawn->given ? drawn->bits : declared->default_bits);
    if (declared->kind != OG_TENSOR)
        return;
    if (drawn->style != DATA_POSITIVE && drawn->style != DATA_NEGATIVE)
        drawn->style = DATA_SIGNED;
    int64_t count = e->derived.counts[param];
    for (int64_t at = 0; at < count; at++) {
        uint64_t bits = draw_element(&e->random, e->subject, &e->trial, param, count);
        int size = og_type_size(type);
        memcpy((char *)elements_of(&e->derived, param) + at * size, &bits, (size_t)size);
        if (type == OPGEN_F64) // a narrow type has few values, and so many ties
            set_element(&e->derived, param, at,
                        og_bits_to_double(declared->type, bits) + random_fraction(&e->random) / 16);
    }
}

static void run(struct host_op *op, const struct arena *like) {
    struct arena scratch = {.out_of_memory = like->out_of_memory};
    reference_run(&scratch, &op->instance, &op->binding);
    arena_free(&scratch);
}

// A parameter of the forward's that the chords do not need. There is one, since the derived op has
// room for a result beside the inputs and the cotangents.
static int spare_param(const struct experiment *e) {
    og_param_set needed = 0;
    for (int i = 0; i < e->derived.instance.signature.param_count; i++)
        if (e->roles[i].role == GRAD_INPUT || is_cotangent(e->roles[i].role))
            needed |= og_param_bit(e->roles[i].origin);
    return __builtin_ctzll(~(uint64_t)needed);
}

// The graph, in which all that lies under a `detach` reads `spare` in place of `input`. The two
// sides share each ragged axis.
static struct ir_graph with_held_input(struct arena *arena, const struct ir_graph *graph, int input,
                                       int spare) {
    struct ir_graph result = {0};
    struct ir_value **moving = ARENA_ARRAY(arena, struct ir_value *, graph->values.count);
    struct ir_value **held = ARENA_ARRAY(arena, struct ir_value *, graph->values.count);
    for (int id = 0; id < graph->values.count; id++) {
        const struct ir_value *value = graph->values.items[id];
        struct ir_value copy = *value, still = *value;
        bool differs =
            (value->kind == IR_LOAD || value->kind == IR_SCALAR) && value->param == input;
        still.param = differs ? spare : value->param;
        for (int i = 0; i < value->operand_count; i++) {
            still.operands[i] = held[value->operands[i]->id];
            copy.operands[i] = value->origin == IR_FROM_DETACH ? still.operands[i]
                                                               : moving[value->operands[i]->id];
            differs |= copy.operands[i] != still.operands[i] && !ir_is_ragged_index(value);
        }
        moving[id] = ir_append(arena, &result, &copy);
        held[id] = differs ? ir_append(arena, &result, &still) : moving[id];
    }
    for (int i = 0; i < graph->stores.count; i++) {
        struct ir_store store = graph->stores.items[i];
        if (store.param != spare)
            VECTOR_PUSH(arena, result.stores,
                        (struct ir_store){store.param, moving[store.value->id]});
    }
    return result;
}

// The forward op in which to move one input. What it detaches stays as it was.
static struct host_op holding(const struct experiment *e, struct arena *arena, int input) {
    struct host_op op = e->forward;
    int spare = spare_param(e);
    struct og_signature *signature = ARENA_NEW(arena, struct og_signature);
    *signature = op.instance.signature;
    signature->params = ARENA_ARRAY(arena, struct og_param, OG_MAX_PARAMS);
    memcpy(signature->params, op.instance.signature.params,
           sizeof *signature->params * (size_t)signature->param_count);
    signature->params[spare] = signature->params[input];
    signature->param_count += spare == signature->param_count;
    op.instance.signature = *signature;
    op.instance.graph = with_held_input(arena, &op.instance.graph, input, spare);
    op.binding.signature = signature;
    op.binding.params[spare] = op.binding.params[input];
    if (signature->params[input].kind == OG_TENSOR)
        op.binding.params[spare].bits = (uintptr_t)ARENA_ARRAY(arena, double, op.counts[input] + 1);
    for (int64_t at = 0; at < op.counts[input]; at++)
        set_element(&op, spare, at, element(&op, input, at));
    return op;
}

// Runs both ops. False if an output is not finite, and so has no derivative.
static bool set_up(struct experiment *e, struct arena *arena) {
    lay_out(arena, &e->forward, &e->trial);
    lay_out(arena, &e->derived, &e->trial);
    int count = e->derived.instance.signature.param_count;
    for (int i = 0; i < count; i++) {
        enum grad_role role = e->roles[i].role;
        if (role == GRAD_INPUT || is_cotangent(role))
            draw_input(e, i);
        if (role == GRAD_INPUT || role == GRAD_SAVED)
            e->forward.binding.params[e->roles[i].origin] = e->derived.binding.params[i];
    }
    run(&e->forward, arena);
    run(&e->derived, arena);
    for (int i = 0; i < count; i++) {
        if (!is_cotangent(e->roles[i].role))
            continue;
        e->unmoved[i] = ARENA_ARRAY(arena, double, e->derived.counts[i] + 1);
        for (int64_t at = 0; at < e->derived.counts[i]; at++) {
            e->unmoved[i][at] = element(&e->forward, e->roles[i].origin, at);
            if (!isfinite(e->unmoved[i][at]))
                return false;
        }
    }
    return true;
}

// Of sum(dNAME * NAME) over the outputs.
struct slope {
    double value;
    double magnitude; // of its terms
    double noise;     // from rounding the outputs
};

static struct slope slope_over(struct experiment *e, int input, int64_t at, double step) {
    double start = element(&e->moved, input, at);
    set_element(&e->moved, input, at, start + step);
    step = element(&e->moved, input, at) - start;
    run(&e->moved, e->arena);
    set_element(&e->moved, input, at, start);
    struct slope slope = {0};
    for (int i = 0; i < e->derived.instance.signature.param_count; i++)
        for (int64_t j = 0; is_cotangent(e->roles[i].role) && j < e->derived.counts[i]; j++) {
            double weight = element(&e->derived, i, j) / step, unmoved = e->unmoved[i][j];
            double term = weight * (element(&e->moved, e->roles[i].origin, j) - unmoved);
            slope.value += term;
            slope.magnitude += fabs(term);
            slope.noise += fabs(weight * unmoved) * 0x1p-51;
        }
    return slope;
}

// Stairs that are finer than the step look like a slope, where the gradient is 0.
static bool climbs_stairs(struct experiment *e, int input, int64_t at) {
    struct host_op stairs = e->forward;
    stairs.instance.graph = e->stairs;
    double start = element(&stairs, input, at), heights[2];
    for (int i = 0; i < 2; i++) {
        set_element(&stairs, input, at, start + (i ? STEP : -STEP));
        run(&stairs, e->arena);
        heights[i] = element(&stairs, e->stairs.stores.items[0].param, 0);
    }
    set_element(&e->forward, input, at, start);
    return fabs(heights[1] - heights[0]) > 0;
}

enum finding { UNJUDGED, NOT_FINITE, AGREES, DIFFERS };

// Where the op is smooth, the derivative lies among the slopes of short chords to either side.
static enum finding probe(struct experiment *e, int result, int64_t at, double *expected) {
    static const double steps[] = {-1, 1, -3, 3};
    int input = e->roles[result].origin;
    double derived = element(&e->derived, result, at), least = INFINITY, most = -INFINITY;
    double scale = 1, noise = 0;
    bool finite = true;
    for (int i = 0; i < COUNT_OF(steps) && finite; i++) {
        struct slope slope = slope_over(e, input, at, steps[i] * STEP);
        finite = isfinite(slope.value);
        least = fmin(least, slope.value);
        most = fmax(most, slope.value);
        scale = fmax(scale, slope.magnitude);
        noise = fmax(noise, slope.noise);
    }
    if (!finite || most - least + noise > MOST_BEND * scale)
        return UNJUDGED;
    if (!isfinite(derived)) // as where sqrt is at 0, even if nothing moves it from there
        return NOT_FINITE;
    *expected = (least + most) / 2;
    if (fabs(derived - *expected) <= most - least + noise + TOLERANCE * scale)
        return AGREES;
    return climbs_stairs(e, input, at) ? UNJUDGED : DIFFERS;
}

static const char *describe(struct experiment *e, int result, int64_t at, double expected) {
    const struct og_signature *signature = &e->derived.instance.signature;
    const struct og_bound_param *bound = &e->derived.binding.params[result];
    struct text out = {.arena = e->arena}, place = out, extents = out;
    for (int dim = 0; dim < e->trial.dim_count; dim++) {
        const char *axis = signature->axes[e->trial.axis_of[dim]].name;
        text_printf(&extents, "%s%s = %lld", dim ? ", " : ", with the extents ", axis,
                    (long long)e->trial.extents[dim]);
        if (bound->strides[dim])
            text_printf(&place, "%s%s = %lld", place.length ? ", " : "", axis,
                        (long long)(at / bound->strides[dim] % e->trial.extents[dim]));
    }
    text_printf(&out, "  %s[%s] is %.9g, but finite differences of %s give %.9g\n",
                signature->params[result].name, text_string(&place),
                element(&e->derived, result, at), e->forward.instance.signature.name, expected);
    text_printf(&out, "  where that element of %s is %.9g%s\n",
                signature->params[e->roles[result].origin].name,
                element(&e->forward, e->roles[result].origin, at), text_string(&extents));
    return text_string(&out);
}

static void probe_result(struct experiment *e, struct arena *arena, int result,
                         struct check_report *report) {
    e->moved = holding(e, arena, e->roles[result].origin);
    int64_t count = e->derived.counts[result];
    for (int i = 0; i < count && i < MOST_PROBES && !report->failure; i++) {
        int64_t at = count <= MOST_PROBES ? i : random_below(&e->random, (int)count);
        double expected = 0;
        enum finding finding = probe(e, result, at, &expected);
        report->differences.agreeing += finding == AGREES;
        report->differences.nonzero += finding == AGREES && expected != 0;
        report->differences.not_finite += finding == NOT_FINITE;
        report->differences.unjudged += finding == UNJUDGED;
        if (finding == DIFFERS) {
            report->outcome = CHECK_FAILED;
            report->failure = describe(e, result, at, expected);
        }
    }
}

// The planner knows whether the op's `require` statements let it pass.
static bool draw_small(const struct subject *subject, int number, struct trial *trial) {
    struct og_launches launches;
    if (!trial_draw(subject, number, trial) || trial_elements(trial) > MOST_ELEMENTS ||
        trial_plan(subject, trial, &launches) != TRIAL_FITS)
        return false;
    og_launches_free(&launches);
    trial->specials = false;
    return true;
}

void check_differences(struct arena *arena, const struct subject *subject,
                       struct check_report *report) {
    const struct derivation *derivation = subject->source->derivation;
    struct experiment *e = ARENA_NEW(arena, struct experiment);
    e->arena = arena;
    e->subject = subject;
    e->roles = derivation->params;
    e->forward.instance = without_rounding(arena, derivation->forward);
    e->derived.instance = without_rounding(arena, subject->source);
    const struct grad_param *cotangent = e->roles;
    while (!is_cotangent(cotangent->role))
        cotangent++;
    e->stairs = stairs_of(arena, derivation->forward, cotangent->origin);
    for (int number = 0, tried = 0, judged = 0;
         number < MOST_DRAWS && tried < MOST_TRIALS && judged < ENOUGH_TRIALS && !report->failure;
         number++) {
        if (!draw_small(subject, number, &e->trial))
            continue;
        struct arena scratch = {.out_of_memory = arena->out_of_memory};
        int before = report->differences.agreeing;
        e->random = random_stream(e->trial.seed, 0);
        bool finite = set_up(e, &scratch);
        for (int i = 0; finite && i < subject->source->signature.param_count; i++)
            if (e->roles[i].role == GRAD_RESULT)
                probe_result(e, &scratch, i, report);
        arena_free(&scratch);
        tried++;
        judged += report->differences.agreeing > before;
    }
}
