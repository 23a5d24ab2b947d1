// The machine's opcodes, declared once. Printing, verifying, liveness and the PTX version all
// follow from this table.
#ifndef OPGEN_MACHINE_OPCODES_H
#define OPGEN_MACHINE_OPCODES_H

#include <stdbool.h>

// X(NAME, pattern, results, effect, arch, version)
//
// In a pattern, # stands for a suffix:
//     #t the instruction's type      #b that type as plain bits     #s the source's type
//     #m space, cache, vector length and type of a memory access
// and $ for the next operand:
//     $t of the instruction's type   $s of the source's type        $v a vector of $t
//     $p a predicate                 $h, $r, $d 16, 32 and 64 bits
//     $a an address: base, offset    $o an offset in the parameter  $l a label     $c a comment
// Results come first among the operands; a load has one for each element of its vector.
//
// A PURE instruction depends on its operands alone, and one that READS also on memory or other
// lanes; both go when their results are unused. One that ACTS stays, as does a NOTE, which does not
// run.
//
// `arch` is the lowest target, and `version` the PTX version that its generation needs: later
// generations have the opcode from their first.
#define M_OPCODES(X)                                                                               \
    X(MOV, "mov.#t $t,$t", 1, PURE, 75, 63)                                                        \
    X(ADD, "add.#t $t,$t,$t", 1, PURE, 75, 63)                                                     \
    X(SUB, "sub.#t $t,$t,$t", 1, PURE, 75, 63)                                                     \
    X(MUL_LOW, "mul.lo.#t $t,$t,$t", 1, PURE, 75, 63)                                              \
    X(MUL_HIGH, "mul.hi.#t $t,$t,$t", 1, PURE, 75, 63)                                             \
    X(MUL_WIDE, "mul.wide.#s $d,$s,$s", 1, PURE, 75, 63)                                           \
    X(MAD_LOW, "mad.lo.#t $t,$t,$t,$t", 1, PURE, 75, 63)                                           \
    X(DIV, "div.#t $t,$t,$t", 1, PURE, 75, 63)                                                     \
    X(REM, "rem.#t $t,$t,$t", 1, PURE, 75, 63)                                                     \
    X(NEG, "neg.#t $t,$t", 1, PURE, 75, 63)                                                        \
    X(ABS, "abs.#t $t,$t", 1, PURE, 75, 63)                                                        \
    X(MIN, "min.#t $t,$t,$t", 1, PURE, 75, 63)                                                     \
    X(MAX, "max.#t $t,$t,$t", 1, PURE, 75, 63)                                                     \
    X(MIN_NAN, "min.NaN.#t $t,$t,$t", 1, PURE, 80, 70)                                             \
    X(MAX_NAN, "max.NaN.#t $t,$t,$t", 1, PURE, 80, 70)                                             \
    X(FLOAT_ADD, "add.rn.#t $t,$t,$t", 1, PURE, 75, 63)                                            \
    X(FLOAT_SUB, "sub.rn.#t $t,$t,$t", 1, PURE, 75, 63)                                            \
    X(FLOAT_MUL, "mul.rn.#t $t,$t,$t", 1, PURE, 75, 63)                                            \
    X(FLOAT_DIV, "div.rn.#t $t,$t,$t", 1, PURE, 75, 63)                                            \
    X(RCP, "rcp.rn.#t $t,$t", 1, PURE, 75, 63)                                                     \
    X(FMA, "fma.rn.#t $t,$t,$t,$t", 1, PURE, 75, 63)                                               \
    X(SQRT, "sqrt.rn.#t $t,$t", 1, PURE, 75, 63)                                                   \
    X(COPYSIGN, "copysign.#t $t,$t,$t", 1, PURE, 75, 63)                                           \
    X(FLOOR, "cvt.rmi.#t.#t $t,$t", 1, PURE, 75, 63)                                               \
    X(CEIL, "cvt.rpi.#t.#t $t,$t", 1, PURE, 75, 63)                                                \
    X(ROUND, "cvt.rni.#t.#t $t,$t", 1, PURE, 75, 63)                                               \
    X(TRUNC, "cvt.rzi.#t.#s $t,$s", 1, PURE, 75, 63)                                               \
    X(APPROX_EXP2, "ex2.approx.ftz.f32 $r,$r", 1, PURE, 75, 63)                                    \
    X(APPROX_LOG2, "lg2.approx.ftz.f32 $r,$r", 1, PURE, 75, 63)                                    \
    X(APPROX_RCP, "rcp.approx.ftz.f32 $r,$r", 1, PURE, 75, 63)                                     \
    X(APPROX_RSQRT, "rsqrt.approx.ftz.f32 $r,$r", 1, PURE, 75, 63)                                 \
    X(AND, "and.#b $t,$t,$t", 1, PURE, 75, 63)                                                     \
    X(OR, "or.#b $t,$t,$t", 1, PURE, 75, 63)                                                       \
    X(XOR, "xor.#b $t,$t,$t", 1, PURE, 75, 63)                                                     \
    X(NOT, "not.#b $t,$t", 1, PURE, 75, 63)                                                        \
    X(LOGIC, "lop3.b32 $r,$r,$r,$r,$r", 1, PURE, 75, 63)                                           \
    X(SHL, "shl.#b $t,$t,$r", 1, PURE, 75, 63)                                                     \
    X(SHR, "shr.#t $t,$t,$r", 1, PURE, 75, 63)                                                     \
    X(LEADING_ZEROS, "clz.#b $r,$t", 1, PURE, 75, 63)                                              \
    X(POPULATION, "popc.b32 $r,$r", 1, PURE, 75, 63)                                               \
    X(PERMUTE, "prmt.b32 $r,$r,$r,$r", 1, PURE, 75, 63)                                            \
    X(EQ, "setp.eq.#s $p,$s,$s", 1, PURE, 75, 63)                                                  \
    X(NE, "setp.ne.#s $p,$s,$s", 1, PURE, 75, 63)                                                  \
    X(LT, "setp.lt.#s $p,$s,$s", 1, PURE, 75, 63)                                                  \
    X(LE, "setp.le.#s $p,$s,$s", 1, PURE, 75, 63)                                                  \
    X(FLOAT_NE, "setp.neu.#s $p,$s,$s", 1, PURE, 75, 63)                                           \
    X(EITHER_NAN, "setp.nan.#s $p,$s,$s", 1, PURE, 75, 63)                                         \
    X(SELECT, "selp.#t $t,$t,$t,$p", 1, PURE, 75, 63)                                              \
    X(CONVERT, "cvt.#t.#s $t,$s", 1, PURE, 75, 63)                                                 \
    X(CONVERT_NEAREST, "cvt.rn.#t.#s $t,$s", 1, PURE, 75, 63)                                      \
    X(CONVERT_DOWN, "cvt.rz.#t.#s $t,$s", 1, PURE, 75, 63)                                         \
    X(FROM_F16, "cvt.f32.f16 $r,$r", 1, PURE, 75, 63)                                              \
    X(TO_F16, "cvt.rn.f16.f32 $r,$r", 1, PURE, 75, 63)                                             \
    X(TO_F16_PAIR, "cvt.rn.f16x2.f32 $r,$r,$r", 1, PURE, 80, 70)                                   \
    X(TO_BF16_PAIR, "cvt.rn.bf16x2.f32 $r,$r,$r", 1, PURE, 80, 70)                                 \
    X(TO_E4M3_PAIR, "cvt.rn.satfinite.e4m3x2.f32 $h,$r,$r", 1, PURE, 89, 81)                       \
    X(TO_E5M2_PAIR, "cvt.rn.satfinite.e5m2x2.f32 $h,$r,$r", 1, PURE, 89, 81)                       \
    X(FROM_E4M3_PAIR, "cvt.rn.f16x2.e4m3x2 $r,$h", 1, PURE, 89, 81)                                \
    X(FROM_E5M2_PAIR, "cvt.rn.f16x2.e5m2x2 $r,$h", 1, PURE, 89, 81)                                \
    X(LOW_HALF, "mov.b32 {$h,_},$r", 1, PURE, 75, 63)                                              \
    X(HIGH_HALF, "mov.b32 {_,$h},$r", 1, PURE, 75, 63)                                             \
    X(JOIN_HALVES, "mov.b32 $r,{$h,$h}", 1, PURE, 75, 63)                                          \
    X(LOW_WORD, "mov.b64 {$r,_},$d", 1, PURE, 75, 63)                                              \
    X(HIGH_WORD, "mov.b64 {_,$r},$d", 1, PURE, 75, 63)                                             \
    X(JOIN_WORDS, "mov.b64 $d,{$r,$r}", 1, PURE, 75, 63)                                           \
    X(THREAD_ID, "mov.u32 $r,%tid.x", 1, PURE, 75, 63)                                             \
    X(BLOCK_SIZE, "mov.u32 $r,%ntid.x", 1, PURE, 75, 63)                                           \
    X(BLOCK_ID, "mov.u32 $r,%ctaid.x", 1, PURE, 75, 63)                                            \
    X(GRID_SIZE, "mov.u32 $r,%nctaid.x", 1, PURE, 75, 63)                                          \
    X(SHUFFLE_BUTTERFLY, "shfl.sync.bfly.b32 $r,$r,$r,31,-1", 1, READS, 75, 63)                    \
    X(SHUFFLE_FROM_LANE, "shfl.sync.idx.b32 $r,$r,$r,31,-1", 1, READS, 75, 63)                     \
    X(BALLOT, "vote.sync.ballot.b32 $r,$p,-1", 1, READS, 75, 63)                                   \
    X(MATCH, "match.any.sync.#b $r,$t,-1", 1, READS, 75, 63)                                       \
    X(WARP_BARRIER, "bar.warp.sync -1", 0, ACTS, 75, 63)                                           \
    X(BARRIER, "bar.sync 0", 0, ACTS, 75, 63)                                                      \
    X(BARRIER_ANY, "bar.red.or.pred $p,0,$p", 1, ACTS, 75, 63)                                     \
    X(AWAIT_KERNEL, "griddepcontrol.wait", 0, ACTS, 90, 78)                                        \
    X(RELEASE_KERNEL, "griddepcontrol.launch_dependents", 0, ACTS, 90, 78)                         \
    X(SLEEP, "nanosleep.u32 $r", 0, ACTS, 75, 63)                                                  \
    X(SHARED_BASE, "mov.u32 $r," M_SHARED_NAME, 1, PURE, 75, 63)                                   \
    X(PARAM_BASE, "mov.u64 $d," M_PARAM_NAME, 1, PURE, 75, 63)                                     \
    X(PARAM, "ld.param.#b $t,[" M_PARAM_NAME "$o]", 1, PURE, 75, 63)                               \
    X(PARAM_INDEXED, "ld.param.#b $t,$a", 1, PURE, 75, 63)                                         \
    X(LOAD, "ld#m $v,$a", 1, READS, 75, 63)                                                        \
    X(STORE, "st#m $a,$v", 0, ACTS, 75, 63)                                                        \
    X(COPY_SMALL, "cp.async.ca.shared.global $a,$a,$r", 0, ACTS, 80, 70)                           \
    X(COPY_16, "cp.async.cg.shared.global $a,$a,16", 0, ACTS, 80, 70)                              \
    X(COPY_STREAM, "cp.async.cg.shared.global.L2::cache_hint $a,$a,16,$d", 0, ACTS, 80, 74)        \
    X(EVICT_FIRST, "createpolicy.fractional.L2::evict_first.b64 $d", 1, PURE, 80, 74)              \
    X(EVICT_NORMAL, "createpolicy.fractional.L2::evict_normal.b64 $d", 1, PURE, 80, 74)            \
    X(COMMIT_COPIES, "cp.async.commit_group", 0, ACTS, 80, 70)                                     \
    X(AWAIT_COPIES, "cp.async.wait_group $r", 0, ACTS, 80, 70)                                     \
    X(PREFETCH_L2, "prefetch.global.L2 $a", 0, ACTS, 75, 63)                                       \
    X(LOAD_ACQUIRE, "ld.acquire.gpu.global.u32 $r,[$d]", 1, ACTS, 75, 63)                          \
    X(COUNT_RELEASE, "red.release.gpu.global.inc.u32 [$d],$r", 0, ACTS, 75, 63)                    \
    X(COUNT_RELAXED, "red.relaxed.gpu.global.inc.u32 [$d],$r", 0, ACTS, 75, 63)                    \
    X(COUNT_EXCHANGE, "atom.acq_rel.gpu.global.inc.u32 $r,[$d],$r", 1, ACTS, 75, 63)               \
    X(ADD_GLOBAL, "atom.global.add.u32 $r,$a,$r", 1, ACTS, 75, 63)                                 \
    X(ADD_SHARED, "atom.shared.add.u32 $r,$a,$r", 1, ACTS, 75, 63)                                 \
    X(EXCHANGE_SHARED, "atom.shared.exch.b32 $r,$a,$r", 1, ACTS, 75, 63)                           \
    X(CLAIM_SHARED, "atom.shared.cas.b64 $d,$a,0,$d", 1, ACTS, 75, 63)                             \
    X(LOAD_RELAXED, "ld.relaxed.gpu.global.u64 $d,[$d]", 1, ACTS, 75, 63)                          \
    X(REDUCE_ADD_GLOBAL, "red.global.add.#t $a,$t", 0, ACTS, 75, 63)                               \
    X(REDUCE_MIN_GLOBAL, "red.global.min.#t $a,$t", 0, ACTS, 75, 63)                               \
    X(REDUCE_MAX_GLOBAL, "red.global.max.#t $a,$t", 0, ACTS, 75, 63)                               \
    X(REDUCE_ADD_SHARED, "red.shared.add.#t $a,$t", 0, ACTS, 75, 63)                               \
    X(REDUCE_MIN_SHARED, "red.shared.min.#t $a,$t", 0, ACTS, 75, 63)                               \
    X(REDUCE_MAX_SHARED, "red.shared.max.#t $a,$t", 0, ACTS, 75, 63)                               \
    X(STORE_RELAXED, "st.relaxed.gpu.global.#b $a,$t", 0, ACTS, 75, 63)                            \
    X(JUMP, "bra $l", 0, ACTS, 75, 63)                                                             \
    X(RETURN, "ret", 0, ACTS, 75, 63)                                                              \
    X(NO_UNROLL, ".pragma \"nounroll\"", 0, NOTE, 75, 63)                                          \
    X(COMMENT, "// $c", 0, NOTE, 75, 63)

#define M_PARAM_NAME "in"
#define M_SHARED_NAME "smem"

// MI_NONE marks an instruction that a pass has removed.
#define M_OPCODE_ENUM(name, pattern, results, effect, arch, version) MI_##name,
enum m_opcode { MI_NONE, M_OPCODES(M_OPCODE_ENUM) MI_OPCODE_COUNT };

enum m_effect { M_PURE, M_READS, M_ACTS, M_NOTE };

struct m_opcode_facts {
    const char *name, *pattern;
    int results;
    enum m_effect effect;
    int arch, version;
};

extern const struct m_opcode_facts m_opcodes[MI_OPCODE_COUNT];

static inline bool m_arch_has(int arch, enum m_opcode opcode) {
    return arch >= m_opcodes[opcode].arch;
}

#endif
