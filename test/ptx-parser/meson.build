ptx_example_dep = declare_dependency(
  link_with: static_library(
    'ptx_example',
    'example.cpp',
    'ptxas.cpp',
    override_options: test_options,
    build_by_default: false,
    include_directories: test_include,
    dependencies: ptx_parser_dep,
  ),
  include_directories: test_include,
  dependencies: ptx_parser_dep,
)

ptxas = find_program('ptxas', required: false, disabler: true)

# What compilers make of one source: name, command, flags.
produced_ptx = []
nvcc_ptx = [nvcc, '-ptx', '-arch=sm_90', '-rdc=true']
clang_ptx = [find_program('clang++'), '-x', 'cuda', '--cuda-device-only', '-nocudainc', '-nocudalib', '-S', '-w']
foreach name, command : {
  'nvcc': [nvcc_ptx, '-lineinfo', '--use_fast_math'],
  'nvcc_debug': [nvcc_ptx, '-G'],
  'clang': [clang_ptx, '--cuda-gpu-arch=sm_70', '--cuda-feature=+ptx78', '-O2'],
  'clang_debug': [clang_ptx, '--cuda-gpu-arch=sm_70', '--cuda-feature=+ptx78', '-O0', '-g'],
}
  produced_ptx += custom_target(
    input: 'constructs.cu',
    output: name + '.ptx',
    command: [command, '@INPUT@', '-o', '@OUTPUT@'],
    build_by_default: false,
  )
endforeach

test(
  'ptx-parser',
  executable(
    'parser_test',
    'agreement_test.cpp',
    'body_test.cpp',
    'module_test.cpp',
    'robustness_test.cpp',
    cpp_pch: '../pch/catch.h',
    override_options: test_options,
    build_by_default: false,
    dependencies: [ptx_example_dep, catch_dep],
  ),
  env: {'PTXAS': ptxas.full_path(), 'PRODUCED_PTX': meson.current_build_dir()},
  depends: produced_ptx,
  timeout: 120,
)
