hsa_test_files = [
  custom_target(
    input: 'kernels.hip',
    output: 'kernels.co',
    command: [hip_command, '--offload-arch=gfx1100', '-Xoffload-linker', '-zundefs'],
  ),
  # The simulator is looked for beside the program.
  custom_target(input: gpu_sim, output: 'libcuvee-sim.so', command: ['ln', '-sfr', '@INPUT@', '@OUTPUT@']),
]

# This program finds the build's own ROCr by name, as libcuda finds a machine's.
test(
  'hsa',
  executable(
    'hsa_test',
    'hsa_test.cpp',
    cpp_pch: '../pch/catch.h',
    override_options: test_options,
    build_by_default: false,
    dependencies: [hsa_dep, catch_dep],
  ),
  depends: hsa_test_files,
  env: {'CUVEE_SIM': 'gfx1100'},
  timeout: 300,
)
