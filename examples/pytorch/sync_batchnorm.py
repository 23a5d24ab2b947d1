"""Batch normalisation across processes, checked against one process that has the whole batch.

    torchrun --standalone --nproc-per-node 2 sync_batchnorm.py

It uses NCCL if each process has a GPU of its own, and otherwise gloo.
"""

from __future__ import annotations

import os
from typing import Any

import opgen
import torch
from torch import distributed

ops = opgen.compile("batchnorm_sync.op", types={"T": "f32"})


def gather(tensor: Any) -> Any:
    """Every process's tensor, along a new first dimension."""
    gathered = tensor.new_empty(distributed.get_world_size(), *tensor.shape)
    distributed.all_gather(list(gathered), tensor)
    return gathered


class SyncBatchNorm(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, x: Any, gamma: Any, beta: Any, *running: Any) -> Any:
        means, variances, counts = map(gather, ops.batchnorm_stats(x, count=True))
        saved = ops.batchnorm_merge(means, variances, counts, *running, correction=1)
        ctx.save_for_backward(x, gamma, counts, *saved)
        return ops.batchnorm_apply(x, gamma, beta, *saved)

    @staticmethod
    def backward(ctx: Any, dy: Any) -> Any:
        x, gamma, counts, *saved = ctx.saved_tensors
        dgamma, dbeta = ops.batchnorm_backward_stats(dy, x, *saved)
        means = ops.batchnorm_backward_merge(gather(dgamma), gather(dbeta), counts)
        # As with any parameter, summing dgamma and dbeta over the processes is the trainer's job.
        return ops.batchnorm_backward_apply(dy, x, gamma, *saved, *means), dgamma, dbeta, None, None


def run(norm: Any, x: Any, dy: Any, parameters: Any) -> list[Any]:
    """The output, the gradients of x, gamma and beta, and the running statistics."""
    leaves = [each.clone().requires_grad_() for each in (x, *parameters[:2])]
    running = [each.clone() for each in parameters[2:]]
    y = norm(*leaves, *running)
    return [y, *torch.autograd.grad(y, leaves, dy), *running]


def one_process(x: Any, gamma: Any, beta: Any, *running: Any) -> Any:
    return torch.nn.functional.batch_norm(x, *running, gamma, beta, training=True)


def main() -> None:
    gpus = torch.cuda.device_count()
    device = torch.device("cpu")  # for the simulator
    if gpus:
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % gpus)
        torch.cuda.set_device(device)
    distributed.init_process_group(
        "nccl" if gpus >= int(os.environ["LOCAL_WORLD_SIZE"]) else "gloo"
    )
    rank, count = distributed.get_rank(), distributed.get_world_size()

    torch.manual_seed(0)  # every process draws the same batch, and takes a share of its own size
    dy = torch.randn(count * (count + 1), 16, 7, 7).to(device)
    x = (torch.randn(dy.shape) * 2 + 3).to(device)
    parameters = torch.rand(4, 16).to(device)
    share = slice(rank * (rank + 1), (rank + 1) * (rank + 2))
    got = run(SyncBatchNorm.apply, x[share], dy[share], parameters)
    got[2:4] = [gather(each).sum(0) for each in got[2:4]]

    wanted = run(one_process, x.double(), dy.double(), parameters.double())
    wanted[:2] = [each[share] for each in wanted[:2]]
    worst = max(((a - b).abs().max() / b.abs().max()).item() for a, b in zip(got, wanted))
    print(f"process {rank} of {count}, {distributed.get_backend()}: relative error {worst:.1e}")
    distributed.destroy_process_group()
    if not worst < 1e-5:
        raise SystemExit("that is not the whole batch's result")


if __name__ == "__main__":
    main()
