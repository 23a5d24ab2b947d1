"""A forward op and its gradient as one differentiable PyTorch function."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import _c
from ._call import Parameter
from ._op import Op


def _present(parameters: Mapping[str, Parameter], asked: Mapping[str, Any]) -> list[str]:
    """The outputs that a call returns, in its order."""
    return [
        name
        for name, row in parameters.items()
        if row.is_output and (asked.get(name) or not row.flags & _c.OPTIONAL)
    ]


def _call(op: Op, arguments: Mapping[str, Any]) -> dict[str, Any]:
    results = op(**arguments)
    return dict(
        zip(
            _present(op._target.parameters, arguments),
            results if isinstance(results, tuple) else (results,),
        )
    )


class _Pair:
    """What passes from one op to the other. The names of their parameters tell."""

    def __init__(self, forward: Op, backward: Op) -> None:
        self.forward, self.backward = forward, backward
        self.parameters, taken = forward._target.parameters, backward._target.parameters
        required = _present(self.parameters, {})
        self.cotangents = [name for name in required if f"d{name}" in backward._inputs]
        self.inputs = [name for name in forward._inputs if f"d{name}" in backward._outputs]
        # An optional inout feeds only itself, so the gradient cannot need it.
        self.kept = {
            name
            for name, row in self.parameters.items()
            if name in taken
            and not taken[name].is_output
            and not (row.flags & _c.READ and row.flags & _c.WRITTEN and row.flags & _c.OPTIONAL)
        }
        supplied = self.kept | {f"d{name}" for name in self.cotangents}
        missing = [
            name
            for name in backward._inputs
            if name not in supplied and not taken[name].flags & _c.OPTIONAL
        ]
        if missing or not self.cotangents or not self.inputs:
            why = f": nothing gives it '{missing[0]}'" if missing else ""
            raise TypeError(f"{backward!r} is not a gradient of {forward!r}{why}")

    def bind(self, args: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
        inputs = self.forward._inputs
        if len(args) > len(inputs):
            raise TypeError(f"{self.forward!r} takes {len(inputs)} inputs, not {len(args)}")
        values = dict(zip(inputs, args))
        for name, value in named.items():
            if name in values:
                raise TypeError(f"{self.forward!r} got two values for '{name}'")
            if name in self.forward._outputs and not (value is None or isinstance(value, bool)):
                raise TypeError(f"'{name}' takes True: a differentiable op allocates its outputs")
            values[name] = value
        return {name: value for name, value in values.items() if value is not None}


@functools.cache
def _function() -> Any:
    """The autograd.Function for all pairs. It waits until now, so that only its users need torch."""
    torch = importlib.import_module("torch")

    def forward(ctx: Any, pair: _Pair, names: Sequence[str], *given: Any) -> tuple[Any, ...]:
        values = dict(zip(names, given))
        kept = {
            name: value.clone() if pair.parameters[name].flags & _c.WRITTEN else value
            for name, value in values.items()
            if name in pair.kept and name not in pair.forward._outputs
        }
        saved = dict.fromkeys(pair.kept & pair.forward._outputs, True)
        outputs = _call(pair.forward, values | saved)
        kept |= {name: outputs[name] for name in saved}
        tensors = {name: value for name, value in kept.items() if torch.is_tensor(value)}
        ctx.save_for_backward(*tensors.values())
        ctx.pair, ctx.names, ctx.saved_names = pair, names, list(tensors)
        ctx.others = {name: value for name, value in kept.items() if name not in tensors}
        ctx.returned = _present(pair.parameters, values)
        ctx.mark_non_differentiable(
            *(outputs[name] for name in ctx.returned if name not in pair.cotangents)
        )
        return tuple(outputs[name] for name in ctx.returned)

    def backward(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        arguments = ctx.others | dict(zip(ctx.saved_names, ctx.saved_tensors))
        for name, gradient in zip(ctx.returned, gradients):
            if name in ctx.pair.cotangents:
                arguments[f"d{name}"] = gradient
        wanted = [name for name, needed in zip(ctx.names, ctx.needs_input_grad[2:]) if needed]
        results = _call(ctx.pair.backward, arguments | {f"d{name}": True for name in wanted})
        return None, None, *(results[f"d{name}"] if name in wanted else None for name in ctx.names)

    methods = {
        "forward": staticmethod(forward),
        "backward": staticmethod(torch.autograd.function.once_differentiable(backward)),
    }
    return type("Opgen", (torch.autograd.Function,), methods)


def differentiable(forward: Op, backward: Op) -> Callable[..., Any]:
    """A function that is called as `forward` is, and whose gradients PyTorch takes from `backward`.

    `backward` is a `grad` of `forward`, or any op whose parameters have the names that one's would.
    """
    pair, function, torch = _Pair(forward, backward), _function(), importlib.import_module("torch")

    def call(*args: Any, **named: Any) -> Any:
        values = pair.bind(args, named)
        tracked = [name for name, value in values.items() if getattr(value, "requires_grad", False)]
        if not tracked or not torch.is_grad_enabled():
            return forward(**values)
        for name in tracked:
            if name not in pair.inputs:
                raise TypeError(f"'{name}' requires a gradient, but {backward!r} gives none")
        results = function.apply(pair, list(values), *values.values())
        return results[0] if len(results) == 1 else results

    return call
