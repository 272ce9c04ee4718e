/* The host's threads and processes, kept up to date from perf's records in time order. */
#pragma once

#include "track/address_space.h"

/* Set in the id of a task that has none in our PID namespace. */
#define TASK_HIDDEN (UINT32_C(1) << 23)

struct process {
    unsigned tasks, dead_tasks;
    uint32_t pid;
    int64_t start_ns, image_ns;
    struct address_space *space;
    struct jit *jit; /* NULL until JIT code has been sampled */
};

enum task_phase {
    PHASE_UNSEEN,
    PHASE_RUNNING,
    PHASE_RUNNABLE,
    PHASE_BLOCKED,
    PHASE_DEAD
};

/* Where the scheduler has a task. It is kept here to save the scheduler source a second lookup for each event. */
struct task_sched_state {
    enum task_phase phase;
    uint32_t cpu;
    int64_t left_ns, woken_ns;
    struct waker waker; /* without its task, which may be freed first */
    uint32_t waker_tid;
    GQueue *queue; /* the runnable tasks of its core, while it is one of them */
    GList link;
};

struct task {
    struct task_info info;
    struct process *process;
    uint32_t creator_tid;    /* the thread that forked it, if that was seen */
    int64_t exited_ns;       /* 0 while it lives */
    bool is_counted_dead;    /* in its process's `dead_tasks` */
    uint64_t thread_pointer; /* 0 until it has been needed */
    struct task_sched_state schedule;
};

enum task_change {
    TASK_FORKED,
    TASK_EXECUTED,
    TASK_EXITED,
    TASK_ALTERED
};

/* Told of a change after it has been made. */
typedef void task_observer(void *context, struct task *task, enum task_change change, int64_t time_ns);

struct task_table;

/* `binaries` must outlive the table. */
struct task_table *task_table_new(struct binary_table *binaries);
void task_table_free(struct task_table *table);

/* There is one observer, or none if NULL. Setting it forgets where the scheduler had every task. */
void task_table_observe(struct task_table *table, task_observer *observer, void *context);

/* Applies a FORK, EXIT, COMM or MMAP2 record. */
void task_table_apply(struct task_table *table, const struct perf_record *record);

/* Makes the table agree with /proc. */
void task_table_scan(struct task_table *table, int64_t now_ns);

/* A task that is known, or NULL. */
struct task *task_table_find(const struct task_table *table, uint32_t tid);

/* Starts to bring a task into the cache, for an event that is about to be handled. */
void task_table_prefetch(const struct task_table *table, uint32_t tid);

/* A task, which is looked up in /proc if it is new, and is nameless if that fails. NULL for id 0. */
struct task *task_table_get(struct task_table *table, uint32_t tid, int64_t time_ns);

/* For a recording from elsewhere: from now on, /proc is never asked about a task. */
void task_table_make_foreign(struct task_table *table);

/* A task of such a table, which joins the process `pid` if it is new. */
struct task *task_table_meet(struct task_table *table, uint32_t pid, uint32_t tid, int64_t time_ns);

void task_table_rename(struct task_table *table, struct task *task, const char *comm, int64_t time_ns);

/* Notes that a task has ended. It stays in the table through its last moments on a core. */
void task_table_exit(struct task_table *table, struct task *task, int64_t time_ns);

/* Rereads the cgroups of a task, and with `whole_process` of its siblings. */
void task_table_refresh_cgroups(struct task_table *table, struct task *task, bool whole_process, int64_t time_ns);

/* Frees the tasks that ended a while before `time_ns`, and the mappings of processes that have left their last core. */
void task_table_reap(struct task_table *table, int64_t time_ns);

/* Puts every process that `owner_pid` starts from `since_ns` on, and all their descendants, in a run. */
void task_table_begin_run(struct task_table *table, uint32_t run, uint32_t owner_pid, int64_t since_ns);
void task_table_end_run(struct task_table *table, uint32_t run);

/* When the last of the processes that a run's owner started itself left its core. 0 if one has not been seen to. */
int64_t task_table_command_end(const struct task_table *table, uint32_t run);

/* Takes a task off its core's list of runnable ones. */
static inline void task_dequeue(struct task *task) {
    if (task->schedule.queue)
        g_queue_unlink(g_steal_pointer(&task->schedule.queue), &task->schedule.link);
}
