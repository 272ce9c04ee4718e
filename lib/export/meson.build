sources = files(
  'benchmark_json.c',
  'flame_stacks.c',
  'folded.c',
  'formats.c',
  'html.c',
  'perfetto.c',
  'perfetto_samples.c',
  'perfetto_sched.c',
  'perfsuite.c',
  'pprof.c',
  'profile_reader.c',
  'prometheus.c',
  'save.c',
  'segment_filter.c',
  'svg.c',
  'xml.c',
)
# What protoc-c generates does not compile under the strict warnings.
messages = []
message_headers = []
foreach name : ['perfetto', 'pprof']
  generated = custom_target(name + '-messages', input: name + '.proto', output: [name + '.pb-c.c', name + '.pb-c.h'],
    command: [find_program('protoc-c', native: true), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'])
  messages += generated
  message_headers += generated[1]
endforeach
sources += message_headers
uses = [query_dep, report_dep]
uses += declare_dependency(dependencies: [deps['libprotobuf-c'], deps['zlib']],
  link_with: static_library('messages', messages, dependencies: deps['libprotobuf-c']))
