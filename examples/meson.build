# Only the examples and tests need NVIDIA's compiler.
nvcc = find_program('nvcc', required: false, disabler: true)
nvcc_command = [nvcc, '-std=c++20', '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@']
png_dep = dependency('libpng', required: false, disabler: true)

grapes = custom_target(
  input: 'grapes.cu',
  output: 'grapes',
  depfile: 'grapes.d',
  command: [
    nvcc_command,
    ['-O2', '--fmad=false', '-Xcompiler=-ffp-contract=off'],
    ['-I' + png_dep.get_variable('includedir'), '-L' + png_dep.get_variable('libdir'), '-lpng'],
  ],
)

run_target(
  'demo',
  command: [files('demo.sh'), meson.project_build_root() / 'cuvee', grapes, meson.project_build_root() / 'grapes.png'],
  depends: products,
)
