sources = files(
  'annotate.c', 'command.c', 'contention.c', 'events.c', 'explain.c', 'import.c', 'iteration.c', 'label.c', 'main.c',
  'mark.c', 'recorder.c', 'render.c', 'run.c', 'runs.c', 'sched.c', 'stat.c', 'status.c', 'summary.c', 'text.c',
  'top.c', 'waits.c', 'watch_window.c', 'watcher.c', 'window.c')
ringside = executable('ringside', sources, c_args: strict, install: true,
  dependencies: [host_dep, import_dep, query_dep, perf_dep, wire_dep, deps['smartcols']])
