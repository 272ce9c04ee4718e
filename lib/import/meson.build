sources = files(
  'build_id_resolver.c',
  'convert.c',
  'deferred_chains.c',
  'import.c',
  'perf_data_header.c',
  'perf_data_order.c',
  'perf_data_records.c',
  'perf_maps.c',
  'prescan.c',
  'sched_tracepoints.c',
)
uses = [track_dep]
