// Works out what is known of an integer node: its magnitude, its sign and its low zeros.
#include "schedule/bounds.h"

#include "ir/graph.h"

#include <math.h>

// Within these, a bound allows extents of 2^26, or of 2^21 in a nest that takes scalars as small.
#define MOST_SLOPE 16.0
#define MOST_OFFSET 0x1p30
enum { MOST_ZEROS = 16 };

static const struct bound any_i32 = {0, 0x1p31};

static bool fits(const struct body *body, struct bound bound) {
    return bound.slope <= MOST_SLOPE * (body->nest.small_scalars ? OG_SMALL_SCALAR : 1) &&
           bound.offset <= MOST_OFFSET;
}

bool is_bounded(const struct node *node) {
    return node->type == OPGEN_I32 && node->bound.offset <= MOST_OFFSET;
}

static struct bound either(struct bound a, struct bound b) {
    return (struct bound){a.slope > b.slope ? a.slope : b.slope,
                          a.offset > b.offset ? a.offset : b.offset};
}

// Of the exact result of an operator on 32-bit inputs.
static struct bound bound_of(enum og_operator op, struct node *const *x) {
    struct bound a = x[0]->bound, b = og_operator_arity(op) > 1 ? x[1]->bound : a;
    if (op == OG_ADD || op == OG_SUB)
        return (struct bound){a.slope + b.slope, a.offset + b.offset};
    if (op == OG_MUL && !(a.slope && b.slope))
        return (struct bound){a.slope * b.offset + b.slope * a.offset, a.offset * b.offset};
    if ((op == OG_REM || op == OG_AND) && is_constant(x[1]) && number_of(x[1]) > 0)
        return b;
    if (op == OG_NEG || op == OG_ABS || op == OG_DIV || op == OG_REM || op == OG_SHR)
        return a;
    if (op == OG_MIN && x[0]->nonnegative && (!x[1]->nonnegative || b.offset < a.offset))
        return b;
    if (op == OG_MIN && x[1]->nonnegative)
        return a;
    if (op == OG_MIN || op == OG_MAX)
        return either(a, b);
    return op == OG_SELECT ? either(b, x[2]->bound) : any_i32;
}

bool result_fits(const struct body *body, enum og_operator op, struct node *const *inputs) {
    return fits(body, bound_of(op, inputs));
}

static int least(int a, int b) {
    return a < b ? a : b;
}

// Whether it is the greater of a float and a constant that is not negative.
static bool is_floored(const struct node *node) {
    for (int i = 0; i < 2 && og_type_is_float(node->type) && is_operator(node, OG_MAX); i++)
        if (is_constant(node->inputs[i]) && !(node->inputs[i]->bits & og_type_top_bit(node->type)))
            return true;
    return false;
}

static void describe_operator(const struct body *body, struct node *node) {
    struct node *const *x = node->inputs;
    if (node->op == OG_CAST && node->target == node->type) {
        bool is_bool = x[0]->type == OPGEN_BOOL;
        node->bound = is_bool ? (struct bound){0, 1} : any_i32;
        node->zeros = is_signed_word(x[0]->type) ? x[0]->zeros : 0;
        node->nonnegative =
            is_bool || (x[0]->type == OPGEN_I32 && x[0]->nonnegative) || is_floored(x[0]);
    }
    if (node->op == OG_CAST || node->op == OG_BITCAST || (int)node->op >= OG_FIRST_MACHINE_OPERATOR)
        return;
    struct node *a = x[node->op == OG_SELECT], *b = x[node->input_count - 1];
    struct bound bound = bound_of(node->op, x);
    node->bound = node->type == OPGEN_I32 && fits(body, bound) ? bound : any_i32;
    if (node->op == OG_ADD || node->op == OG_SUB || node->op == OG_NEG)
        node->zeros = least(a->zeros, b->zeros);
    else if (node->op == OG_MUL)
        node->zeros = least(a->zeros + b->zeros, MOST_ZEROS);
    else if (node->op == OG_DIV && is_constant(b) && b->bits == UINT64_C(1) << b->zeros)
        node->zeros = a->zeros > b->zeros ? a->zeros - b->zeros : 0;
    if (node->op == OG_MAX || node->op == OG_AND)
        node->nonnegative = a->nonnegative || b->nonnegative;
    else if (node->op == OG_REM || node->op == OG_SHR)
        node->nonnegative = a->nonnegative;
    else if (node->op == OG_MIN || node->op == OG_SELECT || node->op == OG_DIV ||
             ((node->op == OG_ADD || node->op == OG_MUL) && is_bounded(node)))
        node->nonnegative = a->nonnegative && b->nonnegative;
}

