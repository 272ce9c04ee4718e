sources = files(
  'dwarf_lines.c',
  'dwarf_member.c',
  'dwarf_variables.c',
  'split_dwarf.c',
  'split_files.c',
  'split_unit.c',
  'unit_root.c',
)
uses = [symbols_dep]
