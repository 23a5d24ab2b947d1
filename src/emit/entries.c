#include "emit/entries.h"

#include "emit/emitter.h"
#include "machine/module.h"

#include <limits.h>

enum {
    // Beyond this many instructions in a chunk, arithmetic hides the memory's latency anyway.
    MOST_CHUNK_COST = 1400,
    MOST_REGISTERS = 255,
    SPARE_REGISTERS = 12,  // the least that ptxas needs above the values that are live
    GATHER_REGISTERS = 26, // and beside the elements that it gathers
};

static bool has_math(const struct schedule *schedule) {
    for (int id = 0; id < schedule->graph.values.count; id++) {
        const struct ir_value *value = schedule->graph.values.items[id];
        if (value->kind == IR_OPERATOR && value->op >= OG_EXP)
            return true;
    }
    return false;
}

// ptxas keeps f64 constants in registers and calls a subroutine to divide, and it interleaves the
// math functions of a pack's elements.
static int arithmetic_registers(const struct schedule *schedule, const struct og_variant *variant) {
    bool wide = false, math = has_math(schedule);
    for (int id = 0; id < schedule->graph.values.count; id++)
        wide |= schedule->graph.values.items[id]->type == OPGEN_F64;
    if (wide)
        return (variant->in_registers ? 32 : 14) * (math ? 2 : 1);
    return math && !variant->rounds ? 8 : 0;
}

// It also moves loads up, with their addresses, and the narrower they are the more of them.
static int address_registers(const struct og_kernel *kernel, const struct og_variant *variant) {
    if (variant->general)
        return 24;
    int meeting = variant->staged ? 3 : 0;
    if (variant->pack == 1)
        return meeting + variant->unroll + (variant->resident ? 14 : variant->in_registers ? 0 : 6);
    if (!variant->resident)
        return 0;
    bool narrow = !variant->asynchronous;
    OG_EACH_OPERAND (i, og_element_operands(kernel, variant->kept))
        narrow |= kernel->operands[i].axes == kernel->axes &&
                  og_pack_bytes(kernel, og_operand_bit(i), variant->pack) < OG_PACK_BYTES;
    return meeting + (narrow ? 8 : 0) + (variant->resident & variant->loose ? variant->pack : 0);
}

// It also starts to gather all the elements of a chunk before it packs any: those of one loose
// input in a map, and of two in a reduction.
static int gather_registers(const struct og_kernel *kernel, const struct og_variant *variant) {
    og_operand_set loose = variant->loose & og_element_operands(kernel, variant->kept);
    if (!loose || variant->resident)
        return 0;
    int inputs = variant->rounds && __builtin_popcountll(loose) > 1 ? 2 : 1;
    int columns = variant->shape == OG_OUTER ? 2 : 0;
    return GATHER_REGISTERS + (inputs * variant->unroll + columns) * variant->pack;
}

// A map gathers one loose full-size input while it holds the others. One with math functions is
// left to spill a few bytes, as it gains more from further warps.
static int held_input_registers(const struct schedule *schedule, const struct og_kernel *kernel,
                                const struct og_variant *variant) {
    if (variant->rounds || has_math(schedule))
        return 0;
    int full_size = 0;
    OG_EACH_OPERAND (i, variant->loose)
        full_size += kernel->operands[i].axes == kernel->axes;
    return full_size > 1 ? 2 * variant->pack : 0;
}

// A loop would rather unroll less than leave few threads on a multiprocessor.
static int most_registers(const struct og_variant *variant) {
    if (variant->general)
        return INT_MAX;
    if (variant->in_registers || variant->unroll <= 2)
        return MOST_REGISTERS;
    return variant->pack > 1 && variant->resident ? 168 : 128;
}

// Each limit is the most that still lets another four warps onto a multiprocessor.
static int register_limit(int wanted) {
    static const int limits[] = {32, 40, 48, 56, 64, 72, 80, 96, 128, 168};
    for (int i = 0; i < COUNT_OF(limits); i++)
        if (wanted <= limits[i])
            return limits[i];
    return MOST_REGISTERS;
}

