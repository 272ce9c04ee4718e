sources = files(
  'cpu_tracks.c',
  'downsample.c',
  'embedded_sources.c',
  'packed_tables.c',
  'page.c',
  'report_data.c',
  'stacks.c',
)
scripts = files(
  'page/dom.js', 'page/format.js', 'page/recording.js', 'page/range.js', 'page/findings.js', 'page/cpu_tracks.js',
  'page/timeline.js', 'page/flame.js', 'page/profiles.js', 'page/source.js', 'page/lines.js', 'page/contention.js',
  'page/comparison.js', 'page/main.js')
foreach name, input : {'markup': 'page/page.html', 'styles': 'page/page.css', 'script': scripts}
  sources += custom_target(input: input, output: 'page-' + name + '.h', capture: true,
    command: ['sh', '-c', 'od -An -v -tu1 "$@" | sed -E "s/[0-9]+/&,/g"', 'sh', '@INPUT@'])
endforeach
uses = [query_dep]
