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

# first_block LANGUAGE PAGE
first_block() {
    sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`\$/q; /^\`\`\`/!p;}" "$top_srcdir/$2"
}

the_readmes_function() {
    first_block op README.md >norm.op
    first_block c README.md >main.c
    cat >>main.c <<'END'
int main(void) {
    float row[] = {1, 7};
    void *x;
    return opgen_malloc(&x, 8) || opgen_copy_to_device(x, row, 8) || normalize(x, 1, 2, NULL) ||
           opgen_copy_to_host(row, x, 8) || opgen_free(x) || !(row[1] > 1.3999F && row[1] < 1.4001F);
}
END
    opgen norm.op -o norm.c --type T=f32
    # shellcheck disable=SC2046,SC2086 # lists of flags
    $CC $CFLAGS main.c norm.c $LDFLAGS $(pkg-config --cflags --libs opgen)
    ./a.out
}

the_first_program_of_the_manual() {
    first_block c docs/api.md >main.c
    opgen softmax.op --op softmax --type T=f32 -o softmax.ptx
    # shellcheck disable=SC2046,SC2086 # lists of flags
    $CC $CFLAGS main.c $LDFLAGS $(pkg-config --cflags --libs opgen)
    [ "$(./a.out)" = '0.27 0.73' ] || fail "it prints $(./a.out)"
}

the_manuals_makefile() {
    first_block make docs/embedding.md >Makefile
    echo 'fn f(v) = v;' >f.op
    echo 'import "f.op"; op g(x: f32[]) -> (y: f32[]) { y = f(x); }' >norm.op
    echo '#include "norm.h"' >app.c
    echo 'int main(void) { return norm_g(NULL, NULL) != OPGEN_BAD_ARGUMENT; }' >>app.c
    $MAKE -s
    ./app
    backdate
    touch f.op
    $MAKE -s
    [ -n "$(find app -newer app.c)" ] || fail "the program was not linked again"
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

# a/norm.op adds 1 and b/norm.op adds 2, and main.c fails unless it gets both.
write_two_norms() {
    mkdir a b
    echo 'op up(x: f32[]) -> (y: f32[]) { y = x + 1; }' >a/norm.op
    echo 'op up(x: f32[]) -> (y: f32[]) { y = x + 2; }' >b/norm.op
    cat >main.c <<'END'
#include "a_norm.h"
#include "b_norm.h"

int main(void) {
    float value = 4;
    opgen_tensor x = opgen_contiguous(NULL, OPGEN_F32, 0, NULL);
    return opgen_malloc(&x.data, 4) || opgen_copy_to_device(x.data, &value, 4) ||
           a_norm_up(&(a_norm_up_args){&x, &x}, NULL) || b_norm_up(&(b_norm_up_args){&x, &x}, NULL) ||
           opgen_copy_to_host(&value, x.data, 4) || opgen_free(x.data) || value != 7;
}
END
}

# write_project LINE...: a CMake project whose program links what the lines define as `kernels`.
write_project() {
    printf '%s\n' 'cmake_minimum_required(VERSION 3.20)' 'project(app C)' "$@" \
        'add_executable(app main.c)' 'target_link_libraries(app PRIVATE kernels)' >CMakeLists.txt
}

# build FOLDER [CMAKE ARGUMENT...]
build() {
    { cmake -S . -B "$@" && cmake --build "$1"; } >log 2>&1 || fail "$(tail -n 30 log)"
}

cmake_tells_files_of_one_name_apart() {
    has cmake || return 0
    write_two_norms
    write_project 'find_package(opgen REQUIRED)' 'opgen_add_library(kernels a/norm.op b/norm.op)' \
        'install(TARGETS kernels EXPORT app)' 'install(EXPORT app DESTINATION lib/cmake)'
    build one -DCMAKE_UNITY_BUILD=ON
    one/app
    write_project 'find_package(opgen REQUIRED)' 'add_library(kernels INTERFACE)' \
        'opgen_add_library(a a/norm.op NAME a_norm)' 'opgen_add_library(b b/norm.op NAME b_norm)' \
        'target_link_libraries(kernels INTERFACE a b)'
    build one
    one/app
    echo 'op down(x: f32[]) -> (y: f32[]) { y = x - 1; }' >down.op
    sed -i 's|a/norm.op|& down.op|' CMakeLists.txt
    build one
    contains one/a.opgen/a_norm.h a_norm_down
    sed -i 's/ NAME ._norm//' CMakeLists.txt
    refuses 1 "INTERFACE_OPGEN_SOURCE_OF_norm" cmake -S . -B one >/dev/null
    write_project 'find_package(opgen REQUIRED)' 'opgen_add_library(kernels down.op --op down)'
    refuses 1 "put OPTIONS before --op" cmake -S . -B one >/dev/null
}

# CMake takes any system that is named for another one. This one's programs can be run.
cmake_cross_compiles() {
    has cmake || return 0
    write_two_norms
    write_project 'find_package(opgen REQUIRED)' 'opgen_add_library(kernels a/norm.op b/norm.op)'
    cp -R "$root" host
    rm "host$libdir"/libopgen.*
    build with_host -DCMAKE_SYSTEM_NAME=Linux -Dopgen_DIR="$PWD/host$libdir/cmake/opgen"
    with_host/app
    cp -R "$root" target
    sed -i 's/project(app C)/project(app NONE)/' CMakeLists.txt # as a project of CUDA alone has no C
    rm "target$bindir/opgen"
    build with_both -DCMAKE_SYSTEM_NAME=Linux -Dopgen_DIR="$PWD/target$libdir/cmake/opgen" \
        -DOPGEN_COMPILER="$PWD/host$bindir/opgen"
    ldd with_both/app | grep -q libopgen || fail "the target's library was not used"
    with_both/app
}

cmake_builds_opgen_as_a_dependency() {
    has cmake || return 0
    write_two_norms
    $MAKE -s -C "$top_builddir" distdir distdir="$PWD/release" >log 2>&1 || fail "$(cat log)"
    tar -cf release.tar release
    write_project 'include(FetchContent)' "FetchContent_Declare(opgen URL $PWD/release.tar)" \
        'FetchContent_MakeAvailable(opgen)' 'opgen_add_library(kernels a/norm.op b/norm.op)'
    build out -DOPGEN_HOST_CC="$CC" -DOPGEN_HOST_CFLAGS=-O0 -DCMAKE_PREFIX_PATH=
    LD_LIBRARY_PATH=$(sed -n 's/^opgen_SIMULATOR_DIR:INTERNAL=//p' out/CMakeCache.txt):$LD_LIBRARY_PATH out/app
    ! ldd out/app | grep libopgen || fail "it needs libopgen"
    sed -i 's/project(app C)/project(app NONE)/' CMakeLists.txt
    refuses 1 "needs C or CXX" cmake -S . -B out >/dev/null
}

installs_the_manual() {
    cd "$root$datadir/doc/opgen" || exit
    for file in README.md docs/api.md docs/language.md examples/c/main.c; do
        cmp $file "$top_srcdir/$file"
    done
}

vendored() {
    copy_example vendored
    $MAKE -s generated
    $MAKE -s CFLAGS="$CFLAGS -std=c11 -pedantic"
    ! ldd example | grep libopgen || fail "it needs libopgen"
    ! command -v clang >/dev/null || clang -fsyntax-only -Wall -Wextra -Werror generated/opgen.c
}

bare_driver() {
    copy_example driver
    driver=libopgen-sim.so
    [ "$OPGEN_DEVICE" = sim ] || driver=libcuda.so.1
    $MAKE -s DEVICE="$OPGEN_DEVICE" DRIVER=$driver
}

check imports_from_the_library typed_functions the_readmes_function the_first_program_of_the_manual \
    the_manuals_makefile with_automake with_cmake \
    cmake_tells_files_of_one_name_apart cmake_cross_compiles cmake_builds_opgen_as_a_dependency \
    installs_the_manual vendored bare_driver
