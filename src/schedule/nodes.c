// Adds nodes to a body, each once, and the operands and uniforms that they read to its kernel.
#include "schedule/body.h"

#include <string.h>

static uint64_t hash_node(const struct node *node) {
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = (node->kind | node->op << 8 | (uint64_t)node->index << 16) * golden_ratio;
    hash = (hash ^ node->bits ^ node->bits >> 32) * golden_ratio;
    for (int i = 0; i < node->input_count; i++)
        hash = (hash + (uint64_t)(node->inputs[i] ? node->inputs[i]->id : -1)) * golden_ratio;
    return hash >> 32;
}

static bool folds_are_alike(const struct fold *a, const struct fold *b) {
    return a->owner == b->owner && a->kind == b->kind && a->definition == b->definition &&
           a->round == b->round && a->exclusive == b->exclusive &&
           a->terms.groups == b->terms.groups && a->terms.size == b->terms.size &&
           a->loops.axes == b->loops.axes;
}

static bool are_equal(const struct node *a, const struct node *b) {
    bool equal = a->kind == b->kind && a->type == b->type && a->op == b->op &&
                 a->target == b->target && a->coarse == b->coarse && a->is_peeled == b->is_peeled &&
                 a->index == b->index && a->width == b->width && a->bits == b->bits &&
                 a->fill == b->fill && a->input_count == b->input_count &&
                 (a->fold && b->fold ? folds_are_alike(a->fold, b->fold) : a->fold == b->fold);
    for (int i = 0; equal && i < a->input_count; i++)
        equal = a->inputs[i] == b->inputs[i];
    return equal;
}

static struct node **slot_of(const struct body *body, const struct node *node) {
    for (size_t at = hash_node(node);; at++) {
        struct node **slot = &body->table[at & (body->capacity - 1)];
        if (!*slot || are_equal(*slot, node))
            return slot;
    }
}

static void make_room(struct body *body) {
    if (2 * (size_t)body->nodes.count < body->capacity)
        return;
    body->capacity = body->capacity ? 4 * body->capacity : 512;
    body->table = ARENA_ARRAY(body->arena, struct node *, body->capacity);
    for (int id = 0; id < body->nodes.count; id++)
        *slot_of(body, body->nodes.items[id]) = body->nodes.items[id];
}

bool changes_within_row(const struct body *body, int operand) {
    return body->kernel->operands.items[operand].varies & body->kernel->axes & ~body->nest.kept;
}

static enum level own_level(const struct body *body, const struct node *node) {
    if (node->kind == NODE_COLUMN)
        return PER_COLUMN;
    if (node->kind == NODE_FOLD && node->fold->owner != A_THREAD)
        return PER_ELEMENT;
    if (node->kind != NODE_ORIGIN && node->kind != NODE_LOAD)
        return PER_KERNEL;
    if (node->kind == NODE_ORIGIN && !body->kernel->operands.items[node->index].axes)
        return PER_KERNEL;
    if (changes_within_row(body, node->index))
        return PER_ELEMENT;
    return body->kernel->operands.items[node->index].axes ? PER_ROW : PER_KERNEL;
}

static void inherit(const struct body *body, struct node *node) {
    node->level = own_level(body, node);
    for (int i = 0; i < node->input_count; i++) {
        const struct node *input = node->inputs[i];
        if (!input)
            continue;
        enum level level = input->level == PER_COLUMN ? PER_ELEMENT : input->level;
        node->level = level > node->level ? level : node->level;
        node->loops |= input->loops;
        node->follows_load |= input->follows_load || input->kind == NODE_LOAD;
        node->ready = input->ready > node->ready ? input->ready : node->ready;
        node->depth = input->depth > node->depth ? input->depth : node->depth;
        node->quotients = input->quotients > node->quotients ? input->quotients : node->quotients;
    }
    node->quotients += node->kind == NODE_QUOTIENT;
    if (node->kind == NODE_COUNTER)
        node->loops |= og_axis_bit(node->index);
    if (node->kind != NODE_FOLD)
        return;
    node->loops &= ~node->fold->loops.axes;
    node->depth++;
    if (node->fold->owner == A_KERNEL) {
        node->level = PER_ROW;
        node->ready = node->fold->round + 1;
        node->depth = 0;
    }
}

