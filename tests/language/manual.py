"""Runs the examples of docs/language.md and docs/gradients.md.

An `op` block must compile without a word, unless an `error` block follows it with the exact
messages. A `call` block runs it: `in` lines are arguments and `out` lines are results.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

try:
    import numpy as np
except ImportError:
    print("SKIP: numpy is missing")
    sys.exit(1 if os.environ.get("CI") == "true" else 77)

MANUAL = "".join(
    Path(os.environ["top_srcdir"], "docs", page).read_text(encoding="utf-8")
    for page in ("language.md", "gradients.md")
)
EXAMPLE = re.compile(
    r"^```op\n(.*?)^```\n(?:```(call|error)\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL
)
LINE = re.compile(r"(in|out) +(\w+)(?:: (\w+))? = (.*)")
DTYPES = {None: "float32", "f16": "float16", "f64": "float64", "i32": "int32"}


def opgen(*words):
    return subprocess.run(
        [os.environ["OPGEN"], *words], capture_output=True, text=True, check=False
    )


def argument(name, type_name, value):
    if not value.startswith("["):
        return f"{name}={value}"
    np.save(name, np.array(json.loads(value), DTYPES[type_name]))
    return f"{name}={name}.npy"


def check_call(call, device):
    lines = [LINE.fullmatch(line).groups() for line in call.splitlines()]
    arguments = [argument(*rest) for role, *rest in lines if role == "in"]
    results = {name: np.array(json.loads(value)) for role, name, _, value in lines if role == "out"}
    run = opgen("run", "example.op", "--device", device, *arguments, "--out", device)
    assert run.returncode == 0, run.stderr
    assert results
    for name, expected in results.items():
        found = np.load(f"{device}/{name}.npy")
        assert found.shape == expected.shape, f"{name} has the shape {found.shape}"
        # The manual shows six decimals.
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6, err_msg=name)


def check_example(source, kind, sequel):
    library = re.match(r"// (\w+\.op)\n", source)
    Path(library[1] if library else "example.op").write_text(source, encoding="utf-8")
    if library:
        return
    built = opgen("example.op", "-o", "example.ptx")
    assert (built.returncode, built.stderr) == ((1, sequel) if kind == "error" else (0, "")), built
    if kind == "call":
        check_call(sequel, "ref")
        check_call(sequel, os.environ["OPGEN_DEVICE"])


def main():
    examples = EXAMPLE.findall(MANUAL)
    assert len(examples) == MANUAL.count("```op\n") > 0
    assert sum(kind == "call" for _, kind, _ in examples) == MANUAL.count("```call\n")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for example in examples:
            print(example[0], flush=True)
            check_example(*example)


main()
