#!/bin/sh
# Installs what the tests need, builds in build-test/ with warnings as errors, and runs the linters
# and `make check`. Arguments go to configure. The last line is `N passed, N failed`.
set -eu
cd "$(dirname "$0")/.."
. scripts/packages.sh
build=$PWD/build-test
jobs=$(nproc)
passed=0 failed=0

install_tools() {
    bootstrap
    install_missing libcmocka-dev libmpfr-dev g++ cmake pkgconf autoconf automake git \
        clang-format clang-tidy shellcheck python3 python3-venv
    [ -x "$build/venv/bin/pip" ] || python3 -m venv "$build/venv"
    PATH=$build/venv/bin:$PATH:/usr/local/cuda/bin
    pip install -q --disable-pip-version-check -r scripts/requirements.txt
    command -v ptxas >/dev/null && return
    # NVIDIA's own wheel, without the rest of the compiler.
    pip install -q --disable-pip-version-check --no-deps 'nvidia-cuda-nvcc==13.0.88'
    ln -s "$(find "$build/venv/lib" -type f -name ptxas)" "$build/venv/bin/ptxas"
}

# sources PATTERN: the project's own files, with a NUL after each.
sources() {
    for folder in bench examples include ops python scripts src tests; do
        [ ! -d $folder ] || find $folder -name build -prune -o -type f -name "$1" -print0
    done | grep -zv '^src/lexer/\(parser\|scanner\|grammar\)\.[ch]$'
}

build_all() {
    (cd "$build" && ../configure --quiet --enable-werror "$@") &&
        make -s -C "$build" -j"$jobs" check TESTS= >"$build/make.log"
}

c_format() {
    { sources '*.[ch]' && sources '*.cpp'; } | xargs -0 clang-format --dry-run --Werror
}

c_lint() {
    # The examples include generated headers.
    mkdir -p "$build/lint/generated" &&
        "$build/opgen" examples/automake/sample.op -o "$build/lint/sample.c" &&
        "$build/opgen" examples/vendored/geometry.op -o "$build/lint/generated/geometry.c" &&
        "$build/opgen" ops/layernorm.op --type T=f32 -o "$build/lint/layernorm.c" || return
    # shellcheck disable=SC2016 # make expands these
    flags=$(make -s -C "$build" --eval 'flags: ; @echo $(AM_CPPFLAGS) $(WARNINGS)' flags)
    { sources '*.c' && sources '*.cpp'; } | sed -z 's|^|../|' | (
        cd "$build"
        # shellcheck disable=SC2086 # a list of flags
        xargs -0 -P "$jobs" -I{} clang-tidy --quiet --extra-arg=-fno-caret-diagnostics {} -- \
            $flags -isystem lint -DPACKAGE_VERSION='"0"'
    )
}

python_lint() {
    sources '*.py' | xargs -0 ruff check --quiet --no-cache &&
        sources '*.py' | xargs -0 ruff format --quiet --no-cache --diff
}

python_types() {
    sources '*.py' | grep -zv '^tests/' |
        xargs -0 mypy --strict --ignore-missing-imports --cache-dir "$build/mypy"
}

shell_lint() {
    sources '*.sh' | xargs -0 shellcheck --exclude=SC1091,SC2154 .ci/run
}

step() {
    echo "== $1"
    if "$@"; then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
        echo "FAIL: $1"
        return 1
    fi
}

# A test program counts once for each case that it reports, or else once.
make_check() {
    echo "== make check"
    find "$build/tests" -name '*.trs' -delete
    status=0 failed_before=$failed
    make -s -C "$build" -j"$jobs" check VERBOSE=1 || status=$?
    while read -r result; do
        cases=$(grep -c -e '^\[ *OK *\]' -e '^ok ' -e ' \.\.\. ok$' "${result%.trs}.log") || true
        case $(sed -n 's/^:test-result: //p' "$result") in
        PASS) passed=$((passed + (cases ? cases : 1))) ;;
        SKIP) ;;
        *) passed=$((passed + cases)) failed=$((failed + 1)) ;;
        esac
    done <<END
$(find "$build/tests" -name '*.trs')
END
    [ $status = 0 ] || [ $failed != $failed_before ] || failed=$((failed + 1))
}

mkdir -p "$build"
install_tools
if step build_all "$@"; then
    for linter in c_format python_lint python_types shell_lint c_lint; do
        step $linter || true
    done
    make_check
fi
echo "$passed passed, $failed failed"
[ $failed = 0 ]
