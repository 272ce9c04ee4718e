sources = files(
  'access_plan.c',
  'address_slice.c',
  'basic_block.c',
  'disassemble.c',
  'memory_access.c',
  'memory_operand.c',
)
uses = [elf_dep, deps['Zydis']]
