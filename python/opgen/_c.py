"""opgen.h, as ctypes sees it."""

from __future__ import annotations

import ctypes
import os
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path
from typing import NamedTuple

MAX_RANK = 8
ALL_AXES = -1
NO_COOPERATIVE = 1
TENSOR, FLOAT, INT, UINT, AXES, TYPE = range(1, 7)
READ, WRITTEN, OPTIONAL = 1, 2, 4


class Type(NamedTuple):
    code: int
    name: str
    dtype: str  # what the frameworks call it
    size: int
    dlpack_code: int


TYPES = [
    Type(1, "f16", "float16", 2, 2),
    Type(2, "bf16", "bfloat16", 2, 4),
    Type(3, "f32", "float32", 4, 2),
    Type(4, "f64", "float64", 8, 2),
    Type(5, "i8", "int8", 1, 0),
    Type(6, "u8", "uint8", 1, 1),
    Type(7, "i32", "int32", 4, 0),
    Type(8, "u32", "uint32", 4, 1),
    Type(9, "i64", "int64", 8, 0),
    Type(10, "u64", "uint64", 8, 1),
    Type(11, "bool", "bool", 1, 6),
    Type(12, "e4m3", "float8_e4m3fn", 1, 10),
    Type(13, "e5m2", "float8_e5m2", 1, 12),
]
TYPE_BY_CODE = {row.code: row for row in TYPES}


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("type", c_int),
        ("rank", c_int),
        ("shape", c_int64 * MAX_RANK),
        ("strides", c_int64 * MAX_RANK),
        ("buffer", c_void_p),
        ("buffer_size", c_size_t),
    )


class Axes(ctypes.Structure):
    _fields_ = (("count", c_int), ("axes", c_int * MAX_RANK))


class _Value(ctypes.Union):
    _fields_ = (
        ("tensor", POINTER(Tensor)),
        ("real", c_double),
        ("integer", c_int64),
        ("natural", c_uint64),
        ("axes", POINTER(Axes)),
        ("type", c_int),
    )


class Arg(ctypes.Structure):
    _anonymous_ = ("value",)
    _fields_ = (("name", c_char_p), ("kind", c_int), ("value", _Value))


class Options(ctypes.Structure):
    _fields_ = (
        ("stream", c_void_p),
        ("workspace", c_void_p),
        ("workspace_size", c_size_t),
        ("flags", c_uint),
    )


class Param(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("kind", c_int), ("flags", c_uint))


_CALL = (c_void_p, c_char_p, POINTER(Arg), c_size_t)
_FUNCTIONS: dict[str, tuple[type | None, tuple[type, ...]]] = {
    "version": (c_char_p, ()),
    "error": (c_char_p, ()),
    "module_load": (c_int, (c_char_p, c_size_t, POINTER(c_void_p))),
    "module_load_file": (c_int, (c_char_p, POINTER(c_void_p))),
    "module_free": (None, (c_void_p,)),
    "module_op": (c_char_p, (c_void_p, c_size_t)),
    "module_param": (POINTER(Param), (c_void_p, c_char_p, c_size_t)),
    "call": (c_int, (*_CALL, POINTER(Options))),
    "infer": (c_int, (*_CALL, c_char_p, POINTER(Tensor))),
    "malloc": (c_int, (POINTER(c_void_p), c_size_t)),
    "free": (c_int, (c_void_p,)),
    "copy_to_device": (c_int, (c_void_p, c_void_p, c_size_t)),
    "copy_to_host": (c_int, (c_void_p, c_void_p, c_size_t)),
    "synchronize": (c_int, (c_void_p,)),
}

lib = ctypes.CDLL(
    os.environ.get("OPGEN_LIBRARY") or str(Path(__file__).with_name("libopgen.abi3.so"))
)
for _name, _signature in _FUNCTIONS.items():
    _function = getattr(lib, "opgen_" + _name)
    _function.restype, _function.argtypes = _signature

version: str = lib.opgen_version().decode()


class Error(RuntimeError):
    """The compiler or the runtime refused, or the device failed."""

    __module__ = "opgen"


def check(status: int) -> None:
    if status:
        raise Error(lib.opgen_error().decode(errors="replace"))
