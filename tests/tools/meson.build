sources = files(
  'test_cluster.c',
  'test_debuginfod.c',
  'test_dev.c',
  'test_go.c',
  'test_harnesses.c',
  'test_languages.c',
  'test_linkers.c',
  'test_live_view.c',
  'test_packaging.c',
  'test_perf.c',
  'test_progress.c',
  'test_prometheus.c',
  'test_remote.c',
  'test_runtimes.c',
  'test_split_dwarf.c',
  'test_tutorial.c',
)
executable('tools-tests', sources, dependencies: common_dep, override_options: test_options)
