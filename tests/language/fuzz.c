// A libFuzzer target for op source, which `scripts/fuzz.sh source` builds and runs. Whatever checks
// must verify, before and after optimisation, and must not give the back end an internal error.
#include "base/table.h"
#include "emit/compile.h"

#include <stdlib.h>
#include <string.h>

// Building kernels is a thousand times slower than checking, so few inputs get that far.
enum { BUILT_ONE_IN = 16, MOST_VALUES_BUILT = 200 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void verify(struct arena *arena, const struct ir_instance *instance) {
    struct ir_graph optimized = ir_optimize(arena, &instance->graph);
    if (ir_verify(arena, &instance->signature, &instance->graph) ||
        ir_verify(arena, &instance->signature, &optimized))
        abort();
    ir_print(&(struct text){.arena = arena}, &instance->signature, &optimized);
}

static bool is_next(const struct og_signature *signature, void *to_skip) {
    (void)signature;
    return (*(int *)to_skip)-- == 0;
}

static void build(struct arena *arena, const char *text, int instance) {
    struct diagnostics diagnostics = {.text.arena = arena};
    struct compile_options options = {
        .path = "fuzz.op", .text = text, .arch = 90, .wanted = is_next, .context = &instance};
    if (!compile(arena, &options, &diagnostics, &(struct compilation){0}) &&
        (!diagnostics.errors || strstr(text_string(&diagnostics.text), "error: internal error")))
        abort();
}

static void check(struct arena *arena, const char *text) {
    struct diagnostics diagnostics = {.text.arena = arena};
    struct text dump = {.arena = arena};
    struct ir_input input = {.path = "fuzz.op", .text = text, .ast_dump = &dump};
    const struct ir_program *program = ir_load(arena, &input, &diagnostics);
    if ((program == NULL) != (diagnostics.errors > 0))
        abort();
    if (!program || !program->instances.count)
        return;
    for (int i = 0; i < program->instances.count; i++)
        verify(arena, program->instances.items[i]);
    uint64_t lot = hash_bytes(text, strlen(text));
    int chosen = (int)(lot / BUILT_ONE_IN % (uint64_t)program->instances.count);
    if (lot % BUILT_ONE_IN == 0 &&
        program->instances.items[chosen]->graph.values.count <= MOST_VALUES_BUILT)
        build(arena, text, chosen);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct arena arena = {0};
    const char *text = arena_strndup(&arena, (const char *)data, size);
    // An import could open any file on the machine.
    if (!strstr(text, "import"))
        check(&arena, text);
    arena_free(&arena);
    return 0;
}