static void describe_count(struct body *body, struct node *node, og_axis_set axes) {
    node->nonnegative = node->type == OPGEN_I32 || node->kind == NODE_ORIGIN;
    if (node->type != OPGEN_I32 || axes & og_ragged_axes(body->schedule->signature))
        return;
    og_axis_set free = 0;
    OG_EACH_BIT (axis, axes)
        free |= fixed_size(body->schedule, og_axis_bit(axis)) == OG_NONE ? og_axis_bit(axis) : 0;
    double fixed = (double)fixed_size(body->schedule, axes & ~free);
    node->bound = free ? (struct bound){fixed, 0} : (struct bound){0, fixed};
    body->counted |= free;
}

static void describe_source(struct body *body, struct node *node) {
    const struct kernel *kernel = body->kernel;
    if (node->kind == NODE_CONSTANT) {
        node->bound.offset = fabs((double)number_of(node));
        node->zeros = __builtin_ctzll(node->bits | 1 << MOST_ZEROS);
        node->nonnegative = number_of(node) >= 0;
    } else if (node->kind == NODE_UNIFORM) {
        const struct og_uniform *uniform = &kernel->uniforms.items[node->index];
        if (uniform->kind == OG_UNIFORM_SIZE)
            describe_count(body, node, uniform->axes);
        else if (uniform->kind == OG_UNIFORM_SCALAR &&
                 body->nest.small_scalars & og_param_bit(uniform->index))
            node->bound = (struct bound){0, OG_SMALL_SCALAR};
    } else if (node->kind == NODE_ORIGIN) {
        og_axis_set axes = kernel->operands.items[node->index].axes;
        describe_count(body, node, axes);
        if (body->nest.anchored && axes == body->nest.vector_axes)
            node->zeros = __builtin_ctz((unsigned)body->nest.vector);
        else if (axes & body->nest.tiled_axes)
            node->zeros = __builtin_ctz((unsigned)tile_side(&body->nest, axes));
    } else if (node->kind == NODE_ELEMENT) {
        opgen_type type = kernel->operands.items[node->inputs[0]->index].type;
        if (og_type_size(type) < 4)
            node->bound.offset = 1 << 8 * og_type_size(type);
        node->nonnegative = type == OPGEN_U8 || type == OPGEN_U16;
    } else if (node->kind == NODE_OFFSET) { // a position again, further along the vector
        node->bound = node->inputs[0]->bound;
        node->nonnegative = true;
    } else if (node->kind == NODE_RESULT && ir_gives_position(node->inputs[0]->fold->kind)) {
        const struct terms *terms = &node->inputs[0]->fold->terms;
        node->bound = term_at(terms, terms->groups - 1, terms->size - 1)[1]->bound;
    } else if (node->kind == NODE_COLUMN || node->kind == NODE_COUNTER) {
        node->bound = node->inputs[0]->bound;
        node->zeros = node->kind == NODE_COUNTER ? __builtin_ctz((unsigned)node->width) : 0;
        node->nonnegative = node->kind == NODE_COUNTER || node->inputs[0]->nonnegative;
    }
}

void describe_integer(struct body *body, struct node *node) {
    node->bound = any_i32;
    if (!is_signed_word(node->type))
        return;
    if (node->kind == NODE_OPERATOR)
        describe_operator(body, node);
    else
        describe_source(body, node);
    if (node->type != OPGEN_I32 || !node->bound.slope)
        return;
    double most = (OG_MOST_NARROW - node->bound.offset) / node->bound.slope;
    if (most < body->most_extent)
        body->most_extent = (int)most;
}
