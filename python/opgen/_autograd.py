"""Puts a call into PyTorch's autograd graph.

A gradient is never dropped. Where there is none to give, the call still succeeds, as PyTorch's own
ops do, and the backward pass raises the reason if it gets there.

For each kind of call, a `_Plan` works out once what to save and where each value goes. Its `Route`
is the same as tables that python/core/autograd.c can follow without calling Python. A table is a
list of positions in a *state*: a list that starts with None and True, and goes on with the objects
that are at hand in that step.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch

from . import _core
from ._core import Error
from ._gradient import Pairing
from ._op import Op, Values
from ._types import TYPES

Run = Callable[[Values], Values]

# The positions that every state has, and the first one after them.
_NONE, _TRUE, _FIRST = range(3)


def find_tracked(op: Op, values: Values) -> int:
    """The tensors whose gradients autograd wants, a bit each."""
    if not torch.is_grad_enabled():
        return 0
    return sum(
        1 << i for i in op._tensors if torch.is_tensor(values[i]) and values[i].requires_grad
    )


def _sources(op: Op, place: int) -> int:
    """The inputs that a written parameter is computed from in any of its float types."""
    found = 0
    for instance in op._instances:
        if TYPES[instance.params[place].type].is_float:
            found |= instance.params[place].sources
    return found & ((1 << op._input_count) - 1)


class Route(NamedTuple):
    """The fields are in the order of autograd.c's `enum field`."""

    plan: _Plan
    caller: object
    op: Op
    backward_caller: object
    backward: Op | None
    is_simple: bool  # whether the call writes only outputs that it allocates, and copies nothing
    is_direct: bool  # whether `arguments` alone gives the backward op's values, without complete()
    # These are places among the forward op's values.
    tensors: bytes  # the tensors that the call was given
    forced: bytes  # the outputs to allocate only because the backward op needs them
    # For these, the state has the values, then the outputs, then the copies of inouts.
    fresh: bytes  # the outputs that the node returns
    constant: bytes  # those of them that have no gradient
    saved: bytes  # the tensors that the backward op reads
    settings: bytes  # the scalars, axes and types that it takes
    shaped: bytes  # the tensors of which it needs only the shape and the type
    # Each of these has a state of its own.
    outputs: bytes  # the op's outputs, from the fresh ones
    arguments: bytes  # the backward op's values, from the gradients, saved, settings and shaped
    gradients: (
        bytes  # a gradient for each argument of Opgen.forward, from the backward op's outputs
    )


def _places(wanted: Iterable[int | None], among: list[Any]) -> bytes:
    return bytes(_NONE if i is None or i not in among else _FIRST + among.index(i) for i in wanted)


