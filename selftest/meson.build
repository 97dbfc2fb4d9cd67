# What `cuvee doctor --selftest` runs: three of the tests' programs, and their kernels. tools/cuvee/doctor/selftest.cpp
# says how it calls them. These files are installed, so clang makes the PTX, and not nvcc.
selftest_install = {'install': true, 'install_dir': private_dir / 'selftest'}
selftest = []
foreach name, program : {'instructions': instruction_test, 'api': driver_api, 'bench': kernel_bench}
  selftest += custom_target(input: program, output: name, command: ['cp', '@INPUT@', '@OUTPUT@'], kwargs: selftest_install)
endforeach

without_toolkit = [
  device_clang,
  ['--no-default-config', '-xcuda', '--cuda-device-only', '--cuda-gpu-arch=sm_86', '--cuda-feature=+ptx78'],
  ['-nocudainc', '-nocudalib', '--cuda-path=.', '-nostdlibinc', '-std=c++20', '-O3', '-fno-builtin-malloc'],
  ['-DWITHOUT_TOOLKIT', '-include', files('builtins.h')],
  ['-MD', '-MF', '@DEPFILE@', '-S', '@INPUT@', '-o', '@OUTPUT@'],
]
foreach name : kernel_bench_sources
  selftest += custom_target(
    input: f'../bench/kernels/@name@.cu',
    output: name + '.ptx',
    depfile: name + '.d',
    command: without_toolkit,
    kwargs: selftest_install,
  )
endforeach

# The API tests know their kernels by this name, and every call that takes a fatbinary takes PTX too.
selftest += custom_target(
  input: custom_target(
    input: '../test/cuda/driver_api/kernels.cu',
    output: 'api.ptx',
    depfile: 'api.d',
    command: without_toolkit,
  ),
  output: 'kernels.fatbin',
  command: ['sed', '/^.visible .global .* shared_with_host/s/.global /&.attribute(.managed) /', '@INPUT@'],
  capture: true,
  kwargs: selftest_install,
)
alias_target('selftest-files', selftest)
