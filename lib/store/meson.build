sources = files(
  'bundle.c',
  'bundle_writer.c',
  'clock_eras.c',
  'object.c',
  'rollup_files.c',
  'run.c',
  'run_index.c',
  'segment.c',
  'store.c',
  'syncer.c',
  'task_cache.c',
  'verify.c',
)
uses = [format_dep]
