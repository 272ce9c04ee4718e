/* Processes that run while something is measured: the daemon, redis and load. child_free ends one. */
#pragma once

#include "bench.h"

/* Starts ringsided, without the host's config, and waits until it serves. `flags` may be NULL. */
int background_daemon(const char *store, const char *const *flags, struct child **ret_daemon, GError **error);

/* Starts redis-server on loopback. `ret_client` is a redis-benchmark command line that loads it for some seconds. */
int background_redis(const struct bench *bench, struct child **ret_redis, GStrv *ret_client, GError **error);

/* The C++ program with heavy inlining, which takes seconds of CPU time. -ENOTSUP if it was not built. */
int inlined_program(const char **ret_path, GError **error);

/* Starts that program, which keeps one core busy and hardly ever switches. */
int background_load(struct child **ret_load, GError **error);

/* The CPU time of all its threads so far, by the kernel's account. */
int background_cpu_time(const struct child *process, double *ret_us, GError **error);

/* Asks it to finish, so that a daemon writes all that it holds, and waits. Accepts NULL. */
void background_stop(struct child *process);
