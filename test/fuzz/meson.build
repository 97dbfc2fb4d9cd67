fuzz_needs = [jit_dep, fatbin_dep, ptx_to_llvm_dep, amdgpu_codegen_dep, ptx_example_dep]
fuzz_targets = static_library(
  'fuzz_targets',
  'targets.cpp',
  override_options: test_options,
  build_by_default: false,
  dependencies: fuzz_needs,
)

test(
  'edited inputs',
  executable(
    'edits_test',
    'edits_test.cpp',
    'seeds.cpp',
    cpp_pch: '../pch/catch.h',
    link_with: fuzz_targets,
    link_depends: [fatbin_samples, produced_ptx, native_samples, driver_api_images],
    override_options: test_options,
    build_by_default: false,
    dependencies: [fuzz_needs, catch_dep],
  ),
  env: {'PTXAS': ptxas.full_path()},
  timeout: 600,
)

# For ./dev fuzz, whose build is instrumented.
executable(
  'fuzzer',
  'fuzzer.cpp',
  link_args: '-fsanitize=fuzzer',
  link_with: fuzz_targets,
  build_by_default: false,
  dependencies: fuzz_needs,
)
