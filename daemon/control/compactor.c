#include "daemon/control/compactor.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "daemon/common/log.h"

#define FIRST_WAIT_NS (15 * NS_PER_S)
#define WAIT_AFTER_RUN_NS (10 * NS_PER_S)
#define INTERVAL_NS (5 * NS_PER_MINUTE)
#define RETRY_NS NS_PER_MINUTE

enum {
    CHECK_INTERVAL_S = 2,
    URGENT_ONE_IN = 16 /* once this part of the budget is new, idle priority may be too slow */
};

struct compactor {
    struct retention *retention;
    const GPtrArray *runs;
    guint timer, child_watch;
    GPid child; /* 0 if there is none */
    bool is_urgent, was_killed;
    int64_t due_ns, not_before_ns;
    uint64_t compacted_bytes, started_bytes; /* what had been written when the last finished one, and this one, began */
};

/* Beside the daemon, in ../bin, or in the build tree's cli folder. PATH is not trusted. */
static char *find_program(void) {
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL), *folder = g_path_get_dirname(self ?: "");
    for (const char *const *place = (const char *const[]){".", "../bin", "../cli", NULL}; self && *place; place++) {
        g_autofree char *path = g_build_filename(folder, *place, "ringside", NULL);
        if (g_file_test(path, G_FILE_TEST_IS_EXECUTABLE))
            return g_steal_pointer(&path);
    }
    return NULL;
}

static void prepare_child(void *context) {
    const struct compactor *compactor = context;
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
    setpriority(PRIO_PROCESS, 0, 0);
    sched_setscheduler(0, compactor->is_urgent ? SCHED_OTHER : SCHED_IDLE, &(struct sched_param){0});
}

static void on_child_exit(GPid pid, int status, void *context) {
    (void)pid;
    struct compactor *compactor = context;
    compactor->child = 0;
    compactor->child_watch = 0;
    if (compactor->was_killed)
        return;
    if (WIFEXITED(status) && WEXITSTATUS(status) == 0) {
        compactor->compacted_bytes = compactor->started_bytes;
        compactor->due_ns = clock_now_ns() + INTERVAL_NS;
        return;
    }
    log_line(LOG_WARNING, "compaction failed; trying again in a minute");
    compactor->not_before_ns = clock_now_ns() + RETRY_NS;
}

static void start_child(struct compactor *compactor) {
    g_autofree char *program = find_program();
    const char *arguments[] = {program,
                               "compact",
                               "--store",
                               retention_store(compactor->retention)->path,
                               compactor->is_urgent ? NULL : "--whole-minutes",
                               NULL};
    g_autoptr(GError) error = NULL;
    compactor->was_killed = false;
    compactor->started_bytes = retention_written_bytes(compactor->retention);
    if (program && g_spawn_async(NULL, (char **)arguments, (char *[]){NULL}, G_SPAWN_DO_NOT_REAP_CHILD, prepare_child,
                                 compactor, &compactor->child, &error)) {
        compactor->child_watch = g_child_watch_add(compactor->child, on_child_exit, compactor);
        return;
    }
    log_line(LOG_ERR, "cannot compact the store, so history ends with the raw data: %s",
             error ? error->message : "the program ringside is not beside the daemon");
    compactor->not_before_ns = clock_now_ns() + INTERVAL_NS;
}

/* At idle priority, it could take long to exit. */
static void kill_child(struct compactor *compactor) {
    if (!compactor->child)
        return;
    sched_setscheduler(compactor->child, SCHED_OTHER, &(struct sched_param){0});
    kill(compactor->child, SIGKILL);
    compactor->was_killed = true;
}

static gboolean on_timer(void *context) {
    struct compactor *compactor = context;
    int64_t now_ns = clock_now_ns();
    if (compactor->runs->len)
        compactor->due_ns = now_ns + WAIT_AFTER_RUN_NS;
    if (compactor->runs->len || now_ns < compactor->not_before_ns)
        return G_SOURCE_CONTINUE;
    uint64_t new_bytes = retention_written_bytes(compactor->retention) - compactor->compacted_bytes;
    bool is_urgent = new_bytes > retention_store(compactor->retention)->max_size / URGENT_ONE_IN;
    if (compactor->child && is_urgent && !compactor->is_urgent)
        kill_child(compactor);
    if (!compactor->child && (is_urgent || now_ns >= compactor->due_ns)) {
        compactor->is_urgent = is_urgent;
        start_child(compactor);
    }
    return G_SOURCE_CONTINUE;
}

struct compactor *compactor_new(struct retention *retention, const GPtrArray *runs) {
    struct compactor *compactor = g_new(struct compactor, 1);
    *compactor = (struct compactor){retention, runs, g_timeout_add_seconds(CHECK_INTERVAL_S, on_timer, compactor),
                                    .due_ns = clock_now_ns() + FIRST_WAIT_NS};
    return compactor;
}

void compactor_free(struct compactor *compactor) {
    if (!compactor)
        return;
    g_clear_handle_id(&compactor->timer, g_source_remove);
    g_clear_handle_id(&compactor->child_watch, g_source_remove);
    kill_child(compactor);
    if (compactor->child)
        waitpid(compactor->child, NULL, 0);
    g_free(compactor);
}

void compactor_interrupt(struct compactor *compactor) {
    if (!compactor)
        return;
    kill_child(compactor);
    compactor->due_ns = clock_now_ns() + WAIT_AFTER_RUN_NS;
}
