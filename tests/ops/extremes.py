"""Gradients and the library at kinks, infinities and NaN, and near the ends of a type's range."""

import itertools
import math
import statistics
import unittest

from support import FLOATS, ULP, compiled, library, load, np, opgen, store

inf, nan = math.inf, math.nan
close, equal = np.testing.assert_allclose, np.testing.assert_array_equal
random = np.random.default_rng(1)


def any_size(*shape, most=38):
    """f32 values of both signs. Half are ordinary, and half are spread over all the exponents."""
    exponents = np.where(
        random.random(shape) < 0.5, random.uniform(-2, 2, shape), random.uniform(-most, most, shape)
    )
    return load(store(random.choice([-1, 1], shape) * 10**exponents))


def slopes(body, result="N", dy=None, dtype="f32", **inputs):
    """The gradients by each input. Those with two dimensions are [M, N], and the others [N]."""
    arrays = {name: store(values, dtype) for name, values in inputs.items()}
    params = [f"{name}: {dtype}[{'M, N' if a.ndim == 2 else 'N'}]" for name, a in arrays.items()]
    ops = compiled(f"""
        import "activation.op";
        import "scan.op";
        op f({", ".join(params)}) -> (y: {dtype}[{result}]) {{ {body}; }}
        grad g of f({", ".join(inputs)});""")
    y = ops.f(**arrays)
    dy = store(np.ones(y.shape) if dy is None else dy, dtype)
    return ops.g(**arrays, dy=dy, **{f"d{name}": True for name in inputs})


def assert_right_where_it_fits(got, wanted, *results, rtol=2e-5):
    """Wherever the slope and the forward's results are normal f32 numbers."""
    fits = np.ones(wanted.shape, bool)
    for values in wanted, *results:
        fits &= (abs(values) > 1e-37) & (abs(values) < 1e38)
    assert fits.sum() > wanted.size / 10
    close(got[fits], wanted[fits], rtol)


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


