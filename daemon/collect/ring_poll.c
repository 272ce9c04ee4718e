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

/* A ring polls readable only once per wake-up, and the main loop's poll has consumed that, so epoll cannot say which
 * ring it was. epoll_wait only clears the other ready rings, which saves a callback for each. */
static gboolean on_readable(int fd, GIOCondition condition, void *pointer) {
    (void)condition;
    const struct ring_poll *poller = pointer;
    struct epoll_event others[64];
    epoll_wait(fd, others, G_N_ELEMENTS(others), 0);
    poller->on_ready(poller->context);
    return G_SOURCE_CONTINUE;
}

struct ring_poll *ring_poll_new(void (*on_ready)(void *context), void *context) {
    struct ring_poll *poller = g_new(struct ring_poll, 1);
    *poller = (struct ring_poll){epoll_create1(EPOLL_CLOEXEC), 0, on_ready, context};
    poller->source = poller->fd < 0 ? 0 : g_unix_fd_add(poller->fd, G_IO_IN, on_readable, poller);
    return poller;
}

void ring_poll_free(struct ring_poll *poller) {
    if (!poller)
        return;
    g_clear_handle_id(&poller->source, g_source_remove);
    fd_close(&poller->fd);
    g_free(poller);
}

void ring_poll_add(struct ring_poll *poller, const struct perf_ring *ring) {
    if (epoll_ctl(poller->fd, EPOLL_CTL_ADD, perf_ring_fd(ring), &(struct epoll_event){.events = EPOLLIN}) < 0)
        log_line(LOG_WARNING, "a ring cannot wake the daemon, and may overflow: %s", g_strerror(errno));
}
