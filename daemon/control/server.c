#include "daemon/control/server.h"

#include <glib-unix.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "daemon/common/log.h"
#include "daemon/control/requests.h"
#include "wire/control.h"

enum {
    CLIENTS_MAX = 256,
    SOCKET_MODE = 0660,
    FIRST_CLIENT_WAIT_S = 10,
    ARCHIVE_POLL_MS = 2,
    ACCEPT_RETRY_MS = 100
};

struct client {
    struct server *server;
    int fd;
    guint watch, reply_timer;
    struct bytes received;
    struct session session;
    json_object *held_reply; /* held until the archiver has caught up */
    int64_t held_until_ns;
    int64_t last_active_ns; /* when it connected, or its last whole request came */
};

struct server {
    struct control_state control;
    int fd;
    guint watch, first_client_timer;
    bool is_refusing; /* the last connection could not be accepted */
    GPtrArray *clients;
    GSourceFunc on_no_clients;
    void *context;
};

static void stop_listening(struct server *server) {
    const struct store *store = manager_store(server->control.manager);
    if (server->fd >= 0 && store_is_in_place(store)) /* else the socket may be another daemon's */
        unlinkat(store->fd, STORE_SOCKET, 0);
    g_clear_handle_id(&server->watch, g_source_remove);
    fd_close(&server->fd);
}

static void client_free(void *pointer) {
    struct client *client = pointer;
    session_clear(&client->session);
    g_clear_handle_id(&client->watch, g_source_remove);
    g_clear_handle_id(&client->reply_timer, g_source_remove);
    fd_close(&client->fd);
    bytes_clear(&client->received);
    json_object_put(client->held_reply);
    g_free(client);
}

static gboolean check_no_clients(void *context) {
    struct server *server = context;
    g_clear_handle_id(&server->first_client_timer, g_source_remove);
    if (server->on_no_clients && server->clients->len == 0) {
        stop_listening(server);
        server->on_no_clients(server->context);
    }
    return G_SOURCE_REMOVE;
}

static void drop_client(struct client *client) {
    struct server *server = client->server;
    g_ptr_array_remove_fast(server->clients, client);
    manager_handle_no_runs(server->control.manager);
    check_no_clients(server);
}

/* Never blocks: a client that does not read its replies is dropped. Returns whether the client is still there. */
static bool send_held_reply(struct client *client) {
    struct server *server = client->server;
    /* The client that started a private daemon waits for it to exit, if it is the last to leave. */
    doc_set_bool(client->held_reply, "last_client", server->on_no_clients && server->clients->len == 1);
    auto_bytes struct bytes frame = {0};
    frame_encode(client->held_reply, &frame);
    g_clear_pointer(&client->held_reply, json_object_put);
    running_stats_add(&server->control.reply_sizes, frame.size);
    if (send(client->fd, frame.data, frame.size, MSG_NOSIGNAL) == (ssize_t)frame.size)
        return true;
    drop_client(client);
    return false;
}

static bool is_reply_due(const struct client *client) {
    return clock_now_ns() >= client->held_until_ns ||
           manager_is_archived(client->server->control.manager, client->session.has_had_run);
}

static gboolean on_reply_timer(void *context) {
    struct client *client = context;
    if (!is_reply_due(client))
        return G_SOURCE_CONTINUE;
    client->reply_timer = 0;
    send_held_reply(client);
    return G_SOURCE_REMOVE;
}

/* Returns whether the client is still there. */
static bool handle_request(struct client *client, json_object *request, size_t size) {
    g_autoptr(GError) error = NULL;
    client->last_active_ns = clock_now_ns();
    client->held_reply = json_object_new_object();
    int64_t wait_ns = 0;
    if (session_request(&client->session, request, size, client->held_reply, &wait_ns, &error) < 0)
        doc_set_string(client->held_reply, "error", error->message);
    client->held_until_ns = client->last_active_ns + wait_ns;
    if (is_reply_due(client))
        return send_held_reply(client);
    client->reply_timer = g_timeout_add(ARCHIVE_POLL_MS, on_reply_timer, client);
    return true;
}

