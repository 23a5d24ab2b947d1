// Finds what may make a call slow, and the place in the source that causes it. A layout is
// suggested only after the planner has shown that it gives vectors.
#include "cli/explain.h"

#include "cli/tensor.h"
#include "plan/planner.h"
#include "schedule/schedule.h"

#include <inttypes.h>
#include <string.h>

enum {
    LEAST_SHARE = 16, // an operand with less than 1/16 of the call's bytes gets no note
    MOST_WINDOW = 16, // longer loops gain little from being unrolled
};

struct adviser {
    const struct outline *outline;
    const struct og_signature *signature;
    struct diagnostics *notes;
    struct outline *mended; // the same call with better layouts, or NULL
    og_param_set mentioned; // the tensors that have a note on their accesses
    og_axis_set windows;    // likewise
};

__attribute__((format(printf, 3, 4))) static void note(const struct adviser *a, struct span span,
                                                       const char *format, ...) {
    struct text message = {.arena = a->outline->arena};
    va_list args;
    va_start(args, format);
    text_vprintf(&message, format, args);
    va_end(args);
    diagnose_as(a->notes, SEVERITY_NOTE, span, text_string(&message));
}

static const struct og_operand *operand_of(const struct step *step, int operand) {
    return &step->launch->kernel->operands[operand];
}

// ---- Places in the source. A compiled file has none.

static struct span op_span(const struct adviser *a) {
    return a->outline->call->source ? a->outline->call->source->span : (struct span){0};
}

static struct span operand_span(const struct adviser *a, const struct step *step, int operand) {
    const struct schedule *schedule = a->outline->call->schedule;
    if (!schedule)
        return (struct span){0};
    ptrdiff_t number = step->launch->kernel - a->outline->preview.instance->program.kernels;
    for (; number >= schedule->kernels.count; schedule = schedule->next)
        number -= schedule->kernels.count;
    struct span span = schedule->kernels.items[number]->operand_spans.items[operand];
    return span.source ? span : op_span(a);
}

static struct span reduction_span(const struct adviser *a, int axis) {
    const struct schedule *schedule = a->outline->call->schedule;
    for (int id = 0; schedule && id < schedule->graph.values.count; id++) {
        const struct ir_value *value = schedule->graph.values.items[id];
        if (value->kind == IR_REDUCE && ir_axis_set(&value->list) & og_axis_bit(axis))
            return value->span;
    }
    return op_span(a);
}

// ---- Layouts

static bool moves_singly(const struct outline *outline, const struct step *step, int operand) {
    return operand_of(step, operand)->source == OG_FROM_PARAM &&
           step->form.elements & og_operand_bit(operand) && access_width(step, operand) == 1 &&
           step->bytes[operand] * LEAST_SHARE >= outline->moved;
}

static const opgen_tensor *tensor_of(const struct call *call, const struct step *step,
                                     int operand) {
    return &call->tensors[operand_of(step, operand)->index];
}

// The tensor's dimension along which adjacent threads move, or OG_NONE.
static int inner_dimension(const opgen_tensor *tensor, int64_t step) {
    for (int d = 0; d < tensor->rank && step; d++)
        if (tensor->shape[d] > 1 &&
            og_abs(tensor->strides[d]) * og_type_size(tensor->type) == og_abs(step))
            return d;
    return OG_NONE;
}

// Makes `inner` the dense dimension, keeps the order of the others, and pads rows to whole vectors.
static void mend_layout(opgen_tensor *tensor, int inner) {
    opgen_tensor old = *tensor;
    int64_t stride = og_round_up(old.shape[inner], OG_VECTOR_BYTES / og_type_size(old.type));
    tensor->strides[inner] = 1;
    old.strides[inner] = 0;
    for (;;) {
        int next = OG_NONE;
        for (int d = old.rank - 1; d >= 0; d--)
            if (old.strides[d] &&
                (next == OG_NONE || og_abs(old.strides[d]) < og_abs(old.strides[next])))
                next = d;
        if (next == OG_NONE)
            return;
        tensor->strides[next] = stride;
        stride *= old.shape[next];
        old.strides[next] = 0;
    }
}

