# shellcheck shell=sh
# The Python package installs from a wheel and from a git URL, with only a C compiler.
. "$top_srcdir/tests/lib.sh"
need git
need_numpy
"$PYTHON" -c 'import setuptools.command.bdist_wheel, pip' 2>/dev/null ||
    missing "pip with setuptools 70.1"
case $CFLAGS in *-fsanitize*) skip "Python cannot load a simulator built with a sanitizer" ;; esac

mkdir source
(cd "$top_srcdir" && tar cf - MANIFEST.in pyproject.toml setup.py docs/python.md include python src) |
    tar xf - -C source
chmod -R u+w source
git -C source init -q
git -C source add .
git -C source -c user.name=test -c user.email=test@localhost commit -q -m 'Add the sources'
"$OPGEN" "$top_srcdir/ops/dot.op" --type T=f64 -o dot.ptx

pip() {
    CFLAGS=-O0 "$PYTHON" -m pip -q --disable-pip-version-check "$@" --no-index --no-cache-dir \
        --no-build-isolation
}

runs() {
    LD_LIBRARY_PATH=$top_builddir/.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
        PYTHONPATH=$PWD/site "$PYTHON" -c 'import numpy, opgen, sys
x = numpy.arange(4.0)
assert opgen.__file__.startswith(sys.argv[2]), opgen.__file__
assert opgen.load(sys.argv[1]).dot(x, x) == 14' "$scratch/dot.ptx" "$PWD/site"
}

from_a_wheel() {
    pip wheel "$scratch/source"
    pip install --target site opgen-*-abi3-*.whl
    runs
}

from_a_git_url() {
    pip install --target site "git+file://$scratch/source"
    runs
}

check from_a_wheel from_a_git_url
