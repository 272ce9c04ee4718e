sources = files(
  'duplicate_names.c',
  'elf_symbols.c',
  'jit_file.c',
  'jit_table.c',
  'kallsyms.c',
  'place_writer.c',
  'symtab.c',
)
uses = [elf_dep, deps['iberty'], deps['liblzma']]
