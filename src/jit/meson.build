jit_needs = [cache_dep, fatbin_container_dep]
jit_dep = declare_dependency(
  link_with: static_library(
    'jit',
    'compiler.cpp',
    'description.cpp',
    'image.cpp',
    'protocol.cpp',
    'worker_pool.cpp',
    'worker_process.cpp',
    cpp_pch: '../pch/std.h',
    dependencies: jit_needs,
  ),
  dependencies: jit_needs,
)
