// The structure of a PTX file: its header, variables, kernels and labels.
#include "sim/ptx/reader.h"

static void begin_statement(struct reader *r) {
    sim_peek(r);
    r->statement = r->at;
}

static int digits_at(const struct reader *r, struct word word, int first, int end) {
    int value = 0;
    for (int i = first; i < end; i++) {
        if (word.text[i] < '0' || word.text[i] > '9' || value > 999)
            sim_refuse(r, "cannot read %.*s", word.length, word.text);
        value = value * 10 + (word.text[i] - '0');
    }
    return value;
}

static int parse_version(struct reader *r, int newest) {
    begin_statement(r);
    sim_expect_word(r, ".version");
    struct word word = sim_word(r);
    if (word.length < 3 || word.text[word.length - 2] != '.')
        sim_refuse(r, "expected a version such as 7.8");
    int version = 10 * digits_at(r, word, 0, word.length - 2) +
                  digits_at(r, word, word.length - 1, word.length);
    if (version > newest)
        sim_fail(SIM_UNSUPPORTED_PTX_VERSION,
                 "the PTX has version %d.%d, and the driver's is %d.%d", version / 10, version % 10,
                 newest / 10, newest % 10);
    return version;
}

static int parse_target(struct reader *r, int newest) {
    begin_statement(r);
    sim_expect_word(r, ".target");
    struct word word = sim_word(r);
    if (strncmp(word.text, "sm_", 3) != 0)
        sim_refuse(r, "expected a target such as sm_80");
    int target = digits_at(r, word, 3, word.length);
    if (target > newest)
        sim_fail(SIM_INVALID_PTX, "the PTX is for sm_%d, and the device is sm_%d", target, newest);
    return target;
}

struct variable {
    struct word name;
    uint32_t alignment, size;
};

static struct variable parse_variable(struct reader *r) {
    struct variable variable = {0};
    if (sim_accept_word(r, ".align"))
        variable.alignment = sim_count(r, 1024);
    variable.size = (uint32_t)type_bits(sim_type_named(sim_word(r))) / 8;
    if (!variable.size)
        sim_refuse(r, "expected a type");
    if (!variable.alignment)
        variable.alignment = variable.size;
    variable.name = sim_word(r);
    if (sim_accept(r, '[') && !sim_accept(r, ']')) {
        variable.size *= sim_count(r, 1 << 28);
        sim_expect(r, ']');
    }
    return variable;
}

// No kernel may refer to one, so it is only read past.
static void parse_global(struct reader *r) {
    parse_variable(r);
    if (sim_accept(r, '=')) {
        sim_expect(r, '{');
        do
            sim_literal(r);
        while (sim_accept(r, ','));
        sim_expect(r, '}');
    }
    sim_expect(r, ';');
}

static void parse_dynamic_shared(struct reader *r) {
    sim_expect_word(r, ".shared");
    VECTOR_PUSH(&sim_scratch, r->shared_names, parse_variable(r).name);
    sim_expect(r, ';');
}

static const char *keep(struct word word) {
    return arena_strndup(&sim_scratch, word.text, (size_t)word.length);
}

static void parse_parameter(struct reader *r) {
    struct kernel *kernel = r->kernel;
    sim_expect_word(r, ".param");
    struct variable v = parse_variable(r);
    uint32_t offset = (kernel->parameter_bytes + v.alignment - 1) / v.alignment * v.alignment;
    kernel->parameter_bytes = offset + v.size;
    if (kernel->parameter_bytes > MAX_PARAMETER_BYTES)
        sim_refuse(r, "the parameters take more than %d bytes", MAX_PARAMETER_BYTES);
    VECTOR_PUSH(&sim_scratch, kernel->parameters, (struct parameter){keep(v.name), offset, v.size});
}

