"""Reads a tensor's description through DLPack. The capsule is never consumed: its owner outlives
the call, and keeps the memory."""

from __future__ import annotations

import ctypes
import math
from typing import Any

from . import _c

CPU, CUDA, CUDA_MANAGED = 1, 2, 13


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_open_capsule = ctypes.PYFUNCTYPE(ctypes.POINTER(DLTensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def address_and_layout(tensor: Any) -> tuple[int, Any]:
    capsule = tensor.__dlpack__()
    view = _open_capsule(capsule, b"dltensor").contents
    shape = tuple(view.shape[: view.ndim])
    strides = tuple(view.strides[: view.ndim]) if view.strides else None
    layout = (view.device_type, view.device_id, (view.code, view.bits, view.lanes), shape, strides)
    return (view.data or 0) + view.byte_offset, layout


def decode(layout: Any) -> tuple[int, int, _c.Type, tuple[int, ...], tuple[int, ...]]:
    kind, index, dtype, shape, strides = layout
    if kind not in (CPU, CUDA, CUDA_MANAGED):
        raise TypeError(f"it is on DLPack's device type {kind}, which is no CUDA device")
    if strides is None:
        strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    for row in _c.TYPES:
        if dtype == (row.dlpack_code, 8 * row.size, 1):
            return kind, index, row, shape, strides
    raise TypeError(f"opgen has no element type for DLPack's code, bits and lanes {dtype}")
