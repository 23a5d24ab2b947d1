// Loops within a thread, and the reductions that a thread or a group of lanes does by itself.
#include "emit/emitter.h"
#include "emit/scan.h"

enum { TIDY_TRIPS = 8, FEW_TERMS = 3 };

// Goes on counting at the frequency of the code around it.
static int recount(struct emitter *e) {
    int zone = m_enter_zone(e->k, 0);
    if (zone)
        count_per(e, e->zones[zone].frequency);
    return zone;
}

// What was computed for an outer loop's counter does not hold for an inner one of the same axis.
static void forget_counter(struct emitter *e, og_axis_set axis, int u) {
    for (int id = 0; id < e->body->nodes.count; id++)
        if (e->body->nodes.items[id]->loops & axis)
            set_slot(e, e->body->nodes.items[id], u, (struct slot){0});
}

static void run_from(struct emitter *e, const struct thread_loops *run, int depth,
                     og_axis_set outside) {
    struct m_kernel *k = e->k;
    if (depth == run->loops->count) {
        run->trip(e, run->u, run->context);
        return;
    }
    if (depth)
        evaluate_within(e, run->roots, run->u, outside);
    const struct node *counter = run->loops->counters[depth];
    og_axis_set axis = og_axis_bit(counter->index), open = e->open_loops;
    m_value extent = value_of(e, counter->inputs[0], run->u);
    int before = mark(e);
    if (open & axis)
        forget_counter(e, axis, run->u);
    m_label done = m_new_label(k, "empty");
    if (counter->inputs[0]->loops & run->loops->axes)
        m_jump_unless(k, done, m_lt(k, m_bits(extent.type, 0), extent));
    struct loop loop = begin_loop(k, "serial", m_bits(extent.type, 0));
    e->open_loops |= axis;
    int zone = recount(e);
    set_slot(e, counter, run->u, (struct slot){.value = m_copy(k, loop.counter)});
    m_value position = e->scan_position;
    e->scan_position = axis & e->kernel.scan_loop ? loop.counter : position;
    run_from(e, run, depth + 1, outside | axis);
    e->scan_position = position;
    end_loop(k, loop, m_bits(extent.type, (uint64_t)counter->width), extent);
    if (counter->inputs[0]->loops & run->loops->axes)
        m_place(k, done);
    e->open_loops = open;
    m_enter_zone(k, zone);
    forget(e, before);
}

// A thread with no work, or with an empty loop, goes round. So the loads within need fewer guards.
// But a scan needs every thread.
void run_loops(struct emitter *e, const struct thread_loops *run) {
    struct m_kernel *k = e->k;
    og_axis_set outside = e->open_loops & ~run->loops->axes;
    evaluate_within(e, run->roots, run->u, outside);
    bool scans = run->loops->axes & e->kernel.scan_loop;
    m_value runs = scans ? m_true() : guard_at(e, run->level, run->u);
    for (int i = 0; i < run->loops->count; i++) {
        if (run->loops->counters[i]->inputs[0]->loops & run->loops->axes)
            continue;
        m_value extent = value_of(e, run->loops->counters[i]->inputs[0], run->u);
        runs = m_and(k, runs, m_lt(k, m_bits(extent.type, 0), extent));
    }
    m_label done = m_new_label(k, "looped");
    m_jump_unless(k, done, runs);
    enum level assured = e->assured;
    e->assured = run->level > assured && !scans ? run->level : assured;
    run_from(e, run, 0, outside);
    e->assured = assured;
    m_place(k, done);
}

// It is a loop, of at most one trip, because ptxas would turn a branch into predicates, whose
// instructions take their issue slots every time.
struct periodic begin_periodic(struct emitter *e, m_value visits, int period) {
    struct m_kernel *k = e->k;
    m_label skipped = m_new_label(k, "not_due");
    m_assign(k, visits, m_add(k, visits, m_u32(1)));
    m_jump(k, skipped, m_lt(k, visits, m_u32((uint32_t)period)));
    int zone = count_nothing(e);
    return (struct periodic){begin_loop(k, "due", visits).head, skipped, visits, period, zone};
}

void end_periodic(struct emitter *e, struct periodic code) {
    struct m_kernel *k = e->k;
    m_value period = m_u32((uint32_t)code.period);
    m_assign(k, code.visits, m_sub(k, code.visits, period));
    m_jump(k, code.head, m_le(k, period, code.visits));
    m_enter_zone(k, code.zone);
    m_place(k, code.skipped);
}

// ---- Folds

// A loop serves one item, or every item of the chunk if it may have scans in it.
struct serial_folds {
    struct node_list folds, roots;
    int first, end;
    struct record partials[MAX_UNROLL];
    m_value trips; // since the last tidying
};

static void take_group(struct emitter *e, const struct serial_folds *s, unsigned stages, int group,
                       int count) {
    for (int u = s->first; u < s->end; u++)
        assign_record(e, s->partials[u],
                      take_terms(e, s->folds, s->partials[u], stages,
                                 (struct term_range){u, group, 0, count}));
}

// It comes as a trip starts, which spares short loops.
static void tidy_now_and_then(struct emitter *e, const struct serial_folds *s) {
    bool is_needed = false;
    for (int i = 0; i < s->folds.of.count; i++)
        is_needed |= needs_tidying(s->folds.of.items[i]->fold);
    if (!is_needed)
        return;
    struct periodic tidying = begin_periodic(e, s->trips, TIDY_TRIPS);
    take_group(e, s, TIDY, 0, 0);
    end_periodic(e, tidying);
}

