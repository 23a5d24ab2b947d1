# shellcheck shell=sh
# Sourced by the shell tests: stops at the first failure, and moves to an empty scratch folder.
set -eu
: "${top_srcdir:?run the tests through make check}" "${top_builddir:?}"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM
cd "$scratch"

fail() {
    printf 'FAIL: %s\n' "$*" >&2
    exit 1
}

skip() {
    printf 'SKIP: %s\n' "$*" >&2
    exit 77
}

# CI installs everything, so there a missing tool is a failure.
missing() {
    [ "${CI:-}" != true ] || fail "$* is missing"
    skip "$* is missing"
}

need() {
    for tool; do
        command -v "$tool" >/dev/null || missing "$tool"
    done
}

need_ptxas() {
    [ -n "$PTXAS" ] || missing ptxas
}

need_numpy() {
    "$PYTHON" -c 'import numpy' 2>/dev/null || missing numpy
}

# Builds a locale in this folder, since none may be installed, and switches to it.
use_decimal_comma() {
    need localedef
    printf 'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n' >numeric
    # It warns of the categories that are left out.
    localedef -c -i ./numeric ./comma 2>/dev/null || [ -f comma/LC_NUMERIC ] ||
        missing "localedef's character map"
    export LOCPATH="$PWD" LC_ALL='' LC_NUMERIC=comma
}

# check FUNCTION...: runs each case in a folder of its own, and reports it.
check() {
    for test_case; do
        mkdir "$scratch/$test_case"
        cd "$scratch/$test_case"
        "$test_case"
        echo "ok - $test_case"
    done
}

# contains FILE TEXT
contains() {
    grep -qF -e "$2" "$1" || fail "$1 lacks '$2'; it starts: $(head -c 2000 "$1")"
}

# refuses STATUS TEXT COMMAND...: the command must exit with STATUS and print TEXT as an error.
refuses() {
    wanted_status=$1 wanted_text=$2 status=0
    shift 2
    "$@" 2>"$scratch/stderr" || status=$?
    [ "$status" = "$wanted_status" ] ||
        fail "$* exited with $status, not $wanted_status: $(cat "$scratch/stderr")"
    contains "$scratch/stderr" "$wanted_text"
}
