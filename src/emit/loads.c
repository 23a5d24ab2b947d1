// Loads a body's vectors, with their fallbacks for operands that do not lie as vectors.
#include "emit/emitter.h"

// The loads of items [first, end).
struct items {
    int first, end;
};

static const struct og_access *access_of(const struct emitter *e, const struct node *load) {
    return &e->variant->accesses[load->index];
}

static struct location location_of(const struct node *load) {
    return (struct location){load->index,
                             load->width,
                             (int)load->bits,
                             load->inputs[LOAD_ADDRESS],
                             load->inputs[LOAD_GUARD],
                             load->inputs[LOAD_POSITION],
                             load->inputs[LOAD_EXTENT]};
}

static bool has_fallback(const struct emitter *e, const struct node *load) {
    return load->width > 1 && access_of(e, load)->fallback != OG_NO_FALLBACK;
}

static struct m_vector new_vector(struct emitter *e, const struct node *load, int count) {
    return m_vector_variable(e->k, e->kernel.operands[load->index].type, count, load->fill);
}

// The smallest aligned part of a vector that has all the elements that are read.
static struct slot new_slot(struct emitter *e, const struct node *load) {
    int count = load->width, first = 0;
    if (!has_fallback(e, load) && access_of(e, load)->residence == OG_DIRECT) {
        first = __builtin_ctz(load->used);
        for (count = 1; load->used >> (first & -count) >> count;)
            count *= 2;
    }
    struct m_vector *vector = ARENA_NEW(e->arena, struct m_vector);
    *vector = new_vector(e, load, count);
    return (struct slot){m_true(), vector, first & -count, NULL};
}

void clear_vectors(struct emitter *e, struct node_list loads, int first, int count) {
    for (int i = 0; i < loads.of.count; i++)
        for (int u = first; u < first + count; u++) {
            const struct node *load = loads.of.items[i];
            for (int input = 0; input < LOAD_INPUTS; input++)
                if (load->inputs[input])
                    value_of(e, load->inputs[input], u);
            set_slot(e, load, u, new_slot(e, load));
        }
}

// Single elements share their sectors with other accesses, and a broadcast operand is needed again.
// An input that is read only once is faster without the hint.
struct m_address vector_address(struct emitter *e, struct location location, enum level level,
                                int u) {
    const struct og_operand *operand = &e->kernel.operands[location.operand];
    struct m_address address = {M_GLOBAL, .base = e->tile.bases[location.operand]};
    if (location.address)
        address.base = value_of(e, location.address, u);
    else if (level == PER_ELEMENT && e->form.elements & og_operand_bit(location.operand))
        address = aligned_address(e, &e->tile, location.operand, u);
    address.offset = location.offset;
    if (location.width > 1 && operand->axes == e->kernel.axes &&
        (operand->written || e->form.crosswise ||
         e->form.resident & og_operand_bit(location.operand)))
        address.cache = e->last_use;
    return address;
}

static m_value guard_of(struct emitter *e, const struct node *load, int u) {
    const struct node *own = load->inputs[LOAD_GUARD];
    m_value guard = guard_at(e, load->level, u);
    return own ? m_and(e->k, guard, value_of(e, own, u)) : guard;
}

static void load_aligned(struct emitter *e, const struct node *load, int u, m_value guard) {
    const struct slot *slot = slot_of(e, load, u);
    struct m_address address = vector_address(e, location_of(load), load->level, u);
    address.offset += slot->first * og_operand_size(&e->kernel.operands[load->index]);
    m_load_vector(e->k, slot->vector, address, m_and(e->k, guard_of(e, load, u), guard));
}

// The slow way comes first and the fast one unbranched, so that nothing waits for it before its
// use.
static void load_misaligned(struct emitter *e, const struct node *load, int u, m_value present) {
    struct m_kernel *k = e->k;
    const struct slot *slot = slot_of(e, load, u);
    m_value start = value_of(e, load->inputs[LOAD_POSITION], u);
    m_value extent = value_of(e, load->inputs[LOAD_EXTENT], u);
    opgen_type type = start.type == OPGEN_I32 && extent.type == OPGEN_I32 ? OPGEN_U32 : OPGEN_U64;
    start = m_cast(k, type, start);
    extent = m_cast(k, type, extent);
    m_value aligned =
        is_zero(k, m_and(k, m_cast(k, OPGEN_U32, start), m_u32((uint32_t)load->width - 1)));
    m_label done = m_new_label(k, "aligned");
    m_jump(k, done, aligned);
    int zone = count_nothing(e);
    struct m_vector singles[MAX_VECTOR];
    m_value guard = m_and(k, guard_of(e, load, u), present);
    for (int i = 0; i < slot->vector->count; i++) {
        int place = slot->first + i;
        struct m_address address = vector_address(e, location_of(load), load->level, u);
        address.offset += place * og_operand_size(&e->kernel.operands[load->index]);
        m_value inside = m_lt(k, m_add(k, start, m_bits(type, (uint64_t)place)), extent);
        singles[i] = new_vector(e, load, 1);
        m_load_vector(k, &singles[i], address, m_and(k, guard, inside));
    }
    m_vector_join(k, slot->vector, singles);
    m_enter_zone(k, zone);
    m_place(k, done);
    load_aligned(e, load, u, m_and(k, m_and(k, aligned, m_lt(k, start, extent)), present));
}

