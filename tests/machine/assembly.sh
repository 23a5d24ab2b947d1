# shellcheck shell=sh
# ptxas accepts every probe for every target that it knows, at the version that opgen prints.
. "$top_srcdir/tests/lib.sh"
need_ptxas
print_probes=$top_builddir/tests/machine/print_probes
[ -x "$print_probes" ] || missing cmocka

"$PTXAS" --help >help
assembled=0
for arch in $("$print_probes"); do
    grep -q "'sm_$arch'" help || continue
    "$print_probes" "$arch" >probes.ptx
    "$PTXAS" --warning-as-error -O0 -arch "sm_$arch" probes.ptx -o probes.cubin ||
        fail "ptxas refuses the probes for sm_$arch"
    echo "ok - sm_$arch"
    assembled=$((assembled + 1))
done
[ "$assembled" -gt 0 ] || fail "ptxas knows none of the targets"
