#!/usr/bin/env python3
"""Measures the compiler's time and memory as ops grow, and when it refuses a file past a limit.

Usage: bench/compile_time.py OPGEN [WORD]. A word chooses the cases that have it in their names.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

OPS = Path(__file__).resolve().parent.parent / "ops"
COUNTS = (1, 10, 30)
SMALL_OP = "op g#(x: f16[N, C]) -> (y: f16[N, C]) { y = f0(x) - sum(x over C); }"

# The bodies of the library's largest ops, from a# to a@.
LAYERS = {
    "dropout": "a@ = random_uniform(seed, u64(index(N, C, S) + #)) >= p ? a# * (1 / (1 - p)) : 0;",
    "batch-norm": """m# = mean(a# over N, S); v# = var(a# over N, S);
        a@ = max((a# - m#) * (rsqrt(v# + p) * w) + w + x, 0);""",
    "softmax": "e# = exp(a# - max(a# over S)); a@ = e# / sum(e# over S);",
    "covariance": "a@ = a# + covariance(x + #, x over S);",
}


def repeated(pattern: str, count: int) -> str:
    """In the pattern, # is the number of the repetition and @ the next number."""
    return "".join(pattern.replace("#", str(i)).replace("@", str(i + 1)) for i in range(count))


def chain(layer: str, count: int, types: str = "float") -> str:
    return f"""import "dropout.op"; import "reduce.op";
        op f<T: {types}>(x: T[N, C, S...], w: T[C], p: f32, seed: u64) -> (y: T[N, C, S...]) {{
            a0 = x; {repeated(layer, count)} y = a{count};
        }}"""


def growing() -> Iterator[tuple[str, str]]:
    for name, layer in LAYERS.items():
        for count in COUNTS:
            yield f"{name} x {count}", chain(layer, count)
    for count in COUNTS:
        yield f"gradient x {count}", chain(LAYERS["batch-norm"], count) + "grad g of f(x);"
    yield "largest file", "fn f0(v) = v;" + repeated(SMALL_OP, 1100)


def excessive() -> Iterator[tuple[str, str]]:
    doubling = "fn f#(v) = f@(v) + f@(v + 1);"
    grad, grads = "grad g of f(x);", repeated("grad g# of f(x);", 50000)
    yield "limit: bytes", " " * 50_000_000
    yield "limit: nesting", "fn f(v) = " + "(" * 2_000_000
    yield "limit: terms", "fn f(v) = v" + "+v" * 1_000_000
    yield "limit: calls", repeated("fn f#(v) = f@(v);", 70000)
    yield "limit: inlining", repeated(doubling, 99) + "fn f99(v) = v;" + repeated(SMALL_OP, 1)
    yield "limit: steps", repeated(doubling, 12) + "fn f12(v) = v;" + repeated(SMALL_OP, 20000)
    yield "limit: gradients", chain("a@ = a# * x + 1;", 3000) + grads
    yield "limit: parameters", f"op f({repeated('a#: f32[N],', 100000)}) {{}}"
    yield "limit: types", f"op f<{repeated('T#: number,', 8)}>() {{}}"
    yield "limit: rounds", chain("a@ = a# - mean(a# over C);", 12000, "f64")
    yield "limit: long rounds", chain(f"a@ = (a# - mean(a# over C)){' * x' * 55};", 500, "f64")
    yield "limit: one gradient", chain("a@ = a# * sum(a# * x over C) + a#;", 6000, "f64") + grad
    yield "limit: reductions", chain("a@ = a# + sum(x + # over C);", 8000, "f64")
    yield "limit: op's instructions", chain("a@ = pow(a#, x);", 19000, "f64")
    yield "limit: file's instructions", "fn f0(v) = v;" + repeated(SMALL_OP, 20000)


def measure(opgen: str, text: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "case.op"), Path(folder, "case.ptx")
        source.write_text(text)
        # A child of this process would count its parent's memory as its own peak.
        timed = ["time", "--quiet", "-f", "%U %S %M", opgen]
        command = [*timed, str(source), "-I", str(OPS), "-o", str(output)]
        said = subprocess.run(command, capture_output=True, text=True, check=False).stderr
        user, system, kilobytes = map(float, said.splitlines()[-1].split())
        if output.exists():
            outcome = f"{output.stat().st_size / 1e6:.1f} MB of PTX"
        else:
            outcome = said.partition("error: ")[2].partition("\n")[0]
        return f"{user + system:6.2f} s {kilobytes / 1000:5.0f} MB  {outcome}"


def main(opgen: str, word: str = "") -> None:
    for name, text in (*growing(), *excessive()):
        if word in name:
            print(f"{name:27}{measure(opgen, text)}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
