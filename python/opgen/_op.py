"""An op as a Python function.

A call goes straight to C, which binds the arguments to a tuple of *values* and runs plain PyTorch
tensors by itself. It calls back for the rest: _autograd.py to plan how autograd records a call,
`_dispatch` for traced calls and other kinds of array, and `_kernels` for a new instance.
"""

from __future__ import annotations

import functools
import inspect
import itertools
import sys
import weakref
from collections.abc import Sequence
from types import EllipsisType
from typing import Any, NamedTuple

from . import _arrays, _core
from ._gradient import Pairing
from ._program import Program, digest
from ._signature import TENSOR, Instance, python_name, python_signature
from ._types import TYPES, type_named

Selection = tuple[tuple[str, tuple[str, ...]], ...]  # type parameters, and the types kept of each
Values = tuple[Any, ...]


def select(instances: Sequence[Instance], types: Selection) -> list[Instance]:
    return [
        each
        for each in instances
        if all(TYPES[each.types[name]].name in kept for name, kept in types if name in each.types)
    ]


class Options(NamedTuple):
    stream: int | None = None
    workspace: Any = None
    cooperative: bool = True
    batch_invariant: bool = False
    # The op that gives the gradient, or the reason why there is none. None finds or derives one.
    backward: Op | str | None = None


class Op:
    """One op of a module.

    Inputs go by position or by name, and None leaves one out. An output goes by name: a tensor to
    write into, or True to have it allocated, as every required one is anyway. The result is the
    only output, a tuple of those present in the op's order, or None.
    """

    __module__ = "opgen"

    def __init__(
        self, program: Program, name: str, types: Selection = (), options: Options | None = None
    ) -> None:
        self._program, self._types, self._options = program, types, options or Options()
        self._instances = select(program.ops[name], types)
        self._params = self._instances[0].params
        self._names = [param.name for param in self._params] + list(self._instances[0].types)
        self._input_count = sum(param.read for param in self._params)
        self._tensors = [i for i, param in enumerate(self._params) if param.kind == TENSOR]
        self._places = {python_name(name): i for i, name in enumerate(self._names)}
        self._places |= {name: i for i, name in enumerate(self._names)}
        self._caller = _core.caller(
            program.owner,
            tuple(instance.signature for instance in self._instances),
            self._places,
            self._options.stream,
            *_arrays.extent(self._options.workspace),
            self._options.cooperative,
            self._options.batch_invariant,
        )
        self._routes: dict[Any, Any] = {}  # how _autograd.py records each kind of call
        self.__name__ = name
        self._serial = f"{self._identity} {next(_serials)}"
        _living[self._serial] = self
        described = self._instances[-1]
        parts = f"{name}{self.__signature__}", described.comment, described.declaration
        self.__doc__ = "\n\n".join(part.strip() for part in parts if part)

    @property
    def __signature__(self) -> inspect.Signature:
        # The last instance has the widest float type, so its defaults have all their digits.
        return python_signature(self._instances[-1])

    def __repr__(self) -> str:
        inputs = self._names[: self._input_count]
        outputs = self._names[self._input_count : len(self._params)]
        return f"<op {self.__name__}({', '.join(inputs)}) -> ({', '.join(outputs)})>"

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch is not None and torch.compiler.is_dynamo_compiling():
            _prepare_tracing(self._serial)
            return _call_traced(self._serial, args, named)
        return _core.call(self._caller, self, args, named)

    def __deepcopy__(self, memo: Any) -> Op:
        return self  # It never changes.

    def __reduce__(self) -> tuple[Any, ...]:
        if self._options.stream is not None or self._options.workspace is not None:
            raise TypeError(f"cannot pickle {self!r}: its stream or workspace is this process's")
        return Op, (self._program, self.__name__, self._types, self._options)

    def using(
        self,
        *,
        stream: int | EllipsisType | None = ...,
        workspace: Any = ...,
        cooperative: bool | EllipsisType = ...,
        batch_invariant: bool | EllipsisType = ...,
    ) -> Op:
        """The same op with other options. Those that are not named stay as they are.

        stream: the handle of the stream to run on, or None for the framework's current one.
        workspace: a zeroed, contiguous device tensor, or None to let the runtime keep its own.
        cooperative: whether the op may use cooperative launches.
        batch_invariant: whether a row must have the same bits in any batch.
        """
        if not isinstance(stream, (int, EllipsisType, type(None))):
            raise TypeError(
                f"{self.__name__}: 'stream' is a {type(stream).__name__}, but must be a handle, "
                "such as PyTorch's stream.cuda_stream or CuPy's stream.ptr"
            )
        named = zip(Options._fields, (stream, workspace, cooperative, batch_invariant))
        return self._with(**{name: value for name, value in named if value is not ...})

    def preload(self) -> None:
        """Compiles the op in all its types and loads it on the current GPU, so that no call will."""
        for instance in self._instances:
            _core.preload(self._program.kernels(instance, _arrays.HOST), self.__name__)

    def _with(self, **options: Any) -> Op:
        return Op(self._program, self.__name__, self._types, self._options._replace(**options))

    @functools.cached_property
    def _identity(self) -> str:
        """A name that is the same in every process, and only for ops that compute the same."""
        backward = self._options.backward
        gradient = backward._identity if isinstance(backward, Op) else backward
        flags = self._options.cooperative, self._options.batch_invariant
        rest = self._program.digest, self._types, *flags, gradient
        return f"{self.__name__}_{digest(*rest)}"

    def _gradient(self, inputs: Sequence[str]) -> Op:
        """An op that gives the gradients by these inputs. Raises Error if there can be none."""
        backward, program = self._options.backward, self._program
        invariant = self._options.batch_invariant
        if isinstance(backward, str):
            raise _core.Error(backward)
        if backward is not None:
            return backward._with(batch_invariant=True) if invariant else backward
        options = self._options._replace(stream=None, workspace=None)
        for name, (first, *_) in program.ops.items():
            results = [param.name for param in first.params if param.written]
            if first.gradient_of == self.__name__ and all(f"d{x}" in results for x in inputs):
                return Op(program, name, (), options)
        return Op(*program.derive(self.__name__, inputs), (), options)

    def _kernels(self, instance: int, device: int) -> object:
        return self._program.kernels(self._instances[instance], device)

    def _type_code(self, dtype: Any) -> int:
        return type_named(dtype).code

    def _dispatch(self, values: Values) -> Values:
        tensor = getattr(sys.modules.get("torch"), "Tensor", ())
        if any(isinstance(values[i], tensor) for i in self._tensors):
            return _torch_side().dispatch(self, values)  # type: ignore[no-any-return]
        return _arrays.run(self, values)


