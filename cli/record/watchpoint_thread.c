#include "cli/record/watchpoint_thread.h"

#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/u128_map.h"
#include "cli/record/watchpoint_burst.h"
#include "perf/event.h"
#include "perf/watchpoint.h"
#include "query/contention/watch_targets.h"
#include "wire/control.h"
#include "x86/memory_access.h"

/* Rounds come quickly at first, so that a short run has several, and then ever more rarely. */
enum {
    FIRST_PAUSE_MS = 100,
    LAST_PAUSE_MS = 2000,
    BEST_LINES_PER_ROUND = 2,
    OTHER_LINES_PER_ROUND = 2,
    HALF_LINE = WATCHPOINT_SIZE * WATCHPOINTS_PER_THREAD,
    ANCESTORS_MAX = 64
};

struct watch_cost {
    int64_t windows, hits, cpu_ns;
    int failure; /* why watchpoints could not be set, as a negative errno; or 0 */
};

struct watchpoint_thread {
    const char *store;
    struct daemon_client *client;
    GThread *thread;
    GAsyncQueue *stop;
    struct u128_map rounds; /* how often each line has been watched */
    struct watch_cost cost;
};

int watchpoint_thread_probe(GError **error) {
    static const uint64_t word;
    struct perf_event_attr attr = watchpoint_attr((uintptr_t)&word, REGISTERS_PERF_MASK);
    auto_fd int fd = ACCESS_SUPPORTED ? perf_event_open_thread(&attr, 0) : -EOPNOTSUPP;
    return fd < 0 ? error_set(error, -fd, "--watch: watchpoints are %s here", perf_unsupported_reason(fd)) : 0;
}

/* The store's ids are the daemon's, which may be in another PID namespace. */
static bool is_descendant(uint32_t pid) {
    for (int depth = 0; depth < ANCESTORS_MAX && pid > 1; depth++) {
        g_autofree char *status = file_read_text("/proc/%u/status", pid);
        const char *parent = status ? strstr(status, "\nPPid:") : NULL;
        pid = parent ? (uint32_t)g_ascii_strtoull(parent + strlen("\nPPid:"), NULL, 10) : 0;
        if (pid == (uint32_t)getpid())
            return true;
    }
    return false;
}

static GArray *own_threads(const struct watch_targets *targets, uint32_t pid) {
    const GArray *sampled = is_descendant(pid) ? g_hash_table_lookup(targets->threads, GUINT_TO_POINTER(pid)) : NULL;
    GArray *tids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (unsigned i = 0; sampled && i < sampled->len; i++) {
        g_autofree char *path = g_strdup_printf("/proc/%u/task/%u", pid, g_array_index(sampled, uint32_t, i));
        if (access(path, F_OK) == 0)
            g_array_append_val(tids, g_array_index(sampled, uint32_t, i));
    }
    return tids;
}

static uint32_t *rounds_of(struct watchpoint_thread *watchpoint_thread, const struct watch_target *target) {
    return u128_map_at(&watchpoint_thread->rounds, target->pid, target->address);
}

static void watch_line(struct watchpoint_thread *watchpoint_thread, const struct watch_targets *targets,
                       const struct watch_target *target) {
    ++*rounds_of(watchpoint_thread, target);
    g_autoptr(GArray) tids = own_threads(targets, target->pid);
    for (uint64_t half = 0; half < 2 && tids->len && g_async_queue_length(watchpoint_thread->stop) <= 0; half++) {
        g_autoptr(json_object) request = control_request("watch");
        int hits = watchpoint_burst(tids, target->address + half * HALF_LINE, doc_add_list(request, "hits"));
        watchpoint_thread->cost.failure = MIN(watchpoint_thread->cost.failure, hits);
        watchpoint_thread->cost.windows += hits >= 0;
        watchpoint_thread->cost.hits += MAX(hits, 0);
        if (hits > 0)
            daemon_client_call(watchpoint_thread->client, request, NULL);
    }
}

