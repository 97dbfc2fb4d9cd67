nvml_stub = nvml_stub_dep.get_variable('libdir') / 'stubs/libnvidia-ml.so'
management = executable(
  'management',
  'management.cpp',
  link_args: [driver_api_link_args, nvml_stub],
  include_directories: test_include,
  override_options: test_options,
  build_by_default: false,
  dependencies: [cuda_headers, nvml_headers],
)
test(
  'NVML',
  python,
  args: [cuda_runner, '--gpu', 'gfx1100,gfx1030', '--no-kernels', management],
  depends: products,
  suite: 'cuda',
  timeout: 1000,
)
