// The parameter, vectors, and accesses to global and shared memory.
//
// Elements under 32 bits share u32 words, whose unused bits are undefined. But a load extends a
// lone integer for free: a word of type i32 is such an element, already widened.
#include "machine/kernel.h"

enum { WORD_BYTES = 4, WIDEST_ACCESS = 16 };

static int vector_bytes(const struct m_vector *vector) {
    return vector->count * og_type_size(vector->type);
}

static bool is_narrow(opgen_type type) {
    return og_type_size(type) < WORD_BYTES;
}

static int elements_per_word(const struct m_vector *vector) {
    int room = is_narrow(vector->type) ? WORD_BYTES / og_type_size(vector->type) : 1;
    return vector->count < room ? vector->count : room;
}

static int word_count(const struct m_vector *vector) {
    return vector->count / elements_per_word(vector);
}

// The type of the registers that a load of the vector writes.
static opgen_type word_type(const struct m_vector *vector) {
    if (!is_narrow(vector->type))
        return vector->type;
    return vector->count == 1 && !og_type_is_float(vector->type) ? OPGEN_I32 : OPGEN_U32;
}

// The type by which an instruction moves one word of the vector.
static opgen_type access_type(const struct m_vector *vector) {
    bool extends_sign = vector->count == 1 && og_type_is_signed(vector->type);
    if (vector_bytes(vector) == 1)
        return extends_sign ? OPGEN_I8 : OPGEN_U8;
    if (vector_bytes(vector) == 2)
        return extends_sign ? OPGEN_I16 : OPGEN_U16;
    return og_type_size(vector->type) == 8 ? OPGEN_U64 : OPGEN_U32;
}

// ---- Vectors

static struct m_vector empty_vector(struct m_kernel *k, opgen_type type, int count) {
    if (count < 1 || count & (count - 1) || count * og_type_size(type) > M_MAX_WORDS * WORD_BYTES) {
        m_fail(k, "a vector of %d elements of %s", count, og_type_name(type));
        count = 1;
    }
    return (struct m_vector){.type = type, .count = count};
}

// A word of the vector in which every element is the lowest one of `word`.
static m_value repeated(struct m_kernel *k, const struct m_vector *vector, m_value word) {
    if (word_type(vector) == OPGEN_I32 && word.type != OPGEN_I32)
        return m_widen(k, access_type(vector), word, 0);
    if (elements_per_word(vector) == 1)
        return word;
    uint64_t mask = og_type_mask(vector->type);
    if (word.kind == M_CONSTANT)
        return m_bits(OPGEN_U32, (word.bits & mask) * (UINT32_MAX / mask));
    return m_permute(k, word, m_u32(0), og_type_size(vector->type) == 1 ? 0x0000 : 0x1010);
}

struct m_vector m_vector_variable(struct m_kernel *k, opgen_type type, int count, uint64_t bits) {
    struct m_vector vector = empty_vector(k, type, count);
    m_value word = repeated(k, &vector, m_bits(is_narrow(type) ? OPGEN_U32 : type, bits));
    for (int i = 0; i < word_count(&vector); i++)
        vector.words[i] = m_variable(k, word);
    return vector;
}

void m_vector_fill(struct m_kernel *k, const struct m_vector *vector,
                   const struct m_vector *single) {
    m_value word = repeated(k, vector, single->words[0]);
    for (int i = 0; i < word_count(vector); i++)
        m_assign(k, vector->words[i], word);
}

void m_vector_join(struct m_kernel *k, const struct m_vector *vector,
                   const struct m_vector *singles) {
    int per_word = elements_per_word(vector);
    for (int i = 0; i < word_count(vector); i++) {
        m_value words[WORD_BYTES] = {0};
        for (int j = 0; j < per_word; j++)
            words[j] = singles[i * per_word + j].words[0];
        m_assign(k, vector->words[i], m_join(k, words, per_word, og_type_size(vector->type)));
    }
}

m_value m_unpack(struct m_kernel *k, const struct m_vector *vector, int index) {
    int per_word = elements_per_word(vector);
    m_value word = vector->words[index / per_word];
    if (!is_narrow(vector->type) || word.type == OPGEN_I32)
        return m_cast(k, og_type_wide(vector->type), word);
    return m_widen(k, vector->type, word, index % per_word);
}

