#include "cli/record/spawn.h"

#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "perf/thread_counter.h"

enum {
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127
};

static void add_counter(json_object *counters, const char *event, const char *source, struct counter_value counted,
                        const char *unsupported) {
    json_object *counter = doc_append_map(counters);
    doc_set_string(counter, "event", event);
    doc_set_string(counter, "source", source);
    doc_set_int(counter, "value", (int64_t)counted.value);
    doc_set_int(counter, "enabled_ns", (int64_t)counted.enabled_ns);
    doc_set_int(counter, "running_ns", (int64_t)counted.running_ns);
    if (unsupported)
        doc_set_string(counter, "unsupported", unsupported);
}

static int64_t ns_of(struct timeval time) {
    return time.tv_sec * NS_PER_S + time.tv_usec * NS_PER_US;
}

static void add_usage(json_object *counters, const struct rusage *usage, GStrv counted_events, uint64_t wall_ns) {
    const struct {
        const char *event;
        int64_t value;
    } values[] = {
        {"task-clock", ns_of(usage->ru_utime) + ns_of(usage->ru_stime)},
        {"user-time", ns_of(usage->ru_utime)},
        {"system-time", ns_of(usage->ru_stime)},
        {"context-switches", usage->ru_nvcsw + usage->ru_nivcsw},
        {"page-faults", usage->ru_minflt + usage->ru_majflt},
        {"major-faults", usage->ru_majflt},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        if (!g_strv_contains((const char *const *)counted_events, values[i].event))
            add_counter(counters, values[i].event, "rusage",
                        (struct counter_value){(uint64_t)values[i].value, wall_ns, wall_ns}, NULL);
}

struct exact_counter {
    struct thread_counter *events;
    int result;
    char *name;
};

/* The counter stays off in this process. The child inherits it, and exec turns it on there. */
static struct exact_counter open_counter(const char *event) {
    struct perf_event_attr attr = {0};
    struct thread_counter *events = NULL;
    int r = perf_event_encode(event, &attr, NULL);
    attr.disabled = attr.inherit = attr.enable_on_exec = 1;
    r = r ?: thread_counter_open(&attr, &events);
    /* Without root, a hardware event may still count user space only. It then gets perf's ":u" suffix. */
    attr.exclude_kernel = attr.exclude_hv = r == -EACCES && attr.type != PERF_TYPE_SOFTWARE;
    r = attr.exclude_kernel ? thread_counter_open(&attr, &events) : r;
    return (struct exact_counter){events, r, g_strconcat(event, attr.exclude_kernel && r == 0 ? ":u" : NULL, NULL)};
}

static void close_counter(struct exact_counter *counter, json_object *counters) {
    struct counter_value counted = {0};
    int r = counter->result ?: thread_counter_read(counter->events, &counted);
    add_counter(counters, counter->name, "perf", counted, r < 0 ? perf_unsupported_reason(r) : NULL);
    thread_counter_free(counter->events);
    g_free(counter->name);
}

/* Waits for a signal. Returns -1 when the delay ends first. */
static int await_signal(const sigset_t *signals, struct marks_shm *marks, int64_t delay_end_ns, siginfo_t *ret_signal) {
    int64_t left_ns = delay_end_ns - clock_now_ns();
    if (left_ns > 0)
        return sigtimedwait(signals, ret_signal, &(struct timespec){left_ns / NS_PER_S, left_ns % NS_PER_S});
    marks_shm_start_measuring(marks);
    return sigwaitinfo(signals, ret_signal);
}

/* Returns the signal that asked to stop, or 0. */
static int wait_for(pid_t child, const sigset_t *signals, struct marks_shm *marks, int64_t delay_end_ns,
                    int *ret_status, struct rusage *ret_usage) {
    int stop_signal = 0;
    for (siginfo_t signal; wait4(child, ret_status, WNOHANG, ret_usage) == 0;) {
        if (await_signal(signals, marks, delay_end_ns, &signal) < 0 || signal.si_signo == SIGCHLD)
            continue;
        stop_signal = signal.si_signo;
        /* A signal from the terminal has already reached the whole process group. */
        if (signal.si_code != SI_KERNEL)
            kill(child, signal.si_signo);
    }
    return stop_signal;
}

static int spawn(const struct spawn_config *config, const sigset_t *mask, pid_t *ret_child) {
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (config->prints_to_stderr)
        posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    int r =
        posix_spawnp(ret_child, config->arguments[0], &actions, &attributes, config->arguments, config->environment);
    if (r == ENOEXEC) { /* a script without "#!", which only a shell's exec takes */
        g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
        g_strv_builder_add_many(builder, "/bin/sh", "-c", "exec \"$0\" \"$@\"", NULL);
        g_strv_builder_addv(builder, (const char **)config->arguments);
        g_auto(GStrv) shell = g_strv_builder_end(builder);
        r = posix_spawn(ret_child, shell[0], &actions, &attributes, shell, config->environment);
    }
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return -r;
}

int spawn_iteration(const struct spawn_config *config, struct marks_shm *marks, json_object *iteration,
                    GError **error) {
    sigset_t signals, earlier;
    sigemptyset(&signals);
    signal(SIGCHLD, SIG_DFL);
    struct sigaction action;
    for (const int *number = (const int[]){SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, 0}; *number; number++)
        if (sigaction(*number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&signals, *number);
    sigprocmask(SIG_BLOCK, &signals, &earlier);
    unsigned event_count = g_strv_length(config->events);
    g_autofree struct exact_counter *exact = g_new(struct exact_counter, event_count);
    for (unsigned i = 0; i < event_count; i++)
        exact[i] = open_counter(config->events[i]);

    if (!config->delay_ns)
        marks_shm_start_measuring(marks);
    pid_t child = 0;
    int status = 0;
    struct rusage usage = {0};
    int64_t start_ns = clock_now_ns();
    int r = spawn(config, &earlier, &child);
    int stop_signal = r == 0 ? wait_for(child, &signals, marks, start_ns + MIN(config->delay_ns, INT64_MAX - start_ns),
                                        &status, &usage)
                             : 0;
    int64_t end_ns = clock_now_ns();
    sigprocmask(SIG_SETMASK, &earlier, NULL);

    doc_set_int(iteration, "start_ns", start_ns + MIN(config->delay_ns, end_ns - start_ns));
    if (config->delay_ns)
        doc_set_bool(iteration, "delayed", true);
    doc_set_int(iteration, "end_ns", end_ns);
    doc_set_int(iteration, "exit_code",
                r == -ENOENT          ? EXIT_NOT_FOUND
                : r < 0               ? EXIT_NOT_EXECUTABLE
                : WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status)
                                      : WEXITSTATUS(status));
    marks_shm_collect(marks, iteration);
    json_object *counters = doc_add_list(iteration, "counters");
    add_usage(counters, &usage, config->events, (uint64_t)(end_ns - start_ns));
    for (unsigned i = 0; i < event_count; i++)
        close_counter(&exact[i], counters);
    return r < 0 ? error_set(error, -r, "cannot run '%s': %s", config->arguments[0], g_strerror(-r)) : stop_signal;
}
