/* Turns perf's switch records into the scheduler's events. They tell of no wake-ups, so a thread that blocked stays
 * blocked until it runs. Where they name no CPU, each running thread is put on a free one. */
#pragma once

#include "track/sched_tracker.h"

struct switches;

/* `cores` are sorted by CPU, and have their scheduler and summary rings. */
struct switches *switches_new(struct task_table *tasks, struct core *cores, unsigned core_count, int64_t start_ns);
void switches_free(struct switches *switches);

/* Applies a switch, a sample or an exit, before the task table does. `core` is NULL if the record names none. */
void switches_apply(struct switches *switches, struct core *core, const struct perf_record *record);

/* For a recording that has wake-ups from elsewhere. The arguments are those of schedule_wake. */
void switches_wake(struct switches *switches, int64_t time_ns, uint32_t tid, struct waker waker, uint32_t waker_tid,
                   bool is_new);

/* Records that a core's switches are missing from an interval. */
void switches_lose(struct switches *switches, const struct core *core, uint64_t count, int64_t start_ns,
                   int64_t end_ns);

/* Adds each core's activity since the last call to its summaries. */
void switches_summarize(struct switches *switches, int64_t time_ns);
