"""Calls that could give a wrong number without a word: each is right, or refused."""

import itertools
import os
import sys
import tempfile
import unittest
import warnings
import weakref
from unittest import mock

from common import BACKEND, DEVICE, close, normal, opgen, ops_of, tensor, torch, with_gradients
from support import Foreign
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal.two_tensor import TwoTensor

relu = ops_of("activation").relu
scal = ops_of("blas").scal
softmax = ops_of("softmax").softmax
ops = opgen.compile(
    source="""
    op product(a: f64[N], b: f64[N]) -> (y: f64[N], total?: f64[]) {
        y = a * b;
        total = sum(a * a over N);
    }
    op flipped(x: f64[N]) -> (y: f64[N]) { y = bitcast(f64, bitcast(u64, x) ^ 1); }
    """
)


class Gradients(unittest.TestCase):
    def test_an_op_beside_a_skip_connection(self):
        x = tensor([-1, 2], grad=True)
        (x + relu(x)).sum().backward()
        self.assertEqual(x.grad.tolist(), [1, 2])

    def test_a_gradient_is_derived_for_the_inputs_that_need_it(self):
        a, b = tensor([1, 2], grad=True), tensor([3, 4])
        ops.product(a, b).sum().backward()
        self.assertEqual(a.grad.tolist(), [3, 4])
        close(with_gradients(ops.product, a, b), with_gradients(torch.mul, a, b))

    def test_other_options_share_the_kernels_of_a_derived_gradient(self):
        x = tensor([1, -2], grad=True)
        relu(x).sum().backward()
        with mock.patch.object(opgen._core, "compile", side_effect=AssertionError("compiled")):
            relu.using(cooperative=False)(x).sum().backward()
        self.assertEqual(x.grad.tolist(), [2, 0])

    def test_an_input_of_which_the_gradient_needs_only_the_shape(self):
        layernorm = ops_of("layernorm").layernorm
        inputs = normal(2, 3), normal(3), normal(3)
        for pass_on in (lambda leaf: leaf), torch.clone:
            close(
                with_gradients(lambda x, w, b: layernorm(x, w, pass_on(b)), *inputs),  # noqa: B023
                with_gradients(lambda x, w, b: torch.layer_norm(x, [3], w, b), *inputs),
            )

    def test_a_call_keeps_no_reference_once_its_graph_is_gone(self):
        layernorm, axes = ops_of("layernorm").layernorm, (0, -1)
        inputs = [normal(2, 3, grad=True) for _ in range(3)]
        counts = []
        for _ in range(3):
            y = layernorm(*inputs, axes)
            # A GPU's backward thread may hold the gradients for a moment after grad() returns.
            with torch.autograd.set_multithreading_enabled(False):
                made = list(map(weakref.ref, (y, *torch.autograd.grad(y, inputs, inputs[0]))))
            del y
            self.assertEqual([each() for each in made], [None] * 4)
            counts.append(list(map(sys.getrefcount, (*inputs, axes, layernorm))))
        self.assertEqual(counts[1], counts[2])

    def test_a_loss_on_an_optional_output(self):
        a = tensor([1, 2], grad=True)
        ops.product(a, tensor([3, 4]), total=True)[1].backward()
        self.assertEqual(a.grad.tolist(), [2, 4])

    def test_a_written_backward_that_lacks_an_output_refuses_it(self):
        norms = ops_of("layernorm")
        norm = opgen.differentiable(norms.layernorm, norms.layernorm_backward)
        with self.assertRaisesRegex(opgen.Error, "takes no gradient for 'mean'"):
            norm(normal(2, 3, grad=True), mean=True)[1].sum().backward()

    def test_an_op_with_no_gradient_refuses_the_backward_pass(self):
        x = tensor([1, 2], grad=True)
        loss = (x + ops.flipped(x)).sum()
        with self.assertRaisesRegex(opgen.Error, "flipped has no gradient"):
            loss.backward()

    def test_no_gradient_is_lost_in_an_inout(self):
        x = tensor([1, 2], grad=True)
        changed = x * 1
        scal(10, changed)
        with self.assertRaisesRegex(opgen.Error, "no gradient passes through such a write"):
            (x + changed).sum().backward()

    def test_a_gradient_passes_through_a_given_output(self):
        broadcast, constant = ops_of("broadcast").broadcast, tensor([1, -2])

        def ours(x):
            y = x.repeat(4, 1)
            softmax(x, y=y[0])
            relu(constant, y=y[1])
            y[2:] += broadcast(x, [0], dst=x.new_empty(2, 2))
            return y

        def theirs(x):
            return torch.stack([x.softmax(0), constant.relu(), 2 * x, 2 * x])

        x = normal(2)
        for function in ours, torch.compile(ours, fullgraph=True, backend=BACKEND):
            close(with_gradients(function, x), with_gradients(theirs, x))

    def test_no_gradient_is_lost_beside_another_librarys_array(self):
        x = tensor([1, 2], grad=True)
        y = ops.product(x, Foreign(tensor([3, 4])))
        self.assertEqual(y.tolist(), [3, 8])
        with self.assertRaisesRegex(opgen.Error, "another library's arrays"):
            (x + y).sum().backward()

    def test_a_write_raises_the_version(self):
        for write in (
            lambda x: scal(10, x),
            lambda x: scal(10, x[1:]),
            lambda x: relu(tensor([5, 6]), y=x),
            lambda x: relu(Foreign(tensor([5, 6])), y=x),
        ):
            w, x = tensor([1, 1], grad=True), tensor([1, 2])
            loss = (w * x).sum()
            write(x)
            with self.assertRaisesRegex(RuntimeError, "modified by an inplace operation"):
                loss.backward()

    def test_a_parameter_may_be_stepped_in_place(self):
        w = torch.nn.Parameter(tensor([1, 2]))
        scal(3, w)
        self.assertEqual((w.tolist(), w.is_leaf), ([3, 6], True))

    def test_inference_mode(self):
        with torch.inference_mode():
            x = tensor([-1, 2])
            scal(2, x)
            self.assertEqual(relu(x).tolist(), [0, 4])

    def test_a_list_of_axes_that_changes_before_the_backward_pass(self):
        x, axes = normal(3, 3), [0]

        def function(x):
            y = softmax(x, axes)
            axes[0] = 1
            return y

        close(with_gradients(function, x), with_gradients(lambda x: x.softmax(0), x))

    def test_forward_mode_is_refused(self):
        x = tensor([1, 2])
        with forward_ad.dual_level():
            self.assertEqual(relu(x).tolist(), [1, 2])
            with self.assertRaisesRegex(opgen.Error, "'x' has a tangent"):
                relu(forward_ad.make_dual(x, x))
        with self.assertRaisesRegex(opgen.Error, "'x' has a tangent"):
            torch.func.jvp(relu, (x,), (x,))

    def test_func_grad_is_refused(self):
        with self.assertRaisesRegex(opgen.Error, r"torch\.func"):
            torch.func.grad(lambda x: (x + relu(x)).sum())(tensor([1, 2]))


