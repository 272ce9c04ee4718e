/* The sums behind `stat`: one for each group, interval and event. */
#pragma once

#include "base/u128_map.h"
#include "query/plan/grouping.h"
#include "query/plan/query_plan.h"

#define TASK_CLOCK "task-clock"
#define SWITCHES "context-switches"
#define MIGRATIONS "cpu-migrations"

extern const char *const scheduler_events[];

/* The increase in one event's count. */
struct counter_delta {
    const char *event, *unsupported; /* interned */
    double value, enabled_ns, running_ns;
    double ns, apportioned_ns; /* the time that it covers, and how much of that was apportioned */
    bool may_be_low;           /* a part may be missing */
    double scaled_ns;          /* the multiplexed-out time that `value` is already scaled for */
};

struct stat_row {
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
    bool has_readings; /* of any CPU's counters */
    struct idset *unread_cpus;
    GArray *rows;
    struct stat_table *uncut; /* borrowed while benchmarks are read: the sums of readings that lie wholly in them */
};

/* It owns its `plan`, once that is set. */
struct stat_table *stat_table_new(unsigned by, int64_t interval_ns);
void stat_table_free(struct stat_table *table);
DEFINE_AUTOPTR(stat_table, stat_table_free);

/* Both create the sum if it is new, which moves the others. While shards are read, hold the plan's mutex. */
void stat_table_add(struct stat_table *table, struct group group, int64_t interval, struct counter_delta delta);
void stat_table_set(struct stat_table *table, struct group group, int64_t interval, struct counter_delta delta);

/* NULL if there is no such sum. */
const struct counter_delta *stat_table_find(struct stat_table *table, struct group group, int64_t interval,
                                            const char *name);

struct counter_delta counter_delta_part(struct counter_delta whole, double share, bool apportioned);

/* Whether the scheduler's records give this event for each task. */
bool is_scheduler_event(const char *event);
