// One call of an op, as `run`, `bench` and `plan` take it from the command line.
#ifndef OPGEN_CLI_CALL_H
#define OPGEN_CLI_CALL_H

#include "cli/cli.h"

#define SHAPE_HELP                                                                                 \
    "FILE is a .op, .ptx or .cubin. A VALUE is a number, axes (0,2 or all), a .npy file, or\n"     \
    "SHAPE[:TYPE[:LAYOUT]], as in 64x256x56x56:f16:channels_last. LAYOUT is C, F,\n"               \
    "channels_last, or strides with commas. Optional tensors take part only if given.\n"

struct call {
    const struct og_signature *signature;
    const struct ir_instance *source; // NULL unless FILE is source
    const struct schedule *schedule;  // likewise, once load_kernels() has compiled it
    opgen_module *module;             // NULL for source, until load_kernels()
    // By parameter, and then the type arguments. What is left out has no kind.
    opgen_arg *args;
    size_t arg_count;
    // By parameter. Only those from files, and random positions, have `data`, which is the host's.
    opgen_tensor *tensors;
    unsigned flags;       // as in opgen_options
    bool is_only_planned; // for `plan`, where a tensor without `data` may hold any values
};

// Picks the op and its types, and works out the outputs' shapes. Only `run` gets the optional
// outputs unasked, and it takes no shape in place of an input's file.
struct call read_call(struct cli *cli);
// Compiles a source's one instance for --arch, else for the device or, without `for_device`, for
// the default target.
void load_kernels(struct cli *cli, struct call *call, bool for_device);
// The same call, with tensors of its own.
struct call copy_call(struct arena *arena, const struct call *call);
// Gives the tensors made-up addresses, aligned and apart, and returns one beyond them all.
uint64_t place_tensors(struct call *call);
// The same view of new memory on the device.
opgen_tensor allocate_on_device(const opgen_tensor *like);

static inline bool has_tensor(const struct call *call, int param) {
    return call->args[param].kind == OPGEN_ARG_TENSOR;
}

// values.c: each reads the text after `name=`, and exits if it is wrong.

// The text after the `~` of a shape, or NULL.
const char *fill_of(const char *text);
// The type of a shape that gives none is OG_NO_TYPE.
opgen_tensor parse_tensor(struct cli *cli, const struct og_param *param, const char *text);
opgen_arg parse_scalar(const struct og_param *param, const char *text);
const opgen_axes *parse_axes(struct arena *arena, const char *name, const char *text);

// positions.c

// Gives an integer tensor the data that `fill`, the text after its shape's `~`, asks for.
void draw_positions(struct arena *arena, const char *name, const char *fill, int seed,
                    opgen_tensor *tensor);

// traffic.c

// Each distinct element counts once if it is read and once if it is written. With the op's source,
// a tensor that is read at positions counts only as far as those can reach.
double fewest_bytes(struct arena *arena, const struct call *call);

#endif
