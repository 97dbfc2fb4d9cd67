# Only NVIDIA's headers are used. Its link stub is what the tests link against.
cuda_stub_dep = dependency('cuda-13.0', include_type: 'system')
cuda_headers = cuda_stub_dep.partial_dependency(includes: true, compile_args: true)
cuda_include_dir = cuda_stub_dep.get_variable('includedir')

core_sources = files(
  'core/address_space.cpp',
  'core/advice.cpp',
  'core/array.cpp',
  'core/capture.cpp',
  'core/condition.cpp',
  'core/context.cpp',
  'core/deferred_memory.cpp',
  'core/device.cpp',
  'core/device_attributes.cpp',
  'core/driver.cpp',
  'core/error_log.cpp',
  'core/event.cpp',
  'core/fence.cpp',
  'core/function.cpp',
  'core/graph.cpp',
  'core/graph_exec.cpp',
  'core/graph_resources.cpp',
  'core/handle.cpp',
  'core/image_object.cpp',
  'core/image_reference.cpp',
  'core/ipc_event.cpp',
  'core/ipc_memory.cpp',
  'core/ipc_server.cpp',
  'core/kernel_services.cpp',
  'core/kernel_code.cpp',
  'core/library.cpp',
  'core/variants.cpp',
  'core/memory_operations.cpp',
  'core/memory_pool.cpp',
  'core/module.cpp',
  'core/occupancy.cpp',
  'core/queue_pool.cpp',
  'core/recorder.cpp',
  'core/scheduler.cpp',
  'core/shared_queue.cpp',
  'core/stream.cpp',
  'core/stream_backlog.cpp',
  'core/texel_format.cpp',
  'core/thread_state.cpp',
  'core/transfer.cpp',
  'core/transfer_kernels.cpp',
  'core/transfer_ptx.cpp',
  'core/virtual_memory.cpp',
  'core/work.cpp',
)

api_sources = files(
  'api/arguments.cpp',
  'api/array_memory.cpp',
  'api/call.cpp',
  'api/capture.cpp',
  'api/claimed_capability.cpp',
  'api/context.cpp',
  'api/device.cpp',
  'api/error_log.cpp',
  'api/export_tables.cpp',
  'api/first_versions.cpp',
  'api/function.cpp',
  'api/general.cpp',
  'api/graph_nodes.cpp',
  'api/graphs.cpp',
  'api/handshake.cpp',
  'api/ipc.cpp',
  'api/jit_options.cpp',
  'api/launch.cpp',
  'api/layers.cpp',
  'api/link.cpp',
  'api/memory.cpp',
  'api/memory_operations.cpp',
  'api/memory_pools.cpp',
  'api/module.cpp',
  'api/pointers.cpp',
  'api/staged_launch.cpp',
  'api/stream.cpp',
  'api/texture_references.cpp',
  'api/textures.cpp',
  'api/trace.cpp',
  'api/transfers.cpp',
  'api/virtual_memory.cpp',
)

generate_entry_points = [python, '-B', files('generate_entry_points.py'), '--include', cuda_include_dir]
entry_points = custom_target(
  input: api_sources,
  output: ['entry_points.h', 'entry_points.cpp', 'signatures.cpp'],
  depend_files: 'signatures.py',
  command: [generate_entry_points, '--header=@OUTPUT0@', '--source=@OUTPUT1@', '--signatures=@OUTPUT2@', '@INPUT@'],
)

run_target(
  'driver-api-manual',
  command: [generate_entry_points, '--manual', files('../../docs/driver-api.md'), api_sources],
)

libcuda_needs = [cuda_headers, hsa_dep, jit_dep]
libcuda_lib = static_library(
  'libcuda-impl',
  core_sources,
  api_sources,
  entry_points,
  cpp_pch: '../pch/driver.h',
  # An implementation whose parameters differ from cuda.h's would otherwise be a new overload.
  cpp_args: '-Wmissing-declarations',
  dependencies: libcuda_needs,
)
libcuda_impl_dep = declare_dependency(link_with: libcuda_lib, sources: entry_points[0], dependencies: libcuda_needs)
libcuda_exports = meson.current_source_dir() / 'exports.map'

# A sanitizer's runtime is in the program.
no_undefined = get_option('b_lundef') ? ['-Wl,--no-undefined'] : []
libcuda_linked = shared_module(
  'cuda-linked',
  objects: libcuda_lib.extract_all_objects(recursive: false),
  link_args: [
    guest_link_args,
    '-Wl,-soname,libcuda.so.1',
    '-Wl,-Bsymbolic',
    no_undefined,
    '-Wl,--version-script=' + libcuda_exports,
  ],
  link_depends: libcuda_exports,
  dependencies: libcuda_needs,
)
