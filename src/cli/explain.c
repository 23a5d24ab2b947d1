// Describes a call's copies and launches: how threads share the work, and how each operand moves.
#include "cli/explain.h"

#include "plan/planner.h"

#include <inttypes.h>
#include <stdio.h>

// ---- What the call does

// The share of an operand that each pass after the first reads from global memory.
static double reread_share(const struct step *step, int operand) {
    const union og_tiling *tiling = &step->launch->tiling;
    if (step->form.in_registers || step->form.staged || tiling->first_phase == tiling->last_phase)
        return 0;
    if (step->form.resident & og_operand_bit(operand))
        return 1 - (double)tiling->resident_chunks / (double)tiling->chunks;
    const struct og_operand *described = &step->launch->kernel->operands[operand];
    return step->launch->variant->general && !described->written &&
           described->axes == step->launch->kernel->axes;
}

static bool only_clears(const struct og_launch *launch) {
    return launch->tiling.scan_words && !launch->tiling.first_phase;
}

static bool is_binned(const struct step *step, int operand) {
    const struct og_kernel *kernel = step->launch->kernel;
    return kernel->scatter == OG_SCATTER_TO_BINS && kernel->operands[operand].written;
}

static struct step make_step(const struct og_launch *launch, const struct og_space *space) {
    struct step step = {launch, .form = og_form_of(launch->kernel, launch->variant)};
    step.operands = only_clears(launch) ? 0 : step.form.used & launch->given;
    OG_EACH_BIT (i, step.operands) {
        bool is_crosswise = step.form.crosswise & og_operand_bit(i);
        step.bytes[i] = space->bytes[i] * (is_crosswise ? (double)launch->tiling.sheet_teams : 1);
        if (is_binned(&step, i))
            step.bytes[i] = (double)launch->tiling.bin_bytes * launch->grid;
        step.all_bytes += step.bytes[i];
        step.reread += step.bytes[i] * reread_share(&step, i) * (launch->variant->passes - 1);
        step.inner_step[i] = space->dims.count ? space->dims.items[0].strides[i] : 0;
    }
    if (is_order_stage(launch))
        account_for_stage(&step);
    return step;
}

struct outline *outline_call(struct arena *arena, const struct call *call,
                             const struct og_device *device) {
    struct outline *outline = ARENA_NEW(arena, struct outline);
    *outline = (struct outline){arena, call, .device = device};
    struct call placed = copy_call(arena, call);
    uint64_t workspace = place_tensors(&placed);
    struct og_arguments arguments;
    if (og_preview_call(call->module, call->signature->name, placed.args, placed.arg_count, device,
                        workspace, &outline->preview))
        return NULL;
    const struct og_instance *instance = outline->preview.instance;
    must(og_match(&instance->signature, placed.args, placed.arg_count, &arguments));
    must(og_bind_matched(&instance->signature, &arguments, false, &outline->binding,
                         &outline->geometry));
    struct og_planning planning = {instance, &outline->binding, device, .parts = 1};
    if (og_ragged_axes(&instance->signature))
        outline->ragged_extent = planning.ragged_extent = og_guess_ragged_extent(&planning);
    og_add_scratch_axes(&planning, ARENA_NEW(arena, struct og_wider_call));
    struct og_space *space = ARENA_NEW(arena, struct og_space);
    for (int at = 0; at < outline->preview.launches.count; at++) {
        const struct og_launch *launch = &outline->preview.launches.items[at];
        if (og_is_repacking(launch)) {
            VECTOR_PUSH(arena, outline->steps,
                        (struct step){launch, .all_bytes = 2 * launch->bytes[0]});
            outline->repacked |= og_param_bit(launch->patches->param);
            continue;
        }
        if (launch->kernel->scatter == OG_SCATTER_TO_BINS)
            planning.parts = launch->grid;
        og_make_space(&planning, launch->kernel, space);
        VECTOR_PUSH(arena, outline->steps, make_step(launch, space));
        if (outline->steps.items[at].form.crosswise)
            planning.parts = launch->tiling.sheet_teams;
    }
    for (int i = 0; i < outline->preview.copy_count; i++)
        outline->moved += 2 * (double)outline->preview.copies[i].bytes;
    for (int i = 0; i < outline->steps.count; i++)
        outline->moved += outline->steps.items[i].all_bytes + outline->steps.items[i].reread;
    return outline;
}

