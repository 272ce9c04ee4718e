sources = files(
  'browser.c',
  'corrupt.c',
  'craft_files.c',
  'fixture.c',
  'nightly.c',
  'old_answers.c',
  'programs.c',
  'saved.c',
  'service.c',
  'sharing.c',
  'simulated.c',
  'ssh_fixture.c',
  'stress.c',
  'terminal.c',
)
uses = [simulator_dep, support_dep, wire_dep, criterion, declare_dependency(compile_args: [
  '-DPUBLIC_FILES="@0@"'.format(meson.project_source_root() / '../shared'),
  '-DPROGRAM_SOURCES="@0@"'.format(meson.project_source_root() / 'tests/programs')])]
common_dep = declare_dependency(dependencies: uses,
  link_whole: static_library('common', sources, dependencies: uses, override_options: test_options))
