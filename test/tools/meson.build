test(
  'command',
  python,
  args: ['-B', files('command_test.py')],
  env: {
    'BUILD_ROOT': meson.project_build_root(),
    'LLVM_TOOLS': llvm_dep.get_variable(configtool: 'bindir'),
    'VERSION': meson.project_version(),
  },
  depends: [products, fatbin_samples, native_samples],
  timeout: 300,
)

subject_nvcc = [nvcc, '-gencode=arch=compute_75,code=compute_75', '-cudart=shared', '-o', '@OUTPUT@']
subject_part = custom_target(
  input: 'subject.cu',
  output: 'subject_part.o',
  command: [subject_nvcc, '-dc', '-DLIBRARY', '@INPUT@'],
)
subject_library = custom_target(
  input: 'subject.cu',
  output: 'libsubject.so',
  command: [subject_nvcc, '-shared', '-Xcompiler=-fPIC', '-Xlinker=-soname=libsubject.so', '-DLIBRARY', '@INPUT@'],
)
subjects = [
  custom_target(
    input: ['subject.cu', subject_library],
    output: 'subject',
    command: [subject_nvcc, '-Xlinker=-rpath=$ORIGIN', '@INPUT@'],
  ),
  custom_target(
    input: ['subject.cu', subject_part],
    output: 'subject_linked',
    command: [subject_nvcc, '-rdc=true', '--cudadevrt=none', '@INPUT@'],
  ),
  custom_target(input: 'importer.cpp', output: 'importer', command: [subject_nvcc, '@INPUT@', '-lcuda']),
]
foreach name : ['inspect', 'precompile', 'reference']
  test(
    name,
    python,
    args: ['-B', files(name + '_test.py')],
    env: {
      'BUILD_ROOT': meson.project_build_root(),
      'CUOBJDUMP': cuobjdump.full_path(),
      'LLVM_TOOLS': llvm_dep.get_variable(configtool: 'bindir'),
    },
    depends: [products, fatbin_samples, subjects],
    timeout: 300,
  )
endforeach

subdir('bench')

test('layout', python, args: ['-B', files('layout_test.py')])
