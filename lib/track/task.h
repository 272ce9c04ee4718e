/* The host's threads and processes, kept up to date from perf's records in time order. */
#pragma once

#include "track/task_scan.h"

/* Set in the id of a task that has none in our PID namespace. */
#define TASK_HIDDEN (UINT32_C(1) << 23)

struct process {
    unsigned tasks, dead_tasks;
    uint32_t pid;
    int64_t start_ns, image_ns;
    struct address_space *space;
};

enum task_phase {
    PHASE_UNSEEN,
    PHASE_RUNNING,
    PHASE_RUNNABLE,
    PHASE_BLOCKED,
    PHASE_DEAD
};

/* A task's scheduler state. It is kept here to save the scheduler source a second lookup for each event. */
struct task_sched_state {
    enum task_phase phase;
    uint32_t cpu;
    int64_t left_ns, woken_ns;
    struct waker waker; /* without its task, which may be freed first */
    uint32_t waker_tid;
    GQueue *queue; /* the runnable tasks of its CPU, while it is one of them */
    GList link;
};

/* The kernel's counts for a task, as far as they have been recorded. */
struct task_counts {
    struct task_totals totals;
    uint64_t minor_faults, major_faults;
};

/* A copy of a task's `info` that other threads may read. */
struct task_snapshot {
    struct task_info info;
    _Atomic uint64_t thread_pointer;
};

/* A scheduler event uses `sched` and the first fields of `info`. */
struct task {
    struct task_sched_state sched;
    struct task_info info;
    struct process *process;
    struct task_snapshot *snapshot; /* NULL until it is needed */
    uint32_t creator_tid;           /* the thread that forked it, if that was seen */
    int64_t exited_ns;              /* 0 while it lives */
    int64_t changed_ns;
    bool is_counted_dead;            /* in its process's `dead_tasks` */
    _Atomic uint64_t thread_pointer; /* 0 until it has been needed */
    struct task_counts counted;
    bool has_baseline; /* `counted` has been set from the kernel's counts */
};

struct task_snapshot *task_snapshot_acquire(struct task *task);

/* Accepts NULL. */
void task_snapshot_release(struct task_snapshot *snapshot);

enum task_change {
    TASK_FORKED,
    TASK_EXECUTED,
    TASK_EXITED,
    TASK_ALTERED
};

/* Called after a change. */
typedef void task_observer(void *context, struct task *task, enum task_change change, int64_t time_ns);

struct task_table;

/* `binaries` must outlive the table. */
struct task_table *task_table_new(struct binary_table *binaries);
void task_table_free(struct task_table *table);

/* Sets the only observer, which may be NULL, and resets every task's scheduler state. */
void task_table_observe(struct task_table *table, task_observer *observer, void *context);

/* Applies a FORK, EXIT, COMM or MMAP2 record. */
void task_table_apply(struct task_table *table, const struct perf_record *record);

/* Makes the table agree with what /proc had, except where records have changed it since the scan began. */
void task_table_apply_scan(struct task_table *table, struct task_scan *scan, int64_t now_ns);

/* A task that is known, or NULL. */
struct task *task_table_find(const struct task_table *table, uint32_t tid);

enum {
    RECENT_TASKS = 1 << 15
};

/* A cache of tasks by the low bits of their ids, for prefetching. */
struct task *const *task_table_recent(const struct task_table *table);

/* A task, which is looked up in /proc if it is new, and is nameless if that fails. NULL for id 0. */
struct task *task_table_get(struct task_table *table, uint32_t tid, int64_t time_ns);

/* For an import: from now on, tasks are never looked up in /proc. */
void task_table_make_foreign(struct task_table *table);

/* Gets a task without reading /proc. A new one is added to the process `pid`. */
struct task *task_table_get_with_pid(struct task_table *table, uint32_t pid, uint32_t tid, int64_t time_ns);

void task_table_rename(struct task_table *table, struct task *task, const char *comm, int64_t time_ns);

/* Marks a task as exited. It stays in the table until after its last switch. */
void task_table_exit(struct task_table *table, struct task *task, int64_t time_ns);

/* Rereads the cgroups of a task, and with `whole_process` of its siblings. */
void task_table_refresh_cgroups(struct task_table *table, struct task *task, bool whole_process, int64_t time_ns);

/* Frees the tasks that exited a while before `time_ns`, and the mappings of processes whose threads are all dead. */
void task_table_reap(struct task_table *table, int64_t time_ns);

/* Puts every process that `owner_pid` starts from `since_ns` on, and all their descendants, in a run. */
void task_table_begin_run(struct task_table *table, uint32_t run, uint32_t owner_pid, int64_t since_ns);
void task_table_end_run(struct task_table *table, uint32_t run);

/* When a run's owner last started a process; 0 if it has started none. */
int64_t task_table_command_start(const struct task_table *table, uint32_t run);

/* The time of the last switch of the direct children of a run's owner. 0 until all of them have been seen to die. */
int64_t task_table_command_end(const struct task_table *table, uint32_t run);

/* Takes a task off its CPU's list of runnable ones. */
static inline void task_dequeue(struct task *task) {
    if (task->sched.queue)
        g_queue_unlink(g_steal_pointer(&task->sched.queue), &task->sched.link);
}
