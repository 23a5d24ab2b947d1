// Turns the positions of a read or a store into an address, a guard and a place in a vector.
//
// The planner's tables move an operand along the axes that it takes as they come, or shifted. The
// other axes are *indexed*: the kernel multiplies a position by a stride. Where the axes that a
// tensor declares last have positions that differ by constants, it is taken to be dense along them,
// and moves in aligned vectors. The planner checks that, and else takes another variant.
#include "ir/graph.h"
#include "schedule/lowering.h"

enum { MOST_SHIFT_TERMS = 16, MOST_INTERLEAVED = 16, MOST_PACE = 4 };

struct tensor {
    struct og_operand operand;
    og_axis_set axes;
    struct ir_axis_list order; // empty for a temporary
    const struct ir_value *positions[OG_MAX_AXES];
    struct span span;
    og_axis_set keyed; // along which it is scattered to, at those positions and no others
};

struct locator {
    struct lowering *l;
    struct body *body;
    const struct tensor *tensor;
    const struct site *site;
    int size; // of an element
    og_axis_set indexed, shifted;
    og_axis_set scattered; // the axes whose positions change along the vector in some other way
    struct node *positions[OG_MAX_AXES]; // those still to be tested against their extents
    struct node *moves[OG_MAX_AXES];     // those still to be multiplied by their strides
    struct node *dense_move;             // to be multiplied by `dense_stride`
    int64_t dense_stride, element;       // in elements from the address
    struct og_access access;
    struct location location;
};

static int64_t lowest_bit(int64_t number) {
    return number & -number;
}

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t round_down(int64_t number, int64_t power) {
    return number & -power;
}

static int64_t extent_of(const struct locator *o, int axis) {
    return fixed_size(o->l->schedule, og_axis_bit(axis));
}

// In elements.
static int64_t widest(const struct locator *o) {
    return o->size == 1 && o->body->nest.pairs_bytes ? 2 : OG_VECTOR_BYTES / o->size;
}

// ---- Sorting the axes

// Whether a position is its axis's own, plus terms that do not depend on that.
static bool is_shift(const struct ir_value *position, int axis) {
    for (int terms = 0; terms < MOST_SHIFT_TERMS && position->kind == IR_OPERATOR; terms++) {
        if (position->op != OG_ADD && position->op != OG_SUB)
            return false;
        int side = position->op == OG_ADD && position->operands[1]->axes & og_axis_bit(axis);
        if (position->operands[1 - side]->axes & og_axis_bit(axis))
            return false;
        position = position->operands[side];
    }
    return position->kind == IR_INDEX && position->list.count == 1 &&
           position->list.axes[0] == axis;
}

// The planner applies a constant position, unless other reads could share a vector with this one.
static bool is_pick(const struct locator *o, const struct ir_value *position, int axis) {
    return position->kind == IR_CONSTANT && o->tensor->order.count && extent_of(o, axis) > 0 &&
           position->bits < (uint64_t)extent_of(o, axis) && o->tensor->order.axes[0] != axis &&
           !(o->l->schedule->spanned & og_axis_bit(axis));
}

static void place_at(struct locator *o, const struct ir_value *position, int axis) {
    const struct site *site = o->site;
    og_axis_set bit = og_axis_bit(axis), free = position->axes & ~site->bound;
    o->moves[axis] = o->positions[axis] = need(o->l, position, site);
    if (free & bit && !o->tensor->keyed && is_shift(position, axis)) {
        struct site start = *site;
        bind(&start, axis, integer_node(o->body, tile_offset(&o->body->nest, site->tile, bit)));
        o->moves[axis] = need(o->l, position, &start);
        o->shifted |= bit;
        free &= o->body->nest.anchored ? ~bit : free;
    } else {
        o->indexed |= bit;
    }
    o->scattered |= free & o->body->nest.vector_axes ? bit : 0;
}

// An item's first position is inside its extent.
static void clamp_tile(struct locator *o, int axis) {
    struct body *body = o->body;
    struct ir_axis_list list = ir_one_axis(axis);
    struct node *last =
        index_node(body, OG_SUB, size_node(o->l, og_axis_bit(axis)), integer_node(body, 1));
    struct node *left =
        index_node(body, OG_SUB, last, position_node(o->l, &list, &(struct site){0}));
    o->moves[axis] = index_node(body, OG_MIN, left, o->moves[axis]);
    o->positions[axis] = NULL;
}

