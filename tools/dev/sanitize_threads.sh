#!/usr/bin/env bash
# Runs the driver's thread tests under ThreadSanitizer. `./dev sanitize thread` calls it, from the project's root.
# Only libcuda and the tests are instrumented. The worker, ROCr and the simulator are those of the ordinary build.
set -euo pipefail
build=build-thread
borrowed=(cuvee-worker libcuvee-sim.so libcuvee-rocr.so libcuvee-rocr-cxx.so test/cuda/driver_api/kernels.fatbin)

ninja -C build "${borrowed[@]}" >&2
if [[ ! -f $build/build.ninja ]]; then
  meson setup $build -Db_sanitize=thread -Db_lundef=false -Doptimization=0 -Dcpp_args=-gline-tables-only >&2
fi
ninja -C $build libcuda.so.1 test/cuda/driver_api/threads >&2
for file in "${borrowed[@]}"; do ln -sf "$PWD/build/$file" "$build/$file"; done

# ThreadSanitizer sees their calls to the C library, but not the atomics that order those. ROCr joins no thread.
printf 'called_from_lib:%s\n' libcuvee-sim.so libcuvee-rocr.so libhsa-runtime64.so >$build/suppressions
export TSAN_OPTIONS="suppressions=$PWD/$build/suppressions report_thread_leaks=0 ${TSAN_OPTIONS:-}"
export LD_LIBRARY_PATH=$PWD/$build CUVEE_SIM=${CUVEE_SIM:-gfx1100}
for group in threads many-streams; do $build/test/cuda/driver_api/threads $group; done
echo "sanitize: ThreadSanitizer found nothing"
