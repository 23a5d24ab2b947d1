// Random ops must agree with the reference, and give the same bits without register allocation.
//
//     property [FIRST_SEED COUNT]    checks a range of ops
//     property --print SEED          prints one's source
#include "device.h"
#include "generate.h"

#include "check/check.h"
#include "emit/compile.h"

#include <stdio.h>

// The driver takes seconds to compile what the simulator reads at once.
enum { SIM_COUNT = 300, GPU_COUNT = 20, CASES = 12 };

struct tally {
    int failed, cases, variants, reached;
    double undecided;
};

static int arch_of(uint64_t seed) {
    static const int archs[] = {80, 90, 80, 75};
    return archs[seed % COUNT_OF(archs)];
}

static opgen_module *load(struct arena *arena, uint64_t seed, bool skip_allocation,
                          struct compilation *compiled) {
    struct diagnostics diagnostics = {.text.arena = arena};
    struct compile_options options = {.path = "random.op",
                                      .text = generate_op(arena, seed, arch_of(seed)),
                                      .arch = arch_of(seed),
                                      .skip_allocation = skip_allocation};
    opgen_module *module = NULL;
    if (!compile(arena, &options, &diagnostics, compiled))
        printf("%s", text_string(&diagnostics.text));
    else if (opgen_module_load(compiled->ptx.bytes, compiled->ptx.length, &module) != OPGEN_OK)
        printf("%s\n", opgen_error());
    return module;
}

static void add_up(struct tally *tally, const struct check_report *report) {
    tally->cases += report->cases;
    tally->undecided += report->undecided;
    tally->variants += report->variants.count;
    for (int i = 0; i < report->variants.count; i++)
        tally->reached += report->variants.items[i].launches > 0;
}

static void print_failure(struct arena *arena, unsigned long long seed,
                          const struct check_report *report) {
    printf("FAILED: seed %llu\n%s%s", seed, generate_op(arena, seed, arch_of(seed)),
           report->failure ? report->failure : "");
    printf("  to repeat it:\n    property %llu 1\n", seed);
    if (report->case_name)
        printf("    property --print %llu >random.op &&"
               " opgen check random.op --arch sm_%d --seed %llu --case %s\n",
               seed, arch_of(seed), seed, report->case_name);
    fflush(stdout);
}

static enum check_outcome check_seed(uint64_t seed, struct tally *tally) {
    struct arena arena = {0};
    struct compilation compiled;
    struct check_options options = {.seed = seed,
                                    .cases = CASES,
                                    .large_cases = device_is_gpu() && seed % 5 == 0,
                                    .twin = load(&arena, seed, true, &compiled)};
    opgen_module *module = options.twin ? load(&arena, seed, false, &compiled) : NULL;
    struct check_report report = {.outcome = CHECK_FAILED};
    if (module)
        report = check_instance(&arena, module, 0, compiled.instances[0], &options);
    add_up(tally, &report);
    if (report.outcome != CHECK_PASSED) {
        tally->failed++;
        print_failure(&arena, seed, &report);
    }
    opgen_module_free(module);
    opgen_module_free(options.twin);
    arena_free(&arena);
    return report.outcome;
}

static int check_range(uint64_t first, uint64_t count) {
    struct tally tally = {0};
    if (device_open() != OPGEN_OK) {
        printf("%s\n", opgen_error());
        return EXIT_FAILURE;
    }
    for (uint64_t i = 0; i < count; i++)
        if (check_seed(first + i, &tally) == CHECK_DEVICE_LOST)
            return EXIT_FAILURE;
    printf("%d of %llu ops failed; %d cases on %d of %d variants; %.1f%% of the results were too "
           "ill-conditioned to judge closely\n",
           tally.failed, (unsigned long long)count, tally.cases, tally.reached, tally.variants,
           tally.cases ? 100 * tally.undecided / tally.cases : 0);
    return tally.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static bool read_number(const char *text, uint64_t *number) {
    char *end;
    *number = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && *end == '\0';
}

// Seeds beyond the default range that once found a fault.
static int check_kept_seeds(void) {
    enum { SUM_OUTWEIGHED_BY_ITS_NEXT_TERM = 1692 };
    return check_range(SUM_OUTWEIGHED_BY_ITS_NEXT_TERM, 1);
}

int main(int argc, char **argv) {
    uint64_t first, second;
    if (argc == 1)
        return check_range(1, device_is_gpu() ? GPU_COUNT : SIM_COUNT) || check_kept_seeds();
    if (argc == 3 && read_number(argv[2], &second)) {
        if (read_number(argv[1], &first))
            return check_range(first, second);
        if (strcmp(argv[1], "--print") == 0) {
            struct arena arena = {0};
            fputs(generate_op(&arena, second, arch_of(second)), stdout);
            arena_free(&arena);
            return EXIT_SUCCESS;
        }
    }
    fputs("usage: property [FIRST_SEED COUNT]\n       property --print SEED\n", stderr);
    return 2;
}
