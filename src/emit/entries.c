#include "emit/entries.h"

#include "emit/order.h"
#include "emit/registers.h"
#include "machine/module.h"

#include <string.h>

// Beyond this many instructions in a chunk, arithmetic hides the memory's latency anyway.
enum { MOST_CHUNK_INSTRUCTIONS = 1480 };
// An op's text, with its part of the manifest. That is estimated, and on the high side.
enum { MOST_OP_BYTES = 400000 };
enum { PARAM_BYTES = 300, KERNEL_BYTES = 200, VARIANT_BYTES = 750, OPERAND_BYTES = 75 };
enum { LEAST_HELD_UNROLL = 4 };

struct attempt {
    struct entry_printer *printer;
    struct kernel *kernel;
    const char *prefix;
    const struct body *body;
    struct bodies bodies;
    bool is_omitted;
    struct arena *scratch; // which lasts until the op is built
};

static const char *nest_word(const struct body *body) {
    if (body->nest.general)
        return "general";
    if (body->nest.staged)
        return "staged";
    if (body->nest.in_registers)
        return is_held(&body->nest) ? "held" : "registers";
    if (body->nest.across_rows)
        return "outer";
    return body->rounds.count || body->nest.kept || body->kernel->scans.count ? "inner" : "map";
}

static const char *kernel_prefix(const struct schedule *schedule, int number, int kernel) {
    struct text name = {.arena = schedule->arena};
    text_printf(&name, "op%d_%s", number, schedule->signature->name);
    for (int i = 0; i < schedule->signature->type_count; i++)
        text_printf(&name, "_%s", og_type_name(schedule->signature->types[i].type));
    if (schedule->method)
        text_printf(&name, "_%s", schedule->method);
    if (schedule->kernels.count > 1)
        text_printf(&name, "_k%d", kernel);
    return text_string(&name);
}

// Its items in a chunk, their elements in a vector and their tile's sides, then a letter if others
// have the same.
static const char *entry_name(const struct attempt *attempt, int unroll) {
    const struct nest *nest = &attempt->body->nest;
    struct text name = {.arena = attempt->body->schedule->arena};
    text_printf(&name, "%s_%s_%dx%d", attempt->prefix, nest_word(attempt->body), unroll,
                nest->vector);
    OG_EACH_BIT (axis, nest->tiled_axes)
        text_printf(&name, "x%d", tile_side(nest, og_axis_bit(axis)));
    int namesakes = 0;
    for (int i = 0; i < attempt->kernel->variants.count; i++)
        namesakes +=
            !strncmp(attempt->kernel->variants.items[i].entry, text_string(&name), name.length);
    if (namesakes)
        text_printf(&name, "%c", 'a' + namesakes);
    return text_string(&name);
}

static int chunk_instructions(const struct og_variant *variant, const int *by_zone) {
    int count = 0;
    for (int i = 0; i < variant->work_count; i++)
        count += variant->work[i].frequency == OG_PER_CHUNK ? by_zone[i + 1] : 0;
    return count;
}

// False, after an error, if the code is malformed.
static bool finish_entry(struct entry_printer *printer, struct m_kernel *k, const char *name,
                         struct m_summary *summary) {
    *summary = m_finish(k, !printer->options->skip_allocation);
    const char *fault = m_verify(k);
    if (fault)
        diagnose(printer->diagnostics, (struct span){0}, "internal error in %s: %s", name, fault);
    return !fault;
}

// An earlier entry of the op with the same code, as the kernels of two methods often have; or NULL.
static const char *twin_of(const struct entry_printer *printer, const char *code) {
    for (int i = 0; i < printer->printed.count; i++)
        if (!strcmp(printer->printed.items[i].code, code))
            return printer->printed.items[i].name;
    return NULL;
}

// False if there is no room for it.
static bool print_entry(const struct attempt *attempt, struct m_kernel *k,
                        struct og_variant *variant, struct m_summary summary) {
    struct entry_printer *printer = attempt->printer;
    struct og_kernel described = kernel_description(attempt->kernel);
    struct og_form form = og_form_of(&described, variant);
    int param_bytes = og_layout_of(&described, variant, &form).bytes;
    struct text text = {.arena = attempt->scratch};
    m_print_kernel(&text, summary.allocated, param_bytes, variant->registers);
    struct printed_entry entry = {variant->entry, strchr(text_string(&text), '(')};
    const char *twin = twin_of(printer, entry.code);
    int bytes =
        (twin ? 0 : (int)text.length) + VARIANT_BYTES + OPERAND_BYTES * described.operand_count;
    if (attempt->body->priority != NEEDED && bytes > printer->room)
        return false;
    printer->room -= bytes;
    if (twin) {
        variant->entry = twin;
        return true;
    }
    VECTOR_PUSH(printer->entries.arena, printer->printed, entry);
    if (summary.ptx_version > printer->ptx_version)
        printer->ptx_version = summary.ptx_version;
    if (summary.allocated == k)
        text_append(&printer->entries, text.bytes, text.length);
    else
        m_print_kernel(&printer->entries, k, param_bytes, variant->registers);
    if (printer->options->dump == STAGE_MACHINE) {
        text_printf(printer->dump, "%s: %d instructions, %d registers live\n", variant->entry,
                    summary.instructions, summary.pressure);
        m_print_kernel(printer->dump, k, param_bytes, variant->registers);
    }
    return true;
}

