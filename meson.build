project(
  'cuvee',
  'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.3',
  default_options: ['cpp_std=c++20', 'warning_level=2', 'optimization=2', 'debug=false', 'b_asneeded=true'],
)

cpp = meson.get_compiler('cpp')
fs = import('fs')
python = find_program('python3')

add_project_arguments(
  '-fvisibility=hidden',
  '-fvisibility-inlines-hidden',
  '-ffunction-sections',
  '-fdata-sections',
  # The simulator and the tests' host references must round every operation as it is written.
  '-ffp-contract=off',
  '-Wno-missing-field-initializers',
  language: 'cpp',
)
if cpp.get_id() == 'clang'
  # The first does a precompiled header's template work once. The second lets ccache store the header.
  add_project_arguments('-fpch-instantiate-templates', '-Xclang', '-fno-pch-timestamp', language: 'cpp')
endif
add_project_link_arguments('-Wl,--gc-sections', language: 'cpp')

threads_dep = dependency('threads')
dl_dep = dependency('dl')
llvm_dep = dependency('llvm', version: ['>=22', '<23'], method: 'config-tool', include_type: 'system')
llvm_headers = llvm_dep.partial_dependency(compile_args: true, includes: true)
json_dep = dependency('nlohmann_json', include_type: 'system')

# Whatever is loaded into a user's program brings its own C++ runtime and shows none of it.
guest_link_args = ['-static-libstdc++', '-static-libgcc', '-Wl,--exclude-libs,ALL', '-Wl,-z,nodelete']
# ThreadSanitizer must see the C++ runtime's guards of static variables.
if get_option('b_sanitize') == 'thread'
  guest_link_args = []
endif
private_dir = get_option('libdir') / 'cuvee'

subdir('src')
subdir('tools')

# What ships is linked here, so that it lies side by side in the build folder as it does in PREFIX/lib/cuvee.
# `products` is what a test needs built before it runs a program on cuvee.
products = []

# The simulated GPU.
gpu_sim = shared_library(
  'cuvee-sim',
  objects: gpu_sim_kfd_lib.extract_all_objects(recursive: false),
  link_args: [guest_link_args, '-Wl,--version-script=' + gpu_sim_exports],
  link_depends: gpu_sim_exports,
  dependencies: [support_dep, gpu_sim_isa_dep],
  install: true,
  install_dir: private_dir,
)
products += gpu_sim

# The compile worker. It starts without LD_LIBRARY_PATH, and finds the LLVM it uses by a function's address.
cuvee_worker = executable(
  'cuvee-worker',
  worker_sources,
  include_directories: tools_include,
  dependencies: worker_needs,
  # Relocating LLVM's tables, and binding them to a shared C++ runtime, would take time and memory at each start.
  pie: not get_option('static_llvm'),
  link_args: get_option('static_llvm') ? ['-static-libstdc++', '-static-libgcc'] : [],
  install: true,
  install_dir: private_dir,
  install_rpath: llvm_library_dir,
)
products += cuvee_worker

# The driver. Some compilers record their own library folder in all that they link, which would make dlopen find the
# build's ROCr, and its libstdc++, before the machine's.
patchelf = find_program('patchelf')
nm = find_program('llvm-nm', 'nm')
libcuda = custom_target(
  input: libcuda_linked,
  output: 'libcuda.so.1',
  command: [patchelf, '--remove-rpath', '--output', '@OUTPUT@', '@INPUT@'],
  install: true,
  install_dir: private_dir,
)
libcuda_link = custom_target(
  output: 'libcuda.so',
  command: ['ln', '-sf', 'libcuda.so.1', '@OUTPUT@'],
  depends: libcuda,
  build_by_default: true,
)
install_symlink('libcuda.so', pointing_to: 'libcuda.so.1', install_dir: private_dir)

# The layer that gives programs PTX when they ask NVRTC or nvJitLink for a cubin.
rtc_linked = shared_module(
  'rtc-linked',
  nvrtc_sources,
  nvjitlink_sources,
  cpp_pch: 'src/pch/std.h',
  link_args: [guest_link_args, '-Wl,--no-undefined', '-Wl,-soname,libcuvee-rtc.so', '-Wl,--version-script=' + rtc_exports],
  link_depends: rtc_exports,
  dependencies: [jit_dep, nvrtc_headers, nvjitlink_headers],
)

