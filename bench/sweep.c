// Draws case lines with the shapes and layouts that real models have and benchmarks avoid.
#include "measure.h"

#include <math.h>
#include <string.h>

struct draw {
    struct arena *arena;
    uint64_t state;
    double elements; // about how many the full-size tensors should have
    opgen_tensor x;  // the full-size inputs
    opgen_tensor y;  // the full-size output
    int64_t offset;  // of the inputs
    unsigned axes;   // a bit for each dimension that is reduced or repeated
    int64_t groups;
    struct text label;
};

// In [0, 1), from Knuth's MMIX generator.
static double uniform(struct draw *draw) {
    draw->state = draw->state * 6364136223846793005U + 1442695040888963407U;
    return (double)(draw->state >> 11) * 0x1p-53;
}

static bool chance(struct draw *draw, double probability) {
    return uniform(draw) < probability;
}

#define PICK(draw, array) ((array)[(int)(uniform(draw) * COUNT_OF(array))])

// Each octave is as likely as any other.
static int64_t between(struct draw *draw, double low, double high) {
    return (int64_t)(low * pow(fmax(high / low, 1), uniform(draw)));
}

// Half of the lengths are any number; the rest are multiples of 8, as most of a model's are.
static int64_t length(struct draw *draw, double low, double high) {
    int64_t drawn = between(draw, low, high);
    return drawn >= 8 && chance(draw, 0.5) ? drawn / 8 * 8 : drawn;
}

static void add_dimension(struct draw *draw, int64_t extent) {
    draw->x.shape[draw->x.rank++] = extent;
    draw->elements /= (double)extent;
}

// Dimension 0 takes what the others leave.
static void finish_shape(struct draw *draw, bool channels_last) {
    draw->x.shape[0] = (int64_t)ceil(draw->elements);
    set_dense_strides(&draw->x, channels_last);
    for (int i = 0; i < draw->x.rank; i++)
        text_printf(&draw->label, "%s%lld", i ? "x" : "", (long long)draw->x.shape[i]);
    text_put(&draw->label, channels_last ? " nhwc" : "");
}

static void draw_planes(struct draw *draw, int64_t channels, int rank) {
    add_dimension(draw, channels);
    int64_t side = rank > 2 ? between(draw, 5, pow(draw->elements / 2, 1.0 / (rank - 2))) : 1;
    while (draw->x.rank < rank)
        add_dimension(draw, side);
    finish_shape(draw, rank > 2 && chance(draw, 0.5));
}

static void draw_images(struct draw *draw) {
    static const int ranks[] = {2, 3, 4, 4, 4, 4, 4, 5};
    int64_t channels = chance(draw, 0.12) ? 3 : length(draw, 8, 2560);
    draw_planes(draw, channels, PICK(draw, ranks));
}

static void draw_groups(struct draw *draw) {
    static const int counts[] = {1, 8, 32, 32, 32, 96};
    draw->groups = PICK(draw, counts);
    draw_planes(draw, draw->groups * between(draw, 1, 48), 4);
    text_printf(&draw->label, " G=%lld", (long long)draw->groups);
}

// From many short rows to a few long ones.
static void draw_rows(struct draw *draw) {
    double longest = chance(draw, 0.75) ? 20000 : draw->elements / 2;
    add_dimension(draw, length(draw, 3, longest));
    draw->axes = 1U << 1;
    finish_shape(draw, false);
}

// Rows, columns or a middle axis.
static void draw_axis(struct draw *draw) {
    double kind = uniform(draw);
    if (kind < 0.2) {
        add_dimension(draw, length(draw, 3, 2000));
        add_dimension(draw, length(draw, 2, fmin(draw->elements, 20000)));
        finish_shape(draw, false);
    } else {
        draw_rows(draw);
    }
    int axis = kind > 0.88 ? 0 : 1;
    draw->axes = 1U << axis;
    text_printf(&draw->label, " (%d)", axis);
}

