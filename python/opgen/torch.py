"""PyTorch's normalisation layers on opgen's kernels, and the operators behind ops."""

from __future__ import annotations

import os
from typing import Any, TypeVar

import torch
from torch import distributed, nn
from torch.autograd import forward_ad

from . import _operators
from ._module import compile
from ._op import Op, differentiable
from ._program import LIBRARY

__all__ = [
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "GroupNorm",
    "LayerNorm",
    "RMSNorm",
    "SyncBatchNorm",
    "convert",
    "operator",
]

Model = TypeVar("Model")


def _library_op(file: str, forward: str) -> Op:
    ops = compile(LIBRARY / f"{file}.op")
    return differentiable(ops[forward], ops[f"{file}_backward"])


_batchnorm_train = _library_op("batchnorm", "batchnorm_train")
_batchnorm_infer = compile(LIBRARY / "batchnorm.op").batchnorm_infer
_groupnorm = _library_op("groupnorm", "groupnorm")
_layernorm = _library_op("layernorm", "layernorm")
_rmsnorm = _library_op("rmsnorm", "rmsnorm")
_sync = compile(LIBRARY / "batchnorm_sync.op")
# A process that loads an exported model has no other way to name the operators of its layers.
for _op in _batchnorm_train, _batchnorm_infer, _groupnorm, _layernorm, _rmsnorm:
    _operators.operator_of(_op)

_IS_SIMULATED = os.environ.get("OPGEN_DEVICE") == "sim"
_MAX_RANK = 8
# The type that each of the layers' types is computed in.
_WIDE = dict.fromkeys([torch.float16, torch.bfloat16, torch.float32], torch.float32)
_WIDE[torch.float64] = torch.float64
# Which functions autocast runs in f32 on a GPU. That differs between PyTorch's releases.
_AUTOCASTS = {
    name: torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", "AutocastCUDA")
    for name in ("group_norm", "layer_norm", "rms_norm")
}


def _is_served(x: Any) -> bool:
    """Whether opgen takes this input. PyTorch's own layer computes or refuses the rest."""
    return bool(
        (x.is_cuda or (_IS_SIMULATED and x.is_cpu))
        and x.dtype in _WIDE
        and not x.is_nested
        and x.dim() <= _MAX_RANK
        and not _is_wrapper(x)
        and not _is_transformed()
    )


def _is_wrapper(x: Any) -> bool:
    """Subclasses such as DTensor have rules for PyTorch's operators alone."""
    return type(x) is not torch.Tensor and hasattr(x, "__tensor_flatten__")


def _is_transformed() -> bool:
    """Ops have no rules for forward mode or for the gradients of torch.func."""
    return not torch.compiler.is_dynamo_compiling() and bool(
        torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0
    )


def _cast(tensor: Any, dtype: Any) -> Any:
    return tensor if tensor is None or tensor.dtype == dtype else tensor.to(dtype)


def _channels_first_or_last(x: Any) -> Any:
    """Outputs follow their inputs' layout, and code after PyTorch's layers expects one of these."""
    return x if x.dim() in (4, 5) and x.stride(1) == 1 else x.contiguous()


def _normalise(op: Op, function: str, x: Any, parameters: list[Any], *settings: Any) -> Any:
    """Calls an op whose tensors have one type, and gives the type that PyTorch's function would."""
    result = x.dtype
    if x.is_cuda and _AUTOCASTS[function] and torch.is_autocast_enabled("cuda"):
        result = _WIDE[result]
    common = result
    for each in parameters:
        if each is not None and each.dtype != common:
            common = torch.promote_types(common, each.dtype)
    return _cast(
        op(_cast(x, common), *[_cast(each, common) for each in parameters], *settings), result
    )


def _trailing_axes(x: Any, shape: tuple[int, ...]) -> list[int] | None:
    count = len(shape)
    return list(range(-count, 0)) if _is_served(x) and x.shape[-count:] == shape else None


class LayerNorm(nn.LayerNorm):  # type: ignore[misc]
    def forward(self, input: Any) -> Any:
        axes = _trailing_axes(input, self.normalized_shape)
        if not axes:
            return super().forward(input)
        parameters = [self.weight, self.bias]
        return _normalise(_layernorm, "layer_norm", input.contiguous(), parameters, axes, self.eps)


class RMSNorm(nn.RMSNorm):  # type: ignore[misc]
    def forward(self, x: Any) -> Any:
        axes = _trailing_axes(x, self.normalized_shape)
        if not axes:
            return super().forward(x)
        eps = torch.finfo(_WIDE[x.dtype]).eps if self.eps is None else self.eps
        return _normalise(_rmsnorm, "rms_norm", x.contiguous(), [self.weight], axes, eps)


class GroupNorm(nn.GroupNorm):  # type: ignore[misc]
    def forward(self, input: Any) -> Any:
        if not _is_served(input) or input.dim() < 2 or input.numel() <= self.num_groups:
            return super().forward(input)
        x, parameters = _channels_first_or_last(input), [self.weight, self.bias]
        return _normalise(_groupnorm, "group_norm", x, parameters, self.num_groups, self.eps)


