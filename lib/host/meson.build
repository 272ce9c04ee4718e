sources = files(
  'noise.c',
  'state.c',
  'status_row.c',
)
uses = [base_dep]
