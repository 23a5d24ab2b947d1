# shellcheck shell=sh
# Derived ops through the opgen program: finite differences, printed source and fusion.
. "$top_srcdir/tests/lib.sh"

# differ SHAPE EXPRESSION...: each gradient is finite, and agrees with finite differences, both when
# it computes the result again and when it is given it. `b` is positive, and lacks an axis.
differ() {
    shape=$1 n=0
    shift
    echo 'import "reductions.op";' >all.op
    for expression; do
        n=$((n + 1))
        cat >>all.op <<END
op f$n(a: f64[N, C], w: f64[C]) -> (y: f64[$shape]) { b = abs(w) + 0.5; y = $expression; }
grad again$n of f$n(a, w);
grad saved$n of f$n(a, w) using y;
END
    done
    "$OPGEN" check all.op -I "$top_srcdir/tests/grad" --cases 1 --large 0 >out 2>warnings ||
        fail "$(cat out warnings)"
    judged=$(grep -cE '; [1-9][0-9]+ gradients agree with finite differences($|;)' out)
    [ "$judged" = $((2 * n)) ] || fail "$(cat out)"
}

every_function_agrees_with_finite_differences() {
    differ 'N, C' '-a / b - a * b' 'fma(a, b, a)' 'abs(a) * copysign(b, a) + copysign(a, -b)' \
        'min(a, b) + 2 * max(a, b) + 3 * clamp(a, -b, b)' 'a > b ? a * a : b' \
        'sqrt(a * a + b)' 'rsqrt(a * a + b)' 'exp(a / b)' 'exp2(a / b)' 'expm1(a / b)' \
        'log(a * a + b)' 'log2(a * a + b)' 'log1p(a * a * b)' 'pow(b, a)' 'pow(a * b, 3)' \
        'pow(a * a + b, -1.5)' 'sin(a * b)' 'cos(a * b)' 'tanh(a * b)' 'erf(a * b)' \
        'erfc(a * b)' 'sigmoid(a * b)' 'f32(a) * bf16(b)' 'a * floor(b) + b * sign(a)' \
        'tan(tanh(a * b))' 'asin(tanh(a * b) / 2)' 'acos(tanh(a * b) / 2)' 'atan(a * b)' \
        'atan2(a, b)' 'sinh(tanh(a) * b)' 'cosh(tanh(a) * b)' 'asinh(a * b)' \
        'acosh(a * a + b + 1)' 'atanh(tanh(a * b) / 2)' 'cbrt(a * b)' 'hypot(a, b)' \
        'log10(a * a + b)' 'fmod(a * 3, b)' 'lgamma(a * b)' 'digamma(a * b)' \
        'erfinv(tanh(a * b) / 2)' 'a * b * detach(a * b)' \
        'exp(a - detach(max(a * b over C))) * b + detach(f64(f32(b)) * a)[C = index(C) - 1]'
}

every_reduction_agrees_with_finite_differences() {
    differ N 'sum(a * b over C)' 'prod(a * b over C)' 'mean(a * b over C)' 'var(a * b over C)' \
        'norm2(a * b over C)' 'logsumexp(a * b over C)' 'min(a * b over C)' 'max(a * b over C)' \
        'spread(a * b over C)' 'covariance(a, b over C)' 'average(a * b over C)' \
        'weighted_mean(a, b over C)' 'soft_mean(a, b over C)' 'at_peak(a, a * b over C)' \
        'hypotenuse(a * b over C)' 'mixture(a * b over C)' 'runner_up(a * b over C)' \
        'complex_product(cos(a), sin(a * b) over C)' 'second_order(sin(a), 0.1 / b, a over C)'
}

scans_agree_with_finite_differences() {
    differ 'N, C' 'var(a * b along C) + norm2(a * b before -N, C)' \
        'norm2(a * b along C) + (index(C) + 1 < size(C) ? var(a * b before -C) : 0)' \
        'second_order(sin(a), 0.1 / b, a along -C) + complex_product(cos(a), 0.1 / b before C)'
}

positions_agree_with_finite_differences() {
    differ 'N, C' 'a[C = index(C) - 1] * b[C = 2 * index(C) else 3]' \
        'a[C = size(C) - 1 - index(C), N = index(N) + 1] * b' \
        'a[N = index(C), C = index(N)] * b' 'a[N = index(C), C = index(C)] * a * b' \
        'a[C = clamp(index(C) - 2, 0, size(C) - 3), N = abs(index(N) - 1)] * b' \
        'a[C = (index(C) - 3) / 2] * b[C = (index(C) - 1) % 3]' \
        'a[C = index(N, C) % 3, N = index(N, C) / 3] * b[C = index(C, N)]' \
        'a[C = index(N) * 2 + index(C) * 3] * b[C = index(N) * 2 + index(C)]' \
        'a[C = argmax(a over C)] * b[C = index(N) < 1 ? index(C) : 1]' \
        'logsumexp(a * b over C)[N = index(C)] * a'
}

ragged_reads_agree_with_finite_differences() {
    file=$top_srcdir/tests/grad/ragged.op
    "$OPGEN" check "$file" --cases 4 --large 0 >out || fail "$(cat out)"
    judged=$(grep -cE '; [1-9][0-9]+ gradients agree with finite differences($|;)' out)
    [ "$judged" = "$(grep -c '^grad ' "$file")" ] || fail "$(cat out)"
    "$OPGEN" "$file" --dump grad >printed.op
    "$OPGEN" check printed.op --cases 1 --large 0 >out || fail "$(cat out)"
}

