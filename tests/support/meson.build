support_deps = [deps['glib-2.0'], deps['json-c']]
support = static_library('support', 'child.c', 'paths.c', 'query.c', 'servers.c',
  c_args: '-DBUILD_ROOT="@0@"'.format(meson.project_build_root()), dependencies: support_deps)
support_dep = declare_dependency(link_with: support, include_directories: '..', dependencies: support_deps)
