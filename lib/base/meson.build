sources = files(
  'clock.c',
  'doc.c',
  'doc_cbor.c',
  'error.c',
  'fd.c',
  'histogram.c',
  'idset.c',
  'offload.c',
  'running_stats.c',
  'sparse_histogram.c',
  'text.c',
  'typed_time.c',
  'u128_map.c',
  'units.c',
)
uses = [deps['glib-2.0'], deps['json-c'], deps['m'], deps['threads']]
