#!/usr/bin/env bash
# Runs the unit tests under AddressSanitizer and UBSan. `./dev sanitize address` calls it, from the project's root.
set -euo pipefail
units=(support fatbin ptx-parser 'translator passes' amdgpu-codegen cache jit gpu-sim-isa gpu-sim-kfd hsa libcuda-impl)

source tools/dev/address_build.sh
meson test -C $build --print-errorlogs --timeout-multiplier 10 "${units[@]}"
echo "sanitize: AddressSanitizer and UBSan found nothing"
