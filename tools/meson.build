tools_include = include_directories('.')

worker_needs = [jit_dep, fatbin_dep, ptx_parser_dep, ptx_to_llvm_dep, amdgpu_codegen_dep]
worker_sources = files(
  'cuvee-worker/compile.cpp',
  'cuvee-worker/describe.cpp',
  'cuvee-worker/survey.cpp',
  'cuvee-worker/detach.cpp',
  'cuvee-worker/grid_group.cpp',
  'cuvee-worker/link_ptx.cpp',
  'cuvee-worker/loaded_module.cpp',
  'cuvee-worker/main.cpp',
  'cuvee-worker/offline.cpp',
)

# CLI11 takes long to optimise, and runs once.
command_line_lib = static_library(
  'command_line',
  'cuvee/main.cpp',
  cpp_args: '-DCUVEE_VERSION="@0@"'.format(meson.project_version()),
  include_directories: tools_include,
  dependencies: [jit_dep, dependency('CLI11', include_type: 'system')],
  override_options: ['optimization=0'],
)
command_sources = files('cuvee/cache.cpp', 'cuvee/compile.cpp', 'cuvee/run.cpp')

corpus_sources = files('corpus/main.cpp')