struct m_vector m_pack(struct m_kernel *k, opgen_type type, int count, const m_value *values) {
    struct m_vector vector = empty_vector(k, type, count);
    for (int i = 0; i < vector.count; i++)
        if (og_type_is_float(values[i].type) != og_type_is_float(type) ||
            m_class_of(values[i].type) != m_class_of(type))
            m_fail(k, "%s packed as %s", og_type_name(values[i].type), og_type_name(type));
    int per_word = elements_per_word(&vector);
    for (int i = 0; i < word_count(&vector); i++)
        vector.words[i] = is_narrow(type) ? m_narrow(k, type, per_word, values + i * per_word)
                                          : m_retype(type, m_copy(k, values[i]));
    return vector;
}

// ---- Loads and stores

static struct m_address in_space(struct m_kernel *k, struct m_address address, enum m_space space) {
    enum m_class class = space == M_GLOBAL ? M_DOUBLE_WORD : M_WORD;
    if (address.space != space || m_class_of(address.base.type) != class)
        m_fail(k, "a %s address of %s", space == M_GLOBAL ? "global" : "shared",
               og_type_name(address.base.type));
    address.base = m_in_register(k, address.base);
    return address;
}

static void add_address(struct m_kernel *k, struct m_instruction *instruction,
                        struct m_address address, int more) {
    m_add_operand(k, instruction, address.base);
    m_add_operand(k, instruction, m_bits(OPGEN_I32, (uint64_t)(int64_t)(address.offset + more)));
}

static void move_vector(struct m_kernel *k, enum m_opcode opcode, const struct m_vector *vector,
                        struct m_address address, m_value guard) {
    int accesses = (vector_bytes(vector) + WIDEST_ACCESS - 1) / WIDEST_ACCESS;
    int length = word_count(vector) / accesses;
    opgen_type type = access_type(vector);
    address = in_space(k, address, address.space);
    for (int i = 0; i < accesses && !m_is_constant(guard, 0); i++) {
        struct m_instruction *instruction = m_emit(k, opcode, type, guard);
        instruction->space = (uint8_t)address.space;
        instruction->cache = (uint8_t)(address.space == M_GLOBAL ? address.cache : M_CACHE_DEFAULT);
        instruction->vector = (uint8_t)length;
        instruction->result_count = (uint8_t)(opcode == MI_LOAD ? length : 0);
        if (opcode == MI_STORE)
            add_address(k, instruction, address, i * WIDEST_ACCESS);
        for (int j = 0; j < length; j++)
            m_add_operand(k, instruction,
                          m_retype(m_integer_like(type, false), vector->words[i * length + j]));
        if (opcode == MI_LOAD)
            add_address(k, instruction, address, i * WIDEST_ACCESS);
    }
}

void m_load_vector(struct m_kernel *k, const struct m_vector *variables, struct m_address address,
                   m_value guard) {
    m_value first = variables->words[0];
    if (first.kind != M_REGISTER || !k->registers.items[first.bits].is_variable)
        m_fail(k, "a load into what is no vector of variables");
    move_vector(k, MI_LOAD, variables, address, guard);
}

void m_store_vector(struct m_kernel *k, const struct m_vector *vector, struct m_address address,
                    m_value guard) {
    move_vector(k, MI_STORE, vector, address, guard);
}

// A vector of one element in a fresh register, which the next instruction must write.
static struct m_vector fresh_single(struct m_kernel *k, opgen_type type) {
    struct m_vector single = {.type = type, .count = 1};
    single.words[0] = m_new_register(k, word_type(&single));
    return single;
}

void m_gather_vector(struct m_kernel *k, const struct m_vector *variables, struct m_address address,
                     m_value step) {
    struct m_vector singles[M_MAX_WORDS];
    for (int i = 0; i < variables->count; i++) {
        struct m_address at = address;
        at.base = m_mad(k, step, m_u32((uint32_t)i), address.base);
        singles[i] = fresh_single(k, variables->type);
        move_vector(k, MI_LOAD, &singles[i], at, M_ALWAYS);
    }
    m_vector_join(k, variables, singles);
}