renamed = {}
foreach name, linked : {
  'libcuvee-cublas.so': cublas_linked,
  'libcuvee-rtc.so': rtc_linked,
  'libcuvee-loader-x86_64.so': loader_linked,
  'libnvidia-ml.so.1': nvml_linked,
  'cuvee-nvml-probe': nvml_probe_linked,
}
  product = custom_target(
    input: linked,
    output: name,
    command: [patchelf, '--remove-rpath', '--output', '@OUTPUT@', '@INPUT@'],
    install: true,
    install_dir: private_dir,
  )
  products += product
  renamed += {name: product}
endforeach

# `cuvee run` names the loader's hook with ${PLATFORM}, which each process's dynamic linker fills in.
foreach name, target : {
  'libnvidia-ml.so': 'libnvidia-ml.so.1',
  'libcuvee-loader-haswell.so': 'libcuvee-loader-x86_64.so',
  'libcuvee-loader-xeon_phi.so': 'libcuvee-loader-x86_64.so',
}
  products += custom_target(
    output: name,
    command: ['ln', '-sf', target, '@OUTPUT@'],
    depends: renamed[target],
    build_by_default: true,
  )
  install_symlink(name, pointing_to: target, install_dir: private_dir)
endforeach
products += custom_target(
  input: loader_32_source,
  output: 'libcuvee-loader-i686.so',
  command: [cpp.cmd_array(), '-m32', '-shared', '-fPIC', '-nostdlib', '-fuse-ld=lld', '@INPUT@', '-o', '@OUTPUT@'],
  install: true,
  install_dir: private_dir,
)

# The ROCr for machines that have none.
private_rocr = custom_target(
  input: rocr_library,
  output: ['libcuvee-rocr.so', 'libcuvee-rocr-cxx.so'],
  command: [python, isolate_rocr, '--nm', nm, '--patchelf', patchelf, '@INPUT@', '@OUTPUT@', '--', cpp.cmd_array()],
  install: get_option('rocr_copy'),
  install_dir: private_dir,
)
products += [libcuda, libcuda_link, private_rocr]

# For a CUDA program of our own that is installed.
cuda_program = {
  'link_args': [libcuda_linked.full_path(), '-static-libstdc++', '-static-libgcc'],
  'link_depends': libcuda_linked,
}

# The command. Its own C++ runtime makes it start faster, and whatever LD_LIBRARY_PATH holds for the program.
cuvee = executable(
  'cuvee',
  command_sources,
  include_directories: tools_include,
  link_with: [command_line_lib, command_files_lib, doctor_lib],
  link_args: ['-static-libstdc++', '-static-libgcc'],
  dependencies: [jit_dep, fatbin_dep],
  install: true,
)
products += cuvee

# Its man page and completions, which it writes itself.
references = []
foreach kind, file : {
  'man': get_option('mandir') / 'man1/cuvee.1',
  'bash': get_option('datadir') / 'bash-completion/completions/cuvee.bash',
  'zsh': get_option('datadir') / 'zsh/site-functions/_cuvee',
  'fish': get_option('datadir') / 'fish/vendor_completions.d/cuvee.fish',
}
  references += custom_target(
    output: fs.name(file),
    command: [cuvee, 'reference', kind],
    capture: true,
    install: true,
    install_dir: fs.parent(file),
  )
endforeach
products += references

# For ./dev corpus. It lies beside the worker that it starts.
cuvee_corpus = executable(
  'cuvee-corpus',
  corpus_sources,
  dependencies: [jit_dep, fatbin_dep, amdgpu_codegen_dep, gpu_sim_isa_dep, json_dep],
  override_options: ['optimization=0'],
  build_by_default: false,
)

# What `cuvee doctor` runs on cuvee, to see it as a program does.
products += executable(
  'cuvee-probe',
  probe_sources,
  kwargs: cuda_program,
  dependencies: [cuda_headers, rocr_headers, dl_dep],
  install: true,
  install_dir: private_dir,
)

install_data('LICENSE', 'README.md', install_dir: get_option('datadir') / 'doc/cuvee')
install_subdir('docs', install_dir: get_option('datadir') / 'doc/cuvee')

subdir('examples')
alias_target('products', products)

# What only the tests need.
with_tests = find_program('nvcc', required: get_option('tests')).found()
foreach name : ['catch2', 'cudart-13.0', 'curand-13.0']
  with_tests = with_tests and dependency(name, required: get_option('tests')).found()
endforeach
if with_tests
  subdir('test')
  subdir('bench')
  subdir('selftest')
  # These need what the last three build.
  subdir('test/bench')
  subdir('test/doctor')
  subdir('test/package')
endif
