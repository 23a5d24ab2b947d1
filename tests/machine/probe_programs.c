// Random programs of loops, branches, variables and guarded loads. The host interprets each, so a
// pass that drops a needed instruction or gives two live values one register changes a result.
#include "probe.h"

// Statements name slots: first the variables, then the values that are in scope.
enum { VARIABLES = 6, SLOTS = 256, STATEMENTS = 1024, DEEPEST = 3 };

enum kind { COMPUTE, COPY, ASSIGN, ACCUMULATE, LOAD_IF, IF, LOOP, KIND_COUNT };

struct statement {
    enum kind kind;
    enum og_operator op;
    int target, a, b;
    int end; // the statement after this one and its body
};

struct program {
    struct statement statements[STATEMENTS];
    int count;
    struct random random;
};

static int below(struct program *program, int limit) {
    return random_below(&program->random, limit);
}

static void generate(struct program *program, int slots, int depth) {
    static const enum og_operator ops[] = {OG_ADD, OG_SUB, OG_XOR, OG_MUL};
    for (int left = depth ? 2 + below(program, 8) : 16; left && program->count < STATEMENTS;
         left--) {
        struct statement *s = &program->statements[program->count++];
        s->kind = (enum kind)below(program, depth < DEEPEST ? KIND_COUNT : IF);
        s->op = ops[below(program, COUNT_OF(ops))];
        s->a = below(program, slots);
        s->b = below(program, slots);
        const struct statement *earlier =
            s - below(program, program->count < 4 || left % 2 ? 1 : 4);
        if (earlier->a < slots && earlier->b < slots) // often, so that there are repeats to share
            *s = (struct statement){
                .kind = s->kind, .op = earlier->op, .a = earlier->a, .b = earlier->b};
        s->target = s->kind <= COPY ? slots++ : below(program, VARIABLES);
        if (s->kind >= IF)
            generate(program, slots, depth + 1);
        s->end = program->count;
    }
}

static void interpret(const struct statement *all, int first, int end, uint64_t *slots,
                      uint64_t loaded, opgen_type type) {
    for (int i = first; i < end; i = all[i].end) {
        const struct statement *s = &all[i];
        uint64_t a = slots[s->a], b = slots[s->b];
        if (s->kind == COMPUTE || s->kind == ACCUMULATE)
            slots[s->target] = og_evaluate(s->op, type, OG_NO_TYPE, (uint64_t[3]){a, b});
        else if (s->kind == COPY || s->kind == ASSIGN)
            slots[s->target] = a;
        else if (s->kind == LOAD_IF && a < b)
            slots[s->target] = loaded;
        for (uint64_t n = s->kind == LOOP ? 1 + (a & 1) * 2 : s->kind == IF && a < b; n; n--)
            interpret(all, i + 1, s->end, slots, loaded, type);
    }
}

struct builder {
    struct m_kernel *k;
    const struct statement *all;
    m_value slots[SLOTS];
    struct m_address loaded;
};

static void build(struct builder *builder, int first, int end);

static void build_if(struct builder *builder, int index, m_value condition) {
    m_label after = m_new_label(builder->k, "end if");
    m_jump_unless(builder->k, after, condition);
    build(builder, index + 1, builder->all[index].end);
    m_place(builder->k, after);
}

// Runs once or thrice. One form tests at its head and the other at its foot.
static void build_loop(struct builder *builder, int index, m_value a) {
    struct m_kernel *k = builder->k;
    m_value odd = m_and(k, m_cast(k, OPGEN_U32, a), m_u32(1));
    m_value left = m_variable(k, m_mad(k, odd, m_u32(2), m_u32(1)));
    m_label head = m_new_label(k, "loop"), after = m_new_label(k, "done");
    m_place(k, head);
    m_no_unroll(k);
    if (index % 2)
        m_jump(k, after, m_eq(k, left, m_u32(0)));
    build(builder, index + 1, builder->all[index].end);
    m_assign(k, left, m_sub(k, left, m_u32(1)));
    m_jump(k, head, index % 2 ? M_ALWAYS : m_ne(k, left, m_u32(0)));
    m_place(k, after);
}

static void build(struct builder *builder, int first, int end) {
    struct m_kernel *k = builder->k;
    for (int i = first; i < end; i = builder->all[i].end) {
        const struct statement *s = &builder->all[i];
        m_value a = builder->slots[s->a], b = builder->slots[s->b];
        m_value *target = &builder->slots[s->target];
        if (s->kind == COMPUTE)
            *target = m_apply(k, s->op, a, b, M_ALWAYS);
        else if (s->kind == COPY)
            *target = m_copy(k, a);
        else if (s->kind == ASSIGN)
            m_assign(k, *target, a);
        else if (s->kind == ACCUMULATE)
            m_assign(k, *target, m_apply(k, s->op, a, b, M_ALWAYS));
        else if (s->kind == LOAD_IF)
            m_load_vector(k, &(struct m_vector){a.type, 1, {*target}}, builder->loaded,
                          m_lt(k, a, b));
        else if (s->kind == IF)
            build_if(builder, i, m_lt(k, a, b));
        else
            build_loop(builder, i, a);
    }
}

struct probe *program_probe(struct arena *arena, int arch, uint64_t seed) {
    struct probe *p =
        probe_new(arena, arena_printf(arena, "program_%d", (int)seed), arch, PROBE_BLOCK);
    opgen_type type = seed % 2 ? OPGEN_U32 : OPGEN_U64;
    struct program *program = ARENA_NEW(arena, struct program);
    program->random.state = seed;
    generate(program, VARIABLES, 0);

    uint64_t *inputs = probe_values(p, VARIABLES + 1), *results = probe_values(p, VARIABLES);
    const uint64_t *loaded = inputs + VARIABLES * PROBE_BLOCK;
    for (int i = 0; i < (VARIABLES + 1) * PROBE_BLOCK; i++)
        inputs[i] = random_bits(&program->random) & og_type_mask(type);
    for (int t = 0; t < PROBE_BLOCK; t++) {
        uint64_t slots[SLOTS] = {0};
        for (int v = 0; v < VARIABLES; v++)
            slots[v] = inputs[v * PROBE_BLOCK + t];
        interpret(program->statements, 0, program->count, slots, loaded[t], type);
        for (int v = 0; v < VARIABLES; v++)
            results[v * PROBE_BLOCK + t] = slots[v];
    }

    struct builder builder = {.k = p->k, .all = program->statements};
    for (int v = 0; v < VARIABLES; v++)
        builder.slots[v] = m_variable(p->k, probe_input(p, type, inputs + v * PROBE_BLOCK));
    builder.loaded = probe_column(p, NULL, type, 1, loaded);
    build(&builder, 0, program->count);
    // The last variables are not stored, which leaves some code dead.
    for (int v = 0; v < VARIABLES - 2; v++)
        probe_expect(p, "a variable", builder.slots[v], results + v * PROBE_BLOCK);
    return p;
}
