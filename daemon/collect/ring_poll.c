#include "daemon/collect/ring_poll.h"

#include <glib-unix.h>
#include <sys/epoll.h>

#include "base/fd.h"
#include "daemon/common/log.h"

struct ring_poll {
    int fd;
    guint source;
    void (*on_ready)(void *context);
    void *context;
};

/* A ring polls readable only once for each wake-up, and the main loop has had that, so epoll cannot say which it was.
 * Asking only spares us a call for each of the others. */
static gboolean on_readable(int fd, GIOCondition condition, void *pointer) {
    (void)condition;
    const struct ring_poll *watch = pointer;
    struct epoll_event others[64];
    epoll_wait(fd, others, G_N_ELEMENTS(others), 0);
    watch->on_ready(watch->context);
    return G_SOURCE_CONTINUE;
}

struct ring_poll *ring_poll_new(void (*on_ready)(void *context), void *context) {
    struct ring_poll *watch = g_new(struct ring_poll, 1);
    *watch = (struct ring_poll){epoll_create1(EPOLL_CLOEXEC), 0, on_ready, context};
    watch->source = watch->fd < 0 ? 0 : g_unix_fd_add(watch->fd, G_IO_IN, on_readable, watch);
    return watch;
}

void ring_poll_free(struct ring_poll *watch) {
    if (!watch)
        return;
    g_clear_handle_id(&watch->source, g_source_remove);
    fd_close(&watch->fd);
    g_free(watch);
}

void ring_poll_add(struct ring_poll *watch, const struct perf_ring *ring) {
    if (epoll_ctl(watch->fd, EPOLL_CTL_ADD, perf_ring_fd(ring), &(struct epoll_event){.events = EPOLLIN}) < 0)
        log_line(LOG_WARNING, "a ring cannot wake the daemon, and may overflow: %s", g_strerror(errno));
}
