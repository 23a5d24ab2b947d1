"""Where an op's kernels come from: a compiled file, or source that is compiled as calls need it."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from . import _core
from ._signature import Instance, read_instance

LIBRARY = Path(__file__).parent / "share" / "opgen" / "ops"
_READ_LIMIT = 1 << 22  # This bounds the read of an endless file. The compiler's own limit is lower.


def digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


class Program:
    digest: str  # of all that decides the kernels

    def __init__(self, owner: object, descriptions: Iterable[Any]) -> None:
        self.owner = owner  # of the signatures
        self.ops: dict[str, list[Instance]] = {}
        for instance in map(read_instance, descriptions):
            self.ops.setdefault(instance.name, []).append(instance)

    def kernels(self, instance: Instance, device: int) -> object:
        """The runtime's module that has the instance, for that device."""
        raise NotImplementedError

    def derive(self, op: str, inputs: Sequence[str]) -> tuple[Program, str]:
        """A program with the op's gradient by these inputs, and that gradient's name."""
        raise NotImplementedError


class Image(Program):
    """The contents of a .ptx or .cubin file."""

    def __init__(self, image: bytes) -> None:
        super().__init__(*_core.load(image))
        self.image, self.digest = image, hashlib.sha256(image).hexdigest()

    def __reduce__(self) -> tuple[Any, ...]:
        return Image, (self.image,)

    def kernels(self, instance: Instance, device: int) -> object:
        return self.owner

    def derive(self, op: str, inputs: Sequence[str]) -> tuple[Program, str]:
        raise _core.Error(
            "a compiled file has no source to derive one from; "
            "name its backward op with opgen.differentiable()"
        )


class Source(Program):
    """An .op file and its imports, as they were when first read. `files` has their text by path."""

    def __init__(
        self,
        path: bytes,
        folders: tuple[bytes, ...],
        files: dict[bytes, bytes],
        arch: int | None,
        constants: tuple[_core.Constant, ...],
        *,
        from_disk: bool = False,
        ops: tuple[str, ...] = (),
        types: tuple[tuple[str, int], ...] = (),
    ) -> None:
        """Raises Error if the source is wrong, or lacks one of `ops`, `types` or `constants`."""
        self.path, self.folders, self.files, self.arch = path, folders, files, arch
        self.constants = constants
        read = _Disk(files).read if from_disk else files.get
        owner, (descriptions, warnings) = _core.check((path, folders, read, constants), ops, types)
        super().__init__(owner, descriptions)
        self.warnings = warnings.decode(errors="replace").rstrip()
        self.digest = digest(list(files.values()), arch, constants)
        self.compiled: dict[tuple[object, int], object] = {}
        self.derived: dict[tuple[str, ...], Source] = {}  # by the op and the inputs

    def __reduce__(self) -> tuple[Any, ...]:
        return Source, (self.path, self.folders, self.files, self.arch, self.constants)

    def kernels(self, instance: Instance, device: int) -> object:
        key = instance.signature, self.arch or _target_for(device)
        if key not in self.compiled:
            ptx = _core.compile((self.path, self.folders, self.files.get, self.constants), *key)
            self.compiled.setdefault(key, _core.load(ptx)[0])
        return self.compiled[key]

    def derive(self, op: str, inputs: Sequence[str]) -> tuple[Program, str]:
        name = f"{op}_grad"
        while name in self.ops:
            name += "_"
        key = op, *inputs
        if key not in self.derived:
            line = f"\ngrad {name} of {op}({', '.join(inputs)});\n"
            files = self.files | {self.path: self.files[self.path] + line.encode()}
            self.derived[key] = Source(self.path, self.folders, files, self.arch, self.constants)
        return self.derived[key], name


class _Disk:
    def __init__(self, files: dict[bytes, bytes]) -> None:
        self.files = files
        self.texts: dict[
            bytes, bytes
        ] = {}  # by real path, since the compiler tells files by address

    def read(self, path: bytes) -> bytes | None:
        if path not in self.files and os.path.exists(path):
            try:
                with open(path, "rb") as file:
                    text = file.read(_READ_LIMIT)
            except OSError as error:
                raise _core.Error(f"cannot read '{os.fsdecode(path)}': {error.strerror}") from None
            self.files[path] = self.texts.setdefault(os.path.realpath(path), text)
        return self.files.get(path)


def _target_for(device: int) -> int:
    """A GPU that opgen does not know runs the PTX of an older one."""
    arch = _core.arch(device)
    if arch < min(_core.TARGETS):
        raise _core.Error(f"the device is sm_{arch}, which is older than opgen's targets")
    return max(target for target in _core.TARGETS if target <= arch)
