catch_dep = [dependency('catch2-with-main', include_type: 'system'), dependency('catch2', include_type: 'system')]
test_include = include_directories('.')
# Test code is compiled far more often than it is run.
test_options = ['optimization=0']

# `./dev test` runs everything on the first two GPUs, and most of it on one GPU of each other family.
# `./dev test --suite gpus` runs the instructions and the CUDA programs on all of these.
main_gpus = ['gfx1030', 'gfx1100']
other_families = ['gfx906', 'gfx942', 'gfx1010', 'gfx1201']
gpus_on_request = ['gfx900', 'gfx908', 'gfx90a', 'gfx1035', 'gfx1151']
add_test_setup('default', is_default: true, exclude_suites: 'on-request')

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
subdir('docs')
subdir('cuda')
subdir('loader')
subdir('libnvidia-ml-impl')
subdir('apps')
subdir('fuzz')
