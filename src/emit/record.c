// Values that travel together through memory, as 32-bit words in the widest accesses that fit.
#include "emit/emitter.h"

#include <string.h>

enum { WORDS_AT_ONCE = 4 };

struct record new_record(struct emitter *e, int count) {
    return (struct record){count, ARENA_ARRAY(e->arena, m_value, count)};
}

struct record copy_record(struct emitter *e, struct record record) {
    struct record copy = new_record(e, record.count);
    for (int i = 0; i < record.count; i++)
        copy.values[i] = record.values[i];
    return copy;
}

struct record record_variables(struct emitter *e, struct record initial) {
    struct record variables = new_record(e, initial.count);
    for (int i = 0; i < initial.count; i++)
        if (initial.values[i].kind != M_NOTHING)
            variables.values[i] = m_variable(e->k, initial.values[i]);
    return variables;
}

void assign_record(struct emitter *e, struct record variables, struct record values) {
    for (int i = 0; i < variables.count; i++)
        if (variables.values[i].kind != M_NOTHING)
            m_assign(e->k, variables.values[i], values.values[i]);
}

static int words_in(m_value value) {
    return value.kind == M_NOTHING ? 0 : og_type_size(value.type) == 8 ? 2 : 1;
}

static int padded_words(struct record record) {
    int words = 0;
    for (int i = 0; i < record.count; i++)
        words += words_in(record.values[i]);
    return words <= 2 ? words : (words + WORDS_AT_ONCE - 1) / WORDS_AT_ONCE * WORDS_AT_ONCE;
}

int record_bytes(struct record record) {
    return padded_words(record) * (int)sizeof(uint32_t);
}

struct record to_words(struct emitter *e, struct record record) {
    struct m_kernel *k = e->k;
    struct record words = new_record(e, padded_words(record));
    int at = 0;
    for (int i = 0; i < record.count; i++) {
        m_value value = record.values[i];
        if (words_in(value) == 2) {
            m_value bits = m_bitcast(k, OPGEN_U64, value);
            words.values[at++] = m_cast(k, OPGEN_U32, bits);
            words.values[at++] = m_cast(k, OPGEN_U32, m_shr(k, bits, m_u32(32)));
        } else if (words_in(value)) {
            words.values[at++] = value.type == OPGEN_BOOL ? m_cast(k, OPGEN_U32, value)
                                                          : m_bitcast(k, OPGEN_U32, value);
        }
    }
    while (at < words.count)
        words.values[at++] = m_u32(0);
    return words;
}

struct record from_words(struct emitter *e, struct record like, const m_value *words) {
    struct m_kernel *k = e->k;
    struct record record = new_record(e, like.count);
    for (int i = 0; i < like.count; words += words_in(like.values[i++])) {
        opgen_type type = like.values[i].type;
        if (words_in(like.values[i]) == 2) {
            m_value high = m_shl(k, m_cast(k, OPGEN_U64, words[1]), m_u32(32));
            record.values[i] = m_bitcast(k, type, m_or(k, high, m_cast(k, OPGEN_U64, words[0])));
        } else if (words_in(like.values[i])) {
            record.values[i] =
                type == OPGEN_BOOL ? m_cast(k, type, words[0]) : m_bitcast(k, type, words[0]);
        }
    }
    return record;
}

static struct m_vector piece_of(struct record words, int first) {
    struct m_vector piece = {.type = OPGEN_U32};
    piece.count = words.count < WORDS_AT_ONCE ? words.count : WORDS_AT_ONCE;
    memcpy(piece.words, words.values + first, (size_t)piece.count * sizeof(m_value));
    return piece;
}

void store_record(struct emitter *e, struct record record, struct m_address address,
                  m_value guard) {
    struct record words = to_words(e, record);
    for (int first = 0; first < words.count; first += WORDS_AT_ONCE) {
        struct m_vector piece = piece_of(words, first);
        m_store_vector(e->k, &piece, address, guard);
        address.offset += WORDS_AT_ONCE * (int)sizeof(uint32_t);
    }
}

struct record load_record(struct emitter *e, struct record otherwise, struct m_address address,
                          m_value guard) {
    struct record words = record_variables(e, to_words(e, otherwise));
    for (int first = 0; first < words.count; first += WORDS_AT_ONCE) {
        struct m_vector piece = piece_of(words, first);
        m_load_vector(e->k, &piece, address, guard);
        address.offset += WORDS_AT_ONCE * (int)sizeof(uint32_t);
    }
    return from_words(e, otherwise, words.values);
}
