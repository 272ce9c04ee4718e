fuzzers = [executable('unpack', 'unpack.c', dependencies: store_dep)]
fuzz_targets = {
  'block': [],
  'config': files('../../daemon/common/config.c'),
  'dwarf': [],
  'hosts': files('../../cli/remote/hosts.c'),
  'import': [],
  'jit': [],
  'perf_data': [],
  'results': [],
  'rollups': [],
  'runtime': files('mock_process.c'),
  'saved': files('stores.c'),
  'selection': [],
  'store': files('stores.c'),
  'unwind': [],
  'wire': [],
}
fuzz_uses = [export_dep, history_dep, anomalies_dep, import_dep, harness_dep, query_dep, perf_dep, runtime_dep, wire_dep, support_dep,
  deps['inih']]
foreach name, more : fuzz_targets
  fuzzers += executable(name, name + '.c', more, get_option('fuzz') ? [] : 'replay.c', include_directories: '../..',
    dependencies: fuzz_uses, link_args: get_option('fuzz') ? '-fsanitize=fuzzer' : [])
endforeach
alias_target('fuzzers', fuzzers)

# The unit tests replay the folder "inputs", through these targets under names of their own.
replayed = []
foreach name : ['block', 'config', 'hosts', 'import', 'jit', 'results', 'rollups', 'runtime', 'selection', 'wire']
  replayed += static_library('replay-' + name, name + '.c', fuzz_targets[name], include_directories: '../..',
    c_args: '-DLLVMFuzzerTestOneInput=fuzz_' + name, dependencies: fuzz_uses)
endforeach
fuzz_replay_dep = declare_dependency(link_with: replayed, dependencies: fuzz_uses,
  compile_args: '-DFUZZ_INPUTS="@0@"'.format(meson.current_source_dir() / 'inputs'))
