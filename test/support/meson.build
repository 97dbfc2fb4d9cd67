test(
  'support',
  executable(
    'support_test',
    'device_services_test.cpp',
    'gpu_target_test.cpp',
    'hash_test.cpp',
    'nearest_test.cpp',
    'settings_test.cpp',
    cpp_pch: '../pch/catch.h',
    override_options: test_options,
    build_by_default: false,
    dependencies: [support_dep, catch_dep],
  ),
)
