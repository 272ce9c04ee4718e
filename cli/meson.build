sources = files(
  'annotate.c', 'ci_files.c', 'command.c', 'compare.c', 'compare_report.c', 'contention.c', 'events.c', 'explain.c',
  'import.c', 'iteration.c', 'label.c', 'main.c', 'mark.c', 'markdown.c', 'output_file.c', 'recorder.c',
  'recording.c', 'render.c', 'run.c', 'runs.c', 'save.c', 'sched.c', 'stat.c', 'status.c', 'summary.c', 'text.c',
  'top.c', 'waits.c', 'watch_window.c', 'watcher.c', 'window.c')
ringside = executable('ringside', sources, c_args: strict, install: true,
  dependencies: [compare_dep, export_dep, results_dep, host_dep, import_dep, query_dep, perf_dep, wire_dep, deps['smartcols']])
