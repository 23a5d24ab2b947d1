// Shared tiles. A block copies an operand's part of its tile between global and shared memory in
// the order of memory and in aligned vectors, whatever order the threads then take its elements in.
// See struct og_tile_slot.
#include "emit/emitter.h"

enum { ASYNC_ARCH = 80 };

#define TILE_OFFSET(s, field) ((s)->slot + (int)offsetof(struct og_tile_slot, field))
#define TILE(s, field) m_param((s)->e->k, OPGEN_U32, TILE_OFFSET(s, field), M_ALWAYS)

struct stage {
    struct emitter *e;
    const struct og_operand *operand;
    int slot;
    m_value global, shared; // where the first run starts
    m_value runs, run_bytes;
};

struct run {
    m_value global, shared;
    m_value head; // bytes before its first vector
};

static struct stage stage_of(struct emitter *e, int operand, const m_value *starts) {
    struct m_kernel *k = e->k;
    struct stage s = {e, &e->kernel.operands[operand],
                      og_tile_slot_offset(&e->layout, &e->form, operand),
                      .global = starts[operand]};
    m_value phase = m_and(k, m_cast(k, OPGEN_U32, s.global), m_u32(OG_VECTOR_BYTES - 1));
    s.shared = m_add(k, shared_at(e, TILE(&s, at)), phase);
    s.runs = m_mad(k, e->tile.row_count, TILE(&s, runs_per_row), TILE(&s, runs));
    s.run_bytes = m_mad(k, e->tile.row_count, TILE(&s, run_bytes_per_row), TILE(&s, run_bytes));
    return s;
}

static struct run run_of(const struct stage *s, m_value number) {
    struct m_kernel *k = s->e->k;
    m_value stride = m_param(k, OPGEN_I32, TILE_OFFSET(s, run_stride), M_ALWAYS);
    struct run run = {m_mad(k, stride, number, s->global),
                      .shared = m_mad(k, number, TILE(s, pitch), s->shared)};
    m_value to_next = m_and(k, m_sub(k, m_u32(0), run.shared), m_u32(OG_VECTOR_BYTES - 1));
    run.head = m_min(k, to_next, s->run_bytes);
    return run;
}

// The bytes of its whole vectors.
static m_value body_of(const struct stage *s, struct run run) {
    return m_and(s->e->k, m_sub(s->e->k, s->run_bytes, run.head),
                 m_u32(-(uint32_t)OG_VECTOR_BYTES));
}

static struct m_address global_at(const struct stage *s, struct run run, m_value offset) {
    struct m_kernel *k = s->e->k;
    return (struct m_address){M_GLOBAL, .base = m_add(k, run.global, m_cast(k, OPGEN_U64, offset))};
}

static void prefetch(const struct stage *s, struct run run, m_value offset, int bytes,
                     m_value guard) {
    (void)bytes;
    m_prefetch_l2(s->e->k, global_at(s, run, offset), guard);
}

static void copy(const struct stage *s, struct run run, m_value offset, int bytes, m_value guard) {
    struct m_kernel *k = s->e->k;
    struct m_address global = global_at(s, run, offset);
    struct m_address shared = {M_SHARED, .base = m_add(k, run.shared, offset)};
    bool is_vector = bytes == OG_VECTOR_BYTES, written = s->operand->written;
    if (is_vector && !written && s->e->arch >= ASYNC_ARCH) {
        m_copy_async(k, shared, global, bytes, M_ALWAYS, guard);
        return;
    }
    struct m_vector vector = is_vector ? m_vector_variable(k, OPGEN_U32, bytes / 4, 0)
                                       : m_vector_variable(k, s->operand->type, 1, 0);
    m_load_vector(k, &vector, written ? shared : global, guard);
    m_store_vector(k, &vector, written ? global : shared, guard);
}

