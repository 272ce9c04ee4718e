/* Follows every thread through the scheduler's events, and writes them so that each shard answers alone: a switch
 * says how long the next thread was blocked and runnable and who woke it, on whichever cores that happened.
 * A thread's records go to the shard of the core that it last ran on or was moved to. */
#pragma once

#include "track/cpu_state.h"
#include "track/task.h"

struct schedule;

/* Writes to the scheduler rings of `cores`, which are sorted by CPU. Events must then come in time order. */
struct schedule *schedule_new(struct task_table *tasks, struct core *cores, unsigned core_count, int64_t now_ns);
void schedule_free(struct schedule *schedule);

struct switch_event {
    uint32_t previous_tid, next_tid;
    enum task_state state;
    bool voluntary;
};

void schedule_switch(struct schedule *schedule, uint32_t cpu, int64_t time_ns, struct switch_event event);

/* `waker` has no task; `waker_tid` names it. A new thread has not been blocked. */
void schedule_wake(struct schedule *schedule, int64_t time_ns, uint32_t tid, struct waker waker, uint32_t waker_tid,
                   bool is_new);

/* Says that a new thread, which is about to be woken, will start on another core than its creator's. */
void schedule_place(struct schedule *schedule, int64_t time_ns, uint32_t tid, uint32_t cpu);

void schedule_migrate(struct schedule *schedule, int64_t time_ns, uint32_t tid, uint32_t to_cpu);

/* Says which task has the core: since the recording began, or from `time_ns` after a loss. */
void schedule_resume(struct schedule *schedule, uint32_t cpu, int64_t time_ns, uint32_t tid);

/* Records that a core's events are missing from an interval. Nothing is known of the core until it is resumed. */
void schedule_lose(struct schedule *schedule, uint32_t cpu, uint64_t count, int64_t start_ns, int64_t end_ns);

/* Adds each core's activity since the last call to its summaries. */
void schedule_summarize(struct schedule *schedule, int64_t start_ns, int64_t end_ns);
