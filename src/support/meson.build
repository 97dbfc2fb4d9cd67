# spdlog's own library needs a shared libstdc++, which libcuda must not, so spdlog and fmt are used as headers.
spdlog_headers = dependency('spdlog', include_type: 'system').partial_dependency(includes: true)
xxhash_headers = dependency('libxxhash', include_type: 'system').partial_dependency(includes: true)

support_lib = static_library(
  'support',
  'device_services.cpp',
  'files.cpp',
  'format.cpp',
  'gpu_target.cpp',
  'hash.cpp',
  'log.cpp',
  'settings.cpp',
  cpp_args: '-DFMT_HEADER_ONLY',
  include_directories: src_include,
  dependencies: [spdlog_headers, xxhash_headers],
)
support_dep = declare_dependency(
  link_with: support_lib,
  include_directories: src_include,
  dependencies: [threads_dep, dl_dep],
)
