// Asks the L2 cache for what will be loaded later.
#include "emit/emitter.h"

// A warp's single elements lie in a sector or two of each segment, so a lane for each is enough.
static void prefetch_segments(struct emitter *e, const struct tile *tile, og_operand_set operands,
                              m_value has_any) {
    struct m_kernel *k = e->k;
    m_value segment = m_and(k, e->thread.id, m_u32((uint32_t)e->form.unroll - 1));
    m_value exists = m_and(k, has_any, m_lt(k, segment, e->chunk.segments));
    OG_EACH_BIT (i, operands) {
        struct m_address address = rough_address(e, tile, i, 0);
        address.base = m_mad(k, SLOT(e, i, spacing, OPGEN_I32), segment, address.base);
        m_prefetch_l2(k, address, m_and(k, exists, operand_present(e, i)));
    }
}

void prefetch_vectors(struct emitter *e, const struct tile *tile, og_operand_set operands) {
    m_value valid[MAX_UNROLL];
    mask_chunk(e, tile, valid);
    if (e->form.vector == 1 && e->form.segmented) {
        prefetch_segments(e, tile, operands, valid[0]);
        return;
    }
    OG_EACH_BIT (i, operands)
        for (int u = 0; u < e->form.unroll; u++)
            m_prefetch_l2(e->k, rough_address(e, tile, i, u),
                          m_and(e->k, valid[u], operand_present(e, i)));
}

// ---- The head start

// Inputs with a vector at the origin of each item.
struct head {
    og_operand_set whole;     // with every axis
    og_operand_set broadcast; // the same for every row, which loads them after its reductions
};

static struct head find_head(const struct emitter *e) {
    struct head head = {0};
    bool loads_late = e->form.in_registers && !e->form.across_rows && e->form.kept;
    for (int id = 0; id < e->body->nodes.count; id++) {
        const struct node *load = e->body->nodes.items[id];
        if (!load->is_live || !is_plain_load(load) || load->level != PER_ELEMENT)
            continue;
        const struct og_operand *operand = &e->kernel.operands[load->index];
        if (operand->source != OG_FROM_PARAM)
            continue;
        if (operand->axes == e->kernel.axes && e->variant->overlaps)
            head.whole |= og_operand_bit(load->index) & ~e->form.staged;
        else if (!(operand->varies & e->form.kept) && loads_late)
            head.broadcast |= og_operand_bit(load->index);
    }
    return head;
}

// The first tile fetches what every tile needs.
static void prefetch_chunk(struct emitter *e, struct head head) {
    struct tile first = e->tile;
    first.limit = m_select(e->k, is_zero(e->k, first.index), first.limit, m_u32(0));
    prefetch_vectors(e, &e->tile, head.whole);
    prefetch_vectors(e, &first, head.broadcast);
}

// Those of the form's panels whose addresses need no other load.
static struct node_list panel_loads(struct emitter *e) {
    struct node_list loads = {0};
    for (int id = 0; id < e->body->nodes.count && e->variant->overlaps; id++) {
        const struct node *load = e->body->nodes.items[id];
        if (load->kind == NODE_LOAD && e->form.panels & og_operand_bit(load->index) &&
            e->needed[0][id] && !load->loops && !load->bits && !load->follows_load &&
            !load->inputs[LOAD_GUARD] && !load->inputs[LOAD_POSITION])
            add_node(e, &loads, load);
    }
    return loads;
}

static void prefetch_panels(struct emitter *e, struct node_list loads) {
    og_operand_set operands = e->form.panels;
    OG_EACH_BIT (i, e->elements)
        operands |= e->kernel.operands[i].source == OG_FROM_POSITION ? og_operand_bit(i) : 0;
    int before = mark(e);
    struct loop chunks = begin_loop(e->k, "head", m_u32(0));
    locate_chunk(e, chunks.counter, operands);
    for (int i = 0; i < loads.of.count; i++) {
        const struct node *load = loads.of.items[i];
        struct location at = {load->index, .address = load->inputs[LOAD_ADDRESS]};
        m_prefetch_l2(e->k, vector_address(e, at, PER_ELEMENT, 0),
                      m_and(e->k, e->chunk.valid[0], operand_present(e, load->index)));
    }
    end_loop(e->k, chunks, m_u32(1), TILING(e, head_chunks));
    forget(e, before);
}

// A kernel that follows its sibling finds its inputs in the cache. Other loops gain too little to
// be worth the code.
static bool gains_from_head(const struct emitter *e) {
    const struct og_form *form = &e->form;
    if (form->crosswise || e->body->kernel->runs_backwards)
        return false;
    return form->in_registers || form->staged ||
           (form->vector > 1 && !form->ordered && !(form->across_rows && form->resident));
}

// A prefetch cannot see stale data, so it need not wait for the kernel before this one. The first
// blocks' inputs then arrive while that one ends.
void prefetch_head(struct emitter *e) {
    struct m_kernel *k = e->k;
    struct head head = find_head(e);
    og_operand_set operands = head.whole | head.broadcast;
    bool stages = e->form.staged && e->variant->overlaps;
    struct node_list panels = panel_loads(e);
    if (!panels.of.count && (!(operands || stages) || !gains_from_head(e)))
        return;
    int zone = count_nothing(e);
    struct tile tile = e->tile;
    m_label done = m_new_label(k, "started");
    m_comment(k, "give the first blocks a head start");
    m_jump_unless(k, done, m_lt(k, m_special(k, M_BLOCK_ID), TILING(e, head_blocks)));
    if (e->form.repeats_tiles)
        e->tile = locate_tile(e, e->thread.first_tile, operands);
    if (stages) {
        prefetch_tiles(e);
    } else if (e->form.in_registers) {
        prefetch_chunk(e, head);
    } else if (panels.of.count) {
        prefetch_panels(e, panels);
    } else {
        struct loop chunks = begin_loop(k, "head", m_u32(0));
        locate_chunk(e, chunks.counter, operands);
        prefetch_vectors(e, &e->tile, operands);
        end_loop(k, chunks, m_u32(1), TILING(e, chunks));
    }
    m_place(k, done);
    e->tile = tile;
    m_enter_zone(k, zone);
}