static void place_naturally(struct locator *o, int axis) {
    int offset = tile_offset(&o->body->nest, o->site->tile, og_axis_bit(axis));
    if (o->site->bound & og_axis_bit(axis)) {
        o->moves[axis] = o->positions[axis] = o->site->positions[axis];
        o->indexed |= og_axis_bit(axis);
    } else if (offset) {
        struct ir_axis_list list = ir_one_axis(axis);
        o->positions[axis] = position_node(o->l, &list, o->site);
        o->moves[axis] = integer_node(o->body, offset);
        if (o->body->nest.clamps && !o->tensor->operand.written)
            clamp_tile(o, axis);
    }
}

static void find_own_operand(struct locator *o) {
    struct og_pick picks[OG_MAX_AXES];
    struct og_operand operand = o->tensor->operand;
    operand.picks = picks;
    operand.axes = o->tensor->axes;
    OG_EACH_BIT (axis, o->tensor->axes & (og_axis_bit(OG_MAX_AXES) - 1)) {
        const struct ir_value *position = o->tensor->positions[axis];
        if (position && !o->tensor->keyed && is_pick(o, position, axis)) {
            picks[operand.pick_count++] = (struct og_pick){axis, (int64_t)position->bits};
            operand.axes &= ~og_axis_bit(axis);
        } else if (position) {
            place_at(o, position, axis);
        } else {
            place_naturally(o, axis);
        }
    }
    o->indexed |= o->tensor->keyed & og_axis_bit(OG_PARTS_AXIS);
    operand.axes &= ~o->indexed;
    operand.varies &= ~(o->site->bound & o->l->kernel->axes);
    o->location.operand = find_operand(o->body, operand, o->tensor->span);
    o->body->kernel->operands.items[o->location.operand].indexed |= o->indexed;
    o->body->kernel->shifted |= o->shifted ? og_operand_bit(o->location.operand) : 0;
}

// ---- Vectors

static bool is_constant_inside(const struct locator *o, int axis) {
    const struct node *position = o->positions[axis];
    return position->kind == NODE_CONSTANT && extent_of(o, axis) > 0 &&
           position->bits < (uint64_t)extent_of(o, axis);
}

// Takes the tensor's last `count` axes, whose positions are constants, as dense.
static void take_constants(struct locator *o, int count) {
    for (int at = 0; at < count; at++) {
        int axis = (unsigned char)o->tensor->order.axes[at];
        o->element += (int64_t)o->positions[axis]->bits * o->dense_stride;
        o->dense_stride *= extent_of(o, axis);
        o->access.dense |= og_axis_bit(axis);
        o->positions[axis] = o->moves[axis] = NULL;
    }
}

// Takes one more, along which `move` goes from `start`. Its extent is a multiple of `grain`
// positions, so that many at an aligned place are all inside or all outside.
static void take_run(struct locator *o, int axis, struct node *start, struct affine move,
                     int64_t grain) {
    int64_t first = round_down(move.constant, grain);
    struct node *position = index_node(o->body, OG_ADD, start, integer_node(o->body, first));
    if (move.base)
        position = index_node(o->body, OG_ADD, position, move.base);
    o->element += move.constant * o->dense_stride;
    o->dense_move = move.base;
    o->moves[axis] = NULL;
    o->positions[axis] = move.base || first ? position : NULL;
    if (!move.base || grain <= (int64_t)1 << move.base->zeros)
        return;
    o->location.position = position;
    o->location.extent = size_node(o->l, og_axis_bit(axis));
    o->positions[axis] = NULL;
}

// The short indexed axes that lie between one element of the vector and the next, or OG_NONE if
// their positions are not constants.
static int count_interleaved(const struct locator *o, og_axis_set moving) {
    const struct ir_axis_list *order = &o->tensor->order;
    og_axis_set axes = 0;
    int count = 0;
    while (count < order->count && o->indexed & og_axis_bit(order->axes[count]))
        axes |= og_axis_bit(order->axes[count++]);
    int64_t size = fixed_size(o->l->schedule, axes);
    if (count == order->count || !(moving & og_axis_bit(order->axes[count])) || size <= 0 ||
        size > MOST_INTERLEAVED)
        return 0;
    OG_EACH_BIT (axis, axes)
        if (!is_constant_inside(o, axis) || axes & o->tensor->keyed)
            return OG_NONE;
    return count;
}

