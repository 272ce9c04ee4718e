#include "perf_tool.h"

#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#define TRACEFS "/sys/kernel/tracing"

GStrv perf_command(const struct bench *bench, const char *const *arguments, const char *const *command) {
    g_autofree char *cache = bench_path(bench, "perf-cache");
    return command_join(ARGS("perf", "--no-pager", "--buildid-dir", cache), arguments, command);
}

int perf_run(const struct bench *bench, const char *const *arguments, const char *const *command, char **ret_output,
             GError **error) {
    g_auto(GStrv) line = perf_command(bench, arguments, command);
    return command_run(AS_ARGS(line), ret_output, error);
}

int perf_count_samples(const struct bench *bench, const char *path, const char *event, double *ret_count,
                       GError **error) {
    g_autofree char *output = NULL;
    int r = perf_run(bench, ARGS("report", "--stats", "-i", path), NULL, &output, error);
    if (r < 0)
        return r;
    g_autofree char *pattern = g_strdup_printf("(?s)%s stats:.*?SAMPLE events: *(\\d+)", event ? event : "Aggregated");
    return text_find_number(output, pattern, ret_count, error);
}

int perf_need_tracefs(GError **error) {
    if (access(TRACEFS "/events/sched", R_OK) == 0)
        return 0;
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("tracefs", TRACEFS, "tracefs", 0, NULL) < 0)
        return error_set(error, ENOTSUP, "perf sched needs tracefs, which cannot be read or mounted (%s); run as root",
                         g_strerror(errno));
    return 0;
}

GStrv perf_pipe_workload(unsigned loops) {
    cpu_set_t allowed;
    int last = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_SETSIZE - 1 : 0;
    while (last > 0 && !CPU_ISSET(last, &allowed))
        last--;
    g_autofree char *cpu = g_strdup_printf("%d", last), *count = g_strdup_printf("%u", loops);
    return command_join(ARGS("taskset", "-c", cpu), ARGS("perf", "bench", "sched", "pipe", "-l", count), NULL);
}
