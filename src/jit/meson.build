jit_needs = [cache_dep, fatbin_container_dep]
jit_dep = declare_dependency(
  link_with: static_library(
    'jit',
    'answer_cache.cpp',
    'compile_ahead.cpp',
    'compiler.cpp',
    'cores.cpp',
    'description.cpp',
    'dump_file.cpp',
    'image.cpp',
    'link_inputs.cpp',
    'precompiler.cpp',
    'progress.cpp',
    'protocol.cpp',
    'stand_ins.cpp',
    'worker_pool.cpp',
    'worker_process.cpp',
    cpp_pch: '../pch/std.h',
    dependencies: jit_needs,
  ),
  dependencies: jit_needs,
)
