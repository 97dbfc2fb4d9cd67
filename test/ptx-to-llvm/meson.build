# The host's references run tens of millions of times.
instruction_references_lib = static_library(
  'instruction-references',
  '../../src/ptx-to-llvm/denormals.cpp',
  'check_cases.cpp',
  'host_floats.cpp',
  'instruction_case.cpp',
  'reference.cpp',
  'reference_convert.cpp',
  'reference_float.cpp',
  'reference_integer.cpp',
  'reference_video.cpp',
  'samples.cpp',
  cpp_pch: '../../src/pch/std.h',
  include_directories: test_include,
  override_options: ['optimization=1'],
  build_by_default: false,
  dependencies: [ptx_parser_dep, cuda_headers, catch_dep],
)

instruction_test = executable(
  'instruction_test',
  'harness.cpp',
  'image_forms_test.cpp',
  'image_model.cpp',
  'instruction_test.cpp',
  'ledger.cpp',
  'main.cpp',
  'matrix/batch.cpp',
  'matrix/layout_test.cpp',
  'matrix/memory_test.cpp',
  'matrix/mma_test.cpp',
  'matrix/reference.cpp',
  'memory_forms_test.cpp',
  'register_test.cpp',
  'selection_test.cpp',
  'sequence_test.cpp',
  'snippet.cpp',
  'state_test.cpp',
  'synchronisation_forms_test.cpp',
  cpp_pch: '../pch/catch.h',
  include_directories: test_include,
  link_with: instruction_references_lib,
  override_options: test_options,
  build_by_default: false,
  dependencies: [support_dep, ptx_example_dep, cuda_headers, catch_dep, dl_dep],
)
test('instructions', instruction_test, depends: products, suite: 'gpus', timeout: 2000, priority: 1)
test(
  'a sample of the instructions on the other families',
  instruction_test,
  args: '~[selection]~[refused]~[written]',
  env: {'CUVEE_TEST_GPUS': ','.join(other_families), 'CUVEE_TEST_SHARE': '8'},
  depends: products,
  timeout: 2000,
  priority: 1,
)
# Each of these is a shape that LLVM has got wrong on some GPU.
test(
  'the written sequences on the other families',
  instruction_test,
  args: '[written]',
  env: {'CUVEE_TEST_GPUS': ','.join(other_families)},
  depends: products,
  timeout: 2000,
)
foreach gpu : other_families + gpus_on_request
  test(
    f'instructions on @gpu@',
    instruction_test,
    env: {'CUVEE_TEST_GPUS': gpu},
    depends: products,
    suite: ['gpus', 'on-request'],
    timeout: 2000,
  )
endforeach