@functools.cache
def _torch_side() -> Any:
    from . import _operators

    return _operators


# Dynamo cannot look into C, so it puts a call into its graph whole, and knows the op by a string.
# The tracers after it run the call, and so meet the op's operator.
_serials = itertools.count()
_living: weakref.WeakValueDictionary[str, Op] = weakref.WeakValueDictionary()
_traced: dict[str, Op] = {}


def _prepare_tracing(serial: str) -> bool:
    _traced[serial] = _living[serial]
    sys.modules["torch"].compiler.allow_in_graph(_call_traced)
    return True


# This is torch.compiler.assume_constant_result without the import: Dynamo runs the function.
_prepare_tracing._dynamo_marked_constant = True  # type: ignore[attr-defined]


def _call_traced(serial: str, args: Values, named: dict[str, Any]) -> Any:
    return _traced[serial](*args, **named)


def differentiable(forward: Op, backward: Op) -> Op:
    """`forward`, with PyTorch taking its gradients from `backward`.

    `backward` is a `grad` of `forward`, or any op whose parameters have the names that one's would.
    """
    for op in forward, backward:
        if not isinstance(op, Op):
            raise TypeError(f"differentiable() takes two of opgen's ops, not {op!r}")
    Pairing(forward, backward)  # This refuses a pair that does not fit.
    return forward._with(backward=backward)
