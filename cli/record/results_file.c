#include "cli/record/results_file.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "cli/record/growth_watcher.h"
#include "cli/record/harness_phases.h"
#include "harness/result_file.h"
#include "store/run.h"

#define TICK_MAX_NS (10 * NS_PER_MS)

struct results_file {
    const char *path;
    struct stat status;
    struct results_before before;
    struct growth_watcher *watcher; /* or NULL */
};

/* File timestamps are coarse, so a rewrite within the same tick would go unnoticed. */
static void await_tick_after(int64_t wall_ns) {
    int64_t ahead_ns = wall_ns - clock_read_ns(CLOCK_REALTIME_COARSE);
    if (ahead_ns >= 0 && ahead_ns < 2 * TICK_MAX_NS)
        g_usleep((gulong)((ahead_ns + TICK_MAX_NS) / NS_PER_US));
}

struct results_file *results_file_new(const char *path) {
    struct results_file *file = g_new(struct results_file, 1);
    *file = (struct results_file){path};
    bool exists = stat(path, &file->status) == 0;
    file->watcher = !exists || S_ISREG(file->status.st_mode) ? growth_watcher_start(path) : NULL;
    if (!exists)
        return file;
    file->before.wall_ns =
        S_ISDIR(file->status.st_mode) ? clock_read_ns(CLOCK_REALTIME) : timespec_ns(file->status.st_ctim);
    await_tick_after(file->before.wall_ns);
    file->before.text = S_ISREG(file->status.st_mode) ? results_load(path, NULL) : NULL;
    return file;
}

static bool is_unwritten(const struct results_file *file) {
    struct stat now;
    return stat(file->path, &now) == 0 && S_ISREG(now.st_mode) && now.st_ino == file->status.st_ino &&
           now.st_size == file->status.st_size && timespec_ns(now.st_ctim) == timespec_ns(file->status.st_ctim);
}

int results_file_attach(struct results_file *file, const char *store, struct daemon_client *client,
                        json_object *iteration) {
    g_autoptr(GArray) growth = growth_watcher_stop(g_steal_pointer(&file->watcher));
    g_autoptr(timings) timings = timings_new();
    g_autofree char *remark = NULL;
    g_autoptr(GError) error = NULL;
    g_autoptr(json_object) scores = NULL;
    int r = is_unwritten(file) ? -ESTALE
                               : results_read_timed(file->path, &file->before, timings, &scores, &remark, &error)
                                     ?: results_fit_iteration(file->path, &scores, &remark, &error);
    g_autofree char *stale = g_strdup_printf(RUN_STALE_RESULTS_NOTE "%s, so its scores were not taken", file->path);
    if (r == 0)
        doc_set(iteration, "scores", g_steal_pointer(&scores));
    doc_set_string(iteration, "results_note", r == -ESTALE ? stale : error ? error->message : remark);
    if (r == 0)
        harness_phases_attach(timings, growth, store, client, iteration);
    return r;
}

void results_file_free(struct results_file *file) {
    if (!file)
        return;
    g_autoptr(GArray) unused = growth_watcher_stop(file->watcher);
    g_free(file->before.text);
    g_free(file);
}
