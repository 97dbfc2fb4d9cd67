test(
  'package',
  python,
  args: ['-B', files('package_test.py')],
  env: {'BUILD_ROOT': meson.project_build_root()},
  depends: products,
  timeout: 600,
)
