// The functions that generated C calls, to load its kernels once and to check its scalars.
#include "bind/steps.h"
#include "runtime/module.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

// The first image makes the module, and the others join it as cubins.
static opgen_status add_embedded_image(const opgen_image *image, opgen_module **module) {
    char *whole = malloc(image->size + 1);
    if (!whole)
        return og_no_memory();
    for (size_t at = 0; at < image->size; at += OPGEN_PIECE_BYTES) {
        size_t left = image->size - at;
        memcpy(whole + at, image->pieces[at / OPGEN_PIECE_BYTES],
               left < OPGEN_PIECE_BYTES ? left : OPGEN_PIECE_BYTES);
    }
    opgen_status status = *module ? opgen_module_add_cubin(*module, whole, image->size)
                                  : opgen_module_load(whole, image->size, module);
    free(whole);
    return status;
}

opgen_status opgen_module_load_once(opgen_module **cache, const opgen_image *images, size_t count,
                                    opgen_module **module) {
    if (!cache || !images || !count || !module)
        return og_fail(OPGEN_BAD_ARGUMENT, "opgen_module_load_once: an argument is NULL or 0");
    if ((*module = __atomic_load_n(cache, __ATOMIC_ACQUIRE)))
        return OPGEN_OK;
    opgen_module *loaded = NULL;
    opgen_status status = OPGEN_OK;
    for (size_t i = 0; i < count && status == OPGEN_OK; i++)
        status = add_embedded_image(&images[i], &loaded);
    // A thread that loses the race takes the winner's module.
    if (status == OPGEN_OK && __atomic_compare_exchange_n(cache, module, loaded, false,
                                                          __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        *module = loaded;
    else
        opgen_module_free(loaded);
    return status;
}

opgen_arg opgen_arg_if_set(opgen_arg arg) {
    if (arg.value.natural == OPGEN_UNSET)
        arg.kind = OPGEN_ARG_NONE;
    return arg;
}

static bool may_be_rounded(const opgen_arg *arg) {
    return arg->kind == OPGEN_ARG_FLOAT && isfinite(arg->value.real) &&
           (arg->value.real >= 0x1p53 || arg->value.real <= -0x1p53);
}

opgen_status opgen_refuse_rounded(opgen_module *module, const char *op, const opgen_arg *args,
                                  size_t count) {
    bool any = false;
    for (size_t i = 0; args && i < count; i++)
        any |= may_be_rounded(&args[i]);
    if (!any)
        return OPGEN_OK;
    const struct og_op *found = NULL;
    struct og_arguments arguments;
    int chosen = 0;
    OG_TRY(og_module_find(module, op, &found));
    OG_TRY(og_match(found->signatures[0], args, count, &arguments));
    OG_TRY(og_choose_matched(found->signatures, found->instance_count, &arguments, &chosen));
    const struct og_signature *signature = found->signatures[chosen];
    for (int i = 0; i < signature->param_count; i++) {
        const struct og_param *param = &signature->params[i];
        if (arguments.params[i] && may_be_rounded(arguments.params[i]) &&
            (param->type == OPGEN_I64 || param->type == OPGEN_U64))
            return OG_REFUSE(signature,
                             "'%s' is a double of 2^53 or more, which may have been rounded; "
                             "point the member %s_%s at the integer",
                             param->name, param->name, og_type_name(param->type));
    }
    return OPGEN_OK;
}
