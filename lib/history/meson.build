sources = files(
  'compaction.c',
  'explain_rows.c',
  'line_rows.c',
  'period_compare.c',
  'rollup_builder.c',
  'rollup_names.c',
  'rollup_tiers.c',
  'run_files.c',
  'run_summary.c',
  'store_client.c',
)
uses = [compare_dep, export_dep, wire_dep, writer_dep]
