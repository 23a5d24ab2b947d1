// Prints every probe for the target that is named as a number, for assembly.sh. With no argument,
// it lists the targets.
#include "probe.h"

#include <stdio.h>
#include <stdlib.h>

static void add(struct text *kernels, int *version, struct probe *p) {
    int needed = probe_print(p, kernels);
    *version = needed > *version ? needed : *version;
}

static void print_module(int arch) {
    struct arena arena = {0};
    struct text kernels = {.arena = &arena}, header = {.arena = &arena};
    int version = 0;
    for (opgen_type type = OPGEN_F16; (int)type < OG_TYPE_END; type++) {
        add(&kernels, &version, vectors_probe(&arena, arch, type));
        if (type == og_type_wide(type)) {
            add(&kernels, &version, operators_probe(&arena, arch, type));
            add(&kernels, &version, casts_probe(&arena, arch, type));
        }
    }
    for (opgen_type format = OPGEN_F16; (int)format < OG_FORMAT_END; format++)
        if (og_type_is_narrow_float(format))
            add(&kernels, &version, format_probe(&arena, arch, format));
    add(&kernels, &version, threads_probe(&arena, arch));
    add(&kernels, &version, program_probe(&arena, arch, 1));
    m_print_header(&header, arch, version);
    m_print_bytes(&header, "bytes", kernels.bytes, 65);
    printf("%s%s", header.bytes, kernels.bytes);
    arena_free(&arena);
}

int main(int argc, char **argv) {
    if (argc > 1)
        print_module((int)strtol(argv[1], NULL, 10));
    for (int arch = 0; argc == 1 && arch < 1000; arch++)
        if (m_arch_version(arch))
            printf("%d\n", arch);
    return 0;
}
