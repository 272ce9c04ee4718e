sources = files(
  'convert.c',
  'deferred_chains.c',
  'import.c',
  'matcher.c',
  'perf_maps.c',
  'sched_tracepoints.c',
  'survey.c',
)
uses = [track_dep]
import_dep = declare_dependency(include_directories: lib_include, dependencies: uses,
  link_with: static_library('import', sources, include_directories: lib_include, dependencies: uses, c_args: strict))
