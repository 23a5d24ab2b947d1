"""What the compiler or a manifest says of an op in one choice of types: an *instance*."""

from __future__ import annotations

import inspect
import keyword
from typing import Any, NamedTuple

TENSOR, SCALAR, SIZE, AXES = range(4)
NONE = -1


class Param(NamedTuple):
    name: str
    kind: int
    read: bool
    written: bool
    optional: bool
    type: int
    default: Any
    dimensions: list[list[int]]  # each is a product of axes, the outermost first
    partition: int  # for `K... | R...`, the parameter that lists R; else NONE
    axis: int  # whose extent a size is
    sources: int  # the tensors that a written one is computed from, a bit each


class Axis(NamedTuple):
    name: str
    is_group: bool
    fixed: int  # the extent, or NONE
    formula: list[tuple[str, int, Any, list[int]]]  # for the extent: kind, type, value and operands


class Instance(NamedTuple):
    signature: object  # the C struct
    name: str
    types: dict[str, int]
    axes: list[Axis]
    params: list[Param]
    comment: str | None  # A compiled file has no comment and no declaration.
    declaration: str | None
    gradient_of: str | None


def read_instance(description: Any) -> Instance:
    signature, name, types, axes, params, *rest = description
    axes, params = [Axis(*row) for row in axes], [Param(*row) for row in params]
    return Instance(signature, name, dict(types), axes, params, *rest)


def python_name(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else name


def python_signature(instance: Instance) -> inspect.Signature:
    """Inputs go by position or name, the rest by name. A required input after an optional one
    shows `...` as its default, since Python cannot say that it has none."""
    parameter = inspect.Parameter
    listed = []
    required: Any = parameter.empty
    for param in instance.params:
        kind = parameter.POSITIONAL_OR_KEYWORD if param.read else parameter.KEYWORD_ONLY
        if param.optional:
            required = ...
        default = param.default if param.optional or not param.read else required
        listed.append(parameter(python_name(param.name), kind, default=default))
    listed += [
        parameter(python_name(name), parameter.KEYWORD_ONLY, default=None)
        for name in instance.types
    ]
    return inspect.Signature(listed)
