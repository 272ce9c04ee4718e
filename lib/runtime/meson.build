sources = files(
  'hotspot.c',
  'hotspot_code.c',
  'hotspot_counters.c',
  'hotspot_layout.c',
  'hotspot_method.c',
  'hotspot_object.c',
  'hotspot_unwind.c',
  'process_memory.c',
  'python.c',
  'runtime.c',
)
uses = [format_dep, symbols_dep, declare_dependency(include_directories: root_include)]
