# Only the headers of ROCr and libdrm: the simulator stands in for the one library and lies below the other.
gpu_sim_kfd_lib = static_library(
  'gpu-sim-kfd',
  'allocations.cpp',
  'aql_queue.cpp',
  'attach.cpp',
  'dispatch_limits.cpp',
  'driver.cpp',
  'events.cpp',
  'gpu.cpp',
  'hooks.cpp',
  'imports.cpp',
  'kernel_name.cpp',
  'kernel_run.cpp',
  'libdrm.cpp',
  'page_table.cpp',
  'scheduler.cpp',
  'sdma_queue.cpp',
  'stats_file.cpp',
  'storage.cpp',
  'topology.cpp',
  cpp_pch: '../../pch/std.h',
  dependencies: [
    support_dep,
    dependency('libhsakmt', include_type: 'system').partial_dependency(compile_args: true),
    dependency('libdrm_amdgpu', include_type: 'system').partial_dependency(compile_args: true),
  ],
)
gpu_sim_exports = meson.current_source_dir() / 'exports.map'