// False if it needs more registers, instructions or room than it is worth.
static bool print_variant(const struct attempt *attempt, struct m_kernel *k,
                          struct og_variant *variant, bool can_shrink) {
    int built[M_ZONES];
    struct m_summary summary;
    m_count_zones(k, built);
    if ((can_shrink && chunk_instructions(variant, built) > MOST_CHUNK_INSTRUCTIONS) ||
        !finish_entry(attempt->printer, k, variant->entry, &summary))
        return false;
    variant->registers = choose_registers(attempt->body, variant, summary.pressure);
    if (!variant->registers)
        return false;
    for (int i = 0; i < variant->work_count; i++)
        variant->work[i].instructions = summary.zones[i + 1];
    return print_entry(attempt, k, variant, summary);
}

void print_stage(const struct attempt *attempt, struct stage stage) {
    struct entry_printer *printer = attempt->printer;
    struct arena *arena = attempt->body->schedule->arena,
                 scratch = {.out_of_memory = arena->out_of_memory};
    int arch = printer->options->arch;
    struct og_variant variant = describe_variant(attempt->body, MAX_UNROLL, arch);
    variant.entry = arena_printf(arena, "%s_%s", attempt->prefix, stage.name);
    variant.stage = stage.number;
    variant.registers = stage.registers;
    struct emitter e = start_emitter(&scratch, printer->prelude, arch, attempt->body, &variant);
    stage.build(&e);
    struct m_summary summary;
    if (finish_entry(printer, e.k, variant.entry, &summary)) {
        variant.work_count = 1;
        variant.work = ARENA_NEW(arena, struct og_work);
        *variant.work = (struct og_work){OG_PER_CHUNK, 0, summary.instructions};
        print_entry(attempt, e.k, &variant, summary);
        VECTOR_PUSH(arena, attempt->kernel->variants, variant);
    }
    arena_free(&scratch);
}

static bool try_variant(const struct attempt *attempt, int unroll) {
    struct entry_printer *printer = attempt->printer;
    struct arena *arena = attempt->body->schedule->arena,
                 scratch = {.out_of_memory = arena->out_of_memory};
    int arch = printer->options->arch;
    struct og_variant variant = describe_variant(attempt->body, unroll, arch);
    variant.entry = entry_name(attempt, unroll);
    struct m_kernel *k = emit_kernel(&scratch, printer->prelude, arch, attempt->body, &variant);
    bool printed =
        print_variant(attempt, k, &variant, unroll > 1 && !is_held(&attempt->body->nest));
    arena_free(&scratch);
    if (printed)
        VECTOR_PUSH(arena, attempt->kernel->variants, variant);
    return printed;
}

// The next size to try, or 0. A loop can unroll less, and a block or a team can hold less.
static int smaller_unroll(const struct nest *nest, int unroll) {
    if (is_held(nest))
        return unroll > LEAST_HELD_UNROLL ? unroll * 7 / 8 : 0;
    return nest->is_rigid ? 0 : unroll / 2;
}

// A thrifty op unrolls less in the variants that it cannot do without. Maps have many threads to
// make up for that, so they give up most.
static void build_variant(const struct attempt *attempt, bool is_thrifty) {
    const struct nest *nest = &attempt->body->nest;
    bool is_map = !attempt->body->rounds.count && attempt->kernel->scatter != OG_SCATTER_TO_BINS;
    int unroll = nest->unroll;
    if (is_thrifty && !nest->in_registers && !nest->is_rigid)
        unroll = (unroll - 1) / (is_map ? 4 : 2) + 1;
    while (unroll && !try_variant(attempt, unroll))
        unroll = smaller_unroll(nest, unroll);
}

