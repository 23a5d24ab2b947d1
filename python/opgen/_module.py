"""Compiled files, and the way to them from source."""

from __future__ import annotations

import ctypes
import itertools
import os
import shutil
import subprocess
import tempfile
import warnings
import weakref
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from . import _c
from ._call import Parameter, Target
from ._frameworks import type_named
from ._op import Op


class _Owner:
    """Frees a C module once the Module and all its ops are gone."""

    def __init__(self, handle: ctypes.c_void_p) -> None:
        # Not at exit, when the driver may have shut down.
        weakref.finalize(self, _c.lib.opgen_module_free, handle).atexit = False


def _parameters(handle: ctypes.c_void_p, op: bytes) -> dict[str, Parameter]:
    found = (_c.lib.opgen_module_param(handle, op, index) for index in itertools.count())
    rows = [pointer.contents for pointer in itertools.takewhile(bool, found)]
    return {row.name.decode(): Parameter(row.kind, row.flags) for row in rows}


class Module:
    """The ops of one compiled file: `module.name` or `module["name"]`. Iterating gives names."""

    __module__ = "opgen"

    def __init__(self, handle: ctypes.c_void_p) -> None:
        owner = _Owner(handle)
        names = (_c.lib.opgen_module_op(handle, index) for index in itertools.count())
        for name in itertools.takewhile(bool, names):
            target = Target(handle, name, _parameters(handle, name))
            vars(self)[name.decode()] = Op(target, (owner,))

    def __getattr__(self, name: str) -> Op:
        raise AttributeError(f"the module has no op '{name}'; it has {', '.join(self)}")

    def __getitem__(self, name: str) -> Op:
        op: Op = vars(self)[name]
        return op

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))


def load(source: str | os.PathLike[str] | bytes) -> Module:
    """Loads a .ptx or .cubin file that opgen wrote, from its path or from its bytes."""
    handle = ctypes.c_void_p()
    if isinstance(source, bytes):
        _c.check(_c.lib.opgen_module_load(source, len(source), handle))
    else:
        _c.check(_c.lib.opgen_module_load_file(os.fsencode(source), handle))
    return Module(handle)


def _each(values: Any) -> list[Any]:
    return list(values) if isinstance(values, (list, tuple, set)) else [values]


def compile(
    path: str | os.PathLike[str],
    *,
    ops: str | list[str] | tuple[str, ...] = (),
    types: Mapping[str, Any] | None = None,
    arch: str | None = None,
    include: Iterable[str | os.PathLike[str]] = (),
) -> Module:
    """Runs the opgen program on an .op file, and loads the result.

    The options are its --op, --type, --arch and -I, as in `types={"T": ["f16", "f32"]}`. The
    program is the one that the environment variable OPGEN names, or else is on the PATH.
    """
    program = os.environ.get("OPGEN") or shutil.which("opgen")
    if not program:
        raise _c.Error("the opgen program is not on the PATH; install it, or use opgen.load()")
    flags = [f"--op={name}" for name in _each(ops)] + [f"--arch={arch}"] * bool(arch)
    flags += [f"-I{os.fspath(folder)}" for folder in include]
    for name, chosen in (types or {}).items():
        flags += [f"--type={name}=" + ",".join(type_named(each).name for each in _each(chosen))]
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "module.ptx")
        done = subprocess.run(
            [program, *flags, "-o", str(output), "--", os.fspath(path)],
            stderr=subprocess.PIPE,
            check=False,
        )
        messages = done.stderr.decode(errors="replace").rstrip()
        if done.returncode:
            raise _c.Error(messages or f"{program} ended with status {done.returncode}")
        if messages:
            warnings.warn(messages, stacklevel=2)
        return load(output)
