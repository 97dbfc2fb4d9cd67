shared_line = custom_target(
  input: 'shared_line.ptx',
  output: 'shared_line.cubin',
  command: [nvcc, '-cubin', '-lineinfo', '-arch=sm_86', '@INPUT@', '-o', '@OUTPUT@'],
)

test(
  'jit',
  executable(
    'jit_test',
    'compile_ahead_test.cpp',
    'compiler_test.cpp',
    'image_test.cpp',
    'link_test.cpp',
    'progress_test.cpp',
    'protocol_test.cpp',
    'worker_test.cpp',
    cpp_pch: '../pch/catch.h',
    include_directories: test_include,
    override_options: test_options,
    build_by_default: false,
    link_depends: [fatbin_samples, native_samples, shared_line],
    dependencies: [jit_dep, catch_dep],
  ),
  depends: [cuvee_worker, cuvee],
  timeout: 300,
)