// The planner takes a general variant only if none before it fits.
static void put_general_last(struct kernel *kernel) {
    struct og_variant *variants = kernel->variants.items;
    for (int i = 0; i + 1 < kernel->variants.count; i++)
        if (variants[i].general) {
            struct og_variant general = variants[i];
            variants[i] = variants[i + 1];
            variants[i + 1] = general;
        }
}

// ---- An op

// The kernels of all its methods, in their order.
struct op_attempts {
    struct entry_printer *printer;
    const struct schedule *schedule;
    VECTOR(struct attempt) of;
};

static void print_priority(const struct op_attempts *op, enum priority priority, bool is_thrifty) {
    for (struct attempt *at = op->of.items; at < op->of.items + op->of.count; at++) {
        if (at->kernel->ordered && priority == NEEDED && !at->is_omitted)
            print_order_stages(at, at->kernel);
        for (int i = 0; i < at->bodies.list.count && !at->is_omitted; i++) {
            at->body = at->bodies.list.items[i];
            if (at->body->priority != priority || (priority != NEEDED && op->printer->room <= 0))
                continue;
            build_variant(at, is_thrifty);
            // A kernel's first nest may have too much in it. The next then takes its place.
            if (priority == NEEDED && !at->kernel->variants.count && i + 1 < at->bodies.list.count)
                at->bodies.list.items[i + 1]->priority = NEEDED;
        }
    }
}

static bool has_step(const struct strategy *strategy, const struct kernel *kernel) {
    for (int at = 0; at < strategy->steps.count; at++)
        if (strategy->steps.items[at] == kernel)
            return true;
    return false;
}

static bool can_omit(const struct attempt *attempt, const struct strategy *strategy) {
    return !attempt->is_omitted && !attempt->kernel->is_essential &&
           !attempt->kernel->saves_memory && has_step(strategy, attempt->kernel);
}

// Leaves the last of the optional strategies without variants, so that no call takes it. The later
// ones suit fewer calls. False if there is none.
static bool omit_strategy(const struct op_attempts *op) {
    const struct strategy *last = NULL;
    for (const struct schedule *method = op->schedule; method; method = method->next)
        for (int s = 0; s < method->strategies.count; s++)
            for (int i = 0; i < op->of.count; i++)
                if (can_omit(&op->of.items[i], &method->strategies.items[s]))
                    last = &method->strategies.items[s];
    for (int i = 0; i < op->of.count && last; i++)
        op->of.items[i].is_omitted |= can_omit(&op->of.items[i], last);
    return last;
}

// Methods and routines bring much code that is needed. If it does not fit, the op is built again,
// first thriftily and then with a strategy less.
static void print_needed(const struct op_attempts *op) {
    struct entry_printer *printer = op->printer;
    size_t length = printer->entries.length, dumped = printer->dump->length;
    bool has_further = op->schedule->next;
    for (int i = 0; i < op->of.count; i++)
        has_further |= op->of.items[i].kernel->ordered != NULL;
    for (bool is_thrifty = false;; is_thrifty = !is_thrifty) {
        printer->printed.count = 0;
        printer->room = MOST_OP_BYTES - PARAM_BYTES * op->schedule->signature->param_count -
                        KERNEL_BYTES * op->of.count;
        print_priority(op, NEEDED, is_thrifty);
        if (printer->room >= 0 || !has_further || printer->diagnostics->errors ||
            (is_thrifty && !omit_strategy(op)))
            return;
        text_truncate(&printer->entries, length);
        text_truncate(printer->dump, dumped);
        for (int i = 0; i < op->of.count; i++)
            op->of.items[i].kernel->variants.count = 0;
    }
}

void print_entries(struct entry_printer *printer, struct schedule *schedule, int number) {
    struct arena scratch = {.out_of_memory = schedule->arena->out_of_memory};
    struct op_attempts op = {printer, .schedule = schedule};
    for (const struct schedule *method = schedule; method; method = method->next)
        for (int at = 0; at < method->kernels.count; at++) {
            struct kernel *kernel = method->kernels.items[at];
            struct attempt attempt = {printer, kernel, kernel_prefix(method, number, at),
                                      .body = kernel->general, .scratch = &scratch};
            if (kernel->family == OG_NESTED)
                attempt.bodies = list_bodies(&scratch, method, kernel);
            VECTOR_PUSH(&scratch, op.of, attempt);
        }
    print_needed(&op);
    for (enum priority priority = NEEDED + 1; priority < PRIORITY_COUNT; priority++)
        print_priority(&op, priority, false);
    for (int i = 0; i < op.of.count; i++)
        if (op.of.items[i].bodies.list.count)
            put_general_last(op.of.items[i].kernel);
    arena_free(&scratch);
}
