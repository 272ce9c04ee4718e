#include "daemon/control/store_watch.h"

#include <errno.h>
#include <glib-unix.h>
#include <limits.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/fd.h"
#include "daemon/common/log.h"

/* The delay lets whoever is deleting the store finish. */
enum {
    CHECK_DELAY_MS = 300
};

struct store_watch {
    const struct store *store;
    void (*on_gone)(void *context);
    void *context;
    int fd;
    guint source, timer;
};

static gboolean on_timer(void *pointer) {
    struct store_watch *watch = pointer;
    watch->timer = 0;
    if (!store_is_in_place(watch->store))
        watch->on_gone(watch->context);
    return G_SOURCE_REMOVE;
}

static gboolean on_change(int fd, GIOCondition condition, void *pointer) {
    (void)condition;
    struct store_watch *watch = pointer;
    char events[16 * (sizeof(struct inotify_event) + NAME_MAX + 1)];
    if (read(fd, events, sizeof events) > 0) {
        g_clear_handle_id(&watch->timer, g_source_remove);
        watch->timer = g_timeout_add(CHECK_DELAY_MS, on_timer, watch);
    }
    return G_SOURCE_CONTINUE;
}

struct store_watch *store_watch_new(const struct store *store, void (*on_gone)(void *context), void *context) {
    struct store_watch *watch = g_new(struct store_watch, 1);
    *watch = (struct store_watch){store, on_gone, context, inotify_init1(IN_CLOEXEC | IN_NONBLOCK)};
    if (watch->fd >= 0 && inotify_add_watch(watch->fd, store->path, IN_DELETE | IN_MOVE_SELF) >= 0)
        watch->source = g_unix_fd_add(watch->fd, G_IO_IN, on_change, watch);
    else
        log_line(LOG_WARNING, "cannot watch %s, so its deletion would go unnoticed: %s", store->path,
                 g_strerror(errno));
    /* It may have been deleted while the recording was being set up. */
    watch->timer = g_timeout_add(CHECK_DELAY_MS, on_timer, watch);
    return watch;
}

void store_watch_free(struct store_watch *watch) {
    if (!watch)
        return;
    g_clear_handle_id(&watch->source, g_source_remove);
    g_clear_handle_id(&watch->timer, g_source_remove);
    fd_close(&watch->fd);
    g_free(watch);
}
