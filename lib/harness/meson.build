sources = files(
  'criterion.c',
  'csv.c',
  'go_harness.c',
  'jmh.c',
  'jmh_windows.c',
  'json_harnesses.c',
  'loop_position.c',
  'result_file.c',
  'score_builder.c',
  'streamed_windows.c',
  'timing.c',
)
uses = [base_dep]