// False if the elements must be gathered one by one.
static bool follow_vector(struct locator *o, og_axis_set moving) {
    int vector = o->body->nest.vector, count = count_interleaved(o, moving);
    int axis = __builtin_ctz(moving);
    bool is_shifted = o->shifted & moving && !o->scattered; // the vector is anchored, then
    struct affine move = is_shifted ? split_constant(o->moves[axis]) : (struct affine){0};
    if (o->scattered || count == OG_NONE || move.constant != (int16_t)move.constant ||
        ((count || o->body->nest.pairs_bytes) && move.base && 1 << move.base->zeros < vector))
        return false;
    take_constants(o, count);
    o->access.along_vector = true;
    o->access.width = o->dense_stride == 1 && !(o->size == 1 && o->body->nest.pairs_bytes)
                          ? vector
                          : (int)least(lowest_bit(vector * o->dense_stride), widest(o));
    move.constant += o->site->lane;
    if (is_shifted) {
        struct ir_axis_list list = ir_one_axis(axis);
        take_run(o, axis, position_node(o->l, &list, &(struct site){0}), move, vector);
    } else {
        o->element += move.constant * o->dense_stride;
    }
    return true;
}

// How far a position moves from one element of the vector to the next; 0 if that is no constant.
static int64_t pace_of(const struct locator *o, int axis) {
    if (!o->body->nest.anchored || !(o->scattered & og_axis_bit(axis)))
        return 0;
    struct site site = *o->site;
    struct node *at[2];
    for (site.lane = 0; site.lane < 2; site.lane++)
        at[site.lane] = need(o->l, o->tensor->positions[axis], &site);
    if (o->l->is_waiting || split_constant(at[0]).base != split_constant(at[1]).base)
        return 0;
    int64_t pace = split_constant(at[1]).constant - split_constant(at[0]).constant;
    pace = pace < 0 ? -pace : pace;
    return pace <= MOST_PACE ? pace : 0;
}

// Along an axis whose position runs with the vector or with a loop.
static bool follow_run(struct locator *o, int count, int64_t stride) {
    int axis = (unsigned char)o->tensor->order.axes[count];
    struct affine move = split_constant(o->positions[axis]);
    int64_t pace = pace_of(o, axis), most = widest(o);
    bool is_looped = move.base && move.base->loops && !o->body->nest.loops_singly;
    if (!move.base || (!pace && (!is_looped || o->scattered & og_axis_bit(axis))))
        return false;
    most = pace ? least(most, lowest_bit(pace * stride * o->body->nest.vector)) : most;
    if (extent_of(o, axis) > 0)
        most = least(most, lowest_bit(extent_of(o, axis) * stride));
    int64_t width = least(most, lowest_bit(stride) << move.base->zeros);
    width = pace == 1 && stride == 1 ? most : width;
    if (width <= lowest_bit(stride))
        return false;
    take_constants(o, count);
    take_run(o, axis, integer_node(o->body, 0), move, width / lowest_bit(stride));
    o->access.dense |= og_axis_bit(axis);
    o->access.width = (int)width;
    return true;
}

static void follow_indexed(struct locator *o) {
    const struct ir_axis_list *order = &o->tensor->order;
    int64_t stride = 1, most = widest(o);
    int count = 0, taken = 0;
    for (; count < order->count && lowest_bit(stride) < most && stride < INT16_MAX; count++) {
        int axis = (unsigned char)order->axes[count];
        if (!(o->indexed & og_axis_bit(axis)) || extent_of(o, axis) > INT16_MAX)
            break;
        if (!is_constant_inside(o, axis)) {
            if (follow_run(o, count, stride))
                return;
            break;
        }
        stride *= extent_of(o, axis);
        taken = extent_of(o, axis) % 2 ? taken : count + 1;
    }
    take_constants(o, taken);
    o->access.width = (int)least(lowest_bit(o->dense_stride), most);
}

// ---- Addresses

static void add_product(struct locator *o, struct node *position, struct node *stride) {
    struct body *body = o->body;
    if (position->kind == NODE_CONSTANT && !position->bits)
        return;
    if (!o->location.address)
        o->location.address =
            intern(body, (struct node){NODE_ORIGIN, OPGEN_U64, .index = o->location.operand});
    // A position that passes its guard is within a counted extent, so 32 bits are all of it.
    position = body->nest.general ? as_type(body, OPGEN_I64, position)
                                  : cast_node(body, OPGEN_I32, position);
    struct node *inputs[] = {o->location.address, position, as_type(body, position->type, stride)};
    o->location.address =
        intern(body, (struct node){NODE_OFFSET, OPGEN_U64, .input_count = 3, .inputs = inputs});
}

