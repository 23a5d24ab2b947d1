// A libFuzzer target for op source: whatever compiles must verify, before and after optimisation.
// Build the tree with CC=clang CFLAGS='-g -O1 -fsanitize=fuzzer-no-link,address,undefined', then
// link this with -fsanitize=fuzzer,address,undefined, libcompiler.a, .libs/libruntime.a and -lm.
#include "ir/ir.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void verify(struct arena *arena, const struct ir_instance *instance) {
    struct ir_graph optimized = ir_optimize(arena, &instance->graph);
    if (ir_verify(arena, &instance->signature, &instance->graph) ||
        ir_verify(arena, &instance->signature, &optimized))
        abort();
    ir_print(&(struct text){.arena = arena}, &instance->signature, &optimized);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct arena arena = {0};
    const char *text = arena_strndup(&arena, (const char *)data, size);
    // An import could open any file on the machine.
    if (!strstr(text, "import")) {
        struct diagnostics diagnostics = {.text.arena = &arena};
        struct text dump = {.arena = &arena};
        struct ir_input input = {.path = "fuzz.op", .text = text, .ast_dump = &dump};
        const struct ir_program *program = ir_load(&arena, &input, &diagnostics);
        if ((program == NULL) != (diagnostics.errors > 0))
            abort();
        for (int i = 0; program && i < program->instances.count; i++)
            verify(&arena, program->instances.items[i]);
    }
    arena_free(&arena);
    return 0;
}
