#include "cli/record/growth_watcher.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "harness/streamed_windows.h"

/* The pause after a wake-up grows, so that a command that writes all the time is hardly disturbed. */
enum {
    PAUSE_STEP_US = 10,
    PAUSE_MAX_US = 10000
};

struct growth_watcher {
    const char *path;
    int inotify_fd, stop_fd;
    int folder_watch; /* until the file has grown; then -1 */
    GThread *thread;
    struct stat status;
    GArray *growth;
};

static void look_at_file(struct growth_watcher *watcher) {
    struct stat status;
    inotify_add_watch(watcher->inotify_fd, watcher->path, IN_MODIFY);
    if (stat(watcher->path, &status) < 0 || !S_ISREG(status.st_mode))
        return;
    struct file_growth growth = {(uint64_t)status.st_size, clock_now_ns()};
    bool is_new = status.st_ino != watcher->status.st_ino || status.st_size < watcher->status.st_size;
    if (is_new)
        g_array_set_size(watcher->growth, 0);
    if (status.st_size > (is_new ? 0 : watcher->status.st_size))
        g_array_append_val(watcher->growth, growth);
    watcher->status = status;
    if (watcher->growth->len && watcher->folder_watch >= 0) {
        inotify_rm_watch(watcher->inotify_fd, watcher->folder_watch);
        watcher->folder_watch = -1;
    }
}

static void *watch(void *context) {
    struct growth_watcher *watcher = context;
    struct pollfd fds[] = {{watcher->inotify_fd, POLLIN}, {watcher->stop_fd, POLLIN}};
    for (unsigned pause_us = 0; poll(fds, G_N_ELEMENTS(fds), -1) > 0;
         pause_us = MIN(pause_us + PAUSE_STEP_US, PAUSE_MAX_US)) {
        char events[4096];
        while (read(watcher->inotify_fd, events, sizeof events) == sizeof events)
            continue;
        look_at_file(watcher);
        if (fds[1].revents)
            break;
        g_usleep(pause_us);
    }
    return NULL;
}

static void growth_watcher_free(struct growth_watcher *watcher) {
    fd_close(&watcher->inotify_fd);
    fd_close(&watcher->stop_fd);
    g_free(watcher);
}

struct growth_watcher *growth_watcher_start(const char *path) {
    struct growth_watcher *watcher = g_new(struct growth_watcher, 1);
    *watcher = (struct growth_watcher){path, inotify_init1(IN_CLOEXEC | IN_NONBLOCK), eventfd(0, EFD_CLOEXEC)};
    g_autofree char *folder = g_path_get_dirname(path);
    watcher->folder_watch = inotify_add_watch(watcher->inotify_fd, folder, IN_CREATE | IN_MOVED_TO);
    if (watcher->folder_watch < 0 || watcher->stop_fd < 0) {
        growth_watcher_free(watcher);
        return NULL;
    }
    if (stat(path, &watcher->status) == 0)
        inotify_add_watch(watcher->inotify_fd, path, IN_MODIFY);
    watcher->growth = g_array_new(FALSE, FALSE, sizeof(struct file_growth));

    /* Only the thread that waits for the command may receive signals. */
    sigset_t all, earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &earlier);
    watcher->thread = g_thread_new("results", watch, watcher);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    return watcher;
}

GArray *growth_watcher_stop(struct growth_watcher *watcher) {
    if (!watcher)
        return NULL;
    eventfd_write(watcher->stop_fd, 1);
    g_thread_join(watcher->thread);
    GArray *growth = watcher->growth;
    growth_watcher_free(watcher);
    return growth;
}
