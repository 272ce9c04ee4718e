sources = files(
  'checks.c',
  'clock.c',
  'doc.c',
  'doc_cbor.c',
  'error.c',
  'fd.c',
  'histogram.c',
  'idset.c',
  'keymap.c',
  'series.c',
  'tally.c',
  'text.c',
  'typed_time.c',
  'units.c',
)
uses = [deps['glib-2.0'], deps['json-c'], deps['m'], deps['threads']]
base_dep = declare_dependency(include_directories: lib_include, dependencies: uses,
  link_with: static_library('base', sources, include_directories: lib_include, dependencies: uses, c_args: strict))
