"""The C extension, whose source is in python/core.

`values` is a tuple of an op's parameters and then its type parameters. None leaves one out, and True
asks for an output to be allocated. `Outputs` has every output, with None for one that is left out.
A device is a GPU's index, or -1 for the host. An `object` below is an opaque capsule.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

Outputs: TypeAlias = tuple[Any, ...]
Read: TypeAlias = Callable[[bytes], bytes | None]
Constant: TypeAlias = tuple[str, bool, int]  # a name, whether its value is negative, the magnitude
# The source's path, the folders for imports, the function that reads a file, and the constants.
Request: TypeAlias = tuple[bytes, tuple[bytes, ...], Read, tuple[Constant, ...]]
Layout: TypeAlias = tuple[int, tuple[int, ...], tuple[int, ...]]

VERSION: str
TYPES: list[tuple[int, str, int]]  # code, name and size
TARGETS: tuple[int, ...]

class Error(RuntimeError): ...

def load(image: bytes, /) -> tuple[object, list[Any]]:
    """A module, and the descriptions of its instances."""

def check(
    request: Request, ops: tuple[str, ...], types: tuple[tuple[str, int], ...], /
) -> tuple[object, tuple[list[Any], bytes]]:
    """Runs the front end, and refuses ops, types or constants that the source lacks. Gives the
    signatures' owner, the descriptions of all instances, and the warnings."""

def compile(request: Request, signature: object, arch: int, /) -> bytes:
    """The PTX of one instance."""

def caller(
    owner: object,
    signatures: tuple[object, ...],
    places: dict[str, int],
    stream: int | None,
    workspace: int,
    workspace_size: int,
    cooperative: bool,
    batch_invariant: bool,
    /,
) -> object: ...
def call(caller: object, op: object, args: tuple[Any, ...], named: dict[str, Any], /) -> Any:
    """Binds the arguments, invokes the op, and gives the outputs that are present."""

def invoke(caller: object, op: object, values: tuple[Any, ...], /) -> Outputs:
    """Runs a plain PyTorch call, and hands any other to autograd or `op._dispatch`."""

def run(caller: object, op: object, values: tuple[Any, ...], /) -> Outputs:
    """Runs on PyTorch tensors, whatever autograd or a tracer is doing."""

def forward(ctx: Any, call: tuple[Any, Any, tuple[Any, ...]], /, *tensors: Any) -> Outputs:
    """Of autograd's node. `call` is a route, what runs the op or None if it is plain, and values."""

def backward(ctx: Any, /, *gradients: Any) -> Outputs: ...
def infer(caller: object, op: object, views: tuple[Any, ...], /) -> tuple[int, dict[str, Layout]]:
    """The instance, and the type, shape and strides of each output that is to be allocated."""

def launch(
    caller: object, op: object, views: tuple[Any, ...], device: int, stream: int, /
) -> None: ...
def use_torch(handles: object, /) -> None: ...
def arch(device: int, /) -> int: ...
def preload(module: object, op: str, /) -> None: ...
def is_capturing(device: int, stream: int, /) -> int: ...
def order(device: int, first: int, then: int, /) -> int:
    """Makes the stream `then` wait for the work that is now in `first`."""

def synchronize(device: int, stream: int, /) -> int: ...
