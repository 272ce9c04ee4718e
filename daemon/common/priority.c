#include "daemon/common/priority.h"

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/cpu_count.h"

/* Nice -20 weighs as much as 87 ordinary threads, so among hundreds it still waits for most of a second. A real-time
 * thread never waits, but it preempts a benchmark even when another CPU is idle. So SCHED_RR is used only under
 * overload. The thresholds are runnable threads per CPU. */
enum {
    NICE_STEP = -20,
    OVERLOAD_ENTER = 16,
    OVERLOAD_LEAVE = 4
};

static int loadavg_fd = -1;
static unsigned cpu_count;
static bool is_overloaded;

void priority_raise(void) {
    if (setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICE_STEP) < 0 ||
        sched_getscheduler(0) != SCHED_OTHER)
        return;
    cpu_count = usable_cpu_count();
    loadavg_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
}

static unsigned count_runnable(void) {
    char text[128] = "";
    char *slash = pread(loadavg_fd, text, sizeof text - 1, 0) > 0 ? strchr(text, '/') : NULL;
    const char *field = slash ? memrchr(text, ' ', (size_t)(slash - text)) : NULL;
    return field ? (unsigned)strtoul(field, NULL, 10) : 0;
}

/* Changes the main thread first, so that it gets the CPU time to change the others. */
static void set_policy(int from, int to) {
    const struct sched_param parameters = {.sched_priority = to == SCHED_RR};
    int raised = getpriority(PRIO_PROCESS, 0);
    g_autoptr(GDir) tasks = sched_setscheduler(0, to, &parameters) == 0 ? g_dir_open("/proc/self/task", 0, NULL) : NULL;
    for (const char *name; tasks && (name = g_dir_read_name(tasks));) {
        pid_t tid = (pid_t)strtol(name, NULL, 10);
        /* /proc may belong to another PID namespace. */
        if (tgkill(getpid(), tid, 0) == 0 && sched_getscheduler(tid) == from &&
            getpriority(PRIO_PROCESS, (id_t)tid) == raised)
            sched_setscheduler(tid, to, &parameters);
    }
}

void priority_follow_load(void) {
    if (loadavg_fd < 0 ||
        is_overloaded == (count_runnable() > cpu_count * (is_overloaded ? OVERLOAD_LEAVE : OVERLOAD_ENTER)))
        return;
    is_overloaded = !is_overloaded;
    set_policy(is_overloaded ? SCHED_OTHER : SCHED_RR, is_overloaded ? SCHED_RR : SCHED_OTHER);
}