// Some but not all of several dimensions.
static void draw_axes(struct draw *draw) {
    int rank = (int)between(draw, 2, 7);
    double usual = pow(draw->elements, 1.0 / rank);
    while (draw->x.rank < rank)
        add_dimension(draw, length(draw, fmax(usual / 4, 2), usual * 3));
    finish_shape(draw, false);
    draw->axes = 1 + (unsigned)(uniform(draw) * ((1 << rank) - 2));
    text_put(&draw->label, " ");
    for (int i = 0; i < rank; i++)
        text_put(&draw->label, draw->axes >> i & 1 ? "r" : "k");
}

static void draw_vector(struct draw *draw) {
    finish_shape(draw, false);
}

// In a template, $X is a full-size input, $Y a full-size output, and $Z an input with zero strides
// along the axes $R. $W has just those axes, and $K all the others; $C is one for each channel.
// $k and $c are the same in the wide type, and $G is the number of groups.
static const struct kind {
    const char *file, *op;
    void (*draw_shape)(struct draw *draw);
    int tensors; // of full size
    const char *template;
} kinds[] = {
#define STATISTICS "gamma=$c beta=$c running_mean=$c running_var=$c"
    {"batchnorm", "batchnorm_train", draw_images, 2, "x=$X " STATISTICS " y=$Y"},
    {"batchnorm", "batchnorm_train", draw_images, 2, "x=$X y=$Y save_mean save_invstd"},
    {"batchnorm", "batchnorm_infer", draw_images, 2, "x=$X " STATISTICS " y=$Y"},
    {"batchnorm", "batchnorm_backward", draw_images, 3,
     "dy=$X x=$X gamma=$c save_mean=$c save_invstd=$c dx=$Y dgamma dbeta"},
    {"batchnorm_fused", "batchnorm_add_relu", draw_images, 3,
     "x=$X residual=$X " STATISTICS " y=$Y"},
    {"groupnorm", "groupnorm_silu", draw_groups, 2, "x=$X weight=$C bias=$C G=$G y=$Y"},
    {"layernorm", "layernorm", draw_axis, 2, "x=$X weight=$W bias=$W R=$R y=$Y mean rstd"},
    {"layernorm", "layernorm_backward", draw_axis, 3,
     "dy=$X x=$X weight=$W mean=$k rstd=$k R=$R dx=$Y dweight dbias"},
    {"rmsnorm", "rmsnorm", draw_axis, 2, "x=$X weight=$W R=$R y=$Y"},
    {"softmax", "softmax", draw_axis, 2, "x=$X R=$R y=$Y"},
    {"reduce", "reduce_sum", draw_axis, 1, "x=$X R=$R y"},
    {"reduce", "reduce_sum", draw_axes, 1, "x=$X R=$R y"},
    {"reduce", "reduce_argmax", draw_axis, 1, "x=$X R=$R y"},
    {"broadcast", "broadcast", draw_axes, 1, "src=$K R=$R dst=$Y"},
    {"arithmetic", "add", draw_axes, 2, "a=$X b=$Z y=$Y"},
    {"activation", "bias_gelu", draw_rows, 2, "x=$X bias=$W y=$Y"},
    {"dot", "dot", draw_vector, 2, "x=$X y=$X result"},
    {"axpy", "axpy", draw_vector, 3, "alpha=0.5 x=$X y=$Y"},
};

// Cuts the inputs out of a tensor whose outermost steps are longer.
static void slice_inputs(struct draw *draw) {
    draw->offset = between(draw, 1, 64);
    if (draw->x.rank > 1)
        draw->x.strides[0] += draw->offset + between(draw, 1, 64);
    text_put(&draw->label, " sliced");
}

static void transpose_output(struct draw *draw) {
    set_dense_strides(&draw->y, draw->y.rank > 2 && draw->x.strides[1] != 1);
    if (draw->y.rank == 2) {
        draw->y.strides[0] = 1;
        draw->y.strides[1] = draw->y.shape[0];
    }
    text_put(&draw->label, " transposed");
}

