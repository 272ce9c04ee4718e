sources = files(
  'annotate.c', 'command.c', 'contention.c', 'events.c', 'explain.c', 'import.c', 'iteration.c', 'label.c', 'main.c',
  'recorder.c', 'render.c', 'run.c', 'runs.c', 'sched.c', 'stat.c', 'status.c', 'text.c', 'top.c', 'waits.c',
  'watch_window.c', 'watcher.c')
ringside = executable('ringside', sources, c_args: strict, install: true,
  dependencies: [import_dep, query_dep, perf_dep, wire_dep, deps['smartcols']])
