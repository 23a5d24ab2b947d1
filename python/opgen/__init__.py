"""Calls the kernels that opgen compiles, on PyTorch, CuPy and other DLPack tensors."""

from ._autograd import differentiable
from ._c import Error
from ._c import version as __version__
from ._module import Module, compile, load
from ._op import Op

__all__ = ["Error", "Module", "Op", "__version__", "compile", "differentiable", "load"]