static void put_numbers(struct text *out, const int64_t *numbers, int count, unsigned chosen) {
    const char *comma = "";
    for (int i = 0; i < count; i++)
        if (chosen >> i & 1) {
            text_printf(out, "%s%lld", comma, (long long)numbers[i]);
            comma = ",";
        }
}

static void put_shape(struct text *out, opgen_type type, const opgen_tensor *x, unsigned chosen) {
    text_printf(out, "%s[", og_type_name(type));
    put_numbers(out, x->shape, x->rank, chosen);
    text_put(out, "]");
}

static void put_view(struct text *out, const opgen_tensor *x, int64_t offset) {
    put_shape(out, x->type, x, ~0U);
    text_put(out, "/");
    put_numbers(out, x->strides, x->rank, ~0U);
    if (offset)
        text_printf(out, "+%lld", (long long)offset);
}

static void put_repeated(struct text *out, opgen_tensor x, unsigned axes) {
    int64_t stride = 1;
    for (int i = x.rank - 1; i >= 0; i--) {
        x.strides[i] = axes >> i & 1 ? 0 : stride;
        stride *= axes >> i & 1 ? 1 : x.shape[i];
    }
    put_view(out, &x, 0);
}

static void put_axes(struct text *out, unsigned axes) {
    static const int64_t positions[OPGEN_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    text_put(out, "(");
    put_numbers(out, positions, OPGEN_MAX_RANK, axes);
    text_put(out, ")");
}

static void put_placeholder(struct text *out, const struct draw *draw, char letter) {
    const opgen_tensor *x = &draw->x;
    opgen_type type = letter == 'k' || letter == 'c' ? og_type_wide(x->type) : x->type;
    if (letter == 'X')
        put_view(out, x, draw->offset);
    else if (letter == 'Y')
        put_view(out, &draw->y, 0);
    else if (letter == 'Z')
        put_repeated(out, *x, draw->axes);
    else if (letter == 'R')
        put_axes(out, draw->axes);
    else if (letter == 'G')
        text_printf(out, "%lld", (long long)draw->groups);
    else if (letter == 'C' || letter == 'c')
        put_shape(out, type, x, 1U << 1);
    else
        put_shape(out, type, x, letter == 'W' ? draw->axes : ~draw->axes);
}

static const char *draw_line(struct draw *draw, const struct kind *kind) {
    static const opgen_type types[] = {OPGEN_F32, OPGEN_F32, OPGEN_F16, OPGEN_BF16};
    draw->x = (opgen_tensor){.type = PICK(draw, types), .rank = 1};
    int64_t bytes = chance(draw, 0.9) ? between(draw, 52e6, 400e6) : between(draw, 2e6, 50e6);
    draw->elements = (double)bytes / kind->tensors / og_type_size(draw->x.type);
    kind->draw_shape(draw);
    draw->y = draw->x;
    if (chance(draw, 0.12) && strstr(kind->template, "$X"))
        slice_inputs(draw);
    else if (chance(draw, 0.08) && strstr(kind->template, "$Y") && draw->y.rank > 1)
        transpose_output(draw);

    struct text line = {.arena = draw->arena};
    text_printf(&line, "%s.op\t%s\t%s\t%s\t", kind->file, kind->op, og_type_name(draw->x.type),
                text_string(&draw->label));
    for (const char *at = kind->template; *at; at++)
        if (*at == '$')
            put_placeholder(&line, draw, *++at);
        else
            text_append(&line, at, 1);
    return text_string(&line);
}

case_list draw_cases(struct arena *arena, int count, uint64_t seed) {
    case_list cases = {0};
    for (int i = 0; i < count; i++) {
        struct draw draw = {.arena = arena, .state = seed, .label.arena = arena};
        VECTOR_PUSH(arena, cases, parse_case(arena, draw_line(&draw, &kinds[i % COUNT_OF(kinds)])));
        seed = draw.state;
    }
    return cases;
}
