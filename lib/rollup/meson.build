sources = files(
  'latency_rows.c',
  'rollup.c',
  'rollup_codec.c',
  'rollup_reduce.c',
  'schema.c',
  'stack_sample.c',
)
uses = [store_dep]