# Whatever the tensor's size, the gradient of a 3x3 window with a stride of 2 sums 2x2 values.
a_gather_follows_the_window() {
    "$OPGEN" "$top_srcdir/ops/pool.op" --op avg_pool2d_vjp --type T=f32 --set KH=3 --set KW=3 \
        --set stride_h=2 --set stride_w=2 --set dilation_h=1 --set dilation_w=1 --dump ir >out
    contains out 'axis KH_2 = 2'
    contains out 'axis KW_2 = 2'
    [ "$(grep -c ' sum ' out) $(grep -c ' sum .* over KH_2, KW_2' out)" = '1 1' ] || fail "$(cat out)"
}

check_tells_of_gradients_that_are_not_finite() {
    cat >flat.op <<'END'
op f(x: f32[N, C = 1]) -> (y: f32[N]) { y = sqrt(var(x over C)); }
grad g of f(x);
END
    "$OPGEN" check flat.op --op g --cases 1 --large 0 >out
    contains out 'are infinite or NaN where those are finite'
}

a_huge_derivation_is_refused() {
    awk 'BEGIN {
        print "op f(a0: f64[N]) -> (y: f64[N]) {"
        for (i = 0; i < 6000; i++) printf "a%d = a%d * a%d + a%d;\n", i + 1, i, i, i
        print "y = a6000; }\ngrad g of f(a0);"
    }' >huge.op
    refuses 1 'huge.op:6003:6: error: this op is too large' "$OPGEN" huge.op --op g -o huge.ptx
}

# FILE:NAME, for each NAME_vjp that has a NAME_backward beside it.
FORWARDS='batchnorm:batchnorm layernorm:layernorm rmsnorm:rmsnorm groupnorm:groupnorm
          softmax:softmax activation:swiglu'

printed_source_keeps_the_values_that_were_set() {
    cat >set.op <<'END'
op f(x: f32[N], W: size, k: i32) -> (y: f32[N, W]) { y = k * x * x; }
grad g of f(x);
END
    "$OPGEN" set.op --set W=3 --set k=2,-5 --dump grad >printed.op
    "$OPGEN" plan printed.op --op g_2 x=4 W=3 k=-5 dy=4x3 --device h100 >out
    "$OPGEN" plan printed.op --op g x=4 W=3 k=-5 dy=4x3 --device h100 2>out && fail "k was taken"
    contains out 'the op was derived for another k'
}

printed_source_is_the_same_op() {
    for pair in $FORWARDS; do
        file=$top_srcdir/ops/${pair%:*}.op op=${pair#*:}_vjp
        "$OPGEN" "$file" --op "$op" --dump grad >printed.op
        "$OPGEN" printed.op --dump ir 2>warnings >printed.ir
        [ ! -s warnings ] || fail "$(cat warnings)"
        "$OPGEN" "$file" --op "$op" --dump ir >derived.ir
        operations derived.ir >derived
        operations printed.ir | diff derived -
    done
}

# The lines of an IR dump, without the numbers of its values.
operations() {
    sed 's/%[0-9]*/%/g' "$1" | sort
}

# What each kernel of an op loads, stores and reduces. The gradient of a saved statistic is one number
# for a row, and a mean is a sum or two.
kernels() {
    "$OPGEN" "$1" --op "$2" --type T=bf16 --dump schedule |
        grep -E '^kernel| over .* by |^    (loads|stores)' | grep -Ev 'loads d(mean|rstd|save_)|temporary' |
        sed 's/\[.*//' | awk '/^kernel/ { kernel++ } { print kernel, $0 }' | sort -u
}

derived_ops_fuse_as_the_written_ones() {
    for pair in $FORWARDS; do
        file=$top_srcdir/ops/${pair%:*}.op
        kernels "$file" "${pair#*:}_backward" >written
        contains written 'stores dx'
        kernels "$file" "${pair#*:}_vjp" | diff written -
    done
}

# swiglu_launch OP WIDTH: the variant, grid and block.
swiglu_launch() {
    "$OPGEN" plan "$top_srcdir/ops/activation.op" --op "$1" --device h100 "dy=512x$2:bf16" \
        "x=512x$(($2 * 2)):bf16" "dx=512x$(($2 * 2)):bf16" |
        sed -n 's/"entry".*_bf16_//p; /"grid"/p; /"block"/p'
}

# A derived op's outputs are optional, and here no input has all their axes.
an_only_output_moves_in_vectors_as_a_required_one() {
    for width in 4097 4096; do
        swiglu_launch swiglu_backward $width >written
        swiglu_launch swiglu_vjp $width | diff written -
    done
    contains written 'x8"'
}

needless_reads_and_sums_are_spared() {
    cat >spared.op <<'END'
import "softmax.op";
import "rotary.op";
grad of_log of log_softmax(x) using y;
grad of_masked of masked_softmax(x) using y;
grad of_causal of causal_softmax(x) using y;
grad of_rotary of rotary(x);
END
    set -- spared.op -I "$top_srcdir/ops" --type T=f32
    "$OPGEN" check "$@" --cases 1 --large 0 >out
    [ "$(grep -c 'gradients agree with finite differences$' out)" = 4 ] || fail "$(cat out)"
    "$OPGEN" "$@" --dump schedule >out
    [ "$(grep -c 'loads x' out) $(grep -c " by the row's threads" out)" = '0 3' ] || fail "$(cat out)"
}

check every_function_agrees_with_finite_differences every_reduction_agrees_with_finite_differences \
    positions_agree_with_finite_differences ragged_reads_agree_with_finite_differences \
    scans_agree_with_finite_differences a_gather_follows_the_window \
    check_tells_of_gradients_that_are_not_finite a_huge_derivation_is_refused \
    printed_source_keeps_the_values_that_were_set \
    printed_source_is_the_same_op derived_ops_fuse_as_the_written_ones \
    an_only_output_moves_in_vectors_as_a_required_one needless_reads_and_sums_are_spared
