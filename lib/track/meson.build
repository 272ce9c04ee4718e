sources = files(
  'archive_job.c',
  'archiver.c',
  'binary.c',
  'examine.c',
  'file_version.c',
  'inversion_guard.c',
  'jit.c',
  'jit_pages.c',
  'kernel_code.c',
  'memory_sample.c',
  'peeker.c',
  'plan_cache.c',
  'procfs.c',
  'sample.c',
  'schedule.c',
  'space.c',
  'switches.c',
  'task.c',
)
uses = [store_dep, perf_dep, symbols_dep]
track_dep = declare_dependency(include_directories: lib_include, dependencies: uses,
  link_with: static_library('track', sources, include_directories: lib_include, dependencies: uses, c_args: strict))
