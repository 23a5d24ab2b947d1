"""Replaces ResNet-50's batch-norm layers with opgen's, checks that the loss and the gradients stay
the same, and times a training step of both. It needs torchvision."""

from __future__ import annotations

import argparse
import copy
import statistics
import sys
import time
from typing import Any

import opgen
import torch
import torchvision

ops = opgen.compile("batchnorm.op", ops=["batchnorm_train", "batchnorm_backward"])


class BatchNormFunction(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, x: Any, gamma: Any, beta: Any, layer: Any) -> Any:
        running = layer.running_mean, layer.running_var
        y, mean, invstd = ops.batchnorm_train(
            x, gamma, beta, *running, layer.eps, layer.momentum,
            correction=1, save_mean=True, save_invstd=True,
        )  # fmt: skip
        ctx.save_for_backward(x, gamma, mean, invstd)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Any) -> Any:
        return *ops.batchnorm_backward(dy, *ctx.saved_tensors, dgamma=True, dbeta=True), None


class BatchNorm2d(torch.nn.BatchNorm2d):  # type: ignore[misc]
    def forward(self, x: Any) -> Any:
        if not self.training:
            return super().forward(x)
        self.num_batches_tracked += 1
        return BatchNormFunction.apply(x, self.weight, self.bias, self)


def step(model: Any, images: Any, labels: Any, mixed: bool = False) -> Any:
    model.zero_grad()
    with torch.autocast(images.device.type, torch.float16, enabled=mixed):
        loss = torch.nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    return loss


def compare(models: list[Any], images: Any, labels: Any) -> bool:
    """In f64, since so deep a network magnifies f32's rounding enough to hide a fault."""
    results = []
    for model in (copy.deepcopy(model).double() for model in models):
        loss = step(model, images.double(), labels)
        results.append([loss, *(each.grad for each in model.parameters()), *model.buffers()])
    worst = max(((a - b).abs().max() / a.abs().max()).item() for a, b in zip(*results))
    print(f"loss: PyTorch {results[0][0].item():.12f}, opgen {results[1][0].item():.12f}")
    print(f"greatest relative difference in a gradient or a running statistic: {worst:.1e}")
    return bool(worst < 1e-8)


def milliseconds_a_step(model: Any, images: Any, labels: Any, mixed: bool, steps: int) -> float:
    times = []
    for _ in range(steps):
        start = time.perf_counter()
        step(model, images, labels, mixed).item()  # waits for the GPU
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--steps", type=int, default=11, help="how many to take the median of")
    parser.add_argument("--device", default="cuda")
    flags = parser.parse_args()

    torch.manual_seed(0)
    theirs = torchvision.models.resnet50().to(flags.device)
    ours = torchvision.models.resnet50(norm_layer=BatchNorm2d).to(flags.device)
    ours.load_state_dict(theirs.state_dict())
    images = torch.randn(flags.batch, 3, flags.size, flags.size, device=flags.device)
    labels = torch.randint(1000, (flags.batch,), device=flags.device)
    same = compare([theirs, ours], images[:8], labels[:8])
    for title, mixed, layout in (
        ("f32, NCHW", False, torch.contiguous_format),
        ("f16, channels-last", True, torch.channels_last),
    ):
        batch = images.to(memory_format=layout)
        before, after = (
            milliseconds_a_step(model.to(memory_format=layout), batch, labels, mixed, flags.steps)
            for model in (theirs, ours)
        )
        print(f"forward and backward, {title}: PyTorch {before:.1f} ms, opgen {after:.1f} ms")
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
