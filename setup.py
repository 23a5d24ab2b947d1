"""Builds libopgen into the Python package, from the sources that the makefiles list."""

import re
from pathlib import Path

from setuptools import Extension, setup

listed = re.findall(
    r"^libruntime_la_SOURCES \+=(.*)",
    "\n".join(path.read_text() for path in sorted(Path().glob("src/*/local.mk"))).replace(
        "\\\n", ""
    ),
    re.MULTILINE,
)
files = " ".join(listed).split()

# A plain shared library, which ctypes opens: one wheel serves every version of Python.
runtime = Extension(
    "opgen.libopgen",
    sources=[name for name in files if name.endswith(".c")],
    depends=[name for name in files if not name.endswith(".c")],
    include_dirs=["include", "src"],
    define_macros=[("_POSIX_C_SOURCE", "200809L")],
    extra_compile_args=["-std=c11", "-O2", "-g0", "-ffp-contract=off", "-fvisibility=hidden"],
    libraries=["dl", "pthread"],
    py_limited_api=True,
)

setup(
    version=re.findall(r'OPGEN_VERSION "(.*)"', Path("include/opgen/opgen.h").read_text())[0],
    ext_modules=[runtime],
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
