"""Checks and times every case."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import opgen
import torch

from . import device
from .cases import Case
from .compiled import MODES, Compilers
from .formulas import Arguments, Formula, formula, library_peer
from .report import Row

OPS = Path(__file__).parents[2] / "ops"
WORKSPACE_BYTES = 32_000_000
INOUTS = {"axpy": ["y"]} | {
    op: ["running_mean", "running_var"] for op in ("batchnorm_train", "batchnorm_add_relu")
}


def setting() -> str:
    return (
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, "
        f"cuDNN {torch.backends.cudnn.version()}, opgen {opgen.__version__}"
    )


@functools.cache
def _library_op(file: str, name: str, dtype: str) -> Formula:
    arch = "sm_{}{}".format(*torch.cuda.get_device_capability())
    module = opgen.compile(OPS / file, ops=name, types={"T": dtype}, arch=arch)
    op = module[name].using(
        workspace=torch.zeros(WORKSPACE_BYTES, dtype=torch.uint8, device="cuda")
    )
    return lambda a: op(**a)


def _results(call: Formula, case: Case, arguments: Arguments) -> list[Any]:
    """The inouts, then the outputs."""
    outputs = call(arguments)
    if not isinstance(outputs, tuple):
        outputs = () if outputs is None else (outputs,)
    return [*(arguments[name] for name in INOUTS.get(case.op, [])), *outputs]


def _agrees(got: Any, want: Any) -> bool:
    """To one step of its own type, beyond the error of the type that it was computed in."""
    if got.shape != want.shape or not got.is_floating_point():
        return bool(torch.equal(got, want))
    computing = 1e-13 if got.dtype == torch.float64 else 1e-5
    allowed = (torch.finfo(got.dtype).eps + computing) * want.abs()
    return bool(((got - want).abs() <= allowed + computing * want.square().mean().sqrt()).all())


def _check(case: Case) -> Row:
    arguments = device.make_arguments(case)
    tensors = {name: value for name, value in arguments.items() if torch.is_tensor(value)}
    exact = {name: value.to(torch.float64, copy=True) for name, value in tensors.items()}
    wanted = _results(formula(case.op), case, arguments | exact)
    results = _results(_library_op(case.file, case.op, case.type), case, arguments)
    right = all(_agrees(got, want) for got, want in zip(results, wanted))
    moved = [*tensors.values(), *results]
    traffic = sum(tensor.nbytes for tensor in moved) - getattr(tensors.get("dst"), "nbytes", 0)
    return Row(case.op, case.type, case.label, traffic, "right" if right else "WRONG", {})


def _time_peer(case: Case, peer: str, sets: list[Arguments], traffic: float) -> float | None:
    call = library_peer(peer, case.op, sets[0])
    return device.time_calls(call, sets, traffic) if call else None


def _time(case: Case, row: Row, peers: list[str], compilers: Compilers) -> None:
    sets = device.make_sets(case, row.traffic)
    op = _library_op(case.file, case.op, case.type)
    row.times["stream"] = device.time_stream(row.traffic)
    row.times["opgen"] = device.time_calls(op, sets, row.traffic)
    for peer in peers:
        try:
            if peer in MODES:
                time = compilers.time(case, peer, row.traffic)
            else:
                time = _time_peer(case, peer, sets, row.traffic)
        except RuntimeError as error:
            print(f"{peer} {case.name}: left out: {error}", file=sys.stderr)
            continue
        if time:
            row.times[peer] = time


def rows(cases: list[Case], peers: list[str], jobs: int, limit: float) -> Iterator[Row]:
    torch.manual_seed(1)
    checked = []
    with Compilers(cases, peers, jobs, limit) as compilers:
        for case in cases:
            try:
                _library_op(case.file, case.op, case.type)
                with compilers.gpu:
                    checked.append(_check(case))
            except opgen.Error as error:
                print(f"{case.name}: {error}", file=sys.stderr)
                checked.append(Row(case.op, case.type, case.label, 0, "REFUSED", {}))
            torch.cuda.empty_cache()
        compilers.wait()
        for case, row in zip(cases, checked):
            if row.traffic:
                _time(case, row, peers, compilers)
            yield row