class _Plan:
    """How to record an op's calls with one choice of given, allocated and tracked tensors. Numbers
    are places among the forward op's values, and *slots* are places among the backward op's."""

    def __init__(self, op: Op, values: Values, tracked: int) -> None:
        self.first_output = op._input_count
        self.outputs = range(op._input_count, len(op._params))
        self.tensors = [i for i in op._tensors if torch.is_tensor(values[i])]
        # An optional inout is a statistic, such as a running mean, and stays out of the graph.
        statistics = [i for i, param in enumerate(op._params) if param.read and param.optional]
        self.overwritten = [
            i
            for i in self.tensors
            if op._params[i].written
            and (tracked >> i & 1 or _sources(op, i) & tracked and i not in statistics)
        ]
        # These outputs are written by way of a new tensor and a copy, which autograd understands.
        # On a stream of the op's own, the copy would not wait for it.
        may_copy = op._options.stream is None and not isinstance(op._options.backward, str)
        self.redirected = [i for i in self.overwritten if i in self.outputs and may_copy]
        self.fresh = [i for i in self.outputs if values[i] is True or i in self.redirected]
        self.given = [i for i in self.outputs if values[i] is not None and i not in self.fresh]
        self.differentiable = [i for i in self.fresh if _sources(op, i) & tracked]
        self.backward: Op | None = None
        self.is_direct = False
        self.arguments = b""
        self.results: dict[int, int] = {}  # from a tracked input to its gradient's slot
        self.refusal = ""  # why there is no backward op
        self.untaken: dict[int, str] = {}  # by fresh output, why its gradient cannot be used
        self.forced: list[int] = []  # outputs that only the backward op wants
        self.copied: list[int] = []  # inouts whose old values it wants
        self.saved: dict[int, int] = {}  # from a slot to a place, as are the next three
        self.settings: dict[int, int] = {}
        self.unread: dict[int, int] = {}  # tensors of which only the shape matters
        self.zeroed: dict[int, int] = {}  # gradients that are zeros if none comes back
        if self.differentiable:
            self._pair(op, values, tracked)

    def route(self, op: Op) -> Route:
        count, backward = len(op._names), self.backward
        # A place means its latest item: an output that the call has made, or an inout's copy.
        state = [None if i in self.outputs or i in self.copied else i for i in range(count)]
        state += [*self.outputs, *self.copied]
        results = [*range(backward._input_count, len(backward._params))] if backward else []
        return Route(
            self,
            op._caller,
            op,
            backward and backward._caller,
            backward,
            bool(self.differentiable) and not (self.overwritten or self.given or self.copied),
            self.is_direct,
            bytes(self.tensors),
            bytes(self.forced),
            _places(self.fresh, state),
            _places([i for i in self.fresh if i not in self.differentiable], state),
            _places(self.saved.values(), state),
            _places(self.settings.values(), state),
            _places((self.unread | self.zeroed).values(), state),
            _places(self.outputs, self.fresh),
            self.arguments,
            _places([None, *map(self.results.get, self.tensors)], results),
        )

    def _pair(self, op: Op, values: Values, tracked: int) -> None:
        reaching = 0
        for i in self.differentiable:
            reaching |= _sources(op, i) & tracked
        wanted = [i for i in op._tensors if reaching >> i & 1]
        try:
            backward = op._gradient([op._names[i] for i in wanted])
        except Error as error:
            self.refusal = f"{op.__name__} has no gradient: {error}"
            return
        pairing = Pairing(op, backward)
        for i in wanted:
            if i not in pairing.results:
                raise TypeError(
                    f"'{op._names[i]}' requires a gradient, but {backward!r} gives none"
                )
        self.results = {i: pairing.results[i] for i in wanted}
        read = 0
        for slot, param in enumerate(backward._params):
            if param.written and (slot in self.results.values() or not param.optional):
                read |= _sources(backward, slot)
        self._pass_values(op, values, pairing, read)
        for k, i in enumerate(self.fresh):
            if i in self.differentiable and i not in pairing.cotangents:
                name = op._names[i]
                self.untaken[k] = f"{backward!r} takes no gradient for '{name}' of {op.__name__}"
        required = {
            slot: i for i, slot in pairing.cotangents.items() if not backward._params[slot].optional
        }
        self.forced += [i for i in required.values() if values[i] is None]
        # The backward op runs only if some gradient comes back, so a sole one is never missing.
        if len(self.differentiable) > 1 or list(required.values()) != self.differentiable:
            self.zeroed = required
        self.is_direct = len(self.fresh) == 1 and not (self.untaken or self.zeroed)
        self.backward = backward._with(backward="opgen cannot differentiate twice")
        state = [
            pairing.cotangents.get(i) if i in self.differentiable else None for i in self.fresh
        ]
        state += [*self.saved, *self.settings, *self.unread]
        self.arguments = bytes(
            _TRUE if slot in self.results.values() else place
            for slot, place in enumerate(_places(range(len(backward._names)), state))
        )

    def _pass_values(self, op: Op, values: Values, pairing: Pairing, read: int) -> None:
        for i, slot in pairing.passed.items():
            if values[i] is None and i not in self.outputs:
                continue
            if i not in op._tensors:
                self.settings[slot] = i
                continue
            if values[i] is None:
                self.forced.append(i)
            (self.saved if read >> slot & 1 else self.unread)[slot] = i
            if slot in self.saved and i < op._input_count and op._params[i].written:
                self.copied.append(i)

    def copy_and_run(self, run: Run, values: Values) -> Values:
        copies = [values[i].clone() for i in self.copied]
        return (*run(values), *copies)

    def mark_constants(self, ctx: Any, outputs: Values) -> None:
        ctx.mark_non_differentiable(*filter(torch.is_tensor, outputs))

    def complete(self, ctx: Any, gradients: Values) -> Values | None:
        """The backward op's values, or None if no gradient has come back."""
        if self.refusal:
            raise Error(self.refusal)
        for k, refusal in self.untaken.items():
            if gradients[k] is not None:
                raise Error(refusal)
        for like in gradients:
            if like is not None:
                break
        else:
            return None
        *_, settings, shapes = ctx.call
        state = None, True, *gradients, *ctx.saved_tensors, *settings, *shapes
        values = [state[place] for place in self.arguments]
        for slot, kept in zip(self.unread | self.zeroed, shapes):
            if type(kept) is not tuple:
                values[slot] = kept
            elif slot in self.unread:
                values[slot] = like.new_empty_strided(kept[0], [0] * len(kept[0]), dtype=kept[1])
            elif values[slot] is None:
                values[slot] = like.new_zeros((), dtype=kept[1]).expand(kept[0])
        return tuple(values)


