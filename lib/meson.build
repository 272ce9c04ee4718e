# In the order in which they may use each other.
lib_include = include_directories('.')
subdir('base')
subdir('store')
subdir('perf')
subdir('symbols')
subdir('wire')
subdir('track')
subdir('query')
