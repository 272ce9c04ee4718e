sources = files(
  'change.c',
  'comparison.c',
  'estimate.c',
  'matches.c',
  'measurements.c',
  'metric_pairs.c',
  'reading.c',
  'sides.c',
  'stable_name.c',
)
uses = [query_dep]
compare_dep = declare_dependency(include_directories: lib_include, dependencies: uses,
  link_with: static_library('compare', sources, include_directories: lib_include, dependencies: uses, c_args: strict))
