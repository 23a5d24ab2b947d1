# shellcheck shell=sh
# `opgen FILE.op`: its flags, its refusals, and the care that it takes of files.
. "$top_srcdir/tests/lib.sh"

old='/* Written by opgen. Edit the .op file instead. */ int old;'

write_sources() {
    mkdir lib
    echo 'fn twice(v) = v + v;' >lib/twice.op
    cat >a.op <<'END'
import "twice.op";
op up<T: f16 | f32>(x: T[N]) -> (y: T[N]) { y = twice(x); }
op down(x: f32[N], by: f64 = 0.125) -> (y: f32[N]) { y = x * f32(by) / 2.5; }
END
}

# has_instance FILE OP TYPE
has_instance() {
    "$OPGEN" plan "$1" --device h100 --op "$2" "x=4:$3" >/dev/null 2>&1
}

selects_ops_and_types() {
    write_sources
    "$OPGEN" a.op -Ilib --type=T=f16 -o half.ptx
    has_instance half.ptx up f16 || fail "up<f16> is missing"
    has_instance half.ptx down f32 || fail "an op without T is missing"
    ! has_instance half.ptx up f32 || fail "--type let f32 through"
    "$OPGEN" -o up.ptx --op up -I lib --arch sm_90 a.op
    has_instance up.ptx up f32 || fail "up<f32> is missing"
    ! has_instance up.ptx down f32 || fail "--op let another op through"
    refuses 1 "compiled for sm_90, but a100 is sm_80" "$OPGEN" plan up.ptx --device a100 x=4
}

compiles_several_files_into_one() {
    write_sources
    echo 'fn twice(v) = 2 * v; op side<T: f16 | f32>(x: T[N]) -> (y: T[N]) { y = twice(x); }' >b.op
    "$OPGEN" a.op -I lib b.op --type T=f32 -o both.ptx --depfile both.d
    for op in up down side; do
        has_instance both.ptx $op f32 || fail "$op is missing"
    done
    ! has_instance both.ptx side f16 || fail "--type let f16 through"
    contains both.d 'both.ptx: a.op lib/twice.op b.op'
    "$OPGEN" a.op b.op -I lib --op down,side -o both.c
    contains both.h both_down_args
    contains both.h both_side_args
    set -- "$OPGEN" a.op b.op -I lib
    refuses 1 "the input has no op 'f'; choose from up, down, side" "$@" --op f -o no.ptx
    refuses 2 "would overwrite the input b.op" "$@" -o no.ptx --depfile b.op
    refuses 1 "cannot read 'c.op'" "$@" c.op -o no.ptx
    refuses 2 "compiled already" "$@" both.ptx -o no.ptx
    echo 'op down(x: f32[]) -> (y: f32[]) { y = x; }' >c.op
    refuses 1 "'down' is also defined in 'a.op'" "$@" c.op -o no.ptx
    [ ! -e no.ptx ] || fail "a refused command wrote its output"
}

names_the_choices() {
    write_sources
    set -- "$OPGEN" a.op -I lib -o a.ptx
    refuses 1 "no op 'side'; choose from up, down" "$@" --op side
    refuses 1 "no T=f64; choose from f16, f32" "$@" --type T=f64
    refuses 1 "no type parameter 'U'; it has T" "$@" --type U=f16
    refuses 2 "unknown type 'half'; choose from f16, bf16" "$@" --type T=half
    refuses 2 "as in T=f16,f32" "$@" --type f16
    refuses 2 "unknown target '90'; choose from sm_75" "$@" --arch 90
    refuses 2 "choose from ast, grad, ir, schedule, machine, manifest" "$@" --dump ptx
    echo 'op a<T: f16, U: f32>(x: T[]) -> (y: U[]) { y = x; }
          op b<T: f32, U: f16>(x: T[]) -> (y: U[]) { y = x; }' >b.op
    set -- "$OPGEN" b.op -o a.ptx --type T=f16
    refuses 1 "the op b has none of the types that were asked for" "$@" --op a,b
    refuses 1 "no op of b.op has the types that were asked for" "$@" --type U=f16
    [ ! -e a.ptx ] || fail "a refused command wrote its output"
}

