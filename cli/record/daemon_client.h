/* A run's connection to the daemon that records it: the store's own, or a private one that is started for it. */
#pragma once

#include "base/autoptr.h"
#include "base/doc.h"

enum {
    FREQ_MAX_HZ = 1000000 /* that --freq may ask for */
};

struct daemon_client;

/* Connects and sends the request `begin`. Processes that this one starts afterwards belong to the run. */
int daemon_client_begin(const char *store, json_object *begin, struct daemon_client **ret_client, GError **error);

uint32_t daemon_client_run_id(const struct daemon_client *client);

/* Sends any other request about the run. */
int daemon_client_call(struct daemon_client *client, json_object *request, GError **error);

/* Disconnects, and waits for a private daemon that has no other client. */
void daemon_client_free(struct daemon_client *client);
DEFINE_AUTOPTR(daemon_client, daemon_client_free);
