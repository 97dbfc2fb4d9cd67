test(
  'translator passes',
  executable(
    'passes_test',
    'caches_test.cpp',
    'coverage_test.cpp',
    'ir_harness.cpp',
    'lanes_test.cpp',
    'pointers_test.cpp',
    'shaping_test.cpp',
    'translate_test.cpp',
    cpp_args: '-DPTX_PAGE="@0@"'.format(fs.relative_to(meson.project_source_root() / 'docs/ptx.md', meson.current_build_dir())),
    cpp_pch: '../../pch/catch.h',
    override_options: test_options,
    build_by_default: false,
    include_directories: test_include,
    dependencies: [ptx_to_llvm_dep, amdgpu_codegen_dep, ptx_example_dep, catch_dep],
  ),
)