static bool has_fallen_back(const struct step *step, int operand) {
    return (og_operand_set)step->launch->tiling.fallen_back & og_operand_bit(operand);
}

int access_width(const struct step *step, int operand) {
    const struct og_access *access = &step->launch->variant->accesses[operand];
    int widest = OG_VECTOR_BYTES / og_operand_size(&step->launch->kernel->operands[operand]);
    if (access->residence == OG_STAGED)
        return widest;
    if (access->residence == OG_INVARIANT || has_fallen_back(step, operand))
        return 1;
    return access->width < widest ? access->width : widest;
}

// ---- Printing it

const char *show_bytes(struct arena *arena, double bytes) {
    static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB"};
    int unit = 0;
    for (; bytes >= 999.5 && unit < COUNT_OF(units) - 1; unit++)
        bytes /= 1000;
    return arena_printf(arena, "%.3g %s", bytes, bytes == 1 && !unit ? "byte" : units[unit]);
}

static const char *counted(struct arena *arena, int64_t count, const char *one, const char *many) {
    return arena_printf(arena, "%" PRId64 " %s", count, count == 1 ? one : many);
}

static const char *manner_of(struct arena *arena, const struct step *step, int operand) {
    const struct og_access *access = &step->launch->variant->accesses[operand];
    int width = access_width(step, operand);
    if (step->form.crosswise & og_operand_bit(operand))
        return "a part from each block";
    if (is_binned(step, operand))
        return "each block's bins, from shared memory";
    if (width > 1)
        return arena_printf(arena, "in vectors of %d%s", width,
                            access->residence == OG_STAGED ? ", through a shared tile" : "");
    if (!(step->form.elements & og_operand_bit(operand)) &&
        !step->launch->kernel->operands[operand].indexed)
        return step->form.kept ? "once for each row" : "once for each thread";
    if (access->residence == OG_INVARIANT)
        return "once for each tile";
    if (step->form.vector > 1 && !step->inner_step[operand] &&
        !step->launch->kernel->operands[operand].indexed)
        return "one element for each vector";
    return "in single elements";
}

static void print_operands(const struct outline *outline, const struct step *step, bool written) {
    OG_EACH_BIT (i, step->operands) {
        const struct og_operand *operand = &step->launch->kernel->operands[i];
        if (operand->written != written)
            continue;
        printf("  %-6s %-14s %9s  %s\n", written ? "writes" : "reads",
               operand->source == OG_FROM_PARAM
                   ? outline->call->signature->params[operand->index].name
                   : arena_printf(outline->arena, "temporary %d", operand->index),
               show_bytes(outline->arena, step->bytes[i]), manner_of(outline->arena, step, i));
    }
}

static void print_sharing(struct arena *arena, const struct step *step) {
    const union og_tiling *tiling = &step->launch->tiling;
    const struct og_variant *variant = step->launch->variant;
    if ((!variant->rounds && !step->form.ordered) || only_clears(step->launch))
        return;
    printf("  It %s %s, %s to a block, with ",
           !step->form.ordered ? "reduces"
           : variant->rounds   ? "reduces and scans"
                               : "scans",
           counted(arena, tiling->row_count, "row", "rows"),
           arena_printf(arena, "%" PRId64, og_min(tiling->rows, tiling->row_count)));
    if (tiling->team > 1)
        printf("%" PRId64 " blocks sharing each row.\n", tiling->team);
    else if (step->form.across_rows)
        printf("adjacent threads on adjacent rows.\n");
    else
        printf("%s for each row.\n", counted(arena, tiling->lanes, "thread", "threads"));
    if (variant->passes == 1)
        return;
    if (tiling->first_phase == tiling->last_phase)
        printf("  It makes pass %" PRId64 " of %d.\n", tiling->first_phase + 1, variant->passes);
    else if (step->reread > 0)
        printf("  It makes %d passes, and reads %s again, from the L2 cache or from memory.\n",
               variant->passes, show_bytes(arena, step->reread));
    else if (step->form.in_registers || step->form.resident || step->form.staged)
        printf("  It makes %d passes, and holds the rows in %s between them.\n", variant->passes,
               step->form.in_registers ? "registers" : "shared memory");
}

