# ROCr is opened at run time, so only its headers and its place are needed. It has no pkg-config file.
rocr_headers = cpp.find_library('hsa-runtime64', has_headers: 'hsa/hsa_ext_amd.h').partial_dependency(includes: true)
rocr_library = run_command(cpp.cmd_array(), '-print-file-name=libhsa-runtime64.so.1', check: true).stdout().strip()
isolate_rocr = files('isolate_rocr.py')

hsa_lib = static_library(
  'hsa',
  'address_range.cpp',
  'choice.cpp',
  'dma_buf.cpp',
  'executable.cpp',
  'memory.cpp',
  'queue.cpp',
  'rocr.cpp',
  'signal.cpp',
  'system.cpp',
  'virtual_memory.cpp',
  cpp_pch: '../pch/std.h',
  # Otherwise signal.h and memory.h would hide the C library's headers.
  implicit_include_directories: false,
  dependencies: [support_dep, rocr_headers],
)
hsa_dep = declare_dependency(link_with: hsa_lib, dependencies: [support_dep, rocr_headers])
