nvml_stub_dep = dependency('nvidia-ml-13.0', 'nvidia-ml-13.1', include_type: 'system')
nvml_headers = nvml_stub_dep.partial_dependency(includes: true, compile_args: true)

nvml_stand_ins = custom_target(
  input: nvml_stub_dep.get_variable('includedir') / 'nvml.h',
  output: 'stand_ins.cpp',
  command: [python, files('generate_stand_ins.py'), '@INPUT@', '@OUTPUT@'],
)

nvml_driver_lib = static_library('nvml-driver', 'driver.cpp', dependencies: [support_dep, cuda_headers])
nvml_exports = meson.current_source_dir() / 'exports.map'

nvml_linked = shared_module(
  'nvidia-ml-linked',
  'device.cpp',
  'probe.cpp',
  'session.cpp',
  'system.cpp',
  nvml_stand_ins,
  # An implementation whose parameters differ from nvml.h's would otherwise be a new overload.
  cpp_args: '-Wmissing-declarations',
  link_with: nvml_driver_lib,
  link_args: [
    guest_link_args,
    '-Wl,-soname,libnvidia-ml.so.1',
    '-Wl,-Bsymbolic',
    '-Wl,--no-undefined',
    '-Wl,--version-script=' + nvml_exports,
  ],
  link_depends: nvml_exports,
  dependencies: [support_dep, cuda_headers, nvml_headers],
)

nvml_probe_linked = executable(
  'nvml-probe-linked',
  'probe_main.cpp',
  link_with: nvml_driver_lib,
  link_args: ['-static-libstdc++', '-static-libgcc'],
  dependencies: support_dep,
)
