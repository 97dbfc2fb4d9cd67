# Plain CUDA programs, each run on each simulated GPU by runner.py. A row may set:
#   source   if it is not NAME.cu
#   flags    for nvcc
#   command  and depend_files, if one run of nvcc on one file does not build it
#   gpus     those that `./dev test` runs it on, if not one of each family; [] if only scenarios_test.py runs it
#   repeats  true if it has the kernels of another row, so that `./dev test` leaves out the other families
#   kernels  false if it launches none
cuda_programs = {
  'addresses': {'gpus': ['gfx1100']},
  'algorithms': {},
  'algorithms_fast_math': {'source': 'algorithms.cu', 'flags': ['--use_fast_math', '-lineinfo'], 'gpus': ['gfx1100']},
  'block_cooperation': {'flags': '-arch=sm_80'},
  'calls': {},
  'calls_debug': {'source': 'calls.cu', 'flags': ['-G', '-Xptxas=--suppress-stack-size-warning']},
  'code_generation': {},
  'failures': {'flags': '-lineinfo', 'gpus': []},
  'failures_without_ptx': {'source': 'failures.cu', 'flags': '-gencode=arch=compute_90,code=sm_90', 'gpus': []},
  'kernel_features': {},
  'kernel_features_shared_cudart': {'source': 'kernel_features.cu', 'flags': '--cudart=shared', 'repeats': true},
  'maths': {'flags': ['--extended-lambda', '-gencode=arch=compute_75,code=compute_75']},
  'matrix_products': {'flags': '-arch=sm_80'},
  'printing': {},
  'ptx_text': {'source': 'ptx_text.cpp', 'flags': ['--cudart=none', '-lcuda']},
  'runtime_features': {'flags': '--default-stream=per-thread', 'gpus': ['gfx1100']},
  'shuffles': {},
  'textures': {},
  'thrust': {},
  'waiting_lanes': {},
  'waiting_warps': {'flags': '-arch=sm_80'},
  'waiting_lanes_debug': {'source': 'waiting_lanes.cu', 'flags': '-G'},
}

foreach mode : ['none', 'speed', 'balance', 'size']
  cuda_programs += {
    f'kernel_features_compress_@mode@': {
      'source': 'kernel_features.cu',
      'flags': f'--compress-mode=@mode@',
      'gpus': ['gfx1100'],
    },
  }
endforeach

system_compiler = find_program('/usr/bin/g++', required: false)
if system_compiler.found()
  cuda_programs += {
    'kernel_features_system_compiler': {
      'source': 'kernel_features.cu',
      'flags': ['-ccbin', system_compiler, '-allow-unsupported-compiler'],
      'repeats': true,
    },
  }
endif

cuda_programs += {
  'random_kernels': {
    # Seed 302 needs amdgpu-codegen/repair_copies.cpp.
    'command': [python, '-B', '@INPUT@', '--count=20', '--also=302', '--nvcc', nvcc, '--write', '@OUTPUT@'],
    'source': 'random_kernels.py',
    'depend_files': ['random_program.py', 'random_kernels.h', 'check.h'],
  },
  'separate_compilation': {
    'command': [nvcc, '-std=c++20', '-rdc=true', '@INPUT@', '-o', '@OUTPUT@'],
    'source': ['separate_compilation.cu', 'separate_compilation_library.cu'],
    'depend_files': ['separate_compilation.h', 'check.h'],
  },
}

cuda_runner = [files('runner.py'), '--library', meson.project_build_root()]
cuda_executables = []
foreach name, row : cuda_programs
  program = custom_target(
    input: row.get('source', name + '.cu'),
    output: name,
    depfile: name + '.d',
    depend_files: row.get('depend_files', []),
    command: row.get('command', [nvcc_command, '--Werror=all-warnings', row.get('flags', [])]),
  )
  cuda_executables += program
  usual = row.get('gpus', main_gpus + (row.get('repeats', false) ? [] : other_families))
  foreach gpu : usual.length() == 0 ? [] : main_gpus + other_families + gpus_on_request
    test(
      f'@name@ on @gpu@',
      python,
      args: [cuda_runner, '--gpu', gpu, row.get('kernels', true) ? [] : ['--no-kernels'], program],
      depends: products,
      suite: ['gpus', gpu in usual ? 'cuda' : 'on-request'],
      timeout: 1000,
    )
  endforeach
endforeach

runtime_compilation_inputs = []
foreach suffix, flags : {
  'o': ['-dc', '-arch=sm_86'],
  'a': ['-lib', '-rdc=true', '-arch=sm_86'],
  'fatbin': ['-fatbin', '-rdc=true', '-gencode=arch=compute_86,code=lto_86'],
}
  runtime_compilation_inputs += custom_target(
    input: 'runtime_compilation_library.cu',
    output: 'runtime_compilation_library.' + suffix,
    command: [nvcc, flags, '@INPUT@', '-o', '@OUTPUT@'],
  )
endforeach
runtime_compilation_inputs += custom_target(
  input: 'runtime_compilation_library.cu',
  output: 'runtime_compilation_library.cubin',
  command: [nvcc, '-cubin', '-lineinfo', '-arch=sm_86', '-DWITH_KERNEL', '@INPUT@', '-o', '@OUTPUT@'],
)
runtime_compilation = custom_target(
  input: 'runtime_compilation.cpp',
  output: 'runtime_compilation',
  depfile: 'runtime_compilation.d',
  command: [nvcc_command, '--cudart=none', '-lcuda', '-lnvrtc', '-lnvJitLink'],
)
foreach way, flags : {'cuvee run': ['--cuvee-run'], 'the library path alone': []}
  test(
    f'runtime_compilation with @way@',
    python,
    args: [cuda_runner, '--gpu', 'gfx1100', flags, runtime_compilation],
    depends: [products, runtime_compilation_inputs],
    suite: 'cuda',
    timeout: 1000,
  )
endforeach

test(
  'replacements',
  python,
  args: ['-B', files('replacements_test.py')],
  env: {'BUILD_ROOT': meson.project_build_root()},
  depends: [products, cuda_executables],
  suite: 'cuda',
  timeout: 1000,
)

test(
  'host process',
  python,
  args: ['-B', files('host_process_test.py')],
  env: {'BUILD_ROOT': meson.project_build_root()},
  depends: products,
  suite: 'cuda',
  timeout: 1000,
)

subdir('driver_api')

subdir('producers')
