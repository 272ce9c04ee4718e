/* Where threads blocked, on what, and who woke them. Every wait is in the switch records, but only some have a sampled
 * stack. A thread's other waits are apportioned like its sampled waits of about the same length. */
#pragma once

#include "query/sched/offcpu_stacks.h"
#include "query/sched/wait_chain.h"

struct wait_waker {
    uint32_t kind;                /* an enum waker_kind */
    const struct task_info *task; /* or NULL */
    double ns;
};

struct wait_row {
    const struct wait_place *place; /* NULL for waits that resemble no sampled wait */
    GArray *wakers;                 /* the most time first */
    GArray *tids;                   /* sorted */
    GArray *bucket_times;           /* NULL unless the request has buckets */
    double count, ns;
    double outside_ns, inside_ns; /* of the waits that a task ended: one that is not selected, and one that is */
    double timer_ns;              /* of the waits that timed out */
    int64_t max_ns;
    struct range time;    /* from the start of its first wait to the end of its last */
    bool is_estimated;    /* it has waits whose stacks were not sampled */
    GArray *longest;      /* struct long_wait, longest first */
    const char *device;   /* interned; or NULL */
    GArray *device_users; /* struct disk_use of other processes; or NULL */
};

/* A task's part of a row, by waker; or a thread that is still blocked as the window ends. */
struct wait_part {
    const struct task_ref *ref, *waker;
    const struct wait_place *place;
    uint32_t waker_kind;
    double count, ns;
    bool is_estimated;
    int64_t max_ns;
};

/* A wait that began before the window. */
struct early_wait {
    const struct task_ref *ref;
    uint32_t cpu;
    int64_t left_ns;
};

struct waits_result {
    GArray *rows; /* the most time first, and idle threads last */
    double total_ns, sampled_ns;
    GArray *parts, *sleepers; /* struct wait_part, for a request that `is_raw_only` and has no buckets; else NULL */
    GArray *early_waits;      /* likewise */

    /* The rows point into these. */
    struct offcpu_stacks *stacks;
    struct query_plan *plan;
    struct symbolizer *symbolizer;
};

/* The answer gets the window and the quality. */
int waits_analyze(const struct request *request, struct answer *answer, struct waits_result **ret_result,
                  GError **error);

void waits_result_free(struct waits_result *result);
DEFINE_AUTOPTR(waits_result, waits_result_free);
