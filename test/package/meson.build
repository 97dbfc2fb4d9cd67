test(
  'package',
  python,
  args: ['-B', files('package_test.py')],
  env: {'BUILD_ROOT': meson.project_build_root()},
  depends: [products, selftest],
  timeout: 600,
)

# It runs `meson install` too, which needs the selftest built.
test(
  'scenarios',
  python,
  args: ['-B', files('../cuda/scenarios_test.py')],
  env: {'BUILD_ROOT': meson.project_build_root()},
  depends: [products, selftest, cuda_executables, grapes],
  suite: 'cuda',
  timeout: 1000,
)
