test(
  'bench command',
  python,
  args: ['-B', files('bench_test.py')],
  env: {'BUILD_ROOT': meson.project_build_root()},
  depends: [products, subjects],
  timeout: 300,
)

test(
  'bench times',
  executable(
    'times_test',
    'times_test.cpp',
    include_directories: [test_include, tools_include],
    link_with: bench_lib,
    override_options: test_options,
    build_by_default: false,
    dependencies: [support_dep, catch_dep],
  ),
)
