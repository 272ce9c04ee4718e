/* The table of sources. */
#pragma once

#include "daemon/collect/source.h"

extern const struct source_class tasks_source, overhead_source, sched_source, perf_switch_source, idle_pause_source,
    frequency_source, counters_source, kernel_text_source, samples_source, pebs_ibs_source, runtimes_source,
    disk_source;

/* Ends with NULL. */
extern const struct source_class *const source_classes[];
