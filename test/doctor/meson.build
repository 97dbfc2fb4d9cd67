test(
  'checks of the doctor',
  executable(
    'checks_test',
    'checks_test.cpp',
    cpp_pch: '../pch/catch.h',
    include_directories: [test_include, tools_include],
    link_with: doctor_lib,
    override_options: test_options,
    build_by_default: false,
    dependencies: [support_dep, catch_dep],
  ),
)
test(
  'doctor',
  python,
  args: ['-B', files('doctor_test.py')],
  env: {'BUILD_ROOT': meson.project_build_root()},
  depends: [products, selftest],
  timeout: 600,
)
