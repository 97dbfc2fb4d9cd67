cublas_dep = dependency('cublas-13.0', include_type: 'system')

cublas_kernels = []
foreach name, arch : {'kernels': 'sm_75', 'half_kernels': 'sm_80'}
  ptx = custom_target(
    input: name + '.cu',
    output: f'cublas_@name@.ptx',
    depend_files: ['device.h', 'product.h'],
    command: [
      device_clang,
      ['--no-default-config', '-xcuda', '--cuda-device-only', '--cuda-gpu-arch=' + arch, '-nocudainc', '-nocudalib'],
      ['-std=c++20', '-O2', '-Wall', '-Wextra', '-Wno-unknown-cuda-version'] + (get_option('werror') ? ['-Werror'] : []),
      ['-I', meson.project_source_root() / 'src', '-S', '@INPUT@', '-o', '@OUTPUT@'],
    ],
  )
  cublas_kernels += custom_target(
    input: ptx,
    output: f'cublas_@name@.inc',
    command: [python, files('../../tools/dev/embed.py'), '@INPUT@', '@OUTPUT@'],
  )
endforeach

cublas_exports = meson.current_source_dir() / 'exports.map'
cublas_linked = shared_module(
  'cublas-linked',
  'gemm.cpp',
  'launch.cpp',
  'lt.cpp',
  cublas_kernels,
  link_args: [
    guest_link_args,
    libcuda_linked.full_path(),
    '-Wl,--no-undefined',
    '-Wl,-soname,libcuvee-cublas.so',
    '-Wl,--version-script=' + cublas_exports,
  ],
  link_depends: [cublas_exports, libcuda_linked],
  include_directories: src_include,
  dependencies: [cuda_headers, cublas_dep.partial_dependency(includes: true, compile_args: true)],
)