class _BatchNorm(nn.modules.batchnorm._BatchNorm):  # type: ignore[misc]
    def forward(self, input: Any) -> Any:
        self._check_input_dim(input)
        if not _is_served(input) or not self._has_enough_values(input):
            return super().forward(input)
        x, wide = _channels_first_or_last(input), _WIDE[input.dtype]
        weight, bias = _cast(self.weight, wide), _cast(self.bias, wide)
        kept = (
            []
            if self.training and not self.track_running_stats
            else [self.running_mean, self.running_var]
        )
        running = [_cast(each, wide) for each in kept] or [None, None]
        if not self.training and running[0] is not None:
            return _batchnorm_infer(x, weight, bias, *running, self.eps)
        y = self._train(x, weight, bias, *running, self.eps, self._count_batch())
        for buffer, updated in zip(kept, running):
            if buffer is not updated:
                buffer.copy_(updated)
        return y

    def _has_enough_values(self, x: Any) -> bool:
        return bool(x.numel() > x.shape[1] or (not self.training and self.running_mean is not None))

    def _count_batch(self) -> float:
        """Gives this batch's weight in the running statistics."""
        momentum: float | None = self.momentum
        if self.training and self.track_running_stats and self.num_batches_tracked is not None:
            self.num_batches_tracked.add_(1)
            if momentum is None:
                return 1 / float(self.num_batches_tracked)
        return momentum or 0.0

    def _train(self, *arguments: Any) -> Any:
        return _batchnorm_train(*arguments, correction=1)


class BatchNorm1d(_BatchNorm, nn.BatchNorm1d):  # type: ignore[misc]
    pass


class BatchNorm2d(_BatchNorm, nn.BatchNorm2d):  # type: ignore[misc]
    pass


class BatchNorm3d(_BatchNorm, nn.BatchNorm3d):  # type: ignore[misc]
    pass


def _gather(share: Any, group: Any) -> Any:
    """Every process's vector, as the rows of a matrix."""
    gathered = share.new_empty(distributed.get_world_size(group), len(share))
    distributed.all_gather(list(gathered), share, group)
    return gathered


def _statistics_in(message: Any, channels: int) -> tuple[Any, Any, Any]:
    """Views of the means, the variances and the count, which travel in one collective."""
    mean, var, count = message.split([channels, channels, 8 // message.itemsize], -1)
    return mean, var, count.view(torch.int64)[..., 0]


class _AcrossProcesses(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, group: Any, x: Any, weight: Any, bias: Any, *rest: Any) -> Any:
        channels, wide = x.shape[1], _WIDE[x.dtype]
        message = x.new_empty(2 * channels + 8 // wide.itemsize, dtype=wide)
        mean, var, count = _statistics_in(message, channels)
        _sync.batchnorm_stats(x, mean=mean, var=var, count=count)
        means, variances, counts = _statistics_in(_gather(message, group), channels)
        saved = _sync.batchnorm_merge(means, variances, counts, *rest, correction=1)
        ctx.save_for_backward(x, weight, counts, *saved)
        ctx.group = group
        return _sync.batchnorm_apply(x, weight, bias, *saved)

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, dy: Any) -> Any:
        x, weight, counts, *saved = ctx.saved_tensors
        message = saved[0].new_empty(2 * x.shape[1])
        dweight, dbias = message.chunk(2)
        _sync.batchnorm_backward_stats(dy, x, *saved, dgamma=dweight, dbeta=dbias)
        dx = None
        if ctx.needs_input_grad[1]:
            means = _sync.batchnorm_backward_merge(*_gather(message, ctx.group).chunk(2, 1), counts)
            dx = _sync.batchnorm_backward_apply(dy, x, weight, *saved, *means)
        # As with any parameter, summing dweight and dbias over the processes is the trainer's job.
        found = None, dx, dweight, dbias, None, None, None, None
        return tuple(each if wanted else None for each, wanted in zip(found, ctx.needs_input_grad))


class SyncBatchNorm(_BatchNorm, nn.SyncBatchNorm):  # type: ignore[misc]
    def _is_synchronised(self) -> bool:
        return bool(self.training and distributed.is_available() and distributed.is_initialized())

    def _has_enough_values(self, x: Any) -> bool:
        # The other processes wait for this one's share, even if that is empty.
        return x.shape[1] > 0 and (self._is_synchronised() or super()._has_enough_values(x))

    def _train(self, *arguments: Any) -> Any:
        if not self._is_synchronised():
            return super()._train(*arguments)
        apply = _AcrossProcesses.apply
        if torch.compiler.is_dynamo_compiling():  # The compiled graph ends at the collectives.
            apply = torch.compiler.disable(apply)
        return apply(self.process_group, *arguments)


_LAYERS = {
    getattr(nn, layer.__name__): layer
    for layer in (
        BatchNorm1d,
        BatchNorm2d,
        BatchNorm3d,
        SyncBatchNorm,
        GroupNorm,
        LayerNorm,
        RMSNorm,
    )
}


def convert(model: Model) -> Model:
    """Makes the model's batch, layer, RMS and group norms run on opgen, and returns the model.

    Each layer only changes its class, so its parameters, buffers and hooks stay as they are.
    Subclasses of PyTorch's layers are left alone, since they may compute something else.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"convert() takes a torch.nn.Module, not {type(model).__name__}")
    for module in model.modules():
        if type(module) in _LAYERS:
            module.__class__ = _LAYERS[type(module)]
    return model


def operator(op: Op) -> Any:
    """Registers the op with PyTorch, as its first traced call would, and gives its `torch.ops` entry."""
    return _operators.operator_of(op).packet