static void add_axis(struct locator *o, int axis) {
    struct body *body = o->body;
    og_axis_set bit = og_axis_bit(axis);
    if (o->moves[axis] && (o->moves[axis]->kind != NODE_CONSTANT || o->moves[axis]->bits)) {
        struct og_uniform stride = {OG_UNIFORM_STRIDE, o->location.operand, bit};
        body->kernel->operands.items[o->location.operand].indexed |= bit;
        add_product(o, o->moves[axis],
                    uniform_node(body, stride, body->nest.general ? OPGEN_I64 : OPGEN_I32));
    }
    if (!o->positions[axis] || (o->shifted & bit && o->moves[axis] &&
                                o->moves[axis]->kind == NODE_CONSTANT && !o->moves[axis]->bits))
        return;
    struct node *inside = inside_node(body, o->positions[axis], size_node(o->l, bit));
    o->location.guard =
        o->location.guard ? index_node(body, OG_AND, o->location.guard, inside) : inside;
}

// What does not depend on a loop comes first, so that it can rise out.
static void add_axes(struct locator *o) {
    for (int looped = 0; looped < 2; looped++)
        OG_EACH_BIT (axis, o->tensor->axes & (og_axis_bit(OG_MAX_AXES) - 1))
            if (looped == (o->positions[axis] && o->positions[axis]->loops))
                add_axis(o, axis);
    if (o->dense_move)
        add_product(o, o->dense_move, integer_node(o->body, o->dense_stride * o->size));
    const struct node *guard = o->location.guard;
    if (guard && guard->kind == NODE_CONSTANT && guard->bits)
        o->location.guard = NULL;
    if (!o->body->nest.general)
        o->body->counted |= o->indexed | o->shifted;
}

static bool is_looped(const struct locator *o) {
    OG_EACH_BIT (axis, o->indexed)
        if (o->positions[axis]->loops)
            return true;
    return false;
}

// Whether a thread's loop runs along the axis that the tensor declares last.
static bool ends_in_loop(const struct locator *o) {
    if (!o->tensor->order.count)
        return false;
    int last = (unsigned char)o->tensor->order.axes[0];
    return o->indexed & o->site->bound & og_axis_bit(last) &&
           o->positions[last]->loops & og_axis_bit(last);
}

static struct location locate(struct lowering *l, const struct tensor *tensor,
                              const struct site *site, int *place) {
    struct body *body = l->body;
    struct locator o = {l,
                        body,
                        tensor,
                        site,
                        og_type_size(tensor->operand.type),
                        .dense_stride = 1,
                        .access.width = 1};
    find_own_operand(&o);
    if (l->is_waiting)
        return o.location;
    int operand = o.location.operand;
    og_axis_set moving = lanes_of(l, operand, site) > 1
                             ? l->kernel->operands.items[operand].axes & body->nest.vector_axes
                             : 0;
    bool lies_otherwise = !moving || ends_in_loop(&o);
    if (moving && (lies_otherwise || !follow_vector(&o, moving)))
        add_product(&o, integer_node(body, site->lane),
                    intern(body, (struct node){NODE_STEP, OPGEN_I32, .index = operand}));
    if (lies_otherwise && body->nest.wide && !tensor->keyed &&
        (changes_within_row(body, operand) || is_looped(&o)))
        follow_indexed(&o);
    if (l->is_waiting)
        return o.location;
    add_axes(&o);
    struct og_access *access = &body->accesses[operand];
    // A vector's elements are as far apart as its own dense axes make them, and no further.
    body->is_at_odds |= (access->along_vector && o.access.dense & ~access->dense) ||
                        (o.access.along_vector && access->dense & ~o.access.dense);
    access->width = o.access.width > access->width ? o.access.width : access->width;
    access->dense |= o.access.dense;
    access->along_vector |= o.access.along_vector;
    int64_t first = round_down(o.element, o.access.width);
    o.location.width = o.access.width;
    o.location.offset = (int)(first * o.size);
    *place = (int)(o.element - first);
    return o.location;
}

// ---- Loads and stores

static struct tensor tensor_of(const struct lowering *l, enum og_source source, int index,
                               const struct ir_value *value, og_axis_set axes) {
    struct tensor tensor = {
        {source, index, value->type, .varies = axes}, axes, .span = value->span};
    if (source == OG_FROM_PARAM) {
        const struct og_param *param = &l->schedule->signature->params[index];
        tensor.operand.type = param->type;
        tensor.axes = param->axes;
        tensor.order = declared_order(param);
    }
    return tensor;
}

struct location locate_store(struct lowering *l, const struct sink *sink, const struct site *site,
                             int *place) {
    struct tensor tensor = tensor_of(l, sink->source, sink->index, sink->value, sink->axes);
    tensor.operand.written = true;
    const struct ir_value *scatter = sink->scatter;
    if (scatter) {
        tensor.axes = scatter->axes;
        tensor.keyed = ir_axis_set(&scatter->into) | (scatter->axes & og_axis_bit(OG_PARTS_AXIS));
        for (int i = 0; i < scatter->into.count; i++)
            tensor.positions[scatter->into.axes[i]] = scatter->operands[i];
    }
    l->is_waiting = false;
    return locate(l, &tensor, site, place);
}

