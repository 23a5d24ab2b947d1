// Builds one kernel as typed instructions in basic blocks. Nothing here is text.
//
// A function that returns a value makes a fresh register, or folds: constant operands and exact
// identities (integer x + 0, x * 1 and x * 0, logic and selection on a constant, equal branches)
// cost no instruction. Only a variable is ever written twice, and a fold never returns a variable
// itself, so a value stays what it was when it was made.
#ifndef OPGEN_MACHINE_BUILD_H
#define OPGEN_MACHINE_BUILD_H

#include "abi/operators.h"
#include "base/text.h"

struct m_kernel;

enum m_value_kind { M_NOTHING, M_REGISTER, M_CONSTANT };

// Of a wide type. All zeros is M_NOTHING, which as a guard means "always".
typedef struct m_value {
    enum m_value_kind kind;
    opgen_type type;
    uint64_t bits; // a constant's, or a register's number
} m_value;

#define M_ALWAYS ((m_value){0})

struct m_kernel *m_kernel_new(struct arena *arena, const char *name, int arch);
// Printed above the next instruction. Both take ASCII, which must outlive the kernel.
void m_comment(struct m_kernel *k, const char *comment);
int m_instruction_count(const struct m_kernel *k);
// Instructions belong to the zone that was entered last. This returns the one that it leaves.
enum { M_ZONES = 64 };
int m_enter_zone(struct m_kernel *k, int zone);
// Leaves out reads of the parameter, which ptxas folds into other instructions.
void m_count_zones(const struct m_kernel *k, int counts[M_ZONES]);

// ---- Values

m_value m_bits(opgen_type type, uint64_t bits);
m_value m_number(opgen_type type, double number);
m_value m_u32(uint32_t number);

// Any basic or machine operator but the casts, with the language's meaning on every target.
// Arithmetic rounds to nearest and never fuses. Unused operands are M_ALWAYS. A shift's count may
// have any integer type.
m_value m_apply(struct m_kernel *k, enum og_operator op, m_value a, m_value b, m_value c);
m_value m_cast(struct m_kernel *k, opgen_type target, m_value a); // as OG_CAST, to any type
m_value m_bitcast(struct m_kernel *k, opgen_type target, m_value a);

// clang-format off
#define M_BINARY_OPERATORS(X)                                                                      \
    X(add, ADD) X(sub, SUB) X(mul, MUL) X(div, DIV) X(min, MIN) X(max, MAX)                        \
    X(and, AND) X(or, OR) X(xor, XOR) X(shl, SHL) X(shr, SHR)                                      \
    X(eq, EQ) X(ne, NE) X(lt, LT) X(le, LE)
// clang-format on

#define M_DEFINE_BINARY(name, op)                                                                  \
    static inline m_value m_##name(struct m_kernel *k, m_value a, m_value b) {                     \
        return m_apply(k, OG_##op, a, b, M_ALWAYS);                                                \
    }
M_BINARY_OPERATORS(M_DEFINE_BINARY)

static inline m_value m_unary(struct m_kernel *k, enum og_operator op, m_value a) {
    return m_apply(k, op, a, M_ALWAYS, M_ALWAYS);
}

static inline m_value m_select(struct m_kernel *k, m_value condition, m_value a, m_value b) {
    return m_apply(k, OG_SELECT, condition, a, b);
}

m_value m_either_is_nan(struct m_kernel *k, m_value a, m_value b);

// a * b + c, fused for floats. For integers, signedness may differ among operands of one width,
// and the result has c's type; where c is 64 bits and a and b are 32, the product is the wide one,
// signed if a is.
m_value m_mad(struct m_kernel *k, m_value a, m_value b, m_value c);

// ---- Variables and control

m_value m_variable(struct m_kernel *k, m_value initial);
void m_assign(struct m_kernel *k, m_value variable, m_value value);
m_value m_copy(struct m_kernel *k, m_value value); // what a variable holds now

typedef struct m_label {
    int number;
} m_label;

m_label m_new_label(struct m_kernel *k, const char *purpose); // purpose: part of its printed name
void m_place(struct m_kernel *k, m_label label);
void m_jump(struct m_kernel *k, m_label label, m_value guard);
void m_jump_unless(struct m_kernel *k, m_label label, m_value condition);
// Keeps ptxas from unrolling the loop whose head was just placed.
void m_no_unroll(struct m_kernel *k);

// ---- Threads

enum m_special { M_THREAD_ID, M_BLOCK_SIZE, M_BLOCK_ID, M_GRID_SIZE }; // u32, along x
m_value m_special(struct m_kernel *k, enum m_special special);

enum m_shuffle { M_BUTTERFLY, M_FROM_LANE };
// Among all 32 lanes, for a value of any wide type.
m_value m_shuffle(struct m_kernel *k, enum m_shuffle mode, m_value value, m_value lane);
m_value m_ballot(struct m_kernel *k, m_value condition); // a bit from each of the 32 lanes
m_value m_population_count(struct m_kernel *k, m_value word);
m_value m_match(struct m_kernel *k, m_value value); // a bit for each lane that has the same
void m_warp_barrier(struct m_kernel *k);
void m_barrier(struct m_kernel *k);
m_value m_barrier_any(struct m_kernel *k, m_value condition); // bar.red.or

