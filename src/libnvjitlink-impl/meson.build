nvjitlink_dep = dependency('nvjitlink-13.0', include_type: 'system')
nvjitlink_headers = nvjitlink_dep.partial_dependency(includes: true, compile_args: true)
nvjitlink_sources = files('link.cpp', 'nvjitlink.cpp')
