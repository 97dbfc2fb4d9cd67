nvrtc_dep = dependency('nvrtc-13.0', include_type: 'system')
nvrtc_headers = nvrtc_dep.partial_dependency(includes: true, compile_args: true)
nvrtc_sources = files('nvrtc.cpp')
rtc_exports = meson.current_source_dir() / 'exports.map'
