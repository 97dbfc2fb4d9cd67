test(
  'cache',
  executable(
    'cache_test',
    'store_test.cpp',
    cpp_pch: '../pch/catch.h',
    include_directories: test_include,
    link_args: '-Wl,--wrap=write,--wrap=pwrite64,--wrap=mkdir',  # to fill the disk
    override_options: test_options,
    build_by_default: false,
    dependencies: [cache_dep, catch_dep],
  ),
  timeout: 120,
)
