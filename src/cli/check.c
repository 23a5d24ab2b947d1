// `opgen check`: runs a file's ops on random arguments, against the reference.
#include "cli/cli.h"

#include "bind/steps.h"
#include "check/check.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_CASES = 40, DEFAULT_LARGE_CASES = 2, MOST_CASES = 10000 };

struct checking {
    struct cli *cli;
    struct check_options options;
    bool on_gpu;
    int arch;
    const char *name; // of the instance being checked
    int failed, cases, variants, reached;
};

static void show_progress(void *context, int done, int total) {
    const struct checking *checking = context;
    fprintf(stderr, "\r\033[K%s: case %d of %d", checking->name, done + 1, total);
}

// As one word of a shell command.
static void put_word(const char *word) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./-";
    if (*word && word[strspn(word, plain)] == '\0') {
        fputs(word, stdout);
        return;
    }
    putchar('\'');
    for (; *word; word++)
        printf(*word == '\'' ? "'\\''" : "%c", *word);
    putchar('\'');
}

static void print_repeat(const struct checking *checking, const struct og_signature *signature,
                         const char *case_name) {
    const struct cli *cli = checking->cli;
    printf("  to repeat it:\n    opgen check %s", cli->file[0] == '-' ? "./" : "");
    put_word(cli->file);
    for (int i = 0; i < cli->options[OPTION_IMPORT].count; i++) {
        printf(" -I ");
        put_word(cli->options[OPTION_IMPORT].items[i]);
    }
    printf(" --op %s", signature->name);
    for (int i = 0; i < signature->type_count; i++)
        printf(" --type %s=%s", signature->types[i].name, og_type_name(signature->types[i].type));
    for (int i = 0; i < signature->param_count; i++) {
        const struct og_param *param = &signature->params[i];
        if (param->set)
            printf(" --set %s=%s", param->name, og_show_number(param->type, param->set_bits).text);
    }
    for (int i = 0; i < signature->axis_count; i++)
        if (signature->axes[i].set)
            printf(" --set %s=%lld", signature->axes[i].name, (long long)signature->axes[i].fixed);
    printf(" --arch sm_%d --device %s --seed %llu", checking->arch,
           checking->on_gpu ? "gpu" : "sim", (unsigned long long)checking->options.seed);
    if (case_name)
        printf(" --case %s", case_name);
    printf("\n");
}

// Returns false if one was not reached, and had to be.
static bool print_variants(const struct checking *checking, const struct check_report *report) {
    bool all = true, verbose = option_value(checking->cli, OPTION_VERBOSE);
    for (int i = 0; i < report->variants.count; i++) {
        const struct check_variant *variant = &report->variants.items[i];
        if (variant->launches && (verbose || checking->options.only_case))
            printf("  launched %s %d times\n", variant->variant->entry, variant->launches);
        else if (!variant->launches && !checking->options.only_case)
            printf("  did not reach %s\n", variant->variant->entry);
        all &= variant->launches > 0;
    }
    return all || !option_value(checking->cli, OPTION_ALL_VARIANTS);
}

static void print_differences(struct check_differences differences) {
    if (differences.agreeing || differences.not_finite)
        printf("; %d gradients agree with finite differences", differences.agreeing);
    else
        printf("; no drawn arguments were small and smooth enough for finite differences");
    if (differences.not_finite)
        printf(", and %d are infinite or NaN where those are finite", differences.not_finite);
}

static void print_success(struct checking *checking, const struct check_report *report,
                          bool derived) {
    int reached = 0;
    for (int i = 0; i < report->variants.count; i++)
        reached += report->variants.items[i].launches > 0;
    printf("%s: %d case%s agree%s, on %d of %d variants", checking->name, report->cases,
           report->cases == 1 ? "" : "s", report->cases == 1 ? "s" : "", reached,
           report->variants.count);
    if (derived && !checking->options.only_case)
        print_differences(report->differences);
    if (report->undecided * 5 > report->cases)
        printf("; %d%% of the results were too ill-conditioned to judge closely",
               (int)(100 * report->undecided / report->cases));
    printf("\n");
    checking->failed += !print_variants(checking, report);
    checking->variants += report->variants.count;
    checking->reached += reached;
}

