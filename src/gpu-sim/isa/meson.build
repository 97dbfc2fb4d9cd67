# The simulator is loaded into programs that may bring their own LLVM, so it links the little it needs statically.
# A static dependency('llvm') would also ask for system libraries, such as libxml2, that the disassembler never calls.
llvm_disassembler_archives = run_command(
  llvm_dep.get_variable(configtool: 'bindir') / 'llvm-config',
  ['--link-static', '--libfiles', 'amdgpudisassembler', 'amdgpudesc', 'amdgpuinfo', 'mcdisassembler', 'debuginfodwarf'],
  check: true,
).stdout().split()
llvm_disassembler_dep = declare_dependency(
  dependencies: llvm_dep.partial_dependency(compile_args: true, includes: true),
  link_args: llvm_disassembler_archives,
)

# A loop over lanes that cannot be vectorised is still right, so that is no warning.
lane_args = ['-fopenmp-simd', '-fno-math-errno'] + cpp.get_supported_arguments('-Wno-pass-failed')
# The standard library's bounds checks would keep them all from it.
lane_args += '-U_GLIBCXX_ASSERTIONS'
if host_machine.cpu_family() == 'x86_64'
  lane_args += '-march=x86-64-v3'
endif

gpu_sim_waves_lib = static_library(
  'gpu_sim_waves',
  'address_cache.cpp',
  'code_cache.cpp',
  'decoder.cpp',
  'decoder_vector.cpp',
  'disassembler.cpp',
  'junk.cpp',
  'lane_addresses.cpp',
  'lanes.cpp',
  'launch.cpp',
  'opcode.cpp',
  'ops_atomic.cpp',
  'ops_compare.cpp',
  'ops_control.cpp',
  'ops_convert.cpp',
  'ops_division.cpp',
  'ops_float.cpp',
  'ops_integer.cpp',
  'ops_lane.cpp',
  'ops_matrix.cpp',
  'ops_memory.cpp',
  'ops_packed.cpp',
  'ops_scalar.cpp',
  'ops_scalar_float.cpp',
  'scoreboard.cpp',
  'statement.cpp',
  'vector_alu.cpp',
  'vector_memory.cpp',
  'wave.cpp',
  'workgroup.cpp',
  cpp_pch: '../../pch/std.h',
  cpp_args: lane_args,
  dependencies: [support_dep, llvm_disassembler_dep],
)

gpu_sim_isa_lib = static_library(
  'gpu_sim_isa',
  'interpreter.cpp',
  link_with: gpu_sim_waves_lib,
  dependencies: support_dep,
)
gpu_sim_isa_dep = declare_dependency(link_with: gpu_sim_isa_lib, dependencies: support_dep)
