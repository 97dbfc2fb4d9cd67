# Append --offload-arch=GPU, and -mwavefrontsize64 for waves of 64, to get a code object.
hip_command = [
  find_program('clang++'),
  ['-x', 'hip', '--cuda-device-only', '--no-gpu-bundle-output', '-nogpuinc', '-nogpulib'],
  ['-std=c++20', '-O3', '-mcode-object-version=5', '@INPUT@', '-o', '@OUTPUT@'],
]

gpu_sim_harness_deps = [support_dep, catch_dep, cpp.find_library('hsa-runtime64')]
gpu_sim_harness_dep = declare_dependency(
  link_with: [
    static_library(
      'gpu-sim-harness',
      'harness.cpp',
      cpp_pch: '../../pch/catch.h',
      include_directories: test_include,
      override_options: test_options,
      build_by_default: false,
      dependencies: gpu_sim_harness_deps,
    ),
    gpu_sim,
  ],
  include_directories: test_include,
  dependencies: gpu_sim_harness_deps,
)

kfd_test_kernels = []
foreach gpu : ['gfx1030', 'gfx1100']
  foreach wave_size, flag : {'32': '-mno-wavefrontsize64', '64': '-mwavefrontsize64'}
    kfd_test_kernels += custom_target(
      input: 'kernels.hip',
      output: f'kernels-@gpu@-wave@wave_size@.co',
      command: [hip_command, f'--offload-arch=@gpu@', flag],
    )
  endforeach
endforeach

test(
  'gpu-sim-kfd',
  executable(
    'kfd_test',
    'device_test.cpp',
    'dispatch_test.cpp',
    'fault_test.cpp',
    'ordering_test.cpp',
    cpp_pch: '../../pch/catch.h',
    override_options: test_options,
    build_by_default: false,
    link_depends: kfd_test_kernels,
    dependencies: [gpu_sim_harness_dep, json_dep],
  ),
  timeout: 600,
)
