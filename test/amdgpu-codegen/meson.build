native_samples = []
foreach name, arguments : {'native.co': [], 'native.s': ['-S']}
  native_samples += custom_target(
    input: 'native.hip',
    output: name,
    command: [
      find_program('clang++'),
      ['-x', 'hip', '--cuda-device-only', '--no-gpu-bundle-output', '-nogpuinc', '-nogpulib', '--offload-arch=gfx1100'],
      ['-O3', '-mcode-object-version=5', arguments, '@INPUT@', '-o', '@OUTPUT@'],
    ],
  )
endforeach

test(
  'amdgpu-codegen',
  executable(
    'codegen_test',
    'codegen_test.cpp',
    cpp_pch: '../pch/catch.h',
    include_directories: test_include,
    override_options: test_options,
    build_by_default: false,
    link_depends: native_samples,
    dependencies: [amdgpu_codegen_dep, catch_dep],
  ),
  timeout: 120,
)
