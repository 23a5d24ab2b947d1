// Operands: gives each register and each distinct constant its rows.
#include "sim/ptx/reader.h"

enum { MAX_REGISTER_BYTES = 1 << 26 };

static uint32_t bytes_for(int bits) {
    return bits == 1 ? sizeof(uint32_t) : (bits == 64 ? 2 : 1) * (uint32_t)sizeof(struct row);
}

static void declare(struct reader *r, int bits) {
    struct registers family = {.name = sim_word(r)};
    if (sim_accept(r, '<')) {
        family.count = sim_count(r, MAX_REGISTER_BYTES / bytes_for(64));
        sim_expect(r, '>');
    }
    family.first = (struct operand){r->kernel->register_bytes, BANK_REGISTERS, (uint8_t)bits};
    uint32_t bytes = (family.count ? family.count : 1) * bytes_for(bits), row = bytes_for(32);
    r->kernel->register_bytes += (bytes + row - 1) / row * row;
    if (r->kernel->register_bytes > MAX_REGISTER_BYTES)
        sim_refuse(r, "too many registers");
    VECTOR_PUSH(&sim_scratch, r->registers, family);
}

void sim_declare_registers(struct reader *r) {
    enum type type = sim_type_named(sim_word(r));
    if (!type)
        sim_refuse(r, "expected a type");
    do
        declare(r, type_bits(type));
    while (sim_accept(r, ','));
    sim_expect(r, ';');
}

static struct operand add_constant(struct reader *r, uint64_t value, int bits) {
    struct kernel *kernel = r->kernel;
    uint32_t offset = (uint32_t)kernel->constants.count * bytes_for(32);
    struct row row;
    for (int i = 0; i < LANES; i++)
        row.lanes[i] = (uint32_t)(bits == 64 && i % 2 ? value >> 32 : value);
    for (int i = 0; i < (bits == 64 ? 2 : 1); i++)
        VECTOR_PUSH(&sim_scratch, kernel->constants, row);
    return (struct operand){offset, BANK_CONSTANTS, (uint8_t)bits};
}

struct operand sim_constant(struct reader *r, uint64_t value, int bits) {
    if (bits == 1)
        value = value ? ALL_LANES : 0;
    for (int i = 0; i < r->constants.count; i++)
        if (r->constants.items[i].value == value && r->constants.items[i].operand.bits == bits)
            return r->constants.items[i].operand;
    struct operand operand = add_constant(r, value, bits);
    VECTOR_PUSH(&sim_scratch, r->constants, (struct constant){value, operand});
    return operand;
}

// Which member of the family `name` is, or -1.
static int64_t index_in(const struct registers *family, struct word name) {
    int prefix = family->name.length;
    if (!family->count)
        return words_equal(family->name, name) ? 0 : -1;
    if (name.length <= prefix || memcmp(name.text, family->name.text, (size_t)prefix) != 0)
        return -1;
    int64_t index = 0;
    for (int i = prefix; i < name.length; i++) {
        index = index * 10 + (name.text[i] - '0');
        if (name.text[i] < '0' || name.text[i] > '9' || index >= family->count)
            return -1;
    }
    return index;
}

// These three give an operand of no bits for a name that is not theirs.
static struct operand find_register(const struct reader *r, struct word name) {
    for (int i = 0; i < r->registers.count; i++) {
        int64_t index = index_in(&r->registers.items[i], name);
        if (index >= 0) {
            struct operand operand = r->registers.items[i].first;
            operand.offset += (uint32_t)index * bytes_for(operand.bits);
            return operand;
        }
    }
    return (struct operand){0};
}

static struct operand find_special(struct word name) {
    static const char *const names[FIXED_ROWS] = {[ROW_TID] = "%tid.x",
                                                  [ROW_NTID] = "%ntid.x",
                                                  [ROW_CTAID] = "%ctaid.x",
                                                  [ROW_NCTAID] = "%nctaid.x",
                                                  [ROW_LANEID] = "%laneid"};
    for (uint32_t row = ROW_TID; row < FIXED_ROWS; row++)
        if (word_is(name, names[row]))
            return (struct operand){row * bytes_for(32), BANK_REGISTERS, 32};
    return (struct operand){0};
}

static struct operand find_variable(struct reader *r, struct word name, int bits) {
    for (int i = 0; i < r->shared_names.count; i++)
        if (words_equal(r->shared_names.items[i], name))
            return sim_constant(r, SHARED_BASE, bits);
    for (int i = 0; i < r->kernel->parameters.count; i++)
        if (word_is(name, r->kernel->parameters.items[i].name))
            return sim_constant(r, PARAMETER_BASE + r->kernel->parameters.items[i].offset, bits);
    return (struct operand){0};
}

static struct operand fitted(const struct reader *r, struct word name, struct operand operand,
                             int bits, enum fit fit) {
    if (!operand.bits)
        sim_refuse(r, "%.*s is not declared", name.length, name.text);
    if (fit == EXACTLY ? operand.bits != bits : operand.bits < bits)
        sim_refuse(r, "%.*s has %d bits where %d are needed", name.length, name.text, operand.bits,
                   bits);
    return operand;
}

static struct operand immediate(struct reader *r, enum type type) {
    int letter = r->at[0] == '0' ? r->at[1] | 0x20 : 0;
    int float_bits = letter == 'f' ? 32 : letter == 'd' ? 64 : 0;
    if ((float_bits || type_is_float(type)) && float_bits != type_bits(type))
        sim_refuse(r, "a constant is not of the instruction's type");
    return sim_constant(r, sim_literal(r), type_bits(type));
}

struct operand sim_input(struct reader *r, enum type type, enum fit fit) {
    char first = sim_peek(r);
    if (first == '-' || (first >= '0' && first <= '9'))
        return immediate(r, type);
    struct word name = sim_word(r);
    struct operand operand = find_register(r, name);
    if (!operand.bits)
        operand = find_special(name);
    if (!operand.bits)
        operand = find_variable(r, name, type_bits(type));
    return fitted(r, name, operand, type_bits(type), fit);
}

struct operand sim_result(struct reader *r, enum type type, enum fit fit) {
    struct word name = sim_word(r);
    if (word_is(name, "_"))
        return (struct operand){ROW_SINK, BANK_REGISTERS, (uint8_t)type_bits(type)};
    return fitted(r, name, find_register(r, name), type_bits(type), fit);
}

struct address sim_address(struct reader *r, enum space space) {
    sim_expect(r, '[');
    struct address address = {sim_input(r, space == SPACE_GLOBAL ? TYPE_u64 : TYPE_u32, OR_WIDER),
                              0};
    if (sim_accept(r, '+')) {
        int64_t offset = (int64_t)sim_literal(r);
        if (offset < INT32_MIN || offset > INT32_MAX)
            sim_refuse(r, "an address's offset does not fit in 32 bits");
        address.offset = (int32_t)offset;
    }
    sim_expect(r, ']');
    return address;
}
