sources = files(
  'access.c', 'block.c', 'change.c', 'codec.c', 'config.c', 'dictionary.c', 'doc.c', 'fixture.c', 'frame.c',
  'host.c', 'idset.c', 'jit_file.c', 'jit_table.c', 'keymap.c', 'memory_event.c', 'moments.c', 'perf_event.c',
  'perf_record.c', 'results.c', 'retention.c', 'segment.c', 'sharing.c', 'sides.c', 'space.c', 'stat.c', 'store.c',
  'symtab.c', 'text.c', 'units.c', 'verdict.c')
unit_tests = executable('unit-tests', sources, files('../../daemon/config.c'),
  include_directories: include_directories('../..'),
  dependencies: [compare_dep, results_dep, host_dep, track_dep, query_dep, wire_dep, deps['inih'],
    dependency('criterion', include_type: 'system')])
test('unit', unit_tests, timeout: 300)
