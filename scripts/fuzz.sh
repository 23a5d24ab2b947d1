#!/bin/sh
# Fuzzes one parser with libFuzzer, under AddressSanitizer and UndefinedBehaviorSanitizer.
# Usage: scripts/fuzz.sh source|manifest|npy [LIBFUZZER ARGUMENT]...
# It runs for 15 minutes unless the arguments say otherwise. The corpus, and any input that fails,
# stay in build-fuzz/.
set -eu
cd "$(dirname "$0")/.."
. scripts/packages.sh

case ${1:-} in
source) harness=tests/language/fuzz.c ;;
manifest) harness=tests/runtime/fuzz.c ;;
npy) harness=tests/cli/fuzz_npy.c ;;
*) sed -n 's/^# Usage/usage/p' scripts/fuzz.sh >&2 && exit 2 ;;
esac
target=$1
shift

seed_source() {
    cp ../ops/*.op ../tests/language/messages/*.op "$1"
}

# One op to a file, without the checksum; and a whole .ptx, without the kernels' instructions.
seed_manifest() {
    for file in ../ops/*.op; do
        sed -n 's/^op \([a-z0-9_]*\)<T: float>.*/\1/p' "$file" | while read -r op; do
            ./opgen "$file" --op "$op" --type T=f16 --arch sm_90 --dump manifest |
                sed '$d' >"$1/$op"
        done
    done
    ./opgen ../ops/axpy.op --type T=f32 -o seed.ptx
    grep -v '^[[:space:]$]' seed.ptx >"$1/ptx"
}

seed_npy() {
    for code in f2 f4 f8 i1 u4 b1; do
        printf "\223NUMPY\1\0\74\0{'descr': '<%s', 'fortran_order': True, 'shape': (2, 3), }  %0*d" \
            $code $((6 * ${code#?})) 0 >"$1/$code"
    done
}

bootstrap
install_missing clang libclang-rt-dev
mkdir -p build-fuzz
cd build-fuzz
flags='-g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all'
# The arena looks for GCC's macro.
[ -f Makefile ] || ../configure --quiet --disable-shared CC=clang CPPFLAGS=-D__SANITIZE_ADDRESS__ \
    CFLAGS="$flags -fsanitize=fuzzer-no-link"
make -s -j"$(nproc)" src/lexer/parser.h opgen >/dev/null
# shellcheck disable=SC2086 # a list of flags
clang $flags -fsanitize=fuzzer -I../include -I../src "../$harness" \
    libcli.a libcompiler.a .libs/libruntime.a -lm -o "fuzz-$target"
mkdir -p "corpus/$target"
"seed_$target" "corpus/$target"
exec "./fuzz-$target" -max_total_time=900 -timeout=10 -artifact_prefix="$target-" "$@" \
    "corpus/$target"
