sources = files(
  'debug_dir.c',
  'debug_file.c',
  'debug_image.c',
  'debug_sections.c',
  'debuginfod.c',
  'elf_file.c',
  'go_binary.c',
  'go_table.c',
)
uses = [base_dep, deps['libelf'], deps['libdw'], deps['libxxhash'], deps['libzstd']]
