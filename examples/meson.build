# The example that is installed.
examples_dir = private_dir / 'examples'
primes = executable(
  'primes',
  'primes.cpp',
  kwargs: cuda_program,
  dependencies: cuda_headers,
  install: true,
  install_dir: examples_dir,
)
primes_ptx = fs.copyfile('primes.ptx', install: true, install_dir: examples_dir)
install_data('primes.cpp', 'saxpy.cu', install_dir: examples_dir)
products += [primes, primes_ptx]

# Only the demo and the tests need NVIDIA's compiler.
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
