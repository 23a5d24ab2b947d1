"""Ops as operators of PyTorch's dispatcher: the long path of a call on PyTorch's tensors.

Tracers, tensor subclasses, modes and lazy negation all meet an op here. It has two overloads, whose
arguments are the op's inputs, its type parameters, and then:

- `default`: a bool for each optional output. It returns every output, undefined if not asked for.
- `out`: a tensor or None for each output. It returns nothing.
"""

from __future__ import annotations

import functools
import numbers
import operator
import os
import threading
import types
from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad

from . import _arrays, _core, _shapes
from ._autograd import apply_plainly, find_route, find_tracked, record, record_writes
from ._op import Op, Values
from ._signature import AXES, TENSOR, Instance
from ._types import TYPES, type_named

if torch.__version__ < (2, 6):
    raise _core.Error(f"opgen needs PyTorch 2.6 or later, not {torch.__version__}")

DTYPES = {code: getattr(torch, row.dtype) for code, row in TYPES.items()}
_BACKENDS = torch.DispatchKey.CPU, torch.DispatchKey.CUDA
# Outputs follow their inputs' strides, so Inductor must not change those. PyTorch 2.8 renamed the tag.
_TAGS = (
    torch.Tag.pt2_compliant_tag,
    getattr(torch.Tag, "needs_exact_strides", None) or torch.Tag.needs_fixed_stride_order,
)
_TRACERS = (
    torch._C._len_torch_dispatch_stack,
    torch._C._is_torch_function_mode_enabled,
    torch._C._are_functorch_transforms_active,
    torch._C._is_tracing,
)


def _empty_on(device: int, layout: tuple[Any, Any, Any]) -> Any:
    return torch.empty_strided(*layout[:2], dtype=layout[2], device=f"cuda:{device}")


# The short path uses what Inductor's generated code does, since the public forms of the stream and
# of allocation take as long as a launch.
_core.use_torch(
    types.SimpleNamespace(
        library=os.fsencode(torch._C.__file__),
        base=torch._C.TensorBase,
        tensor=torch.Tensor,
        parameter=torch.nn.Parameter,
        dtypes=(None, *DTYPES.values()),  # by opgen_type
        tracers=_TRACERS,  # functions, of which one is true during any tracing
        forward_ad=forward_ad,
        is_grad_enabled=torch.is_grad_enabled,
        is_autocast_enabled=torch._C._is_any_autocast_enabled,
        increment_version=torch._C._increment_version,
        current_stream=getattr(torch._C, "_cuda_getCurrentRawStream", None),
        current_device=getattr(torch._C, "_cuda_getDevice", None),
        empty_on_host=torch._C._dynamo.guards._empty_strided_cpu,
        empty_on_current=torch._C._dynamo.guards._empty_strided_cuda,
        empty_on=_empty_on,
        apply=apply_plainly,
        find_route=find_route,
        record_writes=record_writes,
    )
)

_library = torch.library.Library("opgen", "FRAGMENT")
_operators: dict[str, _Operator] = {}
_lock = threading.Lock()


