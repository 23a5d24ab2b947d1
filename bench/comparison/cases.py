"""Reads case lines, as bench/cases.c describes them, but for explicit strides and offsets."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, NamedTuple


class Tensor(NamedTuple):
    type: str
    shape: tuple[int, ...]
    channels_last: bool


class Case(NamedTuple):
    file: str
    op: str
    type: str
    label: str
    words: str

    @property
    def name(self) -> str:
        return f"{self.op} {self.type} {self.label}"

    @property
    def arguments(self) -> dict[str, Any]:
        """An output that is only named is True."""
        pairs = (word.partition("=") for word in self.words.split())
        return {name: _value(text) if text else True for name, _, text in pairs}


def _value(text: str) -> Any:
    if tensor := re.fullmatch(r"(\w+)(\[.*\])(nhwc)?", text):
        return Tensor(tensor[1], tuple(json.loads(tensor[2])), bool(tensor[3]))
    return tuple(json.loads(f"[{text[1:-1]}]")) if text.startswith("(") else json.loads(text)


def read_cases(path: Path) -> list[Case]:
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    return [Case(*line.split("\t")) for line in lines if line and not line.startswith("#")]
