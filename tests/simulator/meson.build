uses = [track_dep, support_dep, declare_dependency(include_directories: include_directories('..', '../..', '../../bpf'))]
simulator_dep = declare_dependency(dependencies: uses,
  link_with: static_library('simulator', 'engine.c', 'model.c', 'program.c', 'replay.c', 'sample_pool.c', 'script.c', 'simulator.c',
    dependencies: uses, objects: ringsided.extract_objects('collect/stream.c', 'sources/interrupt_names.c', 'sources/sched_sort.c',
      'sources/sched_stream.c')))
executable('simulate', 'main.c', dependencies: simulator_dep)
