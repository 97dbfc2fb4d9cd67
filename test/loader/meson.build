test(
  'loader',
  python,
  args: ['-B', files('loader_test.py')],
  env: {'BUILD_ROOT': meson.project_build_root(), 'COMPILER': ' '.join(cpp.cmd_array()) + ' -fuse-ld=lld'},
  depends: products,
  timeout: 300,
)