static struct outline *plan_mended(const struct outline *outline) {
    struct call *call = ARENA_NEW(outline->arena, struct call);
    *call = copy_call(outline->arena, outline->call);
    og_param_set mended = 0;
    for (const struct step *step = outline->steps.items;
         step < outline->steps.items + outline->steps.count; step++)
        OG_EACH_BIT (i, step->operands) {
            int param = operand_of(step, i)->index;
            if (!moves_singly(outline, step, i) || mended & og_param_bit(param))
                continue;
            int inner = inner_dimension(&call->tensors[param], step->inner_step[i]);
            if (inner == OG_NONE)
                continue;
            mend_layout(&call->tensors[param], inner);
            mended |= og_param_bit(param);
        }
    return mended && !outline->repacked ? outline_call(outline->arena, call, outline->device)
                                        : NULL;
}

// The narrowest of a tensor's accesses along the elements, or 0 if it has none.
static int narrowest_access(const struct outline *outline, int param) {
    int least = 0;
    for (const struct step *step = outline->steps.items;
         step < outline->steps.items + outline->steps.count; step++)
        OG_EACH_BIT (i, step->operands & step->form.elements)
            if (operand_of(step, i)->source == OG_FROM_PARAM &&
                operand_of(step, i)->index == param && (!least || access_width(step, i) < least))
                least = access_width(step, i);
    return least;
}

static const char *remedy_for(const struct adviser *a, int param) {
    int width = a->mended ? narrowest_access(a->mended, param) : 0;
    if (width < 2)
        return "";
    const opgen_tensor *tensor = &a->mended->call->tensors[param];
    struct text strides = {.arena = a->outline->arena};
    for (int d = 0; d < tensor->rank; d++)
        text_printf(&strides, "%s%" PRId64, d ? "," : "", tensor->strides[d]);
    return arena_printf(a->outline->arena, "; the strides %s would allow vectors of %d",
                        text_string(&strides), width);
}

// The least stride, other than the dense one, that is no whole number of vectors; or 0. In bytes.
static int64_t odd_pitch(const opgen_tensor *tensor, int inner) {
    int64_t least = 0;
    for (int d = 0; d < tensor->rank; d++) {
        int64_t pitch = og_abs(tensor->strides[d]) * og_type_size(tensor->type);
        if (d != inner && tensor->shape[d] > 1 && pitch % OG_VECTOR_BYTES &&
            (!least || pitch < least))
            least = pitch;
    }
    return least;
}

// NULL if the operand's own layout would allow vectors, and another operand rules them out.
static const char *cause_of_singles(const struct adviser *a, const struct step *step, int i) {
    struct arena *arena = a->outline->arena;
    const struct og_operand *operand = operand_of(step, i);
    const opgen_tensor *tensor = tensor_of(a->outline->call, step, i);
    int size = og_type_size(tensor->type), inner = inner_dimension(tensor, step->inner_step[i]);
    if (!step->inner_step[i])
        return operand->indexed && operand->varies & ~operand->axes
                   ? "since its positions are computed along the axis that adjacent threads take"
                   : NULL;
    if (step->inner_step[i] < 0)
        return "since it runs the other way from the rest";
    if (step->inner_step[i] != size)
        return arena_printf(
            arena, "since those that adjacent threads take are %" PRId64 " elements apart%s",
            step->inner_step[i] / size, remedy_for(a, operand->index));
    if (inner != OG_NONE && odd_pitch(tensor, inner))
        return arena_printf(
            arena, "since its rows are %" PRId64 " bytes apart, which is no multiple of %d%s",
            odd_pitch(tensor, inner), OG_VECTOR_BYTES, remedy_for(a, operand->index));
    return NULL;
}

static void note_singles(struct adviser *a, const struct step *step) {
    OG_EACH_BIT (i, step->operands) {
        const struct og_operand *operand = operand_of(step, i);
        if (!moves_singly(a->outline, step, i) || a->mentioned & og_param_bit(operand->index))
            continue;
        const char *cause = cause_of_singles(a, step, i);
        if (!cause)
            continue;
        a->mentioned |= og_param_bit(operand->index);
        note(a, operand_span(a, step, i), "'%s' is %s in single elements, %s",
             a->signature->params[operand->index].name, operand->written ? "written" : "read",
             cause);
    }
}

// ---- The rest

