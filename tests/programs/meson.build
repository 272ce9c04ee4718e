# The tests compile these, each in its own ways. They are listed here so that the linter knows their flags.
foreach name : ['hanging_mount', 'hot', 'jit', 'lines', 'lives', 'secret', 'shapes', 'stalls', 'unusual', 'wanderer']
  executable(name, name + '.c', dependencies: deps['threads'], build_by_default: false)
endforeach
foreach name : ['blocker', 'marked', 'maze']
  executable(name, name + '.c', include_directories: public_include, dependencies: deps['threads'],
    build_by_default: false)
endforeach
foreach name : ['bad_disk', 'files_ahead', 'narrow']
  shared_module(name, name + '.c', build_by_default: false)
endforeach
