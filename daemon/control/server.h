/* The control socket. Clients are untrusted: the daemon runs nothing for them and opens no path that they name. A run
 * belongs to the connection that began it, so nobody else can add to it or end it. A timed run belongs to its user. */
#pragma once

#include "daemon/control/manager.h"

struct server;

/* Listens in the manager's store, on the thread's main loop. If `on_no_clients` is set, it is called when the last
 * client has left or none has come, and the server stops listening. */
int server_new(struct manager *manager, GSourceFunc on_no_clients, void *context, struct server **ret_server,
               GError **error);

/* Ends the runs in progress, and removes the socket. */
void server_free(struct server *server);
DEFINE_AUTOPTR(server, server_free);