static void load_whole(struct emitter *e, const struct node *load, struct items items,
                       m_value guard) {
    for (int u = items.first; u < items.end; u++)
        (load->inputs[LOAD_POSITION] ? load_misaligned : load_aligned)(e, load, u, guard);
}

// ---- Fallbacks

static struct m_address first_element(struct emitter *e, const struct node *load, int u) {
    if (!load->inputs[LOAD_ADDRESS])
        return exact_address(e, &e->tile, load->index, u);
    return (struct m_address){M_GLOBAL, .base = value_of(e, load->inputs[LOAD_ADDRESS], u)};
}

static void load_repeated(struct emitter *e, const struct node *load, struct items items) {
    struct m_kernel *k = e->k;
    for (int u = items.first; u < items.end; u++) {
        struct m_vector single = new_vector(e, load, 1);
        struct m_address address = load->inputs[LOAD_ADDRESS]
                                       ? first_element(e, load, u)
                                       : rough_address(e, &e->tile, load->index, u);
        m_load_vector(k, &single, address, guard_of(e, load, u));
        m_vector_fill(k, slot_of(e, load, u)->vector, &single);
    }
}

// An item that the thread lacks reads its first again, which spares the loads their guards. A load
// with a guard of its own must leave its vector as it is, and so branches.
static void load_strided(struct emitter *e, const struct node *load, struct items items) {
    struct m_kernel *k = e->k;
    bool is_guarded = load->inputs[LOAD_GUARD];
    m_value step = SLOT(e, load->index, step, OPGEN_I32);
    for (int first = items.first; first < items.end; first = is_guarded ? first + 1 : items.end) {
        m_label done = m_new_label(k, "gathered");
        m_jump_unless(k, done, guard_of(e, load, first));
        struct m_address start = first_element(e, load, first);
        for (int u = first; u < (is_guarded ? first + 1 : items.end); u++) {
            struct m_address address = start;
            if (u > first)
                address.base =
                    m_select(k, e->chunk.valid[u], first_element(e, load, u).base, start.base);
            m_gather_vector(k, slot_of(e, load, u)->vector, address, step);
        }
        m_place(k, done);
    }
}

// A vector reaches into two runs at most, each of which repeats one element.
static void load_wrapped(struct emitter *e, const struct node *load, struct items items) {
    struct m_kernel *k = e->k;
    m_value spacing = SLOT(e, load->index, spacing, OPGEN_I32),
            width = m_u32((uint32_t)load->width);
    for (int u = items.first; u < items.end; u++) {
        struct division place = DIVIDE(e, m_mul(k, e->chunk.indices[u], width), wrap);
        m_value left = m_sub(k, TILING(e, wrap), place.remainder), guard = guard_of(e, load, u);
        struct m_address address = {
            M_GLOBAL, .base = m_mad(k, spacing, place.quotient, e->tile.bases[load->index])};
        struct m_vector first = new_vector(e, load, 1), second = new_vector(e, load, 1);
        m_load_vector(k, &first, address, guard);
        address.base = m_mad(k, spacing, m_u32(1), address.base);
        m_load_vector(k, &second, address, m_and(k, guard, m_lt(k, left, width)));
        struct m_vector singles[MAX_VECTOR] = {first};
        for (int v = 1; v < load->width; v++) {
            singles[v] = first;
            singles[v].words[0] =
                m_select(k, m_lt(k, m_u32((uint32_t)v), left), first.words[0], second.words[0]);
        }
        m_vector_join(k, slot_of(e, load, u)->vector, singles);
    }
}

m_value are_whole(struct emitter *e, og_operand_set operands) {
    struct m_kernel *k = e->k;
    m_value fallen = m_u32(0);
    for (int at = parameter_offset(e, OG_PARAMETER_fallen_back); operands; at += 4, operands >>= 32)
        fallen = m_or(k, fallen,
                      m_and(k, m_param(k, OPGEN_U32, at, M_ALWAYS), m_u32((uint32_t)operands)));
    return is_zero(k, fallen);
}