// Each `span` threads share a run, and take every so many of its vectors.
static void move_vectors(const struct stage *s,
                         void (*move)(const struct stage *, struct run, m_value, int, m_value)) {
    struct m_kernel *k = s->e->k;
    struct division place = divide_at(s->e, s->e->thread.id, TILE_OFFSET(s, span), M_ALWAYS);
    m_value at_once =
        divide_at(s->e, m_special(k, M_BLOCK_SIZE), TILE_OFFSET(s, span), M_ALWAYS).quotient;
    m_value step = m_mul(k, TILE(s, span), m_u32(OG_VECTOR_BYTES));
    m_label done = m_new_label(k, "moved"), next = m_new_label(k, "short");
    m_jump_unless(k, done, m_lt(k, place.quotient, m_min(k, s->runs, at_once)));
    struct loop runs = begin_loop(k, "runs", place.quotient);
    struct run run = run_of(s, runs.counter);
    m_value first = m_mad(k, place.remainder, m_u32(OG_VECTOR_BYTES), run.head);
    m_value end = m_add(k, run.head, body_of(s, run));
    m_jump_unless(k, next, m_lt(k, first, end));
    struct loop vectors = begin_loop(k, "vectors", first);
    move(s, run, vectors.counter, OG_VECTOR_BYTES, M_ALWAYS);
    end_loop(k, vectors, step, end);
    m_place(k, next);
    end_loop(k, runs, at_once, s->runs);
    m_place(k, done);
}

static void copy_vectors(const struct stage *s) {
    move_vectors(s, copy);
}

// A run has less than a vector at each end. A thread takes one element of those.
static void copy_ends(const struct stage *s) {
    struct m_kernel *k = s->e->k;
    uint32_t size = (uint32_t)og_operand_size(s->operand), places = 2 * OG_VECTOR_BYTES / size;
    m_value count = m_mul(k, s->runs, m_mul(k, TILE(s, has_ends), m_u32(places)));
    m_label done = m_new_label(k, "copied");
    m_jump_unless(k, done, m_lt(k, s->e->thread.id, count));
    struct loop loop = begin_loop(k, "ends", s->e->thread.id);
    struct run run = run_of(s, m_div(k, loop.counter, m_u32(places)));
    m_value place = m_mul(k, m_and(k, loop.counter, m_u32(places - 1)), m_u32(size));
    m_value offset = m_select(k, m_lt(k, place, run.head), place, m_add(k, place, body_of(s, run)));
    copy(s, run, offset, (int)size, m_lt(k, offset, s->run_bytes));
    end_loop(k, loop, m_special(k, M_BLOCK_SIZE), count);
    m_place(k, done);
}

// The vectors of all the operands set out before any end is waited for.
static void copy_tiles(struct emitter *e, const m_value *starts, bool written) {
    for (int ends = 0; ends < 2; ends++)
        OG_EACH_BIT (i, e->form.staged) {
            struct stage s = stage_of(e, i, starts);
            if (s.operand->written == written)
                (ends ? copy_ends : copy_vectors)(&s);
        }
}

void prefetch_tiles(struct emitter *e) {
    m_value starts[OG_MAX_OPERANDS];
    locate_row(e, e->tile.first_row, e->form.staged, starts);
    OG_EACH_BIT (i, e->form.staged) {
        struct stage s = stage_of(e, i, starts);
        if (!s.operand->written)
            move_vectors(&s, prefetch);
    }
}

void stage_inputs(struct emitter *e) {
    struct m_kernel *k = e->k;
    m_value starts[OG_MAX_OPERANDS];
    m_comment(k, "copy the tile into shared memory");
    locate_row(e, e->tile.first_row, e->form.staged, starts);
    copy_tiles(e, starts, false);
    OG_EACH_BIT (i, e->form.staged) {
        struct stage s = stage_of(e, i, starts);
        e->tile.bases[i] = m_mad(k, e->thread.row, TILE(&s, row_step), s.shared);
        if (e->variant->leader != OG_NONE)
            e->tile.bases[i] =
                m_mad(k, TILING(e, lead_in), SLOT(e, i, step, OPGEN_U32), e->tile.bases[i]);
    }
    if (e->arch >= ASYNC_ARCH) {
        m_commit_copies(k);
        m_await_copies(k, 0, M_ALWAYS);
    }
    m_barrier(k);
}

void drain_outputs(struct emitter *e) {
    og_operand_set outputs = 0;
    OG_EACH_BIT (i, e->form.staged)
        outputs |= e->kernel.operands[i].written ? og_operand_bit(i) : 0;
    if (!outputs)
        return;
    m_value starts[OG_MAX_OPERANDS];
    m_comment(e->k, "copy the tile out of shared memory");
    m_barrier(e->k);
    locate_row(e, e->tile.first_row, e->form.staged, starts);
    copy_tiles(e, starts, true);
}
