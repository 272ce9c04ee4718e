lib_include = include_directories('.')

# Each folder sets `sources` and `uses`, and becomes NAME_dep. A folder may use only earlier ones.
foreach folder : ['base', 'host', 'wire', 'harness', 'format', 'store', 'writer', 'rollup', 'perf', 'elf', 'symbols',
                  'dwarf', 'unwind', 'x86', 'runtime', 'track', 'import', 'query', 'compare', 'trend', 'anomalies',
                  'report', 'export', 'history']
  subdir(folder)
  set_variable(folder + '_dep', declare_dependency(include_directories: lib_include, dependencies: uses,
    link_with: static_library(folder, sources, include_directories: lib_include, dependencies: uses, c_args: strict)))
endforeach
