/* The sums behind `stat`: one for each group, interval and event. */
#pragma once

#include "base/u128_map.h"
#include "query/plan/grouping.h"
#include "query/plan/query_plan.h"

#define TASK_CLOCK "task-clock"
#define SWITCHES "context-switches"
#define MIGRATIONS "cpu-migrations"

extern const char *const scheduler_events[];

/* The growth of one event. */
struct counter_delta {
    const char *event, *unsupported; /* interned */
    double value, enabled_ns, running_ns;
    double ns, guessed_ns; /* the time that it is for, and how much of that was apportioned */
    bool in_doubt;         /* a part may be missing */
    double scaled_ns;      /* of the time for which it was enabled and not running, what `value` already allows for */
};

struct cell {
    struct group group;
    int64_t interval;
    struct counter_delta sum;
};

struct stat_table {
    struct query_plan *plan;
    unsigned by;
    int64_t interval_ns; /* 0 for one interval */
    bool per_task;
    GStringChunk *names;
    GPtrArray *events; /* in the order of their rows */
    struct u128_map numbers;
    bool has_readings; /* of any core's counters */
    struct idset *unread_cpus;
    GArray *cells;
};

/* Makes the sum if it is new, which moves the others. While shards are read, the caller holds the plan's mutex. */
struct counter_delta *stat_table_sum(struct stat_table *table, struct group group, int64_t interval, const char *name);

/* NULL if there is no such sum. */
const struct counter_delta *stat_table_find(struct stat_table *table, struct group group, int64_t interval,
                                            const char *name);

void stat_table_add(struct stat_table *table, struct group group, int64_t interval, struct counter_delta delta);

struct counter_delta counter_delta_part(struct counter_delta whole, double share, bool guessed);

/* Whether the scheduler's records give this event for each task. */
bool is_scheduler_event(const char *event);
