loader_linked = shared_module(
  'loader-linked',
  'audit.cpp',
  'compilers.cpp',
  'own_files.cpp',
  'symbol_table.cpp',
  cpp_args: '-fno-exceptions',
  link_args: [guest_link_args, '-Wl,--no-undefined', '-Wl,-soname,libcuvee-loader.so'],
  include_directories: src_include,
  dependencies: dl_dep,
)

loader_32_source = files('audit_32.cpp')
