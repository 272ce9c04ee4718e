#include "cli/live/live_feed.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/error.h"
#include "cli/live/live_snapshot.h"

#define RETRY_MIN_NS (2 * NS_PER_S)
#define RETRY_MAX_NS (300 * NS_PER_S)
enum {
    PAUSE_FACTOR = 5
};

void live_feed_connect(struct live_feed *feed, bool may_prompt) {
    feed->request =
        (struct host_request){{feed->host, .timeout_ns = feed->options->remote.timeout_ns, .stop_fd = &feed->stop_fd}};
    feed->is_connected = true;
    feed->has_asked = false;
    ssh_connection_open(&feed->request.connection, feed->options, may_prompt);
}

static void disconnect(struct live_feed *feed) {
    if (feed->is_connected)
        host_request_clear(&feed->request);
    feed->is_connected = false;
}

static json_object *fetch_remote(struct live_feed *feed, GError **error) {
    if (!feed->is_connected)
        live_feed_connect(feed, false);
    struct ssh_connection *connection = &feed->request.connection;
    g_autoptr(json_object) again = json_object_new_object(), reply = NULL;
    connection->channel.deadline_ns = clock_now_ns() + connection->timeout_ns;
    int r = feed->has_asked ? ssh_connection_send(connection, MESSAGE_COMMAND, again)
                            : host_request_send_command(&feed->request, feed->options);
    feed->has_asked = true;
    r = r ?: ssh_connection_receive(connection, &reply);
    json_object *snapshot = doc_at(doc_get(reply, "rows"), 0);
    if (r == MESSAGE_ROWS && json_object_is_type(snapshot, json_type_object))
        return json_object_get(snapshot);
    if (connection->failure)
        g_propagate_error(error, g_steal_pointer(&connection->failure));
    else
        error_format(error, EPROTO, 0, "it sent a message that was not due");
    disconnect(feed);
    return NULL;
}

static json_object *fetch_local(struct live_feed *feed, GError **error) {
    g_autoptr(json_object) snapshot = json_object_new_object();
    feed->names = feed->names ?: top_cache_new();
    return live_snapshot_take(feed->options, feed->names, !feed->has_answered, snapshot, error) == 0
               ? g_steal_pointer(&snapshot)
               : NULL;
}

static void publish(struct live_feed *feed, json_object *snapshot, GError *failure) {
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&feed->mutex);
    json_object_put(feed->snapshot);
    g_clear_error(&feed->failure);
    feed->snapshot = snapshot;
    feed->failure = failure;
    feed->taken_ns = clock_now_ns();
    feed->has_answered |= snapshot != NULL;
    eventfd_write(feed->update_fd, 1);
}

/* A host that never answered is not asked again: it may be counting failed logins. */
static void *fetch_loop(void *pointer) {
    struct live_feed *feed = pointer;
    for (int64_t retry_ns = RETRY_MIN_NS;;) {
        GError *failure = NULL;
        int64_t start_ns = clock_now_ns();
        json_object *snapshot = (feed->host ? fetch_remote : fetch_local)(feed, &failure);
        int64_t spent_ns = clock_now_ns() - start_ns;
        /* Pauses longer after a slow refresh, to bound the load on the host. */
        int64_t pause_ns =
            snapshot ? MAX(feed->options->live.interval_ns - spent_ns, MIN(PAUSE_FACTOR * spent_ns, RETRY_MAX_NS))
                     : retry_ns;
        retry_ns = snapshot ? RETRY_MIN_NS : MIN(2 * retry_ns, RETRY_MAX_NS);
        publish(feed, snapshot, failure);
        if (!feed->has_answered || poll(&(struct pollfd){feed->stop_fd, POLLIN}, 1, (int)(pause_ns / NS_PER_MS)) > 0)
            break;
    }
    disconnect(feed);
    return NULL;
}

void live_feed_start(struct live_feed *feed) {
    feed->thread = g_thread_new("feed", fetch_loop, feed);
}

void live_feed_clear(struct live_feed *feed) {
    if (feed->thread)
        g_thread_join(feed->thread);
    disconnect(feed);
    top_cache_free(feed->names);
    json_object_put(feed->snapshot);
    g_clear_error(&feed->failure);
    g_mutex_clear(&feed->mutex);
}