class _Operator:
    def __init__(self, op: Op) -> None:
        self.op = op
        self.outputs = range(op._input_count, len(op._params))
        self.leading = [*range(op._input_count), *range(len(op._params), len(op._names))]
        self.flags = [i for i in self.outputs if op._params[i].optional]
        returns = ", ".join(["Tensor"] * len(self.outputs))
        self.default = self._define("default", self.flags, f"({returns})")
        self.out = self._define("out", list(self.outputs), "()")
        self.packet = getattr(torch.ops.opgen, op._identity)

    def _declare(self, place: int, overload: str) -> tuple[str, str | None]:
        """An argument's type and default. A suffix keeps its name from being a reserved word."""
        name = f"{self.op._names[place]}_"
        if place >= len(self.op._params):
            return f"ScalarType? {name}", "None"
        param = self.op._params[place]
        if not param.read and overload == "default":
            return f"bool {name}", "False"
        kind = {TENSOR: "Tensor", AXES: "int[]"}.get(param.kind, "Scalar")
        kind += f"(a{place}!)" if param.written else ""
        return (f"{kind}? {name}", "None") if param.optional else (f"{kind} {name}", None)

    def _define(self, overload: str, trailing: list[int], returns: str) -> Any:
        places = self.leading + trailing
        arguments: list[str] = []
        may_default = True
        for place in reversed(places):
            text, default = self._declare(place, overload)
            may_default &= default is not None
            arguments.insert(0, f"{text}={default}" if may_default else text)
        name = self.op._identity + ("" if overload == "default" else f".{overload}")
        _library.define(f"{name}({', '.join(arguments)}) -> {returns}", tags=_TAGS)
        defined = getattr(getattr(torch.ops.opgen, self.op._identity), overload)

        def kernel(step: Callable[..., Values], leading: int = 0) -> Callable[..., Any]:
            def run(*args: Any) -> Any:
                outputs = step(*args[:leading], self._values(places, args[leading:]))
                if overload == "out" or not outputs:
                    return None
                return outputs if len(outputs) > 1 else outputs[0]

            return run

        for key in _BACKENDS:
            _library.impl(name, kernel(self._run), key.name)
        # PyTorch's own handling of the negative bit fails on an operator that writes.
        _library.impl(name, torch.library.fallthrough_kernel, "Negative")
        _library.impl(name, kernel(self._differentiate, 1), "Autograd", with_keyset=True)
        torch.library.register_fake(f"opgen::{name}", kernel(self._allocate), lib=_library)
        return defined

    def _values(self, places: list[int], args: Values) -> Values:
        values: list[Any] = [None] * len(self.op._names)
        for i in self.outputs:
            values[i] = None if i in self.flags else True
        for place, value in zip(places, args):
            values[place] = None if value is False and place in self.flags else value
        return tuple(values)

    def _run(self, values: Values) -> Values:
        negated = [i for i in self.op._tensors if torch.is_tensor(values[i]) and values[i].is_neg()]
        resolved = list(values)
        for i in negated:
            resolved[i] = values[i].resolve_neg()
        outputs = _core.run(self.op._caller, self.op, tuple(resolved))
        for i in negated:
            if self.op._params[i].written:
                values[i].copy_(resolved[i])
        return outputs

    def _allocate(self, values: Values) -> Values:
        """Every output: those given, and new ones whose contents are undefined."""
        like = _first_tensor(self.op, values)
        made = list(values)
        for i, (code, shape, strides) in _shapes.layouts(self.op, values).items():
            made[i] = like.new_empty_strided(shape, strides, dtype=DTYPES[code])
        return tuple(made[i] for i in self.outputs)

    def _differentiate(self, keys: Any, values: Values) -> Values:
        _refuse_tangents(self.op, values)
        keys, tracked = keys & torch._C._after_autograd_keyset, find_tracked(self.op, values)
        # A compiled graph's calls come this way, and a second dispatch would double their cost.
        if not tracked and keys.highestPriorityTypeId() in _BACKENDS:
            return self._run(values)
        run = functools.partial(self._below_autograd, keys)
        if tracked and torch._C._are_functorch_transforms_active():
            raise _core.Error(
                f"{self.op.__name__}: torch.func cannot take an op's gradient; use torch.autograd"
            )
        return record(self.op, values, tracked, run) if tracked else run(values)

    def _below_autograd(self, keys: Any, values: Values) -> Values:
        with torch._C._AutoDispatchBelowAutograd():
            return self.call(values, keys)

    def writes(self, values: Values) -> bool:
        return any(torch.is_tensor(values[i]) for i in self.outputs)

    def call(self, values: Values, keys: Any = None) -> Values:
        args = [values[i] for i in self.leading]
        if self.writes(values):
            outputs = self._allocate(values)
            _call_overload(self.out, keys, *args, *outputs)
            return outputs
        result = _call_overload(self.default, keys, *args, *[values[i] is True for i in self.flags])
        return (result,) if len(self.outputs) == 1 else tuple(result or ())


def _call_overload(overload: Any, keys: Any, *args: Any) -> Any:
    """With `keys`, the call goes on from those dispatch keys and does not start afresh."""
    return overload(*args) if keys is None else overload.redispatch(keys, *args)


def operator_of(op: Op) -> _Operator:
    with _lock:
        if op._identity not in _operators:
            _operators[op._identity] = _Operator(op._with(stream=None, workspace=None))
        return _operators[op._identity]


def _place(device: Any) -> str:
    places = {"cpu": "the host", "cuda": f"GPU {device.index}"}
    return places.get(device.type, f"the device {device}")


def _first_tensor(op: Op, values: Values) -> Any:
    """Refuses a mix of devices. One meta tensor sends the whole call to the rule for fake tensors,
    which would leave the outputs of real ones unwritten."""
    first, *others = (i for i in op._tensors if torch.is_tensor(values[i]))
    for i in others:
        if values[i].device != values[first].device:
            raise TypeError(
                f"{op.__name__}: '{op._names[i]}': it is on {_place(values[i].device)}, "
                f"but '{op._names[first]}' is on {_place(values[first].device)}"
            )
    return values[first]