class Range(unittest.TestCase):
    """The references are in f64, whose range holds any product of a few f32 values."""

    def test_functions_of_one(self):
        rules = {
            "tanh(x)": lambda x: np.cosh(x) ** -2,
            "sigmoid(x)": lambda x: sigmoid(x) * sigmoid(-x),
            "log(sigmoid(x))": lambda x: sigmoid(-x),
            "softplus(x)": sigmoid,
            "expm1(x)": np.exp,
            "exp2(x)": lambda x: 2**x * math.log(2),
            "erf(x)": lambda x: np.exp(-x * x) * 2 / math.sqrt(math.pi),
            "log2(abs(x))": lambda x: 1 / x / math.log(2),
            "log1p(abs(x))": lambda x: np.sign(x) / (1 + abs(x)),
            "sqrt(abs(x))": lambda x: np.sign(x) * abs(x) ** -0.5 / 2,
            "rsqrt(abs(x))": lambda x: -np.sign(x) * abs(x) ** -1.5 / 2,
            "log10(abs(x))": lambda x: 1 / x / math.log(10),
            "tan(x)": lambda x: np.cos(x) ** -2,
            "atan(x)": lambda x: 1 / (1 + x * x),
            "sinh(x)": np.cosh,
            "cosh(x)": np.sinh,
            "asinh(x)": lambda x: (1 + x * x) ** -0.5,
            "acosh(abs(x))": lambda x: np.sign(x) * (x * x - 1) ** -0.5,
            "cbrt(x)": lambda x: np.cbrt(x) ** -2 / 3,
            "1 / x": lambda x: -(x**-2),
            "pow(abs(x), 0x1p-20)": lambda x: 2.0**-20 * abs(x) ** 2.0**-20 / x,
        }
        x = np.append(any_size(500), load(store([1e-40, -1e-41])))
        for text, rule in rules.items():
            with self.subTest(text):
                assert_right_where_it_fits(slopes(f"y = {text}", x=x), rule(x))

    def test_functions_near_the_ends_of_their_domain(self):
        x = load(store(np.outer([1, -1], 1 - np.geomspace(6e-8, 1, 100)).ravel()))
        close(slopes("y = asin(x)", x=x), (1 - x * x) ** -0.5, 1e-6)
        close(slopes("y = acos(x)", x=x), -((1 - x * x) ** -0.5), 1e-6)
        close(slopes("y = atanh(x)", x=x), 1 / (1 - x * x), 1e-6)
        normal = statistics.NormalDist(0, 0.5**0.5)
        wanted = [0.5 / normal.pdf(normal.inv_cdf((1 - abs(v)) / 2)) for v in x]
        close(slopes("y = erfinv(x)", x=x), wanted, 2e-5)

    def test_gamma_functions(self):
        euler, zeta = np.euler_gamma, math.pi**2 / 6
        at_half = -euler - math.log(4)
        x = [1e-15, 0.5, 1, 2, -0.5, 1e30]
        digammas = [-1e15, at_half, -euler, 1 - euler, at_half + 2, math.log(1e30)]
        trigammas = [1e30, 3 * zeta, zeta, zeta - 1, 3 * zeta + 4, 1e-30]
        for dtype, rtol in ("f32", 1e-5), ("f64", 1e-14):
            close(slopes("y = lgamma(x)", dtype=dtype, x=x), digammas, rtol)
            close(slopes("y = digamma(x)", dtype=dtype, x=x), trigammas, rtol)

    def test_lengths_angles_and_remainders(self):
        a, b = any_size(2, 2000)
        length = np.hypot(a, b)
        assert_right_where_it_fits(slopes("y = hypot(a, b)", a=a, b=b)[0], a / length, length)
        da, db = slopes("y = atan2(a, b)", a=a, b=b)
        assert_right_where_it_fits(da, b / length**2, length)
        assert_right_where_it_fits(db, -a / length**2, length)
        equal(slopes("y = hypot(a, b) + atan2(a, b)", a=[0, nan], b=[0, 1]), [[0, nan], [0, nan]])
        # In f32, 1 / 0.1 rounds up to 10.
        equal(slopes("y = fmod(a, b)", a=[1, -7], b=[0.1, 2]), [[1, 1], [-9, 3]])

    def test_quotients_powers_and_products(self):
        a, b, c, d = any_size(4, 2000)
        da, db = slopes("y = a / b", a=a, b=b)
        assert_right_where_it_fits(da, 1 / b, a / b)
        assert_right_where_it_fits(db, -a / b**2, a / b)
        da = slopes("y = (a * b) * (c * d)", a=a, b=b, c=c, d=d)[0]
        assert_right_where_it_fits(da, b * c * d, a * b, c * d)
        da, db = slopes("y = pow(a, b)", a=abs(a), b=b)
        assert_right_where_it_fits(da, b * abs(a) ** b / abs(a), abs(a) ** b)
        assert_right_where_it_fits(db, abs(a) ** b * np.log(abs(a)), abs(a) ** b)
        equal(slopes("y = pow(a, b)", a=[-1, inf], b=[2**25, -1]), [[-(2**25), 0], [nan, 0]])

    def test_reductions(self):
        x = any_size(300, 4)
        others = x.prod(1, keepdims=True) / x
        assert_right_where_it_fits(slopes("y = prod(x over N)", "M", x=x), others)
        x = random.normal(size=(300, 4)) * any_size(300, 1, most=37)
        x = load(store(np.append(x, [[3e-39, 4e-39, 0, 0]], 0)))
        length = np.linalg.norm(x, axis=1, keepdims=True)
        assert_right_where_it_fits(slopes("y = norm2(x over N)", "M", x=x), x / length)
        x = load(store(random.normal(size=(300, 4)) + any_size(300, 1)))
        e = np.exp(x - x.max(1, keepdims=True))
        got = slopes("y = logsumexp(x over N)", "M", x=x)
        assert_right_where_it_fits(got, e / e.sum(1, keepdims=True))

    def test_products_that_leave_the_range(self):
        rows = {
            (1e-30, 1e-30, 1): [1e-30, 1e-30, 0],
            (1e30, 1e30, 1e-30): [1, 1, inf],
            (2, 3, 5): [15, 10, 6],
            (-inf, 2, 3): [6, -inf, -inf],
            (0, inf, 3): [inf, 0, nan],
            (0, 1e30, -1e30): [-inf, 0, 0],
            (nan, 2, 0): [nan] * 3,
        }
        close(slopes("y = prod(x over N)", "M", x=list(rows)), list(rows.values()), 3e-7)
        close(slopes("y = prod(x over N)", "", dtype="f64", x=[1e-300] * 2), 1e-300, 1e-15)
        x = np.repeat([2.0**100, 2.0**-100, 3], [3000, 3000, 1])
        equal(slopes("y = prod(x over N)", "", x=x), 3 / x)

    def test_logsumexp_of_large_and_infinite_values(self):
        rows = [[1e8, 1e8], [-3e38, -3e38], [-inf, 1], [-inf, -inf], [nan, 1]]
        wanted = [[0.5, 0.5], [0.5, 0.5], [0, 1], [0, 0], [nan, nan]]
        equal(slopes("y = logsumexp(x over N)", "M", x=rows), wanted)


