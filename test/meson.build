catch_dep = [dependency('catch2-with-main', include_type: 'system'), dependency('catch2', include_type: 'system')]
test_include = include_directories('.')
# Test code is compiled far more often than it is run.
test_options = ['optimization=0']

subdir('support')
subdir('fatbin')
subdir('ptx-parser')
subdir('ptx-to-llvm')
subdir('ptx-to-llvm/passes')
subdir('amdgpu-codegen')
subdir('cache')
subdir('jit')
subdir('gpu-sim')
subdir('hsa')
subdir('libcuda-impl')
subdir('tools')
subdir('cuda')
subdir('loader')
subdir('libnvidia-ml-impl')
subdir('apps')
