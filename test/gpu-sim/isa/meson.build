# RDNA3 names 16-bit registers in two ways, and LLVM can compile for either.
isa_test_builds = {
  'gfx1030-wave32': [],
  'gfx1030-wave64': ['-mwavefrontsize64'],
  'gfx1100-wave32': ['-Xclang', '-target-feature', '-Xclang', '+real-true16'],
  'gfx1100-wave64-fake16': ['-mwavefrontsize64', '-Xclang', '-target-feature', '-Xclang', '-real-true16'],
  'gfx900-wave64': [],
  'gfx908-wave64': [],
  'gfx942-wave64': [],
  'gfx1010-wave32': [],
  'gfx1151-wave32': [],
  'gfx1201-wave32': [],
}
isa_test_kernels = []
foreach name, flags : isa_test_builds
  isa_test_kernels += custom_target(
    input: 'kernels.hip',
    output: name + '.co',
    depend_files: ['device.h', 'expressions.h', 'routines.h'],
    command: [
      hip_command,
      ['--offload-arch=' + name.split('-')[0], flags],
      ['-ffp-contract=off', '-munsafe-fp-atomics', '-mllvm', '-amdgpu-atomic-optimizer-strategy=DPP'],
    ],
  )
endforeach

test(
  'gpu-sim-isa',
  executable(
    'isa_test',
    'checks.cpp',
    'compiled_test.cpp',
    'generations_test.cpp',
    'instruction_test.cpp',
    'interpreter_test.cpp',
    'lane_test.cpp',
    'matrix_test.cpp',
    'snippets.cpp',
    'strictness_test.cpp',
    cpp_pch: '../../pch/catch.h',
    cpp_args: '-DCLANG="@0@"'.format(find_program('clang++').full_path()),
    override_options: test_options,
    build_by_default: false,
    link_depends: isa_test_kernels,
    dependencies: [gpu_sim_harness_dep, gpu_sim_isa_dep],
  ),
  timeout: 600,
)
