// What the parts of the PTX parser share: the place in the text, and the names declared so far.
#ifndef OPGEN_SIM_READER_H
#define OPGEN_SIM_READER_H

#include "sim/ptx/program.h"

struct word {
    const char *text;
    int length;
};

// `.reg .b32 %r<count>`, or one register if `count` is 0.
struct registers {
    struct word name;
    uint32_t count;
    struct operand first;
};

struct label {
    struct word name;
    int instruction;
};

struct reader {
    const char *at;
    int line;
    const char *statement; // where the current one began
    VECTOR(struct word) shared_names;
    // Of the current kernel:
    struct kernel *kernel;
    VECTOR(struct registers) registers;
    VECTOR(struct label) labels;
    VECTOR(struct label) branches;
    VECTOR(struct constant {
        uint64_t value;
        struct operand operand;
    })
    constants;
};

// ---- scan.c. Each skips space and comments first.

_Noreturn void sim_refuse(const struct reader *r, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
char sim_peek(struct reader *r);
bool sim_accept(struct reader *r, char mark);
void sim_expect(struct reader *r, char mark);
// A name, directive, opcode or number, with any dots in it.
struct word sim_word(struct reader *r);
bool sim_accept_word(struct reader *r, const char *text);
void sim_expect_word(struct reader *r, const char *text);
// An integer, or the bits of a 0f or 0d literal.
uint64_t sim_literal(struct reader *r);
uint32_t sim_count(struct reader *r, uint32_t most);
enum type sim_type_named(struct word name); // TYPE_none if there is none
// How much of a statement to quote.
int sim_statement_length(const char *text);

static inline bool words_equal(struct word a, struct word b) {
    return a.length == b.length && !memcmp(a.text, b.text, (size_t)a.length);
}

static inline bool word_is(struct word word, const char *text) {
    return !strncmp(word.text, text, (size_t)word.length) && !text[word.length];
}

// ---- operand.c

void sim_declare_registers(struct reader *r);
struct operand sim_constant(struct reader *r, uint64_t value, int bits);
// ld, st and cvt take a register that is wider than their type.
enum fit { EXACTLY, OR_WIDER };
struct operand sim_input(struct reader *r, enum type type, enum fit fit);
struct operand sim_result(struct reader *r, enum type type, enum fit fit);
struct address sim_address(struct reader *r, enum space space);

// ---- decode.c

// Reads the rest of the instruction, and adds it to the kernel. `in` has its guard and place.
void sim_decode(struct reader *r, struct word opcode, struct instruction in);

#endif
