"""Matches an op's parameters with those of its backward op, by their names."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._op import Op


class Pairing:
    """Each table goes from the place of a value of `forward` to a place in `backward`."""

    def __init__(self, forward: Op, backward: Op) -> None:
        self.passed: dict[int, int] = {}  # inputs, saved outputs and types
        self.cotangents: dict[int, int] = {}  # from an output to the gradient that comes back
        self.results: dict[int, int] = {}  # from an input to its gradient
        taken = {each.name: i for i, each in enumerate(backward._params) if each.read}
        given = {each.name: i for i, each in enumerate(backward._params) if not each.read}
        for i, param in enumerate(forward._params):
            # An optional inout feeds only itself, so the gradient cannot need it.
            if param.name in taken and not (param.read and param.written and param.optional):
                self.passed[i] = taken[param.name]
            if not param.read and f"d{param.name}" in taken:
                self.cotangents[i] = taken[f"d{param.name}"]
            if param.read and f"d{param.name}" in given:
                self.results[i] = given[f"d{param.name}"]
        for name in forward._instances[0].types.keys() & backward._instances[0].types.keys():
            self.passed[forward._places[name]] = backward._places[name]
        supplied = {*self.passed.values(), *self.cotangents.values()}
        missing = [
            name
            for name, i in taken.items()
            if i not in supplied and not backward._params[i].optional
        ]
        if missing or not self.cotangents or not self.results:
            why = f": nothing gives it '{missing[0]}'" if missing else ""
            raise TypeError(f"{backward!r} is not a gradient of {forward!r}{why}")
