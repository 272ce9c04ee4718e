sources = files(
  'cycles_probe.c',
  'event.c',
  'hybrid_pmu.c',
  'memory_event.c',
  'record.c',
  'ring.c',
  'thread_counter.c',
  'unit_costs.c',
)
uses = [base_dep, portable ? deps['pfm'] : []]
