#!/bin/sh
# `opgen plan --explain`: its figures, and each kind of note at its line.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

cat >ops.op <<'OPS'
op add(a: f32[M, N], b: f32[M, N]) -> (y: f32[M, N]) {
    y = a + b;
}
op pick(x: f32[V], ids: i32[N]) -> (y: f32[N]) {
    y = x[V = ids];
}
op smooth(inout u: f32[N]) {
    u = u + u[N = index(N) + 1 else 0];
}
op centre(x: f32[M, N]) -> (y: f32[M, N]) {
    rows = mean(x over N);
    y = x - max(x - rows over M);
}
op blur(x: f32[N, L], k: i32) -> (y: f32[N, L]) {
    axis K = k;
    y = sum(x[L = index(L) + index(K) else 0] over K);
}
op apart(a: f32[M], b: f32[N]) -> (y: f32[M], z: f32[N]) {
    y = a + 1;
    z = b * 2;
}
grad blur_vjp of blur(x);
op running(x: f32[M, N]) -> (y: f32[N]) {
    y = max(sum(x along N) over M);
}
op move(inout t: f32[S, D], from: i32[N], to: i32[N]) {
    t[S = to] = t[S = from];
}
op bins(x: f32[N], key: i32[N], V: size) -> (y: f32[V]) {
    y = sum(x over N into V = key);
}
op weigh(q: f32[D], k: f32[L, D], v: f32[L, D], n: i32[]) -> (y: f32[D]) {
    axis J = min(n, size(L));
    y = sum(sum(q * k[L = index(J)] over D) * v[L = index(J)] over J);
}
OPS
source=$PWD/ops.op

explain() {
    op=$1
    shift
    "$OPGEN" plan "$source" --op "$op" --device h100 --explain "$@" >out
}

has_note() {
    grep -q "ops.op:$1:[0-9]*: note: $2" out || fail "no note '$2' at line $1: $(cat out)"
}

dense_tensors() {
    explain add a=1000x1000 b=1000x1000
    contains out 'takes 1 launch and no workspace.'
    contains out 'It moves 12 MB, which is 1.00 times the least possible, 12 MB.'
    [ "$(grep -c ' 4 MB  in vectors of 4$' out)" = 3 ] || fail "$(cat out)"
    contains out 'Nothing in it looks slow.'
    explain add a=0x3 b=0x3
    contains out 'takes 0 launches'
}

suggested_strides_give_vectors() {
    for strides in 2000,2 1001,1; do
        explain add a=1000x1000::$strides b=1000x1000
        has_note 2 "'a' is read in single elements, since"
        better=$(sed -n 's/.*the strides \([0-9,]*\) would allow vectors of 4$/\1/p' out)
        [ -n "$better" ] || fail "no strides are suggested: $(cat out)"
        explain add "a=1000x1000::$better" b=1000x1000
        contains out 'Nothing in it looks slow.'
    done
}

gather() {
    explain pick x=1000000 ids=1000
    has_note 5 "'x' is read in single elements, since its positions are computed"
    contains out 'It moves 12 kB, which is 1.00 times'
}

a_temporary_keeps_rows_together() {
    explain move t=1000x4096 from=64 to=64
    grep -q 'writes t  .* in vectors of 4' out || fail "$(cat out)"
}

general_variant() {
    explain pick x=5000000000 ids=1000
    has_note 4 'launch 1 is the general variant, with 64-bit indices, since an extent'
}

copy() {
    explain smooth u=1000000
    contains out 'takes 1 copy, 1 launch'
    contains out 'It moves 16 MB, which is 2.00 times'
    has_note 8 "'u' is copied first"
}

further_launches() {
    explain centre x=4096x4096
    contains out 'takes 2 launches'
    has_note 11 'a reduction must finish in launch 1, and reaches launch 2 .* of 16.4 kB'
    explain running x=4096x4096
    has_note 24 'a scan must finish in launch 1'
    explain apart a=1000 b=3000
    has_note 20 "'z' needs launch 2"
}

window() {
    explain blur x=1000x1000 k=3
    has_note 16 "the window's extent along K is 3 only in this call.* fix k with --set"
    explain blur_vjp x=1000x1000 dy=1000x1000 dx=1000x1000 k=3
    contains out 'fix k with --set'
    explain blur x=1000x1000 k=3 --set k=3
    contains out 'Nothing in it looks slow.'
}

ragged_rows() {
    "$OPGEN" plan "$top_srcdir/ops/sparse.op" --op csr_matvec --device h100 --explain \
        offsets=1001 columns=100100 values=100100 x=5000 >out
    contains out 'if its ragged rows have 100 positions each'
    grep -q 'reads  values  *400 kB' out || fail "$(cat out)"
    explain weigh q=128 k=4096x128 v=4096x128 n=
    contains out 'if its ragged rows are as long as their bound'
}

keys() {
    explain bins x=1000000 key=1000000 V=100
    contains out 'Nothing in it looks slow.'
    explain bins x=1000000 key=1000000 V=100000
    has_note 29 "'x' is read by 2 launches"
}

compiled_file() {
    explain centre x=4096x4096
    sed '/^$/,$d' out >from_source
    "$OPGEN" "$source" --op centre -o centre.ptx
    "$OPGEN" plan centre.ptx x=4096x4096 --device h100 --explain >out
    sed '/^$/,$d' out | cmp - from_source
    grep -q '^note: a reduction must finish in launch 1' out || fail "$(cat out)"
}

batch_invariance() {
    set -- "$top_srcdir/ops/softmax.op" --op softmax --device h100 --batch-invariant
    "$OPGEN" plan "$@" --explain x=64x1024 y=64x1024::1025,1 >out
    contains out "Launch 2 copies 'y' from the workspace: 262 kB."
    contains out "note: 'y' passes through a packed copy"
    refuses 1 "'y' must be repacked" "$OPGEN" plan "$@" x=64x1024 y=64x1024::1025,1
}

rankings() {
    set -- "$OPGEN" plan "$top_srcdir/ops/order.op" --device h100 --explain
    "$@" --op topk x=1000x100000:f32 K=50 >out
    contains out 'It moves 800 MB, which is 2.00 times the least possible, 400 MB.'
    contains out 'It sorts what the select has gathered.'
    # Each of two passes reads its keys twice, and the first hands over pairs of 8 bytes.
    "$@" --op sort x=1000000:bf16 >out
    contains out 'It moves 26 MB'
    contains out 'Nothing in it looks slow.'
}

refusal() {
    refuses 1 "'y'" explain add a=4x4 b=4x4 y=4x4::0,1
}

check dense_tensors suggested_strides_give_vectors gather a_temporary_keeps_rows_together \
    general_variant copy further_launches window ragged_rows keys compiled_file \
    batch_invariance rankings refusal