/* Of the targets from `first` on, the best of those that have been watched least. */
static const struct watch_target *least_watched(struct watchpoint_thread *watchpoint_thread, const GArray *targets,
                                                unsigned first) {
    const struct watch_target *best = &g_array_index(targets, struct watch_target, first);
    uint32_t fewest = UINT32_MAX;
    for (unsigned i = first; i < targets->len; i++) {
        const struct watch_target *target = &g_array_index(targets, struct watch_target, i);
        /* Twice in a row, since a finding takes two bursts. */
        uint32_t rounds = *rounds_of(watchpoint_thread, target) / 2;
        best = rounds < fewest ? target : best;
        fewest = MIN(fewest, rounds);
    }
    return best;
}

static void watch_round(struct watchpoint_thread *watchpoint_thread) {
    g_autoptr(json_object) flush = control_request("flush");
    if (daemon_client_call(watchpoint_thread->client, flush, NULL) < 0)
        return;
    struct request request = request_of_run(watchpoint_thread->store, daemon_client_run_id(watchpoint_thread->client));
    request.selection.since_ns = clock_read_ns(CLOCK_REALTIME) - 2 * NS_PER_S;
    g_autoptr(watch_targets) targets = NULL;
    if (watch_targets_find(&request, &targets, NULL) < 0)
        return;
    unsigned count = targets->list->len;
    for (unsigned i = 0; i < MIN(count, BEST_LINES_PER_ROUND); i++)
        watch_line(watchpoint_thread, targets, &g_array_index(targets->list, struct watch_target, i));
    for (unsigned i = BEST_LINES_PER_ROUND; i < MIN(count, BEST_LINES_PER_ROUND + OTHER_LINES_PER_ROUND); i++)
        watch_line(watchpoint_thread, targets, least_watched(watchpoint_thread, targets->list, BEST_LINES_PER_ROUND));
}

static void *watch(void *pointer) {
    struct watchpoint_thread *watchpoint_thread = pointer;
    for (uint64_t pause_ms = FIRST_PAUSE_MS; !g_async_queue_timeout_pop(watchpoint_thread->stop, pause_ms * 1000);
         pause_ms = MIN(pause_ms + pause_ms / 8, LAST_PAUSE_MS))
        watch_round(watchpoint_thread);
    return NULL;
}

struct watchpoint_thread *watchpoint_thread_start(const char *store, struct daemon_client *client) {
    struct watchpoint_thread *watchpoint_thread = g_new(struct watchpoint_thread, 1);
    *watchpoint_thread = (struct watchpoint_thread){store, client, .stop = g_async_queue_new(),
                                                    .cost.cpu_ns = -clock_read_ns(CLOCK_PROCESS_CPUTIME_ID)};
    /* Signals are for the thread that waits for the command. */
    sigset_t all, earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &earlier);
    watchpoint_thread->thread = g_thread_new("watcher", watch, watchpoint_thread);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    return watchpoint_thread;
}

void watchpoint_thread_stop(struct watchpoint_thread *watchpoint_thread, json_object *iteration) {
    g_async_queue_push(watchpoint_thread->stop, watchpoint_thread);
    g_thread_join(watchpoint_thread->thread);
    json_object *cost = doc_add_map(iteration, "watch");
    doc_set_int(cost, "windows", watchpoint_thread->cost.windows);
    doc_set_int(cost, "hits", watchpoint_thread->cost.hits);
    doc_set_int(cost, "cpu_ns", watchpoint_thread->cost.cpu_ns + clock_read_ns(CLOCK_PROCESS_CPUTIME_ID));
    doc_set_string(cost, "failure",
                   watchpoint_thread->cost.failure ? g_strerror(-watchpoint_thread->cost.failure) : NULL);
    g_async_queue_unref(watchpoint_thread->stop);
    u128_map_clear(&watchpoint_thread->rounds);
    g_free(watchpoint_thread);
}