class Tensors(unittest.TestCase):
    def test_the_negative_bit(self):
        z = torch.tensor([1 + 2j, 3 - 4j], dtype=torch.complex128, device=DEVICE)
        self.assertEqual(relu(z.conj().imag).tolist(), [0, 4])
        self.assertEqual(ops.product(z.conj().imag, Foreign(tensor([1, 1]))).tolist(), [-2, 4])
        relu(tensor([5, -6]), y=z.conj().imag)
        scal(2, z.conj().imag)
        self.assertEqual(z.imag.tolist(), [-10, 0])

    def test_the_negative_bit_on_a_gradient(self):
        def loss(function):
            return lambda x: torch.view_as_real(torch.complex(x, function(x)).conj() * (1 + 2j))

        x = tensor([1, -2, 3])
        close(with_gradients(loss(relu), x), with_gradients(loss(torch.relu), x))

    def test_a_sliced_wrapper_subclass(self):
        y = relu(TwoTensor(tensor([9, -1, 2]), tensor([9, 3, -4]))[1:])
        self.assertEqual((y.a.tolist(), y.b.tolist()), ([0, 2], [3, 0]))
        with self.assertRaisesRegex(TypeError, "'a': a TwoTensor cannot be used beside"):
            ops.product(y, Foreign(tensor([1, 2])))

    def test_a_storage_that_has_shrunk(self):
        for size, message in (0, "its storage has no memory"), (64, "buffer"):
            x = normal(1000)
            view = x[4:]
            x.untyped_storage().resize_(size)
            for call in (
                lambda: relu(view),  # noqa: B023
                lambda: relu(normal(996), y=view),  # noqa: B023
                lambda: ops.product(view, Foreign(normal(996))),  # noqa: B023
            ):
                with self.assertRaisesRegex((TypeError, opgen.Error), message):
                    call()

    def test_tensors_without_plain_memory(self):
        self.assertEqual(relu(torch._efficientzerotensor(2, device=DEVICE)).tolist(), [0, 0])
        self.assertEqual(relu(torch.empty(2, 3, device="meta")).shape, (2, 3))
        self.assertEqual(relu(normal(0, 3)).shape, (0, 3))
        with self.assertRaisesRegex(RuntimeError, "(?i)sparse|strides"):
            relu(normal(2, 2).to_sparse())

    def test_a_meta_tensor_beside_real_ones(self):
        x, meta = tensor([1, 2]), torch.empty(2, dtype=torch.float64, device="meta")
        for call in (
            lambda: ops.product(x, meta),
            lambda: ops.product(meta, x),
            lambda: ops.product(meta, meta, y=x),
            lambda: ops.product(normal(2, grad=True), meta),
        ):
            with self.assertRaisesRegex(TypeError, "is on the device meta"):
                call()

    def test_what_pytorchs_c_interface_cannot_read_is_refused_in_silence(self):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            dense = normal(2, 2)
            odd = torch.nested.nested_tensor([normal(2), normal(3)]), dense.to_sparse_csr()
        with tempfile.TemporaryFile() as printed:
            stderr = os.dup(2)
            os.dup2(printed.fileno(), 2)
            try:
                for x in *odd, dense.to_sparse(), dense.to(torch.complex64), normal(*[1] * 9):
                    with self.assertRaises((RuntimeError, TypeError)):
                        relu(x)
            finally:
                os.dup2(stderr, 2)
                os.close(stderr)
            self.assertEqual(printed.tell(), 0)

    def test_a_sliced_dtensor(self):
        from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh

        store = torch.distributed.HashStore()
        torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
        self.addCleanup(torch.distributed.destroy_process_group)
        x = distribute_tensor(torch.ones(4, 4), init_device_mesh("cpu", (1,)), [Shard(0)])
        with self.assertRaisesRegex(NotImplementedError, "sharding strategy"):
            relu(x[:, 1:])

    def test_a_size_given_as_a_float(self):
        groupnorm, x = ops_of("groupnorm").groupnorm, normal(2, 8, 3)
        for groups in 2.0, 4.0:
            mean = groupnorm(x, G=groups, mean=True)[1]
            close(mean, x.reshape(2, int(groups), -1).mean(2))


