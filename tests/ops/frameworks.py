"""The Python package on PyTorch's and CuPy's GPU tensors."""

import importlib.util
import unittest

from support import ON_GPU, Foreign, import_torch, library, skip

if not ON_GPU:
    skip("this takes a GPU")
torch = import_torch()
close = torch.testing.assert_close


def late(value):
    """A tensor that gets its value on the current stream, well after this returns."""
    x = torch.zeros(1000, device="cuda")
    torch.cuda._sleep(10**8)
    return x.fill_(value)


class Frameworks(unittest.TestCase):
    def setUp(self):
        self.negative = library("arithmetic", "negative")
        self.negative(late(1))  # loading a kernel would wait for the GPU, and hide a race

    def test_outputs_take_the_inputs_type_and_layout(self):
        x = torch.randn(8, 32, 5, 5, device="cuda").bfloat16().to(memory_format=torch.channels_last)
        y, mean = library("batchnorm", "batchnorm_train", "bf16")(
            x.requires_grad_(), save_mean=True
        )
        self.assertEqual(y.stride(), x.stride())
        close(y, torch.nn.functional.batch_norm(x.float(), None, None, training=True).bfloat16())
        close(mean, x.float().mean((0, 2, 3)))

    def test_the_current_stream(self):
        with torch.cuda.stream(torch.cuda.Stream()):
            self.assertEqual(self.negative(late(2)).sum().item(), -2000)

    def test_a_chosen_stream_waits_for_dlpack_tensors(self):
        stream, y = torch.cuda.Stream(), torch.zeros(1000, device="cuda")
        self.negative.using(stream=stream.cuda_stream)(Foreign(late(3)), y=Foreign(y))
        stream.synchronize()
        self.assertEqual(y.sum().item(), -3000)

    def test_a_graph_replays_with_new_data(self):
        workspace = torch.zeros(2**20, dtype=torch.uint8, device="cuda")
        for dot in library("dot", "dot"), library("dot", "dot").using(workspace=workspace):
            x, graph = torch.zeros(2**20, device="cuda"), torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                result = dot(x, x)
            for value in 1, 2:
                x.fill_(value)
                graph.replay()
                self.assertEqual(result.item(), value**2 * 2**20)

    def test_host_and_gpu_tensors_do_not_mix(self):
        with self.assertRaisesRegex(TypeError, "'y': it is on the host, but 'x' is on GPU 0"):
            self.negative(torch.ones(3, device="cuda"), y=torch.ones(3))

    @unittest.skipUnless(importlib.util.find_spec("cupy"), "CuPy is missing")
    def test_cupy(self):
        import cupy

        stream = cupy.cuda.Stream(non_blocking=True)
        with stream, torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            x = cupy.from_dlpack(late(4)).reshape(20, 50).T
            y = self.negative(x)
            self.assertEqual((type(y), y.strides), (cupy.ndarray, x.strides))
            self.assertEqual(y.get(stream, "A").sum(), -4000)


if __name__ == "__main__":
    unittest.main(verbosity=2)
