#include "harness.h"

#include <stdlib.h>
#include <string.h>

struct arena scratch;

int harness_teardown(void **state) {
    (void)state;
    arena_free(&scratch);
    return 0;
}

static void assert_well_formed(const struct ir_instance *instance, const struct ir_graph *graph) {
    const char *fault = ir_verify(&scratch, &instance->signature, graph);
    if (fault)
        fail_msg("%s in\n%s", fault, printed(instance, graph != &instance->graph));
}

struct outcome load_input(struct ir_input input) {
    struct diagnostics diagnostics = {.text.arena = &scratch};
    struct ir_program *program = ir_load(&scratch, &input, &diagnostics);
    assert_int_equal(program == NULL, diagnostics.errors > 0);
    for (int i = 0; program && i < program->instances.count; i++) {
        const struct ir_instance *instance = program->instances.items[i];
        assert_well_formed(instance, &instance->graph);
        struct ir_graph optimized = ir_optimize(&scratch, &instance->graph);
        assert_well_formed(instance, &optimized);
    }
    return (struct outcome){program, text_string(&diagnostics.text)};
}

struct outcome load_text(const char *text) {
    return load_input((struct ir_input){.path = "case.op", .text = text});
}

struct ir_instance *instance_of(const char *text) {
    struct outcome outcome = load_text(text);
    if (outcome.program)
        return outcome.program->instances.items[0];
    fail_msg("%s", outcome.messages);
    abort();
}

const char *printed(const struct ir_instance *instance, bool optimized) {
    struct text text = {.arena = &scratch};
    struct ir_graph graph = optimized ? ir_optimize(&scratch, &instance->graph) : instance->graph;
    ir_print(&text, &instance->signature, &graph);
    return text_string(&text);
}

void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part))
        fail_msg("no \"%s\" in\n%s", part, text);
}

void assert_refused(struct outcome outcome, const char *message) {
    assert_contains(outcome.messages, message);
    assert_null(outcome.program);
}
