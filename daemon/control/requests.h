/* Handlers of the control socket's requests, which docs/internals/format.md lists. */
#pragma once

#include "base/running_stats.h"
#include "daemon/control/manager.h"
#include "wire/remote_protocol.h"
#include "writer/upkeep.h"

enum {
    REQUEST_TYPE_COUNT = 19
};

/* State shared by all connections. */
struct control_state {
    struct manager *manager;
    bool is_private;                  /* the daemon exits when its last client leaves */
    const struct session *compacting; /* the one that may write rollups; or NULL */
    struct running_stats request_sizes[REQUEST_TYPE_COUNT], reply_sizes, remote_sizes[MESSAGE_TYPE_COUNT];
};

/* The state of one connection. */
struct session {
    struct control_state *control;
    struct ucred peer;
    struct active_run *run;
    struct import_receiver *receiver;
    struct upkeep upkeep;
    bool has_had_run;
};

/* Handles a request of `size` encoded bytes. The reply should wait for the archiver for at most `ret_wait_ns`. */
int session_request(struct session *session, json_object *request, size_t size, json_object *reply,
                    int64_t *ret_wait_ns, GError **error);

/* Ends the session's run as unfinished, and drops the file that it was sending. */
void session_clear(struct session *session);
