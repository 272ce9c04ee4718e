sources = files(
  'control.c',
  'frame.c',
  'marks_shm.c',
  'remote_protocol.c',
)
uses = [base_dep, deps['libzstd'], declare_dependency(include_directories: public_include)]
