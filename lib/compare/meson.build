sources = files(
  'comparison.c',
  'load_functions.c',
  'load_measurements.c',
  'measurements.c',
  'metric_delta.c',
  'metric_matches.c',
  'metric_pairs.c',
  'run_pair.c',
  'stable_name.c',
  'trimmed_ttest.c',
)
uses = [query_dep]
