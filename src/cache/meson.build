cache_dep = declare_dependency(
  link_with: static_library('cache', 'file_lock.cpp', 'store.cpp', dependencies: support_dep),
  dependencies: support_dep,
)