refuses_wrong_command_lines() {
    write_sources
    refuses 2 "usage: opgen FILE.op" "$OPGEN"
    refuses 2 "give -o" "$OPGEN" a.op
    refuses 2 "'chek' is neither a .op file nor a command (run, check" "$OPGEN" chek a.op
    refuses 2 "'compile' is neither" "$OPGEN" compile a.op -o a.ptx
    refuses 2 "unknown option '--arc'" "$OPGEN" a.op --arc sm_80
    refuses 2 "-o needs a value" "$OPGEN" a.op -o
    refuses 2 "-o is given twice" "$OPGEN" a.op -o a.ptx -o b.ptx
    refuses 2 "unexpected 'b.op'" "$OPGEN" check a.op b.op
    refuses 2 ".ptx, .cubin or .c" "$OPGEN" a.op -o a.txt
    refuses 2 "--prefix needs -o OUT.c" "$OPGEN" a.op -o a.ptx --prefix p
    refuses 2 "add --arch sm_75" "$OPGEN" a.op -o a.c --cubin sm_75
    refuses 2 "compiled already" "$OPGEN" a.ptx -o a.cubin
    refuses 1 "absent.op" "$OPGEN" absent.op -o a.ptx
    refuses 1 "defines no op" "$OPGEN" lib/twice.op -o a.ptx
    refuses 1 "cannot write no/a.ptx" "$OPGEN" a.op -I lib -o no/a.ptx
}

dumps_each_stage() {
    write_sources
    for stage in ast ir schedule machine manifest; do
        "$OPGEN" a.op -I lib --dump $stage >$stage.txt
        contains $stage.txt down
    done
    [ "$(cksum ./*.txt | cut -d' ' -f1 | sort -u | wc -l)" = 5 ] ||
        fail "two stages print the same"
}

gives_the_same_bytes_anywhere() {
    write_sources
    "$OPGEN" a.op -I lib -o a.ptx
    "$OPGEN" a.op -I lib -o a.c
    mkdir 'other place'
    cp a.op lib/twice.op 'other place'
    for output in a.ptx a.c; do
        (use_decimal_comma && place="$PWD/other place" && cd / &&
            "$OPGEN" "$place/a.op" -o "$place/$output")
    done
    for output in a.ptx a.c a.h; do
        cmp $output "other place/$output"
    done
}

rebuilds_when_an_import_changes() {
    write_sources
    printf 'a.ptx:\n\ttrue\ninclude a.d\n' >Makefile
    # shellcheck disable=SC2016,SC2088 # the characters that make treats specially
    for folder in 'my $lib #1' 'a;b' 'a|b' 'k=v' '100%' 'c:d' 'v[1]*?' 'a\ b\#' '~' '(x)&' 'naïve' \
        "$(printf 'tab\tand\nline')"; do
        mkdir "./$folder"
        cp lib/twice.op "./$folder"
        "$OPGEN" a.op -I "$folder" --op down -o a.ptx --depfile a.d
        touch -d 2001-01-01 a.op "./$folder/twice.op"
        touch -d 2002-01-01 a.ptx
        MAKEFLAGS='' $MAKE -q || fail "with $folder, a.ptx should be up to date"
        touch "./$folder/twice.op"
        ! MAKEFLAGS='' $MAKE -q || fail "with $folder, a.ptx should be out of date"
        rm -r "./$folder"
        MAKEFLAGS='' $MAKE -s
    done
}

