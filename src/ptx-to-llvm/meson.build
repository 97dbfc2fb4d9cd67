# The bitcode must come from a clang that is no newer than the LLVM that reads it.
device_clang = find_program('clang++-22', 'clang++', version: ['>=22', '<23'])
device_bitcode = custom_target(
  input: 'device/library.cpp',
  output: 'device_library.bc',
  depfile: 'device_library.d',
  command: [
    device_clang,
    ['--no-default-config', '--target=amdgcn-amd-amdhsa', '-nogpulib', '-mcode-object-version=5'],
    ['-std=c++20', '-Os', '-ffreestanding', '-fno-exceptions', '-fno-strict-aliasing', '-fconvergent-functions'],
    ['-Wall', '-Wextra', '-Wno-missing-field-initializers'] + (get_option('werror') ? ['-Werror'] : []),
    ['-I', meson.project_source_root() / 'src', '-MD', '-MF', '@DEPFILE@', '-emit-llvm', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  ],
)
device_library_inc = custom_target(
  input: device_bitcode,
  output: 'device_library.inc',
  command: [python, files('../../tools/dev/embed.py'), '@INPUT@', '@OUTPUT@'],
)

ptx_to_llvm_lib = static_library(
  'ptx-to-llvm',
  device_library_inc,
  'assume_global.cpp',
  'call_graph.cpp',
  'denormals.cpp',
  'device_library.cpp',
  'divergence.cpp',
  'expand_meetings.cpp',
  'frame.cpp',
  'inline_calls.cpp',
  'interleave_lanes.cpp',
  'lock_step_hazards.cpp',
  'lower_async.cpp',
  'lower_atomic.cpp',
  'lower_barrier.cpp',
  'lower_call.cpp',
  'lower_control.cpp',
  'lower_memory.cpp',
  'lower_move.cpp',
  'lower_warp.cpp',
  'lowering.cpp',
  'meeting.cpp',
  'memory_model.cpp',
  'recover_pointers.cpp',
  'special_registers.cpp',
  'translate.cpp',
  'types.cpp',
  'unit.cpp',
  'warp.cpp',
  cpp_pch: 'pch/llvm.h',
  dependencies: [support_dep, ptx_parser_dep, llvm_dep],
)
ptx_to_llvm_dep = declare_dependency(link_with: ptx_to_llvm_lib, dependencies: [support_dep, ptx_parser_dep, llvm_dep])
