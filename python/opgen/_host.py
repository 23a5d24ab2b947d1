"""Lends tensors in the host's memory to the device for one call."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator, Sequence

from . import _c

_ALIGNMENT = 256


def _span(view: _c.Tensor) -> tuple[int, int]:
    size = _c.TYPE_BY_CODE[view.type].size
    reaches = [(view.shape[i] - 1) * view.strides[i] * size for i in range(view.rank)]
    return (
        view.data + sum(reach for reach in reaches if reach < 0),
        view.data + sum(reach for reach in reaches if reach > 0) + size,
    )


def _regions(spans: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    regions: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if regions and start < regions[-1][1]:
            regions[-1] = (regions[-1][0], max(regions[-1][1], end))
        else:
            regions.append((start, end))
    return regions


@contextlib.contextmanager
def on_device(tensors: Sequence[tuple[_c.Tensor, bool]]) -> Iterator[None]:
    """Points each view at a copy, then brings back those that are written. The copies overlap and
    are aligned as the originals are, so the call behaves as it would on device tensors."""
    views = [(view, written) for view, written in tensors if all(view.shape[: view.rank])]
    spans = [_span(view) for view, _ in views]
    with contextlib.ExitStack() as allocations:
        for start, end in _regions(spans):
            memory = ctypes.c_void_p()
            _c.check(_c.lib.opgen_malloc(memory, start % _ALIGNMENT + end - start))
            allocations.callback(_c.lib.opgen_free, memory)
            copy = (memory.value or 0) + start % _ALIGNMENT
            _c.check(_c.lib.opgen_copy_to_device(copy, start, end - start))
            for (view, _), span in zip(views, spans):
                if start <= span[0] < end:
                    view.data += copy - start
        yield
        _c.check(_c.lib.opgen_synchronize(None))
        for (view, written), (start, end) in zip(views, spans):
            if written:
                _c.check(_c.lib.opgen_copy_to_host(start, _span(view)[0], end - start))
