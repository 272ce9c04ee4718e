/* Turns PERF_RECORD_SWITCH records into scheduler events. They have no wake-ups, so a thread that blocked stays blocked
 * until it runs. If the records name no CPU, each running thread is assigned to a free one. */
#pragma once

#include "track/sched_tracker.h"

struct perf_switch_tracker;

/* `cpus` are sorted by CPU, and have their scheduler and summary rings. */
struct perf_switch_tracker *perf_switch_tracker_new(struct task_table *tasks, struct cpu_state *cpus,
                                                    unsigned cpu_count, int64_t start_ns);
void perf_switch_tracker_free(struct perf_switch_tracker *tracker);

/* Applies a switch, a sample or an exit, before the task table does. `cpu` is NULL if the record names none. */
void perf_switch_tracker_apply(struct perf_switch_tracker *tracker, struct cpu_state *cpu,
                               const struct perf_record *record);

/* For an import with wake-up tracepoints. The arguments are those of sched_tracker_wake. */
void perf_switch_tracker_wake(struct perf_switch_tracker *tracker, int64_t time_ns, uint32_t tid, struct waker waker,
                              uint32_t waker_tid, bool is_new);

/* Records that a CPU's switches are missing from an interval. */
void perf_switch_tracker_lose(struct perf_switch_tracker *tracker, const struct cpu_state *cpu, uint64_t count,
                              int64_t start_ns, int64_t end_ns);

/* Adds each CPU's activity since the last call to its summaries. */
void perf_switch_tracker_summarize(struct perf_switch_tracker *tracker, int64_t time_ns);
