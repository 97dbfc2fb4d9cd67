#!/usr/bin/env bash
# Runs coverage-guided fuzzers under AddressSanitizer and UBSan. `./dev fuzz` calls it, from the project's root.
set -euo pipefail
seconds=1200
if [[ ${1:-} =~ ^[0-9]+$ ]]; then seconds=$1 && shift; fi
all=(fatbin elf ptx cache protocol)
for target in "$@"; do
  [[ " ${all[*]} " == *" $target "* ]] || { echo "usage: ./dev fuzz [SECONDS] [TARGET...], of: ${all[*]}" >&2; exit 2; }
done

source tools/dev/address_build.sh
ninja -C $build test/fuzz/fuzzer >&2
ninja -C build test/fuzz/edits_test >&2
(cd build && test/fuzz/edits_test '[.seeds]' >/dev/null)

status=0
for target in "${@:-${all[@]}}"; do
  # What a run learns stays in `inputs` for the next. A finding is a file beside that folder.
  folder=$PWD/$build/fuzz/$target
  mkdir -p "$folder/inputs"
  if (cd "$folder" && FUZZ_TARGET=$target ../../test/fuzz/fuzzer -max_total_time="$seconds" -timeout=60 \
    -rss_limit_mb=4096 -malloc_limit_mb=1100 -print_final_stats=1 inputs "../../../build/fuzz/$target" >log 2>&1); then
    echo "fuzz: $target: nothing found in $seconds s, with $(awk '/number_of_executed_units/ { print $2 }' "$folder/log") inputs"
  else
    echo "fuzz: $target: FAILED; see $folder/log"
    status=1
  fi
done
exit $status
