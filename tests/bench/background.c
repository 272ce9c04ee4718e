#include "background.h"

#include "base/clock.h"
#include "support/servers.h"

int background_daemon(const char *store, const char *const *flags, struct child **ret_daemon, GError **error) {
    struct child *daemon = daemon_start(store, flags);
    if (!daemon)
        return error_set(error, EIO, "ringsided did not start; its message is on stderr");
    *ret_daemon = daemon;
    return 0;
}

int background_redis(const struct bench *bench, struct child **ret_redis, GStrv *ret_client, GError **error) {
    const char *port = NULL;
    struct child *redis = redis_start(&port);
    if (!redis)
        return error_set(error, EIO, "redis-server did not start; its message is on stderr");
    *ret_redis = redis;
    *ret_client = command_join(ARGS("redis-benchmark", "-h", "127.0.0.1", "-p", port),
                               ARGS("-q", "-t", "set,get,incr,lpush,lpop,sadd,hset,zadd", "-r", "100000", "-n",
                                    bench->is_quick ? "3000" : "100000"),
                               NULL);
    return 0;
}

int inlined_program(const char **ret_path, GError **error) {
    if (!g_file_test(INLINED_PROGRAM, G_FILE_TEST_IS_EXECUTABLE))
        return error_set(error, ENOTSUP, "its workload was not built; install a C++ compiler and configure again");
    *ret_path = INLINED_PROGRAM;
    return 0;
}

int background_load(struct child **ret_load, GError **error) {
    const char *program = NULL;
    int r = inlined_program(&program, error);
    if (r == 0)
        *ret_load = child_start(ARGS(program, "inf"), NULL);
    return r;
}

int background_cpu_time(const struct child *process, double *ret_us, GError **error) {
    clockid_t clock = 0;
    if (clock_getcpuclockid(process->pid, &clock) != 0)
        return error_set(error, ESRCH, "cannot read the CPU time of process %d", process->pid);
    *ret_us = (double)clock_read_ns(clock) / NS_PER_US;
    return 0;
}

void background_stop(struct child *process) {
    if (process)
        child_stop(process, SIGTERM);
}
