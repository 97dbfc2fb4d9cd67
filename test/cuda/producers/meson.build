# PTX from compilers other than nvcc.
llc = find_program('llc-22', 'llc')
compile_kernel = ['--no-default-config', '-std=c++20', '@INPUT@', '-o', '@OUTPUT@']
as_cuda = ['-xcuda', '--cuda-device-only', '--cuda-gpu-arch=sm_75', '--cuda-feature=+ptx78']
as_cuda += ['-nocudainc', '-nocudalib', '--cuda-path=.']

producer_outputs = []
foreach name, flags : {'optimised': ['-O3'], 'debug': ['-O0', '-g']}
  from_clang = custom_target(
    input: 'kernel.cu',
    depend_files: 'work.h',
    output: f'clang_@name@.ptx',
    command: [device_clang, as_cuda, compile_kernel, flags, '-S'],
  )
  bitcode = custom_target(
    input: 'kernel.cu',
    depend_files: 'work.h',
    output: f'llc_@name@.bc',
    command: [device_clang, '-xc++', '--target=nvptx64-nvidia-cuda', compile_kernel, flags, '-emit-llvm', '-c'],
  )
  from_llc = custom_target(
    input: bitcode,
    output: f'llc_@name@.ptx',
    command: [llc, '-mcpu=sm_89', flags[0], '@INPUT@', '-o', '@OUTPUT@'],
  )
  producer_outputs += [from_clang, from_llc]
endforeach

producers = custom_target(
  input: 'producers.cpp',
  output: 'producers',
  depfile: 'producers.d',
  command: [nvcc_command, '--cudart=none', '-lcuda'],
)
producer_paths = []
foreach output : producer_outputs
  producer_paths += output.full_path()
endforeach
foreach gpu : main_gpus + other_families + gpus_on_request
  test(
    f'other producers on @gpu@',
    python,
    args: [cuda_runner, '--gpu', gpu, producers, producer_paths],
    depends: [products, producer_outputs],
    suite: ['gpus', gpu in gpus_on_request ? 'on-request' : 'cuda'],
  )
endforeach
