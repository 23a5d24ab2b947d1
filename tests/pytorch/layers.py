"""opgen.torch.convert against the layers that it replaces."""

import copy
import os
import pickle
import subprocess
import sys
import tempfile
import unittest

from common import BACKEND, DEVICE, close, cotangent, normal, opgen, torch
from support import ON_GPU
from torch import distributed, nn
from torch.autograd import forward_ad

convert = opgen.torch.convert
RUN_EXPORTED = """
import opgen.torch, torch
x, y = torch.load("call.pt")
torch.testing.assert_close(torch.export.load("model.pt2").module()(x), y)
"""


def randomised(model, dtype=torch.float64):
    for parameter in model.parameters():
        nn.init.uniform_(parameter, 0.5, 1.5)
    return model.to(DEVICE, dtype)


def step(model, x, dy=None):
    """All that a step of training gives or changes."""
    x = x.detach().requires_grad_()
    y = model(x)
    gradients = torch.autograd.grad(y, [x, *model.parameters()], cotangent(y) if dy is None else dy)
    return y, gradients, model.state_dict()


def count_ops(y):
    """How many of opgen's calls are in the graph that leads to y."""
    seen, waiting = set(), [y.grad_fn]
    while waiting:
        if (node := waiting.pop()) and node not in seen:
            seen.add(node)
            waiting += [each for each, _ in node.next_functions]
    return sum("Opgen" in node.name() for node in seen)


class Layers(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)

    def test_each_layer_and_option(self):
        for layer, shape in (
            (nn.BatchNorm1d(4), (5, 4)),
            (nn.BatchNorm1d(4, momentum=None), (5, 4, 3)),
            (nn.BatchNorm2d(4, eps=0.1, momentum=0.3), (2, 4, 3, 3)),
            (nn.BatchNorm2d(4, affine=False), (2, 4, 3, 3)),
            (nn.BatchNorm3d(4, track_running_stats=False), (2, 4, 2, 3, 2)),
            (nn.SyncBatchNorm(4), (2, 4, 3)),
            (nn.LayerNorm(4), (4,)),
            (nn.LayerNorm((3, 4), eps=0.1, bias=False), (2, 3, 4)),
            (nn.LayerNorm(4, elementwise_affine=False), (2, 3, 4)),
            (nn.RMSNorm(4), (2, 3, 4)),
            (nn.RMSNorm((3, 4), eps=0.1, elementwise_affine=False), (2, 3, 4)),
            (nn.GroupNorm(2, 6), (2, 6, 3, 2)),
            (nn.GroupNorm(3, 6, affine=False), (2, 6)),
        ):
            theirs = randomised(layer)
            ours = convert(copy.deepcopy(theirs))
            for training in True, True, False:
                with self.subTest(layer=layer, training=training):
                    x = normal(*shape)
                    got = step(ours.train(training), x)
                    close(got, step(theirs.train(training), x))
                    self.assertEqual(count_ops(got[0]), 1)

    def test_narrow_types_and_autocast(self):
        x = normal(4, 8, 3, 8, dtype=torch.bfloat16)
        for layer in nn.BatchNorm2d(8), nn.LayerNorm(8), nn.RMSNorm(8), nn.GroupNorm(2, 8):
            for dtype in torch.bfloat16, torch.float32:
                theirs = randomised(copy.deepcopy(layer), dtype)
                ours, exact = convert(copy.deepcopy(theirs)), copy.deepcopy(theirs).float()
                with self.subTest(layer=layer, dtype=dtype):
                    with torch.autocast(DEVICE, torch.bfloat16, enabled=dtype == torch.float32):
                        self.assertEqual(copy.deepcopy(ours)(x).dtype, theirs(x).dtype)
                        dy = cotangent(x)
                        got = step(ours, x, dy)
                    # Each result is rounded once, from f32.
                    wanted = step(exact, x.float(), dy.float())
                    close(got, wanted, check_dtype=False, rtol=2**-8, atol=1e-5)

    def test_layouts(self):
        last = normal(2, 4, 3, 3).contiguous(memory_format=torch.channels_last)
        for layer in nn.BatchNorm2d(4), nn.GroupNorm(2, 4):
            self.assertEqual(convert(randomised(layer))(last).stride(), last.stride())
        for layer in nn.LayerNorm(4), nn.RMSNorm(4), nn.GroupNorm(2, 4), nn.BatchNorm1d(4):
            self.assertTrue(convert(randomised(layer))(normal(2, 4, 4).mT).is_contiguous())

    def test_pytorchs_refusals_and_empty_batches(self):
        with self.assertRaisesRegex(ValueError, "more than 1 value per channel"):
            convert(randomised(nn.BatchNorm1d(4)))(normal(1, 4))
        with self.assertRaisesRegex(ValueError, "expected 4D input"):
            convert(randomised(nn.BatchNorm2d(4)))(normal(2, 4))
        with self.assertRaisesRegex(RuntimeError, "normalized_shape"):
            convert(nn.LayerNorm(4, elementwise_affine=False))(normal(2, 5))
        for layer in nn.BatchNorm1d(4), nn.LayerNorm(4), nn.RMSNorm(4), nn.GroupNorm(2, 4):
            ours = convert(copy.deepcopy(randomised(layer)))
            close(step(ours, normal(0, 4, 4)), step(layer, normal(0, 4, 4)))

    def test_a_model_keeps_its_parameters_hooks_and_subclasses(self):
        class Doubled(nn.LayerNorm):
            def forward(self, x):
                return 2 * super().forward(x)

        model, calls = randomised(nn.Sequential(nn.LayerNorm(4), Doubled(4))), []
        model[0].register_forward_hook(lambda *_: calls.append(1))
        x, parameters = normal(3, 4), list(map(id, model.parameters()))
        wanted = model(x)
        self.assertIs(convert(model), model)
        close(model(x), wanted)
        self.assertEqual((list(map(id, model.parameters())), len(calls)), (parameters, 2))
        self.assertEqual([type(each) for each in model], [opgen.torch.LayerNorm, Doubled])

    def test_compiled_exported_and_pickled(self):
        layers = nn.BatchNorm2d(4), nn.GroupNorm(2, 4), nn.LayerNorm(3), nn.RMSNorm(3)
        theirs, x = randomised(nn.Sequential(*layers)), normal(2, 4, 3, 3)
        ours = pickle.loads(pickle.dumps(convert(copy.deepcopy(theirs))))
        torch.compiler.reset()
        compiled = torch.compile(ours, fullgraph=True, backend=BACKEND)
        close((*step(compiled, x)[:2], ours.state_dict()), step(theirs, x))
        program = torch.export.export(convert(copy.deepcopy(theirs)).eval(), (x,))
        self.assertEqual(program.graph_module.code.count("torch.ops.opgen."), 4)
        close(program.module()(x), theirs.eval()(x))
        with tempfile.TemporaryDirectory() as folder:
            torch.export.save(program, f"{folder}/model.pt2")
            torch.save((x, theirs(x)), f"{folder}/call.pt")
            subprocess.run([sys.executable, "-c", RUN_EXPORTED], cwd=folder, check=True)

    def test_pytorchs_code_serves_torch_func(self):
        theirs = randomised(nn.Sequential(nn.GroupNorm(2, 4), nn.LayerNorm(3), nn.RMSNorm(3)))
        ours, x = convert(copy.deepcopy(theirs)), normal(2, 4, 3)
        for transform in torch.func.jacrev, torch.func.jacfwd:
            close(transform(ours)(x), transform(theirs)(x))
        with forward_ad.dual_level():
            dual = forward_ad.make_dual(x, cotangent(x))
            close(*(tuple(forward_ad.unpack_dual(model(dual))) for model in (ours, theirs)))


