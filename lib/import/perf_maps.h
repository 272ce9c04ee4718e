/* Names the JIT code of a recording that was made on this host, from /tmp/perf-PID.map. */
#pragma once

#include "track/task.h"

struct perf_maps;

/* The recording's clock plus `wall_offset_ns` is the wall clock. */
struct perf_maps *perf_maps_new(int64_t wall_offset_ns, int64_t end_ns);
void perf_maps_free(struct perf_maps *maps);

/* Resolves an address to a frame whose module stands for that one function, and lives as long as `maps`. False if the
 * map has no function there, or several, since it does not say when each was there. */
bool perf_maps_find(void *maps, const struct task_info *task, uint64_t address, struct frame *ret_frame);