// From sm_90, and nothing before it: griddepcontrol.wait and .launch_dependents.
void m_await_previous_kernel(struct m_kernel *k);
void m_release_next_kernel(struct m_kernel *k, m_value guard);

void m_sleep(struct m_kernel *k, m_value nanoseconds); // roughly

// ---- Memory

// A field of the kernel's one parameter, at `offset` plus the u32 `index` (or M_ALWAYS) in bytes.
// A narrow type is widened.
m_value m_param(struct m_kernel *k, opgen_type type, int offset, m_value index);
// The u32 address of the dynamic shared memory, which is aligned to 16 bytes.
m_value m_shared_base(struct m_kernel *k);

enum m_space { M_GLOBAL, M_SHARED }; // addresses are u64 and u32
enum m_cache {
    M_CACHE_DEFAULT,
    M_CACHE_STREAM,  // .cs: not needed again
    M_CACHE_L2,      // .cg: written by another block of this launch
    M_CACHE_RELAXED, // .relaxed.gpu: another block may access each word at the same time
};

struct m_address {
    enum m_space space;
    m_value base;
    int offset;
    enum m_cache cache;
};

enum { M_MAX_WORDS = 16 };

// `count` elements of `type` as they lie in memory, in registers of 32 bits or more. `count` is a
// power of two, and the whole is at most 64 bytes.
struct m_vector {
    opgen_type type;
    int count;
    m_value words[M_MAX_WORDS];
};

// A vector of variables, each element `bits`, for a guarded load or a branch to fill.
struct m_vector m_vector_variable(struct m_kernel *k, opgen_type type, int count, uint64_t bits);
// Sets each element of a vector of variables to the one element of `single`.
void m_vector_fill(struct m_kernel *k, const struct m_vector *vector,
                   const struct m_vector *single);
// Sets a vector of variables to `singles`, which are vectors of one element.
void m_vector_join(struct m_kernel *k, const struct m_vector *vector,
                   const struct m_vector *singles);
m_value m_unpack(struct m_kernel *k, const struct m_vector *vector, int index); // widened
// Narrows values of og_type_wide(type), two at a time where the target can.
struct m_vector m_pack(struct m_kernel *k, opgen_type type, int count, const m_value *values);

// These move a vector in as few accesses as they can, so its address must be aligned to its size or
// to 16 bytes. A load whose guard fails leaves the variables as they were.
void m_load_vector(struct m_kernel *k, const struct m_vector *variables, struct m_address address,
                   m_value guard);
void m_store_vector(struct m_kernel *k, const struct m_vector *vector, struct m_address address,
                    m_value guard);
// An element at a time, each `step` bytes (an i32) after the last, and with no guard.
void m_gather_vector(struct m_kernel *k, const struct m_vector *variables, struct m_address address,
                     m_value step);
// One element, widened; 0 where the guard fails.
m_value m_load(struct m_kernel *k, opgen_type type, struct m_address address, m_value guard);
void m_store(struct m_kernel *k, opgen_type type, m_value value, struct m_address address,
             m_value guard);

// cp.async of 4, 8 or a multiple of 16 bytes, from sm_80. A commit makes a group of the thread's
// copies so far, and it may read them once it has awaited all but some `pending` later groups.
// ptxas miscompiles a copy with a `policy` if it can split the shared address into a register
// and a uniform, so that address must come straight from a shuffle.
void m_copy_async(struct m_kernel *k, struct m_address shared, struct m_address global, int bytes,
                  m_value policy, m_value guard);
// Where `streams` holds, the L2 cache drops what is copied before anything else.
m_value m_cache_policy(struct m_kernel *k, m_value streams);
void m_commit_copies(struct m_kernel *k);
void m_await_copies(struct m_kernel *k, int pending, m_value guard);
void m_prefetch_l2(struct m_kernel *k, struct m_address global, m_value guard);

// Relaxed, on a u32. Both give what it held before, or 0 where the guard fails.
m_value m_atomic_add(struct m_kernel *k, struct m_address address, m_value term, m_value guard);
m_value m_atomic_exchange(struct m_kernel *k, struct m_address shared, m_value word, m_value guard);
// Likewise on a u64, which it sets to `mark` only if it is 0.
m_value m_atomic_claim(struct m_kernel *k, struct m_address shared, m_value mark, m_value guard);
// Relaxed, on an integer of a wide type. `op` is OG_ADD, OG_MIN or OG_MAX.
void m_atomic_reduce(struct m_kernel *k, enum og_operator op, struct m_address address,
                     m_value term, m_value guard);
// Writes a word whole, where other threads may read it or write it too.
void m_store_relaxed(struct m_kernel *k, struct m_address global, m_value value, m_value guard);

// u32 counters in global memory, at the GPU's scope.
m_value m_load_acquire(struct m_kernel *k, m_value address);
// Adds 1, or returns to 0 from `limit`. The first is red.release; the second atom.acq_rel, which
// gives the count before it.
void m_count_release(struct m_kernel *k, m_value address, m_value limit);
m_value m_count_exchange(struct m_kernel *k, m_value address, m_value limit);
// The same count, which orders nothing and so waits for no earlier store.
void m_count_relaxed(struct m_kernel *k, m_value address, m_value limit);

// Reads a u64 in global memory whole, at the GPU's scope, and orders no other access.
m_value m_load_relaxed(struct m_kernel *k, m_value address);

#endif