class Opgen(torch.autograd.Function):  # type: ignore[misc]
    """Any op. It takes the call's tensors, and gives the outputs that are fresh."""

    forward = staticmethod(_core.forward)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Values:
        """Only compiled autograd comes this way, and it needs a function in Python."""
        return _core.backward(ctx, *gradients)


# These skip PyTorch's wrappers, which spend a tenth of a small call checking for torch.func and for a
# `vjp` method. A plain call has neither.
apply_plainly = super(torch.autograd.Function, Opgen).apply
Opgen._backward_cls.apply = _core.backward


def _apply(route: Route, run: Run, values: Values) -> Values:
    if route.plan.copied:
        run = functools.partial(route.plan.copy_and_run, run)
    state = None, True, *Opgen.apply((route, run, values), *[values[i] for i in route.tensors])
    return tuple(state[place] for place in route.outputs)


class Overwritten(torch.autograd.Function):  # type: ignore[misc]
    """Stands for a write that has no gradient, such as that of an inout."""

    @staticmethod
    def forward(ctx: Any, tensor: Any, refusal: str, *tracked: Any) -> Any:
        ctx.mark_dirty(tensor)
        ctx.refusal = refusal
        return tensor

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> Any:
        raise Error(ctx.refusal)


def _is_parameter(tensor: Any) -> bool:
    base = tensor if tensor._base is None else tensor._base
    return bool(base.is_leaf and base.requires_grad)


def record_writes(route: Route, values: Values, tracked: int, run: Run | None = None) -> Values:
    """Records a call that is not simple. With no `run`, its tensors are plain."""
    op, plan = route.op, route.plan
    run = run or functools.partial(_core.invoke, op._caller, op)
    inputs = [i for i in op._tensors if tracked >> i & 1]
    parameters = [i for i in plan.overwritten if _is_parameter(values[i])]
    # An optimiser's step has nothing to differentiate, so it needs no torch.no_grad().
    if parameters and (parameters != inputs or plan.differentiable):
        raise TypeError(
            f"{op.__name__}: '{op._names[parameters[0]]}' is a leaf that requires a gradient, so "
            "it cannot be written in a call that autograd records"
        )
    redirected = [] if parameters else plan.redirected
    passed = [torch.empty_like(each) if i in redirected else each for i, each in enumerate(values)]
    if plan.differentiable:
        outputs = list(_apply(route, run, tuple(passed)))
        for i in plan.given:
            outputs[i - plan.first_output] = values[i]
    else:
        with torch.no_grad():
            outputs = list(run(tuple(passed)))
    for i in [] if parameters else plan.overwritten:
        if i in redirected:
            outputs[i - plan.first_output] = values[i].copy_(outputs[i - plan.first_output])
            continue
        refusal = (
            f"{op.__name__} wrote into '{op._names[i]}', and no gradient passes through such a "
            "write; detach its inputs, or give the op an output to allocate"
        )
        Overwritten.apply(values[i], refusal, *[values[j] for j in inputs if j != i])
    return tuple(outputs)


def find_route(op: Op, values: Values, tracked: int, key: object) -> Route:
    if key not in op._routes:
        op._routes[key] = _Plan(op, values, tracked).route(op)
    return op._routes[key]  # type: ignore[no-any-return]


def record(op: Op, values: Values, tracked: int, run: Run) -> Values:
    """Calls `run` without gradients, and gives its outputs as autograd's. No value may be a list
    that the caller can change."""
    route = find_route(op, values, tracked, (tracked, *map(type, values)))
    if route.is_simple:
        return _apply(route, run, values)
    return record_writes(route, values, tracked, run)
