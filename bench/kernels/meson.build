# Each has its kernels in NAME.cu, and their inputs and results in NAME.cpp.
kernel_bench_sources = [
  'atomics',
  'hashes',
  'language_models',
  'ordering',
  'products',
  'rays',
  'reductions',
  'simulation',
  'stencils',
  'streaming',
  'tensor_cores',
]
host_sides = []
foreach name : kernel_bench_sources
  host_sides += name + '.cpp'
endforeach

kernel_bench = executable(
  'kernels',
  'case.cpp',
  'main.cpp',
  host_sides,
  cpp_pch: '../../src/pch/std.h',
  link_args: driver_api_link_args,
  override_options: ['optimization=1'],
  build_by_default: false,
  dependencies: [cuda_headers, support_dep, json_dep],
)
kernel_bench_script = files('kernel_bench.py')
