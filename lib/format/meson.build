sources = files(
  'block.c',
  'decoder.c',
  'dictionary.c',
  'dictionary_entry.c',
  'encoder.c',
  'record.c',
)
uses = [base_dep, deps['libzstd'], deps['libxxhash']]
