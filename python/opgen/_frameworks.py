"""What a call needs of each array library: a tensor's view, a new tensor, and the stream."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Sequence
from typing import Any

from . import _c, _dlpack

HOST = -1  # the device of a tensor in the host's memory
_STAY = contextlib.nullcontext()


def type_named(dtype: Any) -> _c.Type:
    """The element type for opgen's own name of it, or for any framework's dtype."""
    fields = getattr(dtype, "names", None)
    name = fields[0] if fields and len(fields) == 1 else getattr(dtype, "__name__", str(dtype))
    for row in _c.TYPES:
        if name.removeprefix("torch.") in (row.name, row.dtype):
            return row
    raise TypeError(f"opgen has no element type like {dtype}")


def describe(row: _c.Type, shape: Sequence[int], strides: Sequence[int]) -> _c.Tensor:
    if len(shape) > _c.MAX_RANK:
        raise TypeError(f"it has {len(shape)} dimensions, and opgen takes {_c.MAX_RANK}")
    return _c.Tensor(None, row.code, len(shape), tuple(shape), tuple(strides))


class Framework:
    """A tensor is known by its address and its layout. Calls are cached by layouts, so taking one
    must be quick, and all checks and conversions wait for `decode`."""

    def address_and_layout(self, tensor: Any) -> tuple[int, Any]:
        raise NotImplementedError

    def decode(self, layout: Any, written: bool) -> tuple[int, _c.Tensor]:
        """The device, and the view without its address."""
        raise NotImplementedError

    def allocator(self, device: int, view: _c.Tensor) -> Any:
        """A function that makes a new tensor with the dense layout of `view`."""
        raise TypeError(
            "pass it in, since no PyTorch, CuPy or NumPy argument says how to allocate it"
        )

    def address(self, tensor: Any) -> int:
        return self.address_and_layout(tensor)[0]

    def stream(self, device: int) -> int:
        return 0

    def on(self, device: int) -> Any:
        """A context in which `device` is the current one."""
        return _STAY


class Torch(Framework):
    """PyTorch's own attributes cost a tenth of DLPack, and serve tensors that need gradients."""

    def __init__(self) -> None:
        self.torch = sys.modules["torch"]

    def address_and_layout(self, tensor: Any) -> tuple[int, Any]:
        return tensor.data_ptr(), (tensor.device, tensor.dtype, tensor.shape, tensor.stride())

    def decode(self, layout: Any, written: bool) -> tuple[int, _c.Tensor]:
        device, dtype, shape, strides = layout
        if device.type not in ("cuda", "cpu"):
            raise TypeError(f"it is on {device}, which is no CUDA device")
        index = HOST if device.type == "cpu" else device.index
        return index, describe(type_named(dtype), shape, strides)

    def allocator(self, device: int, view: _c.Tensor) -> Any:
        return functools.partial(
            self.torch.empty_strided,
            view.shape[: view.rank],
            view.strides[: view.rank],
            dtype=getattr(self.torch, _c.TYPE_BY_CODE[view.type].dtype),
            device=self.torch.device("cpu" if device == HOST else f"cuda:{device}"),
        )

    def address(self, tensor: Any) -> int:
        return int(tensor.data_ptr())

    def stream(self, device: int) -> int:
        # As Triton does: torch.cuda.current_stream() takes longer than the launch.
        return int(self.torch._C._cuda_getCurrentRawStream(device))

    def on(self, device: int) -> Any:
        cuda = self.torch.cuda
        return _STAY if cuda.current_device() == device else cuda.device(device)


class NumPy(Framework):
    module = "numpy"

    def address_and_layout(self, tensor: Any) -> tuple[int, Any]:
        address, read_only = tensor.__array_interface__["data"]
        return address, (HOST, tensor.dtype, tensor.shape, tensor.strides, read_only)

    def decode(self, layout: Any, written: bool) -> tuple[int, _c.Tensor]:
        device, dtype, shape, strides, read_only = layout
        row = type_named(dtype)
        if written and read_only:
            raise TypeError("it is read-only")
        if dtype.itemsize != row.size or any(stride % row.size for stride in strides):
            raise TypeError("its strides are not whole elements")
        return device, describe(row, shape, [stride // row.size for stride in strides])

    def allocator(self, device: int, view: _c.Tensor) -> Any:
        library, row = sys.modules[self.module], _c.TYPE_BY_CODE[view.type]
        try:
            dtype = library.dtype(row.dtype)
        except TypeError:  # without ml_dtypes, a record holds the bits
            dtype = library.dtype([(row.dtype, f"u{row.size}")])
        order = sorted(range(view.rank), key=lambda axis: -view.strides[axis])
        shape = [view.shape[axis] for axis in order]
        back = [order.index(axis) for axis in range(view.rank)]
        return lambda: library.empty(shape, dtype).transpose(back)


class CuPy(NumPy):
    module = "cupy"

    def address_and_layout(self, tensor: Any) -> tuple[int, Any]:
        data = tensor.data
        return data.ptr, (data.device_id, tensor.dtype, tensor.shape, tensor.strides, False)

    def stream(self, device: int) -> int:
        return int(sys.modules["cupy"].cuda.get_current_stream().ptr)

    def on(self, device: int) -> Any:
        cuda = sys.modules["cupy"].cuda
        return _STAY if cuda.runtime.getDevice() == device else cuda.Device(device)


class DLPack(Framework):
    def address_and_layout(self, tensor: Any) -> tuple[int, Any]:
        return _dlpack.address_and_layout(tensor)

    def decode(self, layout: Any, written: bool) -> tuple[int, _c.Tensor]:
        kind, index, row, shape, strides = _dlpack.decode(layout)
        return HOST if kind == _dlpack.CPU else index, describe(row, shape, strides)


_NATIVE = {("torch", "Tensor"): Torch, ("numpy", "ndarray"): NumPy, ("cupy", "ndarray"): CuPy}
DLPACK: Framework = DLPack()
_found: dict[type, Framework] = {}


def _find(kind: type) -> Framework:
    for (module, name), framework in _NATIVE.items():
        if issubclass(kind, getattr(sys.modules.get(module), name, ())):
            return framework()
    if hasattr(kind, "__dlpack__"):
        return DLPACK
    raise TypeError(f"expected a tensor, not {kind.__name__}")


def framework_of(tensor: Any) -> Framework:
    kind = type(tensor)
    return _found.get(kind) or _found.setdefault(kind, _find(kind))