static struct node *element_of(struct body *body, struct node load, int place, opgen_type type) {
    struct node *vector = intern(body, load);
    return intern(body, (struct node){NODE_ELEMENT, type, .index = place, .input_count = 1,
                                      .inputs = &vector});
}

static struct node *named_positions_are_inside(struct lowering *l, const struct ir_value *load,
                                               const struct site *site) {
    struct node *inside = constant_node(l->body, OPGEN_BOOL, 1);
    for (int i = 0; i < load->operand_count; i++) {
        struct node *position = need(l, load->operands[i], site);
        if (position)
            inside = index_node(
                l->body, OG_AND, inside,
                inside_node(l->body, position, size_node(l, og_axis_bit(load->list.axes[i]))));
    }
    return inside;
}

struct node *filled_element(struct body *body, const struct node *element,
                            const struct node *fill) {
    const struct node *load = element->inputs[0];
    const struct og_operand *operand = &body->kernel->operands.items[load->index];
    uint64_t bits = og_bits_convert(fill->type, operand->type, fill->bits);
    if (may_be_absent(body->schedule, body->kernel, load->index) ||
        og_bits_convert(operand->type, fill->type, bits) != fill->bits)
        return NULL;
    return element_of(body,
                      (struct node){NODE_LOAD, .is_peeled = load->is_peeled, .index = load->index,
                                    .width = load->width, .bits = load->bits, .fill = bits,
                                    .input_count = LOAD_INPUTS, .inputs = load->inputs},
                      element->index, element->type);
}

// Outside a loop, neighbouring results may share the load. A condition that waits for another load
// would hold this one up.
struct node *masked_element(struct body *body, const struct node *element, struct node *condition) {
    const struct node *load = element->kind == NODE_ELEMENT ? element->inputs[0] : NULL;
    if (!load || !load->loops || !load->inputs[LOAD_GUARD] || load->fill ||
        body->accesses[load->index].dense || load->inputs[LOAD_POSITION] ||
        condition->follows_load || condition->loops & ~load->loops ||
        condition->level > load->level)
        return NULL;
    struct node *inputs[LOAD_INPUTS] = {
        load->inputs[LOAD_ADDRESS], index_node(body, OG_AND, load->inputs[LOAD_GUARD], condition)};
    return element_of(body,
                      (struct node){NODE_LOAD, .is_peeled = load->is_peeled, .index = load->index,
                                    .width = load->width, .bits = load->bits,
                                    .input_count = LOAD_INPUTS, .inputs = inputs},
                      element->index, element->type);
}

// A tensor that is left out reads as its default, but outside its axes as 0.
struct node *lower_load(struct lowering *l, const struct ir_value *value, const struct site *site) {
    struct body *body = l->body;
    bool is_param = value->kind == IR_LOAD;
    const struct ir_value *stored = value->kind == IR_GATHER ? ir_gathered(value) : value;
    int index = is_param || value->kind == IR_ARGUMENT ? value->param
                                                       : l->schedule->temporary_of[stored->id];
    struct tensor tensor =
        tensor_of(l, is_param ? OG_FROM_PARAM : OG_FROM_TEMPORARY, index, value, value->axes);
    if (!is_param)
        tensor.axes = stored->axes;
    for (int i = 0; i < ir_position_count(value); i++)
        tensor.positions[value->list.axes[i]] = value->operands[i];
    int place = 0;
    struct location at = locate(l, &tensor, site, &place);
    struct node *inside = is_param ? named_positions_are_inside(l, value, site) : NULL;
    if (l->is_waiting)
        return NULL;
    struct node *inputs[LOAD_INPUTS] = {at.address, at.guard, at.position, at.extent};
    uint64_t fill = is_param ? l->schedule->signature->params[index].default_bits : 0;
    struct node *element =
        element_of(body,
                   (struct node){NODE_LOAD, .is_peeled = site->is_peeled, .index = at.operand,
                                 .width = at.width, .bits = (uint64_t)at.offset, .fill = fill,
                                 .input_count = LOAD_INPUTS, .inputs = inputs},
                   place, value->type);
    element->inside = inside;
    struct node *choice[] = {inside, element, constant_node(body, element->type, 0)};
    return fill ? apply_node(body, OG_SELECT, element->type, choice, false) : element;
}
