test(
  'command',
  python,
  args: ['-B', files('command_test.py')],
  env: {
    'BUILD_ROOT': meson.project_build_root(),
    'LLVM_TOOLS': llvm_dep.get_variable(configtool: 'bindir'),
    'VERSION': meson.project_version(),
  },
  depends: [products, fatbin_samples, native_samples],
  timeout: 300,
)

subdir('bench')