class Layouts(unittest.TestCase):
    def test_each_call_has_its_own_shapes_types_and_constants(self):
        op = opgen.compile(
            source="""op f<T: f32 | f64, U: f32 | f64>(x: T[K... | R...], R: axes, n: i32, k: i32)
                -> (y: U[K..., M]) { axis M = n; y = sum(x over R) * k; }""",
            constants={"k": [2, 3]},
        ).f
        x = normal(3, 3, 2)
        for view, axis, n, k, dtype in 2 * list(
            itertools.product(
                (x, x.transpose(0, 1), x[1:], x.float()), (0, 2), (1, 4), (2, 3), ("f32", "f64")
            )
        ):
            y = op(view, axis, n, k, U=dtype)
            wanted = (view.sum(axis) * k).unsqueeze(-1).expand(-1, -1, n)
            close(y.float(), wanted.float())
            self.assertEqual(y.itemsize, 4 if dtype == "f32" else 8)

    def test_short_integers(self):
        op = opgen.compile(source="op f(x: i16[N]) -> (y: u16[N]) { y = x + 40000; }").f
        self.assertEqual(op(tensor([-1, 2]).short()).tolist(), [39999, 40002])


class Tracers(unittest.TestCase):
    def test_jit_trace(self):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            traced = torch.jit.trace(lambda x: softmax(x) + 1, normal(2, 3))
        x = normal(4, 5)
        close(traced(x), x.softmax(-1) + 1)

    def test_make_fx(self):
        def function(x):
            y = softmax(x)
            scal(2, y[0])
            return y

        for mode in "real", "fake", "symbolic":
            with self.subTest(mode):
                traced, x = make_fx(function, tracing_mode=mode)(normal(2, 3)), normal(2, 3)
                close(traced(x), x.softmax(-1) * tensor([[2], [1]]))

    def test_vmap(self):
        x = normal(3, 4)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # PyTorch says that it loops.
            close(torch.vmap(softmax, 1, 1)(x), x.softmax(0))
