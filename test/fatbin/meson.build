cuobjdump = find_program('cuobjdump', required: false, disabler: true)

sample_ptx = custom_target(
  input: 'sample.cu',
  output: 'sample.ptx',
  depend_files: 'sample.h',
  command: [nvcc, '-ptx', '-arch=compute_75', '@INPUT@', '-o', '@OUTPUT@'],
)

# Starting from PTX saves nvcc most of its time.
sample_ptx_targets = []
foreach architecture : ['80', '86', '90a', '120']
  sample_ptx_targets += f'-gencode=arch=compute_@architecture@,code=compute_@architecture@'
endforeach
sample_cubin_targets = ['-gencode=arch=compute_86,code=sm_86', '-gencode=arch=compute_90,code=sm_90']
fatbin_samples = [sample_ptx]
foreach name, arguments : {
  'plain.fatbin': ['-fatbin', '--compress-mode=none', sample_cubin_targets[0], sample_ptx_targets],
  'lz4.fatbin': ['-fatbin', '--compress-mode=speed', sample_cubin_targets[0], sample_ptx_targets],
  'zstd.fatbin': ['-fatbin', '--compress-mode=size', sample_cubin_targets[0], sample_ptx_targets],
  'no-ptx.fatbin': ['-fatbin', sample_cubin_targets],
  'sample.cubin': ['-cubin', sample_cubin_targets[0]],
}
  fatbin_samples += custom_target(
    input: sample_ptx,
    output: name,
    command: [nvcc, arguments, '@INPUT@', '-o', '@OUTPUT@'],
  )
endforeach
fatbin_samples += custom_target(
  input: 'sample.cu',
  output: 'libsample.so',
  depend_files: 'sample.h',
  command: [nvcc, '-shared', '-Xcompiler=-fPIC', '-cudart=shared', '@INPUT@', '-o', '@OUTPUT@'],
)

test(
  'fatbin',
  executable(
    'fatbin_test',
    'fatbin_test.cpp',
    cpp_args: '-DCUOBJDUMP="@0@"'.format(cuobjdump.full_path()),
    cpp_pch: '../pch/catch.h',
    include_directories: test_include,
    override_options: test_options,
    build_by_default: false,
    link_depends: fatbin_samples,
    dependencies: [fatbin_dep, catch_dep],
  ),
)
