ptx_parser_dep = declare_dependency(dependencies: support_dep)
