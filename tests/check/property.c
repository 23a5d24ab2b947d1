// Random ops must agree with the reference, and give the same bits without register allocation.
#include "generate.h"
#include "seeds.h"

static struct check_report check_op(struct arena *arena, uint64_t seed,
                                    struct compile_options source) {
    struct compilation compiled;
    struct check_options options = {
        .seed = seed, .cases = 12, .large_cases = device_is_gpu() && seed % 5 == 0};
    source.skip_allocation = true;
    options.twin = compile_and_load(arena, &source, &compiled);
    source.skip_allocation = false;
    opgen_module *module = options.twin ? compile_and_load(arena, &source, &compiled) : NULL;
    struct check_report report = {.outcome = CHECK_FAILED};
    if (module)
        report = check_instance(arena, module, 0, compiled.instances[0], &options);
    opgen_module_free(module);
    opgen_module_free(options.twin);
    return report;
}

int main(int argc, char **argv) {
    enum { SUM_OUTWEIGHED_BY_ITS_NEXT_TERM = 1692 };
    static const uint64_t kept[] = {SUM_OUTWEIGHED_BY_ITS_NEXT_TERM, 0};
    static const struct property property = {"property",       generate_op,     check_op,
                                             .sim_count = 300, .gpu_count = 20, .kept_seeds = kept};
    return property_main(&property, argc, argv);
}
