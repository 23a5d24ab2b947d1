"""The layouts of a traced call's outputs, whose extents may be symbols.

The runtime's own inference, run on the symbols' present values, checks the call and gives the types,
the ranks and the order of the strides. Only the extents are worked out again here, so that a compiled
graph serves other shapes too. Where a formula is beyond PyTorch's symbols, the graph is specialised.
"""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Callable
from typing import Any

import torch

from . import _core
from ._arrays import View
from ._op import Op, Values
from ._signature import NONE, SIZE, Instance, Param
from ._types import TYPES, type_named

Layout = tuple[int, Any, Any]  # the type's code, the shape and the strides
Slot = list[tuple[int, int]]  # a dimension's factors: an axis, and a place in it if it is a group
SYMBOLS = torch.SymInt, torch.SymFloat, torch.SymBool
_ANY_EXTENT = 5040  # stands in for an extent that depends on data; it has many divisors


def _example(value: Any) -> Any:
    """A value that a symbol could have, taken without a guard."""
    if not isinstance(value, SYMBOLS):
        return value
    if value.node.hint is not None:
        return value.node.hint
    expression = value.node.expr
    return value.node.pytype(
        expression.xreplace(dict.fromkeys(expression.free_symbols, _ANY_EXTENT))
    )


def _examples(op: Op, values: Values) -> Values:
    examples = list(map(_example, values))
    for i in op._tensors:
        tensor = values[i]
        if torch.is_tensor(tensor):
            try:
                code = type_named(tensor.dtype).code
            except TypeError as error:
                raise TypeError(f"{op.__name__}: '{op._names[i]}': {error}") from None
            shape, strides = (
                tuple(map(_example, each)) for each in (tensor.shape, tensor.stride())
            )
            examples[i] = View(0, code, shape, strides)
    return tuple(examples)


def infer(op: Op, values: Values) -> tuple[int, dict[str, Layout]]:
    """The instance and the layouts of the outputs to allocate, at the symbols' present values."""
    return _core.infer(op._caller, op, _examples(op, values))


class _NotSymbolic(Exception):
    """An extent cannot be written in PyTorch's symbols."""


