// The names that C, NumPy and PyTorch have and this language lacks, and what to write instead.
#include "sema/sema.h"

#include <string.h>

struct translation {
    const char *foreign, *native;
};

static const struct translation types[] = {
    {"half", "f16"},    {"float16", "f16"}, {"bfloat16", "bf16"}, {"float32", "f32"},
    {"float64", "f64"}, {"double", "f64"},  {"int", "i32"},       {"int32", "i32"},
    {"int64", "i64"},   {"int8", "i8"},     {"uint8", "u8"},      {"fp16", "f16"},
    {"fp32", "f32"},    {"fp64", "f64"},    {"uint32", "u32"},    {"uint64", "u64"},
    {"long", "i64"},    {"int16", "i16"},   {"uint16", "u16"},    {"short", "i16"},
};

static const struct translation functions[] = {
    {"where", "c ? a : b"},
    {"select", "c ? a : b"},
    {"maximum", "max(a, b)"},
    {"minimum", "min(a, b)"},
    {"clip", "clamp(x, low, high)"},
    {"square", "x * x"},
    {"ln", "log(x)"},
    {"avg", "mean(x over N)"},
    {"std", "sqrt(var(x over N))"},
    {"norm", "norm2(x over N)"},
    {"len", "size(N)"},
    {"fmax", "max(a, b)"},
    {"fmaxf", "max(a, b)"},
    {"fmin", "min(a, b)"},
    {"fminf", "min(a, b)"},
    {"amax", "max(x over N)"},
    {"amin", "min(x over N)"},
    {"cumsum", "sum(x along N)"},
    {"cumprod", "prod(x along N)"},
    {"cummax", "max(x along N)"},
    {"cummin", "min(x along N)"},
    {"logcumsumexp", "logsumexp(x along N)"},
    {"bincount", "sum(1 over N into V = ids)"},
    {"scatter_add", "sum(x over N into V = ids)"},
    {"gather", "x[V = ids]"},
    {"median", "cutoff(x, 1, size(V) / 2 + 1 over V)"},
    {"sort", "smallest(x over V into V)"},
    {"topk", "largest(x over V into K)"},
    {"argsort", "argsmallest(x over V into V)"},
    {"dot", "sum(x * y over N)"},
    {"float", "f32(x)"},
    {"arcsin", "asin(x)"},
    {"arccos", "acos(x)"},
    {"arctan", "atan(x)"},
    {"arcsinh", "asinh(x)"},
    {"arccosh", "acosh(x)"},
    {"arctanh", "atanh(x)"},
    {"arctan2", "atan2(y, x)"},
    {"gammaln", "lgamma(x)"},
    {"fabs", "abs(x)"},
    {"fabsf", "abs(x)"},
    {"sgn", "sign(x)"},
    {"e2m1", "bits(e2m1, x)"},
    {"e8m0", "bits(e8m0, x)"},
    {"rint", "round(x)"},
    {"expit", "sigmoid(x)"},
    {"psi", "digamma(x)"},
    {"arange", "index(N)"},
    {"range", "index(N)"},
    {"shape", "size(N)"},
    {"numel", "size(N, C)"},
    {"matmul", "sum(a * b over K)"},
    {"transpose", "y = x, and order the axes in the shape of y"},
    {"flip", "x[N = size(N) - 1 - index(N)]"},
    {"roll", "x[N = (index(N) + size(N) - 1) % size(N)]"},
    {"one_hot", "index(V) == ids"},
    {"count", "sum(c over N)"},
    {"nansum", "sum(isnan(x) ? 0 : x over N)"},
    {"nan_to_num", "isnan(x) ? 0 : x"},
    {"lerp", "a + t * (b - a)"},
    {"mod", "i % n for integers, or fmod(x, y)"},
    {"reciprocal", "1 / x"},
    {"cast", "f16(x)"},
    {"log_softmax", "x - logsumexp(x over N)"},
    {"rand", "random_uniform(seed, index(N)), from \"dropout.op\""},
    {"random", "random_uniform(seed, index(N)), from \"dropout.op\""},
    {"stop_gradient", "detach(x)"},
    {"exp10", "pow(10, x)"},
};

// The obvious formulas for these go wrong at kinks and extremes, so the advice names a file.
static const struct translation imports[] = {
    {"relu", "activation.op"},     {"gelu", "activation.op"},   {"silu", "activation.op"},
    {"softplus", "activation.op"}, {"softmax", "softmax.op"},   {"leaky_relu", "activation.op"},
    {"recurrence", "scan.op"},     {"covariance", "reduce.op"},
};

static const char *translate(const struct translation *table, int count, const char *name) {
    for (int i = 0; i < count; i++)
        if (strcmp(table[i].foreign, name) == 0)
            return table[i].native;
    return NULL;
}

const char *sema_foreign_type(const char *name) {
    return translate(types, COUNT_OF(types), name);
}

const char *sema_foreign_function(struct sema *sema, const char *name) {
    const char *file = translate(imports, COUNT_OF(imports), name);
    if (file)
        return arena_printf(sema->arena, "import \"%s\", which has it", file);
    const char *native = translate(functions, COUNT_OF(functions), name);
    return native ? arena_printf(sema->arena, "write %s", native) : NULL;
}
