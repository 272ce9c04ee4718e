/* Tracks each thread's scheduler state, and writes the events so that each shard can be queried alone: a switch says
 * how long the next thread was blocked and runnable and who woke it, on whichever CPUs that happened. A thread's
 * records go to the shard of the CPU that it last ran on or was moved to. */
#pragma once

#include "track/cpu_state.h"
#include "track/task.h"

struct sched_tracker;

/* Writes to the scheduler rings of `cpus`, which are sorted by CPU. Events must then come in time order. */
struct sched_tracker *sched_tracker_new(struct task_table *tasks, struct cpu_state *cpus, unsigned cpu_count,
                                        int64_t now_ns);
void sched_tracker_free(struct sched_tracker *tracker);

struct switch_event {
    uint32_t previous_tid, next_tid;
    enum task_state state;
    bool voluntary;
};

void sched_tracker_switch(struct sched_tracker *tracker, uint32_t cpu, int64_t time_ns, struct switch_event event);

/* The waker, in a form that is passed in registers. */
struct wake_event {
    uint32_t kind, number, cpu, tid;
};

/* A new thread has not been blocked. */
void sched_tracker_wake(struct sched_tracker *tracker, int64_t time_ns, uint32_t tid, struct wake_event event,
                        bool is_new);

/* Says that a new thread, which is about to be woken, will start on another CPU than its creator's. */
void sched_tracker_place(struct sched_tracker *tracker, int64_t time_ns, uint32_t tid, uint32_t cpu);

void sched_tracker_migrate(struct sched_tracker *tracker, int64_t time_ns, uint32_t tid, uint32_t to_cpu);

/* Says which task is running on a CPU: since the recording began, or since the end of a loss. */
void sched_tracker_resume(struct sched_tracker *tracker, uint32_t cpu, int64_t time_ns, uint32_t tid);

/* Records that a CPU's events are missing from an interval. Nothing is known of the CPU until it is resumed. */
void sched_tracker_lose(struct sched_tracker *tracker, uint32_t cpu, uint64_t count, int64_t start_ns, int64_t end_ns);

/* Whether switches and migrations are added to their tasks' `counted`. */
void sched_tracker_count_events(struct sched_tracker *tracker, bool counts_events);

/* From `time_ns` until sched_tracker_end_totals, there are no events, and the kernel's counts stand in for them. */
void sched_tracker_begin_totals(struct sched_tracker *tracker, int64_t time_ns);
void sched_tracker_end_totals(struct sched_tracker *tracker, int64_t time_ns);
bool sched_tracker_is_totals_only(const struct sched_tracker *tracker);

/* Records what a task has done since its last totals, on the CPU that it is on now. */
void sched_tracker_add_totals(struct sched_tracker *tracker, struct task *task, uint32_t cpu, int64_t time_ns,
                              struct task_totals totals, bool is_exiting);

/* Adds each CPU's activity since the last call to its summaries. Returns the number of switches. */
uint64_t sched_tracker_summarize(struct sched_tracker *tracker, int64_t start_ns, int64_t end_ns);
