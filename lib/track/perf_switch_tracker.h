/* Turns perf's switch records into the scheduler's events. They tell of no wake-ups, so a thread that blocked stays
 * blocked until it runs. Where they name no CPU, each running thread is put on a free one. */
#pragma once

#include "track/sched_tracker.h"

struct perf_switch_tracker;

/* `cores` are sorted by CPU, and have their scheduler and summary rings. */
struct perf_switch_tracker *perf_switch_tracker_new(struct task_table *tasks, struct cpu_state *cores,
                                                    unsigned core_count, int64_t start_ns);
void perf_switch_tracker_free(struct perf_switch_tracker *switches);

/* Applies a switch, a sample or an exit, before the task table does. `core` is NULL if the record names none. */
void perf_switch_tracker_apply(struct perf_switch_tracker *switches, struct cpu_state *core,
                               const struct perf_record *record);

/* For a recording that has wake-ups from elsewhere. The arguments are those of sched_tracker_wake. */
void perf_switch_tracker_wake(struct perf_switch_tracker *switches, int64_t time_ns, uint32_t tid, struct waker waker,
                              uint32_t waker_tid, bool is_new);

/* Records that a core's switches are missing from an interval. */
void perf_switch_tracker_lose(struct perf_switch_tracker *switches, const struct cpu_state *core, uint64_t count,
                              int64_t start_ns, int64_t end_ns);

/* Adds each core's activity since the last call to its summaries. */
void perf_switch_tracker_summarize(struct perf_switch_tracker *switches, int64_t time_ns);
