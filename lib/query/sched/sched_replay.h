/* Follows one core's scheduler records, and divides the window of each thread into running, waiting and blocked.
 * In the totals, time off the core belongs to the core on which it ends, or where the thread is when the window ends.
 */
#pragma once

#include "base/sparse_histogram.h"
#include "query/plan/cursor.h"

enum activity {
    ACTIVITY_RUNNING,
    ACTIVITY_WAITING,
    ACTIVITY_BLOCKED,
    ACTIVITY_COUNT
};

/* The lengths of whole waits for a core, and of whole turns on it. */
struct latency_histograms {
    struct sparse_histogram delay, slice;
};

/* What one actor did on this core. */
struct task_sched_stats {
    const struct task_ref *ref;
    int64_t voluntary, involuntary, migrations;
    int64_t ns[ACTIVITY_COUNT];
    int64_t slice_start_ns;      /* of its latest turn on the core; 0 if that began before the data */
    void *data;                  /* the observer's; freed with g_free */
    struct offcpu_state *offcpu; /* the timeline's own */
    bool has_histograms;         /* if the observer wants them, and the actor is selected */
    struct latency_histograms histograms;
};

/* Adds counts, times and spreads. */
void task_sched_stats_add(struct task_sched_stats *into, const struct task_sched_stats *from);

void task_sched_stats_clear(struct task_sched_stats *task);

/* One wait, which may reach beyond the selected time. It has no waker if the data ends first. */
struct blocked_interval {
    int64_t left_ns, woken_ns;
    uint32_t waker_kind;
    const struct task_ref *waker; /* or NULL */
    bool is_first_part;           /* of those that the ranges cut it into */
};

/* For those who need more than totals. Each may be NULL. They are told of every task, selected or not, and of times
 * within the window only. */
struct sched_observer {
    /* Who had the core. `task` is NULL for idle, and for the time around a switch that was not reported. */
    void (*on_running)(void *context, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns, bool is_known);

    /* A SWITCH of the task that leaves, a MIGRATE or LEFT, or an INTERRUPT or FREQUENCY with the running task, which is
     * NULL for idle. A SWITCH has only its time, `state` and `voluntary`. */
    void (*on_event)(void *context, struct task_sched_stats *task, const struct record *record);

    /* Time on this core's run queue, wherever the thread goes on to run. It comes after the running that it spans. */
    void (*on_queued)(void *context, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns, bool throttled);

    void (*on_blocked)(void *context, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns,
                       const struct blocked_interval *blocked_interval);

    bool wants_histograms;
    void *context;
};

/* Returns a struct stats for each actor that was met. */
GPtrArray *sched_replay(struct query_plan *plan, const struct shard *shard, const struct sched_observer *observer);

/* The same in steps, so that several timelines can share a shard. One hands over to the next after the first switch at
 * or after a place, since all that matters then, but for which threads are off the core, follows from that switch. */
struct replay *replay_new(struct query_plan *plan, const struct shard *shard, const struct sched_observer *observer);

/* One that starts at a place. The observer of `first` must have no callbacks. */
struct replay *replay_new_ahead(const struct replay *first, struct cursor_place place);

/* Reads up to the hand-over at a place, or to the end if that is NULL. One that is ahead also stops at a break. */
void replay_read(struct replay *replay, const struct cursor_place *until);

/* Adds what `ahead` has read, if that joins on to what `replay` has, and frees it. Returns false if `replay` has
 * yet to read up to the place that `ahead` was to. */
bool replay_absorb(struct replay *replay, struct replay *ahead);

/* Frees a timeline, and returns what sched_replay does. */
GPtrArray *replay_finish(struct replay *replay);
