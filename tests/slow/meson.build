sources = files(
  'test_budget.c',
  'test_contention.c',
  'test_disk.c',
  'test_estimates.c',
  'test_faults.c',
  'test_overhead.c',
  'test_perfetto.c',
  'test_selftest.c',
)
executable('slow-tests', sources, dependencies: common_dep, override_options: test_options)
