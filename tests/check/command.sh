# shellcheck shell=sh
# `opgen check` as a user meets it.
. "$top_srcdir/tests/lib.sh"

write_scale() {
    echo 'op scale<T: f16 | f32>(x: T[N, C], w: T[C] = 1) -> (y: T[N, C]) { y = x * w; }' >scale.op
}

reports_each_type() {
    write_scale
    "$OPGEN" check scale.op --cases 9 --large 0 --all-variants >out
    contains out 'scale<T=f16>: 9 cases agree'
    contains out 'scale<T=f32>: 9 cases agree'
    contains out 'all agree with the reference: 18 cases'
}

draws_the_same_cases_for_a_type_alone() {
    write_scale
    "$OPGEN" check scale.op --cases 9 --large 0 --seed 5 --verbose >both
    "$OPGEN" check scale.op --cases 9 --large 0 --seed 5 --verbose --type T=f32 >alone
    contains alone '  launched '
    [ "$(sed -n '/T=f32/,$p' both | sed '$d')" = "$(sed '$d' alone)" ] || fail "the cases differ"
}

satisfies_narrow_requirements() {
    cat >narrow.op <<'EOF'
op narrow(x: f32[N], k: i32) -> (y: f32[N]) {
    require size(N) % 100 == 0 && k == 1234, "hard to hit by chance";
    y = x * k;
}
EOF
    "$OPGEN" check narrow.op --cases 2 --large 0 >out
    contains out 'all agree'
}

lets_an_untouched_bool_keep_its_byte() {
    echo 'op mark(at: i32[N], inout seen: bool[V]) -> () { seen[V = at] = true; }' >mark.op
    "$OPGEN" check mark.op --cases 150 --large 0 >out
    contains out 'all agree'
}

# Rows of a million would make the reference take days.
keeps_a_triangle_small() {
    echo 'op f(x: f32[L]) -> (y: f32[L]) { axis J = index(L); y = sum(x[L = index(J)] over J); }' >f.op
    "$OPGEN" check f.op --cases 1 --large 1 >out
    contains out 'all agree'
}

fails_if_no_arguments_fit() {
    echo 'op never(x: f32[N]) -> (y: f32[N]) { require size(N) < 0, "never so"; y = x; }' >never.op
    refuses 1 '1 of 1 checks failed' "$OPGEN" check never.op >out
    contains out 'no drawn arguments were accepted'
    contains out 'never so'
}

fails_on_an_unreached_variant_if_asked() {
    echo 'op one(x: f32[N, C]) -> (y: f32[C]) { require size(N, C) == 1, "one"; y = sum(x over N); }' >one.op
    "$OPGEN" check one.op --cases 2 --large 0 >out
    contains out 'did not reach'
    refuses 1 '1 of 1 checks failed' "$OPGEN" check one.op --cases 2 --large 0 --all-variants >out
}

warns_of_an_ill_conditioned_op() {
    echo 'op noise(x: f32[N]) -> (y: f32[N]) { y = sin(exp(x) * 1e9); }' >noise.op
    "$OPGEN" check noise.op --cases 5 --large 0 >out
    contains out 'too ill-conditioned'
}

runs_one_named_case() {
    write_scale
    "$OPGEN" check scale.op --type T=f32 --case 3.h0.d0 >out
    contains out '1 case agrees'
    for name in 3.z0 3.h 3.h99 x 3. 99999999999; do
        refuses 1 'checks failed' "$OPGEN" check scale.op --case $name >out
        contains out "there is no case $name"
    done
}

refuses_wrong_options() {
    write_scale
    refuses 2 "unexpected 'x=100'" "$OPGEN" check scale.op x=100
    refuses 2 'at least 1' "$OPGEN" check scale.op --cases 0
    refuses 2 'at most 10000' "$OPGEN" check scale.op --cases 10001
    refuses 2 'choose from gpu, sim' "$OPGEN" check scale.op --device ref
    refuses 2 'cannot go with' "$OPGEN" check scale.op --case 1 --all-variants
}

check reports_each_type draws_the_same_cases_for_a_type_alone satisfies_narrow_requirements \
    lets_an_untouched_bool_keep_its_byte keeps_a_triangle_small \
    fails_if_no_arguments_fit fails_on_an_unreached_variant_if_asked \
    warns_of_an_ill_conditioned_op runs_one_named_case refuses_wrong_options
