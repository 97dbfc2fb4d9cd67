# spdlog's own library needs a shared libstdc++, which libcuda must not, so spdlog and fmt are used as headers.
spdlog_headers = dependency('spdlog', include_type: 'system').partial_dependency(includes: true)
xxhash_headers = dependency('libxxhash', include_type: 'system').partial_dependency(includes: true)

private_dir_from_bin = fs.relative_to(get_option('prefix') / private_dir, get_option('prefix') / get_option('bindir'))

support_lib = static_library(
  'support',
  'device_services.cpp',
  'demangle.cpp',
  'descriptor.cpp',
  'files.cpp',
  'format.cpp',
  'gpu_target.cpp',
  'hash.cpp',
  'installation.cpp',
  'launch_log.cpp',
  'log.cpp',
  'nearest.cpp',
  'process.cpp',
  'settings.cpp',
  'temporary_folder.cpp',
  'text.cpp',
  'variables.cpp',
  'variant_name.cpp',
  cpp_args: ['-DFMT_HEADER_ONLY', f'-DCUVEE_PRIVATE_DIR_FROM_BIN="@private_dir_from_bin@"'],
  include_directories: src_include,
  dependencies: [spdlog_headers, xxhash_headers],
)
support_dep = declare_dependency(
  link_with: support_lib,
  include_directories: src_include,
  dependencies: [threads_dep, dl_dep],
)
