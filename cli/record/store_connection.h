/* A store_client that sends its requests to the daemon, or without one locks the store and handles them itself. */
#pragma once

#include "history/store_client.h"
#include "writer/import_receiver.h"
#include "writer/upkeep.h"

struct store_connection {
    struct store_client client;
    int fd;              /* to the daemon; else -1 */
    struct store *store; /* else */
    struct upkeep upkeep;
    struct import_receiver *import;
    uint32_t imported_run; /* after the last piece of an import */
};

/* The store must exist, and its path outlive the connection. */
int store_connection_open(const char *path, struct store_connection **ret_connection, GError **error);
void store_connection_free(struct store_connection *connection);
DEFINE_AUTOPTR(store_connection, store_connection_free);

/* Adds a run from an `import` request and its bundle. Makes the store if there is none. */
int store_connection_import(const char *path, json_object *description, int bundle_fd, uint32_t *ret_run,
                            GError **error);

/* Stores the summary of a run that has just ended. A failure is only reported, since the run itself is recorded. */
void store_connection_summarize(const char *path, uint32_t run);
