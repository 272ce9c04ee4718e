sources = files(
  'criterion.c',
  'csv.c',
  'go_harness.c',
  'jmh.c',
  'json_harnesses.c',
  'results.c',
  'score_sheet.c',
)
uses = [base_dep]
results_dep = declare_dependency(include_directories: lib_include, dependencies: uses,
  link_with: static_library('results', sources, include_directories: lib_include, dependencies: uses, c_args: strict))