m_value m_load(struct m_kernel *k, opgen_type type, struct m_address address, m_value guard) {
    struct m_vector single =
        guard.kind == M_NOTHING ? fresh_single(k, type) : m_vector_variable(k, type, 1, 0);
    move_vector(k, MI_LOAD, &single, address, guard);
    return m_unpack(k, &single, 0);
}

void m_store(struct m_kernel *k, opgen_type type, m_value value, struct m_address address,
             m_value guard) {
    struct m_vector single = m_pack(k, type, 1, &value);
    m_store_vector(k, &single, address, guard);
}

m_value m_param(struct m_kernel *k, opgen_type type, int offset, m_value index) {
    struct m_vector single = fresh_single(k, type);
    struct m_address address = {.offset = offset};
    if (index.kind == M_REGISTER) {
        m_value base = m_compute(k, MI_PARAM_BASE, OPGEN_U64, M_ALWAYS, M_ALWAYS, M_ALWAYS);
        address.base = m_add(k, base, m_cast(k, OPGEN_U64, index));
    } else {
        address.offset += (int)index.bits;
        k->registers.items[single.words[0].bits].is_free = true;
    }
    struct m_instruction *instruction = m_emit(
        k, index.kind == M_REGISTER ? MI_PARAM_INDEXED : MI_PARAM, access_type(&single), M_ALWAYS);
    m_add_operand(k, instruction, single.words[0]);
    add_address(k, instruction, address, 0);
    return m_unpack(k, &single, 0);
}

m_value m_shared_base(struct m_kernel *k) {
    return m_compute(k, MI_SHARED_BASE, OPGEN_U32, M_ALWAYS, M_ALWAYS, M_ALWAYS);
}

// ---- Asynchronous copies and counters

m_value m_cache_policy(struct m_kernel *k, m_value streams) {
    return m_select(k, streams,
                    m_compute(k, MI_EVICT_FIRST, OPGEN_U64, M_ALWAYS, M_ALWAYS, M_ALWAYS),
                    m_compute(k, MI_EVICT_NORMAL, OPGEN_U64, M_ALWAYS, M_ALWAYS, M_ALWAYS));
}

void m_copy_async(struct m_kernel *k, struct m_address shared, struct m_address global, int bytes,
                  m_value policy, m_value guard) {
    bool small = bytes == 4 || bytes == 8;
    if (!small && bytes % WIDEST_ACCESS)
        m_fail(k, "an asynchronous copy of %d bytes", bytes);
    shared = in_space(k, shared, M_SHARED);
    global = in_space(k, global, M_GLOBAL);
    bool streams = !small && policy.kind != M_NOTHING;
    for (int done = 0; done < bytes && !m_is_constant(guard, 0); done += WIDEST_ACCESS) {
        struct m_instruction *copy = m_emit(k,
                                            small     ? MI_COPY_SMALL
                                            : streams ? MI_COPY_STREAM
                                                      : MI_COPY_16,
                                            OG_NO_TYPE, guard);
        add_address(k, copy, shared, done);
        add_address(k, copy, global, done);
        if (small)
            m_add_operand(k, copy, m_u32((uint32_t)bytes));
        if (streams)
            m_add_operand(k, copy, policy);
    }
}

void m_sleep(struct m_kernel *k, m_value nanoseconds) {
    m_add_operand(k, m_emit(k, MI_SLEEP, OG_NO_TYPE, M_ALWAYS), nanoseconds);
}

void m_commit_copies(struct m_kernel *k) {
    m_emit(k, MI_COMMIT_COPIES, OG_NO_TYPE, M_ALWAYS);
}

void m_await_copies(struct m_kernel *k, int pending, m_value guard) {
    m_add_operand(k, m_emit(k, MI_AWAIT_COPIES, OG_NO_TYPE, guard), m_u32((uint32_t)pending));
}

void m_prefetch_l2(struct m_kernel *k, struct m_address global, m_value guard) {
    global = in_space(k, global, M_GLOBAL);
    struct m_instruction *instruction = m_emit(k, MI_PREFETCH_L2, OG_NO_TYPE, guard);
    if (instruction)
        add_address(k, instruction, global, 0);
}

