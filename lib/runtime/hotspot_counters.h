/* HotSpot's performance counters, which jstat reads too: collections, safepoints, compilations and loaded classes. */
#pragma once

#include "runtime/runtime_class.h"

/* The offset of a counter's value in a copy of the counters' memory; 0 if there is no such counter. */
size_t hotspot_counter_find(struct span memory, const char *name);

struct hotspot_counters;

/* They are from `start` to `end` in the process. */
struct hotspot_counters *hotspot_counters_new(uint32_t pid, uint64_t start, uint64_t end);
void hotspot_counters_free(struct hotspot_counters *counters);

/* Appends the struct runtime_activity since the last reading, which is at first the JVM's start if that was recent. */
void hotspot_counters_update(struct hotspot_counters *counters, struct span memory, int64_t now_ns, GArray *activities);

/* Reads them, and then does that. */
void hotspot_counters_poll(struct hotspot_counters *counters, struct process_memory *memory, GArray *activities);
