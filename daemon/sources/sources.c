#include "daemon/sources/sources.h"

/* In the order of starting. Tasks come first, so that they see the BPF programs of the others being loaded. Those that
 * heed a doze come after its source, and the counters after the samples, which may stand in for one. */
const struct source_class *const source_classes[] = {
    &tasks_source,     &binaries_source, &sched_source,    &switches_source, &idle_pause_source,
    &frequency_source, &samples_source,  &counters_source, &memory_source,   NULL};
