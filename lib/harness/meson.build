sources = files(
  'criterion.c',
  'csv.c',
  'go_harness.c',
  'jmh.c',
  'json_harnesses.c',
  'result_file.c',
  'score_builder.c',
)
uses = [base_dep]