// The whole vectors come last and unbranched, so that nothing waits for them before their use.
static void load_adaptable(struct emitter *e, const struct node *load, struct items items) {
    struct m_kernel *k = e->k;
    const struct og_access *access = access_of(e, load);
    m_value whole = are_whole(e, og_operand_bit(load->index));
    m_label done = m_new_label(k, "whole"), strided = m_new_label(k, "strided");
    m_label wrapped = access->fallback == OG_WRAPPED ? m_new_label(k, "wraps") : done;
    m_jump_unless(k, done, m_and(k, m_unary(k, OG_NOT, whole), operand_present(e, load->index)));
    if (access->fallback == OG_WRAPPED)
        m_jump_unless(k, wrapped, is_zero(k, SLOT(e, load->index, spacing, OPGEN_I32)));
    if (access->residence == OG_DIRECT) {
        if (access->fallback >= OG_STRIDED)
            m_jump_unless(k, strided, is_zero(k, SLOT(e, load->index, step, OPGEN_U64)));
        load_repeated(e, load, items);
        if (access->fallback >= OG_STRIDED)
            m_jump(k, done, M_ALWAYS);
    }
    m_place(k, strided);
    int zone = count_nothing(e); // the planner adds it where it runs
    if (access->fallback >= OG_STRIDED)
        load_strided(e, load, items);
    if (access->fallback == OG_WRAPPED) {
        m_jump(k, done, M_ALWAYS);
        m_place(k, wrapped);
        load_wrapped(e, load, items);
    }
    m_enter_zone(k, zone);
    m_place(k, done);
    load_whole(e, load, items, whole);
}

// A load waits for any other that may be filling its registers, and ptxas tracks many loads with
// one counter. So operands that are taken in turn may each wait for the memory to answer the one
// before. If all are whole, their loads set out together instead.
static void load_peers(struct emitter *e, struct node_list peers, struct items items) {
    struct m_kernel *k = e->k;
    m_label together = m_new_label(k, "together"), done = m_new_label(k, "taken");
    og_operand_set operands = 0;
    for (int i = 0; i < peers.of.count; i++)
        operands |= og_operand_bit(peers.of.items[i]->index);
    m_jump(k, together, are_whole(e, operands));
    for (int i = 0; i < peers.of.count; i++)
        load_adaptable(e, peers.of.items[i], items);
    int zone = count_nothing(e); // only one of the two ways runs
    m_jump(k, done, M_ALWAYS);
    m_place(k, together);
    for (int i = 0; i < peers.of.count; i++)
        load_whole(e, peers.of.items[i], items, M_ALWAYS);
    m_place(k, done);
    m_enter_zone(k, zone);
}

// Those with a fallback, if they are several, and none is broadcast against another, which would
// often repeat it.
static struct node_list find_peers(struct emitter *e, struct node_list loads) {
    struct node_list peers = {0};
    for (int i = 0; i < loads.of.count; i++) {
        const struct node *load = loads.of.items[i];
        if (!has_fallback(e, load))
            continue;
        add_node(e, &peers, load);
        if (e->kernel.operands[load->index].axes !=
            e->kernel.operands[peers.of.items[0]->index].axes)
            return (struct node_list){0};
    }
    return peers.of.count > 1 ? peers : (struct node_list){0};
}

void fill_vectors(struct emitter *e, struct node_list loads, int first, int count) {
    struct items items = {first, first + count};
    struct node_list peers = find_peers(e, loads);
    for (int i = 0; i < loads.of.count; i++) {
        const struct node *load = loads.of.items[i];
        if (!has_fallback(e, load))
            load_whole(e, load, items, operand_present(e, load->index));
        else if (!peers.of.count)
            load_adaptable(e, load, items);
    }
    if (peers.of.count)
        load_peers(e, peers, items);
}

// Plain loads set out together. The others follow one by one, each as soon as it has its address,
// which may come from another.
void load_vectors(struct emitter *e, struct node_list loads, int first, int count) {
    struct node_list together = {0};
    for (int i = 0; i < loads.of.count; i++) {
        const struct node *load = loads.of.items[i];
        if ((is_plain_load(load) || (has_fallback(e, load) && !load->follows_load)) &&
            !is_known(e, load, first))
            add_node(e, &together, load);
    }
    clear_vectors(e, together, first, count);
    fill_vectors(e, together, first, count);
    for (int i = 0; i < loads.of.count; i++) {
        struct node_list one = {{&loads.of.items[i], 1, 1}};
        if (is_known(e, loads.of.items[i], first))
            continue;
        clear_vectors(e, one, first, count);
        fill_vectors(e, one, first, count);
    }
}

// One vector serves the whole loop, so what follows from it is computed once.
void load_invariants(struct emitter *e) {
    struct m_kernel *k = e->k;
    for (int id = 0; id < e->body->nodes.count && e->form.invariant; id++) {
        const struct node *load = e->body->nodes.items[id];
        if (load->kind != NODE_LOAD || !load->is_live ||
            !(e->form.invariant & og_operand_bit(load->index)))
            continue;
        struct slot slot = new_slot(e, load);
        m_label done = m_new_label(k, "invariant");
        m_value has_items = m_ne(k, e->tile.limit, m_u32(0));
        m_jump_unless(k, done, m_and(k, has_items, operand_present(e, load->index)));
        m_gather_vector(k, slot.vector,
                        (struct m_address){M_GLOBAL, .base = e->tile.bases[load->index]},
                        SLOT(e, load->index, step, OPGEN_I32));
        m_place(k, done);
        for (int u = 0; u < e->form.unroll; u++)
            set_slot(e, load, u, slot);
    }
}