class Guards(unittest.TestCase):
    def test_a_row_that_is_masked_out(self):
        body = "e = m * exp(x * w); y = m ? e / sum(e over N) : 0"
        inputs = {"x": [[1, 2], [1, 2]], "w": [1, 1], "m": [[0, 0], [1, 1]]}
        close(slopes(body, "M, N", [[1, 0], [1, 0]], **inputs)[1], [0.1966, -0.3932], 1e-4)

    def test_what_is_never_chosen_has_no_effect(self):
        """Each expression is 0 / 0 or the like on the row of zeros, which the guard leaves out."""
        hidden = (
            "x * w / sum(x over N)",
            "x * rsqrt(mean(x * x * w over N))",
            "w * log(max(x over N))",
            "x * sqrt(var(x * w over N))",
            "x / norm2(x * w over N) / prod(x over N)",
            "w / f64(sum(x * w over N))",
            "sin(x / sum(x * w over N))",
        )
        x, w, dy = random.uniform(1, 2, (3, 5)), random.uniform(1, 2, 5), random.normal(size=(3, 5))
        x[1] = 0
        for text, guarded in itertools.product(
            hidden, ("x > 0 ? v : 0", "x > 1.5 ? v : x < -1 ? 0 : x > 0.5 ? v * v : 0")
        ):
            with self.subTest(text, guarded=guarded):
                body = f"v = {text}; y = {guarded}"
                dx, dw = slopes(body, "M, N", dy, x=x, w=w)
                others, wanted = slopes(body, "M, N", dy[::2], x=x[::2], w=w)
                equal(dx[1], 0)
                close(dx[::2], others, 1e-5, 1e-6, equal_nan=False)
                close(dw, wanted, 1e-5, 1e-6, equal_nan=False)

    def test_padding_has_no_effect_through_scans_keys_and_ranks(self):
        """No chosen result depends on the last two elements, whatever they hold."""
        bodies = (
            *(f"{name}(v along N)" for name in ("sum", "mean", "prod", "max", "logsumexp")),
            "sum(v before N)",
            "recurrence(v, v along N)",
            "sum(v along N)[N = i64(index(N) * 0.5)]",
            "sum(v over N into N = index(N))",
            "logsumexp(v over N into N = index(N) / 2 * 2)",
            "smallest(v over N into N)",
        )
        for text in bodies:
            with self.subTest(text):
                body = f"v = sqrt(x); y = index(N) < 4 ? {text} : 0"
                padded = slopes(body, "M, N", x=[[2, 1, 4, 3, 5, 6], [2, 1, 4, 3, -1, inf]])
                close(padded[1], padded[0], 1e-6, equal_nan=False)
                equal(padded[1, 4:], 0)

    def test_a_guard_survives_two_sums(self):
        body = "y = sum(sum(x > 0 ? x * sqrt(sum(w over N)) : 0 over N) over M)"
        equal(slopes(body, "", x=[[-1, -2]], w=[0, 0])[1], [0, 0])

    def test_a_failed_step_shows(self):
        for text in "max(x over N)", "min(x over N)", "norm2(x over N)", "var(x over N)":
            equal(slopes(f"y = {text}", "", x=[1, nan, 3]), [nan] * 3, text)
        for text in "abs(x)", "copysign(x, -1)", "clamp(x, 0, 1)", "gelu(x)", "softplus(x)":
            equal(slopes(f"y = {text}", x=[nan]), [nan], text)
        equal(slopes("y = log(sum(exp(x) over N))", "", x=[-200, -200]), [nan, nan])

    def test_an_optional_output_counts_only_if_it_has_a_gradient(self):
        ops = compiled("""
            op f(x: f32[N]) -> (y: f32[N], root?: f32[N], total?: f32[]) {
                y = 2 * x;
                root = sqrt(x);
                total = sum(x * x over N);
            }
            grad g of f(x);""")
        x, ones = store([0, 4]), store([1, 1])
        equal(ops.g(x, ones, dx=True), [2, 2])
        equal(ops.g(x, ones, store([0, 4]), store(10), dx=True), [2, 83])


