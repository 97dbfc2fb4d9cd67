# Sets up the build with AddressSanitizer, UBSan and libFuzzer's coverage, as $build. For other scripts to source.
build=build-address
if [[ ! -f $build/build.ninja ]]; then
  # LLVM has no type information for UBSan to check virtual calls by.
  meson setup $build -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 -Dmimalloc=disabled \
    -Dcpp_args='-gline-tables-only -fsanitize=fuzzer-no-link -fno-sanitize=vptr,function -fno-sanitize-recover=all' >&2
fi
# LLVM's headers would mark memory that its library, which is not instrumented, goes on to use. It also frees little.
export ASAN_OPTIONS="allow_user_poisoning=0 detect_leaks=0 ${ASAN_OPTIONS:-}" UBSAN_OPTIONS=print_stacktrace=1
