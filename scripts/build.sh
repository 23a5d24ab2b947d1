#!/bin/sh
# Installs what is missing, builds opgen in build/, and turns ops/batchnorm.op into bn.ptx.
# Arguments go to configure.
set -eu
cd "$(dirname "$0")/.."
. scripts/packages.sh

bootstrap
mkdir -p build
(cd build && ../configure --quiet "$@")
make -s -C build -j"$(nproc)"
build/opgen ops/batchnorm.op -o bn.ptx
echo "Built build/opgen and wrote bn.ptx. To install: sudo make -C build install && sudo ldconfig"
