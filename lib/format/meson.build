sources = files(
  'block.c',
  'decoder.c',
  'dictionary.c',
  'dictionary_entry.c',
  'dictionary_writer.c',
  'encoder.c',
  'entry_table.c',
  'record.c',
)
uses = [base_dep, deps['libzstd'], deps['libxxhash']]
