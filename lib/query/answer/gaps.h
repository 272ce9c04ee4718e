/* Times for which a ring has no data, or not all of it. */
#pragma once

#include "format/record.h"
#include "query/answer/answer.h"

struct gap {
    int64_t start_ns, end_ns;
    const char *reason;
    uint32_t cpu;
    enum ring_kind ring;
    uint64_t lost;
};

/* Whether the kernel paused a sampler, which it does for a tick at most. */
bool gap_is_throttle(const struct gap *gap);

/* Whether forks, mappings or names were lost. The ring's own records are all there, but may have wrong names. */
bool gap_is_of_task_events(const struct gap *gap);

/* Whether scheduler events cost too much, so that each thread's totals stand in for them. */
bool gap_has_totals(const struct gap *gap);

/* Adds gaps to an answer's quality. A gap that several CPUs share is one row. Reorders `gaps`. */
void gaps_report(GArray *gaps, int64_t window_start_ns, json_object *quality);

/* The total length of a CPU's gaps that have one of `reasons` (NULL for any). Overlaps count twice. */
int64_t gaps_length_ns(const GArray *gaps, uint32_t cpu, const char *const *reasons);
