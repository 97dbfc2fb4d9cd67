tools_include = include_directories('.')
subdir('cuvee/bench')

worker_llvm_dep = llvm_dep
if get_option('static_llvm')
  llvm_config = llvm_dep.get_variable(configtool: 'bindir') / 'llvm-config'
  llvm_link_args = run_command(
    llvm_config,
    ['--link-static', '--libfiles', 'amdgpu', 'dtlto', 'lto', 'option', 'passes'],
    check: true,
  ).stdout().split()
  # lld starts every back end that LLVM was built with, which would link them all.
  foreach target : run_command(llvm_config, '--targets-built', check: true).stdout().split()
    foreach part : target == 'AMDGPU' ? [] : ['TargetInfo', 'Target', 'TargetMC', 'AsmPrinter', 'AsmParser']
      llvm_link_args += f'-Wl,--defsym=LLVMInitialize@target@@part@=LLVMInitializeAMDGPU@part@'
    endforeach
  endforeach
  worker_llvm_dep = declare_dependency(dependencies: llvm_headers, link_args: llvm_link_args)
endif

mimalloc_dep = dependency('mimalloc', version: '>=3.2', include_type: 'system', required: get_option('mimalloc'))
worker_needs = [
  jit_dep,
  fatbin_dep,
  ptx_parser_dep,
  declare_dependency(link_with: [ptx_to_llvm_lib, amdgpu_codegen_lib], dependencies: amdgpu_codegen_needs),
  worker_llvm_dep,
  mimalloc_dep,
]
worker_sources = files(
  'cuvee-worker/compile.cpp',
  'cuvee-worker/describe.cpp',
  'cuvee-worker/survey.cpp',
  'cuvee-worker/detach.cpp',
  'cuvee-worker/dump.cpp',
  'cuvee-worker/grid_group.cpp',
  'cuvee-worker/link_ptx.cpp',
  'cuvee-worker/loaded_module.cpp',
  'cuvee-worker/main.cpp',
  'cuvee-worker/offline.cpp',
  'cuvee-worker/own_build.cpp',
  'cuvee-worker/replace.cpp',
)
if mimalloc_dep.found()
  worker_sources += files('cuvee-worker/allocator.cpp')
endif

# The files that include CLI11, which takes long to optimise, and runs once.
command_line_lib = static_library(
  'command_line',
  'cuvee/bench/options.cpp',
  'cuvee/cli11.cpp',
  'cuvee/command_line.cpp',
  'cuvee/completion.cpp',
  'cuvee/doctor/options.cpp',
  'cuvee/inspect_options.cpp',
  'cuvee/main.cpp',
  'cuvee/man_page.cpp',
  'cuvee/options.cpp',
  'cuvee/reference.cpp',
  link_with: bench_lib,
  cpp_pch: 'cuvee/pch/cli11.h',
  cpp_args: ['-DCLI11_COMPILE', '-DCUVEE_VERSION="@0@"'.format(meson.project_version())],
  include_directories: tools_include,
  dependencies: [jit_dep, dependency('CLI11', version: '>=2.6', include_type: 'system')],
  override_options: ['optimization=0'],
)
command_sources = files(
  'cuvee/cache.cpp',
  'cuvee/compile.cpp',
  'cuvee/run.cpp',
)

subdir('cuvee/doctor')
probe_sources = files('cuvee-probe/main.cpp')

driver_calls = custom_target(
  input: api_sources,
  output: 'driver_calls.inc',
  command: [generate_entry_points, '--calls=@OUTPUT@', '@INPUT@'],
)

# inspect and precompile, and what they share with other commands.
command_files_lib = static_library(
  'command_files',
  'cuvee/cuda_file.cpp',
  'cuvee/inspect/as_json.cpp',
  'cuvee/inspect/as_text.cpp',
  'cuvee/inspect/check_kernels.cpp',
  'cuvee/inspect/inspect.cpp',
  'cuvee/inspect/missing_calls.cpp',
  'cuvee/inspect/read_kernels.cpp',
  'cuvee/inspect/skim_forms.cpp',
  'cuvee/inspect/verdict.cpp',
  'cuvee/kernel_names.cpp',
  'cuvee/libraries.cpp',
  'cuvee/machine_gpus.cpp',
  'cuvee/nvidia_libraries.cpp',
  'cuvee/precompile.cpp',
  'cuvee/progress_bar.cpp',
  'cuvee/words.cpp',
  'cuvee/workers.cpp',
  '../src/libcuda-impl/core/transfer_ptx.cpp',
  driver_calls,
  cpp_pch: '../src/pch/std.h',
  include_directories: tools_include,
  dependencies: [jit_dep, fatbin_dep, hsa_dep, json_dep, ptx_parser_dep],
)

corpus_sources = files('corpus/main.cpp')