class Activations(unittest.TestCase):
    def test_kinks(self):
        wanted = {
            "relu(x)": [0, 0, 1],
            "leaky_relu(x, 0.25)": [0.25, 0.25, 1],
            "hard_sigmoid(x)": [0, 1 / 6, 0],
            "hard_swish(x)": [0, 0.5, 1],
        }
        for text, values in wanted.items():
            close(slopes(f"y = {text}", x=[-3, 0, 3]), values, 2e-7, err_msg=text)
        equal(slopes("y = softplus(x)", x=[0, -0.0]), 0.5)

    def test_far_from_zero(self):
        x = [-inf, -3e38, -1e20, -1000, 1000, 1e20, 3e38, inf]
        for name in "relu", "gelu", "gelu_tanh", "silu", "hard_swish", "softplus":
            for dtype in FLOATS:
                given = store([*x, nan], dtype)
                y = library("activation", name, dtype)(given)
                equal(load(y), np.maximum(load(given), 0), f"{name} in {dtype}")
                dx = slopes(f"y = {name}(x)", dtype=dtype, x=x)
                equal(load(dx), [0] * 4 + [1] * 4, f"{name} in {dtype}")

    def test_a_saturated_tanh_as_users_write_it(self):
        body = "y = 0.5 * x * (1 + tanh(0.7978845608 * (x + 0.044715 * x * x * x)))"
        equal(slopes(body, x=[-1e20, 1e20]), [0, 1])

    def test_an_exponential_that_overflows_in_a_divisor(self):
        wanted = {
            "1 / (1 + exp(-x))": [0, 0.25, 0],
            "x / (1 + exp(-x))": [0, 0.5, 1],
            "1 - 2 / (exp(2 * x) + 1)": [0, 1, 0],
            "1 / (1 + pow(10, -x))": [0, math.log(10) / 4, 0],
            "1 / (cosh(x) * cosh(x))": [0, 0, 0],
        }
        for text, values in wanted.items():
            got = slopes(f"y = {text}", x=[-200, 0, 200, nan])
            close(got, [*values, nan], 1e-6, err_msg=text)


class Twins(unittest.TestCase):
    """Each written backward op gives what the derived one does, on hard inputs."""

    def compare(self, file, name, dtype, given, scale, forward=(), outputs=("dx",)):
        wanted = dict.fromkeys(outputs[1:], True)
        written = library(file, f"{name}_backward", dtype)(**given, **wanted)
        derived = library(file, f"{name}_vjp", dtype)(**given, **dict(forward), **wanted, dx=True)
        if not wanted:
            written, derived = [written], [derived]
        for output, a, b in zip(outputs, map(load, written), map(load, derived)):
            size = scale if output == "dx" else abs(b).max()
            close(a / size, b / size, 2 * ULP[dtype], 1e-5, err_msg=f"{output} in {dtype}")
        return load(written[0])

    def test_norms_at_every_scale(self):
        size = 10 ** random.uniform(-15, 15, (40, 1, 1))
        for dtype in "bf16", "f32":
            x = store(random.normal(2, 1, (40, 2, 8)) * size, dtype)
            given = {"x": x, "dy": store(random.normal(size=x.shape), dtype)}
            _, mean, rstd = library("layernorm", "layernorm", dtype)(x, eps=0, mean=True, rstd=True)
            saved = {"mean": mean, "rstd": rstd}
            outputs = "dx", "dweight", "dbias"
            self.compare("layernorm", "layernorm", dtype, given | saved, 1 / size, (), outputs)
            _, rstd = library("rmsnorm", "rmsnorm", dtype)(x, eps=0, rstd=True)
            self.compare("rmsnorm", "rmsnorm", dtype, given | {"rstd": rstd}, 1 / size)
            norm = library("groupnorm", "groupnorm", dtype)
            saved = dict(zip(saved, norm(x, G=2, eps=0, mean=True, rstd=True)[1:]))
            self.compare("groupnorm", "groupnorm", dtype, given | saved, 1 / size, {"G": 2})
            given = {name: values.swapaxes(0, 1) for name, values in given.items()}
            norm = library("batchnorm", "batchnorm_train", dtype)
            _, mean, invstd = norm(given["x"], eps=0, save_mean=True, save_invstd=True)
            saved = {"save_mean": mean, "save_invstd": invstd}
            self.compare("batchnorm", "batchnorm", dtype, given | saved, 1 / size.swapaxes(0, 1))

    def test_swiglu(self):
        gates = np.append(any_size(200), [inf, -inf, nan, 0])
        for dtype in FLOATS:
            x = store(np.append(gates, random.normal(size=gates.size)), dtype)
            dx = self.compare("activation", "swiglu", dtype, {"dy": x[204:], "x": x}, 1)
            equal(np.isnan(dx), np.isnan(np.tile(gates, 2)))

    def test_softmax_where_a_result_is_zero(self):
        for dtype in FLOATS:
            y = store([[0.5, 0.5, 0]] * 3, dtype)
            given = {"y": y, "dy": store([[1, 0, last] for last in (inf, -inf, nan)], dtype)}
            dx = self.compare("softmax", "softmax", dtype, given, 1, {"x": y})
            equal(dx, [[0.25, -0.25, 0]] * 3)
        body = "e = exp(x - max(x over N)); y = e / sum(e over N)"
        equal(slopes(body, dy=[1, 0, inf], x=[0, 0, -inf]), [0.25, -0.25, 0])

    def test_cross_entropy(self):
        rows = [[-1e9] * 4, [3e38] * 4, [0, 0, -inf, -inf], [1, 2, 3, 4], [1] * 4, [nan] * 4]
        x, label = store(rows), np.array([0, 3, 1, 4, -1, -100])
        wanted = [[-3, 1, 1, 1], [1, 1, 1, -3], [2, -2, 0, 0], [nan] * 4, [nan] * 4, [0] * 4]
        _, lse = library("cross_entropy", "cross_entropy")(x, label, lse=True)
        for dloss, dmean_loss in (4, 0), (0, 20):
            given = {"dloss": store([dloss] * 6), "dmean_loss": store(dmean_loss)}
            given |= {"x": x, "label": label}
            equal(library("cross_entropy", "cross_entropy_backward")(**given, lse=lse), wanted)
            equal(library("cross_entropy", "cross_entropy_vjp")(**given, dx=True), wanted)


