# ./dev apps runs the checks in this folder whole. These few cases of them are quick enough for every test run.
library_cases = {
  'cublas': ['Saxpy', 'Ddot', 'Cgemv', 'Ztbsv', 'Sgemm'],
  'cublas_mixed': ['GemmEx_f16', 'GemmStridedBatchedEx_int8', 'ZgemmBatched', 'LtMatmul_int8'],
  'curand': ['xorwow_bits', 'xorwow_normal', 'mtgp32_bits', 'philox_*', 'sobol64_bits'],
}
library_deps = [
  cublas_dep,
  cpp.find_library('cublasLt', dirs: cublas_dep.get_variable('libdir')),
  dependency('curand-13.0', include_type: 'system'),
  dependency('cudart-13.0', include_type: 'system'),
]

foreach name, cases : library_cases
  program = executable(
    name,
    name + '.cpp',
    dependencies: library_deps,
    build_rpath: cublas_dep.get_variable('libdir'),
    override_options: test_options,
    build_by_default: false,
  )
  foreach gpu : ['gfx1030', 'gfx1100']
    test(
      f'@name@ on @gpu@',
      python,
      args: [cuda_runner, '--gpu', gpu, '--', cuvee, 'run', program.full_path(), cases],
      depends: [products, program],
      suite: 'libraries',
      timeout: 1000,
    )
  endforeach
endforeach
