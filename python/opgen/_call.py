"""An op's C arguments for one set of layouts. A later call fills in only addresses and floats."""

from __future__ import annotations

import ctypes
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from . import _c, _host
from ._frameworks import DLPACK, HOST, framework_of, type_named


class Parameter(NamedTuple):
    kind: int
    flags: int

    @property
    def is_output(self) -> bool:
        return self.flags & (_c.READ | _c.WRITTEN) == _c.WRITTEN


class Target(NamedTuple):
    """An op, and how it is to run."""

    module: ctypes.c_void_p
    name: bytes
    parameters: Mapping[str, Parameter]
    stream: int | None = None
    workspace: tuple[int, int] = (0, 0)  # its address and size
    flags: int = 0


def _set_integer(arg: _c.Arg, value: Any) -> None:
    number = operator.index(value)
    if not -(2**63) <= number < 2**64:
        raise TypeError(f"{number} does not fit in 64 bits")
    arg.kind, arg.integer = _c.INT if number < 2**63 else _c.UINT, number


def _axes(value: Any) -> _c.Axes:
    if isinstance(value, str) and value == "all":
        return _c.Axes(_c.ALL_AXES)
    axes = tuple(map(operator.index, value if isinstance(value, (tuple, list, range)) else [value]))
    if len(axes) > _c.MAX_RANK or any(abs(axis) >= 2**31 for axis in axes):
        raise TypeError(f"no tensor has the dimensions {axes}")
    return _c.Axes(len(axes), axes)


class Call:
    def __init__(self, target: Target, values: Mapping[str, Any]) -> None:
        self.target = target
        self.args = (_c.Arg * len(target.parameters))()
        self.count = 0
        self.options = _c.Options(None, *target.workspace, target.flags)
        self.framework = DLPACK  # whose stream and allocator serve
        self.device = HOST
        self.first = ""  # the tensor that decided the device
        self.views: list[_c.Tensor] = []  # those given, then those allocated
        self.written: list[bool] = []
        self.floats: list[tuple[str, _c.Arg]] = []
        self.foreign: list[str] = []  # the tensors that come through DLPack
        self.allocators: list[tuple[str, Any, _c.Tensor]] = []
        self.results = [
            name
            for name, parameter in target.parameters.items()
            if parameter.is_output and (name in values or not parameter.flags & _c.OPTIONAL)
        ]
        wanted = [name for name in self.results if values.get(name, True) is True]
        name = ""
        try:
            for name, value in values.items():
                if name not in wanted:
                    self._add(name, value)
            for name in wanted:
                self._add_output(name)
        except TypeError as error:
            raise TypeError(f"{target.name.decode()}: '{name}': {error}") from None

    def _new_arg(self, name: str) -> Any:
        arg = self.args[self.count]
        arg.name, arg.kind = name.encode(), self.target.parameters[name].kind
        self.count += 1
        return arg

    def _add(self, name: str, value: Any) -> None:
        kind = self.target.parameters[name].kind
        if kind == _c.TENSOR:
            self._add_tensor(name, value)
        elif kind == _c.AXES:
            self._new_arg(name).axes = ctypes.pointer(_axes(value))
        elif kind == _c.TYPE:
            self._new_arg(name).type = type_named(value).code
        elif isinstance(value, float):
            arg = self._new_arg(name)
            arg.kind, arg.real = _c.FLOAT, value
            self.floats.append((name, arg))
        else:
            _set_integer(self._new_arg(name), value)

    def _add_tensor(self, name: str, tensor: Any) -> None:
        framework = framework_of(tensor)
        written = bool(self.target.parameters[name].flags & _c.WRITTEN)
        device, view = framework.decode(framework.address_and_layout(tensor)[1], written)
        if self.first and device != self.device:
            raise TypeError(
                f"it is on {_place(device)}, but '{self.first}' is on {_place(self.device)}"
            )
        self.first, self.device = self.first or name, device
        if framework is DLPACK:
            self.foreign.append(name)
        elif self.framework is DLPACK:
            self.framework = framework
        self._add_view(name, view, written)

    def _add_output(self, name: str) -> None:
        view = _c.Tensor()
        module, op = self.target.module, self.target.name
        _c.check(_c.lib.opgen_infer(module, op, self.args, self.count, name.encode(), view))
        self.allocators.append((name, self.framework.allocator(self.device, view), view))
        self._add_view(name, view, True)

    def _add_view(self, name: str, view: _c.Tensor, written: bool) -> None:
        self._new_arg(name).tensor = ctypes.pointer(view)
        self.views.append(view)
        self.written.append(written)

    def run(self, values: dict[str, Any], addresses: Sequence[int]) -> Any:
        for view, address in zip(self.views, addresses):
            view.data = address
        for name, arg in self.floats:
            arg.real = values[name]
        if self.device == HOST:
            self._allocate(values)
            with _host.on_device(list(zip(self.views, self.written))):
                self._launch(0)
        else:
            with self.framework.on(self.device):
                self._allocate(values)
                self._launch(self._stream(values))
        if len(self.results) == 1:
            return values[self.results[0]]
        return tuple([values[name] for name in self.results]) or None

    def _allocate(self, values: dict[str, Any]) -> None:
        for name, allocate, view in self.allocators:
            values[name] = tensor = allocate()
            view.data = self.framework.address(tensor)

    def _stream(self, values: Mapping[str, Any]) -> int:
        stream = self.target.stream
        if stream is None:
            stream = self.framework.stream(self.device)
        if stream:  # the first export made them ready for the default stream only
            for name in self.foreign:
                values[name].__dlpack__(stream=stream)
        return stream

    def _launch(self, stream: int) -> None:
        self.options.stream = stream
        target = self.target
        _c.check(_c.lib.opgen_call(target.module, target.name, self.args, self.count, self.options))


def _place(device: int) -> str:
    return "the host" if device == HOST else f"GPU {device}"