class Training(unittest.TestCase):
    def train(self, dtype, start, lr, name="adamw"):
        param = store([start] * 256, dtype if name == "adamw" else "f32")
        grad, state = store([1] * 256, dtype), np.zeros((2, 256), "f4")
        for step in range(1, 101):
            rounded = library("adamw", name, dtype)(param, grad, *state, step, lr)
        return load(param), rounded

    def test_small_updates_of_a_narrow_parameter_add_up(self):
        param, _ = self.train("bf16", 1, 1e-3)
        close(param.mean(), 0.899, atol=5e-4)
        equal(self.train("bf16", 1, 1e-3)[0], param)
        close(self.train("f16", -8, 1e-3)[0].mean(), -8.092, atol=1e-3)
        close(self.train("f16", 0, 1e-8)[0].mean(), -1e-6, 0.02)

    def test_a_master_copy(self):
        master, param = self.train("bf16", 1, 1e-3, "adamw_master")
        close(master, 0.89905, 1e-5)
        equal(param, store(master, "bf16"))

    def test_a_beta_of_one_is_refused(self):
        for beta, value in itertools.product(("beta1", "beta2"), (1, -0.5, nan)):
            with self.assertRaisesRegex(opgen.Error, f"{beta} must be"):
                library("adamw", "adamw")(*np.ones((4, 2), "f4"), 1, **{beta: value})

    def test_a_counter_in_memory_advances_dropout(self):
        x, dropout = np.ones(4000, "f4"), library("dropout", "dropout")
        masks = [dropout(x, seed=7, counter=np.array(count)) != 0 for count in range(3)]
        equal(masks[0], dropout(x, seed=7) != 0)
        for (a, b), shift in itertools.product(itertools.combinations(masks, 2), range(-2, 3)):
            close((a == np.roll(b, shift)).mean(), 0.5, atol=0.04)

    def test_statistics_whose_totals_would_overflow(self):
        merge, counts = library("batchnorm_sync", "batchnorm_merge"), np.array([10**6, 10**6])
        var = store([0])
        mean, _ = merge(store([[1e35]] * 2), store([[1e36]] * 2), counts, running_var=var)
        close([mean, var], [[1e35], [1e35]], 1e-6)

    def test_a_row_of_tiny_values_keeps_its_precision(self):
        q, _ = library("quantize", "quantize_int8")(store([[1e-33, -0.25e-33]]))
        equal(q, [[127, -32]])


