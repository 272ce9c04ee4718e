/* Shares a busy core's scheduler records among threads. Each reads a leg of the time, and a leg counts only if the one
 * before it ends as it assumed; else, as after damage, it is read again. So the totals are those of a single reading.
 */
#pragma once

#include "query/sched/sched_replay.h"

/* The bytes of a leg, if the scope's scheduler records are to keep all cores busy. */
uint64_t relay_leg_size(const struct scope *scope);

/* As timeline_walk for an observer that only wants spreads, in legs of about that size. */
GPtrArray *relay_walk(struct scope *scope, const struct shard *shard, uint64_t leg_size);
