/* Follows one core's scheduler records, and divides the window of each thread into running, waiting and blocked.
 * Time off the core belongs to the core on which it ends, or on which the thread is when the window ends. */
#pragma once

#include "query/cursor.h"

enum activity {
    ACTIVITY_RUNNING,
    ACTIVITY_WAITING,
    ACTIVITY_BLOCKED,
    ACTIVITY_COUNT
};

/* What one actor did on this core. */
struct task_time {
    const struct actor *actor;
    int64_t voluntary, involuntary, migrations;
    int64_t ns[ACTIVITY_COUNT];
    struct absence *absence; /* the timeline's own */
};

/* For those who need more than totals. Both are told of every actor, selected or not, within the window. */
struct timeline_observer {
    void (*on_running)(void *context, const struct actor *actor, int64_t start_ns, int64_t end_ns);
    void (*on_event)(void *context, const struct actor *actor, const struct record *record); /* SWITCH, MIGRATE */
    void *context;
};

/* Returns a struct task_time for each actor that was met. `observer` may be NULL. */
GPtrArray *timeline_walk(struct scope *scope, const struct shard *shard, const struct timeline_observer *observer);
