"""An op as a Python function."""

from __future__ import annotations

import numbers
from typing import Any

from . import _c
from ._call import Call, Target
from ._frameworks import HOST, framework_of

_CACHED_CALLS = 256


class Op:
    """One op of a module.

    Inputs go by position or by name, and None leaves one out. An output goes by name: a tensor to
    write into, or True to have it allocated, as every required one is anyway. The result is the
    only output, a tuple of those present in the op's order, or None.
    """

    __module__ = "opgen"

    def __init__(self, target: Target, owners: tuple[Any, ...]) -> None:
        self._target = target
        self._owners = owners  # of the memory that `target` points at
        self._kinds = {name: parameter.kind for name, parameter in target.parameters.items()}
        self._outputs = {name for name, row in target.parameters.items() if row.is_output}
        self._inputs = [
            name
            for name, kind in self._kinds.items()
            if kind != _c.TYPE and name not in self._outputs
        ]
        self._calls: dict[Any, Call] = {}

    def __repr__(self) -> str:
        outputs = ", ".join(name for name in self._kinds if name in self._outputs)
        return f"<op {self._target.name.decode()}({', '.join(self._inputs)}) -> ({outputs})>"

    def using(
        self, *, stream: int | None = None, workspace: Any = None, cooperative: bool = True
    ) -> Op:
        """The same op, run on the stream with that handle rather than the current one; with a
        zeroed, contiguous device tensor as its workspace; or without cooperative launches."""
        target = self._target._replace(
            stream=stream,
            workspace=(0, 0) if workspace is None else _extent(workspace),
            flags=0 if cooperative else _c.NO_COOPERATIVE,
        )
        return Op(target, (self._owners[0], workspace))

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        values: dict[str, Any] = {}
        key: list[Any] = []
        addresses = []
        if len(args) > len(self._inputs):
            raise TypeError(f"{self!r} takes {len(self._inputs)} inputs, not {len(args)}")
        for name, value in (*zip(self._inputs, args), *named.items()):
            kind = self._kinds.get(name)
            if kind is None or name in values:
                fault = "has no parameter" if kind is None else "got two values for"
                raise TypeError(f"{self!r} {fault} '{name}'")
            if value is None or (value is False and name in self._outputs):
                continue
            try:
                if kind == _c.TENSOR and not (value is True and name in self._outputs):
                    framework = framework_of(value)
                    address, layout = framework.address_and_layout(value)
                    addresses.append(address)
                    key += name, framework, layout
                else:
                    value = _plain(value)
                    key += name, float if type(value) is float else value
            except TypeError as error:
                raise TypeError(f"{self._target.name.decode()}: '{name}': {error}") from None
            values[name] = value
        return self._run(tuple(key), values, addresses)

    def _run(self, key: Any, values: dict[str, Any], addresses: list[int]) -> Any:
        # Taking the call out keeps other threads off its structs, and the dict in order of use.
        call = self._calls.pop(key, None) or Call(self._target, values)
        result = call.run(values, addresses)
        if len(self._calls) >= _CACHED_CALLS:
            self._calls.pop(next(iter(self._calls.copy()), None), None)
        self._calls[key] = call
        return result


def _plain(value: Any) -> Any:
    """A scalar, axes or type as a value that cannot change under the cache."""
    if type(value) in (float, int, bool, str):
        return value
    if isinstance(value, (tuple, list, range)):
        return tuple(value)
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if hasattr(type(value), "__dlpack__"):
        raise TypeError("it is passed by value, so it cannot be a tensor")
    return value


def _extent(tensor: Any) -> tuple[int, int]:
    framework = framework_of(tensor)
    address, layout = framework.address_and_layout(tensor)
    device, view = framework.decode(layout, True)
    if device == HOST or view.rank != 1 or view.strides[0] != 1:
        raise TypeError("a workspace is a contiguous device tensor of one dimension")
    return address, view.shape[0] * _c.TYPE_BY_CODE[view.type].size