static gboolean on_readable(int fd, GIOCondition condition, void *context) {
    (void)condition;
    struct client *client = context;
    int size = frame_read_more(fd, &client->received);
    if (size == -EAGAIN)
        return G_SOURCE_CONTINUE;
    /* One request at a time: a client that sends another before it has its reply is dropped. */
    g_autoptr(json_object) request = NULL;
    size = size <= 0 || client->held_reply ? -EPIPE : frame_take(&client->received, &request);
    if (size < 0 || (size > 0 && client->received.size > 0)) {
        drop_client(client);
        return G_SOURCE_REMOVE;
    }
    return size == 0 || handle_request(client, request, (size_t)size);
}

static bool is_busy(const struct client *client) {
    return client->session.has_had_run || client->session.receiver || client->session.upkeep.retention ||
           client->server->control.compacting == &client->session || client->held_reply;
}

static bool is_more_idle(const struct client *a, const struct client *b) {
    return is_busy(a) != is_busy(b) ? is_busy(b) : a->last_active_ns < b->last_active_ns;
}

/* Chooses the most idle connection of the user who has the most. Connections with a run are neither evicted nor
 * counted, since max-runs limits those. */
static struct client *choose_evicted(const GPtrArray *clients) {
    struct client *chosen = NULL;
    unsigned most = 0;
    for (unsigned i = 0; i < clients->len; i++) {
        struct client *client = clients->pdata[i];
        unsigned count = 0;
        for (unsigned j = 0; !client->session.run && j < clients->len; j++) {
            const struct client *other = clients->pdata[j];
            count += !other->session.run && other->session.peer.uid == client->session.peer.uid;
        }
        if (count > most || (chosen && count == most && is_more_idle(client, chosen))) {
            chosen = client;
            most = count;
        }
    }
    return chosen;
}

static gboolean watch_socket(void *context);

static gboolean on_connection(int fd, GIOCondition condition, void *context) {
    (void)condition;
    struct server *server = context;
    auto_fd int accepted = accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    /* Out of descriptors or memory. The connection stays queued, and would wake the loop again at once. */
    if (accepted < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
        if (!server->is_refusing)
            log_line(LOG_ERR, "cannot accept a connection: %s", g_strerror(errno));
        server->is_refusing = true;
        server->watch = g_timeout_add(ACCEPT_RETRY_MS, watch_socket, server);
        return G_SOURCE_REMOVE;
    }
    server->is_refusing = false;
    struct ucred peer;
    if (accepted < 0 || getsockopt(accepted, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return G_SOURCE_CONTINUE;
    struct client *client = g_new(struct client, 1);
    *client = (struct client){.server = server,
                              .fd = g_steal_fd(&accepted),
                              .session = {&server->control, peer},
                              .last_active_ns = clock_now_ns()};
    client->watch = g_unix_fd_add(client->fd, G_IO_IN | G_IO_HUP | G_IO_ERR, on_readable, client);
    g_ptr_array_add(server->clients, client);
    if (server->clients->len > CLIENTS_MAX)
        drop_client(choose_evicted(server->clients));
    return G_SOURCE_CONTINUE;
}

static gboolean watch_socket(void *context) {
    struct server *server = context;
    server->watch = g_unix_fd_add(server->fd, G_IO_IN, on_connection, server);
    return G_SOURCE_REMOVE;
}

int server_new(struct manager *manager, GSourceFunc on_no_clients, void *context, struct server **ret_server,
               GError **error) {
    const struct store *store = manager_store(manager);
    g_autoptr(server) server = g_new(struct server, 1);
    *server = (struct server){.control = {manager, .is_private = on_no_clients},
                              .fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                              .clients = g_ptr_array_new_with_free_func(client_free),
                              .on_no_clients = on_no_clients,
                              .context = context};
    /* We hold the store's lock, so an existing socket is a dead daemon's. bind takes the mode from the descriptor. */
    unlinkat(store->fd, STORE_SOCKET, 0);
    struct sockaddr_un address = control_address(store->fd);
    if (server->fd < 0 || fchmod(server->fd, SOCKET_MODE) < 0 ||
        bind(server->fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(server->fd, CLIENTS_MAX) < 0)
        return error_errno(error, "cannot listen on %s/" STORE_SOCKET, store->path);
    watch_socket(server);
    if (on_no_clients)
        server->first_client_timer = g_timeout_add_seconds(FIRST_CLIENT_WAIT_S, check_no_clients, server);
    *ret_server = g_steal_pointer(&server);
    return 0;
}

void server_free(struct server *server) {
    if (!server)
        return;
    stop_listening(server);
    g_clear_handle_id(&server->first_client_timer, g_source_remove);
    g_ptr_array_unref(server->clients);
    g_free(server);
}