// The loads of the whole trip set out first. Its positions then stop at the loop's end.
static void take_trip(struct emitter *e, int u, const void *context) {
    struct m_kernel *k = e->k;
    const struct serial_folds *s = context;
    const struct fold *first = s->folds.of.items[0]->fold;
    tidy_now_and_then(e, s);
    for (int item = s->first; item < s->end; item++)
        evaluate_slow_nodes(e, s->roots, item);
    m_label done = m_new_label(k, "trip");
    int before = mark(e);
    for (int group = 0; group < first->terms.groups; group++) {
        m_jump_unless(k, done, value_of(e, first->masks[group], u));
        take_group(e, s, group ? STEP : PRIME | STEP, group, OG_NONE);
    }
    forget(e, before);
    m_place(k, done);
}

// Folds of one depth do not depend on each other.
static bool share_loops(const struct node *a, const struct node *b) {
    bool share = b->kind == NODE_FOLD && a->fold->loops.axes == b->fold->loops.axes &&
                 a->loops == b->loops && a->depth == b->depth && a->level == b->level;
    for (int i = 0; share && i < a->fold->loops.count; i++)
        share = a->fold->loops.counters[i] == b->fold->loops.counters[i];
    return share;
}

// A variance is centred on its first term, which may be far from the others. So it is tidied as the
// second trip starts.
static uint32_t first_trips(struct node_list folds) {
    for (int i = 0; i < folds.of.count; i++)
        if (folds.of.items[i]->fold->kind == IR_VAR)
            return TIDY_TRIPS - 2;
    return UINT32_MAX;
}

static void emit_serial(struct emitter *e, const struct node *fold, struct node_list pending,
                        int u) {
    bool takes_chunk = fold->fold->loops.axes & e->kernel.scan_loop && fold->level == PER_ELEMENT &&
                       !e->open_loops;
    struct serial_folds s = {.first = u, .end = takes_chunk ? e->form.unroll : u + 1};
    struct thread_loops run = {&fold->fold->loops, {{0}}, fold->level, u, take_trip, &s};
    for (int at = 0; at < pending.of.count; at++) {
        const struct node *other = pending.of.items[at];
        if (!share_loops(fold, other) || is_known(e, other, u))
            continue;
        add_node(e, &s.folds, other);
        for (int i = 0; i < other->input_count; i++)
            add_node(e, &run.roots, other->inputs[i]);
    }
    s.roots = run.roots;
    for (int item = s.first; item < s.end; item++) {
        evaluate_within(e, run.roots, item, e->open_loops & ~run.loops->axes);
        s.partials[item] = record_variables(e, start_running_partial(e, s.folds));
    }
    s.trips = m_variable(e->k, m_u32(first_trips(s.folds)));
    run_loops(e, &run);
    for (int item = s.first; item < s.end; item++)
        finish_partial(e, s.folds, settle_partial(e, s.folds, s.partials[item]), item, M_ALWAYS);
}

bool takes_terms_in_turn(const struct node *node) {
    const struct fold *fold = node->fold;
    return fold && fold->owner == A_THREAD && !fold->loops.count && node->depth == 1 &&
           fold->terms.size > FEW_TERMS &&
           (fold->kind == IR_SUM || fold->kind == IR_MIN || fold->kind == IR_MAX ||
            fold->kind == IR_ARGMIN || fold->kind == IR_ARGMAX);
}

// Neighbouring windows advance together, so that what they share is not held for long.
static void emit_windows(struct emitter *e, const struct node *fold, struct node_list pending,
                         int u) {
    struct node_list folds = {0};
    for (int at = 0; at < pending.of.count; at++) {
        const struct node *other = pending.of.items[at];
        if (takes_terms_in_turn(other) && other->loops == fold->loops &&
            other->fold->terms.size == fold->fold->terms.size && !is_known(e, other, u))
            add_node(e, &folds, other);
    }
    struct record partial = start_partial(e, folds);
    for (int first = 0; first < fold->fold->terms.size; first += FEW_TERMS) {
        int left = fold->fold->terms.size - first;
        struct term_range terms = {u, 0, first, left < FEW_TERMS ? left : FEW_TERMS};
        partial = take_terms(e, folds, partial, STEP, terms);
    }
    finish_partial(e, folds, partial, u, M_ALWAYS);
}

void emit_fold(struct emitter *e, const struct node *fold, struct node_list pending, int u) {
    if (fold->fold->owner == A_SCAN) {
        scan_in_loop(e, fold, pending);
        return;
    }
    if (fold->fold->loops.count || takes_terms_in_turn(fold)) {
        (fold->fold->loops.count ? emit_serial : emit_windows)(e, fold, pending, u);
        return;
    }
    struct node_list folds = {{&fold, 1, 1}};
    struct record partial = take_terms(e, folds, start_partial(e, folds), PRIME | STEP,
                                       (struct term_range){u, 0, 0, OG_NONE});
    m_value lanes = M_ALWAYS;
    if (fold->fold->owner == A_GROUP) {
        lanes = TILING(e, group_lanes);
        partial = record_variables(e, partial);
        merge_neighbours(e, folds, partial, lanes);
    }
    finish_partial(e, folds, partial, u, lanes);
}
