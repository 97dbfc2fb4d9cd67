loader_linked = shared_module(
  'loader-linked',
  'audit.cpp',
  'late_start.cpp',
  'layers.cpp',
  'own_files.cpp',
  'symbol_table.cpp',
  # An assertion would bring in the C++ runtime, and its start-up.
  cpp_args: ['-fno-exceptions', '-U_GLIBCXX_ASSERTIONS'],
  link_args: [guest_link_args, '-Wl,--no-undefined', '-Wl,-soname,libcuvee-loader.so'],
  include_directories: src_include,
  dependencies: dl_dep,
)

loader_32_source = files('audit_32.cpp')
