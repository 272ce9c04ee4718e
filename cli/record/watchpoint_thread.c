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

struct watchpoint_thread {
    const char *store;
    struct daemon_client *client;
    GThread *thread;
    GAsyncQueue *stop;
    struct u128_map rounds; /* how often each line has been watched */
    int64_t bursts, hits, cpu_ns;
    int failure; /* why watchpoints could not be set, as a negative errno; or 0 */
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

static GArray *live_descendant_tids(const struct watch_targets *targets, uint32_t pid) {
    const GArray *sampled = is_descendant(pid) ? g_hash_table_lookup(targets->threads, GUINT_TO_POINTER(pid)) : NULL;
    GArray *tids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (unsigned i = 0; sampled && i < sampled->len; i++) {
        g_autofree char *path = g_strdup_printf("/proc/%u/task/%u", pid, g_array_index(sampled, uint32_t, i));
        if (access(path, F_OK) == 0)
            g_array_append_val(tids, g_array_index(sampled, uint32_t, i));
    }
    return tids;
}

static uint32_t *rounds_of(struct watchpoint_thread *watcher, const struct watch_target *target) {
    return u128_map_at(&watcher->rounds, target->pid, target->address);
}

static void watch_line(struct watchpoint_thread *watcher, const struct watch_targets *targets,
                       const struct watch_target *target) {
    ++*rounds_of(watcher, target);
    g_autoptr(GArray) tids = live_descendant_tids(targets, target->pid);
    for (uint64_t half = 0; half < 2 && tids->len && g_async_queue_length(watcher->stop) <= 0; half++) {
        g_autoptr(json_object) request = control_request("watch");
        int hits = watchpoint_burst(tids, target->address + half * HALF_LINE, doc_add_list(request, "hits"));
        watcher->failure = MIN(watcher->failure, hits);
        watcher->bursts += hits >= 0;
        watcher->hits += MAX(hits, 0);
        if (hits > 0)
            daemon_client_call(watcher->client, request, NULL);
    }
}

/* The best-ranked of the least watched targets from `first` on. */
static const struct watch_target *least_watched(struct watchpoint_thread *watcher, const GArray *targets,
                                                unsigned first) {
    const struct watch_target *best = &g_array_index(targets, struct watch_target, first);
    uint32_t fewest = UINT32_MAX;
    for (unsigned i = first; i < targets->len; i++) {
        const struct watch_target *target = &g_array_index(targets, struct watch_target, i);
        /* Each line is watched twice in a row, since a finding needs two bursts. */
        uint32_t rounds = *rounds_of(watcher, target) / 2;
        best = rounds < fewest ? target : best;
        fewest = MIN(fewest, rounds);
    }
    return best;
}

static void watch_round(struct watchpoint_thread *watcher) {
    g_autoptr(json_object) flush = control_request("flush");
    if (daemon_client_call(watcher->client, flush, NULL) < 0)
        return;
    struct request request = request_of_run(watcher->store, daemon_client_run_id(watcher->client));
    request.selection.since_ns = clock_read_ns(CLOCK_REALTIME) - 2 * NS_PER_S;
    g_autoptr(watch_targets) targets = NULL;
    if (watch_targets_find(&request, &targets, NULL) < 0)
        return;
    unsigned count = targets->list->len;
    for (unsigned i = 0; i < MIN(count, BEST_LINES_PER_ROUND); i++)
        watch_line(watcher, targets, &g_array_index(targets->list, struct watch_target, i));
    for (unsigned i = BEST_LINES_PER_ROUND; i < MIN(count, BEST_LINES_PER_ROUND + OTHER_LINES_PER_ROUND); i++)
        watch_line(watcher, targets, least_watched(watcher, targets->list, BEST_LINES_PER_ROUND));
}

static void *watch(void *pointer) {
    struct watchpoint_thread *watcher = pointer;
    for (uint64_t pause_ms = FIRST_PAUSE_MS; !g_async_queue_timeout_pop(watcher->stop, pause_ms * 1000);
         pause_ms = MIN(pause_ms + pause_ms / 8, LAST_PAUSE_MS))
        watch_round(watcher);
    return NULL;
}

struct watchpoint_thread *watchpoint_thread_start(const char *store, struct daemon_client *client) {
    struct watchpoint_thread *watcher = g_new(struct watchpoint_thread, 1);
    *watcher = (struct watchpoint_thread){store, client, .stop = g_async_queue_new(),
                                          .cpu_ns = -clock_read_ns(CLOCK_PROCESS_CPUTIME_ID)};
    /* Only the thread that waits for the command may receive signals. */
    sigset_t all, earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &earlier);
    watcher->thread = g_thread_new("watcher", watch, watcher);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    return watcher;
}

void watchpoint_thread_stop(struct watchpoint_thread *watcher, json_object *iteration) {
    g_async_queue_push(watcher->stop, watcher);
    g_thread_join(watcher->thread);
    json_object *cost = doc_add_map(iteration, "watch");
    doc_set_int(cost, "windows", watcher->bursts);
    doc_set_int(cost, "hits", watcher->hits);
    doc_set_int(cost, "cpu_ns", watcher->cpu_ns + clock_read_ns(CLOCK_PROCESS_CPUTIME_ID));
    doc_set_string(cost, "failure", watcher->failure ? g_strerror(-watcher->failure) : NULL);
    g_async_queue_unref(watcher->stop);
    u128_map_clear(&watcher->rounds);
    g_free(watcher);
}