def _refuse_tangents(op: Op, values: Values) -> None:
    for i in op._tensors if forward_ad._current_level >= 0 else ():
        if torch.is_tensor(values[i]) and forward_ad.unpack_dual(values[i]).tangent is not None:
            raise _core.Error(
                f"{op.__name__}: '{op._names[i]}' has a tangent, but opgen has no forward mode"
            )


def _fits(op: Op, instance: Instance, values: Values) -> bool:
    """Whether widening the float inputs gives a call the instance's types."""
    for name, code in instance.types.items():
        chosen = values[op._places[name]]
        if chosen is not None and type_named(chosen).code != code:
            return False
    for i in op._tensors:
        wanted = DTYPES[instance.params[i].type]
        given = values[i].dtype if torch.is_tensor(values[i]) else wanted
        widens = (
            given.is_floating_point
            and wanted.is_floating_point
            and given.itemsize < wanted.itemsize
        )
        if given != wanted and (instance.params[i].written or not widens):
            return False
    return True


def _autocast(op: Op, values: Values) -> Values:
    """Widens float inputs as little as makes them fit, as autocast does for PyTorch's `addcmul`."""
    fitting = [instance for instance in op._instances if _fits(op, instance, values)]
    if not fitting:
        return values
    given = [i for i in op._tensors if torch.is_tensor(values[i])]
    best = min(fitting, key=lambda each: sum(TYPES[each.params[i].type].size for i in given))
    cast = list(values)
    for i in given:
        cast[i] = values[i].to(DTYPES[best.params[i].type])
    return tuple(cast)


def _in_schema_types(op: Op, values: Values) -> Values:
    """The values as the operator takes them. Raises what the short path would for wrong ones."""
    _, layouts = _shapes.infer(op, values)
    typed = list(values)
    for i, value in enumerate(values):
        kind = op._params[i].kind if i < len(op._params) else None
        if value is None or kind == TENSOR or isinstance(value, _shapes.SYMBOLS) and kind != AXES:
            continue
        if kind is None:
            typed[i] = DTYPES[type_named(value).code]
        elif kind != AXES:
            typed[i] = int(value) if isinstance(value, numbers.Integral) else float(value)
        elif isinstance(value, str):
            whole = next(
                j for j in op._tensors if op._params[j].partition == i and values[j] is not None
            )
            shape = layouts[op._names[whole]][1] if values[whole] is True else values[whole].shape
            typed[i] = list(range(len(shape)))
        else:
            axes = value if isinstance(value, (tuple, list, range)) else [value]
            typed[i] = list(map(operator.index, axes))
    return tuple(typed)


def _is_traced() -> bool:
    # A function mode alone may be no more than torch.set_default_device().
    return any(test() for test in _TRACERS if test is not torch._C._is_torch_function_mode_enabled)


def _run_mixed(op: Op, values: Values) -> Values:
    if _is_traced():
        raise TypeError(f"{op.__name__}: PyTorch cannot trace a call on another library's arrays")
    _refuse_tangents(op, values)
    tracked, run = find_tracked(op, values), functools.partial(_arrays.run, op)
    if not tracked:
        return run(values)
    refusing = op._with(backward="the call had another library's arrays")
    return record(refusing, values, tracked, run)


def dispatch(op: Op, values: Values) -> Values:
    """Runs a call that has a PyTorch tensor."""
    given = [values[i] for i in op._tensors if values[i] is not None and values[i] is not True]
    if not all(map(torch.is_tensor, given)):
        return _run_mixed(op, values)
    for i in op._tensors:
        if values[i] is True and i < op._input_count:
            raise TypeError(f"{op.__name__}: '{op._names[i]}': expected a tensor, not bool")
    device = given[0].device
    if device.type in ("cpu", "cuda") and torch.is_autocast_enabled(device.type):
        values = _autocast(op, values)
    values = _in_schema_types(op, values)
    stream = op._options.stream
    if stream is not None and (_is_traced() or torch.compiler.is_compiling()):
        raise TypeError(f"{op.__name__}: PyTorch cannot trace a call with a stream of its own")
    if stream is not None and device.type == "cuda":
        own = (
            torch.cuda.ExternalStream(stream, device)
            if stream
            else torch.cuda.default_stream(device)
        )
        with torch.cuda.stream(own):
            return _call_operator(op, values)
    return _call_operator(op, values)


def _call_operator(op: Op, values: Values) -> Values:
    defined, tracked = operator_of(op), find_tracked(op, values)
    # Where some outputs are given, `out` gets them all, and cannot tell which are new.
    if tracked and defined.writes(values):
        return record(op, values, tracked, defined.call)
    return defined.call(values)
