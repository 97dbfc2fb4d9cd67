executable(
  'lookups',
  'lookups.cpp',
  link_args: driver_api_link_args,
  build_by_default: false,
  dependencies: cuda_headers,
)

subdir('kernels')
subdir('host')
