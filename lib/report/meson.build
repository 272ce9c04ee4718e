sources = files(
  'cpu_tracks.c',
  'downsample.c',
  'embedded_sources.c',
  'name_pieces.c',
  'packed_tables.c',
  'page.c',
  'report_data.c',
  'report_parts.c',
  'stacks.c',
)

# The page has one script, so its modules are joined, each after those whose values it needs as it loads.
modules = []
foreach name : ['dom', 'format', 'names', 'view', 'recording', 'range', 'palette', 'cpu_tracks', 'timeline', 'stacks',
                'call_tree', 'flame_search', 'flame', 'profiles', 'source', 'functions', 'lines', 'quality', 'findings', 'waits',
                'contention', 'plot', 'trend', 'difference', 'comparison', 'main']
  modules += files('page' / name + '.js')
endforeach
script = custom_target(input: modules, output: 'page-script.js', capture: true,
  command: ['sed', '-E', '-e', '1i "use strict";', '-e', '/^import /{:more', '-e', '/;$/!{N;bmore', '-e', '};d;}',
            '-e', 's/^export //', '@INPUT@'])
foreach name, input : {'markup': 'page/page.html', 'styles': 'page/page.css', 'script': script}
  sources += custom_target(input: input, output: 'page-' + name + '.h', capture: true,
    command: ['sh', '-c', 'od -An -v -tu1 "$@" | sed -E "s/[0-9]+/&,/g"', 'sh', '@INPUT@'])
endforeach
uses = [anomalies_dep, query_dep, trend_dep]
