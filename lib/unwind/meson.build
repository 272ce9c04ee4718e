sources = files(
  'cfi.c',
  'debug_frame.c',
  'dwarf_expr.c',
  'frame_inference.c',
  'return_address.c',
  'unwind.c',
)
uses = [elf_dep, deps['Zydis']]
