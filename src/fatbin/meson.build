# libcuda links the container reader and writer alone, which need no other library.
fatbin_container_dep = declare_dependency(
  link_with: static_library(
    'fatbin_container',
    'container.cpp',
    'elf_sections.cpp',
    'host_object.cpp',
    'writer.cpp',
    dependencies: support_dep,
  ),
  dependencies: support_dep,
)

fatbin_needs = [fatbin_container_dep, dependency('libzstd'), dependency('liblz4'), dependency('libelf')]
fatbin_dep = declare_dependency(
  link_with: static_library('fatbin', 'elf_file.cpp', 'search.cpp', 'unpack.cpp', dependencies: fatbin_needs),
  dependencies: fatbin_needs,
)
