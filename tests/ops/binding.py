"""The Python package, on NumPy arrays. tests/pytorch has PyTorch's and CuPy's."""

import ctypes
import gc
import inspect
import mmap
import os
import pickle
import pydoc
import re
import subprocess
import sys
import tempfile
import unittest
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import Foreign, library, load, np, opgen, store

equal = np.testing.assert_array_equal
TEXT = """
// Scales and shifts.
op affine<T: f32 | f64>(x: T[S...], scale: T = 2, stream: T = 0) -> (y: T[S...], self?: T[S...]) {
    y = x * scale + stream;
    self = -x;
}
op count(inout n: u64[N], by: u64, on: bool = 1) { n = on ? n + by : n; }
"""


class Binding(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory(" é")))
        cls.source = cls.folder / "test.op"
        cls.source.write_text(TEXT)
        cls.module = opgen.compile(cls.source)
        cls.affine = cls.module.affine

    def test_a_module_lists_its_ops(self):
        self.assertEqual(list(self.module), ["affine", "count"])
        self.assertIs(self.module["affine"], self.module.affine)
        with self.assertRaisesRegex(AttributeError, "no op 'afine'; it has affine, count"):
            self.module.afine(store([1]))
        with self.assertRaisesRegex(KeyError, "no op 'afine'; it has affine, count"):
            self.module["afine"]

    def test_ordinary_slips_are_named(self):
        for slip, message in (
            (lambda: opgen.compile(TEXT), "as source="),
            (lambda: opgen.compile("test.ptx"), "use opgen.load"),
            (lambda: opgen.compile(source=TEXT.encode()), "'source' must be a str, not bytes"),
            (lambda: opgen.compile(self.source, types="f32"), "'types' must be a Mapping"),
            (lambda: self.affine.using(stream=object()), "'stream' .* must be a handle"),
            (lambda: opgen.differentiable(self.affine, abs), "two of opgen's ops"),
        ):
            with self.assertRaisesRegex((opgen.Error, TypeError), message):
                slip()

    def test_loading_from_a_path_or_bytes(self):
        ptx = self.folder / "test.ptx"
        subprocess.run([os.environ["OPGEN"], self.source, "-o", ptx], check=True)
        for source in ptx, str(ptx), ptx.read_bytes():
            op = opgen.load(source).affine
            gc.collect()  # an op keeps its module
            equal(op(store([1, 2])), [2, 4])
        with self.assertRaisesRegex(opgen.Error, "absent.ptx"):
            opgen.load(self.folder / "absent.ptx")

    def test_compiling_a_selection(self):
        module = opgen.compile(self.source, ops="affine", types={"T": [np.float64]})
        self.assertEqual(list(module), ["affine"])
        with self.assertRaisesRegex(opgen.Error, "f32"):
            module.affine(store([1]))
        for selection, message in (
            ({"ops": ["count", "afine"]}, "no op 'afine'; choose from affine, count"),
            ({"types": {"T": "f16"}}, "no T=f16; choose from f32, f64"),
            ({"ops": "count", "types": {"T": "f32"}}, "no type parameter 'T'; it has none"),
        ):
            with self.assertRaisesRegex(opgen.Error, message):
                opgen.compile(self.source, **selection)

    def test_a_compile_error_shows_its_place(self):
        path = self.folder / "wrong.op"
        path.write_text("op f(x: f32[N]) -> (y: f32[N]) { y = z; }")
        with self.assertRaisesRegex(opgen.Error, r"wrong\.op:1:38: error"):
            opgen.compile(path)

    def test_compiling_a_string(self):
        with self.assertRaises(opgen.Error) as caught:
            opgen.compile(source="op f(x: f32[N]) -> (y: f32[N]) {\n    y = z;\n}")
        place, line, caret = str(caught.exception).splitlines()[:3]
        self.assertRegex(place, "<source>:2:9: error")
        self.assertEqual(line.index("z"), caret.index("^"))
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            ops = opgen.compile(
                source='import "activation.op"; op f(x: f32[N]) -> (y: f32[N]) { y = relu(x); }'
            )
            equal(ops.f(store([-1, 2])), [0, 2])
            equal(opgen.compile("dot.op").dot(store([1, 2]), store([3, 4])), 11)

    def test_a_file_that_changes_after_it_was_compiled(self):
        path = self.folder / "changing.op"
        path.write_text(TEXT)
        op = opgen.compile(path).affine
        path.unlink()
        for each in op, pickle.loads(pickle.dumps(op)):
            equal(each(store([1, 2], "f64")), [2, 4])

    def test_constants(self):
        text = "op f(x: f32[N], k: i32) -> (y: f32[N]) { y = x * k; }"
        op = opgen.compile(source=text, constants={"k": [-2, 3], "N": [1, 2]}).f
        for x, k in ([1], -2), ([1, 2], -2), ([1, 2], 3):
            equal(op(store(x), k), np.multiply(x, k))
        with self.assertRaisesRegex(opgen.Error, "'k'"):
            op(store([1]), 4)
        for constants, message in (
            ({"j": 1}, "no scalar or axis 'j' to set; it has k, N"),
            ({"k": 2**40}, "'k' is i32, which cannot hold that"),
            ({"k": 0.5}, "'k' is 0.5"),
        ):
            with self.assertRaisesRegex((opgen.Error, TypeError), message):
                opgen.compile(source=text, constants=constants)

    def test_help(self):
        signature = "(x, scale=2.0, stream=0.0, *, y=None, self=None, T=None)"
        self.assertEqual(str(inspect.signature(self.affine)), signature)
        shown = pydoc.plain(pydoc.render_doc(self.affine))
        for part in f"affine{signature}", "Scales and shifts.", "x: T[S...]":
            self.assertIn(part, shown)

    def test_pytorch_is_not_imported(self):
        self.affine(store([1]))
        self.assertNotIn("torch", sys.modules)

    def test_a_transpose_is_row_major(self):
        op = opgen.compile(source="op t(x: f32[A, B]) -> (y: f32[B, A]) { y = x; }").t
        equal(op(store([[1, 2, 3], [4, 5, 6]])).ravel("K"), [1, 4, 2, 5, 3, 6])

    def test_a_size_given_as_a_float(self):
        op, x = library("groupnorm", "groupnorm"), store(np.arange(8).reshape(1, 8))
        equal(op(x, G=2.0, mean=True)[1], [[1.5, 5.5]])
        equal(op(x, G=4.0, mean=True)[1], [[0.5, 2.5, 4.5, 6.5]])

    def test_arguments_by_position_and_name(self):
        x = store([1, 2])
        equal(self.affine(x, 3, 0.5), [3.5, 6.5])
        equal(self.affine(x, None, stream=np.float32(0.25)), [2.25, 4.25])
        equal(self.affine(scale=-1.0, x=x), [-1, -2])

    def test_a_cached_call_takes_new_tensors_and_scalars(self):
        for value in 1.5, -0.0, 0.0, 3, 4:
            y = self.affine(store([value, 1]), value, -0.0)
            self.assertEqual(y.tobytes(), store([value * value, value]).tobytes())

    def test_outputs_are_given_allocated_or_left_out(self):
        x, y = store([1, 2]), store([0, 0])
        self.assertIs(self.affine(x, y=y), y)
        equal(y, [2, 4])
        equal(self.affine(x, self=True), [[2, 4], [-1, -2]])
        equal(self.affine(x, self=False), [2, 4])

    def test_outputs_take_the_inputs_layout(self):
        x = store(np.arange(120).reshape(2, 3, 4, 5)).transpose(0, 3, 1, 2)
        self.assertEqual(self.affine(x).strides, x.strides)
        equal(self.affine(x[:, ::-2]), 2 * x[:, ::-2])

    def test_integers_keep_all_their_bits(self):
        n = np.array([1], "u8")
        self.assertIsNone(self.module.count(n, 2**64 - 3))
        self.module.count(n, 1, False)
        self.assertEqual(n.tolist(), [2**64 - 2])

    def test_axes(self):
        x, total = store(np.arange(24).reshape(2, 3, 4)), library("reduce", "reduce_sum")
        for axes, same in (1, 1), ([0, -1], (0, 2)), ((), ()), ("all", None), (None, None):
            equal(total(x, axes), x.sum(same))

    def test_a_type_that_no_input_fixes(self):
        y = library("cast", "cast")(store([1.00390625, -3]), U="bf16")
        equal(load(y), [1, -3])

    def test_any_dlpack_tensor(self):
        x, y = store(np.arange(12).reshape(3, 4)).T[1:], store(np.zeros((3, 3)))
        self.affine(Foreign(x), y=Foreign(y))
        equal(y, 2 * x)

    def test_threads_share_an_op(self):
        with ThreadPoolExecutor(4) as pool:
            results = pool.map(lambda i: self.affine(store([i, 1]), i + 0.5), range(100))
        equal(list(results), [[i * (i + 0.5), i + 0.5] for i in range(100)])

    def test_the_gaps_in_a_view_are_not_written(self):
        """Another thread might be writing there. Here a write would fault."""
        pages = np.frombuffer(mmap.mmap(-1, 3 * mmap.PAGESIZE), "u8").reshape(3, -1)
        pages[2, 0] = 5
        gap = ctypes.c_void_p(pages[1].ctypes.data)
        self.assertEqual(ctypes.CDLL(None).mprotect(gap, mmap.PAGESIZE, mmap.PROT_READ), 0)
        self.module.count(pages[::-2, 0], 1)
        equal(pages[:, 0], [1, 0, 6])

    def test_without_cooperative_launches(self):
        op, x = library("softmax", "softmax"), store(np.zeros(2**15))
        equal(op.using(cooperative=False)(x), 2**-15)

    def test_batch_invariance(self):
        op = library("softmax", "softmax").using(batch_invariant=True).using(cooperative=False)
        x = store(np.random.default_rng(1).normal(size=(40, 1001)))
        whole = op(x)
        for first, end in (0, 1), (7, 8), (3, 40):
            equal(op(x[first:end]), whole[first:end])
        equal(pickle.loads(pickle.dumps(op))(x[5]), whole[5])

    def test_refusals_name_the_argument(self):
        x = store([1, 2])
        for args, named, message in (
            ((x,), {"scal": 1}, "has no parameter 'scal'"),
            ((x,), {"x": x}, "two values for 'x'"),
            ((x, 1, 2, 3), {}, "takes 3 inputs, not 4"),
            (([1, 2],), {}, "'x': expected a tensor, not list"),
            ((x, x), {}, "'scale': it is passed by value"),
            ((x, "2"), {}, "'scale': "),
            ((x, 2**64), {}, "does not fit in 64 bits"),
            ((x.astype(">f4"),), {}, "'x': opgen has no element type like >f4"),
            ((x.astype("c8"),), {}, "'x': opgen has no element type like complex64"),
            ((np.zeros(2, "f4,u1")["f0"],), {}, "'x': its strides are not whole elements"),
            ((np.zeros((1,) * 9),), {}, "'x': it has 9 dimensions"),
            ((x,), {"y": np.broadcast_to(x, 2)}, "'y': it is read-only"),
            ((Foreign(x),), {}, "'y': pass it in"),
        ):
            with self.subTest(message), self.assertRaisesRegex(TypeError, re.escape(message)):
                self.affine(*args, **named)
        with self.assertRaisesRegex(opgen.Error, "'y'"):
            self.affine(x, y=store([0, 0, 0]))


if __name__ == "__main__":
    unittest.main(verbosity=2)
