# shellcheck shell=sh
# ptxas takes a sample of the library's PTX and spills nothing. At about 0.1 s a kernel, every op in
# every type is left to OPGEN_LONG_TESTS=1, where a few kernels may spill a few registers.
. "$top_srcdir/tests/lib.sh"
need_ptxas

allowed_spill=0

# verify FILE ARCH [FLAG...]
verify() {
    file=$1 arch=$2
    shift 2
    "$OPGEN" "$top_srcdir/ops/$file.op" --arch "$arch" --verify "$@" >report 2>warnings ||
        fail "$file for $arch: $(cat warnings)"
    [ ! -s warnings ] || fail "$file for $arch: $(cat warnings)"
    awk -v most="$allowed_spill" '
        NR > 1 && ($2 < 1 || $4 > most || $5 > most) { print; bad = 1 }
        END { exit bad || NR < 2 }' report ||
        fail "$file spills over $allowed_spill bytes on $arch"
}

main_ops() {
    verify batchnorm sm_90 --op batchnorm_train,batchnorm_infer
    verify dot sm_90
    verify axpy sm_90
    verify broadcast sm_90
}

other_ops() {
    verify batchnorm sm_80 --op batchnorm_train,batchnorm_backward --type T=f16
    verify layernorm sm_90 --type T=bf16
    verify softmax sm_90 --op softmax --type T=f16
    verify fp8 sm_89 --op quantize_e4m3 --type T=f16
}

every_target() {
    for arch in sm_75 sm_80 sm_86 sm_89 sm_100 sm_120; do
        verify rmsnorm $arch --op rmsnorm --type T=bf16
    done
}

awkward_names() {
    "$OPGEN" "$top_srcdir/tests/cli/awkward.op" --op double,class,WARP_SZ,stream -o awkward.cubin
}

whole_library() {
    allowed_spill=24 # as docs/architecture.md states
    for path in "$top_srcdir"/ops/*.op; do
        verify "$(basename "$path" .op)" sm_90
    done
}

check awkward_names main_ops every_target other_ops ${OPGEN_LONG_TESTS:+whole_library}