// The note points at the read of what other threads write. That is one at computed positions, or
// one that lacks some of the kernel's axes.
static void note_copy(const struct adviser *a, const struct og_copy *copy) {
    const struct outline *outline = a->outline;
    struct span span = op_span(a);
    for (int at = outline->steps.count - 1; at >= 0; at--) {
        const struct step *step = &outline->steps.items[at];
        og_operand_set reads = 0, crossing = 0;
        OG_EACH_BIT (i, step->operands) {
            const struct og_operand *operand = operand_of(step, i);
            if (operand->source != OG_FROM_PARAM || operand->index != copy->param ||
                operand->written)
                continue;
            reads |= og_operand_bit(i);
            if (operand->indexed || operand->axes != step->launch->kernel->axes)
                crossing |= og_operand_bit(i);
        }
        if (reads)
            span = operand_span(a, step, __builtin_ctzll(crossing ? crossing : reads));
    }
    note(a, span,
         "'%s' is copied first, since one thread reads what another overwrites; a separate output "
         "would save the copy",
         a->signature->params[copy->param].name);
}

// The first launch that reads the temporary, or OG_NONE. `span` gets the value that it holds.
static int first_reader(const struct adviser *a, int temporary, struct span *span) {
    const struct outline *outline = a->outline;
    for (int at = 0; at < outline->steps.count; at++)
        OG_EACH_BIT (i, outline->steps.items[at].operands) {
            const struct og_operand *operand = operand_of(&outline->steps.items[at], i);
            if (operand->source == OG_FROM_TEMPORARY && operand->index == temporary &&
                !operand->written) {
                *span = operand_span(a, &outline->steps.items[at], i);
                return at;
            }
        }
    return OG_NONE;
}

static const char *result_of(const struct step *step) {
    enum og_family family = step->launch->kernel->family;
    return family == OG_RANKING  ? "a ranking"
           : family == OG_CUTOFF ? "a cutoff"
           : step->form.ordered  ? "a scan"
                                 : "a reduction";
}

// A launch is separate because a temporary ties it to another, or else because its axes differ.
static void note_further_kernels(const struct adviser *a, int at) {
    const struct step *step = &a->outline->steps.items[at];
    const struct step *first = a->outline->steps.items;
    while (og_is_repacking(first->launch) && first < step)
        first++;
    bool is_tied = first->launch->kernel == step->launch->kernel;
    struct span before = {0};
    OG_EACH_BIT (i, step->operands) {
        const struct og_operand *operand = operand_of(step, i);
        if (operand->source != OG_FROM_TEMPORARY)
            continue;
        is_tied = true;
        struct span span;
        int reader = operand->written ? first_reader(a, operand->index, &span) : OG_NONE;
        // One reduction may fill several temporaries.
        if (reader == OG_NONE ||
            (span.source && span.source == before.source && span.begin == before.begin))
            continue;
        before = span;
        bool is_crosswise = step->form.crosswise & og_operand_bit(i);
        note(a, span, "%s %s launch %d, and reaches launch %d through temporary %d, of %s",
             is_crosswise ? "a sum across rows" : result_of(step),
             is_crosswise ? "is begun by each block of" : "must finish in", at + 1, reader + 1,
             operand->index, show_bytes(a->outline->arena, step->bytes[i]));
    }
    OG_EACH_BIT (i, is_tied ? 0 : step->operands)
        if (operand_of(step, i)->written) {
            note(a, operand_span(a, step, i),
                 "'%s' needs launch %d, since it does not have the axes and reductions of an "
                 "earlier one",
                 a->signature->params[operand_of(step, i)->index].name, at + 1);
            return;
        }
}

static bool has_huge_tensor(const struct call *call) {
    for (int i = 0; i < call->signature->param_count; i++)
        if (has_tensor(call, i) && tensor_bytes(&call->tensors[i]) > OG_MOST_NARROW)
            return true;
    return false;
}

static void note_general(const struct adviser *a, int at) {
    const struct og_launch *launch = a->outline->steps.items[at].launch;
    double positions = (double)launch->tiling.row_count * (double)launch->tiling.loop_count;
    if (!launch->variant->general || launch->kernel->variant_count == 1 ||
        launch->kernel->family != OG_NESTED || positions == 0)
        return;
    const char *cause = "none of the kernel's faster variants takes these shapes and strides";
    if (og_max(launch->tiling.row_dims, launch->tiling.loop_dims) >
        launch->kernel->variants[0].table_dims)
        cause = "too many of its dimensions are apart in memory";
    else if (positions > OG_MOST_NARROW || has_huge_tensor(a->outline->call))
        cause = "an extent or an offset does not fit 32 bits; several smaller calls may be faster";
    note(a, op_span(a), "launch %d is the general variant, with 64-bit indices, since %s", at + 1,
         cause);
}

