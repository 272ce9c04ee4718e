/* Replays one CPU's scheduler records, and divides each thread's time into running, waiting and blocked. In the totals,
 * off-CPU time belongs to the CPU on which it ends, or on which the thread is when the window ends. */
#pragma once

#include "base/sparse_histogram.h"
#include "query/plan/cursor.h"

enum activity {
    ACTIVITY_RUNNING,
    ACTIVITY_WAITING,
    ACTIVITY_BLOCKED,
    ACTIVITY_COUNT
};

/* The lengths of run-queue delays and of time slices, not clipped to the window. */
struct latency_histograms {
    struct sparse_histogram delay, slice;
};

/* What one task ref did on this CPU. */
struct task_sched_stats {
    const struct task_ref *ref;
    int64_t voluntary, involuntary, migrations;
    int64_t ns[ACTIVITY_COUNT];
    int64_t slice_start_ns;      /* of its latest time slice; 0 if that began before the data */
    void *data;                  /* the observer's; freed with g_free */
    struct offcpu_state *offcpu; /* private to the replay */
    bool has_histograms;         /* if the observer wants them, and the task is selected */
    struct latency_histograms histograms;
};

/* Adds counts, times and histograms. */
void task_sched_stats_add(struct task_sched_stats *into, const struct task_sched_stats *from);

void task_sched_stats_clear(struct task_sched_stats *task);

/* One wait, which may reach beyond the selected time. It has no waker if the data ends first. */
struct blocked_interval {
    int64_t left_ns, woken_ns;
    uint32_t waker_kind;
    const struct task_ref *waker; /* or NULL */
    bool is_first_part;           /* of the parts that the selected ranges cut it into */
    int64_t resumed_ns;           /* when it got a CPU, or the data ends */
};

/* Optional callbacks, for callers that need more than totals. They are called for every task, selected or not, but only
 * for time within the window. */
struct sched_observer {
    /* What ran on the CPU. `task` is NULL for idle, and for the time around an unreported switch. */
    void (*on_running)(void *context, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns, bool is_known);

    /* A SWITCH of the task that leaves, a MIGRATE, LEFT or TOTALS, or an INTERRUPT or FREQUENCY with the running task,
     * which is NULL for idle. A SWITCH has only its time, `state` and `voluntary`. */
    void (*on_event)(void *context, struct task_sched_stats *task, const struct record *record);

    /* Time on this CPU's run queue, wherever the thread runs next. Called after on_running for the same time. */
    void (*on_queued)(void *context, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns, bool throttled);

    void (*on_blocked)(void *context, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns,
                       const struct blocked_interval *wait);

    bool wants_histograms;
    void *context;
};

/* Returns a struct task_sched_stats for each task ref in the records. */
GPtrArray *sched_replay(struct query_plan *plan, const struct shard *shard, const struct sched_observer *observer);
