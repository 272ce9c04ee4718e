sources = files(
  'control.c', 'frame.c')
uses = [base_dep]
wire_dep = declare_dependency(include_directories: lib_include, dependencies: uses,
  link_with: static_library('wire', sources, include_directories: lib_include, dependencies: uses, c_args: strict))
