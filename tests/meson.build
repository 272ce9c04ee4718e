criterion = dependency('criterion', include_type: 'system')

# Tests that mostly wait for other programs gain nothing from the optimiser, which doubles their time to compile.
test_options = ['optimization=0']

subdir('workloads')
subdir('programs')
subdir('support')
subdir('simulator')
subdir('fuzz')
subdir('unit')
subdir('common')
subdir('query')
subdir('live')
subdir('tools')
subdir('slow')
subdir('bench')
