sources = files(
  'condition_changes.c',
  'function_changes.c',
  'history.c',
  'level_fit.c',
  'newest_run.c',
  'partition.c',
  'renamed_functions.c',
  'run_spread.c',
  'series.c',
  'trend.c',
  'trend_gate.c',
)
uses = [compare_dep]
