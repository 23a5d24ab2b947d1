"""Every op of the library against the textbook's formula in NumPy."""

import re
import unittest

import basics
import by_numpy
import norms  # noqa: F401
from support import SOURCE, library, np, store
from trial import EXAMPLES, LAYOUTS

SHAPE = (3, 6, 2, 4)


class Library(unittest.TestCase):
    def test_every_op_has_an_example(self):
        declared = {
            (path.stem, name)
            for path in (SOURCE / "ops").glob("*.op")
            for name in re.findall(r"^(?:op|grad) (\w+)", path.read_text(), re.MULTILINE)
        }
        self.assertEqual(declared, {(example.file, example.op) for example in EXAMPLES})

    def test_the_manual_lists_every_op(self):
        listed = set(re.findall(r"`(\w+)", (SOURCE / "docs/library.md").read_text()))
        self.assertEqual({example.op for example in EXAMPLES} - listed, set())

    def test_examples(self):
        for index, example in enumerate(EXAMPLES):
            for turn, dtype in enumerate(example.types, index):
                layout = LAYOUTS[turn % len(LAYOUTS)]
                with self.subTest(op=example.op, type=dtype, layout=layout):
                    example.check(by_numpy, SHAPE, dtype, layout)

    def test_integers(self):
        a, b = np.array([100, -128, 7, -7], "i1"), np.array([100, -1, 0, 2], "i1")
        self.assertEqual(library("arithmetic", "add", "i8")(a, b).tolist(), [-56, 127, 7, -5])
        self.assertEqual(library("arithmetic", "divide", "i8")(a, b).tolist(), [1, -128, 0, -3])
        self.assertEqual(library("reduce", "reduce_prod", "i8")(a), 627200)
        self.assertEqual(library("reduce", "reduce_sum", "bool")(a > 0), 2)

    def test_the_empty_dot_is_zero(self):
        self.assertEqual(library("dot", "dot")(store([]), store([]), result=store(7)), 0)

    def test_a_label_that_is_no_class_gives_nan(self):
        loss = library("cross_entropy", "cross_entropy")(
            store([[0, 0]] * 4), np.array([1, 2, -1, -100])
        )
        np.testing.assert_allclose(loss, [np.log(2), np.nan, np.nan, 0], 1e-6)

    def test_a_row_of_zeros_quantises_to_zeros(self):
        q, scale = library("quantize", "quantize_int8")(store([[0, 0, 0], [1e-40, 0, -1e-40]]))
        self.assertEqual(q.tolist(), [[0, 0, 0], [0, 0, 0]])
        self.assertTrue(np.isfinite(1 / scale).all())

    def test_the_generator_is_splitmix64(self):
        self.assertEqual(basics.splitmix64(0x9E3779B97F4A7C15), 0xE220A8397B1DCDAF)

    def test_dropout_keeps_all_or_none(self):
        x, dropout = store([1, 2, 3]), library("dropout", "dropout")
        self.assertEqual(dropout(x, p=0, seed=1).tolist(), [1, 2, 3])
        self.assertEqual(dropout(x, p=1, seed=1).tolist(), [0, 0, 0])


if __name__ == "__main__":
    unittest.main(verbosity=2)
