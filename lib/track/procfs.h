/* What /proc says of tasks that were there before the recording, or whose records were lost. */
#pragma once

#include "format/record.h"
#include "perf/record.h"

/* How far the start time in /proc may be from that of the fork record. */
#define START_TOLERANCE_NS (50 * NS_PER_MS)

/* Fills ids, name, start time and cgroups. The caller owns the strings. -ESRCH if it is gone or a zombie. */
int procfs_read_task(uint32_t tid, struct task_info *ret_info);

/* Whether a start time from /proc matches a known task's. The former is early by any suspend in the task's life. */
bool procfs_start_agrees(int64_t read_ns, int64_t known_ns);

/* The task's distinct cgroup paths, a line each; NULL if it is gone. */
char *procfs_read_cgroups(uint32_t tid);

typedef void procfs_mapping_fn(void *context, const struct perf_mapping *mapping, int64_t time_ns);

/* Reports the mappings that a thread has now. */
void procfs_each_mapping(uint32_t tid, procfs_mapping_fn *callback, void *context);

/* The id of every thread, as uint32_t, each process's together. */
GArray *procfs_list_threads(void);

/* Whether /proc shows the PID namespace that this process is in. */
bool procfs_is_ours(void);

/* The root folder of a task, or ours for 0, as an O_PATH descriptor; or -1. */
int procfs_open_root(uint32_t tid);

/* How a process sees itself. */
struct process_view {
    uint32_t own_pid; /* in its innermost PID namespace */
    uid_t uid;
};

/* -ESRCH unless the process that has the id is the one that started at `start_ns`. */
int procfs_read_view(uint32_t pid, int64_t start_ns, struct process_view *ret_view);

/* The user who may read a task's memory: root for one that has changed its user, or has gone. */
uid_t procfs_read_owner(uint32_t tid);
