"""Holds opgen's results to those of the PyTorch formula in f64."""

from __future__ import annotations

import contextlib
import multiprocessing
import queue
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import opgen
import torch

from .cases import Case
from .formulas import Arguments, formula
from .report import Row
from .tensors import SIMULATED, make_arguments, opgen_call

HUNG_SECONDS = 60  # enough for a process to start, too
MOST_CHECKERS = 6  # the largest cases take several GB each in f64


def _agrees(got: Any, want: Any, slack: Any = 0) -> bool:
    """To one step of its own type, beyond the error of the type that it was computed in."""
    if got.shape != want.shape:
        return False
    if not want.is_floating_point():
        return bool((got == want).all())
    computing = 1e-13 if got.dtype == torch.float64 else 1e-5
    allowed = slack + computing * (want.abs() + want.square().mean().sqrt())
    if got.is_floating_point():
        steps = torch.finfo(got.dtype)
        allowed += steps.eps * want.abs().clamp(min=steps.smallest_normal)
    return bool(((got.double() - want).abs() <= allowed).all())


def _listed(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple) else [] if results is None else [results]


# Where a right rounding in f32 can change a result by more than a step, the op has its own judge.


def _judge_nearest(a: Arguments, label: Any) -> bool:
    distances = torch.cdist(a["x"], a["c"])
    return _agrees(distances.gather(1, label.long()[:, None]).float(), distances.amin(1, True))


def _judge_q8_0(a: Arguments, d: Any, q: Any) -> bool:
    x = a["x"].view(-1, 32)
    step = x.abs().amax(1) / 127
    return _agrees(d, step) and _agrees(q, x / step[:, None], 0.5)


def _judge_resized(a: Arguments, y: Any) -> bool:
    """A position in f32 is off by up to a step of the image's side, and pixels differ by up to 1."""
    slack = sum(a["x"].shape[1:3]) * torch.finfo(torch.float32).eps / a["std"][:, None, None]
    return _agrees(y, formula("preprocess")(a), slack)


def _judge_top_p(a: Arguments, y: Any) -> bool:
    """A running sum may reach p within a rounding error, and tokens that tie stay together."""
    p = a["probabilities"]
    least = torch.where(y > 0, p, torch.inf).amin(-1, True)
    kept = torch.where(p >= least, p, 0)
    mass, above = kept.sum(-1, True), torch.where(p > least, p, 0).sum(-1, True)
    is_fewest = bool(((mass >= a["p"] - 1e-6) & (above < a["p"] + 1e-6)).all())
    return is_fewest and _agrees(y, kept / mass)


def _judge_histogram(a: Arguments, counts: Any) -> bool:
    """Some of many values lie within a rounding of an edge, so the bins are those of f32."""
    return _agrees(counts, formula("histogram")(a | {"x": a["x"].float()}))


JUDGES: dict[str, Callable[..., bool]] = {
    "histogram": _judge_histogram,
    "kmeans_assign": _judge_nearest,
    "quant_q8_0": _judge_q8_0,
    "preprocess": _judge_resized,
    "top_p": _judge_top_p,
}


def _exact(value: Any) -> Any:
    """A row-major copy. On a GPU, PyTorch 2.11 gets the gradient of a padded average pool wrong for
    channels-last tensors."""
    dtype = torch.float64 if value.is_floating_point() else value.dtype
    return value.to(dtype, copy=True, memory_format=torch.contiguous_format)


def is_right(case: Case, call: Callable[[Arguments], Any]) -> tuple[bool, int]:
    """Whether `call` computes the case, and the bytes that it must move."""
    torch.manual_seed(1)
    arguments = make_arguments(case)
    tensors = {name: value for name, value in arguments.items() if torch.is_tensor(value)}
    exact = arguments | {name: _exact(value) for name, value in tensors.items()}
    outputs = _listed(call(arguments))
    inputs = {name: t for name, t in tensors.items() if not any(t is out for out in outputs)}
    changed = [tensor for name, tensor in inputs.items() if not (tensor == exact[name]).all()]
    if judge := JUDGES.get(case.op):
        right = judge(exact, *outputs)
    else:
        wanted = _listed(formula(case.op)(exact))
        right = len(outputs) >= len(wanted) and all(map(_agrees, outputs, wanted))
    right &= all(_agrees(tensor, exact[name]) for name, tensor in inputs.items())
    return right, sum(tensor.nbytes for tensor in [*inputs.values(), *changed, *outputs])


def _verdict(case: Case) -> tuple[str, int]:
    try:
        right, traffic = is_right(case, opgen_call(case))
    except opgen.Error as error:
        print(f"{case.name}: {error}", file=sys.stderr)
        return "REFUSED", 0
    finally:
        if not SIMULATED:
            torch.cuda.synchronize()  # raises if the context is lost
            torch.cuda.empty_cache()
    return "right" if right else "WRONG", traffic


class Checker(contextlib.ExitStack):
    """Checks in another process, since a kernel that faults or hangs takes its CUDA context with it."""

    def __init__(self) -> None:
        super().__init__()
        self._start()

    def _start(self) -> None:
        self._worker = self.enter_context(multiprocessing.get_context("spawn").Pool(1))

    def check(self, case: Case) -> Row:
        try:
            verdict, traffic = self._worker.apply_async(_verdict, (case,)).get(HUNG_SECONDS)
        except Exception as error:  # noqa: BLE001 (whatever went wrong, the other cases go on)
            print(f"{case.name}: {error!r}", file=sys.stderr)
            verdict, traffic = "FAILED", 0
            self.close()
            self._start()
        least = float(case.fact("MB") or 0) * 1e6 or traffic
        times = {"goal": float(goal)} if (goal := case.fact("goal")) else {}
        kind = case.fact("kind") or "other"
        return Row(case.table, case.op, case.type, case.label, kind, least, verdict, times)


def checked_rows(cases: list[Case], jobs: int) -> Iterator[Row]:
    """Several processes share the cases, since most of the time goes to compiling kernels."""
    count = min(jobs, len(cases), MOST_CHECKERS)
    idle: queue.SimpleQueue[Checker] = queue.SimpleQueue()

    def check(case: Case) -> Row:
        checker = idle.get()
        row = checker.check(case)
        idle.put(checker)
        return row

    with contextlib.ExitStack() as stack:
        for _ in range(count):
            idle.put(stack.enter_context(Checker()))
        yield from stack.enter_context(ThreadPoolExecutor(count)).map(check, cases)
