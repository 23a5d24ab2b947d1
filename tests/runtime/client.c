// A user's program, which library.sh links with libopgen.so: scales [1, 2, 3] by 0.125.
// Usage: client SAMPLE [CUBIN]
#include <opgen/opgen.h>

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

static void require(opgen_status status) {
    if (status != OPGEN_OK) {
        fprintf(stderr, "%s\n", opgen_error());
        exit(status);
    }
}

static void add_cubin(opgen_module *module, const char *path) {
    static char image[1 << 23];
    FILE *file = fopen(path, "rb");
    if (!file)
        abort();
    require(opgen_module_add_cubin(module, image, fread(image, 1, sizeof image, file)));
    fclose(file);
}

int main(int argc, char **argv) {
    setlocale(LC_NUMERIC, "");
    opgen_module *module = NULL;
    require(opgen_module_load_file(argv[1], &module));
    if (argc > 2)
        add_cubin(module, argv[2]);
    float values[] = {1, 2, 3};
    opgen_tensor x = opgen_contiguous(NULL, OPGEN_F32, 1, (int64_t[]){3});
    opgen_arg args[] = {opgen_arg_tensor("x", &x), opgen_arg_float("by", 0.125),
                        opgen_arg_tensor("y", &x)};
    require(opgen_malloc(&x.data, sizeof values));
    require(opgen_copy_to_device(x.data, values, sizeof values));
    require(opgen_call(module, "scale", args, 3, NULL));
    require(opgen_copy_to_host(values, x.data, sizeof values));
    printf("%s %g %g %g\n", opgen_version(), values[0], values[1], values[2]);
    opgen_module_free(module);
    require(opgen_free(x.data));
    return 0;
}
