// Gives an item several neighbouring results, where they share enough work. Each tile is lowered,
// and the nodes that are left show what it saves.
#include "schedule/lister.h"

#include "ir/graph.h"

enum {
    MOST_TILING = 8,
    MOST_TILED_ROWS = 4,
    MOST_TILED_WORK = 1600, // in nodes
    MOST_TILED_RESULTS = 32,
    // Weights of a node, and of each loop that it is in.
    LOAD_WEIGHT = 3,
    MATH_WEIGHT = 10,
    POSITION_WEIGHT = 6,
    LOOP_WEIGHT = 4,
    ITEM_WEIGHT = 40, // to find an item, which a map's chunk shares unless it has loops
};

#define TILE_SAVING 0.07 // the share of the work that each doubling of a tile must save
// Where room is scarce, the most work for which a rival is listed, against the best tile's.
#define RIVAL_WORK 1.25

// Where each lane has a run of its own, a warp's load takes the L1 cache longer the wider it is.
static double load_weight(const struct body *body, const struct node *load) {
    const struct og_access *access = &body->accesses[load->index];
    int words = load->width * og_operand_size(&body->kernel->operands.items[load->index]) / 4;
    bool has_own_run =
        body->nest.vector == 1 && body->reducers.count && !load->loops && access->dense;
    return LOAD_WEIGHT * (has_own_run && words ? words : 1);
}

static int live_nodes(const struct body *body) {
    int count = 0;
    for (int id = 0; id < body->nodes.count; id++)
        count += body->nodes.items[id]->is_live;
    return count;
}

double work_in(const struct body *body) {
    double work = has_loops(body) || body->reducers.count ? ITEM_WEIGHT : 0;
    for (int id = 0; id < body->nodes.count; id++) {
        const struct node *node = body->nodes.items[id];
        double weight = node->kind == NODE_LOAD ? load_weight(body, node)
                        : node->kind == NODE_FOLD
                            ? node->fold->terms.groups * node->fold->terms.size *
                                  (ir_gives_position(node->fold->kind) ? POSITION_WEIGHT : 1)
                        : node->kind == NODE_QUOTIENT || node->op == OG_DIV ||
                                (int)node->op >= OG_FIRST_MATH_OPERATOR
                            ? MATH_WEIGHT
                            : 1;
        OG_EACH_BIT (axis, node->loops | (node->fold ? node->fold->loops.axes : 0))
            weight *= LOOP_WEIGHT;
        work += node->is_live && (node->level == PER_ELEMENT || node->loops) ? weight : 0;
    }
    return work;
}

// A row's vector gives one result, unless each element has a loop.
static int most_tiling(const struct lister *l, const struct nest *nest) {
    if (l->kernel->reductions.count && !l->has_loops)
        return MOST_TILED_ROWS;
    int most = MOST_TILED_RESULTS / (nest->vector * l->item);
    return most < MOST_TILING ? most : MOST_TILING;
}

// The body with twice the tile along one of its axes, if that is worth its size.
static struct body *double_tile(struct lister *l, const struct body *body, og_axis_set axis) {
    struct nest nest = body->nest;
    if (tile_side(&nest, axis) >= most_tiling(l, &nest))
        return NULL;
    nest.tiling *= 2;
    nest.second_bits += (nest.tiled_axes & (axis - 1)) != 0;
    struct body *trial = try_nest(l, nest);
    return trial && live_nodes(trial) <= MOST_TILED_WORK &&
                   work_in(trial) <= 2 * (1 - TILE_SAVING) * work_in(body)
               ? trial
               : NULL;
}

struct body *grow_tile(struct lister *l, struct body *body) {
    for (struct body *best = body; best;) {
        body = best;
        best = NULL;
        OG_EACH_BIT (axis, body->nest.tiled_axes) {
            struct body *trial = double_tile(l, body, og_axis_bit(axis));
            if (trial && (!best || work_in(trial) < work_in(best)))
                best = trial;
        }
    }
    return body;
}

// A thread takes a few positions along the axis whose neighbours share the most work. Of axes that
// do about as well the last is best, since a batch comes first and may be 1.
struct tiles find_tiles(struct lister *l, const struct body *body, og_axis_set candidates) {
    struct nest nest = body->nest;
    struct tiles tiles = {0};
    bool is_scarce = l->moving || l->kernel->has_siblings;
    nest.tiling = 2;
    nest.peels = false;
    OG_EACH_BIT (axis, candidates & ~nest.vector_axes & (og_axis_bit(OG_MAX_AXES) - 1)) {
        nest.tiled_axes = og_axis_bit(axis);
        nest.clamps = !(l->moving & nest.tiled_axes);
        struct body *trial = try_nest(l, nest);
        if (!trial || work_in(trial) >= 2 * (1 - TILE_SAVING) * work_in(body))
            continue;
        if (!tiles.best || work_in(trial) < 1.03 * work_in(tiles.best))
            tiles = (struct tiles){trial, tiles.best};
        else if (!is_scarce && (!tiles.rival || work_in(trial) < work_in(tiles.rival)))
            tiles.rival = trial;
    }
    if (is_scarce && tiles.rival && work_in(tiles.rival) >= RIVAL_WORK * work_in(tiles.best))
        tiles.rival = NULL;
    return tiles;
}

struct body *cross_tiles(struct lister *l, struct tiles tiles) {
    if (!tiles.rival || l->moving)
        return NULL;
    struct nest nest = tiles.best->nest;
    nest.tiled_axes |= tiles.rival->nest.tiled_axes;
    nest.tiling = 4;
    nest.second_bits = 1;
    struct body *body = try_nest(l, nest);
    return body && live_nodes(body) <= MOST_TILED_WORK ? body : NULL;
}
