/* What the control socket's requests do. docs/format.md lists them. */
#pragma once

#include "base/running_stats.h"
#include "daemon/control/manager.h"
#include "wire/remote_protocol.h"

enum {
    REQUEST_TYPE_COUNT = 13
};

/* What the requests of all connections share. */
struct control_state {
    struct manager *manager;
    bool is_private; /* the daemon leaves with its last client */
    struct running_stats request_sizes[REQUEST_TYPE_COUNT], reply_sizes, remote_sizes[MESSAGE_TYPE_COUNT];
};

/* What one connection has begun. */
struct session {
    struct control_state *control;
    struct ucred peer;
    struct active_run *run;
    struct import_receiver *receiver;
    bool has_had_run;
};

/* Carries out a request that came in `size` bytes. Its reply is to wait for the archive for at most `ret_wait_ns`. */
int session_request(struct session *session, json_object *request, size_t size, json_object *reply,
                    int64_t *ret_wait_ns, GError **error);

/* Cuts its run short, and drops its import. */
void session_clear(struct session *session);
