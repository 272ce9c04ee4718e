#include "daemon/sources/sources.h"

/* In start order. The tasks source is first, so that it sees the others' BPF programs being loaded. Those that load
 * one precede samples, whose rings would fill meanwhile. Sources that read
 * `cpu->paused` follow the idle pause source. Counters follow samples, since cycles may be counted from samples. */
const struct source_class *const source_classes[] = {&tasks_source,
                                                     &sched_source,
                                                     &perf_switch_source,
                                                     &disk_source,
                                                     &idle_pause_source,
                                                     &frequency_source,
                                                     &kernel_text_source,
                                                     &samples_source,
                                                     &counters_source,
                                                     &pebs_ibs_source,
                                                     &runtimes_source,
                                                     &overhead_source,
                                                     NULL};
