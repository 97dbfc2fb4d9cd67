executable(
  'host_cost',
  'main.cpp',
  include_directories: include_directories('../../src'),
  # Each runtime then loads the C++ library that it needs.
  link_args: ['-static-libstdc++', '-static-libgcc'],
  build_by_default: false,
  dependencies: dl_dep,
)
