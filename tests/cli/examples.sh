# shellcheck shell=sh
# Builds and runs the examples against an installed copy, away from the source and build trees.
. "$top_srcdir/tests/lib.sh"
need pkg-config

root=$scratch/root
$MAKE -s -C "$top_builddir" install DESTDIR="$root" >install.log 2>&1 || fail "$(cat install.log)"
unset MAKEFLAGS MAKELEVEL OPGEN OPGEN_SIM_LIBRARY
export PATH="$root$bindir:$PATH" LD_LIBRARY_PATH="$root$libdir${LD_LIBRARY_PATH#"$top_builddir/.libs"}"
export PKG_CONFIG_PATH="$root$libdir/pkgconfig" PKG_CONFIG_SYSROOT_DIR="$root"
export PKG_CONFIG_ALLOW_SYSTEM_CFLAGS=1 PKG_CONFIG_ALLOW_SYSTEM_LIBS=1
export ACLOCAL_PATH="$root$datadir/aclocal" CMAKE_PREFIX_PATH="$root${bindir%/*}"
export CFLAGS="$CFLAGS -O0 -Wall -Wextra -Werror"
export CXXFLAGS="$CFLAGS"

# An installed tree may be moved.
moved="$scratch/moved tree"
cp -R "$root" "$moved"

copy_example() {
    mkdir 'my project'
    cd 'my project' || exit
    cp -R "$top_srcdir/examples/$1/." .
    chmod -R u+w .
}

# A machine that only runs the tests may lack a build system.
has() {
    for tool; do
        command -v "$tool" >/dev/null && continue
        [ "${CI:-}" != true ] || missing "$tool"
        echo "SKIP: $test_case, since $tool is missing"
        return 1
    done
}

# Makes everything here older than what is written next, without waiting for the clock.
backdate() {
    find . -exec touch -r "$root$bindir/opgen" {} +
}

imports_from_the_library() {
    echo 'import "activation.op"; op f(x: f32[N]) -> (y: f32[N]) { y = silu(x); }' >f.op
    opgen f.op -o f.ptx --depfile f.d
    contains f.d "$root"
}

typed_functions() {
    copy_example c
    $MAKE -s
}

with_automake() {
    has autoreconf automake || return 0
    copy_example automake
    autoreconf --install
    mkdir build
    (cd build && ../configure -q OPGEN="$moved$bindir/opgen" && $MAKE -s && ./sampler)
    backdate
    echo 'fn heated(v, temperature) = v * temperature;' >heat.op
    $MAKE -s -C build
    ! build/sampler || fail "the changed import was not compiled"
    $MAKE -s -C build clean
    [ ! -e build/sample.c ] || fail "make clean left sample.c"
}

with_cmake() {
    has cmake g++ || return 0
    copy_example cmake
    mkdir 'my imports'
    echo 'fn f(v) = v;' >'my imports/an import.op'
    echo 'import "an import.op"; op g(x: f32[]) -> (y: f32[]) { y = f(x); }' >'my op.op'
    echo 'opgen_add_library(more "my op.op" IMPORT_DIRS "my imports")' >>CMakeLists.txt
    CMAKE_PREFIX_PATH="$moved${bindir%/*}" cmake -S . -B 'my build' >/dev/null
    cmake --build 'my build' >/dev/null
    'my build/norms'
    echo 'fn f(v) = misspelt;' >'my imports/an import.op'
    refuses 2 "misspelt" cmake --build 'my build' -- more
}

vendored() {
    copy_example vendored
    $MAKE -s generated
    $MAKE -s CFLAGS="$CFLAGS -std=c11 -pedantic"
    ! ldd example | grep libopgen || fail "it needs libopgen"
}

bare_driver() {
    copy_example driver
    driver=libopgen-sim.so
    [ "$OPGEN_DEVICE" = sim ] || driver=libcuda.so.1
    $MAKE -s DEVICE="$OPGEN_DEVICE" DRIVER=$driver
}

check imports_from_the_library typed_functions with_automake with_cmake vendored bare_driver
