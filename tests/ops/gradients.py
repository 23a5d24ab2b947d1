"""The kernels of derived ops give the slopes that docs/gradients.md states, worked out on paper."""

import itertools
import math
import unittest

from support import compiled, np, opgen

NAN, INF = math.nan, math.inf


class Rules(unittest.TestCase):
    def check(self, shape, inputs, rules):
        """`rules` gives each expression's gradient by each input, for a dy of ones."""
        params = ", ".join(f"{name}: f32[N]" for name in inputs)
        arrays = {name: np.array(values, "f4") for name, values in inputs.items()}
        dy = np.ones(len(inputs["a"]) if shape else (), "f4")
        wanted = {f"d{name}": True for name in inputs}
        for text, expected in rules.items():
            for saved in False, True:
                with self.subTest(text, saved=saved):
                    ops = compiled(f"""
                        import "reductions.op";
                        op f({params}) -> (y: f32[{shape}]) {{ y = {text}; }}
                        grad g of f({", ".join(inputs)}) {"using y" if saved else ""};""")
                    kept = {"y": ops.f(**arrays)} if saved else {}
                    got = ops.g(**arrays, dy=dy, **kept, **wanted)
                    np.testing.assert_allclose(got, expected, rtol=2e-6, atol=1e-7)

    def test_kinks(self):
        rules = {
            "abs(a)": [-1, -1, 0, 1, 1],
            "max(a, 0)": [0, 0, 0.5, 1, 1],
            "a > 0 ? a : 0": [0, 0, 0, 1, 1],
            "clamp(a, -1, 1)": [0, 1, 1, 1, 0],
            "a + sign(a) + floor(a) + ceil(a) + round(a) + trunc(a) + f32(i32(a))": [1] * 5,
            "a * detach(a) + detach(sqrt(a) + bitcast(f32, bitcast(i32, a)))": [-2, -1, 0, 1, 4],
            "f16(a) * 3": [3] * 5,
            "copysign(a, -1)": [1, 1, 0, -1, -1],
            "sqrt(a)": [NAN, NAN, INF, 0.5, 0.25],
            "a > 0 ? sqrt(a) : 0": [0, 0, 0, 0.5, 0.25],
            "pow(a, 0) + pow(a, 1) + pow(a, 2)": [-3, -1, 1, 3, 9],
        }
        self.check("N", {"a": [-2, -1, 0, 1, 4]}, rules)

    def test_a_function_beside_the_operators_that_it_lowers_to(self):
        pairs = {
            ("clamp(a, 0, 1)", "10 * max(a, 0)"): [0, 6, 11, 10],
            ("clamp(a, 0, 1)", "10 * min(max(a, 0), 1)"): [0, 6, 6, 0],
            ("sign(a)", "10 * (a < 0 ? -1 : a)"): [0, 10, 10, 10],
        }
        rules = {
            " + ".join(terms): slopes
            for pair, slopes in pairs.items()
            for terms in (pair, reversed(pair))
        }
        self.check("N", {"a": [-1, 0, 1, 4]}, rules)

    def test_ties_of_two(self):
        rules = {
            "max(a, b)": ([0, 0.5, 1, 1], [1, 0.5, 0, 1]),
            "min(a, b)": ([1, 0.5, 0, 1], [0, 0.5, 1, 1]),
        }
        self.check("N", {"a": [1, 2, 3, NAN], "b": [2, 2, 2, 2]}, rules)

    def test_the_bounds_of_clamp(self):
        inputs = {"a": [0, 1, 2, 3, 4], "b": [1] * 5, "c": [3] * 5}
        rules = {"clamp(a, b, c)": ([0, 1, 1, 1, 0], [1, 0, 0, 0, 0], [0, 0, 0, 0, 1])}
        self.check("N", inputs, rules)

    def test_powers_of_zero(self):
        rules = {"pow(a, b)": ([0, 1, 0, 12], [0, 0, 0, 8 * math.log(2)])}
        self.check("N", {"a": [0, 0, 0, 2], "b": [0, 1, 2, 3]}, rules)

    def test_ties_in_reductions(self):
        rules = {
            "max(a over N)": [0.5, 0, 0.5, 0, 0],
            "min(a * 0.1 + 0.3 over N)": [0, 0.05, 0, 0.05, 0],
            "spread(a over N)": [0.5, -0.5, 0.5, -0.5, 0],
            "mixture(a over N)": [0.7 + 6, 0.2 + 18, 0.7 + 6, 0.2 + 18, 0.2 + 9],
        }
        self.check("", {"a": [3, 1, 3, 1, 2]}, rules)
        self.check("", {"a": [1, NAN]}, {"max(a over N)": [NAN, NAN]})

    def test_zeros_in_reductions(self):
        self.check("", {"a": [2, 0, 5]}, {"prod(a over N)": [0, 10, 0]})
        self.check("", {"a": [0, 0]}, {"prod(a over N)": [0, 0], "norm2(a over N)": [0, 0]})

    def test_a_field_that_keeps_one_element(self):
        inputs = {"a": [5, 5, 5, 1], "b": [7, 2, 7, 7]}
        self.check("", inputs, {"at_peak(a, b over N)": ([0] * 4, [0.5, 0, 0.5, 0])})

    def test_running_statistics_neither_cancel_nor_overflow(self):
        rules = {"var(a along N)": [-2 / 3 - 0.5, 0.5, 2 / 3]}
        self.check("N", {"a": [4e6, 4e6 + 1, 4e6 + 2]}, rules)
        for scale in 2.0**-140, 2.0**120:
            self.check("N", {"a": [0, 3 * scale, -4 * scale]}, {"norm2(a along N)": [0, 1.6, -0.8]})

    def test_a_tie_does_not_show_in_a_smooth_reduction(self):
        inputs = {"a": [2, 2, 2, 2], "b": [1, 2, 3, 6]}
        self.check("", inputs, {"soft_mean(a, b over N)": ([-0.5, -0.25, 0, 0.75], [0.25] * 4)})


