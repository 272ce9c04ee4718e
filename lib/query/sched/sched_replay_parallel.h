/* Splits a busy CPU's scheduler records into chunks, one for each thread. A chunk counts only if the previous one ends
 * in the state that it assumed. Otherwise, as after damage, it is read again, so the totals equal a serial replay's. */
#pragma once

#include "query/sched/sched_replay.h"

/* The chunk size in bytes that spreads the plan's scheduler records over all usable CPUs. */
uint64_t sched_replay_chunk_size(const struct query_plan *plan);

/* As sched_replay for an observer that only wants histograms, in chunks of about `chunk_size`. */
GPtrArray *sched_replay_parallel(struct query_plan *plan, const struct shard *shard, uint64_t chunk_size);
