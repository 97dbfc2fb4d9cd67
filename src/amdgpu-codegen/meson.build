# lld has no pkg-config file. Its libraries lie with LLVM's.
llvm_library_dir = llvm_dep.get_variable(configtool: 'libdir')
amdgpu_codegen_needs = [
  support_dep,
  cpp.find_library('lldELF', dirs: llvm_library_dir),
  cpp.find_library('lldCommon', dirs: llvm_library_dir),
  llvm_headers,
  dependency('zlib'),
  dependency('libzstd'),
]

amdgpu_codegen_lib = static_library(
  'amdgpu_codegen',
  'advance_addresses.cpp',
  'align_shared_accesses.cpp',
  'assembler.cpp',
  'avoid_wrong_folds.cpp',
  'back_end.cpp',
  'bound_scheduling_regions.cpp',
  'carry_fold.cpp',
  'code_object.cpp',
  'codegen.cpp',
  'drop_repeated_flushes.cpp',
  'fatal_errors.cpp',
  'hide_sign_bytes.cpp',
  'index_local_arrays.cpp',
  'keep_spill_lanes.cpp',
  'limit_contraction.cpp',
  'link.cpp',
  'mix_precisions.cpp',
  'pad_traps.cpp',
  'pipeline.cpp',
  'repair_copies.cpp',
  'select_saturating_conversions.cpp',
  'share_warp_numbers.cpp',
  'sink_invariants.cpp',
  'sink_offsets.cpp',
  'split_addresses.cpp',
  'split_wide_rotates.cpp',
  'uniformity.cpp',
  cpp_pch: 'pch/llvm.h',
  dependencies: amdgpu_codegen_needs,
)
amdgpu_codegen_dep = declare_dependency(link_with: amdgpu_codegen_lib, dependencies: [amdgpu_codegen_needs, llvm_dep])
