// Typed functions for four ops of the library. The rest of the runtime knows no op by name.
#include "opgen/opgen.h"

opgen_status opgen_batchnorm_train(opgen_module *module, const opgen_tensor *x,
                                   const opgen_tensor *gamma, const opgen_tensor *beta,
                                   const opgen_tensor *running_mean,
                                   const opgen_tensor *running_var, double eps, double momentum,
                                   int correction, const opgen_tensor *y,
                                   const opgen_tensor *save_mean, const opgen_tensor *save_invstd,
                                   const opgen_options *options) {
    const opgen_arg args[] = {
        opgen_arg_tensor("x", x),
        opgen_arg_tensor("gamma", gamma),
        opgen_arg_tensor("beta", beta),
        opgen_arg_tensor("running_mean", running_mean),
        opgen_arg_tensor("running_var", running_var),
        opgen_arg_float("eps", eps),
        opgen_arg_float("momentum", momentum),
        opgen_arg_int("correction", correction),
        opgen_arg_tensor("y", y),
        opgen_arg_tensor("save_mean", save_mean),
        opgen_arg_tensor("save_invstd", save_invstd),
    };
    return opgen_call(module, "batchnorm_train", args, sizeof args / sizeof *args, options);
}

opgen_status opgen_batchnorm_infer(opgen_module *module, const opgen_tensor *x,
                                   const opgen_tensor *gamma, const opgen_tensor *beta,
                                   const opgen_tensor *running_mean,
                                   const opgen_tensor *running_var, double eps,
                                   const opgen_tensor *y, const opgen_options *options) {
    const opgen_arg args[] = {
        opgen_arg_tensor("x", x),
        opgen_arg_tensor("gamma", gamma),
        opgen_arg_tensor("beta", beta),
        opgen_arg_tensor("running_mean", running_mean),
        opgen_arg_tensor("running_var", running_var),
        opgen_arg_float("eps", eps),
        opgen_arg_tensor("y", y),
    };
    return opgen_call(module, "batchnorm_infer", args, sizeof args / sizeof *args, options);
}

opgen_status opgen_dot(opgen_module *module, const opgen_tensor *x, const opgen_tensor *y,
                       const opgen_tensor *result, const opgen_options *options) {
    const opgen_arg args[] = {opgen_arg_tensor("x", x), opgen_arg_tensor("y", y),
                              opgen_arg_tensor("result", result)};
    return opgen_call(module, "dot", args, sizeof args / sizeof *args, options);
}

opgen_status opgen_broadcast(opgen_module *module, const opgen_tensor *src, const opgen_axes *axes,
                             const opgen_tensor *dst, const opgen_options *options) {
    const opgen_arg args[] = {opgen_arg_tensor("src", src), opgen_arg_axes("R", axes),
                              opgen_arg_tensor("dst", dst)};
    return opgen_call(module, "broadcast", args, sizeof args / sizeof *args, options);
}