keeps_the_old_output_after_a_failure() {
    write_sources
    echo "$old" | tee a.ptx a.c >a.h
    refuses 1 "twice.op" "$OPGEN" a.op -o a.ptx
    # The limit on file size acts as a full disk: the header fits and the source does not.
    (ulimit -f 8 && refuses 3 "cannot write a.c" "$OPGEN" a.op -I lib -o a.c)
    [ "$(cat a.ptx a.c a.h | uniq)" = "$old" ] || fail "an output was touched"
    [ -z "$(find . -name '.opgen*')" ] || fail "a temporary file is left"
}

# Stops opgen halfway through its second file, with a full disk or with the signal in $STOP.
write_saboteur() {
    cat >saboteur.c <<'END'
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int file, const void *bytes, size_t size) {
    static int writes;
    if (++writes == 3 && raise(atoi(getenv("STOP"))) == 0 && !atoi(getenv("STOP")))
        return errno = ENOSPC, -1;
    return syscall(SYS_write, file, bytes, writes == 2 ? size / 2 : size);
}
END
    $CC -shared -fPIC saboteur.c -o saboteur.so
}

keeps_whole_files_when_it_is_stopped() {
    write_sources
    write_saboteur
    "$OPGEN" a.op -I lib -o a.c
    new=$(cksum a.c a.h)
    echo "$old" | tee a.c >a.h
    set -- LD_PRELOAD=./saboteur.so ASAN_OPTIONS=verify_asan_link_order=0 "$OPGEN" a.op -I lib -o a.c
    refuses 3 "cannot write a.c: No space left" env STOP=0 "$@"
    ! env STOP=9 "$@" || fail "SIGKILL was not sent"
    [ "$(cat a.c a.h | uniq)" = "$old" ] || fail "an output was touched"
    rm .opgen-*
    ! env STOP=15 "$@" || fail "SIGTERM was not sent"
    [ "$(cksum a.c a.h)" = "$new" ] || fail "SIGTERM did not wait for both files"
    [ -z "$(find . -name '.opgen*')" ] || fail "a temporary file is left"
    refuses 3 "cannot write to standard output" "$OPGEN" a.op -I lib --dump ir >/dev/full
}

never_overwrites_an_input() {
    write_sources
    before=$(cksum a.op lib/twice.op)
    ln -s a.op link.ptx
    ln lib/twice.op hard.h
    set -- "$OPGEN" a.op -I lib
    refuses 2 "would overwrite the input" "$@" -o a.op
    refuses 2 "would overwrite the input a.op" "$@" -o link.ptx
    refuses 2 "would overwrite the input" "$@" -o hard.c
    refuses 2 "would overwrite the input" "$@" -o a.ptx --depfile ./lib/twice.op
    refuses 2 "two outputs" "$@" -o a.ptx --depfile ./a.ptx
    [ "$before" = "$(cksum a.op lib/twice.op)" ] || fail "an input changed"
}

never_overwrites_c_that_people_wrote() {
    write_sources
    set -- "$OPGEN" a.op -I lib -o a.c --depfile a.d
    for mine in a.c a.h; do
        echo 'int mine;' >$mine
        refuses 2 "$mine exists, and opgen did not write it" "$@"
        [ "$(cat a.[cdh])" = 'int mine;' ] || fail "something was written beside $mine"
        rm $mine
    done
    for mine in opgen.c opgen.h; do
        echo 'int mine;' >$mine
        refuses 2 "$mine exists, and opgen did not write it" "$OPGEN" vendor .
        [ "$(cat opgen.[ch])" = 'int mine;' ] || fail "something was written beside $mine"
        rm $mine
    done
    cp a.op b.op
    printf 'all:\n\ttrue\n' >Makefile
    for mine in b.op Makefile; do
        before=$(cksum $mine)
        refuses 2 "$mine exists, and is not a depfile" "$OPGEN" --depfile $mine a.op -I lib -o a.ptx
        [ "$before" = "$(cksum $mine)" ] || fail "$mine changed"
    done
    "$OPGEN" vendor . && "$OPGEN" vendor .
    # Its own files are replaced, also when they are empty or were saved on Windows.
    "$@"
    new=$(cksum a.c a.h)
    : >a.c
    sed -i '1s/^/\xEF\xBB\xBF/; s/$/\r/' a.h
    "$@"
    [ "$(cksum a.c a.h)" = "$new" ] || fail "the files were not replaced"
}

