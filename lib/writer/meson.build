sources = files(
  'disk_usage.c',
  'import_receiver.c',
  'long_term_eviction.c',
  'object_writer.c',
  'pending_deletes.c',
  'retention.c',
  'run_writer.c',
  'segment_writer.c',
  'upkeep.c',
  'write_queue.c',
  'writer.c',
)
uses = [store_dep]