static void print_step(const struct outline *outline, int number) {
    struct arena *arena = outline->arena;
    const struct step *step = &outline->steps.items[number];
    const struct og_launch *launch = step->launch;
    if (og_is_repacking(launch)) {
        printf("\nLaunch %d copies '%s' %s the workspace: %s.\n", number + 1,
               outline->call->signature->params[launch->patches->param].name,
               launch->patches->kind == OG_PATCH_READ ? "to" : "from",
               show_bytes(arena, launch->bytes[0]));
        return;
    }
    printf("\nLaunch %d is %s: %s of %u threads", number + 1, launch->variant->entry,
           counted(arena, launch->grid, "block", "blocks"), launch->block);
    if (launch->shared_bytes)
        printf(" with %s of shared memory", show_bytes(arena, launch->shared_bytes));
    printf("%s.\n", launch->cooperative ? ", cooperative" : "");
    if (only_clears(launch))
        printf("  It clears the words through which the next launch's blocks pass their totals.\n");
    if (is_order_stage(launch))
        printf("  It %s.\n", stage_in_words(arena, launch));
    print_sharing(arena, step);
    print_operands(outline, step, false);
    print_operands(outline, step, true);
}

static void print_totals(const struct outline *outline, const char *device_name) {
    struct arena *arena = outline->arena;
    const struct og_preview *preview = &outline->preview;
    const struct og_signature *signature = outline->call->signature;
    // The planner counts an operand once, even if it is read at many computed positions.
    double least = fewest_bytes(arena, outline->call);
    double moved = outline->moved > least || outline->ragged_extent ? outline->moved : least;
    printf("%s", signature->name);
    for (int i = 0; i < signature->type_count; i++)
        printf("%s%s=%s", i ? ", " : " with ", signature->types[i].name,
               og_type_name(signature->types[i].type));
    printf(" on %s takes ", device_name);
    if (preview->copy_count)
        printf("%s, ", counted(arena, preview->copy_count, "copy", "copies"));
    printf("%s and %s workspace.\n", counted(arena, outline->steps.count, "launch", "launches"),
           preview->workspace_bytes
               ? arena_printf(arena, "%s of", show_bytes(arena, (double)preview->workspace_bytes))
               : "no");
    if (!outline->steps.count)
        return;
    if (preview->instance->program.strategies[preview->launches.strategy].is_padded)
        printf("It moves %s if its ragged rows are as long as their bound.\n",
               show_bytes(arena, moved));
    else if (outline->ragged_extent)
        printf("It moves %s if its ragged rows have %s each, as the planner guesses.\n",
               show_bytes(arena, moved),
               counted(arena, outline->ragged_extent, "position", "positions"));
    else if (least > 0)
        printf("It moves %s, which is %.2f times the least possible, %s.\n",
               show_bytes(arena, moved), moved / least, show_bytes(arena, least));
}

void explain_call(struct arena *arena, const struct call *call, const struct og_device *device,
                  const char *device_name) {
    struct outline *outline = outline_call(arena, call, device);
    if (!outline)
        fail(STATUS_INPUT, "%s", opgen_error());
    print_totals(outline, device_name);
    for (int i = 0; i < outline->preview.copy_count; i++) {
        const struct og_copy *copy = &outline->preview.copies[i];
        printf("\nFirst '%s' is copied to the workspace: %s.\n",
               call->signature->params[copy->param].name, show_bytes(arena, (double)copy->bytes));
    }
    for (int i = 0; i < outline->steps.count; i++)
        print_step(outline, i);
    struct diagnostics notes = {.text.arena = arena};
    advise(outline, &notes);
    printf("\n%s", notes.text.length ? text_string(&notes.text) : "Nothing in it looks slow.\n");
    og_launches_free(&outline->preview.launches);
}