def _naturals(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Python divides as opgen does only where nothing is negative."""

    def checked(a: Any, b: Any) -> Any:
        if a >= 0 and b > 0:
            return function(a, b)
        raise _NotSymbolic

    return checked


_INTEGER_OPERATORS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("neg", "abs", "add", "sub", "mul")},
    "div": _naturals(operator.floordiv),
    "rem": _naturals(operator.mod),
    "min": torch.sym_min,
    "max": torch.sym_max,
    "select": lambda condition, a, b: a if condition else b,
    "cast": lambda a: (1 if a else 0) if isinstance(a, (bool, torch.SymBool)) else a,
}
_OPERATORS = {
    "i32": _INTEGER_OPERATORS,
    "i64": _INTEGER_OPERATORS,
    "bool": {
        **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le")},
        "and": operator.and_,
        "or": operator.or_,
        "not": torch.sym_not,
    },
}


class _Solver:
    def __init__(self, instance: Instance, values: Values, ranks: dict[int, int]) -> None:
        """`ranks` are those of all the call's tensors, by their places."""
        self.instance, self.tensor_ranks = instance, ranks
        self.values = [
            param.default if value is None else value
            for param, value in zip(instance.params, values)
        ]
        self.ranks = {i: 1 for i, axis in enumerate(instance.axes) if not axis.is_group}
        self.extents: dict[tuple[int, int], Any] = {
            (i, 0): axis.fixed for i, axis in enumerate(instance.axes) if axis.fixed != NONE
        }
        for param, value in zip(instance.params, self.values):
            if param.kind == SIZE:
                self.extents[param.axis, 0] = int(value) if isinstance(value, float) else value
        for step in self._learn_ranks, self._learn_extents:
            known = -1
            while known < (known := len(self.ranks) + len(self.extents)):
                for i in ranks:
                    step(i, instance.params[i])

    def _listed(self, place: int, param: Param) -> list[bool]:
        rank, axes = self.tensor_ranks[place], self.values[param.partition]
        return [axes == "all" or d in axes or d - rank in axes for d in range(rank)]

    def _learn_ranks(self, place: int, param: Param) -> None:
        axes = [factors[0] for factors in param.dimensions]
        if param.partition != NONE:
            self.ranks[axes[1]] = sum(self._listed(place, param))
        unknown = [axis for axis in axes if axis not in self.ranks]
        if len(unknown) == 1:
            others = sum(self.ranks.get(axis, 0) for axis in axes)
            self.ranks[unknown[0]] = self.tensor_ranks[place] - others

    def _slots(self, place: int, param: Param) -> list[Slot]:
        sides = [
            [[(axis, k) for axis in factors] for k in range(self.ranks[factors[0]])]
            for factors in param.dimensions
        ]
        if param.partition == NONE:
            return [slot for side in sides for slot in side]
        return [sides[listed].pop(0) for listed in self._listed(place, param)]

    def _learn_extents(self, place: int, param: Param) -> None:
        if not torch.is_tensor(self.values[place]):
            return
        for slot, extent in zip(self._slots(place, param), self.values[place].shape):
            unknown = [factor for factor in slot if factor not in self.extents]
            others = math.prod(self.extents.get(factor, 1) for factor in slot)
            if len(unknown) == 1 and _example(others):
                self.extents[unknown[0]] = extent // others

    def _extent(self, axis: int, within: int) -> Any:
        if (axis, within) not in self.extents:
            results: list[Any] = []
            for kind, code, value, operands in self.instance.axes[axis].formula:
                results.append(
                    self._term(kind, TYPES[code].name, value, [results[i] for i in operands])
                )
            if not results:
                raise _NotSymbolic
            self.extents[axis, within] = results[-1]
        return self.extents[axis, within]

    def _term(self, kind: str, type_name: str, value: Any, operands: list[Any]) -> Any:
        if kind == "constant":
            return value
        if kind == "size":
            axes = [axis for axis in self.ranks if value >> axis & 1]
            return math.prod(
                self._extent(axis, k) for axis in axes for k in range(self.ranks[axis])
            )
        if kind == "scalar":
            result = bool(self.values[value]) if type_name == "bool" else self.values[value]
        elif kind in _OPERATORS.get(type_name, ()):
            result = _OPERATORS[type_name][kind](*operands)
        else:
            raise _NotSymbolic
        if isinstance(result, (float, torch.SymFloat)):
            raise _NotSymbolic
        return result

    def shape(self, place: int) -> list[Any]:
        slots = self._slots(place, self.instance.params[place])
        return [math.prod(self._extent(*factor) for factor in slot) for slot in slots]


def _dense_like(shape: list[Any], example: Layout) -> Layout:
    code, extents, steps = example
    strides, stride = [1] * len(shape), 1
    for d in sorted(range(len(shape)), key=lambda d: (steps[d], extents[d] > 1)):
        strides[d] = stride
        stride *= shape[d] if extents[d] else 1
    return code, shape, strides


def layouts(op: Op, values: Values) -> dict[int, Layout]:
    """The layouts of the outputs to allocate, by their places. Axes must be lists or "all"."""
    index, examples = infer(op, values)
    wanted = {op._places[name]: layout for name, layout in examples.items()}
    symbols = [
        each
        for value in values
        for each in (value.shape if torch.is_tensor(value) else [value])
        if isinstance(each, SYMBOLS)
    ]
    if not symbols:
        return wanted
    ranks = {i: values[i].dim() for i in op._tensors if torch.is_tensor(values[i])}
    ranks |= {i: len(shape) for i, (_, shape, _) in wanted.items()}
    solver = _Solver(op._instances[index], values, ranks)
    with contextlib.suppress(_NotSymbolic):
        shapes = {i: solver.shape(i) for i in wanted}
        # Arithmetic that wraps around would make the two differ.
        if all(tuple(map(_example, shapes[i])) == wanted[i][1] for i in wanted):
            return {i: _dense_like(shapes[i], example) for i, example in wanted.items()}
    for symbol in symbols:
        symbol.node.pytype(symbol)  # This guards the graph on the present value.
    return wanted
