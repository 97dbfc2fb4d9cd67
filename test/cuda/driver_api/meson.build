driver_api_images = [
  custom_target(
    input: 'kernels.cu',
    output: 'kernels.fatbin',
    depfile: 'kernels.d',
    command: [nvcc_command, '--fatbin', '-arch=compute_86'],
  ),
]
linked_object = custom_target(
  input: 'linked.cu',
  output: 'linked.o',
  depfile: 'linked.d',
  command: [nvcc_command, '--device-c'],
)
driver_api_images += custom_target(
  input: linked_object,
  output: 'linked.a',
  command: [nvcc, '--lib', '@INPUT@', '-o', '@OUTPUT@'],
)
foreach gpu : main_gpus + other_families + gpus_on_request
  driver_api_images += custom_target(
    input: 'native.hip',
    output: f'native-@gpu@.co',
    command: [hip_command, f'--offload-arch=@gpu@'],
  )
endforeach

# Both link against NVIDIA's stub, as a user's program does. They must not find it, or the build's ROCr, at run time.
cuda_stub = run_command(cpp.cmd_array(), '-print-file-name=stubs/libcuda.so', check: true).stdout().strip()
driver_api_link_args = [cuda_stub, '-Wl,--enable-new-dtags']

driver_api = executable(
  'driver_api',
  'allocators.cpp',
  'array_memory.cpp',
  'conditional_nodes.cpp',
  'contexts.cpp',
  'error_log.cpp',
  'failures.cpp',
  'graphs.cpp',
  'harness.cpp',
  'launch_cost.cpp',
  'images.cpp',
  'interprocess.cpp',
  'machines.cpp',
  'many_streams.cpp',
  'memory.cpp',
  'modules.cpp',
  'old_calls.cpp',
  'soak.cpp',
  'streams.cpp',
  'threads.cpp',
  'variants.cpp',
  cpp_pch: '../../../src/pch/std.h',
  link_args: driver_api_link_args,
  override_options: test_options,
  build_by_default: false,
  dependencies: [cuda_headers, threads_dep, dl_dep],
)
# For ./dev sanitize, which cannot take launch_cost.cpp's malloc.
executable(
  'threads',
  'harness.cpp',
  'many_streams.cpp',
  'threads.cpp',
  link_args: driver_api_link_args,
  override_options: test_options,
  build_by_default: false,
  dependencies: [cuda_headers, threads_dep, dl_dep],
)
list_libraries = executable(
  'list_libraries',
  'list_libraries.cpp',
  link_args: [driver_api_link_args, '-static-libstdc++', '-static-libgcc'],
  build_by_default: false,
  dependencies: cuda_headers,
)

test(
  'driver API',
  python,
  args: ['-B', files('driver_api_test.py')],
  env: {
    'BUILD_ROOT': meson.project_build_root(),
    'CUDA_STUB': cuda_stub,
    'CUDA_INCLUDE': cuda_include_dir,
    'NM': nm.full_path(),
    'PATCHELF': patchelf.full_path(),
  },
  depends: [products, driver_api, driver_api_images, list_libraries],
  suite: 'cuda',
  timeout: 1000,
)
foreach gpu : ['gfx1030'] + other_families + gpus_on_request
  test(
    f'driver API on @gpu@',
    python,
    args: ['-B', files('driver_api_test.py'), '-k', 'every_group_passes'],
    env: {'BUILD_ROOT': meson.project_build_root(), 'TEST_GPU': gpu},
    depends: [products, driver_api, driver_api_images],
    suite: ['gpus', 'on-request'],
    timeout: 1000,
  )
endforeach
