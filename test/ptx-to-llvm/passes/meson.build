test(
  'translator passes',
  executable(
    'passes_test',
    'ir_harness.cpp',
    'lanes_test.cpp',
    'pointers_test.cpp',
    'translate_test.cpp',
    cpp_pch: '../../pch/catch.h',
    override_options: test_options,
    build_by_default: false,
    include_directories: test_include,
    dependencies: [ptx_to_llvm_dep, amdgpu_codegen_dep, catch_dep],
  ),
)
