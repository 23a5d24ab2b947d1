// What the subcommands of `opgen` share: the command line, the source file and the ways to fail.
#ifndef OPGEN_CLI_CLI_H
#define OPGEN_CLI_CLI_H

#include "emit/compile.h"
#include "load/selection.h"

enum exit_status {
    STATUS_OK = 0,
    STATUS_INPUT = 1,  // a fault in the input
    STATUS_USAGE = 2,  // a wrong command line
    STATUS_DEVICE = 3, // a failure of the device or a tool
};

enum command_bit {
    FOR_COMPILE = 1 << 0,
    FOR_RUN = 1 << 1,
    FOR_CHECK = 1 << 2,
    FOR_BENCH = 1 << 3,
    FOR_PLAN = 1 << 4,
    FOR_VENDOR = 1 << 5,
    FOR_CALLS = FOR_RUN | FOR_BENCH | FOR_PLAN,
    FOR_SOURCES = FOR_COMPILE | FOR_CHECK | FOR_CALLS,
};

// X(NAME, flag, its value or NULL, the commands that take it, help)
#define CLI_OPTIONS(X)                                                                             \
    X(OUTPUT, "-o", "OUT", FOR_COMPILE, "write OUT.ptx, OUT.cubin, or OUT.c and OUT.h")            \
    X(OUT, "--out", "DIR", FOR_RUN, "write each result to DIR/NAME.npy")                           \
    X(OP, "--op", "NAME", FOR_SOURCES, "take only this op")                                        \
    X(TYPE, "--type", "T=f16,f32", FOR_SOURCES, "take only these types for the type parameter T")  \
    X(SET, "--set", "k=3,5", FOR_SOURCES, "compile for only these values of a scalar or an axis")  \
    X(ARCH, "--arch", "sm_NN", FOR_SOURCES, "the oldest GPU that the kernels must run on")         \
    X(IMPORT, "-I", "DIR", FOR_SOURCES, "look for imports in DIR too")                             \
    X(DEVICE, "--device", "NAME", FOR_CHECK | FOR_CALLS, "the device to use")                      \
    X(DEPFILE, "--depfile", "FILE", FOR_COMPILE, "write the output's sources as a Make rule")      \
    X(PREFIX, "--prefix", "P", FOR_COMPILE, "start the names in generated C with P")               \
    X(CUBIN, "--cubin", "sm_NN", FOR_COMPILE, "also embed machine code for this GPU in OUT.c")     \
    X(VERIFY, "--verify", NULL, FOR_COMPILE, "run ptxas; print registers, memory and spills")      \
    X(DUMP, "--dump", "STAGE", FOR_COMPILE, "print ast, grad, ir, schedule, machine or manifest")  \
    X(BATCH_INVARIANT, "--batch-invariant", NULL, FOR_CALLS,                                       \
      "give a row the same bits in any batch")                                                     \
    X(EXPLAIN, "--explain", NULL, FOR_PLAN, "say in words what the call does, and what is slow")   \
    X(SEED, "--seed", "N", FOR_CHECK, "draw the cases from this seed; the default is 1")           \
    X(CASES, "--cases", "N", FOR_CHECK, "run N cases for each op and type; the default is 40")     \
    X(LARGE, "--large", "N", FOR_CHECK, "add N large cases; the default is 2 on a GPU, else 0")    \
    X(CASE, "--case", "NAME", FOR_CHECK, "run only the case that a failure named")                 \
    X(ALL_VARIANTS, "--all-variants", NULL, FOR_CHECK, "fail if a kernel variant is not reached")  \
    X(VERBOSE, "--verbose", NULL, FOR_CHECK, "list the variants that were reached")

#define CLI_OPTION_ENUM(name, flag, value, commands, help) OPTION_##name,
enum option { CLI_OPTIONS(CLI_OPTION_ENUM) OPTION_COUNT };

struct assignment {
    const char *name, *value;
};

struct cli {
    struct arena *arena; // lasts until the program ends
    const struct command *command;
    const char *file;
    VECTOR(const char *) more_files;            // only the command that compiles takes several
    VECTOR(const char *) options[OPTION_COUNT]; // each use, in order; "" for one with no value
    VECTOR(struct assignment) assignments;      // NAME=VALUE
    VECTOR(const char *) inputs;                // the files read, which no output may replace
    bool source_seen;
};

struct command {
    const char *name; // NULL for the one that needs none
    enum command_bit bit;
    enum exit_status (*run)(struct cli *cli);
    const char *usage, *summary;
    const char *details; // the end of its --help
};

// Each prints `opgen: error: ...` and exits.
_Noreturn void fail(enum exit_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
// With opgen_error() and the exit status that fits, unless `status` is OPGEN_OK.
void must(opgen_status status);

// options.c

// Fills in `cli` from the words after the command's name.
void parse_options(struct cli *cli, char **words);
void print_options(enum command_bit command);
// The value of an option that may be given once, or NULL.
const char *option_value(const struct cli *cli, enum option option);
uint64_t option_number(const struct cli *cli, enum option option, uint64_t otherwise);
// The values of all its uses, cut at commas, then NULL.
const char *const *option_list(const struct cli *cli, enum option option);
// The parts of `text` between separators, then NULL.
const char *const *split(struct arena *arena, const char *text, char separator);

// source.c

enum { DEFAULT_ARCH = 80 };

// 80 for "sm_80".
int parse_arch(const struct cli *cli, const char *text);
// Options that compile the files with -I, then the installed library, and for the instances that
// --op and --type select. The target is --arch, else `arch`.
struct compile_options source_options(struct cli *cli, int arch);
// These two print the diagnostics, and exit after an error, or when --op or --type names something
// that the file lacks.
struct ir_program *load_source(struct cli *cli);
struct compilation compile_source(struct cli *cli, const struct compile_options *options);

// selection.c

opgen_type parse_type(const struct cli *cli, const char *name);
struct ir_selection read_selection(const struct cli *cli);
// Exits, naming the choices, if --op, --type or --set asks for what `all` lacks.
void check_selection(const struct cli *cli, signature_list all);

// device.c

enum device_kind { DEVICE_GPU, DEVICE_SIM, DEVICE_REF };

// By --device, else OPGEN_DEVICE, else the GPU if there is one, else the simulator. The runtime
// uses that device from then on.
enum device_kind choose_device(struct cli *cli);
// 90 for sm_90: the target of the device that was chosen.
int device_arch(void);

// plan.c

// The properties of the GPU with that name, such as "h100", or NULL.
const struct og_device *device_profile(const char *name);

// The subcommands.

extern const struct command compile_command, run_command, check_command, bench_command,
    plan_command, vendor_command;

#endif