static m_value atomic(struct m_kernel *k, enum m_opcode opcode, struct m_address address,
                      m_value word, m_value guard) {
    opgen_type type = opcode == MI_CLAIM_SHARED ? OPGEN_U64 : OPGEN_U32;
    m_value old =
        guard.kind == M_NOTHING ? m_new_register(k, type) : m_variable(k, m_bits(type, 0));
    address = in_space(k, address, opcode == MI_ADD_GLOBAL ? M_GLOBAL : M_SHARED);
    struct m_instruction *instruction = m_emit(k, opcode, type, guard);
    if (instruction) {
        m_add_operand(k, instruction, old);
        add_address(k, instruction, address, 0);
        m_add_operand(k, instruction, word);
    }
    return old;
}

m_value m_atomic_add(struct m_kernel *k, struct m_address address, m_value term, m_value guard) {
    return atomic(k, address.space == M_GLOBAL ? MI_ADD_GLOBAL : MI_ADD_SHARED, address, term,
                  guard);
}

m_value m_atomic_exchange(struct m_kernel *k, struct m_address shared, m_value word,
                          m_value guard) {
    return atomic(k, MI_EXCHANGE_SHARED, shared, word, guard);
}

m_value m_atomic_claim(struct m_kernel *k, struct m_address shared, m_value mark, m_value guard) {
    return atomic(k, MI_CLAIM_SHARED, shared, mark, guard);
}

static void put_word(struct m_kernel *k, enum m_opcode opcode, struct m_address address,
                     m_value word, m_value guard) {
    address = in_space(k, address, address.space);
    struct m_instruction *instruction = m_emit(k, opcode, word.type, guard);
    if (instruction) {
        add_address(k, instruction, address, 0);
        m_add_operand(k, instruction, word);
    }
}

void m_atomic_reduce(struct m_kernel *k, enum og_operator op, struct m_address address,
                     m_value term, m_value guard) {
    static const enum m_opcode opcodes[][3] = {
        [M_GLOBAL] = {MI_REDUCE_ADD_GLOBAL, MI_REDUCE_MIN_GLOBAL, MI_REDUCE_MAX_GLOBAL},
        [M_SHARED] = {MI_REDUCE_ADD_SHARED, MI_REDUCE_MIN_SHARED, MI_REDUCE_MAX_SHARED}};
    if (op == OG_ADD) // PTX has no signed form for 64 bits.
        term = m_retype(m_integer_like(term.type, false), term);
    put_word(k, opcodes[address.space][op == OG_ADD ? 0 : 1 + (op == OG_MAX)], address, term,
             guard);
}

void m_store_relaxed(struct m_kernel *k, struct m_address global, m_value value, m_value guard) {
    put_word(k, MI_STORE_RELAXED, global, value, guard);
}

m_value m_load_acquire(struct m_kernel *k, m_value address) {
    return m_compute(k, MI_LOAD_ACQUIRE, OPGEN_U32, m_in_register(k, address), M_ALWAYS, M_ALWAYS);
}

static void count(struct m_kernel *k, enum m_opcode opcode, m_value address, m_value limit) {
    address = m_in_register(k, address);
    struct m_instruction *instruction = m_emit(k, opcode, OPGEN_U32, M_ALWAYS);
    m_add_operand(k, instruction, address);
    m_add_operand(k, instruction, limit);
}

void m_count_release(struct m_kernel *k, m_value address, m_value limit) {
    count(k, MI_COUNT_RELEASE, address, limit);
}

void m_count_relaxed(struct m_kernel *k, m_value address, m_value limit) {
    count(k, MI_COUNT_RELAXED, address, limit);
}

m_value m_count_exchange(struct m_kernel *k, m_value address, m_value limit) {
    return m_compute(k, MI_COUNT_EXCHANGE, OPGEN_U32, m_in_register(k, address), limit, M_ALWAYS);
}

m_value m_load_relaxed(struct m_kernel *k, m_value address) {
    return m_compute(k, MI_LOAD_RELAXED, OPGEN_U64, m_in_register(k, address), M_ALWAYS, M_ALWAYS);
}