static const char *variant_word(const struct og_variant *variant) {
    if (variant->general)
        return "general";
    if (variant->in_registers)
        return "registers";
    if (variant->shape == OG_OUTER)
        return "outer";
    return variant->rounds || variant->kept ? "inner" : "map";
}

static const char *kernel_prefix(const struct schedule *schedule, int number, int kernel) {
    struct text name = {.arena = schedule->arena};
    text_printf(&name, "op%d_%s", number, schedule->signature->name);
    for (int i = 0; i < schedule->signature->type_count; i++)
        text_printf(&name, "_%s", og_type_name(schedule->signature->types[i].type));
    if (schedule->kernels.count > 1)
        text_printf(&name, "_k%d", kernel);
    return text_string(&name);
}

struct attempt {
    struct entry_printer *printer;
    const struct schedule *schedule;
    const struct kernel *kernel;
    const char *prefix;
};

// False if it needs more registers than it is worth.
static bool print_variant(const struct attempt *attempt, struct m_kernel *k,
                          struct og_variant *variant) {
    struct entry_printer *printer = attempt->printer;
    struct m_summary summary = m_finish(k, !printer->options->skip_allocation);
    const char *fault = m_verify(k);
    if (fault)
        diagnose(printer->diagnostics, (struct span){0}, "internal error in %s: %s", variant->entry,
                 fault);
    struct og_kernel described = kernel_description(attempt->kernel);
    int wanted = summary.pressure + SPARE_REGISTERS + address_registers(&described, variant) +
                 arithmetic_registers(attempt->schedule, variant) +
                 held_input_registers(attempt->schedule, &described, variant);
    int gathering = gather_registers(&described, variant);
    wanted = wanted > gathering ? wanted : gathering;
    if (fault || wanted > most_registers(variant))
        return false;
    variant->registers = register_limit(wanted);
    if (summary.ptx_version > printer->ptx_version)
        printer->ptx_version = summary.ptx_version;
    int param_bytes = og_layout_of(&described, variant).bytes;
    m_print_kernel(&printer->entries, k, param_bytes, variant->registers);
    if (printer->options->dump == STAGE_MACHINE) {
        text_printf(printer->dump, "%s: %d instructions, %d registers live\n", variant->entry,
                    summary.instructions, summary.pressure);
        m_print_kernel(printer->dump, k, param_bytes, variant->registers);
    }
    return true;
}

static bool try_variant(const struct attempt *attempt, struct og_variant *variant) {
    struct entry_printer *printer = attempt->printer;
    struct arena *arena = attempt->schedule->arena,
                 scratch = {.out_of_memory = arena->out_of_memory};
    variant->entry = arena_printf(arena, "%s_%s_%dx%d", attempt->prefix, variant_word(variant),
                                  variant->unroll, variant->pack);
    struct m_kernel *k = emit_kernel(&scratch, printer->prelude, printer->options->arch,
                                     attempt->schedule, attempt->kernel, variant);
    bool printed = (variant->unroll == 1 || variant->chunk_cost <= MOST_CHUNK_COST) &&
                   print_variant(attempt, k, variant);
    arena_free(&scratch);
    return printed;
}

// A loop can unroll less. Variants in registers are listed at each size already.
static bool build_variant(const struct attempt *attempt, struct og_variant *variant) {
    while (!try_variant(attempt, variant)) {
        if (variant->in_registers || variant->unroll == 1)
            return false;
        variant->unroll /= 2;
    }
    return true;
}

void print_entries(struct entry_printer *printer, struct schedule *schedule, int number) {
    for (int at = 0; at < schedule->kernels.count; at++) {
        struct kernel *kernel = schedule->kernels.items[at];
        struct attempt attempt = {printer, schedule, kernel, kernel_prefix(schedule, number, at)};
        int kept = 0;
        for (int i = 0; i < kernel->variants.count; i++)
            if (build_variant(&attempt, &kernel->variants.items[i]))
                kernel->variants.items[kept++] = kernel->variants.items[i];
        kernel->variants.count = kept;
    }
}