class Shapes(unittest.TestCase):
    def test_a_scalar_a_broadcast_and_a_position(self):
        ops = compiled("""
            op f(x: f32[N, C], w: f32[C], k: f32, row: i32) -> (y: f32[N, C], z: f32[]) {
                y = x * w * k;
                z = w[C = size(C) - 1] + sum(x[N = row] over C);
            }
            grad g of f(w, k);""")
        x, w = np.array([[1, 2], [3, 4]], "f4"), np.array([5, 6], "f4")
        dy, dz = np.array([[1, 0], [1, 2]], "f4"), np.array(100, "f4")
        dw, dk = ops.g(x, w, 10, 1, dy, dz, dw=True, dk=True)
        self.assertEqual((dw.tolist(), dk.tolist()), ([40, 180], 68))

    def test_many_reads_at_positions_from_data(self):
        """A keyed sum for each read would pass the limits of a kernel."""
        reads = " + ".join(f"{10**k} * x[V = at + {k}]" for k in range(8))
        ops = compiled(f"""
            op f(x: f64[V], at: i32[N]) -> (y: f64[N]) {{ y = {reads}; }}
            grad g of f(x);""")
        dx = ops.g(np.zeros(9), np.array([0, 2, 0], "i4"), np.array([1.0, 2, 4]), dx=True)
        self.assertEqual(dx.tolist(), [5, 50, 502, 5020, 50200, 502e3, 502e4, 502e5, 2e6])

    def test_a_choice_of_positions_within_a_maximum(self):
        ops = compiled("""
            op f(x: f32[L]) -> (y: f32[O = 2]) {
                axis W = 2;
                y = max(x[L = index(W) == 0 ? index(O) : index(O) + 2] over W);
            }
            grad g of f(x);""")
        dx = ops.g(np.array([9, 1, 2, 8], "f4"), np.array([10, 20], "f4"), dx=True)
        self.assertEqual(dx.tolist(), [10, 0, 0, 20])

    def test_a_negative_divisor(self):
        ops = compiled("""
            op f(x: f32[L]) -> (y: f32[O = 3]) { y = x[L = 1 + index(O) / -2]; }
            grad g of f(x);""")
        dx = ops.g(np.zeros(2, "f4"), np.array([1, 2, 4], "f4"), dx=True)
        self.assertEqual(dx.tolist(), [4, 3])

    def test_a_position_that_wraps(self):
        ops = compiled("""
            op f(x: f32[L]) -> (y: f32[O = 5]) { y = x[L = i32(index(O) * 0x40000000)]; }
            grad g of f(x);""")
        dx = ops.g(np.zeros(2, "f4"), np.array([1, 2, 4, 8, 16], "f4"), dx=True)
        self.assertEqual(dx.tolist(), [17, 0])

    def test_a_position_that_wraps_through_a_scalar(self):
        ops = compiled("""
            op f<I: i32 | i64>(x: f32[L], _like: I[], stride: I) -> (y: f32[O = 5]) {
                y = x[L = I(index(O)) * stride];
            }
            grad g of f(x);""")
        x, dy = np.zeros(2, "f4"), np.array([1, 2, 4, 8, 16], "f4")
        self.assertEqual(ops.g(x, np.zeros((), "i4"), 2**30, dy, dx=True).tolist(), [17, 0])
        self.assertEqual(ops.g(x, np.zeros((), "i8"), 2**59, dy, dx=True).tolist(), [1, 0])
        with self.assertRaisesRegex(opgen.Error, "a stride that overflows along O"):
            ops.g(x, np.zeros((), "i8"), 2**62, dy, dx=True)

    def test_a_step_far_beyond_the_tensor(self):
        ops = compiled("""
            op pool(x: f32[L], step: i64) -> (y: f32[O = 1]) {
                axis K = 3;
                y = sum(x[L = index(O) * step + index(K)] over K);
            }
            op wrap(x: f32[L], step: i64) -> (y: f32[L]) { y = x[L = index(L) % step]; }
            grad of_pool of pool(x);
            grad of_wrap of wrap(x);""")
        x, step = np.float32([1, 2, 3, 4]), 2**63 - 1
        np.testing.assert_array_equal(ops.of_pool(x, step, x[1:2], dx=True), [2, 2, 2, 0])
        np.testing.assert_array_equal(ops.of_wrap(x, step, x, dx=True), x)

    def test_any_stride_and_dilation(self):
        ops = compiled("""
            op f(x: f32[L], w: f32[K], O: size, stride: i32, dilation: i32, offset: i32)
                -> (y: f32[O]) {
                y = sum(x[L = index(O) * stride + index(K) * dilation + offset] * w over K);
            }
            grad g of f(x);""")
        x, w, dy = np.zeros(9, "f4"), 10 ** np.arange(4, dtype="f4"), np.arange(1, 6, dtype="f4")
        for stride, dilation, offset in itertools.product((-2, 1, 2, 3, 5), range(-1, 4), (-3, 4)):
            wanted = np.zeros(9)
            for (o, gradient), (k, weight) in itertools.product(enumerate(dy), enumerate(w)):
                if 0 <= (at := o * stride + k * dilation + offset) < 9:
                    wanted[at] += gradient * weight
            dx = ops.g(x, w, 5, stride, dilation, offset, dy, dx=True)
            np.testing.assert_array_equal(dx, wanted, f"{stride}, {dilation}, {offset}")
        with self.assertRaisesRegex(opgen.Error, "'x' has no gradient with a stride of 0 along O"):
            ops.g(x, w, 5, 0, 1, 0, dy, dx=True)

    def test_an_op_for_any_number_has_a_gradient_in_its_floats(self):
        ops = compiled("""
            op f<T: f32 | i32>(x: T[N]) -> (y: T[N]) { y = x * x; }
            grad g of f(x);""")
        x = np.array([1, 2], "f4")
        self.assertEqual(ops.g(x, x, dx=True).tolist(), [2, 8])
        with self.assertRaisesRegex(opgen.Error, "i32"):
            ops.g(x.astype("i4"), x.astype("i4"), dx=True)


if __name__ == "__main__":
    unittest.main(verbosity=2, warnings="ignore")  # some rules have no use for a saved result
