"""Makes a case's tensors, and times calls on them by the method of src/cli/timing.c."""

from __future__ import annotations

import functools
import itertools
import math
import statistics
from typing import Any

import torch

from .cases import Case, Tensor
from .formulas import Arguments, Formula

ROTATED_BYTES, REPLAYED_BYTES = 300e6, 4e9
MOST_SETS, MOST_CALLS, REPLAYS = 64, 256, 7
DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64}
POSITIVE = ("running_var", "save_invstd", "rstd")


def _random(name: str, tensor: Tensor) -> Any:
    layout = torch.channels_last if tensor.channels_last else torch.contiguous_format
    made = torch.empty(tensor.shape, dtype=DTYPES[tensor.type], device="cuda", memory_format=layout)
    # A mean of 0 would make long sums cancel, and their check meaningless.
    return made.uniform_(0.5, 1.5) if name in POSITIVE else made.normal_(0.25)


def make_arguments(case: Case) -> Arguments:
    return {
        name: _random(name, value) if isinstance(value, Tensor) else value
        for name, value in case.arguments.items()
    }


def set_count(traffic: float) -> int:
    return min(math.ceil(ROTATED_BYTES / traffic), MOST_SETS)


def make_sets(case: Case, traffic: float) -> list[Arguments]:
    return [make_arguments(case) for _ in range(set_count(traffic))]


@functools.cache
def _side_stream() -> Any:
    return torch.cuda.Stream()


def time_calls(call: Formula, sets: list[Arguments], traffic: float) -> float:
    """The median microseconds of one call."""
    calls = len(sets) * math.ceil(min(REPLAYED_BYTES / traffic, MOST_CALLS) / len(sets))
    events = [torch.cuda.Event(enable_timing=True) for _ in range(REPLAYS + 1)]
    graph = torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(_side_stream()):
        call(sets[0])
        torch.cuda.synchronize()
        outputs: list[Any] = [None] * len(sets)  # held, so that each set has its own
        graph.capture_begin()
        try:
            for index in range(calls):
                outputs[index % len(sets)] = None
                outputs[index % len(sets)] = call(sets[index % len(sets)])
        finally:
            graph.capture_end()
        for event in events:
            graph.replay()
            event.record()
    torch.cuda.synchronize()
    del outputs, graph
    torch.cuda.empty_cache()
    replays = [start.elapsed_time(end) for start, end in itertools.pairwise(events)]
    return float(statistics.median(replays)) * 1e3 / calls


def time_stream(traffic: float) -> float:
    sets = [{"x": torch.randn(int(traffic / 8), device="cuda")} for _ in range(set_count(traffic))]
    return time_calls(lambda a: torch.neg(a["x"]), sets, traffic)
