/* A store's control socket, and the client's side of it. docs/internals/format.md lists the messages. */
#pragma once

#include <sys/un.h>

#include "wire/frame.h"

/* The exit status of a private daemon that found the store locked: EX_TEMPFAIL of sysexits.h. */
enum {
    EXIT_STORE_BUSY = 75
};

/* The socket's address through /proc/self/fd, since a store's path may be too long for sun_path. */
struct sockaddr_un control_address(int store_fd);

/* Connects to the daemon of the store at `path`. Returns a descriptor; -ECONNREFUSED if no daemon is running. */
int control_connect(const char *path, GError **error);

/* A request with its type and version set. */
json_object *control_request(const char *type);

/* Sends a request and waits for the reply. -EREMOTEIO with the daemon's message if it refuses, and -ECONNRESET if it
 * closes the connection. `ret_reply` may be NULL. */
int control_call(int fd, json_object *request, int timeout_ms, json_object **ret_reply, GError **error);

/* Sends a `status` request to a store's daemon. */
int control_status(const char *store, json_object **ret_reply, GError **error);