struct node *at_element(struct body *body, struct node *node) {
    if (!node || !body->nest.across_rows || node->level != PER_ROW)
        return node;
    return intern(body, (struct node){NODE_COLUMN, node->type, .index = body->lane,
                                      .input_count = 1, .inputs = &node});
}

struct node *intern(struct body *body, struct node node) {
    struct node *wrapped[LOAD_INPUTS];
    inherit(body, &node);
    if (body->nest.across_rows && node.level == PER_ELEMENT && node.kind != NODE_FOLD) {
        for (int i = 0; i < node.input_count; i++)
            wrapped[i] = at_element(body, node.inputs[i]);
        node.inputs = wrapped;
    }
    make_room(body);
    struct node **slot = slot_of(body, &node);
    if (*slot)
        return *slot;
    struct node *added = *slot = ARENA_NEW(body->arena, struct node);
    *added = node;
    added->id = body->nodes.count;
    added->inputs = ARENA_ARRAY(body->arena, struct node *, node.input_count);
    for (int i = 0; i < node.input_count; i++)
        added->inputs[i] = node.inputs[i];
    VECTOR_PUSH(body->arena, body->nodes, added);
    describe_integer(body, added);
    return added;
}

struct node *constant_node(struct body *body, opgen_type type, uint64_t bits) {
    return intern(body, (struct node){NODE_CONSTANT, type, .bits = bits & og_type_mask(type)});
}

struct node *uniform_node(struct body *body, struct og_uniform uniform, opgen_type type) {
    struct kernel *kernel = body->kernel;
    int at = 0;
    while (at < kernel->uniforms.count &&
           memcmp(&kernel->uniforms.items[at], &uniform, sizeof uniform) != 0)
        at++;
    if (at == kernel->uniforms.count)
        VECTOR_PUSH(body->schedule->arena, kernel->uniforms, uniform);
    return intern(body,
                  (struct node){NODE_UNIFORM, og_type_wide(type), .target = type, .index = at});
}

static bool operands_are_alike(const struct kernel *kernel, const struct og_operand *a,
                               const struct og_operand *b) {
    bool alike = a->source == b->source && a->index == b->index && a->written == b->written &&
                 a->axes == b->axes && !((a->varies ^ b->varies) & kernel->axes) &&
                 a->pick_count == b->pick_count;
    for (int i = 0; alike && i < a->pick_count; i++)
        alike =
            a->picks[i].axis == b->picks[i].axis && a->picks[i].position == b->picks[i].position;
    return alike;
}

int find_operand(struct body *body, struct og_operand operand, struct span span) {
    struct kernel *kernel = body->kernel;
    struct arena *arena = body->schedule->arena;
    for (int at = 0; at < kernel->operands.count; at++)
        if (operands_are_alike(kernel, &kernel->operands.items[at], &operand)) {
            kernel->operands.items[at].varies |= operand.varies;
            return at < OG_MAX_OPERANDS ? at : 0;
        }
    const struct og_pick *picks = operand.picks;
    operand.picks = ARENA_ARRAY(arena, struct og_pick, operand.pick_count);
    for (int i = 0; i < operand.pick_count; i++)
        operand.picks[i] = picks[i];
    VECTOR_PUSH(arena, kernel->operands, operand);
    VECTOR_PUSH(arena, kernel->operand_spans, span);
    // A kernel with too many is only counted, and then refused.
    return kernel->operands.count <= OG_MAX_OPERANDS ? kernel->operands.count - 1 : 0;
}

int state_fields(const struct fold *fold) {
    return fold->definition ? fold->terms.fields : 1;
}