class Pretrained(unittest.TestCase):
    def test_resnet_18(self):
        try:
            import timm

            theirs = timm.create_model("resnet18.a1_in1k", pretrained=True).to(
                DEVICE, torch.float64
            )
        except (ImportError, OSError) as error:
            if os.environ.get("CI") == "true":
                raise
            self.skipTest(f"timm or the model hub is missing: {error}")
        ours = convert(copy.deepcopy(theirs))
        torch.manual_seed(0)
        x = normal(16, 3, 224, 224) if ON_GPU else normal(3, 3, 40, 40)
        for training in False, True:
            got = step(ours.train(training), x)
            close(got, step(theirs.train(training), x))
            self.assertEqual(count_ops(got[0]), 20)


def take_a_share(rank, count, backend, folder):
    """One process of Distributed. In the second step, the first of two has no samples."""
    if backend == "nccl":
        torch.cuda.set_device(rank)
    distributed.init_process_group(backend, f"file://{folder}/store", rank=rank, world_size=count)
    torch.manual_seed(0)
    theirs = randomised(nn.BatchNorm2d(5))
    ours = convert(nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(theirs)))
    for cut, dtype in (2, torch.float64), (0, torch.float32):
        x, dy = normal(2, 6, 5, 3, 3, dtype=dtype)
        share = slice(None) if count == 1 else slice(cut, None) if rank else slice(cut)
        y, (dx, *sums), state = step(ours.to(dtype), x[share], dy[share])
        assert "AcrossProcesses" in y.grad_fn.name()
        for each in sums:
            distributed.all_reduce(each)
        whole_y, (whole_dx, *whole_sums), whole_state = step(theirs.to(dtype), x, dy)
        close((y, dx, sums, state), (whole_y[share], whole_dx[share], whole_sums, whole_state))
    close(ours.eval()(x), theirs.eval()(x))
    distributed.destroy_process_group()


class Distributed(unittest.TestCase):
    def run_processes(self, count, backend):
        with tempfile.TemporaryDirectory() as folder:
            torch.multiprocessing.spawn(take_a_share, (count, backend, folder), count)

    def test_two_processes_over_gloo(self):
        self.run_processes(2, "gloo")

    @unittest.skipUnless(ON_GPU, "this takes a GPU")
    def test_over_nccl(self):
        self.run_processes(min(2, torch.cuda.device_count()), "nccl")
