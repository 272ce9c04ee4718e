/* Running perf, the peer of every comparison, and reading what it writes. */
#pragma once

#include "bench.h"

/* The perf command line with `arguments`, followed by "--" and `command` unless that is NULL. Its cache of binaries
 * goes to the benchmark's folder instead of the user's home. */
GStrv perf_command(const struct bench *bench, const char *const *arguments, const char *const *command);

/* Runs that command line. `ret_output` may be NULL. */
int perf_run(const struct bench *bench, const char *const *arguments, const char *const *command, char **ret_output,
             GError **error);

/* Counts the samples of `event` in a recording, or those of all events if it is NULL. */
int perf_count_samples(const struct bench *bench, const char *path, const char *event, double *ret_count,
                       GError **error);

/* Makes tracefs available to 'perf sched'. If the host has not mounted it, this process moves to a mount namespace
 * of its own and mounts it there. -ENOTSUP without the privilege. */
int perf_need_tracefs(GError **error);

/* 'perf bench sched pipe', pinned to one core. Each loop is two switches. */
GStrv perf_pipe_workload(unsigned loops);
