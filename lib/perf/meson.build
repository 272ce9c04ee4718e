sources = files(
  'core_kinds.c',
  'cycles_probe.c',
  'data_file.c',
  'data_replay.c',
  'data_stream.c',
  'event.c',
  'memory_event.c',
  'record.c',
  'ring.c',
  'thread_counter.c',
)
uses = [base_dep, deps['libzstd'], portable ? deps['pfm'] : []]
perf_dep = declare_dependency(include_directories: lib_include, dependencies: uses,
  link_with: static_library('perf', sources, include_directories: lib_include, dependencies: uses, c_args: strict))
