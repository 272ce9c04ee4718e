/* Shares a busy core's scheduler records among threads. Each reads a chunk of the time, and a chunk counts only if the
 * one before it ends as it assumed; else, as after damage, it is read again. So the totals are those of a single
 * reading.
 */
#pragma once

#include "query/sched/sched_replay.h"

/* The bytes of a chunk, if the plan's scheduler records are to keep all cores busy. */
uint64_t sched_replay_chunk_size(const struct query_plan *plan);

/* As sched_replay for an observer that only wants spreads, in chunks of about that size. */
GPtrArray *sched_replay_parallel(struct query_plan *plan, const struct shard *shard, uint64_t chunk_size);