static void parse_signature(struct reader *r) {
    r->kernel->name = keep(sim_word(r));
    if (sim_accept(r, '(') && !sim_accept(r, ')')) {
        do
            parse_parameter(r);
        while (sim_accept(r, ','));
        sim_expect(r, ')');
    }
    for (begin_statement(r); !sim_accept(r, '{'); begin_statement(r)) {
        if (sim_accept_word(r, ".maxnreg"))
            r->kernel->max_registers = (int)sim_count(r, 255);
        else if (sim_accept_word(r, ".maxntid"))
            r->kernel->max_threads = (int)sim_count(r, 1024);
        else
            sim_refuse(r, "expected the kernel's body");
    }
}

static void parse_pragma(struct reader *r) {
    sim_expect(r, '"');
    r->at += strcspn(r->at, "\"\n");
    sim_expect(r, '"');
    sim_expect(r, ';');
}

static const struct label *find_label(const struct reader *r, struct word name) {
    for (int i = 0; i < r->labels.count; i++)
        if (words_equal(r->labels.items[i].name, name))
            return &r->labels.items[i];
    return NULL;
}

static void place_label(struct reader *r, struct word name) {
    if (find_label(r, name))
        sim_refuse(r, "the label is placed twice");
    VECTOR_PUSH(&sim_scratch, r->labels, (struct label){name, r->kernel->code.count});
}

static struct instruction unguarded(struct reader *r) {
    if (r->kernel->code.count >= MAX_INSTRUCTIONS - 2)
        sim_refuse(r, "too many instructions");
    return (struct instruction){
        .guard = sim_constant(r, 1, 1), .line = r->line, .text = r->statement};
}

static void parse_guarded(struct reader *r) {
    struct instruction in = unguarded(r);
    in.guard_flip = sim_accept(r, '!') ? ALL_LANES : 0;
    in.guard = sim_input(r, TYPE_pred, EXACTLY);
    sim_decode(r, sim_word(r), in);
}

static void parse_statement(struct reader *r) {
    struct word word = sim_word(r);
    if (word_is(word, ".reg"))
        sim_declare_registers(r);
    else if (word_is(word, ".pragma"))
        parse_pragma(r);
    else if (sim_accept(r, ':'))
        place_label(r, word);
    else
        sim_decode(r, word, unguarded(r));
}

static void resolve_branches(struct reader *r) {
    for (int i = 0; i < r->branches.count; i++) {
        struct instruction *branch = &r->kernel->code.items[r->branches.items[i].instruction];
        const struct label *label = find_label(r, r->branches.items[i].name);
        r->line = label ? r->line : branch->line;
        r->statement = branch->text;
        if (!label)
            sim_refuse(r, "there is no such label");
        branch->target = label->instruction;
    }
}

static struct kernel parse_kernel(struct reader *r) {
    struct kernel kernel = {.register_bytes = FIXED_ROWS * sizeof(struct row)};
    r->kernel = &kernel;
    r->registers.count = r->labels.count = r->branches.count = r->constants.count = 0;
    parse_signature(r);
    for (begin_statement(r); !sim_accept(r, '}'); begin_statement(r))
        (sim_accept(r, '@') ? parse_guarded : parse_statement)(r);
    struct instruction end = unguarded(r);
    end.action = DO_EXIT;
    VECTOR_PUSH(&sim_scratch, kernel.code, end);
    resolve_branches(r);
    r->kernel = NULL;
    return kernel;
}

struct program *sim_parse(const char *ptx, int newest_version, int newest_target) {
    struct reader r = {.at = arena_strndup(&sim_scratch, ptx, strlen(ptx)), .line = 1};
    struct program *program = ARENA_NEW(&sim_scratch, struct program);
    program->version = parse_version(&r, newest_version);
    program->target = parse_target(&r, newest_target);
    begin_statement(&r);
    sim_expect_word(&r, ".address_size");
    sim_expect_word(&r, "64");
    for (begin_statement(&r); *r.at; begin_statement(&r)) {
        sim_accept_word(&r, ".visible");
        if (sim_accept_word(&r, ".entry"))
            VECTOR_PUSH(&sim_scratch, program->kernels, parse_kernel(&r));
        else if (sim_accept_word(&r, ".global"))
            parse_global(&r);
        else if (sim_accept_word(&r, ".extern"))
            parse_dynamic_shared(&r);
        else
            sim_refuse(&r, "the simulator does not know this directive");
    }
    return program;
}