// Lists what `--set` would have to name to fix the axis.
static void list_settings(const struct og_signature *signature, int axis, struct text *settings) {
    const struct og_axis *described = &signature->axes[axis];
    if (!described->extent.term_count && described->fixed == OG_NONE)
        list_add(settings, described->name);
    for (int i = 0; i < described->extent.term_count; i++) {
        const struct og_term *term = &described->extent.terms[i];
        if (term->kind == OG_TERM_SCALAR)
            list_add(settings, signature->params[term->value].name);
        OG_EACH_BIT (other, term->kind == OG_TERM_SIZE ? term->value : 0)
            list_settings(signature, other, settings);
    }
}

// A window is a short axis that only positions use, and that no output has.
static void note_windows(struct adviser *a, const struct step *step) {
    og_axis_set windows = 0;
    OG_EACH_BIT (i, step->operands) {
        const struct og_operand *operand = operand_of(step, i);
        if (operand->source == OG_FROM_PARAM && operand->indexed)
            windows |= operand->varies & ~a->signature->params[operand->index].axes;
    }
    for (int i = 0; i < a->signature->param_count; i++)
        if (a->signature->params[i].written)
            windows &= ~a->signature->params[i].axes;
    OG_EACH_BIT (axis, windows & ~a->windows & (og_axis_bit(a->signature->axis_count) - 1)) {
        const struct og_axis *described = &a->signature->axes[axis];
        int64_t extent = a->outline->geometry.sizes[axis];
        if (described->fixed != OG_NONE || described->group || described->ragged ||
            extent > MOST_WINDOW)
            continue;
        struct text settings = {.arena = a->outline->arena};
        list_settings(a->signature, axis, &settings);
        a->windows |= og_axis_bit(axis);
        note(a, reduction_span(a, axis),
             "the window's extent along %s is %" PRId64
             " only in this call, so it is a loop; fix %s with --set, or in the source",
             described->name, extent, text_string(&settings));
    }
}

static bool has_keys(const struct og_program *program) {
    for (int i = 0; i < program->kernel_count; i++)
        if (program->kernels[i].scatter)
            return true;
    return false;
}

// An op with keys has no notes on its launches, so this one says what they cost.
static void note_rereads(const struct adviser *a) {
    const struct outline *outline = a->outline;
    int readers[OG_MAX_PARAMS] = {0};
    for (const struct step *step = outline->steps.items;
         step < outline->steps.items + outline->steps.count; step++) {
        og_param_set read = 0;
        OG_EACH_BIT (i, step->operands) {
            const struct og_operand *operand = operand_of(step, i);
            if (operand->source == OG_FROM_PARAM && !operand->written &&
                step->bytes[i] * LEAST_SHARE >= outline->moved)
                read |= og_param_bit(operand->index);
        }
        OG_EACH_BIT (param, read)
            readers[param]++;
    }
    for (int i = 0; i < a->signature->param_count; i++)
        if (readers[i] > 1)
            note(a, op_span(a),
                 "'%s' is read by %d launches, since writing by key takes several passes",
                 a->signature->params[i].name, readers[i]);
}

void advise(const struct outline *outline, struct diagnostics *notes) {
    struct adviser a = {outline, outline->call->signature, notes, .mended = plan_mended(outline)};
    for (int i = 0; i < outline->preview.copy_count; i++)
        note_copy(&a, &outline->preview.copies[i]);
    bool is_keyed = has_keys(&outline->preview.instance->program);
    if (is_keyed)
        note_rereads(&a);
    a.mentioned = outline->repacked;
    OG_EACH_BIT (param, outline->repacked)
        note(&a, op_span(&a),
             "'%s' passes through a packed copy, since batch invariance needs dense, aligned rows",
             a.signature->params[param].name);
    for (int at = 0; at < outline->steps.count; at++) {
        const struct step *step = &outline->steps.items[at];
        if (at + 1 < outline->steps.count && step[1].launch->variant == step->launch->variant)
            continue;
        note_general(&a, at);
        if (!step->launch->variant->general)
            note_singles(&a, step);
        // The launches of an op with keys are the compiler's own, and have no place in the source.
        if (is_keyed)
            continue;
        note_windows(&a, step);
        note_further_kernels(&a, at);
    }
    if (a.mended)
        og_launches_free(&a.mended->preview.launches);
}
