"""Module, which holds a file's ops, and the functions that make one: compile() and load()."""

from __future__ import annotations

import operator
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from . import _core
from ._core import TARGETS, Error
from ._op import Op, select
from ._program import LIBRARY, Image, Source
from ._types import type_named


class Module:
    """The ops of one file: `module.name` or `module["name"]`. Iterating gives their names."""

    __module__ = "opgen"

    def __init__(self, ops: Mapping[str, Op]) -> None:
        vars(self).update(ops)

    def __getattr__(self, name: str) -> Op:
        raise AttributeError(_lacks(self, name))

    def __getitem__(self, name: str) -> Op:
        if name not in self.__dict__:
            raise KeyError(_lacks(self, name))
        op: Op = self.__dict__[name]
        return op

    def __iter__(self) -> Iterator[str]:
        return iter(self.__dict__)

    def __repr__(self) -> str:
        return f"<opgen module of {', '.join(self)}>"

    def preload(self) -> None:
        """Calls `preload()` on every op."""
        for op in vars(self).values():
            op.preload()


def _lacks(module: Module, name: str) -> str:
    return f"the module has no op '{name}'; it has {', '.join(module)}"


def load(source: str | os.PathLike[str] | bytes) -> Module:
    """Loads a .ptx or .cubin file that opgen wrote, from its path or from its bytes."""
    if isinstance(source, bytes):
        program = Image(source)
    else:
        try:
            program = Image(Path(source).read_bytes())
        except OSError as error:
            raise Error(f"cannot read '{os.fspath(source)}': {error.strerror}") from None
        except Error as error:
            raise Error(f"{os.fspath(source)}: {error}") from None
    return Module({name: Op(program, name) for name in program.ops})


def compile(
    path: str | os.PathLike[str] | None = None,
    *,
    source: str | None = None,
    ops: str | list[str] | tuple[str, ...] = (),
    types: Mapping[str, Any] | None = None,
    constants: Mapping[str, Any] | None = None,
    arch: str | None = None,
    include: Iterable[str | os.PathLike[str]] = (),
) -> Module:
    """Checks an .op file, or the text `source`, and gives its ops.

    Each op is compiled when a call first needs it, in that call's types and for its GPU. The other
    keywords are the opgen program's --op, --type, --set, --arch and -I, as in
    `types={"T": ["f16", "f32"]}` and `constants={"k": 3}`.
    """
    if (path is None) == (source is None):
        raise TypeError("compile() takes either a path or source=")
    for keyword, value, kind in (
        ("source", source, str),
        ("types", types, Mapping),
        ("constants", constants, Mapping),
    ):
        if value is not None and not isinstance(value, kind):
            raise TypeError(f"'{keyword}' must be a {kind.__name__}, not {type(value).__name__}")
    folders = [include] if isinstance(include, (str, os.PathLike)) else include
    searched = tuple(map(os.fsencode, [*folders, LIBRARY]))
    file = b"<source>" if path is None else _locate(os.fsencode(path), searched)
    files = {} if source is None else {file: source.encode()}
    fixed = tuple(_each_constant(constants or {}))
    names = tuple(name for listed in _each(ops) for name in listed.split(","))
    asked = {key: list(map(type_named, _each(each))) for key, each in (types or {}).items()}
    pairs = tuple((key, row.code) for key, rows in asked.items() for row in rows)
    target = _target_named(arch)
    program = Source(file, searched, files, target, fixed, from_disk=True, ops=names, types=pairs)
    if program.warnings:
        warnings.warn(program.warnings, stacklevel=2)
    chosen = tuple((key, tuple(row.name for row in rows)) for key, rows in asked.items() if rows)
    return Module(
        {
            name: Op(program, name, chosen)
            for name, instances in program.ops.items()
            if (name in names or not names) and select(instances, chosen)
        }
    )


def _each(values: Any) -> list[Any]:
    return list(values) if isinstance(values, (list, tuple, set)) else [values]


def _each_constant(constants: Mapping[str, Any]) -> Iterator[_core.Constant]:
    for name, values in constants.items():
        for value in dict.fromkeys(_each(values)):
            if not hasattr(value, "__index__") or abs(operator.index(value)) >= 2**64:
                raise TypeError(
                    f"constants are 64-bit integers or bools, but '{name}' is {value!r}"
                )
            yield name, bool(value < 0), abs(operator.index(value))


def _locate(path: bytes, folders: Iterable[bytes]) -> bytes:
    """A bare name that the working folder lacks is looked for as an import would be."""
    if path.endswith((b".ptx", b".cubin")):
        raise Error(f"{os.fsdecode(path)} is compiled already; use opgen.load()")
    if b"{" in path and not os.path.exists(path):
        raise Error("the first argument is the path of a file; pass the text of ops as source=")
    places = [path] if b"/" in path else [path, *(os.path.join(each, path) for each in folders)]
    return next(filter(os.path.exists, places), path)


def _target_named(name: str | None) -> int | None:
    targets = {f"sm_{target}": target for target in TARGETS}
    if name and name not in targets:
        raise Error(f"unknown target '{name}'; choose from {', '.join(targets)}")
    return targets[name] if name else None
