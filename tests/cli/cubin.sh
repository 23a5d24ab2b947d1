# shellcheck shell=sh
# Cubins, alone and in generated C. The simulator runs only PTX, so there it takes the PTX beside them.
. "$top_srcdir/tests/lib.sh"
need_ptxas

example=$top_srcdir/examples/vendored
arch=$("$OPGEN" plan "$example/geometry.op" points=3x2 query=2 |
    sed -n 's/.*"device".*"arch": "\([^"]*\)".*/\1/p')

a_cubin_stands_for_its_ptx() {
    for format in ptx cubin; do
        "$OPGEN" "$top_srcdir/ops/axpy.op" --type T=f32 --arch "$arch" -o a.$format
        "$OPGEN" plan a.$format alpha=2 x=1000 y=1000 >$format.json
    done
    cmp ptx.json cubin.json
    "$OPGEN" "$top_srcdir/ops/axpy.op" --type T=f32 --arch "$arch" -o again.cubin --verify >report
    cmp a.cubin again.cubin
    contains report "$(sed -n 's/.*"entry": "\(.*\)".*/\1/p' ptx.json)"

    [ "$OPGEN_DEVICE" = gpu ] || return 0
    need_numpy
    "$PYTHON" -c 'import numpy; numpy.save("x", numpy.arange(5, dtype="f4"))'
    "$OPGEN" run a.cubin alpha=2 x=x.npy y=x.npy --out .
    "$PYTHON" -c 'import numpy; assert list(numpy.load("y.npy")) == [0, 3, 6, 9, 12]'
}

# run_embedded TARGETS [NAME=VALUE...]
run_embedded() {
    mkdir generated
    "$OPGEN" "$example/geometry.op" -o generated/geometry.c --arch sm_75 --cubin "$1"
    cp "$example/main.c" .
    # shellcheck disable=SC2086 # lists of flags
    $CC $CFLAGS -std=c11 -Wall -Wextra -pedantic -Werror -I"$top_srcdir/include" main.c \
        generated/geometry.c $LDFLAGS -L"$top_builddir/.libs" -lopgen -o example
    shift
    env "$@" ./example
}

an_embedded_cubin_needs_no_jit() {
    run_embedded "sm_75,$arch" CUDA_DISABLE_PTX_JIT=1
}

the_ptx_serves_another_gpu() {
    run_embedded sm_75
}

check a_cubin_stands_for_its_ptx an_embedded_cubin_needs_no_jit the_ptx_serves_another_gpu
