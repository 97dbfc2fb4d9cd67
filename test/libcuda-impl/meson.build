test(
  'libcuda-impl',
  executable(
    'libcuda_impl_test',
    'core_test.cpp',
    'handshake_test.cpp',
    cpp_pch: '../pch/catch.h',
    override_options: test_options,
    build_by_default: false,
    dependencies: [libcuda_impl_dep, catch_dep],
  ),
)

askers = []
foreach name, flags : {'other': [], 'cufft': [], 'cusolver-0123abcd': [], 'linked': '-DWITH_STATIC_CUBLAS'}
  askers += shared_module(name, 'asker.cpp', cpp_args: flags, build_by_default: false)
endforeach
test('claimed capability', python, args: [files('claimed_capability_test.py'), libcuda, askers], depends: products)

test('trace', python, args: files('trace_test.py'), env: {'LIBCUDA': libcuda.full_path()}, depends: products)
