#include "cli/record/store_connection.h"

#include <unistd.h>

#include "base/fd.h"
#include "cli/common/log.h"
#include "history/run_files.h"
#include "wire/control.h"
#include "writer/run_writer.h"

#define LOCK_WAIT_NS (60 * NS_PER_S)
enum {
    REPLY_WAIT_MS = 60000,
    LOCK_POLL_US = 10000
};

static int import_offline(struct store_connection *connection, json_object *request, GError **error) {
    if (doc_is(request, "type", "import"))
        return import_receiver_new(connection->store, connection->upkeep.retention, request, geteuid(),
                                   (uint64_t)doc_int(request, "size"), &connection->import, error);
    json_object *bytes = doc_get(request, "bytes");
    int r = import_receiver_append(
        connection->import, span_of(json_object_get_string(bytes), (size_t)json_object_get_string_len(bytes)), error);
    connection->imported_run = r > 0 ? import_receiver_run_id(connection->import) : 0;
    return MIN(r, 0);
}

static int call(struct store_client *client, json_object *request, GError **error) {
    struct store_connection *connection = (void *)client;
    if (connection->fd >= 0) {
        g_autoptr(json_object) reply = NULL;
        int r = control_call(connection->fd, request, REPLY_WAIT_MS, &reply, error);
        connection->imported_run = (uint32_t)doc_int(reply, "run");
        return r;
    }
    if (doc_is(request, "type", "import") || doc_is(request, "type", "piece"))
        return import_offline(connection, request, error);
    return doc_is(request, "type", "compact") ? 0 : upkeep_request(&connection->upkeep, request, error);
}

static int lock_store(struct store_connection *connection, GError **error) {
    int r = store_open_for_writing(connection->client.path, &connection->store, error);
    if (r < 0)
        return r;
    connection->upkeep = (struct upkeep){retention_new(connection->store), geteuid(), .may_compact = true};
    retention_set_max_size(connection->upkeep.retention, store_budget(connection->store));
    run_close_abandoned(connection->store, connection->upkeep.retention);
    return 0;
}

/* A store that is locked and has no socket belongs to another command, or to a daemon that is starting or exiting. */
static int connect_or_lock(struct store_connection *connection, GError **error) {
    for (int64_t deadline_ns = clock_now_ns() + LOCK_WAIT_NS;; g_usleep(LOCK_POLL_US)) {
        connection->fd = control_connect(connection->client.path, error);
        if (connection->fd != -ECONNREFUSED)
            return MIN(connection->fd, 0);
        g_clear_error(error);
        int r = lock_store(connection, error);
        if (r != -EBUSY || clock_now_ns() > deadline_ns)
            return r;
        g_clear_error(error);
    }
}

int store_connection_open(const char *path, struct store_connection **ret_connection, GError **error) {
    g_autoptr(store_connection) connection = g_new(struct store_connection, 1);
    *connection = (struct store_connection){{path, call}, -1};
    g_autoptr(store) existing = NULL;
    int r = store_open(path, &existing, error);
    if (r == 0 && existing->bundle)
        r = error_set(error, ERROR_USAGE, "%s is a saved file, which does not change", path);
    r = r ?: connect_or_lock(connection, error);
    if (r == 0)
        *ret_connection = g_steal_pointer(&connection);
    return r;
}

int store_connection_import(const char *path, json_object *description, int bundle_fd, uint32_t *ret_run,
                            GError **error) {
    g_autoptr(store_connection) connection = g_new(struct store_connection, 1);
    *connection = (struct store_connection){{path, call}, -1};
    int r = connect_or_lock(connection, error)
                ?: store_client_upload(&connection->client, description, "piece", bundle_fd, error);
    if (r == 0)
        *ret_run = connection->imported_run;
    return r;
}

void store_connection_free(struct store_connection *connection) {
    if (!connection)
        return;
    fd_close(&connection->fd);
    import_receiver_free(connection->import);
    upkeep_clear(&connection->upkeep);
    retention_free(connection->upkeep.retention);
    store_free(connection->store);
    g_free(connection);
}

void store_connection_summarize(const char *path, uint32_t run) {
    g_autoptr(store_connection) connection = NULL;
    g_autoptr(GError) error = NULL;
    if (store_connection_open(path, &connection, &error) < 0 ||
        run_files_summarize(&connection->client, run, &error) < 0)
        log_message("the run will not outlive the raw data: %s", error->message);
}