class SharedDivisors(unittest.TestCase):
    def test_every_quotient_is_correctly_rounded(self):
        # Narrow tensors make long vectors, so the results leave as digests of their bits.
        ops = compiled("""
            fn digest(v) = u8(isnan(v) ? 0 : bitcast(u32, v) % 251);
            op shrink<T: f16 | bf16>(x: T[N], gain: f32, by: f32) -> (y: u8[N], z: u8[N]) {
                y = digest(x / by);
                z = digest(x * gain / by / 3);
            }""")
        edges = [0, -0.0, inf, -inf, nan, 1e-45, 3e38, 2**-40, 2**40, 2**-80, 1, 3]
        divisors = np.concatenate([edges, abs(any_size(40)), any_size(8)]).astype(np.float32)
        for (dtype, most), by in itertools.product([("f16", 4), ("bf16", 38)], divisors):
            x, gain = any_size(512, most=most), np.float32(any_size(1)[0])
            x[:96:8], x[256:] = edges, random.normal(size=256)
            with np.errstate(all="ignore"):
                x = store(x, dtype)
                wide = load(x).astype(np.float32)
                wanted = wide / by, wide * gain / by / np.float32(3)
            for got, v in zip(ops.shrink(x, float(gain), float(by)), wanted):
                equal(got, np.where(np.isnan(v), 0, v.view(np.uint32) % 251), f"{dtype}, {by}")


class Copies(unittest.TestCase):
    """A value that is read at a position is computed again, and must still equal itself."""

    x, w = store(random.normal(size=(3, 150))), store(random.normal(size=77))
    waves = np.sin(load(w) * load(x)[..., None]).sum(-1)

    @staticmethod
    def windows(values, length, fill):
        padded = np.pad(values, ((0, 0), (0, length - 1)), constant_values=fill)
        return np.lib.stride_tricks.sliding_window_view(padded, length, 1)

    def test_a_peak_equals_the_maximum_of_its_window(self):
        for inner, exact in (
            ("sum(sin(w * x) over K)", self.waves),
            ("x * w[K = 0] + x * x", load(self.x) * self.w[0] + load(self.x) ** 2),
        ):
            ops = compiled(f"""op f(x: f32[N, L], w: f32[K], k: i32) -> (y: bool[N, L]) {{
                axis J = k;
                s = {inner};
                y = s == max(s[L = index(L) + index(J) else -inf] over J); }}""")
            equal(ops.f(self.x, self.w, 5), self.windows(exact, 5, -inf).argmax(-1) == 0, inner)

    def test_copies_of_a_short_sum_agree_though_only_one_is_stored(self):
        ops = compiled("""op f(x: f32[C, L], w: f32[K = 5]) -> (y: bool[C, L]) {
            a = sum(w * (sin(x) * cos(x))[L = index(L) - index(K) else 1] over K);
            b = sum(w * a[L = index(L) - index(K) else a] over K);
            y = b[C = size(C) - 1 - index(C)] == max(b over C); }""")
        equal(ops.f(self.x, self.w[:5]).sum(0), 1)

    def test_a_pool_passes_its_gradient_to_a_sum(self):
        ops = compiled("""op f(x: f32[N, L], w: f32[K], k: i32) -> (y: f32[N, L]) {
            axis J = k;
            y = max(sum(sin(w * x) over K)[L = index(L) + index(J) else -inf] over J); }
            grad g of f(x);""")
        chosen = self.windows(self.waves, 5, -inf).argmax(-1) + np.arange(150)
        times = np.array([np.bincount(row, minlength=150) for row in chosen])
        slope = (self.w * np.cos(load(self.w) * load(self.x)[..., None])).sum(-1)
        close(ops.g(self.x, self.w, 5, np.ones_like(self.x), dx=True), times * slope, 1e-4, 1e-4)

    def test_an_extreme_passes_its_gradient_to_a_filter(self):
        w = self.w[:37]
        order = np.argsort(-(self.windows(load(self.x), 37, 0) @ load(w)))
        for rank, extreme in (0, "max(s over L)"), (6, "cutoff(s, 1, 7 over L)"):
            ops = compiled(f"""op f(x: f32[N, L], w: f32[K]) -> (y: f32[N]) {{
                s = sum(w * x[L = index(L) + index(K)] over K);
                y = {extreme}; }}
                grad g of f(x);""")
            wanted = [np.pad(w, (at, 150))[:150] for at in order[:, rank]]
            equal(ops.g(self.x, w, store([1, 1, 1]), dx=True), wanted, extreme)


if __name__ == "__main__":
    np.seterr(all="ignore")
    unittest.main(verbosity=2)
