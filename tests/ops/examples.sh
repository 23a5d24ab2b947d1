# shellcheck shell=sh
# The PyTorch examples, each of which fails unless it agrees with PyTorch's own layers.
. "$top_srcdir/tests/lib.sh"
"$PYTHON" -c 'import torchvision' 2>/dev/null || skip "PyTorch or torchvision is missing"
case $CFLAGS in *-fsanitize*) skip "Python cannot load a library built with a sanitizer" ;; esac

export PYTHONPATH="$top_srcdir/python" OPGEN_LIBRARY="$top_builddir/.libs/libopgen.so"
device=cuda
if [ "$OPGEN_DEVICE" = sim ]; then
    device=cpu
    export CUDA_VISIBLE_DEVICES=
fi

resnet() {
    cp "$top_srcdir/ops/batchnorm.op" .
    "$PYTHON" "$top_srcdir/examples/pytorch/resnet.py" --device $device --batch 4 --size 32 --steps 1
}

batchnorm_across_processes() {
    cp "$top_srcdir/ops/batchnorm_sync.op" .
    "$PYTHON" -m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2 \
        "$top_srcdir/examples/pytorch/sync_batchnorm.py"
}

check resnet batchnorm_across_processes
