test(
  'libcuda-impl',
  executable(
    'libcuda_impl_test',
    'core_test.cpp',
    'handshake_test.cpp',
    cpp_pch: '../pch/catch.h',
    override_options: test_options,
    build_by_default: false,
    dependencies: [libcuda_impl_dep, catch_dep],
  ),
)