static void check_one(struct checking *checking, opgen_module *module, int index,
                      const struct ir_instance *source) {
    struct arena *arena = checking->cli->arena;
    checking->name = check_instance_name(arena, &source->signature);
    struct check_report report = check_instance(arena, module, index, source, &checking->options);
    if (checking->options.progress)
        fputs("\r\033[K", stderr);
    checking->cases += report.cases;
    if (report.outcome == CHECK_PASSED) {
        print_success(checking, &report, source->derivation);
    } else {
        checking->failed++;
        printf("%s: FAILED\n%s", checking->name, report.failure);
        if (report.case_name || report.outcome == CHECK_FAILED)
            print_repeat(checking, &source->signature, report.case_name);
    }
    fflush(stdout);
    if (report.outcome == CHECK_DEVICE_LOST)
        fail(STATUS_DEVICE, "the device cannot go on after that; --device sim can say more");
}

static int option_count(const struct cli *cli, enum option option, const char *flag,
                        int otherwise) {
    uint64_t count = option_number(cli, option, (uint64_t)otherwise);
    if (count > MOST_CASES)
        fail(STATUS_USAGE, "%s takes at most %d; use another --seed for more", flag, MOST_CASES);
    return (int)count;
}

static struct check_options read_options(struct checking *checking) {
    struct cli *cli = checking->cli;
    struct check_options options = {
        .seed = option_number(cli, OPTION_SEED, 1),
        .cases = option_count(cli, OPTION_CASES, "--cases", DEFAULT_CASES),
        .only_case = option_value(cli, OPTION_CASE),
        .progress = isatty(STDERR_FILENO) ? show_progress : NULL,
        .context = checking,
    };
    if (options.cases == 0)
        fail(STATUS_USAGE, "--cases must be at least 1");
    if (options.only_case && option_value(cli, OPTION_ALL_VARIANTS))
        fail(STATUS_USAGE, "--case runs one case, so it cannot go with --all-variants");
    checking->on_gpu = choose_device(cli) == DEVICE_GPU;
    options.large_cases =
        option_count(cli, OPTION_LARGE, "--large", checking->on_gpu ? DEFAULT_LARGE_CASES : 0);
    return options;
}

static enum exit_status run_check(struct cli *cli) {
    struct checking checking = {.cli = cli};
    checking.options = read_options(&checking);
    int arch = device_arch();
    struct compile_options options = source_options(cli, arch < DEFAULT_ARCH ? arch : DEFAULT_ARCH);
    struct compilation compiled = compile_source(cli, &options);
    checking.arch = options.arch;
    opgen_module *module;
    must(opgen_module_load(compiled.ptx.bytes, compiled.ptx.length, &module));
    int count = compiled.manifest.instance_count;
    for (int i = 0; i < count; i++)
        check_one(&checking, module, i, compiled.instances[i]);
    opgen_module_free(module);
    if (checking.failed)
        fail(STATUS_INPUT, "%d of %d checks failed", checking.failed, count);
    printf("all agree with the reference: %d cases, on %d of %d variants\n", checking.cases,
           checking.reached, checking.variants);
    return STATUS_OK;
}

const struct command check_command = {
    .name = "check",
    .bit = FOR_CHECK,
    .run = run_check,
    .usage = "opgen check FILE.op [OPTION]...",
    .summary = "Compare the kernels with the reference, on random shapes, strides and values.",
    .details = "Each op is checked in each of its types. A failure is shrunk to a small case, and\n"
               "printed with the command that repeats it. A derived gradient is also\n"
               "compared with finite differences. The device is gpu or sim.\n",
};