replaces_through_links_and_keeps_the_mode() {
    write_sources
    echo old >real
    chmod 640 real
    ln -s real a.ptx
    "$OPGEN" a.op -I lib -o a.ptx
    [ -L a.ptx ] || fail "the link was replaced"
    [ "$(stat -c %a real)" = 640 ] || fail "the mode changed"
    has_instance a.ptx down f32 || fail "the output was not written"
    ln -s ../later lib/a.ptx
    "$OPGEN" a.op -I lib -o lib/a.ptx
    cmp real later
    ln -s loop.ptx loop.ptx
    refuses 1 "cannot write loop.ptx: Too many levels" "$OPGEN" a.op -I lib -o loop.ptx
    refuses 1 "cannot make the folder real/vendor" "$OPGEN" vendor real/vendor
    refuses 2 "the folder's name is empty" "$OPGEN" vendor ''
    mkfifo pipe.ptx
    refuses 1 "not a regular file" "$OPGEN" a.op -I lib -o pipe.ptx
}

passes_on_what_ptxas_says() {
    write_sources
    printf '#!/bin/sh\necho "ptxas fatal   : no luck" >&2\nexit 255\n' >'fake; ptxas'
    chmod +x 'fake; ptxas'
    set -- "$OPGEN" a.op -I lib -o a.cubin
    refuses 3 "ptxas fatal   : no luck" env PTXAS='./fake; ptxas' "$@"
    refuses 3 "cannot run ./absent" env PTXAS=./absent "$@"
    refuses 3 "false failed with status 1" env PTXAS=false "$@"
    refuses 3 "true wrote nothing" env PTXAS=true "$@"
    printf '#!/bin/sh\nkill -9 $$\n' >'fake; ptxas'
    refuses 3 "was ended by signal 9" env PTXAS='./fake; ptxas' "$@"
    [ ! -e a.cubin ] || fail "a cubin was written"
}

# These have more methods or routines than there is room for.
keeps_an_op_within_400_kb() {
    for choice in 'scatter.op --op segment_max_vjp --type T=f16 --type I=i64' \
        'moe.op --op moe_permutation --type I=i32' 'sample.op --type T=f16'; do
        # shellcheck disable=SC2086 # a file and its flags
        "$OPGEN" "$top_srcdir"/ops/$choice --arch sm_90 -o large.ptx
        [ "$(wc -c <large.ptx)" -le 400000 ] || fail "$choice has too much PTX"
    done
}

documents_every_flag() {
    sed 's/\\-/-/g' "$top_srcdir/man/opgen.1" >manual
    for command in "" $("$OPGEN" --help | sed -n 's/^  opgen \([a-z]*\).*/\1/p'); do
        contains manual "opgen $command"
        for flag in $("$OPGEN" ${command:+"$command"} --help | sed -n 's/^  \(-[^ ]*\).*/\1/p'); do
            contains manual "$flag"
            contains "$top_srcdir/docs/cli.md" "\`$flag"
        done
    done
    contains "$top_srcdir/include/opgen/opgen.h" "OPGEN_VERSION \"$("$OPGEN" --version | cut -d' ' -f2)\""
}

check selects_ops_and_types compiles_several_files_into_one \
    names_the_choices refuses_wrong_command_lines dumps_each_stage \
    gives_the_same_bytes_anywhere rebuilds_when_an_import_changes \
    keeps_the_old_output_after_a_failure keeps_whole_files_when_it_is_stopped \
    never_overwrites_an_input never_overwrites_c_that_people_wrote \
    replaces_through_links_and_keeps_the_mode passes_on_what_ptxas_says \
    keeps_an_op_within_400_kb documents_every_flag
